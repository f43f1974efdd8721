/* Least squares with one system in each lane, and with one system at a time. */
#ifndef MGS_KERNELS_CPU_QR_FAMILIES_H
#define MGS_KERNELS_CPU_QR_FAMILIES_H

#include "kernels/cpu/check.h"
#include "kernels/cpu/qr/reflections.h"
#include "kernels/cpu/transpose.h"

enum {
    QR_PASS_PACKS = 12, /* of right-hand sides of a system alone; more are solved by factoring again */
    QR_PREFETCHED_BYTES = 512 << 10
};

typedef struct qr_group {
    qr_work work;
    pack *x;
    int32_t *a_slots, *b_slots, *x_slots; /* the vector that takes each real number of a run */
} qr_group;

static qr_group qr_group_layout(const mgs_problem *problem, arena *space) {
    const int64_t n = problem->n, nrhs = problem->nrhs;
    qr_group group = {qr_layout(problem, false, (int)nrhs, space)};
    group.x = take(space, n * nrhs, sizeof(pack));
    group.a_slots = take(space, MGS_QR_MOST_ROWS * n * PARTS, sizeof(int32_t));
    group.b_slots = take(space, MGS_QR_MOST_ROWS * nrhs * PARTS, sizeof(int32_t));
    group.x_slots = take(space, n * nrhs * PARTS, sizeof(int32_t));
    return group;
}

/* For the `columns` packs from `first` on of a chunk that lies by rows, and otherwise for one column. */
static void qr_fill_slots(const qr_work *work, int rows, int first, int columns, int32_t *slots) {
    for (int64_t j = 0; j < columns; j++) {
        const int top = (int)(qr_chunk_column(work, first + (int)j) - qr_chunk_column(work, first));
        for (int64_t i = 0; i < rows; i++)
            for (int part = 0; part < PARTS; part++)
                slots[(i * columns + j) * PARTS + part] = (top + (int)i * QR_STRIP) * PARTS + part;
    }
}

/* A chunk is one run of each system if that lies by rows, and otherwise a run for each column. */
static void qr_gather(qr_work *work, const real *array, mgs_block block, int64_t first, int top, int rows,
                      int left, const int32_t *slots) {
    const bool by_rows = block.row_stride > 1;
    for (int64_t column = 0; column < (by_rows ? 1 : block.columns); column++) {
        const real *runs[LANES];
        for (int lane = 0; lane < LANES; lane++)
            runs[lane] = array + column_start(block, first + lane, column) + top * block.row_stride * PARTS;
        gather_runs(runs, rows * (by_rows ? (int)block.columns : 1) * PARTS, slots,
                    (vector *)qr_chunk_column(work, left + (int)column), &work->ahead);
    }
}

/* Does the systems `from` to `count`, whole vectors of them. */
static void qr_lanes(const mgs_batch *batch, int64_t from, int64_t count, checker *check, void *workspace) {
    (void)check;
    const mgs_problem *problem = &batch->problem;
    const mgs_block a = mgs_block_of(problem, MGS_A), b = mgs_block_of(problem, MGS_B);
    const int n = problem->n, m = problem->m, nrhs = (int)problem->nrhs, most = mgs_qr_chunk_rows(m);
    const int64_t a_bytes = LANES * mgs_problem_matrix_bytes(problem), lead = systems_ahead(a_bytes);
    const bool by_rows = problem->layout == MGS_ROW_MAJOR;
    qr_group group = qr_group_layout(problem, &(arena){workspace, 0});
    qr_work *work = &group.work;
    qr_fill_slots(work, most, 0, by_rows ? n : 1, group.a_slots);
    qr_fill_slots(work, most, n, by_rows || nrhs == 0 ? nrhs : 1, group.b_slots);
    fill_slots(problem->layout, n, nrhs, nrhs, 0, group.x_slots);
    qr_prepare(work);

    for (int64_t first = from; first < count; first += LANES) {
        const int64_t ahead = first + lead < count ? first + lead : first;
        if (a_bytes <= QR_PREFETCHED_BYTES) {
            prefetch_round(&work->ahead, (const real *)batch->a + column_start(a, ahead, 0), a_bytes);
            if (nrhs == 1)
                prefetch_bytes((const real *)batch->b + column_start(b, ahead, 0), (int64_t)sizeof(pack) * m);
        }
        vector damping = {0};
        for (int lane = 0; lane < LANES; lane++)
            damping[lane] = (real)mgs_qr_start(batch, first + lane, IS_DOUBLE);
        qr_start(work, damping, false);
        for (int top = 0; top < m; top += most) {
            const int rows = (int)smaller(most, m - top);
            qr_gather(work, batch->a, a, first, top, rows, 0, group.a_slots);
            if (nrhs > 0)
                qr_gather(work, batch->b, b, first, top, rows, n, group.b_slots);
            qr_fold_chunk(work, rows, false);
        }

        mgs_qr_screen screens[LANES];
        unsigned failed = qr_screen_matrix(work, screens, false);
        for (int column = 0; column < nrhs; column++) {
            failed |= qr_solve(work, screens, column, batch, first, column, false);
            for (int i = 0; i < n; i++)
                group.x[i * nrhs + column] = work->column[i];
        }
        if (nrhs > 0)
            scatter_adjacent((real *)batch->x + first * n * nrhs * PARTS, n * nrhs * PARTS, group.x_slots,
                             (vector *)group.x);
        for (int lane = 0; lane < LANES; lane++)
            batch->status[first + lane] = failed >> lane & 1 ? MGS_STATUS_SUSPECT : MGS_STATUS_SOLVED;
    }
}

static qr_work qr_alone_layout(const mgs_problem *problem, arena *space) {
    return qr_layout(problem, true, (int)smaller((problem->nrhs + LANES - 1) / LANES, QR_PASS_PACKS), space);
}

/* Solves for as many columns from `first` on as the work holds. Returns whether all pass. */
static bool qr_alone_pass(qr_work work, const mgs_batch *batch, int64_t system, int64_t first) {
    const mgs_problem *problem = &batch->problem;
    const mgs_block a = mgs_block_of(problem, MGS_A), b = mgs_block_of(problem, MGS_B);
    const int most = mgs_qr_chunk_rows(work.m);
    work.packs = (int)smaller(work.packs, work.a_packs + (problem->nrhs - first + LANES - 1) / LANES);
    qr_start(&work, splat((real)mgs_qr_start(batch, system, IS_DOUBLE)), true);
    for (int top = 0; top < work.m; top += most) {
        const int rows = (int)smaller(most, work.m - top);
        for (int64_t j = 0; j < work.packs; j++) {
            if (j < work.a_packs)
                load_columns(work.column, batch->a, a, system, j * LANES, top, rows);
            else
                load_columns(work.column, batch->b, b, system, first + (j - work.a_packs) * LANES, top, rows);
            for (int i = 0; i < rows; i++)
                qr_chunk_column(&work, (int)j)[i * QR_STRIP] = work.column[i];
        }
        qr_fold_chunk(&work, rows, true);
    }
    mgs_qr_screen screens[LANES];
    unsigned failed = qr_screen_matrix(&work, screens, true);
    for (int j = 0; j < work.packs - work.a_packs; j++, first += LANES) {
        failed |= qr_solve(&work, screens, j, batch, system, first, true);
        store_columns(batch->x, work.column, mgs_block_of(problem, MGS_X), system, first);
    }
    return !failed;
}

static void qr_alone(const mgs_batch *batch, int64_t from, int64_t count, checker *check, void *workspace) {
    (void)check;
    qr_work work = qr_alone_layout(&batch->problem, &(arena){workspace, 0});
    qr_prepare(&work);
    for (int64_t system = from; system < count; system++) {
        bool passes = true;
        for (int64_t first = 0; passes && (first == 0 || first < batch->problem.nrhs);
             first += (int64_t)QR_PASS_PACKS * LANES)
            passes = qr_alone_pass(work, batch, system, first);
        batch->status[system] = passes ? MGS_STATUS_SOLVED : MGS_STATUS_SUSPECT;
    }
}

#endif
