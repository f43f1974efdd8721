/* Powers of two for the rows and columns of A, under which no entry reaches 2 and one entry in each row and
 * column is at least 1. They are the dual variables of a matching of columns to rows with the largest sum of
 * exponents, so they undo any scaling that A came with, also where A is sparse. */
#ifndef MGS_KERNELS_GUARD_SCALING_H
#define MGS_KERNELS_GUARD_SCALING_H

#include "kernels/guard/state.h"

enum {
    UNREACHED = 1 << 27, /* a distance from here up leads through a zero */
    KEY_DISTANCES = 1 << 21,
    FREE_ROW = MGS_MAX_N /* the bit of a key above the row's tag */
};

/* The exponents of A borrow the matrix's memory, by columns. */
WIDE_INLINE int32_t *exponents_of(const retry *s, int column) {
    return (int32_t *)s->matrix + (int64_t)column * s->stride;
}

/* Starts with the scaling by each row's and then each column's largest entry. False for NaN or Inf. */
RETRY_STAGE int read_exponents(const retry *s) {
    const table_share share = share_table(s);
    const int n = s->n, by_rows = s->layout == MGS_ROW_MAJOR;
    int largest = 0;
    FOR_OWN_ENTRIES(outer, inner, share, n) {
        const int i = by_rows ? outer : inner, j = by_rows ? inner : outer;
        const int exponent =
            wide_exponent(s->gamma ? shifted_at(s, i, j) : wide_read(s->a, outer * n + inner));
        exponents_of(s, j)[i] = exponent;
        largest = larger_exponent(largest, exponent);
    }
    if (team_max_exponent(s, largest) >= NONFINITE_EXPONENT)
        return 0;
    FOR_OWN(i, n, s) {
        largest = ZERO_EXPONENT;
        for (int j = 0; j < n; j++)
            largest = larger_exponent(largest, exponents_of(s, j)[i]);
        s->row_shift[i] = largest == ZERO_EXPONENT ? 0 : -largest;
        s->pivot_column[i] = NO_INDEX;
    }
    team_sync(s->threads);
    FOR_OWN(j, n, s) {
        largest = ZERO_EXPONENT;
        for (int i = 0; i < n; i++)
            largest = larger_exponent(largest, exponents_of(s, j)[i] + s->row_shift[i]);
        s->column_shift[j] = largest < -UNREACHED ? 0 : -largest;
    }
    team_sync(s->threads);
    return 1;
}

/* One step of Dijkstra's search, from a column at distance `so_far`. Returns the key of the nearest row that
 * is not yet settled, a free one if there is a choice, or 0. A settled row's parent is stored inverted. */
RETRY_STAGE uint32_t reach_rows(const retry *s, int column, int so_far, int is_first) {
    const int32_t *exponents = exponents_of(s, column);
    const int start = so_far - s->column_shift[column];
    uint32_t best = 0;
    FOR_OWN(i, s->n, s) {
        if (!is_first && s->parent[i] < 0)
            continue;
        int distance = start - exponents[i] - s->row_shift[i];
        if (is_first || distance < s->distance[i]) {
            s->distance[i] = distance;
            s->parent[i] = column;
        } else {
            distance = s->distance[i];
        }
        const uint32_t nearness = (uint32_t)larger_exponent(KEY_DISTANCES - 1 - distance, 1);
        const uint32_t key = nearness * 2 * FREE_ROW + (s->pivot_column[i] == NO_INDEX ? FREE_ROW : 0) +
                             (uint32_t)(MGS_ROW_TAG_MASK - i);
        best = larger_bits(best, distance < UNREACHED ? key : 0);
    }
    return team_max(s->threads, best);
}

/* Shifts the settled rows and their columns so that the path to `row` has no slack, and matches along it. */
RETRY_STAGE void augment(const retry *s, int column, int row) {
    const int length = s->distance[row];
    FOR_OWN(i, s->n, s) {
        if (s->parent[i] >= 0)
            continue;
        s->parent[i] = ~s->parent[i];
        s->row_shift[i] -= length - s->distance[i];
        s->column_shift[s->pivot_column[i]] += length - s->distance[i];
    }
    team_sync(s->threads);
    if (team_rank(s->threads) == 0) {
        s->column_shift[column] += length;
        for (int from = NO_INDEX; from != column;) {
            from = s->parent[row];
            const int displaced = from == column ? (int)NO_INDEX : s->matched_row[from];
            s->matched_row[from] = row;
            s->pivot_column[row] = from;
            row = displaced;
        }
    }
    team_sync(s->threads);
}

/* Returns a status, which is k if the first k columns are dependent whatever their nonzero entries are.
 * Meanwhile pivot_column holds the column that each row is matched to. */
RETRY_STAGE int32_t find_scaling(const retry *s) {
    const uint32_t free_and_tight = (uint32_t)(KEY_DISTANCES - 1) * 2 * FREE_ROW + FREE_ROW;
    if (!read_exponents(s))
        return MGS_STATUS_NONFINITE;
    RETRY_LOOP
    for (int k = 0; k < s->n; k++) {
        RETRY_LOOP
        for (int column = k, so_far = 0;;) {
            const uint32_t key = reach_rows(s, column, so_far, column == k);
            if (key == 0)
                return k + 1;
            const int row = MGS_ROW_TAG_MASK - (int)(key & MGS_ROW_TAG_MASK);
            const int owns_row = row % team_size(s->threads) == team_rank(s->threads);
            if (column == k && key >= free_and_tight) { /* the usual case, which needs no barrier */
                if (owns_row) {
                    s->matched_row[k] = row;
                    s->pivot_column[row] = k;
                }
                break;
            }
            if (key & FREE_ROW) {
                augment(s, k, row);
                break;
            }
            if (owns_row)
                s->parent[row] = ~s->parent[row];
            column = s->pivot_column[row];
            so_far = s->distance[row];
        }
    }
    team_sync(s->threads);
    return MGS_STATUS_SOLVED;
}

/* A definite matrix needs no search: the same power for row i and column i brings its diagonal into [1, 4).
 */
RETRY_STAGE int32_t find_definite_scaling(const retry *s) {
    const table_share share = share_table(s);
    int largest = 0;
    FOR_OWN_ENTRIES(i, j, share, s->n) {
        largest = larger_exponent(largest, wide_exponent(input_at(s, i, j)));
    }
    FOR_OWN(i, s->n, s) {
        const int exponent = wide_exponent(input_at(s, i, i));
        s->row_shift[i] = s->column_shift[i] =
            exponent == ZERO_EXPONENT ? 0 : ((exponent & 1) - exponent) / 2;
        s->matched_row[i] = i;
    }
    return team_max_exponent(s, largest) < NONFINITE_EXPONENT ? MGS_STATUS_SOLVED : MGS_STATUS_NONFINITE;
}

#endif
