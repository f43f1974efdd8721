/* Peers that are called from inside a kernel. Each is compiled in a few ways, and the fastest counts. */
#ifndef MGS_BENCH_PEER_KERNELS_H
#define MGS_BENCH_PEER_KERNELS_H

#include "device/device.h"

enum { MGS_PEER_WAYS = 7 };

/* The kernel's name is "peer_solve", and its argument an mgs_kernel_arrays. */
typedef struct mgs_peer_kernel {
    int32_t threads, systems_per_block, shared_bytes, is_padded;
    char image[];
} mgs_peer_kernel;

/* Needs no GPU, and blocks for seconds. `entry` gets an mgs_peer_kernel, or stays empty if that way does not
 * suit the problem. */
typedef mgs_code mgs_peer_build(const mgs_problem *problem, const mgs_gpu_limits *limits, int way,
                                mgs_bytes *entry, mgs_error *error);

typedef struct mgs_kernel_maker {
    const char *name, *source;
    int (*version)(void); /* of what else the kernels depend on */
    mgs_peer_build *build;
} mgs_kernel_maker;

extern const mgs_kernel_maker mgs_header_maker, mgs_cusolverdx_maker;

/* From the kernel cache, or else built and left there. `kernel`, which the caller frees, may become null. */
mgs_code mgs_peer_kernel_get(const mgs_kernel_maker *maker, const mgs_problem *problem,
                             const mgs_gpu_limits *limits, int way, const char *cache_dir,
                             mgs_peer_kernel **kernel, mgs_error *error);

#endif
