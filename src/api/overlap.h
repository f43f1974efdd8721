/* Whether two strided arrays share a byte. */
#ifndef MGS_API_OVERLAP_H
#define MGS_API_OVERLAP_H

#include "api/arguments.h"

/* Exact, except that arrays of pointers, which may lie on a GPU, overlap only if they are the same. */
bool mgs_arguments_overlap(const mgs_argument *one, const mgs_argument *other, int64_t count);

#endif
