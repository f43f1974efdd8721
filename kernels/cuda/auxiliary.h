/* Arguments of the kernels that run before and after a solve. */
#ifndef MGS_KERNELS_CUDA_AUXILIARY_H
#define MGS_KERNELS_CUDA_AUXILIARY_H

#include "kernels/cuda/solve.h"

/* For the kernels whose symbols begin with "mgs_check". */
typedef struct mgs_check_arguments {
    mgs_gpu_batch batch;
    mgs_check check;
    double *worst;              /* raised to the largest scaled residual seen; the caller zeroes it */
    const mgs_suspects *listed; /* if not null, the solve has cleared every system that is not listed here */
} mgs_check_arguments;

/* For the kernels whose symbols begin with "mgs_generate". */
typedef struct mgs_generate_arguments {
    mgs_generator generator;
    mgs_problem problem;
    int64_t first, count;
    void *a, *b;
} mgs_generate_arguments;

/* Both kernels cut a batch into items and give each item to a group of adjacent threads. The rest of this
 * file is that cut, on which the host and the device must agree. */
enum { MGS_AUXILIARY_THREADS = 256, MGS_CHECK_COLUMNS = 4 };

/* The largest power of two that is within both `wanted` and `most`, and at least 1. */
MGS_INLINE int mgs_auxiliary_lanes(int64_t wanted, int most) {
    int lanes = 1;
    while (lanes < most && lanes <= wanted / 2)
        lanes *= 2;
    return lanes;
}

/* An item of the check is one system and up to MGS_CHECK_COLUMNS of its right-hand sides. */
typedef struct mgs_check_cut {
    int64_t first_system, items_per_system, items;
    int lanes;
} mgs_check_cut;

MGS_INLINE mgs_check_cut mgs_check_cut_batch(const mgs_gpu_batch *batch, const mgs_check *check) {
    mgs_check_cut cut;
    cut.first_system = (check->period - check->first % check->period) % check->period;
    cut.items_per_system = (mgs_problem_columns(&batch->problem) + MGS_CHECK_COLUMNS - 1) / MGS_CHECK_COLUMNS;
    const int64_t rest = batch->count - cut.first_system;
    cut.items = rest > 0 ? ((rest - 1) / check->period + 1) * cut.items_per_system : 0;
    /* With two rows or more to a lane, few lanes idle whatever n is. */
    cut.lanes = mgs_auxiliary_lanes(batch->problem.n / 2, MGS_AUXILIARY_THREADS);
    return cut;
}

/* An item of the generator is a run of one system's entries, counted through A and then b. */
typedef struct mgs_generate_cut {
    int64_t run, items_per_system, items;
    int lanes;
} mgs_generate_cut;

MGS_INLINE mgs_generate_cut mgs_generate_cut_batch(const mgs_generate_arguments *arguments) {
    const int64_t n = arguments->problem.n,
                  entries = mgs_problem_rows(&arguments->problem) * (n + arguments->problem.nrhs);
    mgs_generate_cut cut;
    cut.lanes = mgs_auxiliary_lanes(entries / 4, 32);
    /* Drawing a conditioned system costs each lane as much as n entries. */
    cut.run = cut.lanes * (arguments->generator.kind == MGS_GENERATOR_CONDITIONED && n > 32 ? n : 32);
    cut.items_per_system = (entries + cut.run - 1) / cut.run;
    cut.items = arguments->count * cut.items_per_system;
    return cut;
}

#endif
