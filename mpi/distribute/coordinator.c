#include "mpi/distribute/coordinator.h"

#include "base/clock.h"
#include "mpi/distribute/edges.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define LEAST_RANGE_BYTES (256 * MGS_KIB) /* of input, for each rank */
#define SHORTEST_INTERVAL_SECONDS 0.01    /* between checkpoints, so that work goes on */

enum {
    MOST_SERVED_PIECES = 8, /* for each rank in one range, so that serving can soon be cut back */
    NODES_KEPT_WAITING = 32 /* to dismiss all at the very end would take rank 0 too long */
};

mgs_code mgs_coordinator_open(mgs_coordinator *self, mgs_error *error) {
    STAILQ_INIT(&self->askers);
    self->introductions = calloc((size_t)self->run->comm->size, sizeof *self->introductions);
    self->peers = calloc((size_t)self->run->comm->size, sizeof *self->peers);
    return self->introductions && self->peers ? MGS_OK : mgs_error_memory(error, "the list of ranks");
}

void mgs_coordinator_close(mgs_coordinator *self) {
    mgs_range_scheduler_end(&self->scheduler);
    mgs_completed_ranges_free(&self->flushed);
    free(self->introductions);
    free(self->peers);
}

static void say(mgs_coordinator *self, int to, mgs_message *place, mgs_header header) {
    mgs_outbox_post(&self->run->outbox, to, place, header, NULL);
}

static void halt(mgs_coordinator *self) {
    if (self->halted)
        return;
    self->halted = true;
    for (int rank = 0; rank < self->run->comm->size; rank++)
        if (self->peers[rank].present)
            say(self, rank, &self->peers[rank].halt, (mgs_header){MGS_MESSAGE_HALT});
}

static void note(mgs_coordinator *self, mgs_code code, const mgs_error *error) {
    mgs_run_note(self->run, code, error);
    if (code != MGS_OK)
        halt(self);
}

static void add_asker(mgs_coordinator *self, mgs_peer *peer) {
    STAILQ_INSERT_TAIL(&self->askers, peer, link);
    self->asker_count++;
}

void mgs_coordinator_start(mgs_coordinator *self) {
    const mgs_distributed_batch *batch = self->run->batch;
    mgs_schedule_rules rules = {.schedule = batch->schedule,
                                .systems = batch->systems,
                                .ranks = self->run->comm->size,
                                .introductions = self->introductions,
                                .least =
                                    mgs_max(LEAST_RANGE_BYTES / mgs_problem_input_bytes(&batch->problem), 1),
                                .most_served = MOST_SERVED_PIECES * mgs_piece_buffer_of(batch).systems,
                                .done = batch->done};
    mgs_edges_find_page_starts(batch, &rules.period, &rules.phase);
    bool serves = false;
    for (int rank = 0; rank < rules.ranks; rank++) {
        serves |= self->introductions[rank].served;
        self->peers[rank].present = self->introductions[rank].ranks > 0;
        self->peers_present += self->peers[rank].present;
        if (self->peers[rank].present)
            add_asker(self, &self->peers[rank]);
    }
    mgs_error error;
    self->checkpoint_at = self->run->now;
    note(self, mgs_range_scheduler_start(&self->scheduler, &rules, &error), &error);
    self->run->serves = serves;
    if (serves || batch->page_bytes > 0)
        note(self, mgs_data_server_open(self->server, serves, &error), &error);
}

/* While nothing is free, the last few nodes that asked wait for whatever others may return. A node that is
 * served waits while that does not pay, or while it has enough. Near the end it is dismissed instead, so that
 * it has left by the time that rank 0 is through. */
static void grant(mgs_coordinator *self) {
    self->peers_idle = 0;
    if (self->halted || self->asker_count == 0)
        return;
    const mgs_range_scheduler *scheduler = &self->scheduler;
    const bool dynamic = self->run->batch->schedule == MGS_SCHEDULE_DYNAMIC;
    const bool pays = mgs_data_server_pays(self->server);
    struct mgs_peer_list passed_over = STAILQ_HEAD_INITIALIZER(passed_over);
    while (!STAILQ_EMPTY(&self->askers) &&
           (mgs_range_scheduler_can_answer(scheduler) || self->asker_count > NODES_KEPT_WAITING)) {
        mgs_peer *asker = STAILQ_FIRST(&self->askers);
        const int rank = (int)(asker - self->peers);
        STAILQ_REMOVE_HEAD(&self->askers, link);
        const bool is_refused = dynamic && self->introductions[rank].served &&
                                !(pays && mgs_range_scheduler_has_time_for(scheduler, rank));
        const bool waits = is_refused ? !mgs_range_scheduler_is_too_late_to_serve(scheduler)
                                      : rank == MGS_ROOT && !mgs_range_scheduler_can_answer(scheduler);
        if (waits) {
            self->peers_idle +=
                is_refused && scheduler->accounts[rank].ended == scheduler->accounts[rank].granted;
            STAILQ_INSERT_TAIL(&passed_over, asker, link);
            continue;
        }
        self->asker_count--;
        const mgs_grant granted =
            is_refused ? (mgs_grant){0} : mgs_range_scheduler_next(&self->scheduler, rank);
        say(self, rank, &asker->grant, (mgs_header){MGS_MESSAGE_GRANT, .grant = granted});
    }
    STAILQ_CONCAT(&self->askers, &passed_over);
}

static mgs_code take_work(mgs_coordinator *self, int from, const mgs_header *header, const mgs_receipt *own,
                          mgs_error *error) {
    mgs_comm *comm = self->run->comm;
    mgs_completed_ranges *flushed = &self->flushed;
    const int64_t count = header->work.receipts, bytes = count * (int64_t)sizeof *own;
    mgs_status_counts_add(&self->run->result->status_counts, &header->work.counts);
    if (count == 0)
        return MGS_OK;
    const mgs_code code = mgs_receipts_reserve(&flushed->receipts, count, error);
    mgs_receipt *receipts = code == MGS_OK ? flushed->receipts.receipt + flushed->receipts.count : NULL;
    if (!own)
        comm->ops->receive(comm, from, receipts, bytes);
    MGS_TRY(code);
    if (own)
        memcpy(receipts, own, (size_t)bytes);
    flushed->receipts.count += count;
    mgs_status_counts_add(&flushed->status_counts, &header->work.counts);
    return MGS_OK;
}

void mgs_coordinator_take(mgs_coordinator *self, int from, const mgs_header *header,
                          const mgs_receipt *receipts) {
    mgs_peer *sender = &self->peers[from];
    mgs_error error;
    if (header->kind == MGS_MESSAGE_TROUBLE) {
        halt(self);
    } else if (header->kind == MGS_MESSAGE_FLUSHED || header->kind == MGS_MESSAGE_BYE) {
        note(self, take_work(self, from, header, receipts, &error), &error);
        self->peers_flushing -= sender->flushing;
        sender->flushing = false;
        sender->present = header->kind == MGS_MESSAGE_FLUSHED;
        self->peers_present -= !sender->present;
        self->peer_unflushed |= header->unflushed;
        if (header->failed)
            halt(self);
        if (!sender->present && !self->halted)
            mgs_range_scheduler_dismiss(&self->scheduler, from);
    } else if (!self->halted) {
        mgs_range_scheduler_hear(&self->scheduler, from, header->progress.claimed, header->progress.ended,
                                 self->run->now - self->run->started_at);
        note(self, mgs_range_scheduler_take_back(&self->scheduler, from, header->progress.returned, &error),
             &error);
        if (header->kind == MGS_MESSAGE_ASK)
            add_asker(self, sender);
        grant(self);
    }
}

static void open_checkpoint(mgs_coordinator *self) {
    self->checkpoint_open = true;
    self->checkpoint_at = self->run->now;
    for (int rank = 0; rank < self->run->comm->size; rank++) {
        mgs_peer *peer = &self->peers[rank];
        if (!peer->present)
            continue;
        peer->flushing = true;
        self->peers_flushing++;
        say(self, rank, &peer->checkpoint, (mgs_header){MGS_MESSAGE_CHECKPOINT});
    }
}

static mgs_code tend_checkpoint(mgs_coordinator *self, mgs_error *error) {
    mgs_run *run = self->run;
    if (mgs_checkpoint_thread_has_ended(&run->flusher))
        MGS_TRY(mgs_checkpoint_thread_finish(&run->flusher, error));
    if (run->flusher.busy)
        return MGS_OK;
    if (!self->peers[MGS_ROOT].present && !self->own_work_flushed) {
        self->own_work_flushed = true; /* beside the others' last flushes, rather than after them */
        return mgs_checkpoint_thread_start(&run->flusher, NULL, error);
    }
    if (self->halted)
        return MGS_OK;
    const double interval = fmax(run->batch->hooks->interval, SHORTEST_INTERVAL_SECONDS);
    if (!self->checkpoint_open && run->now - self->checkpoint_at >= interval)
        open_checkpoint(self);
    if (!self->checkpoint_open || self->peers_flushing > 0)
        return MGS_OK;
    self->checkpoint_open = false;
    return mgs_checkpoint_thread_start(&run->flusher, &self->flushed, error);
}

static mgs_code take_last_checkpoint(mgs_coordinator *self, mgs_error *error) {
    mgs_run *run = self->run;
    MGS_TRY(mgs_checkpoint_thread_finish(&run->flusher, error));
    if (!self->peer_unflushed && !run->flusher.failed)
        MGS_TRY(mgs_checkpoint_thread_run(&run->flusher, &self->flushed, error));
    run->result->flush_seconds = mgs_clock_now() - run->now;
    return MGS_OK;
}

void mgs_coordinator_tend(mgs_coordinator *self) {
    mgs_run *run = self->run;
    mgs_error error;
    if (self->ended)
        return;
    if (run->failure->code != MGS_OK)
        halt(self);
    grant(self);
    if (run->batch->hooks)
        note(self,
             self->peers_present > 0 ? tend_checkpoint(self, &error) : take_last_checkpoint(self, &error),
             &error);
    self->ended = self->peers_present == 0;
    for (int rank = 0; self->ended && rank < run->comm->size; rank++)
        if (self->introductions[rank].ranks > 0)
            say(self, rank, &self->peers[rank].end, (mgs_header){MGS_MESSAGE_END, .failed = self->halted});
}
