#include "tests/resume/calls.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/vfs.h>

typedef struct watcher {
    int rank;
    bool on_main_thread;
    call_hook *hook;
} watcher;

static _Thread_local watcher current;

void calls_watch(int rank, call_hook *hook) {
    current = (watcher){rank, true, hook};
}

static bool fails(call seen) {
    const watcher mine = current;
    if (!mine.hook)
        return false;
    seen.rank = mine.rank;
    seen.on_main_thread = mine.on_main_thread;
    current.hook = NULL; /* the hook's own calls go straight through */
    const int cause = mine.hook(&seen);
    current = mine;
    if (cause)
        errno = cause;
    return cause != 0;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the names are the linker's */
void *__real_malloc(size_t bytes);
void *__real_calloc(size_t count, size_t bytes);
void *__real_realloc(void *old, size_t bytes);
void *__real_aligned_alloc(size_t alignment, size_t bytes);
void *__real_mmap64(void *at, size_t bytes, int protection, int flags, int fd, off_t offset);
int __real_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*body)(void *),
                          void *argument);
int __real_open64(const char *path, int flags, ...);
ssize_t __real_pread64(int fd, void *data, size_t bytes, off_t offset);
ssize_t __real_pwrite64(int fd, const void *data, size_t bytes, off_t offset);
int __real_fallocate64(int fd, int mode, off_t offset, off_t bytes);
int __real_fdatasync(int fd);
int __real_flock(int fd, int operation);
int __real_rename(const char *from, const char *to);
int __real_unlink(const char *path);
int __real_fstatfs64(int fd, struct statfs *system);

void *__wrap_malloc(size_t bytes) {
    return fails((call){CALL_ALLOCATE}) ? NULL : __real_malloc(bytes);
}

void *__wrap_calloc(size_t count, size_t bytes) {
    return fails((call){CALL_ALLOCATE}) ? NULL : __real_calloc(count, bytes);
}

void *__wrap_realloc(void *old, size_t bytes) {
    return fails((call){CALL_ALLOCATE}) ? NULL : __real_realloc(old, bytes);
}

void *__wrap_aligned_alloc(size_t alignment, size_t bytes) {
    return fails((call){CALL_ALLOCATE}) ? NULL : __real_aligned_alloc(alignment, bytes);
}

void *__wrap_mmap64(void *at, size_t bytes, int protection, int flags, int fd, off_t offset) {
    return fails((call){CALL_ALLOCATE}) ? MAP_FAILED
                                        : __real_mmap64(at, bytes, protection, flags, fd, offset);
}

typedef struct heir {
    watcher watcher;
    void *(*body)(void *);
    void *argument;
} heir;

static void *run_heir(void *argument) {
    const heir self = *(heir *)argument;
    free(argument);
    current = self.watcher;
    return self.body(self.argument);
}

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*body)(void *),
                          void *argument) {
    if (fails((call){CALL_THREAD}))
        return errno;
    heir *child = __real_malloc(sizeof *child);
    *child = (heir){{current.rank, false, current.hook}, body, argument};
    return __real_pthread_create(thread, attributes, run_heir, child);
}

int __wrap_open64(const char *path, int flags, ...) {
    va_list more;
    va_start(more, flags);
    const int mode = flags & O_CREAT ? va_arg(more, int) : 0;
    va_end(more);
    return fails((call){CALL_OPEN}) ? -1 : __real_open64(path, flags, mode);
}

ssize_t __wrap_pread64(int fd, void *data, size_t bytes, off_t offset) {
    return fails((call){CALL_READ, .fd = fd, .offset = offset, .bytes = (int64_t)bytes})
               ? -1
               : __real_pread64(fd, data, bytes, offset);
}

ssize_t __wrap_pwrite64(int fd, const void *data, size_t bytes, off_t offset) {
    return fails((call){CALL_WRITE, .fd = fd, .data = data, .offset = offset, .bytes = (int64_t)bytes})
               ? -1
               : __real_pwrite64(fd, data, bytes, offset);
}

int __wrap_fallocate64(int fd, int mode, off_t offset, off_t bytes) {
    return fails((call){CALL_RESERVE, .fd = fd}) ? -1 : __real_fallocate64(fd, mode, offset, bytes);
}

int __wrap_fsync(int fd) {
    return fails((call){CALL_FLUSH, .fd = fd}) ? -1 : 0;
}

int __wrap_fdatasync(int fd) {
    return (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY ? __real_fdatasync(fd) : __wrap_fsync(fd);
}

int __wrap_flock(int fd, int operation) {
    return fails((call){CALL_LOCK, .fd = fd}) ? -1 : __real_flock(fd, operation);
}

int __wrap_fstatfs64(int fd, struct statfs *system) {
    return fails((call){CALL_FILE_SYSTEM, .fd = fd}) ? -1 : __real_fstatfs64(fd, system);
}

int __wrap_rename(const char *from, const char *to) {
    return fails((call){CALL_RENAME}) ? -1 : __real_rename(from, to);
}

int __wrap_unlink(const char *path) {
    return fails((call){CALL_UNLINK}) ? -1 : __real_unlink(path);
}
/* NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming) */
