// The journal's bytes, sets of ranges, and dealing round them.
#include "tests/support/environment.hpp"

#include <cmath>

extern "C" {
#include "checkpoint/journal.h"
#include "mpi/distribute/range_scheduler.h"
}

namespace {

struct Written {
    Written() {
        mgs_journal_opening opening{};
        opening.tag = 77;
        opening.job_key[MGS_JOB_KEY_SYSTEMS] = 100;
        keep(mgs_journal_encode_opening(&opening, &end, &record, &error));
    }

    Written &add(mgs_range range, mgs_status_counts totals, uint64_t file_identity = 0, int64_t block = 4) {
        const mgs_journal_entry entry{totals, {file_identity, 0}, ++checkpoints, 9};
        const mgs_receipt receipt{range, block, {5, 6, 7, 8}};
        keep(mgs_journal_encode_entry(&entry, &receipt, 1, &end, &record, &error));
        return *this;
    }

    void keep(mgs_code code) {
        ASSERT_OK(code);
        bytes.append(static_cast<char *>(record.data), record.size);
        free(record.data);
    }

    std::string bytes;
    uint64_t checkpoints = 0;
    mgs_journal_end end{};
    mgs_bytes record{};
    mgs_error error{};
};

// The systems done, or -1 if it is refused.
int64_t parse(const std::string &bytes, mgs_journal *journal) {
    mgs_error error;
    const mgs_code code =
        mgs_journal_parse(bytes.data(), static_cast<int64_t>(bytes.size()), journal, &error);
    const int64_t systems = journal->done.systems;
    mgs_journal_free(journal);
    return code == MGS_OK ? systems : -1;
}

Written two_entries() {
    return Written().add({50, 10}, {7, 1, 0, 2, 53, 20.5, 2}).add({0, 20}, {19, 0, 1, 0, 4, 0.5, 3});
}

TEST(Journal, EntriesAddUp) {
    mgs_journal journal;
    const Written written = two_entries();
    ASSERT_EQ(parse(written.bytes, &journal), 30);
    const mgs_status_counts &sum = journal.sum.totals;
    EXPECT_TRUE(sum.solved == 26 && sum.singular == 1 && sum.nonfinite == 1 && sum.inaccurate == 2);
    EXPECT_EQ(sum.nearly_singular, 5);
    EXPECT_EQ(sum.first_flagged, 4);
    EXPECT_EQ(sum.worst_residual, 20.5);
    EXPECT_EQ(journal.opening.tag, 77U);
    EXPECT_EQ(journal.end.offset, 160 + 2 * 160);
    EXPECT_EQ(journal.sum.checkpoint, 2U);
    EXPECT_EQ(journal.end.checksum, UINT64_C(13196130605709037277)) << "the format has changed";
}

TEST(Journal, DamageAnywhereLosesOnlyWhatFollows) {
    const std::string bytes = two_entries().bytes;
    mgs_journal journal;
    for (size_t at = 0; at < bytes.size(); at++) {
        const int64_t before = at < 160 + 160 ? 0 : 10, expected = at < 160 ? -1 : before;
        EXPECT_EQ(parse(bytes.substr(0, at), &journal), expected) << at;
        for (int bit = 0; bit < 8; bit++) {
            std::string damaged = bytes;
            damaged[at] = static_cast<char>(damaged[at] ^ (1 << bit));
            EXPECT_EQ(parse(damaged, &journal), expected) << at;
        }
    }
    EXPECT_EQ(parse(bytes.substr(0, 160) + bytes.substr(160 + 160), &journal), 0);
}

TEST(Journal, ContradictionsAreRefused) {
    const std::pair<mgs_range, mgs_status_counts> entries[] = {{{55, 10}, {10}},
                                                               {{45, 6}, {6}},
                                                               {{95, 6}, {6}},
                                                               {{-1, 2}, {2}},
                                                               {{70, INT64_MAX}, {INT64_MAX}},
                                                               {{70, 0}, {0}},
                                                               {{70, 5}, {4}},
                                                               {{70, 5}, {5, 0, 0, 0, 0, 0, 6}},
                                                               {{70, 5}, {6, -1}},
                                                               {{70, 5}, {4, 1, 0, 0, 100}},
                                                               {{70, 5}, {5, 0, 0, 0, 0, NAN}}};
    mgs_journal journal;
    for (const auto &[range, totals] : entries)
        EXPECT_EQ(parse(two_entries().add(range, totals).bytes, &journal), -1)
            << range.first << "+" << range.count;
    EXPECT_EQ(parse(Written().add({0, 9}, {9}, 0, 0).bytes, &journal), -1);
    EXPECT_EQ(parse(Written().add({0, 99}, {99}, 1).bytes, &journal), -1);
    EXPECT_EQ(parse(Written().add({0, 100}, {100}, 1).bytes, &journal), 100);
}

TEST(Journal, TheSchedulerFillsExactlyTheGaps) {
    const mgs_introduction nodes[] = {{1, 1}, {3, 1, true}, {0, 1}, {1, 1}};
    unsigned short seed[3] = {1, 2, 3};
    mgs_error error;
    for (int round = 0; round < 300; round++) {
        const int64_t systems = 1 + nrand48(seed) % 500;
        mgs_ranges done{}, all{};
        for (int i = 0; i < round; i++) {
            const int64_t first = nrand48(seed) % systems;
            const mgs_range range{first, mgs_min(1 + nrand48(seed) % 9, systems - first)};
            if (mgs_ranges_add(&done, range, &error) == MGS_OK) {
                ASSERT_OK(mgs_ranges_add(&all, range, &error));
            }
        }
        const mgs_schedule_rules rules{round % 2 ? MGS_SCHEDULE_STATIC : MGS_SCHEDULE_DYNAMIC,
                                       systems,
                                       1 + round % 4,
                                       nodes,
                                       7,
                                       50,
                                       1,
                                       0,
                                       &done};
        mgs_range_scheduler scheduler;
        ASSERT_OK(mgs_range_scheduler_start(&scheduler, &rules, &error));
        for (int rank = rules.ranks - 1; rank >= 0; rank--)
            for (mgs_range range; (range = mgs_range_scheduler_next(&scheduler, rank).range).count > 0;)
                ASSERT_OK(mgs_ranges_add(&all, range, &error));
        EXPECT_TRUE(all.count == 1 && all.range[0].first == 0 && all.range[0].count == systems) << round;
        mgs_range_scheduler_end(&scheduler);
        mgs_ranges_free(&done);
        mgs_ranges_free(&all);
    }
}

} // namespace
