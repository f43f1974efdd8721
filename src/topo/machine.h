/* What hwloc knows of a node, for this folder alone. */
#ifndef MGS_TOPO_MACHINE_H
#define MGS_TOPO_MACHINE_H

#include "topo/topo.h"

#include <hwloc.h>

/* Pieces of the machine that do not overlap, with neighbours in hardware next to each other. */
typedef struct mgs_units {
    hwloc_topology_t hwloc;
    int depth, count;
} mgs_units;

static inline hwloc_const_cpuset_t mgs_unit_cpus(const mgs_units *units, int index) {
    return hwloc_get_obj_by_depth(units->hwloc, units->depth, (unsigned)index)->cpuset;
}

struct mgs_topology {
    hwloc_topology_t hwloc;
    hwloc_const_cpuset_t all; /* also those that a control group denies us */
    mgs_units cores, hardware_threads;
    hwloc_nodeset_t main_nodes; /* the first NUMA node of each core; the others hold memory such as a GPU's */
};

/* A new bitmap, or null without memory. It has room for every CPU, so later operations on it cannot fail. */
hwloc_bitmap_t mgs_machine_unpack(const mgs_cpu_set *set);
hwloc_bitmap_t mgs_machine_new_bitmap(void); /* the same, and empty */

mgs_cpu_set mgs_machine_pack(hwloc_const_bitmap_t bitmap);

/* Keeps only the bits in `wanted`, unless that would leave none. Returns whether it did. */
bool mgs_machine_narrow(hwloc_bitmap_t set, hwloc_const_bitmap_t wanted);

/* Adds the other CPUs of each core that it touches. */
void mgs_machine_widen_to_cores(const mgs_topology *topology, hwloc_cpuset_t cpus);

/* The NUMA nodes that the placement's memory policy asks for. If there are none, a page goes where the
 * inherited policy puts it. */
void mgs_machine_memory_nodes(const mgs_topology *topology, const mgs_placement *placement,
                              hwloc_nodeset_t nodes);

/* How many cores have a CPU in `cpus`. */
int mgs_machine_count_cores(const mgs_topology *topology, hwloc_const_cpuset_t cpus);

/* The CPUs near a PCI device; all of them if its place is unknown. */
hwloc_const_cpuset_t mgs_machine_near(const mgs_topology *topology, const char *pci_address);

/* The first of the main NUMA nodes that is local to all of `cpus`, or null. */
hwloc_obj_t mgs_machine_numa_node(const mgs_topology *topology, hwloc_const_cpuset_t cpus);

/* A rank in the steps of mgs_topo_place, which works out every rank of the node to learn about one. */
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
