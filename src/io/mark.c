#include "io/mark.h"

#include "base/clock.h"
#include "base/hash.h"

#include <fcntl.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#define TICK_SECONDS 0.011 /* the kernel's clock for file times moves at least 100 times a second */

static int64_t nanoseconds(struct timespec time) {
    return (int64_t)((uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec);
}

mgs_file_mark mgs_mark_of(const struct stat *file) {
    return (mgs_file_mark){file->st_size, nanoseconds(file->st_mtim), nanoseconds(file->st_ctim),
                           file->st_ino};
}

/* A write in the same tick as the last one would leave the times as they are. Some file systems count whole
 * seconds. */
static void await_next_tick(struct timespec changed) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    const double age = difftime(now.tv_sec, changed.tv_sec) + 1e-9 * (double)(now.tv_nsec - changed.tv_nsec);
    const double tick = TICK_SECONDS + (changed.tv_nsec == 0);
    if (age > -TICK_SECONDS && age < tick)
        mgs_clock_sleep(tick - age);
}

/* The kernel grants a read lease only while there is no writer, and only to the file's owner. */
bool mgs_mark_may_have_writer(int fd) {
    fcntl(fd, F_SETSIG, SIGURG); /* a writer that comes meanwhile would otherwise end us with SIGIO */
    if (fcntl(fd, F_SETLEASE, F_RDLCK) != 0)
        return true;
    fcntl(fd, F_SETLEASE, F_UNLCK);
    return false;
}

/* A mapping writes to a dirty page without a trace, and a flush leaves none dirty. Some file systems set the
 * times in that flush, so there it comes first. A disk is spared it if the file has no writer. */
bool mgs_mark_take(int fd, mgs_file_mark *mark) {
    const mgs_file_system system = mgs_file_system_of(fd);
    if (system != MGS_FILE_SYSTEM_DISK)
        fdatasync(fd);
    struct stat file;
    if (fstat(fd, &file) != 0)
        return false;
    *mark = mgs_mark_of(&file);
    await_next_tick(file.st_ctim);
    mark->is_proof = system == MGS_FILE_SYSTEM_DISK && (!mgs_mark_may_have_writer(fd) || fdatasync(fd) == 0);
    return true;
}

bool mgs_mark_shows_write(const mgs_file_mark *before, const mgs_file_mark *now) {
    return before->bytes != now->bytes || before->modified_ns != now->modified_ns;
}

bool mgs_mark_is_same(const mgs_file_mark *one, const mgs_file_mark *other) {
    return !mgs_mark_shows_write(one, other) && one->changed_ns == other->changed_ns &&
           one->inode == other->inode;
}

bool mgs_mark_is_in_doubt(const mgs_file_mark *mark, int fd) {
    struct stat file;
    return fstat(fd, &file) != 0 || nanoseconds(file.st_ctim) != mark->changed_ns;
}

uint64_t mgs_mark_hash(const mgs_file_mark *mark) {
    const int64_t words[] = {mark->bytes, mark->modified_ns, mark->changed_ns, (int64_t)mark->inode};
    return mgs_hash(0, words, sizeof words) | 1;
}

uint64_t mgs_mark_proof(const mgs_file_mark *mark) {
    return mark->is_proof ? mgs_mark_hash(mark) : 0;
}
