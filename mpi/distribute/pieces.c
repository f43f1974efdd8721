#include "mpi/distribute/pieces.h"

#include "base/clock.h"

#include <math.h>
#include <stdlib.h>

/* A rank holds few pieces that it has not begun, so they bound what a slow rank keeps from others. */
#define LONGEST_PIECE_SECONDS 0.02
#define SHORTEST_PIECE_SECONDS 120e-6 /* worth waking the main thread for */
#define SERVING_SECONDS 2e-3 /* for which a burst of requests may keep the main thread from its engine */
#define FADING 0.5
#define TRAVELLING_PIECE_BYTES (4 * MGS_MIB)
#define TRAVELLING_BYTES (32 * MGS_MIB) /* for all of a rank's pieces, unless two systems need more */

enum {
    CAUTION = 4,      /* a piece is at most this part of what the rank can be expected to solve of the rest */
    PIECES_AHEAD = 4, /* for a rank whose main thread ships arrays */
    FIRST_CHUNKS = 4, /* for each thread, in a piece of a rank that does not know its rate yet */
    LEAST_TRAVELLING_PART = 8, /* of a buffer, that a piece fills */
    ALIGNMENT = 256
};

mgs_piece_buffer mgs_piece_buffer_of(const mgs_distributed_batch *batch) {
    const mgs_problem *problem = &batch->problem;
    const int64_t bytes = mgs_problem_input_bytes(problem) + mgs_problem_output_bytes(problem);
    mgs_piece_buffer buffer = {mgs_clamp(TRAVELLING_PIECE_BYTES / bytes, 1, mgs_max(batch->systems, 1))};
    for (mgs_role role = 0; role < MGS_ROLES; role++) {
        buffer.start[role] = buffer.bytes;
        buffer.bytes += mgs_round_up(buffer.systems * mgs_problem_bytes(problem, role), ALIGNMENT);
    }
    return buffer;
}

static bool stores_arrays(const mgs_distributed_batch *batch) {
    bool wanted = false;
    for (mgs_role role = 0; role < MGS_ROLES; role++)
        wanted |= batch->outputs.system_bytes[role] > 0;
    return batch->stores && wanted;
}

mgs_code mgs_pieces_open(mgs_pieces *self, mgs_error *error) {
    const mgs_distributed_batch *batch = self->run->batch;
    self->count = MGS_MOST_PIECES;
    if (batch->fetches || stores_arrays(batch)) {
        self->buffer = mgs_piece_buffer_of(batch);
        self->count = (int)mgs_clamp(TRAVELLING_BYTES / self->buffer.bytes, 2, MGS_MOST_PIECES);
        MGS_TRY(mgs_engine_lend_memory(batch->engine, self->count * self->buffer.bytes, &self->buffers,
                                       &self->pinned, error));
    }
    self->in_stage[MGS_PIECE_FREE] = self->count;
    if (!(self->piece = calloc((size_t)self->count, sizeof *self->piece)))
        return mgs_error_memory(error, "a rank's pieces");

    const bool writes_beside_root = mgs_comm_is_root(self->run->comm) ||
                                    (batch->node && mgs_node_find_root(batch->node, self->run->comm) >= 0);
    const int64_t edge_bytes = batch->stores || writes_beside_root ? 0 : mgs_edges_most_bytes(batch);
    if (edge_bytes > 0 && !(self->edges = calloc((size_t)self->count, (size_t)edge_bytes)))
        return mgs_error_memory(error, "a rank's pieces");
    return MGS_OK;
}

void mgs_pieces_close(mgs_pieces *self) {
    free(self->piece);
    free(self->edges);
}

static void set_stage(mgs_pieces *self, mgs_piece *piece, mgs_piece_stage stage) {
    self->in_stage[piece->stage]--;
    self->in_stage[piece->stage = stage]++;
    self->run->busy_at = self->run->now;
}

static void list_buffers(const mgs_pieces *self, const mgs_piece *piece, mgs_direction direction,
                         void *arrays[MGS_ROLES]) {
    for (mgs_role role = 0; role < MGS_ROLES; role++)
        if (mgs_travelling_bytes(self->run->batch, role, direction) > 0)
            arrays[role] =
                self->buffers + (piece - self->piece) * self->buffer.bytes + self->buffer.start[role];
}

/* Fetches the piece's input, or has the output of its first `systems` stored. */
static void request(mgs_pieces *self, mgs_piece *piece, mgs_direction direction, int64_t systems) {
    mgs_run *run = self->run;
    const int index = (int)(piece - self->piece);
    const bool stores = direction == MGS_WRITTEN, edges_only = stores && !run->batch->stores;
    const mgs_header header = {stores ? MGS_MESSAGE_STORE : MGS_MESSAGE_FETCH,
                               .request = {index, piece->portion, systems, edges_only}};
    void *const *arrays = stores ? piece->task.sink.arrays : piece->task.source.arrays;
    piece->served = false;
    set_stage(self, piece, stores ? MGS_PIECE_STORING : MGS_PIECE_FETCHING);
    mgs_outbox_post(&run->outbox, MGS_ROOT, &piece->request, header, NULL);
    if (edges_only)
        mgs_shipment_add(&piece->shipment, run->comm, true, MGS_ROOT, index, MGS_X,
                         (mgs_bytes){piece->edges.held, piece->edges.bytes});
    for (mgs_role role = 0; role < MGS_ROLES && !edges_only; role++)
        if (arrays[role])
            mgs_shipment_add(
                &piece->shipment, run->comm, stores, MGS_ROOT, index, role,
                (mgs_bytes){arrays[role], systems * mgs_travelling_bytes(run->batch, role, direction)});
}

void mgs_pieces_take_answer(mgs_pieces *self, const mgs_header *answer) {
    self->piece[answer->request.piece].served = true;
    self->piece[answer->request.piece].refused = answer->failed;
}

static void solve(mgs_pieces *self, mgs_piece *piece) {
    const mgs_run *run = self->run;
    piece->receipts.hashing = run->batch->hashing;
    if (piece->receipts.hashing)
        piece->task.observer = mgs_task_receipts_start(&piece->receipts, piece->task.range, run->chunk);
    set_stage(self, piece, MGS_PIECE_SOLVING);
    mgs_engine_push(run->batch->engine, &piece->task);
}

static void begin(mgs_pieces *self, mgs_portion portion) {
    const mgs_distributed_batch *batch = self->run->batch;
    mgs_piece *piece = self->piece;
    while (piece->stage != MGS_PIECE_FREE)
        piece++;
    mgs_task *task = &piece->task;
    *task = (mgs_task){portion.range, batch->source, batch->stores ? (mgs_sink){0} : batch->sink};
    piece->portion = portion;
    if (self->edges)
        piece->edges =
            mgs_edges_of(batch, portion, self->edges + (piece - self->piece) * mgs_edges_most_bytes(batch));
    if (piece->edges.bytes > 0)
        task->sink = mgs_edges_sink(&piece->edges);
    if (stores_arrays(batch)) {
        task->sink = (mgs_sink){MGS_SINK_MEMORY, .origin = portion.range.first, .pinned = self->pinned};
        list_buffers(self, piece, MGS_WRITTEN, task->sink.arrays);
    }
    if (!batch->fetches) {
        solve(self, piece);
        return;
    }
    task->source = (mgs_source){MGS_SOURCE_MEMORY, .origin = portion.range.first, .pinned = self->pinned};
    list_buffers(self, piece, MGS_READ, task->source.arrays);
    request(self, piece, MGS_READ, portion.range.count);
}

/* The engine is done with the piece, or with its first `taken` systems. */
static void conclude(mgs_pieces *self, mgs_piece *piece) {
    mgs_run *run = self->run;
    const int64_t systems = piece->task.taken;
    /* A task with a chunk that failed has a hole, and nothing says where. */
    if (systems == 0 || mgs_status_counts_systems(&piece->task.status_counts) != systems) {
        set_stage(self, piece, MGS_PIECE_FREE);
        return;
    }
    self->recent_systems = FADING * self->recent_systems + (double)systems;
    self->recent_seconds =
        FADING * self->recent_seconds + run->now - fmax(self->finished_at, run->started_at);
    self->finished_at = run->result->solved_at = run->now;
    if (piece->edges.bytes > 0 || stores_arrays(run->batch))
        request(self, piece, MGS_WRITTEN, systems);
    else
        set_stage(self, piece, MGS_PIECE_FINISHED);
}

static void move_on(mgs_pieces *self, mgs_piece *piece) {
    mgs_run *run = self->run;
    const bool fetching = piece->stage == MGS_PIECE_FETCHING;
    if (fetching || piece->stage == MGS_PIECE_STORING) {
        const double start = mgs_clock_now();
        const bool arrived = mgs_shipment_has_arrived(&piece->shipment, run->comm) && piece->served;
        *(fetching ? &run->result->scatter_seconds : &run->result->gather_seconds) += mgs_clock_now() - start;
        if (arrived && (piece->refused || (fetching && self->halted)))
            set_stage(self, piece, MGS_PIECE_FREE); /* rank 0 knows why, and halts the batch */
        else if (arrived && fetching)
            solve(self, piece);
        else if (arrived)
            set_stage(self, piece, MGS_PIECE_FINISHED);
    }
    if (piece->stage != MGS_PIECE_FINISHED)
        return;
    const int receipts = run->batch->hashing ? mgs_task_receipts_end(&piece->receipts, piece->task.taken) : 0;
    if (mgs_node_queue_finish(run->queue, &piece->task.status_counts, piece->receipts.receipt, receipts))
        set_stage(self, piece, MGS_PIECE_FREE);
}

/* Systems a second, of late; 0 before the first piece has ended. */
static double rate_of(const mgs_pieces *self) {
    return self->recent_systems / fmax(self->recent_seconds, 1e-6);
}

/* About how many more systems this rank will claim. */
static double prospect_of(const mgs_pieces *self, const mgs_node_state *node) {
    const mgs_run *run = self->run;
    const double node_rate = (double)node->ended / fmax(run->now - run->started_at, 1e-6);
    const double share = rate_of(self) > 0 && run->node_size > 1
                             ? fmin(rate_of(self) / fmax(node_rate, rate_of(self)), 2.0 / run->node_size)
                             : 1.0 / run->node_size;
    return share * (double)(node->unclaimed + node->prospect);
}

static int64_t piece_size(const mgs_pieces *self, const mgs_node_state *node) {
    const mgs_run *run = self->run;
    const mgs_sizing *sizing = mgs_engine_sizing(run->batch->engine);
    if (run->ranks == 1 && !run->batch->watch && !run->batch->hooks) /* nobody waits for a part of it */
        return run->batch->systems;
    const double rate = rate_of(self);
    double size = fmax(rate * LONGEST_PIECE_SECONDS,
                       (double)(FIRST_CHUNKS * sizing->threads * sizing->cpu_chunk + sizing->gpu_chunk));
    if (run->ranks > 1 && run->batch->schedule == MGS_SCHEDULE_DYNAMIC) {
        size = fmin(rate > 0 ? rate * LONGEST_PIECE_SECONDS : size,
                    fmin(prospect_of(self, node) / CAUTION, (double)node->unclaimed / (2 * run->node_size)));
        size =
            fmax(size,
                 fmax(rate * fmax(SHORTEST_PIECE_SECONDS, fmin(2 * run->turn_seconds, LONGEST_PIECE_SECONDS)),
                      sizing->threads / 4.0));
    }
    if (self->buffers) /* each costs rank 0 several messages, however small it is */
        size = fmax(size, (double)self->buffer.systems / LEAST_TRAVELLING_PART);
    /* Only pieces of whole blocks have receipts that can be merged. */
    const int64_t block = mgs_receipt_block(run->chunk);
    const int64_t systems = mgs_round_up((int64_t)fmin(size + 1, (double)run->batch->systems), block);
    const int64_t room = self->buffer.systems;
    return self->buffers ? mgs_min(systems, room < block ? room : room - room % block) : systems;
}

/* The rank claims while fewer systems than this wait for its engine. */
static int64_t wanted_backlog(const mgs_pieces *self) {
    const mgs_run *run = self->run;
    if (run->batch->fetches || (run->serves && rate_of(self) == 0))
        return PIECES_AHEAD * self->latest;
    return mgs_max(self->latest, run->serves ? (int64_t)(SERVING_SECONDS * rate_of(self)) : 0);
}

static bool wants_more(const mgs_pieces *self) {
    if (self->in_stage[MGS_PIECE_FREE] == 0)
        return false;
    const int64_t waiting = mgs_engine_progress_of(self->run->batch->engine).backlog +
                            self->in_stage[MGS_PIECE_FETCHING] * self->latest;
    return waiting == 0 || waiting < wanted_backlog(self);
}

/* Returns whether there will be no more to claim. */
static bool claim(mgs_pieces *self, mgs_node_state node) {
    mgs_run *run = self->run;
    mgs_engine *engine = run->batch->engine;
    self->starved = false;
    while (wants_more(self)) {
        const mgs_portion portion = mgs_node_queue_claim(run->queue, run->member, piece_size(self, &node));
        if ((self->starved = portion.range.count == 0))
            break;
        node = mgs_node_queue_state(run->queue);
        self->latest = portion.range.count;
        mgs_engine_expect(engine, (int64_t)prospect_of(self, &node));
        begin(self, portion);
    }
    const bool has_room = self->in_stage[MGS_PIECE_FREE] > 0 && self->in_stage[MGS_PIECE_FETCHING] == 0;
    mgs_engine_expect(engine, self->starved && node.closed ? 0 : (int64_t)prospect_of(self, &node));
    const int64_t low = run->serves ? wanted_backlog(self) : self->latest;
    mgs_engine_wake_below(engine, has_room && !self->starved ? low : 0);
    return self->starved && node.closed;
}

/* Blocks for about one chunk. */
static void stop_engine(mgs_pieces *self) {
    mgs_error error;
    self->halted = true;
    mgs_run_note(self->run, mgs_engine_settle(self->run->batch->engine, &error), &error);
    for (mgs_piece *piece = self->piece; piece < self->piece + self->count; piece++)
        if (piece->stage == MGS_PIECE_SOLVING)
            conclude(self, piece);
}

void mgs_pieces_wait(mgs_pieces *self, double seconds) {
    mgs_run *run = self->run;
    for (mgs_task *ended = mgs_engine_collect(run->batch->engine, seconds); ended;
         ended = mgs_engine_collect(run->batch->engine, 0)) {
        run->now = mgs_clock_now();
        conclude(self, (mgs_piece *)ended);
    }
}

void mgs_pieces_tend(mgs_pieces *self) {
    mgs_run *run = self->run;
    if (self->left)
        return;
    if (!self->halted && mgs_engine_progress_of(run->batch->engine).failed)
        mgs_node_queue_halt(run->queue);
    const mgs_node_state node = mgs_node_queue_state(run->queue);
    if (node.halted && !self->halted)
        stop_engine(self);
    for (mgs_piece *piece = self->piece; piece < self->piece + self->count; piece++)
        move_on(self, piece);
    self->exhausted = self->exhausted || self->halted || claim(self, node);
    if (self->exhausted && self->in_stage[MGS_PIECE_FREE] == self->count) {
        stop_engine(self);
        self->left = true;
        mgs_node_queue_leave(run->queue, run->failure->code != MGS_OK);
    }
}
