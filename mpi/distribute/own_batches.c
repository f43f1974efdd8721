/* Each rank solves a batch of its own, alone. It tells rank 0 of its PROGRESS, and says BYE when it has
 * ended. Rank 0 sends each rank one message: HALT at the first failure anywhere, or else END once all have
 * left. */
#include "mpi/distribute/run.h"

#include "base/clock.h"

#include <math.h>
#include <stdlib.h>

#define LONGEST_NAP_SECONDS 1e-3

typedef struct peer {
    int64_t ended;
    mgs_message last_word;
} peer;

typedef struct own_batch {
    mgs_comm *comm;
    const mgs_distributed_batch *batch;
    mgs_outbox outbox;
    mgs_message progress, bye;
    double started_at, progress_due;
    bool has_last_word, stopped_for_another;

    /* Rank 0's. */
    peer *peers;
    int peers_present;
    int64_t ended;
    bool last_word_said;
} own_batch;

static void say_last_word(own_batch *self, mgs_message_kind kind) {
    if (self->last_word_said)
        return;
    self->last_word_said = true;
    for (int rank = 0; rank < self->comm->size; rank++)
        mgs_outbox_post(&self->outbox, rank, &self->peers[rank].last_word, (mgs_header){kind}, NULL);
}

static void deliver(void *context, int from, const mgs_header *header, const mgs_receipt *receipts) {
    (void)receipts;
    own_batch *self = context;
    if (header->kind == MGS_MESSAGE_PROGRESS) {
        self->ended += header->progress.ended - self->peers[from].ended;
        self->peers[from].ended = header->progress.ended;
    } else if (header->kind == MGS_MESSAGE_BYE) {
        if (--self->peers_present == 0 || header->failed)
            say_last_word(self, header->failed ? MGS_MESSAGE_HALT : MGS_MESSAGE_END);
    } else {
        self->has_last_word = true;
    }
}

static bool expects_message(const own_batch *self) {
    return self->peers_present > 0 || !self->has_last_word;
}

/* Returns whether all has been said. */
static bool talk(own_batch *self) {
    mgs_header header;
    for (int from = 0; expects_message(self) && mgs_message_receive(self->comm, &from, &header);)
        deliver(self, from, &header, NULL);
    return mgs_outbox_tidy(&self->outbox) && !expects_message(self);
}

static mgs_code watch(void *context, int64_t systems_ended, mgs_error *error) {
    own_batch *self = context;
    const double elapsed = mgs_clock_now() - self->started_at;
    if (mgs_progress_is_due(&self->progress, elapsed, &self->progress_due))
        mgs_outbox_post(&self->outbox, MGS_ROOT, &self->progress,
                        (mgs_header){MGS_MESSAGE_PROGRESS, .progress.ended = systems_ended}, NULL);
    talk(self);
    if ((self->stopped_for_another = self->has_last_word))
        return mgs_error_set(error, MGS_STOPPED, "another rank has stopped");
    return self->batch->watch ? self->batch->watch(self->batch->context, self->ended, error) : MGS_OK;
}

mgs_code mgs_distribute_own_batches(mgs_comm *comm, const mgs_distributed_batch *batch,
                                    mgs_distribution_result *result, mgs_error *error) {
    own_batch self = {comm, batch, .started_at = mgs_clock_now()};
    const bool root = mgs_comm_is_root(comm);
    mgs_outbox_open(&self.outbox, comm, deliver, &self);
    self.peers_present = root ? comm->size : 0;
    self.peers = root ? calloc((size_t)comm->size, sizeof *self.peers) : NULL;
    *result = (mgs_distribution_result){0};
    mgs_code code = mgs_comm_agree(
        comm, root && !self.peers ? mgs_error_memory(error, "the list of ranks") : MGS_OK, error);
    if (code != MGS_OK) {
        free(self.peers);
        return code;
    }

    mgs_comm alone = mgs_comm_alone(comm);
    mgs_distributed_batch own = *batch;
    own.node = NULL;
    own.watch = watch;
    own.context = &self;
    code = mgs_distribute(&alone, &own, result, error);
    if (code == MGS_STOPPED && self.stopped_for_another)
        code = MGS_OK; /* so that the agreement gives the cause */
    mgs_outbox_post(&self.outbox, MGS_ROOT, &self.bye,
                    (mgs_header){MGS_MESSAGE_BYE, .failed = code != MGS_OK}, NULL);
    for (const double left_at = mgs_clock_now(); !talk(&self);) {
        mgs_clock_sleep(fmin((mgs_clock_now() - left_at) / 8, LONGEST_NAP_SECONDS));
        if (root && batch->watch && !self.has_last_word &&
            (code = batch->watch(batch->context, self.ended, error)) != MGS_OK)
            say_last_word(&self, MGS_MESSAGE_HALT);
    }
    result->messages = self.outbox.posted;
    free(self.peers);
    return mgs_comm_agree(comm, code, error);
}
