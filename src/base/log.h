/* Lines for the user, handed to whoever asked for them. */
#ifndef MGS_BASE_LOG_H
#define MGS_BASE_LOG_H

#include "base/error.h"

typedef enum mgs_log_level {
    MGS_LOG_NOTE = 1, /* something the user would want to know once, such as a fallback */
    MGS_LOG_RANKS = 2,
    MGS_LOG_STAGES = 3,
    MGS_LOG_CHUNKS = 4
} mgs_log_level;

/* `write` gets one line with no newline, from any thread. */
typedef struct mgs_log {
    int verbosity;
    void (*write)(void *context, mgs_log_level level, const char *line);
    void *context;
} mgs_log;

/* A null `log` is silent. */
void mgs_log_line(const mgs_log *log, mgs_log_level level, const char *format, ...) MGS_PRINTF(3);
#define mgs_log_note(log, ...) mgs_log_line(log, MGS_LOG_NOTE, __VA_ARGS__)

#endif
