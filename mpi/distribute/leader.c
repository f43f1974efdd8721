#include "mpi/distribute/leader.h"

#include "base/clock.h"
#include "mpi/distribute/edges.h"

#include <math.h>

static void take_grant(mgs_leader *self, const mgs_grant *grant) {
    mgs_run *run = self->run;
    const int64_t reserve = self->has_had_grant || run->node_size == 1 ? 0 : run->chunk;
    self->has_had_grant = true;
    self->may_ask = grant->range.count > 0;
    if (!self->may_ask) {
        mgs_node_queue_close(run->queue);
        return;
    }
    mgs_node_queue_grant(run->queue, grant->range, grant->prospect, reserve);
    self->ask_below = grant->ask_below;
    self->may_return = isfinite(grant->seconds);
    self->return_at = run->now + grant->seconds;
}

void mgs_leader_take(mgs_leader *self, const mgs_header *header) {
    if (header->kind == MGS_MESSAGE_GRANT) {
        take_grant(self, &header->grant);
    } else if (header->kind == MGS_MESSAGE_CHECKPOINT) {
        self->checkpoint_due = true;
    } else if (header->kind == MGS_MESSAGE_HALT) {
        self->knows_of_halt = true;
        mgs_node_queue_halt(self->run->queue);
    } else {
        self->ended = true;
        self->batch_failed = header->failed;
    }
}

static void tell(mgs_leader *self, mgs_message *place, mgs_message_kind kind, const mgs_node_state *node,
                 mgs_range returned) {
    self->claimed_told = node->claimed;
    self->ended_told = node->ended;
    mgs_outbox_post(&self->run->outbox, MGS_ROOT, place,
                    (mgs_header){kind, .progress = {node->claimed, node->ended, returned}}, NULL);
}

static void tend_ranges(mgs_leader *self, mgs_node_state node) {
    mgs_run *run = self->run;
    if (self->may_return && run->now > self->return_at && self->returned.unsent == 0) {
        /* The range's new end may make edges, so it must be a page away from what is being written. */
        const mgs_range late = mgs_node_queue_withdraw(run->queue, mgs_edges_systems_in_page(run->batch));
        if (late.count > 0) {
            tell(self, &self->returned, MGS_MESSAGE_RETURN, &node, late);
            run->busy_at = run->now;
            return;
        }
    }
    while (self->may_ask && node.unclaimed <= self->ask_below && node.ranges < MGS_QUEUED_RANGES) {
        self->may_ask = false;
        tell(self, &self->ask, MGS_MESSAGE_ASK, &node, (mgs_range){0});
        run->busy_at = run->now;
        node = mgs_node_queue_state(run->queue); /* rank 0 answers itself at once */
    }
    /* Rank 0 may be holding back its answer until it hears this. */
    const bool awaits_answer = self->may_return && !self->may_ask && !node.closed;
    const bool has_news = (node.unclaimed == 0 && node.claimed > self->claimed_told) ||
                          ((run->batch->fetches || run->batch->stores) && node.ended > self->ended_told);
    if ((awaits_answer && has_news && self->progress.unsent == 0) || mgs_comm_is_root(run->comm) ||
        mgs_progress_is_due(&self->progress, run->now - run->started_at, &self->progress_due))
        tell(self, &self->progress, MGS_MESSAGE_PROGRESS, &node, (mgs_range){0});
}

static void send_work(mgs_leader *self, mgs_message *place, mgs_header header, mgs_completed_ranges *work) {
    mgs_run *run = self->run;
    if (run->batch->hashing)
        mgs_receipts_merge(&work->receipts, run->batch->hashing);
    header.work.counts = work->status_counts;
    header.work.receipts = work->receipts.count;
    mgs_outbox_post(&run->outbox, MGS_ROOT, place, header, work->receipts.receipt);
    run->busy_at = run->now;
}

/* Rank 0 flushes before it records, and that covers its own node. */
static bool flushes(const mgs_run *run) {
    return run->batch->hooks && !mgs_comm_is_root(run->comm);
}

static void end_checkpoint(mgs_leader *self) {
    mgs_run *run = self->run;
    mgs_error error;
    const mgs_code code = flushes(run) ? mgs_checkpoint_thread_finish(&run->flusher, &error) : MGS_OK;
    mgs_run_note(run, code, &error);
    if (code == MGS_OK)
        send_work(self, &self->flushed, (mgs_header){MGS_MESSAGE_FLUSHED}, &self->flushing);
}

static void begin_checkpoint(mgs_leader *self) {
    mgs_run *run = self->run;
    mgs_error error;
    if (flushes(run) && mgs_checkpoint_thread_start(&run->flusher, NULL, &error) != MGS_OK) {
        mgs_run_note(run, error.code, &error);
        return;
    }
    mgs_completed_ranges_free(&self->flushing);
    self->flushing = self->finished;
    self->finished = (mgs_completed_ranges){0};
    self->receipts_merged = 0;
    if (!flushes(run))
        end_checkpoint(self);
}

static void say_goodbye(mgs_leader *self, bool failed) {
    mgs_run *run = self->run;
    if (flushes(run) && !run->flusher.failed) {
        mgs_error error;
        mgs_run_note(run, mgs_checkpoint_thread_run(&run->flusher, NULL, &error), &error);
        run->result->flush_seconds = mgs_clock_now() - run->now;
        run->now = mgs_clock_now();
    }
    self->gone = true;
    send_work(self, &self->bye,
              (mgs_header){MGS_MESSAGE_BYE, .failed = failed || run->failure->code != MGS_OK,
                           .unflushed = flushes(run) && run->flusher.failed},
              &self->finished);
}

/* Neighbouring receipts are merged now and then, which keeps their number from growing with the batch. */
static void take_finished(mgs_leader *self) {
    enum { FEW = 1024 };
    mgs_run *run = self->run;
    mgs_error error;
    mgs_run_note(run, mgs_node_queue_take_finished(run->queue, &self->finished, &error), &error);
    if (self->finished.receipts.count > 2 * self->receipts_merged + FEW) {
        mgs_receipts_merge(&self->finished.receipts, run->batch->hashing);
        self->receipts_merged = self->finished.receipts.count;
    }
}

void mgs_leader_tend(mgs_leader *self) {
    mgs_run *run = self->run;
    if (self->gone)
        return;
    const mgs_node_state node = mgs_node_queue_state(run->queue);
    take_finished(self);
    if (node.halted && !self->knows_of_halt) {
        self->knows_of_halt = true;
        mgs_outbox_post(&run->outbox, MGS_ROOT, &self->trouble, (mgs_header){MGS_MESSAGE_TROUBLE}, NULL);
    }
    if (!node.halted)
        tend_ranges(self, node);

    if (flushes(run) && run->flusher.busy) {
        if (mgs_checkpoint_thread_has_ended(&run->flusher))
            end_checkpoint(self);
    } else if (node.ranks_left == run->node_size) {
        /* Rank 0 would otherwise sit in the middle of a long message for as long as the disk takes. */
        if (self->flushed.unsent == 0)
            say_goodbye(self, node.failed);
    } else if (self->checkpoint_due && !node.halted && self->flushed.unsent == 0) {
        self->checkpoint_due = false;
        begin_checkpoint(self);
    }
}

void mgs_leader_close(mgs_leader *self) {
    mgs_completed_ranges_free(&self->finished);
    mgs_completed_ranges_free(&self->flushing);
}
