/* What every kernel is given. Compiled as C, as CUDA C++ and by NVRTC, which has no system headers. */
#ifndef MGS_KERNELS_BATCH_H
#define MGS_KERNELS_BATCH_H

#ifdef __CUDACC_RTC__
typedef int int32_t;
typedef unsigned uint32_t;
typedef long long int64_t;
typedef unsigned long long uint64_t;
#else
#include <stdint.h>
#endif

#ifdef __CUDACC__
#define MGS_INLINE static __host__ __device__ __forceinline__
#else
#define MGS_INLINE static inline
#endif

enum {
    MGS_ARITHMETIC_VERSION = 2, /* rises whenever docs/numerics.md changes a bit of any result */
    MGS_MAX_N = 1024,
    MGS_ROW_TAG_MASK = MGS_MAX_N - 1 /* the low bits of a pivot key, which name the row */
};

/* A positive status k says that the matrix is singular: pivot k, counted from 1, is zero. */
enum {
    MGS_STATUS_SOLVED = 0,
    MGS_STATUS_NONFINITE = -1,
    MGS_STATUS_INACCURATE = -2,
    MGS_STATUS_NEARLY_SINGULAR = -3 /* no failure: x is right for A as given */
};

typedef enum mgs_dtype { MGS_FLOAT32, MGS_FLOAT64, MGS_COMPLEX64, MGS_COMPLEX128 } mgs_dtype;
typedef enum mgs_layout { MGS_ROW_MAJOR, MGS_COLUMN_MAJOR } mgs_layout;

/* docs/numerics.md defines each, and what it writes for a flagged system.
 *
 *                  a    b          pivots    x
 *     solve        A    n x nrhs             n x nrhs
 *     inverse      A                         n x n
 *     logdet       A                         the sign or phase, then log |det|
 *     factor       A               written   n x n: L and U, as getrf leaves them
 *     stored...    LU   n x nrhs   read      n x nrhs */
typedef enum mgs_operation {
    MGS_OPERATION_SOLVE,
    MGS_OPERATION_INVERSE,
    MGS_OPERATION_LOGDET,
    MGS_OPERATION_FACTOR,
    MGS_OPERATION_STORED,
    MGS_OPERATION_STORED_TRANSPOSED,
    MGS_OPERATION_STORED_CONJUGATE /* the conjugate transpose */
} mgs_operation;

/* The shape shared by all systems of a batch. `layout` holds for a, b and x alike. */
typedef struct mgs_problem {
    mgs_dtype dtype;
    mgs_layout layout;
    int32_t n;
    int64_t nrhs; /* may be 0, and is where there is no b: the status is still worked out */
    mgs_operation operation;
    int32_t refine; /* passes; 0 unless the operation has a residual */
} mgs_problem;

/* Systems packed end to end. Inputs are only read, outputs are wholly written, and no two overlap. An array
 * of no bytes may be null. */
typedef struct mgs_batch {
    mgs_problem problem;
    int64_t count;
    const void *a;
    const void *b;
    void *x;
    int32_t *status;
    int32_t *pivots; /* n for each system: step k swapped row k with row pivots[k] - 1, as in LAPACK */
} mgs_batch;

/* Checks the solved systems whose index in the job is a multiple of `period`. */
typedef struct mgs_check {
    double tolerance;
    int64_t period;
    int64_t first; /* index in the job of the batch's first system */
} mgs_check;

/* A residual that overflows is taken again with b and x scaled so that x is at most this. */
#define MGS_CHECK_SHRINK (1.0 / 4096)

typedef enum mgs_generator_kind {
    MGS_GENERATOR_UNIFORM,
    MGS_GENERATOR_NORMAL,
    MGS_GENERATOR_DOMINANT,
    MGS_GENERATOR_CONDITIONED
} mgs_generator_kind;

/* With a system's index, this fixes every entry of its A and b, whatever the layout. */
typedef struct mgs_generator {
    mgs_generator_kind kind;
    uint64_t seed;
    double cond; /* 2-norm condition number of the conditioned kind */
} mgs_generator;

MGS_INLINE int mgs_status_is_solved(int32_t status) {
    return status == MGS_STATUS_SOLVED || status == MGS_STATUS_NEARLY_SINGULAR;
}

MGS_INLINE int mgs_dtype_is_complex(mgs_dtype dtype) {
    return dtype == MGS_COMPLEX64 || dtype == MGS_COMPLEX128;
}
MGS_INLINE int mgs_dtype_is_double(mgs_dtype dtype) {
    return dtype == MGS_FLOAT64 || dtype == MGS_COMPLEX128;
}
MGS_INLINE int mgs_dtype_bytes(mgs_dtype dtype) {
    return 4 << (mgs_dtype_is_complex(dtype) + mgs_dtype_is_double(dtype));
}

MGS_INLINE const char *mgs_dtype_name(mgs_dtype dtype) {
    if (mgs_dtype_is_complex(dtype))
        return mgs_dtype_is_double(dtype) ? "complex128" : "complex64";
    return mgs_dtype_is_double(dtype) ? "float64" : "float32";
}

MGS_INLINE const char *mgs_operation_name(mgs_operation operation) {
    const char *const names[] = {"solve",  "inverse",           "logdet",          "factor",
                                 "stored", "stored_transposed", "stored_conjugate"};
    return names[operation];
}

MGS_INLINE int mgs_operation_is_stored(mgs_operation operation) {
    return operation >= MGS_OPERATION_STORED;
}

MGS_INLINE int mgs_operation_takes_rhs(mgs_operation operation) {
    return operation == MGS_OPERATION_SOLVE || mgs_operation_is_stored(operation);
}

/* Whether x can be checked and refined, which takes A and an equation. The inverse's b is the identity. */
MGS_INLINE int mgs_operation_has_residual(mgs_operation operation) {
    return operation == MGS_OPERATION_SOLVE || operation == MGS_OPERATION_INVERSE;
}

/* The right-hand sides that are solved for. */
MGS_INLINE int64_t mgs_problem_columns(const mgs_problem *problem) {
    return problem->operation == MGS_OPERATION_INVERSE ? problem->n : problem->nrhs;
}

/* With n = 1, whether x is corrected from b times a reciprocal to the quotient itself. */
MGS_INLINE int mgs_problem_corrects_quotient(const mgs_problem *problem) {
    return problem->n == 1 && problem->refine == 0 && mgs_operation_takes_rhs(problem->operation);
}

/* Where an entry lies in a packed matrix of n rows. */
MGS_INLINE int64_t mgs_place(mgs_layout layout, int n, int64_t columns, int row, int64_t column) {
    return layout == MGS_ROW_MAJOR ? row * columns + column : column * n + row;
}

/* The functions that follow give one system's bytes in each array, and 0 if the operation has none. */

MGS_INLINE int64_t mgs_problem_matrix_bytes(const mgs_problem *problem) {
    return (int64_t)problem->n * problem->n * mgs_dtype_bytes(problem->dtype);
}

/* Of b. */
MGS_INLINE int64_t mgs_problem_rhs_bytes(const mgs_problem *problem) {
    return problem->nrhs * problem->n * mgs_dtype_bytes(problem->dtype);
}

/* Of x. */
MGS_INLINE int64_t mgs_problem_result_bytes(const mgs_problem *problem) {
    if (problem->operation == MGS_OPERATION_LOGDET)
        return (int64_t)2 * mgs_dtype_bytes(problem->dtype);
    return mgs_operation_takes_rhs(problem->operation) ? mgs_problem_rhs_bytes(problem)
                                                       : mgs_problem_matrix_bytes(problem);
}

MGS_INLINE int64_t mgs_problem_pivots_in_bytes(const mgs_problem *problem) {
    return mgs_operation_is_stored(problem->operation) ? problem->n * (int64_t)sizeof(int32_t) : 0;
}

MGS_INLINE int64_t mgs_problem_pivots_out_bytes(const mgs_problem *problem) {
    return problem->operation == MGS_OPERATION_FACTOR ? problem->n * (int64_t)sizeof(int32_t) : 0;
}

MGS_INLINE int64_t mgs_problem_input_bytes(const mgs_problem *problem) {
    return mgs_problem_matrix_bytes(problem) + mgs_problem_rhs_bytes(problem) +
           mgs_problem_pivots_in_bytes(problem);
}

MGS_INLINE int64_t mgs_problem_output_bytes(const mgs_problem *problem) {
    return mgs_problem_result_bytes(problem) + mgs_problem_pivots_out_bytes(problem) +
           (int64_t)sizeof(int32_t);
}

/* Real operations for one system, by the leading terms that LAPACK counts. */
MGS_INLINE double mgs_problem_flops(const mgs_problem *problem) {
    const double n = problem->n, columns = (double)mgs_problem_columns(problem);
    const double factoring = mgs_operation_is_stored(problem->operation) ? 0 : 2 * n / 3;
    const double substituting = problem->operation == MGS_OPERATION_INVERSE ? 4 * n / 3 : 2 * columns;
    return (mgs_dtype_is_complex(problem->dtype) ? 4 : 1) * n * n *
           (factoring + substituting + 4 * columns * problem->refine);
}

#endif
