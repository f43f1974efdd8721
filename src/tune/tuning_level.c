#include "tune/tune.h"

#include <math.h>

/* A kernel's speed on one multiprocessor, fitted to an H200. Only the order of magnitude matters: a wrong
 * decision costs about as much as the compilation that it was about. */
typedef struct speed {
    double seconds_per_system, bytes_per_second, single_flops_per_second;
} speed;

static const speed general = {3e-7, 27e9, 38e9}, specialised = {0, 27e9, 60e9};
static const double compile_seconds = 1.5, tuning_gain = 0.1;

static double kernel_seconds(const speed *kernel, const mgs_problem *problem, const mgs_gpu_limits *limits) {
    const double bytes = (double)(mgs_problem_input_bytes(problem) + mgs_problem_output_bytes(problem));
    const double flops = mgs_problem_flops(problem) * (mgs_dtype_is_double(problem->dtype) ? 2 : 1);
    const double busy = fmax(bytes / kernel->bytes_per_second, flops / kernel->single_flops_per_second);
    return (kernel->seconds_per_system + busy) / limits->multiprocessors;
}

/* Transfers overlap the kernel, so nothing is gained below the time that the bus takes. */
static double job_seconds(const mgs_tune_request *request, double seconds_per_system) {
    const double rate = request->bus_bytes_per_second;
    const double bus = rate > 0 ? (double)mgs_problem_input_bytes(&request->problem) / rate : 0;
    return (double)request->systems * fmax(seconds_per_system, bus);
}

mgs_tuning_level mgs_tuning_level_for(const mgs_tune_request *request, const mgs_gpu_limits *limits) {
    if (request->mode != MGS_TUNE_AUTO)
        return request->mode == MGS_TUNE_FORCE ? MGS_TUNING_LEVEL_TUNE : MGS_TUNING_LEVEL_COMPILE;
    const double untuned = kernel_seconds(&specialised, &request->problem, limits);
    const double compiled_job = job_seconds(request, untuned);
    if (compiled_job - job_seconds(request, untuned * (1 - tuning_gain)) > MGS_TUNE_BUDGET_SECONDS)
        return MGS_TUNING_LEVEL_TUNE;
    const double general_job = job_seconds(request, kernel_seconds(&general, &request->problem, limits));
    return general_job - compiled_job > compile_seconds ? MGS_TUNING_LEVEL_COMPILE : MGS_TUNING_LEVEL_NONE;
}
