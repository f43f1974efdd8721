/* What a family of GPU kernels tells the registry. Private to kernels/cuda. All of it is pure. */
#ifndef MGS_KERNELS_CUDA_FAMILY_H
#define MGS_KERNELS_CUDA_FAMILY_H

#include "base/sizes.h"
#include "kernels/cuda/geometry.h"

#include <stdio.h>

enum {
    MGS_MOST_REGISTERS = 255,     /* of a thread */
    MGS_TENSOR_ARCHITECTURE = 90, /* whose tensor cores are fast, and were seen to keep the bits */
    MGS_KERNEL_TYPE_BYTES = 200
};

/* The variants worth timing for one problem, likeliest first. */
typedef struct mgs_candidates {
    const mgs_problem *problem;
    const mgs_gpu_limits *limits;
    mgs_variant *variants;
    int count;
} mgs_candidates;

typedef struct mgs_family {
    int32_t id; /* in its variants; general families that accept different problems may share one */
    bool (*accepts)(const mgs_problem *problem);
    mgs_geometry (*geometry)(const mgs_problem *problem, const mgs_variant *variant);

    /* Adds its candidates after those of the families before it. A general family has one at most. */
    void (*offer)(mgs_candidates *candidates);

    /* A general family's kernels: their symbols are this prefix, for small systems the class, and the name of
     * the type. */
    const char *image, *prefix;

    /* The others' variants as text: for people, and as the type in namespace mgs whose solve() is the kernel.
     */
    void (*name)(const mgs_problem *problem, const mgs_variant *variant, char name[MGS_VARIANT_NAME_BYTES]);
    void (*type)(const mgs_problem *problem, const mgs_variant *variant, char type[MGS_KERNEL_TYPE_BYTES]);
} mgs_family;

/* Registers of one entry. */
static inline int mgs_words_of(const mgs_problem *problem) {
    return mgs_dtype_bytes(problem->dtype) / 4;
}

/* How many fit a multiprocessor. No blocks means that the variant cannot launch. */
int mgs_warps_by_registers(const mgs_gpu_limits *limits, int registers);
int mgs_blocks_by_shared(const mgs_candidates *candidates, const mgs_variant *variant);

/* Adds a variant if it fits and is new. Its kernel gets at least `registers`, and more where shared memory
 * leaves them unused. */
void mgs_offer(mgs_candidates *candidates, mgs_variant variant, int registers);

#endif
