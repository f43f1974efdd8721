#include "topo/machine.h"

#include <errno.h>
#include <hwloc/linux.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

mgs_cpu_set mgs_machine_cpus(hwloc_const_bitmap_t bitmap) {
    mgs_cpu_set set = {0};
    for (int cpu = hwloc_bitmap_first(bitmap); cpu >= 0 && cpu < MGS_MAX_CPUS;
         cpu = hwloc_bitmap_next(bitmap, cpu))
        mgs_cpus_add(&set, cpu);
    return set;
}

static mgs_code list_units(hwloc_topology_t hwloc, hwloc_obj_type_t type, mgs_units *units,
                           mgs_error *error) {
    int depth = hwloc_get_type_or_below_depth(hwloc, type);
    units->count = (int)hwloc_get_nbobjs_by_depth(hwloc, depth);
    units->cpus = calloc((size_t)units->count, sizeof *units->cpus);
    if (!units->cpus)
        return mgs_error_memory(error, "the machine's topology");
    for (int i = 0; i < units->count; i++)
        units->cpus[i] = mgs_machine_cpus(hwloc_get_obj_by_depth(hwloc, depth, (unsigned)i)->cpuset);
    return MGS_OK;
}

/* Of the nodes that are local to `cpus`, hwloc lists their ordinary memory first. */
static hwloc_obj_t first_local_node(const mgs_topology *topology, const mgs_cpu_set *cpus) {
    hwloc_obj_t node = NULL;
    while ((node = hwloc_get_next_obj_by_type(topology->hwloc, HWLOC_OBJ_NUMANODE, node))) {
        mgs_cpu_set local = mgs_machine_cpus(node->cpuset);
        if (mgs_cpus_within(cpus, &local))
            break;
    }
    return node;
}

static mgs_code load_xml(hwloc_topology_t hwloc, const char *path, mgs_error *error) {
    if (access(path, R_OK) != 0)
        return mgs_error_errno(error, MGS_INVALID, errno, "cannot open '%s'", path);
    hwloc_topology_set_io_types_filter(hwloc, HWLOC_TYPE_FILTER_KEEP_ALL);
    if (hwloc_topology_set_xml(hwloc, path) != 0 || hwloc_topology_load(hwloc) != 0)
        return mgs_error_set(
            error, MGS_INVALID,
            "'%s' is not a topology that hwloc " HWLOC_VERSION
            " reads; write one with 'lstopo FILE.xml' (from hwloc 3, add --export-xml-flags v2)",
            path);
    return MGS_OK;
}

/* Devices are not discovered: scanning the bus and waking the GPU drivers takes long, and mgs_machine_near
 * needs one line of sysfs. The x86 component would run on every CPU in turn, also outside our grant. */
static mgs_code load_this_machine(hwloc_topology_t hwloc, mgs_error *error) {
    hwloc_topology_set_components(hwloc, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    if (hwloc_topology_load(hwloc) != 0)
        return mgs_error_errno(error, MGS_FAILED, errno, "hwloc cannot read this machine's topology");
    return MGS_OK;
}

static mgs_code load(const char *xml_path, mgs_topology *topology, mgs_error *error) {
    if (hwloc_topology_init(&topology->hwloc) != 0)
        return mgs_error_errno(error, MGS_FAILED, errno, "cannot start hwloc");
    /* Slurm may confine each rank to its own control group, and all must see the same machine. */
    hwloc_topology_set_flags(topology->hwloc, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
    MGS_TRY(xml_path ? load_xml(topology->hwloc, xml_path, error)
                     : load_this_machine(topology->hwloc, error));
    topology->all = mgs_machine_cpus(hwloc_topology_get_topology_cpuset(topology->hwloc));
    MGS_TRY(list_units(topology->hwloc, HWLOC_OBJ_CORE, &topology->cores, error));
    for (int core = 0; core < topology->cores.count; core++) {
        hwloc_obj_t node = first_local_node(topology, &topology->cores.cpus[core]);
        if (node && node->os_index < MGS_MAX_CPUS)
            mgs_cpus_add(&topology->main_nodes, (int)node->os_index);
    }
    return list_units(topology->hwloc, HWLOC_OBJ_PU, &topology->hardware_threads, error);
}

mgs_code mgs_topo_load(const char *xml_path, mgs_topology **topology, mgs_error *error) {
    *topology = calloc(1, sizeof **topology);
    if (!*topology)
        return mgs_error_memory(error, "the machine's topology");
    mgs_code code = load(xml_path, *topology, error);
    if (code != MGS_OK) {
        mgs_topo_free(*topology);
        *topology = NULL;
    }
    return code;
}

void mgs_topo_free(mgs_topology *topology) {
    if (!topology)
        return;
    if (topology->hwloc)
        hwloc_topology_destroy(topology->hwloc);
    free(topology->cores.cpus);
    free(topology->hardware_threads.cpus);
    free(topology);
}

int mgs_machine_count_cores(const mgs_topology *topology, const mgs_cpu_set *cpus) {
    int count = 0;
    for (int i = 0; i < topology->cores.count; i++)
        count += mgs_cpus_meet(&topology->cores.cpus[i], cpus);
    return count;
}

static mgs_cpu_set near_by_sysfs(const char *pci_address) {
    char path[80];
    int end = snprintf(path, sizeof path, "/sys/bus/pci/devices/%.16s/local_cpus", pci_address);
    for (int i = 0; i < end; i++) /* CUDA writes addresses in capitals */
        if (path[i] >= 'A' && path[i] <= 'F')
            path[i] += 'a' - 'A';
    mgs_cpu_set near = {0};
    hwloc_bitmap_t bitmap = hwloc_bitmap_alloc();
    if (bitmap && hwloc_linux_read_path_as_cpumask(path, bitmap) == 0)
        near = mgs_machine_cpus(bitmap);
    hwloc_bitmap_free(bitmap);
    return near;
}

mgs_cpu_set mgs_machine_near(const mgs_topology *topology, const char *pci_address) {
    mgs_cpu_set near = {0}, known = topology->all;
    hwloc_obj_t device = hwloc_get_pcidev_by_busidstring(topology->hwloc, pci_address);
    if (device)
        near = mgs_machine_cpus(hwloc_get_non_io_ancestor_obj(topology->hwloc, device)->cpuset);
    else if (hwloc_topology_is_thissystem(topology->hwloc))
        near = near_by_sysfs(pci_address);
    mgs_cpus_narrow(&known, &near);
    return known;
}

hwloc_obj_t mgs_machine_numa_node(const mgs_topology *topology, const mgs_cpu_set *cpus) {
    hwloc_obj_t node = first_local_node(topology, cpus);
    return node && mgs_cpus_has(&topology->main_nodes, (int)node->os_index) ? node : NULL;
}
