// Inputs that change and partial files that are damaged, between runs and during them.
#include "tests/resume/resume.hpp"

#include <fcntl.h>
#include <filesystem>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

extern "C" {
#include "base/clock.h"
#include "checkpoint/xxh3.h"
#include "io/watch.h"
}

namespace {

using mgs_test::contains;
using mgs_test::partial_file_name;

constexpr int header_bytes = 128;

// Flips a bit, and puts the file's modification time back.
void flip(const std::string &path, int64_t offset) {
    const int fd = open(path.c_str(), O_RDWR);
    struct stat before {};
    char byte = 0;
    ASSERT_TRUE(fstat(fd, &before) == 0 && pread(fd, &byte, 1, offset) == 1);
    byte ^= 1;
    const timespec times[] = {before.st_atim, before.st_mtim};
    ASSERT_TRUE(pwrite(fd, &byte, 1, offset) == 1 && futimens(fd, times) == 0);
    close(fd);
}

// A writable mapping whose first page is dirty, and whose descriptor is closed.
class Mapping {
  public:
    explicit Mapping(const char *path) {
        const int fd = open(path, O_RDWR);
        bytes_ = static_cast<volatile char *>(mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0));
        close(fd);
        (void)bytes_[0]; // after a read, tmpfs lets writes through without a fault
        flip_first_system();
        flip_first_system();
    }
    ~Mapping() {
        munmap(const_cast<char *>(bytes_), 4096);
    }
    Mapping(const Mapping &) = delete;
    Mapping &operator=(const Mapping &) = delete;

    void flip_first_system() {
        bytes_[header_bytes] ^= 1;
    }

  private:
    volatile char *bytes_;
};

// A file on tmpfs that has a name, or an empty path where there is no tmpfs.
class MemoryFile {
  public:
    explicit MemoryFile(const std::string &content) {
        const int fd = mkstemp(path.data());
        const bool usable = fd >= 0 && mgs_file_system_of(fd) == MGS_FILE_SYSTEM_MEMORY &&
                            write(fd, content.data(), content.size()) == static_cast<ssize_t>(content.size());
        close(fd);
        if (!usable) {
            unlink(path.c_str());
            path.clear();
        }
    }
    ~MemoryFile() {
        unlink(path.c_str());
    }
    MemoryFile(const MemoryFile &) = delete;
    MemoryFile &operator=(const MemoryFile &) = delete;

    std::string path = "/dev/shm/mgsolve-test-XXXXXX";
};

class Content : public mgs_test::Resume {
  protected:
    void expect_caught_in_mid_run(const std::function<void()> &change, const std::string &more = "") {
        after_writes(20, [&] {
            change();
            hurry = true;
        });
        hook = [&, slow = hook](const call &seen) { return hurry ? 0 : slow(seen); };
        const Outcome outcome = run(1, "--threads 1 " + more);
        hurry = false;
        EXPECT_EQ(outcome.status, MGS_FAILED);
        EXPECT_TRUE(contains(outcome.err, "A.npy' changed while it was being read")) << outcome.err;
        EXPECT_FALSE(contains(outcome.err, "resumes")) << outcome.err;
        EXPECT_EQ(scratch.read("out/x.npy"), "older");
    }

    // Finishes the job, and returns how much of A and b it read.
    int64_t finish_and_count_input() {
        struct stat a {
        }, b{};
        EXPECT_EQ(stat("in/A.npy", &a) | stat("in/b.npy", &b), 0);
        std::atomic<int64_t> bytes{0};
        hook = [&](const call &seen) {
            struct stat file {};
            if (seen.kind == CALL_READ && seen.offset > 0 && fstat(seen.fd, &file) == 0)
                bytes += file.st_ino == a.st_ino || file.st_ino == b.st_ino ? seen.bytes : 0;
            return 0;
        };
        finish(2);
        return bytes;
    }

    std::atomic<bool> hurry{false};
};

TEST(Xxh3, EveryInstructionSetGivesTheLibrarysValues) {
    std::string text(100003, ' ');
    for (size_t i = 0; i < text.size(); i++)
        text[i] = static_cast<char>(i * i >> 3);
    for (const mgs_isa isa : {MGS_ISA_PORTABLE, MGS_ISA_AVX2, MGS_ISA_AVX512}) {
        if (!mgs_cpu_supports(isa))
            continue;
        EXPECT_EQ(mgs_xxh3_for(isa)(text.data(), 0, 0), UINT64_C(0x2d06800538d394c2));
        EXPECT_EQ(mgs_xxh3_for(isa)(text.data() + 1, text.size() - 1, 7), UINT64_C(0x10662a138a40da09));
    }
}

TEST_F(Content, OneBitOfFinishedInputIsNoticedWhoeverSolvedIt) {
    pose_wide(true);
    for (const auto &[ranks, more] :
         {std::pair{1, ""},
          {3, "--schedule static"},
          {2, "--distribution scatter --ranks-per-leader 1 --schedule static"},
          {2, "--distribution scatter --ranks-per-leader 1 --backend cuda --chunk 100K"},
          {1, "--backend hybrid --gpu-ratio 0.5"}}) {
        SCOPED_TRACE(more);
        ASSERT_EQ(run_until(10, ranks, more).status, MGS_STOPPED);
        int64_t last = 0;
        rewrite_journal([&](mgs_journal &journal) {
            const mgs_range range = journal.done.range[journal.done.count - 1];
            last = range.first + range.count - 1;
        });
        for (const auto &[name, bytes] : {std::pair<std::string, int>{"in/A.npy", 200}, {"in/b.npy", 1000}}) {
            flip(name, header_bytes + (last + 1) * bytes - 1);
            expect_refused("", "'" + name + "' has changed");
            flip(name, header_bytes + (last + 1) * bytes - 1);
        }
        const int64_t done = saved();
        finish(3);
        EXPECT_EQ(reported("resumed"), done);
    }
}

// These chunks hold many blocks, and those of the GPU are filled and drained in several pieces.
TEST_F(Content, SoundWorkPassesHoweverItWasCut) {
    pose_wide(true);
    for (const auto &[ranks, more] :
         {std::pair{1, "--chunk auto"},
          {3, "--chunk 777K --checkpoint-interval 0"},
          {1, "--chunk 3333K --backend cuda"},
          {2, "--chunk 3333K --backend cuda --distribution scatter --ranks-per-leader 1"},
          {1, "--chunk 2M --backend hybrid --gpu-ratio 0.37"}}) {
        hook = [](const call &seen) { return seen.kind == CALL_RENAME ? EIO : 0; };
        ASSERT_EQ(run(ranks, more).status, MGS_FAILED);
        ASSERT_EQ(utimensat(AT_FDCWD, "in/A.npy", nullptr, 0), 0);
        finish(2);
        EXPECT_EQ(reported("resumed"), batch) << more;
    }
}

TEST_F(Content, AChangeThroughAMappingBetweenRunsIsNoticed) {
    pose_wide(true);
    Mapping mapping("in/A.npy");
    stop_early();
    mapping.flip_first_system();
    expect_refused("", "'in/A.npy' has changed");
}

TEST_F(Content, SystemsNotYetSolvedMayChange) {
    pose_wide(true);
    const int64_t in_last_system = header_bytes + 1000 * batch - 2;
    flip("in/b.npy", in_last_system);
    const int64_t done = stop_early();
    flip("in/b.npy", in_last_system);
    finish(1);
    EXPECT_EQ(reported("resumed"), done);
}

TEST_F(Content, OnlyAnInputThatMayHaveChangedIsReadAgain) {
    pose_wide(true);
    const int fd = open("in/A.npy", O_RDONLY);
    const bool times_are_proof = mgs_file_system_of(fd) == MGS_FILE_SYSTEM_DISK;
    const int64_t at_the_end = mgs_file_system_of(fd) == MGS_FILE_SYSTEM_MEMORY ? batch : 0;
    close(fd);
    int64_t done = stop_early();
    EXPECT_EQ(finish_and_count_input(), 1200 * (batch - (times_are_proof ? done : 0) + at_the_end));

    done = stop_early();
    std::filesystem::rename(scratch.write("in/copy", scratch.read("in/b.npy")), "in/b.npy");
    EXPECT_EQ(finish_and_count_input(), 1200 * (batch + at_the_end));
    EXPECT_EQ(reported("resumed"), done);
}

TEST_F(Content, AChangeInMidRunIsNoticedThoughTheTimeIsPutBack) {
    pose_wide(true);
    expect_caught_in_mid_run([] { flip("in/A.npy", header_bytes); });
    expect_refused("", "'in/A.npy' has changed");
}

TEST_F(Content, AChangeInMidRunThroughDirtyPagesIsNoticed) {
    pose_wide(true);
    Mapping mapping("in/A.npy");
    expect_caught_in_mid_run([&] { mapping.flip_first_system(); });
}

TEST_F(Content, TheSameOnTmpfsWhoseTimesDoNotShowIt) {
    pose_wide(true);
    const int fd = memfd_create("A", 0);
    const std::string path = "/proc/self/fd/" + std::to_string(fd), content = scratch.read("in/A.npy");
    ASSERT_EQ(write(fd, content.data(), content.size()), static_cast<ssize_t>(content.size()));
    std::filesystem::create_symlink(path, "in/memory_A.npy");
    Mapping mapping(path.c_str());
    expect_caught_in_mid_run([&] { mapping.flip_first_system(); },
                             "-A in/memory_A.npy --distribution scatter --ranks-per-leader 1");
    close(fd);
}

TEST_F(Content, TheSameThroughAMappingThatComesAndGoes) {
    pose_wide(true);
    const MemoryFile file(scratch.read("in/A.npy"));
    if (file.path.empty())
        GTEST_SKIP() << "no tmpfs";
    std::filesystem::create_symlink(file.path, "in/memory_A.npy");
    expect_caught_in_mid_run([&] { Mapping(file.path.c_str()).flip_first_system(); }, "-A in/memory_A.npy");
}

TEST(Watch, SuspectsOnlyWritersOfALargeFileOnTmpfs) {
    const MemoryFile file("");
    if (file.path.empty())
        GTEST_SKIP() << "no tmpfs";
    const char *path = file.path.c_str();
    ASSERT_EQ(truncate(path, MGS_LEAST_WATCHED_BYTES), 0);
    mgs_input input{};
    input.a.open = true;
    input.a.fd = open(path, O_RDONLY);
    ASSERT_TRUE(mgs_mark_take(input.a.fd, &input.a.mark));
    mgs_watch watch;
    mgs_watch_open(&watch, &input);
    close(open(path, O_RDONLY));
    if (!watch.is_blind) { // the user may have no inotify instance left
        EXPECT_FALSE(mgs_watch_suspects_writer(&watch, &input));
    }
    {
        const Mapping mapping(path);
        EXPECT_TRUE(mgs_watch_suspects_writer(&watch, &input));
    }
    EXPECT_TRUE(mgs_watch_suspects_writer(&watch, &input));
    mgs_watch_close(&watch);
    mgs_input_close(&input);
}

TEST_F(Content, AnInputThatIsOnlyTouchedInMidRunKeepsItsCheckpoint) {
    pose_wide(true);
    const int64_t done = stop_early();
    after_writes(5, [] { utimensat(AT_FDCWD, "in/A.npy", nullptr, 0); });
    EXPECT_TRUE(contains(run(1).err, "if it was only touched, try again"));
    finish(1);
    EXPECT_GE(reported("resumed"), done);
}

TEST_F(Content, AnInputThatIsReplacedInMidRunGetsANote) {
    pose_wide(true);
    std::atomic<bool> replaced{false};
    hook = [&](const call &seen) {
        if (mgs_test::writes_solution(seen) && !replaced.exchange(true))
            std::filesystem::rename(scratch.write("in/other", "other"), "in/A.npy");
        return 0;
    };
    EXPECT_TRUE(contains(finish(2).out, "'in/A.npy' was replaced or removed during the run"));
}

TEST_F(Content, DamagedSystemsAreSolvedAgainAndTheOthersAreNot) {
    pose_wide(true);
    for (const char *more : {"", "--distribution scatter --ranks-per-leader 1", "--backend cuda"}) {
        ASSERT_EQ(run_until(100, 1).status, MGS_STOPPED);
        const int64_t done = saved();
        std::string partial_file = scratch.read(partial_file_name);
        scratch.write(partial_file_name, partial_file.replace(300000, 40 << 10, 40 << 10, '\0'));
        EXPECT_TRUE(contains(finish(3, more).out, "x.npy.mgsolve.partial' is damaged"));
        EXPECT_LT(reported("resumed"), done - 40);
        EXPECT_GT(reported("resumed"), done - 600);
    }
    stop_early();
    flip("out/status.npy" MGS_PARTIAL_FILE_SUFFIX, header_bytes + 3);
    EXPECT_TRUE(contains(finish(1).out, "status.npy.mgsolve.partial' is damaged"));
}

TEST_F(Content, ARepairThatIsStoppedIsFinishedLater) {
    pose_wide();
    ASSERT_EQ(run_until(100, 1).status, MGS_STOPPED);
    std::string partial_file = scratch.read(partial_file_name);
    scratch.write(partial_file_name, partial_file.replace(header_bytes, 1000000, 1000000, '\0'));
    ASSERT_EQ(run_until(2, 1).status, MGS_STOPPED);
    EXPECT_TRUE(contains(finish(2).out, "is damaged"));
}

TEST_F(Content, ACopyOfTheInputIsUsedOnlyIfEveryByteIsTheSame) {
    pose_wide(true);
    for (const bool differs : {false, true}) {
        scratch.write("in/copy", scratch.read("in/A.npy"));
        if (differs)
            flip("in/copy", 77777);
        std::atomic<bool> swapped{false};
        hook = [&](const call &seen) { // rank 0 has opened the original by then
            if (seen.rank == 1 && seen.kind == CALL_OPEN && !swapped.exchange(true))
                std::filesystem::rename("in/copy", "in/A.npy");
            return 0;
        };
        const Outcome outcome = run(2, "--distribution direct --schedule static");
        EXPECT_EQ(outcome.status, differs ? MGS_INVALID : MGS_OK);
        EXPECT_EQ(contains(outcome.err, "A.npy' is not the file that rank 0 sees"), differs) << outcome.err;
        expect_finished();
    }
}

} // namespace
