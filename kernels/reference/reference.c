#include "kernels/reference/reference.h"

#include "kernels/cpu/cpu.h"
#include "kernels/determinant.h"
#include "kernels/generator.h"
#include "kernels/guard/screen.h"
#include "kernels/guard/workspace.h"
#include "kernels/modulus.h"
#include "kernels/qr.h"

#include <float.h>
#include <math.h>
#include <string.h>

static int64_t position(const mgs_problem *problem, int64_t columns, int row, int64_t column) {
    return mgs_place(problem->layout, problem->n, columns, row, column);
}

#define IS_DOUBLE 0
#define IS_COMPLEX 0
#define TYPED(name) name##_float32
#include "kernels/reference/typed.h"

#define IS_DOUBLE 1
#define IS_COMPLEX 0
#define TYPED(name) name##_float64
#include "kernels/reference/typed.h"

#define IS_DOUBLE 0
#define IS_COMPLEX 1
#define TYPED(name) name##_complex64
#include "kernels/reference/typed.h"

#define IS_DOUBLE 1
#define IS_COMPLEX 1
#define TYPED(name) name##_complex128
#include "kernels/reference/typed.h"

static void solve_all(const mgs_batch *batch, void *workspace) {
    const mgs_dtype dtype = batch->problem.dtype;
    for (int64_t system = 0; system < batch->count; system++)
        *mgs_status_of(batch, system) = dtype == MGS_FLOAT32     ? solve_float32(batch, system, workspace)
                                        : dtype == MGS_FLOAT64   ? solve_float64(batch, system, workspace)
                                        : dtype == MGS_COMPLEX64 ? solve_complex64(batch, system, workspace)
                                                                 : solve_complex128(batch, system, workspace);
}

/* The same code with fma as an instruction, not a call. A sanitizer would take a minute to compile it. */
#if defined(__x86_64__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
#define HAS_FMA_COPY
__attribute__((target("fma"), flatten)) static void solve_all_fma(const mgs_batch *batch, void *workspace) {
    solve_all(batch, workspace);
}
#endif

int64_t mgs_reference_workspace_bytes(const mgs_problem *problem) {
    const int64_t chunk_entries = problem->m ? MGS_QR_MOST_ROWS * (problem->n + 1) : 0;
    return mgs_retry_bytes(problem) + chunk_entries * mgs_dtype_bytes(problem->dtype);
}

void mgs_reference_attempt(const mgs_batch *batch, void *workspace) {
#ifdef HAS_FMA_COPY
    if (__builtin_cpu_supports("fma")) {
        solve_all_fma(batch, workspace);
        return;
    }
#endif
    solve_all(batch, workspace);
}

void mgs_reference_solve(const mgs_batch *batch, void *workspace) {
    mgs_reference_attempt(batch, workspace);
    for (int64_t system = 0; system < batch->count; system++)
        if (*mgs_status_of(batch, system) == MGS_STATUS_SUSPECT)
            mgs_cpu_retry(batch, system, workspace);
}

double mgs_reference_residual_ratio(const mgs_batch *batch, int64_t system) {
    static double (*const ratio[])(const mgs_batch *, int64_t) = {
        residual_ratio_float32, residual_ratio_float64, residual_ratio_complex64, residual_ratio_complex128};
    return ratio[batch->problem.dtype](batch, system);
}

double mgs_reference_check(const mgs_batch *batch, const mgs_check *check) {
    const double unit =
        batch->problem.n * (mgs_dtype_is_double(batch->problem.dtype) ? DBL_EPSILON : FLT_EPSILON);
    double worst = 0;
    for (int64_t system = 0; system < batch->count; system++) {
        if (!mgs_status_is_solved(*mgs_status_of(batch, system)) ||
            (check->first + system) % check->period != 0)
            continue;
        const double scaled = mgs_reference_residual_ratio(batch, system) / unit;
        if (scaled > check->tolerance)
            *mgs_status_of(batch, system) = MGS_STATUS_INACCURATE;
        if (scaled > worst)
            worst = scaled;
    }
    return worst;
}

void mgs_reference_generate(const mgs_generator *generator, const mgs_problem *problem, int64_t first,
                            int64_t count, void *a, void *b) {
    const mgs_recipe recipe = mgs_generator_recipe(generator, problem);
    const int n = problem->n, rows = mgs_problem_rows(problem);
    const int64_t nrhs = problem->nrhs;
    for (int64_t system = 0; system < count; system++) {
        const mgs_drawn drawn = mgs_generator_draw(&recipe, first + system);
        for (int i = 0; i < rows; i++) {
            for (int j = 0; j < n; j++)
                mgs_entry_store(problem->dtype, a,
                                system * rows * n + mgs_place(problem->layout, rows, n, i, j),
                                mgs_generator_a(&recipe, &drawn, i, j));
            for (int64_t j = 0; j < nrhs; j++)
                mgs_entry_store(problem->dtype, b,
                                system * rows * nrhs + mgs_place(problem->layout, rows, nrhs, i, j),
                                mgs_generator_b(&recipe, &drawn, i, j));
        }
    }
}
