/* The pieces that a rank has claimed from its node's queue, on their way through its engine. Private to mpi/.
 */
#ifndef MGS_MPI_DISTRIBUTE_PIECES_H
#define MGS_MPI_DISTRIBUTE_PIECES_H

#include "mpi/distribute/edges.h"
#include "mpi/distribute/run.h"

typedef enum mgs_piece_stage {
    MGS_PIECE_FREE,
    MGS_PIECE_FETCHING,
    MGS_PIECE_SOLVING,
    MGS_PIECE_STORING,
    MGS_PIECE_FINISHED, /* and waiting for room in the node's queue */
    MGS_PIECE_STAGES
} mgs_piece_stage;

typedef struct mgs_piece {
    mgs_task task; /* first, so that a collected task is its piece */
    mgs_piece_stage stage;
    mgs_portion portion;
    mgs_task_receipts receipts;
    mgs_edges edges;

    mgs_message request;
    mgs_shipment shipment;
    bool served, refused; /* rank 0's answer */
} mgs_piece;

/* Start with `run` set and the rest zero, and close it whatever happened. */
typedef struct mgs_pieces {
    mgs_run *run;
    mgs_piece *piece;
    int count, in_stage[MGS_PIECE_STAGES];

    mgs_piece_buffer buffer;
    char *buffers; /* the engine's; one for each piece, if input or output travels */
    bool pinned;
    char *edges; /* room for each piece's */

    int64_t latest; /* the size of the last piece */
    double finished_at, recent_seconds, recent_systems;
    bool starved; /* the queue had nothing when a piece was wanted */
    bool exhausted, halted, left;
} mgs_pieces;

mgs_code mgs_pieces_open(mgs_pieces *self, mgs_error *error);
void mgs_pieces_close(mgs_pieces *self);

void mgs_pieces_take_answer(mgs_pieces *self, const mgs_header *answer);

/* Moves each piece on and claims new ones. Once there will be no more, it leaves the node's queue. */
void mgs_pieces_tend(mgs_pieces *self);

/* Blocks up to `seconds` for the engine to need attention. */
void mgs_pieces_wait(mgs_pieces *self, double seconds);

static inline bool mgs_pieces_are_travelling(const mgs_pieces *self) {
    return self->in_stage[MGS_PIECE_FETCHING] + self->in_stage[MGS_PIECE_STORING] > 0;
}

#endif
