/* Every LU operation, one system at a time, from the steps of blocked.h. */
#ifndef MGS_KERNELS_CPU_LU_BLOCKED_OPERATIONS_H
#define MGS_KERNELS_CPU_LU_BLOCKED_OPERATIONS_H

#include "kernels/cpu/lu/blocked_check.h"
#include "kernels/cpu/lu/results.h"
#include "kernels/cpu/lu/shift.h"
#include "kernels/cpu/stored_screen.h"

enum { RESIDUAL_ROWS = 2 }; /* sums in flight, to hide the latency of each */

typedef struct operation_work {
    blocked_work blocked;
    mgs_problem plain;
    real *identity;       /* the inverse's b */
    real *shifted;        /* I - gamma A */
    pack *refined;        /* a strip of x, TILE_PACKS apart */
    int32_t *pivot_slots; /* like entry_slots, in pivot order */
} operation_work;

static operation_work operation_layout(const mgs_problem *problem, arena *space) {
    const int64_t n = problem->n;
    operation_work work = {.blocked = blocked_layout(problem, space), .plain = as_solve(problem)};
    work.identity = take(space, mgs_operation_inverts(problem->operation) ? n * n * PARTS : 0, sizeof(real));
    work.shifted = take(space, mgs_problem_has(problem, MGS_GAMMA) ? n * n * PARTS : 0, sizeof(real));
    work.refined = take(space, problem->refine ? n * TILE_PACKS : 0, sizeof(pack));
    work.pivot_slots = take(space, n * PARTS, sizeof(int32_t));
    return work;
}

/* The part of m->entries that holds a strip of b. */
static sheet rhs_sheet(const blocked_work *work) {
    const blocked_matrix *m = &work->matrix;
    return (sheet){m->entries + m->packs, m->stride, work->entry_slots};
}

/* The exchanges that lead to the order of m->origin. Overwrites m->place. */
static void blocked_pivots(const blocked_matrix *m, int32_t *pivots) {
    for (int i = 0; i < m->n; i++)
        m->place[i] = pivots[i] = i; /* from k on, pivots holds the row at each place */
    for (int k = 0; k < m->n; k++) {
        const int32_t from = m->place[m->origin[k]], displaced = pivots[k];
        pivots[from] = displaced;
        m->place[displaced] = from;
        pivots[k] = from + 1;
    }
}

static void blocked_write_factors(const operation_work *work, real *lu, int32_t *pivots) {
    const blocked_matrix *m = &work->blocked.matrix;
    const int n = m->n;
    const bool by_rows = work->plain.layout == MGS_ROW_MAJOR;
    blocked_pivots(m, pivots);
    for (int64_t i = 0; i < n; i++) {
        repeat_last_column(m->rows[i] + (n - 1) / LANES, n);
        for (int j = 0; j < m->packs; j++)
            m->rows[i][j] = tidy(m->rows[i][j]);
        if (by_rows)
            blocked_store(lu + i * n * PARTS, (sheet){m->rows[i], 0, NULL}, (shape){1, n, true, n});
        for (int part = 0; part < PARTS; part++)
            work->pivot_slots[i * PARTS + part] = work->blocked.entry_slots[m->origin[i] * PARTS + part];
    }
    if (!by_rows)
        blocked_store(lu, (sheet){m->entries, m->stride, work->pivot_slots}, (shape){n, n, false, n});
}

static void blocked_write_determinant(const operation_work *work, mgs_operation operation, real *x) {
    const blocked_matrix *m = &work->blocked.matrix;
    int32_t *pivots = work->pivot_slots;
    mgs_determinant product = {1, 0, 0};
    int exchanges = 0;
    blocked_pivots(m, pivots);
    for (int k = 0; k < m->n; k++) {
        const pack pivot = splat_entry(m->rows[k], k);
        product = mgs_determinant_times(product, pivot.part[0][0], pivot.part[IS_COMPLEX][0], IS_COMPLEX);
        exchanges += pivots[k] != k + 1;
    }
    write_determinant(operation, product, exchanges, x);
}

/* Solves for the strip of b that follows A's rows, leaving x in m->strip. Returns whether x is finite. */
static bool blocked_substitute(blocked_matrix *m, int columns) {
    words widest = {0};
    blocked_substitute_forward(m, columns);
    blocked_substitute_back(m, columns);
    for (int j = 0; j < packs_of(columns); j++)
        for (int k = 0; k < m->n; k++)
            widest = widest_exponent(widest, m->strip[k * TILE_PACKS + j]);
    return !any(is_nonfinite(widest));
}

/* Takes A x from one pack of the strip of b. */
static void blocked_subtract(const operation_work *work, const real *a, const pack *x, pack *b) {
    const int64_t n = work->plain.n, stride = work->blocked.matrix.stride;
    const bool by_rows = work->plain.layout == MGS_ROW_MAJOR;
    const int64_t down = (by_rows ? n : 1) * PARTS, along = (by_rows ? 1 : n) * PARTS;
    for (int64_t top = 0; top < n; top += RESIDUAL_ROWS) {
        int64_t rows[RESIDUAL_ROWS];
        precise_sum r[RESIDUAL_ROWS];
        UNROLL
        for (int i = 0; i < RESIDUAL_ROWS; i++) {
            rows[i] = smaller(top + i, n - 1);
            r[i] = (precise_sum){b[rows[i] * stride]};
        }
        for (int64_t j = 0; j < n; j++) {
            UNROLL
            for (int i = 0; i < RESIDUAL_ROWS; i++)
                subtract_precisely(&r[i], splat_pack(a + rows[i] * down + j * along, 1), x[j * TILE_PACKS]);
        }
        UNROLL
        for (int i = 0; i < RESIDUAL_ROWS; i++)
            b[rows[i] * stride] = sum_of(r[i].rounded, r[i].lost);
    }
}

/* Refines the x of a solved system, whose factors are still at hand. Returns the status. */
static int32_t blocked_refine(operation_work *work, int passes, const real *a, const real *b, real *x) {
    blocked_matrix *m = &work->blocked.matrix;
    const sheet refined = {work->refined, TILE_PACKS, work->blocked.strip_slots};
    words widest = {0};
    for (int64_t column = 0; column < work->plain.nrhs; column += STRIP_COLUMNS) {
        int64_t offset;
        const shape s = strip_shape(&work->plain, column, &offset);
        const int width = packs_of(s.columns);
        blocked_load(refined, x + offset, s);
        for (int pass = 0; pass < passes; pass++) {
            blocked_load(rhs_sheet(&work->blocked), b + offset, s);
            for (int j = 0; j < width; j++)
                blocked_subtract(work, a, refined.at + j, m->entries + m->packs + j);
            if (!blocked_substitute(m, s.columns))
                return MGS_STATUS_SUSPECT;
            for (int j = 0; j < width; j++)
                for (int64_t at = j; at < (int64_t)m->n * TILE_PACKS; at += TILE_PACKS) {
                    refined.at[at] = sum_of(refined.at[at], m->strip[at]);
                    widest = widest_exponent(widest, refined.at[at]);
                }
        }
        blocked_store(x + offset, refined, s);
    }
    return any(is_nonfinite(widest)) ? MGS_STATUS_SUSPECT : MGS_STATUS_SOLVED;
}

/* Loads stored factors as blocked_factor would have left them: row k lies where row m->origin[k] of b will.
 */
static int32_t blocked_load_factors(const operation_work *work, const real *lu, const int32_t *pivots) {
    const blocked_matrix *m = &work->blocked.matrix;
    const int n = m->n;
    if (!pivots_in_range(n, pivots))
        return MGS_STATUS_NONFINITE;
    for (int i = 0; i < n; i++)
        m->origin[i] = i;
    for (int64_t k = 0; k < n; k++) {
        const int32_t origin = m->origin[pivots[k] - 1];
        m->origin[pivots[k] - 1] = m->origin[k];
        m->origin[k] = origin;
        m->rows[k] = m->entries + origin * m->stride;
        const pack pivot = splat_pack(lu + k * (n + 1) * PARTS, 1), r = reciprocal(pivot);
        const int32_t status = (int32_t)pivot_status(pivot, (int)k, (words){0})[0];
        if (status != MGS_STATUS_SOLVED)
            return status;
        for (int part = 0; part < PARTS; part++) {
            m->reciprocals[k * PARTS + part] = r.part[part][0];
            work->pivot_slots[k * PARTS + part] = work->blocked.entry_slots[origin * PARTS + part];
        }
    }
    for (int i = n; i < m->packs * LANES; i++)
        m->rows[i] = m->entries + n * m->stride;
    memset(m->entries + n * m->stride, 0, sizeof(pack) * m->stride);

    if (work->plain.layout == MGS_COLUMN_MAJOR)
        blocked_load((sheet){m->entries, m->stride, work->pivot_slots}, lu, (shape){n, n, false, n});
    else
        for (int64_t k = 0; k < n; k++)
            blocked_load((sheet){m->rows[k], 0, NULL}, lu + k * n * PARTS, (shape){1, n, true, n});
    return MGS_STATUS_SOLVED;
}

/* Substitutes through the transpose of U if `step` is 1, and of L if it is -1. */
static void blocked_sweep_transposed(const blocked_matrix *m, pack *y, int step) {
    const int64_t end = step > 0 ? m->n : -1;
    for (int64_t k = step > 0 ? 0 : m->n - 1; k != end; k += step) {
        const pack *row = m->rows[k];
        if (step > 0)
            y[k * TILE_PACKS] = product(y[k * TILE_PACKS], splat_pack(m->reciprocals + k * PARTS, 1));
        const pack known = y[k * TILE_PACKS];
        for (int64_t i = k + step; i != end; i += step)
            y[i * TILE_PACKS] = minus_product(y[i * TILE_PACKS], splat_entry(row, (unsigned)i), known);
    }
}

/* Solves for the strip of b in m->strip, leaving x where a strip of b follows A's rows. Returns whether x is
 * finite. */
static bool blocked_substitute_transposed(const blocked_matrix *m, int columns, bool conjugate) {
    words widest = {0};
    for (int j = 0; j * LANES < columns; j++) {
        pack *y = m->strip + j;
        conjugate_packs(y, conjugate ? m->n : 0, TILE_PACKS);
        blocked_sweep_transposed(m, y, 1);
        blocked_sweep_transposed(m, y, -1);
        conjugate_packs(y, conjugate ? m->n : 0, TILE_PACKS);
        for (int64_t k = 0; k < m->n; k++) {
            widest = widest_exponent(widest, y[k * TILE_PACKS]);
            m->rows[k][m->packs + j] = tidy(y[k * TILE_PACKS]);
        }
    }
    return !any(is_nonfinite(widest));
}

static int32_t blocked_solve_stored(operation_work *work, mgs_transpose transpose, const real *lu,
                                    const int32_t *pivots, const real *b, real *x) {
    blocked_matrix *m = &work->blocked.matrix;
    const sheet beside = rhs_sheet(&work->blocked), strip = {m->strip, TILE_PACKS, work->blocked.strip_slots};
    const bool transposed = transpose != MGS_NOT_TRANSPOSED;
    int32_t status = blocked_load_factors(work, lu, pivots);
    for (int64_t column = 0; column < work->plain.nrhs && status == MGS_STATUS_SOLVED;
         column += STRIP_COLUMNS) {
        int64_t offset;
        const shape s = strip_shape(&work->plain, column, &offset);
        blocked_load(transposed ? strip : beside, b + offset, s);
        if (!(transposed ? blocked_substitute_transposed(m, s.columns, transpose == MGS_ADJOINT)
                         : blocked_substitute(m, s.columns)))
            status = MGS_STATUS_NONFINITE;
        blocked_store(x + offset, transposed ? beside : strip, s);
    }
    if (status != MGS_STATUS_SOLVED) {
        fill_nan(x, m->n * work->plain.nrhs * PARTS);
    } else if (m->n == 1) {
        pack a = splat_pack(lu, 1);
        conjugate_packs(&a, transpose == MGS_ADJOINT, 1);
        blocked_correct_quotients(a, b, x, work->plain.nrhs);
    }
    return status;
}

typedef struct system_arrays {
    const real *a, *b;
    real *x;
    const real *gamma; /* null unless `a` is still to be shifted */
} system_arrays;

NOINLINE const real *blocked_shift(const operation_work *work, const real *a, const real *own_gamma) {
    const int64_t n = work->plain.n;
    const pack gamma = splat_pack(own_gamma, 1);
    for (int64_t at = 0; at < n * n; at += LANES) {
        pack entries;
        load_pack(&entries, a + at * PARTS, (int)(n * n - at), 1);
        entries = shifted(false, gamma, entries);
        store_pack(work->shifted + at * PARTS, &entries, (int)(n * n - at));
    }
    for (int64_t at = 0; at < n * n; at += n + 1) {
        const pack entry = shifted(true, gamma, splat_pack(a + at * PARTS, 1));
        store_pack(work->shifted + at * PARTS, &entry, 1);
    }
    return work->shifted;
}

INLINE const real *matrix_of(const mgs_batch *batch, int64_t system) {
    const int64_t n = batch->problem.n;
    return (const real *)batch->a + mgs_start_of(batch, MGS_A, system, n * n) * PARTS;
}

/* A shifted matrix is formed apart only if it is read again after the factoring. */
static system_arrays arrays_of(const operation_work *work, const mgs_batch *batch, int64_t system,
                               bool rereads) {
    const mgs_problem *problem = &batch->problem;
    const mgs_block x = mgs_block_of(problem, MGS_X);
    const int64_t start =
        mgs_start_of(batch, MGS_X, system, x.rows * x.columns) * (x.entry_bytes / (int)sizeof(real));
    const real *a = matrix_of(batch, system);
    const real *gamma = mgs_problem_has(problem, MGS_GAMMA) ? gamma_of(batch, system) : NULL;
    return (system_arrays){gamma && rereads ? blocked_shift(work, a, gamma) : a,
                           problem->nrhs ? (const real *)batch->b + start : work->identity,
                           (real *)batch->x + start, rereads ? NULL : gamma};
}

/* Returns the status. */
static int32_t blocked_operate_system(operation_work *work, const mgs_batch *batch, int64_t system) {
    const mgs_problem *problem = &batch->problem;
    const system_arrays at = arrays_of(work, batch, system, problem->refine || problem->n == 1);
    const int64_t first_pivot = mgs_start_of(batch, MGS_PIVOTS, system, problem->n);
    if (mgs_operation_reads_factors(problem->operation)) {
        const int32_t status =
            blocked_solve_stored(work, problem->transpose, at.a, batch->pivots + first_pivot, at.b, at.x);
        return status == MGS_STATUS_SOLVED ? screen_stored_solve(batch, system) : status;
    }
    const int32_t status =
        blocked_solve_system(&work->blocked, &work->plain, batch, system, at.a, at.gamma, at.b, at.x);
    if (status == MGS_STATUS_SUSPECT)
        return status;
    if (mgs_operation_multiplies_pivots(problem->operation))
        blocked_write_determinant(work, problem->operation, at.x);
    if (problem->operation == MGS_OPERATION_LU_FACTOR)
        blocked_write_factors(work, at.x, batch->pivots + first_pivot);
    return problem->refine ? blocked_refine(work, problem->refine, at.a, at.b, at.x) : status;
}

static operation_work blocked_start(const mgs_problem *problem, void *workspace) {
    const operation_work work = operation_layout(problem, &(arena){workspace, 0});
    const int64_t n = problem->n;
    fill_slots(MGS_COLUMN_MAJOR, (int)n, 1, (int)work.blocked.matrix.stride, 0, work.blocked.entry_slots);
    fill_slots(MGS_COLUMN_MAJOR, (int)n, 1, TILE_PACKS, 0, work.blocked.strip_slots);
    if (mgs_operation_inverts(problem->operation)) {
        memset(work.identity, 0, (size_t)mgs_problem_matrix_bytes(problem));
        for (int64_t k = 0; k < n; k++)
            work.identity[k * (n + 1) * PARTS] = 1;
    }
    return work;
}

/* Checks one system if it is solved. */
static void blocked_verify(const operation_work *work, int64_t system, checker *check) {
    int32_t *status = mgs_status_of(check->batch, system);
    const system_arrays at = arrays_of(work, check->batch, system, true);
    if (mgs_status_is_solved(*status))
        *status = judge_system(check, system, blocked_check(&work->blocked, &work->plain, at.a, at.b, at.x),
                               *status);
}

/* Does the systems `from` to `count`. */
static void blocked_operate(const mgs_batch *batch, int64_t from, int64_t count, checker *check,
                            void *workspace) {
    operation_work work = blocked_start(&batch->problem, workspace);
    const int64_t a_bytes = mgs_problem_matrix_bytes(&batch->problem);
    blocked_matrix *m = &work.blocked.matrix;
    for (int64_t system = from; system < count; system++) {
        const bool fetch = system + 1 < batch->count && !m->large;
        prefetch_round(&m->ahead, matrix_of(batch, system + fetch), fetch ? a_bytes : 0);
        *mgs_status_of(batch, system) = blocked_operate_system(&work, batch, system);
        if (check->next == system) {
            pass_system(check);
            blocked_verify(&work, system, check);
        }
    }
}

#endif
