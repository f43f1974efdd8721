#include "bench/library.h"

static mgs_code outcome(const mgs_library_call *call, mgsolve_code code, mgs_error *error) {
    return code == MGSOLVE_SUCCESS
               ? MGS_OK
               : mgs_error_set(error, (mgs_code)code, "%s", mgsolve_context_message(call->context));
}

static void *array_of(const mgs_batch *batch, mgs_role role) {
    return mgs_problem_bytes(&batch->problem, role) > 0 ? batch->arrays[role] : NULL;
}

mgs_code mgs_library_plan(mgs_library_call *call, const mgs_plan_request *request, const mgs_batch *batch,
                          mgs_error *error) {
    if (mgsolve_context_create(&call->context) != MGSOLVE_SUCCESS)
        return mgs_error_memory(error, "a context");
    mgs_config *config = &call->context->config;
    config->execution = *request->options;
    config->job.verify = request->spec.verify;
    config->job.tolerance = request->spec.tolerance;
    call->context->log = *request->log;
    if (request->device && request->device->info.ordinal > 0) /* naming it makes backend "auto" use it */
        snprintf(config->placement.devices, MGS_LIST_BYTES, "%d", request->device->info.ordinal);

    const mgs_problem *shape = &batch->problem;
    const mgsolve_problem problem = {sizeof problem,
                                     (mgsolve_operation)mgs_operation_row_of(shape->operation)->public_code,
                                     (mgsolve_dtype)(MGSOLVE_FLOAT32 + shape->dtype),
                                     shape->layout == MGS_ROW_MAJOR ? MGSOLVE_ROW_MAJOR
                                                                    : MGSOLVE_COLUMN_MAJOR,
                                     request->spec.on_device ? MGSOLVE_DEVICE : MGSOLVE_HOST,
                                     request->spec.sizes ? 0 : shape->n,
                                     shape->nrhs,
                                     (mgsolve_triangle)shape->triangle,
                                     shape->extras,
                                     shape->m,
                                     request->spec.sizes};
    call->batch = (mgsolve_batch){.size = sizeof call->batch,
                                  .count = batch->count,
                                  .a.data = array_of(batch, MGS_A),
                                  .b.data = array_of(batch, MGS_B),
                                  .x.data = array_of(batch, MGS_X),
                                  .pivots.data = array_of(batch, MGS_PIVOTS),
                                  .status = batch->status,
                                  .stream = request->stream,
                                  .gamma.data = array_of(batch, MGS_GAMMA),
                                  .damp.data = array_of(batch, MGS_DAMP),
                                  .residual_norms.data = array_of(batch, MGS_RESIDUAL_NORMS)};
    return outcome(call, mgsolve_plan_create(call->context, &problem, batch->count, &call->plan), error);
}

mgs_code mgs_library_execute(void *call, mgs_error *error) {
    const mgs_library_call *self = call;
    return outcome(self, mgsolve_plan_execute(self->plan, &self->batch), error);
}
