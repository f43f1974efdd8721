/* Runs mgs_distribute with stand-in GPUs, for scripts/simulate. Under SimGrid each message is charged a given
 * time. On real ranks that time is measured.
 *
 *     PROGRAM SECONDS MESSAGE_SECONDS PAGE_BYTES RANKS_PER_NODE [FIRST LAST SPEED]...
 *
 * MESSAGE_SECONDS is 0 on real ranks. Rank 0 prints one line of JSON. */
#include "base/clock.h"
#include "bench/simulation/stand_in.h"
#include "mpi/comm/comm_mpi.h"
#include "mpi/distribute/distribute.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define SYSTEMS_PER_SECOND 4.4e6 /* n = 32 in float64, read at 37 GB/s */

enum { SECONDS = 1, MESSAGE_SECONDS, PAGE_BYTES, RANKS_PER_NODE, SLOW_RANKS };

typedef struct rank_state {
    mgs_mpi_rank mpi; /* first, so that a communicator is its rank */
    mgs_comm_ops ops;
    const mgs_comm_ops *real_ops;
    double message_seconds;
    int64_t messages;                        /* sent or received */
    double handling_since, handling_seconds; /* from finding a message until looking for the next */
    int64_t handled;                         /* messages in that time */
    mgs_ranges recorded;
} rank_state;

static const mgs_comm_ops *charge(mgs_comm *comm) {
    rank_state *self = (rank_state *)comm;
    self->messages++;
    self->handled += self->handling_since > 0;
    if (self->message_seconds > 0)
        mgs_clock_sleep(self->message_seconds);
    return self->real_ops;
}

static void charged_send(mgs_comm *comm, int to, mgs_envelope *message) {
    charge(comm)->send(comm, to, message);
}

static void charged_expect(mgs_comm *comm, int from, mgs_envelope *message) {
    charge(comm)->expect(comm, from, message);
}

static void charged_receive(mgs_comm *comm, int from, void *data, int64_t bytes) {
    charge(comm)->receive(comm, from, data, bytes);
}

static bool timed_probe(mgs_comm *comm, int *from, int64_t *bytes) {
    rank_state *self = (rank_state *)comm;
    const double now = mgs_clock_now();
    self->handling_seconds += self->handling_since > 0 ? now - self->handling_since : 0;
    const bool found = self->real_ops->probe(comm, from, bytes);
    self->handling_since = found ? now : 0;
    return found;
}

static mgs_code flush(void *context, mgs_error *error) {
    (void)context, (void)error;
    return MGS_OK;
}

static mgs_code record(void *context, const mgs_completed_ranges *work, mgs_error *error) {
    for (int64_t i = 0; i < work->ranges.count; i++)
        MGS_TRY(mgs_ranges_add(&((rank_state *)context)->recorded, work->ranges.range[i], error));
    return MGS_OK;
}

static mgs_code write_nothing(void *context, mgs_role role, const void *data, int64_t bytes, int64_t offset,
                              mgs_error *error) {
    (void)role, (void)data, (void)bytes, (void)offset;
    return flush(context, error);
}

static double speed_of(int rank, int count, char **words) {
    double speed = 1;
    for (int i = SLOW_RANKS; i + 2 < count; i += 3)
        if (rank >= strtol(words[i], NULL, 10) && rank <= strtol(words[i + 1], NULL, 10))
            speed = strtod(words[i + 2], NULL);
    return speed;
}

/* Collective. On rank 0: whether the engines were given each system once and no other. */
static bool was_dealt_once(const mgs_engine *engine, const mgs_comm *comm, int64_t systems) {
    const int words = 2 * (int)engine->pushed.count;
    int *counts = calloc(2 * (size_t)comm->size + 1, sizeof *counts), *starts = counts + comm->size;
    MPI_Gather(&words, 1, MPI_INT, counts, 1, MPI_INT, MGS_ROOT, MPI_COMM_WORLD);
    for (int rank = 0; rank < comm->size && mgs_comm_is_root(comm); rank++)
        starts[rank + 1] = starts[rank] + counts[rank];
    const int64_t dealt = starts[comm->size] / 2;
    mgs_range *ranges = calloc((size_t)dealt + 1, sizeof *ranges);
    MPI_Gatherv(engine->pushed.range, words, MPI_INT64_T, ranges, counts, starts, MPI_INT64_T, MGS_ROOT,
                MPI_COMM_WORLD);
    qsort(ranges, (size_t)dealt, sizeof *ranges, mgs_compare_int64);
    int64_t end = 0;
    for (int64_t i = 0; i < dealt; i++)
        end = ranges[i].first == end ? end + ranges[i].count : -1;
    int overlap = engine->overlap;
    MPI_Allreduce(MPI_IN_PLACE, &overlap, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    free(ranges);
    free(counts);
    return end == systems && !overlap;
}

int main(int count, char **words) {
    MPI_Init(&count, &words);
    rank_state self = {.message_seconds = strtod(words[MESSAGE_SECONDS], NULL)};
    mgs_comm *comm = &self.mpi.comm;
    mgs_comm_adopt(&self.mpi, MPI_COMM_WORLD);
    self.ops = *(self.real_ops = comm->ops);
    self.ops.send = charged_send;
    self.ops.expect = charged_expect;
    self.ops.receive = charged_receive;
    self.ops.probe = timed_probe;
    comm->ops = &self.ops;

    mgs_engine engine = {.rate = SYSTEMS_PER_SECOND * speed_of(comm->rank, count, words)};
    const int64_t systems = (int64_t)(strtod(words[SECONDS], NULL) * SYSTEMS_PER_SECOND) * comm->size;
    const mgs_checkpoint_hooks hooks = {INFINITY, flush, record, &self};
    const mgs_hashing hashing = {.system_bytes = {8192, 256, 256, 4}, .systems = systems};
    mgs_node node = {0};
    const mgs_distributed_batch batch = {
        .problem = {MGS_FLOAT64, MGS_ROW_MAJOR, 32, 1},
        .systems = systems,
        .outputs = {{[MGS_X] = 256, [MGS_STATUS] = 4}, {[MGS_X] = 128, [MGS_STATUS] = 128}, write_nothing},
        .page_bytes = strtol(words[PAGE_BYTES], NULL, 10),
        .node = &node,
        .engine = &engine,
        .cores = 8,
        .weight = 1,
        .hooks = &hooks,
        .hashing = &hashing};
    mgs_error error;
    mgs_distribution_result result;
    mgs_code code = mgs_node_open(&node, comm, (int)strtol(words[RANKS_PER_NODE], NULL, 10), &error);
    comm->ops->minimum(comm, 0);
    double seconds = mgs_clock_now(), total_rate = engine.rate;
    if (code == MGS_OK)
        code = mgs_distribute(comm, &batch, &result, &error);
    seconds = mgs_clock_now() - seconds;

    int leaders = mgs_node_leader(&node, comm) == comm->local_rank;
    MPI_Allreduce(MPI_IN_PLACE, &leaders, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    MPI_Allreduce(MPI_IN_PLACE, &total_rate, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    const bool once = was_dealt_once(&engine, comm, systems) && code == MGS_OK &&
                      self.recorded.systems == systems && result.status_counts.solved == systems;
    if (mgs_comm_is_root(comm) && code != MGS_OK)
        fprintf(stderr, "%s\n", error.message);
    if (mgs_comm_is_root(comm))
        printf("{\"ranks\": %d, \"nodes\": %d, \"systems\": %" PRId64 ", \"each_dealt_once\": %s, "
               "\"rank_0_messages\": %" PRId64 ", \"message_microseconds\": %.3g, \"seconds\": %.5f, "
               "\"efficiency\": %.4f}\n",
               comm->size, leaders, systems, once ? "true" : "false", self.messages,
               1e6 * (self.message_seconds > 0 ? self.message_seconds
                                               : self.handling_seconds / (double)mgs_max(self.handled, 1)),
               seconds, (double)systems / total_rate / seconds);
    mgs_node_close(&node);
    mgs_ranges_free(&engine.pushed);
    mgs_ranges_free(&self.recorded);
    free(engine.lent);
    mgs_comm_release(&self.mpi);
    MPI_Finalize();
    return 0;
}
