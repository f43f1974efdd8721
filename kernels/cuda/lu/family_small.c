/* The general kernels for small systems: small.cuh. */
#include "kernels/cuda/family.h"

#include "kernels/cuda/lu/small.h"

#include <string.h>

extern const char mgs_small_image[];

typedef struct size_class {
    const char *type;
    int lanes, rows;
} size_class;

#define CLASS(type, lanes, rows) {#type, lanes, rows},
static const size_class classes[] = {MGS_SMALL_CLASSES(CLASS)};

static const size_class *class_of(const mgs_problem *problem) {
    for (int i = 0; i < MGS_COUNT(classes); i++)
        if (classes[i].lanes * classes[i].rows >= problem->n &&
            strcmp(classes[i].type, mgs_dtype_name(problem->dtype)) == 0)
            return &classes[i];
    return NULL;
}

/* It takes two right-hand sides at a time, and the blocked kernel a warp's worth. */
static bool accepts(const mgs_problem *problem) {
    const int64_t columns = mgs_problem_columns(problem);
    return (problem->operation == MGS_OPERATION_SOLVE || problem->operation == MGS_OPERATION_INVERSE) &&
           problem->refine == 0 && !(problem->extras & MGS_EXTRA_ONE_MATRIX) && columns >= 1 &&
           columns <= (problem->n <= 24 ? MGS_WARP : 8) && class_of(problem);
}

static mgs_geometry geometry(const mgs_problem *problem, const mgs_variant *variant) {
    const int lanes = variant->parameter[MGS_LANES], rows = variant->parameter[MGS_SMALL_ROWS];
    return (mgs_geometry){.threads = MGS_SMALL_THREADS,
                          .shared_bytes =
                              MGS_SMALL_THREADS / MGS_WARP *
                              mgs_small_warp_bytes(mgs_dtype_bytes(problem->dtype), problem->n, lanes, rows),
                          .systems = MGS_SMALL_THREADS / lanes,
                          .turns = 8};
}

static void offer(mgs_candidates *self) {
    const size_class *own = class_of(self->problem);
    self->variants[self->count++] =
        (mgs_variant){MGS_FAMILY_SMALL, {MGS_SMALL_THREADS, 0, own->lanes, own->rows}};
}

const mgs_family mgs_family_small = {MGS_FAMILY_SMALL, accepts,     geometry, offer,
                                     mgs_small_image,  "mgs_solve_"};
