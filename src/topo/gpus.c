/* Which GPU each rank of a node takes. A GPU is its UUID: ordinals mean nothing outside one process. */
#include "topo/machine.h"

#include <stdlib.h>
#include <string.h>

typedef struct node_gpu {
    const char *uuid;
    hwloc_const_cpuset_t near;
    int load; /* ranks on it */
    bool visited;
} node_gpu;

/* The GPUs that one rank would take, in its order of preference. */
typedef struct wish {
    int count, chosen;         /* chosen indexes the arrays, and is -1 until there is a choice */
    int claimed[MGS_MAX_GPUS]; /* indexes the rank's claim */
    node_gpu *gpu[MGS_MAX_GPUS];
} wish;

typedef struct node {
    const mgs_topology *topology;
    mgs_rank_plan *ranks;
    wish *wishes;
    node_gpu *gpus;
    int rank_count, gpu_count;
} node;

static void add_wish(node *n, int rank, int claimed) {
    const mgs_claim *claim = n->ranks[rank].claim;
    wish *w = &n->wishes[rank];
    for (int i = 0; i < w->count; i++)
        if (w->claimed[i] == claimed)
            return;
    int index = 0;
    while (index < n->gpu_count && strcmp(n->gpus[index].uuid, claim->gpus[claimed].uuid) != 0)
        index++;
    if (index == n->gpu_count)
        n->gpus[n->gpu_count++] =
            (node_gpu){.uuid = claim->gpus[claimed].uuid,
                       .near = mgs_machine_near(n->topology, claim->gpus[claimed].pci_address)};
    w->claimed[w->count] = claimed;
    w->gpu[w->count++] = &n->gpus[index];
}

static mgs_code list_wishes(node *n, int rank, mgs_error *error) {
    const mgs_claim *claim = n->ranks[rank].claim;
    n->wishes[rank].chosen = -1;
    if (claim->gpu_count == 0)
        return MGS_OK;
    mgs_gpu_name names[MGS_MAX_GPUS];
    for (int i = 0; i < claim->gpu_count; i++)
        names[i] = (mgs_gpu_name){claim->gpus[i].ordinal, claim->gpus[i].uuid};
    mgs_gpu_choice named;
    if (mgs_devices_find(claim->options.devices, names, claim->gpu_count, &named, error) != MGS_OK)
        return mgs_error_prefix(error, "local rank %d", rank);
    for (int i = 0; i < named.count; i++)
        if (!claim->gpus[named.index[i]].ruled_out)
            add_wish(n, rank, named.index[i]);
    return MGS_OK;
}

static node_gpu *chosen_gpu(const wish *w) {
    return w->chosen < 0 ? NULL : w->gpu[w->chosen];
}

static void choose(wish *w, int index) {
    if (w->chosen >= 0)
        w->gpu[w->chosen]->load--;
    w->chosen = index;
    w->gpu[index]->load++;
}

static int neighbourhood_load(const node *n, const node_gpu *gpu) {
    int load = 0;
    for (int i = 0; i < n->gpu_count; i++)
        if (hwloc_bitmap_intersects(n->gpus[i].near, gpu->near))
            load += n->gpus[i].load;
    return load;
}

/* The least used GPU. Unless `devices` gives an order, ties go to one near the rank's CPUs, and then, if
 * `interleave`, to the least used NUMA node. */
static int best_wish(const node *n, int rank, bool interleave) {
    const wish *w = &n->wishes[rank];
    bool ordered = n->ranks[rank].claim->options.devices[0];
    int best = 0;
    int64_t lowest = INT64_MAX;
    for (int i = 0; i < w->count; i++) {
        bool far = !ordered && !hwloc_bitmap_intersects(n->ranks[rank].pool, w->gpu[i]->near);
        int crowd = !ordered && interleave ? neighbourhood_load(n, w->gpu[i]) : 0;
        int64_t cost = (2 * (int64_t)w->gpu[i]->load + far) * (n->rank_count + 1) + crowd;
        if (cost < lowest) {
            lowest = cost;
            best = i;
        }
    }
    return best;
}

/* Takes a rank off `gpu` by a chain of moves that ends on a GPU with fewer than `limit` ranks. */
static bool relieve(node *n, node_gpu *gpu, int limit) {
    gpu->visited = true;
    for (int rank = n->rank_count - 1; rank >= 0; rank--) {
        wish *w = &n->wishes[rank];
        for (int i = 0; chosen_gpu(w) == gpu && i < w->count; i++)
            if (!w->gpu[i]->visited && (w->gpu[i]->load < limit || relieve(n, w->gpu[i], limit))) {
                choose(w, i);
                return true;
            }
    }
    return false;
}

/* Choosing in turn can leave one GPU idle and another shared when ranks see overlapping lists. */
static bool even_out_once(node *n) {
    for (int crowded = 0; crowded < n->gpu_count; crowded++) {
        for (int i = 0; i < n->gpu_count; i++)
            n->gpus[i].visited = false;
        if (n->gpus[crowded].load > 1 && relieve(n, &n->gpus[crowded], n->gpus[crowded].load - 1))
            return true;
    }
    return false;
}

static mgs_code assign(node *n, mgs_error *error) {
    int waiting = 0;
    for (int rank = 0; rank < n->rank_count; rank++) {
        MGS_TRY(list_wishes(n, rank, error));
        waiting += n->wishes[rank].count > 0;
    }
    /* Ranks that fill all GPUs take them in order; only those left over need spreading. */
    int left_over = n->gpu_count ? waiting % n->gpu_count : 0;
    for (int choices = 1; choices <= MGS_MAX_GPUS; choices++)
        for (int rank = 0; rank < n->rank_count; rank++)
            if (n->wishes[rank].count == choices)
                choose(&n->wishes[rank], best_wish(n, rank, waiting-- <= left_over));
    while (even_out_once(n))
        continue;
    for (int rank = 0; rank < n->rank_count; rank++) {
        const wish *w = &n->wishes[rank];
        const node_gpu *gpu = chosen_gpu(w);
        n->ranks[rank].gpu = gpu ? w->claimed[w->chosen] : -1;
        n->ranks[rank].gpu_sharers = gpu ? gpu->load : 0;
        n->ranks[rank].near = gpu ? gpu->near : n->topology->all;
    }
    return MGS_OK;
}

mgs_code mgs_plan_gpus(const mgs_topology *topology, mgs_rank_plan *ranks, int count, mgs_error *error) {
    wish *wishes = calloc((size_t)count, sizeof *wishes);
    node_gpu *gpus = calloc((size_t)count * MGS_MAX_GPUS, sizeof *gpus);
    node n = {.topology = topology, .ranks = ranks, .wishes = wishes, .gpus = gpus, .rank_count = count};
    mgs_code code = wishes && gpus ? assign(&n, error) : mgs_error_memory(error, "the placement");
    free(wishes);
    free(gpus);
    return code;
}
