/* The levels and the peers of this build, in the order in which they run. */
#include "bench/bench.h"
#include "bench/level_gpu.h"
#include "bench/peer.h"

const mgs_level *const mgs_levels[] = {&mgs_level_gpu, &mgs_level_cpu, &mgs_level_host, &mgs_level_file,
                                       NULL};

#define BIT(operation) (1U << MGS_OPERATION_##operation)

const mgs_peer mgs_peers[] = {
    {"plain", NULL, mgs_plain_measure_peer, NULL, BIT(RCOND)},
#ifdef MGS_BENCH_CUBLAS
    {"cublas", &mgs_level_gpu, mgs_gpu_measure_peer, &mgs_peer_cublas,
     BIT(SOLVE) | BIT(INVERSE) | BIT(LU_FACTOR) | BIT(LU_SOLVE) | BIT(LEAST_SQUARES) | BIT(RCOND)},
    {"matinv", &mgs_level_gpu, mgs_gpu_measure_peer, &mgs_peer_matinv, BIT(INVERSE) | BIT(RCOND)},
    {"copy_pinned", &mgs_level_host, mgs_copy_measure_peer, &(const mgs_bench_memory){MGS_BENCH_PINNED}},
    {"copy_ordinary", &mgs_level_host, mgs_copy_measure_peer, &(const mgs_bench_memory){MGS_BENCH_ORDINARY}},
#endif
#ifdef MGS_BENCH_CUSOLVER
    {"cusolver", &mgs_level_gpu, mgs_gpu_measure_peer, &mgs_peer_cusolver,
     BIT(CHOLESKY_SOLVE) | BIT(CHOLESKY_FACTOR) | BIT(CHOLESKY_STORED_SOLVE)},
#endif
#ifdef MGS_BENCH_CUSOLVERDX
    {"cusolverdx", &mgs_level_gpu, mgs_gpu_measure_peer, &mgs_peer_cusolverdx,
     BIT(SOLVE) | BIT(LU_FACTOR) | BIT(CHOLESKY_SOLVE)},
    {"header", &mgs_level_gpu, mgs_gpu_measure_peer, &mgs_peer_header,
     BIT(SOLVE) | BIT(LU_FACTOR) | BIT(CHOLESKY_SOLVE)},
#endif
#ifdef MGS_BENCH_LAPACK
    {"posv", &mgs_level_cpu, mgs_cpu_measure_peer, &mgs_peer_posv, BIT(CHOLESKY_SOLVE)},
    {"gels", &mgs_level_cpu, mgs_cpu_measure_peer, &mgs_peer_gels, BIT(LEAST_SQUARES)},
    {"gecon", &mgs_level_cpu, mgs_cpu_measure_peer, &mgs_peer_gecon, BIT(RCOND)},
    {"lapack", &mgs_level_cpu, mgs_cpu_measure_peer, &mgs_peer_lapack},
#endif
#ifdef MGS_BENCH_EIGEN
    {"eigen", &mgs_level_cpu, mgs_cpu_measure_peer, &mgs_peer_eigen},
#endif
    {NULL, NULL, NULL, NULL}};

_Static_assert(MGS_COUNT(mgs_peers) <= MGS_MAX_PEERS + 1, "raise MGS_MAX_PEERS");
