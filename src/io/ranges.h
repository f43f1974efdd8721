/* A set of systems, as sorted ranges that neither overlap nor touch. Not thread-safe. */
#ifndef MGS_IO_RANGES_H
#define MGS_IO_RANGES_H

#include "io/flow.h"

/* Zeroed, it is empty. */
typedef struct mgs_ranges {
    mgs_range *range;
    int64_t count, capacity;
    int64_t systems;
} mgs_ranges;

/* A range that overlaps the set is MGS_INVALID. After any failure the set is as it was. */
mgs_code mgs_ranges_add(mgs_ranges *set, mgs_range range, mgs_error *error);

/* Removes up to `most` systems from the front of the first range. */
mgs_range mgs_ranges_take(mgs_ranges *set, int64_t most);

/* Adds to `others` the systems below `end` that the set lacks. */
mgs_code mgs_ranges_complement(const mgs_ranges *set, int64_t end, mgs_ranges *others, mgs_error *error);

/* Leaves it empty. */
void mgs_ranges_free(mgs_ranges *set);

#endif
