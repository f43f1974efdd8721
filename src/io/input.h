/* A, and b if the operation takes one, in files, as a source. */
#ifndef MGS_IO_INPUT_H
#define MGS_IO_INPUT_H

#include "io/interleaved.h"
#include "io/shape.h"
#include "io/unpack.h"

enum { MGS_INPUTS = 2 };

/* A zeroed input is a closed one. An open one must stay in place. */
typedef struct mgs_input {
    mgs_array a, b;
    mgs_shape shape;
    mgs_interleaved *interleaved[MGS_INPUTS]; /* for a file whose systems do not lie end to end */
} mgs_input;

/* A for 0, and b for 1. */
static inline const mgs_array *mgs_input_array(const mgs_input *input, int index) {
    return index ? &input->b : &input->a;
}

/* How the files' axes are meant. */
typedef struct mgs_axis_rules {
    bool open_layout;  /* nobody chose it, so a MATLAB file puts the batch last */
    bool fortran_hdf5; /* HDF5 arrays are seen as Fortran does, with their axes reversed */
} mgs_axis_rules;

/* The files give the type and the sizes, and `wanted` the rest. `rhs` is ignored if the operation takes none.
 * Close it whether or not this succeeds. */
mgs_code mgs_input_open(mgs_input *input, const char *matrices, const char *rhs, const mgs_problem *wanted,
                        mgs_axis_rules rules, mgs_error *error);
void mgs_input_close(mgs_input *input);

/* Valid once both arrays are unpacked (io/unpack.h), and while `input` stays open and in place. */
mgs_source mgs_input_source(const mgs_input *input);

/* Has later reads go to the files, whatever is kept of them in memory. Not thread-safe. */
void mgs_input_forget(const mgs_input *input);

/* A file whose order scatters each system over the whole of it, which makes reading slower; or null. */
const mgs_array *mgs_input_interleaved(const mgs_input *input);

/* A number that the same files have again only if they are untouched; 0 if they cannot prove that. */
uint64_t mgs_input_proof(const mgs_input *input);

/* Fails if either file's size or time shows a write since it was opened. A closed input passes. */
mgs_code mgs_input_check_unchanged(const mgs_input *input, mgs_error *error);

#endif
