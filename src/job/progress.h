/* Progress with rate and time left: a bar on a terminal, and an occasional plain line in a log. */
#ifndef MGS_JOB_PROGRESS_H
#define MGS_JOB_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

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
