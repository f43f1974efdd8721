/* The CPU kernels. One call runs on the calling thread, in its floating-point environment. */
#ifndef MGS_KERNELS_CPU_CPU_H
#define MGS_KERNELS_CPU_CPU_H

#include "kernels/operand.h"

#include <stdbool.h>

typedef enum mgs_isa { MGS_ISA_PORTABLE, MGS_ISA_AVX2, MGS_ISA_AVX512 } mgs_isa;

bool mgs_cpu_supports(mgs_isa isa);
mgs_isa mgs_cpu_best_isa(void);
const char *mgs_cpu_isa_name(mgs_isa isa);

/* LU factors in an order that only `solve` can read, and that depends on the instruction set. Each group of
 * systems takes `group_bytes`, even a last one that is not full. Align the first to 64 bytes. */
typedef struct mgs_grouped_kernel {
    int64_t group_systems, group_bytes, workspace_bytes;
    void (*factor)(const mgs_batch *batch, void *workspace); /* from a to x, with no pivots */
    void (*solve)(const mgs_batch *batch,
                  void *workspace); /* with those as a, for one b, which x may be; it never gives status -3 */
} mgs_grouped_kernel;

/* A kernel for one problem. Plain data, which threads may share. */
typedef struct mgs_cpu_kernel {
    char name[48];
    int64_t granule;         /* batches that are a multiple of this waste no lanes */
    int64_t workspace_bytes; /* for each thread, aligned to 64 bytes; does not grow with the batch */

    /* Does the operation, then checks unless `check` is null or there is no residual, and returns what
     * mgs_reference_check would. The batch's pointers need only the alignment of a real number. */
    double (*solve)(const mgs_batch *batch, const mgs_check *check, void *workspace);

    /* Fills `a` and `b` with the systems first .. first + count - 1. */
    void (*generate)(const mgs_generator *generator, const mgs_problem *problem, int64_t first, int64_t count,
                     void *a, void *b);

    /* May be null. Does what `solve` does with no check, on systems first .. first + count - 1 where they
     * lie. Returns false at once unless A has the system's index fastest or is tiny and shared, and b and x
     * have that index fastest or are packed. */
    bool (*solve_interleaved)(const mgs_operands *operands, int64_t first, int64_t count, int32_t *status,
                              void *workspace);

    /* The first attempt on a batch of one, which may have any layout and any number of right-hand sides.
     * Returns whether its status is 0. Each right-hand side then has the results that it would have alone. */
    bool (*attempt_one)(const mgs_batch *batch, void *workspace);

    mgs_grouped_kernel grouped; /* zeroed unless the problem is an LU factorization that it suits */
} mgs_cpu_kernel;

/* The second attempt for one system, with the workspace of kernels/guard/workspace.h. */
void mgs_cpu_retry(const mgs_batch *batch, int64_t system, void *workspace);

/* `isa` must be supported. The functions are null if no family of kernels accepts the problem. */
mgs_cpu_kernel mgs_cpu_choose(const mgs_problem *problem, mgs_isa isa);
mgs_cpu_kernel mgs_cpu_choose_best(const mgs_problem *problem); /* for this CPU */

#endif
