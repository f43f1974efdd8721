/* What the stages of a second attempt share. A team of threads works on one system, and the includer defines
 * it:
 *
 *     team                        a type
 *     team_rank, team_size        of the calling thread, and of all
 *     team_sync(t)                a barrier that also orders memory
 *     team_max(t, value)          the largest of the team's 32-bit values; it is a barrier too
 *
 * Each sum is made by one thread in a fixed order, so no result depends on the size of the team. */
#ifndef MGS_KERNELS_GUARD_STATE_H
#define MGS_KERNELS_GUARD_STATE_H

#include "kernels/guard/wide.h"
#include "kernels/guard/workspace.h"

#ifdef __CUDACC__
#define RETRY_STAGE static __device__ __forceinline__
#define RETRY_LOOP _Pragma("unroll 1")
#define RETRY_OVERLAP _Pragma("unroll 4") /* so that loads do not wait for each other */
#else
#define RETRY_STAGE static
#define RETRY_LOOP
#define RETRY_OVERLAP
#endif

// NOLINTBEGIN(bugprone-macro-parentheses): it names a variable
/* Shares the indices below `count` among the team. A thread always gets the same ones. */
#define FOR_OWN(index, count, s)                                                                             \
    RETRY_LOOP for (int index = team_rank((s)->threads); index < (count); index += team_size((s)->threads))
// NOLINTEND(bugprone-macro-parentheses)

enum { NO_INDEX = -1 };

/* Powers of two. */
enum {
    PRECISION_BITS = IS_DOUBLE ? 52 : 23,
    PROMISED_BITS = IS_DOUBLE ? 20 : 7,
    SINGULAR_BITS = IS_DOUBLE ? 80 : 40, /* a pivot this far under 1, or a condition this large, is noise */
    SOUND_GROWTH_BITS = IS_DOUBLE ? 24 : 10
};

typedef struct retry {
    team *threads;
    int n, rows, stride;
    mgs_layout layout;
    int is_definite;
    mgs_triangle triangle;
    const real *a, *gamma; /* the second is null without a shift */

    double *matrix;
    double *pending_columns, *pending_rows; /* vectors of `rows` wide numbers */

    int32_t *row_shift, *column_shift; /* A is scaled by two to the power of their sum */
    int32_t *matched_row;              /* of each column: where the scaling leaves an entry of 1 to 2 */
    int32_t *pivot_row, *pivot_column; /* of each column, and of each row; NO_INDEX until it is used */
    int32_t *distance, *parent;        /* of each row, in the search for a matching */
} retry;

RETRY_STAGE retry retry_open(team *threads, const mgs_batch *batch, int64_t system, void *matrix,
                             void *vectors) {
    const int n = batch->problem.n, order = mgs_retry_order(&batch->problem), rows = mgs_retry_rows(order);
    const int pending = mgs_retry_depth(batch->problem.dtype, order) * PLANES * rows;
    retry s;
    s.threads = threads;
    s.n = n;
    s.rows = rows;
    s.stride = mgs_retry_stride(order);
    s.layout = batch->problem.layout;
    s.is_definite = mgs_problem_is_definite(&batch->problem);
    s.triangle = batch->problem.triangle;
    s.a = (const real *)batch->a +
          mgs_start_of(batch, MGS_A, system, (int64_t)mgs_problem_rows(&batch->problem) * n) * PARTS;
    s.gamma = mgs_problem_has(&batch->problem, MGS_GAMMA)
                  ? (const real *)batch->gamma + mgs_start_of(batch, MGS_GAMMA, system, 1) * PARTS
                  : NULL;
    s.matrix = (double *)matrix;
    s.pending_columns = (double *)vectors;
    s.pending_rows = s.pending_columns + pending;
    s.row_shift = (int32_t *)(s.pending_rows + pending);
    s.column_shift = s.row_shift + rows;
    s.matched_row = s.column_shift + rows;
    s.pivot_row = s.matched_row + rows;
    s.pivot_column = s.pivot_row + rows;
    s.distance = s.pivot_column + rows;
    s.parent = s.distance + rows;
    return s;
}

WIDE_INLINE uint32_t larger_bits(uint32_t a, uint32_t b) {
    return a > b ? a : b;
}

WIDE_INLINE int larger_exponent(int a, int b) {
    return a > b ? a : b;
}

WIDE_INLINE int team_max_exponent(const retry *s, int exponent) {
    return (int)team_max(s->threads, (uint32_t)(exponent - 2 * ZERO_EXPONENT)) + 2 * ZERO_EXPONENT;
}

RETRY_STAGE int is_finite_array(const retry *s, const real *array, int64_t entries) {
    int largest = 0;
    RETRY_LOOP
    for (int64_t entry = team_rank(s->threads); entry < entries; entry += team_size(s->threads))
        largest = larger_exponent(largest, wide_exponent(wide_read(array, entry)));
    return team_max_exponent(s, largest) < NONFINITE_EXPONENT;
}

WIDE_INLINE real fused_real(real a, real b, real c) {
#if IS_DOUBLE
    return fma(a, b, c);
#else
    return fmaf(a, b, c);
#endif
}

/* The entry of I - gamma A, rounded as the first attempt rounds it. */
WIDE_INLINE wide shifted_at(const retry *s, int i, int j) {
    const real *a = s->a + mgs_place(s->layout, s->n, s->n, i, j) * PARTS, *gamma = s->gamma;
    const real re = fused_real(-gamma[0], a[0], (real)(i == j));
    if (!IS_COMPLEX)
        return wide_of(re, 0);
    return wide_of(fused_real(gamma[IS_COMPLEX], a[IS_COMPLEX], re),
                   fused_real(-gamma[IS_COMPLEX], a[0], fused_real(-gamma[0], a[IS_COMPLEX], 0)));
}

/* The entry of the matrix that the caller means. */
WIDE_INLINE wide input_at(const retry *s, int i, int j) {
    if (s->gamma)
        return shifted_at(s, i, j);
    const int mirrored = s->is_definite && mgs_is_mirrored(s->triangle, i, j);
    wide entry = wide_read(s->a, (s->layout == MGS_ROW_MAJOR) != mirrored ? i * s->n + j : j * s->n + i);
    if (IS_COMPLEX && s->is_definite && (mirrored || i == j))
        entry.part[IS_COMPLEX] = wide_real_of(mirrored ? -entry.part[IS_COMPLEX].high : 0);
    return entry;
}

WIDE_INLINE wide scaled_input_at(const retry *s, int i, int j) {
    const int shift = s->row_shift[i] + s->column_shift[j];
    if (IS_DOUBLE)
        return wide_scaled(input_at(s, i, j), shift);
    /* Without a branch: only a zero is shifted up this far, and whatever is shifted down this far is
     * negligible. */
    return wide_times_power(input_at(s, i, j), shift > 1000 ? 1000 : shift < -1000 ? -1000 : shift);
}

WIDE_INLINE wide matrix_at(const retry *s, int i, int j) {
    return wide_load(s->matrix + (i * s->stride + j), s->rows * s->stride);
}

WIDE_INLINE void set_matrix(const retry *s, int i, int j, wide value) {
    wide_store(s->matrix + (i * s->stride + j), s->rows * s->stride, value);
}

/* Entry i of one of the vectors that begin at `vectors`. */
WIDE_INLINE wide vector_at(const retry *s, const double *vectors, int which, int i) {
    return wide_load(vectors + (which * PLANES * s->rows + i), s->rows);
}

WIDE_INLINE void set_vector(const retry *s, double *vectors, int which, int i, wide value) {
    wide_store(vectors + (which * PLANES * s->rows + i), s->rows, value);
}

/* A thread's part of a table: every `row_step`th row from `row` on, and likewise the columns. */
typedef struct table_share {
    int row, row_step, column, column_step;
} table_share;

WIDE_INLINE table_share share_table(const retry *s) {
    const int rank = team_rank(s->threads), size = team_size(s->threads);
    const int across = size < 32 ? size : 32; /* the lanes of a warp */
    const table_share share = {rank / 32, (size + 31) / 32, rank % 32, across};
    return share;
}

// NOLINTBEGIN(bugprone-macro-parentheses): they name variables
#define FOR_OWN_ENTRIES(i, j, share, n)                                                                      \
    RETRY_LOOP for (int i = (share).row; i < (n); i += (share).row_step)                                     \
        RETRY_LOOP for (int j = (share).column; j < (n); j += (share).column_step)
// NOLINTEND(bugprone-macro-parentheses)

#endif
