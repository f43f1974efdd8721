/* One system a lane, for any n whose group of systems stays in the cache. [A | b] is eliminated in panels of
 * DEPTH columns, and the columns to the right of a panel are taken a strip at a time, held in registers. */
#ifndef MGS_KERNELS_CPU_LU_LANES_H
#define MGS_KERNELS_CPU_LU_LANES_H

#include "kernels/cpu/check.h"
#include "kernels/cpu/lu/listed.h"
#include "kernels/cpu/screen.h"
#include "kernels/cpu/transpose.h"
#include "kernels/cpu/workspace.h"

enum {
    LANES_MAX_N = VECTOR_BYTES == 64 ? 64 : 128, /* there, a set of rows is one 64-bit number */
    DEPTH = 4,
    STRIP = REGISTERS == 32 ? (IS_COMPLEX ? 2 : 5) : (IS_COMPLEX ? 1 : 3)
};

typedef struct lanes_group {
    int n, columns; /* of A and b; the probe comes next */
    int tag_column; /* the last: each row's tag and size move with it */
    int64_t stride; /* odd, so that a column spreads over the cache */
    pack *entries;  /* [A | b | probe] by rows, padded to whole panels */
    pack *original; /* a copy for the check */
    pack *reciprocals;
    words *ratios;              /* of each pivot to the size of its row */
    words *pivot_rows;          /* what each step exchanged its row with */
    int32_t *a_slots, *b_slots; /* the vector of `entries` for each real number of a system */
    prefetcher ahead;
} lanes_group;

static lanes_group lanes_layout(const mgs_problem *problem, arena *space) {
    const int n = problem->n, columns = n + (int)problem->nrhs, padded = (int)round_up(n, DEPTH);
    lanes_group group = {.n = n, .columns = columns, .tag_column = columns >= padded ? columns + 1 : padded};
    group.stride = (group.tag_column + 1) | 1;
    group.reciprocals = take(space, n, sizeof(pack));
    group.ratios = take(space, n, sizeof(words));
    group.pivot_rows = take(space, n, sizeof(words));
    group.entries = take(space, padded * group.stride, sizeof(pack));
    group.a_slots = take(space, n * n * PARTS, sizeof(int32_t));
    group.b_slots = take(space, n * problem->nrhs * PARTS, sizeof(int32_t));
    group.original = take(space, n * group.stride, sizeof(pack));
    return group;
}

static void lanes_load(lanes_group *group, const mgs_batch *batch, mgs_role role, int64_t first, int length,
                       const int32_t *slots) {
    real *runs[LANES];
    find_runs(batch, role, first, length * (int64_t)sizeof(real), runs);
    gather_runs((const real *const *)runs, length, slots, (vector *)group->entries, &group->ahead);
}

static void lanes_store(const lanes_group *group, const mgs_batch *batch, int64_t first, int length,
                        const int32_t *slots) {
    real *runs[LANES];
    find_runs(batch, MGS_X, first, length * (int64_t)sizeof(real), runs);
    scatter_runs(runs, length, slots, (const vector *)group->entries);
}

/* The best key of each lane so far, and the row that has it. */
typedef struct search {
    words key, row;
} search;

INLINE void consider(search *best, words key, words row) {
    best->row = choose_words(greater(key, best->key), row, best->row);
    best->key = larger_key(best->key, key);
}

/* Exchanges `length` vectors of row k with those of each lane's pivot row. `corner` is their start in row 0.
 */
#if VECTOR_BYTES == 64
/* Lanes are many and masks are free, so lanes that chose the same row move together. */
INLINE void lanes_swap(pack *corner, int64_t stride, int k, words pivot_rows, int64_t length,
                       prefetcher *ahead) {
    enum { AT_ONCE = 4 };
    word numbers[LANES];
    uint64_t left = 0;
    memcpy(numbers, &pivot_rows, sizeof numbers);
    __asm__("" : "+m"(numbers)); /* loads are cheaper than extractions */
    UNROLL
    for (int lane = 0; lane < LANES; lane++)
        left |= (uint64_t)1 << numbers[lane];
    left &= ~((uint64_t)1 << k);
    vector *top = (vector *)(corner + k * stride);
    while (left != 0) {
        vector *rows[AT_ONCE];
        mask chosen[AT_ONCE];
        UNROLL
        for (int s = 0; s < AT_ONCE; s++, left &= left - 1) {
            /* Spare turns swap row k with itself. */
            const int64_t row = __builtin_ctzll(left | (uint64_t)(left == 0) << k);
            rows[s] = (vector *)(corner + row * stride);
            chosen[s] = equal(pivot_rows, splat_word((word)row));
        }
        for (int64_t j = 0; j < length; j++) {
            const vector displaced = top[j];
            vector pivot = displaced, entries[AT_ONCE];
            UNROLL
            for (int s = 0; s < AT_ONCE; s++)
                entries[s] = held(rows[s][j]);
            UNROLL
            for (int s = 0; s < AT_ONCE; s++) {
                pivot = choose(chosen[s], entries[s], pivot);
                rows[s][j] = choose(chosen[s], displaced, entries[s]);
            }
            top[j] = pivot;
            prefetch_steps(ahead, 1);
        }
    }
}
#else
INLINE void lanes_swap(pack *corner, int64_t stride, int k, words pivot_rows, int64_t length,
                       prefetcher *ahead) {
    if (!any(greater(pivot_rows, splat_word(k))))
        return;
    vector *top = (vector *)(corner + k * stride), *rows[LANES];
    UNROLL
    for (int lane = 0; lane < LANES; lane++)
        rows[lane] = (vector *)(corner + pivot_rows[lane] * stride);
    for (int64_t j = 0; j < length; j++) {
        const vector displaced = top[j];
        vector pivot = displaced;
        UNROLL
        for (int lane = 0; lane < LANES; lane++) {
            const vector entry = held(rows[lane][j]);
            pivot = choose_lane(lane, entry, pivot);
            rows[lane][j] = choose_lane(lane, displaced, entry);
        }
        top[j] = pivot;
        prefetch_steps(ahead, 1);
    }
}
#endif

/* The last panel may reach into b or the padding, which it treats like any later column. */
INLINE void lanes_factor_panel_for(lanes_group *group, int first, bool is_listed) {
    const int64_t n = group->n, stride = group->stride, tag = group->tag_column - first;
    pack *const corner = group->entries + first, *const end = corner + n * stride;
    /* Narrower vectors take so many steps for each line that a list is cheaper left to the updates. */
    const bool is_idle = is_listed && VECTOR_BYTES < LINE_BYTES;
    prefetcher ahead = is_idle ? (prefetcher){(uintptr_t)corner} : group->ahead;
    ahead.lines = is_listed ? ahead.lines : NULL;

    search best = {splat_word(-1), {0}};
    words number = splat_word(first);
    for (const pack *row = corner + first * stride; row < end; row += stride, number += 1)
        consider(&best, pivot_key(row[0], (words)row[tag].part[0] & row_tag(0)), number);

    UNROLL
    for (int p = 0; p < DEPTH; p++) {
        const int k = first + p;
        pack *row = corner + k * stride, u[DEPTH];
        group->pivot_rows[k] = best.row;
        if (k + 1 < n)
            lanes_swap(corner, stride, k, best.row, tag * PARTS + 1, &ahead);
        const pack r = group->reciprocals[k] = reciprocal(row[p]);
        if (k + 1 == n)
            break;
        UNROLL
        for (int j = p + 1; j < DEPTH; j++)
            u[j] = row[j];

        best.key = splat_word(-1);
        number = splat_word(k + 1);
        for (row += stride; row < end; row += stride, number += 1) {
            const pack l = row[p] = product(row[p], r);
            UNROLL
            for (int j = p + 1; j < DEPTH; j++) {
                const pack entry = row[j] = minus_product(row[j], l, u[j]);
                if (j == p + 1)
                    consider(&best, pivot_key(entry, (words)row[tag].part[0] & row_tag(0)), number);
            }
            prefetch_steps(&ahead, 1);
        }
    }
    if (!is_idle)
        group->ahead.next = ahead.next;
}

/* Applies a panel to `width` columns. Both pointers are in the panel's first row. */
INLINE void lanes_update_strip(const pack *panel, pack *strip, const pack *end, int64_t stride, int width,
                               prefetcher *ahead) {
    pack u[DEPTH][STRIP];
    UNROLL
    for (int p = 0; p < DEPTH; p++, panel += stride, strip += stride) {
        UNROLL
        for (int j = 0; j < width; j++) {
            u[p][j] = strip[j];
            UNROLL
            for (int q = 0; q < p; q++)
                u[p][j] = minus_product(u[p][j], panel[q], u[q][j]);
            strip[j] = u[p][j];
        }
    }
    for (; panel < end; panel += stride, strip += stride) {
        pack c[STRIP];
        UNROLL
        for (int j = 0; j < width; j++)
            c[j] = strip[j];
        UNROLL
        for (int p = 0; p < DEPTH; p++) {
            const pack l = width > 1 || IS_COMPLEX ? held_pack(panel[p]) : panel[p];
            UNROLL
            for (int j = 0; j < width; j++)
                c[j] = minus_product(c[j], l, u[p][j]);
        }
        UNROLL
        for (int j = 0; j < width; j++)
            strip[j] = c[j];
        prefetch_steps(ahead, 1);
    }
}

INLINE void lanes_update_for(lanes_group *group, int first, bool is_listed) {
    const int64_t stride = group->stride;
    pack *panel = group->entries + first * stride + first, *strip = panel + DEPTH;
    const pack *end = group->entries + group->n * stride;
    prefetcher ahead = group->ahead;
    ahead.lines = is_listed ? ahead.lines : NULL;
    int left = group->columns + 1 - first - DEPTH;
    for (; left >= STRIP; left -= STRIP, strip += STRIP)
        lanes_update_strip(panel, strip, end, stride, STRIP, &ahead);
    UNROLL
    for (int width = 1; width < STRIP; width++)
        if (left == width)
            lanes_update_strip(panel, strip, end, stride, width, &ahead);
    group->ahead.next = ahead.next;
}

/* Gives each row its tag, its size and its entry of the probe. */
NOINLINE void lanes_measure_rows(const lanes_group *group) {
    const int n = group->n;
    pack *row = group->entries;
    for (int i = 0; i < n; i++, row += group->stride) {
        words size = magnitude_bits(row[n - 1], EXPONENT_BITS);
        for (int j = 0; j + 1 < n; j += 2)
            size = larger_key(size, larger_size(magnitude_bits(row[j], EXPONENT_BITS), row[j + 1]));
        row[group->columns] = probe_entry(i, size);
        row[group->tag_column].part[0] = (vector)(size | row_tag(i));
    }
}

/* Packed systems have their own copy of these, which spares their loops the test for a list of lines. */
NOINLINE void lanes_factor_panel(lanes_group *group, int first) {
    if (group->ahead.lines)
        lanes_factor_panel_for(group, first, true);
    else
        lanes_factor_panel_for(group, first, false);
}

NOINLINE void lanes_update(lanes_group *group, int first) {
    if (group->ahead.lines)
        lanes_update_for(group, first, true);
    else
        lanes_update_for(group, first, false);
}

/* Leaves U, and b and the probe after the forward substitution. */
static void lanes_factor(lanes_group *group) {
    lanes_measure_rows(group);
    for (int first = 0; first < group->n; first += DEPTH) {
        lanes_factor_panel(group, first);
        lanes_update(group, first);
    }
}

/* Substitutes back through `width` adjacent columns, and screens them. */
INLINE void lanes_substitute_columns(const lanes_group *group, pack *y, int width, column_screen *solutions) {
    const int64_t stride = group->stride;
    UNROLL
    for (int j = 0; j < width; j++)
        solutions[j] = start_column();
    /* Two unknowns a pass halve the stores. */
    int k = group->n - 1;
    for (; k >= 1; k -= 2) {
        const pack *u = group->entries + k - 1;
        pack last[2], before[2];
        UNROLL
        for (int j = 0; j < width; j++) {
            last[j] = product(y[k * stride + j], group->reciprocals[k]);
            before[j] = product(minus_product(y[(k - 1) * stride + j], u[(k - 1) * stride + 1], last[j]),
                                group->reciprocals[k - 1]);
            y[k * stride + j] = tidy(last[j]);
            y[(k - 1) * stride + j] = tidy(before[j]);
            screen_entry(&solutions[j], group->ratios[k], last[j]);
            screen_entry(&solutions[j], group->ratios[k - 1], before[j]);
        }
        for (int64_t row = (k - 2) * stride; row >= 0; row -= stride) {
            const pack u_last = u[row + 1], u_before = u[row];
            UNROLL
            for (int j = 0; j < width; j++)
                y[row + j] = minus_product(minus_product(y[row + j], u_last, last[j]), u_before, before[j]);
        }
    }
    UNROLL
    for (int j = 0; j < width && k == 0; j++) {
        y[j] = tidy(product(y[j], group->reciprocals[0]));
        screen_entry(&solutions[j], group->ratios[0], y[j]);
    }
}

/* Turns b into x for the systems from `first` on, and returns the status. */
NOINLINE words lanes_substitute(const lanes_group *group, const mgs_batch *batch, int64_t first) {
    const int n = group->n, nrhs = group->columns - n;
    screen seen = start_screen();
    pack *row = group->entries;
    for (int k = 0; k < n; k++, row += group->stride) {
        const words size = (words)row[group->tag_column].part[0] & EXPONENT_BITS;
        group->ratios[k] = screen_pivot(&seen, row[k], size);
        row[group->columns] = enlarged_probe_entry(row[group->columns], size);
    }
    for (int column = 0; column <= nrhs; column += 2) {
        column_screen solutions[2];
        if (column < nrhs)
            lanes_substitute_columns(group, group->entries + n + column, 2, solutions);
        else
            lanes_substitute_columns(group, group->entries + n + column, 1, solutions);
        for (int j = 0; j < 2 && column + j <= nrhs; j++) {
            if (column + j == nrhs)
                seen.probe = solutions[j];
            else
                screen_solution(&seen, solutions[j], batch, first, column + j, false);
        }
    }
    return screen_status(&seen, n, batch->problem.operation);
}

/* For n = 1, with the input in `original`. */
static void lanes_correct_quotients(const lanes_group *group) {
    for (int j = 1; j < group->columns; j++)
        group->entries[j] = tidy(corrected_quotient(group->entries[j], group->original[j], group->original[0],
                                                    group->reciprocals[0]));
}

NOINLINE vector lanes_check(const lanes_group *group) {
    vector ratio = {0};
    for (int j = group->n; j < group->columns; j++)
        ratio = larger(ratio, lanes_ratio(group->n, group->original, group->stride, group->original + j,
                                          group->entries + j, group->stride));
    return ratio;
}

#endif
