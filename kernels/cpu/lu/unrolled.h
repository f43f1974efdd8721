/* One system a lane, with straight-line code for each small n: the elimination and the substitution. */
#ifndef MGS_KERNELS_CPU_LU_UNROLLED_H
#define MGS_KERNELS_CPU_LU_UNROLLED_H

#include "kernels/cpu/prefetch.h"
#include "kernels/cpu/screen.h"

enum { UNROLLED_MAX_N = IS_COMPLEX ? 4 : 8 };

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

#endif
