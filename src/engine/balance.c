#include "engine/balance.h"

#include <math.h>

#define GPU_LATENCY_SECONDS 500e-6 /* from taking a tiny chunk to having drained it */
#define STAGED_LATENCY_SECONDS 1.5e-3
#define CLOSE_CALL_SECONDS 6e-3 /* where feeding gains little, only this much work repays starting it */
#define WAKE_SECONDS 60e-6
#define LONG_ABSENCE_SECONDS 1e-3 /* a worker that is away longer lets the GPU's ring run dry */
#define COPY_BYTES_PER_SECOND 5e9
#define LEAST_GPU_CHUNK_BYTES 4e6 /* takes the bus about as long as it takes the feeder to submit */
#define FILL_TRIAL_BYTES 2e9
/* Passing a system on crosses the memory bus three times and solving it once, which slows all workers and not
 * only the one that does it. So it must be this much cheaper. */
#define FEEDING_MARGIN 1.25
#define CLEAR_MARGIN 3.0 /* beyond this no new measurement would change the choice */
#define FADING 0.95

void mgs_cost_add(mgs_cost *cost, double seconds, int64_t systems) {
    cost->seconds = FADING * cost->seconds + seconds;
    cost->systems = FADING * cost->systems + (double)systems;
}

/* A guess has so little weight that the first real chunk outweighs it. */
static mgs_cost guess(double seconds_each) {
    return (mgs_cost){0.1 * seconds_each, 0.1};
}

mgs_balance mgs_balance_start(const mgs_engine_config *config, const mgs_sizing *sizing, int64_t granule) {
    const double input_bytes = (double)mgs_problem_input_bytes(&config->problem);
    const double output_bytes = (double)mgs_problem_output_bytes(&config->problem);
    const double cpu_seconds = mgs_engine_cpu_seconds(&config->problem);
    return (mgs_balance){
        .sizing = *sizing,
        .granule = granule,
        .least_cpu_chunk = mgs_max((int64_t)(WAKE_SECONDS / 4 / cpu_seconds), 1),
        .least_gpu_chunk = mgs_clamp((int64_t)(LEAST_GPU_CHUNK_BYTES / input_bytes),
                                     mgs_max(sizing->gpu_chunk / 8, 1), sizing->gpu_chunk),
        .cpu = guess(cpu_seconds),
        .fill = guess(input_bytes / COPY_BYTES_PER_SECOND),
        .drain = guess(output_bytes / COPY_BYTES_PER_SECOND),
        .gpu = guess(input_bytes / MGS_BUS_BYTES_PER_SECOND),
        .fill_trial_period = (int64_t)(FILL_TRIAL_BYTES / input_bytes),
    };
}

void mgs_balance_cpu_solved(mgs_balance *balance, double seconds, int64_t systems) {
    mgs_cost_add(&balance->cpu, seconds, systems);
    balance->on_cpu_since_fill += systems;
    balance->on_gpu_since_cpu = 0;
}

void mgs_balance_gpu_took(mgs_balance *balance, int64_t systems, bool staged) {
    balance->gpu_taken += systems;
    balance->gpu_pending += systems;
    balance->on_gpu_since_cpu += systems;
    if (staged)
        balance->on_cpu_since_fill = 0;
}

static bool adapts(const mgs_balance *balance) {
    return balance->sizing.gpu_ratio < 0;
}

static int64_t gpu_quota(const mgs_balance *balance) {
    const double ratio = balance->sizing.gpu_ratio;
    return ratio >= 1 ? balance->offered : llround(ratio * (double)balance->offered);
}

/* What one worker can solve in the time that the GPU alone would need for everything. */
static int64_t cpu_allowance(const mgs_balance *balance, int64_t left) {
    const double cpu = mgs_cost_each(&balance->cpu), gpu = mgs_cost_each(&balance->gpu);
    if (cpu > LONG_ABSENCE_SECONDS) {
        double feeders = 1 + ceil((mgs_cost_each(&balance->fill) + mgs_cost_each(&balance->drain)) / gpu);
        if (balance->cpu_solvers + feeders >= balance->sizing.threads)
            return 0;
    }
    double horizon = GPU_LATENCY_SECONDS + (double)(left + balance->gpu_pending) * gpu;
    return (int64_t)(fmin(horizon, fmax(LONG_ABSENCE_SECONDS, 1.5 * cpu)) / cpu);
}

int64_t mgs_balance_for_cpu(const mgs_balance *balance, int64_t backlog) {
    const int64_t left = backlog + balance->expected;
    /* Chunks shrink towards the end, so that the workers finish together. */
    int64_t systems = mgs_max(left / (2 * (int64_t)balance->sizing.threads), balance->least_cpu_chunk);
    systems = mgs_min(mgs_round_up(systems, balance->granule), balance->sizing.cpu_chunk);
    if (!adapts(balance))
        return mgs_min(systems, balance->offered - gpu_quota(balance) - balance->cpu_taken);
    const int64_t allowance = cpu_allowance(balance, left);
    return mgs_min(systems, allowance - allowance % balance->granule);
}

/* How many times dearer a system is for a worker to solve than to copy in and out of a slot. */
static double feeding_advantage(const mgs_balance *balance) {
    return mgs_cost_each(&balance->cpu) / (mgs_cost_each(&balance->fill) + mgs_cost_each(&balance->drain));
}

/* The most that the workers should pass on to the GPU now, rather than solve. */
static int64_t worth_feeding(const mgs_balance *balance, bool staged) {
    const double advantage = feeding_advantage(balance);
    if (!staged || advantage > CLEAR_MARGIN)
        return INT64_MAX;
    if (advantage < FEEDING_MARGIN)
        return balance->on_cpu_since_fill > balance->fill_trial_period ? balance->least_gpu_chunk : 0;
    const bool cpu_is_due =
        balance->cpu_solvers == 0 && balance->on_gpu_since_cpu >= balance->sizing.gpu_chunk;
    return cpu_is_due ? 0 : INT64_MAX;
}

/* What the GPU can add to its pending systems and still end no later than the workers. */
static int64_t gpu_allowance(const mgs_balance *balance, int64_t left, bool staged) {
    double latency = GPU_LATENCY_SECONDS;
    if (staged)
        latency = feeding_advantage(balance) > CLEAR_MARGIN ? STAGED_LATENCY_SECONDS : CLOSE_CALL_SECONDS;
    const double gpu = mgs_cost_each(&balance->gpu),
                 all_workers = mgs_cost_each(&balance->cpu) / balance->sizing.threads;
    const double spare = (double)left * all_workers - latency - (double)balance->gpu_pending * gpu;
    const int64_t systems = (int64_t)fmin(spare / (gpu + all_workers), (double)left);
    return systems >= mgs_min(balance->least_gpu_chunk, left / 2 + 1) ? systems : 0;
}

int64_t mgs_balance_for_gpu(const mgs_balance *balance, int64_t backlog, bool staged) {
    const int64_t left = backlog + balance->expected;
    /* A short batch is cut finer, so that every slot, and every thread that fills one, has a part. */
    int64_t systems =
        mgs_clamp(left / balance->sizing.slots, balance->least_gpu_chunk, balance->sizing.gpu_chunk);
    if (!adapts(balance))
        return mgs_min(systems, gpu_quota(balance) - balance->gpu_taken);
    if (mgs_balance_for_cpu(balance, backlog) == 0)
        return systems;
    return mgs_min(systems, mgs_min(worth_feeding(balance, staged), gpu_allowance(balance, left, staged)));
}

bool mgs_balance_is_trivial(const mgs_balance *balance, int64_t systems) {
    const double seconds = (double)systems * mgs_cost_each(&balance->cpu);
    if (balance->sizing.gpu_ratio == 0)
        return seconds < WAKE_SECONDS || balance->sizing.threads == 1;
    return adapts(balance) && seconds < WAKE_SECONDS;
}
