/* The operations of docs/numerics.md on a vector of real or complex numbers. IS_COMPLEX selects. */
#ifndef MGS_KERNELS_CPU_ARITHMETIC_H
#define MGS_KERNELS_CPU_ARITHMETIC_H

#include "kernels/batch.h"
#include "kernels/cpu/vector.h"

enum { PARTS = 1 + IS_COMPLEX, KEY_SHIFT = 32 * IS_DOUBLE };

#define SIGNLESS_BITS BY_PRECISION(INT32_MAX, INT64_MAX)
#define EXPONENT_BITS BY_PRECISION(INT32_C(0x7f800000), INT64_C(0x7ff0000000000000))
#define EXPONENT_ONE (EXPONENT_BITS & -EXPONENT_BITS)
#define KEY_BITS ((word)(INT32_MAX - MGS_ROW_TAG_MASK) << KEY_SHIFT) /* of a magnitude, in a pivot key */

/* LANES numbers, with real and imaginary parts in separate registers. */
typedef struct pack {
    vector part[PARTS];
} pack;

INLINE pack zero_pack(void) {
    return (pack){{{0}}};
}

/* Every lane takes the number whose real part is at `from`, and whose imaginary part is `apart` further. */
INLINE pack splat_pack(const real *from, int64_t apart) {
    pack result;
    UNROLL
    for (int part = 0; part < PARTS; part++)
        result.part[part] = splat(from[part * apart]);
    return result;
}

INLINE pack held_pack(pack a) {
    UNROLL
    for (int part = 0; part < PARTS; part++)
        a.part[part] = held(a.part[part]);
    return a;
}

INLINE pack choose_pack(mask m, pack a, pack b) {
    UNROLL
    for (int part = 0; part < PARTS; part++)
        a.part[part] = choose(m, a.part[part], b.part[part]);
    return a;
}

INLINE pack permute_pack(pack a, words from) {
    UNROLL
    for (int part = 0; part < PARTS; part++)
        a.part[part] = permute(a.part[part], from);
    return a;
}

/* The bits of the magnitude that `kept` has set. Right in the leading 32. */
INLINE words magnitude_bits(pack a, word kept) {
    const words re = (words)a.part[0] & kept;
    return IS_COMPLEX ? larger_key(re, (words)a.part[IS_COMPLEX] & kept) : re;
}

INLINE word row_tag(int original_row) {
    return (word)(MGS_ROW_TAG_MASK - original_row) << KEY_SHIFT;
}

INLINE words pivot_key(pack a, words tag) {
    return magnitude_bits(a, KEY_BITS) | tag;
}

INLINE vector absolute(pack a) {
    vector sum = (vector)((words)a.part[0] & SIGNLESS_BITS);
    if (IS_COMPLEX)
        sum += (vector)((words)a.part[IS_COMPLEX] & SIGNLESS_BITS);
    return sum;
}

#if IS_COMPLEX
INLINE pack product(pack a, pack r) {
    return (pack){{fused_minus(a.part[1], r.part[1], a.part[0] * r.part[0]),
                   fused(a.part[1], r.part[0], a.part[0] * r.part[1])}};
}

INLINE pack minus_product(pack c, pack l, pack u) {
    return (pack){{fused(l.part[1], u.part[1], fused_minus(l.part[0], u.part[0], c.part[0])),
                   fused_minus(l.part[1], u.part[0], fused_minus(l.part[0], u.part[1], c.part[1]))}};
}

INLINE pack reciprocal(pack p) {
    const vector scale = (vector)(magnitude_bits(p, EXPONENT_BITS) ^ EXPONENT_BITS);
    const vector re = p.part[0] * scale, im = p.part[1] * scale;
    const vector inverse_square = 1 / fused(re, re, im * im);
    return (pack){{re * inverse_square * scale, -im * inverse_square * scale}};
}
#else
INLINE pack product(pack a, pack r) {
    return (pack){{a.part[0] * r.part[0]}};
}

INLINE pack minus_product(pack c, pack l, pack u) {
    return (pack){{fused_minus(l.part[0], u.part[0], c.part[0])}};
}

INLINE pack reciprocal(pack p) {
    return (pack){{1 / p.part[0]}};
}
#endif

INLINE pack sum_of(pack a, pack b) {
    UNROLL
    for (int part = 0; part < PARTS; part++)
        a.part[part] += b.part[part];
    return a;
}

INLINE pack scaled(pack a, vector factor) {
    UNROLL
    for (int part = 0; part < PARTS; part++)
        a.part[part] *= factor;
    return a;
}

INLINE pack conjugate_of(pack a) {
    if (IS_COMPLEX)
        a.part[IS_COMPLEX] = -a.part[IS_COMPLEX];
    return a;
}

/* A sum in twice the precision: `lost` gathers all that rounding drops from `rounded`. */
typedef struct precise_sum {
    pack rounded, lost;
} precise_sum;

INLINE void subtract_part(precise_sum *sum, int part, vector a, vector x) {
    const vector before = sum->rounded.part[part], term = a * x, after = before - term,
                 taken = before - after;
    sum->lost.part[part] += ((before - (after + taken)) + (taken - term)) - fused(a, x, -term);
    sum->rounded.part[part] = after;
}

INLINE void subtract_precisely(precise_sum *sum, pack a, pack x) {
    UNROLL
    for (int part = 0; part < PARTS; part++) {
        subtract_part(sum, part, a.part[0], x.part[part]);
        if (IS_COMPLEX)
            subtract_part(sum, part, part ? a.part[IS_COMPLEX] : -a.part[IS_COMPLEX],
                          x.part[IS_COMPLEX - part]);
    }
}

/* For stored factors: `later`, unless pivot k (from 0) is not a normal number. Ask from the last pivot to the
 * first. */
INLINE words pivot_status(pack pivot, int k, words later) {
    const words exponent = magnitude_bits(pivot, EXPONENT_BITS), none = {0};
    const words bits = (words)absolute(pivot);
    const mask abnormal = equal(exponent, none) | equal(exponent, splat_word(EXPONENT_BITS));
    const words status = choose_words(abnormal, splat_word(MGS_STATUS_NONFINITE), later);
    return choose_words(equal(bits, none), splat_word(k + 1), status);
}

/* Folds x into a running maximum that is_nonfinite judges. */
INLINE words widest_exponent(words widest, pack x) {
    return larger_key(widest, magnitude_bits(x, EXPONENT_BITS));
}

INLINE mask is_nonfinite(words widest) {
    return equal(widest, splat_word(EXPONENT_BITS));
}

/* b / a, from x = b r and the reciprocal r. */
INLINE pack corrected_quotient(pack x, pack b, pack a, pack r) {
    const pack quotient = sum_of(x, product(minus_product(b, a, x), r));
    return choose_pack(is_nonfinite(magnitude_bits(quotient, EXPONENT_BITS)), x, quotient);
}

/* x as it is written: without negative zeros. */
INLINE pack tidy(pack x) {
    UNROLL
    for (int part = 0; part < PARTS; part++)
        x.part[part] += 0;
    return x;
}

INLINE pack nan_pack(void) {
    const real nan = NAN;
    return splat_pack(&nan, 0);
}

INLINE words load_int32s(const int32_t *from) {
    words numbers;
#if IS_DOUBLE && VECTOR_BYTES == 64
    numbers = (words)_mm512_cvtepi32_epi64(_mm256_loadu_si256((const __m256i *)from));
#elif IS_DOUBLE && VECTOR_BYTES == 32
    numbers = (words)_mm256_cvtepi32_epi64(_mm_loadu_si128((const __m128i *)from));
#elif IS_DOUBLE
    numbers = (words){from[0], from[1]};
#else
    memcpy(&numbers, from, sizeof numbers);
#endif
    return numbers;
}

INLINE void store_status(int32_t *to, words status) {
#if IS_DOUBLE && VECTOR_BYTES == 64
    _mm256_storeu_si256((__m256i *)to, _mm512_cvtepi64_epi32((__m512i)status));
#elif IS_DOUBLE && VECTOR_BYTES == 32
    const __m256i low_halves =
        _mm256_permutevar8x32_epi32((__m256i)status, _mm256_setr_epi32(0, 2, 4, 6, 0, 0, 0, 0));
    memcpy(to, &low_halves, LANES * sizeof *to);
#elif IS_DOUBLE
    to[0] = (int32_t)status[0];
    to[1] = (int32_t)status[1];
#else
    memcpy(to, &status, sizeof status);
#endif
}

#endif
