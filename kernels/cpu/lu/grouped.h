/* LU factors that only their own solves will read, one system a lane. A group of LANES systems is kept as the
 * vectors that a solve multiplies by, in the order of their use, so a solve is one forward read with no
 * transposition, exchange or division. Lanes past the batch's end repeat its last system.
 *
 * A group holds the row of b that each step takes, then L by bands of rows from the top, then U by the same
 * bands from the bottom. Only the top band may have fewer than BAND rows. A band has its columns side by
 * side, from the far end to the diagonal, and then its triangle by rows. U's diagonal holds reciprocals. */
#ifndef MGS_KERNELS_CPU_LU_GROUPED_H
#define MGS_KERNELS_CPU_LU_GROUPED_H

#include "kernels/cpu/transpose.h"

enum {
    GROUPED_MIN_N = 4,
    GROUPED_MAX_N = 256,
    BAND = 4,          /* unknowns in flight, to hide the latency of each one's sum */
    GROUPS_AT_ONCE = 2 /* in a solve, since memory serves two streams faster than one */
};

typedef uint8_t grouped_origins[LANES];

INLINE int64_t grouped_origin_bytes(int64_t n) {
    return round_up(n * (int64_t)sizeof(grouped_origins), VECTOR_BYTES);
}

INLINE int64_t grouped_bytes(int64_t n) {
    return grouped_origin_bytes(n) + n * n * (int64_t)sizeof(pack);
}

INLINE int64_t top_band_rows(int64_t n) {
    return (uint64_t)(n - 1) % BAND + 1;
}

/* Where the band of L that starts at row `top` lies among the n^2 vectors. */
INLINE int64_t lower_band(int64_t top) {
    return top * (top - 1) >> 1;
}

/* The same for the band of U that ends before row `end`. */
INLINE int64_t upper_band(int64_t n, int64_t end) {
    return lower_band(n) + lower_band(n - end + 1);
}

/* The same for any entry of the factors. */
INLINE int64_t grouped_place(int64_t n, int64_t row, int64_t column) {
    const int64_t end = n - (n - 1 - row) / BAND * BAND, top = end > BAND ? end - BAND : 0, rows = end - top;
    if (column < top)
        return lower_band(top) + column * rows + row - top;
    if (column < row)
        return lower_band(top) + top * rows + lower_band(row - top) + column - top;
    if (column >= end)
        return upper_band(n, end) + (n - 1 - column) * rows + end - 1 - row;
    return upper_band(n, end) + (n - end) * rows + lower_band(end - row) + end - 1 - column;
}

INLINE void grouped_runs(const mgs_batch *batch, mgs_role role, int64_t first, int64_t length,
                         real *runs[LANES]) {
    const int64_t last = batch->count - 1 - first;
    runs[0] = (real *)batch->arrays[role] + first * length;
    UNROLL
    for (int lane = 1; lane < LANES; lane++)
        runs[lane] = runs[lane - 1] + (lane <= last ? length : 0);
}

/* Finds `rows` unknowns of each group, after the first `known`. Group g has unknown k in y[k * step + g]. */
INLINE void grouped_substitute(int groups, const pack **from, int64_t known, int rows, int step, pack *y) {
    pack own[GROUPS_AT_ONCE][BAND];
    UNROLL
    for (int g = 0; g < groups; g++) {
        UNROLL
        for (int i = 0; i < rows; i++)
            own[g][i] = y[(known + i) * step + g];
    }
    for (int64_t k = 0; k < known; k++) {
        UNROLL
        for (int g = 0; g < groups; g++) {
            const pack value = y[k * step + g];
            UNROLL
            for (int i = 0; i < rows; i++)
                own[g][i] = minus_product(own[g][i], *from[g]++, value);
        }
    }
    UNROLL
    for (int i = 0; i < rows; i++) {
        UNROLL
        for (int g = 0; g < groups; g++) {
            UNROLL
            for (int k = 0; k < i; k++)
                own[g][i] = minus_product(own[g][i], *from[g]++, own[g][k]);
            y[(known + i) * step + g] = own[g][i] = step > 0 ? own[g][i] : product(own[g][i], *from[g]++);
        }
    }
}

INLINE void grouped_forward(int groups, const pack **from, int64_t n, pack *y) {
    UNROLL
    for (int rows = 2; rows <= BAND; rows++)
        if (top_band_rows(n) == rows)
            grouped_substitute(groups, from, 0, rows, groups, y);
    for (int64_t top = top_band_rows(n); top < n; top += BAND)
        grouped_substitute(groups, from, top, BAND, groups, y);
}

INLINE void grouped_backward(int groups, const pack **from, int64_t n, pack *y) {
    int64_t known = 0;
    for (y += (n - 1) * groups; known + BAND <= n; known += BAND)
        grouped_substitute(groups, from, known, BAND, -groups, y);
    UNROLL
    for (int rows = 1; rows < BAND; rows++)
        if (n - known == rows)
            grouped_substitute(groups, from, known, rows, -groups, y);
}

/* Puts the rows of b in the order of the steps. */
INLINE void grouped_load_rhs(const mgs_batch *batch, int64_t first, const grouped_origins *origins, pack *y) {
    const int64_t n = batch->problem.n;
    real *runs[LANES];
    grouped_runs(batch, MGS_B, first, n, runs);
    for (int64_t k = 0; k < n; k++) {
        vector row = {0};
        UNROLL
        for (int lane = 0; lane < LANES; lane++)
            row[lane] = runs[lane][origins[k][lane]];
        y[k * GROUPS_AT_ONCE].part[0] = row;
    }
}

INLINE void grouped_store_solution(const mgs_batch *batch, int64_t first, pack *y) {
    const int64_t n = batch->problem.n;
    const mask failed = is_nonfinite(magnitude_bits(y[0], EXPONENT_BITS)); /* any other unknown reaches it */
    for (int64_t k = 0; any(failed) && k < n; k++)
        y[k * GROUPS_AT_ONCE] = choose_pack(failed, nan_pack(), y[k * GROUPS_AT_ONCE]);
    const words status = choose_words(failed, splat_word(MGS_STATUS_NONFINITE), (words){0});
    if (first + LANES <= batch->count)
        store_status(batch->status + first, status);
    else
        for (int lane = 0; first + lane < batch->count; lane++)
            batch->status[first + lane] = (int32_t)status[lane];

    real *runs[LANES];
    grouped_runs(batch, MGS_X, first, n, runs);
    for (int64_t next = 0; next < n; next += PIECE_LANES) {
        const int64_t at = smaller(next, n - PIECE_LANES);
        vector moved[PIECE_LANES];
        UNROLL
        for (int e = 0; e < PIECE_LANES; e++)
            moved[e] = tidy(y[(at + e) * GROUPS_AT_ONCE]).part[0];
        scatter_tile(runs, at, PIECE_LANES, moved);
    }
}

/* The hardware foresees only the factors. The group may lie past the batch's end. */
INLINE void grouped_prefetch_small_arrays(const mgs_batch *batch, int64_t group) {
    const int64_t n = batch->problem.n, bytes = n * (int64_t)sizeof(pack);
    prefetch_nearest((const void *)((uintptr_t)batch->b + group * bytes), bytes);
    prefetch_nearest((const void *)((uintptr_t)batch->x + group * bytes), bytes);
    prefetch_nearest((const void *)((uintptr_t)batch->a + group * grouped_bytes(n)), grouped_origin_bytes(n));
}

/* The two halves of the batch go side by side. If its groups are odd in number, the last goes with itself. */
static void grouped_solve(const mgs_batch *batch, void *workspace) {
    const int64_t n = batch->problem.n, groups = (batch->count + LANES - 1) / LANES, half = groups / 2;
    pack *y = workspace;
    for (int64_t turn = 0; turn < groups - half; turn++) {
        const int64_t group[GROUPS_AT_ONCE] = {turn < half ? turn : groups - 1, half + turn};
        const pack *from[GROUPS_AT_ONCE];
        UNROLL
        for (int g = 0; g < GROUPS_AT_ONCE; g++) {
            const char *start = (const char *)batch->a + group[g] * grouped_bytes(n);
            from[g] = (const pack *)(start + grouped_origin_bytes(n));
            grouped_prefetch_small_arrays(batch, group[g] + 1);
            grouped_load_rhs(batch, group[g] * LANES, (const grouped_origins *)start, y + g);
        }
        grouped_forward(GROUPS_AT_ONCE, from, n, y);
        grouped_backward(GROUPS_AT_ONCE, from, n, y);
        for (int g = 0; g < GROUPS_AT_ONCE; g++)
            grouped_store_solution(batch, group[g] * LANES, y + g);
    }
}

#endif
