/* What is said while a batch is solved. Private to mpi/.
 *
 *     a leader        rank 0
 *                <-   GRANT        a range; the first comes unasked, and an empty one is the last
 *     ASK        ->                at most one is unanswered
 *     RETURN     ->                systems that no rank of the node had claimed in time
 *     PROGRESS   ->                when rank 0 may be waiting to hear it, and otherwise ever more rarely
 *                <-   CHECKPOINT
 *     FLUSHED    ->                work that is on the disk; its receipts follow
 *     TROUBLE    ->                a rank of the node has failed, or was asked to stop
 *                <-   HALT         after trouble anywhere: keep what is finished, and leave
 *     BYE        ->                the last FLUSHED, once all ranks of the node have left
 *                <-   END          whether any rank failed
 *
 *     any rank        rank 0
 *     FETCH      ->                for a rank that cannot read the input
 *                <-   SERVED       the input follows
 *     STORE      ->                the output follows, or its edges
 *                <-   SERVED       it is written
 *
 * Every message is answered or awaited, so none is left over. Each has a place that was set aside before the
 * batch began, so a rank that runs out of memory can still say so. */
#ifndef MGS_MPI_DISTRIBUTE_MESSAGE_H
#define MGS_MPI_DISTRIBUTE_MESSAGE_H

#include "engine/status_counts.h"
#include "mpi/comm/comm.h"
#include "mpi/distribute/node_queue.h"
#include "mpi/distribute/range_scheduler.h"

typedef enum mgs_message_kind {
    MGS_MESSAGE_GRANT,
    MGS_MESSAGE_ASK,
    MGS_MESSAGE_RETURN,
    MGS_MESSAGE_PROGRESS,
    MGS_MESSAGE_CHECKPOINT,
    MGS_MESSAGE_FLUSHED,
    MGS_MESSAGE_TROUBLE,
    MGS_MESSAGE_HALT,
    MGS_MESSAGE_BYE,
    MGS_MESSAGE_END,
    MGS_MESSAGE_FETCH,
    MGS_MESSAGE_STORE,
    MGS_MESSAGE_SERVED
} mgs_message_kind;

/* Plain data. */
typedef struct mgs_header {
    mgs_message_kind kind;
    bool failed;    /* with BYE, END and SERVED */
    bool unflushed; /* with BYE */
    union {
        mgs_grant grant;
        struct {
            int64_t claimed, ended; /* by the node so far */
            mgs_range returned;
        } progress; /* also with ASK and RETURN */
        struct {
            mgs_status_counts counts;
            int64_t receipts;
        } work; /* with FLUSHED and BYE */
        struct {
            int piece; /* which of its sender's */
            mgs_portion portion;
            int64_t finished; /* the systems at its front that are to be stored */
            bool edges_only;
        } request; /* with FETCH, STORE and SERVED */
    };
} mgs_header;

/* A place for a message, and for the receipts that follow it. Zeroed, it is free. */
typedef struct mgs_message {
    mgs_header header;
    mgs_envelope envelopes[2];
    int unsent; /* envelopes; the place is free when this is 0 */
    TAILQ_ENTRY(mgs_message) link;
} mgs_message;

/* Takes a message. `receipts` is null unless rank 0 sent some to itself. */
typedef void mgs_delivery(void *context, int from, const mgs_header *header, const mgs_receipt *receipts);

/* A rank's messages on their way out. It points into itself, so it must stay where it was opened. */
typedef struct mgs_outbox {
    mgs_comm *comm;
    TAILQ_HEAD(, mgs_message) messages;
    int64_t posted;
    mgs_delivery *deliver; /* takes the messages that rank 0 sends to itself, at once */
    void *context;
} mgs_outbox;

void mgs_outbox_open(mgs_outbox *outbox, mgs_comm *comm, mgs_delivery *deliver, void *context);

/* Takes the next message, if one has come. */
bool mgs_message_receive(mgs_comm *comm, int *from, mgs_header *header);

/* If `place` is not free, its earlier message must be known to have arrived. `receipts` is null unless the
 * header counts some, and stays untouched until the place is free again. */
void mgs_outbox_post(mgs_outbox *outbox, int to, mgs_message *place, mgs_header header,
                     const mgs_receipt *receipts);

/* Frees the places of what has been sent. True if nothing is left. */
bool mgs_outbox_tidy(mgs_outbox *outbox);

/* Whether to send PROGRESS from `place`, `elapsed` seconds into the batch. `due` starts as 0. */
bool mgs_progress_is_due(const mgs_message *place, double elapsed, double *due);

/* The arrays of one request on their way, each in a message of its own, straight from and to where they lie.
 * Zeroed, it has arrived. */
typedef struct mgs_shipment {
    mgs_envelope envelopes[MGS_ROLES];
    int count;
} mgs_shipment;

/* Starts to send or to receive one array. The two ends name the same `piece` and `role`. */
void mgs_shipment_add(mgs_shipment *shipment, mgs_comm *comm, bool sends, int peer, int piece, mgs_role role,
                      mgs_bytes array);

bool mgs_shipment_has_arrived(mgs_shipment *shipment, mgs_comm *comm);

#endif
