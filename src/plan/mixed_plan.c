#include "plan/mixed_plan.h"

#include "plan/thread_pool.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_COMPILING_THREADS = 16 }; /* each also proves its kernel on the GPU, in some hundred megabytes */

typedef struct kernel_choice {
    mgs_plan_request request;
    int group;
    mgs_bytes kernel; /* empty for the general one */
    mgs_error error;
} kernel_choice;

static void choose_kernel(void *choices, int thread, int64_t item) {
    (void)thread;
    kernel_choice *own = (kernel_choice *)choices + item;
    own->error.code = mgs_planner_choose_kernel(&own->request, &own->kernel, &own->error);
}

static int compare_work(const void *first, const void *second) {
    const mgs_plan_request *one = &((const kernel_choice *)first)->request,
                           *other = &((const kernel_choice *)second)->request;
    const double excess = one->systems * mgs_problem_flops(&one->spec.problem) -
                          other->systems * mgs_problem_flops(&other->spec.problem);
    return (excess < 0) - (excess > 0);
}

/* The groups with the most work come first, and only they may get specialised kernels. */
static mgs_code choose_kernels(const mgs_prepared_plan *plan, kernel_choice *choices, mgs_error *error) {
    const mgs_groups *groups = &plan->mixed->groups;
    for (int i = 0; i < groups->count; i++) {
        choices[i] = (kernel_choice){plan->request, i};
        choices[i].request.spec.problem = groups->each[i].problem;
        choices[i].request.spec.sizes = NULL;
        choices[i].request.systems = (double)groups->each[i].count;
    }
    qsort(choices, (size_t)groups->count, sizeof *choices, compare_work);

    /* Kernels that are timed must have the GPU to themselves. */
    const int64_t wanted = mgs_min(groups->count, MGS_MOST_SPECIALISED_SIZES);
    const bool only_compiles =
        plan->options.tune == MGS_TUNE_OFF ||
        (plan->options.tune == MGS_TUNE_AUTO && plan->request.tuning_level == MGS_TUNING_LEVEL_COMPILE);
    const int64_t threads =
        only_compiles ? mgs_clamp(wanted, 1, mgs_min(plan->cores, MOST_COMPILING_THREADS)) : 1;
    mgs_thread_pool *pool = NULL;
    mgs_code code = mgs_thread_pool_open((int)threads, &pool, error);
    if (code == MGS_OK)
        mgs_thread_pool_run(pool, wanted, choose_kernel, choices);
    mgs_thread_pool_close(pool);
    for (int i = 0; i < wanted && code == MGS_OK; i++)
        if (choices[i].error.code != MGS_OK)
            code = (*error = choices[i].error).code;
    return code;
}

static mgs_code load_kernel(mgs_prepared_plan *plan, const kernel_choice *choice, mgs_error *error) {
    mgs_mixed_plan *self = plan->mixed;
    mgs_device *device = plan->request.device;
    const mgs_problem *problem = &choice->request.spec.problem;
    mgs_solver **solver = &self->solvers[choice->group];
    if (choice->kernel.size > 0 && !mgs_tune_is_pending(&choice->kernel))
        MGS_TRY(mgs_tune_load(device, problem, &choice->kernel, solver, error));
    else
        MGS_TRY(mgs_solver_open_beside(device, problem, (const mgs_solver *const *)self->solvers,
                                       self->groups.count, solver, error));
    MGS_TRY(mgs_planner_await_kernel(plan, problem, &choice->kernel, *solver, error));
    self->specialised += strcmp(mgs_solver_name(*solver), "general") != 0;
    return MGS_OK;
}

static mgs_code open_on_gpu(mgs_prepared_plan *plan, const mgs_check *check, mgs_error *error) {
    mgs_mixed_plan *self = plan->mixed;
    const mgs_plan_request *request = &plan->request;
    const int count = self->groups.count;
    kernel_choice *choices = calloc((size_t)count + 1, sizeof *choices);
    self->solvers = (mgs_solver **)calloc((size_t)count + 1, sizeof(mgs_solver *));
    mgs_code code = choices && self->solvers ? choose_kernels(plan, choices, error)
                                             : mgs_error_memory(error, "the kernels of mixed sizes");
    for (int i = 0; i < count && choices; i++) {
        code = code == MGS_OK ? load_kernel(plan, &choices[i], error) : code;
        free(choices[i].kernel.data);
    }
    free(choices);
    MGS_TRY(code);

    const mgs_mixed_executor_config config = {request->device, request->spec.problem,
                                              &self->groups,   self->solvers,
                                              check,           !request->spec.on_device};
    MGS_TRY(mgs_mixed_executor_open(&config, &self->executor, error));
    plan->gpu_bytes = mgs_mixed_executor_bytes(self->executor);
    const int64_t cap = plan->options.device_memory;
    if (config.from_host && cap != MGS_UNSET && plan->gpu_bytes > cap)
        return mgs_error_set(error, MGS_INVALID,
                             "mixed sizes go to the GPU whole, in %" PRId64
                             " bytes, but device_memory allows %" PRId64 "; raise it, or use backend \"cpu\"",
                             plan->gpu_bytes, cap);
    return MGS_OK;
}

mgs_code mgs_mixed_plan_open(mgs_prepared_plan *plan, mgs_error *error) {
    mgs_problem_spec *spec = &plan->request.spec;
    const size_t size_bytes = (size_t)spec->size_count * sizeof *spec->sizes;
    mgs_mixed_plan *self = plan->mixed = calloc(1, sizeof *self);
    if (!self || !(self->sizes = malloc(size_bytes + 1)))
        return mgs_error_memory(error, "a plan for mixed sizes");
    spec->sizes = memcpy(self->sizes, spec->sizes, size_bytes);
    MGS_TRY(mgs_groups_make(&spec->problem, spec->sizes, spec->size_count, &self->groups, error));
    plan->host_bytes = spec->size_count * (int64_t)(sizeof *spec->sizes + sizeof *self->groups.list);
    const mgs_check *check = mgs_planner_check(spec, &self->check);
    if (plan->request.device)
        return open_on_gpu(plan, check, error);

    self->threads = plan->options.threads == MGS_UNSET ? mgs_policy_threads(&plan->request, plan->cores)
                                                       : (int)plan->options.threads;
    MGS_TRY(mgs_mixed_cpu_open(&self->groups, check, self->threads, &self->cpu, error));
    plan->host_bytes += self->threads * MGS_THREAD_BYTES + mgs_mixed_cpu_bytes(self->cpu);
    return MGS_OK;
}

void mgs_mixed_plan_close(mgs_mixed_plan *mixed) {
    if (!mixed)
        return;
    mgs_mixed_cpu_close(mixed->cpu);
    mgs_mixed_executor_close(mixed->executor);
    for (int i = 0; i < mixed->groups.count && mixed->solvers; i++)
        mgs_solver_close(mixed->solvers[i]);
    free((void *)mixed->solvers);
    mgs_groups_free(&mixed->groups);
    free(mixed->sizes);
    free(mixed);
}
