/* The residual check of one system at a time. */
#ifndef MGS_KERNELS_CPU_LU_BLOCKED_CHECK_H
#define MGS_KERNELS_CPU_LU_BLOCKED_CHECK_H

#include "kernels/cpu/check.h"
#include "kernels/cpu/lu/blocked.h"

/* The ratio for one right-hand side, with one row a lane. m->entries holds the transpose of A. */
static vector blocked_ratio_by_rows(const blocked_matrix *m, const real *b, const real *x, int64_t apart) {
    const int n = m->n;
    vector r_norm = {0}, a_norm = {0}, x_norm = {0}, b_norm = {0};
    for (int top = 0; top < n; top += LANES) {
        const pack *a = m->entries + top / LANES;
        pack r, x_part;
        vector sum = {0};
        load_pack(&r, b + top * apart * PARTS, n - top, apart);
        load_pack(&x_part, x + top * apart * PARTS, n - top, apart);
        b_norm = larger(b_norm, absolute(r));
        x_norm = larger(x_norm, absolute(x_part));
        for (int64_t j = 0; j < n; j++) {
            sum += absolute(a[j * m->stride]);
            r = minus_product(r, a[j * m->stride], splat_pack(x + j * apart * PARTS, 1));
        }
        a_norm = larger(a_norm, sum);
        r_norm = larger(r_norm, choose(greater(splat_word(n - top), lane_numbers()), absolute(r), r_norm));
    }
    return residual_ratio(splat(largest(r_norm)), splat(largest(a_norm)), splat(largest(x_norm)),
                          splat(largest(b_norm)));
}

/* The ratios for one pack of right-hand sides, one a lane. m->entries holds the transpose of A. */
static vector blocked_ratio_by_columns(const blocked_matrix *m, const pack *b, const pack *x) {
    const int n = m->n;
    vector r_norm = {0}, a_norm = {0}, x_norm = {0}, b_norm = {0};
    for (int i = 0; i < n; i++) {
        pack r = b[i * m->stride];
        vector sum = {0};
        b_norm = larger(b_norm, absolute(r));
        x_norm = larger(x_norm, absolute(x[(int64_t)i * TILE_PACKS]));
        for (int64_t j = 0; j < n; j++) {
            const pack entry = splat_entry(m->entries + j * m->stride, i);
            sum += absolute(entry);
            r = minus_product(r, entry, x[j * TILE_PACKS]);
        }
        a_norm = larger(a_norm, sum);
        r_norm = larger(r_norm, absolute(r));
    }
    return residual_ratio(r_norm, a_norm, x_norm, b_norm);
}

/* The largest ratio of a solved system. Overwrites the factors. */
static real blocked_check(const blocked_work *work, const mgs_problem *problem, const real *a, const real *b,
                          const real *x) {
    const blocked_matrix *m = &work->matrix;
    const bool row_major = problem->layout == MGS_ROW_MAJOR;
    const int64_t nrhs = problem->nrhs;
    vector ratio = {0};
    blocked_load((sheet){m->entries, m->stride, work->entry_slots}, a, (shape){m->n, m->n, !row_major, m->n});
    if (nrhs < LANES) {
        for (int64_t column = 0; column < nrhs; column++) {
            const int64_t offset = column * (row_major ? 1 : m->n) * PARTS;
            ratio = larger(ratio, blocked_ratio_by_rows(m, b + offset, x + offset, row_major ? nrhs : 1));
        }
        return largest(ratio);
    }
    for (int64_t column = 0; column < nrhs; column += STRIP_COLUMNS) {
        int64_t offset;
        const shape s = strip_shape(problem, column, &offset);
        blocked_load((sheet){m->entries + m->packs, m->stride, work->entry_slots}, b + offset, s);
        blocked_load((sheet){m->strip, TILE_PACKS, work->strip_slots}, x + offset, s);
        for (int j = 0; j * LANES < s.columns; j++)
            ratio = larger(ratio, blocked_ratio_by_columns(m, m->entries + m->packs + j, m->strip + j));
    }
    return largest(ratio);
}

#endif
