/* A plan of the public library, with the batch that it is timed on. */
#ifndef MGS_BENCH_LIBRARY_H
#define MGS_BENCH_LIBRARY_H

#include "api/plan.h"

/* Start zeroed, and destroy `context` whatever happened. */
typedef struct mgs_library_call {
    mgsolve_context *context;
    mgsolve_plan *plan;
    mgsolve_batch batch;
} mgs_library_call;

/* Takes the request's spec, options, stream and log, and its GPU if it has one. */
mgs_code mgs_library_plan(mgs_library_call *call, const mgs_plan_request *request, const mgs_batch *batch,
                          mgs_error *error);

/* `call` is an mgs_library_call. */
mgs_code mgs_library_execute(void *call, mgs_error *error);

#endif
