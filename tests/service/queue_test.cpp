// The order in which the service finds its jobs, and how often it lists the queue for that.
#include "tests/support/environment.hpp"

#include <dirent.h>
#include <unistd.h>

extern "C" {
#include "service/spool.h"
}

namespace {
int listings;
}

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the names are the linker's
extern "C" int __real_scandirat64(int fd, const char *path, dirent ***entries, void *filter, void *order);
extern "C" int __wrap_scandirat64(int fd, const char *path, dirent ***entries, void *filter, void *order) {
    listings++;
    return __real_scandirat64(fd, path, entries, filter, order);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

TEST(Queue, ALongOneIsListedOnlyAtItsStartAndItsGaps) {
    const mgs_test::Scratch scratch;
    mgs_spool spool;
    mgs_error error;
    ASSERT_OK(mgs_spool_open(&spool, (scratch.folder() + "/spool").c_str(), true, &error));
    std::vector<int64_t> queued, found;
    for (int64_t id = 3; id < 500; id += id == 100 ? 50 : 1) {
        scratch.write("spool/queue/" + std::to_string(id), "");
        queued.push_back(id);
    }

    listings = 0;
    for (int64_t id = 0; found.size() < queued.size();) {
        ASSERT_OK(mgs_spool_next(&spool, id, &id, &error));
        found.push_back(id);
        ASSERT_EQ(unlinkat(spool.top.fd, ("queue/" + std::to_string(id)).c_str(), 0), 0);
    }
    EXPECT_EQ(found, queued);
    EXPECT_EQ(listings, 4);
    mgs_spool_close(&spool);
}
