#include "service/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#define LARGEST_FILE_BYTES (4 * MGS_MIB)
#define PARTIAL_FILE_PREFIX "mgsolve-draft-"

static mgs_code fail(const mgs_folder *folder, const char *verb, const char *name, mgs_error *error) {
    return mgs_error_errno(error, MGS_FAILED, errno, "cannot %s '%s/%s'", verb, folder->path, name);
}

static mgs_code check_private(const mgs_folder *folder, mgs_error *error) {
    struct stat info;
    if (fstat(folder->fd, &info) != 0)
        return fail(folder, "read", ".", error);
    if (info.st_uid != geteuid())
        return mgs_error_set(error, MGS_INVALID, "'%s' belongs to another user; a spool must be your own",
                             folder->path);
    if (info.st_mode & (S_IWGRP | S_IWOTH))
        return mgs_error_set(error, MGS_INVALID,
                             "others can write to '%s', and so could run jobs in your name; make it private "
                             "with chmod 700",
                             folder->path);
    return MGS_OK;
}

mgs_code mgs_folder_open(mgs_folder *folder, const mgs_folder *parent, const char *name, bool create,
                         mgs_error *error) {
    const int base = parent ? parent->fd : AT_FDCWD;
    folder->fd = -1;
    if (snprintf(folder->path, sizeof folder->path, "%s%s%s", parent ? parent->path : "", parent ? "/" : "",
                 name) >= MGS_PATH_BYTES)
        return mgs_error_errno(error, MGS_INVALID, ENAMETOOLONG, "cannot use '%s'", name);
    if (create && mkdirat(base, name, 0700) != 0 && errno != EEXIST)
        return mgs_error_errno(error, parent ? MGS_FAILED : MGS_INVALID, errno, "cannot make the folder '%s'",
                               folder->path);
    folder->fd = openat(base, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder->fd < 0)
        return mgs_error_errno(error, parent ? MGS_FAILED : MGS_INVALID, errno, "cannot open the folder '%s'",
                               folder->path);
    const mgs_code code = check_private(folder, error);
    if (code != MGS_OK)
        mgs_folder_close(folder);
    return code;
}

void mgs_folder_close(mgs_folder *folder) {
    if (folder->fd >= 0)
        close(folder->fd);
    folder->fd = -1;
}

bool mgs_folder_has(const mgs_folder *folder, const char *name) {
    return faccessat(folder->fd, name, F_OK, 0) == 0;
}

mgs_code mgs_folder_open_file(const mgs_folder *folder, const char *name, int flags, int *fd,
                              mgs_error *error) {
    *fd = openat(folder->fd, name, flags | O_CLOEXEC, 0600);
    return *fd < 0 ? fail(folder, flags & O_CREAT ? "write" : "read", name, error) : MGS_OK;
}

static mgs_code load_open_file(int fd, const char *name, mgs_bytes *content, mgs_error *error) {
    struct stat info;
    if (fstat(fd, &info) != 0 || info.st_size > LARGEST_FILE_BYTES)
        return mgs_error_set(error, MGS_FAILED, "'%s' is damaged", name);
    *content = (mgs_bytes){calloc((size_t)info.st_size + 1, 1), info.st_size};
    return content->data ? mgs_file_read_at(fd, name, content->data, content->size, 0, error)
                         : mgs_error_memory(error, name);
}

mgs_code mgs_folder_load(const mgs_folder *folder, const char *name, mgs_bytes *content, mgs_error *error) {
    int fd = -1;
    *content = (mgs_bytes){0};
    MGS_TRY(mgs_folder_open_file(folder, name, O_RDONLY, &fd, error));
    const mgs_code code = load_open_file(fd, name, content, error);
    close(fd);
    if (code != MGS_OK) {
        free(content->data);
        *content = (mgs_bytes){0};
        mgs_error_prefix(error, "in '%s'", folder->path);
    }
    return code;
}

mgs_code mgs_folder_save(const mgs_folder *folder, const char *name, const void *data, int64_t bytes,
                         bool durable, mgs_error *error) {
    uint64_t tag = 0;
    if (getrandom(&tag, sizeof tag, 0) < 0)
        return fail(folder, "write", name, error);
    char temporary[32];
    snprintf(temporary, sizeof temporary, PARTIAL_FILE_PREFIX "%016" PRIx64, tag);
    int fd = -1;
    MGS_TRY(mgs_folder_open_file(folder, temporary, O_WRONLY | O_CREAT | O_EXCL, &fd, error));
    mgs_code code = mgs_file_write_at(fd, name, data, bytes, 0, error);
    if (code != MGS_OK)
        mgs_error_prefix(error, "in '%s'", folder->path);
    else if (durable && fdatasync(fd) != 0)
        code = fail(folder, "write", name, error);
    const bool closed = close(fd) == 0; /* NFS sends the content now, before the name */
    if (code == MGS_OK && (!closed || renameat(folder->fd, temporary, folder->fd, name) != 0))
        code = fail(folder, "write", name, error);
    if (code == MGS_OK)
        return durable ? mgs_folder_flush(folder, ".", error) : MGS_OK;
    unlinkat(folder->fd, temporary, 0);
    return code;
}

mgs_code mgs_folder_mark(const mgs_folder *folder, const char *name, mgs_error *error) {
    int fd = -1;
    MGS_TRY(mgs_folder_open_file(folder, name, O_WRONLY | O_CREAT, &fd, error));
    close(fd);
    return MGS_OK;
}

mgs_code mgs_folder_flush(const mgs_folder *folder, const char *name, mgs_error *error) {
    int fd = -1;
    MGS_TRY(mgs_folder_open_file(folder, name, O_RDONLY, &fd, error));
    const mgs_code code = fsync(fd) == 0 ? MGS_OK : fail(folder, "write", name, error);
    close(fd);
    return code;
}

mgs_code mgs_folder_visit(const mgs_folder *folder, void (*visit)(void *, const char *), void *context,
                          mgs_error *error) {
    struct dirent **entries = NULL;
    const int count = scandirat(folder->fd, ".", &entries, NULL, NULL);
    if (count < 0)
        return fail(folder, "read", ".", error);
    for (int i = 0; i < count; i++) {
        visit(context, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    return MGS_OK;
}

static void note_content(void *empty, const char *name) {
    if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0 &&
        strncmp(name, PARTIAL_FILE_PREFIX, strlen(PARTIAL_FILE_PREFIX)) != 0)
        *(bool *)empty = false;
}

mgs_code mgs_folder_is_empty(const mgs_folder *folder, bool *empty, mgs_error *error) {
    *empty = true;
    return mgs_folder_visit(folder, note_content, empty, error);
}

int64_t mgs_folder_number(const char *name) {
    const size_t digits = strspn(name, "0123456789");
    return name[0] != '0' && !name[digits] && digits <= 18 ? strtoll(name, NULL, 10) : 0;
}
