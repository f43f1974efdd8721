#include "topo/machine.h"

#include <errno.h>
#include <hwloc/linux.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

hwloc_bitmap_t mgs_machine_unpack(const mgs_cpu_set *set) {
    hwloc_bitmap_t bitmap = hwloc_bitmap_alloc();
    if (bitmap && hwloc_bitmap_from_ulongs(bitmap, MGS_COUNT(set->word), set->word) == 0)
        return bitmap;
    hwloc_bitmap_free(bitmap);
    return NULL;
}

hwloc_bitmap_t mgs_machine_new_bitmap(void) {
    static const mgs_cpu_set none;
    return mgs_machine_unpack(&none);
}

mgs_cpu_set mgs_machine_pack(hwloc_const_bitmap_t bitmap) {
    mgs_cpu_set set;
    hwloc_bitmap_to_ulongs(bitmap, MGS_COUNT(set.word), set.word);
    return set;
}

void mgs_topo_format_cpus(const mgs_cpu_set *set, char *text, int size) {
    hwloc_bitmap_t bitmap = mgs_machine_unpack(set);
    text[0] = '\0';
    if (bitmap)
        hwloc_bitmap_list_snprintf(text, (size_t)size, bitmap);
    hwloc_bitmap_free(bitmap);
}

bool mgs_machine_narrow(hwloc_bitmap_t set, hwloc_const_bitmap_t wanted) {
    return hwloc_bitmap_intersects(set, wanted) && hwloc_bitmap_and(set, set, wanted) == 0;
}

static mgs_units units_of(hwloc_topology_t hwloc, hwloc_obj_type_t type) {
    const int depth = hwloc_get_type_or_below_depth(hwloc, type);
    return (mgs_units){hwloc, depth, (int)hwloc_get_nbobjs_by_depth(hwloc, depth)};
}

/* Of the nodes that are local to `cpus`, hwloc lists their ordinary memory first. */
static hwloc_obj_t first_local_node(const mgs_topology *topology, hwloc_const_cpuset_t cpus) {
    hwloc_obj_t node = NULL;
    while ((node = hwloc_get_next_obj_by_type(topology->hwloc, HWLOC_OBJ_NUMANODE, node)))
        if (hwloc_bitmap_isincluded(cpus, node->cpuset))
            break;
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
    topology->all = hwloc_topology_get_topology_cpuset(topology->hwloc);
    topology->cores = units_of(topology->hwloc, HWLOC_OBJ_CORE);
    topology->hardware_threads = units_of(topology->hwloc, HWLOC_OBJ_PU);
    if (!(topology->main_nodes = mgs_machine_new_bitmap()))
        return mgs_error_memory(error, "the machine's topology");
    for (int core = 0; core < topology->cores.count; core++) {
        hwloc_obj_t node = first_local_node(topology, mgs_unit_cpus(&topology->cores, core));
        if (node)
            hwloc_bitmap_set(topology->main_nodes, node->os_index);
    }
    return MGS_OK;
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
    hwloc_bitmap_free(topology->main_nodes);
    free(topology);
}

int mgs_machine_count_cores(const mgs_topology *topology, hwloc_const_cpuset_t cpus) {
    int count = 0;
    for (int i = 0; i < topology->cores.count; i++)
        count += hwloc_bitmap_intersects(mgs_unit_cpus(&topology->cores, i), cpus);
    return count;
}

void mgs_machine_widen_to_cores(const mgs_topology *topology, hwloc_cpuset_t cpus) {
    for (int core = 0; core < topology->cores.count; core++)
        if (hwloc_bitmap_intersects(mgs_unit_cpus(&topology->cores, core), cpus))
            hwloc_bitmap_or(cpus, cpus, mgs_unit_cpus(&topology->cores, core));
}

static hwloc_obj_t near_by_sysfs(const mgs_topology *topology, const char *pci_address) {
    char path[80];
    int end = snprintf(path, sizeof path, "/sys/bus/pci/devices/%.16s/local_cpus", pci_address);
    for (int i = 0; i < end; i++) /* CUDA writes addresses in capitals */
        if (path[i] >= 'A' && path[i] <= 'F')
            path[i] += 'a' - 'A';
    hwloc_obj_t near = NULL;
    hwloc_bitmap_t bitmap = hwloc_bitmap_alloc();
    if (bitmap && hwloc_linux_read_path_as_cpumask(path, bitmap) == 0 &&
        mgs_machine_narrow(bitmap, topology->all))
        near = hwloc_get_obj_covering_cpuset(topology->hwloc, bitmap);
    hwloc_bitmap_free(bitmap);
    return near;
}

hwloc_const_cpuset_t mgs_machine_near(const mgs_topology *topology, const char *pci_address) {
    hwloc_obj_t near = hwloc_get_pcidev_by_busidstring(topology->hwloc, pci_address);
    if (near)
        near = hwloc_get_non_io_ancestor_obj(topology->hwloc, near);
    else if (hwloc_topology_is_thissystem(topology->hwloc))
        near = near_by_sysfs(topology, pci_address);
    return near && !hwloc_bitmap_iszero(near->cpuset) ? near->cpuset : topology->all;
}

hwloc_obj_t mgs_machine_numa_node(const mgs_topology *topology, hwloc_const_cpuset_t cpus) {
    hwloc_obj_t node = first_local_node(topology, cpus);
    return node && hwloc_bitmap_isset(topology->main_nodes, node->os_index) ? node : NULL;
}
