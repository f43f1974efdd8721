/* One system at a time, for any n and any number of right-hand sides, which it takes a strip at a time. */
#ifndef MGS_KERNELS_CPU_LU_BLOCKED_H
#define MGS_KERNELS_CPU_LU_BLOCKED_H

#include "kernels/cpu/lu/blocked_factor.h"
#include "kernels/cpu/lu/results.h"
#include "kernels/cpu/lu/shift.h"
#include "kernels/cpu/screen.h"

enum {
    STRIP_COLUMNS = TILE_PACKS * LANES,
    PREFETCH_MAX_BYTES = 512 << 10 /* a larger matrix would push the current one out of the cache */
};

/* Rows of packs, and the vector among them for each real number of a column. */
typedef struct sheet {
    pack *at;
    int64_t stride;
    const int32_t *slots;
} sheet;

typedef struct blocked_work {
    blocked_matrix matrix;
    int32_t *entry_slots, *strip_slots;
    word *sizes, *ratios; /* of the rows in the caller's order, and of each pivot to its row's size */
} blocked_work;

static blocked_work blocked_layout(const mgs_problem *problem, arena *space) {
    const int64_t n = problem->n, padded = round_up(n, PANEL);
    blocked_work work = {.matrix = {.n = (int)n, .packs = (int)(padded / LANES)}};
    blocked_matrix *m = &work.matrix;
    m->large = mgs_problem_matrix_bytes(problem) > PREFETCH_MAX_BYTES;
    /* An odd number of cache lines, or of pairs of them, so that a column spreads over the cache. */
    const int64_t unit = sizeof(pack) < LINE_BYTES ? LINE_BYTES / sizeof(pack) : 1;
    m->stride = (round_up(m->packs + TILE_PACKS, unit) / unit | 1) * unit;
    m->rows = take(space, padded, sizeof(pack *));
    m->origin = take(space, n, sizeof(int32_t));
    m->place = take(space, n, sizeof(int32_t));
    m->tags = take(space, padded, sizeof(word));
    m->reciprocals = take(space, padded * PARTS, sizeof(real));
    m->panel = take(space, padded / LANES * PANEL, sizeof(pack));
    m->strip = take(space, padded * TILE_PACKS, sizeof(pack));
    m->entries = take(space, (n + 1) * m->stride, sizeof(pack));
    work.entry_slots = take(space, n * PARTS, sizeof(int32_t));
    work.strip_slots = take(space, n * PARTS, sizeof(int32_t));
    work.sizes = take(space, n, sizeof(word));
    work.ratios = take(space, n, sizeof(word));
    return work;
}

/* Lanes past `count` are zero. `apart` is the distance between entries. */
INLINE void load_pack(pack *to, const real *from, int count, int64_t apart) {
    if (count >= LANES && apart == 1) {
        gather_packed(from, PARTS, to->part);
        return;
    }
    *to = zero_pack();
    for (int lane = 0; lane < count && lane < LANES; lane++)
        UNROLL
    for (int part = 0; part < PARTS; part++)
        to->part[part][lane] = from[lane * apart * PARTS + part];
}

INLINE void store_pack(real *to, const pack *from, int count) {
    if (count >= LANES) {
        scatter_packed(to, PARTS, from->part);
        return;
    }
    for (int lane = 0; lane < count; lane++)
        UNROLL
    for (int part = 0; part < PARTS; part++)
        to[lane * PARTS + part] = from->part[part][lane];
}

/* n rows of the caller's, with entries `apart` from row to row if they lie by rows, and packed if not. */
typedef struct shape {
    int n, columns;
    bool by_rows;
    int64_t apart;
} shape;

/* Fills whole packs: lanes past the last column are zero, or repeat it. */
static void blocked_load(sheet to, const real *from, shape s) {
    if (s.by_rows) {
        for (int64_t i = 0; i < s.n; i++)
            for (int j = 0; j < s.columns; j += LANES)
                load_pack(to.at + i * to.stride + j / LANES, from + (i * s.apart + j) * PARTS, s.columns - j,
                          1);
        return;
    }
    prefetcher idle = {.next = (uintptr_t)from};
    for (int j = 0; j < s.columns; j += LANES) {
        const real *runs[LANES];
        for (int lane = 0; lane < LANES; lane++)
            runs[lane] = from + smaller(j + lane, s.columns - 1) * s.n * PARTS;
        gather_runs(runs, s.n * PARTS, to.slots, (vector *)(to.at + j / LANES), &idle);
    }
}

static void blocked_store(real *to, sheet from, shape s) {
    if (s.by_rows) {
        for (int64_t i = 0; i < s.n; i++)
            for (int j = 0; j < s.columns; j += LANES)
                store_pack(to + (i * s.apart + j) * PARTS, from.at + i * from.stride + j / LANES,
                           s.columns - j);
        return;
    }
    for (int j = 0; j < s.columns; j += LANES) {
        real *runs[LANES];
        for (int lane = 0; lane < LANES; lane++)
            runs[lane] = to + smaller(j + lane, s.columns - 1) * s.n * PARTS;
        scatter_runs(runs, s.n * PARTS, from.slots, (const vector *)(from.at + j / LANES));
    }
}

/* Turns y in m->strip into x. Padding rows hold zero throughout. */
INLINE void back_substitute_strip(const blocked_matrix *m, int width) {
    pack *strip = m->strip;
    for (int n = m->n, top = (n - 1) / TILE_ROWS * TILE_ROWS; top >= 0; top -= TILE_ROWS) {
        pack *rows[TILE_ROWS];
        tile c;
        UNROLL
        for (int i = 0; i < TILE_ROWS; i++) {
            rows[i] = m->rows[top + i];
            UNROLL
            for (int j = 0; j < width; j++)
                c.at[i][j] = strip[(top + i) * TILE_PACKS + j];
        }
        for (int64_t k = n - 1; k >= top + TILE_ROWS; k--)
            tile_update(&c, rows, k, strip + k * TILE_PACKS, width);
        UNROLL
        for (int k = TILE_ROWS - 1; k >= 0; k--) {
            if (top + k >= n)
                continue;
            const pack r = splat_pack(m->reciprocals + (int64_t)(top + k) * PARTS, 1);
            UNROLL
            for (int j = 0; j < width; j++) {
                c.at[k][j] = product(c.at[k][j], r);
                strip[(top + k) * TILE_PACKS + j] = tidy(c.at[k][j]);
            }
            UNROLL
            for (int i = 0; i < k; i++) {
                const pack u = splat_entry(rows[i], top + k);
                UNROLL
                for (int j = 0; j < width; j++)
                    c.at[i][j] = minus_product(c.at[i][j], u, c.at[k][j]);
            }
        }
    }
}

static int packs_of(int columns) {
    return (columns + LANES - 1) / LANES;
}

/* Takes the strip of b that follows A's rows through L, into m->strip. */
static void blocked_substitute_forward(blocked_matrix *m, int columns) {
    eliminate(m, 0, m->n, m->packs, m->packs + packs_of(columns));
}

static void blocked_substitute_back(const blocked_matrix *m, int columns) {
    UNROLL
    for (int fixed = 1; fixed <= TILE_PACKS; fixed++) {
        if (packs_of(columns) == fixed)
            back_substitute_strip(m, fixed);
    }
}

/* The strip of b or x that starts at `column`, and the number of reals before it. */
static shape strip_shape(const mgs_problem *problem, int64_t column, int64_t *offset) {
    const bool by_rows = problem->layout == MGS_ROW_MAJOR || problem->nrhs == 1;
    *offset = column * (by_rows ? 1 : problem->n) * PARTS;
    return (shape){problem->n, (int)smaller(STRIP_COLUMNS, problem->nrhs - column), by_rows, problem->nrhs};
}

/* The lanes past the last column become zero. */
INLINE void blocked_shift_row(pack *row, int n, int64_t diagonal, const real *own_gamma) {
    const int packs = packs_of(n);
    const pack gamma = splat_pack(own_gamma, 1), with_one = shifted(true, gamma, row[diagonal / LANES]);
    for (int j = 0; j < packs; j++)
        row[j] = shifted(false, gamma, row[j]);
    row[diagonal / LANES] = choose_pack(equal(lane_numbers(), splat_word((word)(diagonal % LANES))), with_one,
                                        row[diagonal / LANES]);
    row[packs - 1] = choose_pack(greater(splat_word(n - (packs - 1) * LANES), lane_numbers()), row[packs - 1],
                                 zero_pack());
}

/* `gamma` is null unless the matrix is still to be shifted. */
static void blocked_load_matrix(const blocked_work *work, mgs_layout layout, const real *a,
                                const real *gamma) {
    const blocked_matrix *m = &work->matrix;
    const int n = m->n, filled = packs_of(n);
    blocked_load((sheet){m->entries, m->stride, work->entry_slots}, a,
                 (shape){n, n, layout == MGS_ROW_MAJOR, n});
    for (int64_t i = 0; i < n; i++) {
        pack *row = m->entries + i * m->stride;
        words size = {0};
        if (gamma)
            blocked_shift_row(row, n, i, gamma);
        for (int j = 0; j < filled; j++)
            size = larger_size(size, row[j]);
        work->sizes[i] = largest_key(size)[0];
        for (int j = filled; j < m->packs; j++)
            row[j] = zero_pack();
    }
}

/* Solves for a strip of `columns` right-hand sides and, in the lane after them, the probe. */
static void blocked_solve_with_probe(blocked_work *work, int columns) {
    blocked_matrix *m = &work->matrix;
    const mask is_probe = equal(lane_numbers(), splat_word(columns % LANES));
    for (int i = 0; i < m->n; i++) {
        pack *entry = m->entries + i * m->stride + m->packs + columns / LANES;
        const pack probe = probe_entry(i, splat_word(work->sizes[i]));
        *entry = columns % LANES == 0 ? probe : choose_pack(is_probe, probe, *entry);
    }
    blocked_substitute_forward(m, columns + 1);
    for (int k = 0; k < m->n; k++) {
        pack *entry = m->strip + k * TILE_PACKS + columns / LANES;
        const words size = splat_word(work->sizes[m->origin[k]]);
        *entry = choose_pack(is_probe, enlarged_probe_entry(*entry, size), *entry);
    }
    blocked_substitute_back(m, columns + 1);
}

/* Screens the solutions in m->strip, whose first is for right-hand side `first`, and the probe if it follows.
 */
static void blocked_screen_strip(const blocked_work *work, const mgs_batch *batch, int64_t system,
                                 int64_t first, int columns, screen *seen) {
    const blocked_matrix *m = &work->matrix;
    for (int j = 0; j <= columns && j < STRIP_COLUMNS; j += LANES) {
        column_screen solutions = start_column();
        for (int k = 0; k < m->n; k++)
            screen_entry(&solutions, splat_word(work->ratios[k]), m->strip[k * TILE_PACKS + j / LANES]);
        if (columns - j < LANES)
            seen->probe = (column_screen){splat_word(solutions.size[columns - j]),
                                          splat_word(solutions.weight[columns - j])};
        screen_solution(seen, ignored_unless(greater(splat_word(columns - j), lane_numbers()), solutions),
                        batch, system, first + j, true);
    }
}

/* A store by columns needs the spare lanes of each row's last pack to repeat the last column. */
static void repeat_last_column(pack *last_pack, int columns) {
    const words last = splat_word((columns - 1) % LANES);
    for (int part = 0; part < PARTS; part++)
        last_pack->part[part] =
            permute(last_pack->part[part], choose_words(greater(lane_numbers(), last), last, lane_numbers()));
}

/* For n = 1. */
static void blocked_correct_quotients(pack a, const real *b, real *x, int64_t columns) {
    for (int64_t j = 0; j < columns; j += LANES) {
        const int count = (int)smaller(columns - j, LANES);
        pack some_b, some_x;
        load_pack(&some_b, b + j * PARTS, count, 1);
        load_pack(&some_x, x + j * PARTS, count, 1);
        some_x = tidy(corrected_quotient(some_x, some_b, a, reciprocal(a)));
        store_pack(x + j * PARTS, &some_x, count);
    }
}

/* The 1-norm of n rows, in every lane. */
NOINLINE vector blocked_norm(const pack *rows, int64_t stride, int n, int columns) {
    vector norm = {0};
    for (int j = 0; j < columns; j += LANES)
        norm = choose(greater(splat_word(columns - j), lane_numbers()),
                      larger(norm, sum_of_moduli(rows + j / LANES, n, stride)), norm);
    return splat(largest(norm));
}

/* The first attempt at one system of the batch, which `problem` describes as a plain solve. Returns the
 * status. */
static int32_t blocked_solve_system(blocked_work *work, const mgs_problem *problem, const mgs_batch *batch,
                                    int64_t system, const real *a, const real *gamma, const real *b,
                                    real *x) {
    blocked_matrix *m = &work->matrix;
    const bool is_rcond = batch->problem.operation == MGS_OPERATION_RCOND;
    blocked_load_matrix(work, problem->layout, a, gamma);
    const vector norm = is_rcond ? blocked_norm(m->entries, m->stride, m->n, m->n) : splat(0);
    vector inverse_norm = {0};
    if (!blocked_factor(m))
        return MGS_STATUS_SUSPECT;
    screen seen = start_screen();
    for (int k = 0; k < m->n; k++)
        work->ratios[k] =
            screen_pivot(&seen, splat_entry(m->rows[k], k), splat_word(work->sizes[m->origin[k]]))[0];
    for (int64_t column = 0; column <= problem->nrhs; column += STRIP_COLUMNS) {
        int64_t offset;
        const shape s = strip_shape(problem, column, &offset);
        if (s.columns > 0)
            blocked_load((sheet){m->entries + m->packs, m->stride, work->entry_slots}, b + offset, s);
        if (s.columns < STRIP_COLUMNS) {
            blocked_solve_with_probe(work, s.columns);
        } else {
            blocked_substitute_forward(m, s.columns);
            blocked_substitute_back(m, s.columns);
        }
        blocked_screen_strip(work, batch, system, column, s.columns, &seen);
        if (is_rcond) {
            inverse_norm = larger(inverse_norm, blocked_norm(m->strip, TILE_PACKS, m->n, s.columns));
            continue;
        }
        for (int k = 0; k < m->n && !s.by_rows && s.columns % LANES != 0; k++)
            repeat_last_column(m->strip + k * TILE_PACKS + s.columns / LANES, s.columns);
        if (s.columns > 0)
            blocked_store(x + offset, (sheet){m->strip, TILE_PACKS, work->strip_slots}, s);
    }
    if (is_rcond && (*x = rcond_of(norm * inverse_norm)[0]) == 0)
        return MGS_STATUS_SUSPECT;
    if (mgs_problem_corrects_quotient(&batch->problem))
        blocked_correct_quotients(splat_pack(a, 1), b, x, problem->nrhs);
    const words status = screen_status(&seen, m->n, batch->problem.operation);
    return any(equal(status, splat_word(MGS_STATUS_SUSPECT))) ? MGS_STATUS_SUSPECT : (int32_t)status[0];
}

#endif
