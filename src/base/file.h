/* Whole reads and writes, and files that appear complete or not at all. */
#ifndef MGS_BASE_FILE_H
#define MGS_BASE_FILE_H

#include "base/error.h"
#include "base/sizes.h"

#include <stdio.h>

enum { MGS_PATH_BYTES = 4096 };

#define MGS_PARTIAL_FILE_SUFFIX ".mgsolve.partial"

/* Move exactly `bytes`, or fail naming `path`. Threads may share `fd`. */
mgs_code mgs_file_read_at(int fd, const char *path, void *data, int64_t bytes, int64_t offset,
                          mgs_error *error);
mgs_code mgs_file_write_at(int fd, const char *path, const void *data, int64_t bytes, int64_t offset,
                           mgs_error *error);

/* Reads a file or pipe of at most `limit` bytes; a NUL follows them. Failures are MGS_INVALID. */
mgs_code mgs_file_load(const char *path, int64_t limit, mgs_bytes *content, mgs_error *error);

typedef enum mgs_file_system {
    MGS_FILE_SYSTEM_DISK,   /* local, and known to set a file's change time at every write to a clean page */
    MGS_FILE_SYSTEM_MEMORY, /* tmpfs, which may set none for a write through a mapping */
    MGS_FILE_SYSTEM_LOCAL,  /* another that no other host uses */
    MGS_FILE_SYSTEM_OTHER
} mgs_file_system;

mgs_file_system mgs_file_system_of(int fd);

/* Whether the file system is known to keep the writes of all hosts that write within one page. NFS does not.
 */
bool mgs_file_merges_pages(int fd);

/* A file written under another name and renamed when complete. It gets the mode, group and access list of the
 * file that it replaces. A zeroed partial file is a closed one. */
typedef struct mgs_partial_file {
    bool open;
    bool kept;           /* discarding it leaves the file, for a later run to claim */
    bool created;        /* by this claim, and not found */
    int64_t found_bytes; /* what an earlier run had left in it */
    int fd;
    char path[MGS_PATH_BYTES];      /* as the user wrote it, for messages */
    char target[MGS_PATH_BYTES];    /* with symbolic links followed */
    char temporary[MGS_PATH_BYTES]; /* beside the target, so that the rename is atomic */
} mgs_partial_file;

/* The absolute name a file has or would have, with symbolic links followed. Its folder must exist. */
mgs_code mgs_file_resolve(const char *path, char resolved[MGS_PATH_BYTES], mgs_error *error);

/* Never 0. */
mgs_code mgs_file_random_tag(uint64_t *tag, mgs_error *error);

/* The file gets a random name, so any number may aim at one path. An unwritable place is MGS_INVALID. */
mgs_code mgs_partial_file_open(mgs_partial_file *file, const char *path, mgs_error *error);

/* The partial file is named after the path, so killed runs leave only one, and it is locked. One that is
 * found with content starts as `kept`. If another holds it, this waits a second or two, in case that one is
 * dying, and then gives MGS_INVALID. For FILE.h5:NAME the target is the file, and each name has its own. */
mgs_code mgs_partial_file_claim(mgs_partial_file *file, const char *path, const char *suffix,
                                mgs_error *error);

/* The error for a partial file that another job holds. */
mgs_code mgs_partial_file_refuse_rival(const char *path, mgs_error *error);

/* Opens the partial file that a claim would find, without claiming it. Returns -1 if there is none. */
int mgs_partial_file_peek(const char *path, const char *suffix);

/* Fails unless the open partial file is still the file of its name. */
mgs_code mgs_partial_file_check_held(const mgs_partial_file *file, mgs_error *error);

/* Makes a claimed partial file an empty one. It is a new file, since ranks of a killed job, or a rival where
 * there are no locks, may still write to the old. */
mgs_code mgs_partial_file_renew(mgs_partial_file *file, mgs_error *error);

/* Blocks until the content is on the disk. */
mgs_code mgs_partial_file_flush(mgs_partial_file *file, mgs_error *error);

/* For text. Closing the stream checks all that was written to it, and flushes the partial file. */
mgs_code mgs_partial_file_open_stream(mgs_partial_file *file, FILE **stream, mgs_error *error);
mgs_code mgs_partial_file_close_stream(mgs_partial_file *file, FILE *stream, mgs_error *error);

/* Gives the partial file its real name and closes it. Flush first: only that shows whether all writes
 * succeeded. After a failure it is still to be discarded. */
mgs_code mgs_partial_file_publish(mgs_partial_file *file, mgs_error *error);

/* Blocks until a published file's name would survive a power cut, where the file system allows it. */
void mgs_partial_file_flush_name(const mgs_partial_file *file);

/* Closes an unpublished partial file and, unless it is kept, removes it; harmless on a closed one. */
void mgs_partial_file_discard(mgs_partial_file *file);

/* Replaces `path` atomically with these bytes. */
mgs_code mgs_file_save(const char *path, const void *data, int64_t bytes, mgs_error *error);

#endif
