/* The two norms behind a second attempt's rcond. They keep their exponents apart, so neither can overflow. */
#ifndef MGS_KERNELS_GUARD_NORMS_H
#define MGS_KERNELS_GUARD_NORMS_H

#include "kernels/guard/state.h"
#include "kernels/modulus.h"

/* fraction 2^exponent, with a fraction in [1, 2). Only the first thread of a team knows it. */
typedef struct one_norm {
    double fraction;
    int exponent;
} one_norm;

WIDE_INLINE double wide_modulus(wide a) {
    const double re = fabs(a.part[0].high), im = IS_COMPLEX ? fabs(a.part[IS_COMPLEX].high) : 0;
    const double large = re > im ? re : im, small = re > im ? im : re;
    const double blend = fma((double)MGS_MODULUS_OF_SMALLER, small, (double)MGS_MODULUS_OF_LARGER * large);
    return blend > large ? blend : large;
}

/* Raises the norm to sum 2^shift. */
WIDE_INLINE void raise_norm(one_norm *norm, double sum, int shift) {
    const int own = wide_exponent(wide_of(sum, 0));
    const one_norm other = {wide_scaled(wide_of(sum, 0), -own).part[0].high, own + shift};
    if (other.exponent > norm->exponent ||
        (other.exponent == norm->exponent && other.fraction > norm->fraction))
        *norm = other;
}

/* Takes in a column of the inverse, which is `scaled_x` without the columns' scales and 2^shift. A barrier
 * must come before that vector changes. */
RETRY_STAGE void add_inverse_column(const retry *s, int scaled_x, int shift, one_norm *norm) {
    int largest = ZERO_EXPONENT;
    FOR_OWN(j, s->n, s) {
        largest = larger_exponent(largest, wide_exponent(vector_at(s, s->pending_rows, scaled_x, j)) +
                                               s->column_shift[j]);
    }
    largest = team_max_exponent(s, largest);
    if (team_rank(s->threads) > 0)
        return;
    double sum = 0;
    RETRY_LOOP
    for (int j = 0; j < s->n; j++)
        sum += wide_modulus(
            wide_scaled(vector_at(s, s->pending_rows, scaled_x, j), s->column_shift[j] - largest));
    raise_norm(norm, sum, largest + shift);
}

/* Entry (i, j) of A, or of the scaled inverse. */
WIDE_INLINE wide norms_entry(const retry *s, int of_inverse, int i, int j) {
    return of_inverse ? matrix_at(s, s->pivot_row[i], s->pivot_column[j]) : input_at(s, i, j);
}

/* Of A, or of an inverse that needs no refinement. Ends with a barrier. */
RETRY_STAGE one_norm norm_of(const retry *s, int of_inverse) {
    FOR_OWN(j, s->n, s) {
        int largest = ZERO_EXPONENT;
        double sum = 0;
        RETRY_LOOP
        for (int i = 0; i < s->n; i++)
            largest = larger_exponent(largest, wide_exponent(norms_entry(s, of_inverse, i, j)) +
                                                   (of_inverse ? s->column_shift[i] : 0));
        RETRY_LOOP
        for (int i = 0; i < s->n; i++)
            sum += wide_modulus(wide_scaled(norms_entry(s, of_inverse, i, j),
                                            (of_inverse ? s->column_shift[i] : 0) - largest));
        s->pending_rows[j] = sum;
        s->distance[j] = largest + (of_inverse ? s->row_shift[j] : 0);
    }
    team_sync(s->threads);
    one_norm norm = {0, ZERO_EXPONENT};
    RETRY_LOOP
    for (int j = 0; j < s->n && team_rank(s->threads) == 0; j++)
        raise_norm(&norm, s->pending_rows[j], s->distance[j]);
    team_sync(s->threads);
    return norm;
}

RETRY_STAGE void write_rcond(const retry *s, one_norm of_inverse, real *x) {
    const one_norm of_a = norm_of(s, 0);
    if (team_rank(s->threads) > 0)
        return;
    const wide rcond = wide_scaled(wide_of(1 / (of_a.fraction * of_inverse.fraction), 0),
                                   -of_a.exponent - of_inverse.exponent);
    *x = rcond.part[0].high < 1 ? (real)rcond.part[0].high : 1;
}

#endif
