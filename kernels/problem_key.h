/* The identity of a problem. Every cache and every comparison goes through here. */
#ifndef MGS_KERNELS_PROBLEM_KEY_H
#define MGS_KERNELS_PROBLEM_KEY_H

#include "kernels/operation.h"

#include <assert.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>

static_assert(sizeof(mgs_problem) == 56, "a new field belongs in the equality and in the key");

static inline bool mgs_problem_equal(const mgs_problem *one, const mgs_problem *other) {
    return one->dtype == other->dtype && one->layout == other->layout && one->n == other->n &&
           one->nrhs == other->nrhs && one->operation == other->operation && one->refine == other->refine &&
           one->transpose == other->transpose && one->triangle == other->triangle &&
           one->extras == other->extras && one->m == other->m && one->damp == other->damp;
}

typedef struct mgs_problem_key {
    char text[160]; /* fit for a file's name, and the same exactly if the problems are equal */
} mgs_problem_key;

static inline mgs_problem_key mgs_problem_key_of(const mgs_problem *problem) {
    static const char *const transposes[] = {"", "-transposed", "-adjoint"};
    mgs_problem_key key = {""};
    const int length = snprintf(key.text, sizeof key.text, "%s-n%d-nrhs%" PRId64 "-%s-%s%s%s-refine%d",
                                mgs_dtype_name(problem->dtype), problem->n, problem->nrhs,
                                problem->layout == MGS_ROW_MAJOR ? "row" : "column",
                                mgs_operation_name(problem->operation), transposes[problem->transpose],
                                problem->triangle == MGS_UPPER ? "-upper" : "", problem->refine);
    if (problem->extras || problem->m)
        snprintf(key.text + length, sizeof key.text - (size_t)length, "-extras%u-m%d-damp%a", problem->extras,
                 problem->m, problem->damp);
    return key;
}

#endif
