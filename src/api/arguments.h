/* Checks the public structs and turns them into the engine's. Every refusal names the member at fault. */
#ifndef MGS_API_ARGUMENTS_H
#define MGS_API_ARGUMENTS_H

#include "base/error.h"
#include "kernels/operand.h"

#include <mgsolve/mgsolve.h>
#include <stdbool.h>

#define MGS_MOST_SYSTEMS ((int64_t)1 << 56)

/* `refine` is left 0. */
mgs_code mgs_read_problem(const mgsolve_problem *callers, mgs_problem *problem, bool *on_device,
                          const int32_t **sizes, mgs_error *error);

/* Looks behind an array of pointers only if it is in host memory. Mixed sizes need mgs_read_mixed_batch as
 * well. */
mgs_code mgs_read_batch(const mgsolve_batch *callers, const mgs_problem *problem, bool on_device,
                        mgs_operands *operands, mgs_error *error);

/* An array of a batch that holds at least one entry. */
typedef struct mgs_argument {
    const char *name;
    const mgs_operand *operand;
    mgs_block block;
    bool written;
} mgs_argument;

/* Returns how many there are. */
int mgs_list_arguments(const mgs_operands *operands, mgs_argument arguments[MGS_ROLES]);

#endif
