/* Where systems come from and where results go. Both take ranges in any order, from any thread. */
#ifndef MGS_IO_FLOW_H
#define MGS_IO_FLOW_H

#include "base/error.h"
#include "kernels/batch.h"

#include <stdbool.h>

/* Systems by their index in the job. */
typedef struct mgs_range {
    int64_t first, count;
} mgs_range;

typedef enum mgs_source_kind {
    MGS_SOURCE_READER,   /* `read` packs a range into the caller's buffers */
    MGS_SOURCE_MEMORY,   /* packed in host memory already, and used in place where possible */
    MGS_SOURCE_GENERATOR /* made by whoever solves it */
} mgs_source_kind;

typedef struct mgs_source {
    mgs_source_kind kind;

    mgs_code (*read)(const void *context, mgs_range range, void *a, void *b, mgs_error *error);
    const void *context;

    const void *a, *b;
    int64_t origin; /* the system that `a` and `b` begin with */
    bool pinned;    /* the pivots too */

    mgs_generator generator; /* makes no pivots */

    /* For solves with stored factors: the first beside `read`, the second beside `a` and `b`. */
    void (*read_pivots)(const void *context, mgs_range range, int32_t *pivots);
    const int32_t *pivots;
} mgs_source;

typedef enum mgs_sink_kind {
    MGS_SINK_NONE, /* only the tally is wanted */
    MGS_SINK_WRITER,
    MGS_SINK_MEMORY /* packed arrays that begin with system 0 */
} mgs_sink_kind;

typedef struct mgs_sink {
    mgs_sink_kind kind;

    mgs_code (*write)(void *context, mgs_range range, const void *x, const int32_t *status, mgs_error *error);
    void *context;

    void *x;
    int32_t *status; /* may be null */
    bool pinned;     /* x and the pivots */

    /* For factoring: the first beside `write`, the second beside `x`. */
    void (*write_pivots)(void *context, mgs_range range, const int32_t *pivots);
    int32_t *pivots;
} mgs_sink;

/* Is shown each chunk's packed input and output as they pass through host memory, from any thread. Zeroed, it
 * is shown nothing. */
typedef struct mgs_observer {
    int64_t block; /* chunks start a multiple of this into their task; none of the engine's may be smaller */
    void (*see_input)(void *context, mgs_range range, const void *a, const void *b);
    void (*see_output)(void *context, mgs_range range, const void *x, const int32_t *status);
    void *context;
} mgs_observer;

#endif
