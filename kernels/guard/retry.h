/* The second attempt of docs/numerics.md, for one system that failed the screen. This one source is compiled
 * as C for the CPU and as CUDA C++ for the GPU, which gives both the same bits. state.h says what the
 * includer defines. */
#ifndef MGS_KERNELS_GUARD_RETRY_H
#define MGS_KERNELS_GUARD_RETRY_H

#include "kernels/guard/inversion.h"
#include "kernels/guard/least_squares.h"
#include "kernels/guard/scaling.h"
#include "kernels/guard/screen.h"
#include "kernels/guard/solution.h"

/* The row, counted from 0, that LAPACK would exchange with row k to bring the pivot rows into their order. */
WIDE_INLINE int exchange_of(const retry *s, int k) {
    int row = s->pivot_row[k];
    while (row < k)
        row = s->pivot_row[row];
    return row;
}

RETRY_STAGE void order_factors(const retry *s, real *factors, int32_t *pivots) {
    FOR_OWN(k, s->n, s) {
        pivots[k] = exchange_of(s, k) + 1;
    }
    team_sync(s->threads);
    FOR_OWN(j, s->n, s) {
        for (int k = 0; k < s->n; k++) {
            const int64_t upper = mgs_place(s->layout, s->n, s->n, k, j);
            const int64_t lower = mgs_place(s->layout, s->n, s->n, pivots[k] - 1, j);
            const wide displaced = wide_read(factors, upper);
            wide_write(factors, upper, wide_read(factors, lower));
            wide_write(factors, lower, displaced);
        }
    }
}

/* For one thread. */
RETRY_STAGE void write_determinant(const retry *s, mgs_operation operation, mgs_determinant determinant,
                                   real *x) {
    int exchanges = 0;
    for (int k = 0; k < s->n; k++) {
        exchanges += exchange_of(s, k) != k;
        determinant.exponent -= s->row_shift[k] + s->column_shift[k];
    }
    if (operation == MGS_OPERATION_DET) {
        const mgs_determinant value = mgs_determinant_value(determinant, exchanges);
        wide_write(x, 0, wide_of(value.re, value.im));
        return;
    }
    const mgs_logdet result = mgs_determinant_finish(determinant, exchanges, IS_COMPLEX);
    wide_write(x, 0, wide_of(result.sign_re, result.sign_im));
    wide_write(x, 1, wide_of(result.log, 0));
}

WIDE_INLINE int writes_factors(mgs_operation operation) {
    return operation == MGS_OPERATION_LU_FACTOR || operation == MGS_OPERATION_CHOLESKY_FACTOR;
}

/* What stands in for a result that does not exist. */
RETRY_STAGE void write_flagged(const retry *s, mgs_operation operation, int32_t status, int64_t entries,
                               real *x, int32_t *pivots) {
    team_sync(s->threads);
    RETRY_LOOP
    for (int64_t entry = team_rank(s->threads); entry < entries; entry += team_size(s->threads)) {
        if (operation == MGS_OPERATION_RCOND)
            x[entry] = status > 0 ? 0 : quiet_nan();
        else if (status > 0 && mgs_operation_multiplies_pivots(operation))
            wide_write(x, entry, wide_of(entry == 0 ? 0 : -HUGE_VAL, 0));
        else if (status > 0 && writes_factors(operation) && (int)entry % (s->n + 1) == 0)
            wide_write(x, entry, wide_of((int)entry / (s->n + 1) + 1 != status, 0));
        else
            write_nan(x, entry);
    }
    FOR_OWN(k, pivots ? s->n : 0, s) {
        pivots[k] = k + 1;
    }
}

/* Factors are used in the problem's precision, so their status says what a solve with them can achieve. */
WIDE_INLINE int factors_lose_promise(const retry *s, double condition, uint32_t growth) {
    const double largest = power_of_two((int)(growth / OCTAVE) - 1023);
    return condition * largest >= s->n * power_of_two(PRECISION_BITS - PROMISED_BITS);
}

/* Whether rounding in the largest column could swamp an entry of x, in the caller's units and for some b. */
RETRY_STAGE int columns_lose_promise(const retry *s) {
    const table_share share = share_table(s);
    int largest = ZERO_EXPONENT, least_shift = ZERO_EXPONENT; /* negated */
    FOR_OWN_ENTRIES(j, k, share, s->n) {
        largest =
            larger_exponent(largest, wide_exponent(matrix_at(s, s->pivot_row[j], k)) + s->column_shift[j]);
        least_shift = larger_exponent(least_shift, -s->column_shift[j]);
    }
    largest = team_max_exponent(s, largest);
    const int limit = mgs_factors_limit(s->n, IS_DOUBLE);
    const int row_sum_bits =
        mgs_factors_limit(0, IS_DOUBLE) - limit; /* a row's sum exceeds its largest entry */
    return largest + team_max_exponent(s, least_shift) + row_sum_bits >= limit;
}

/* Returns the status, and in `written` whether the results are there. */
RETRY_STAGE int32_t attempt(const retry *s, const mgs_problem *problem, const real *b, real *x,
                            int32_t *pivots, int *written) {
    if (!is_finite_array(s, b, problem->nrhs * s->n))
        return MGS_STATUS_NONFINITE;
    const int32_t scaling = s->is_definite ? find_definite_scaling(s) : find_scaling(s);
    if (scaling != MGS_STATUS_SOLVED)
        return scaling;
    const int multiplies = mgs_operation_multiplies_pivots(problem->operation) ||
                           problem->operation == MGS_OPERATION_CHOLESKY_LOGDET;
    const elimination found = invert(s, writes_factors(problem->operation) ? x : NULL, multiplies);
    if (found.status != MGS_STATUS_SOLVED)
        return found.status;

    /* Growth spoils the inverse as it spoils the factors, so the condition says nothing then. */
    const int grown = pivots && found.growth >= wide_bits_of_power(SOUND_GROWTH_BITS);
    const double condition = condition_of(s);
    if (!grown && !(condition < power_of_two(SINGULAR_BITS)))
        return found.weakest_column + 1;
    int32_t status =
        condition < power_of_two(PRECISION_BITS) ? MGS_STATUS_SOLVED : MGS_STATUS_NEARLY_SINGULAR;

    if (writes_factors(problem->operation)) {
        if (pivots)
            order_factors(s, x, pivots);
        if (team_max(s->threads, found.damaged) || grown)
            status = MGS_STATUS_INACCURATE;
        else if (factors_lose_promise(s, condition, found.growth) || columns_lose_promise(s))
            status = MGS_STATUS_NEARLY_SINGULAR;
    } else if (multiplies) {
        if (team_rank(s->threads) == 0)
            write_determinant(s, problem->operation, found.determinant, x);
    } else {
        const int is_rcond = problem->operation == MGS_OPERATION_RCOND;
        one_norm norm = {0, ZERO_EXPONENT};
        const int32_t solved =
            write_solutions(s, b, mgs_problem_columns(problem), is_rcond ? NULL : x, &norm);
        if (solved == MGS_STATUS_INACCURATE && status == MGS_STATUS_NEARLY_SINGULAR)
            return found.weakest_column + 1;
        if (is_rcond)
            write_rcond(s, norm, x);
        status = solved == MGS_STATUS_SOLVED ? status : solved;
    }
    *written = status != MGS_STATUS_NONFINITE;
    return status;
}

/* Writes all results of a system, its status included. `matrix` and `vectors` are the memory of workspace.h,
 * which the team may use again as soon as this returns. */
RETRY_STAGE void retry_system(team *threads, const mgs_batch *batch, int64_t system, void *matrix,
                              void *vectors) {
    const mgs_problem *problem = &batch->problem;
    const retry s = retry_open(threads, batch, system, matrix, vectors);
    if (mgs_factorization_of(problem) == MGS_QR) {
        retry_least_squares(&s, batch, system);
        return;
    }
    const mgs_block result = mgs_block_of(problem, MGS_X);
    const int64_t entries = result.rows * result.columns, start = mgs_start_of(batch, MGS_X, system, entries);
    const real *b = problem->nrhs > 0 ? (const real *)batch->b + start * PARTS : NULL;
    real *x = entries > 0 ? (real *)((char *)batch->x + start * result.entry_bytes) : NULL;
    int32_t *pivots = problem->operation == MGS_OPERATION_LU_FACTOR
                          ? batch->pivots + mgs_start_of(batch, MGS_PIVOTS, system, s.n)
                          : NULL;
    int written = 0;
    const int32_t status = attempt(&s, problem, b, x, pivots, &written);
    if (!written)
        write_flagged(&s, problem->operation, status, entries, x, pivots);
    if (team_rank(threads) == 0)
        *mgs_status_of(batch, system) = status;
    team_sync(threads);
}

#endif
