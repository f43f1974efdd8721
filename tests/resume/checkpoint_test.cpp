// Stopping and resuming, and the controls of a run.
#include "tests/resume/resume.hpp"

#include <cmath>
#include <fcntl.h>
#include <mutex>
#include <sys/stat.h>
#include <unistd.h>

extern "C" {
#include "base/clock.h"
#include "checkpoint/journal.h"
#include "job/files.h"
#include "tests/resume/fake_nvml.h"
}

namespace {

using mgs_test::contains;
using mgs_test::File;
using mgs_test::journal_name;
using mgs_test::partial_file_name;
using mgs_test::Resume;

TEST_F(Resume, AnyRanksAndBackEndCarryOnFromAnyOthers) {
    pose_wide(true);
    const std::pair<int, const char *> runs[] = {{1, ""},
                                                 {3, ""},
                                                 {2, "--backend cuda"},
                                                 {3, "--schedule static"},
                                                 {2, "--distribution scatter --ranks-per-leader 1"},
                                                 {1, "--backend hybrid --gpu-ratio 0.5"}};
    int64_t before = 0;
    for (const auto &[ranks, more] : runs) {
        const Outcome outcome = run_until(2, ranks, more);
        ASSERT_EQ(outcome.status, MGS_STOPPED) << outcome.err;
        EXPECT_GT(saved(), before) << more;
        before = saved();
        EXPECT_TRUE(contains(outcome.err, "; " + std::to_string(before) + " of 8000 systems are saved"))
            << outcome.err;
        EXPECT_EQ(scratch.read("out/x.npy"), "older");
        EXPECT_EQ(leftovers().size(), 3U);
        EXPECT_FALSE(contains(scratch.read(partial_file_name).substr(0, 128), "NUMPY"));
    }
    EXPECT_TRUE(contains(finish(3).out, "resume:   " + std::to_string(before) + " of 8000"));
    EXPECT_EQ(reported("resumed"), before);
    EXPECT_NEAR(reported("systems_per_second") * reported("seconds"), batch - before, 0.01);
}

TEST_F(Resume, NoSystemIsWrittenTwiceAcrossAStop) {
    pose_wide();
    std::atomic<int64_t> written{0};
    for (const int ranks : {1, 3, 2}) {
        after_writes(ranks == 2 ? batch : 10, [&] { stopped = true; });
        hook = [&, stop = hook](const call &seen) {
            written += mgs_test::writes_solution(seen) ? seen.bytes : 0;
            return stop(seen);
        };
        EXPECT_EQ(run(ranks).status, ranks == 2 ? MGS_OK : MGS_STOPPED);
    }
    expect_finished();
    EXPECT_EQ(written, 1000 * batch);
}

// Follows every write and flush as if each node had its own cache and the power could fail at any moment.
TEST_F(Resume, ARangeIsJournalledOnlyOnceEveryNodeThatWroteItHasFlushed) {
    pose_wide();
    struct Write {
        int node;
        int64_t begin, end, moment;
    };
    std::mutex lock;
    std::vector<Write> writes[MGS_OUTPUTS];
    int64_t clock = 0, flushed_at[3][MGS_OUTPUTS] = {}, entries = 0;
    const auto check = [&](int file, mgs_range range) {
        const int64_t bytes = file == MGS_OUTPUT_SOLUTION ? 1000 : 4, begin = 128 + range.first * bytes;
        int64_t durable = 0;
        for (const Write &write : writes[file])
            if (write.moment < flushed_at[write.node][file])
                durable +=
                    mgs_max(mgs_min(write.end, begin + range.count * bytes) - mgs_max(write.begin, begin), 0);
        EXPECT_EQ(durable, range.count * bytes) << "systems from " << range.first;
    };
    hook = [&](const call &seen) {
        if (seen.kind != CALL_FLUSH && (seen.kind != CALL_WRITE || seen.offset == 0))
            return seen.kind == CALL_FILE_SYSTEM ? ENOSYS : 0;
        const File file = mgs_test::file_of(seen);
        const int index = static_cast<int>(file);
        std::unique_lock<std::mutex> held(lock);
        const int64_t moment = ++clock;
        if (seen.kind == CALL_WRITE && file == File::journal) {
            const auto *words = static_cast<const int64_t *>(seen.data);
            for (int64_t i = 0; i < words[0] * MGS_OUTPUTS; i++)
                check(static_cast<int>(i % 2), {words[12 + i / 2 * 7], words[13 + i / 2 * 7]});
            entries++;
        } else if (seen.kind == CALL_WRITE) {
            writes[index].push_back({seen.rank / 2, seen.offset, seen.offset + seen.bytes, moment});
        }
        held.unlock();
        mgs_clock_sleep(seen.kind == CALL_FLUSH ? 0.003 * (1 + 2 * seen.rank) : 0.002 * !seen.on_main_thread);
        held.lock();
        if (seen.kind == CALL_FLUSH && index < MGS_OUTPUTS)
            flushed_at[seen.rank / 2][index] = moment;
        return 0;
    };
    finish(3, "--checkpoint-interval 0 --ranks-per-leader 2");
    EXPECT_GE(entries, 3);

    const int64_t page_bytes = sysconf(_SC_PAGESIZE);
    std::vector<int> writer(expected_x.size() / page_bytes + 1, -1);
    for (const Write &write : writes[MGS_OUTPUT_SOLUTION])
        for (int64_t page = write.begin / page_bytes; page * page_bytes < write.end; page++) {
            EXPECT_TRUE(writer[page] < 0 || writer[page] == write.node) << "page " << page;
            writer[page] = write.node;
        }
}

TEST_F(Resume, SolvingGoesOnWhileACheckpointWaitsForTheDisk) {
    pose_wide();
    for (const int ranks : {1, 2}) {
        std::atomic<int64_t> written{0}, written_before_flush{-1};
        hook = [&](const call &seen) {
            written += mgs_test::writes_solution(seen) ? seen.bytes : 0;
            if (seen.kind == CALL_WRITE && written_before_flush < 0)
                mgs_clock_sleep(0.005);
            if (seen.kind == CALL_FLUSH && written_before_flush < 0)
                written_before_flush = written.load();
            while (seen.kind == CALL_FLUSH &&
                   written < 1000 * batch) // for ever, if the flush holds the job up
                mgs_clock_sleep(0.001);
            return 0;
        };
        finish(ranks, "--checkpoint-interval 0");
        EXPECT_LT(written_before_flush, 1000 * batch);
    }
}

TEST_F(Resume, TheCheckpointOfAnotherJobIsRefusedAndLeftAlone) {
    pose_wide();
    const int64_t done = stop_early();
    for (const char *change : {"nrhs 2", "batch 9000", "dtype float32", "seed 1", "generator normal",
                               "cond 5", "verify none", "tolerance 16"})
        expect_refused(std::string("--") + change, std::string(change, strchr(change, ' ')) + " has changed");
    expect_refused("--n 6", "n or m has changed");
    expect_refused("--batch-axis last", "batch_axis has changed");
    expect_refused("--status=", "solution and status");
    finish(1);
    EXPECT_EQ(reported("resumed"), done);
}

TEST_F(Resume, LaterVersionsAreRefusedAndAnEarlierArithmeticIsSolvedAgain) {
    pose_wide();
    stop_early();
    const std::string sound = scratch.read(journal_name);
    std::string bytes = sound;
    bytes[8]++;
    scratch.write(journal_name, bytes);
    expect_refused("", "format 3");

    scratch.write(journal_name, sound);
    rewrite_journal([](mgs_journal &journal) { journal.opening.job_key[MGS_JOB_KEY_ARITHMETIC]++; });
    expect_refused("", "arithmetic");
    rewrite_journal([](mgs_journal &journal) { journal.opening.job_key[MGS_JOB_KEY_ARITHMETIC] -= 2; });
    expect_refused("--seed 1", "seed has changed");
    expect_afresh("gives other results");
}

TEST_F(Resume, NearlySingularSystemsStayCounted) {
    pose_wide();
    const mgs_config config = configured();
    mgs_shape shape;
    mgs_error error;
    ASSERT_OK(mgs_job_generated_shape(&config.job, &shape, &error));
    const mgs_checkpoint_job job{&config.job, &shape};
    mgs_completed_ranges work{};
    const mgs_receipt receipt{{0, 10}, 1};
    mgs_status_counts status_counts{};
    status_counts.solved = 10;
    status_counts.nearly_singular = 3;
    ASSERT_OK(mgs_completed_ranges_add(&work, receipt.range, &status_counts, &receipt, 1, &error));
    mgs_checkpoint checkpoint{};
    mgs_output outputs[MGS_OUTPUTS]{};
    ASSERT_OK(mgs_checkpoint_open(&checkpoint, outputs, &job, &error));
    ASSERT_OK(mgs_checkpoint_record(&checkpoint, &work, &error));
    mgs_checkpoint_close(&checkpoint);
    mgs_completed_ranges_free(&work);

    ASSERT_EQ(run(2).status, 0);
    EXPECT_EQ(reported("nearly_singular"), 3);
}

TEST_F(Resume, NoResumeStartsAfresh) {
    pose_wide();
    stop_early("--seed 1");
    finish(2, "--no-resume");
    EXPECT_EQ(reported("resumed"), 0);
}

TEST_F(Resume, WhatIsDamagedOrGoneIsSolvedAgain) {
    pose_wide();
    stop_early();
    scratch.write(journal_name, "junk");
    expect_afresh("damaged");
    stop_early();
    ASSERT_EQ(unlink(partial_file_name), 0);
    expect_afresh("'out/x.npy' is gone");
    stop_early();
    ASSERT_EQ(truncate(partial_file_name, 4096), 0);
    expect_afresh("'out/x.npy' is gone");

    stop_early();
    ASSERT_EQ(unlink(journal_name), 0);
    finish(1);
    EXPECT_EQ(reported("resumed"), 0);

    const int64_t first = stop_early();
    stop_early();
    ASSERT_EQ(truncate(journal_name, static_cast<off_t>(scratch.read(journal_name).size()) - 1), 0);
    EXPECT_TRUE(contains(finish(1).out, "damaged at its end"));
    EXPECT_EQ(reported("resumed"), first);
}

TEST_F(Resume, AnOlderCopyOfADraftIsNotTrusted) {
    pose_wide();
    for (const std::string name : {"out/x.npy", "out/status.npy"}) {
        ASSERT_EQ(run_until(2, 3).status, MGS_STOPPED);
        const int64_t first = saved();
        stopped = true;
        ASSERT_EQ(run(2).status, MGS_STOPPED);
        const std::string copy = scratch.read(name + MGS_PARTIAL_FILE_SUFFIX);
        ASSERT_GT(stop_early(), first);
        scratch.write(name + MGS_PARTIAL_FILE_SUFFIX, copy);
        expect_afresh("'" + name + "' is gone or was replaced");
    }
}

TEST_F(Resume, AnotherChoiceOfOutputsIsRefused) {
    pose_wide();
    const int64_t done = stop_early();
    for (const char *change :
         {"--solution=", "-o out/y.npy", "--status out/other.npy", "-o out/status.npy --status="})
        expect_refused(change, "choice of solution and status");
    finish(1);
    EXPECT_EQ(reported("resumed"), done);

    stop_early();
    EXPECT_EQ(run(1, "--solution= --no-resume").status, 0);
    expect_afresh("'out/status.npy' is gone");
}

TEST_F(Resume, DraftsWithoutSavedWorkAreTakenOver) {
    pose_wide();
    std::string unsaved;
    after_writes(1, [&] { unsaved = scratch.read("out/status.npy" MGS_PARTIAL_FILE_SUFFIX); });
    finish(1);
    ASSERT_FALSE(unsaved.empty());
    scratch.write("out/status.npy" MGS_PARTIAL_FILE_SUFFIX, unsaved);
    finish(1, "--solution=");
}

TEST_F(Resume, TheAdviceAfterAStopIsTrue) {
    pose_wide(true);
    EXPECT_TRUE(contains(run_until(20, 1, "--no-resume").err, "the same command with --resume resumes"));
    const int64_t done = saved();
    finish(1, "--no-resume --resume");
    EXPECT_EQ(reported("resumed"), done);

    stop_early();
    after_writes(1, [&] {
        EXPECT_EQ(utimensat(AT_FDCWD, "in/b.npy", nullptr, 0), 0);
        stopped = true;
    });
    const Outcome outcome = run(1);
    EXPECT_EQ(outcome.status, MGS_FAILED);
    EXPECT_TRUE(contains(outcome.err, "--no-resume starts afresh") && !contains(outcome.err, "resumes"))
        << outcome.err;
    finish(1, "--no-resume");
}

TEST_F(Resume, ADryRunChangesNothing) {
    pose_wide();
    EXPECT_EQ(run(2, "--dry-run").status, 0);
    EXPECT_TRUE(leftovers().empty());
    const int64_t done = stop_early();
    const std::string journal = scratch.read(journal_name), partial_file = scratch.read(partial_file_name);
    EXPECT_TRUE(contains(run(2, "--dry-run").out, std::to_string(done) + " of 8000"));
    EXPECT_TRUE(contains(run(2, "--dry-run --no-resume").out, "distribution direct"));
    EXPECT_TRUE(scratch.read(journal_name) == journal && scratch.read(partial_file_name) == partial_file);
}

TEST_F(Resume, CancellingOrForgettingLeavesNothing) {
    pose_wide();
    stop_early();
    EXPECT_EQ(run_until(5, 2, "", true).status, MGS_JOB_CANCELLED);
    EXPECT_TRUE(leftovers().empty());

    stop_early();
    mgs_job_options options{};
    snprintf(options.solution, sizeof options.solution, "out/x.npy");
    snprintf(options.status, sizeof options.status, "out/status.npy");
    uint64_t tag = 0;
    memcpy(&tag, scratch.read(journal_name).data() + 16, sizeof tag);
    mgs_checkpoint_forget(&options, tag + 2);
    EXPECT_EQ(leftovers().size(), 3U);
    mgs_checkpoint_forget(&options, tag);
    EXPECT_TRUE(leftovers().empty());
    EXPECT_EQ(scratch.read("out/x.npy"), "older");
}

TEST_F(Resume, TotalsAloneAreKeptBesideTheReport) {
    pose_wide(true);
    finish(1);
    const double inaccurate = reported("inaccurate");
    for (const std::string more : {"--solution= --status= --report=", "--solution= --status="}) {
        hook = [&](const call &seen) {
            if (seen.kind == CALL_READ && !seen.on_main_thread) {
                stopped = true;
                mgs_clock_sleep(0.01);
            }
            return 0;
        };
        const Outcome outcome = run(1, more);
        const bool writes = !contains(more, "report");
        EXPECT_EQ(outcome.status, MGS_STOPPED);
        EXPECT_TRUE(
            contains(outcome.err, writes ? "are saved" : "nothing was saved, since the job writes no file"))
            << outcome.err;
        EXPECT_EQ(leftovers().size(), writes ? 1U : 0U);
    }
    finish(2, "--solution= --status=");
    EXPECT_GT(reported("resumed"), 0);
    EXPECT_EQ(reported("inaccurate"), inaccurate);
}

TEST_F(Resume, TheLongestNameResumes) {
    pose_wide();
    const std::string name = "in/x.npy" + std::string(250, 'y');
    hook = [&](const call &seen) {
        stopped = stopped || (seen.kind == CALL_WRITE && !seen.on_main_thread);
        mgs_clock_sleep(stopped ? 0.005 : 0);
        return 0;
    };
    EXPECT_EQ(run(1, "-o " + name).status, MGS_STOPPED);
    EXPECT_EQ(run(1, "-o " + name).status, 0);
    EXPECT_GT(reported("resumed"), 0);
    EXPECT_TRUE(scratch.read(name) == expected_x);
}

using Passes = Resume;

TEST_F(Passes, EachSolvesTheBatchAndTheWarmUpIsNotCounted) {
    pose_wide(true);
    std::atomic<int64_t> read{0}, written{0};
    hook = [&](const call &seen) {
        read += seen.kind == CALL_READ && !seen.on_main_thread && seen.offset > 0 ? seen.bytes : 0;
        written += mgs_test::writes_solution(seen) ? seen.bytes : 0;
        return 0;
    };
    const Outcome outcome = finish(2, "--warmup --repeat 3");
    const int warm = std::stoi(outcome.out.substr(outcome.out.find("warm-up:") + 8));
    EXPECT_GT(warm, 0);
    EXPECT_EQ(read, 1200 * (3 * batch + warm));
    EXPECT_EQ(written, 1000 * 3 * batch);
    EXPECT_EQ(reported("count"), 3);
    EXPECT_LE(reported("fastest_seconds"), reported("seconds"));
    EXPECT_GE(reported("slowest_seconds"), reported("seconds"));

    finish(1, "--warmup");
    EXPECT_EQ(reported("systems"), batch);
}

TEST_F(Passes, AResumedOneIsNotAmongTheTimes) {
    pose_wide();
    const int64_t done = stop_early();
    finish(2, "--repeat 2");
    EXPECT_EQ(reported("resumed"), done);
    EXPECT_EQ(reported("count"), 1);
}

using Sensors = Resume;

TEST_F(Sensors, AHotGpuStopsTheJobAtACheckpoint) {
    pose_wide();
    after_writes(5, [] { fake_nvml_set_celsius(81); });
    const Outcome outcome = run(2, "--backend cuda --max-gpu-temperature 80");
    EXPECT_EQ(outcome.status, MGS_STOPPED);
    EXPECT_TRUE(contains(outcome.err, "temperature is 81 C, and max_gpu_temperature is 80")) << outcome.err;
    const int64_t done = saved();
    EXPECT_GT(done, 0);
    EXPECT_EQ(run(1, "--backend cuda --max-gpu-temperature 80").status, MGS_STOPPED);
    EXPECT_EQ(saved(), done);
    finish(1, "--backend cuda --max-gpu-temperature 81");
    EXPECT_EQ(reported("resumed"), done);
}

TEST_F(Sensors, ALimitThatCannotBeWatchedIsNotIgnored) {
    pose_wide();
    after_writes(5, [] { fake_nvml_set_celsius(-1); });
    EXPECT_EQ(run(1, "--backend cuda --max-gpu-temperature 80").status, MGS_FAILED);
    const Outcome outcome = run(1, "--backend cuda --max-gpu-temperature 80");
    EXPECT_EQ(outcome.status, MGS_INVALID);
    EXPECT_TRUE(contains(outcome.err, "Not Supported")) << outcome.err;
    finish(1, "--backend cuda");
    EXPECT_TRUE(std::isnan(reported("energy_joules")));

    mgs_sensor *sensor = nullptr;
    mgs_error error;
    EXPECT_EQ(mgs_sensor_open("unknown", &sensor, &error), MGS_FAILED);
}

TEST_F(Sensors, EachGpuCountsOnceTowardsTheEnergy) {
    pose(5, 25, 600);
    for (const int cards : {3, 1}) {
        ranks_share_a_gpu = cards == 1;
        fake_nvml_take_energy_readings();
        EXPECT_TRUE(
            contains(finish(3, "--backend cuda").out, "energy:   " + std::to_string(cards * 50) + " J"));
        EXPECT_EQ(reported("energy_joules"), cards * FAKE_NVML_JOULES_PER_READING);
        EXPECT_EQ(reported("systems_per_joule"), 12 / cards);
        EXPECT_EQ(fake_nvml_take_energy_readings(), 2 * cards);
        const std::string report = scratch.read("out/report.json");
        EXPECT_TRUE(contains(report.substr(report.find("\"rank\": 2")), "\"gpu_joules\": 50,")) << report;
    }
    EXPECT_FALSE(contains(finish(1, "--max-gpu-temperature 1").out, "energy"));
    EXPECT_TRUE(std::isnan(reported("systems_per_joule")));
}

} // namespace
