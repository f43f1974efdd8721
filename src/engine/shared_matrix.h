/* Systems that share one matrix, solved on the CPU as one system that has all their right-hand sides. */
#ifndef MGS_ENGINE_SHARED_MATRIX_H
#define MGS_ENGINE_SHARED_MATRIX_H

#include "io/flow.h"
#include "kernels/cpu/cpu.h"

bool mgs_shared_matrix_serves(const mgs_operands *operands, int64_t count);

/* `batch` has room for the systems of `range`. Returns true if it then holds their results, and false if some
 * system needs a status or a second attempt of its own. */
bool mgs_shared_matrix_solve(const mgs_cpu_kernel *kernel, const mgs_operands *operands, mgs_range range,
                             const mgs_batch *batch, void *workspace);

#endif
