/* An array that cannot be read by range is unpacked once, into a temporary file. That file has no name, so it
 * goes with the last process that has it open, however that ends. */
#ifndef MGS_IO_UNPACK_H
#define MGS_IO_UNPACK_H

#include "io/array.h"

bool mgs_unpack_is_needed(const mgs_array *array);

/* For an array whose reads will be scattered, and so would each decode much that they do not use. */
void mgs_unpack_insist(const mgs_array *array);

/* Where the temporary files go. */
const char *mgs_unpack_folder(void);

/* Does nothing where it is not needed. Blocks, and is not thread-safe. */
mgs_code mgs_unpack(const mgs_array *array, const mgs_stop_check *stop, mgs_error *error);

/* How another process of this host can open an unpacked copy. Plain data; zeroed if there is no copy. */
typedef struct mgs_unpacked_copy {
    char path[64];
    mgs_file_mark mark;
} mgs_unpacked_copy;

mgs_unpacked_copy mgs_unpack_offer(const mgs_array *array);

/* Uses that copy of the same array, if this process can reach it. */
void mgs_unpack_share(const mgs_array *array, const mgs_unpacked_copy *copy);

#endif
