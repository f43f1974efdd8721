/* One SIMD register of real numbers: everything that differs between instruction sets. VECTOR_BYTES and
 * IS_DOUBLE select. The operators come from the vector extension of GCC and Clang. */
#ifndef MGS_KERNELS_CPU_VECTOR_H
#define MGS_KERNELS_CPU_VECTOR_H

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#if VECTOR_BYTES > 16
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

/* Loops over registers must be unrolled, and their functions inlined, for arrays to stay out of memory. */
#ifdef INSTRUMENTED /* a sanitizer would take minutes over the unrolled code */
#define INLINE static inline
#define UNROLL
#define UNROLL_4
#else
#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 32")
#define UNROLL_4 _Pragma("GCC unroll 4")
#endif
#define NOINLINE static __attribute__((noinline))

#if IS_DOUBLE
typedef double real;
typedef int64_t word;
#define BY_PRECISION(for_float, for_double) for_double
#else
typedef float real;
typedef int32_t word;
#define BY_PRECISION(for_float, for_double) for_float
#endif

#if VECTOR_BYTES == 64
#define X86(name) BY_PRECISION(_mm512_##name##_ps, _mm512_##name##_pd)
#elif VECTOR_BYTES == 32
#define X86(name) BY_PRECISION(_mm256_##name##_ps, _mm256_##name##_pd)
#endif

enum {
    LANES = VECTOR_BYTES / sizeof(real),
    PIECES = VECTOR_BYTES / 16, /* shuffles are cheapest within a piece of 16 bytes */
    PIECE_LANES = LANES / PIECES
};

#if VECTOR_BYTES == 32 || (VECTOR_BYTES == 16 && !defined(__aarch64__))
#define REGISTERS 16
#else
#define REGISTERS 32
#endif

typedef real vector __attribute__((vector_size(VECTOR_BYTES)));
typedef word words __attribute__((vector_size(VECTOR_BYTES)));
typedef int32_t halves __attribute__((vector_size(VECTOR_BYTES)));
typedef real piece __attribute__((vector_size(16)));

#if VECTOR_BYTES == 64
typedef BY_PRECISION(__mmask16, __mmask8) mask;
#else
typedef words mask;
#endif

/* Keeps a loaded value in a register, where the compiler would load it again for each use. */
INLINE vector held(vector value) {
#if VECTOR_BYTES > 16
    __asm__("" : "+v"(value));
#endif
    return value;
}

INLINE vector splat(real value) {
    return value - (vector){0}; /* a sum would lose the sign of zero, and so could not be left out */
}

INLINE words splat_word(word value) {
    return value + (words){0};
}

INLINE words lane_numbers(void) {
    words numbers = {0};
    UNROLL
    for (int lane = 0; lane < LANES; lane++)
        numbers[lane] = lane;
    return numbers;
}

INLINE vector load_vector(const real *from) {
    vector value;
    memcpy(&value, from, sizeof value);
    return value;
}

INLINE void store_vector(real *to, vector value) {
    memcpy(to, &value, sizeof value);
}

INLINE piece load_piece(const real *from) {
    piece value;
    memcpy(&value, from, sizeof value);
    return value;
}

/* Each instruction set defines:
 *   fused(a, b, c)            a b + c, rounded once
 *   fused_minus(a, b, c)      c - a b, rounded once
 *   larger(a, b)              for numbers that are not NaN
 *   larger_key(a, b)          right in the leading 32 bits of each word, which is all that a pivot key has
 *   smaller_key(a, b)         likewise
 *   greater, equal, any       masks from signed words
 *   choose(m, a, b)           a where m is set, b elsewhere
 *   permute(a, from)          lane i takes lane from[i] % LANES
 *   zip_low, zip_high         within each piece, alternate the lanes of that half of a and of b
 *   join(pieces)              a vector from its pieces, and split the reverse */
#if VECTOR_BYTES == 64

INLINE words larger_key(words a, words b) {
    return (words)_mm512_max_epi32((__m512i)a, (__m512i)b);
}
INLINE words smaller_key(words a, words b) {
    return (words)_mm512_min_epi32((__m512i)a, (__m512i)b);
}
INLINE mask greater(words a, words b) {
    return BY_PRECISION(_mm512_cmpgt_epi32_mask, _mm512_cmpgt_epi64_mask)((__m512i)a, (__m512i)b);
}
INLINE mask equal(words a, words b) {
    return BY_PRECISION(_mm512_cmpeq_epi32_mask, _mm512_cmpeq_epi64_mask)((__m512i)a, (__m512i)b);
}
INLINE bool any(mask m) {
    return m != 0;
}
INLINE vector choose(mask m, vector a, vector b) {
    return X86(mask_blend)(m, b, a);
}
INLINE vector permute(vector a, words from) {
    return X86(permutexvar)((__m512i)from, a);
}
INLINE vector join(const piece pieces[PIECES]) {
    __m512 whole = _mm512_castps128_ps512((__m128)pieces[0]);
    whole = _mm512_mask_broadcast_f32x4(whole, 0x00f0, (__m128)pieces[1]);
    whole = _mm512_mask_broadcast_f32x4(whole, 0x0f00, (__m128)pieces[2]);
    return (vector)_mm512_mask_broadcast_f32x4(whole, 0xf000, (__m128)pieces[3]);
}
INLINE void split(vector whole, piece pieces[PIECES]) {
    pieces[0] = (piece)_mm512_castps512_ps128((__m512)whole);
    pieces[1] = (piece)_mm512_extractf32x4_ps((__m512)whole, 1);
    pieces[2] = (piece)_mm512_extractf32x4_ps((__m512)whole, 2);
    pieces[3] = (piece)_mm512_extractf32x4_ps((__m512)whole, 3);
}

#else

INLINE mask greater(words a, words b) {
    return a > b;
}
INLINE mask equal(words a, words b) {
    return a == b;
}

#endif
#if VECTOR_BYTES == 32

INLINE words larger_key(words a, words b) {
    return (words)_mm256_max_epi32((__m256i)a, (__m256i)b);
}
INLINE words smaller_key(words a, words b) {
    return (words)_mm256_min_epi32((__m256i)a, (__m256i)b);
}
INLINE bool any(mask m) {
    return X86(movemask)((vector)m) != 0;
}
INLINE vector choose(mask m, vector a, vector b) {
    return X86(blendv)(b, a, (vector)m);
}
INLINE vector permute(vector a, words from) {
#if IS_DOUBLE
    from = (from << 1) + (from << 33) + ((word)1 << 32);
#endif
    return (vector)_mm256_permutevar8x32_ps((__m256)a, (__m256i)from);
}
INLINE vector join(const piece pieces[PIECES]) {
    return (vector)_mm256_set_m128((__m128)pieces[1], (__m128)pieces[0]);
}
INLINE void split(vector whole, piece pieces[PIECES]) {
    pieces[0] = (piece)_mm256_castps256_ps128((__m256)whole);
    pieces[1] = (piece)_mm256_extractf128_ps((__m256)whole, 1);
}

#endif
#if VECTOR_BYTES > 16

INLINE vector fused(vector a, vector b, vector c) {
    return X86(fmadd)(a, b, c);
}
INLINE vector fused_minus(vector a, vector b, vector c) {
    return X86(fnmadd)(a, b, c);
}
INLINE vector larger(vector a, vector b) {
    return X86(max)(a, b);
}
INLINE vector zip_low(vector a, vector b) {
    return X86(unpacklo)(a, b);
}
INLINE vector zip_high(vector a, vector b) {
    return X86(unpackhi)(a, b);
}

#else

#ifdef __aarch64__
INLINE vector fused(vector a, vector b, vector c) {
    return BY_PRECISION(vfmaq_f32, vfmaq_f64)(c, a, b);
}
INLINE vector fused_minus(vector a, vector b, vector c) {
    return BY_PRECISION(vfmsq_f32, vfmsq_f64)(c, a, b);
}
#else
/* Not inlined: without the instruction each lane is a call anyway. */
NOINLINE vector fused(vector a, vector b, vector c) {
    UNROLL
    for (int lane = 0; lane < LANES; lane++)
        c[lane] = BY_PRECISION(fmaf, fma)(a[lane], b[lane], c[lane]);
    return c;
}
INLINE vector fused_minus(vector a, vector b, vector c) {
    return fused(-a, b, c);
}
#endif
INLINE vector choose(mask m, vector a, vector b) {
    return (vector)((m & (words)a) | (~m & (words)b));
}
INLINE vector larger(vector a, vector b) {
    return choose(a > b, a, b);
}
INLINE words larger_key(words a, words b) {
    return (words)choose((mask)((halves)a > (halves)b), (vector)a, (vector)b);
}
INLINE words smaller_key(words a, words b) {
    return (words)choose((mask)((halves)a > (halves)b), (vector)b, (vector)a);
}
INLINE bool any(mask m) {
    word all = 0;
    UNROLL
    for (int lane = 0; lane < LANES; lane++)
        all |= m[lane];
    return all != 0;
}
INLINE vector permute(vector a, words from) {
    vector result = a;
    UNROLL
    for (int lane = 0; lane < LANES; lane++)
        result[lane] = a[from[lane] & (LANES - 1)];
    return result;
}
INLINE vector zip_low(vector a, vector b) {
    return BY_PRECISION(((vector){a[0], b[0], a[1], b[1]}), ((vector){a[0], b[0]}));
}
INLINE vector zip_high(vector a, vector b) {
    return BY_PRECISION(((vector){a[2], b[2], a[3], b[3]}), ((vector){a[1], b[1]}));
}
INLINE vector join(const piece pieces[PIECES]) {
    return pieces[0];
}
INLINE void split(vector whole, piece pieces[PIECES]) {
    pieces[0] = whole;
}

#endif

INLINE vector square_root(vector a) {
#if VECTOR_BYTES > 16
    return X86(sqrt)(a);
#else
    for (int lane = 0; lane < LANES; lane++)
        a[lane] = BY_PRECISION(sqrtf, sqrt)(a[lane]);
    return a;
#endif
}

/* a in one lane, known when compiling, and b elsewhere. Cheaper than `choose` where masks are vectors. */
INLINE vector choose_lane(int lane, vector a, vector b) {
#if VECTOR_BYTES == 32
    switch (lane) { /* the instruction takes only a literal */
    case 0:
        return X86(blend)(b, a, 1);
    case 1:
        return X86(blend)(b, a, 2);
    case 2:
        return X86(blend)(b, a, 4);
#if !IS_DOUBLE
    case 3:
        return X86(blend)(b, a, 8);
    case 4:
        return X86(blend)(b, a, 16);
    case 5:
        return X86(blend)(b, a, 32);
    case 6:
        return X86(blend)(b, a, 64);
#endif
    default:
        return X86(blend)(b, a, 1 << (LANES - 1));
    }
#else
    b[lane] = a[lane];
    return b;
#endif
}

/* Where m is set, `entry` takes `displaced`, and `pivot`, which still holds `displaced` there, takes `entry`.
 */
INLINE void exchange(mask m, vector displaced, vector *pivot, vector *entry) {
#if VECTOR_BYTES == 32 /* two blends by a mask are six operations on recent Intel cores */
    const words change = ((words)*entry ^ (words)displaced) & m;
    *pivot = (vector)((words)*pivot ^ change);
    *entry = (vector)((words)*entry ^ change);
#else
    *pivot = choose(m, *entry, *pivot);
    *entry = choose(m, displaced, *entry);
#endif
}

/* Lane i takes number from[i] % (2 LANES) of a followed by b. */
INLINE vector permute_two(vector a, vector b, words from) {
#if VECTOR_BYTES == 64
    return X86(permutex2var)(a, (__m512i)from, b);
#else
    return choose(equal(from & LANES, (words){0}), permute(a, from), permute(b, from));
#endif
}

INLINE words choose_words(mask m, words a, words b) {
    return (words)choose(m, (vector)a, (vector)b);
}

/* The largest of all lanes, in every lane. */
INLINE words largest_key(words keys) {
    UNROLL
    for (int distance = 1; distance < LANES; distance *= 2)
        keys = larger_key(keys, (words)permute((vector)keys, lane_numbers() ^ distance));
    return keys;
}

INLINE real largest(vector values) {
    UNROLL
    for (int distance = 1; distance < LANES; distance *= 2)
        values = larger(values, permute(values, lane_numbers() ^ distance));
    return values[0];
}

#endif
