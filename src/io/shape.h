/* The shapes of a job's arrays. With the batch axis last, a file is read as its transpose: the batch then
 * comes first as usual, and each system is column-major. */
#ifndef MGS_IO_SHAPE_H
#define MGS_IO_SHAPE_H

#include "io/array.h"

typedef enum mgs_rhs_form { MGS_RHS_VECTORS, MGS_RHS_MATRICES, MGS_RHS_SHARED } mgs_rhs_form;

/* Plain data. */
typedef struct mgs_shape {
    mgs_problem problem;
    int64_t systems;
    mgs_npy_shape batch; /* the axes that count systems, slowest first */
    mgs_rhs_form rhs_form;
    bool reversed_in_hdf5; /* outputs are for Fortran or MATLAB, which see an HDF5 array's axes reversed */
} mgs_shape;

/* `wanted` with the type and sizes of the files, or why they do not fit each other. `b` is null if the
 * operation has none. */
mgs_code mgs_shape_of_files(const mgs_array *a, const mgs_array *b, const mgs_problem *wanted,
                            mgs_shape *shape, mgs_error *error);

/* The shape of `systems` generated systems, unless that is too large to count. */
mgs_code mgs_shape_of_problem(const mgs_problem *problem, int64_t systems, mgs_shape *shape,
                              mgs_error *error);

/* A file's header as seen with the batch first. It is its own inverse. */
mgs_npy mgs_shape_view(const mgs_npy *npy, mgs_layout layout);

/* The header of a file in which that array of each system lies packed, end to end. */
mgs_npy mgs_shape_header(const mgs_shape *shape, mgs_role role);

#endif
