#include "tune/tune.h"

#include "base/clock.h"
#include "kernels/cuda/registry.h"
#include "kernels/problem_key.h"
#include "tune/build.h"
#include "tune/cache.h"

#include <stdlib.h>
#include <string.h>

static const double compiling_share = 0.8; /* of the budget; the rest is for timing */

/* A choice is this header and then the image, which the header's size keeps aligned. A pending
 * one has no image. */
typedef struct choice_header {
    mgs_problem_key problem;
    mgs_variant variant;
} choice_header;

_Static_assert(sizeof(choice_header) % 16 == 0, "an image must be aligned");

typedef struct search {
    mgs_device *device;
    const mgs_tune_request *request;
    mgs_cache cache;
    mgs_variant variants[MGS_MAX_VARIANTS];
    int count;
    mgs_cache_key tuned, untuned;
} search;

static choice_header header_for(const mgs_problem *problem, const mgs_variant *variant) {
    return (choice_header){mgs_problem_key_of(problem), *variant};
}

static mgs_code pack(const mgs_build *build, mgs_bytes *choice, mgs_error *error) {
    const int64_t size = (int64_t)sizeof(choice_header) + build->image.size;
    choice_header *header = malloc((size_t)size);
    if (!header)
        return mgs_error_memory(error, "a compiled kernel");
    *header = header_for(&build->problem, &build->variant);
    if (build->image.size > 0)
        memcpy(header + 1, build->image.data, (size_t)build->image.size);
    *choice = (mgs_bytes){header, size};
    return MGS_OK;
}

/* Launch parameters are worked out from a variant, so one that came as bytes is not taken on trust. */
static bool is_candidate(const mgs_device *device, const mgs_problem *problem, const mgs_variant *variant) {
    mgs_variant variants[MGS_MAX_VARIANTS];
    for (int i = mgs_registry_list(problem, &device->info.limits, variants) - 1; i >= 0; i--)
        if (memcmp(&variants[i], variant, sizeof *variant) == 0)
            return true;
    return false;
}

bool mgs_tune_is_pending(const mgs_bytes *choice) {
    return choice->size == (int64_t)sizeof(choice_header);
}

mgs_code mgs_tune_load(mgs_device *device, const mgs_problem *problem, const mgs_bytes *choice,
                       mgs_solver **solver, mgs_error *error) {
    *solver = NULL;
    if (choice->size == 0 || mgs_tune_is_pending(choice))
        return mgs_solver_open_general(device, problem, solver, error);
    choice_header header = {0};
    if (choice->size > (int64_t)sizeof header)
        memcpy(&header, choice->data, sizeof header);
    const choice_header expected = header_for(problem, &header.variant);
    if (memcmp(&header, &expected, sizeof header) != 0 || !is_candidate(device, problem, &header.variant))
        return mgs_error_set(error, MGS_FAILED, "the chosen kernel is for another problem, GPU or release");
    return mgs_solver_open(device, problem, &header.variant, (const char *)choice->data + sizeof header,
                           solver, error);
}

/* The default choice goes stale with its own source, and a tuned one with that of any candidate. */
static mgs_code make_keys(search *self, mgs_error *error) {
    const mgs_problem *problem = &self->request->problem;
    uint64_t hash = 0;
    for (int i = 0; i < self->count; i++) {
        char *source = mgs_registry_source(problem, &self->variants[i]);
        if (!source)
            return mgs_error_memory(error, "a kernel's source");
        hash = mgs_cache_hash(hash, &self->variants[i], sizeof self->variants[i]);
        hash = mgs_cache_hash(hash, source, (int64_t)strlen(source));
        free(source);
        if (i == 0)
            self->untuned = (mgs_cache_key){"default", *problem, hash};
    }
    self->tuned = (mgs_cache_key){"tuned", *problem, hash};
    return MGS_OK;
}

/* An entry that the driver will not load is a miss like any other. */
static bool load_choice(const search *self, const mgs_cache_key *key, mgs_bytes *choice) {
    if (!mgs_cache_load(&self->cache, key, choice))
        return false;
    mgs_solver *solver = NULL;
    mgs_error ignored;
    const bool loads = mgs_tune_load(self->device, &key->problem, choice, &solver, &ignored) == MGS_OK;
    if (loads)
        mgs_log_line(self->request->log, MGS_LOG_RANKS, "took the %s kernel %s from the cache", key->kind,
                     mgs_solver_name(solver));
    mgs_solver_close(solver);
    if (!loads || choice->size == 0) {
        free(choice->data);
        *choice = (mgs_bytes){0};
    }
    return loads;
}

/* For trouble that only costs a job speed. */
static mgs_code go_on(const mgs_tune_request *request, const char *consequence, mgs_error *error) {
    if (request->must_cache)
        return error->code;
    mgs_log_note(request->log, "%s: %s", consequence, error->message);
    return MGS_OK;
}

static mgs_code keep(const search *self, const mgs_cache_key *key, const mgs_verdict *verdict, double start,
                     mgs_bytes *choice, mgs_error *error) {
    const mgs_log *log = self->request->log;
    char name[MGS_VARIANT_NAME_BYTES] = "general";
    if (verdict->winner) {
        mgs_registry_name(&key->problem, &verdict->winner->variant, name);
        MGS_TRY(pack(verdict->winner, choice, error));
    }
    mgs_log_line(log, MGS_LOG_RANKS, "made the %s kernel %s in %.2f s", key->kind, name,
                 mgs_clock_now() - start);
    if (mgs_cache_store(&self->cache, key, choice, error) == MGS_OK)
        return MGS_OK;
    return go_on(self->request, "the kernel cache cannot be written, so later jobs will compile again",
                 error);
}

typedef enum attempt { ATTEMPT_JUDGED, ATTEMPT_NOTHING_RAN, ATTEMPT_CACHED_CODE_FAILED } attempt;

static mgs_code choose_afresh(const search *self, const mgs_tune_request *request, bool tunes,
                              mgs_bytes *choice, attempt *outcome, mgs_error *error) {
    const double start = mgs_clock_now();
    const double budget = request->budget_seconds > 0 ? request->budget_seconds : MGS_TUNE_BUDGET_SECONDS;
    const int count = tunes ? self->count : 1;
    mgs_build builds[MGS_MAX_VARIANTS];
    for (int i = 0; i < count; i++)
        builds[i] = (mgs_build){request->problem, self->variants[i], {0}};

    mgs_verdict verdict = {0};
    mgs_code code = MGS_OK;
    if (mgs_build_all(&self->device->info, request, budget * compiling_share, builds, count, error) != MGS_OK)
        code = go_on(request, "the general kernel runs, which is slower", error);
    else
        code =
            mgs_try_candidates(self->device, builds, count, tunes, start + budget, request, &verdict, error);
    *outcome = builds[0].cached ? ATTEMPT_CACHED_CODE_FAILED : ATTEMPT_NOTHING_RAN;
    if (verdict.judged)
        *outcome = ATTEMPT_JUDGED;
    if (code == MGS_OK && verdict.judged)
        code = keep(self, tunes ? &self->tuned : &self->untuned, &verdict, start, choice, error);
    else if (code == MGS_OK && request->must_cache && *outcome == ATTEMPT_NOTHING_RAN)
        code = mgs_error_set(error, MGS_FAILED, "no candidate could be run");
    if (code != MGS_OK) {
        free(choice->data);
        *choice = (mgs_bytes){0};
    }
    for (int i = 0; i < count; i++)
        free(builds[i].image.data);
    mgs_cache_trim(&self->cache);
    return code;
}

static mgs_code start_search(search *self, mgs_device *device, const mgs_tune_request *request,
                             mgs_error *error) {
    *self = (search){.device = device, .request = request};
    self->count = mgs_registry_list(&request->problem, &device->info.limits, self->variants);
    mgs_cache_init(&self->cache, request->cache_dir, &device->info);
    return make_keys(self, error);
}

mgs_code mgs_tune_prove_default(mgs_device *device, const mgs_tune_request *request, const mgs_bytes *image,
                                bool *proved, mgs_error *error) {
    const double start = mgs_clock_now();
    search self;
    MGS_TRY(start_search(&self, device, request, error));
    const mgs_build build = {request->problem, self.variants[0], *image};
    mgs_verdict verdict;
    MGS_TRY(mgs_try_candidates(device, &build, 1, false, start, request, &verdict, error));
    mgs_bytes choice = {0};
    *proved = verdict.judged;
    const mgs_code code = *proved ? keep(&self, &self.untuned, &verdict, start, &choice, error) : MGS_OK;
    free(choice.data);
    return code;
}

static mgs_code choose_pending(const search *self, mgs_bytes *choice, mgs_error *error) {
    if (mgs_build_is_possible(&self->device->info, self->request, &self->variants[0], error) != MGS_OK)
        return go_on(self->request, "the general kernel runs, which is slower", error);
    return pack(&(mgs_build){self->request->problem, self->variants[0]}, choice, error);
}

mgs_code mgs_tune_choose(mgs_device *device, const mgs_tune_request *request, mgs_bytes *choice,
                         mgs_error *error) {
    *choice = (mgs_bytes){0};
    search self;
    MGS_TRY(start_search(&self, device, request, error));
    if (self.count == 0)
        return MGS_OK;

    const mgs_tuning_level level = request->mode == MGS_TUNE_AUTO    ? request->level
                                   : request->mode == MGS_TUNE_FORCE ? MGS_TUNING_LEVEL_TUNE
                                                                     : MGS_TUNING_LEVEL_COMPILE;
    if (request->mode == MGS_TUNE_AUTO && load_choice(&self, &self.tuned, choice))
        return MGS_OK;
    if (level != MGS_TUNING_LEVEL_TUNE && load_choice(&self, &self.untuned, choice))
        return MGS_OK;
    if (level == MGS_TUNING_LEVEL_BACKGROUND)
        return choose_pending(&self, choice, error);

    const bool tunes = level == MGS_TUNING_LEVEL_TUNE;
    attempt outcome = ATTEMPT_JUDGED;
    MGS_TRY(choose_afresh(&self, request, tunes, choice, &outcome, error));
    if (outcome == ATTEMPT_CACHED_CODE_FAILED) {
        mgs_tune_request again = *request;
        again.recompile = true;
        MGS_TRY(choose_afresh(&self, &again, tunes, choice, &outcome, error));
    }
    if (outcome != ATTEMPT_JUDGED && tunes && request->mode == MGS_TUNE_AUTO)
        load_choice(&self, &self.untuned, choice);
    return MGS_OK;
}
