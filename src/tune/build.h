/* Turns variants into loadable images, from the cache or compiled on several threads, and tries them. */
#ifndef MGS_TUNE_BUILD_H
#define MGS_TUNE_BUILD_H

#include "tune/tune.h"

typedef struct mgs_build {
    mgs_problem problem;
    mgs_variant variant;
    mgs_bytes image; /* empty if it failed to compile, which is logged, or if time ran out */
    bool cached;
} mgs_build;

/* Blocks. Of the request it reads the cache folder, threads, log and compiler. Builds start in order; after
 * the first, none starts that is likely to end more than `seconds` from now. Fails only if a compiler was
 * needed and there is none. The caller frees the images either way. */
mgs_code mgs_build_all(const mgs_gpu_info *gpu, const mgs_tune_request *request, double seconds,
                       mgs_build *builds, int count, mgs_error *error);

/* Compiles nothing. Fails if there is neither a compiler nor the variant's code in the cache. */
mgs_code mgs_build_is_possible(const mgs_gpu_info *gpu, const mgs_tune_request *request,
                               const mgs_variant *variant, mgs_error *error);

typedef struct mgs_verdict {
    const mgs_build *winner; /* null for the general kernel */
    bool judged;             /* a candidate was proved, so the verdict is worth keeping */
} mgs_verdict;

/* If `timed`, times the general kernel, and then the candidates in order until `deadline` on mgs_clock_now's
 * clock. Otherwise it proves the one candidate on a small batch. It blocks, and drops and logs a candidate
 * that cannot launch or gives other bits. It fails if the device itself does. Where there is no room for
 * scratch data, nothing is run and `judged` is false. */
mgs_code mgs_try_candidates(mgs_device *device, const mgs_build *builds, int count, bool timed,
                            double deadline, const mgs_tune_request *request, mgs_verdict *verdict,
                            mgs_error *error);

#endif
