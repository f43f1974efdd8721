/* The solutions of a second attempt, from the inverse of the scaled matrix. */
#ifndef MGS_KERNELS_GUARD_SOLUTION_H
#define MGS_KERNELS_GUARD_SOLUTION_H

#include "kernels/guard/long_sum.h"
#include "kernels/guard/norms.h"
#include "kernels/guard/state.h"

/* All but the passes are powers of two. */
enum {
    RHS_EXPONENT = 300, /* of the scaled b's largest entry, which leaves most room for the small ones */
    TAME_INVERSE_BITS = IS_DOUBLE ? 40 : 16,
    TAME_SPREAD_BITS = 8,
    SETTLED_BITS = IS_DOUBLE ? 24 : 11, /* a correction this far under x is the last */
    NOISE_BITS = IS_DOUBLE ? 98 : 47,   /* by which the error of a wide sum is under its terms */
    MOST_PASSES = 24
};

/* The vectors that the pending steps no longer need. */
enum { SCALED_RHS, RESIDUAL, SCALED_X = 0 };

/* Whether the product of the inverse and b is right as it is. Otherwise it may cancel, or an error in a small
 * entry may count once the columns have their scale again. */
RETRY_STAGE int is_tame(const retry *s) {
    const table_share share = share_table(s);
    uint32_t wild = 0;
    FOR_OWN_ENTRIES(i, j, share, s->n) {
        wild |= wide_bits(matrix_at(s, i, j)) >= wide_bits_of_power(TAME_INVERSE_BITS);
        wild |= s->column_shift[i] - s->column_shift[j] > TAME_SPREAD_BITS;
    }
    return !team_max(s->threads, wild);
}

/* Scales one right-hand side, and starts from x = 0. Returns the power of two that x then lacks. */
RETRY_STAGE int load_rhs(const retry *s, const real *b, int64_t columns, int64_t column) {
    int largest = ZERO_EXPONENT;
    FOR_OWN(i, s->n, s) {
        const wide entry =
            b ? wide_read(b, mgs_place(s->layout, s->n, columns, i, column)) : wide_of(i == column, 0);
        set_vector(s, s->pending_columns, SCALED_RHS, i, entry);
        largest = larger_exponent(largest, wide_exponent(entry) + s->row_shift[i]);
    }
    const int shift = team_max_exponent(s, largest) - RHS_EXPONENT;
    FOR_OWN(i, s->n, s) {
        const wide entry =
            wide_scaled(vector_at(s, s->pending_columns, SCALED_RHS, i), s->row_shift[i] - shift);
        set_vector(s, s->pending_columns, SCALED_RHS, i, entry);
        set_vector(s, s->pending_columns, RESIDUAL, i, entry);
        set_vector(s, s->pending_rows, SCALED_X, i, wide_of(0, 0));
    }
    team_sync(s->threads);
    return shift;
}

/* Adds the inverse times the residual to x. True if that changed x little, as the caller will see it, and
 * no larger change can have been lost to cancellation. */
RETRY_STAGE int correct(const retry *s) {
    int largest_change = ZERO_EXPONENT, largest_entry = ZERO_EXPONENT;
    FOR_OWN(j, s->n, s) {
        wide change = wide_of(0, 0); /* negated */
        double terms = 0;
        for (int k = 0; k < s->n; k++) {
            const wide inverse = matrix_at(s, s->pivot_row[j], k);
            const wide residual = vector_at(s, s->pending_columns, RESIDUAL, s->pivot_row[k]);
            change = wide_minus_product(change, inverse, residual);
            terms = fma(wide_absolute(inverse), wide_absolute(residual), terms);
        }
        const int doubt =
            larger_exponent(wide_exponent(change), wide_exponent(wide_of(terms, 0)) - NOISE_BITS);
        const wide entry =
            wide_minus_product(vector_at(s, s->pending_rows, SCALED_X, j), wide_of(1, 0), change);
        set_vector(s, s->pending_rows, SCALED_X, j, entry);
        largest_change = larger_exponent(largest_change, doubt + s->column_shift[j]);
        largest_entry = larger_exponent(largest_entry, wide_exponent(entry) + s->column_shift[j]);
    }
    largest_change = team_max_exponent(s, largest_change);
    return largest_change < team_max_exponent(s, largest_entry) - SETTLED_BITS ||
           largest_change < ZERO_EXPONENT / 2;
}

/* An entry of x that is zero or tiny here may be the largest once the columns have their scale again. Only a
 * sum of more than x's own precision shows its error. */
RETRY_STAGE void find_residual(const retry *s) {
    FOR_OWN(i, s->n, s) {
        long_sum residual = long_sum_of(vector_at(s, s->pending_columns, SCALED_RHS, i));
        RETRY_LOOP
        for (int j = 0; j < s->n; j++)
            long_sum_subtract(&residual, scaled_input_at(s, i, j),
                              vector_at(s, s->pending_rows, SCALED_X, j));
        set_vector(s, s->pending_columns, RESIDUAL, i, long_sum_rounded(&residual));
    }
    team_sync(s->threads);
}

/* Returns a status. */
RETRY_STAGE int32_t write_inverse(const retry *s, real *x) {
    const table_share share = share_table(s);
    int largest = 0;
    FOR_OWN_ENTRIES(j, i, share, s->n) {
        const wide entry = wide_scaled(matrix_at(s, s->pivot_row[j], s->pivot_column[i]),
                                       s->column_shift[j] + s->row_shift[i]);
        largest = larger_exponent(
            largest, wide_exponent(wide_write(x, mgs_place(s->layout, s->n, s->n, j, i), entry)));
    }
    return team_max_exponent(s, largest) < NONFINITE_EXPONENT ? MGS_STATUS_SOLVED : MGS_STATUS_NONFINITE;
}

/* A null `b` is the identity. With a null `x` the solutions go only into `norm`. Returns a status, which is
 * "inaccurate" if refinement did not settle. */
RETRY_STAGE int32_t write_solutions(const retry *s, const real *b, int64_t columns, real *x, one_norm *norm) {
    const int tame = is_tame(s);
    if (tame && !b && x)
        return write_inverse(s, x);
    if (tame && !b && columns > 0) {
        *norm = norm_of(s, 1);
        return MGS_STATUS_SOLVED;
    }
    int largest = 0, all_settled = 1;
    RETRY_LOOP
    for (int64_t column = 0; column < columns; column++) {
        const int shift = load_rhs(s, b, columns, column);
        RETRY_LOOP
        for (int pass = 1; !correct(s) && !tame; pass++) {
            if (pass == MOST_PASSES) {
                all_settled = 0;
                break;
            }
            find_residual(s);
        }
        if (!x) {
            add_inverse_column(s, SCALED_X, shift, norm);
            continue;
        }
        FOR_OWN(j, s->n, s) {
            const wide entry =
                wide_scaled(vector_at(s, s->pending_rows, SCALED_X, j), s->column_shift[j] + shift);
            const wide written = wide_write(x, mgs_place(s->layout, s->n, columns, j, column), entry);
            largest = larger_exponent(largest, wide_exponent(written));
        }
    }
    if (team_max_exponent(s, largest) >= NONFINITE_EXPONENT)
        return MGS_STATUS_NONFINITE;
    return all_settled ? MGS_STATUS_SOLVED : MGS_STATUS_INACCURATE;
}

#endif
