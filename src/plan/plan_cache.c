#include "plan/plan_cache.h"

#include "kernels/problem_key.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MOST_HOST_BYTES (4 * MGS_GIB)

enum { MEMORY_SHARE = 8 };

/* A rank's placement changes only with the cores that it borrows. */
static bool is_same_placement(const mgs_placement *one, const mgs_placement *other) {
    return !one || !other ? one == other
                          : one->cores == other->cores && one->gpu_sharers == other->gpu_sharers &&
                                memcmp(&one->cpus, &other->cpus, sizeof one->cpus) == 0;
}

/* Options are compared as bytes, so that a new key cannot be forgotten. A difference in the padding would
 * only cost a new plan. */
static bool serves(const mgs_prepared_plan *plan, const mgs_plan_request *request) {
    const mgs_plan_request *kept = &plan->request;
    return mgs_problem_equal(&kept->spec.problem, &request->spec.problem) &&
           (!request->device || kept->device == request->device) &&
           kept->spec.on_device == request->spec.on_device && kept->spec.verify == request->spec.verify &&
           kept->spec.tolerance == request->spec.tolerance && kept->local_rank == request->local_rank &&
           kept->local_size == request->local_size && kept->pooled_cores == request->pooled_cores &&
           kept->generated == request->generated && kept->keep_spans == request->keep_spans &&
           kept->is_draft == request->is_draft && strcmp(kept->devices, request->devices) == 0 &&
           memcmp((const void *)kept->options, (const void *)request->options, sizeof *kept->options) == 0 &&
           is_same_placement(kept->placement, request->placement) &&
           kept->spec.size_count == request->spec.size_count &&
           (!kept->spec.sizes || memcmp(kept->spec.sizes, request->spec.sizes,
                                        (size_t)kept->spec.size_count * sizeof(int32_t)) == 0);
}

static bool is_for_stream(const mgs_prepared_plan *plan, const void *stream) {
    const bool per_thread = (uintptr_t)stream == 2; /* cudaStreamPerThread */
    return plan->request.stream == stream && (!per_thread || pthread_equal(plan->thread, pthread_self()));
}

static bool is_idle(const mgs_prepared_plan *plan) {
    return !plan->in_use && !plan->captured;
}

/* Moves the plan that `link` points to, to the front of `list`. */
static void move(mgs_prepared_plan **link, mgs_prepared_plan **list) {
    mgs_prepared_plan *plan = *link;
    *link = plan->next;
    plan->next = *list;
    *list = plan;
}

/* Closing may wait for threads or a GPU, so it is done outside the lock. */
static void close_all(mgs_prepared_plan *list) {
    for (mgs_prepared_plan *next; list; list = next) {
        next = list->next;
        mgs_planner_close(list);
    }
}

mgs_prepared_plan *mgs_plan_cache_take(mgs_plan_cache *cache, mgs_plan_request *request) {
    pthread_mutex_lock(&cache->lock);
    mgs_prepared_plan **link = &cache->plans, *outgrown = NULL;
    while (*link && !(is_idle(*link) && is_for_stream(*link, request->stream) && serves(*link, request)))
        link = &(*link)->next;
    mgs_prepared_plan *plan = *link;
    if (plan && mgs_policy_outgrows(request, &plan->request, plan->cores)) {
        move(link, &outgrown);
        plan = NULL;
    } else if (plan) {
        move(link, &cache->plans);
        plan->in_use = true;
        plan->request.systems = request->systems;
        plan->log = *request->log;
    }
    pthread_mutex_unlock(&cache->lock);
    close_all(outgrown);
    return plan;
}

/* A graph keeps the kernels that it captures, so the final ones matter most. */
static int fitness_for_graph(const mgs_prepared_plan *plan) {
    return 2 * !plan->upgrades + plan->captured;
}

mgs_prepared_plan *mgs_plan_cache_take_for_graph(mgs_plan_cache *cache, const mgs_plan_request *request) {
    mgs_prepared_plan *found = NULL;
    pthread_mutex_lock(&cache->lock);
    for (mgs_prepared_plan *plan = cache->plans; plan; plan = plan->next)
        if (!plan->in_use && serves(plan, request) &&
            (!found || fitness_for_graph(plan) > fitness_for_graph(found)))
            found = plan;
    if (found)
        found->captured = true;
    pthread_mutex_unlock(&cache->lock);
    return found;
}

/* Ranks that share a node share its bounds. */
static void insert(mgs_plan_cache *cache, mgs_prepared_plan *made) {
    const mgs_plan_request *request = &made->request;
    const int64_t memory = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE),
                  sharers = request->placement ? request->placement->gpu_sharers : request->local_size;
    int64_t host_room =
        mgs_min(memory / MEMORY_SHARE / request->local_size, MOST_HOST_BYTES) - made->host_bytes;
    int64_t gpu_room =
        request->device ? request->device->info.memory_bytes / MEMORY_SHARE / sharers - made->gpu_bytes : 0;
    int places = MGS_MOST_KEPT_PLANS - 1;

    mgs_prepared_plan *evicted = NULL;
    made->thread = pthread_self();
    made->in_use = true;
    pthread_mutex_lock(&cache->lock);
    made->next = cache->plans;
    cache->plans = made;
    for (mgs_prepared_plan **link = &made->next, *plan; (plan = *link);) {
        bool fits = true;
        if (is_idle(plan) && plan->host_bytes > 0)
            fits = (host_room -=
                    plan->host_bytes + (plan->engine ? mgs_engine_lent_bytes(plan->engine) : 0)) >= 0;
        if (is_idle(plan) && fits && plan->request.device == request->device)
            fits = (gpu_room -= plan->gpu_bytes) >= 0 && places-- > 0;
        if (fits)
            link = &plan->next;
        else
            move(link, &evicted);
    }
    pthread_mutex_unlock(&cache->lock);
    close_all(evicted);
}

mgs_code mgs_plan_cache_make(mgs_plan_cache *cache, mgs_plan_request request,
                             const mgs_kernel_sharing *sharing, mgs_prepared_plan **made, mgs_error *error) {
    mgs_bytes choice = {0};
    mgs_code code = sharing          ? sharing->choose(sharing->context, &request, &choice, error)
                    : request.device ? mgs_planner_choose_kernel(&request, &choice, error)
                                     : MGS_OK;
    if (code == MGS_OK) {
        code = mgs_planner_open(&request, &choice, made, error);
        if (code == MGS_FAILED && mgs_plan_cache_clear(cache)) /* they may hold the memory that it lacked */
            code = mgs_planner_open(&request, &choice, made, error);
    }
    free(choice.data);
    if (code == MGS_OK)
        insert(cache, *made);
    return code;
}

void mgs_plan_cache_give_back(mgs_plan_cache *cache, mgs_prepared_plan *plan) {
    pthread_mutex_lock(&cache->lock);
    plan->in_use = false;
    plan->log = (mgs_log){0}; /* its owner may be gone before the next use */
    pthread_mutex_unlock(&cache->lock);
}

void mgs_plan_cache_drop(mgs_plan_cache *cache, mgs_prepared_plan *plan) {
    pthread_mutex_lock(&cache->lock);
    mgs_prepared_plan **link = &cache->plans;
    while (*link != plan)
        link = &(*link)->next;
    *link = plan->next;
    pthread_mutex_unlock(&cache->lock);
    mgs_planner_close(plan);
}

bool mgs_plan_cache_clear(mgs_plan_cache *cache) {
    mgs_prepared_plan *idle = NULL;
    pthread_mutex_lock(&cache->lock);
    for (mgs_prepared_plan **link = &cache->plans; *link;)
        if (is_idle(*link))
            move(link, &idle);
        else
            link = &(*link)->next;
    pthread_mutex_unlock(&cache->lock);
    const bool any = idle != NULL;
    close_all(idle);
    return any;
}

void mgs_plan_cache_close(mgs_plan_cache *cache) {
    close_all(cache->plans);
    cache->plans = NULL;
}
