// How ranges are dealt, played out in simulated time, and how their output is cut at pages.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

extern "C" {
#include "mpi/distribute/edges.h"
#include "mpi/distribute/range_scheduler.h"
}

namespace {

struct Played {
    std::vector<int64_t> systems;
    int64_t ranges = 0;
    double finish = 0;
};

// Each rank asks when half of its range is left, as the real ones do, and solves `speeds` systems a second.
Played play(mgs_schedule schedule, int64_t systems, const std::vector<double> &weights,
            const std::vector<double> &speeds, int64_t least = 100) {
    const int ranks = static_cast<int>(weights.size());
    const mgs_schedule_rules rules = {schedule, systems, ranks, weights.data(), least, INT64_MAX};
    mgs_range_scheduler scheduler;
    mgs_error error;
    EXPECT_EQ(mgs_range_scheduler_start(&scheduler, &rules, &error), MGS_OK);
    Played played{std::vector<int64_t>(ranks)};
    std::vector<double> asks_at(ranks), busy_until(ranks);
    std::vector<std::pair<int64_t, int64_t>> dealt;
    for (int active = ranks; active > 0;) {
        const auto rank = std::min_element(asks_at.begin(), asks_at.end()) - asks_at.begin();
        const mgs_range range = mgs_range_scheduler_next(&scheduler, static_cast<int>(rank));
        const double seconds = static_cast<double>(range.count) / speeds[rank];
        busy_until[rank] += seconds;
        asks_at[rank] = range.count ? busy_until[rank] - seconds / 2 : INFINITY;
        active -= range.count == 0;
        played.systems[rank] += range.count;
        if (range.count)
            dealt.emplace_back(range.first, range.count);
    }
    mgs_range_scheduler_end(&scheduler);

    std::sort(dealt.begin(), dealt.end());
    int64_t covered = 0;
    for (auto [first, count] : dealt) {
        EXPECT_EQ(first, covered);
        covered += count;
    }
    EXPECT_EQ(covered, systems);
    played.ranges = static_cast<int64_t>(dealt.size());
    played.finish = *std::max_element(busy_until.begin(), busy_until.end());
    return played;
}

const std::vector<double> four_equal(4, 1), eight_equal(8, 1);

TEST(RangeScheduler, StaticSplitsByWeight) {
    EXPECT_EQ(play(MGS_SCHEDULE_STATIC, 8000, {1, 0.5, 0, 2.5}, four_equal).systems,
              (std::vector<int64_t>{2000, 1000, 0, 5000}));
}

TEST(RangeScheduler, DynamicEndsNearTheIdealWithOneSlowRank) {
    for (int slow = 0; slow < 4; slow++)
        for (double speed : {0.25, 0.01}) {
            std::vector<double> speeds = four_equal;
            speeds[slow] = speed;
            EXPECT_LT(play(MGS_SCHEDULE_DYNAMIC, 1000000, four_equal, speeds).finish,
                      1.1 * 1000000 / (3 + speed));
        }
}

TEST(RangeScheduler, RangesGrowWithTheLogarithmOfTheBatch) {
    const int64_t million = play(MGS_SCHEDULE_DYNAMIC, 1000000, eight_equal, eight_equal).ranges;
    const int64_t trillion = play(MGS_SCHEDULE_DYNAMIC, 1000000000000, eight_equal, eight_equal).ranges;
    EXPECT_LT(million, 8 * 64);
    EXPECT_LT(trillion, 4 * million);
}

TEST(RangeScheduler, ASmallBatchReachesAsManyRanksAsItCan) {
    for (mgs_schedule schedule : {MGS_SCHEDULE_DYNAMIC, MGS_SCHEDULE_STATIC})
        for (int64_t systems : {0, 3, 8, 100}) {
            const Played played = play(schedule, systems, eight_equal, eight_equal, 100000);
            EXPECT_EQ(8 - std::count(played.systems.begin(), played.systems.end(), 0),
                      std::min<int64_t>(systems, 8));
        }
}

TEST(RangeScheduler, RefusesWeightsThatAddUpToNothing) {
    const double weights[] = {0, 0};
    const mgs_schedule_rules rules = {MGS_SCHEDULE_DYNAMIC, 10, 2, weights, 1, 10};
    mgs_range_scheduler scheduler;
    mgs_error error;
    EXPECT_EQ(mgs_range_scheduler_start(&scheduler, &rules, &error), MGS_INVALID);
    mgs_range_scheduler_end(&scheduler);
}

TEST(Edges, ARankKeepsOnlyWholePagesOfItsOwnRange) {
    mgs_file_layout outputs = {};
    outputs.offset[MGS_X] = outputs.offset[MGS_STATUS] = 128;
    outputs.system_bytes[MGS_X] = 56;
    outputs.system_bytes[MGS_STATUS] = 4;
    const mgs_range range = {(int64_t{1} << 33) + 1, 10001};
    const mgs_edges edges = mgs_edges_of(&outputs, range, true);

    const mgs_cut &x = edges.cuts[MGS_X], &status = edges.cuts[MGS_STATUS];
    EXPECT_EQ(x.begin, 128 + 56 * range.first);
    EXPECT_EQ(x.own_begin % MGS_PAGE_BYTES, 0);
    EXPECT_EQ(x.own_end % MGS_PAGE_BYTES, 0);
    EXPECT_TRUE(x.begin <= x.own_begin && x.own_begin - x.begin < MGS_PAGE_BYTES);
    EXPECT_TRUE(x.own_end <= x.end && x.end - x.own_end < MGS_PAGE_BYTES);
    EXPECT_EQ(status.own_begin, status.own_end); // shorter than a page
    EXPECT_EQ(mgs_edges_of(&outputs, range, false).bytes, 60 * range.count);
}

} // namespace
