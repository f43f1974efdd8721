/* Applies a placement to the calling thread. */
#include "topo/machine.h"

#include <errno.h>
#include <string.h>

mgs_cpu_set mgs_topo_granted(const mgs_topology *topology) {
    mgs_cpu_set granted = mgs_machine_cpus(hwloc_topology_get_allowed_cpuset(topology->hwloc));
    hwloc_bitmap_t bitmap = hwloc_bitmap_alloc();
    if (bitmap && hwloc_get_cpubind(topology->hwloc, bitmap, HWLOC_CPUBIND_THREAD) == 0) {
        mgs_cpu_set bound = mgs_machine_cpus(bitmap);
        mgs_cpus_narrow(&granted, &bound);
    }
    hwloc_bitmap_free(bitmap);
    return granted;
}

/* Null without memory. */
static hwloc_bitmap_t bitmap_of(const mgs_cpu_set *set) {
    hwloc_bitmap_t bitmap = hwloc_bitmap_alloc();
    for (int bit = 0; bitmap && bit < MGS_MAX_CPUS; bit++)
        if (mgs_cpus_has(set, bit))
            hwloc_bitmap_set(bitmap, (unsigned)bit);
    return bitmap;
}

/* Returns 0, or the cause of a refusal. */
static int bind_cpus(const mgs_topology *topology, const mgs_cpu_set *cpus) {
    hwloc_bitmap_t bitmap = bitmap_of(cpus);
    if (!bitmap)
        return ENOMEM;
    int cause = hwloc_set_cpubind(topology->hwloc, bitmap, HWLOC_CPUBIND_THREAD) == 0 ? 0 : errno;
    hwloc_bitmap_free(bitmap);
    return cause;
}

mgs_cpu_set mgs_topo_memory_nodes(const mgs_topology *topology, const mgs_placement *placement) {
    hwloc_const_nodeset_t allowed = hwloc_topology_get_allowed_nodeset(topology->hwloc);
    mgs_cpu_set nodes = {0};
    if (hwloc_bitmap_weight(allowed) < 2)
        return nodes;
    if (placement->memory_policy == MGS_MEMORY_INTERLEAVE) {
        nodes = mgs_machine_cpus(allowed);
        mgs_cpus_narrow(&nodes, &topology->main_nodes);
    } else if (placement->memory_policy == MGS_MEMORY_LOCAL && placement->bind && placement->numa_node >= 0) {
        mgs_cpus_add(&nodes, placement->numa_node);
    }
    return nodes;
}

/* Not strict: a full node spills to the others rather than ending the job. */
static int bind_memory(const mgs_topology *topology, const mgs_placement *placement) {
    const mgs_cpu_set nodes = mgs_topo_memory_nodes(topology, placement);
    hwloc_bitmap_t bitmap = bitmap_of(&nodes);
    if (!bitmap)
        return ENOMEM;
    const hwloc_membind_policy_t policy =
        placement->memory_policy == MGS_MEMORY_LOCAL ? HWLOC_MEMBIND_BIND : HWLOC_MEMBIND_INTERLEAVE;
    const int flags = HWLOC_MEMBIND_THREAD | HWLOC_MEMBIND_BYNODESET;
    int cause = hwloc_bitmap_iszero(bitmap) || hwloc_set_membind(topology->hwloc, bitmap, policy, flags) == 0
                    ? 0
                    : errno;
    hwloc_bitmap_free(bitmap);
    return cause;
}

void mgs_topo_bind_rank(const mgs_topology *topology, const mgs_placement *placement, const mgs_log *log) {
    int cpu_cause = placement->bind ? bind_cpus(topology, &placement->cpus) : 0;
    int memory_cause = bind_memory(topology, placement);
    char text[128];
    if (cpu_cause || memory_cause)
        mgs_log_line(log, MGS_LOG_NOTE, "the system refused to bind a rank's %s (%s), so it runs as launched",
                     cpu_cause ? "threads" : "memory",
                     strerror_r(cpu_cause ? cpu_cause : memory_cause, text, sizeof text));
}

static mgs_cpu_set worker_cpus(const mgs_topology *topology, const mgs_placement *placement, int index) {
    mgs_cpu_set cpus = placement->cpus;
    int wanted = index % placement->cores;
    for (int core = 0; core < topology->cores.count; core++) {
        if (!mgs_cpus_meet(&topology->cores.cpus[core], &placement->cpus) || wanted-- != 0)
            continue;
        hwloc_obj_t node = mgs_machine_numa_node(topology, &topology->cores.cpus[core]);
        mgs_cpu_set local = node ? mgs_machine_cpus(node->cpuset) : cpus;
        mgs_cpus_narrow(&cpus, &local);
    }
    return cpus;
}

void mgs_topo_bind_thread(const mgs_topology *topology, const mgs_placement *placement, mgs_thread_role role,
                          int index) {
    if (!placement->bind)
        return;
    mgs_cpu_set cpus = placement->cpus;
    int kept = role == MGS_THREAD_FEEDER ? placement->feeder_cpu : placement->mpi_cpu;
    if (role == MGS_THREAD_WORKER) {
        cpus = worker_cpus(topology, placement, index);
    } else if (kept >= 0) {
        cpus = (mgs_cpu_set){0};
        mgs_cpus_add(&cpus, kept);
    }
    bind_cpus(topology, &cpus);
}
