// Locks that outlast their job, and file systems that have none.
#include "tests/resume/resume.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

extern "C" {
#include "base/clock.h"
}

namespace {

using mgs_test::contains;
using mgs_test::journal_name;
using mgs_test::partial_file_name;
using Locks = mgs_test::Resume;

TEST_F(Locks, OneWhoseHolderShowsNoLifeIsWaitedFor) {
    pose_wide();
    const int64_t done = stop_early();
    const int fd = open(journal_name, O_RDWR);
    ASSERT_EQ(flock(fd, LOCK_EX), 0);
    const double start = mgs_clock_now();
    hook = [&](const call &seen) {
        if (seen.kind == CALL_LOCK && mgs_clock_now() > start + 3.5)
            flock(fd, LOCK_UN);
        return 0;
    };
    finish(1);
    close(fd);
    EXPECT_EQ(reported("resumed"), done);
}

TEST_F(Locks, WithoutThemAJobThatShowsLifeIsStillLeftAlone) {
    pose_wide();
    stop_early();
    const std::string partial_file = scratch.read(partial_file_name);
    hook = [&](const call &seen) {
        if (seen.kind == CALL_LOCK)
            utimensat(AT_FDCWD, journal_name, nullptr, 0);
        return seen.kind == CALL_LOCK ? ENOSYS : 0;
    };
    const Outcome outcome = run(1, "--no-resume");
    EXPECT_EQ(outcome.status, MGS_INVALID);
    EXPECT_TRUE(contains(outcome.err, "another job is writing")) << outcome.err;
    EXPECT_TRUE(scratch.read(partial_file_name) == partial_file);
}

// As where each host has locks of its own.
TEST_F(Locks, AJobWhoseDraftWasTakenOverDoesNotSpoilIt) {
    pose_wide();
    stop_early();
    after_writes(1, [&] {
        const int fd = open(partial_file_name, O_WRONLY);
        EXPECT_EQ(pwrite(fd, expected_x.data(), 128, 0), 128); // the other job has published it
        close(fd);
        stopped = true;
    });
    const Outcome outcome = run(1);
    EXPECT_EQ(outcome.status, MGS_FAILED);
    EXPECT_TRUE(contains(outcome.err, "another job has taken")) << outcome.err;
    EXPECT_EQ(scratch.read(partial_file_name).substr(0, 128), expected_x.substr(0, 128));
}

} // namespace
