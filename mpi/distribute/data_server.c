#include "mpi/distribute/data_server.h"

#include "base/clock.h"
#include "mpi/distribute/edges.h"

#include <stdlib.h>

#define BUFFER_BYTES (64 * MGS_MIB) /* for all slots, unless two systems need more */
#define TRIAL_SHARE 0.02            /* of rank 0's time may go to serving that seems not to pay */

enum { MOST_SLOTS = 16 };

/* One request under way. A fetch is read and then shipped, and a store is shipped and then written. */
typedef struct mgs_transfer_slot {
    mgs_errand errand; /* first, so that an errand is its slot */
    const mgs_distributed_batch *batch;
    char *memory;

    mgs_data_request *request; /* null while the slot is free */
    bool fetch, on_errand;
    void *arrays[MGS_ROLES];
    mgs_edges edges;
    mgs_shipment shipment;
    double seconds;
    mgs_error error;
} slot;

static int64_t own_systems(const mgs_data_server *self) {
    const mgs_engine_progress progress = mgs_engine_progress_of(self->run->batch->engine);
    return progress.cpu_systems + progress.gpu_systems;
}

mgs_code mgs_data_server_open(mgs_data_server *self, bool arrays, mgs_error *error) {
    const mgs_distributed_batch *batch = self->run->batch;
    const bool in_place = batch->source.kind == MGS_SOURCE_MEMORY && batch->sink.kind == MGS_SINK_MEMORY;
    self->buffer = mgs_piece_buffer_of(batch);
    self->own_before = own_systems(self);
    STAILQ_INIT(&self->waiting);
    const int64_t bytes = mgs_max(arrays && !in_place ? self->buffer.bytes : 1, mgs_edges_most_bytes(batch));
    const int count = (int)mgs_clamp(BUFFER_BYTES / bytes, 2, MOST_SLOTS);
    char *memory = NULL;
    MGS_TRY(mgs_engine_lend_memory(batch->engine, count * bytes, &memory, NULL, error));
    self->requests = calloc((size_t)self->run->comm->size * MGS_MOST_PIECES, sizeof *self->requests);
    self->slots = calloc((size_t)count, sizeof *self->slots);
    if (!self->requests || !self->slots)
        return mgs_error_memory(error, "the ranks' requests");
    for (; self->slot_count < count; self->slot_count++) {
        self->slots[self->slot_count].batch = batch;
        self->slots[self->slot_count].memory = memory + self->slot_count * bytes;
    }
    return MGS_OK;
}

void mgs_data_server_close(mgs_data_server *self) {
    free(self->requests);
    free(self->slots);
}

void mgs_data_server_take(mgs_data_server *self, int from, const mgs_header *header) {
    mgs_data_request *request = &self->requests[from * MGS_MOST_PIECES + header->request.piece];
    request->asked = *header;
    STAILQ_INSERT_TAIL(&self->waiting, request, link);
}

static mgs_range range_of(const slot *one) {
    const mgs_header *asked = &one->request->asked;
    return (mgs_range){asked->request.portion.range.first, asked->request.finished};
}

static bool is_in_place(const slot *one) {
    return one->fetch ? one->batch->source.kind == MGS_SOURCE_MEMORY
                      : one->batch->sink.kind == MGS_SINK_MEMORY;
}

/* On a worker thread. */
static void read_or_write(mgs_errand *errand) {
    slot *one = (slot *)errand;
    const mgs_source *source = &one->batch->source;
    const mgs_sink *sink = &one->batch->sink;
    const double start = mgs_clock_now();
    if (one->fetch)
        one->error.code = source->read(source->context, range_of(one), one->arrays, &one->error);
    else if (one->request->asked.request.edges_only)
        one->error.code = mgs_edges_write(&one->edges, range_of(one), &one->error);
    else
        one->error.code = sink->write(sink->context, range_of(one), one->arrays, &one->error);
    one->seconds = mgs_clock_now() - start;
}

static void start_errand(slot *one) {
    one->on_errand = true;
    one->errand.run = read_or_write;
    mgs_engine_start_errand(one->batch->engine, &one->errand);
}

static int rank_of(const mgs_data_server *self, const slot *one) {
    return (int)((one->request - self->requests) / MGS_MOST_PIECES);
}

static void answer(mgs_data_server *self, slot *one) {
    const mgs_header header = {MGS_MESSAGE_SERVED, .failed = one->error.code != MGS_OK,
                               .request.piece = one->request->asked.request.piece};
    mgs_outbox_post(&self->run->outbox, rank_of(self, one), &one->request->answer, header, NULL);
}

/* After a failed read the arrays go empty, since the rank already expects them. */
static void ship(mgs_data_server *self, slot *one) {
    const int piece = one->request->asked.request.piece;
    const int64_t systems = one->error.code == MGS_OK ? range_of(one).count : 0;
    for (mgs_role role = 0; role < MGS_ROLES; role++) {
        const int64_t bytes = mgs_travelling_bytes(one->batch, role, one->fetch ? MGS_READ : MGS_WRITTEN);
        if (bytes > 0)
            mgs_shipment_add(&one->shipment, self->run->comm, one->fetch, rank_of(self, one), piece, role,
                             (mgs_bytes){one->arrays[role], systems * bytes});
    }
    if (one->fetch)
        answer(self, one);
}

static void list_arrays(const mgs_data_server *self, slot *one) {
    const mgs_distributed_batch *batch = one->batch;
    void *const *whole = one->fetch ? batch->source.arrays : batch->sink.arrays;
    const int64_t skipped = range_of(one).first - (one->fetch ? batch->source.origin : batch->sink.origin);
    for (mgs_role role = 0; role < MGS_ROLES; role++) {
        const int64_t bytes = mgs_travelling_bytes(batch, role, one->fetch ? MGS_READ : MGS_WRITTEN);
        one->arrays[role] = bytes == 0         ? NULL
                            : is_in_place(one) ? (char *)whole[role] + skipped * bytes
                                               : one->memory + self->buffer.start[role];
    }
}

static void begin(mgs_data_server *self, slot *one) {
    one->request = STAILQ_FIRST(&self->waiting);
    STAILQ_REMOVE_HEAD(&self->waiting, link);
    self->slots_busy++;
    one->error.code = MGS_OK;
    const mgs_header *asked = &one->request->asked;
    one->fetch = asked->kind == MGS_MESSAGE_FETCH;
    if (asked->request.edges_only) {
        one->edges = mgs_edges_of(one->batch, asked->request.portion, one->memory);
        mgs_shipment_add(&one->shipment, self->run->comm, false, rank_of(self, one), asked->request.piece,
                         MGS_X, (mgs_bytes){one->memory, one->edges.bytes});
        return;
    }
    *(one->fetch ? &self->fetched : &self->stored) += range_of(one).count;
    list_arrays(self, one);
    if (one->fetch && !is_in_place(one))
        start_errand(one);
    else
        ship(self, one);
}

/* Returns whether the slot is free. Once a fetch is shipped, its rank may already have asked anew. */
static bool move_on(mgs_data_server *self, slot *one) {
    if (one->on_errand) {
        if (!mgs_engine_errand_has_ended(one->batch->engine, &one->errand))
            return false;
        one->on_errand = false;
        self->worker_seconds += one->seconds;
        self->run->busy_at = self->run->now;
        mgs_run_note(self->run, one->error.code, &one->error);
        if (one->fetch)
            ship(self, one);
    } else if (!one->fetch && mgs_shipment_has_arrived(&one->shipment, self->run->comm) &&
               !is_in_place(one)) {
        start_errand(one);
        return false;
    } else if (!one->fetch && one->shipment.count > 0) {
        return false;
    }
    if (one->fetch)
        return mgs_shipment_has_arrived(&one->shipment, self->run->comm);
    answer(self, one);
    return true;
}

void mgs_data_server_tend(mgs_data_server *self) {
    for (slot *one = self->slots; one < self->slots + self->slot_count; one++) {
        if (!one->request && STAILQ_EMPTY(&self->waiting))
            continue;
        const double start = mgs_clock_now();
        if (!one->request)
            begin(self, one);
        if (move_on(self, one)) {
            one->request = NULL;
            self->slots_busy--;
            self->run->busy_at = self->run->now;
        }
        *(one->fetch ? &self->run->result->scatter_seconds : &self->run->result->gather_seconds) +=
            mgs_clock_now() - start;
    }
}

/* It pays if the served share of the systems is larger than the share of rank 0's time that they took. */
bool mgs_data_server_pays(const mgs_data_server *self) {
    const mgs_run *run = self->run;
    const int64_t threads = mgs_min(mgs_engine_sizing(run->batch->engine)->threads, run->batch->cores);
    const double cost = self->worker_seconds + (mgs_has_spare_core(run->batch) ? 0 : self->main_seconds);
    const double share = cost / ((double)threads * (run->now - run->started_at));
    const double served = (double)mgs_max(self->fetched, self->stored);
    return !(share > TRIAL_SHARE) ||
           share * (served + (double)(own_systems(self) - self->own_before)) <= served;
}
