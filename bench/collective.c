/* Times mgsolve_mpi_run beside its references, for bench/scaling.py.
 *
 *     mpirun -n RANKS mgsolve-bench-mpi N SYSTEMS THREADS_A_RANK CASE...
 *
 * Rank 0 prints one line of JSON with the median seconds of each case. All solve float64 on the CPU. */
#include <mgsolve/mgsolve_mpi.h>

#include "base/clock.h"
#include "base/sizes.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SECONDS_A_CASE 0.15
#define MESSAGE_BYTES (4 * MGS_MIB)

enum { FEWEST_REPEATS = 5, MOST_REPEATS = 2001, IN_FLIGHT = 4 };

typedef struct bench {
    int rank, ranks;
    int64_t n, count, threads;
    mgsolve_context *context;
    mgsolve_problem problem;
    mgsolve_batch batch;
    char *ring; /* where plain sends arrive */
} bench;

static void require(bench *self, mgsolve_code code) {
    if (code == MGSOLVE_SUCCESS)
        return;
    fprintf(stderr, "%s\n", mgsolve_context_message(self->context));
    MPI_Abort(MPI_COMM_WORLD, 1);
}

static int64_t input_bytes(const bench *self) {
    return 8 * self->count * self->n * (self->n + 1);
}

static void fill(bench *self, double *a) {
    const int64_t n = self->n, count = self->count;
    double *b = a + count * n * n, *x = b + count * n;
    for (int64_t i = 0; i < count * n * (n + 1); i++)
        a[i] = (double)((uint32_t)i * (uint32_t)i * 2654435761U >> 8) / (1 << 24) - 0.5;
    for (int64_t row = 0; row < count * n; row++)
        a[row * n + row % n] = (double)n;
    self->batch = (mgsolve_batch){.size = sizeof self->batch,
                                  .count = count,
                                  .a.data = a,
                                  .b.data = b,
                                  .x.data = x,
                                  .status = (int32_t *)(x + count * n)};
}

/* The same input, dealt to the other ranks in turn and not looked at. */
static void send_plainly(bench *self) {
    const int others = self->ranks - 1, window = self->rank == 0 ? IN_FLIGHT * others : IN_FLIGHT;
    MPI_Request *requests = malloc((size_t)window * sizeof(MPI_Request));
    for (int i = 0; i < window; i++)
        requests[i] = MPI_REQUEST_NULL;
    for (int64_t at = 0, turn = 0, posted = 0; at < input_bytes(self); at += MESSAGE_BYTES, turn++) {
        const int bytes = (int)mgs_min(MESSAGE_BYTES, input_bytes(self) - at), to = 1 + (int)(turn % others);
        if (self->rank != 0 && self->rank != to)
            continue;
        const int64_t slot = posted++ % window;
        MPI_Wait(&requests[slot], MPI_STATUS_IGNORE);
        if (self->rank == 0)
            MPI_Isend((const char *)self->batch.a.data + at, bytes, MPI_BYTE, to, 0, MPI_COMM_WORLD,
                      &requests[slot]);
        else
            MPI_Irecv(self->ring + slot * MESSAGE_BYTES, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD,
                      &requests[slot]);
    }
    MPI_Waitall(window, requests, MPI_STATUSES_IGNORE);
    free(requests);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void solve_alone(bench *self) {
    require(self, mgsolve_run(self->context, &self->problem, &self->batch));
}

static void solve_together(bench *self) {
    require(self, mgsolve_mpi_run(self->context, &self->problem, &self->batch, 0, MPI_COMM_WORLD));
}

/* Idle ranks sleep, so that rank 0 has their cores. */
static void meet(void) {
    MPI_Request request;
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done;)
        mgs_clock_sleep(2e-3);
}

static double median_seconds(bench *self, void (*body)(bench *), bool together) {
    int64_t nanoseconds[MOST_REPEATS] = {0};
    int repeats = FEWEST_REPEATS;
    for (int i = -2; i < repeats && (together || self->rank == 0); i++) {
        const double start = mgs_clock_now();
        body(self);
        const double seconds = mgs_clock_now() - start;
        if (i >= 0)
            nanoseconds[i] = (int64_t)(1e9 * seconds);
        if (i == -1)
            repeats = (int)mgs_clamp((int64_t)(SECONDS_A_CASE / seconds), FEWEST_REPEATS, MOST_REPEATS);
        if (i == -1 && together)
            MPI_Bcast(&repeats, 1, MPI_INT, 0, MPI_COMM_WORLD);
    }
    meet();
    qsort(nanoseconds, (size_t)repeats, sizeof *nanoseconds, mgs_compare_int64);
    const int64_t median = nanoseconds[repeats / 2];
    return 1e-9 * (double)median;
}

/* one       rank 0 alone                    alone     the same with all ranks' threads
 * private   memory from malloc              default   the same with `threads` unset
 * shared    from mgsolve_mpi_alloc          messages  each rank is a node
 * serving   and rank 0 solves nothing       sends     plain MPI sends of the input */
static double time_case(bench *self, const char *name) {
    const bool serving = strcmp(name, "serving") == 0, alone = strcmp(name, "alone") == 0;
    char threads[24];
    snprintf(threads, sizeof threads, "%d", (int)self->threads * (alone ? self->ranks : 1));
    require(self, mgsolve_context_create(&self->context));
    require(self, mgsolve_context_set(self->context, "backend", "cpu"));
    if (strcmp(name, "default") != 0)
        require(self, mgsolve_context_set(self->context, "threads", threads));
    if (serving || strcmp(name, "messages") == 0)
        require(self, mgsolve_context_set(self->context, "ranks_per_leader", "1"));
    if (serving && self->rank == 0) {
        require(self, mgsolve_context_set(self->context, "schedule", "static"));
        require(self, mgsolve_context_set(self->context, "weight", "1e-6"));
    }
    void *shared = NULL;
    const mgsolve_batch usual = self->batch;
    if (strcmp(name, "shared") == 0)
        require(self, mgsolve_mpi_alloc(self->context, input_bytes(self) + self->count * (8 * self->n + 4),
                                        &shared, 0, MPI_COMM_WORLD));
    if (shared && self->rank == 0)
        fill(self, shared);
    const bool by_itself = alone || strcmp(name, "one") == 0;
    const double seconds = median_seconds(self,
                                          by_itself                    ? solve_alone
                                          : strcmp(name, "sends") == 0 ? send_plainly
                                                                       : solve_together,
                                          !by_itself);
    self->batch = usual;
    mgsolve_context_destroy(self->context);
    return seconds;
}

int main(int count, char **words) {
    int provided = 0;
    MPI_Init_thread(&count, &words, MPI_THREAD_FUNNELED, &provided);
    bench self = {0};
    MPI_Comm_rank(MPI_COMM_WORLD, &self.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &self.ranks);
    if (count < 5 || self.ranks < 2) {
        fputs("usage: mpirun -n RANKS mgsolve-bench-mpi N SYSTEMS THREADS_A_RANK CASE...\n", stderr);
        MPI_Finalize();
        return 2;
    }
    self.n = strtol(words[1], NULL, 10);
    self.count = strtol(words[2], NULL, 10);
    self.threads = strtol(words[3], NULL, 10);
    self.problem = (mgsolve_problem){.size = sizeof self.problem,
                                     .dtype = MGSOLVE_FLOAT64,
                                     .layout = MGSOLVE_ROW_MAJOR,
                                     .n = self.n,
                                     .nrhs = 1};
    void *memory = malloc((size_t)(self.rank == 0 ? input_bytes(&self) + self.count * (8 * self.n + 4)
                                                  : IN_FLIGHT * MESSAGE_BYTES));
    require(&self, memory ? MGSOLVE_SUCCESS : MGSOLVE_FAILED);
    if (self.rank == 0)
        fill(&self, memory);
    self.ring = memory;
    for (int i = 4; i < count; i++) {
        const double seconds = time_case(&self, words[i]);
        if (self.rank == 0)
            printf("%s\"%s\": %.4g%s", i == 4 ? "{" : ", ", words[i], seconds, i == count - 1 ? "}\n" : "");
    }
    free(memory);
    MPI_Finalize();
    return 0;
}
