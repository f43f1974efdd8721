/* Generated input (docs/generator.md): every entry is a pure function of seed, system, row and column.
 * Compiled as C and as CUDA C++ with the same bits, so it uses no library function but fma and sqrt, and
 * never adds to a plain product, which a compiler might fuse. Released bits must not change.
 *
 *     mgs_recipe recipe = mgs_generator_recipe(generator, problem);    once a job
 *     mgs_drawn drawn = mgs_generator_draw(&recipe, system);           O(1); O(n) if conditioned
 *     mgs_generator_a(&recipe, &drawn, row, column), mgs_generator_b(...)
 */
#ifndef MGS_KERNELS_GENERATOR_H
#define MGS_KERNELS_GENERATOR_H

#include "kernels/batch.h"

#ifndef __CUDACC_RTC__
#include <math.h>
#include <string.h>
#endif

/* One entry. Real types ignore `im`; single precision casts each part to float. */
typedef struct mgs_entry {
    double re, im;
} mgs_entry;

/* What all systems of a job share. Plain data: it may be a kernel's argument. */
typedef struct mgs_recipe {
    mgs_generator_kind kind;
    mgs_dtype dtype;
    int32_t n, rows;
    int32_t is_definite;
    uint64_t key;
    double ratio; /* conditioned: of each singular value to the one before */
} mgs_recipe;

/* Selects a sequence of 2^30 random numbers. */
typedef struct mgs_sequence {
    uint32_t offset, twist;
} mgs_sequence;

/* What all entries of one system share. */
typedef struct mgs_drawn {
    uint64_t key;
    /* Conditioned: A = (I - alpha u u*) S (I - beta v v*), and gamma = alpha u* S v. */
    double alpha, beta;
    mgs_entry gamma;
} mgs_drawn;

/* A system's sequences. b takes one for so many right-hand sides. */
enum { MGS_SEQUENCE_A, MGS_SEQUENCE_B };

MGS_INLINE int32_t mgs_sequence_columns(const mgs_recipe *recipe) {
    return recipe->rows > MGS_MAX_N ? 1 << 13 : 1 << 19;
}

/* Output number `index` of SplitMix64 started at `key`. */
MGS_INLINE uint64_t mgs_random_key(uint64_t key, uint64_t index) {
    uint64_t z = key + (index + 1) * 0x9e3779b97f4a7c15U;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9U;
    z = (z ^ (z >> 27)) * 0x94d049bb133111ebU;
    return z ^ (z >> 31);
}

MGS_INLINE mgs_sequence mgs_random_sequence(uint64_t system_key, int64_t which) {
    uint64_t key = which == MGS_SEQUENCE_A ? system_key : mgs_random_key(system_key, (uint64_t)which);
    mgs_sequence sequence = {(uint32_t)key, (uint32_t)(key >> 32)};
    return sequence;
}

/* Each number owns four words. Only 32-bit products, which every vector unit and GPU has. */
MGS_INLINE uint32_t mgs_random_word(mgs_sequence sequence, uint32_t number, uint32_t which) {
    uint32_t z = sequence.offset + (4 * number + which) * 0x9e3779b9U;
    z = (z ^ (z >> 16)) * 0x21f0aaadU + sequence.twist;
    z = (z ^ (z >> 15)) * 0x735a2d97U;
    return z ^ (z >> 15);
}

/* An odd multiple of 2^-24 in (-1, 1). */
MGS_INLINE float mgs_random_uniform32(mgs_sequence sequence, uint32_t number) {
    return (float)((int32_t)mgs_random_word(sequence, number, 0) >> 7 | 1) * 0x1p-24F;
}

/* An odd multiple of 2^-53 in (-1, 1). */
MGS_INLINE double mgs_random_uniform64(mgs_sequence sequence, uint32_t number) {
    int32_t high = (int32_t)mgs_random_word(sequence, number, 0) >> 7;
    int32_t low = (int32_t)(mgs_random_word(sequence, number, 1) >> 3 | 1);
    return fma((double)low, 0x1p-53, (double)high * 0x1p-24);
}

/* -2 ln(u) for u uniform in (0, 1), kept above zero. */
MGS_INLINE float mgs_random_squared_radius(uint32_t random) {
    const uint32_t root_half = 0x3f3504f3U;
    float scaled = (float)(int32_t)(random >> 1 | 1), mantissa; /* u 2^31 */
    uint32_t bits;
    memcpy(&bits, &scaled, sizeof bits);
    uint32_t exponent = (bits - root_half) >> 23;
    bits -= exponent << 23;
    memcpy(&mantissa, &bits, sizeof bits);
    /* ln(mantissa) = 2 atanh(s), and |s| < 0.172. */
    float s = (mantissa - 1) / (mantissa + 1), square = s * s;
    float series = fmaf(fmaf(fmaf(-4.0F / 7, square, -4.0F / 5), square, -4.0F / 3), square, -4.0F);
    return fmaf(series, s, fmaf((float)(31 - (int32_t)exponent), 1.38629436F, 0x1p-26F));
}

/* Box-Muller. Half a turn of the sine has the distribution of a whole one. */
MGS_INLINE float mgs_random_normal32(mgs_sequence sequence, uint32_t number) {
    float angle = mgs_random_uniform32(sequence, number) * 1.57079633F, square = angle * angle;
    float series = fmaf(fmaf(-1.0F / 39916800, square, 1.0F / 362880), square, -1.0F / 5040);
    series = fmaf(fmaf(fmaf(series, square, 1.0F / 120), square, -1.0F / 6), square, 1.0F);
    return sqrtf(mgs_random_squared_radius(mgs_random_word(sequence, number, 1))) * (series * angle);
}

/* The single-precision number, spread over its rounding interval to fill the mantissa. */
MGS_INLINE double mgs_random_normal64(mgs_sequence sequence, uint32_t number) {
    double coarse = mgs_random_normal32(sequence, number);
    return fma(coarse, (double)(int32_t)mgs_random_word(sequence, number, 2) * 0x1p-55, coarse);
}

MGS_INLINE double mgs_generator_number(const mgs_recipe *recipe, mgs_sequence sequence, uint32_t number) {
    const int normal = recipe->kind == MGS_GENERATOR_NORMAL;
    if (mgs_dtype_is_double(recipe->dtype))
        return normal ? mgs_random_normal64(sequence, number) : mgs_random_uniform64(sequence, number);
    return normal ? mgs_random_normal32(sequence, number) : mgs_random_uniform32(sequence, number);
}

/* Entry `index` of a sequence. A complex entry takes two consecutive numbers. */
MGS_INLINE mgs_entry mgs_generator_entry(const mgs_recipe *recipe, mgs_sequence sequence, int32_t index) {
    const int is_complex = mgs_dtype_is_complex(recipe->dtype);
    const uint32_t number = (uint32_t)index << is_complex;
    mgs_entry entry = {mgs_generator_number(recipe, sequence, number),
                       is_complex ? mgs_generator_number(recipe, sequence, number + 1) : 0};
    return entry;
}

/* What the dominant kind makes of a diagonal entry's real part. Other entries are under 1, or under 2. */
MGS_INLINE double mgs_generator_dominate(const mgs_recipe *recipe, double re) {
    const double margin = recipe->n << mgs_dtype_is_complex(recipe->dtype);
    return re + (re < 0 ? -margin : margin);
}

/* The diagonal entry of a definite matrix. Unless that is conditioned, it outweighs the rest of its row; no
 * normal number reaches 7. */
MGS_INLINE double mgs_generator_definite_diagonal(const mgs_recipe *recipe, double re) {
    const int margin = (recipe->kind == MGS_GENERATOR_NORMAL ? 7 : 1) * recipe->n
                       << mgs_dtype_is_complex(recipe->dtype);
    return recipe->kind == MGS_GENERATOR_CONDITIONED ? re : fabs(re) + margin;
}

MGS_INLINE double mgs_generator_power(double base, int32_t exponent) {
    double power = 1;
    for (; exponent > 0; exponent >>= 1) {
        power = exponent & 1 ? power * base : power;
        base *= base;
    }
    return power;
}

/* `generator->cond` is finite and at least 1 for the conditioned kind, and is otherwise ignored. */
MGS_INLINE mgs_recipe mgs_generator_recipe(const mgs_generator *generator, const mgs_problem *problem) {
    mgs_recipe recipe = {generator->kind,
                         problem->dtype,
                         problem->n,
                         mgs_problem_rows(problem),
                         mgs_problem_is_definite(problem),
                         mgs_random_key(generator->seed, 0),
                         1};
    if (generator->kind != MGS_GENERATOR_CONDITIONED || problem->n == 1)
        return recipe;
    /* The largest ratio whose last power is within 1 / cond, found bit by bit. */
    uint64_t found = 0;
    for (uint64_t bit = (uint64_t)1 << 61; bit != 0; bit >>= 1) {
        uint64_t trial = found | bit;
        memcpy(&recipe.ratio, &trial, sizeof trial);
        if (mgs_generator_power(recipe.ratio, problem->n - 1) * generator->cond <= 1)
            found = trial;
    }
    memcpy(&recipe.ratio, &found, sizeof found);
    return recipe;
}

/* c + a conj(b) */
MGS_INLINE mgs_entry mgs_entry_add_outer(mgs_entry c, mgs_entry a, mgs_entry b) {
    mgs_entry sum = {fma(a.im, b.im, fma(a.re, b.re, c.re)), fma(-a.re, b.im, fma(a.im, b.re, c.im))};
    return sum;
}

MGS_INLINE mgs_entry mgs_entry_scale(mgs_entry a, double factor) {
    mgs_entry scaled = {a.re * factor, a.im * factor};
    return scaled;
}

/* Conditioned: what row and column i of A are made from. u and v take the place of A in its sequence. They
 * are the same for a definite matrix. */
typedef struct mgs_axis {
    mgs_entry u, v;
    double sigma;
} mgs_axis;

MGS_INLINE mgs_axis mgs_generator_axis(const mgs_recipe *recipe, uint64_t system_key, int32_t i) {
    const mgs_sequence sequence = mgs_random_sequence(system_key, MGS_SEQUENCE_A);
    mgs_axis axis = {mgs_generator_entry(recipe, sequence, i),
                     mgs_generator_entry(recipe, sequence, recipe->is_definite ? i : recipe->n + i),
                     mgs_generator_power(recipe->ratio, i)};
    return axis;
}

/* Conditioned: u* u, v* v and u* S v, summed in order of i. */
typedef struct mgs_sums {
    mgs_entry uu, vv, usv;
} mgs_sums;

MGS_INLINE mgs_sums mgs_generator_sum(mgs_sums sums, mgs_axis axis) {
    sums.uu = mgs_entry_add_outer(sums.uu, axis.u, axis.u);
    sums.vv = mgs_entry_add_outer(sums.vv, axis.v, axis.v);
    sums.usv = mgs_entry_add_outer(sums.usv, mgs_entry_scale(axis.v, axis.sigma), axis.u);
    return sums;
}

MGS_INLINE mgs_drawn mgs_generator_reflections(uint64_t system_key, mgs_sums sums) {
    const double alpha = 2 / sums.uu.re;
    mgs_drawn drawn = {system_key, alpha, 2 / sums.vv.re, mgs_entry_scale(sums.usv, alpha)};
    return drawn;
}

MGS_INLINE mgs_drawn mgs_generator_draw(const mgs_recipe *recipe, int64_t system) {
    mgs_drawn drawn = {mgs_random_key(recipe->key, (uint64_t)system), 0, 0, {0, 0}};
    if (recipe->kind != MGS_GENERATOR_CONDITIONED)
        return drawn;
    mgs_sums sums = {{0, 0}, {0, 0}, {0, 0}};
    for (int32_t i = 0; i < recipe->n; i++)
        sums = mgs_generator_sum(sums, mgs_generator_axis(recipe, drawn.key, i));
    return mgs_generator_reflections(drawn.key, sums);
}

/* Conditioned: A = S + p v* + u q*. */
MGS_INLINE mgs_entry mgs_generator_p(const mgs_drawn *drawn, mgs_axis row) {
    const mgs_entry conjugate = {drawn->gamma.re, -drawn->gamma.im};
    return mgs_entry_scale(mgs_entry_add_outer(mgs_entry_scale(row.v, -row.sigma), row.u, conjugate),
                           drawn->beta);
}

MGS_INLINE mgs_entry mgs_generator_q(const mgs_drawn *drawn, mgs_axis column) {
    return mgs_entry_scale(column.u, -drawn->alpha * column.sigma);
}

MGS_INLINE mgs_entry mgs_generator_combine(double s, mgs_entry p, mgs_entry v, mgs_entry u, mgs_entry q) {
    const mgs_entry diagonal = {s, 0};
    return mgs_entry_add_outer(mgs_entry_add_outer(diagonal, p, v), u, q);
}

MGS_INLINE mgs_entry mgs_generator_plain_a(const mgs_recipe *recipe, const mgs_drawn *drawn, int32_t row,
                                           int32_t column) {
    if (recipe->kind == MGS_GENERATOR_CONDITIONED) {
        const mgs_axis i = mgs_generator_axis(recipe, drawn->key, row);
        const mgs_axis j = mgs_generator_axis(recipe, drawn->key, column);
        return mgs_generator_combine(row == column ? i.sigma : 0, mgs_generator_p(drawn, i), j.v, i.u,
                                     mgs_generator_q(drawn, j));
    }
    const mgs_sequence sequence = mgs_random_sequence(drawn->key, MGS_SEQUENCE_A);
    return mgs_generator_entry(recipe, sequence, row * recipe->n + column);
}

/* A definite matrix mirrors its lower triangle, so either can be read. */
MGS_INLINE mgs_entry mgs_generator_a(const mgs_recipe *recipe, const mgs_drawn *drawn, int32_t row,
                                     int32_t column) {
    const int mirrored = recipe->is_definite && column > row;
    mgs_entry entry = mgs_generator_plain_a(recipe, drawn, mirrored ? column : row, mirrored ? row : column);
    entry.im = mirrored ? -entry.im : entry.im;
    if (row == column && recipe->is_definite) {
        entry.re = mgs_generator_definite_diagonal(recipe, entry.re);
        entry.im = 0;
    } else if (row == column && recipe->kind == MGS_GENERATOR_DOMINANT) {
        entry.re = mgs_generator_dominate(recipe, entry.re);
    }
    return entry;
}

/* Reads only `drawn->key`, which is mgs_random_key(recipe->key, system). */
MGS_INLINE mgs_entry mgs_generator_b(const mgs_recipe *recipe, const mgs_drawn *drawn, int32_t row,
                                     int64_t column) {
    const uint32_t each = (uint32_t)mgs_sequence_columns(recipe);
    const mgs_sequence sequence =
        mgs_random_sequence(drawn->key, MGS_SEQUENCE_B + (column < each ? 0 : column / each));
    return mgs_generator_entry(recipe, sequence, (int32_t)(column & (each - 1)) * recipe->rows + row);
}

/* Writes entry `index` of an array of `dtype`. */
MGS_INLINE void mgs_entry_store(mgs_dtype dtype, void *array, int64_t index, mgs_entry entry) {
    const int is_complex = mgs_dtype_is_complex(dtype);
    for (int part = 0; part <= is_complex; part++) {
        const double value = part ? entry.im : entry.re;
        if (mgs_dtype_is_double(dtype))
            ((double *)array)[(index << is_complex) + part] = value;
        else
            ((float *)array)[(index << is_complex) + part] = (float)value;
    }
}

#endif
