#include "base/file.h"

#include "base/array_path.h"
#include "base/clock.h"
#include "base/hash.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <linux/limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#define LOCK_PATIENCE_SECONDS 1.5 /* mpirun leaves a job's ranks one second */
#define LOCK_RETRY_SECONDS 0.01

enum { LONGEST_STEM = 200 }; /* of a claimed file's name, which may have 255 bytes in all */

mgs_code mgs_file_read_at(int fd, const char *path, void *data, int64_t bytes, int64_t offset,
                          mgs_error *error) {
    for (int64_t done = 0; done < bytes;) {
        ssize_t got = pread(fd, (char *)data + done, (size_t)(bytes - done), offset + done);
        if (got == 0)
            return mgs_error_set(error, MGS_FAILED, "'%s' was cut short while it was being read", path);
        if (got < 0 && errno != EINTR)
            return mgs_error_errno(error, MGS_FAILED, errno, "cannot read '%s'", path);
        done += mgs_max(got, 0);
    }
    return MGS_OK;
}

mgs_code mgs_file_write_at(int fd, const char *path, const void *data, int64_t bytes, int64_t offset,
                           mgs_error *error) {
    for (int64_t done = 0; done < bytes;) {
        ssize_t put = pwrite(fd, (const char *)data + done, (size_t)(bytes - done), offset + done);
        if (put < 0 && errno != EINTR)
            return mgs_error_errno(error, MGS_FAILED, errno, "cannot write '%s'", path);
        done += mgs_max(put, 0);
    }
    return MGS_OK;
}

mgs_code mgs_file_load(const char *path, int64_t limit, mgs_bytes *content, mgs_error *error) {
    FILE *file = fopen(path, "rbe");
    if (!file)
        return mgs_error_errno(error, MGS_INVALID, errno, "cannot open '%s'", path);
    char *data = malloc((size_t)limit + 1); /* only the pages read into are ever touched */
    int64_t size = data ? (int64_t)fread(data, 1, (size_t)limit + 1, file) : 0;
    mgs_code code = MGS_OK;
    if (!data)
        code = mgs_error_memory(error, path);
    else if (ferror(file))
        code = mgs_error_errno(error, MGS_INVALID, errno, "cannot read '%s'", path);
    else if (size > limit)
        code = mgs_error_set(error, MGS_INVALID, "'%s' is over the limit of %" PRId64 " bytes", path, limit);
    fclose(file);
    if (code != MGS_OK) {
        free(data);
        return code;
    }
    data[size] = '\0';
    *content = (mgs_bytes){data, size};
    return MGS_OK;
}

// NOLINTNEXTLINE(misc-no-recursion): once for each link of a chain, which the kernel bounds
mgs_code mgs_file_resolve(const char *path, char resolved[MGS_PATH_BYTES], mgs_error *error) {
    if (realpath(path, resolved))
        return MGS_OK;
    if (errno != ENOENT)
        return mgs_error_errno(error, MGS_INVALID, errno, "cannot use '%s'", path);
    char copy[MGS_PATH_BYTES], folder[MGS_PATH_BYTES];
    snprintf(copy, sizeof copy, "%s", path);
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    if (!*name || !realpath(dirname(copy), folder))
        return mgs_error_set(error, MGS_INVALID, "cannot write '%s': its folder does not exist", path);

    /* A link to a file that is yet to be made leads there too. A loop of links was refused above. */
    char link[MGS_PATH_BYTES] = "";
    const bool is_link = readlink(path, link, sizeof link - 1) > 0;
    if (snprintf(is_link ? copy : resolved, MGS_PATH_BYTES, "%s/%s", link[0] == '/' ? "" : folder,
                 is_link ? link : name) >= MGS_PATH_BYTES)
        return mgs_error_errno(error, MGS_INVALID, ENAMETOOLONG, "cannot write '%s'", path);
    return is_link ? mgs_file_resolve(copy, resolved, error) : MGS_OK;
}

mgs_code mgs_file_random_tag(uint64_t *tag, mgs_error *error) {
    if (getrandom(tag, sizeof *tag, 0) < 0)
        return mgs_error_errno(error, MGS_FAILED, errno, "cannot get a random number");
    *tag |= 1;
    return MGS_OK;
}

mgs_file_system mgs_file_system_of(int fd) {
    enum { XFS = 0x58465342, ZFS = 0x2fc12fc1 }; /* not in every linux/magic.h */
    struct statfs system;
    switch (fstatfs(fd, &system) == 0 ? (uint32_t)system.f_type : 0) {
    case EXT4_SUPER_MAGIC:
    case BTRFS_SUPER_MAGIC:
    case XFS:
        return MGS_FILE_SYSTEM_DISK;
    case TMPFS_MAGIC:
        return MGS_FILE_SYSTEM_MEMORY;
    case OVERLAYFS_SUPER_MAGIC:
    case ZFS:
        return MGS_FILE_SYSTEM_LOCAL;
    default:
        return MGS_FILE_SYSTEM_OTHER;
    }
}

bool mgs_file_merges_pages(int fd) {
    enum { LUSTRE = 0x0bd00bd0, GPFS = 0x47504653 };
    struct statfs system;
    return mgs_file_system_of(fd) != MGS_FILE_SYSTEM_OTHER ||
           (fstatfs(fd, &system) == 0 && (system.f_type == LUSTRE || system.f_type == GPFS));
}

static mgs_code aim(mgs_partial_file *file, const char *path, mgs_error *error) {
    file->open = file->kept = false;
    file->found_bytes = 0;
    snprintf(file->path, sizeof file->path, "%s", path);
    MGS_TRY(mgs_file_resolve(path, file->target, error));
    struct stat older;
    if (stat(file->target, &older) != 0)
        return MGS_OK;
    if (!S_ISREG(older.st_mode))
        return mgs_error_set(error, MGS_INVALID, "cannot write '%s': it is a folder or a device, not a file",
                             path);
    if (access(file->target, W_OK) != 0)
        return mgs_error_errno(error, MGS_INVALID, errno, "cannot write '%s'", path);
    return MGS_OK;
}

static int folder_length(const mgs_partial_file *file) {
    return (int)(strrchr(file->target, '/') - file->target) + 1;
}

static mgs_code open_temporary(mgs_partial_file *file, bool may_exist, mgs_error *error) {
    const mode_t mode = access(file->target, F_OK) == 0 ? 0600 : 0666; /* until it inherits one */
    const int flags = O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC;
    file->fd = open(file->temporary, flags | O_EXCL, mode);
    file->created = file->fd >= 0;
    if (!file->created && errno == EEXIST && may_exist)
        file->fd = open(file->temporary, flags, mode);
    if (file->fd < 0) {
        const int cause = errno;
        const mgs_code code = cause == ENOSPC || cause == EDQUOT ? MGS_FAILED : MGS_INVALID;
        struct stat obstacle;
        return mgs_error_errno(error, code, cause, "cannot write '%s'",
                               lstat(file->temporary, &obstacle) == 0 ? file->temporary : file->path);
    }
    return MGS_OK;
}

/* Where a file has an access list, its mode's group bits only limit that list. */
static void inherit_access_list(const mgs_partial_file *file) {
    static const char name[] = "system.posix_acl_access";
    char list[XATTR_SIZE_MAX];
    const ssize_t bytes = getxattr(file->target, name, list, sizeof list);
    if (bytes > 0)
        fsetxattr(file->fd, name, list, (size_t)bytes, 0);
    else
        fremovexattr(file->fd, name);
}

/* The partial file is open to those who can open the file that it replaces. If it cannot have that file's
 * group, its own group gets no more than everybody has. */
static void inherit_access(const mgs_partial_file *file) {
    struct stat older;
    if (stat(file->target, &older) != 0)
        return;
    mode_t mode = older.st_mode & 0777;
    if (fchown(file->fd, (uid_t)-1, older.st_gid) == 0)
        inherit_access_list(file);
    else
        mode &= 0707 | (mode & 07) << 3;
    fchmod(file->fd, mode);
}

mgs_code mgs_partial_file_open(mgs_partial_file *file, const char *path, mgs_error *error) {
    MGS_TRY(aim(file, path, error));
    /* Random, because process numbers repeat across the hosts of a shared file system. */
    uint64_t tag = 0;
    MGS_TRY(mgs_file_random_tag(&tag, error));
    if (snprintf(file->temporary, sizeof file->temporary, "%.*smgsolve-%016" PRIx64 ".partial",
                 folder_length(file), file->target, tag) >= MGS_PATH_BYTES)
        return mgs_error_errno(error, MGS_INVALID, ENAMETOOLONG, "cannot write '%s'", path);
    MGS_TRY(open_temporary(file, false, error));
    inherit_access(file);
    file->open = true;
    return MGS_OK;
}

/* Whether the open file is still the one of that name. */
static bool holds_its_name(const mgs_partial_file *file, struct stat *held) {
    struct stat named;
    return fstat(file->fd, held) == 0 && lstat(file->temporary, &named) == 0 &&
           held->st_dev == named.st_dev && held->st_ino == named.st_ino;
}

mgs_code mgs_partial_file_refuse_rival(const char *path, mgs_error *error) {
    return mgs_error_set(error, MGS_INVALID,
                         "another job is writing '%s'; wait for it to end, or choose another name", path);
}

/* A file system without locks does not stop a job. There, the job that came first notices at its next
 * checkpoint that another has taken the partial file. */
static mgs_code lock_temporary(mgs_partial_file *file, mgs_error *error) {
    const double deadline = mgs_clock_now() + LOCK_PATIENCE_SECONDS;
    struct stat held;
    for (;;) {
        MGS_TRY(open_temporary(file, true, error));
        if ((flock(file->fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) && holds_its_name(file, &held))
            break;
        close(file->fd);
        if (mgs_clock_now() > deadline)
            return mgs_partial_file_refuse_rival(file->path, error);
        mgs_clock_sleep(LOCK_RETRY_SECONDS);
    }
    if (!S_ISREG(held.st_mode)) {
        close(file->fd);
        return mgs_error_set(error, MGS_INVALID, "cannot write '%s': it is not a file", file->temporary);
    }
    file->open = true;
    file->found_bytes = held.st_size;
    file->kept = held.st_size > 0;
    inherit_access(file);
    return MGS_OK;
}

static mgs_code name_after(mgs_partial_file *file, const char *path, const char *suffix, mgs_error *error) {
    const mgs_array_path place = mgs_array_path_of_output(path);
    MGS_TRY(aim(file, place.file, error));
    snprintf(file->path, sizeof file->path, "%s", path);
    char array[20] = "";
    if (place.name[0])
        snprintf(array, sizeof array, ".%016" PRIx64, mgs_hash(0, place.name, (int64_t)strlen(place.name)));
    const char *name = file->target + folder_length(file);
    const int64_t length = (int64_t)strlen(name);
    char stand_in[20];
    snprintf(stand_in, sizeof stand_in, "%016" PRIx64, mgs_hash(0, name, length));
    if (snprintf(file->temporary, sizeof file->temporary, "%.*s%s%s%s", folder_length(file), file->target,
                 length > LONGEST_STEM ? stand_in : name, array, suffix) >= MGS_PATH_BYTES)
        return mgs_error_errno(error, MGS_INVALID, ENAMETOOLONG, "cannot write '%s'", path);
    return MGS_OK;
}

mgs_code mgs_partial_file_claim(mgs_partial_file *file, const char *path, const char *suffix,
                                mgs_error *error) {
    MGS_TRY(name_after(file, path, suffix, error));
    return lock_temporary(file, error);
}

int mgs_partial_file_peek(const char *path, const char *suffix) {
    mgs_partial_file file;
    mgs_error ignored; /* the claim will say it */
    return name_after(&file, path, suffix, &ignored) == MGS_OK
               ? open(file.temporary, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)
               : -1;
}

mgs_code mgs_partial_file_check_held(const mgs_partial_file *file, mgs_error *error) {
    struct stat held;
    if (holds_its_name(file, &held))
        return MGS_OK;
    return mgs_error_set(error, MGS_FAILED, "cannot write '%s': '%s' was removed or replaced meanwhile",
                         file->path, file->temporary);
}

mgs_code mgs_partial_file_renew(mgs_partial_file *file, mgs_error *error) {
    if (file->created && file->found_bytes == 0)
        return MGS_OK;
    file->kept = false;
    mgs_partial_file_discard(file);
    MGS_TRY(lock_temporary(file, error));
    if (file->created && file->found_bytes == 0)
        return MGS_OK;
    file->kept = true; /* it is not this job's */
    return mgs_error_set(error, MGS_INVALID, "cannot replace '%s'", file->temporary);
}

mgs_code mgs_partial_file_flush(mgs_partial_file *file, mgs_error *error) {
    if (fdatasync(file->fd) != 0)
        return mgs_error_errno(error, MGS_FAILED, errno, "cannot write '%s'", file->path);
    return MGS_OK;
}

mgs_code mgs_partial_file_open_stream(mgs_partial_file *file, FILE **stream, mgs_error *error) {
    *stream = fopen(file->temporary, "r+e");
    return *stream ? MGS_OK : mgs_error_errno(error, MGS_FAILED, errno, "cannot write '%s'", file->path);
}

mgs_code mgs_partial_file_close_stream(mgs_partial_file *file, FILE *stream, mgs_error *error) {
    const bool failed = ferror(stream);
    if (fclose(stream) != 0 || failed)
        return mgs_error_errno(error, MGS_FAILED, errno, "cannot write '%s'", file->path);
    return mgs_partial_file_flush(file, error);
}

/* Here and in discarding, the name goes before the lock does. */
mgs_code mgs_partial_file_publish(mgs_partial_file *file, mgs_error *error) {
    MGS_TRY(mgs_partial_file_check_held(file, error));
    inherit_access(file); /* it may have changed since the partial file was opened */
    if (rename(file->temporary, file->target) != 0)
        return mgs_error_errno(error, MGS_FAILED, errno, "cannot write '%s'", file->path);
    file->open = false;
    close(file->fd);
    return MGS_OK;
}

void mgs_partial_file_flush_name(const mgs_partial_file *file) {
    char folder[MGS_PATH_BYTES];
    snprintf(folder, sizeof folder, "%.*s", folder_length(file), file->target);
    const int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return;
    fsync(fd);
    close(fd);
}

void mgs_partial_file_discard(mgs_partial_file *file) {
    if (!file->open)
        return;
    struct stat held;
    if (!file->kept && holds_its_name(file, &held))
        unlink(file->temporary);
    file->open = false;
    close(file->fd);
}

mgs_code mgs_file_save(const char *path, const void *data, int64_t bytes, mgs_error *error) {
    mgs_partial_file file;
    MGS_TRY(mgs_partial_file_open(&file, path, error));
    mgs_code code = mgs_file_write_at(file.fd, path, data, bytes, 0, error);
    if (code == MGS_OK)
        code = mgs_partial_file_flush(&file, error);
    if (code == MGS_OK)
        code = mgs_partial_file_publish(&file, error);
    mgs_partial_file_discard(&file);
    return code;
}
