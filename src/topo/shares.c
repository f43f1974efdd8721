/* Splits CPUs between the ranks of a node, whose pools may be equal, overlap or be apart. */
#include "topo/machine.h"

#include <stdlib.h>

enum { NOBODY = -1 };

typedef struct unit_state {
    int demand; /* ranks whose pool has it */
    int owner;
} unit_state;

/* A deal of cores, or of hardware threads, to some of the ranks. */
typedef struct deal {
    const mgs_units *units;
    unit_state *state;
    mgs_rank_plan **ranks; /* small pools first, since they have the least choice */
    int count;
    hwloc_cpuset_t settled;   /* what the ranks that have left the deal hold */
    hwloc_cpuset_t contested; /* scratch */
} deal;

static bool in_pool(const deal *d, int unit, int rank) {
    return hwloc_bitmap_intersects(mgs_unit_cpus(d->units, unit), d->ranks[rank]->pool);
}

static bool take_least_wanted(deal *d, int rank) {
    int best = NOBODY;
    for (int unit = 0; unit < d->units->count; unit++)
        if (d->state[unit].demand && d->state[unit].owner == NOBODY &&
            (best == NOBODY || d->state[unit].demand < d->state[best].demand) && in_pool(d, unit, rank))
            best = unit;
    if (best != NOBODY)
        d->state[best].owner = rank;
    return best != NOBODY;
}

/* Dealing in turn is fair but scatters each rank's units. Ranks with equal pools can trade freely, so they
 * sort theirs into runs, which share caches and NUMA nodes. */
static void make_runs(deal *d) {
    for (int i = 0; i < d->units->count; i++)
        for (int j = i + 1; j < d->units->count; j++) {
            int early = d->state[i].owner, late = d->state[j].owner;
            if (late != NOBODY && late < early &&
                hwloc_bitmap_isequal(d->ranks[early]->pool, d->ranks[late]->pool)) {
                d->state[i].owner = late;
                d->state[j].owner = early;
            }
        }
}

/* Gives each unit that is not settled to one rank. Some ranks may get none. */
static void deal_units(deal *d) {
    for (int unit = 0; unit < d->units->count; unit++) {
        d->state[unit] = (unit_state){.owner = NOBODY};
        for (int rank = 0;
             rank < d->count && !hwloc_bitmap_intersects(mgs_unit_cpus(d->units, unit), d->settled); rank++)
            d->state[unit].demand += in_pool(d, unit, rank);
    }
    for (bool progress = true; progress;) {
        progress = false;
        for (int rank = 0; rank < d->count; rank++)
            progress |= take_least_wanted(d, rank);
    }
    make_runs(d);
    for (int rank = 0; rank < d->count; rank++) {
        hwloc_cpuset_t share = d->ranks[rank]->share;
        hwloc_bitmap_zero(share);
        for (int unit = 0; unit < d->units->count; unit++)
            if (d->state[unit].owner == rank)
                hwloc_bitmap_or(share, share, mgs_unit_cpus(d->units, unit));
        hwloc_bitmap_and(share, share, d->ranks[rank]->pool);
    }
}

/* Keeps in the deal only the ranks that got nothing and those they compete with for its units. */
static void keep_starved(const mgs_topology *topology, deal *d) {
    hwloc_bitmap_zero(d->contested);
    for (int rank = 0; rank < d->count; rank++)
        if (hwloc_bitmap_iszero(d->ranks[rank]->share))
            hwloc_bitmap_or(d->contested, d->contested, d->ranks[rank]->pool);
    if (d->units == &topology->cores)
        mgs_machine_widen_to_cores(topology, d->contested);
    int kept = 0;
    for (int rank = 0; rank < d->count; rank++) {
        if (hwloc_bitmap_intersects(d->ranks[rank]->pool, d->contested))
            d->ranks[kept++] = d->ranks[rank];
        else
            hwloc_bitmap_or(d->settled, d->settled, d->ranks[rank]->share);
    }
    d->count = kept;
}

static int by_pool_size(const void *left, const void *right) {
    const mgs_rank_plan *a = *(mgs_rank_plan *const *)left, *b = *(mgs_rank_plan *const *)right;
    int difference = hwloc_bitmap_weight(a->pool) - hwloc_bitmap_weight(b->pool);
    return difference ? difference : (int)(a - b);
}

static void split(const mgs_topology *topology, deal *d) {
    qsort(d->ranks, (size_t)d->count, sizeof(mgs_rank_plan *), by_pool_size);
    d->units = &topology->cores;
    deal_units(d);
    keep_starved(topology, d);
    d->units = &topology->hardware_threads;
    deal_units(d);
    /* With more ranks than CPUs, the kernel balances them better than any fixed choice would. */
    keep_starved(topology, d);
    for (int rank = 0; rank < d->count; rank++)
        hwloc_bitmap_copy(d->ranks[rank]->share, d->ranks[rank]->pool);
}

mgs_code mgs_plan_shares(const mgs_topology *topology, mgs_rank_plan *ranks, int count, mgs_error *error) {
    deal d = {.state = calloc((size_t)topology->hardware_threads.count, sizeof(unit_state)),
              .ranks = calloc((size_t)count, sizeof(mgs_rank_plan *)),
              .count = count,
              .settled = mgs_machine_new_bitmap(),
              .contested = mgs_machine_new_bitmap()};
    const bool allocated = d.state && d.ranks && d.settled && d.contested;
    if (allocated) {
        for (int rank = 0; rank < count; rank++)
            d.ranks[rank] = &ranks[rank];
        split(topology, &d);
    }
    free(d.state);
    free(d.ranks);
    hwloc_bitmap_free(d.settled);
    hwloc_bitmap_free(d.contested);
    return allocated ? MGS_OK : mgs_error_memory(error, "the placement");
}
