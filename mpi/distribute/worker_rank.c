/* The side of mgs_distribute that every rank but 0 runs. */
#include "mpi/distribute/assigned_range.h"

#include "base/clock.h"
#include "mpi/distribute/checkpoint_thread.h"

#include <string.h>

/* With more results than this waiting for rank 0, ask for no new work. */
#define UNSENT_BYTES (32 * MGS_MIB)

#define FIRST_PROGRESS_SECONDS 0.5
#define PROGRESS_GROWTH 1.1 /* so that the reports grow only with the logarithm of the time */

typedef struct worker {
    mgs_comm *comm;
    const mgs_distributed_batch *batch;
    mgs_distribution_result *result;
    mgs_assigned_ranges ranges;
    mgs_outbox outbox;
    mgs_checkpoint_thread flusher;
    int64_t checkpoints;
    bool asking, exhausted, halted;
    double busy_at;
    double started_at, progress_due;
    int64_t ended_before; /* by the engine, in earlier batches */
} worker;

/* It has room for as many receipts as a task can have. */
static mgs_message *allocate_result(const mgs_assigned_range *held) {
    const int64_t bytes = held->receipts.hashing
                              ? mgs_receipts_offset(&held->edges) + (int64_t)sizeof held->receipts.receipt
                              : held->edges.bytes;
    return mgs_message_allocate((mgs_header){.kind = MGS_MESSAGE_RESULT, .range = held->edges.range}, bytes);
}

/* Takes over `grant`. */
static mgs_code start_range(worker *self, mgs_message *grant, mgs_error *error) {
    const mgs_distributed_batch *batch = self->batch;
    const mgs_range range = grant->header.range;
    mgs_assigned_range *held = mgs_assigned_add(&self->ranges, range, batch->hashing);
    held->task.source = batch->source;
    if (batch->scatters_input) {
        held->grant = grant;
        held->task.source = (mgs_source){.kind = MGS_SOURCE_MEMORY, .origin = range.first};
        mgs_arrays_place_inputs(&batch->problem, range.count, mgs_message_payload(grant),
                                held->task.source.arrays);
    }

    held->edges = mgs_edges_of(&batch->outputs, range, !batch->gathers_output);
    held->result = allocate_result(held);
    if (!held->result) {
        mgs_assigned_remove(&self->ranges, held);
        return mgs_error_memory(error, "a range's results");
    }
    held->edges.held = mgs_message_payload(held->result);
    held->task.sink = mgs_edges_sink(&held->edges);
    mgs_assigned_push(held, batch->engine);
    return MGS_OK;
}

static void send_result(worker *self, mgs_message *result, mgs_assigned_range *held, mgs_range part) {
    result->header.part = part;
    result->header.status_counts = held->task.status_counts;
    result->header.receipts = mgs_assigned_end_receipts(held, part);
    if (result->header.receipts > 0) {
        const size_t used = (size_t)result->header.receipts * sizeof(mgs_receipt);
        char *payload = mgs_message_payload(result);
        const int64_t offset = mgs_receipts_offset(&held->edges);
        memset(payload + held->edges.bytes, 0, (size_t)(offset - held->edges.bytes));
        memcpy(payload + offset, held->receipts.receipt, used);
        result->send.bytes -= (int64_t)(sizeof held->receipts.receipt - used);
    }
    result->header.checkpoints = self->checkpoints;
    mgs_outbox_post(&self->outbox, MGS_ROOT, result);
    self->busy_at = mgs_clock_now();
}

/* It sends a copy, since the engine may go on filling the assigned range's own. */
static mgs_code reap(void *context, mgs_assigned_range *held, mgs_range part, mgs_error *error) {
    mgs_message *copy = allocate_result(held);
    if (!copy)
        return mgs_error_memory(error, "a range's results");
    memcpy(mgs_message_payload(copy), held->edges.held, (size_t)held->edges.bytes);
    send_result(context, copy, held, part);
    return MGS_OK;
}

static mgs_code begin_checkpoint(worker *self, mgs_error *error) {
    MGS_TRY(mgs_assigned_harvest(&self->ranges, self->batch->engine, true, reap, self, error));
    self->checkpoints++;
    return mgs_checkpoint_thread_start(&self->flusher, NULL, error);
}

static mgs_code end_checkpoint_if_due(worker *self, mgs_error *error) {
    if (!mgs_checkpoint_thread_has_ended(&self->flusher))
        return MGS_OK;
    MGS_TRY(mgs_checkpoint_thread_finish(&self->flusher, error));
    return mgs_outbox_say(&self->outbox, MGS_ROOT, (mgs_header){MGS_MESSAGE_FLUSHED}, error);
}

static mgs_code listen_to_root(worker *self, mgs_error *error) {
    const double start = mgs_clock_now();
    mgs_message bare, *message = NULL;
    int from = 0;
    MGS_TRY(mgs_message_receive(self->comm, &bare, &from, &message, error));
    if (!message)
        return MGS_OK;
    self->busy_at = mgs_clock_now();
    self->result->scatter_seconds += message->on_heap ? self->busy_at - start : 0;
    if (message->header.kind == MGS_MESSAGE_CHECKPOINT)
        return begin_checkpoint(self, error);
    mgs_engine_expect(self->batch->engine, message->header.systems);
    self->asking = false;
    self->halted = message->header.kind == MGS_MESSAGE_HALT;
    self->exhausted = message->header.range.count == 0;
    return self->exhausted ? MGS_OK : start_range(self, message, error);
}

static mgs_code ask_if_due(worker *self, mgs_error *error) {
    if (self->asking || self->exhausted || self->outbox.bytes > UNSENT_BYTES ||
        !mgs_assigned_want_more(&self->ranges, self->batch->engine))
        return MGS_OK;
    MGS_TRY(mgs_outbox_say(&self->outbox, MGS_ROOT, (mgs_header){MGS_MESSAGE_ASK}, error));
    self->asking = true;
    self->busy_at = mgs_clock_now();
    return MGS_OK;
}

static int64_t systems_ended(mgs_engine *engine) {
    const mgs_engine_progress progress = mgs_engine_progress_of(engine);
    return progress.cpu_systems + progress.gpu_systems;
}

static mgs_code report_progress_if_due(worker *self, mgs_error *error) {
    const double elapsed = mgs_clock_now() - self->started_at;
    if (elapsed < self->progress_due)
        return MGS_OK;
    self->progress_due = PROGRESS_GROWTH * elapsed;
    const mgs_header header = {.kind = MGS_MESSAGE_PROGRESS,
                               .systems = systems_ended(self->batch->engine) - self->ended_before};
    return mgs_outbox_say(&self->outbox, MGS_ROOT, header, error);
}

static mgs_code work(worker *self, mgs_error *error) {
    mgs_engine *engine = self->batch->engine;
    self->started_at = mgs_clock_now();
    self->progress_due = FIRST_PROGRESS_SECONDS;
    self->ended_before = systems_ended(engine);
    while (!self->halted && !mgs_engine_progress_of(engine).failed &&
           !(self->exhausted && self->ranges.count == 0)) {
        MGS_TRY(ask_if_due(self, error));
        mgs_assigned_range *ended =
            (void *)mgs_engine_collect(engine, mgs_patience(&self->outbox, self->busy_at));
        if (ended) {
            send_result(self, ended->result, ended, ended->task.range);
            self->result->solved_at = self->busy_at;
            ended->result = NULL;
            mgs_assigned_remove(&self->ranges, ended);
        }
        mgs_outbox_tidy(&self->outbox);
        MGS_TRY(listen_to_root(self, error));
        MGS_TRY(end_checkpoint_if_due(self, error));
        MGS_TRY(report_progress_if_due(self, error));
        if (self->batch->watch)
            MGS_TRY(self->batch->watch(self->batch->context, 0, error));
    }
    return MGS_OK;
}

static mgs_code flush_last(worker *self, mgs_error *error) {
    /* Rank 0 would otherwise sit in the middle of a long message for as long as the disk takes. */
    while (!mgs_outbox_tidy(&self->outbox))
        mgs_clock_sleep(mgs_patience(&self->outbox, self->busy_at));
    const double start = mgs_clock_now();
    MGS_TRY(mgs_checkpoint_thread_finish(&self->flusher, error));
    MGS_TRY(mgs_checkpoint_thread_run(&self->flusher, NULL, error));
    self->busy_at = mgs_clock_now();
    self->result->flush_seconds = self->busy_at - start;
    return MGS_OK;
}

static void say_goodbye(worker *self, bool failed) {
    const mgs_header header = {.kind = MGS_MESSAGE_BYE, .failed = failed, .unflushed = self->flusher.failed};
    mgs_message bye;
    mgs_outbox_post_in(&self->outbox, MGS_ROOT, header, &bye);
    for (bool ended = false; !mgs_outbox_tidy(&self->outbox) || !ended;) {
        mgs_message bare, *message = NULL;
        mgs_error ignored; /* only a grant needs memory, and none is wanted now */
        int from = 0;
        if (!ended)
            mgs_message_receive(self->comm, &bare, &from, &message, &ignored);
        if (message)
            ended = message->header.kind == MGS_MESSAGE_END;
        else
            mgs_clock_sleep(mgs_patience(&self->outbox, self->busy_at));
        mgs_message_release(message);
    }
}

mgs_code mgs_distribute_as_worker(mgs_comm *comm, const mgs_distributed_batch *batch,
                                  mgs_distribution_result *result, mgs_error *error) {
    worker self = {.comm = comm, .batch = batch, .result = result, .flusher.hooks = batch->hooks};
    if (!comm->ops->minimum(comm, true)) /* rank 0 is not ready, and will say why */
        return MGS_OK;
    mgs_outbox_open(&self.outbox, comm);
    mgs_error step;
    error->code = MGS_OK;
    mgs_failure_keep(error, work(&self, &step), &step);
    mgs_message halt; /* said first, so that the ranks all flush at the same time */
    if (!self.halted && (error->code != MGS_OK || mgs_engine_progress_of(batch->engine).failed))
        mgs_outbox_post_in(&self.outbox, MGS_ROOT, (mgs_header){MGS_MESSAGE_HALT}, &halt);
    mgs_failure_keep(error, mgs_assigned_harvest(&self.ranges, batch->engine, false, reap, &self, &step),
                     &step);
    if (batch->hooks)
        mgs_failure_keep(error, flush_last(&self, &step), &step);
    say_goodbye(&self, error->code != MGS_OK);
    result->messages = self.outbox.posted;
    return error->code;
}
