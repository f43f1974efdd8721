/* What rank 0 and the other ranks say to each other while a batch is solved.
 *
 *     other rank       rank 0
 *     ASK         ->               at most one is unanswered
 *                 <-   GRANT       a range, with A and b if they are scattered; empty if none is left
 *     RESULT      ->               part of a range: status counts, receipts, and what rank 0 must write
 *     PROGRESS    ->               how many systems have ended; ever more rarely
 *                 <-   CHECKPOINT  send the finished part of every range, then flush
 *     FLUSHED     ->               all results sent up to that flush are on the disk
 *     HALT        ->               this rank has failed, or was asked to stop
 *                 <-   HALT        after a failure or a stop anywhere: send what is finished, and leave
 *     BYE         ->               this rank's last message, after a last flush, also if it failed
 *                 <-   END         rank 0's last message to it
 *
 * Both ends read on until the other's last message, so none is left over, and no send waits for ever. */
#ifndef MGS_MPI_DISTRIBUTE_MESSAGE_H
#define MGS_MPI_DISTRIBUTE_MESSAGE_H

#include "engine/status_counts.h"
#include "mpi/comm/comm.h"

typedef enum mgs_message_kind {
    MGS_MESSAGE_ASK,
    MGS_MESSAGE_GRANT,
    MGS_MESSAGE_RESULT,
    MGS_MESSAGE_PROGRESS,
    MGS_MESSAGE_CHECKPOINT,
    MGS_MESSAGE_FLUSHED,
    MGS_MESSAGE_HALT,
    MGS_MESSAGE_BYE,
    MGS_MESSAGE_END
} mgs_message_kind;

typedef struct mgs_header {
    mgs_message_kind kind;
    bool failed, unflushed; /* with BYE */
    mgs_range range;
    int64_t systems; /* with GRANT, about how many more will come; with PROGRESS, how many have ended */

    /* With RESULT. */
    mgs_range part;
    mgs_status_counts status_counts;
    int receipts;        /* at the end of the payload */
    int64_t checkpoints; /* that the sender had begun to flush */
} mgs_header;

/* A message with no payload can lie in another struct, so a rank without memory can still say so. */
typedef struct mgs_message {
    mgs_send send;
    STAILQ_ENTRY(mgs_message) link;
    bool on_heap;
    _Alignas(16) mgs_header header; /* on the heap, the payload follows */
} mgs_message;

/* The caller frees it, unless it is posted. Null if memory ran out. */
mgs_message *mgs_message_allocate(mgs_header header, int64_t payload_bytes);

static inline char *mgs_message_payload(mgs_message *message) {
    return (char *)(message + 1);
}

/* A rank's messages on their way out. It points into itself, so it must stay where it was opened. */
typedef struct mgs_outbox {
    mgs_comm *comm;
    STAILQ_HEAD(, mgs_message) messages;
    int64_t bytes; /* not yet sent */
    int64_t posted;
} mgs_outbox;

void mgs_outbox_open(mgs_outbox *outbox, mgs_comm *comm);

/* Takes a message from mgs_message_allocate, and frees it once sent. */
void mgs_outbox_post(mgs_outbox *outbox, int to, mgs_message *message);

/* Sends a message that is only a header. */
mgs_code mgs_outbox_say(mgs_outbox *outbox, int to, mgs_header header, mgs_error *error);

/* Sends a bare header from `storage`, which must stay untouched until the outbox has been emptied. */
void mgs_outbox_post_in(mgs_outbox *outbox, int to, mgs_header header, mgs_message *storage);

/* Lets go of what has been sent. True if nothing is left. */
bool mgs_outbox_tidy(mgs_outbox *outbox);

/* Takes the next message, if one has come, without blocking for it. It is on the heap, for the caller to
 * free, unless it has no payload: then it is `bare`. If memory runs out, the message is dropped. */
mgs_code mgs_message_receive(mgs_comm *comm, mgs_message *bare, int *from, mgs_message **message,
                             mgs_error *error);

/* Frees a message if it is on the heap. Accepts null. */
void mgs_message_release(mgs_message *message);

#endif
