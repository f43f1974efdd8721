#include "tune/upgrade.h"

#include "base/clock.h"
#include "kernels/cuda/registry.h"
#include "tune/compiler_process.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

/* Between looks at a compiler's place. The pause grows by this share of the time since the start. */
static const double shortest_pause = 0.02, longest_pause = 1, pause_share = 0.05;

struct mgs_upgrade {
    mgs_upgrade *next;
    mgs_device *device;
    mgs_tune_request request;
    mgs_solver *solver;
    mgs_cache cache;
    mgs_cache_key key;
    char *source;
    mgs_compiler_process *process; /* null until the place is free */
    double start, next_look;
    bool finished;
};

static void give_up(mgs_upgrade *self, const char *why) {
    mgs_log_note(self->request.log, "the general kernel runs, which is slower: %s", why);
    self->finished = true;
}

static mgs_code start_compiler(mgs_upgrade *self, int place, mgs_error *error) {
    mgs_error ignored; /* the code then serves only this process, and storing the choice says so */
    mgs_cache_require_writable(&self->cache, &ignored);
    MGS_TRY(mgs_compiler_process_start(self->source, self->device->info.limits.architecture, &self->cache,
                                       place, &self->process, error));
    mgs_log_line(self->request.log, MGS_LOG_RANKS, "compiling a kernel in the background");
    return MGS_OK;
}

static bool load_code(const mgs_upgrade *self, mgs_bytes *image) {
    return !self->request.recompile && mgs_cache_load(&self->cache, &self->key, image);
}

/* Leaves `image` empty unless another process has compiled it. A compiler gives up its place last, so what it
 * leaves is looked for after the place has been asked for. */
static mgs_code look(mgs_upgrade *self, mgs_bytes *image, mgs_error *error) {
    int place = -1;
    const bool has_place = mgs_compiler_place_take(self->key.source, &place);
    mgs_code code = MGS_OK;
    if (self->process && has_place && !mgs_compiler_process_has_answered(self->process))
        code = mgs_error_set(error, MGS_FAILED, "the compiler's process died");
    else if (!self->process && !load_code(self, image) && has_place)
        code = start_compiler(self, place, error);
    if (has_place)
        close(place);
    return code;
}

static mgs_code adopt(mgs_upgrade *self, const mgs_bytes *image, mgs_error *error) {
    bool proved = false;
    self->finished = true;
    MGS_TRY(mgs_tune_prove_default(self->device, &self->request, image, &proved, error));
    if (!proved && !self->process) { /* the code was the cache's, and may be at fault */
        self->request.recompile = true;
        self->finished = false;
    }
    if (proved && mgs_solver_switch(self->solver, image->data, error) != MGS_OK)
        give_up(self, error->message);
    else if (proved)
        mgs_log_line(self->request.log, MGS_LOG_RANKS, "switched to the kernel %s after %.2f s",
                     mgs_solver_name(self->solver), mgs_clock_now() - self->start);
    return MGS_OK;
}

static mgs_code advance(mgs_upgrade *self, double now, mgs_error *error) {
    mgs_bytes image = {0};
    mgs_code code = MGS_OK;
    if (self->process && mgs_compiler_process_has_answered(self->process)) {
        code = mgs_compiler_process_answer(self->process, &image, error);
    } else if (now >= self->next_look) {
        self->next_look = now + fmin(shortest_pause + pause_share * (now - self->start), longest_pause);
        code = look(self, &image, error);
    }
    if (code != MGS_OK)
        give_up(self, error->message);
    code = image.data ? adopt(self, &image, error) : MGS_OK;
    free(image.data);
    return code;
}

static void remove_first(mgs_upgrade **list) {
    mgs_upgrade *first = *list;
    *list = first->next;
    mgs_compiler_process_close(first->process);
    free(first->source);
    free(first);
}

mgs_code mgs_upgrade_add(mgs_upgrade **list, mgs_device *device, const mgs_tune_request *request,
                         mgs_solver *solver, mgs_error *error) {
    mgs_variant variants[MGS_MAX_VARIANTS];
    mgs_registry_list(&request->problem, &device->info.limits, variants);
    mgs_upgrade *self = malloc(sizeof *self);
    if (!self)
        return mgs_error_memory(error, "a kernel's source");
    *self = (mgs_upgrade){*list, device, *request, solver, .start = mgs_clock_now()};
    *list = self;
    if (!(self->source = mgs_registry_source(&request->problem, &variants[0])))
        return mgs_error_memory(error, "a kernel's source");
    mgs_cache_init(&self->cache, request->cache_dir, &device->info);
    self->key = mgs_cache_key_of_code(self->source);
    mgs_solver_expect(solver, &variants[0]);
    const mgs_code code = advance(self, self->start, error);
    if (self->finished)
        remove_first(list);
    return code;
}

mgs_code mgs_upgrade_poll(mgs_upgrade **list, int64_t device_memory, mgs_error *error) {
    for (const double now = mgs_clock_now(); *list; list = &(*list)->next) {
        (*list)->request.device_memory = device_memory;
        const mgs_code code = advance(*list, now, error);
        if ((*list)->finished) { /* one at a time, so that no call is held up for long */
            remove_first(list);
            return code;
        }
    }
    return MGS_OK;
}

void mgs_upgrade_close(mgs_upgrade *list) {
    while (list)
        remove_first(&list);
}
