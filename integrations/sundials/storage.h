/* Everything that differs between blocks in host memory and blocks on a GPU. */
#ifndef MGS_INTEGRATIONS_SUNDIALS_STORAGE_H
#define MGS_INTEGRATIONS_SUNDIALS_STORAGE_H

#include <mgsolve/mgsolve.h>
#include <sundials/sundials_config.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifdef SUNDIALS_SINGLE_PRECISION
typedef float mgs_real;
#else
typedef double mgs_real;
#endif

typedef struct mgs_blocks {
    int64_t count, n;
    mgs_real *data;
    void *stream;
} mgs_blocks;

/* Each function that returns text gives null for success, and otherwise the cause of its failure. */
typedef struct mgs_storage {
    mgsolve_memory memory;
    const char *(*allocate)(size_t bytes, void **memory);
    void (*release)(void *memory);
    const char *(*zero)(mgs_blocks a);
    const char *(*copy)(mgs_blocks from, mgs_blocks to);
    /* a = scale a + b, where a null b stands for the identity. */
    const char *(*scale_add)(mgs_real scale, mgs_blocks a, const mgs_real *b);
    const char *(*multiply)(mgs_blocks a, const mgs_real *x, mgs_real *y);
    /* Waits for the stream, and gives the first block whose status is a failure, or a.count. `scratch` is
     * one allocated int64_t. */
    const char *(*find_failure)(mgs_blocks a, const int32_t *status, void *scratch, int64_t *block,
                                int32_t *its_status);
} mgs_storage;

#define MGS_IS_FAILURE(status)                                                                               \
    (((status) != MGSOLVE_STATUS_SOLVED) & ((status) != MGSOLVE_STATUS_NEARLY_SINGULAR))

const mgs_storage *mgs_host_storage(void);
const mgs_storage *mgs_device_storage(void); /* only in a build with CUDA */

#ifdef __cplusplus
}
#endif

#endif
