/* Rank 0's side of mgs_distribute. */
#include "mpi/distribute/assigned_range.h"

#include "base/clock.h"
#include "mpi/distribute/checkpoint_thread.h"
#include "mpi/distribute/range_scheduler.h"

#include <math.h>
#include <stdlib.h>

#define LEAST_RANGE_BYTES MGS_MIB   /* of input; a shorter range is solved sooner than asked for */
#define MESSAGE_BYTES (4 * MGS_MIB) /* for a range whose input or output travels */
#define UNSENT_BYTES (32 * MGS_MIB) /* with more than this on its way out, grants wait */
#define LONE_PATIENCE_SECONDS 0.02
#define SHORTEST_INTERVAL_SECONDS 0.01 /* between checkpoints, so that work goes on */

typedef struct peer {
    bool gone;               /* has said BYE */
    bool flushing;           /* owes an answer to CHECKPOINT */
    int64_t returned, ended; /* systems in its results, and by the best of its word and those */
    mgs_message halt, end;
    STAILQ_ENTRY(peer) link; /* while it waits for a grant */
} peer;

typedef struct root {
    mgs_comm *comm;
    const mgs_distributed_batch *batch;
    mgs_distribution_result *result;
    mgs_range_scheduler scheduler;
    mgs_assigned_ranges ranges;
    mgs_outbox outbox;
    peer *peers;
    STAILQ_HEAD(, peer) askers;
    int peers_present;
    int64_t ended_elsewhere;
    bool exhausted, halted;
    double busy_at;
    mgs_error *failure; /* rank 0's own first */

    /* A checkpoint is open from CHECKPOINT to the last answer. Rank 0 then flushes and records. */
    mgs_checkpoint_thread flusher;
    mgs_completed_ranges covered; /* by the flushes of the open checkpoint, or else of the next */
    mgs_completed_ranges late;    /* ended after their rank began to flush for the open one */
    int64_t checkpoints;
    int peers_flushing;
    bool checkpoint_open, own_work_flushed, peer_unflushed;
    double checkpoint_at;
} root;

static void halt(root *self) {
    if (self->halted)
        return;
    self->halted = true;
    for (int rank = 1; rank < self->comm->size; rank++)
        if (!self->peers[rank].gone)
            mgs_outbox_post_in(&self->outbox, rank, (mgs_header){MGS_MESSAGE_HALT}, &self->peers[rank].halt);
}

/* Rank 0 cannot return at a failure, since the others must first be told and heard out. */
static void note(root *self, mgs_code code, const mgs_error *error) {
    mgs_failure_keep(self->failure, code, error);
    if (code != MGS_OK)
        halt(self);
}

static mgs_code grant(root *self, int rank, mgs_error *error) {
    const mgs_distributed_batch *batch = self->batch;
    const mgs_range range = mgs_range_scheduler_next(&self->scheduler, rank);
    const int64_t payload_bytes =
        batch->scatters_input ? range.count * mgs_problem_input_bytes(&batch->problem) : 0;
    const mgs_header header = {.kind = MGS_MESSAGE_GRANT,
                               .range = range,
                               .systems = mgs_range_scheduler_prospect(&self->scheduler, rank)};
    mgs_message *message = mgs_message_allocate(header, payload_bytes);
    if (!message)
        return mgs_error_memory(error, "a range to scatter");

    const double start = mgs_clock_now();
    void *arrays[MGS_ROLES];
    mgs_code code = MGS_OK;
    if (payload_bytes) {
        mgs_arrays_place_inputs(&batch->problem, range.count, mgs_message_payload(message), arrays);
        code = batch->source.read(batch->source.context, range, arrays, error);
    }
    if (code == MGS_OK)
        mgs_outbox_post(&self->outbox, rank, message);
    else
        mgs_message_release(message);
    self->busy_at = mgs_clock_now();
    self->result->scatter_seconds += self->busy_at - start;
    return code;
}

static mgs_code serve_askers(root *self, mgs_error *error) {
    while (!self->halted && !STAILQ_EMPTY(&self->askers) && self->outbox.bytes < UNSENT_BYTES) {
        const peer *asker = STAILQ_FIRST(&self->askers);
        STAILQ_REMOVE_HEAD(&self->askers, link);
        MGS_TRY(grant(self, (int)(asker - self->peers), error));
    }
    return MGS_OK;
}

static mgs_code book(root *self, mgs_completed_ranges *completed, mgs_range part,
                     const mgs_status_counts *counts, const mgs_receipt *receipts, int count,
                     mgs_error *error) {
    mgs_status_counts_add(&self->result->status_counts, counts);
    return self->batch->hooks ? mgs_completed_ranges_add(completed, part, counts, receipts, count, error)
                              : MGS_OK;
}

static mgs_code reap(void *context, mgs_assigned_range *held, mgs_range part, mgs_error *error) {
    root *self = context;
    return book(self, &self->covered, part, &held->task.status_counts, held->receipts.receipt,
                mgs_assigned_end_receipts(held, part), error);
}

static void take_progress(root *self, peer *sender, int64_t ended) {
    self->ended_elsewhere += mgs_max(ended - sender->ended, 0);
    sender->ended = mgs_max(ended, sender->ended);
}

static mgs_code take_result(root *self, peer *sender, mgs_message *message, mgs_error *error) {
    const mgs_distributed_batch *batch = self->batch;
    const mgs_header *header = &message->header;
    mgs_edges edges = mgs_edges_of(&batch->outputs, header->range, !batch->gathers_output);
    edges.held = mgs_message_payload(message);
    MGS_TRY(mgs_edges_write_part(&edges, header->part, batch->gathers_output ? &batch->sink : NULL, error));
    sender->returned += header->part.count;
    take_progress(self, sender, sender->returned);
    const bool late = self->checkpoint_open && header->checkpoints == self->checkpoints;
    const mgs_receipt *receipts =
        header->receipts ? (const mgs_receipt *)(edges.held + mgs_receipts_offset(&edges)) : NULL;
    return book(self, late ? &self->late : &self->covered, header->part, &header->status_counts, receipts,
                header->receipts, error);
}

static void take_flush(root *self, peer *sender) {
    self->peers_flushing -= sender->flushing;
    sender->flushing = false;
}

static void take_leave(root *self, peer *leaver, const mgs_header *bye) {
    take_flush(self, leaver);
    leaver->gone = true;
    self->peers_present--;
    self->peer_unflushed |= bye->unflushed;
    mgs_outbox_post_in(&self->outbox, (int)(leaver - self->peers), (mgs_header){.kind = MGS_MESSAGE_END},
                       &leaver->end);
    if (bye->failed)
        halt(self);
}

static mgs_code take_message(root *self, peer *sender, mgs_message *message, mgs_error *error) {
    const mgs_message_kind kind = message->header.kind;
    if (kind == MGS_MESSAGE_RESULT)
        return take_result(self, sender, message, error);
    if (kind == MGS_MESSAGE_ASK)
        STAILQ_INSERT_TAIL(&self->askers, sender, link);
    else if (kind == MGS_MESSAGE_PROGRESS)
        take_progress(self, sender, message->header.systems);
    else if (kind == MGS_MESSAGE_FLUSHED)
        take_flush(self, sender);
    else if (kind == MGS_MESSAGE_BYE)
        take_leave(self, sender, &message->header);
    else
        halt(self);
    return MGS_OK;
}

/* Reads at most one message for each rank, so that a stream of results cannot keep the askers waiting. */
static mgs_code listen_to_peers(root *self, bool *heard, mgs_error *error) {
    *heard = false;
    for (int turn = 1; turn < self->comm->size && self->peers_present > 0; turn++) {
        const double start = mgs_clock_now();
        mgs_message bare, *message = NULL;
        int from = 0;
        MGS_TRY(mgs_message_receive(self->comm, &bare, &from, &message, error));
        if (!message)
            break;

        const mgs_code code = take_message(self, &self->peers[from], message, error);
        *heard = true;
        self->busy_at = mgs_clock_now();
        self->result->gather_seconds += self->busy_at - start;
        mgs_message_release(message);
        MGS_TRY(code);
    }
    return MGS_OK;
}

static bool is_solving(const root *self) {
    return !self->halted && (!self->exhausted || self->ranges.count > 0);
}

/* Keeps rank 0's own engine supplied. This is where its main thread waits. */
static mgs_code tend_engine(root *self, double patience, mgs_error *error) {
    const mgs_distributed_batch *batch = self->batch;
    while (!self->exhausted && mgs_assigned_want_more(&self->ranges, batch->engine)) {
        const mgs_range range = mgs_range_scheduler_next(&self->scheduler, MGS_ROOT);
        mgs_engine_expect(batch->engine, mgs_range_scheduler_prospect(&self->scheduler, MGS_ROOT));
        self->exhausted = range.count == 0;
        if (self->exhausted)
            return MGS_OK;
        mgs_assigned_range *held = mgs_assigned_add(&self->ranges, range, batch->hashing);
        held->task.source = batch->source;
        held->task.sink = batch->sink;
        mgs_assigned_push(held, batch->engine);
    }
    for (mgs_task *ended = mgs_engine_collect(batch->engine, patience); ended;
         ended = mgs_engine_collect(batch->engine, 0)) {
        const mgs_code code = reap(self, (mgs_assigned_range *)ended, ended->range, error);
        mgs_assigned_remove(&self->ranges, (mgs_assigned_range *)ended);
        self->busy_at = self->result->solved_at = mgs_clock_now();
        MGS_TRY(code);
    }
    return MGS_OK;
}

static mgs_code open_checkpoint(root *self, mgs_error *error) {
    self->checkpoint_open = true;
    self->checkpoints++;
    self->checkpoint_at = mgs_clock_now();
    for (int rank = 1; rank < self->comm->size; rank++) {
        if (self->peers[rank].gone)
            continue;
        MGS_TRY(mgs_outbox_say(&self->outbox, rank, (mgs_header){MGS_MESSAGE_CHECKPOINT}, error));
        self->peers[rank].flushing = true;
        self->peers_flushing++;
    }
    return mgs_assigned_harvest(&self->ranges, self->batch->engine, true, reap, self, error);
}

static mgs_code close_checkpoint(root *self, mgs_error *error) {
    MGS_TRY(mgs_checkpoint_thread_start(&self->flusher, &self->covered, error));
    self->covered = self->late;
    self->late = (mgs_completed_ranges){0};
    self->checkpoint_open = false;
    return MGS_OK;
}

static mgs_code tend_checkpoint(root *self, mgs_error *error) {
    if (mgs_checkpoint_thread_has_ended(&self->flusher))
        MGS_TRY(mgs_checkpoint_thread_finish(&self->flusher, error));
    if (self->flusher.busy)
        return MGS_OK;
    if (!is_solving(self) && self->peers_present > 0 && !self->own_work_flushed) {
        self->own_work_flushed = true; /* beside the others' last flushes, rather than after them */
        return mgs_checkpoint_thread_start(&self->flusher, NULL, error);
    }
    if (self->halted)
        return MGS_OK;
    const double interval = fmax(self->batch->hooks->interval, SHORTEST_INTERVAL_SECONDS);
    if (!self->checkpoint_open && mgs_clock_now() - self->checkpoint_at >= interval)
        MGS_TRY(open_checkpoint(self, error));
    return self->checkpoint_open && self->peers_flushing == 0 ? close_checkpoint(self, error) : MGS_OK;
}

/* All other ranks have left, and flushed before they did. */
static mgs_code take_last_checkpoint(root *self, mgs_error *error) {
    const double start = mgs_clock_now();
    MGS_TRY(mgs_checkpoint_thread_finish(&self->flusher, error));
    if (self->peer_unflushed || self->flusher.failed)
        return MGS_OK;
    MGS_TRY(mgs_checkpoint_thread_run(&self->flusher, &self->covered, error));
    if (self->late.ranges.count > 0)
        MGS_TRY(mgs_checkpoint_thread_run(&self->flusher, &self->late, error));
    self->result->flush_seconds = mgs_clock_now() - start;
    return MGS_OK;
}

static void harvest_last(root *self) {
    mgs_error error;
    note(self, mgs_assigned_harvest(&self->ranges, self->batch->engine, false, reap, self, &error), &error);
}

static void serve(root *self) {
    const mgs_distributed_batch *batch = self->batch;
    const mgs_engine_progress before = mgs_engine_progress_of(batch->engine);
    mgs_error error;
    self->checkpoint_at = mgs_clock_now();
    while (!mgs_outbox_tidy(&self->outbox) || self->peers_present > 0 || is_solving(self)) {
        bool heard = false;
        note(self, listen_to_peers(self, &heard, &error), &error);
        note(self, serve_askers(self, &error), &error);

        double patience =
            self->comm->size == 1 ? LONE_PATIENCE_SECONDS : mgs_patience(&self->outbox, self->busy_at);
        if (is_solving(self))
            note(self, tend_engine(self, heard ? 0 : patience, &error), &error);
        else if (!heard)
            mgs_clock_sleep(patience);

        const mgs_engine_progress own = mgs_engine_progress_of(batch->engine);
        if (batch->watch && !own.failed && !self->halted)
            note(self,
                 batch->watch(batch->context,
                              self->ended_elsewhere + own.cpu_systems + own.gpu_systems - before.cpu_systems -
                                  before.gpu_systems,
                              &error),
                 &error);
        if (own.failed || self->halted)
            harvest_last(self);
        if (batch->hooks)
            note(self, tend_checkpoint(self, &error), &error);
    }
    harvest_last(self);
    if (batch->hooks)
        note(self, take_last_checkpoint(self, &error), &error);
}

static mgs_schedule_rules rules_of(const mgs_comm *comm, const mgs_distributed_batch *batch,
                                   const double *weights) {
    const int64_t input_bytes = mgs_problem_input_bytes(&batch->problem);
    int64_t travelling = batch->scatters_input ? input_bytes : 0;
    for (mgs_role role = 0; role < MGS_ROLES && batch->gathers_output; role++)
        travelling += batch->outputs.system_bytes[role];
    return (mgs_schedule_rules){
        .schedule = batch->schedule,
        .systems = batch->systems,
        .ranks = comm->size,
        .weights = weights,
        .least = mgs_max(LEAST_RANGE_BYTES / input_bytes, 1),
        .most = travelling && comm->size > 1 ? mgs_max(MESSAGE_BYTES / travelling, 1) : INT64_MAX,
        .done = batch->done,
    };
}

mgs_code mgs_distribute_as_root(mgs_comm *comm, const mgs_distributed_batch *batch, const double *weights,
                                mgs_distribution_result *result, mgs_error *error) {
    root self = {.comm = comm,
                 .batch = batch,
                 .result = result,
                 .peers_present = comm->size - 1,
                 .failure = error,
                 .flusher.hooks = batch->hooks};
    STAILQ_INIT(&self.askers);
    mgs_outbox_open(&self.outbox, comm);
    const mgs_schedule_rules rules = rules_of(comm, batch, weights);
    error->code = mgs_range_scheduler_start(&self.scheduler, &rules, error);
    if (error->code == MGS_OK && !(self.peers = calloc((size_t)comm->size, sizeof *self.peers)))
        error->code = mgs_error_memory(error, "the list of ranks");

    /* The others wait to hear whether rank 0 is ready to serve them. */
    if (comm->ops->minimum(comm, error->code == MGS_OK) && self.peers)
        serve(&self);
    result->messages = self.outbox.posted;
    mgs_completed_ranges_free(&self.covered);
    mgs_completed_ranges_free(&self.late);
    free(self.peers);
    mgs_range_scheduler_end(&self.scheduler);
    return error->code;
}
