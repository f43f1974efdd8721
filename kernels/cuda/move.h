/* Packs and unpacks a caller's arrays on the GPU, for the few uses that the solve kernels leave. */
#ifndef MGS_KERNELS_CUDA_MOVE_H
#define MGS_KERNELS_CUDA_MOVE_H

#include "kernels/operand.h"

enum { MGS_MOVE_THREADS = 256 };

/* The argument of the kernel "mgs_unpack". */
typedef struct mgs_unpack_arguments {
    mgs_operand operand;
    mgs_block block;
    int64_t count;
    void *packed;
} mgs_unpack_arguments;

/* Moves one entry of a system that begins at `system`. `index` counts its entries in the packed order. A
 * caller's complex number need only be aligned as its parts are. */
MGS_INLINE void mgs_move_entry(const mgs_operand *operand, const mgs_block *block, char *system, char *packed,
                               int64_t index, int unpacks) {
    const int by_rows = block->row_stride > 1, bytes = block->entry_bytes;
    const int64_t inner = by_rows ? block->columns : block->rows, line = index / inner,
                  place = index - line * inner;
    char *const loose = system + bytes * ((by_rows ? line : place) * operand->row_stride +
                                          (by_rows ? place : line) * operand->column_stride);
    void *const to = unpacks ? loose : packed + index * bytes;
    const void *const from = unpacks ? packed + index * bytes : loose;
    if (((uintptr_t)loose | (uintptr_t)bytes) % sizeof(uint64_t) == 0)
        for (int word = 0; word < bytes / 8; word++)
            ((uint64_t *)to)[word] = ((const uint64_t *)from)[word];
    else
        for (int word = 0; word < bytes / 4; word++)
            ((uint32_t *)to)[word] = ((const uint32_t *)from)[word];
}

/* `index` counts the entries of all systems. */
MGS_INLINE void mgs_unpack_entry(const mgs_unpack_arguments *job, int64_t index) {
    const int64_t size = job->block.rows * job->block.columns, system = index / size;
    const int bytes = job->block.entry_bytes;
    mgs_move_entry(&job->operand, &job->block, mgs_operand_system(&job->operand, bytes, system),
                   (char *)job->packed + system * size * bytes, index - system * size, 1);
}

#endif
