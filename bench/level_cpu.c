#include "bench/level_cpu.h"

#include "base/clock.h"
#include "base/pages.h"
#include "bench/peer.h"
#include "bench/team.h"
#include "kernels/reference/reference.h"
#include "tune/scratch_batch.h"
#include "tune/stopwatch.h"

#include <math.h>
#include <string.h>

enum { FEWEST_RUNS = 3, MOST_RUNS = 1001 };

/* One case in host memory. Each thread generates the share that it solves, and so has it on its NUMA node. */
typedef struct cpu_run {
    int threads;
    mgs_cpu_kernel kernel;
    const mgs_host_peer *peer; /* null for our own kernel */
    mgs_batch batch;
    mgs_bytes a, b, x, status, factors, workspaces;
    double worst[MGS_MAX_CPUS];
} cpu_run;

static int threads_of(const mgs_bench *bench) {
    return (int)mgs_max(bench->options->threads, 1);
}

static int64_t share_start(const cpu_run *run, int member) {
    const int64_t granules = mgs_divide_up(run->batch.count, run->kernel.granule);
    const int64_t unit = !run->peer && granules >= run->threads ? run->kernel.granule : 1;
    return mgs_min(mgs_divide_up(run->batch.count, unit) * member / run->threads * unit, run->batch.count);
}

static mgs_batch share_of(const cpu_run *run, int member, const mgs_bytes *matrices) {
    mgs_batch share = run->batch;
    share.a = matrices->data;
    share.count = share_start(run, member + 1) - share_start(run, member);
    mgs_arrays_skip(&share.problem, share_start(run, member), share.arrays);
    return share;
}

static void generate_share(void *context, int member) {
    const cpu_run *run = context;
    const mgs_batch share = share_of(run, member, &run->a);
    run->kernel.generate(&mgs_scratch_batch_generator, &share.problem, share_start(run, member), share.count,
                         (void *)share.a, (void *)share.b);
    memset(share.x, MGS_POISON_X, (size_t)(share.count * mgs_problem_rhs_bytes(&share.problem)));
    memset(share.status, MGS_POISON_STATUS, (size_t)share.count * sizeof *share.status);
}

static void copy_rhs_share(void *context, int member) {
    const cpu_run *run = context;
    const mgs_batch share = share_of(run, member, &run->a);
    memcpy(share.x, share.b, (size_t)(share.count * mgs_problem_rhs_bytes(&share.problem)));
}

static void restore_share(void *context, int member) {
    const cpu_run *run = context;
    const mgs_batch share = share_of(run, member, &run->a);
    memcpy((void *)share_of(run, member, &run->factors).a, share.a,
           (size_t)(share.count * mgs_problem_matrix_bytes(&share.problem)));
    copy_rhs_share(context, member);
}

static int64_t workspace_stride(const cpu_run *run) {
    return mgs_round_up(mgs_max(run->kernel.workspace_bytes, 1), 4 * MGS_KIB);
}

static void solve_share(void *context, int member) {
    const cpu_run *run = context;
    const mgs_batch share = share_of(run, member, run->factors.data ? &run->factors : &run->a);
    if (share.count == 0)
        return;
    if (run->peer)
        run->peer->solve(&share);
    else
        run->kernel.solve(&share, NULL, (char *)run->workspaces.data + member * workspace_stride(run));
}

static void check_share(void *context, int member) {
    cpu_run *run = context;
    const mgs_batch share = share_of(run, member, &run->a);
    run->worst[member] = mgs_reference_check(&share, &(mgs_check){MGS_BENCH_TOLERANCE, 1, 0});
}

static mgs_code begin_run(const mgs_bench *bench, const mgs_problem *problem, int64_t count, cpu_run *run,
                          mgs_error *error) {
    run->threads = threads_of(bench);
    run->kernel = mgs_cpu_choose(problem, bench->options->isa);
    MGS_TRY(mgs_pages_allocate(count * mgs_problem_matrix_bytes(problem), "A", &run->a, error));
    MGS_TRY(mgs_pages_allocate(count * mgs_problem_rhs_bytes(problem), "b", &run->b, error));
    MGS_TRY(mgs_pages_allocate(count * mgs_problem_rhs_bytes(problem), "x", &run->x, error));
    MGS_TRY(mgs_pages_allocate(count * (int64_t)sizeof(int32_t), "statuses", &run->status, error));
    MGS_TRY(mgs_pages_allocate(run->threads * workspace_stride(run), "workspaces", &run->workspaces, error));
    if (run->peer && run->peer->in_place)
        MGS_TRY(mgs_pages_allocate(run->a.size, "the factors", &run->factors, error));
    run->batch = (mgs_batch){*problem, count, {{run->a.data, run->b.data, run->x.data, run->status.data}}};
    mgs_team_run(bench->state, generate_share, run);
    return MGS_OK;
}

static void end_run(cpu_run *run) {
    mgs_pages_release(&run->a);
    mgs_pages_release(&run->b);
    mgs_pages_release(&run->x);
    mgs_pages_release(&run->status);
    mgs_pages_release(&run->factors);
    mgs_pages_release(&run->workspaces);
}

/* The median leaves out a slow first run, so no run is spent on warming up. */
static double time_run(const mgs_bench *bench, cpu_run *run, void (*work)(void *context, int member)) {
    const double deadline = mgs_clock_now() + bench->seconds;
    double seconds[MOST_RUNS];
    int runs = 0;
    while (runs < FEWEST_RUNS || (runs < MOST_RUNS && mgs_clock_now() < deadline)) {
        if (run->factors.data)
            mgs_team_run(bench->state, restore_share, run);
        seconds[runs++] = mgs_team_run(bench->state, work, run);
    }
    return mgs_median(seconds, runs);
}

static mgs_code compare_ends(const mgs_batch *batch, mgs_error *error) {
    const int64_t size = mgs_sample_size(&batch->problem, batch->count);
    const int64_t firsts[] = {0, batch->count - size};
    for (int end = 0; end < MGS_COUNT(firsts); end++) {
        mgs_sample sample;
        const char *x = (const char *)batch->x + firsts[end] * mgs_problem_rhs_bytes(&batch->problem);
        mgs_code code = mgs_sample_make(&sample, &mgs_scratch_batch_generator, &batch->problem, firsts[end],
                                        size, false, error);
        if (code == MGS_OK)
            code = mgs_sample_compare(&sample, MGS_STATUS, batch->status + firsts[end], error);
        if (code == MGS_OK)
            code = mgs_sample_compare(&sample, MGS_X, x, error);
        mgs_sample_free(&sample);
        MGS_TRY(code);
    }
    return MGS_OK;
}

static mgs_code measure_run(const mgs_bench *bench, const mgs_problem *problem, int64_t count, cpu_run *run,
                            mgs_measurement *measurement, mgs_error *error) {
    MGS_TRY(begin_run(bench, problem, count, run, error));
    measurement->seconds = time_run(bench, run, solve_share);
    mgs_team_run(bench->state, check_share, run);
    for (int member = 0; member < run->threads; member++)
        measurement->residual = fmax(measurement->residual, run->worst[member]); /* never NaN */
    if (!run->peer)
        MGS_TRY(compare_ends(&run->batch, error));
    mgs_flag_counts flag_counts = {0};
    mgs_flag_counts_add(&flag_counts, run->batch.status, count, problem->n);
    return mgs_flag_counts_judge(&flag_counts, error);
}

static mgs_code measure(mgs_bench *bench, const mgs_bench_case *which, mgs_bench_result *results, int *count,
                        mgs_error *error) {
    cpu_run run = {0};
    if (measure_run(bench, &which->problem, which->count, &run, &results->measurement, error) != MGS_OK)
        mgs_bench_fail(results, error);
    snprintf(results->kernel, sizeof results->kernel, "%s", run.kernel.name);
    *count = 1;
    end_run(&run);
    return MGS_OK;
}

mgs_code mgs_cpu_measure_peer(mgs_bench *bench, const mgs_bench_case *which, const void *detail,
                              mgs_measurement *measurement, mgs_error *error) {
    cpu_run run = {.peer = detail};
    mgs_problem problem = which->problem;
    problem.layout = MGS_COLUMN_MAJOR;
    if (!run.peer->prepare(&problem))
        return MGS_OK;
    const mgs_code code = measure_run(bench, &problem, which->count, &run, measurement, error);
    end_run(&run);
    return code;
}

static void name_hardware(mgs_bench *bench) {
    char model[96] = "CPU", line[256];
    FILE *file = fopen("/proc/cpuinfo", "re");
    while (file && fgets(line, sizeof line, file) && sscanf(line, "model name : %95[^\n]", model) != 1)
        continue;
    if (file)
        fclose(file);
    const int threads = threads_of(bench);
    snprintf(bench->hardware, sizeof bench->hardware, "%s, %s, %d thread%s", model,
             mgs_cpu_isa_name(bench->options->isa), threads, threads == 1 ? "" : "s");
}

static mgs_code open_level(mgs_bench *bench, const mgs_bench_case *cases, int64_t count, mgs_error *error) {
    (void)cases, (void)count;
    name_hardware(bench);
    mgs_team *team = NULL;
    mgs_code code = mgs_team_open(threads_of(bench), &team, error);
    bench->state = team;
    MGS_TRY(code);

    /* The floor is a copy of as much data as a row has, by the same threads. */
    const mgs_problem problem = {MGS_FLOAT64, MGS_COLUMN_MAJOR, 1, 512};
    const int64_t bytes =
        bench->options->megabytes > 0 ? bench->options->megabytes * MGS_MIB : bench->level->default_bytes;
    cpu_run run = {0};
    code = begin_run(bench, &problem, bytes / mgs_problem_rhs_bytes(&problem), &run, error);
    if (code == MGS_OK)
        bench->floor_bytes_per_second = 2 * (double)bytes / time_run(bench, &run, copy_rhs_share);
    end_run(&run);
    return code;
}

static void close_level(mgs_bench *bench) {
    mgs_team_close(bench->state);
}

const mgs_level mgs_level_cpu = {MGS_START_DEVICE, MGS_BENCH_CPU, 128 * MGS_MIB, 0.2,
                                 open_level,       measure,       close_level};
