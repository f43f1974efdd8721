#include "engine/shared_matrix.h"

#include "io/strided.h"

#include <string.h>

static bool is_shared(const mgs_operand *operand) {
    return !operand->pointers && operand->batch_stride == 0;
}

/* Packed end to end, the right-hand sides must form one column-major matrix. With n = 1 there is nothing to
 * save. */
bool mgs_shared_matrix_serves(const mgs_operands *operands, int64_t count) {
    const mgs_problem *problem = &operands->problem;
    return count > 1 && problem->n > 1 && is_shared(&operands->arrays[MGS_A]) &&
           is_shared(&operands->arrays[MGS_PIVOTS]) && !mgs_problem_has(problem, MGS_GAMMA) &&
           !mgs_problem_has(problem, MGS_DAMP) && mgs_operation_takes_rhs(problem->operation) &&
           (problem->nrhs == 1 || (problem->nrhs > 1 && problem->layout == MGS_COLUMN_MAJOR));
}

bool mgs_shared_matrix_solve(const mgs_cpu_kernel *kernel, const mgs_operands *operands, mgs_range range,
                             const mgs_batch *batch, void *workspace) {
    mgs_operands by_columns = *operands;
    by_columns.problem.layout = MGS_COLUMN_MAJOR;
    mgs_strided_read(&by_columns, MGS_A, (mgs_range){0, 1}, batch->arrays[MGS_A]);
    mgs_strided_read(&by_columns, MGS_PIVOTS, (mgs_range){0, 1}, batch->arrays[MGS_PIVOTS]);
    mgs_strided_read(&by_columns, MGS_B, range, batch->arrays[MGS_B]);

    mgs_batch one = *batch;
    one.problem = by_columns.problem;
    one.problem.nrhs *= range.count;
    one.count = 1;
    if (!kernel->attempt_one(&one, workspace))
        return false;
    memset(batch->status, 0, (size_t)range.count * sizeof *batch->status);
    return true;
}
