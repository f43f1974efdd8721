// The hybrid's choices, with costs that are given and not measured.
#include <gtest/gtest.h>

#include <random>

extern "C" {
#include "engine/balance.h"
}

namespace {

constexpr int64_t plenty = 100000000;

mgs_balance adaptive(double cpu, double fill, double gpu, int threads = 8) {
    mgs_engine_config plan{};
    plan.problem = {MGS_FLOAT64, MGS_ROW_MAJOR, 16, 1};
    mgs_sizing sizing{};
    sizing.threads = threads;
    sizing.gpu_ratio = -1;
    sizing.cpu_chunk = 256;
    sizing.gpu_chunk = 16000;
    sizing.slots = 6;
    mgs_balance balance = mgs_balance_start(&plan, &sizing, 8);
    balance.cpu = {cpu, 1};
    balance.fill = {fill, 1};
    balance.drain = {fill / 20, 1};
    balance.gpu = {gpu, 1};
    return balance;
}

TEST(Balance, BothWorkWhileMuchIsLeft) {
    const mgs_balance balance = adaptive(2000e-9, 400e-9, 40e-9);
    EXPECT_EQ(mgs_balance_for_cpu(&balance, plenty), 256);
    EXPECT_EQ(mgs_balance_for_gpu(&balance, plenty, true), 16000);
}

TEST(Balance, TheCpuTakesNothingThatWouldHoldUpTheFinish) {
    const mgs_balance balance = adaptive(900e-6, 1e-6, 1e-6);
    EXPECT_EQ(mgs_balance_for_cpu(&balance, 100), 0);
    EXPECT_GE(mgs_balance_for_gpu(&balance, 100, true), 100);
}

TEST(Balance, TheGpuTakesNothingThatTheCpuWouldFinishFirst) {
    const mgs_balance balance = adaptive(500e-9, 100e-9, 40e-9);
    EXPECT_EQ(mgs_balance_for_gpu(&balance, 1000, false), 0);
    EXPECT_GT(mgs_balance_for_cpu(&balance, 1000), 0);
}

TEST(Balance, AShortQueueIsNotTheEndWhileMoreIsExpected) {
    mgs_balance balance = adaptive(2000e-9, 400e-9, 40e-9);
    EXPECT_EQ(mgs_balance_for_gpu(&balance, 2000, true), 0);
    balance.expected = plenty;
    EXPECT_GE(mgs_balance_for_gpu(&balance, 2000, true), 2000);
}

TEST(Balance, SystemsCheaperToSolveThanToCopyAreCopiedOnlyAsATrial) {
    mgs_balance balance = adaptive(400e-9, 400e-9, 40e-9);
    EXPECT_EQ(mgs_balance_for_gpu(&balance, plenty, true), 0);
    EXPECT_EQ(mgs_balance_for_gpu(&balance, plenty, false), 16000);

    mgs_balance_cpu_solved(&balance, 400e-9 * plenty, plenty);
    EXPECT_EQ(mgs_balance_for_gpu(&balance, plenty, true), balance.least_gpu_chunk);
    mgs_balance_gpu_took(&balance, balance.least_gpu_chunk, true);
    EXPECT_EQ(mgs_balance_for_gpu(&balance, plenty, true), 0);
}

TEST(Balance, SomebodyAlwaysTakesWhatWaits) {
    std::mt19937 random(3); // NOLINT(cert-msc32-c,cert-msc51-cpp): failures must repeat
    auto decades = [&](double from, double to) {
        return std::pow(10, std::uniform_real_distribution<>(from, to)(random));
    };
    for (int round = 0; round < 20000; round++) {
        const mgs_balance balance =
            adaptive(decades(-10, 0), decades(-10, -1), decades(-12, -1), static_cast<int>(decades(0, 2)));
        const auto backlog = static_cast<int64_t>(decades(0, 12));
        ASSERT_GT(mgs_balance_for_cpu(&balance, backlog) + mgs_balance_for_gpu(&balance, backlog, round % 2),
                  0)
            << "round " << round;
    }
}

} // namespace
