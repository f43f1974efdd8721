/* A batch as the GPU's kernels take it: each array where its owner has it. */
#ifndef MGS_KERNELS_CUDA_GPU_BATCH_H
#define MGS_KERNELS_CUDA_GPU_BATCH_H

#ifndef __CUDACC_RTC__
#include "kernels/operand.h"
#endif

enum { MGS_VECTOR_BYTES = 16 };

/* The statuses are always packed. A complex number need only be aligned as its parts are. */
typedef struct mgs_gpu_batch {
    mgs_problem problem;
    int64_t count;
    mgs_operand arrays[MGS_ROLES];
    const mgs_listed_system *list; /* as in mgs_batch; it then takes the place of the batch strides */
    uint32_t packed;               /* a bit for each array that is packed and begins at a whole vector */
    uint32_t
        interleaved;  /* and for each whose systems are neighbours, so that each entry is far from the next */
    int32_t in_place; /* x may be a or b, so a suspect's x must not be written */
} mgs_gpu_batch;

MGS_INLINE int mgs_is_packed(const mgs_gpu_batch *batch, mgs_role role) {
    return (batch->packed >> role & 1) != 0;
}

MGS_INLINE int mgs_is_interleaved(const mgs_gpu_batch *batch, mgs_role role) {
    return (batch->interleaved >> role & 1) != 0;
}

/* Entry (0, 0) of a system's part of an array. */
MGS_INLINE char *mgs_gpu_system(const mgs_gpu_batch *batch, mgs_role role, int entry_bytes, int64_t system) {
    const mgs_operand *array = &batch->arrays[role];
    if (!mgs_problem_is_listed(&batch->problem) || (role == MGS_GAMMA && mgs_operand_is_shared(array)))
        return mgs_operand_system(array, entry_bytes, system);
    return (char *)array->data + mgs_listed_start(&batch->problem, batch->list + system, role) * entry_bytes;
}

MGS_INLINE int32_t *mgs_gpu_status(const mgs_gpu_batch *batch, int64_t system) {
    return (int32_t *)batch->arrays[MGS_STATUS].data +
           (mgs_problem_is_listed(&batch->problem) ? batch->list[system].index : system);
}

#ifndef __CUDACC__
/* Some of the systems. */
static inline mgs_gpu_batch mgs_gpu_batch_of_operands(const mgs_operands *operands, int64_t first,
                                                      int64_t count) {
    mgs_gpu_batch batch = {operands->problem, count};
    batch.in_place = mgs_operands_may_be_in_place(operands);
    for (int role = 0; role < MGS_ROLES; role++) {
        const mgs_block block = mgs_block_of(&batch.problem, (mgs_role)role);
        mgs_operand *array = &batch.arrays[role];
        *array = operands->arrays[role];
        if (array->pointers)
            array->pointers += first;
        else if (array->data)
            array->data = mgs_operand_system(array, block.entry_bytes, first);
        if (mgs_operand_is_packed(array, block, count) && (uintptr_t)array->data % MGS_VECTOR_BYTES == 0)
            batch.packed |= 1U << role;
        if (array->batch_stride == 1 && !mgs_problem_is_listed(&batch.problem))
            batch.interleaved |= 1U << role;
    }
    return batch;
}

static inline mgs_gpu_batch mgs_gpu_batch_of(const mgs_batch *packed) {
    mgs_operands operands = {packed->problem, packed->count};
    for (int role = 0; role < MGS_ROLES; role++) {
        const mgs_block block = mgs_block_of(&packed->problem, (mgs_role)role);
        if (block.rows * block.columns > 0)
            operands.arrays[role] = mgs_operand_packed(packed->arrays[role], block);
    }
    if (packed->shares_gamma)
        operands.arrays[MGS_GAMMA].batch_stride = 0;
    mgs_gpu_batch batch = mgs_gpu_batch_of_operands(&operands, 0, packed->count);
    batch.list = packed->list;
    batch.packed = mgs_problem_is_listed(&packed->problem) ? 0 : batch.packed;
    return batch;
}
#endif

#endif
