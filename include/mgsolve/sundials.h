/* A block-diagonal SUNMatrix and its direct SUNLinearSolver, in libmgsolve_sundials, for SUNDIALS 6 and 7.
 * A vector holds the unknowns of block 0, then those of block 1, and so on. */
#ifndef MGSOLVE_SUNDIALS_H
#define MGSOLVE_SUNDIALS_H

#include <mgsolve/mgsolve.h>

#include <sundials/sundials_linearsolver.h>
#include <sundials/sundials_matrix.h>
#include <sundials/sundials_nvector.h>

#ifdef __cplusplus
extern "C" {
#endif

/* `blocks` zeroed blocks of n x n. With MGSOLVE_DEVICE they are on the current GPU, and all work on them goes
 * to `stream`, which should be the cudaStream_t of the vectors; null is the legacy default stream. Returns
 * null on failure. SUNMatDestroy frees it. */
SUNMatrix mgsolve_sundials_matrix(sunindextype blocks, sunindextype n, mgsolve_memory memory, void *stream,
                                  SUNContext sundials);

/* Entry (i, j) of block s is at (s * n + j) * n + i. Null for any other kind of matrix. */
sunrealtype *mgsolve_sundials_data(SUNMatrix matrix);

/* A solver for matrices like `matrix` and vectors like `y`. It takes its options from `context`, which must
 * outlive it; with null it has the defaults, and solves host matrices on the CPU. Returns null on failure.
 * SUNLinSolFree frees it.
 *
 * SUNLinSolSetup leaves the matrix unchanged. A block that is singular, not finite or spoiled makes it return
 * SUNLS_LUFACT_FAIL, and a solution that is not finite makes SUNLinSolSolve return SUNLS_PACKAGE_FAIL_REC.
 * Both are recoverable, and SUNLinSolLastFlag then gives the first such block, counted from 1. Both calls
 * wait for the GPU. */
SUNLinearSolver mgsolve_sundials_solver(mgsolve_context *context, N_Vector y, SUNMatrix matrix,
                                        SUNContext sundials);

/* Each block's status from the last SUNLinSolSetup, in the same kind of memory as the matrix. Null for any
 * other kind of solver. */
const int32_t *mgsolve_sundials_status(SUNLinearSolver solver);

/* Why the calling thread's latest failed call to this library failed, or "". */
const char *mgsolve_sundials_message(void);

#ifdef __cplusplus
}
#endif

#endif
