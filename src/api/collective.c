/* No rank returns between two collectives: each phase ends in an agreement. */
#include "api/collective.h"

#include "api/arguments.h"
#include "api/plan.h"
#include "io/strided.h"
#include "mpi/distribute/distribute.h"

#include <stdlib.h>

/* What the root tells the others. */
typedef struct announcement {
    mgs_problem_spec spec;
    int64_t count;
    mgs_schedule schedule;
} announcement;

static mgs_code read_file(mgsolve_context *context, const char *path, char name[MGS_PATH_BYTES],
                          mgs_bytes *content) {
    if (!path)
        return mgs_error_set(&context->error, MGS_INVALID, "path is null");
    snprintf(name, MGS_PATH_BYTES, "%s", path);
    return mgs_file_load(path, MGS_MAX_CONFIG_FILE_BYTES, content, &context->error);
}

static mgs_code load(mgsolve_context *context, mgs_comm *comm, const char *path) {
    char name[MGS_PATH_BYTES] = "";
    mgs_bytes content = {0};
    MGS_TRY(mgs_comm_agree(comm, mgs_comm_is_root(comm) ? read_file(context, path, name, &content) : MGS_OK,
                           &context->error));
    comm->ops->broadcast(comm, name, sizeof name, MGS_ROOT);

    const mgs_identity identity = {mgs_comm_exchanged(comm, comm->rank), comm->local_rank, comm->host};
    mgs_config config;
    mgs_code code = mgs_comm_share(comm, &content, MGS_ROOT, &context->error);
    if (code == MGS_OK)
        code = mgs_comm_agree(comm, mgs_context_read(context, name, &content, &identity, &config),
                              &context->error);
    if (code == MGS_OK)
        mgs_context_adopt(context, &config);
    free(content.data);
    return code;
}

mgsolve_code mgsolve_private_load(mgsolve_context *context, mgs_comm *comm,
                                  const mgs_collective_arguments *arguments) {
    return mgs_context_leave(context, load(context, comm, arguments->path));
}

static mgs_code read_arguments(mgsolve_context *context, const mgs_collective_arguments *arguments,
                               announcement *job, mgs_operands *operands) {
    MGS_TRY(mgs_problem_spec_read(context, arguments->problem, &job->spec));
    if (job->spec.on_device)
        return mgs_error_set(&context->error, MGS_INVALID,
                             "memory must be MGSOLVE_HOST in a collective call");
    if (!mgs_operation_works_on_files(job->spec.problem.operation))
        return mgs_error_set(
            &context->error, MGS_INVALID,
            "operation must be MGSOLVE_SOLVE, MGSOLVE_INVERSE or MGSOLVE_LOGDET in a collective "
            "call: factors belong on the rank that uses them");
    MGS_TRY(mgs_read_batch(arguments->batch, &job->spec.problem, false, operands, &context->error));
    job->count = operands->count;
    job->schedule = context->config.job.schedule;
    return MGS_OK;
}

static mgs_code distribute(mgsolve_context *context, mgs_comm *comm, const announcement *job,
                           const mgs_prepared_plan *plan, mgs_operands *operands) {
    mgs_distributed_batch batch = {.problem = job->spec.problem,
                                   .systems = job->count,
                                   .schedule = job->schedule,
                                   .scatters_input = true,
                                   .gathers_output = true,
                                   .engine = plan->engine,
                                   .weight = plan->options.weight,
                                   .source = mgs_strided_reader(operands),
                                   .sink = mgs_strided_writer(operands)};
    for (mgs_role role = 0; role < MGS_ROLES; role++)
        batch.outputs.system_bytes[role] = mgs_problem_bytes_if(&batch.problem, role, MGS_WRITTEN);
    mgs_distribution_result result;
    return mgs_distribute(comm, &batch, &result, &context->error);
}

static mgs_code run(mgsolve_context *context, mgs_comm *comm, const mgs_collective_arguments *arguments) {
    announcement job = {0};
    mgs_operands operands = {0};
    MGS_TRY(mgs_comm_agree(
        comm, mgs_comm_is_root(comm) ? read_arguments(context, arguments, &job, &operands) : MGS_OK,
        &context->error));
    comm->ops->broadcast(comm, &job, sizeof job, MGS_ROOT);
    if (job.count == 0)
        return MGS_OK;

    mgs_plan_request request = mgs_context_request(context, &job.spec, mgs_divide_up(job.count, comm->size));
    request.local_rank = comm->local_rank;
    request.local_size = comm->local_size;
    mgs_prepared_plan *plan = NULL;
    mgs_code code = mgs_comm_agree(comm, mgs_context_take_plan(context, &request, &plan), &context->error);
    if (code == MGS_OK)
        code = distribute(context, comm, &job, plan, &operands);
    if (plan)
        mgs_plan_cache_give_back(&context->shared->cache, plan);
    return code;
}

mgsolve_code mgsolve_private_run(mgsolve_context *context, mgs_comm *comm,
                                 const mgs_collective_arguments *arguments) {
    mgs_context_enter(context);
    return mgs_context_leave(context, run(context, comm, arguments));
}
