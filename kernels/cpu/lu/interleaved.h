/* Real systems whose index is the fastest, so that each entry of a vector of them is one load. */
#ifndef MGS_KERNELS_CPU_LU_INTERLEAVED_H
#define MGS_KERNELS_CPU_LU_INTERLEAVED_H

#include "kernels/cpu/transpose.h"
#include "kernels/operand.h"

#include <stdlib.h>

/* In bytes. Each entry is a stream of its own, too many for the hardware to follow. They may all compete for
 * one set of the cache, so the lead is short. */
enum { INTERLEAVED_LEAD = 3 * LINE_BYTES };

INLINE bool is_interleaved(const mgs_operand *operand) {
    return !operand->pointers && operand->batch_stride == 1;
}

/* Walks through the entries of A. Vectors that share a line of each take turns, and fetch `lines` of them. */
INLINE prefetcher interleaved_prefetcher(const mgs_operand *a, const real *from, int lines) {
    const int64_t apart = llabs(a->row_stride) < llabs(a->column_stride) ? a->row_stride : a->column_stride;
    const int64_t pace = apart * (int64_t)sizeof(real),
                  turn = (int64_t)((uintptr_t)from % LINE_BYTES / VECTOR_BYTES);
    return (prefetcher){(uintptr_t)from + INTERLEAVED_LEAD + turn * lines * pace, pace};
}

/* Leaves A by rows. */
INLINE void interleaved_load_matrix(int n, const mgs_operand *a, const real *from, pack *to) {
    const int64_t down = a->row_stride, right = a->column_stride;
    UNROLL
    for (int i = 0; i < n; i++, from += down) {
        const real *entry = from;
        __asm__("" : "+r"(entry)); /* or else all n^2 addresses would be kept, in memory */
        UNROLL
        for (int j = 0; j < n; j++, entry += right)
            to[i * n + j].part[0] = load_vector(entry);
    }
}

/* Repeats a shared matrix in every lane, and returns what interleaved_load_matrix needs to read that. */
static mgs_operand interleaved_repeat(int n, const mgs_operand *a, vector *to) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            to[i * n + j] = splat(((const real *)a->data)[i * a->row_stride + j * a->column_stride]);
    return (mgs_operand){.data = to, .row_stride = (int64_t)n * LANES, .column_stride = LANES};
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

/* Copies between one system's block where it lies and a packed one, by rows. */
static void interleaved_move(const mgs_operand *operand, int64_t system, int rows, int columns, real *packed,
                             mgs_direction way) {
    real *own = (real *)mgs_operand_system(operand, sizeof(real), system);
    for (int i = 0; i < rows; i++) {
        for (int j = 0; j < columns; j++, packed++) {
            real *entry = own + i * operand->row_stride + j * operand->column_stride;
            *(way == MGS_READ ? packed : entry) = *(way == MGS_READ ? entry : packed);
        }
    }
}

#endif
