/* Checks the arguments of a call with mixed sizes. */
#ifndef MGS_API_MIXED_H
#define MGS_API_MIXED_H

#include "kernels/operand.h"
#include "plan/policy.h"

#include <mgsolve/mgsolve.h>

/* Checks the sizes of a request, and notes there what the policy needs to know of them. */
mgs_code mgs_read_sizes(mgs_plan_request *request, mgs_error *error);

/* The operand's batch_stride is 0 if it is shared, and otherwise 1. */
mgs_code mgs_read_mixed_array(mgs_role role, mgsolve_input given, mgs_operand *operand, mgs_error *error);

/* Checks such operands against the lengths that the sizes add up to, and forgets those that have no entries.
 */
mgs_code mgs_read_mixed_batch(mgs_operands *operands, mgs_listed_system total, bool on_device,
                              mgs_batch *whole, mgs_error *error);

#endif
