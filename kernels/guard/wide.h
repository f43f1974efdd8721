/* Numbers of twice the problem's precision: doubles for the single-precision types, and unevaluated sums of
 * two doubles for the others. IS_DOUBLE and IS_COMPLEX select. */
#ifndef MGS_KERNELS_GUARD_WIDE_H
#define MGS_KERNELS_GUARD_WIDE_H

#include "kernels/batch.h"

#include <math.h>
#include <string.h>

#ifdef __CUDACC__
#define WIDE_INLINE static __device__ __forceinline__
#define WIDE_UNROLL _Pragma("unroll")
#elif defined(INSTRUMENTED)
#define WIDE_INLINE static inline
#define WIDE_UNROLL
#else
#define WIDE_INLINE static inline __attribute__((always_inline))
#define WIDE_UNROLL _Pragma("GCC unroll 8")
#endif

enum { PARTS = 1 + IS_COMPLEX, WORDS = 1 + IS_DOUBLE, PLANES = PARTS * WORDS };

#if IS_DOUBLE
typedef double real;

typedef struct wide_real {
    double high, low;
} wide_real;

WIDE_INLINE wide_real wide_sum_of(double large, double small) {
    const double high = large + small;
    const wide_real sum = {high, small - (high - large)};
    return sum;
}

/* c - l u */
WIDE_INLINE wide_real wide_real_minus_product(wide_real c, wide_real l, wide_real u) {
    const double product = l.high * u.high;
    const double product_low = fma(l.low, u.high, fma(l.high, u.low, fma(l.high, u.high, -product)));
    const double high = c.high - product, taken = c.high - high;
    const double lost = (c.high - (high + taken)) + (taken - product);
    return wide_sum_of(high, lost + (c.low - product_low));
}

WIDE_INLINE wide_real wide_real_reciprocal(wide_real a) {
    const double high = 1 / a.high;
    return wide_sum_of(high, high * fma(-a.low, high, fma(-a.high, high, 1.0)));
}

/* Of a positive number. */
WIDE_INLINE wide_real wide_real_root(wide_real a) {
    const double high = sqrt(a.high);
    return wide_sum_of(high, (fma(-high, high, a.high) + a.low) / (2 * high));
}

WIDE_INLINE wide_real wide_real_of(double value) {
    const wide_real a = {value, 0};
    return a;
}

WIDE_INLINE wide_real wide_real_negated(wide_real a) {
    const wide_real negated = {-a.high, -a.low};
    return negated;
}
#else
typedef float real;

typedef struct wide_real {
    double high;
} wide_real;

WIDE_INLINE wide_real wide_real_of(double value) {
    const wide_real a = {value};
    return a;
}

WIDE_INLINE wide_real wide_real_minus_product(wide_real c, wide_real l, wide_real u) {
    return wide_real_of(fma(-l.high, u.high, c.high));
}

WIDE_INLINE wide_real wide_real_reciprocal(wide_real a) {
    return wide_real_of(1 / a.high);
}

WIDE_INLINE wide_real wide_real_root(wide_real a) {
    return wide_real_of(sqrt(a.high));
}

WIDE_INLINE wide_real wide_real_negated(wide_real a) {
    return wide_real_of(-a.high);
}
#endif

typedef struct wide {
    wide_real part[PARTS];
} wide;

WIDE_INLINE wide wide_of(double re, double im) {
    wide a;
    a.part[IS_COMPLEX] = wide_real_of(im);
    a.part[0] = wide_real_of(re);
    return a;
}

WIDE_INLINE wide wide_negated(wide a) {
    WIDE_UNROLL
    for (int part = 0; part < PARTS; part++)
        a.part[part] = wide_real_negated(a.part[part]);
    return a;
}

/* c - l u */
WIDE_INLINE wide wide_minus_product(wide c, wide l, wide u) {
    WIDE_UNROLL
    for (int part = 0; part < PARTS; part++)
        c.part[part] = wide_real_minus_product(c.part[part], l.part[0], u.part[part]);
#if IS_COMPLEX
    c.part[0] = wide_real_minus_product(c.part[0], wide_real_negated(l.part[1]), u.part[1]);
    c.part[1] = wide_real_minus_product(c.part[1], l.part[1], u.part[0]);
#endif
    return c;
}

WIDE_INLINE wide wide_product(wide a, wide b) {
    return wide_minus_product(wide_of(0, 0), wide_negated(a), b);
}

WIDE_INLINE wide wide_conjugate(wide a) {
    if (IS_COMPLEX)
        a.part[IS_COMPLEX] = wide_real_negated(a.part[IS_COMPLEX]);
    return a;
}

/* c - l u, for a real l. */
WIDE_INLINE wide wide_minus_scaled(wide c, wide_real l, wide u) {
    WIDE_UNROLL
    for (int part = 0; part < PARTS; part++)
        c.part[part] = wide_real_minus_product(c.part[part], l, u.part[part]);
    return c;
}

/* For a number whose square is in range. */
WIDE_INLINE wide wide_reciprocal(wide a) {
#if IS_COMPLEX
    const wide conjugate = wide_conjugate(a);
    wide inverse_square = wide_of(0, 0);
    inverse_square.part[0] = wide_real_reciprocal(wide_product(a, conjugate).part[0]);
    return wide_product(inverse_square, conjugate);
#else
    a.part[0] = wide_real_reciprocal(a.part[0]);
    return a;
#endif
}

/* Planes are `apart` doubles from each other. */
WIDE_INLINE wide wide_load(const double *from, int apart) {
    wide a;
    WIDE_UNROLL
    for (int part = 0; part < PARTS; part++, from += (int64_t)WORDS * apart) {
        a.part[part].high = from[0];
#if IS_DOUBLE
        a.part[part].low = from[apart];
#endif
    }
    return a;
}

WIDE_INLINE void wide_store(double *to, int apart, wide a) {
    WIDE_UNROLL
    for (int part = 0; part < PARTS; part++, to += (int64_t)WORDS * apart) {
        to[0] = a.part[part].high;
#if IS_DOUBLE
        to[apart] = a.part[part].low;
#endif
    }
}

/* The leading 32 bits of the larger part's magnitude. They order magnitudes, with NaN last. */
WIDE_INLINE uint32_t wide_bits(wide a) {
    uint32_t larger = 0;
    WIDE_UNROLL
    for (int part = 0; part < PARTS; part++) {
        uint64_t bits;
        memcpy(&bits, &a.part[part].high, sizeof bits);
        const uint32_t leading = (uint32_t)(bits >> 32) & 0x7fffffffU;
        larger = leading > larger ? leading : larger;
    }
    return larger;
}

enum { OCTAVE = 1 << 20 }; /* the step in those bits for a factor of two */

/* The bits of 2^exponent. */
WIDE_INLINE uint32_t wide_bits_of_power(int exponent) {
    return (uint32_t)(exponent + 1023) * OCTAVE;
}

/* |re| + |im| */
WIDE_INLINE double wide_absolute(wide a) {
    return IS_COMPLEX ? fabs(a.part[0].high) + fabs(a.part[IS_COMPLEX].high) : fabs(a.part[0].high);
}

WIDE_INLINE double power_of_two(int exponent) {
    const uint64_t bits = (uint64_t)wide_bits_of_power(exponent) << 32;
    double power;
    memcpy(&power, &bits, sizeof power);
    return power;
}

/* What wide_exponent gives for zero, and at least for NaN and Inf. */
enum { ZERO_EXPONENT = -(1 << 28), NONFINITE_EXPONENT = 1024 };

/* Of the larger part: floor(log2(magnitude)). */
WIDE_INLINE int wide_exponent(wide a) {
    const int biased = (int)(wide_bits(a) >> 20);
    if (biased > 0)
        return biased - 1023;
    const double lift = power_of_two(64);
    const int lifted = (int)(wide_bits(wide_of(a.part[0].high * lift, a.part[IS_COMPLEX].high * lift)) >> 20);
    return lifted > 0 ? lifted - 1023 - 64 : (int)ZERO_EXPONENT;
}

/* a 2^exponent, rounded to one word, for an exponent in the range of a double's. */
WIDE_INLINE wide wide_times_power(wide a, int exponent) {
    return wide_of(a.part[0].high * power_of_two(exponent), a.part[IS_COMPLEX].high * power_of_two(exponent));
}

/* The same for any exponent. Unlike ldexp, it has the same bits everywhere. */
WIDE_INLINE wide wide_scaled(wide a, int exponent) {
    enum { STEP = 1000, BEYOND_RANGE = 2200 };
    if (exponent > STEP || exponent < -STEP) {
        exponent = exponent > BEYOND_RANGE    ? BEYOND_RANGE
                   : exponent < -BEYOND_RANGE ? -BEYOND_RANGE
                                              : exponent;
        a = wide_times_power(wide_times_power(a, exponent / 3), exponent / 3);
        exponent -= exponent / 3 * 2;
    }
    return wide_times_power(a, exponent);
}

// NOLINTBEGIN(clang-analyzer-core.NullDereference): only an array of no entries is null
WIDE_INLINE wide wide_read(const real *entries, int64_t place) {
    return wide_of(entries[place * PARTS], entries[place * PARTS + IS_COMPLEX]);
}

/* Rounds to the problem's precision, without negative zeros, and returns what it wrote. */
WIDE_INLINE wide wide_write(real *entries, int64_t place, wide a) {
    const real re = (real)a.part[0].high + 0, im = (real)a.part[IS_COMPLEX].high + 0;
    entries[place * PARTS + IS_COMPLEX] = im;
    entries[place * PARTS] = re;
    return wide_of(re, im);
}

/* By its bits, since a GPU's arithmetic and conversions make other NaNs than a CPU's. */
WIDE_INLINE real quiet_nan(void) {
#if IS_DOUBLE
    const uint64_t bits = UINT64_C(0x7ff8000000000000);
#else
    const uint32_t bits = UINT32_C(0x7fc00000);
#endif
    real nan;
    memcpy(&nan, &bits, sizeof nan);
    return nan;
}

WIDE_INLINE void write_nan(real *entries, int64_t place) {
    entries[place * PARTS + IS_COMPLEX] = quiet_nan();
    entries[place * PARTS] = quiet_nan();
}
// NOLINTEND(clang-analyzer-core.NullDereference)

#endif
