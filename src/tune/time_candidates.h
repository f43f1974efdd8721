/* Picks among compiled candidates by running them on scratch data. */
#ifndef MGS_TUNE_TIME_CANDIDATES_H
#define MGS_TUNE_TIME_CANDIDATES_H

#include "tune/build.h"
#include "tune/tune.h"

/* Both block, and drop and log any candidate that cannot launch or gives other bits. They fail if the device
 * itself does. Where there is no room for scratch data, nothing is run and `judged` is false. */
typedef struct mgs_verdict {
    const mgs_build *winner; /* null for the general kernel */
    bool judged;             /* a candidate was proved, so the verdict is worth keeping */
} mgs_verdict;

/* Proves one candidate on a small batch, and times nothing. */
mgs_code mgs_prove_candidate(mgs_device *device, const mgs_build *build, const mgs_tune_request *request,
                             mgs_verdict *verdict, mgs_error *error);

/* Times the general kernel, and then the candidates in order until `deadline` on mgs_clock_now's clock. */
mgs_code mgs_time_candidates(mgs_device *device, const mgs_build *builds, int count, double deadline,
                             const mgs_tune_request *request, mgs_verdict *verdict, mgs_error *error);

#endif
