/* What the file system can tell of whether an open file has been written to. */
#ifndef MGS_IO_MARK_H
#define MGS_IO_MARK_H

#include "base/file.h"

#include <sys/stat.h>

/* Plain data. */
typedef struct mgs_file_mark {
    int64_t bytes, modified_ns, changed_ns;
    uint64_t inode;
    bool is_proof; /* any later write gives the file another mark */
} mgs_file_mark;

mgs_file_mark mgs_mark_of(const struct stat *file);

/* Marks a regular file, opened for reading, so that later writes show. That may block: for a flush, and for
 * a tick of the file system's clock. False, with errno set, if the file cannot be examined. */
bool mgs_mark_take(int fd, mgs_file_mark *mark);

/* False only if nobody has the file open or mapped for writing. */
bool mgs_mark_may_have_writer(int fd);

/* Whether both are of one file, with no sign of any change between them. */
bool mgs_mark_is_same(const mgs_file_mark *one, const mgs_file_mark *other);

/* Whether the size or the modification time shows a write. */
bool mgs_mark_shows_write(const mgs_file_mark *before, const mgs_file_mark *now);

/* Whether only the content can tell if the file was written to since it was marked. A new name, mode or link
 * looks just like a write whose time was put back. */
bool mgs_mark_is_in_doubt(const mgs_file_mark *mark, int fd);

/* A number that the file has again only if it is untouched; 0 if the mark is no proof of that. */
uint64_t mgs_mark_proof(const mgs_file_mark *mark);

/* The same number, whether or not it is proof. */
uint64_t mgs_mark_hash(const mgs_file_mark *mark);

#endif
