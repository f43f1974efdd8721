/* Arithmetic on 64-bit counts and byte sizes. */
#ifndef MGS_BASE_SIZES_H
#define MGS_BASE_SIZES_H

#include <stdbool.h>
#include <stdint.h>

#define MGS_KIB ((int64_t)1 << 10)
#define MGS_MIB ((int64_t)1 << 20)
#define MGS_GIB ((int64_t)1 << 30)
#define MGS_COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

static inline int64_t mgs_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}
static inline int64_t mgs_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}
static inline int64_t mgs_clamp(int64_t value, int64_t low, int64_t high) {
    return mgs_max(low, mgs_min(value, high));
}
static inline int64_t mgs_divide_up(int64_t value, int64_t unit) {
    return value / unit + (value % unit != 0);
}
static inline int64_t mgs_round_up(int64_t value, int64_t unit) {
    return mgs_divide_up(value, unit) * unit;
}

/* For qsort, of int64_t or of structs that begin with one. */
static inline int mgs_compare_int64(const void *first, const void *second) {
    const int64_t one = *(const int64_t *)first, other = *(const int64_t *)second;
    return (one > other) - (one < other);
}

/* False if the product does not fit. */
static inline bool mgs_multiply(int64_t a, int64_t b, int64_t *product) {
    return !__builtin_mul_overflow(a, b, product);
}

/* Bytes that their holder frees: with free(), unless their maker says otherwise. */
typedef struct mgs_bytes {
    void *data;
    int64_t size;
} mgs_bytes;

#endif
