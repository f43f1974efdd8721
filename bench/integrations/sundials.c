/* mgsolve-bench-sundials CELLS N...: SUNLinSolSetup and as many solves as CVODE does for each, beside a
 * textbook LU, a plain read of the blocks, and cuBLAS. Times are in ns a cell. */
#include "bench/integrations/sundials.h"

#include "base/clock.h"

#include <math.h>
#include <nvector/nvector_serial.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#if SUNDIALS_VERSION_MAJOR < 7
#define SUN_COMM_NULL NULL
#endif

enum { LEAST_ROUNDS = 4, MOST_ROUNDS = 200 };
#define ENOUGH_SECONDS 0.3

void mgs_require(bool holds, const char *complaint) {
    if (!holds) {
        fprintf(stderr, "%s\n", complaint);
        exit(1);
    }
}

static void *allocate(size_t bytes) {
    void *memory = calloc(1, bytes);
    mgs_require(memory, "out of memory");
    return memory;
}

static double cpu_seconds(void) {
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return (double)used.tv_sec + (double)used.tv_nsec * 1e-9;
}

void mgs_newton_time(const mgs_newton_work *work, void (*restore)(void *self),
                     void (*call)(void *self, bool setup), void *self, mgs_newton_result *result) {
    result->setup = result->solve = INFINITY;
    double (*const now)(void) = result->one_thread ? cpu_seconds : mgs_clock_now;
    const double end = now() + ENOUGH_SECONDS;
    for (int round = 0; round < LEAST_ROUNDS || (round < MOST_ROUNDS && now() < end); round++) {
        restore(self);
        const double start = now();
        call(self, true);
        const double middle = now();
        for (int i = 0; i < work->solves; i++)
            call(self, false);
        result->solve = fmin(result->solve, (now() - middle) * 1e9 / work->solves / work->cells);
        result->setup = fmin(result->setup, (middle - start) * 1e9 / work->cells);
    }
}

typedef struct host_run {
    const mgs_newton_work *work;
    SUNMatrix matrix;
    N_Vector b, x;
    SUNLinearSolver solver; /* null for the textbook */
    int32_t *pivots;
    bool backward; /* of the last plain read */
} host_run;

static void restore(void *self) {
    const host_run *run = self;
    memcpy(mgsolve_sundials_data(run->matrix), run->work->matrices,
           sizeof(double) * run->work->cells * run->work->n * run->work->n);
}

static void call(void *self, bool setup) {
    const host_run *run = self;
    const mgs_newton_work *work = run->work;
    double *a = mgsolve_sundials_data(run->matrix);
    if (run->solver)
        mgs_require(!(setup ? SUNLinSolSetup(run->solver, run->matrix)
                            : SUNLinSolSolve(run->solver, run->matrix, run->x, run->b, 0)),
                    mgsolve_sundials_message());
    else if (setup)
        mgs_require(mgs_textbook_factor(work->cells, work->n, a, run->pivots), "a block is singular");
    else
        mgs_textbook_solve(work->cells, work->n, a, run->pivots, work->rhs, N_VGetArrayPointer(run->x));
}

static void read_blocks(void *self, bool setup) {
    (void)setup;
    host_run *run = self;
    const int64_t bytes = (int64_t)sizeof(double) * run->work->cells * run->work->n * run->work->n;
    run->backward = !run->backward;
    (void)mgs_plain_read(mgsolve_sundials_data(run->matrix), bytes, run->backward);
}

typedef enum host_solver { TEXTBOOK, PLAIN_READ, ONE_THREAD, DEFAULTS } host_solver;

static void time_host(const mgs_newton_work *work, host_solver which, SUNContext sundials,
                      mgs_newton_result *result) {
    const int64_t rows = work->cells * work->n;
    mgsolve_context *context = NULL;
    if (which == ONE_THREAD)
        mgs_require(!mgsolve_context_create(&context) && !mgsolve_context_set(context, "threads", "1") &&
                        !mgsolve_context_set(context, "backend", "cpu"),
                    "out of memory");
    host_run run = {work, mgsolve_sundials_matrix(work->cells, work->n, MGSOLVE_HOST, NULL, sundials),
                    N_VMake_Serial(rows, work->rhs, sundials), N_VMake_Serial(rows, result->x, sundials),
                    .pivots = allocate(sizeof(int32_t) * rows)};
    mgs_require(run.matrix && (which <= PLAIN_READ ||
                               (run.solver = mgsolve_sundials_solver(context, run.x, run.matrix, sundials))),
                mgsolve_sundials_message());
    result->one_thread = which != DEFAULTS;
    mgs_newton_time(work, restore, which == PLAIN_READ ? read_blocks : call, &run, result);
    result->one_thread = false;
    SUNLinSolFree(run.solver);
    SUNMatDestroy(run.matrix);
    N_VDestroy(run.b);
    N_VDestroy(run.x);
    free(run.pivots);
    mgsolve_context_destroy(context);
}

static void print(const mgs_newton_work *work, const char *name, mgs_newton_result result,
                  mgs_newton_result peer) {
    for (int64_t i = 0; i < work->cells * work->n; i++)
        mgs_require(fabs(result.x[i] - peer.x[i]) < 1e-9, "the solutions differ");
    const double both = result.setup + work->solves * result.solve;
    printf("%3d %7ld %6d  %-20s %9.2f %9.2f %9.2f %6.2f\n", (int)work->n, (long)work->cells, work->solves,
           name, result.setup, result.solve, both, (peer.setup + work->solves * peer.solve) / both);
}

int main(int argc, char **argv) {
    const long cells = argc > 2 ? strtol(argv[1], NULL, 10) : 0;
    SUNContext sundials = NULL;
    mgs_require(cells > 0, "usage: mgsolve-bench-sundials CELLS N...");
    mgs_require(!SUNContext_Create(SUN_COMM_NULL, &sundials), "out of memory");
    puts("  n   cells solves  solver                  set-up     solve  together   gain");
    for (int i = 2; i < argc; i++) {
        const long n = strtol(argv[i], NULL, 10);
        mgs_require(n > 1 && n <= 1024, "N must be from 2 to 1024");
        const size_t bytes = sizeof(double) * cells * n;
        mgs_newton_work work = {cells, n, allocate(bytes * n), allocate(bytes)};
        mgs_newton_result peer = {.x = allocate(bytes)}, ours = {.x = allocate(bytes)};
        mgs_network_record(&work, sundials);
        time_host(&work, TEXTBOOK, sundials, &peer);
        print(&work, "textbook", peer, peer);
        mgs_newton_result reading = peer;
        time_host(&work, PLAIN_READ, sundials, &reading);
        print(&work, "plain read", reading, peer);
        time_host(&work, ONE_THREAD, sundials, &ours);
        print(&work, "mgsolve, one thread", ours, peer);
        time_host(&work, DEFAULTS, sundials, &ours);
        print(&work, "mgsolve, defaults", ours, peer);
#ifdef MGS_BENCH_CUBLAS
        if (mgs_newton_time_gpu(&work, sundials, &ours, &peer)) {
            print(&work, "cuBLAS", peer, peer);
            print(&work, "mgsolve, device", ours, peer);
        }
#endif
        free(work.matrices);
        free(work.rhs);
        free(peer.x);
        free(ours.x);
    }
    SUNContext_Free(&sundials);
    return 0;
}
