/* LU factors that the library keeps in its CPU kernels' own order, for many solves with one right-hand side.
 * The results have the bits of MGSOLVE_LU_FACTOR and MGSOLVE_LU_SOLVE. libmgsolve exports these for the
 * libmgsolve_sundials of its own release alone. They describe a failure in the context's message. */
#ifndef MGS_API_GROUPED_FACTORS_H
#define MGS_API_GROUPED_FACTORS_H

#include <mgsolve/mgsolve.h>

typedef struct mgs_grouped_factors mgs_grouped_factors;

/* Gives null, which is no failure, if this MGSOLVE_LU_FACTOR and these options are better served by plans.
 * The context must outlive the factors. */
mgsolve_code mgsolve_private_grouped_create(mgsolve_context *context, const mgsolve_problem *problem,
                                            int64_t count, mgs_grouped_factors **factors);

/* Solves if the batch has b, and otherwise factors its a. Arrays are packed, and x may be b. */
mgsolve_code mgsolve_private_grouped_execute(mgs_grouped_factors *factors, const mgsolve_batch *batch);

void mgsolve_private_grouped_destroy(mgs_grouped_factors *factors);

#endif
