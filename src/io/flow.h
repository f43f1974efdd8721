/* Where systems come from and where results go. Both take ranges in any order, from any thread. */
#ifndef MGS_IO_FLOW_H
#define MGS_IO_FLOW_H

#include "base/error.h"
#include "kernels/operand.h"

#include <stdbool.h>

/* Systems by their index in the job. */
typedef struct mgs_range {
    int64_t first, count;
} mgs_range;

typedef enum mgs_source_kind {
    MGS_SOURCE_READER,   /* `read` packs a range into the caller's buffers, which may be those of `arrays` */
    MGS_SOURCE_MEMORY,   /* packed in host memory already, and used in place where possible */
    MGS_SOURCE_GENERATOR /* made by whoever solves it */
} mgs_source_kind;

/* Lists of arrays go by role. Each begins with the range's first system, and one that is not there may be
 * null. */
typedef mgs_code mgs_transfer(void *context, mgs_range range, void *const arrays[MGS_ROLES],
                              mgs_error *error);

typedef struct mgs_source {
    mgs_source_kind kind;

    mgs_transfer *read;
    void *context;

    void *arrays[MGS_ROLES]; /* the inputs, which are only read */
    int64_t origin;          /* the system that they begin with */
    bool pinned;

    mgs_generator generator; /* makes a and b */

    const mgs_operands *operands; /* null unless it reads a caller's arrays, which lie so */
} mgs_source;

typedef enum mgs_sink_kind {
    MGS_SINK_NONE, /* only the status counts are wanted */
    MGS_SINK_WRITER,
    MGS_SINK_MEMORY /* packed arrays */
} mgs_sink_kind;

typedef struct mgs_sink {
    mgs_sink_kind kind;

    mgs_transfer *write;
    void *context;

    void *arrays[MGS_ROLES]; /* the outputs; the status may be left out */
    int64_t origin;          /* the system that they begin with */
    bool pinned;             /* all but the status */

    const mgs_operands *operands; /* null unless it writes a caller's arrays, which lie so */
} mgs_sink;

/* Where the written arrays lie in their files, for a writer that must keep to whole pages. */
typedef struct mgs_file_layout {
    int64_t system_bytes[MGS_ROLES]; /* 0 for an array that nobody wants */
    int64_t offset[MGS_ROLES];       /* of system 0 */
    mgs_code (*write)(void *context, mgs_role role, const void *data, int64_t bytes, int64_t offset,
                      mgs_error *error);
    void *context;
} mgs_file_layout;

/* Is shown each chunk's packed input and output as they pass through host memory, from any thread. Zeroed, it
 * is shown nothing. */
typedef struct mgs_observer {
    int64_t block; /* chunks start a multiple of this into their task; none of the engine's may be smaller */
    void (*see)(void *context, mgs_range range, mgs_direction direction, void *const arrays[MGS_ROLES]);
    void *context;
} mgs_observer;

#endif
