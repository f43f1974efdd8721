/* No rank returns between two collectives: each phase ends in an agreement. */
#include "api/collective.h"

#include "api/arguments.h"
#include "api/plan.h"
#include "api/roots_memory.h"
#include "base/pages.h"
#include "mpi/comm/shared_memory.h"
#include "mpi/distribute/distribute.h"

#include <inttypes.h>
#include <stdlib.h>

/* A batch that the root solves in less time than this is not worth sharing out. */
#define LEAST_SECONDS_ON_A_NODE 400e-6
#define LEAST_SECONDS_BETWEEN_NODES 5e-3

/* What the root tells the others. */
typedef struct announcement {
    bool refused, root_solves_alone, in_shared_memory;
    mgs_problem_spec spec;
    int64_t count;
    mgs_schedule schedule;
    int ranks_per_leader;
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

static mgs_plan_request request_for(const mgsolve_context *context, const mgs_comm *comm,
                                    const announcement *job) {
    const bool takes_all = job->root_solves_alone && mgs_comm_is_root(comm);
    mgs_plan_request request =
        mgs_context_request(context, &job->spec, mgs_divide_up(job->count, takes_all ? 1 : comm->size));
    request.local_rank = comm->local_rank;
    request.local_size = comm->local_size;
    return request;
}

static bool is_one_node(const mgs_comm *comm, const announcement *job) {
    return comm->nodes == 1 && (job->ranks_per_leader < 0 || job->ranks_per_leader >= comm->size);
}

static bool is_too_short_to_share(const mgsolve_context *context, const mgs_comm *comm,
                                  const announcement *job) {
    const double least = is_one_node(comm, job) ? LEAST_SECONDS_ON_A_NODE : LEAST_SECONDS_BETWEEN_NODES;
    const double on_one_core = (double)job->count * mgs_engine_cpu_seconds(&job->spec.problem);
    const mgs_plan_request request = request_for(context, comm, job);
    return on_one_core < least || on_one_core < least * mgs_planner_cores(&request); /* asking takes time */
}

static mgs_code read_arguments(mgsolve_context *context, const mgs_comm *comm,
                               const mgs_collective_arguments *arguments, announcement *job,
                               mgs_operands *operands) {
    MGS_TRY(mgs_problem_spec_read(context, arguments->problem, &job->spec));
    if (job->spec.sizes)
        return mgs_error_set(&context->error, MGS_INVALID,
                             "sizes cannot be mixed in a collective call: make a call for each size");
    if (job->spec.on_device)
        return mgs_error_set(&context->error, MGS_INVALID,
                             "memory must be MGSOLVE_HOST in a collective call");
    MGS_TRY(mgs_read_batch(arguments->batch, &job->spec.problem, false, operands, &context->error));
    job->count = operands->count;
    job->in_shared_memory = job->count > 0 && mgs_region_holding(context->regions, operands, MGS_A);
    job->schedule = context->config.job.schedule;
    job->ranks_per_leader = (int)context->config.job.ranks_per_leader;
    job->root_solves_alone = comm->size == 1 || (job->schedule == MGS_SCHEDULE_DYNAMIC &&
                                                 is_too_short_to_share(context, comm, job));
    return job->count > 0 ? mgs_context_check_on_host(context, operands) : MGS_OK;
}

/* Collective. */
static mgs_code distribute(mgsolve_context *context, mgs_comm *comm, mgs_node *node, const announcement *job,
                           const mgs_loan *loan, const mgs_prepared_plan *plan,
                           const mgs_operands *operands) {
    mgs_roots_memory roots;
    if (mgs_comm_is_root(comm))
        mgs_roots_memory_describe(&roots, operands, context->regions);
    comm->ops->broadcast(comm, &roots, sizeof roots, MGS_ROOT);

    mgs_distributed_batch batch = {
        .problem = job->spec.problem,
        .systems = job->count,
        .schedule = job->schedule,
        .node = node,
        .loan = *loan,
        .engine = plan->engine,
        .cores = (int)mgs_max(mgs_planner_likely_cores(plan->request.local_size), plan->cores),
        .weight = plan->options.weight};
    for (mgs_role role = 0; role < MGS_ROLES; role++)
        if (mgs_operand_is_given(&roots.operands.arrays[role]))
            batch.outputs.system_bytes[role] = mgs_problem_bytes_if(&batch.problem, role, MGS_WRITTEN);

    mgs_operands own = roots.operands;
    mgs_task task = {0};
    if (mgs_comm_is_root(comm))
        task = mgs_plan_task(plan, &own);
    else if (mgs_node_find_root(node, comm) < 0)
        batch.fetches = batch.stores = true;
    else if (!loan->rests)
        mgs_roots_memory_reach(&roots, context->regions, plan, &own, &task, &batch.fetches, &batch.stores);
    batch.source = task.source;
    batch.sink = task.sink;
    batch.apart = !mgs_node_is_unanimous(node, comm, batch.fetches || batch.stores);
    mgs_distribution_result result;
    return mgs_distribute(comm, &batch, &result, &context->error);
}

/* Ranks that share a GPU take turns on it. Ranks that solve on the CPU lose more time by copying the root's
 * own memory than the root's threads do by running on their cores. */
static mgs_offer offer_of(const mgs_comm *comm, const mgs_node *node, const announcement *job,
                          const mgs_prepared_plan *plan) {
    const mgs_device *gpu = plan->request.device;
    if (!gpu && (job->in_shared_memory || mgs_node_find_root(node, comm) < 0))
        return (mgs_offer){0};
    const mgs_cpu_set granted = mgs_planner_granted();
    return (mgs_offer){mgs_lending_kind(&plan->options, gpu ? gpu->info.uuid : NULL), granted, granted,
                       plan->cores, plan->options.threads};
}

/* Collective. A draft tells each rank which GPU it would use, and is all that a rank which rests needs. */
static mgs_code solve_together(mgsolve_context *context, mgs_comm *comm, mgs_node *node,
                               const announcement *job, mgs_prepared_plan **plan, mgs_operands *operands) {
    MGS_TRY(mgs_node_open(node, comm, job->ranks_per_leader, &context->error));
    mgs_plan_request request = request_for(context, comm, job), draft = request;
    draft.is_draft = true;
    mgs_code code = mgs_context_take_plan(context, &draft, plan);
    const mgs_offer offer = code == MGS_OK ? offer_of(comm, node, job, *plan) : (mgs_offer){0};
    const mgs_loan loan =
        job->schedule == MGS_SCHEDULE_DYNAMIC ? mgs_lending_settle(node, comm, offer) : (mgs_loan){0};
    if (code == MGS_OK && !loan.rests) {
        mgs_prepared_plan *offered = *plan; /* held, or the two could evict each other in every call */
        *plan = NULL;
        mgs_execution_options options;
        mgs_loan_enlarge(&loan, &request, &options);
        code = mgs_context_take_plan(context, &request, plan);
        mgs_plan_cache_give_back(&context->shared->cache, offered);
    }
    MGS_TRY(mgs_comm_agree(comm, code, &context->error));
    return distribute(context, comm, node, job, &loan, *plan, operands);
}

/* Collective. The others take a plan too, so that their options are refused whatever the batch's size. */
static mgs_code solve_on_root(mgsolve_context *context, mgs_comm *comm, const announcement *job,
                              mgs_prepared_plan **plan, mgs_operands *operands) {
    mgs_plan_request request = request_for(context, comm, job);
    mgs_code code = mgs_context_take_plan(context, &request, plan);
    if (code == MGS_OK && mgs_comm_is_root(comm)) {
        mgs_task task = mgs_plan_task(*plan, operands);
        code = mgs_engine_solve((*plan)->engine, &task, &context->error);
    }
    return mgs_comm_agree(comm, code, &context->error);
}

static mgs_code run(mgsolve_context *context, mgs_comm *comm, const mgs_collective_arguments *arguments) {
    mgs_error *error = &context->error;
    announcement job = {0};
    mgs_operands operands = {0};
    mgs_code code =
        mgs_comm_is_root(comm) ? read_arguments(context, comm, arguments, &job, &operands) : MGS_OK;
    job.refused = code != MGS_OK;
    comm->ops->broadcast(comm, &job, sizeof job, MGS_ROOT);
    if (job.refused || job.count == 0)
        return job.refused ? mgs_comm_agree(comm, code, error) : MGS_OK;

    mgs_prepared_plan *plan = NULL;
    code = job.root_solves_alone ? solve_on_root(context, comm, &job, &plan, &operands)
                                 : solve_together(context, comm, arguments->node, &job, &plan, &operands);
    if (plan)
        mgs_plan_cache_give_back(&context->shared->cache, plan);
    return code;
}

mgsolve_code mgsolve_private_run(mgsolve_context *context, mgs_comm *comm,
                                 const mgs_collective_arguments *arguments) {
    mgs_context_enter(context);
    return mgs_context_leave(context, run(context, comm, arguments));
}

static mgs_code describe_region(const mgs_comm *comm, const mgs_collective_arguments *arguments,
                                mgs_region *region, mgs_error *error) {
    if (!arguments->memory)
        return mgs_error_set(error, MGS_INVALID, "memory is null");
    if (!region)
        return mgs_error_memory(error, "a list of allocations");
    if (!mgs_comm_is_root(comm))
        return MGS_OK;
    if (arguments->bytes < 0)
        return mgs_error_set(error, MGS_INVALID, "bytes is %" PRId64 ", not a size", arguments->bytes);
    region->memory.size = mgs_max(arguments->bytes, 1);
    return mgs_file_random_tag(&region->tag, error);
}

/* Collective. */
static mgs_code allocate(mgs_comm *comm, const mgs_collective_arguments *arguments, int ranks_per_leader,
                         mgs_region *region, mgs_error *error) {
    MGS_TRY(mgs_comm_agree(comm, describe_region(comm, arguments, region, error), error));
    int64_t roots[] = {(int64_t)region->tag, region->memory.size, ranks_per_leader};
    comm->ops->broadcast(comm, roots, sizeof roots, MGS_ROOT);
    *region = (mgs_region){.tag = (uint64_t)roots[0]};
    MGS_TRY(mgs_node_open(arguments->node, comm, (int)roots[2], error));
    MGS_TRY(mgs_shared_memory_open(comm, mgs_node_find_root(arguments->node, comm), roots[1], &region->memory,
                                   error));
    const mgs_code code = mgs_comm_agree(
        comm,
        mgs_comm_is_root(comm) && !region->memory.data
            ? mgs_error_set(error, MGS_FAILED, "out of memory for %" PRId64 " shared bytes", roots[1])
            : MGS_OK,
        error);
    if (code != MGS_OK)
        mgs_pages_release(&region->memory);
    return code;
}

mgsolve_code mgsolve_private_alloc(mgsolve_context *context, mgs_comm *comm,
                                   const mgs_collective_arguments *arguments) {
    mgs_region *region = calloc(1, sizeof *region);
    const mgs_code code =
        allocate(comm, arguments, (int)context->config.job.ranks_per_leader, region, &context->error);
    if (code == MGS_OK && region->memory.data) {
        *arguments->memory = region->memory.data;
        region->next = context->regions;
        context->regions = region;
    } else {
        free(region);
    }
    return mgs_context_leave(context, code);
}

mgsolve_code mgsolve_private_free(mgsolve_context *context, void *memory) {
    mgs_region **region = &context->regions;
    while (*region && (*region)->memory.data != memory)
        region = &(*region)->next;
    if (memory && !*region)
        return mgs_context_leave(context,
                                 mgs_error_set(&context->error, MGS_INVALID,
                                               "memory is not from mgsolve_mpi_alloc with this context"));
    if (memory)
        mgs_region_free(region);
    return mgs_context_leave(context, MGS_OK);
}
