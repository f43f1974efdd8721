/* The Cholesky operations, one system at a time. */
#ifndef MGS_KERNELS_CPU_CHOLESKY_ALONE_H
#define MGS_KERNELS_CPU_CHOLESKY_ALONE_H

#include "kernels/cpu/cholesky/results.h"
#include "kernels/cpu/cholesky/solve.h"
#include "kernels/cpu/stored_screen.h"

static void definite_load(const definite_work *work, const mgs_batch *batch, int64_t system) {
    const int64_t n = work->n;
    const real *from = (const real *)batch->a + system * n * n * PARTS;
    const real sign = batch->problem.triangle == MGS_LOWER ? -1 : 1;
    memset(work->upper, 0, sizeof(pack) * round_up(n, DEFINITE_ROWS) * work->stride);
    for (int64_t line = 0; line < n; line++)
        for (int64_t at = work->by_rows ? line : 0; at < (work->by_rows ? n : line + 1); at++) {
            real *to = lone_entry(work->upper + smaller(line, at) * work->stride, work->by_rows ? at : line);
            to[IS_COMPLEX ? LANES : 0] = sign * from[(line * n + at) * PARTS + IS_COMPLEX];
            to[0] = from[(line * n + at) * PARTS];
        }
}

static void definite_store_factor(const definite_work *work, real *to) {
    for (int line = 0; line < work->n; line++)
        for (int at = 0; at < work->n; at++)
            for (int part = 0; part < PARTS; part++) {
                const int row = work->by_rows ? line : at, column = work->by_rows ? at : line;
                *to++ = column < row ? 0 : lone_entry(work->upper + row * work->stride, column)[part * LANES];
            }
}

static int32_t definite_solve_stored_alone(const definite_work *work, const mgs_batch *batch,
                                           int64_t system) {
    const mgs_block block = mgs_block_of(&batch->problem, MGS_B);
    int32_t status = (int32_t)definite_adopt_factor(work, true)[0];
    for (int64_t column = 0; column < block.columns && status == MGS_STATUS_SOLVED; column += LANES) {
        load_columns(work->x, batch->b, block, system, column, 0, work->n);
        if (any(is_nonfinite(definite_solve_stored(work, work->x, true))))
            status = MGS_STATUS_NONFINITE;
        store_columns(batch->x, work->x, block, system, column);
    }
    for (int64_t i = 0; i < block.rows * block.columns * PARTS && status != MGS_STATUS_SOLVED; i++)
        ((real *)batch->x)[column_start(block, system, 0) + i] = NAN;
    return status == MGS_STATUS_SOLVED ? screen_stored_solve(batch, system) : status;
}

static void definite_verify(int64_t system, checker *check, void *workspace) {
    const mgs_batch *batch = check->batch;
    if (!mgs_status_is_solved(batch->status[system]))
        return;
    const mgs_block block = mgs_block_of(&batch->problem, MGS_B);
    definite_work work = definite_layout(&batch->problem, true, &(arena){workspace, 0});
    definite_load(&work, batch, system);
    work.original = work.upper;
    vector ratio = {0};
    for (int64_t column = 0; column < block.columns; column += LANES) {
        load_columns(work.b, batch->b, block, system, column, 0, work.n);
        load_columns(work.x, batch->x, block, system, column, 0, work.n);
        ratio = larger(ratio, definite_ratio(&work, true));
    }
    batch->status[system] = judge_system(check, system, largest(ratio), batch->status[system]);
}

static int32_t definite_operate(const definite_work *work, const mgs_batch *batch, int64_t system) {
    const mgs_problem *problem = &batch->problem;
    const mgs_block block = mgs_block_of(problem, MGS_B);
    if (work->is_stored)
        return definite_solve_stored_alone(work, batch, system);
    if (mgs_cholesky_passes(problem) > 0)
        definite_keep_original(work);
    screen seen = start_screen();
    if (block.columns == 0)
        definite_factor_and_screen(work, false, &seen, true);
    for (int64_t column = 0; column < block.columns; column += LANES) {
        load_columns(work->b, batch->b, block, system, column, 0, work->n);
        definite_solve(work, batch, system, column, &seen, true);
        store_columns(batch->x, work->x, block, system, column);
    }
    if (problem->operation == MGS_OPERATION_CHOLESKY_LOGDET)
        definite_write_logdets(work, (real *)batch->x + system * 2 * PARTS, true);
    if (problem->operation == MGS_OPERATION_CHOLESKY_FACTOR) {
        definite_take_roots(work, problem->triangle, true);
        definite_store_factor(work, (real *)batch->x + system * work->n * work->n * PARTS);
    }
    const words status = screen_status(&seen, work->n, problem->operation);
    return any(equal(status, splat_word(MGS_STATUS_SUSPECT))) ? MGS_STATUS_SUSPECT : (int32_t)status[0];
}

static void definite_alone(const mgs_batch *batch, int64_t from, int64_t count, checker *check,
                           void *workspace) {
    const definite_work work = definite_layout(&batch->problem, true, &(arena){workspace, 0});
    *work.ahead = (prefetcher){(uintptr_t)workspace}; /* which fetches nothing */
    for (int64_t system = from; system < count; system++) {
        definite_load(&work, batch, system);
        batch->status[system] = definite_operate(&work, batch, system);
        if (system == check->next) {
            definite_verify(system, check, workspace);
            pass_system(check);
        }
    }
}

#endif
