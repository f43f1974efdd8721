/* The screen of kernels/guard/screen.h on a vector of systems, or of one system's right-hand sides. Levels
 * lie in the leading 32 bits of a word, and may be negative here, so nothing is added to them. */
#ifndef MGS_KERNELS_CPU_SCREEN_H
#define MGS_KERNELS_CPU_SCREEN_H

#include "kernels/cpu/arithmetic.h"
#include "kernels/guard/screen.h"

INLINE words splat_level(int32_t level) {
    return splat_word(level * ((word)1 << KEY_SHIFT));
}

INLINE words level_of_bits(words bits) {
    return (words)((halves)bits >> MGS_LEVEL_SHIFT);
}

INLINE words level_of(pack a) {
    return level_of_bits(magnitude_bits(a, KEY_BITS));
}

/* Folds an entry into the size of its row. */
INLINE words larger_size(words size, pack entry) {
    return larger_key(size, magnitude_bits(entry, EXPONENT_BITS));
}

INLINE pack probe_entry(int row, words size) {
    pack entry = zero_pack();
    entry.part[0] = (vector)(size | splat_level((int32_t)mgs_probe_pattern(row, IS_DOUBLE)));
    return entry;
}

/* Moves an eliminated entry of the probe away from zero, so that no cancellation can hide a tiny pivot. */
INLINE pack enlarged_probe_entry(pack entry, words size) {
    entry.part[0] += (vector)(((words)(entry.part[0] + 0) & ~SIGNLESS_BITS) | size);
    return entry;
}

/* These fold a key into a running extreme, which begins as `start` in every lane. No key may lie beyond that,
 * so the first needs no comparison. The compiler can tell the first in straight-line code. */
INLINE words raised(words so_far, words start, words key) {
    return __builtin_constant_p(so_far) && so_far[0] == start[0] ? key : larger_key(so_far, key);
}
INLINE words lowered(words so_far, words start, words key) {
    return __builtin_constant_p(so_far) && so_far[0] == start[0] ? key : smaller_key(so_far, key);
}

typedef struct column_screen {
    words size, weight;
} column_screen;

INLINE column_screen start_column(void) {
    return (column_screen){{0}, splat_level(-MGS_LEVEL_TOP)};
}

INLINE void screen_entry(column_screen *column, words pivot_ratio, pack entry) {
    const column_screen start = start_column();
    const words level = level_of(entry);
    column->size = raised(column->size, start.size, level);
    column->weight = raised(column->weight, start.weight, pivot_ratio + level);
}

typedef struct screen {
    words largest_row, smallest_row, largest_pivot, smallest_pivot; /* as bits, not yet as levels */
    column_screen probe;
    words least_ratio, excess, least_solution, largest_solution;
} screen;

/* Member by member, since GCC would clear an initializer's struct with a slow string instruction. */
INLINE screen start_screen(void) {
    screen seen;
    seen.largest_row = seen.largest_pivot = seen.largest_solution = (words){0};
    seen.smallest_row = seen.smallest_pivot = splat_level(INT32_MAX);
    seen.probe = start_column();
    seen.least_ratio = seen.least_solution = splat_level(MGS_LEVEL_TOP);
    seen.excess = splat_level(-2 * MGS_LEVEL_TOP);
    return seen;
}

/* Returns the pivot's ratio to the size of its row. */
INLINE words screen_pivot(screen *seen, pack pivot, words row_size) {
    const screen start = start_screen();
    const words bits = magnitude_bits(pivot, KEY_BITS);
    seen->largest_row = raised(seen->largest_row, start.largest_row, row_size);
    seen->smallest_row = lowered(seen->smallest_row, start.smallest_row, row_size);
    seen->largest_pivot = raised(seen->largest_pivot, start.largest_pivot, bits);
    seen->smallest_pivot = lowered(seen->smallest_pivot, start.smallest_pivot, bits);
    const words ratio = level_of_bits(bits - row_size);
    seen->least_ratio = lowered(seen->least_ratio, start.least_ratio, ratio);
    return ratio;
}

INLINE words definite_scale(pack diagonal) {
    const words one = splat_level(mgs_level_of_one(IS_DOUBLE) << (MGS_LEVEL_SHIFT - 1));
    return ((((words)diagonal.part[0] & EXPONENT_BITS) >> 1) + one) & EXPONENT_BITS;
}

INLINE words scale_ratio(words scale) {
    return level_of_bits(scale) - splat_level(mgs_level_of_one(IS_DOUBLE));
}

INLINE void screen_definite_step(screen *seen, vector pivot, words scale, pack probe) {
    const words positive = larger_key((words)pivot, (words){0}) & KEY_BITS;
    const words bits =
        choose_words(greater(splat_level(MGS_LEVEL_HUGE), level_of_bits(positive)), positive, (words){0});
    const words least = splat_level(mgs_level_of_one(IS_DOUBLE)) + level_of_bits(scale) - level_of_bits(bits);
    const words level = larger_key(level_of(probe), least);
    seen->largest_row = larger_key(seen->largest_row, scale);
    seen->smallest_row = smaller_key(seen->smallest_row, scale);
    seen->smallest_pivot = smaller_key(seen->smallest_pivot, bits);
    seen->probe.size = larger_key(seen->probe.size, level);
    seen->probe.weight = larger_key(seen->probe.weight, scale_ratio(scale) + level);
}

/* The lanes whose right-hand side is not zero. They step through the systems, or else through the columns. */
static __attribute__((cold)) words nonzero_lanes(words sizes, const mgs_batch *batch, int64_t system,
                                                 int64_t column, bool by_columns) {
    words nonzero = splat_word(-1);
    for (int lane = 0; lane < LANES; lane++)
        if (sizes[lane] == 0 &&
            mgs_rhs_is_zero(batch, by_columns ? system : system + lane, by_columns ? column + lane : column))
            nonzero[lane] = 0;
    return nonzero;
}

/* The solution that counts for nothing. */
INLINE column_screen ignored_unless(mask counts, column_screen solution) {
    const int32_t largest_finite = mgs_level_of_infinity(IS_DOUBLE) - 1;
    return (column_screen){choose_words(counts, solution.size, splat_level(largest_finite)),
                           choose_words(counts, solution.weight, splat_level(-MGS_LEVEL_TOP))};
}

/* For a right-hand side that is not zero, or a solution that has been through ignored_unless. */
INLINE void screen_counted_solution(screen *seen, column_screen solution) {
    const screen start = start_screen();
    seen->excess = raised(seen->excess, start.excess, solution.weight - solution.size);
    seen->least_solution = lowered(seen->least_solution, start.least_solution, solution.size);
    seen->largest_solution = raised(seen->largest_solution, start.largest_solution, solution.size);
}

INLINE void screen_solution(screen *seen, column_screen solution, const mgs_batch *batch, int64_t system,
                            int64_t column, bool by_columns) {
    const words none = {0};
    if (__builtin_expect(any(equal(solution.size, none)), 0))
        solution = ignored_unless(
            greater(none, nonzero_lanes(solution.size, batch, system, column, by_columns)), solution);
    screen_counted_solution(seen, solution);
}

/* Each limit is passed where a difference is negative. */
INLINE words screen_status(const screen *seen, int n, mgs_operation operation) {
    const words one = splat_level(mgs_level_of_one(IS_DOUBLE));
    const words limit = one + splat_level(mgs_screen_limit(IS_DOUBLE));
    const words largest_row = level_of_bits(seen->largest_row),
                smallest_row = level_of_bits(seen->smallest_row);
    const words largest_pivot = level_of_bits(seen->largest_pivot);
    const words by_underflow = larger_key(one - smallest_row, (words){0}) - seen->least_solution;
    const words probe_size = larger_key(seen->probe.size, one - seen->least_ratio);
    const words magnified =
        larger_key(seen->probe.weight, larger_key(seen->excess, by_underflow) + probe_size);
    const words margins =
        (limit - magnified) | (seen->smallest_pivot - EXPONENT_ONE) |
        (splat_level(MGS_LEVEL_HUGE - 1) - largest_pivot) |
        (splat_level(mgs_level_of_infinity(IS_DOUBLE) - 1) - larger_key(probe_size, seen->largest_solution)) |
        (splat_level(mgs_screen_spread_limit(IS_DOUBLE)) + smallest_row - largest_row) |
        (splat_level(mgs_screen_growth_limit(n, IS_DOUBLE)) + largest_row - largest_pivot);
    words passed = {0};
    const bool is_cholesky = operation == MGS_OPERATION_CHOLESKY_FACTOR;
    if (operation == MGS_OPERATION_LU_FACTOR || is_cholesky)
        passed =
            choose_words(greater((words){0}, splat_level(mgs_screen_factors_limit(n, IS_DOUBLE)) -
                                                 probe_size - (is_cholesky ? largest_row - one : (words){0})),
                         splat_word(MGS_STATUS_NEARLY_SINGULAR), passed);
    return choose_words(greater((words){0}, margins), splat_word(MGS_STATUS_SUSPECT), passed);
}

#endif
