/* Sums of products in twice the precision of wide.h. Each word collects the rounding errors of the one
 * before. */
#ifndef MGS_KERNELS_GUARD_LONG_SUM_H
#define MGS_KERNELS_GUARD_LONG_SUM_H

#include "kernels/guard/wide.h"

enum { LONG_WORDS = 2 * WORDS };

typedef struct long_sum {
    double part[PARTS][LONG_WORDS];
} long_sum;

/* For a number of one word. */
WIDE_INLINE long_sum long_sum_of(wide a) {
    long_sum sum = {{{0}}};
    WIDE_UNROLL
    for (int part = 0; part < PARTS; part++)
        sum.part[part][0] = a.part[part].high;
    return sum;
}

WIDE_INLINE void add_from_word(double *words, int first, double term) {
    WIDE_UNROLL
    for (int word = first; word < LONG_WORDS - 1; word++) {
        const double sum = words[word] + term, added = sum - words[word];
        term = (words[word] - (sum - added)) + (term - added);
        words[word] = sum;
    }
    words[LONG_WORDS - 1] += term;
}

WIDE_INLINE void add_product(double *words, double a, wide_real x) {
    add_from_word(words, 0, a * x.high);
    add_from_word(words, 1, fma(a, x.high, -(a * x.high)));
#if IS_DOUBLE
    add_from_word(words, 1, a * x.low);
    add_from_word(words, 2, fma(a, x.low, -(a * x.low)));
#endif
}

/* Subtracts a x, for an `a` of one word. */
WIDE_INLINE void long_sum_subtract(long_sum *sum, wide a, wide x) {
    WIDE_UNROLL
    for (int part = 0; part < PARTS; part++)
        add_product(sum->part[part], -a.part[0].high, x.part[part]);
#if IS_COMPLEX
    add_product(sum->part[0], a.part[1].high, x.part[1]);
    add_product(sum->part[1], -a.part[1].high, x.part[0]);
#endif
}

WIDE_INLINE wide long_sum_rounded(const long_sum *sum) {
    wide total = wide_of(0, 0);
    WIDE_UNROLL
    for (int word = 0; word < LONG_WORDS; word++)
        total = wide_minus_product(total, wide_of(-1, 0),
                                   wide_of(sum->part[0][word], sum->part[IS_COMPLEX][word]));
    return total;
}

#endif
