/* Whether anybody could have written to inputs on tmpfs, where a mapping leaves a file's times alone. */
#ifndef MGS_IO_WATCH_H
#define MGS_IO_WATCH_H

#include "io/input.h"

/* A zeroed watch is a closed one, and sees no writer. */
typedef struct mgs_watch {
    bool open;
    int fd;
    bool is_blind; /* it cannot rule a writer out */
} mgs_watch;

/* Less input than this is read again sooner than the kernel takes a watch down. */
#define MGS_LEAST_WATCHED_BYTES (32 * MGS_MIB)

/* Call it before the input's data is read. It passes over files that are not on tmpfs. */
void mgs_watch_open(mgs_watch *watch, const mgs_input *input);

/* False only if none of those files has been open or mapped for writing since. */
bool mgs_watch_suspects_writer(const mgs_watch *watch, const mgs_input *input);

void mgs_watch_close(mgs_watch *watch);

#endif
