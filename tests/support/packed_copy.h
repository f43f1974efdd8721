/* Lets the reference, which takes only packed arrays, stand in for a GPU kernel. For C and C++. */
#ifndef MGS_TESTS_SUPPORT_PACKED_COPY_H
#define MGS_TESTS_SUPPORT_PACKED_COPY_H

#include "kernels/cuda/gpu_batch.h"
#include "kernels/cuda/move.h"

#include <stdlib.h>

static inline int is_copied(const mgs_gpu_batch *given, mgs_role role) {
    return !mgs_problem_is_listed(&given->problem) && mgs_problem_bytes(&given->problem, role) > 0 &&
           (!mgs_is_packed(given, role) || (role == MGS_X && given->in_place));
}

static inline void move_all(const mgs_gpu_batch *given, mgs_role role, void *packed, int unpacks) {
    const mgs_block block = mgs_block_of(&given->problem, role);
    const int64_t size = block.rows * block.columns;
    for (int64_t i = 0; i < given->count * size; i++)
        mgs_move_entry(&given->arrays[role], &block, mgs_gpu_system(given, role, block.entry_bytes, i / size),
                       (char *)packed + i / size * size * block.entry_bytes, i % size, unpacks);
}

/* The same batch, with a copy of each array that is not packed. */
static inline mgs_batch packed_copy_open(const mgs_gpu_batch *given) {
    mgs_batch batch = {given->problem, given->count};
    batch.list = given->list;
    batch.shares_gamma = given->list && mgs_operand_is_shared(&given->arrays[MGS_GAMMA]);
    for (int i = 0; i < MGS_ROLES; i++) {
        const mgs_role role = (mgs_role)i;
        batch.arrays[role] = given->arrays[role].data;
        if (is_copied(given, role)) {
            batch.arrays[role] = malloc((size_t)(given->count * mgs_problem_bytes(&given->problem, role)));
            move_all(given, role, batch.arrays[role], 0);
        }
    }
    return batch;
}

/* Gives the results back. */
static inline void packed_copy_close(const mgs_gpu_batch *given, const mgs_batch *batch) {
    for (int i = 0; i < MGS_ROLES; i++) {
        const mgs_role role = (mgs_role)i;
        if (!is_copied(given, role))
            continue;
        if (mgs_direction_of(given->problem.operation, role) == MGS_WRITTEN)
            move_all(given, role, batch->arrays[role], 1);
        free(batch->arrays[role]);
    }
}

#endif
