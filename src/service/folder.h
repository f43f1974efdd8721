/* A private folder, held open, so that nobody can put another in its place by renaming a parent. Names are
 * relative to it. Everything here blocks on the file system, and threads may share a folder. */
#ifndef MGS_SERVICE_FOLDER_H
#define MGS_SERVICE_FOLDER_H

#include "base/file.h"

typedef struct mgs_folder {
    int fd;                    /* negative when closed */
    char path[MGS_PATH_BYTES]; /* for messages */
} mgs_folder;

/* Refuses a folder that is another user's, or that others can write to. A null `parent` is the working
 * directory. Opening is also what makes an NFS client ask whether the folder has changed, so whoever polls a
 * folder opens it each time. */
mgs_code mgs_folder_open(mgs_folder *folder, const mgs_folder *parent, const char *name, bool create,
                         mgs_error *error);

/* Harmless on a closed one. */
void mgs_folder_close(mgs_folder *folder);

/* Declares a folder that is closed at the end of its block. */
#define MGS_SCOPED_FOLDER(name) mgs_folder name __attribute__((cleanup(mgs_folder_close))) = {.fd = -1}

bool mgs_folder_has(const mgs_folder *folder, const char *name);

/* `flags` are those of open(2). */
mgs_code mgs_folder_open_file(const mgs_folder *folder, const char *name, int flags, int *fd,
                              mgs_error *error);

/* A NUL follows the content, which the caller frees. */
mgs_code mgs_folder_load(const mgs_folder *folder, const char *name, mgs_bytes *content, mgs_error *error);

/* Replaces the file atomically. If `durable`, returns once content and name are on the disk. */
mgs_code mgs_folder_save(const mgs_folder *folder, const char *name, const void *data, int64_t bytes,
                         bool durable, mgs_error *error);

/* Makes an empty file, unless it is there. */
mgs_code mgs_folder_mark(const mgs_folder *folder, const char *name, mgs_error *error);

/* Returns once the file's content, or for "." and ".." that folder's names, are on the disk. */
mgs_code mgs_folder_flush(const mgs_folder *folder, const char *name, mgs_error *error);

/* A file that is still being saved does not count. */
mgs_code mgs_folder_is_empty(const mgs_folder *folder, bool *empty, mgs_error *error);

/* Calls `visit` for each entry, in no order. */
mgs_code mgs_folder_visit(const mgs_folder *folder, void (*visit)(void *context, const char *name),
                          void *context, mgs_error *error);

/* The positive number that `name` spells in plain digits, or 0. */
int64_t mgs_folder_number(const char *name);

#endif
