/* The header of NumPy's .npy format, versions 1 to 3. */
#ifndef MGS_IO_NPY_H
#define MGS_IO_NPY_H

#include "base/error.h"
#include "base/sizes.h"
#include "kernels/batch.h"

enum {
    MGS_NPY_MAX_AXES = 64,
    MGS_NPY_MAX_HEADER_BYTES = 1 << 20,
    MGS_NPY_SHAPE_TEXT_BYTES = 22 * MGS_NPY_MAX_AXES,
    MGS_NPY_WRITTEN_HEADER_BYTES = MGS_NPY_SHAPE_TEXT_BYTES + 192
};

typedef struct mgs_npy_type {
    char kind; /* NumPy's letter: b, i, u, f or c */
    int bytes;
    bool swapped; /* not in this machine's byte order */
} mgs_npy_type;

typedef struct mgs_npy_shape {
    int axes;
    int64_t extent[MGS_NPY_MAX_AXES];
} mgs_npy_shape;

typedef struct mgs_npy {
    mgs_npy_type type;
    bool fortran_order;
    mgs_npy_shape shape;
    int64_t data_offset;
} mgs_npy;

/* Parses the first `available` bytes of a file of `file_bytes`, and checks that all its data is there.
 * Messages do not name the file. */
mgs_code mgs_npy_parse(const void *start, int64_t available, int64_t file_bytes, mgs_npy *npy,
                       mgs_error *error);

/* For a parsed header. Bytes after its data are more arrays, or show that the header is wrong. */
mgs_code mgs_npy_check_nothing_follows(const mgs_npy *npy, int64_t file_bytes, mgs_error *error);

/* Writes the header for `npy` and sets its data_offset, which is also the header's length. */
void mgs_npy_format(mgs_npy *npy, char header[MGS_NPY_WRITTEN_HEADER_BYTES]);

/* False if the size does not fit in 63 bits. */
bool mgs_npy_data_bytes(const mgs_npy *npy, int64_t *bytes);

/* The same, for a header that is known to pass that test. */
int64_t mgs_npy_bytes(const mgs_npy *npy);

/* Whether the elements lie in another order than C's. */
bool mgs_npy_needs_reordering(const mgs_npy *npy);

/* The header or its transpose, whichever is in C order. */
mgs_npy mgs_npy_in_c_order(const mgs_npy *npy);

/* The same bytes seen with the axes reversed, as NumPy's .T does. */
mgs_npy mgs_npy_transposed(const mgs_npy *npy);

/* Writes "(3, 4)" and returns `text`. */
const char *mgs_npy_shape_text(const mgs_npy_shape *shape, char text[MGS_NPY_SHAPE_TEXT_BYTES]);

mgs_npy_type mgs_npy_type_of(mgs_dtype dtype);

#endif
