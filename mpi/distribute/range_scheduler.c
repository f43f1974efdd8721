#include "mpi/distribute/range_scheduler.h"

#include <math.h>
#include <stdlib.h>

/* A rank is dealt this part of what it can be expected to solve of the rest, so one that slows down this many
 * times still ends in time. Ranges shrink geometrically, which keeps their number logarithmic. */
enum { CAUTION = 6 };

static mgs_range cut(mgs_range *from, int64_t most) {
    mgs_range range = {from->first, mgs_min(most, from->count)};
    from->first += range.count;
    from->count -= range.count;
    return range;
}

static int64_t part_of(int64_t systems, double fraction) {
    return (int64_t)fmin(round((double)systems * fraction), (double)systems);
}

/* Fast ranks ask more often, so what a rank has been dealt so far measures its speed. */
static int64_t part_of_pool(const mgs_range_scheduler *scheduler, const mgs_hand *hand) {
    return hand->dealt ? part_of(scheduler->pool.count, (double)hand->dealt / (double)scheduler->dealt) : 0;
}

static int64_t range_size(const mgs_range_scheduler *scheduler, int rank) {
    const mgs_schedule_rules *rules = &scheduler->rules;
    const mgs_hand *hand = &scheduler->hands[rank];
    if (rules->ranks == 1 || rules->schedule == MGS_SCHEDULE_STATIC)
        return rules->most;
    /* Ranges start small and at most double, so that a rank has shown its speed before it holds much. */
    const int64_t size = mgs_min(hand->dealt, part_of_pool(scheduler, hand) / CAUTION);
    /* A small batch is still spread over all ranks. */
    const int64_t least = mgs_clamp(rules->systems / rules->ranks, 1, rules->least);
    return mgs_min(mgs_max(size, least), rules->most);
}

static int64_t hole_count(const mgs_range_scheduler *scheduler) {
    return scheduler->rules.done ? scheduler->rules.done->count : 0;
}

static void leave_out_done(mgs_range_scheduler *scheduler) {
    int64_t skipped = 0;
    for (int64_t i = 0; i < hole_count(scheduler); i++) {
        const mgs_range done = scheduler->rules.done->range[i];
        scheduler->holes[i] = done.first - skipped;
        skipped += done.count;
    }
    scheduler->rules.systems -= skipped;
    scheduler->pool = (mgs_range){0, scheduler->rules.systems};
}

/* Cuts no further than the next hole, and gives the systems their numbers in the batch. */
static mgs_range deal(const mgs_range_scheduler *scheduler, mgs_range *from, int64_t most) {
    int64_t passed = 0, high = hole_count(scheduler);
    while (passed < high) {
        const int64_t middle = passed + (high - passed) / 2;
        if (scheduler->holes[middle] <= from->first)
            passed = middle + 1;
        else
            high = middle;
    }
    if (passed < hole_count(scheduler))
        most = mgs_min(most, scheduler->holes[passed] - from->first);
    mgs_range range = cut(from, most);
    if (passed > 0) {
        const mgs_range done = scheduler->rules.done->range[passed - 1];
        range.first += done.first + done.count - scheduler->holes[passed - 1];
    }
    return range;
}

mgs_code mgs_range_scheduler_start(mgs_range_scheduler *scheduler, const mgs_schedule_rules *asked,
                                   mgs_error *error) {
    const mgs_schedule_rules *rules = &scheduler->rules;
    *scheduler =
        (mgs_range_scheduler){.rules = *asked, .hands = calloc((size_t)asked->ranks, sizeof(mgs_hand))};
    scheduler->holes = calloc((size_t)hole_count(scheduler) + 1, sizeof *scheduler->holes);
    if (!scheduler->hands || !scheduler->holes)
        return mgs_error_memory(error, "the ranks' shares");
    leave_out_done(scheduler);

    double total = 0, so_far = 0;
    for (int rank = 0; rank < rules->ranks; rank++)
        total += rules->weights[rank];
    if (!(total > 0) || !isfinite(total))
        return mgs_error_set(
            error, MGS_INVALID,
            "the ranks' weights add up to %g; give at least one rank a positive weight, and none a huge one",
            total);

    for (int rank = 0; rank < rules->ranks; rank++) {
        mgs_hand *hand = &scheduler->hands[rank];

        so_far += rules->weights[rank];
        if (rules->schedule == MGS_SCHEDULE_STATIC)
            hand->reserve = cut(&scheduler->pool,
                                (so_far == total ? rules->systems : part_of(rules->systems, so_far / total)) -
                                    scheduler->pool.first);
        else
            hand->reserve = cut(&scheduler->pool, range_size(scheduler, rank));
    }
    return MGS_OK;
}

void mgs_range_scheduler_end(mgs_range_scheduler *scheduler) {
    free(scheduler->hands);
    free(scheduler->holes);
    scheduler->hands = NULL;
    scheduler->holes = NULL;
}

mgs_range mgs_range_scheduler_next(mgs_range_scheduler *scheduler, int rank) {
    mgs_hand *hand = &scheduler->hands[rank];
    const mgs_range range = deal(scheduler, hand->reserve.count > 0 ? &hand->reserve : &scheduler->pool,
                                 range_size(scheduler, rank));
    hand->dealt += range.count;
    scheduler->dealt += range.count;
    return range;
}

int64_t mgs_range_scheduler_prospect(const mgs_range_scheduler *scheduler, int rank) {
    const mgs_hand *hand = &scheduler->hands[rank];
    return hand->reserve.count + part_of_pool(scheduler, hand);
}
