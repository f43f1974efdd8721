/* Another library's solver on the CPU. The bench splits a batch among its own bound threads, so a peer keeps
 * its library to the calling thread. Its answers are checked by their residuals. */
#ifndef MGS_BENCH_PEER_H
#define MGS_BENCH_PEER_H

#include "kernels/batch.h"

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct mgs_host_peer {
    /* If set, `a` is a fresh copy that the peer may overwrite, and x holds a copy of b when `solve` begins.
     * That copying is not timed. */
    bool in_place;

    /* Called on the main thread before each problem. False if the peer has nothing for it. */
    bool (*prepare)(const mgs_problem *problem);

    /* Solves one thread's share, which is always column-major. Status is 0 unless the library objects. */
    void (*solve)(const mgs_batch *share);
} mgs_host_peer;

extern const mgs_host_peer mgs_peer_lapack, mgs_peer_posv,
    mgs_peer_gels;                         /* where MGS_BENCH_LAPACK is defined */
extern const mgs_host_peer mgs_peer_gecon; /* likewise */
extern const mgs_host_peer mgs_peer_eigen; /* where MGS_BENCH_EIGEN is defined */

#ifdef __cplusplus
}
#endif

#endif
