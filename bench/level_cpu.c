/* The level at which the CPU solves data that is in its memory already, and the peers that do the same. Each
 * bound thread takes a share. */
#include "base/pages.h"
#include "bench/host_batch.h"
#include "bench/library.h"
#include "bench/peer.h"

#include <stdlib.h>
#include <string.h>

/* What one thread solves with: a plan of the library, or for an --isa that it would not choose, the kernel.
 */
typedef struct member_state {
    mgs_library_call call;
    mgs_bytes memory; /* the kernel's workspace, or a peer's copy of the matrices */
} member_state;

typedef struct cpu_run {
    const mgs_bench *bench;
    const mgs_host_peer *peer;     /* null for mgsolve */
    mgs_team_work *restore, *work; /* the first may be null, and is not timed */
    mgs_host_batch host;
    mgs_cpu_kernel kernel;
    member_state *members;
} cpu_run;

/* A plan's thread inherits the binding of the member that makes it. */
static mgs_code prepare_share(void *context, int member, mgs_error *error) {
    cpu_run *run = context;
    member_state *own = &run->members[member];
    const mgs_batch share = mgs_host_batch_share(&run->host, member, NULL);
    if (run->peer)
        return mgs_pages_allocate(share.count * mgs_problem_matrix_bytes(&share.problem) + 1, "a copy",
                                  &own->memory, error);
    if (run->bench->options->isa != mgs_cpu_best_isa())
        return mgs_pages_allocate(run->kernel.workspace_bytes, "a workspace", &own->memory, error);
    mgs_execution_options execution = mgs_bench_execution(run->bench->options);
    execution.backend = MGS_BACKEND_CPU;
    execution.threads = 1;
    const mgs_plan_request request = {
        {share.problem, false, MGS_VERIFY_NONE}, &execution, .log = run->bench->log};
    return mgs_library_plan(&own->call, &request, &share, error);
}

static mgs_code copy_rhs_share(void *context, int member, mgs_error *error) {
    (void)error;
    const mgs_batch share = mgs_host_batch_share(&((cpu_run *)context)->host, member, NULL);
    if (share.b)
        memcpy(share.x, share.b, (size_t)(share.count * mgs_problem_rhs_bytes(&share.problem)));
    return MGS_OK;
}

static mgs_code restore_share(void *context, int member, mgs_error *error) {
    const cpu_run *run = context;
    const mgs_batch share = mgs_host_batch_share(&run->host, member, NULL);
    memcpy(run->members[member].memory.data, share.a,
           (size_t)(share.count * mgs_problem_matrix_bytes(&share.problem)));
    return share.problem.m ? MGS_OK : copy_rhs_share(context, member, error);
}

static mgs_code solve_share(void *context, int member, mgs_error *error) {
    const cpu_run *run = context;
    member_state *own = &run->members[member];
    if (own->call.plan)
        return mgs_library_execute(&own->call, error);
    mgs_batch share = mgs_host_batch_share(&run->host, member, NULL);
    share.a = run->restore ? own->memory.data : share.a;
    if (run->peer)
        run->peer->solve(&share);
    else
        run->kernel.solve(&share, NULL, own->memory.data);
    return MGS_OK;
}

static mgs_code time_once(void *context, double *seconds, mgs_error *error) {
    cpu_run *run = context;
    if (run->restore)
        MGS_TRY(mgs_team_run(run->host.team, run->restore, run, NULL, error));
    return mgs_team_run(run->host.team, run->work, run, seconds, error);
}

static mgs_code time_and_judge(cpu_run *run, mgs_measurement *measurement, mgs_error *error) {
    MGS_TRY(mgs_team_run(run->host.team, prepare_share, run, NULL, error));
    MGS_TRY(mgs_bench_median(run->bench, time_once, run, &measurement->seconds, error));
    return mgs_host_batch_judge(&run->host, !run->peer, &measurement->residual, error);
}

static mgs_code measure_run(cpu_run *run, const mgs_bench_case *which, mgs_measurement *measurement,
                            mgs_error *error) {
    mgs_team *team = run->bench->state;
    if (!(run->members = calloc((size_t)mgs_team_size(team), sizeof *run->members)))
        return mgs_error_memory(error, "the threads' plans");
    mgs_code code = mgs_host_batch_open(&run->host, team, which, NULL, error);
    if (code == MGS_OK)
        code = time_and_judge(run, measurement, error);
    for (int member = 0; member < mgs_team_size(team); member++) {
        mgsolve_context_destroy(run->members[member].call.context);
        mgs_pages_release(&run->members[member].memory);
    }
    free(run->members);
    mgs_host_batch_close(&run->host);
    return code;
}

static mgs_code measure(mgs_bench *bench, const mgs_bench_case *which, mgs_bench_result *results, int *count,
                        mgs_error *error) {
    cpu_run run = {bench, .work = solve_share,
                   .kernel = mgs_cpu_choose(&which->problem, bench->options->isa)};
    if (measure_run(&run, which, &results->measurement, error) != MGS_OK)
        mgs_bench_fail(results, error);
    snprintf(results->kernel, sizeof results->kernel, "%s", run.kernel.name);
    *count = 1;
    return MGS_OK;
}

mgs_code mgs_cpu_measure_peer(mgs_bench *bench, const mgs_bench_case *which, const void *detail,
                              mgs_measurement *measurement, mgs_error *error) {
    const mgs_host_peer *peer = detail;
    mgs_bench_case by_columns = *which;
    by_columns.problem.layout = MGS_COLUMN_MAJOR;
    cpu_run run = {bench, peer, peer->in_place ? restore_share : NULL, solve_share};
    return peer->prepare(&by_columns.problem) ? measure_run(&run, &by_columns, measurement, error) : MGS_OK;
}

static void name_hardware(mgs_bench *bench) {
    char model[96] = "CPU", line[256];
    FILE *file = fopen("/proc/cpuinfo", "re");
    while (file && fgets(line, sizeof line, file) && sscanf(line, "model name : %95[^\n]", model) != 1)
        continue;
    if (file)
        fclose(file);
    const int threads = mgs_team_size(bench->state);
    snprintf(bench->hardware, sizeof bench->hardware, "%s, %s, %d thread%s", model,
             mgs_cpu_isa_name(bench->options->isa), threads, threads == 1 ? "" : "s");
}

static mgs_code open_level(mgs_bench *bench, const mgs_bench_case *cases, int64_t count, mgs_error *error) {
    (void)cases, (void)count;
    const mgs_bench_options *options = bench->options;
    mgs_team *team = NULL;
    mgs_code code = mgs_team_open((int)mgs_max(options->threads, 1), &team, error);
    bench->state = team;
    MGS_TRY(code);
    name_hardware(bench);

    /* The floor is a copy of as much data as a row has, by the same threads. */
    const int64_t bytes = options->megabytes > 0 ? options->megabytes * MGS_MIB : bench->level->default_bytes;
    const mgs_bench_case copied = {{MGS_FLOAT64, MGS_COLUMN_MAJOR, 1, 512}, bytes / (4 * MGS_KIB)};
    cpu_run run = {bench, .work = copy_rhs_share};
    double seconds = 0;
    if ((code = mgs_host_batch_open(&run.host, team, &copied, NULL, error)) == MGS_OK)
        code = mgs_bench_median(bench, time_once, &run, &seconds, error);
    bench->floor_bytes_per_second = 2 * (double)bytes / seconds;
    mgs_host_batch_close(&run.host);
    return code;
}

static void close_level(mgs_bench *bench) {
    mgs_team_close(bench->state);
}

const mgs_level mgs_level_cpu = {MGS_START_DEVICE, MGS_BENCH_CPU, 128 * MGS_MIB, 0.2,
                                 open_level,       measure,       close_level};
