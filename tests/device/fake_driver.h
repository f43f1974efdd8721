/* A stand-in libcuda.so.1. A test that links it gets the real device layer over host memory, with the
 * reference in place of every kernel and a clock that only launches advance. */
#ifndef MGS_TESTS_FAKE_DRIVER_H
#define MGS_TESTS_FAKE_DRIVER_H

#include <stdbool.h>
#include <stdint.h>

/* What a solve kernel does. */
typedef enum fake_conduct {
    FAKE_CORRECT,
    FAKE_UNLOADABLE,
    FAKE_TOO_LARGE,
    FAKE_REFUSED,     /* at the launch */
    FAKE_LAST_BIT,    /* of the last system's x is wrong */
    FAKE_NO_STATUS,   /* is written */
    FAKE_NEVER_FLAGS, /* gives status 0 to singular systems */
    FAKE_MIDDLE,      /* system is wrong, where no sample looks */
    FAKE_FAULTS       /* and so breaks every later call */
} fake_conduct;

/* An image that a fake compiler makes. Any other image behaves as `real_images` says. */
typedef struct fake_image {
    char magic[8]; /* "fake" */
    fake_conduct conduct;
    float milliseconds;
} fake_image;

typedef struct fake_state {
    int version, init_result, gpu_count;
    struct {
        const char *name;
        int architecture;
        bool exclusive, busy; /* in that compute mode; held by another process */
        bool reaches_pageable;
        bool is_slice; /* of one card that all slices share */
    } gpus[8];
    int64_t total_bytes, free_bytes;
    fake_image real_images;
    bool rejects_fake_images;
    int failing_call; /* counted from 1 among the calls that can fail; 0 for none */

    /* What the caller has done. All addresses lie in memory of one type, on GPU `memory_gpu`. */
    int current_gpu; /* -1 for none */
    unsigned memory_type;
    int memory_gpu;
    bool capturing;
    int streams_replaced; /* times that every handle has come to mean a new stream */

    int calls, live_objects, contexts_pushed, calls_outside_context, solves, events_recorded;
    int capture_mode,
        calls_that_end_captures; /* those that allocate, free or wait, unless the mode is relaxed */
    int modules_loaded;
    int64_t last_allocation_bytes;
    bool faulted;
} fake_state;

/* Each thread that a test starts has a machine of its own. */
fake_state *fake_driver(void);

/* One healthy GPU, and all counts zero. */
void fake_driver_reset(void);

/* So many healthy GPUs, which all reach any memory. */
void fake_driver_install_gpus(int count);

#endif
