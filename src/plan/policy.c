#include "plan/policy.h"

#include "engine/config.h"

#define THREAD_START_SECONDS 50e-6
#define GPU_START_SECONDS 0.5 /* loading the driver, making a context and pinning the slots */
#define PINNING_SECONDS 0.1
#define GPU_LATENCY_SECONDS 1e-3 /* the CPU is through with a shorter batch before a GPU can help */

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

bool mgs_policy_outgrows(mgs_plan_request *request, const mgs_plan_request *earlier, int cores) {
    request->systems += earlier->systems;
    request->typical_n = earlier->typical_n;
    request->wants_gpu = earlier->wants_gpu || (!request->placement && mgs_policy_wants_gpu(request, cores));
    request->count = mgs_max(request->count, earlier->count);
    return request->count / 2 > earlier->count || request->wants_gpu != earlier->wants_gpu;
}
