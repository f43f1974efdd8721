/* A context for each thread, all sharing one cache of plans, and the lines that they log. */
#ifndef MGS_PYTHON_CONTEXTS_H
#define MGS_PYTHON_CONTEXTS_H

#include <mgsolve/mgsolve.h>

#include <stdbool.h>
#include <string.h>

/* Call it once. What it makes lasts as long as the process. False if memory is lacking. */
bool mgs_contexts_start(void);

/* Gives the calling thread's context, with just these options set, and with `devices` naming `gpu` unless
 * that is negative. `options` holds keys and values in turn, each ended by a NUL. */
mgsolve_code mgs_thread_context(const char *options, size_t bytes, int gpu, mgsolve_context **context);

/* Why the calling thread's last call failed. */
const char *mgs_thread_message(void);

bool mgs_options_are_paired(const char *options, size_t bytes);

static inline const char *mgs_next_text(const char *text) {
    return text + strlen(text) + 1;
}

/* Lines wait in a list, because the threads that log them must not wait for Python's lock. */
typedef struct mgs_logged_line {
    struct mgs_logged_line *next;
    int level;
    char text[];
} mgs_logged_line;

bool mgs_log_has_lines(void);

/* The oldest first. The caller frees each. */
mgs_logged_line *mgs_log_take_lines(void);

#endif
