/* The plans that a context keeps for one-call work. Each starts cheap, and is made anew when the work that it
 * has met repays something better. */
#include "api/plan.h"

#define PINNING_SECONDS 0.1
#define GPU_LATENCY_SECONDS 1e-3 /* the CPU is through with a shorter batch before a GPU can help */

enum {
    KEPT_FOR_HOST = 8, /* each holds threads, and perhaps pinned memory */
    KEPT_FOR_DEVICE = 16,
    LATER_RUNS = 10 /* a compiled kernel is cached, so later runs of the program help to repay it */
};

static bool same_terms(const mgs_terms *one, const mgs_terms *other) {
    const mgs_problem *p = &one->problem, *q = &other->problem;
    return p->n == q->n && p->dtype == q->dtype && p->nrhs == q->nrhs && p->operation == q->operation &&
           p->layout == q->layout && p->refine == q->refine && one->on_device == other->on_device &&
           one->verify == other->verify && one->tolerance == other->tolerance;
}

static bool serves(const mgsolve_plan *plan, const mgs_order *order, const mgs_device *device) {
    return plan->kept && plan->edition == plan->context->edition &&
           same_terms(&plan->order.terms, &order->terms) && plan->order.local_rank == order->local_rank &&
           plan->order.local_size == order->local_size && (!device || plan->parts.device == device);
}

/* A plan has one workspace, so each stream has a plan of its own. */
static bool is_for_stream(const mgsolve_plan *plan, const void *stream) {
    const bool per_thread = (uintptr_t)stream == 2; /* cudaStreamPerThread */
    return plan->stream == stream && (!per_thread || pthread_equal(plan->thread, pthread_self()));
}

static void make_room(mgsolve_context *context, bool on_device) {
    int room = on_device ? KEPT_FOR_DEVICE : KEPT_FOR_HOST;
    for (mgsolve_plan *plan = TAILQ_FIRST(&context->plans), *next; plan; plan = next) {
        next = TAILQ_NEXT(plan, link);
        if (plan->kept && !plan->captured && plan->order.terms.on_device == on_device &&
            (plan->edition != context->edition || --room <= 0))
            mgsolve_plan_destroy(plan);
    }
}

/* Nothing can be planned during a capture, and a graph holds on to its plan's workspace. So the first capture
 * takes over the plan of an earlier call on any stream, and later ones share it. */
static mgs_code recall_for_graph(mgsolve_context *context, const mgs_order *order, const mgs_device *device,
                                 mgsolve_plan **found) {
    *found = NULL;
    for (mgsolve_plan *plan = TAILQ_FIRST(&context->plans); plan; plan = TAILQ_NEXT(plan, link))
        if (serves(plan, order, device) && (!*found || plan->captured))
            *found = plan;
    if (!*found)
        return mgs_error_set(
            &context->error, MGS_INVALID,
            "the stream is being captured, and this problem has no plan yet: make the same call "
            "once before the capture");
    (*found)->captured = true;
    return MGS_OK;
}

static bool repays_gpu(const mgsolve_context *context, const mgs_order *order, double systems) {
    const mgs_execution_options *options = &context->config.execution;
    if (mgs_plan_rules_out_gpu(options))
        return false;
    if (mgs_plan_insists_on_gpu(&context->config))
        return true;
    const double on_one_core = mgs_plan_cpu_seconds(&order->terms.problem);
    if ((double)order->count * on_one_core <
        GPU_LATENCY_SECONDS) /* spares small calls the question of cores */
        return false;
    const double each = on_one_core / mgs_order_cores(order, options);
    return (double)order->count * each > GPU_LATENCY_SECONDS &&
           systems * each > (context->gpus.any ? PINNING_SECONDS : MGS_GPU_START_SECONDS);
}

static bool is_outgrown(const mgsolve_plan *plan, const mgs_order *order) {
    return order->count / 2 > plan->order.count || (order->wants_gpu && !plan->order.wants_gpu) ||
           (order->specialises && !plan->order.specialises);
}

static mgs_code keep(mgsolve_context *context, const mgs_order *order, void *stream, double systems,
                     mgsolve_plan **made) {
    make_room(context, order->terms.on_device);
    MGS_TRY(mgs_plan_make(context, order, made));
    mgsolve_plan *plan = *made;
    plan->kept = true;
    plan->edition = context->edition;
    plan->systems_met = systems;
    plan->stream = stream;
    plan->thread = pthread_self();
    return MGS_OK;
}

mgs_code mgs_plan_recall(mgsolve_context *context, mgs_order order, void *stream, mgsolve_plan **found) {
    mgs_device *device = NULL;
    if (order.terms.on_device) {
        MGS_TRY(
            mgs_gpus_open(&context->gpus, context->config.placement.devices, 0, &device, &context->error));
        if (device->ops->stream_is_capturing(device, stream))
            return recall_for_graph(context, &order, device, found);
    }

    mgsolve_plan *plan = TAILQ_FIRST(&context->plans);
    while (plan && !(serves(plan, &order, device) && !plan->captured && is_for_stream(plan, stream)))
        plan = TAILQ_NEXT(plan, link);
    const double systems = (plan ? plan->systems_met : 0) + (double)order.count;
    order.wants_gpu = device || (plan && plan->order.wants_gpu) || repays_gpu(context, &order, systems);
    order.specialises =
        plan && (plan->order.specialises || mgs_plan_repays_specialising(plan, LATER_RUNS * systems));

    if (!plan || is_outgrown(plan, &order)) {
        order.count = mgs_max(order.count, plan ? plan->order.count : 0);
        mgsolve_plan_destroy(plan);
        return keep(context, &order, stream, systems, found);
    }
    plan->systems_met = systems;
    TAILQ_REMOVE(&context->plans, plan, link);
    TAILQ_INSERT_HEAD(&context->plans, plan, link);
    *found = plan;
    return mgs_plan_revive(plan);
}
