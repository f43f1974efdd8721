// A job that is stopped early, and what a later run makes of its checkpoint.
#pragma once

#include "tests/resume/job.hpp"

extern "C" {
#include "checkpoint/journal.h"
}

namespace mgs_test {

inline const char *const journal_name = "out/x.npy.mgsolve.journal", *const partial_file_name =
                                                                         "out/x.npy.mgsolve.partial";

// x has 1000 bytes a system and 8 MB in all, so ranges have whole pages and edges.
class Resume : public Job {
  protected:
    void pose_wide(bool from_files = false) {
        pose(5, 25, 8000, from_files);
    }

    int64_t stop_early(const std::string &more = "") {
        const Outcome outcome = run_until(20, 1, more);
        EXPECT_EQ(outcome.status, MGS_STOPPED) << outcome.err;
        EXPECT_GT(saved(), 0);
        EXPECT_LT(saved(), batch);
        return saved();
    }

    void expect_refused(const std::string &more, const std::string &naming) {
        const std::string journal = scratch.read(journal_name),
                          partial_file = scratch.read(partial_file_name);
        const size_t files = leftovers().size();
        const Outcome outcome = run(2, more);
        EXPECT_EQ(outcome.status, MGS_INVALID) << more;
        EXPECT_TRUE(contains(outcome.err, naming) && contains(outcome.err, "--no-resume")) << outcome.err;
        EXPECT_TRUE(scratch.read(journal_name) == journal && scratch.read(partial_file_name) == partial_file);
        EXPECT_EQ(leftovers().size(), files);
    }

    // As one entry, with sound checksums.
    void rewrite_journal(const std::function<void(mgs_journal &)> &change) {
        std::string bytes = scratch.read(journal_name);
        mgs_journal journal;
        mgs_error error;
        ASSERT_OK(mgs_journal_parse(bytes.data(), static_cast<int64_t>(bytes.size()), &journal, &error));
        change(journal);
        mgs_journal_end end{};
        mgs_bytes records[2];
        ASSERT_OK(mgs_journal_encode_opening(&journal.opening, &end, &records[0], &error));
        ASSERT_OK(mgs_journal_encode_entry(&journal.sum, journal.receipts.receipt, journal.receipts.count,
                                           &end, &records[1], &error));
        bytes.clear();
        for (const mgs_bytes &record : records) {
            bytes.append(static_cast<char *>(record.data), record.size);
            free(record.data);
        }
        mgs_journal_free(&journal);
        scratch.write(journal_name, bytes);
    }

    void expect_afresh(const std::string &note) {
        const Outcome outcome = finish(1);
        EXPECT_TRUE(contains(outcome.out, "starting afresh") && contains(outcome.out, note)) << outcome.out;
        EXPECT_EQ(reported("resumed"), 0);
    }
};

} // namespace mgs_test
