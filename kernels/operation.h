/* The table of operations, and the shapes and costs that follow from it. docs/numerics.md defines their
 * results. */
#ifndef MGS_KERNELS_OPERATION_H
#define MGS_KERNELS_OPERATION_H

#ifndef __CUDACC_RTC__
#include "kernels/problem.h"
#endif

/* The arrays that an operation may have, by their role. */
typedef enum mgs_role { MGS_A, MGS_B, MGS_X, MGS_STATUS, MGS_PIVOTS, MGS_ROLES } mgs_role;

typedef enum mgs_direction { MGS_ABSENT, MGS_READ, MGS_WRITTEN } mgs_direction;
typedef enum mgs_element { MGS_NUMBERS, MGS_INTEGERS } mgs_element; /* of the problem's type, or int32_t */

/* The rows or columns of one system's array. A vector has no axis of columns. */
typedef enum mgs_extent { MGS_NO_AXIS, MGS_ONE, MGS_TWO, MGS_N, MGS_NRHS } mgs_extent;

typedef struct mgs_array_form {
    mgs_direction direction;
    mgs_element element;
    mgs_extent rows, columns;
} mgs_array_form;

/* The right-hand side of the equation whose residual can be checked. */
typedef enum mgs_equation { MGS_NO_EQUATION, MGS_EQUALS_B, MGS_EQUALS_IDENTITY } mgs_equation;

/* What `a` holds, and so what a generator or a test must give it. */
typedef enum mgs_matrices { MGS_ANY_MATRICES, MGS_LU_FACTORS } mgs_matrices;

typedef struct mgs_operation_row {
    const char *name;
    int public_code; /* in mgsolve_operation */
    int transposes;  /* if so, the next two public codes are for the other values of mgs_transpose */
    mgs_array_form arrays[MGS_ROLES];
    mgs_matrices matrices;
    mgs_equation equation;
    int factoring_flops, column_flops; /* real, in units of n^3 / 3, and of n^2 for each column of b */
} mgs_operation_row;

// clang-format off
#define MGS_NO_ARRAY {MGS_ABSENT, MGS_NUMBERS, MGS_NO_AXIS, MGS_NO_AXIS}
#define MGS_SQUARE(direction) {direction, MGS_NUMBERS, MGS_N, MGS_N}
#define MGS_COLUMNS(direction) {direction, MGS_NUMBERS, MGS_N, MGS_NRHS}
#define MGS_ONE_STATUS {MGS_WRITTEN, MGS_INTEGERS, MGS_ONE, MGS_NO_AXIS}
/* Step k exchanged row k with row pivots[k] - 1, as in LAPACK. */
#define MGS_EXCHANGES(direction) {direction, MGS_INTEGERS, MGS_N, MGS_NO_AXIS}

MGS_INLINE const mgs_operation_row *mgs_operation_row_of(mgs_operation operation) {
    static const mgs_operation_row rows[MGS_OPERATIONS] = {
        {"solve", 0, 0,
         {MGS_SQUARE(MGS_READ), MGS_COLUMNS(MGS_READ), MGS_COLUMNS(MGS_WRITTEN), MGS_ONE_STATUS, MGS_NO_ARRAY},
         MGS_ANY_MATRICES, MGS_EQUALS_B, 2, 2},
        {"inverse", 1, 0,
         {MGS_SQUARE(MGS_READ), MGS_NO_ARRAY, MGS_SQUARE(MGS_WRITTEN), MGS_ONE_STATUS, MGS_NO_ARRAY},
         MGS_ANY_MATRICES, MGS_EQUALS_IDENTITY, 6, 0},
        /* x is the sign or phase, then log |det|. */
        {"logdet", 2, 0,
         {MGS_SQUARE(MGS_READ), MGS_NO_ARRAY, {MGS_WRITTEN, MGS_NUMBERS, MGS_TWO, MGS_NO_AXIS}, MGS_ONE_STATUS, MGS_NO_ARRAY},
         MGS_ANY_MATRICES, MGS_NO_EQUATION, 2, 0},
        /* x is L and U, as getrf leaves them. */
        {"factor", 3, 0,
         {MGS_SQUARE(MGS_READ), MGS_NO_ARRAY, MGS_SQUARE(MGS_WRITTEN), MGS_ONE_STATUS, MGS_EXCHANGES(MGS_WRITTEN)},
         MGS_ANY_MATRICES, MGS_NO_EQUATION, 2, 0},
        {"stored", 4, 1,
         {MGS_SQUARE(MGS_READ), MGS_COLUMNS(MGS_READ), MGS_COLUMNS(MGS_WRITTEN), MGS_ONE_STATUS, MGS_EXCHANGES(MGS_READ)},
         MGS_LU_FACTORS, MGS_NO_EQUATION, 0, 2},
    };
    return &rows[operation];
}
// clang-format on

MGS_INLINE const char *mgs_role_name(mgs_role role) {
    const char *const names[MGS_ROLES] = {"a", "b", "x", "status", "pivots"};
    return names[role];
}

MGS_INLINE const char *mgs_operation_name(mgs_operation operation) {
    return mgs_operation_row_of(operation)->name;
}

MGS_INLINE mgs_direction mgs_direction_of(mgs_operation operation, mgs_role role) {
    return mgs_operation_row_of(operation)->arrays[role].direction;
}

MGS_INLINE int mgs_operation_takes_rhs(mgs_operation operation) {
    return mgs_direction_of(operation, MGS_B) == MGS_READ;
}

/* No second attempt follows such an operation, since it no longer has A. */
MGS_INLINE int mgs_operation_reads_factors(mgs_operation operation) {
    return mgs_operation_row_of(operation)->matrices == MGS_LU_FACTORS;
}

MGS_INLINE int mgs_operation_has_residual(mgs_operation operation) {
    return mgs_operation_row_of(operation)->equation != MGS_NO_EQUATION;
}

/* Files hold a, b, x and the status, and nothing else. */
MGS_INLINE int mgs_operation_works_on_files(mgs_operation operation) {
    return mgs_direction_of(operation, MGS_PIVOTS) == MGS_ABSENT;
}

MGS_INLINE int mgs_problem_equals_identity(const mgs_problem *problem) {
    return mgs_operation_row_of(problem->operation)->equation == MGS_EQUALS_IDENTITY;
}

/* The right-hand sides that are solved for. */
MGS_INLINE int64_t mgs_problem_columns(const mgs_problem *problem) {
    return mgs_problem_equals_identity(problem) ? problem->n : problem->nrhs;
}

/* With n = 1, whether x is corrected from b times a reciprocal to the quotient itself. */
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
    return extent == MGS_NRHS ? problem->nrhs : extent == MGS_N ? problem->n : extent == MGS_TWO ? 2 : 1;
}

MGS_INLINE mgs_block mgs_block_of(const mgs_problem *problem, mgs_role role) {
    const mgs_array_form form = mgs_operation_row_of(problem->operation)->arrays[role];
    const int64_t rows = mgs_extent_of(problem, form.rows);
    const int64_t columns = form.direction == MGS_ABSENT ? 0 : mgs_extent_of(problem, form.columns);
    const int by_rows = problem->layout == MGS_ROW_MAJOR;
    const mgs_block block = {rows, columns, by_rows ? columns : 1, by_rows ? 1 : rows,
                             form.element == MGS_INTEGERS ? (int)sizeof(int32_t)
                                                          : mgs_dtype_bytes(problem->dtype)};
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
    return (mgs_dtype_is_complex(problem->dtype) ? 4 : 1) * n * n *
           (row->factoring_flops * n / 3 + row->column_flops * columns + 4 * columns * problem->refine);
}

#endif
