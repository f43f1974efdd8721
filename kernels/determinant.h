/* The determinants of docs/numerics.md, from the pivots in order. It works in double precision whatever
 * the type, and is compiled as C and as CUDA C++ with the same bits, so it calls only fma, fabs and sqrt. */
#ifndef MGS_KERNELS_DETERMINANT_H
#define MGS_KERNELS_DETERMINANT_H

#ifndef __CUDACC_RTC__
#include "kernels/batch.h"

#include <math.h>
#include <string.h>
#endif

/* (re + i im) 2^exponent. A product starts as {1, 0, 0}. */
typedef struct mgs_determinant {
    double re, im;
    int32_t exponent;
} mgs_determinant;

/* The same number with its magnitude, which must be a normal number, brought into [2, 4). */
MGS_INLINE mgs_determinant mgs_determinant_scaled(double re, double im, int32_t exponent) {
    const double magnitude = fabs(re) > fabs(im) ? fabs(re) : fabs(im);
    uint64_t bits;
    memcpy(&bits, &magnitude, sizeof bits);
    const uint64_t biased = bits >> 52, scale_bits = (2047 - biased) << 52;
    double scale;
    memcpy(&scale, &scale_bits, sizeof scale);
    const mgs_determinant scaled = {re * scale, im * scale, exponent + (int32_t)biased - 1024};
    return scaled;
}

MGS_INLINE mgs_determinant mgs_determinant_times(mgs_determinant product, double re, double im,
                                                 int is_complex) {
    const mgs_determinant pivot = mgs_determinant_scaled(re, is_complex ? im : 0, product.exponent);
    if (!is_complex)
        return mgs_determinant_scaled(product.re * pivot.re, 0, pivot.exponent);
    return mgs_determinant_scaled(fma(-product.im, pivot.im, product.re * pivot.re),
                                  fma(product.im, pivot.re, product.re * pivot.im), pivot.exponent);
}

#define MGS_ROOT_OF_TWO 1.4142135623730951

/* log(m 2^exponent) for m within a factor of sqrt 2 of 1, by the series of 2 atanh((m - 1) / (m + 1)). */
MGS_INLINE double mgs_determinant_log_near_one(double m, double exponent) {
    const double s = (m - 1) / (m + 1), square = s * s;
    double series = 2.0 / 21;
    series = fma(series, square, 2.0 / 19);
    series = fma(series, square, 2.0 / 17);
    series = fma(series, square, 2.0 / 15);
    series = fma(series, square, 2.0 / 13);
    series = fma(series, square, 2.0 / 11);
    series = fma(series, square, 2.0 / 9);
    series = fma(series, square, 2.0 / 7);
    series = fma(series, square, 2.0 / 5);
    series = fma(series, square, 2.0 / 3);
    return fma(exponent, 0.6931471805599453, s * fma(series, square, 2.0));
}

/* The same for m in [2, 4 sqrt 2]. */
MGS_INLINE double mgs_determinant_log(double m, int32_t exponent) {
    const int halvings = m < 2 * MGS_ROOT_OF_TWO ? 1 : 2;
    return mgs_determinant_log_near_one(m * (halvings == 1 ? 0.5 : 0.25), (double)(exponent + halvings));
}

/* Single precision casts each part to float, and then adds 0. */
typedef struct mgs_logdet {
    double sign_re, sign_im, log;
} mgs_logdet;

/* For a product of at least one pivot. `swaps` counts the exchanges of rows; only its parity matters. */
MGS_INLINE mgs_logdet mgs_determinant_finish(mgs_determinant product, int swaps, int is_complex) {
    const double parity = swaps & 1 ? -1 : 1;
    const double m =
        is_complex ? sqrt(fma(product.re, product.re, product.im * product.im)) : fabs(product.re);
    const mgs_logdet result = {is_complex ? parity * product.re / m + 0 : (product.re < 0 ? -parity : parity),
                               is_complex ? parity * product.im / m + 0 : 0,
                               mgs_determinant_log(m, product.exponent)};
    return result;
}

/* The determinant itself, with an exponent of 0. It may overflow or underflow. Single precision casts each
 * part to float, and every type then adds 0. */
MGS_INLINE mgs_determinant mgs_determinant_value(mgs_determinant product, int swaps) {
    enum { BEYOND_RANGE = 2000 };
    const int32_t exponent = product.exponent > BEYOND_RANGE    ? BEYOND_RANGE
                             : product.exponent < -BEYOND_RANGE ? -BEYOND_RANGE
                                                                : product.exponent;
    const uint64_t first_bits = (uint64_t)(1023 + exponent / 2) << 52 | (uint64_t)(swaps & 1) << 63;
    const uint64_t second_bits = (uint64_t)(1023 + exponent - exponent / 2) << 52;
    double first, second;
    memcpy(&first, &first_bits, sizeof first);
    memcpy(&second, &second_bits, sizeof second);
    const mgs_determinant value = {product.re * first * second, product.im * first * second, 0};
    return value;
}

#endif
