#include "mpi/distribute/range_scheduler.h"

#include <math.h>
#include <stdlib.h>

enum {
    FIRST_PART = 32, /* of an even share, for a node whose speed is not known */
    FIRST_SERVED_PART = 128,
    GROWTH = 8, /* a range is at most this many times all that its node has had */
    /* A node gets this part of what it can be expected to solve of the rest. So ranges shrink geometrically,
     * which keeps their number logarithmic. */
    CAUTION = 3
};

/* A range lasts at least this long, which covers the way to rank 0 and back and the queue there. */
#define SHORTEST_SECONDS 2e-3
#define SHORTEST_SECONDS_A_NODE 30e-6
#define ROUND_TRIP_SECONDS 4e-3 /* for a served range, with the naps of a rank that has been idle */
#define FIRST_TERM_SECONDS 0.05
#define LATENESS 1.5       /* a node returns what it has not claimed in this many times the expected time */
#define MEMORY_SECONDS 0.1 /* older measurements of a rate fade */

static int64_t whole(double systems, int64_t most) {
    return systems < (double)most ? (int64_t)round(systems) : most;
}

static bool is_static(const mgs_range_scheduler *scheduler) {
    return scheduler->rules.schedule == MGS_SCHEDULE_STATIC || scheduler->nodes == 1;
}

mgs_code mgs_range_scheduler_start(mgs_range_scheduler *scheduler, const mgs_schedule_rules *rules,
                                   mgs_error *error) {
    *scheduler = (mgs_range_scheduler){*rules, calloc((size_t)rules->ranks, sizeof(mgs_node_account))};
    if (!scheduler->accounts)
        return mgs_error_memory(error, "the ranks' shares");
    MGS_TRY(mgs_ranges_complement(rules->done ? rules->done : &(mgs_ranges){0}, rules->systems,
                                  &scheduler->pool, error));
    double total = 0, so_far = 0;
    int unserved_ranks = 0;
    for (int rank = 0; rank < rules->ranks; rank++) {
        scheduler->nodes += rules->introductions[rank].ranks > 0;
        unserved_ranks += rules->introductions[rank].served ? 0 : rules->introductions[rank].ranks;
        total += rules->introductions[rank].ranks > 0 ? rules->introductions[rank].weight : 0;
    }
    if (!(total > 0) || !isfinite(total))
        return mgs_error_set(
            error, MGS_INVALID,
            "the ranks' weights add up to %g; give at least one rank a positive weight, and none a huge one",
            total);

    const int64_t systems = scheduler->pool.systems;
    int64_t shared_out = 0;
    for (int rank = 0, ranks_so_far = 0; rank < rules->ranks; rank++) {
        const mgs_introduction *node = &rules->introductions[rank];
        if (node->ranks == 0)
            continue;
        so_far += node->weight;
        ranks_so_far += node->ranks;
        const double fraction = is_static(scheduler) ? so_far / total : (double)ranks_so_far / rules->ranks;
        const int64_t share = whole((double)systems * fraction, systems) - shared_out;
        shared_out += share;
        /* Nothing is known of the link yet, and all nodes that are served share rank 0's. So the others
         * expect no help from them at first. */
        const int64_t least = rules->least * node->ranks;
        const double unhelped = (double)share * rules->ranks / unserved_ranks;
        const int64_t first = node->served ? mgs_clamp(share / FIRST_SERVED_PART, node->ranks, least)
                                           : mgs_max(whole(unhelped, systems) / FIRST_PART, least);
        scheduler->accounts[rank].quota = is_static(scheduler) ? share : mgs_min(first, share);
    }
    return MGS_OK;
}

void mgs_range_scheduler_end(mgs_range_scheduler *scheduler) {
    free(scheduler->accounts);
    scheduler->accounts = NULL;
    mgs_ranges_free(&scheduler->pool);
}

void mgs_range_scheduler_hear(mgs_range_scheduler *scheduler, int leader, int64_t claimed, int64_t ended,
                              double seconds) {
    mgs_node_account *node = &scheduler->accounts[leader];
    scheduler->unclaimed -= is_static(scheduler) ? 0 : claimed - node->claimed;
    node->claimed = claimed;
    if (ended == 0)
        return;
    const double fading = exp((node->heard_at - seconds) / MEMORY_SECONDS);
    node->recent_systems = fading * node->recent_systems + (double)(ended - node->ended);
    node->recent_seconds = fading * node->recent_seconds + (seconds - node->heard_at);
    const double rate = node->recent_systems / fmax(node->recent_seconds, 1e-6);
    scheduler->measured_ranks += node->rate > 0 ? 0 : scheduler->rules.introductions[leader].ranks;
    scheduler->measured_rate += rate - node->rate;
    scheduler->ended += ended - node->ended;
    node->rate = rate;
    node->ended = ended;
    node->heard_at = seconds;
}

void mgs_range_scheduler_dismiss(mgs_range_scheduler *scheduler, int leader) {
    mgs_node_account *node = &scheduler->accounts[leader];
    mgs_range_scheduler_hear(scheduler, leader, node->granted, 0, 0);
    scheduler->ended += node->granted - node->ended;
    node->ended = node->granted;
}

mgs_code mgs_range_scheduler_take_back(mgs_range_scheduler *scheduler, int leader, mgs_range range,
                                       mgs_error *error) {
    scheduler->accounts[leader].granted -= range.count;
    scheduler->unclaimed -= range.count;
    return mgs_ranges_add(&scheduler->pool, range, error);
}

/* What a node can be expected to solve of the pool. Ranks that are not measured yet count as average. */
static double part_of_pool(const mgs_range_scheduler *scheduler, int leader) {
    const double rate = scheduler->accounts[leader].rate;
    const double ranks = rate > 0 ? scheduler->measured_ranks * rate / fmax(scheduler->measured_rate, rate)
                                  : scheduler->rules.introductions[leader].ranks;
    return (double)scheduler->pool.systems * ranks / scheduler->rules.ranks;
}

/* A link holds much more than a rank does, and what is on its way cannot be returned. So a node that is
 * served holds no more than half of what it could solve before the others have emptied the pool. */
static double room_before_end(const mgs_range_scheduler *scheduler, int leader) {
    const mgs_node_account *node = &scheduler->accounts[leader];
    return part_of_pool(scheduler, leader) / 2 - (double)(node->granted - node->ended);
}

static int64_t range_size(const mgs_range_scheduler *scheduler, int leader) {
    const mgs_schedule_rules *rules = &scheduler->rules;
    const mgs_node_account *node = &scheduler->accounts[leader];
    const mgs_introduction *introduction = &rules->introductions[leader];
    const double cautious = part_of_pool(scheduler, leader) / CAUTION;
    double size = node->granted == 0 ? (double)node->quota : fmin((double)node->quota, cautious);
    if (node->rate > 0)
        size = fmax(fmin(cautious, GROWTH * (double)node->granted),
                    node->rate * fmax(SHORTEST_SECONDS, SHORTEST_SECONDS_A_NODE * scheduler->nodes));
    if (introduction->served)
        size = fmin(size, fmin((double)rules->most_served * introduction->ranks,
                               node->rate > 0 ? room_before_end(scheduler, leader) : size));
    return mgs_max(whole(size, rules->systems), node->granted == 0 ? 1 : introduction->ranks);
}

bool mgs_range_scheduler_has_time_for(const mgs_range_scheduler *scheduler, int leader) {
    const mgs_node_account *node = &scheduler->accounts[leader];
    return node->rate > 0 ? room_before_end(scheduler, leader) > 0 : node->granted == 0;
}

bool mgs_range_scheduler_is_too_late_to_serve(const mgs_range_scheduler *scheduler) {
    return (double)scheduler->pool.systems <= ROUND_TRIP_SECONDS * scheduler->accounts[0].rate;
}

/* Shortens a range by up to a half if it then ends on a page. */
static int64_t end_on_page(const mgs_range_scheduler *scheduler, int64_t size) {
    const mgs_schedule_rules *rules = &scheduler->rules;
    if (scheduler->pool.count == 0 || size >= scheduler->pool.range[0].count || size < 2 * rules->period)
        return size;
    return size - (scheduler->pool.range[0].first + size - rules->phase) % rules->period;
}

mgs_grant mgs_range_scheduler_next(mgs_range_scheduler *scheduler, int leader) {
    mgs_node_account *node = &scheduler->accounts[leader];
    if (is_static(scheduler)) {
        const mgs_range range = mgs_ranges_take(&scheduler->pool, node->quota - node->granted);
        node->granted += range.count;
        return (mgs_grant){range, node->quota - node->granted, INT64_MAX, INFINITY};
    }
    const int64_t size = range_size(scheduler, leader);
    const mgs_range range = mgs_ranges_take(&scheduler->pool, end_on_page(scheduler, size));
    node->granted += range.count;
    scheduler->unclaimed += range.count;
    const double seconds =
        node->rate > 0 ? LATENESS * (double)(node->granted - node->ended) / node->rate + SHORTEST_SECONDS
                       : FIRST_TERM_SECONDS;
    return (mgs_grant){range, whole(part_of_pool(scheduler, leader), scheduler->pool.systems), size / 2,
                       seconds};
}
