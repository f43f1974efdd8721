/* Chooses the solve kernel for a problem: from the cache, by the defaults, or by timing candidates. */
#ifndef MGS_TUNE_TUNE_H
#define MGS_TUNE_TUNE_H

#include "base/log.h"
#include "config/config.h"
#include "device/nvrtc.h"
#include "device/solver.h"

/* The functions of device/nvrtc.h, for a test to replace. */
typedef struct mgs_compiler {
    mgs_code (*open)(mgs_nvrtc **nvrtc, mgs_error *error);
    mgs_code (*compile)(const mgs_nvrtc *nvrtc, const char *source, int architecture, mgs_bytes *image,
                        mgs_error *error);
    void (*close)(mgs_nvrtc *nvrtc);
} mgs_compiler;

/* What to do about a kernel that is not in the cache. */
typedef enum mgs_tuning_level {
    MGS_TUNING_LEVEL_BACKGROUND, /* wait for nothing, and give a pending choice */
    MGS_TUNING_LEVEL_COMPILE,
    MGS_TUNING_LEVEL_TUNE
} mgs_tuning_level;

typedef struct mgs_tune_request {
    mgs_problem problem;
    mgs_tune_mode mode;
    const char *cache_dir;  /* empty for the user's default cache */
    mgs_tuning_level level; /* under MGS_TUNE_AUTO */
    int threads;            /* for compiling */
    const mgs_log *log;
    bool must_cache;              /* fail where a job would go on with a note */
    double budget_seconds;        /* for tuning; 0 for the usual ten */
    const mgs_compiler *compiler; /* null for NVRTC */
    int64_t device_memory;        /* the most that scratch systems may take; 0 or less for no cap */
    bool recompile;               /* take no compiled code from the cache */
} mgs_tune_request;

/* May block for about ten seconds. `choice` is self-contained and can be sent to ranks with the same model
 * of GPU; an empty one stands for the general kernel. The caller frees it. Trouble with the cache or NVRTC is
 * only a note. Thread-safe. */
mgs_code mgs_tune_choose(mgs_device *device, const mgs_tune_request *request, mgs_bytes *choice,
                         mgs_error *error);

/* Loads a choice, without touching the cache. */
mgs_code mgs_tune_load(mgs_device *device, const mgs_problem *problem, const mgs_bytes *choice,
                       mgs_solver **solver, mgs_error *error);

/* Whether the choice is the general kernel for now, which upgrade.h then replaces. */
bool mgs_tune_is_pending(const mgs_bytes *choice);

/* Blocks while it tries the default kernel's `image` on scratch systems. If that passes, it becomes the
 * cached choice. Fails only if the device does. */
mgs_code mgs_tune_prove_default(mgs_device *device, const mgs_tune_request *request, const mgs_bytes *image,
                                bool *proved, mgs_error *error);

enum { MGS_TUNE_BUDGET_SECONDS = 10 };

#endif
