/* From the types that files hold to the four that are solved. */
#ifndef MGS_IO_CONVERT_H
#define MGS_IO_CONVERT_H

#include "io/npy.h"

/* As numpy.linalg does it: integers count as float64. */
mgs_dtype mgs_convert_promote(mgs_npy_type a, mgs_npy_type b);

bool mgs_convert_is_needed(mgs_npy_type from, mgs_dtype to);

/* Converts `count` consecutive elements. */
void mgs_convert_elements(mgs_npy_type from, const void *input, int64_t count, mgs_dtype to, void *output);

#endif
