#include "api/regions.h"

#include "base/pages.h"

#include <stdlib.h>

void mgs_region_free(mgs_region **list) {
    mgs_region *first = *list;
    *list = first->next;
    mgs_pages_release(&first->memory);
    free(first);
}

const mgs_region *mgs_region_with_tag(const mgs_region *list, uint64_t tag) {
    while (list && list->tag != tag)
        list = list->next;
    return list;
}

const mgs_region *mgs_region_holding(const mgs_region *list, const mgs_operands *operands, mgs_role role) {
    const mgs_operand *operand = &operands->arrays[role];
    const mgs_block block = mgs_block_of(&operands->problem, role);
    const int64_t reaches[] = {(operands->count - 1) * operand->batch_stride,
                               (block.rows - 1) * operand->row_stride,
                               (block.columns - 1) * operand->column_stride};
    int64_t begin = 0, end = block.entry_bytes;
    for (int axis = 0; axis < MGS_COUNT(reaches); axis++)
        *(reaches[axis] < 0 ? &begin : &end) += reaches[axis] * block.entry_bytes;
    for (; list && !operand->pointers; list = list->next) {
        const int64_t at = (int64_t)((uintptr_t)operand->data - (uintptr_t)list->memory.data);
        if (at >= -begin && at <= list->memory.size - end)
            return list;
    }
    return NULL;
}
