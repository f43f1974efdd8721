/* The parts of mgsolve-bench-sundials. Blocks are column-major and packed. */
#ifndef MGS_BENCH_INTEGRATIONS_SUNDIALS_H
#define MGS_BENCH_INTEGRATIONS_SUNDIALS_H

#include <mgsolve/sundials.h>
#include <stdbool.h>

/* Newton matrices, and how often CVODE solves with each. */
typedef struct mgs_newton_work {
    int64_t cells, n;
    double *matrices, *rhs;
    int solves;
} mgs_newton_work;

/* Nanoseconds a cell, each the best of several rounds, and the solution for rhs. */
typedef struct mgs_newton_result {
    double setup, solve;
    double *x;
    bool one_thread; /* it is then timed by the process's CPU time, which other programs disturb less */
} mgs_newton_result;

/* Ends the program with the complaint, unless it holds. */
void mgs_require(bool holds, const char *complaint);

/* Runs CVODE on a few cells of a stiff network, and repeats their last Newton matrices to fill the work. */
void mgs_network_record(mgs_newton_work *work, SUNContext sundials);

/* Times `call(self, true)`, the set-up, and then the solves `call(self, false)`. `restore` comes before each
 * set-up, and is not timed. */
void mgs_newton_time(const mgs_newton_work *work, void (*restore)(void *self),
                     void (*call)(void *self, bool setup), void *self, mgs_newton_result *result);

/* Returns whether every pivot was nonzero. */
bool mgs_textbook_factor(int64_t cells, int64_t n, double *a, int32_t *pivots);
void mgs_textbook_solve(int64_t cells, int64_t n, const double *a, const int32_t *pivots, const double *b,
                        double *x);

/* Returns the union of the bits. */
uint64_t mgs_plain_read(const void *memory, int64_t bytes, bool backward);

/* Returns false if there is no GPU. */
bool mgs_newton_time_gpu(const mgs_newton_work *work, SUNContext sundials, mgs_newton_result *ours,
                         mgs_newton_result *cublas);

#endif
