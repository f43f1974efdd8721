/* The argument of the kernel "mgs_move_arrays", which packs or unpacks a caller's arrays, and its step. */
#ifndef MGS_KERNELS_CUDA_MOVE_H
#define MGS_KERNELS_CUDA_MOVE_H

#include "kernels/operand.h"

enum { MGS_MOVE_THREADS = 256, MGS_MOST_MOVES = 4 /* that go one way */ };

typedef struct mgs_move {
    mgs_operand operand;
    mgs_block block;
    void *packed; /* holds system `first` first */
} mgs_move;

typedef struct mgs_move_arguments {
    int64_t first, count;
    int32_t unpacks, move_count;
    mgs_move moves[MGS_MOST_MOVES];
} mgs_move_arguments;

MGS_INLINE int64_t mgs_move_entries(const mgs_move *move, int64_t count) {
    return count * move->block.rows * move->block.columns;
}

/* `index` counts the packed entries. A caller's complex number need only be aligned as its parts are. */
MGS_INLINE void mgs_move_entry(const mgs_move *move, int64_t first, int64_t index, int unpacks) {
    const mgs_block *block = &move->block;
    const int by_rows = block->row_stride > 1, bytes = block->entry_bytes;
    const int64_t size = block->rows * block->columns, inner = by_rows ? block->columns : block->rows;
    const int64_t system = index / size, line = (index - system * size) / inner;
    const int64_t place = index - system * size - line * inner;
    const int64_t offset = (by_rows ? line : place) * move->operand.row_stride +
                           (by_rows ? place : line) * move->operand.column_stride;
    char *const loose = mgs_operand_system(&move->operand, bytes, first + system) + offset * bytes;
    char *const packed = (char *)move->packed + index * bytes;
    void *const to = unpacks ? loose : packed;
    const void *const from = unpacks ? packed : loose;
    if (((uintptr_t)loose | (uintptr_t)bytes) % sizeof(uint64_t) == 0)
        for (int word = 0; word < bytes / 8; word++)
            ((uint64_t *)to)[word] = ((const uint64_t *)from)[word];
    else
        for (int word = 0; word < bytes / 4; word++)
            ((uint32_t *)to)[word] = ((const uint32_t *)from)[word];
}

#endif
