#include "engine/shared_matrix.h"

#include "io/strided.h"

#include <string.h>

/* All that defines the matrix. An array that the problem lacks has no stride, so it counts as shared. */
static const mgs_role matrix_roles[] = {MGS_A, MGS_PIVOTS, MGS_GAMMA, MGS_DAMP};
enum { MATRIX_ROLES = sizeof matrix_roles / sizeof *matrix_roles };

/* Packed end to end, the right-hand sides must form one column-major matrix. With n = 1 there is nothing to
 * save. */
bool mgs_shared_matrix_serves(const mgs_operands *operands, int64_t count) {
    const mgs_problem *problem = &operands->problem;
    for (int i = 0; i < MATRIX_ROLES; i++)
        if (!mgs_operand_is_shared(&operands->arrays[matrix_roles[i]]))
            return false;
    return count > 1 && problem->n > 1 && mgs_operation_takes_rhs(problem->operation) &&
           (problem->nrhs == 1 || (problem->nrhs > 1 && problem->layout == MGS_COLUMN_MAJOR));
}

bool mgs_shared_matrix_solve(const mgs_cpu_kernel *kernel, const mgs_operands *operands, mgs_range range,
                             const mgs_batch *batch, void *workspace) {
    mgs_operands by_columns = *operands;
    by_columns.problem.layout = MGS_COLUMN_MAJOR;
    for (int i = 0; i < MATRIX_ROLES; i++)
        mgs_strided_read(&by_columns, matrix_roles[i], (mgs_range){0, 1}, batch->arrays[matrix_roles[i]]);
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
