/* Picks among compiled candidates by running them on scratch data. */
#include "tune/build.h"

#include "base/clock.h"
#include "kernels/cuda/registry.h"
#include "tune/scratch_batch.h"

#include <math.h>

static const double seconds_per_candidate = 0.02;
static const double noise = 0.01; /* a later candidate must win by more, so that choices repeat */

/* Enough to occupy the whole GPU for several waves, and to overflow its cache. */
static int64_t racing_systems(const mgs_gpu_limits *limits, int64_t system_bytes) {
    return limits->multiprocessors * mgs_max(4 * MGS_MIB / system_bytes, 4);
}

/* More than the GPU holds at once, so that the last systems are some block's second, and an odd number. */
static int64_t proving_systems(const mgs_gpu_limits *limits, const mgs_problem *problem,
                               int64_t system_bytes) {
    const int64_t two_waves = limits->multiprocessors * mgs_max(MGS_MIB / system_bytes, 2);
    return mgs_max(two_waves, mgs_sample_size(problem, INT64_MAX) + MGS_AWKWARD_SYSTEMS) | 1;
}

static mgs_code open_scratch_batch(mgs_scratch_batch *scratch, mgs_device *device,
                                   const mgs_tune_request *request, bool racing, mgs_error *error) {
    const mgs_problem *problem = &request->problem;
    const int64_t system_bytes =
        mgs_problem_input_bytes(problem) + mgs_problem_output_bytes(problem) +
        (mgs_operation_reads_factors(problem->operation) ? mgs_problem_matrix_bytes(problem) : 0);
    int64_t free_bytes = 0;
    MGS_TRY(device->ops->free_memory(device, &free_bytes, error));
    /* Half of a cap is left for the kernels' own scratch space. */
    const int64_t room =
        mgs_min(free_bytes / 4, request->device_memory > 0 ? request->device_memory / 2 : 4 * MGS_GIB) /
        system_bytes;
    const int64_t wanted = racing ? racing_systems(&device->info.limits, system_bytes)
                                  : proving_systems(&device->info.limits, problem, system_bytes);
    if (room == 0)
        return mgs_error_memory(error, "scratch systems on the GPU");
    return mgs_scratch_batch_open(scratch, device, problem, mgs_min(wanted, room), true, error);
}

/* A null `build` is the general kernel. `seconds` is infinite for a dropped one, and 0 if it is not timed. */
static mgs_code try_kernel(mgs_scratch_batch *scratch, const mgs_build *build, bool timed, const mgs_log *log,
                           double *seconds, mgs_error *error) {
    mgs_device *device = scratch->device;
    const mgs_problem *problem = &scratch->batch.problem;
    char name[MGS_VARIANT_NAME_BYTES] = "general";
    if (build)
        mgs_registry_name(problem, &build->variant, name);
    mgs_solver *solver = NULL;
    mgs_code code = build
                        ? mgs_solver_open(device, problem, &build->variant, build->image.data, &solver, error)
                        : mgs_solver_open_general(device, problem, &solver, error);
    *seconds = 0;
    if (code == MGS_OK)
        code = mgs_scratch_batch_prove(scratch, solver, error);
    if (code == MGS_OK && timed)
        code = mgs_scratch_batch_time(scratch, solver, seconds_per_candidate, seconds, error);

    /* A refused launch leaves the device usable; a fault inside a kernel does not. */
    mgs_error later;
    const mgs_code health =
        device->ops->stream_finish(device, scratch->stream, code == MGS_OK ? error : &later);
    mgs_solver_close(solver);
    if (health != MGS_OK)
        return mgs_error_prefix(error, "while trying the kernel %s", name);
    if (code != MGS_OK) {
        *seconds = INFINITY;
        mgs_log_note(log, "dropped the kernel %s: %s", name, error->message);
    } else if (timed) {
        mgs_log_line(log, MGS_LOG_STAGES, "timed %s: %.4g ns a system", name,
                     1e9 * *seconds / (double)scratch->batch.count);
    }
    return MGS_OK;
}

static mgs_code try_all(mgs_scratch_batch *scratch, const mgs_build *builds, int count, bool timed,
                        double deadline, const mgs_log *log, mgs_verdict *verdict, mgs_error *error) {
    double best = INFINITY;
    if (timed) /* first, so that it also raises the clocks */
        MGS_TRY(try_kernel(scratch, NULL, true, log, &best, error));
    for (int i = 0; i < count && (!verdict->judged || mgs_clock_now() < deadline); i++) {
        double seconds = INFINITY;
        if (builds[i].image.data)
            MGS_TRY(try_kernel(scratch, &builds[i], timed, log, &seconds, error));
        if (!isfinite(seconds))
            continue;
        if (verdict->winner ? seconds < best * (1 - noise) : seconds <= best) {
            best = seconds;
            verdict->winner = &builds[i];
        }
        verdict->judged = true;
    }
    return timed && !isfinite(best) ? mgs_error_prefix(error, "no kernel works on this GPU") : MGS_OK;
}

mgs_code mgs_try_candidates(mgs_device *device, const mgs_build *builds, int count, bool timed,
                            double deadline, const mgs_tune_request *request, mgs_verdict *verdict,
                            mgs_error *error) {
    *verdict = (mgs_verdict){0};
    if (!timed && !builds->image.data)
        return MGS_OK;
    mgs_scratch_batch scratch = {0};
    mgs_error why;
    mgs_code code = MGS_OK;
    if (open_scratch_batch(&scratch, device, request, timed, &why) == MGS_OK)
        code = try_all(&scratch, builds, count, timed, deadline, request->log, verdict, error);
    else /* Another job may hold the memory. A device that has really failed will fail the next call too. */
        mgs_log_note(request->log, "no kernel could be tried, so the general one runs: %s", why.message);
    mgs_scratch_batch_close(&scratch);
    return code;
}
