/* Determinants from the pivots, one system a lane. They are worked out in double precision whatever the type,
 * so the loops over systems are left for the compiler to make vectors of. */
#ifndef MGS_KERNELS_CPU_LU_DETERMINANTS_H
#define MGS_KERNELS_CPU_LU_DETERMINANTS_H

#include "kernels/cpu/arithmetic.h"
#include "kernels/determinant.h"

/* A logarithm is one long chain of operations, so several vectors wait to be finished together. */
enum { WAITING_PRODUCTS = 64, FINISHED_AT_ONCE = VECTOR_BYTES / sizeof(int32_t) };

/* Start it zeroed, except for the first two. */
typedef struct determinant_queue {
    mgs_operation operation;
    real *x; /* for the first that waits */
    int64_t count;
    _Alignas(VECTOR_BYTES) double re[WAITING_PRODUCTS], im[WAITING_PRODUCTS];
    int32_t exponent[WAITING_PRODUCTS];
} determinant_queue;

INLINE mgs_determinant queued_product(const determinant_queue *waiting, int64_t i) {
    return IS_COMPLEX ? (mgs_determinant){waiting->re[i], waiting->im[i], waiting->exponent[i]}
                      : mgs_determinant_scaled(waiting->re[i], 0, waiting->exponent[i]);
}

/* mgs_determinant_finish for a real product of at least 1 in magnitude. One subtraction of bits finds both
 * the scale and the halvings, and no vector of them is narrowed to 32 bits. */
INLINE mgs_logdet real_logdet(double product, int32_t exponent) {
    typedef union {
        double value;
        uint64_t bits;
    } number;
    const number least = {MGS_ROOT_OF_TWO / 2}, integers = {0x1p52}, magnitude = {fabs(product)};
    const uint64_t halvings = (magnitude.bits - least.bits) >> 52;
    const number reduced = {.bits = magnitude.bits - (halvings << 52)},
                 count = {.bits = integers.bits | halvings};
    return (mgs_logdet){copysign(1, product), 0,
                        mgs_determinant_log_near_one(reduced.value, count.value - integers.value + exponent)};
}

/* The same for a complex product, without the branch that would keep the loop from becoming vectors. */
INLINE mgs_logdet complex_logdet(double re, double im, int32_t exponent) {
    const double modulus = sqrt(fma(re, re, im * im));
    return (mgs_logdet){re / modulus, im / modulus, real_logdet(modulus, exponent).log};
}

NOINLINE void finish_determinants(determinant_queue *waiting) {
    const bool is_log = waiting->operation == MGS_OPERATION_LOGDET;
    real results[WAITING_PRODUCTS * 2 * PARTS];
    for (int64_t first = 0; first < waiting->count && is_log; first += FINISHED_AT_ONCE) {
        for (int64_t i = first; i < first + FINISHED_AT_ONCE; i++) {
            const mgs_logdet each = IS_COMPLEX
                                        ? complex_logdet(waiting->re[i], waiting->im[i], waiting->exponent[i])
                                        : real_logdet(waiting->re[i], waiting->exponent[i]);
            results[i * 2 * PARTS + IS_COMPLEX] = (real)each.sign_im + 0;
            results[i * 2 * PARTS] = (real)each.sign_re + 0;
            results[i * 2 * PARTS + PARTS + IS_COMPLEX] = 0;
            results[i * 2 * PARTS + PARTS] = (real)each.log;
        }
    }
    for (int64_t first = 0; first < waiting->count && !is_log; first += FINISHED_AT_ONCE) {
        for (int64_t i = first; i < first + FINISHED_AT_ONCE; i++) {
            const mgs_determinant each = mgs_determinant_value(queued_product(waiting, i), 0);
            results[i * PARTS + IS_COMPLEX] = (real)each.im + 0;
            results[i * PARTS] = (real)each.re + 0;
        }
    }
    const int64_t length = waiting->count * (1 + is_log) * PARTS;
    memcpy(waiting->x, results, sizeof(real) * length);
    waiting->x += length;
    waiting->count = 0;
}

/* Scaling by a power of two is exact, so a real product has the same bits if it is scaled only at the end. */
INLINE void queue_real_products(determinant_queue *waiting, int n, const pack *pivot, int64_t stride) {
    enum { EXPONENT_SHIFT = BY_PRECISION(FLT_MANT_DIG, DBL_MANT_DIG) - 1 - KEY_SHIFT };
    double *re = waiting->re + waiting->count;
    const words two = (words)splat(2);
    words exponents = {0};
    UNROLL_4
    for (int k = 0; k < n; k++, pivot += stride) {
        const words bits = (words)pivot->part[0];
        const vector fraction = (vector)((bits & ~EXPONENT_BITS) | two);
        exponents += (words)((halves)((bits & EXPONENT_BITS) - two) >> EXPONENT_SHIFT);
        for (int lane = 0; lane < LANES; lane++)
            re[lane] *= fraction[lane];
    }
    store_status(waiting->exponent + waiting->count, exponents >> KEY_SHIFT);
}

INLINE void queue_complex_products(determinant_queue *waiting, int n, const pack *pivot, int64_t stride) {
    double *restrict re = waiting->re + waiting->count, *restrict im = waiting->im + waiting->count;
    int32_t *restrict exponent = waiting->exponent + waiting->count;
    UNROLL_4
    for (int k = 0; k < n; k++, pivot += stride) {
        const vector pivot_re = pivot->part[0], pivot_im = pivot->part[IS_COMPLEX];
        for (int lane = 0; lane < LANES; lane++) {
            const mgs_determinant product = {re[lane], k > 0 ? im[lane] : 0, k > 0 ? exponent[lane] : 0},
                                  next = mgs_determinant_times(product, pivot_re[lane], pivot_im[lane], true);
            re[lane] = next.re, im[lane] = next.im, exponent[lane] = next.exponent;
        }
    }
}

/* `parity` is negative where the exchanges were odd in number. Call finish_determinants after the last. */
INLINE void queue_determinants(determinant_queue *waiting, int n, const pack *pivots, int64_t stride,
                               words parity) {
    const vector sign = (vector)((parity & ~SIGNLESS_BITS) | (words)splat(1));
    for (int lane = 0; lane < LANES; lane++)
        waiting->re[waiting->count + lane] = sign[lane];
    if (IS_COMPLEX)
        queue_complex_products(waiting, n, pivots, stride);
    else
        queue_real_products(waiting, n, pivots, stride);
    waiting->count += LANES;
    if (waiting->count == WAITING_PRODUCTS)
        finish_determinants(waiting);
}

#endif
