/* For programs written against gpuLinearSolverBatched. Each call makes and destroys a context, so a program
 * that solves often does better with one of its own and mgsolve_solve. */
#ifndef MGSOLVE_COMPAT_H
#define MGSOLVE_COMPAT_H

#include <mgsolve/mgsolve.h>

/* Returned when the call itself fails. Neither is the info of a system. */
enum { MGSOLVE_COMPAT_INVALID = -102, MGSOLVE_COMPAT_FAILED = -103 };

/* Solves packed column-major systems in host memory, with one right-hand side each, into the caller's buffer
 * `*h_X`. `h_info` gets each system's status. Returns 0, or the first info that is not 0. Thread-safe. */
static inline int gpuLinearSolverBatched(int n, float *h_A, float *h_B, float **h_X, int *h_info,
                                         int batchCount) {
    mgsolve_context *context = NULL;
    mgsolve_code code = h_X ? mgsolve_context_create(&context) : MGSOLVE_INVALID;
    if (code == MGSOLVE_SUCCESS)
        code = mgsolve_solve(context, MGSOLVE_FLOAT32, MGSOLVE_COLUMN_MAJOR, n, 1, batchCount, h_A, h_B, *h_X,
                             h_info);
    mgsolve_context_destroy(context);
    if (code != MGSOLVE_SUCCESS)
        return code == MGSOLVE_INVALID ? MGSOLVE_COMPAT_INVALID : MGSOLVE_COMPAT_FAILED;
    for (int i = 0; i < batchCount; i++)
        if (h_info[i] != 0)
            return h_info[i];
    return 0;
}

#endif
