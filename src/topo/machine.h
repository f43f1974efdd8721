/* What hwloc knows of a node, private to this room. */
#ifndef MGS_TOPO_MACHINE_H
#define MGS_TOPO_MACHINE_H

#include "topo/cpu_set.h"

#include <hwloc.h>

/* Pieces of the machine that do not overlap, with neighbours in hardware next to each other. */
typedef struct mgs_units {
    int count;
    mgs_cpu_set *cpus;
} mgs_units;

struct mgs_topology {
    hwloc_topology_t hwloc;
    mgs_cpu_set all; /* also those that a control group denies us */
    mgs_units cores, hardware_threads;
    mgs_cpu_set main_nodes; /* the first NUMA node of each core; the others hold memory such as a GPU's */
};

mgs_cpu_set mgs_machine_cpus(hwloc_const_bitmap_t bitmap);

/* How many cores have a CPU in `cpus`. */
int mgs_machine_count_cores(const mgs_topology *topology, const mgs_cpu_set *cpus);

/* The CPUs near a PCI device; all of them if its place is unknown. */
mgs_cpu_set mgs_machine_near(const mgs_topology *topology, const char *pci_address);

/* The first of the main NUMA nodes that is local to all of `cpus`, or null. */
hwloc_obj_t mgs_machine_numa_node(const mgs_topology *topology, const mgs_cpu_set *cpus);

#endif
