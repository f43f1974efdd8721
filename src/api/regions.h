/* The memory that a context has from mgsolve_mpi_alloc. */
#ifndef MGS_API_REGIONS_H
#define MGS_API_REGIONS_H

#include "kernels/operand.h"

#include "base/sizes.h"

typedef struct mgs_region {
    uint64_t tag; /* random, and the same on all ranks that map it */
    mgs_bytes memory;
    struct mgs_region *next;
} mgs_region;

/* Unmaps the first of a list, and removes it. */
void mgs_region_free(mgs_region **list);

/* Each gives null if the list has none. */
const mgs_region *mgs_region_with_tag(const mgs_region *list, uint64_t tag);
const mgs_region *mgs_region_holding(const mgs_region *list, const mgs_operands *operands, mgs_role role);

#endif
