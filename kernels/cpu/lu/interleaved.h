/* Real systems whose index is the fastest, so that each entry of a vector of them is one load. */
#ifndef MGS_KERNELS_CPU_LU_INTERLEAVED_H
#define MGS_KERNELS_CPU_LU_INTERLEAVED_H

#include "kernels/cpu/transpose.h"
#include "kernels/operand.h"

#include <stdlib.h>

/* In bytes. Each entry is a stream of its own, too many for the hardware to follow. They may all compete for
 * one set of the cache, so the lead is short. */
enum { INTERLEAVED_LEAD = 3 * LINE_BYTES };

enum { LINE_VECTORS = LINE_BYTES / VECTOR_BYTES, LINE_LANES = LINE_VECTORS * LANES };

typedef struct cache_line {
    _Alignas(LINE_BYTES) vector part[LINE_VECTORS];
} cache_line;

/* The strides of a batch's arrays, and room for a line of each entry of A. A is interleaved, or it is from
 * interleaved_repeat. */
typedef struct interleaved_arrays {
    mgs_operand a, b, x;
    cache_line *kept;
} interleaved_arrays;

INLINE bool is_interleaved(const mgs_operand *operand) {
    return !operand->pointers && operand->batch_stride == 1;
}

/* The systems before A's first whole line. A load across two lines would fetch each line twice, which matters
 * only to a long batch. */
INLINE int64_t interleaved_skipped(const real *a, int64_t count) {
    enum { LONG_BATCH = 32 * LINE_LANES };
    return count < LONG_BATCH ? 0 : (int64_t)(-(uintptr_t)a % LINE_BYTES / sizeof(real));
}

/* Walks through the entries of A. Vectors that share a line of each take turns, and fetch `lines` of them. */
INLINE prefetcher interleaved_prefetcher(const mgs_operand *a, const real *from, int turn, int lines) {
    const int64_t apart = llabs(a->row_stride) < llabs(a->column_stride) ? a->row_stride : a->column_stride;
    const int64_t pace = apart * (int64_t)sizeof(real);
    return (prefetcher){(uintptr_t)from + INTERLEAVED_LEAD + pace * turn * lines, pace};
}

/* Leaves A by rows. A line may not stay in the cache from one vector's turn to the next, so the first turn
 * keeps the rest. */
INLINE void interleaved_load_matrix(int n, const interleaved_arrays *lying, const real *from, int turn,
                                    pack *to) {
    cache_line *kept = lying->kept;
    if (turn > 0) {
        UNROLL
        for (int e = 0; e < n * n; e++)
            to[e].part[0] = kept[e].part[turn];
        return;
    }
    const int64_t down = lying->a.row_stride, right = lying->a.column_stride;
    UNROLL
    for (int i = 0; i < n; i++, from += down) {
        const real *entry = from;
        __asm__("" : "+r"(entry)); /* or else all n^2 addresses would be kept, in memory */
        UNROLL
        for (int j = 0; j < n; j++, entry += right) {
            to[i * n + j].part[0] = load_vector(entry);
            UNROLL
            for (int64_t later = 1; later < LINE_VECTORS; later++)
                kept[i * n + j].part[later] = load_vector(entry + later * LANES);
        }
    }
}

enum { REPEATED_MAX_N = 4 }; /* so small a matrix is factored faster than its factors are applied */

/* Repeats a shared matrix in every lane, and returns what interleaved_load_matrix needs to read that. */
static mgs_operand interleaved_repeat(int n, const mgs_operand *a, cache_line *to) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            for (int turn = 0; turn < LINE_VECTORS; turn++)
                to[i * n + j].part[turn] =
                    splat(((const real *)a->data)[i * a->row_stride + j * a->column_stride]);
    return (mgs_operand){.data = to, .row_stride = (int64_t)n * LINE_LANES, .column_stride = LINE_LANES};
}

INLINE void interleaved_load(int n, const real *from, int64_t down, pack *to) {
    UNROLL
    for (int i = 0; i < n; i++, from += down) {
        to[i].part[0] = load_vector(from);
        prefetch_bytes((const void *)((uintptr_t)from + INTERLEAVED_LEAD), 1);
    }
}

INLINE void interleaved_store(int n, real *to, int64_t down, const pack *from) {
    UNROLL
    for (int i = 0; i < n; i++, to += down) {
        store_vector(to, from[i].part[0]);
        prefetch_bytes((const void *)((uintptr_t)to + INTERLEAVED_LEAD), 1);
    }
}

/* Copies between the blocks of some systems, counted from `first`, and packed ones, by rows. */
static void interleaved_move(const mgs_operand *operand, int64_t first, const int64_t *chosen, int count,
                             int rows, int columns, real *packed, mgs_direction way) {
    real *start = (real *)mgs_operand_system(operand, sizeof(real), first);
    for (int i = 0; i < rows; i++) {
        for (int j = 0; j < columns; j++, packed++) {
            real *entries = start + i * operand->row_stride + j * operand->column_stride;
            for (int64_t k = 0; k < count; k++) {
                real *own = entries + chosen[k] * operand->batch_stride, *copy = packed + k * rows * columns;
                *(way == MGS_READ ? copy : own) = *(way == MGS_READ ? own : copy);
            }
        }
    }
}

#endif
