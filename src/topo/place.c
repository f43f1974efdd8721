/* A rank's placement from the claims of its node, and the notes on what will cost it speed. */
#include "config/list.h"
#include "topo/machine.h"

#include <inttypes.h>
#include <stdlib.h>

enum { NO_RANK = -1 };

/* Makes `cpus` the set that a list such as "0-3,8" names, and returns it. */
static hwloc_cpuset_t parse(const char *list, hwloc_cpuset_t cpus) {
    hwloc_bitmap_zero(cpus);
    for (mgs_list_item item; mgs_list_next(&list, &item);)
        hwloc_bitmap_set_range(cpus, (unsigned)item.first, item.last);
    return cpus;
}

static mgs_code refuse_cpus(const mgs_topology *topology, const char *key, mgs_error *error) {
    char all[256];
    hwloc_bitmap_list_snprintf(all, sizeof all, topology->all);
    return mgs_error_set(error, MGS_INVALID, "%s names a CPU that this node lacks; its CPUs are %s", key,
                         all);
}

/* Asking for what the node does not have is an error; for what the launcher withheld, only a note. */
static mgs_code check_options(const mgs_topology *topology, const mgs_placement_options *options,
                              hwloc_cpuset_t scratch, mgs_error *error) {
    if (!options->bind)
        return MGS_OK;
    if (!hwloc_bitmap_isincluded(parse(options->cores, scratch), topology->all))
        return refuse_cpus(topology, "cores", error);
    if (options->feeder_core != MGS_UNSET && !hwloc_bitmap_isset(topology->all, (int)options->feeder_core))
        return refuse_cpus(topology, "feeder_core", error);
    if (options->mpi_core != MGS_UNSET && !hwloc_bitmap_isset(topology->all, (int)options->mpi_core))
        return refuse_cpus(topology, "mpi_core", error);
    if (options->numa_node != MGS_UNSET &&
        !hwloc_get_numanode_obj_by_os_index(topology->hwloc, (unsigned)options->numa_node)) {
        char all[256];
        hwloc_bitmap_list_snprintf(all, sizeof all, hwloc_topology_get_topology_nodeset(topology->hwloc));
        return mgs_error_set(error, MGS_INVALID,
                             "numa_node is %" PRId64 ", but this node's NUMA nodes are %s",
                             options->numa_node, all);
    }
    return MGS_OK;
}

static hwloc_const_cpuset_t numa_cpus(const mgs_topology *topology, int64_t numa_node) {
    return hwloc_get_numanode_obj_by_os_index(topology->hwloc, (unsigned)numa_node)->cpuset;
}

static bool remove_unless_all(hwloc_cpuset_t pool, hwloc_const_cpuset_t removed) {
    return !hwloc_bitmap_isincluded(pool, removed) && hwloc_bitmap_andnot(pool, pool, removed) == 0;
}

static void note_outside_grant(const mgs_log *log, const char *key) {
    mgs_log_note(log,
                 "%s asks for CPUs that a rank was not granted, so it stays inside its grant; to lift the "
                 "launcher's binding, use mpirun --bind-to none or srun --cpu-bind=none",
                 key);
}

/* The pool starts as the grant, narrowed by the rank's own keys. */
static void fill_pool(const mgs_topology *topology, const mgs_rank_plan *rank, hwloc_cpuset_t scratch,
                      const mgs_log *log) {
    const mgs_placement_options *options = &rank->claim->options;
    hwloc_bitmap_copy(rank->pool, topology->all);
    mgs_machine_narrow(rank->pool, rank->granted);
    if (!options->bind)
        return;
    if (!hwloc_bitmap_isincluded(parse(options->cores, scratch), rank->pool))
        note_outside_grant(log, "cores");
    mgs_machine_narrow(rank->pool, scratch);
    if (options->numa_node != MGS_UNSET) {
        hwloc_const_cpuset_t local = numa_cpus(topology, options->numa_node);
        if (!hwloc_bitmap_intersects(rank->granted, local))
            note_outside_grant(log, "numa_node");
        else if (!mgs_machine_narrow(rank->pool, local))
            mgs_log_note(log, "numa_node is ignored, since none of cores is on that node");
    }
    if (!remove_unless_all(rank->pool, parse(options->exclude_cores, scratch)))
        mgs_log_note(log, "exclude_cores is ignored where it would leave a rank no CPU");
}

/* The CPU that feeder_core or mpi_core gets, or -1. */
static int kept_cpu(const mgs_rank_plan *rank, int64_t cpu, const char *key, const mgs_log *log) {
    if (cpu == MGS_UNSET || !rank->claim->options.bind)
        return -1;
    if (hwloc_bitmap_isset(rank->granted, (unsigned)cpu))
        return (int)cpu;
    note_outside_grant(log, key);
    return -1;
}

/* The whole cores that hold the feeder_core or mpi_core of any rank but `except`. */
static void find_kept_cores(const mgs_topology *topology, const mgs_rank_plan *ranks, int count, int except,
                            hwloc_cpuset_t kept) {
    hwloc_bitmap_zero(kept);
    for (int rank = 0; rank < count; rank++) {
        int cpus[] = {kept_cpu(&ranks[rank], ranks[rank].claim->options.feeder_core, "feeder_core", NULL),
                      kept_cpu(&ranks[rank], ranks[rank].claim->options.mpi_core, "mpi_core", NULL)};
        for (int i = 0; i < MGS_COUNT(cpus); i++)
            if (rank != except && cpus[i] >= 0)
                hwloc_bitmap_set(kept, (unsigned)cpus[i]);
    }
    mgs_machine_widen_to_cores(topology, kept);
}

/* Ranks that name no cores stay off those that others name. Whole cores, since those are what is dealt. */
static void reserve_named_cores(const mgs_topology *topology, mgs_rank_plan *ranks, int count,
                                hwloc_cpuset_t named) {
    hwloc_bitmap_zero(named);
    for (int rank = 0; rank < count; rank++) {
        hwloc_cpuset_t cores = parse(ranks[rank].claim->options.cores, ranks[rank].share); /* still unused */
        if (ranks[rank].claim->options.bind && hwloc_bitmap_intersects(cores, ranks[rank].pool))
            hwloc_bitmap_or(named, named, ranks[rank].pool);
    }
    mgs_machine_widen_to_cores(topology, named);
    for (int rank = 0; rank < count; rank++)
        if (ranks[rank].claim->options.bind && !ranks[rank].claim->options.cores[0])
            remove_unless_all(ranks[rank].pool, named);
}

static void note_kept_cpu(const mgs_rank_plan *own, int cpu, const char *key,
                          hwloc_const_cpuset_t kept_by_others, const mgs_log *log) {
    if (cpu < 0)
        return;
    if (hwloc_bitmap_isset(kept_by_others, cpu))
        mgs_log_note(log, "%s is on a core that another rank keeps too; give each its own with !L", key);
    if (!hwloc_bitmap_isset(own->near, cpu))
        mgs_log_note(log, "%s is far from the rank's GPU", key);
}

static void note_gpu(const mgs_rank_plan *own, const mgs_log *log) {
    if (own->gpu_sharers > 1)
        mgs_log_note(log, "ranks share a GPU, which adds no speed; start one rank for each GPU");
    if (!hwloc_bitmap_intersects(own->pool, own->near))
        mgs_log_note(
            log, "a rank runs on CPUs far from its GPU, which slows transfers; %s",
            hwloc_bitmap_intersects(own->granted, own->near)
                ? "cores, exclude_cores or numa_node keeps it off the near ones"
                : "it was granted no near ones: try mpirun --bind-to none or srun --gpu-bind=closest");
}

static void note_cpus(const mgs_topology *topology, const mgs_rank_plan *own, int count, bool crowded,
                      const mgs_log *log) {
    if (mgs_machine_count_cores(topology, own->granted) == 1 && topology->cores.count >= 2 * count)
        mgs_log_note(
            log,
            "a rank was granted only one of the node's %d cores; for more, use mpirun --bind-to none "
            "or srun --cpus-per-task",
            topology->cores.count);
    else if (crowded)
        mgs_log_note(log, "there are more ranks than CPUs for them, so ranks share CPUs");
    else if (own->gpu >= 0 && mgs_machine_count_cores(topology, own->share) == 1)
        mgs_log_note(log, "a rank has one core, which may be too little to keep its GPU fed");
}

static int numa_node_of(const mgs_topology *topology, const mgs_placement_options *options,
                        hwloc_const_cpuset_t cpus) {
    /* Several nodes may be local to the same CPUs. */
    if (options->bind && options->numa_node != MGS_UNSET &&
        hwloc_bitmap_isincluded(cpus, numa_cpus(topology, options->numa_node)))
        return (int)options->numa_node;
    hwloc_obj_t node = mgs_machine_numa_node(topology, cpus);
    return node ? (int)node->os_index : -1;
}

static mgs_placement placement_of(const mgs_topology *topology, const mgs_rank_plan *own, bool crowded,
                                  const mgs_log *log) {
    const mgs_placement_options *options = &own->claim->options;
    hwloc_const_cpuset_t cpus = options->bind ? own->share : own->pool;
    return (mgs_placement){.gpu = own->gpu,
                           .gpu_sharers = own->gpu_sharers,
                           .numa_node = numa_node_of(topology, options, cpus),
                           .cpus = mgs_machine_pack(cpus),
                           .allowed = mgs_machine_pack(own->pool),
                           .cores = crowded ? 1 : mgs_machine_count_cores(topology, own->share),
                           .bind = options->bind,
                           .feeder_cpu = kept_cpu(own, options->feeder_core, "feeder_core", log),
                           .mpi_cpu = kept_cpu(own, options->mpi_core, "mpi_core", log),
                           .memory_policy = options->memory_policy};
}

mgs_placement mgs_topo_widen(const mgs_topology *topology, const mgs_placement *placement,
                             const mgs_cpu_set *cpus, int cores) {
    mgs_placement wide = *placement;
    hwloc_cpuset_t bitmap = mgs_machine_unpack(cpus);
    if (!bitmap)
        return wide;
    wide.cpus = *cpus;
    wide.cores =
        (int)mgs_min(cores, mgs_machine_count_cores(topology, bitmap)); /* they may have shared some */
    if (wide.numa_node >= 0 && !hwloc_bitmap_isincluded(bitmap, numa_cpus(topology, wide.numa_node)))
        wide.numa_node = -1;
    hwloc_bitmap_free(bitmap);
    return wide;
}

static mgs_code plan_node(const mgs_topology *topology, mgs_rank_plan *ranks, int count, int local_rank,
                          hwloc_cpuset_t scratch, const mgs_log *log, mgs_error *error) {
    for (int rank = 0; rank < count; rank++) {
        MGS_TRY(check_options(topology, &ranks[rank].claim->options, scratch, error));
        fill_pool(topology, &ranks[rank], scratch, rank == local_rank ? log : NULL);
    }
    reserve_named_cores(topology, ranks, count, scratch);
    MGS_TRY(mgs_plan_gpus(topology, ranks, count, error));
    find_kept_cores(topology, ranks, count, NO_RANK, scratch);
    for (mgs_rank_plan *rank = ranks; rank < ranks + count; rank++) {
        if (!rank->claim->options.bind)
            continue;
        if (!rank->claim->options.cores[0])
            mgs_machine_narrow(rank->pool, rank->near);
        remove_unless_all(rank->pool, scratch);
    }
    return mgs_plan_shares(topology, ranks, count, error);
}

mgs_code mgs_topo_place(const mgs_topology *topology, const mgs_claim *claims, int count, int local_rank,
                        const mgs_log *log, mgs_placement *placement, mgs_error *error) {
    mgs_rank_plan *ranks = calloc((size_t)count, sizeof *ranks);
    hwloc_cpuset_t scratch = mgs_machine_new_bitmap();
    bool allocated = ranks && scratch;
    for (int rank = 0; allocated && rank < count; rank++) {
        const mgs_cpu_set *granted = &claims[rank].granted;
        ranks[rank] = (mgs_rank_plan){&claims[rank], mgs_machine_unpack(granted), mgs_machine_unpack(granted),
                                      .share = mgs_machine_unpack(granted)};
        allocated = ranks[rank].granted && ranks[rank].pool && ranks[rank].share;
    }
    const mgs_code code = allocated ? plan_node(topology, ranks, count, local_rank, scratch, log, error)
                                    : mgs_error_memory(error, "the placement");
    if (allocated && code == MGS_OK) {
        const mgs_rank_plan *own = &ranks[local_rank];
        bool crowded = false;
        for (int rank = 0; rank < count; rank++)
            crowded |= rank != local_rank && hwloc_bitmap_intersects(ranks[rank].share, own->share);
        *placement = placement_of(topology, own, crowded, log);
        note_gpu(own, log);
        note_cpus(topology, own, count, crowded, log);
        find_kept_cores(topology, ranks, count, local_rank, scratch);
        note_kept_cpu(own, placement->feeder_cpu, "feeder_core", scratch, log);
        note_kept_cpu(own, placement->mpi_cpu, "mpi_core", scratch, log);
    }
    for (int rank = 0; ranks && rank < count; rank++) {
        hwloc_bitmap_free(ranks[rank].granted);
        hwloc_bitmap_free(ranks[rank].pool);
        hwloc_bitmap_free(ranks[rank].share);
    }
    hwloc_bitmap_free(scratch);
    free(ranks);
    return code;
}
