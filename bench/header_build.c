/* Compiles kernels round <mgsolve/device.cuh>, with the lanes that it suggests, and half and twice as many.
 */
#include "bench/peer_kernels.h"

#include "device/nvrtc.h"
#include "kernels/cuda/header/lanes.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern const char mgs_header_source[];

static mgs_code compile(const mgs_problem *problem, int architecture, int threads, int lanes,
                        mgs_bytes *image, mgs_error *error) {
    static const char *const types[] = {"float", "double", "float2", "double2"};
    char *source = NULL;
    if (asprintf(&source,
                 "#define ENTRY %s\n#define N %d\n#define NRHS %d\n#define DEFINITE %d\n#define THREADS %d\n"
                 "#define LANES %d\n%s",
                 types[problem->dtype], problem->n, (int)problem->nrhs, mgs_problem_is_definite(problem),
                 threads, lanes, mgs_header_source) < 0)
        return mgs_error_memory(error, "the header's kernel");
    mgs_nvrtc *nvrtc = NULL;
    mgs_code code = mgs_nvrtc_open(&nvrtc, error);
    if (code == MGS_OK)
        code = mgs_nvrtc_compile(nvrtc, source, architecture, image, error);
    mgs_nvrtc_close(nvrtc);
    free(source);
    return code;
}

static mgs_code build(const mgs_problem *problem, const mgs_gpu_limits *limits, int way, mgs_bytes *entry,
                      mgs_error *error) {
    const int n = problem->n, bytes = mgs_dtype_bytes(problem->dtype);
    const bool is_definite = mgs_problem_is_definite(problem);
    const int lanes = (mgs_suggested_lanes(is_definite, bytes, n) << way) / 2;
    if (way > 2 || lanes > MGS_WARP || n > mgs_min(MGS_WARP, lanes == 1 ? 16 : 8 * lanes) ||
        (n == 1 && lanes > 1) || problem->nrhs != mgs_operation_takes_rhs(problem->operation))
        return MGS_OK;
    /* Cholesky's triangles must fit a block's static shared memory. */
    const int threads = lanes == 1                                                    ? 128
                        : is_definite && 64 / lanes * n * (n + 2) / 2 * bytes > 48000 ? 32
                                                                                      : 64;
    mgs_bytes image = {0};
    MGS_TRY(compile(problem, limits->architecture, threads, lanes, &image, error));
    mgs_peer_kernel *kernel = malloc(sizeof *kernel + (size_t)image.size);
    if (kernel) {
        *kernel = (mgs_peer_kernel){threads, threads / lanes};
        memcpy(kernel->image, image.data, (size_t)image.size);
        *entry = (mgs_bytes){kernel, (int64_t)sizeof *kernel + image.size};
    }
    free(image.data);
    return kernel ? MGS_OK : mgs_error_memory(error, "the header's kernel");
}

const mgs_kernel_maker mgs_header_maker = {"header", mgs_header_source, NULL, build};
