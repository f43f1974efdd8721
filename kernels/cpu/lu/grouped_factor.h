/* Makes the factors of grouped.h from real, column-major matrices. It takes BAND columns of A at a time and
 * applies all earlier steps to them in registers. L's bands already have the order that this needs, so the
 * factors are made where they stay. */
#ifndef MGS_KERNELS_CPU_LU_GROUPED_FACTOR_H
#define MGS_KERNELS_CPU_LU_GROUPED_FACTOR_H

#include "kernels/cpu/lu/grouped.h"
#include "kernels/cpu/screen.h"
#include "kernels/cpu/variant.h"
#include "kernels/guard/workspace.h"

enum { BAND_COLUMNS = REGISTERS == 32 ? BAND : BAND / 2 }; /* of a band, that fit the registers */

typedef struct panel_row {
    pack entries[BAND];
    words tag;
} panel_row;

typedef struct row_exchange {
    uint8_t lane, upper, lower;
} row_exchange;

typedef struct grouped_work {
    int64_t n;
    pack *factors;    /* the group's */
    panel_row *panel; /* the first has the top band's width, and lies in the last entries */
    words *sizes;     /* of the rows of A */
    pack *pivots, *probe;
    row_exchange *exchanges;
    int64_t exchanged;
    uintptr_t later_a, later_factors; /* to prefetch */

    real *retried; /* one system's factors from the second attempt */
    int32_t *retried_pivots;
    void *retry_workspace;
} grouped_work;

static grouped_work grouped_layout(const mgs_problem *problem, arena *space) {
    const int64_t n = problem->n;
    grouped_work work = {n};
    work.panel = take(space, n, sizeof(panel_row)); /* also serves a solve, for y */
    work.sizes = take(space, n, sizeof(words));
    work.pivots = take(space, n, sizeof(pack));
    work.probe = take(space, n, sizeof(pack));
    work.exchanges = take(space, n * LANES, sizeof(row_exchange));
    work.retried = take(space, n * n, sizeof(real));
    work.retried_pivots = take(space, n, sizeof(int32_t));
    work.retry_workspace = take(space, mgs_retry_bytes(problem), 1);
    return work;
}

/* Of `count` vectors in each of two rows. */
INLINE void exchange_lane(int lane, void *upper, void *lower, int64_t count, int64_t apart) {
    UNROLL_4
    for (int64_t j = 0; j < count; j++) {
        real displaced, *a = (real *)upper + j * apart * LANES + lane,
                        *b = (real *)lower + j * apart * LANES + lane;
        memcpy(&displaced, a, sizeof displaced);
        memcpy(a, b, sizeof displaced);
        memcpy(b, &displaced, sizeof displaced);
    }
}

/* Here and below the panel has the columns from `left` on, which is negative in a narrow first panel. */
NOINLINE void grouped_load_panel(const grouped_work *work, real *const runs[LANES], int64_t left) {
    const int64_t n = work->n;
    panel_row *panel = work->panel;
    words *sizes = work->sizes;
    for (int64_t next = 0; next < n; next += PIECE_LANES) {
        const int64_t at = smaller(next, n - PIECE_LANES);
        words size[PIECE_LANES];
        UNROLL
        for (int e = 0; e < PIECE_LANES; e++)
            size[e] = sizes[at + e];
        UNROLL
        for (int j = 0; j < BAND; j++) {
            pack moved[PIECE_LANES];
            gather_tile((const real *const *)runs, (left + j < 0 ? 0 : left + j) * n + at, PIECE_LANES,
                        (vector *)moved);
            UNROLL
            for (int e = 0; e < PIECE_LANES; e++)
                size[e] = larger_size(size[e], panel[at + e].entries[j] = moved[e]);
        }
        UNROLL
        for (int e = 0; e < PIECE_LANES; e++)
            sizes[at + e] = size[e];
    }
    for (int64_t i = 0; i < work->exchanged; i++) {
        const row_exchange each = work->exchanges[i];
        exchange_lane(each.lane, panel + each.upper, panel + each.lower, BAND, 1);
    }
}

INLINE void grouped_prefetch(uintptr_t *later, int64_t bytes) {
    prefetch_bytes((const void *)*later, bytes);
    *later += bytes;
}

/* Applies the steps before `left` to one band of the panel, from its column `first` on. */
INLINE void grouped_update_band(grouped_work *work, int64_t left, int64_t top, int rows, int first) {
    const int64_t n = work->n, steps = smaller(top, left);
    const pack *l = work->factors + lower_band(top);
    panel_row *band = work->panel + top;
    pack c[BAND][BAND_COLUMNS];
    UNROLL
    for (int i = 0; i < rows; i++) {
        UNROLL
        for (int j = 0; j < BAND_COLUMNS; j++)
            c[i][j] = band[i].entries[first + j];
    }
    /* The band fetches as much as it holds. With the widest vectors that is too much to ask for at once. */
    enum { IS_PACED = VECTOR_BYTES == LINE_BYTES, DUE = sizeof(pack) * BAND_COLUMNS };
    const int64_t pace = IS_PACED && steps > 0 ? smaller((int64_t)rows * DUE / steps, LINE_BYTES) : 0;
    const int64_t at_once = (int64_t)rows * DUE - steps * pace;
    grouped_prefetch(&work->later_a, at_once);
    for (const panel_row *row = work->panel, *end = row + steps; row < end; row++, l += rows) {
        pack u[BAND_COLUMNS];
        if (IS_PACED) {
            __builtin_prefetch((const void *)work->later_a, 0, SECOND_LEVEL);
            __builtin_prefetch((const void *)work->later_factors, 0, SECOND_LEVEL);
            work->later_a += pace, work->later_factors += pace;
        }
        UNROLL
        for (int j = 0; j < BAND_COLUMNS; j++)
            u[j] = held_pack(row->entries[first + j]);
        UNROLL
        for (int i = 0; i < rows; i++) {
            const pack multiplier = held_pack(l[i]);
            UNROLL
            for (int j = 0; j < BAND_COLUMNS; j++)
                c[i][j] = minus_product(c[i][j], multiplier, u[j]);
        }
    }
    grouped_prefetch(&work->later_factors, at_once);
    if (top < left) {
        pack *u = work->factors + upper_band(n, top + rows) + (n - left - first) * rows - 1;
        UNROLL
        for (int i = 0; i < rows; i++) {
            UNROLL
            for (int j = 0; j < BAND_COLUMNS; j++) {
                UNROLL
                for (int k = 0; k < i; k++)
                    c[i][j] = minus_product(c[i][j], l[lower_band(i) + k], c[k][j]);
                u[-j * rows - i] = c[i][j];
            }
        }
    }
    UNROLL
    for (int i = 0; i < rows; i++) {
        UNROLL
        for (int j = 0; j < BAND_COLUMNS; j++)
            band[i].entries[first + j] = c[i][j];
    }
}

NOINLINE void grouped_update_panel(grouped_work *shared, int64_t left) {
    grouped_work work = *shared;
    for (int first = 0; first < BAND; first += BAND_COLUMNS) {
        UNROLL
        for (int rows = 1; rows < BAND; rows++)
            if (work.n % BAND == rows)
                grouped_update_band(&work, left, 0, rows, first);
    }
    for (int64_t top = work.n % BAND; top < work.n; top += BAND)
        for (int first = 0; first < BAND; first += BAND_COLUMNS)
            grouped_update_band(&work, left, top, BAND, first);
    shared->later_a = work.later_a, shared->later_factors = work.later_factors;
}

/* Step k's exchanges, in the panel and in L, for the lanes whose best key is in another row. */
NOINLINE void grouped_exchange(grouped_work *work, int64_t left, int64_t k, words best) {
    panel_row *panel = work->panel;
    words rows = {0}, number = splat_word((word)k);
    for (const panel_row *row = panel + k; row < panel + work->n; row++, number += 1)
        rows = choose_words(equal(pivot_key(row->entries[k - left], row->tag), best), number, rows);
    const int64_t earlier = work->exchanged;
    for (int lane = 0; lane < LANES; lane++) {
        work->exchanges[work->exchanged] = (row_exchange){(uint8_t)lane, (uint8_t)k, (uint8_t)rows[lane]};
        work->exchanged += rows[lane] != k;
    }
    for (int64_t i = earlier; i < work->exchanged; i++) {
        const row_exchange each = work->exchanges[i];
        const int64_t in_band = (uint64_t)(each.lower - left) % BAND;
        exchange_lane(each.lane, panel + k, panel + each.lower, sizeof(panel_row) / VECTOR_BYTES, 1);
        if (left > 0)
            exchange_lane(each.lane, work->factors + lower_band(left) + k - left,
                          work->factors + lower_band(each.lower - in_band) + in_band, left, BAND);
    }
}

NOINLINE void grouped_factor_panel(grouped_work *work, int64_t left) {
    const int64_t n = work->n, top = left < 0 ? 0 : left, rows = left + BAND - top;
    panel_row *const panel = work->panel, *const end = panel + n;
    pack *const factors = work->factors, reciprocals[BAND] = {0};
    words best = {0};
    for (const panel_row *row = panel + top; row < end; row++)
        best = larger_key(best, pivot_key(row->entries[top - left], row->tag));
    UNROLL
    for (int p = 0; p < BAND; p++) {
        const int64_t k = left + p;
        if (k < 0)
            continue;
        panel_row *row = panel + k;
        if (any(greater(best, pivot_key(row->entries[p], row->tag))))
            grouped_exchange(work, left, k, best);
        const panel_row u = *row;
        const pack r = reciprocals[p] = reciprocal(work->pivots[k] = u.entries[p]);
        best = (words){0};
        for (row++; row < end && p + 1 < BAND; row++) {
            const pack l = row->entries[p] = product(row->entries[p], r);
            UNROLL
            for (int j = p + 1; j < BAND; j++) {
                const pack entry = row->entries[j] = minus_product(row->entries[j], l, u.entries[j]);
                if (j == p + 1)
                    best = larger_key(best, pivot_key(entry, row->tag));
            }
        }
    }

    for (int64_t band = left + BAND; band < n; band += BAND) {
        pack *l = factors + lower_band(band);
        UNROLL
        for (int j = 0; j < BAND; j++) {
            if (left + j < 0)
                continue;
            UNROLL
            for (int i = 0; i < BAND; i++) {
                const pack entry = panel[band + i].entries[j];
                l[(left + j) * BAND + i] = j + 1 < BAND ? entry : product(entry, reciprocals[j]);
            }
        }
    }
    pack *l = factors + lower_band(top) + top * rows;
    pack *u = factors + upper_band(n, top + rows) + (n - top - rows) * rows;
    UNROLL
    for (int i = 0; i < BAND; i++) {
        UNROLL
        for (int j = 0; j < BAND; j++) {
            if (left + i >= 0 && left + j >= 0 && j < i)
                *l++ = panel[left + i].entries[j];
            else if (left + i >= 0 && j >= i)
                u[lower_band(BAND - i) + BAND - 1 - j] = j == i ? reciprocals[i] : panel[left + i].entries[j];
        }
    }
}

/* Notes each step's row, solves for the probe, and returns the status. */
NOINLINE words grouped_screen(const grouped_work *work, grouped_origins *origins) {
    const int n = (int)work->n;
    pack *z = work->probe;
    for (int k = 0; k < n; k++) {
        z[k] = probe_entry(k, work->sizes[k]);
        memset(origins[k], k, LANES);
    }
    for (int64_t i = 0; i < work->exchanged; i++) {
        const row_exchange each = work->exchanges[i];
        const uint8_t displaced = origins[each.upper][each.lane];
        origins[each.upper][each.lane] = origins[each.lower][each.lane];
        origins[each.lower][each.lane] = displaced;
        exchange_lane(each.lane, z + each.upper, z + each.lower, 1, 1);
        exchange_lane(each.lane, work->sizes + each.upper, work->sizes + each.lower, 1, 1);
    }
    const pack *from = work->factors;
    grouped_forward(1, &from, n, z);
    for (int k = 0; k < n; k++)
        z[k] = enlarged_probe_entry(z[k], work->sizes[k]);
    grouped_backward(1, &from, n, z);
    screen seen = start_screen();
    for (int k = 0; k < n; k++)
        screen_entry(&seen.probe, screen_pivot(&seen, work->pivots[k], work->sizes[k]), z[k]);
    return screen_status(&seen, n, MGS_OPERATION_LU_FACTOR);
}

/* Puts a suspect's second attempt into its lane, and returns the status. */
static __attribute__((cold)) int32_t grouped_retry(const grouped_work *work, const mgs_problem *problem,
                                                   const real *a, int lane, grouped_origins *origins) {
    const int64_t n = work->n;
    int32_t status = MGS_STATUS_SUSPECT, *pivots = work->retried_pivots;
    RETRY(&(mgs_batch){*problem, 1, .a = a, .x = work->retried, .status = &status, .pivots = pivots}, 0,
          work->retry_workspace);
    for (int64_t k = 0; k < n; k++)
        origins[k][lane] = (uint8_t)k;
    for (int64_t k = 0; k < n; k++) {
        const uint8_t displaced = origins[k][lane];
        origins[k][lane] = origins[pivots[k] - 1][lane];
        origins[pivots[k] - 1][lane] = displaced;
        real *column = work->retried + k * n;
        column[k] = isnormal(column[k]) ? 1 / column[k] : NAN; /* which fails each solve */
        for (int64_t i = 0; i < n; i++)
            work->factors[grouped_place(n, i, k)].part[0][lane] = column[i];
    }
    return status;
}

static void grouped_factor(const mgs_batch *batch, void *workspace) {
    grouped_work work = grouped_layout(&batch->problem, &(arena){workspace, 0});
    const int64_t n = work.n, a_bytes = (int64_t)sizeof(pack) * n * n, lead = PREFETCH_DISTANCE / a_bytes + 1;
    char *to = batch->x;
    for (int64_t first = 0; first < batch->count; first += LANES, to += grouped_bytes(n)) {
        real *runs[LANES];
        grouped_runs(batch, MGS_A, first, n * n, runs);
        work.factors = (pack *)(to + grouped_origin_bytes(n));
        work.exchanged = 0;
        work.later_a = (uintptr_t)runs[0] + lead * a_bytes;
        work.later_factors = (uintptr_t)to + lead * grouped_bytes(n);
        for (int i = 0; i < n; i++) {
            work.sizes[i] = (words){0};
            work.panel[i].tag = splat_word(row_tag(i));
        }
        for (int64_t left = top_band_rows(n) - BAND; left < n; left += BAND) {
            grouped_load_panel(&work, runs, left);
            if (left > 0)
                grouped_update_panel(&work, left);
            grouped_factor_panel(&work, left);
        }
        grouped_prefetch(&work.later_a, top_band_rows(n) * n * VECTOR_BYTES);
        const words status = grouped_screen(&work, (grouped_origins *)to);
        grouped_prefetch(&work.later_factors, top_band_rows(n) * n * VECTOR_BYTES);
        for (int lane = 0; lane < LANES; lane++)
            batch->status[smaller(first + lane, batch->count - 1)] =
                status[lane] == MGS_STATUS_SUSPECT
                    ? grouped_retry(&work, &batch->problem, runs[lane], lane, (grouped_origins *)to)
                    : (int32_t)status[lane];
    }
}

static mgs_grouped_kernel grouped_kernel(const mgs_problem *problem) {
    if (IS_COMPLEX || problem->operation != MGS_OPERATION_LU_FACTOR || problem->layout != MGS_COLUMN_MAJOR ||
        problem->extras || problem->n < GROUPED_MIN_N || problem->n > GROUPED_MAX_N)
        return (mgs_grouped_kernel){0};
    arena workspace = {0};
    grouped_layout(problem, &workspace);
    return (mgs_grouped_kernel){LANES, grouped_bytes(problem->n), workspace.used, grouped_factor,
                                grouped_solve};
}

#endif
