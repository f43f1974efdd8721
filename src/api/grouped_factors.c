#include "api/grouped_factors.h"

#include "api/plan.h"
#include "base/pages.h"
#include "kernels/cpu/cpu.h"
#include "plan/thread_pool.h"

#include <stdlib.h>

enum { SLICE_BYTES = 256 << 10, SLICES_PER_THREAD = 4 };
enum { FACTORING, SOLVING, PASSES };

typedef struct pass {
    int threads;
    mgs_thread_pool *pool;
    int64_t slice_systems, slices;
} pass;

struct mgs_grouped_factors {
    mgsolve_context *context;
    pid_t process; /* that has the pools' threads */
    mgs_problem problem;
    int64_t count;
    mgs_grouped_kernel kernel;
    mgs_bytes groups, workspaces;
    pass passes[PASSES];

    /* Each solve goes the other way through the slices, so it begins with the factors that are still cached.
     * Factoring goes forward, as its prefetching does. */
    bool backward;
    const mgsolve_batch *batch; /* during a pass */
};

static pass plan_pass(const mgs_grouped_kernel *kernel, const mgs_plan_request *request) {
    pass made = {mgs_policy_threads(request, mgs_planner_cores(request))};
    const int64_t pair = 2 * kernel->group_systems, pairs = mgs_divide_up(request->count, pair);
    const int64_t share =
        made.threads > 1 ? mgs_divide_up(pairs, (int64_t)SLICES_PER_THREAD * made.threads) : pairs;
    made.slice_systems = pair * mgs_min(share, mgs_divide_up(SLICE_BYTES, 2 * kernel->group_bytes));
    made.slices = mgs_divide_up(request->count, made.slice_systems);
    made.threads = (int)mgs_min(made.threads, made.slices);
    return made;
}

/* A forked child has none of its parent's threads, and leaves their pools as they lie. */
static mgs_code start_threads(mgs_grouped_factors *self) {
    const pid_t process = self->context->shared->process;
    if (self->process == process)
        return MGS_OK;
    mgs_code code = MGS_OK;
    for (pass *each = self->passes; each < self->passes + PASSES; each++) {
        each->pool = NULL;
        if (code == MGS_OK)
            code = mgs_thread_pool_open(each->threads, &each->pool, &self->context->error);
    }
    for (int i = 0; i < PASSES && code != MGS_OK; i++)
        mgs_thread_pool_close(self->passes[i].pool);
    self->process = code == MGS_OK ? process : 0;
    return code;
}

static mgs_code create(mgsolve_context *context, const mgsolve_problem *problem, int64_t count,
                       mgs_grouped_factors **made) {
    mgsolve_problem stored = *problem;
    stored.operation = MGSOLVE_LU_SOLVE;
    stored.nrhs = 1;
    mgs_problem_spec specs[PASSES];
    MGS_TRY(mgs_problem_spec_read(context, problem, &specs[FACTORING]));
    MGS_TRY(mgs_problem_spec_read(context, &stored, &specs[SOLVING]));
    mgs_grouped_kernel kernel = mgs_cpu_choose_best(&specs[FACTORING].problem).grouped;
    if (specs[FACTORING].on_device || !mgs_policy_rules_out_gpu(&context->config.execution) ||
        !kernel.factor || count < 2 * kernel.group_systems)
        return MGS_OK;

    mgs_grouped_factors *self = *made = malloc(sizeof *self);
    if (!self)
        return mgs_error_memory(&context->error, "the factors");
    kernel.workspace_bytes = mgs_round_up(kernel.workspace_bytes, 4 * MGS_KIB);
    *self = (mgs_grouped_factors){context, 0, specs[FACTORING].problem, count, kernel};
    for (int i = 0; i < PASSES; i++) {
        const mgs_plan_request request = mgs_context_request(context, &specs[i], count);
        self->passes[i] = plan_pass(&kernel, &request);
    }
    const int64_t threads = mgs_max(self->passes[FACTORING].threads, self->passes[SOLVING].threads);
    MGS_TRY(mgs_pages_allocate(threads * kernel.workspace_bytes, "the threads' workspaces", &self->workspaces,
                               &context->error));
    MGS_TRY(mgs_pages_allocate(mgs_divide_up(count, kernel.group_systems) * kernel.group_bytes, "the factors",
                               &self->groups, &context->error));
    return start_threads(self);
}

mgsolve_code mgsolve_private_grouped_create(mgsolve_context *context, const mgsolve_problem *problem,
                                            int64_t count, mgs_grouped_factors **factors) {
    *factors = NULL;
    mgs_context_enter(context);
    const fenv_t callers = mgs_float_modes_reset();
    const mgs_code code = create(context, problem, count, factors);
    fesetenv(&callers);
    if (code != MGS_OK && *factors) {
        mgsolve_private_grouped_destroy(*factors);
        *factors = NULL;
    }
    return mgs_context_leave(context, code);
}

static void work_on_slice(void *context, int thread, int64_t turn) {
    const mgs_grouped_factors *self = context;
    const mgsolve_batch *whole = self->batch;
    const pass *own = &self->passes[whole->b.data ? SOLVING : FACTORING];
    const int64_t first = (self->backward ? own->slices - 1 - turn : turn) * own->slice_systems;
    const int64_t skipped = first * self->problem.n * mgs_dtype_bytes(self->problem.dtype); /* of b and x */
    char *groups = (char *)self->groups.data + first / self->kernel.group_systems * self->kernel.group_bytes;
    void *workspace = (char *)self->workspaces.data + thread * self->kernel.workspace_bytes;
    mgs_batch batch = {self->problem, mgs_min(own->slice_systems, self->count - first),
                       .status = whole->status + first};
    if (whole->b.data) {
        batch.a = groups;
        batch.b = (const char *)whole->b.data + skipped;
        batch.x = (char *)whole->x.data + skipped;
        self->kernel.solve(&batch, workspace);
    } else {
        batch.a = (const char *)whole->a.data + skipped * self->problem.n;
        batch.x = groups;
        self->kernel.factor(&batch, workspace);
    }
}

static mgs_code execute(mgs_grouped_factors *self, const mgsolve_batch *batch) {
    const intptr_t apart = (intptr_t)batch->x.data - (intptr_t)batch->b.data;
    if (batch->b.data && apart != 0 &&
        llabs(apart) < self->count * self->problem.n * mgs_dtype_bytes(self->problem.dtype))
        return mgs_error_set(&self->context->error, MGS_INVALID, "x overlaps b without being the same array");
    MGS_TRY(start_threads(self));
    const pass *own = &self->passes[batch->b.data ? SOLVING : FACTORING];
    self->batch = batch;
    self->backward = batch->b.data && !self->backward;
    mgs_thread_pool_run(own->pool, own->slices, work_on_slice, self);
    return MGS_OK;
}

mgsolve_code mgsolve_private_grouped_execute(mgs_grouped_factors *factors, const mgsolve_batch *batch) {
    mgs_context_enter(factors->context);
    const fenv_t callers = mgs_float_modes_reset();
    const mgs_code code = execute(factors, batch);
    fesetenv(&callers);
    return mgs_context_leave(factors->context, code);
}

void mgsolve_private_grouped_destroy(mgs_grouped_factors *factors) {
    mgs_context_enter(factors->context);
    for (int i = 0; i < PASSES && factors->process == factors->context->shared->process; i++)
        mgs_thread_pool_close(factors->passes[i].pool);
    mgs_pages_release(&factors->groups);
    mgs_pages_release(&factors->workspaces);
    free(factors);
}
