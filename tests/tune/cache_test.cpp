// The kernel cache, mostly as the tuner uses it.
#include "tests/tune/rig.hpp"

#include <fstream>
#include <thread>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

extern "C" {
#include "tune/cache.h"
}

using mgs_test::contains;
namespace fs = std::filesystem;

// As on Lustre and NFS, where mkdir of a folder that exists need not say EEXIST. Linked with --wrap=mkdir.
static int existing_folder_error = EEXIST;
extern "C" int __wrap_mkdir(const char *path, mode_t mode) {
    if (!fs::exists(path))
        return mkdirat(AT_FDCWD, path, mode);
    errno = existing_folder_error;
    return -1;
}

namespace {

constexpr uid_t nobody = 65534;

using Cache = mgs_test::TunerRig;

TEST_F(Cache, AnotherGpuDriverOrProblemIsAMissAndLosesNothing) {
    void (*const changes[])(TunerRig &) = {
        [](TunerRig &rig) { rig.fake.gpus[0].name = "Fake H100"; },
        [](TunerRig &rig) { rig.fake.gpus[0].architecture = 100; },
        [](TunerRig &rig) { rig.fake.version += 10; },
        [](TunerRig &rig) { rig.request.problem.n++; },
        [](TunerRig &rig) { rig.request.problem.nrhs++; },
        [](TunerRig &rig) { rig.request.problem.dtype = MGS_COMPLEX64; },
        [](TunerRig &rig) { rig.request.problem.layout = MGS_COLUMN_MAJOR; }};
    const mgs_problem problem = request.problem;
    choose(MGS_TUNE_FORCE);
    for (const auto change : changes) {
        change(*this);
        EXPECT_EQ(choose(MGS_TUNE_AUTO), "general");
        EXPECT_FALSE(contains(choose(MGS_TUNE_FORCE), "error"));
        fake_driver_reset();
        request.problem = problem;
        EXPECT_EQ(choose(MGS_TUNE_AUTO), names[second]);
    }
}

TEST_F(Cache, EveryChangedByteAndEveryOtherLengthIsAMiss) {
    choose(MGS_TUNE_FORCE);
    const std::string name = fs::relative(cache_files(".tuned").at(0), scratch.folder());
    const std::string entry = scratch.read(name);
    for (const char *part : {"format 1", "release ", "arithmetic 2", "toolkit "})
        EXPECT_PRED2(contains, entry, part);
    for (size_t i = 0; i < entry.size(); i++) {
        std::string changed = entry;
        changed[i] ^= 1;
        for (const std::string &damaged : {changed, entry.substr(0, i)}) {
            scratch.write(name, damaged);
            ASSERT_EQ(choose(MGS_TUNE_AUTO), "general") << "byte " << i;
        }
    }
    scratch.write(name, entry + '\0');
    EXPECT_EQ(choose(MGS_TUNE_AUTO), "general");
    scratch.write(name, entry);
    EXPECT_EQ(choose(MGS_TUNE_AUTO), names[second]);
}

TEST_F(Cache, DamagedEntriesAreMadeAgain) {
    choose(MGS_TUNE_FORCE);
    const int all = compilations.exchange(0);
    for (const auto &file : cache_files())
        std::ofstream(file) << "junk";
    request.threads = 1;
    EXPECT_EQ(choose(MGS_TUNE_AUTO, MGS_TUNING_LEVEL_TUNE), names[second]);
    EXPECT_TRUE(compilations >= 2 && compilations <= all);
    EXPECT_EQ(choose(MGS_TUNE_AUTO), names[second]);
    EXPECT_TRUE(notes.empty());
}

TEST_F(Cache, OtherSourceIsAMiss) {
    mgs_cache cache;
    const mgs_gpu_info gpu{};
    mgs_cache_init(&cache, folder.c_str(), &gpu);
    char text[] = "kernel";
    mgs_bytes content{text, sizeof text};
    mgs_cache_key key{"code", {}, mgs_cache_hash(0, "one source", 10)};
    mgs_error error;
    ASSERT_OK(mgs_cache_store(&cache, &key, &content, &error));
    ASSERT_TRUE(mgs_cache_load(&cache, &key, &content));
    EXPECT_STREQ(static_cast<char *>(content.data), "kernel");
    free(content.data);
    key.source = mgs_cache_hash(0, "one sourcf", 10);
    EXPECT_FALSE(mgs_cache_load(&cache, &key, &content));
}

TEST_F(Cache, AnEntryThatTheDriverRejectsOrThatIsNoFileIsAMiss) {
    choose(MGS_TUNE_FORCE);
    fake.rejects_fake_images = true;
    EXPECT_EQ(choose(MGS_TUNE_AUTO), "general");
    fake.rejects_fake_images = false;
    const fs::path entry = cache_files(".tuned").at(0);
    fs::remove(entry);
    ASSERT_EQ(mkfifo(entry.c_str(), 0600), 0);
    EXPECT_EQ(choose(MGS_TUNE_AUTO), "general");
}

TEST_F(Cache, AFolderThatCannotBeMadeIsOneNote) {
    folder = scratch.write("file", "") + "/cache";
    request.cache_dir = folder.c_str();
    EXPECT_EQ(choose(MGS_TUNE_FORCE), names[second]);
    ASSERT_EQ(notes.size(), 1U);
    EXPECT_PRED2(contains, notes[0], scratch.path("file") + "': Not a directory");
}

TEST_F(Cache, AReadOnlyOneStillServes) {
    choose(MGS_TUNE_FORCE);
    const size_t files = cache_files().size();
    fs::permissions(scratch.folder(), fs::perms(0755));
    fs::permissions(folder, fs::perms(0555));
    const bool root = geteuid() == 0; // whom permissions do not stop
    if (root && seteuid(nobody) != 0)
        GTEST_SKIP() << "root cannot give up its rights here";
    EXPECT_EQ(choose(MGS_TUNE_AUTO), names[second]);
    EXPECT_TRUE(notes.empty());
    EXPECT_EQ(choose(MGS_TUNE_OFF), names[first]);
    ASSERT_TRUE(!root || seteuid(0) == 0);
    fs::permissions(folder, fs::perms(0755));
    ASSERT_EQ(notes.size(), 1U);
    EXPECT_PRED2(contains, notes[0], "cannot be written");
    EXPECT_EQ(cache_files().size(), files);
}

TEST_F(Cache, JobsThatWriteAtOnceLoseNoEntryAndReadNoHalfOfOne) {
    const char *const models[] = {"Fake A", "Fake A", "Fake A", "Fake B", "Fake C"};
    std::vector<std::thread> jobs;
    for (const char *model : models)
        jobs.emplace_back([this, model] {
            fake_driver_reset();
            fake_driver()->gpus[0].name = model;
            for (int round = 0; round < 8; round++) {
                EXPECT_EQ(choose(MGS_TUNE_FORCE), names[second]);
                EXPECT_EQ(choose(MGS_TUNE_AUTO), names[second]);
            }
        });
    for (std::thread &job : jobs)
        job.join();
    EXPECT_EQ(cache_files(".tuned").size(), 3U);
    EXPECT_TRUE(cache_files(".partial").empty());
    EXPECT_TRUE(notes.empty()) << notes[0];
}

TEST_F(Cache, WhatMkdirSaysOfAnExistingAncestorDoesNotMatter) {
    for (const int cause : {EACCES, EPERM, EROFS}) {
        fs::remove_all(folder);
        existing_folder_error = cause;
        choose(MGS_TUNE_OFF);
        existing_folder_error = EEXIST;
        ASSERT_TRUE(notes.empty()) << notes[0];
        EXPECT_EQ(cache_files(".default").size(), 1U);
    }
}

TEST_F(Cache, OverItsLimitItDropsTheEntriesUsedLongestAgoAndNoOtherFile) {
    const auto age = [](const fs::path &file, int hours) {
        fs::last_write_time(file, fs::file_time_type::clock::now() - std::chrono::hours(hours));
    };
    const auto add_half_the_limit = [&](const char *name, int hours) {
        fs::path file = fs::path(folder) / name;
        std::ofstream(file).close();
        fs::resize_file(file, MGS_CACHE_LIMIT_BYTES / 2); // a hole, which takes no room
        age(file, hours);
        return file;
    };
    choose(MGS_TUNE_OFF);
    const fs::path used = cache_files(".default").at(0), unused = cache_files(".code").at(0);
    age(used, 9);
    age(unused, 9);
    const fs::path users = add_half_the_limit("source-0123456789abcdef.code", 10);
    const fs::path older = add_half_the_limit("float32-n4-nrhs1-row-0123456789abcdef.tuned", 2);
    const fs::path newer = add_half_the_limit("any-0123456789abcdef.code", 1);
    EXPECT_EQ(choose(MGS_TUNE_AUTO), names[first]);

    request.problem.n++;
    choose(MGS_TUNE_OFF);
    EXPECT_FALSE(fs::exists(unused) || fs::exists(older));
    EXPECT_TRUE(fs::exists(used) && fs::exists(newer) && fs::exists(users));
    EXPECT_EQ(cache_files(".default").size(), 2U);
}

class DefaultCache : public Cache {
  protected:
    DefaultCache() {
        setenv("XDG_CACHE_HOME", scratch.path("caches").c_str(), 1);
        folder = scratch.path("caches/mgsolve");
        request.cache_dir = "";
    }
    ~DefaultCache() override {
        unsetenv("XDG_CACHE_HOME");
        umask(mask);
    }
    mode_t mask = umask(0);
};

TEST_F(DefaultCache, IsClosedToOthersWhileANamedOneFollowsTheUmask) {
    choose(MGS_TUNE_OFF);
    EXPECT_EQ(fs::status(folder).permissions(), fs::perms(0700));
    EXPECT_EQ(choose(MGS_TUNE_AUTO), names[first]);

    fs::permissions(folder, fs::perms(0775));
    EXPECT_EQ(choose(MGS_TUNE_AUTO), "general");
    choose(MGS_TUNE_OFF);
    EXPECT_EQ(fs::status(folder).permissions(), fs::perms(0700));

    folder = scratch.path("shared");
    request.cache_dir = folder.c_str();
    umask(002);
    choose(MGS_TUNE_OFF);
    EXPECT_EQ(fs::status(folder).permissions(), fs::perms(0775));
    EXPECT_EQ(fs::status(cache_files().at(0)).permissions(), fs::perms(0664));
}

TEST_F(DefaultCache, TakesNothingOfAnotherUsersUnlessItIsNamed) {
    choose(MGS_TUNE_OFF);
    const fs::path entry = cache_files(".default").at(0);
    if (geteuid() != 0 || chown(entry.c_str(), nobody, -1) != 0)
        GTEST_SKIP() << "only root can give a file away";
    EXPECT_EQ(choose(MGS_TUNE_AUTO), "general");

    ASSERT_EQ(chown(folder.c_str(), nobody, -1), 0);
    EXPECT_EQ(choose(MGS_TUNE_FORCE), names[second]);
    EXPECT_TRUE(cache_files(".tuned").empty());
    ASSERT_EQ(notes.size(), 1U);
    EXPECT_PRED2(contains, notes[0], "belongs to another user");

    request.cache_dir = folder.c_str();
    EXPECT_EQ(choose(MGS_TUNE_AUTO), names[first]);
}

TEST(CacheDeathTest, TheDefaultFolderFollowsXdgAndThenHome) {
    const auto print_folders = [] {
        for (const char *caches : {"/caches", "relative"}) {
            setenv("HOME", "/home/user", 1);
            setenv("XDG_CACHE_HOME", caches, 1);
            mgs_cache cache;
            const mgs_gpu_info gpu{};
            mgs_cache_init(&cache, "", &gpu);
            fprintf(stderr, "%s ", cache.folder);
        }
        _exit(0);
    };
    EXPECT_EXIT(print_folders(), testing::ExitedWithCode(0), "/caches/mgsolve /home/user/.cache/mgsolve ");
}

} // namespace
