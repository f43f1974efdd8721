/* What one rank shows the user. Rank 0 speaks for the job; notes from all ranks are merged, so that each is
 * shown once. Control characters are escaped, so that a file's name cannot break a line of a log. */
#ifndef MGS_JOB_CONSOLE_H
#define MGS_JOB_CONSOLE_H

#include "base/log.h"
#include "mpi/comm/comm.h"

#include <pthread.h>
#include <stdio.h>

enum { MGS_NOTES_BYTES = 4096 };

/* It points into itself, so it must stay where it was opened. */
typedef struct mgs_console {
    mgs_comm *comm;
    FILE *out, *err;
    mgs_log log; /* for the code below; thread-safe */

    pthread_mutex_t lock; /* guards the notes */
    int notes_bytes;
    char notes[MGS_NOTES_BYTES]; /* strings, end to end */
} mgs_console;

void mgs_console_open(mgs_console *console, mgs_comm *comm, int verbosity, FILE *out, FILE *err);

/* One line from rank 0, if the verbosity is at least `level`. Other ranks' calls do nothing. */
void mgs_console_print(const mgs_console *console, int level, const char *format, ...) MGS_PRINTF(3);

/* Collective. Shows the notes logged since the last call. */
void mgs_console_show_notes(mgs_console *console);

/* Shows the error whatever the verbosity, and returns the exit status that goes with it. */
int mgs_console_fail(FILE *err, const mgs_error *error);

/* Writes 1234567 as "1.23 M", ready for a unit, and returns `text`. */
enum { MGS_QUANTITY_BYTES = 24 };
const char *mgs_console_quantity(double value, char text[MGS_QUANTITY_BYTES]);

static inline const char *mgs_plural(int64_t count) {
    return count == 1 ? "" : "s";
}

/* Progress with rate and time left: a bar on a terminal, and an occasional plain line in a log. */
typedef struct mgs_progress {
    FILE *stream; /* null to show nothing */
    bool terminal, drawn;
    int64_t total;
    double start, due; /* on any one clock, in seconds */
} mgs_progress;

mgs_progress mgs_progress_start(FILE *stream, bool terminal, int64_t total, double now);
void mgs_progress_update(mgs_progress *progress, int64_t done, double now);

/* Takes the bar off the screen. */
void mgs_progress_end(mgs_progress *progress);

#endif
