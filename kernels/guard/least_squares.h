/* The second attempt for least squares: the same reflections in twice the precision, on columns that are
 * scaled by powers of two. The matrix holds R and then a chunk of rows. Beside R come a few right-hand sides
 * at a time, and later the probe. */
#ifndef MGS_KERNELS_GUARD_LEAST_SQUARES_H
#define MGS_KERNELS_GUARD_LEAST_SQUARES_H

#include "kernels/guard/state.h"
#include "kernels/qr.h"

enum {
    QR_COLUMNS = MGS_RETRY_QR_ROWS - 1, /* of b in one pass */
    QR_NOISE_BITS =
        IS_DOUBLE ? 98 : 47, /* by which the errors of a pass are under the sizes of its columns */
    QR_LEAST_SQUARE_BITS = 800
};

/* The vectors of pending steps hold these for each column. */
enum { QR_DOTS, QR_SQUARES };

typedef struct qr_pass {
    const mgs_batch *batch;
    int64_t system, first; /* its first column of b */
    int m, width;          /* of [A | b] */
    double damping;
} qr_pass;

WIDE_INLINE wide qr_input(const retry *s, const qr_pass *pass, int i, int j) {
    const int64_t nrhs = pass->batch->problem.nrhs;
    return j < s->n ? wide_read(s->a, mgs_place(s->layout, pass->m, s->n, i, j))
                    : wide_read((const real *)pass->batch->b,
                                pass->system * pass->m * nrhs +
                                    mgs_place(s->layout, pass->m, nrhs, i, pass->first + j - s->n));
}

/* Scales each column, damping included, to a largest entry of 1 to 2, and starts R. False for NaN or Inf. */
RETRY_STAGE int qr_start(const retry *s, const qr_pass *pass) {
    const wide damping = wide_of(pass->damping, 0);
    int overall = 0;
    FOR_OWN(j, pass->width, s) {
        int largest = j < s->n ? wide_exponent(damping) : (int)ZERO_EXPONENT;
        RETRY_OVERLAP
        for (int i = 0; i < pass->m; i++)
            largest = larger_exponent(largest, wide_exponent(qr_input(s, pass, i, j)));
        overall = larger_exponent(overall, largest);
        s->column_shift[j] = largest == ZERO_EXPONENT ? 0 : -largest;
        const wide diagonal = wide_scaled(damping, s->column_shift[j]);
        RETRY_LOOP
        for (int k = 0; k < s->n; k++)
            set_matrix(s, k, j,
                       k == j && wide_exponent(diagonal) > -QR_LEAST_SQUARE_BITS / 2 ? diagonal
                                                                                     : wide_of(0, 0));
        set_vector(s, s->pending_columns, QR_SQUARES, j, wide_of(0, 0));
    }
    return team_max_exponent(s, overall) < NONFINITE_EXPONENT;
}

/* `sum` minus the dot product of two of the chunk's columns. */
WIDE_INLINE wide qr_minus_dot(const retry *s, wide sum, int rows, int k, int j) {
    RETRY_OVERLAP
    for (int i = s->n; i < s->n + rows; i++)
        sum = wide_minus_product(sum, wide_conjugate(matrix_at(s, i, k)), matrix_at(s, i, j));
    return sum;
}

/* Step k for one chunk. Ends with a barrier. */
RETRY_STAGE void qr_reflect(const retry *s, int width, int rows, int k) {
    const wide zero = wide_of(0, 0);
    const wide_real before = matrix_at(s, k, k).part[0], minus_one = wide_real_of(-1);
    FOR_OWN(j, width, s) {
        if (j >= k)
            set_vector(s, s->pending_columns, QR_DOTS, j, qr_minus_dot(s, zero, rows, k, j));
    }
    team_sync(s->threads);
    const wide_real square = wide_real_negated(
        wide_real_minus_product(vector_at(s, s->pending_columns, QR_DOTS, k).part[0], before, before));
    if (before.high != 0 || square.high >= power_of_two(-QR_LEAST_SQUARE_BITS)) {
        wide after = zero;
        after.part[0] = wide_real_root(square);
        const wide_real over_after = wide_real_reciprocal(after.part[0]);
        const wide_real over_sum =
            wide_real_reciprocal(wide_real_minus_product(before, minus_one, after.part[0]));
        FOR_OWN(j, width, s) {
            if (j <= k) {
                if (j == k)
                    set_matrix(s, k, k, after);
                continue;
            }
            const wide old = matrix_at(s, k, j);
            const wide top = wide_minus_scaled(
                zero, over_after,
                wide_minus_scaled(vector_at(s, s->pending_columns, QR_DOTS, j), before, old));
            const wide factor =
                wide_minus_scaled(zero, wide_real_negated(over_sum), wide_minus_scaled(top, minus_one, old));
            set_matrix(s, k, j, top);
            RETRY_OVERLAP
            for (int i = s->n; i < s->n + rows; i++)
                set_matrix(s, i, j, wide_minus_product(matrix_at(s, i, j), matrix_at(s, i, k), factor));
        }
    }
    team_sync(s->threads);
}

RETRY_STAGE void qr_factor(const retry *s, const qr_pass *pass) {
    RETRY_LOOP
    for (int top = 0; top < pass->m; top += MGS_RETRY_QR_ROWS) {
        const int rows = pass->m - top < MGS_RETRY_QR_ROWS ? pass->m - top : (int)MGS_RETRY_QR_ROWS;
        FOR_OWN(j, pass->width, s) {
            RETRY_OVERLAP
            for (int i = 0; i < rows; i++)
                set_matrix(s, s->n + i, j, wide_scaled(qr_input(s, pass, top + i, j), s->column_shift[j]));
        }
        team_sync(s->threads);
        RETRY_LOOP
        for (int k = 0; k < s->n; k++)
            qr_reflect(s, pass->width, rows, k);
        FOR_OWN(j, pass->width, s) {
            if (j >= s->n)
                set_vector(s, s->pending_columns, QR_SQUARES, j,
                           qr_minus_dot(s, vector_at(s, s->pending_columns, QR_SQUARES, j), rows, j, j));
        }
    }
}

/* Keeps the exponent of each column of R in `distance`. Returns the first column that is noise beside those
 * before it, counted from 1, or 0; and in `weakest` the nearest to that. */
RETRY_STAGE int32_t qr_measure_columns(const retry *s, int32_t *weakest) {
    uint32_t first = 0, worst = 0;
    FOR_OWN(j, s->n, s) {
        int largest = 0;
        RETRY_LOOP
        for (int k = 0; k <= j; k++)
            largest = larger_exponent(largest, wide_exponent(matrix_at(s, k, j)));
        s->distance[j] = largest;
        const int lost = largest - wide_exponent(matrix_at(s, j, j));
        first = larger_bits(first, lost > SINGULAR_BITS ? (uint32_t)(s->n - j) : 0);
        worst = larger_bits(worst, (uint32_t)(lost > SINGULAR_BITS ? 0 : lost) * MGS_MAX_N + (uint32_t)j);
    }
    *weakest = (int32_t)(team_max(s->threads, worst) % MGS_MAX_N) + 1;
    first = team_max(s->threads, first);
    return first ? s->n + 1 - (int32_t)first : 0;
}

/* Solves for the right-hand sides and, after them, the probe. `row_shift` gets the exponent of each one's
 * largest entry in the columns' units, and `parent` that of its weight. Ends with a barrier. */
RETRY_STAGE void qr_substitute(const retry *s, int width) {
    FOR_OWN(j, width + 1, s) {
        int size = ZERO_EXPONENT, weight = ZERO_EXPONENT;
        RETRY_LOOP
        for (int i = s->n - 1; i >= 0 && j >= s->n; i--) {
            const uint32_t pattern = mgs_probe_pattern(i, 0);
            wide y = j < width ? matrix_at(s, i, j)
                               : wide_of((pattern >> 31 ? -1 : 1) * (1 + (pattern & 0x7fffffU) * 0x1p-23), 0);
            RETRY_LOOP
            for (int k = s->n - 1; k > i; k--)
                y = wide_minus_product(y, matrix_at(s, i, k), matrix_at(s, k, j));
            y = wide_minus_scaled(wide_of(0, 0),
                                  wide_real_negated(wide_real_reciprocal(matrix_at(s, i, i).part[0])), y);
            set_matrix(s, i, j, y);
            size = larger_exponent(size, wide_exponent(y) + s->column_shift[i]);
            weight = larger_exponent(weight, wide_exponent(y) + s->distance[i]);
        }
        s->row_shift[j] = size;
        s->parent[j] = weight;
    }
    team_sync(s->threads);
}

enum { QR_IN_DOUBT = 1, QR_OVERFLOWS }; /* the worse has the larger number */

/* Writes one column's results, and estimates their error as the screen does. */
RETRY_STAGE uint32_t qr_write_column(const retry *s, const qr_pass *pass, int j) {
    const mgs_batch *batch = pass->batch;
    const int64_t nrhs = batch->problem.nrhs, column = pass->first + j - s->n;
    const wide norm = wide_of(sqrt(0 - vector_at(s, s->pending_columns, QR_SQUARES, j).part[0].high), 0);
    int largest = 0, largest_column = ZERO_EXPONENT;
    RETRY_LOOP
    for (int i = 0; i < s->n; i++) {
        const wide entry = wide_scaled(matrix_at(s, i, j), s->column_shift[i] - s->column_shift[j]);
        largest = larger_exponent(
            largest, wide_exponent(wide_write(
                         (real *)batch->x,
                         pass->system * s->n * nrhs + mgs_place(s->layout, s->n, nrhs, i, column), entry)));
        largest_column = larger_exponent(largest_column, s->distance[i] - s->column_shift[i]);
    }
    if (mgs_problem_has(&batch->problem, MGS_RESIDUAL_NORMS)) {
        const real written = (real)wide_scaled(norm, -s->column_shift[j]).part[0].high;
        ((real *)batch->residual_norms)[pass->system * nrhs + column] = written;
        largest = larger_exponent(largest, wide_exponent(wide_of(written, 0)));
    }
    if (largest >= NONFINITE_EXPONENT)
        return QR_OVERFLOWS;
    const int residual = wide_exponent(norm),
              errors = larger_exponent(s->parent[j], s->parent[pass->width] + residual);
    const int size = larger_exponent(s->row_shift[j], residual - largest_column);
    return errors > ZERO_EXPONENT / 2 &&
                   errors + s->row_shift[pass->width] - QR_NOISE_BITS > size - PROMISED_BITS
               ? QR_IN_DOUBT
               : 0;
}

RETRY_STAGE int32_t qr_attempt(const retry *s, const mgs_batch *batch, int64_t system) {
    const int64_t nrhs = batch->problem.nrhs;
    qr_pass pass = {batch, system, 0, batch->problem.m, 0, mgs_qr_damping(batch, system, IS_DOUBLE)};
    if (nrhs > 0 &&
        !is_finite_array(s, (const real *)batch->b + system * pass.m * nrhs * PARTS, pass.m * nrhs))
        return MGS_STATUS_NONFINITE;
    uint32_t worst = 0;
    int32_t weakest = 0;
    int condition = 0;
    RETRY_LOOP
    do {
        pass.width = s->n + (nrhs - pass.first < QR_COLUMNS ? (int)(nrhs - pass.first) : (int)QR_COLUMNS);
        if (!qr_start(s, &pass))
            return MGS_STATUS_NONFINITE;
        qr_factor(s, &pass);
        const int32_t dependent = qr_measure_columns(s, &weakest);
        if (dependent)
            return dependent;
        qr_substitute(s, pass.width);
        condition = s->parent[pass.width];
        if (condition >= SINGULAR_BITS)
            return weakest;
        FOR_OWN(j, pass.width, s) {
            if (j >= s->n)
                worst = larger_bits(worst, qr_write_column(s, &pass, j));
        }
        worst = team_max(s->threads, worst);
        pass.first += QR_COLUMNS;
    } while (pass.first < nrhs);
    if (worst == QR_OVERFLOWS)
        return MGS_STATUS_NONFINITE;
    if (condition >= PRECISION_BITS)
        return worst ? weakest : (int32_t)MGS_STATUS_NEARLY_SINGULAR;
    return worst ? MGS_STATUS_INACCURATE : MGS_STATUS_SOLVED;
}

RETRY_STAGE void retry_least_squares(const retry *s, const mgs_batch *batch, int64_t system) {
    const int64_t nrhs = batch->problem.nrhs;
    const int32_t status = qr_attempt(s, batch, system);
    const int is_flagged = status > 0 || status == MGS_STATUS_NONFINITE;
    team_sync(s->threads);
    RETRY_LOOP
    for (int64_t entry = team_rank(s->threads); entry < s->n * nrhs && is_flagged;
         entry += team_size(s->threads)) {
        write_nan((real *)batch->x, system * s->n * nrhs + entry);
        if (entry < nrhs && mgs_problem_has(&batch->problem, MGS_RESIDUAL_NORMS))
            ((real *)batch->residual_norms)[system * nrhs + entry] = quiet_nan();
    }
    if (team_rank(s->threads) == 0)
        batch->status[system] = status;
    team_sync(s->threads);
}

#endif
