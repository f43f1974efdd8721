/* The memory that a process shares with the compiler that it has started. Both come from the same build. */
#ifndef MGS_TUNE_COMPILER_ORDER_H
#define MGS_TUNE_COMPILER_ORDER_H

#include "tune/cache.h"

#include <stdatomic.h>

/* The compiler's descriptors: this memory, and the place that it holds until it ends. */
enum { MGS_ORDER_DESCRIPTOR = 0, MGS_PLACE_DESCRIPTOR = 3 };

typedef struct mgs_compiler_order {
    char nvrtc[MGS_PATH_BYTES];
    int architecture;
    mgs_cache cache;

    atomic_bool answered; /* the rest is the compiler's until then */
    mgs_error error;
    int64_t image_bytes;     /* 0 after an error */
    char text[16 * MGS_MIB]; /* the source, and then the image; pages that are not used cost nothing */
} mgs_compiler_order;

#endif
