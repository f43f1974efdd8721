/* One system a lane, for the smallest n and one right-hand side: straight-line code for each n. */
#ifndef MGS_KERNELS_CPU_LU_UNROLLED_H
#define MGS_KERNELS_CPU_LU_UNROLLED_H

#include "kernels/cpu/check.h"
#include "kernels/cpu/lu/shift.h"
#include "kernels/cpu/prefetch.h"
#include "kernels/cpu/screen.h"
#include "kernels/cpu/transpose.h"

enum { UNROLLED_MAX_N = IS_COMPLEX ? 4 : 8, INLINE_LOAD_MAX = 18 /* real numbers of A */ };

/* [A | b | probe] by columns. A row's tag also holds its size. */
typedef struct unrolled_group {
    pack column[UNROLLED_MAX_N + 2][UNROLLED_MAX_N];
    pack reciprocals[UNROLLED_MAX_N];
    words tags[UNROLLED_MAX_N];
} unrolled_group;

/* Exchanges row k of a column with the row that each lane has chosen. */
INLINE void unrolled_swap(int n, int k, const mask *chosen, pack *column) {
    const pack displaced = column[k];
    UNROLL
    for (int i = k + 1; i < n; i++) {
        UNROLL
        for (int part = 0; part < PARTS; part++)
            exchange(chosen[i], displaced.part[part], &column[k].part[part], &column[i].part[part]);
    }
}

INLINE void unrolled_factor(int n, unrolled_group *group, prefetcher *ahead, int lines) {
    const int work = n * (n + 1) * (n + 2) / 3;
    int done = 0, fetched = 0;
    UNROLL
    for (int i = 0; i < n; i++) {
        words size = magnitude_bits(group->column[0][i], EXPONENT_BITS);
        UNROLL
        for (int j = 1; j < n; j++)
            size = larger_size(size, group->column[j][i]);
        group->tags[i] = size | row_tag(i);
        group->column[n + 1][i] = probe_entry(i, size);
    }
    UNROLL
    for (int k = 0; k < n; k++) {
        pack *l = group->column[k];
        words keys[UNROLLED_MAX_N],
            best = pivot_key(l[k], k == 0 ? splat_word(row_tag(0)) : group->tags[k] & row_tag(0));
        mask chosen[UNROLLED_MAX_N];
        UNROLL
        for (int i = k + 1; i < n; i++) {
            keys[i] = pivot_key(l[i], k == 0 ? splat_word(row_tag(i)) : group->tags[i] & row_tag(0));
            best = larger_key(best, keys[i]);
        }
        const words displaced = group->tags[k];
        UNROLL
        for (int i = k + 1; i < n; i++) {
            chosen[i] = equal(keys[i], best);
            group->tags[k] = choose_words(chosen[i], group->tags[i], group->tags[k]);
            group->tags[i] = choose_words(chosen[i], displaced, group->tags[i]);
        }
        unrolled_swap(n, k, chosen, l);
        group->reciprocals[k] = reciprocal(l[k]);
        UNROLL
        for (int i = k + 1; i < n; i++)
            l[i] = product(l[i], group->reciprocals[k]);
        UNROLL
        for (int j = k + 1; j <= n + 1; j++) {
            pack *column = group->column[j];
            unrolled_swap(n, k, chosen, column);
            UNROLL
            for (int i = k + 1; i < n; i++)
                column[i] = minus_product(column[i], l[i], column[k]);
            /* Lines in proportion to the work done. */
            done += n - k;
            const int due = lines * done / work;
            UNROLL
            for (; fetched < due; fetched++)
                prefetch_step(ahead);
        }
    }
}

/* Returns the status. */
INLINE words unrolled_substitute(int n, unrolled_group *group, pack *x, const mgs_batch *batch,
                                 int64_t first) {
    pack *y = group->column[n], *z = group->column[n + 1];
    screen seen = start_screen();
    column_screen solution = start_column();
    UNROLL
    for (int k = 0; k < n; k++)
        z[k] = enlarged_probe_entry(z[k], group->tags[k] & EXPONENT_BITS);
    UNROLL
    for (int k = n - 1; k >= 0; k--) {
        x[k] = product(y[k], group->reciprocals[k]);
        z[k] = product(z[k], group->reciprocals[k]);
        const words ratio = screen_pivot(&seen, group->column[k][k], group->tags[k] & EXPONENT_BITS);
        screen_entry(&solution, ratio, x[k]);
        screen_entry(&seen.probe, ratio, z[k]);
        UNROLL
        for (int i = 0; i < k; i++) {
            y[i] = minus_product(y[i], group->column[k][i], x[k]);
            z[i] = minus_product(z[i], group->column[k][i], z[k]);
        }
        x[k] =
            tidy(n == 1 ? corrected_quotient(x[0], y[0], group->column[0][0], group->reciprocals[0]) : x[k]);
    }
    screen_solution(&seen, solution, batch, first, 0, false);
    return screen_status(&seen, n, MGS_OPERATION_SOLVE);
}

/* Leaves A by rows, and returns the number of calls of prefetch_step. */
INLINE int unrolled_load(int n, const real *from, bool row_major, const int32_t *slots, pack *a,
                         prefetcher *ahead) {
    const int length = n * n * PARTS;
    if (length > INLINE_LOAD_MAX) {
        gather_adjacent(from, length, slots, (vector *)a, ahead);
        return length / LANES * GATHER_STEPS;
    }
    gather_packed(from, length, (vector *)a);
    if (row_major)
        return 0;
    UNROLL
    for (int i = 0; i < n; i++) {
        UNROLL
        for (int j = 0; j < i; j++) {
            const pack entry = a[i * n + j];
            a[i * n + j] = a[j * n + i];
            a[j * n + i] = entry;
        }
    }
    return 0;
}

INLINE void unrolled_shift(int n, const mgs_batch *batch, int64_t first, pack *a) {
    pack gamma = splat_pack(batch->gamma, 1);
    if (!batch->shares_gamma)
        gather_packed((const real *)batch->gamma + first * PARTS, PARTS, gamma.part);
    UNROLL
    for (int i = 0; i < n; i++) {
        UNROLL
        for (int j = 0; j < n; j++)
            a[i * n + j] = shifted(i == j, gamma, a[i * n + j]);
    }
}

INLINE void unrolled_solve_n(int n, const mgs_batch *batch, int64_t from, int64_t count, checker *check) {
    const bool row_major = batch->problem.layout == MGS_ROW_MAJOR;
    const bool is_shifted = mgs_problem_has(&batch->problem, MGS_GAMMA);
    const int a_length = n * n * PARTS, b_length = n * PARTS;
    const int64_t lead = (PREFETCH_DISTANCE / ((int64_t)sizeof(pack) * n * n) + 1) * LANES;
    const real *all_a = batch->a, *all_b = batch->b;
    real *all_x = batch->x;
    int32_t *all_status = batch->status, slots[UNROLLED_MAX_N * UNROLLED_MAX_N * PARTS];
    fill_slots(batch->problem.layout, n, n, n, 0, slots);

    for (int64_t first = from; first < count; first += LANES) {
        const int64_t ahead = first + lead < count ? first + lead : first;
        pack a[UNROLLED_MAX_N * UNROLLED_MAX_N], b[UNROLLED_MAX_N], x[UNROLLED_MAX_N];
        prefetcher fetch = {.next = (uintptr_t)(all_a + ahead * a_length), .pace = LINE_BYTES};
        const int fetched = unrolled_load(n, all_a + first * a_length, row_major, slots, a, &fetch);
        if (is_shifted)
            unrolled_shift(n, batch, first, a);
        gather_packed(all_b + first * b_length, b_length, (vector *)b);
        prefetch_bytes(all_b + ahead * b_length, (int64_t)sizeof(pack) * n);

        unrolled_group group;
        UNROLL
        for (int i = 0; i < n; i++) {
            UNROLL
            for (int j = 0; j < n; j++)
                group.column[j][i] = a[i * n + j];
            group.column[n][i] = b[i];
        }
        unrolled_factor(n, &group, &fetch, (a_length * VECTOR_BYTES + LINE_BYTES - 1) / LINE_BYTES - fetched);
        prefetch_bytes(all_x + ahead * b_length, (int64_t)sizeof(pack) * n);
        prefetch_bytes(all_status + ahead, 1);
        words status = unrolled_substitute(n, &group, x, batch, first);
        scatter_packed(all_x + first * b_length, b_length, (const vector *)x);
        if (check->next < first + LANES)
            status = judge_lanes(
                check, first,
                n > CHECK_ROWS ? lanes_ratio(n, a, n, b, x, 1) : lanes_ratio_by(n, n, a, n, b, x, 1), status);
        store_status(all_status + first, status);
    }
}

/* Solves the systems `from` to `count`, whole vectors of them. */
static void unrolled_solve(const mgs_batch *batch, int64_t from, int64_t count, checker *check,
                           void *workspace) {
    (void)workspace;
    switch (batch->problem.n) {
    case 1:
        unrolled_solve_n(1, batch, from, count, check);
        break;
    case 2:
        unrolled_solve_n(2, batch, from, count, check);
        break;
    case 3:
        unrolled_solve_n(3, batch, from, count, check);
        break;
    case 4:
        unrolled_solve_n(4, batch, from, count, check);
        break;
#if !IS_COMPLEX
    case 5:
        unrolled_solve_n(5, batch, from, count, check);
        break;
    case 6:
        unrolled_solve_n(6, batch, from, count, check);
        break;
    case 7:
        unrolled_solve_n(7, batch, from, count, check);
        break;
    case 8:
        unrolled_solve_n(8, batch, from, count, check);
        break;
#endif
    default:
        __builtin_unreachable();
    }
}

#endif
