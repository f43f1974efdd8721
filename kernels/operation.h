/* What the rows of operation_table.h mean, and the shapes and costs that follow from them. docs/numerics.md
 * defines the operations' results. */
#ifndef MGS_KERNELS_OPERATION_H
#define MGS_KERNELS_OPERATION_H

#ifndef __CUDACC_RTC__
#include "kernels/problem.h"
#endif

/* The arrays that an operation may have, by their role. Those from MGS_GAMMA on are optional. */
typedef enum mgs_role {
    MGS_A,
    MGS_B,
    MGS_X,
    MGS_STATUS,
    MGS_PIVOTS,
    MGS_GAMMA,
    MGS_DAMP,
    MGS_RESIDUAL_NORMS,
    MGS_ROLES
} mgs_role;

typedef enum mgs_direction { MGS_ABSENT, MGS_READ, MGS_WRITTEN } mgs_direction;

/* Of the problem's type, int32_t, or real numbers of the problem's precision. */
typedef enum mgs_element { MGS_NUMBERS, MGS_INTEGERS, MGS_REALS } mgs_element;

/* The rows or columns of one system's array. A vector has no axis of columns. */
typedef enum mgs_extent { MGS_NO_AXIS, MGS_ONE, MGS_TWO, MGS_N, MGS_M, MGS_NRHS } mgs_extent;

typedef struct mgs_array_form {
    mgs_direction direction;
    mgs_element element;
    mgs_extent rows, columns;
} mgs_array_form;

/* The equation that x solves. Its residual can be checked, unless `a` holds only the factors of A. */
typedef enum mgs_equation {
    MGS_NO_EQUATION,
    MGS_EQUALS_B,
    MGS_EQUALS_IDENTITY,
    MGS_FACTORED_EQUALS_B
} mgs_equation;

/* It decides which kernels take an operation, what matrices they need, and what a positive status means. */
typedef enum mgs_factorization { MGS_LU, MGS_CHOLESKY, MGS_QR } mgs_factorization;

typedef struct mgs_operation_row {
    const char *name;
    int public_code; /* in mgsolve_operation */
    mgs_factorization factorization;
    mgs_equation equation;
    int factoring_flops, column_flops; /* real, in units of m n^2 / 3, and of m n for each column of b */
    mgs_array_form arrays[MGS_ROLES];
} mgs_operation_row;

// clang-format off
#define MGS_NO_ARRAY {MGS_ABSENT, MGS_NUMBERS, MGS_NO_AXIS, MGS_NO_AXIS}
#define MGS_SQUARE(direction) {direction, MGS_NUMBERS, MGS_N, MGS_N}
#define MGS_COLUMNS(direction) {direction, MGS_NUMBERS, MGS_N, MGS_NRHS}
#define MGS_TALL(columns) {MGS_READ, MGS_NUMBERS, MGS_M, columns}
#define MGS_REAL_VECTOR(direction, rows) {direction, MGS_REALS, rows, MGS_NO_AXIS}
#define MGS_SIGN_AND_LOG {MGS_WRITTEN, MGS_NUMBERS, MGS_TWO, MGS_NO_AXIS}
#define MGS_SCALAR(direction, element) {direction, element, MGS_ONE, MGS_NO_AXIS}
#define MGS_ONE_STATUS MGS_SCALAR(MGS_WRITTEN, MGS_INTEGERS)
/* Step k exchanged row k with row pivots[k] - 1, as in LAPACK. */
#define MGS_EXCHANGES(direction) {direction, MGS_INTEGERS, MGS_N, MGS_NO_AXIS}
#define MGS_OPERATION_ROW(symbol, name, code, factorization, equation, factoring_flops, column_flops, ...) \
    {name, code, factorization, equation, factoring_flops, column_flops, {__VA_ARGS__}},
// clang-format on

MGS_INLINE const mgs_operation_row *mgs_operation_row_of(mgs_operation operation) {
    static const mgs_operation_row rows[MGS_OPERATIONS] = {MGS_ALL_OPERATIONS(MGS_OPERATION_ROW)};
    return &rows[operation];
}

MGS_INLINE mgs_factorization mgs_factorization_of(const mgs_problem *problem) {
    return mgs_operation_row_of(problem->operation)->factorization;
}

/* What it means that a system has the status k > 0, such as "singular". */
MGS_INLINE const char *mgs_positive_status_name(const mgs_problem *problem) {
    const char *const names[] = {"singular", "not positive definite", "rank deficient"};
    return names[mgs_factorization_of(problem)];
}

MGS_INLINE int mgs_operation_has_m(mgs_operation operation) {
    return mgs_operation_row_of(operation)->arrays[MGS_A].rows == MGS_M;
}

/* Of A and of b. */
MGS_INLINE int32_t mgs_problem_rows(const mgs_problem *problem) {
    return problem->m ? problem->m : problem->n;
}

/* Its matrices are Hermitian and positive definite, and only one triangle of them is read. */
MGS_INLINE int mgs_problem_is_definite(const mgs_problem *problem) {
    return mgs_factorization_of(problem) == MGS_CHOLESKY;
}

/* For such a problem: whether entry (row, column) is not stored, but is the conjugate of (column, row). */
MGS_INLINE int mgs_is_mirrored(mgs_triangle triangle, int row, int column) {
    return triangle == MGS_LOWER ? column > row : column < row;
}

/* Whether the entries behind a row of the upper triangle lie next to each other. */
MGS_INLINE int mgs_upper_rows_are_runs(mgs_layout layout, mgs_triangle triangle) {
    return (layout == MGS_ROW_MAJOR) == (triangle == MGS_UPPER);
}

MGS_INLINE const char *mgs_role_name(mgs_role role) {
    const char *const names[MGS_ROLES] = {"a",      "b",     "x",    "status",
                                          "pivots", "gamma", "damp", "residual_norms"};
    return names[role];
}

MGS_INLINE const char *mgs_operation_name(mgs_operation operation) {
    return mgs_operation_row_of(operation)->name;
}

MGS_INLINE mgs_direction mgs_direction_of(mgs_operation operation, mgs_role role) {
    return mgs_operation_row_of(operation)->arrays[role].direction;
}

/* The bit of an optional array in a problem's `extras`, which is also its public one. */
MGS_INLINE uint32_t mgs_extra_of(mgs_role role) {
    return 1U << role >> MGS_GAMMA;
}

/* For an optional array. Its pointer in a batch says nothing. */
MGS_INLINE int mgs_problem_has(const mgs_problem *problem, mgs_role role) {
    return (problem->extras & mgs_extra_of(role)) != 0;
}

/* Bits of `extras` that are not public. */
enum {
    MGS_EXTRA_LIST = 1 << 16,       /* batches have a list; see mgs_batch */
    MGS_EXTRA_ONE_MATRIX = 1 << 17, /* on a GPU: the systems of a batch share A and gamma */
    MGS_EXTRA_CLUSTER = 1 << 18 /* on a GPU: a batch has so few systems that each gets a cluster of blocks */
};

MGS_INLINE int mgs_problem_is_listed(const mgs_problem *problem) {
    return (problem->extras & MGS_EXTRA_LIST) != 0;
}

MGS_INLINE int mgs_operation_can_be_listed(mgs_operation operation) {
    return operation == MGS_OPERATION_SOLVE || operation == MGS_OPERATION_INVERSE ||
           operation == MGS_OPERATION_LU_FACTOR || operation == MGS_OPERATION_LU_SOLVE;
}

MGS_INLINE int mgs_operation_takes_rhs(mgs_operation operation) {
    return mgs_direction_of(operation, MGS_B) == MGS_READ;
}

/* No second attempt follows such an operation, since it no longer has A. */
MGS_INLINE int mgs_operation_reads_factors(mgs_operation operation) {
    return mgs_operation_row_of(operation)->equation == MGS_FACTORED_EQUALS_B;
}

MGS_INLINE int mgs_operation_has_residual(mgs_operation operation) {
    const mgs_equation equation = mgs_operation_row_of(operation)->equation;
    return equation == MGS_EQUALS_B || equation == MGS_EQUALS_IDENTITY;
}

/* If so, the two public codes after its own are for the other values of mgs_transpose. */
MGS_INLINE int mgs_operation_transposes(mgs_operation operation) {
    return operation == MGS_OPERATION_LU_SOLVE;
}

/* For a solve with stored factors: the problem that makes them, or with `whole` the one that does both. */
MGS_INLINE mgs_problem mgs_problem_behind_factors(const mgs_problem *stored, int whole) {
    mgs_problem problem = *stored;
    if (mgs_problem_is_definite(stored))
        problem.operation = whole ? MGS_OPERATION_CHOLESKY_SOLVE : MGS_OPERATION_CHOLESKY_FACTOR;
    else
        problem.operation = whole ? MGS_OPERATION_SOLVE : MGS_OPERATION_LU_FACTOR;
    problem.nrhs = whole ? stored->nrhs : 0;
    problem.transpose = MGS_NOT_TRANSPOSED;
    return problem;
}

MGS_INLINE int mgs_operation_works_on_files(mgs_operation operation) {
    const char *const names[] = {MGS_FILE_OPERATIONS(MGS_OPERATION_WORD)};
    return (unsigned)operation < sizeof names / sizeof *names;
}

MGS_INLINE int mgs_problem_equals_identity(const mgs_problem *problem) {
    return mgs_operation_row_of(problem->operation)->equation == MGS_EQUALS_IDENTITY;
}

/* It solves for the columns of the identity, whether or not it writes them. */
MGS_INLINE int mgs_operation_inverts(mgs_operation operation) {
    return operation == MGS_OPERATION_INVERSE || operation == MGS_OPERATION_RCOND;
}

MGS_INLINE int mgs_operation_multiplies_pivots(mgs_operation operation) {
    return operation == MGS_OPERATION_LOGDET || operation == MGS_OPERATION_DET;
}

/* The right-hand sides that are solved for. */
MGS_INLINE int64_t mgs_problem_columns(const mgs_problem *problem) {
    return mgs_operation_inverts(problem->operation) ? problem->n : problem->nrhs;
}

/* A Cholesky solve with n = 1 always takes one pass, which turns b times a reciprocal into the quotient. */
MGS_INLINE int mgs_cholesky_passes(const mgs_problem *problem) {
    return problem->refine == 0 && problem->n == 1 && mgs_operation_has_residual(problem->operation)
               ? 1
               : problem->refine;
}

/* For LU with n = 1, whether x is corrected from b times a reciprocal to the quotient itself. */
MGS_INLINE int mgs_problem_corrects_quotient(const mgs_problem *problem) {
    return problem->n == 1 && problem->refine == 0 && mgs_operation_takes_rhs(problem->operation);
}

/* One system's part of an array, and its strides once packed. It is empty if the operation has no such array.
 */
typedef struct mgs_block {
    int64_t rows, columns, row_stride, column_stride;
    int entry_bytes;
} mgs_block;

MGS_INLINE int64_t mgs_extent_of(const mgs_problem *problem, mgs_extent extent) {
    return extent == MGS_NRHS  ? problem->nrhs
           : extent == MGS_N   ? problem->n
           : extent == MGS_M   ? problem->m
           : extent == MGS_TWO ? 2
                               : 1;
}

MGS_INLINE mgs_block mgs_block_of(const mgs_problem *problem, mgs_role role) {
    const mgs_array_form form = mgs_operation_row_of(problem->operation)->arrays[role];
    const int64_t rows = mgs_extent_of(problem, form.rows);
    const int is_absent =
        form.direction == MGS_ABSENT || (role >= MGS_GAMMA && !mgs_problem_has(problem, role));
    const int halved = form.element == MGS_REALS && mgs_dtype_is_complex(problem->dtype);
    const int64_t columns = is_absent ? 0 : mgs_extent_of(problem, form.columns);
    const int by_rows = problem->layout == MGS_ROW_MAJOR;
    const mgs_block block = {rows, columns, by_rows ? columns : 1, by_rows ? 1 : rows,
                             form.element == MGS_INTEGERS ? (int)sizeof(int32_t)
                                                          : mgs_dtype_bytes(problem->dtype) >> halved};
    return block;
}

/* The functions that follow give one system's bytes. */

MGS_INLINE int64_t mgs_problem_bytes(const mgs_problem *problem, mgs_role role) {
    const mgs_block block = mgs_block_of(problem, role);
    return block.rows * block.columns * block.entry_bytes;
}

/* 0 unless the array goes that way. */
MGS_INLINE int64_t mgs_problem_bytes_if(const mgs_problem *problem, mgs_role role, mgs_direction direction) {
    return mgs_direction_of(problem->operation, role) == direction ? mgs_problem_bytes(problem, role) : 0;
}

MGS_INLINE int64_t mgs_problem_total_bytes(const mgs_problem *problem, mgs_direction direction) {
    int64_t total = 0;
    for (int role = 0; role < MGS_ROLES; role++)
        total += mgs_problem_bytes_if(problem, (mgs_role)role, direction);
    return total;
}

MGS_INLINE int64_t mgs_problem_input_bytes(const mgs_problem *problem) {
    return mgs_problem_total_bytes(problem, MGS_READ);
}

MGS_INLINE int64_t mgs_problem_output_bytes(const mgs_problem *problem) {
    return mgs_problem_total_bytes(problem, MGS_WRITTEN);
}

MGS_INLINE int64_t mgs_problem_matrix_bytes(const mgs_problem *problem) {
    return mgs_problem_bytes(problem, MGS_A);
}

MGS_INLINE int64_t mgs_problem_rhs_bytes(const mgs_problem *problem) {
    return mgs_problem_bytes(problem, MGS_B);
}

MGS_INLINE int64_t mgs_problem_result_bytes(const mgs_problem *problem) {
    return mgs_problem_bytes(problem, MGS_X);
}

/* Real operations for one system, by the leading terms that LAPACK counts. */
MGS_INLINE double mgs_problem_flops(const mgs_problem *problem) {
    const mgs_operation_row *row = mgs_operation_row_of(problem->operation);
    const double n = problem->n, columns = (double)mgs_problem_columns(problem);
    return (mgs_dtype_is_complex(problem->dtype) ? 4 : 1) * mgs_problem_rows(problem) * n *
           (row->factoring_flops * n / 3 + row->column_flops * columns + 4 * columns * problem->refine);
}

#endif
