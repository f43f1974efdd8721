/* The level at which the data is in a GPU's memory already, and the peers that start there too. */
#ifndef MGS_BENCH_LEVEL_GPU_H
#define MGS_BENCH_LEVEL_GPU_H

#include "bench/bench.h"
#include "tune/stopwatch.h"

/* What a peer is given. The batch is column-major and in device memory. Before each run, and outside its
 * time, `a` becomes a fresh copy that the peer may overwrite, and x a copy of b. */
typedef struct mgs_gpu_task {
    const mgs_bench *bench;
    mgs_device *device;
    mgs_stream *stream;
    mgs_batch batch;
    void **kept; /* the peer's own, null at first, for what outlives a case */
} mgs_gpu_task;

typedef struct mgs_gpu_peer {
    /* Leaves `state` null if the peer has nothing for this task. */
    mgs_code (*begin)(const mgs_gpu_task *task, void **state, mgs_error *error);
    /* Only enqueues. It writes x, or its factors over `a`, and LAPACK's info as the status. */
    mgs_code (*solve)(void *state, mgs_error *error);
    /* Called if `state` was set, even by a `begin` that failed. */
    void (*end)(void *state);
    /* Called if `kept` was set, when the level closes. */
    void (*release)(void *kept);
    bool loose; /* its method promises no small residual, so it need only be within 1% of |A| |x| */
} mgs_gpu_peer;

extern const mgs_gpu_peer mgs_peer_cublas, mgs_peer_matinv;     /* where MGS_BENCH_CUBLAS is defined */
extern const mgs_gpu_peer mgs_peer_cusolver;                    /* where MGS_BENCH_CUSOLVER is defined */
extern const mgs_gpu_peer mgs_peer_cusolverdx, mgs_peer_header; /* where MGS_BENCH_CUSOLVERDX is defined */

/* Makes the array of pointers, in device memory, that the vendor's batched routines take. */
mgs_code mgs_gpu_list_pointers(const mgs_gpu_task *task, const void *first, int64_t stride, void **pointers,
                               mgs_error *error);

/* Of an open mgs_level_gpu. */
mgs_device *mgs_gpu_of(const mgs_bench *bench);

/* Opens the GPU of the options, once the kernels that they need for these cases are in the kernel cache. */
mgs_code mgs_gpu_open(const mgs_bench *bench, const mgs_gpu_info *gpus, int found,
                      const mgs_bench_case *cases, int64_t count, mgs_device **device, mgs_error *error);

#endif
