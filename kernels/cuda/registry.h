/* The GPU kernels for any problem, from the families that accept it. Pure functions that need no GPU and no
 * toolkit. */
#ifndef MGS_KERNELS_CUDA_REGISTRY_H
#define MGS_KERNELS_CUDA_REGISTRY_H

#include "kernels/cuda/geometry.h"

/* A kernel that was compiled ahead of time. Its image is null if no family accepts the problem. */
typedef struct mgs_general_kernel {
    mgs_variant variant;
    const void *image;
    char symbol[48];
} mgs_general_kernel;

mgs_general_kernel mgs_registry_general(const mgs_problem *problem, const mgs_gpu_limits *limits);

/* Lists the specialised variants worth timing, likeliest first, and returns their number. The first is the
 * untuned default and always launches within `limits`. None means that the general kernel is the best there
 * is. */
int mgs_registry_list(const mgs_problem *problem, const mgs_gpu_limits *limits,
                      mgs_variant variants[MGS_MAX_VARIANTS]);

/* The rest take a variant that one of those two gave for the problem. */

mgs_geometry mgs_registry_geometry(const mgs_problem *problem, const mgs_variant *variant);

/* Begins with the family, such as "fused". */
void mgs_registry_name(const mgs_problem *problem, const mgs_variant *variant,
                       char name[MGS_VARIANT_NAME_BYTES]);

/* A specialised variant's whole translation unit for NVRTC, which the caller frees; null if memory ran out.
 */
char *mgs_registry_source(const mgs_problem *problem, const mgs_variant *variant);

/* Whether the problem has a general kernel with MGS_EXTRA_ONE_MATRIX too. */
bool mgs_registry_takes_one_matrix(const mgs_problem *problem);

/* The same for MGS_EXTRA_CLUSTER, on this GPU. */
bool mgs_registry_takes_cluster(const mgs_problem *problem, const mgs_gpu_limits *limits);

#endif
