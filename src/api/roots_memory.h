/* How the ranks of the root's node reach its arrays without messages. Arrays from mgsolve_mpi_alloc are
 * solved where they lie. Other packed arrays are copied by the rank's own workers, where Linux lets one
 * process read another's memory. */
#ifndef MGS_API_ROOTS_MEMORY_H
#define MGS_API_ROOTS_MEMORY_H

#include "api/regions.h"
#include "plan/planner.h"

/* Plain data, which the root sends. Its own copy must stay in place and unchanged during the call. */
typedef struct mgs_roots_memory {
    mgs_operands operands;    /* with the root's addresses */
    uint64_t tags[MGS_ROLES]; /* of the regions that hold the arrays; 0 for none */
    int64_t offsets[MGS_ROLES];

    /* A rank that reads this same struct at that address has found the root's process. */
    int64_t process;
    void *address;
    double time;
} mgs_roots_memory;

/* On the root. */
void mgs_roots_memory_describe(mgs_roots_memory *roots, const mgs_operands *operands,
                               const mgs_region *regions);

/* On another rank of its node. Gives the task a source and a sink, which are valid while `roots` and `own`
 * stay in place. Sets `fetches` where it has no source to give, and `stores` where it has no sink. */
void mgs_roots_memory_reach(mgs_roots_memory *roots, const mgs_region *regions, const mgs_prepared_plan *plan,
                            mgs_operands *own, mgs_task *task, bool *fetches, bool *stores);

#endif
