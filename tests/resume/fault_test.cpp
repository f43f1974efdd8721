// Every call that can fail does so in turn, on every rank, and the job is killed at every step on the disk.
#include "tests/resume/job.hpp"

#include <csignal>
#include <sys/wait.h>
#include <unistd.h>

extern "C" {
#include "base/clock.h"
}

namespace {

using mgs_test::contains;

class Faults : public mgs_test::Job {
  protected:
    // No name holds anything but its older content or the complete result, and no unfinished partial file has
    // a header.
    void expect_nothing_wrong() {
        for (const auto &[name, expected] :
             {std::pair{"out/x.npy", &expected_x}, {"out/status.npy", &expected_status}}) {
            const std::string named = scratch.read(name),
                              partial_file = scratch.read(name + std::string(MGS_PARTIAL_FILE_SUFFIX));
            EXPECT_TRUE(named == "older" || named == *expected) << name;
            EXPECT_TRUE(partial_file.find("NUMPY") != 1 || partial_file == *expected) << name;
        }
    }

    void expect_message(const Outcome &outcome, int rank) {
        char host[MGS_HOST_BYTES] = "";
        gethostname(host, sizeof host - 1);
        const size_t start = outcome.err.find("mgsolve: "); // progress may come first
        ASSERT_NE(start, std::string::npos);
        EXPECT_EQ(outcome.err.find('\n', start), outcome.err.size() - 1) << outcome.err;
        // A refusal of rank 0 is about the user's files, not about a rank.
        if (outcome.status == MGS_FAILED || rank > 0) {
            EXPECT_TRUE(contains(outcome.err, "rank " + std::to_string(rank) + " on " + host + ": "))
                << outcome.err;
        }
    }

    // Checks what a job with a fault left behind, finishes it, and puts the older files back.
    void recover(const Outcome &outcome, int rank) {
        expect_nothing_wrong();
        if (outcome.status == MGS_OK) {
            expect_finished();
        } else {
            failures++;
            EXPECT_TRUE(outcome.status == MGS_FAILED || outcome.status == MGS_INVALID) << outcome.err;
            expect_message(outcome, rank);
            EXPECT_EQ(scratch.read("out/report.json"), "older");
            EXPECT_EQ(leftovers().empty(), saved() == 0) << outcome.err;
            if (saved() > 0)
                expect_resumed();
        }
        restore();
    }

    void expect_resumed() {
        const int64_t done = saved();
        finish(1);
        EXPECT_EQ(reported("resumed"), done);
    }

    void restore() {
        for (const char *name : {"out/x.npy", "out/status.npy", "out/report.json"})
            scratch.write(name, "older");
    }

    // Fails the k-th call of these kinds on one rank, for every k and rank.
    void sweep(int ranks, const std::string &more, std::initializer_list<call_kind> kinds, int cause,
               const std::string &naming) {
        for (int rank = 0; rank < ranks; rank++) {
            failures = 0;
            std::atomic<int> count{1};
            for (int k = 1; count >= k - 1 && !HasFailure(); k++) {
                SCOPED_TRACE(more + ": call " + std::to_string(k) + " of rank " + std::to_string(rank));
                count = 0;
                hook = [&](const call &seen) {
                    bool counts = false;
                    for (const call_kind kind : kinds)
                        counts |= seen.kind == kind && seen.rank == rank;
                    return counts && ++count == k ? cause : 0;
                };
                const Outcome outcome = run(ranks, "--schedule static " + more);
                EXPECT_TRUE(outcome.status == MGS_OK || contains(outcome.err, naming)) << outcome.err;
                recover(outcome, rank);
            }
            EXPECT_GT(failures, 0) << more << ", rank " << rank;
        }
    }

    int failures = 0;
};

TEST_F(Faults, EveryAllocationAndThread) {
    pose(5, 250, 40, true);
    sweep(2, "--trace out/trace.json", {CALL_ALLOCATE, CALL_THREAD}, ENOMEM, "memory");
    sweep(2, "--distribution scatter --ranks-per-leader 1 --backend cuda", {CALL_ALLOCATE, CALL_THREAD},
          ENOMEM, "memory");
}

TEST_F(Faults, EveryAllocationOfAResume) {
    pose(5, 250, 200);
    std::atomic<int> count{1};
    ASSERT_EQ(run_until(3, 1).status, MGS_STOPPED);
    for (int k = 1; !leftovers().empty(); k++) {
        const int64_t before = saved();
        count = 0;
        hook = [&](const call &seen) { return seen.kind == CALL_ALLOCATE && ++count == k ? ENOMEM : 0; };
        if (run(1).status != MGS_OK) {
            ASSERT_GE(saved(), before) << "allocation " << k;
        }
    }
    expect_finished();
    EXPECT_GT(reported("resumed"), 0);
}

TEST_F(Faults, EveryFileCall) {
    pose(5, 250, 40, true);
    sweep(2, "--chunk 100K", {CALL_OPEN, CALL_READ, CALL_RESERVE, CALL_WRITE, CALL_FLUSH, CALL_RENAME}, EIO,
          "Input/output error");
}

TEST_F(Faults, AFileSystemThatCannotReserveSpaceStopsNoJob) {
    pose(5, 2, 200);
    for (const int cause : {EOPNOTSUPP, 524}) {
        hook = [&](const call &seen) { return seen.kind == CALL_RESERVE ? cause : 0; };
        finish(2);
    }
}

TEST_F(Faults, EveryDeviceCall) {
    pose(5, 2, 200);
    for (int rank = 0; rank < 2; rank++) {
        bool injected = true;
        failures = 0;
        for (int k = 1; injected && !HasFailure(); k++) {
            SCOPED_TRACE("call " + std::to_string(k) + " of rank " + std::to_string(rank));
            gpus[rank]->fail_call(k, k % 2 == rank);
            const Outcome outcome = run(2, "--backend cuda --schedule static --threads 1");
            injected = gpus[rank]->counts().failure_injected;
            gpus[rank] = std::make_unique<mgs_test::SimulatedDevice>();
            recover(outcome, rank);
        }
        EXPECT_GT(failures, 20);
    }
}

// A disk reports lost data once, and the next flush succeeds.
TEST_F(Faults, NothingIsJournalledAfterAFlushHasFailed) {
    pose(5, 25, 8000);
    for (int rank = 0; rank < 2; rank++) {
        std::atomic<bool> failed{false};
        hook = [&](const call &seen) {
            mgs_clock_sleep(seen.kind == CALL_WRITE && !failed ? 0.005 : 0);
            return seen.kind == CALL_FLUSH && seen.rank == rank && !failed.exchange(true) ? EIO : 0;
        };
        const Outcome outcome = run(2, "--checkpoint-interval 0 --ranks-per-leader 1");
        EXPECT_EQ(outcome.status, MGS_FAILED);
        EXPECT_EQ(saved(), 0);
        recover(outcome, rank);
    }
}

TEST_F(Faults, OtherRanksKeepTheirWorkWhenOneFails) {
    pose(5, 25, 8000);
    std::atomic<int> writes{0};
    hook = [&](const call &seen) {
        writes += seen.rank == 1 && mgs_test::writes_solution(seen);
        while (seen.rank == 2 && seen.kind == CALL_WRITE && writes < 5)
            mgs_clock_sleep(0.001);
        return seen.rank == 2 && seen.kind == CALL_WRITE ? ENOSPC : 0;
    };
    const Outcome outcome = run(3, "--schedule static");
    EXPECT_EQ(outcome.status, MGS_FAILED);
    EXPECT_GT(saved(), 0);
    recover(outcome, 2);
}

TEST_F(Faults, InputThatIsCutShortOrRewrittenInMidRunIsNeverKept) {
    pose(5, 25, 8000, true);
    const std::string content = scratch.read("in/A.npy");
    for (const char *more : {"", "--distribution scatter --ranks-per-leader 1"})
        for (const size_t length : {size_t{1000}, content.size()}) {
            scratch.write("in/A.npy", content);
            std::atomic<bool> changed{false};
            hook = [&](const call &seen) {
                if (seen.kind == CALL_READ && !seen.on_main_thread && !changed.exchange(true))
                    scratch.write("in/A.npy", content.substr(0, length));
                return 0;
            };
            const Outcome outcome = run(3, more);
            EXPECT_EQ(outcome.status, MGS_FAILED);
            EXPECT_TRUE(contains(outcome.err, "mgsolve: rank ") && contains(outcome.err, "A.npy' ") &&
                        contains(outcome.err, "while it was being read"))
                << outcome.err;
            EXPECT_EQ(scratch.read("out/x.npy"), "older");
            EXPECT_TRUE(leftovers().empty());
        }
}

TEST_F(Faults, AKillAtAnyStepOnTheDiskIsRecovered) {
    pose(5, 250, 20);
    // At the k-th call of the kinds from `first` on. False if the job ended before that.
    const auto kill_at = [&](call_kind first, int k) {
        const pid_t child = fork();
        if (child == 0) {
            std::atomic<int> count{0};
            hook = [&](const call &seen) { return seen.kind >= first && ++count == k ? raise(SIGKILL) : 0; };
            _exit(run(2, "--chunk 100K").status);
        }
        int status = 0;
        EXPECT_EQ(waitpid(child, &status, 0), child);
        EXPECT_TRUE(status == 0 || WIFSIGNALED(status));
        expect_nothing_wrong();
        return status != 0;
    };
    bool killed = true;
    for (int k = 1; killed && !HasFailure(); k++) {
        SCOPED_TRACE("call " + std::to_string(k));
        killed = kill_at(CALL_OPEN, k);
        expect_resumed();
        restore();
    }

    // The number of calls varies from run to run, so the loop may have stepped over this moment.
    ASSERT_TRUE(kill_at(CALL_RENAME, 2));
    EXPECT_TRUE(scratch.read("out/x.npy") != "older" && scratch.read("out/status.npy") == "older");
    expect_resumed();
}

} // namespace
