/* The inverse or rcond of the smallest real matrices, one system a lane: straight-line code for each n. Whole
 * rows are exchanged, so each row's tag says which column of the identity has its 1 there. Matrices with a
 * heavy diagonal need no exchange and are much faster without, so there is a second copy that `exchanges`
 * nothing. */
#ifndef MGS_KERNELS_CPU_LU_UNROLLED_INVERSE_H
#define MGS_KERNELS_CPU_LU_UNROLLED_INVERSE_H

#include "kernels/cpu/check.h"
#include "kernels/cpu/lu/results.h"
#include "kernels/cpu/lu/unrolled.h"
#include "kernels/cpu/transpose.h"

/* The portable copy is left out, which saves more time in building than it would in running. */
enum { INVERSE_MAX_N = IS_COMPLEX || VECTOR_BYTES == 16 ? 0 : 8 };

#if !IS_COMPLEX && VECTOR_BYTES > 16

typedef struct inverse_group {
    pack column[INVERSE_MAX_N + 1][INVERSE_MAX_N]; /* the factors, then the probe */
    pack tags[INVERSE_MAX_N];                      /* each also holds its row's size */
    pack reciprocals[INVERSE_MAX_N];
    words ratios[INVERSE_MAX_N];
} inverse_group;

INLINE words inverse_tag(const inverse_group *group, int row) {
    return (words)group->tags[row].part[0];
}

/* Finds step k's pivot in its column `y`. Returns a margin, which is negative if it is not in row k. */
INLINE words inverse_search(int n, bool exchanges, const inverse_group *group, int k, const pack *y,
                            mask *chosen) {
    words keys[INVERSE_MAX_N], best = {0};
    UNROLL
    for (int i = k; i < n; i++) {
        keys[i] = exchanges ? pivot_key(y[i], inverse_tag(group, i) & row_tag(0))
                            : magnitude_bits(y[i], KEY_BITS); /* row k wins any tie */
        best = i == k ? keys[i] : larger_key(best, keys[i]);
    }
    UNROLL
    for (int i = k + 1; i < n; i++)
        chosen[i] = equal(keys[i], best);
    return keys[k] - best;
}

/* A column at a time, from `a` by columns. Returns false if an exchange was needed and not made. */
INLINE bool inverse_factor(int n, bool exchanges, inverse_group *group, const pack *a) {
    UNROLL
    for (int i = 0; i < n; i++) {
        words size = magnitude_bits(a[i], EXPONENT_BITS);
        UNROLL
        for (int j = 1; j < n; j++)
            size = larger_size(size, a[j * n + i]);
        group->column[n][i] = probe_entry(i, size);
        group->tags[i].part[0] = (vector)(exchanges ? size | row_tag(i) : size);
    }
    words margins = {0};
    mask chosen[INVERSE_MAX_N][INVERSE_MAX_N];
    UNROLL
    for (int j = 0; j <= n; j++) {
        pack y[INVERSE_MAX_N];
        leave_in_memory(n, group);
        UNROLL
        for (int i = 0; i < n; i++)
            y[i] = j < n ? a[j * n + i] : group->column[n][i];
        UNROLL
        for (int k = 0; k < j; k++) {
            if (exchanges)
                unrolled_swap(n, k, chosen[k], y);
        }
        UNROLL
        for (int k = 0; k < j; k++) {
            UNROLL
            for (int i = k + 1; i < n; i++)
                y[i] = minus_product(y[i], group->column[k][i], y[k]);
        }
        if (j < n) {
            margins |= inverse_search(n, exchanges, group, j, y, chosen[j]);
            if (exchanges) {
                unrolled_swap(n, j, chosen[j], y);
                unrolled_swap(n, j, chosen[j], group->tags);
                UNROLL
                for (int k = 0; k < n; k++)
                    if (k < j)
                        unrolled_swap(n, j, chosen[j], group->column[k]);
            }
            group->reciprocals[j] = reciprocal(y[j]);
        }
        UNROLL
        for (int i = 0; i < n; i++)
            group->column[j][i] = i > j ? product(y[i], group->reciprocals[j]) : y[i];
    }
    return exchanges || !any(greater((words){0}, margins));
}

INLINE column_screen inverse_substitute_back(int n, const inverse_group *group, pack *y) {
    column_screen solution = start_column();
    UNROLL
    for (int k = n - 1; k >= 0; k--) {
        y[k] = product(y[k], group->reciprocals[k]);
        screen_entry(&solution, group->ratios[k], y[k]);
        UNROLL
        for (int i = 0; i < k; i++)
            y[i] = minus_product(y[i], group->column[k][i], y[k]);
    }
    return solution;
}

INLINE void inverse_column(int n, bool exchanges, const inverse_group *group, int j, screen *seen, pack *x,
                           const char *const later[2]) {
    pack y[INVERSE_MAX_N];
    leave_in_memory(n, x);
    UNROLL
    for (int i = 0; i < n; i++) {
        const mask is_one = equal(inverse_tag(group, i) & row_tag(0), splat_word(row_tag(j)));
        y[i].part[0] = exchanges ? choose(is_one, splat(1), splat(0)) : splat(i == j);
        UNROLL
        for (int k = 0; k < i; k++)
            if (exchanges || k >= j)
                y[i] = minus_product(y[i], group->column[k][i], y[k]);
    }
    screen_counted_solution(seen, inverse_substitute_back(n, group, y));
    UNROLL
    for (int i = 0; i < n; i++)
        x[j * n + i] = tidy(y[i]);
    prefetch_bytes(later[0] + sizeof(pack) * n * j, (int64_t)sizeof(pack) * n);
    prefetch_bytes(later[1] + sizeof(pack) * n * j, (int64_t)sizeof(pack) * n);
}

/* Leaves the inverses in `x` by columns, unless it returns false as inverse_factor does. */
INLINE bool inverse_group_n(int n, bool exchanges, const pack *a, pack *x, words *status,
                            const char *const later[2]) {
    inverse_group group;
    screen seen = start_screen();
    if (!inverse_factor(n, exchanges, &group, a))
        return false;
    pack z[INVERSE_MAX_N];
    UNROLL
    for (int k = 0; k < n; k++) {
        const words size = inverse_tag(&group, k) & EXPONENT_BITS;
        group.ratios[k] = screen_pivot(&seen, group.column[k][k], size);
        z[k] = enlarged_probe_entry(group.column[n][k], size);
    }
    seen.probe = inverse_substitute_back(n, &group, z);
    if (exchanges) {
#pragma GCC unroll 1
        for (int j = 0; j < n; j++)
            inverse_column(n, true, &group, j, &seen, x, later);
    } else {
        UNROLL
        for (int j = 0; j < n; j++)
            inverse_column(n, false, &group, j, &seen, x, later);
    }
    *status = screen_status(&seen, n, MGS_OPERATION_INVERSE);
    return true;
}

/* The check of one group, from matrices by columns. */
NOINLINE vector inverse_ratio(int n, const pack *a, const pack *x) {
    pack rows[INVERSE_MAX_N * INVERSE_MAX_N];
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            rows[i * n + j] = a[j * n + i];
    vector ratio = {0};
    for (int64_t j = 0; j < n; j++) {
        pack unit[INVERSE_MAX_N] = {0};
        unit[j].part[0] = splat(1);
        ratio = larger(ratio, lanes_ratio(n, rows, n, unit, x + j * n, 1));
    }
    return ratio;
}

INLINE vector inverse_norm(int n, const pack *matrix) {
    vector norm = {0};
#pragma GCC unroll 1
    for (int64_t j = 0; j < n; j++)
        norm = larger(norm, sum_of_moduli(matrix + j * n, n, 1));
    return norm;
}

/* These two transpose on the way. The barrier keeps the compiler from merging them with the other layout. */
INLINE void inverse_load_rows(int n, const real *from, pack *columns) {
    pack rows[INVERSE_MAX_N * INVERSE_MAX_N];
    leave_in_memory(n, columns);
    gather_packed(from, n * n, (vector *)rows);
    UNROLL
    for (int i = 0; i < n; i++) {
        UNROLL
        for (int j = 0; j < n; j++)
            columns[j * n + i] = rows[i * n + j];
    }
}

INLINE void inverse_store_rows(int n, real *to, const pack *columns) {
    pack rows[INVERSE_MAX_N * INVERSE_MAX_N];
    leave_in_memory(n, columns);
    UNROLL
    for (int i = 0; i < n; i++) {
        UNROLL
        for (int j = 0; j < n; j++)
            rows[i * n + j] = columns[j * n + i];
    }
    scatter_packed(to, n * n, (const vector *)rows);
}

typedef void inverse_with_exchanges(const pack *a, pack *x, words *status, const char *const later[2]);

INLINE void inverse_n(int n, inverse_with_exchanges *apart, const mgs_batch *batch, int64_t from,
                      int64_t count, checker *check) {
    const int64_t lead = systems_ahead((int64_t)sizeof(pack) * n * n);
    const bool row_major = batch->problem.layout == MGS_ROW_MAJOR;
    const bool is_rcond = batch->problem.operation == MGS_OPERATION_RCOND;
    const real *all_a = batch->a;
    real *all_x = batch->x;
    int64_t next_try = from, pause = LANES; /* of the copy without exchanges */
    for (int64_t first = from; first < count; first += LANES) {
        pack a[INVERSE_MAX_N * INVERSE_MAX_N], x[INVERSE_MAX_N * INVERSE_MAX_N];
        if (row_major)
            inverse_load_rows(n, all_a + first * n * n, a);
        else
            gather_packed(all_a + first * n * n, n * n, (vector *)a);
        const int64_t ahead = (first + lead < count ? first + lead : first) * n * n;
        const char *const later[] = {(const char *)(all_a + ahead),
                                     is_rcond ? (char *)x : (char *)(all_x + ahead)};
        const bool is_tried = first >= next_try;
        words status;
        if (is_tried && inverse_group_n(n, false, a, x, &status, later)) {
            pause = LANES;
        } else {
            if (is_tried) /* ever more rarely, so that other matrices lose little */
                next_try = first + (pause *= 4);
            if (apart)
                apart(a, x, &status, later);
            else
                inverse_group_n(n, true, a, x, &status, later);
        }
        const bool is_due = check->next < first + LANES;
        const vector ratio = is_due ? inverse_ratio(n, a, x) : splat(0);
        if (is_rcond) {
            status = store_rconds(all_x + first, inverse_norm(n, a) * inverse_norm(n, x), status);
        } else if (row_major) {
            inverse_store_rows(n, all_x + first * n * n, x);
        } else {
            scatter_packed(all_x + first * n * n, n * n, (const vector *)x);
        }
        store_status(batch->status + first, is_due ? judge_lanes(check, first, ratio, status) : status);
    }
}

/* As in unrolled_operations.h; and from n = 6 the two copies are too long for one function. */
#define INVERSE_SIZE(n)                                                                                      \
    NOINLINE void inverse_exchanging_##n(const pack *a, pack *x, words *status,                              \
                                         const char *const later[2]) {                                       \
        inverse_group_n(n, true, a, x, status, later);                                                       \
    }                                                                                                        \
    NOINLINE void inverse_##n(const mgs_batch *batch, int64_t from, int64_t count, checker *check) {         \
        inverse_n(n, (n) < 6 ? NULL : inverse_exchanging_##n, batch, from, count, check);                    \
    }
INVERSE_SIZE(2)
INVERSE_SIZE(3)
INVERSE_SIZE(4)
INVERSE_SIZE(5)
INVERSE_SIZE(6)
INVERSE_SIZE(7)
INVERSE_SIZE(8)

#endif

static bool inverse_accepts(const mgs_problem *problem) {
    return mgs_operation_inverts(problem->operation) && problem->refine == 0 && problem->n >= 2 &&
           !mgs_problem_is_listed(problem) && problem->n <= INVERSE_MAX_N;
}

/* Inverts the systems `from` to `count`, whole vectors of them. */
static void unrolled_inverse(const mgs_batch *batch, int64_t from, int64_t count, checker *check,
                             void *workspace) {
    (void)batch, (void)from, (void)count, (void)check, (void)workspace;
#if !IS_COMPLEX && VECTOR_BYTES > 16
    static __typeof__(inverse_2) *const sizes[INVERSE_MAX_N - 1] = {
        inverse_2, inverse_3, inverse_4, inverse_5, inverse_6, inverse_7, inverse_8};
    sizes[batch->problem.n - 2](batch, from, count, check);
#endif
}

#endif
