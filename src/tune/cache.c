#include "tune/cache.h"

#include "base/hash.h"
#include "device/nvrtc.h"
#include "kernels/problem_key.h"
#include "mgsolve/version.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FORMAT_VERSION = 1, PATH_BYTES = MGS_PATH_BYTES + sizeof(mgs_problem_key) + 64 };
#define LARGEST_ENTRY (256 * MGS_MIB)

/* An entry is its whole key as text, padded with zeros; the content's hash; and the content. */
typedef struct entry_header {
    char key[504];
    uint64_t checksum;
} entry_header;

/* FNV-1a, with its offset folded in so that a hash begins at 0. */
uint64_t mgs_cache_hash(uint64_t hash, const void *data, int64_t bytes) {
    return mgs_hash(hash, data, bytes) ^ MGS_HASH_OFFSET;
}

mgs_cache_key mgs_cache_key_of_code(const char *source) {
    return (mgs_cache_key){.kind = "code", .source = mgs_cache_hash(0, source, (int64_t)strlen(source))};
}

void mgs_cache_init(mgs_cache *cache, const char *folder, const mgs_gpu_info *gpu) {
    const char *caches = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    cache->folder[0] = '\0';
    cache->is_private = !folder || !*folder;
    if (!cache->is_private)
        snprintf(cache->folder, sizeof cache->folder, "%s", folder);
    else if (caches && *caches == '/')
        snprintf(cache->folder, sizeof cache->folder, "%s/mgsolve", caches);
    else if (home && *home)
        snprintf(cache->folder, sizeof cache->folder, "%s/.cache/mgsolve", home);
    snprintf(cache->platform, sizeof cache->platform,
             "release %s, arithmetic %d\n%s, sm_%d, %d multiprocessors\ndriver %d, toolkit %d",
             MGSOLVE_VERSION, MGS_ARITHMETIC_VERSION, gpu->name, gpu->limits.architecture,
             gpu->limits.multiprocessors, gpu->driver_version, mgs_nvrtc_toolkit());
}

/* Fills in the header's key, and names the entry's file. */
static void locate(const mgs_cache *cache, const mgs_cache_key *key, entry_header *header,
                   char path[PATH_BYTES]) {
    const mgs_problem *problem = &key->problem;
    const mgs_problem_key shape = problem->n ? mgs_problem_key_of(problem) : (mgs_problem_key){"any"};
    memset(header, 0, sizeof *header);
    snprintf(header->key, sizeof header->key,
             "mgsolve kernel cache, format %d\n%s\n%s, %s, source %016" PRIx64 "\n", FORMAT_VERSION,
             cache->platform, shape.text, key->kind, key->source);
    snprintf(path, PATH_BYTES, "%s/%s-%016" PRIx64 ".%s", cache->folder, shape.text,
             mgs_cache_hash(0, header->key, sizeof header->key), key->kind);
}

/* An entry is code that the GPU will run on the user's data. */
static bool is_trusted(const mgs_cache *cache, const struct stat *entry) {
    struct stat folder;
    return !cache->is_private || (entry->st_uid == geteuid() && stat(cache->folder, &folder) == 0 &&
                                  folder.st_uid == geteuid() && !(folder.st_mode & (S_IWGRP | S_IWOTH)));
}

bool mgs_cache_load(const mgs_cache *cache, const mgs_cache_key *key, mgs_bytes *content) {
    entry_header expected;
    char path[PATH_BYTES];
    locate(cache, key, &expected, path);
    struct stat file;
    mgs_bytes entry;
    mgs_error ignored;
    if (!*cache->folder || stat(path, &file) != 0 || !S_ISREG(file.st_mode) || !is_trusted(cache, &file) ||
        mgs_file_load(path, mgs_min(file.st_size, LARGEST_ENTRY), &entry, &ignored) != MGS_OK)
        return false;
    const int64_t size = entry.size - (int64_t)sizeof expected;
    if (size >= 0) {
        const char *start = (const char *)entry.data + sizeof expected;
        expected.checksum = mgs_cache_hash(0, start, size);
        if (memcmp(entry.data, &expected, sizeof expected) == 0) {
            *content = (mgs_bytes){memmove(entry.data, start, (size_t)size), size};
            utimensat(AT_FDCWD, path, NULL, 0); /* for mgs_cache_trim; a read-only cache serves without it */
            return true;
        }
    }
    free(entry.data);
    return false;
}

static bool is_folder(const char *path) {
    struct stat found;
    return stat(path, &found) == 0 && S_ISDIR(found.st_mode);
}

/* Only what is missing is made, and the outcome is judged by what is there afterwards: on Lustre and NFS,
 * mkdir of a folder that exists may give EACCES, EPERM or EROFS. */
static mgs_code make_folders(const char *path, mode_t mode, mgs_error *error) {
    if (is_folder(path))
        return MGS_OK;
    char copy[MGS_PATH_BYTES];
    snprintf(copy, sizeof copy, "%s", path);
    const char *parent = dirname(copy);
    if (strcmp(parent, path) != 0)
        MGS_TRY(make_folders(parent, mode, error));
    const int cause = mkdir(path, mode) == 0 ? 0 : errno;
    if (cause && !is_folder(path))
        return mgs_error_errno(error, MGS_INVALID, cause == EEXIST ? ENOTDIR : cause,
                               "cannot make the folder '%s'", path);
    return MGS_OK;
}

static mgs_code prepare_folder(const mgs_cache *cache, mgs_error *error) {
    if (!*cache->folder)
        return mgs_error_set(error, MGS_INVALID, "there is no folder for it: set cache_dir or HOME");
    MGS_TRY(make_folders(cache->folder, cache->is_private ? 0700 : 0777, error));
    if (!cache->is_private)
        return MGS_OK;
    struct stat folder;
    if (stat(cache->folder, &folder) != 0 || folder.st_uid != geteuid())
        return mgs_error_set(error, MGS_INVALID,
                             "'%s' belongs to another user: name it in cache_dir to share it", cache->folder);
    if ((folder.st_mode & 077) && chmod(cache->folder, folder.st_mode & 0700) != 0)
        return mgs_error_errno(error, MGS_INVALID, errno, "cannot make '%s' private", cache->folder);
    return MGS_OK;
}

mgs_code mgs_cache_store(const mgs_cache *cache, const mgs_cache_key *key, const mgs_bytes *content,
                         mgs_error *error) {
    MGS_TRY(prepare_folder(cache, error));
    const size_t size = sizeof(entry_header) + (size_t)content->size;
    entry_header *entry = malloc(size);
    if (!entry)
        return mgs_error_memory(error, "a cache entry");
    char path[PATH_BYTES];
    locate(cache, key, entry, path);
    entry->checksum = mgs_cache_hash(0, content->data, content->size);
    if (content->size)
        memcpy(entry + 1, content->data, (size_t)content->size);
    mgs_code code = mgs_file_save(path, entry, (int64_t)size, error);
    free(entry);
    return code;
}

/* By the names that `locate` gives, since a folder that was named may hold anything. */
static int is_entry(const struct dirent *file) {
#define HEX4 "[0-9a-f][0-9a-f][0-9a-f][0-9a-f]"
    return fnmatch("@(any|*-n*-nrhs*)-" HEX4 HEX4 HEX4 HEX4 ".@(tuned|default|code)", file->d_name,
                   FNM_EXTMATCH) == 0;
#undef HEX4
}

typedef struct found_entry {
    const char *name;
    int64_t bytes;
    double used; /* when it was last stored or loaded */
} found_entry;

static int oldest_first(const void *left, const void *right) {
    const double one = ((const found_entry *)left)->used, other = ((const found_entry *)right)->used;
    return (one > other) - (one < other);
}

static void drop_oldest(int folder, struct dirent *const *files, int count, found_entry *entries) {
    int64_t total = 0;
    int found = 0;
    for (int i = 0; i < count; i++) {
        struct stat file;
        if (fstatat(folder, files[i]->d_name, &file, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(file.st_mode))
            continue;
        entries[found] = (found_entry){files[i]->d_name, mgs_min(file.st_size, 2 * MGS_CACHE_LIMIT_BYTES),
                                       (double)file.st_mtim.tv_sec + 1e-9 * (double)file.st_mtim.tv_nsec};
        total += entries[found++].bytes;
    }
    qsort(entries, (size_t)found, sizeof *entries, oldest_first);
    /* Another job may be trimming too. */
    for (int i = 0; i < found && total > MGS_CACHE_LIMIT_BYTES; i++)
        if (unlinkat(folder, entries[i].name, 0) == 0 || errno == ENOENT)
            total -= entries[i].bytes;
}

void mgs_cache_trim(const mgs_cache *cache) {
    const int folder = open(cache->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return;
    struct dirent **files = NULL;
    const int count = scandirat(folder, ".", &files, is_entry, NULL);
    found_entry *entries = count > 0 ? malloc((size_t)count * sizeof *entries) : NULL;
    if (entries)
        drop_oldest(folder, files, count, entries);
    free(entries);
    for (int i = 0; i < count; i++)
        free(files[i]);
    free(files);
    close(folder);
}

mgs_code mgs_cache_require_writable(const mgs_cache *cache, mgs_error *error) {
    char path[PATH_BYTES];
    snprintf(path, sizeof path, "%s/probe", cache->folder);
    mgs_partial_file file;
    if (prepare_folder(cache, error) != MGS_OK || mgs_partial_file_open(&file, path, error) != MGS_OK)
        return mgs_error_prefix(error, "the kernel cache cannot be written");
    mgs_partial_file_discard(&file);
    return MGS_OK;
}
