#include "plan/policy.h"

#include "engine/config.h"

#define THREAD_START_SECONDS 50e-6
#define GPU_START_SECONDS 0.5 /* loading the driver, making a context and pinning the slots */
#define PINNING_SECONDS 0.1
#define GPU_LATENCY_SECONDS 1e-3 /* the CPU is through with a shorter batch before a GPU can help */

enum { LATER_RUNS = 10 }; /* a compiled kernel is cached, so later runs of the caller help to repay it */

static mgs_problem typical_problem(const mgs_plan_request *request) {
    mgs_problem problem = request->spec.problem;
    problem.n = request->spec.sizes ? request->typical_n : problem.n;
    return problem;
}

bool mgs_policy_rules_out_gpu(const mgs_execution_options *options) {
    return options->backend == MGS_BACKEND_CPU ||
           (options->backend != MGS_BACKEND_CUDA && options->gpu_ratio == 0);
}

bool mgs_policy_wants_gpu(const mgs_plan_request *request, int cores) {
    const mgs_execution_options *options = request->options;
    if (request->spec.on_device)
        return true;
    if (mgs_policy_rules_out_gpu(options))
        return false;
    if (request->spec
            .sizes) /* they would cross the bus with nothing to overlap, and the CPU is faster than that */
        return options->backend == MGS_BACKEND_CUDA || options->gpu_ratio == 1;
    if (options->backend != MGS_BACKEND_AUTO || options->gpu_ratio > 0 || options->tune == MGS_TUNE_FORCE ||
        request->devices[0])
        return true;
    const double each = mgs_engine_cpu_seconds(&request->spec.problem) / cores;
    return (double)request->count * each > GPU_LATENCY_SECONDS &&
           request->systems * each > (request->gpu_is_open ? PINNING_SECONDS : GPU_START_SECONDS);
}

int mgs_policy_threads(const mgs_plan_request *request, int cores) {
    const mgs_problem problem = typical_problem(request);
    const double worthwhile =
        1 + (double)request->count * mgs_engine_cpu_seconds(&problem) / THREAD_START_SECONDS;
    return !request->placement && worthwhile < cores ? (int)worthwhile : cores;
}

static mgs_tune_request tune_request_for(const mgs_plan_request *request, double systems) {
    const bool crosses_bus = !request->spec.on_device && !request->generated;
    return (mgs_tune_request){.problem = typical_problem(request),
                              .mode = request->options->tune,
                              .cache_dir = request->options->cache_dir,
                              .systems = systems < 0x1p62 ? (int64_t)systems : INT64_MAX,
                              .bus_bytes_per_second = crosses_bus ? MGS_BUS_BYTES_PER_SECOND : 0,
                              .device_memory = request->options->device_memory,
                              .log = request->log};
}

/* Timing candidates takes ten seconds, which a job may spend but a library call does only when told to. */
mgs_tune_request mgs_policy_tune_request(const mgs_plan_request *request) {
    return tune_request_for(request, request->placement ? request->systems : 0);
}

static mgs_tuning_level level_for(const mgs_plan_request *request, const mgs_device *device, int runs) {
    /* Mixed sizes compile all together or not at all, and are taken to do so eight at a time. */
    const int64_t compilations =
        mgs_divide_up(mgs_clamp(request->distinct_sizes, 1, MGS_MOST_SPECIALISED_SIZES), 8);
    const mgs_tune_request now = mgs_policy_tune_request(request),
                           in_all = tune_request_for(request, runs * request->systems / (double)compilations);
    const mgs_gpu_limits *limits = &device->info.limits;
    const mgs_tuning_level compiles =
        (mgs_tuning_level)mgs_min(mgs_tuning_level_for(&in_all, limits), MGS_TUNING_LEVEL_COMPILE);
    return (mgs_tuning_level)mgs_max(mgs_max(mgs_tuning_level_for(&now, limits), compiles),
                                     request->tuning_level);
}

mgs_tuning_level mgs_policy_tuning_level(const mgs_plan_request *request) {
    return level_for(request, request->device, 1);
}

bool mgs_policy_outgrows(mgs_plan_request *request, const mgs_plan_request *earlier, int cores) {
    request->systems += earlier->systems;
    request->typical_n = earlier->typical_n;
    request->distinct_sizes = earlier->distinct_sizes;
    request->wants_gpu = earlier->wants_gpu || (!request->placement && mgs_policy_wants_gpu(request, cores));
    request->tuning_level = earlier->tuning_level;
    if (earlier->device)
        request->tuning_level = level_for(request, earlier->device, LATER_RUNS);
    request->count = mgs_max(request->count, earlier->count);
    return request->count / 2 > earlier->count || request->wants_gpu != earlier->wants_gpu ||
           request->tuning_level > earlier->tuning_level;
}
