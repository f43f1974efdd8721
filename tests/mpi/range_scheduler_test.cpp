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
    std::vector<std::pair<int64_t, int64_t>> dealt;
    double finish = 0;
};

// Each node has one rank, asks when half of its range is left, and solves `speeds` systems a second.
Played play(mgs_schedule schedule, int64_t systems, const std::vector<double> &weights,
            const std::vector<double> &speeds, int64_t least = 100, int64_t period = 1, int64_t phase = 0) {
    const int ranks = static_cast<int>(weights.size());
    std::vector<mgs_introduction> nodes;
    nodes.reserve(ranks);
    for (const double weight : weights)
        nodes.push_back({weight, 1, false});
    const mgs_schedule_rules rules = {schedule, systems, ranks, nodes.data(), least, 0, period, phase};
    mgs_range_scheduler scheduler;
    mgs_error error;
    EXPECT_EQ(mgs_range_scheduler_start(&scheduler, &rules, &error), MGS_OK);
    Played played{std::vector<int64_t>(ranks)};
    std::vector<double> asks_at(ranks), busy_until(ranks);
    for (int active = ranks; active > 0;) {
        const int rank = static_cast<int>(std::min_element(asks_at.begin(), asks_at.end()) - asks_at.begin());
        const auto ended = static_cast<int64_t>(asks_at[rank] * speeds[rank]);
        mgs_range_scheduler_hear(&scheduler, rank, ended, ended, asks_at[rank]);
        const mgs_range range = mgs_range_scheduler_next(&scheduler, rank).range;
        const double seconds = static_cast<double>(range.count) / speeds[rank];
        busy_until[rank] += seconds;
        asks_at[rank] = range.count ? busy_until[rank] - seconds / 2 : INFINITY;
        active -= range.count == 0;
        played.systems[rank] += range.count;
        if (range.count)
            played.dealt.emplace_back(range.first, range.count);
    }
    mgs_range_scheduler_end(&scheduler);

    std::sort(played.dealt.begin(), played.dealt.end());
    int64_t covered = 0;
    for (auto [first, count] : played.dealt) {
        EXPECT_EQ(first, covered);
        covered += count;
    }
    EXPECT_EQ(covered, systems);
    played.finish = *std::max_element(busy_until.begin(), busy_until.end());
    return played;
}

const std::vector<double> four_equal(4, 1), eight_equal(8, 1);

TEST(RangeScheduler, StaticSplitsByWeight) {
    EXPECT_EQ(play(MGS_SCHEDULE_STATIC, 8000, {1, 0.5, 0, 2.5}, four_equal).systems,
              (std::vector<int64_t>{2000, 1000, 0, 5000}));
}

TEST(RangeScheduler, DynamicEndsNearTheIdealWithOneSlowNode) {
    for (int slow = 0; slow < 4; slow++)
        for (double speed : {0.25, 0.05}) {
            std::vector<double> speeds = four_equal;
            speeds[slow] = speed;
            EXPECT_LT(play(MGS_SCHEDULE_DYNAMIC, 1000000, four_equal, speeds).finish,
                      1.05 * 1000000 / (3 + speed));
        }
}

TEST(RangeScheduler, RangesGrowWithTheLogarithmOfTheBatch) {
    const std::vector<double> speeds(8, 1e6);
    const size_t brief = play(MGS_SCHEDULE_DYNAMIC, 8000000, eight_equal, speeds).dealt.size();
    const size_t long_one = play(MGS_SCHEDULE_DYNAMIC, 8000000000000, eight_equal, speeds).dealt.size();
    EXPECT_LT(brief, 8U * 25);
    EXPECT_LT(long_one, 4 * brief);
}

TEST(RangeScheduler, ASmallBatchReachesAsManyRanksAsItCan) {
    for (mgs_schedule schedule : {MGS_SCHEDULE_DYNAMIC, MGS_SCHEDULE_STATIC})
        for (int64_t systems : {0, 3, 8, 100}) {
            const Played played = play(schedule, systems, eight_equal, eight_equal, 100000);
            EXPECT_EQ(8 - std::count(played.systems.begin(), played.systems.end(), 0),
                      std::min<int64_t>(systems, 8));
        }
}

TEST(RangeScheduler, RankZeroBeginsAndEndsWithoutHelpFromServedNodes) {
    std::vector<mgs_introduction> nodes(8, {1, 1, true});
    nodes[0].served = false;
    const mgs_schedule_rules rules = {MGS_SCHEDULE_DYNAMIC, 3200000, 8, nodes.data(), 100, 10000, 1};
    mgs_range_scheduler scheduler;
    mgs_error error;
    ASSERT_EQ(mgs_range_scheduler_start(&scheduler, &rules, &error), MGS_OK);
    EXPECT_EQ(mgs_range_scheduler_next(&scheduler, 0).range.count, 100000);
    EXPECT_EQ(mgs_range_scheduler_next(&scheduler, 1).range.count, 100);

    EXPECT_FALSE(mgs_range_scheduler_is_too_late_to_serve(&scheduler));
    mgs_range_scheduler_hear(&scheduler, 0, 100000, 100000, 0.01);
    while (!mgs_range_scheduler_is_too_late_to_serve(&scheduler))
        mgs_range_scheduler_next(&scheduler, 0);
    EXPECT_GT(scheduler.pool.systems, 0);
    EXPECT_LT(scheduler.pool.systems, 50000); // 5 ms of its work
    mgs_range_scheduler_end(&scheduler);
}

TEST(RangeScheduler, RefusesWeightsThatAddUpToNothing) {
    const mgs_introduction nodes[] = {{0, 1}, {0, 1}};
    const mgs_schedule_rules rules = {MGS_SCHEDULE_DYNAMIC, 10, 2, nodes, 1, 10, 1};
    mgs_range_scheduler scheduler;
    mgs_error error;
    EXPECT_EQ(mgs_range_scheduler_start(&scheduler, &rules, &error), MGS_INVALID);
    mgs_range_scheduler_end(&scheduler);
}

mgs_distributed_batch with_outputs(int64_t solution_bytes, int64_t status_bytes) {
    mgs_distributed_batch batch{};
    batch.systems = int64_t{1} << 40;
    batch.page_bytes = 4096;
    batch.outputs.offset[MGS_X] = batch.outputs.offset[MGS_STATUS] = 128;
    batch.outputs.system_bytes[MGS_X] = solution_bytes;
    batch.outputs.system_bytes[MGS_STATUS] = status_bytes;
    return batch;
}

TEST(Edges, RangesEndOnPagesWhereASystemDoes) {
    const mgs_distributed_batch batch = with_outputs(56, 0), never = with_outputs(256, 0);
    int64_t period = 0, phase = 0;
    mgs_edges_find_page_starts(&never, &period, &phase);
    EXPECT_EQ(period, 1);
    mgs_edges_find_page_starts(&batch, &period, &phase);
    const Played played =
        play(MGS_SCHEDULE_DYNAMIC, 10000000, four_equal, std::vector<double>(4, 1e6), 100, period, phase);
    EXPECT_GT(played.dealt.size(), 20U);
    for (const auto &[first, count] : played.dealt)
        EXPECT_TRUE(first == 0 || (128 + 56 * first) % 4096 == 0) << first;
}

TEST(Edges, OnlyThePagesAtTheEndsOfAGrantedRangeGoToRankZero) {
    const mgs_distributed_batch batch = with_outputs(56, 4);
    const mgs_range granted = {(int64_t{1} << 33) + 1, 10001};
    const mgs_cut x = mgs_edges_of(&batch, {granted, granted}, nullptr).cuts[MGS_X];
    EXPECT_EQ(x.begin, 128 + 56 * granted.first);
    EXPECT_EQ(x.own_begin % 4096, 0);
    EXPECT_EQ(x.own_end % 4096, 0);
    EXPECT_TRUE(x.begin < x.own_begin && x.own_begin - x.begin < 4096);
    EXPECT_TRUE(x.own_end < x.end && x.end - x.own_end < 4096);
    EXPECT_EQ(mgs_edges_of(&batch, {{granted.first + 2000, 777}, granted}, nullptr).bytes, 0);
    EXPECT_EQ(mgs_edges_of(&batch, {{granted.first, 3}, granted}, nullptr).bytes, 3 * 60);
}

} // namespace
