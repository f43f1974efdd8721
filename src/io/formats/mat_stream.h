/* The numbers of one variable in a MATLAB file of version 5 to 7, from first to last. matio gives a variable
 * either whole, or in parts for each of which it inflates all that comes before, and it does not say where
 * plain data lies. So this follows the tags of the file's elements itself, and inflates with zlib. */
#ifndef MGS_IO_FORMATS_MAT_STREAM_H
#define MGS_IO_FORMATS_MAT_STREAM_H

#include "io/npy.h"

enum { MGS_MAT_HEADER_BYTES = 128 };

typedef struct mgs_mat_stream mgs_mat_stream;

/* The real or the imaginary parts. MATLAB stores whole numbers in the narrowest type that holds them. */
typedef struct mgs_mat_part {
    mgs_npy_type type;
    int64_t count;
    int64_t offset; /* in the file; -1 if they are compressed */
} mgs_mat_part;

/* Finds the first variable of this name. Close it whether or not this succeeds. No message names the file. */
mgs_code mgs_mat_stream_open(int fd, int64_t file_bytes, const char *name, mgs_mat_stream **opened,
                             mgs_error *error);
void mgs_mat_stream_close(mgs_mat_stream *stream);

/* Goes to the next part, once all of the last has been read. */
mgs_code mgs_mat_stream_next(mgs_mat_stream *stream, mgs_mat_part *part, mgs_error *error);
mgs_code mgs_mat_stream_read(mgs_mat_stream *stream, void *data, int64_t bytes, mgs_error *error);

/* Reads to the variable's end, which is where a compressed one has its checksum. */
mgs_code mgs_mat_stream_finish(mgs_mat_stream *stream, mgs_error *error);

#endif
