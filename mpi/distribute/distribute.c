/* The loop that every rank runs. */
#include "mpi/distribute/coordinator.h"
#include "mpi/distribute/leader.h"
#include "mpi/distribute/pieces.h"

#include "base/clock.h"

#include <math.h>

/* How long the main thread waits before it looks again. The engine cuts a wait short when it needs work. */
#define SHORTEST_WAIT_SECONDS 20e-6
#define MESSAGE_WAIT_SECONDS 500e-6 /* where another node may be waiting for an answer */
#define LONGEST_WAIT_SECONDS 5e-3
#define RESTING_WAIT_SECONDS 0.05
#define SPIN_SECONDS 200e-6 /* a rank with nothing to solve looks without a pause for this long */
#define TURN_FADING 0.9

enum { MOST_MESSAGES_A_TURN = 32 }; /* so that a stream of them cannot starve rank 0's own node */

typedef struct rank_state {
    mgs_run run;
    mgs_pieces pieces;
    bool leads;
    mgs_leader leader;
    mgs_coordinator coordinator; /* these two on rank 0 only */
    mgs_data_server server;
    mgs_node_queue own_queue;    /* for a rank that leads only itself */
    mgs_node_queue *nodes_queue; /* null if the node shares no memory */
    int64_t batch_number;
} rank_state;

static void deliver(void *context, int from, const mgs_header *header, const mgs_receipt *receipts) {
    rank_state *self = context;
    const mgs_message_kind kind = header->kind;
    if (kind == MGS_MESSAGE_SERVED)
        mgs_pieces_take_answer(&self->pieces, header);
    else if (kind == MGS_MESSAGE_FETCH || kind == MGS_MESSAGE_STORE)
        mgs_data_server_take(&self->server, from, header);
    else if (kind == MGS_MESSAGE_GRANT || kind == MGS_MESSAGE_CHECKPOINT || kind == MGS_MESSAGE_HALT ||
             kind == MGS_MESSAGE_END)
        mgs_leader_take(&self->leader, header);
    else
        mgs_coordinator_take(&self->coordinator, from, header, receipts);
}

static bool has_other_nodes(const rank_state *self) {
    return self->run.node_size < self->run.ranks;
}

/* A rank listens only while it expects a message, since the next one may belong to its caller. */
static void hear_messages(rank_state *self) {
    mgs_run *run = &self->run;
    for (int turn = 0; turn < MOST_MESSAGES_A_TURN; turn++) {
        const bool expects = self->leads ? has_other_nodes(self) && !self->leader.ended
                                         : mgs_pieces_are_travelling(&self->pieces);
        int from = 0;
        mgs_header header;
        if (!expects || !mgs_message_receive(run->comm, &from, &header))
            return;
        run->busy_at = run->now = mgs_clock_now();
        deliver(self, from, &header, NULL);
    }
}

static bool is_solving(const rank_state *self) {
    return self->pieces.in_stage[MGS_PIECE_SOLVING] > 0;
}

static bool is_shipping(const rank_state *self) {
    return self->server.slots_busy > 0 || mgs_pieces_are_travelling(&self->pieces);
}

/* A long message moves only while both of its ends call MPI. */
static double patience(const rank_state *self) {
    const mgs_run *run = &self->run;
    const double idle = mgs_clock_now() - run->busy_at;
    const bool solving = is_solving(self), ships = is_shipping(self);
    if (ships && idle < LONGEST_WAIT_SECONDS)
        return !solving || mgs_has_spare_core(run->batch) ? 0 : SHORTEST_WAIT_SECONDS;
    if (!solving)
        return idle < SPIN_SECONDS ? 0
                                   : fmin(idle / 8, ships ? MESSAGE_WAIT_SECONDS : 2 * MESSAGE_WAIT_SECONDS);
    const bool is_awaited =
        ships || (mgs_comm_is_root(run->comm) ? mgs_coordinator_is_awaited(&self->coordinator) : self->leads);
    if (is_awaited || (self->pieces.starved && !self->pieces.exhausted) ||
        self->pieces.in_stage[MGS_PIECE_FINISHED] > 0)
        return fmin(SHORTEST_WAIT_SECONDS + idle / 2, MESSAGE_WAIT_SECONDS);
    return LONGEST_WAIT_SECONDS;
}

static void watch(rank_state *self) {
    mgs_run *run = &self->run;
    const bool root = mgs_comm_is_root(run->comm);
    mgs_error error;
    if (run->batch->watch &&
        (root ? !self->coordinator.halted && !self->coordinator.ended : !self->pieces.halted))
        mgs_run_note(run, run->batch->watch(run->batch->context, self->coordinator.scheduler.ended, &error),
                     &error);
}

static void announce_end(rank_state *self) {
    const mgs_run *run = &self->run;
    mgs_node_queue_end(run->queue, self->batch_number, self->leader.batch_failed);
    if (run->batch->loan.resting > 0 && run->queue != self->nodes_queue &&
        mgs_node_leader(run->batch->node, run->comm) == run->comm->local_rank)
        mgs_node_queue_end(self->nodes_queue, self->batch_number, self->leader.batch_failed);
}

/* Returns whether any rank failed. */
static bool solve(rank_state *self) {
    mgs_run *run = &self->run;
    const bool root = mgs_comm_is_root(run->comm);
    bool ended = false, failed = false;
    for (bool sent = true; !ended || !sent || self->server.slots_busy > 0;) {
        const uint32_t changes = mgs_node_queue_changes(run->queue);
        const double start = run->now = mgs_clock_now();
        hear_messages(self);
        if (root) {
            mgs_data_server_tend(&self->server);
            mgs_coordinator_tend(&self->coordinator);
            self->server.main_seconds += mgs_clock_now() - start;
        }
        run->turn_seconds = fmax(mgs_clock_now() - start, TURN_FADING * run->turn_seconds);
        watch(self);
        mgs_pieces_tend(&self->pieces);
        if (self->leads)
            mgs_leader_tend(&self->leader);
        if (root)
            mgs_coordinator_tend(&self->coordinator);
        if (self->leader.ended && !ended)
            announce_end(self);
        ended = ended || mgs_node_queue_has_ended(run->queue, self->batch_number, &failed);
        sent = mgs_outbox_tidy(&run->outbox);

        const double seconds = ended && sent ? 0 : patience(self);
        if (seconds == 0 && !ended)
            mgs_clock_yield();
        if (seconds > 0 && !is_solving(self) && !is_shipping(self))
            mgs_node_queue_wait(run->queue, changes, seconds);
        else
            mgs_pieces_wait(&self->pieces, seconds);
    }
    return failed;
}

/* Sleeps until the node's leader has ended the batch, and returns whether any rank failed. */
static bool rest(rank_state *self) {
    const mgs_distributed_batch *batch = self->run.batch;
    mgs_error *failure = self->run.failure, error;
    for (bool failed;;) {
        const uint32_t changes = mgs_node_queue_changes(self->nodes_queue);
        if (mgs_node_queue_has_ended(self->nodes_queue, self->batch_number, &failed))
            return failed;
        if (batch->watch && failure->code == MGS_OK)
            mgs_failure_keep(failure, batch->watch(batch->context, 0, &error), &error);
        if (failure->code != MGS_OK)
            mgs_node_queue_halt_unless_ended(self->nodes_queue, self->batch_number);
        mgs_node_queue_wait(self->nodes_queue, changes, RESTING_WAIT_SECONDS);
    }
}

static void join_node(rank_state *self) {
    mgs_run *run = &self->run;
    const mgs_distributed_batch *batch = run->batch;
    mgs_node *node = batch->node;
    self->nodes_queue = node ? node->memory.data : NULL;
    self->batch_number = node ? ++node->batches : 1;
    run->ranks = run->comm->size - batch->loan.resting;
    if (self->nodes_queue && !batch->apart && batch->schedule == MGS_SCHEDULE_DYNAMIC) {
        run->queue = self->nodes_queue;
        run->node_size = node->size - batch->loan.resting;
        run->member = run->comm->local_rank - node->first - batch->loan.resting_before;
        self->leads = mgs_node_leader(node, run->comm) == run->comm->local_rank;
    } else {
        mgs_node_queue_create(run->queue = &self->own_queue);
        run->node_size = 1;
        self->leads = !batch->loan.rests;
    }
    if (self->leads)
        mgs_node_queue_begin(run->queue, run->node_size);
}

static int64_t smallest_chunk(const mgs_sizing *sizing) {
    if (sizing->gpu_chunk == 0)
        return sizing->cpu_chunk;
    return mgs_min(mgs_min(sizing->cpu_chunk, sizing->gpu_chunk),
                   mgs_min(sizing->fill_piece, sizing->drain_piece));
}

/* Collective. Returns whether all ranks are ready. */
static bool start(rank_state *self) {
    mgs_run *run = &self->run;
    mgs_comm *comm = run->comm;
    const mgs_distributed_batch *batch = run->batch;
    join_node(self);
    mgs_code code = batch->loan.rests ? MGS_OK : mgs_pieces_open(&self->pieces, run->failure);
    if (code == MGS_OK && mgs_comm_is_root(comm))
        code = mgs_coordinator_open(&self->coordinator, run->failure);
    run->failure->code = code;
    const int64_t chunk = batch->loan.rests ? INT64_MAX : smallest_chunk(mgs_engine_sizing(batch->engine));
    run->chunk = comm->ops->minimum(comm, code == MGS_OK ? chunk : 0);
    if (run->chunk == 0)
        return false;
    const int led = run->queue == self->nodes_queue ? batch->node->size : 1 + batch->loan.lenders;
    const mgs_introduction mine = {batch->weight, self->leads ? led : 0, self->pieces.buffers != NULL};
    comm->ops->gather(comm, &mine, sizeof mine, self->coordinator.introductions);
    run->started_at = run->busy_at = run->now = mgs_clock_now();
    if (mgs_comm_is_root(comm))
        mgs_coordinator_start(&self->coordinator);
    return true;
}

mgs_code mgs_distribute(mgs_comm *comm, const mgs_distributed_batch *batch, mgs_distribution_result *result,
                        mgs_error *error) {
    rank_state self = {.run = {comm, batch, result, .failure = error}};
    mgs_outbox_open(&self.run.outbox, comm, deliver, &self);
    self.run.flusher.hooks = batch->hooks;
    self.pieces.run = self.leader.run = self.coordinator.run = self.server.run = &self.run;
    self.coordinator.server = &self.server;
    *result = (mgs_distribution_result){0};

    const bool failed = !start(&self) || (batch->loan.rests ? rest(&self) : solve(&self));
    result->messages = self.run.outbox.posted;
    mgs_pieces_close(&self.pieces);
    mgs_leader_close(&self.leader);
    mgs_coordinator_close(&self.coordinator);
    mgs_data_server_close(&self.server);
    return failed ? mgs_comm_agree(comm, error->code, error) : MGS_OK;
}
