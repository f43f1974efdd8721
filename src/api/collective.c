/* The calls of mgsolve_mpi.h. No rank returns between two collectives: each phase ends in an agreement. */
#include "api/arguments.h"
#include "api/plan.h"
#include "io/strided.h"
#include "mpi/comm_mpi.h"
#include "mpi/distribute.h"

#include <mgsolve/mgsolve_mpi.h>
#include <stdlib.h>
#include <string.h>

typedef struct call {
    mgsolve_context *context; /* null if the caller's is unusable */
    mgs_error *error;
    mgs_mpi_rank rank;
    const char *path;
    const mgsolve_problem *problem;
    const mgsolve_batch *batch;
} call;

/* What the root tells the others. */
typedef struct announcement {
    mgs_problem_spec spec;
    int64_t count;
    mgs_schedule schedule;
} announcement;

/* Without a communicator each rank can only find this out for itself. */
static mgs_code check_mpi(MPI_Comm comm, mgs_error *error) {
    int started = 0, ended = 0, joins_groups = 0;
    MPI_Initialized(&started);
    MPI_Finalized(&ended);
    if (!started || ended)
        return mgs_error_set(error, MGS_INVALID, "the call must come between MPI_Init and MPI_Finalize");
    if (comm == MPI_COMM_NULL)
        return mgs_error_set(error, MGS_INVALID, "comm is MPI_COMM_NULL");
    MPI_Comm_test_inter(comm, &joins_groups);
    return joins_groups ? mgs_error_set(error, MGS_INVALID, "comm is an intercommunicator") : MGS_OK;
}

static mgs_code check_root(int root, MPI_Comm comm, mgs_error *error) {
    int size = 0;
    int64_t bounds[] = {root, -(int64_t)root};
    MPI_Comm_size(comm, &size);
    MPI_Allreduce(MPI_IN_PLACE, bounds, 2, MPI_INT64_T, MPI_MIN, comm);
    if (bounds[0] != -bounds[1])
        return mgs_error_set(error, MGS_INVALID, "root differs between the ranks: some give %d and some %d",
                             (int)bounds[0], (int)-bounds[1]);
    if (root < 0 || root >= size)
        return mgs_error_set(error, MGS_INVALID, "root is %d, but comm has %d ranks", root, size);
    return MGS_OK;
}

static mgs_code check_context(const mgsolve_context *context, mgs_error *error) {
    if (!context)
        return mgs_error_set(error, MGS_INVALID, "the context is null");
    if (strncmp(context->build_id, mgs_build_id, sizeof context->build_id - 1) != 0)
        return mgs_error_set(error, MGS_INVALID,
                             "libmgsolve is build %s, but libmgsolve_mpi is %s: install both from one build",
                             context->build_id, mgs_build_id);
    return MGS_OK;
}

static mgsolve_code call_together(call *self, int root, MPI_Comm comm, mgs_code (*body)(call *self)) {
    const fenv_t callers = mgs_float_modes_reset();
    mgs_error unheard;
    self->error = self->context ? &self->context->error : &unheard;
    mgs_code code = check_mpi(comm, self->error);
    if (code == MGS_OK)
        code = check_root(root, comm, self->error);
    if (code == MGS_OK) {
        mgs_comm_adopt(&self->rank, comm, root);
        code = mgs_comm_agree(&self->rank.comm, check_context(self->context, self->error), self->error);
        if (code == MGS_OK && self->context) {
            mgs_context_enter(self->context);
            code = body(self);
        }
        mgs_comm_release(&self->rank);
    }
    self->error = NULL;
    fesetenv(&callers);
    return self->context ? mgs_context_leave(self->context, code) : MGSOLVE_INVALID;
}

static mgs_code read_file(const call *self, char name[MGS_PATH_BYTES], mgs_bytes *content) {
    if (!self->path)
        return mgs_error_set(self->error, MGS_INVALID, "path is null");
    snprintf(name, MGS_PATH_BYTES, "%s", self->path);
    return mgs_file_load(self->path, MGS_MAX_CONFIG_FILE_BYTES, content, self->error);
}

static mgs_code load(call *self) {
    mgs_comm *comm = &self->rank.comm;
    char name[MGS_PATH_BYTES] = "";
    mgs_bytes content = {0};
    MGS_TRY(
        mgs_comm_agree(comm, mgs_comm_is_root(comm) ? read_file(self, name, &content) : MGS_OK, self->error));
    comm->ops->broadcast(comm, name, sizeof name, MGS_ROOT);

    const mgs_identity identity = {mgs_comm_exchanged(comm, comm->rank), comm->local_rank, comm->host};
    mgs_config config;
    mgs_code code = mgs_comm_share(comm, &content, MGS_ROOT, self->error);
    if (code == MGS_OK)
        code = mgs_comm_agree(comm, mgs_context_read(self->context, name, &content, &identity, &config),
                              self->error);
    if (code == MGS_OK)
        mgs_context_adopt(self->context, &config);
    free(content.data);
    return code;
}

mgsolve_code mgsolve_mpi_load(mgsolve_context *context, const char *path, int root, MPI_Comm comm) {
    return call_together(&(call){.context = context, .path = path}, root, comm, load);
}

static mgs_code read_arguments(const call *self, announcement *job, mgs_operands *operands) {
    MGS_TRY(mgs_problem_spec_read(self->context, self->problem, &job->spec));
    if (job->spec.on_device)
        return mgs_error_set(self->error, MGS_INVALID, "memory must be MGSOLVE_HOST in a collective call");
    if (!mgs_operation_works_on_files(job->spec.problem.operation))
        return mgs_error_set(
            self->error, MGS_INVALID,
            "operation must be MGSOLVE_SOLVE, MGSOLVE_INVERSE or MGSOLVE_LOGDET in a collective "
            "call: factors belong on the rank that uses them");
    MGS_TRY(mgs_read_batch(self->batch, &job->spec.problem, false, operands, self->error));
    job->count = operands->count;
    job->schedule = self->context->config.job.schedule;
    return MGS_OK;
}

static mgs_code distribute(call *self, const announcement *job, const mgs_prepared_plan *plan,
                           mgs_operands *operands) {
    mgs_output outputs[MGS_OUTPUTS] = {
        [MGS_OUTPUT_SOLUTION] = {.system_bytes = mgs_problem_result_bytes(&job->spec.problem)},
        [MGS_OUTPUT_STATUS] = {.system_bytes = sizeof(int32_t)}};
    const mgs_distributed_batch batch = {.problem = job->spec.problem,
                                         .systems = job->count,
                                         .schedule = job->schedule,
                                         .scatters_input = true,
                                         .gathers_output = true,
                                         .engine = plan->engine,
                                         .weight = plan->options.weight,
                                         .source = mgs_strided_reader(operands),
                                         .outputs = outputs,
                                         .sink = mgs_strided_writer(operands)};
    mgs_distribution_result result;
    return mgs_distribute(&self->rank.comm, &batch, &result, self->error);
}

static mgs_code run(call *self) {
    mgs_comm *comm = &self->rank.comm;
    announcement job = {0};
    mgs_operands operands = {0};
    MGS_TRY(mgs_comm_agree(comm, mgs_comm_is_root(comm) ? read_arguments(self, &job, &operands) : MGS_OK,
                           self->error));
    comm->ops->broadcast(comm, &job, sizeof job, MGS_ROOT);
    if (job.count == 0)
        return MGS_OK;

    mgs_plan_request request =
        mgs_context_request(self->context, &job.spec, mgs_divide_up(job.count, comm->size));
    request.local_rank = comm->local_rank;
    request.local_size = comm->local_size;
    mgs_prepared_plan *plan = NULL;
    mgs_code code = mgs_comm_agree(comm, mgs_context_take_plan(self->context, &request, &plan), self->error);
    if (code == MGS_OK)
        code = distribute(self, &job, plan, &operands);
    if (plan)
        mgs_plan_cache_give_back(&self->context->shared->cache, plan);
    return code;
}

mgsolve_code mgsolve_mpi_run(mgsolve_context *context, const mgsolve_problem *problem,
                             const mgsolve_batch *batch, int root, MPI_Comm comm) {
    return call_together(&(call){.context = context, .problem = problem, .batch = batch}, root, comm, run);
}
