/* The CPU kernels. One call runs on the calling thread, in its floating-point environment. */
#ifndef MGS_KERNELS_CPU_CPU_H
#define MGS_KERNELS_CPU_CPU_H

#include "kernels/batch.h"

#include <stdbool.h>

typedef enum mgs_isa { MGS_ISA_PORTABLE, MGS_ISA_AVX2, MGS_ISA_AVX512 } mgs_isa;

bool mgs_cpu_supports(mgs_isa isa);
mgs_isa mgs_cpu_best_isa(void);
const char *mgs_cpu_isa_name(mgs_isa isa);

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
} mgs_cpu_kernel;

/* The second attempt for one system, with the workspace of kernels/guard/workspace.h. */
void mgs_cpu_retry(const mgs_batch *batch, int64_t system, void *workspace);

/* `isa` must be supported. The functions are null if no family of kernels accepts the problem. */
mgs_cpu_kernel mgs_cpu_choose(const mgs_problem *problem, mgs_isa isa);

#endif
