#include "job/console.h"

#include <inttypes.h>
#include <math.h>

#define REDRAW_SECONDS 0.1
#define FIRST_LINE_SECONDS 2.0
#define LONGEST_SILENCE_SECONDS 60.0

enum { BAR_WIDTH = 24 };

mgs_progress mgs_progress_start(FILE *stream, bool terminal, int64_t total, double now) {
    return (mgs_progress){stream, terminal, false,
                          total,  now,      now + (terminal ? REDRAW_SECONDS : FIRST_LINE_SECONDS)};
}

void mgs_progress_update(mgs_progress *progress, int64_t done, double now) {
    if (!progress->stream || now < progress->due || progress->total == 0)
        return;
    const double elapsed = now - progress->start, fraction = (double)done / (double)progress->total;
    char rate[MGS_QUANTITY_BYTES], left[32] = "time left unknown";
    mgs_console_quantity((double)done / elapsed, rate);
    if (done > 0) {
        int64_t seconds = (int64_t)fmin(ceil(elapsed / fraction - elapsed), 1e9);
        snprintf(left, sizeof left, "%" PRId64 ":%02d:%02d left", seconds / 3600, (int)(seconds / 60 % 60),
                 (int)(seconds % 60));
    }

    if (progress->terminal) {
        const int filled = (int)(fraction * BAR_WIDTH);
        fprintf(progress->stream, "\r[%.*s%*s] %3d%%  %s systems/s  %s\033[K", filled,
                "########################", BAR_WIDTH - filled, "", (int)(100 * fraction), rate, left);
        progress->drawn = true;
        progress->due = now + REDRAW_SECONDS;
    } else {
        fprintf(progress->stream, "progress: %d%%, %" PRId64 " of %" PRId64 " systems, %s systems/s, %s\n",
                (int)(100 * fraction), done, progress->total, rate, left);
        progress->due = now + fmin(elapsed, LONGEST_SILENCE_SECONDS);
    }
    fflush(progress->stream);
}

void mgs_progress_end(mgs_progress *progress) {
    if (progress->drawn) {
        fputs("\r\033[K", progress->stream);
        fflush(progress->stream);
    }
    progress->drawn = false;
}
