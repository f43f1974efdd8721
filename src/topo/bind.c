/* Applies a placement to the calling thread. */
#include "topo/machine.h"

#include <errno.h>
#include <string.h>

mgs_cpu_set mgs_topo_granted(const mgs_topology *topology) {
    hwloc_const_cpuset_t allowed = hwloc_topology_get_allowed_cpuset(topology->hwloc);
    hwloc_cpuset_t bound = hwloc_bitmap_alloc();
    const bool narrower = bound && hwloc_get_cpubind(topology->hwloc, bound, HWLOC_CPUBIND_THREAD) == 0 &&
                          mgs_machine_narrow(bound, allowed);
    const mgs_cpu_set granted = mgs_machine_pack(narrower ? bound : allowed);
    hwloc_bitmap_free(bound);
    return granted;
}

/* Frees `cpus`, which is null without memory. Returns 0, or the cause of a refusal. */
static int bind_cpus(const mgs_topology *topology, hwloc_cpuset_t cpus) {
    const int cause = !cpus                                                                 ? ENOMEM
                      : hwloc_set_cpubind(topology->hwloc, cpus, HWLOC_CPUBIND_THREAD) == 0 ? 0
                                                                                            : errno;
    hwloc_bitmap_free(cpus);
    return cause;
}

void mgs_machine_memory_nodes(const mgs_topology *topology, const mgs_placement *placement,
                              hwloc_nodeset_t nodes) {
    hwloc_const_nodeset_t allowed = hwloc_topology_get_allowed_nodeset(topology->hwloc);
    hwloc_bitmap_zero(nodes);
    if (hwloc_bitmap_weight(allowed) < 2)
        return;
    if (placement->memory_policy == MGS_MEMORY_INTERLEAVE) {
        hwloc_bitmap_copy(nodes, allowed);
        mgs_machine_narrow(nodes, topology->main_nodes);
    } else if (placement->memory_policy == MGS_MEMORY_LOCAL && placement->bind && placement->numa_node >= 0) {
        hwloc_bitmap_set(nodes, (unsigned)placement->numa_node);
    }
}

/* Not strict: a full node spills to the others rather than ending the job. */
static int bind_memory(const mgs_topology *topology, const mgs_placement *placement) {
    hwloc_bitmap_t bitmap = mgs_machine_new_bitmap();
    if (!bitmap)
        return ENOMEM;
    mgs_machine_memory_nodes(topology, placement, bitmap);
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
    int cpu_cause = placement->bind ? bind_cpus(topology, mgs_machine_unpack(&placement->cpus)) : 0;
    int memory_cause = bind_memory(topology, placement);
    char text[128];
    if (cpu_cause || memory_cause)
        mgs_log_note(log, "the system refused to bind a rank's %s (%s), so it runs as launched",
                     cpu_cause ? "threads" : "memory",
                     strerror_r(cpu_cause ? cpu_cause : memory_cause, text, sizeof text));
}

void mgs_topo_bind_wider(const mgs_topology *topology, const mgs_placement *narrow,
                         const mgs_placement *wide) {
    if (wide->numa_node != narrow->numa_node && wide->bind && wide->memory_policy == MGS_MEMORY_LOCAL)
        hwloc_set_membind(topology->hwloc, topology->all, HWLOC_MEMBIND_DEFAULT, HWLOC_MEMBIND_THREAD);
    mgs_topo_bind_rank(topology, wide, NULL);
}

static void narrow_to_node_of_core(const mgs_topology *topology, hwloc_cpuset_t cpus, int wanted) {
    for (int core = 0; core < topology->cores.count; core++) {
        if (!hwloc_bitmap_intersects(mgs_unit_cpus(&topology->cores, core), cpus) || wanted-- != 0)
            continue;
        hwloc_obj_t node = mgs_machine_numa_node(topology, mgs_unit_cpus(&topology->cores, core));
        if (node)
            mgs_machine_narrow(cpus, node->cpuset);
    }
}

void mgs_topo_bind_thread(const mgs_topology *topology, const mgs_placement *placement, mgs_thread_role role,
                          int index) {
    hwloc_cpuset_t cpus = placement->bind ? mgs_machine_unpack(&placement->cpus) : NULL;
    if (!cpus)
        return;
    const int kept = role == MGS_THREAD_FEEDER ? placement->feeder_cpu : placement->mpi_cpu;
    if (role == MGS_THREAD_WORKER)
        narrow_to_node_of_core(topology, cpus, index % placement->cores);
    else if (kept >= 0)
        hwloc_bitmap_only(cpus, (unsigned)kept);
    bind_cpus(topology, cpus);
}
