/* Splits a range's output between the rank that solved it and rank 0. On NFS, hosts that write within one
 * page undo each other's writes, so a rank writes only whole pages and sends rank 0 the edges. A rank that
 * cannot reach the file sends all of it. */
#ifndef MGS_MPI_DISTRIBUTE_EDGES_H
#define MGS_MPI_DISTRIBUTE_EDGES_H

#include "io/flow.h"

enum { MGS_PAGE_BYTES = 64 << 10 }; /* the largest page in common use, as on POWER and some Arm hosts */

/* Offsets in one file. The head is begin..own_begin, the tail own_end..end. */
typedef struct mgs_cut {
    int64_t begin, own_begin, own_end, end;
    int64_t held_at; /* the head, and then the tail */
} mgs_cut;

/* One range's output. Both ranks work it out from the range alone. */
typedef struct mgs_edges {
    const mgs_file_layout *outputs;
    mgs_range range;
    mgs_cut cuts[MGS_ROLES];
    int64_t bytes;
    char *held; /* the caller's: `bytes` for each file's head and tail, in a row */
} mgs_edges;

mgs_edges mgs_edges_of(const mgs_file_layout *outputs, mgs_range range, bool writes_pages);

/* Writes whole pages to the files and the rest to `held`. Valid while `edges` stays in place. */
mgs_sink mgs_edges_sink(mgs_edges *edges);

/* On rank 0: writes what `held` has of these systems, to `whole` if it has all and else to the files. */
mgs_code mgs_edges_write_part(const mgs_edges *edges, mgs_range part, const mgs_sink *whole,
                              mgs_error *error);

#endif
