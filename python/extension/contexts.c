#include "contexts.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct context_state {
    mgsolve_context *context;
    char *options; /* any key that is not at its default is among them */
    size_t bytes;
    int gpu;
    bool is_set; /* false if the options were refused halfway */
} context_state;

/* A context that has used a GPU asks the driver where each host array lies, which would slow small solves. So
 * arrays on the host have a context of their own. */
typedef struct thread_state {
    context_state for_host, for_gpu, *latest;
} thread_state;

static mgsolve_context *first_context;
static pthread_key_t state_key;
static mgs_logged_line *_Atomic newest_line; /* with no lock, which a fork could leave held */

static void keep_line(void *user, int level, const char *text) {
    (void)user;
    const size_t bytes = strlen(text) + 1;
    mgs_logged_line *line = malloc(sizeof *line + bytes);
    if (!line)
        return;
    line->level = level;
    memcpy(line->text, text, bytes);
    line->next = newest_line;
    while (!atomic_compare_exchange_weak(&newest_line, &line->next, line))
        continue;
}

bool mgs_log_has_lines(void) {
    return newest_line != NULL;
}

mgs_logged_line *mgs_log_take_lines(void) {
    mgs_logged_line *oldest = NULL;
    for (mgs_logged_line *line = atomic_exchange(&newest_line, NULL), *older; line; line = older) {
        older = line->next;
        line->next = oldest;
        oldest = line;
    }
    return oldest;
}

static void end_thread(void *argument) {
    thread_state *state = argument;
    mgsolve_context_destroy(state->for_host.context);
    mgsolve_context_destroy(state->for_gpu.context);
    free(state->for_host.options);
    free(state->for_gpu.options);
    free(state);
}

bool mgs_contexts_start(void) {
    return first_context || (pthread_key_create(&state_key, end_thread) == 0 &&
                             mgsolve_context_create(&first_context) == MGSOLVE_SUCCESS);
}

static context_state *state_of_thread(int gpu) {
    thread_state *state = pthread_getspecific(state_key);
    if (!state && (!(state = calloc(1, sizeof *state)) || pthread_setspecific(state_key, state) != 0)) {
        free(state);
        return NULL;
    }
    context_state *own = state->latest = gpu < 0 ? &state->for_host : &state->for_gpu;
    if (!own->context && mgsolve_context_create_shared(first_context, &own->context) == MGSOLVE_SUCCESS)
        mgsolve_context_set_log(own->context, keep_line, NULL);
    return own->context ? own : NULL;
}

bool mgs_options_are_paired(const char *options, size_t bytes) {
    size_t ends = 0;
    for (size_t i = 0; i < bytes; i++)
        ends += options[i] == '\0';
    return ends % 2 == 0 && (bytes == 0 || options[bytes - 1] == '\0');
}

static mgsolve_code set_options(context_state *state, const char *options, size_t bytes, int gpu) {
    for (size_t at = 0; at < state->bytes;) {
        mgsolve_context_set(state->context, state->options + at, NULL);
        at = (size_t)(mgs_next_text(mgs_next_text(state->options + at)) - state->options);
    }
    free(state->options);
    *state = (context_state){state->context, malloc(bytes + 1), 0, gpu, false};
    char ordinal[16];
    snprintf(ordinal, sizeof ordinal, "%d", gpu);
    mgsolve_code code = mgsolve_context_set(state->context, "devices", gpu < 0 ? NULL : ordinal);
    if (!state->options)
        return MGSOLVE_FAILED;
    memcpy(state->options, options, state->bytes = bytes);
    for (const char *key = options; key < options + bytes && !code; key = mgs_next_text(mgs_next_text(key)))
        code = mgsolve_context_set(state->context, key, mgs_next_text(key));
    state->is_set = code == MGSOLVE_SUCCESS;
    return code;
}

mgsolve_code mgs_thread_context(const char *options, size_t bytes, int gpu, mgsolve_context **context) {
    context_state *state = state_of_thread(gpu);
    if (!state)
        return MGSOLVE_FAILED;
    *context = state->context;
    if (state->is_set && state->gpu == gpu && state->bytes == bytes &&
        memcmp(state->options, options, bytes) == 0)
        return MGSOLVE_SUCCESS;
    return set_options(state, options, bytes, gpu);
}

const char *mgs_thread_message(void) {
    const thread_state *state = pthread_getspecific(state_key);
    const char *message =
        state && state->latest->context ? mgsolve_context_message(state->latest->context) : "";
    return *message ? message : "out of memory for an mgsolve context";
}
