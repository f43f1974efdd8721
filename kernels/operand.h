/* A caller's arrays as they lie, in host or device memory. */
#ifndef MGS_KERNELS_OPERAND_H
#define MGS_KERNELS_OPERAND_H

#ifndef __CUDACC_RTC__
#include "kernels/batch.h"
#endif

/* A block of entries for each system. Strides count entries, and may be negative; an input's may be 0.
 * Zeroed, it is an array that the operation does not have, or a status that is not wanted. */
typedef struct mgs_operand {
    void *data;            /* entry (0, 0) of system 0 */
    void *const *pointers; /* if not null, entry (0, 0) of each system, in place of data and batch_stride */
    int64_t batch_stride, row_stride, column_stride;
} mgs_operand;

/* The arrays of an mgs_batch. A vector is a single column. A
 * system's x may be its own a or b, which is work in place; nothing else that is written may overlap. */
typedef struct mgs_operands {
    mgs_problem problem; /* its layout is the one that the operands are packed into */
    int64_t count;
    mgs_operand arrays[MGS_ROLES];
} mgs_operands;

MGS_INLINE int mgs_operand_is_shared(const mgs_operand *operand) {
    return !operand->pointers && operand->batch_stride == 0;
}

MGS_INLINE int mgs_operand_is_given(const mgs_operand *operand) {
    return operand->data || operand->pointers;
}

MGS_INLINE int mgs_operands_are_in_place(const mgs_operands *operands) {
    const void *x = operands->arrays[MGS_X].data;
    return x && (x == operands->arrays[MGS_A].data || x == operands->arrays[MGS_B].data);
}

/* For device memory, where the host cannot follow pointers. */
MGS_INLINE int mgs_operands_may_be_in_place(const mgs_operands *operands) {
    const mgs_operand *arrays = operands->arrays;
    return mgs_operands_are_in_place(operands) || arrays[MGS_A].pointers || arrays[MGS_B].pointers ||
           arrays[MGS_X].pointers;
}

MGS_INLINE mgs_operand mgs_operand_packed(const void *data, mgs_block block) {
    const mgs_operand operand = {(void *)data, 0, block.rows * block.columns, block.row_stride,
                                 block.column_stride};
    return operand;
}

/* Whether each system's block is one run of bytes in the packed order. */
MGS_INLINE int mgs_operand_is_dense(const mgs_operand *operand, mgs_block block) {
    return (block.rows == 1 || operand->row_stride == block.row_stride) &&
           (block.columns == 1 || operand->column_stride == block.column_stride);
}

/* Whether a kernel can take `data` as it is, alignment apart. */
MGS_INLINE int mgs_operand_is_packed(const mgs_operand *operand, mgs_block block, int64_t count) {
    const int64_t entries = block.rows * block.columns;
    return entries == 0 || (!operand->pointers && mgs_operand_is_dense(operand, block) &&
                            (count <= 1 || operand->batch_stride == entries));
}

MGS_INLINE char *mgs_operand_system(const mgs_operand *operand, int entry_bytes, int64_t system) {
    return operand->pointers ? (char *)operand->pointers[system]
                             : (char *)operand->data + system * operand->batch_stride * entry_bytes;
}

#endif
