/* The steps of mgs_topo_place, which works out every rank of the node to learn about one. */
#ifndef MGS_TOPO_PLAN_H
#define MGS_TOPO_PLAN_H

#include "topo/machine.h"

typedef struct mgs_rank_plan {
    const mgs_claim *claim;
    hwloc_cpuset_t granted;
    hwloc_cpuset_t pool;       /* the CPUs it may be given; each step narrows it, but never to nothing */
    hwloc_const_cpuset_t near; /* the CPUs near its GPU */
    hwloc_cpuset_t share;      /* the CPUs it is given */
    int gpu, gpu_sharers;
} mgs_rank_plan;

/* Sets `gpu`, `gpu_sharers` and `near`. */
mgs_code mgs_plan_gpus(const mgs_topology *topology, mgs_rank_plan *ranks, int count, mgs_error *error);

/* Sets `share`. */
mgs_code mgs_plan_shares(const mgs_topology *topology, mgs_rank_plan *ranks, int count, mgs_error *error);

#endif
