/* One system a lane, with straight-line code for each small n: one right-hand side, or a determinant. */
#ifndef MGS_KERNELS_CPU_LU_UNROLLED_H
#define MGS_KERNELS_CPU_LU_UNROLLED_H

#include "kernels/cpu/check.h"
#include "kernels/cpu/lu/determinants.h"
#include "kernels/cpu/lu/interleaved.h"
#include "kernels/cpu/lu/shift.h"
#include "kernels/cpu/prefetch.h"
#include "kernels/cpu/screen.h"
#include "kernels/cpu/transpose.h"

enum {
    UNROLLED_MAX_N = IS_COMPLEX ? 4 : 8,
    UNROLLED_TINY_N = 4, /* to here, another copy of the code takes little time to compile */
    INLINE_LOAD_MAX = 18 /* real numbers of A */
};

/* [A | b | probe] by columns. A row's tag also holds its size. */
typedef struct unrolled_group {
    pack column[UNROLLED_MAX_N + 2][UNROLLED_MAX_N];
    pack reciprocals[UNROLLED_MAX_N];
    words tags[UNROLLED_MAX_N];
} unrolled_group;

/* What the registers cannot hold is best read where it lies. The compiler would spill copies of it. */
INLINE void leave_in_memory(int n, const void *array) {
    if (n * n > REGISTERS && !IS_COMPLEX)
        __asm__ volatile("" : : "r"(array) : "memory");
}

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

NOINLINE __attribute__((cold)) column_screen unrolled_ignore_zero_rhs(int n, const pack *b,
                                                                      column_screen solution) {
    words bits = solution.size;
    for (int i = 0; i < n; i++)
        bits |= (words)absolute(b[i]) & SIGNLESS_BITS;
    return ignored_unless(greater(bits, (words){0}), solution);
}

/* Returns the status. A determinant has no b. */
INLINE words unrolled_substitute(int n, unrolled_group *group, const pack *b, pack *x) {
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
    if (b && __builtin_expect(any(equal(solution.size, (words){0})), 0))
        solution = unrolled_ignore_zero_rhs(n, b, solution);
    if (b)
        screen_counted_solution(&seen, solution);
    return screen_status(&seen, n, MGS_OPERATION_SOLVE);
}

INLINE void transpose_packs(int n, pack *a) {
    UNROLL
    for (int i = 0; i < n; i++) {
        UNROLL
        for (int j = 0; j < i; j++) {
            const pack entry = a[i * n + j];
            a[i * n + j] = a[j * n + i];
            a[j * n + i] = entry;
        }
    }
}

/* The lines of a group's A, and those of them that unrolled_load prefetches. */
INLINE int unrolled_lines(int n) {
    return (n * n * PARTS * VECTOR_BYTES + LINE_BYTES - 1) / LINE_BYTES;
}

INLINE int unrolled_lines_in_loading(int n) {
    return n * n * PARTS > INLINE_LOAD_MAX ? n * n * PARTS / LANES * GATHER_STEPS : 0;
}

/* Leaves A by rows. */
INLINE void unrolled_load(int n, const real *from, bool row_major, const int32_t *slots, pack *a,
                          prefetcher *ahead) {
    const int length = n * n * PARTS;
    if (length > INLINE_LOAD_MAX) {
        gather_adjacent(from, length, slots, (vector *)a, ahead);
        return;
    }
    gather_packed(from, length, (vector *)a);
    if (!row_major)
        transpose_packs(n, a);
}

INLINE void unrolled_shift(int n, const mgs_batch *batch, int64_t first, int64_t ahead, pack *a) {
    pack gamma = splat_pack(batch->gamma, 1);
    if (!batch->shares_gamma) {
        gather_packed((const real *)batch->gamma + first * PARTS, PARTS, gamma.part);
        prefetch_bytes((const real *)batch->gamma + ahead * PARTS, sizeof(pack));
    }
    UNROLL
    for (int i = 0; i < n; i++) {
        UNROLL
        for (int j = 0; j < n; j++)
            a[i * n + j] = shifted(i == j, gamma, a[i * n + j]);
    }
}

INLINE void unrolled_queue_determinants(int n, const unrolled_group *group, determinant_queue *waiting) {
    pack pivots[UNROLLED_MAX_N];
    words disorder = {0}; /* its sign flips for each pair of rows that have changed their order */
    UNROLL
    for (int k = 0; k < n; k++) {
        pivots[k] = group->column[k][k];
        UNROLL
        for (int i = 0; i < k; i++)
            disorder ^= (group->tags[i] & row_tag(0)) - (group->tags[k] & row_tag(0));
    }
    queue_determinants(waiting, n, pivots, 1, disorder);
}

INLINE void unrolled_start(int n, const pack *a, const pack *b, unrolled_group *group) {
    UNROLL
    for (int i = 0; i < n; i++) {
        UNROLL
        for (int j = 0; j < n; j++)
            group->column[j][i] = a[i * n + j];
        group->column[n][i] = b ? b[i] : zero_pack();
    }
}

INLINE void unrolled_determinants_n(int n, const mgs_batch *batch, int64_t from, int64_t count) {
    const mgs_problem problem = batch->problem;
    const int64_t a_length = (int64_t)n * n * PARTS,
                  x_length = mgs_problem_result_bytes(&problem) / (int64_t)sizeof(real);
    const int64_t lead = (PREFETCH_DISTANCE / ((int64_t)sizeof(pack) * n * n) + 1) * LANES;
    const real *all_a = batch->a;
    real *all_x = batch->x;
    int32_t slots[UNROLLED_TINY_N * UNROLLED_TINY_N * PARTS];
    fill_slots(problem.layout, n, n, n, 0, slots);
    determinant_queue waiting = {problem.operation, all_x + from * x_length};
    for (int64_t first = from; first < count; first += LANES) {
        const int64_t ahead = first + lead < count ? first + lead : first;
        pack a[UNROLLED_TINY_N * UNROLLED_TINY_N], unused[UNROLLED_TINY_N];
        prefetcher fetch = {.next = (uintptr_t)(all_a + ahead * a_length), .pace = LINE_BYTES};
        unrolled_load(n, all_a + first * a_length, problem.layout == MGS_ROW_MAJOR, slots, a, &fetch);
        unrolled_group group;
        unrolled_start(n, a, NULL, &group);
        unrolled_factor(n, &group, &fetch, unrolled_lines(n) - unrolled_lines_in_loading(n));
        prefetch_bytes(all_x + ahead * x_length, 2 * (int64_t)sizeof(pack));
        store_status(batch->status + first, unrolled_substitute(n, &group, NULL, unused));
        unrolled_queue_determinants(n, &group, &waiting);
    }
    finish_determinants(&waiting);
}

/* `lying` is null if the batch is packed. Otherwise it has the strides of the batch's arrays, of which A is
 * interleaved or one vector of matrices, and a suspect's x is left equal to its b, whose place it may have.
 */
INLINE void unrolled_solve_n(int n, const mgs_batch *batch, int64_t from, int64_t count, checker *check,
                             const mgs_operand *lying) {
    const bool row_major = batch->problem.layout == MGS_ROW_MAJOR;
    const bool is_shifted = !lying && mgs_problem_has(&batch->problem, MGS_GAMMA);
    const bool b_is_interleaved = lying && is_interleaved(&lying[MGS_B]);
    const bool x_is_interleaved = lying && is_interleaved(&lying[MGS_X]);
    const int a_length = n * n * PARTS, b_length = n * PARTS;
    const int64_t lead = (PREFETCH_DISTANCE / ((int64_t)sizeof(pack) * n * n) + 1) * LANES;
    const real *all_a = batch->a, *all_b = batch->b;
    real *all_x = batch->x;
    int32_t *all_status = batch->status, slots[UNROLLED_MAX_N * UNROLLED_MAX_N * PARTS];
    fill_slots(batch->problem.layout, n, n, n, 0, slots);

    for (int64_t first = from; first < count; first += LANES) {
        const int64_t ahead = first + lead < count ? first + lead : first;
        pack a[UNROLLED_MAX_N * UNROLLED_MAX_N], b[UNROLLED_MAX_N], x[UNROLLED_MAX_N];
        prefetcher fetch;
        if (lying) {
            const real *matrices = all_a + first * lying[MGS_A].batch_stride;
            fetch = interleaved_prefetcher(&lying[MGS_A], matrices, unrolled_lines(n));
            interleaved_load_matrix(n, &lying[MGS_A], matrices, a);
            for (int line = 0; line < unrolled_lines_in_loading(n); line++)
                prefetch_step(&fetch);
        } else {
            fetch = (prefetcher){.next = (uintptr_t)(all_a + ahead * a_length), .pace = LINE_BYTES};
            unrolled_load(n, all_a + first * a_length, row_major, slots, a, &fetch);
        }
        if (is_shifted)
            unrolled_shift(n, batch, first, ahead, a);
        if (b_is_interleaved) {
            interleaved_load(n, all_b + first, lying[MGS_B].row_stride, b);
        } else {
            gather_packed(all_b + first * b_length, b_length, (vector *)b);
            prefetch_bytes(all_b + ahead * b_length, (int64_t)sizeof(pack) * n);
        }

        unrolled_group group;
        unrolled_start(n, a, b, &group);
        unrolled_factor(n, &group, &fetch, unrolled_lines(n) - unrolled_lines_in_loading(n));
        prefetch_bytes(all_x + ahead * (x_is_interleaved ? 1 : b_length), (int64_t)sizeof(pack) * n);
        prefetch_bytes(all_status + ahead, 1);
        leave_in_memory(n, &group);
        words status = unrolled_substitute(n, &group, b, x);
        if (lying) {
            UNROLL
            for (int i = 0; i < n; i++)
                x[i] = choose_pack(equal(status, (words){0}), x[i], b[i]);
        }
        if (x_is_interleaved)
            interleaved_store(n, all_x + first, lying[MGS_X].row_stride, x);
        else
            scatter_packed(all_x + first * b_length, b_length, (const vector *)x);
        if (!lying && check->next < first + LANES)
            status = judge_lanes(
                check, first,
                n > CHECK_ROWS ? lanes_ratio(n, a, n, b, x, 1) : lanes_ratio_by(n, n, a, n, b, x, 1), status);
        store_status(all_status + first, status);
    }
}

INLINE void unrolled_operate_n(int n, const mgs_batch *batch, int64_t from, int64_t count, checker *check,
                               const mgs_operand *lying) {
    if (n <= UNROLLED_TINY_N && batch->problem.operation != MGS_OPERATION_SOLVE)
        unrolled_determinants_n(n, batch, from, count);
    else if (n > UNROLLED_TINY_N || (lying && n > 1 && !IS_COMPLEX))
        unrolled_solve_n(n, batch, from, count, check, lying);
    else
        unrolled_solve_n(n, batch, from, count, check, NULL);
}

/* Each n has a function of its own, since the compiler takes less care over a very long one. */
#define UNROLLED_SIZE(n)                                                                                     \
    NOINLINE void unrolled_##n(const mgs_batch *batch, int64_t from, int64_t count, checker *check,          \
                               const mgs_operand *lying) {                                                   \
        unrolled_operate_n(n, batch, from, count, check, lying);                                             \
    }
UNROLLED_SIZE(1)
UNROLLED_SIZE(2)
UNROLLED_SIZE(3)
UNROLLED_SIZE(4)
#if !IS_COMPLEX
UNROLLED_SIZE(5)
UNROLLED_SIZE(6)
UNROLLED_SIZE(7)
UNROLLED_SIZE(8)
#endif

/* Does the systems `from` to `count`, whole vectors of them. */
static void unrolled_operate(const mgs_batch *batch, int64_t from, int64_t count, checker *check,
                             const mgs_operand *lying) {
    static __typeof__(unrolled_1) *const sizes[UNROLLED_MAX_N] = {
        unrolled_1,
        unrolled_2,
        unrolled_3,
        unrolled_4,
#if !IS_COMPLEX
        unrolled_5,
        unrolled_6,
        unrolled_7,
        unrolled_8
#endif
    };
    if (batch->problem.n < 1 || batch->problem.n > UNROLLED_MAX_N)
        __builtin_unreachable();
    sizes[batch->problem.n - 1](batch, from, count, check, lying);
}

static void unrolled_solve(const mgs_batch *batch, int64_t from, int64_t count, checker *check,
                           void *workspace) {
    (void)workspace;
    unrolled_operate(batch, from, count, check, NULL);
}

#endif
