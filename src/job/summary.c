#include "job/report.h"

#include "job/files.h"
#include "mgsolve/version.h"

#include <inttypes.h>
#include <string.h>

#define ROUGH_ENERGY_SECONDS 2.0 /* the counter moves in steps, about ten a second */

static bool same_hardware(const mgs_rank_record *one, const mgs_rank_record *other) {
    return one->has_gpu == other->has_gpu && strcmp(one->gpu.name, other->gpu.name) == 0;
}

/* One line for all ranks with the same kind of device as `first`, unless a lower rank had it. */
static void describe_devices(const mgs_console *console, const mgs_outcome *outcome, int first) {
    const mgs_rank_record *record = &outcome->records[first];
    int ranks = 0, threads = 0;
    double gpus = 0;
    for (int rank = 0; rank < outcome->ranks; rank++) {
        const mgs_rank_record *other = &outcome->records[rank];
        if (!same_hardware(record, other))
            continue;
        if (rank < first)
            return;
        ranks++;
        threads += other->sizing.threads;
        gpus += other->has_gpu ? 1.0 / other->gpu_sharers : 0;
    }
    char device[128] = "CPU";
    if (record->has_gpu)
        snprintf(device, sizeof device, "%.0f x %s", gpus, record->gpu.name);
    if (record->sizing.threads == 0)
        mgs_console_print(console, 1, "devices:  %s for %d rank%s", device, ranks, mgs_plural(ranks));
    else
        mgs_console_print(console, 1, "devices:  %s for %d rank%s, %d thread%s; backend %s, kernel %s",
                          device, ranks, mgs_plural(ranks), threads, mgs_plural(threads),
                          mgs_record_backend(record), mgs_record_kernel(record));
}

void mgs_summary_banner(const mgs_console *console, const mgs_outcome *outcome) {
    const mgs_job_options *job = &outcome->config->job;
    const mgs_shape *shape = &outcome->shape;
    mgs_console_print(console, 1, "mgsolve %s (commit %s), %d rank%s on %d node%s", MGSOLVE_VERSION,
                      mgs_build_commit, outcome->ranks, mgs_plural(outcome->ranks), outcome->nodes,
                      mgs_plural(outcome->nodes));
    for (int rank = 0; rank < outcome->ranks; rank++)
        describe_devices(console, outcome, rank);
    char task[80] = "", detail[48] = "";
    if (mgs_operation_takes_rhs(job->operation))
        snprintf(task, sizeof task, ", nrhs = %" PRId64, shape->problem.nrhs);
    if (job->operation != MGS_OPERATION_SOLVE)
        snprintf(strchr(task, '\0'), sizeof task / 2, ", %s", mgs_operation_name(job->operation));
    if (shape->problem.m)
        snprintf(detail, sizeof detail, ", m = %d, damp = %g", shape->problem.m, job->damp);
    if (job->refine > 0)
        snprintf(detail, sizeof detail, ", refine = %d", shape->problem.refine);
    mgs_console_print(console, 1, "problem:  %" PRId64 " system%s, n = %d%s%s, %s; distribution %s",
                      shape->systems, mgs_plural(shape->systems), shape->problem.n, task, detail,
                      mgs_dtype_name(shape->problem.dtype), mgs_outcome_distribution(outcome));
    if (mgs_job_is_generated(job))
        mgs_console_print(console, 1, "input:    generated from seed %" PRId64, job->seed);
    else if (!job->rhs[0])
        mgs_console_print(console, 1, "input:    '%s'", job->matrices);
    else
        mgs_console_print(console, 1, "input:    '%s' and '%s'", job->matrices, job->rhs);
    if (outcome->resumed > 0)
        mgs_console_print(console, 1,
                          "resume:   %" PRId64 " of %" PRId64 " systems are taken from the checkpoint",
                          outcome->resumed, shape->systems);
    mgs_summary_placement(console, MGS_LOG_RANKS, outcome->records, outcome->ranks);
}

void mgs_summary_placement(const mgs_console *console, int level, const mgs_rank_record *records, int ranks) {
    int host_width = (int)strlen("host"), cpus_width = (int)strlen("CPUs");
    for (int rank = 0; rank < ranks; rank++) {
        host_width = (int)mgs_max(host_width, (int64_t)strlen(records[rank].host));
        cpus_width = (int)mgs_max(cpus_width, (int64_t)strlen(records[rank].cpus));
    }
    mgs_console_print(console, level, "rank  %-*s  NUMA  cores  %-*s  GPU", host_width, "host", cpus_width,
                      "CPUs");
    for (int rank = 0; rank < ranks; rank++) {
        const mgs_rank_record *record = &records[rank];
        char numa[16] = "many", gpu[256] = "none";
        if (record->numa_node >= 0)
            snprintf(numa, sizeof numa, "%d", record->numa_node);
        if (record->has_gpu)
            snprintf(gpu, sizeof gpu, "%d at %s%s%s%s%s%s", record->gpu.ordinal, record->gpu.pci_address,
                     record->gpu.name[0] ? ", " : "", record->gpu.name, record->gpu.uuid[0] ? ", " : "",
                     record->gpu.uuid, record->gpu_sharers > 1 ? " (shared)" : "");
        mgs_console_print(console, level, "%4d  %-*s  %4s  %5d  %-*s  %s", rank, host_width, record->host,
                          numa, record->cores, cpus_width, record->cpus, gpu);
    }
}

static void describe_rank(const mgs_console *console, const mgs_outcome *outcome, int rank) {
    const mgs_rank_record *record = &outcome->records[rank];
    const int64_t systems = record->cpu_systems + record->gpu_systems;
    char rate[MGS_QUANTITY_BYTES], stages[512] = "", *end = stages;
    if (record->lends_to >= 0) {
        mgs_console_print(console, MGS_LOG_RANKS,
                          "rank %d on %s: lent its cores to rank %d, which drove their GPU", rank,
                          record->host, record->lends_to);
        return;
    }
    mgs_console_print(console, MGS_LOG_RANKS,
                      "rank %d on %s: %" PRId64 " systems (%" PRId64 " on the GPU), %s systems/s", rank,
                      record->host, systems, record->gpu_systems,
                      mgs_console_quantity(mgs_record_rate(record), rate));
    for (int stage = 0; stage < MGS_RANK_STAGES; stage++)
        if (record->stage_seconds[stage] > 0)
            end += sprintf(end, "%s%s %.3g s", end == stages ? "" : ", ", mgs_rank_stage_name(stage),
                           record->stage_seconds[stage]);
    if (end > stages)
        mgs_console_print(console, MGS_LOG_STAGES, "  %s", stages);
}

static void describe_counts(const mgs_console *console, const mgs_outcome *outcome) {
    const mgs_status_counts *counts = &outcome->status_counts;
    const mgs_job_options *job = &outcome->config->job;
    char detail[224] = "", owner[32] = "";
    int rank = 0;
    while (rank < outcome->ranks && !mgs_status_counts_flagged(&outcome->records[rank].status_counts))
        rank++;
    if (job->distribution == MGS_DISTRIBUTION_LOCAL)
        snprintf(owner, sizeof owner, " of rank %d", rank);
    if (rank < outcome->ranks)
        snprintf(detail, sizeof detail,
                 " (%" PRId64 " %s, %" PRId64 " not finite, %" PRId64
                 " inaccurate; the first is system %" PRId64 "%s)",
                 counts->singular, mgs_positive_status_name(&outcome->shape.problem), counts->nonfinite,
                 counts->inaccurate, outcome->records[rank].status_counts.first_flagged, owner);
    mgs_console_print(console, 1, "result:   %" PRId64 " solved, %" PRId64 " flagged%s", counts->solved,
                      mgs_status_counts_flagged(counts), detail);
    if (counts->nearly_singular)
        mgs_console_print(console, 1,
                          "note:     %" PRId64
                          " of the solved systems %s nearly singular (status -3): a change "
                          "in the last bits of A could change the result wholly",
                          counts->nearly_singular, counts->nearly_singular == 1 ? "is" : "are");
    if (!mgs_operation_has_residual(job->operation))
        mgs_console_print(console, 1, "check:    none, since %s has no residual that should be zero",
                          mgs_operation_name(job->operation));
    else if (job->verify == MGS_VERIFY_NONE)
        mgs_console_print(console, 1, "check:    none, so the worst residual is unknown");
    else
        mgs_console_print(console, 1, "check:    worst scaled residual %.3g%s, tolerance %g",
                          counts->worst_residual, job->verify == MGS_VERIFY_SAMPLE ? " in the sample" : "",
                          job->tolerance);
}

static void describe_passes(const mgs_console *console, const mgs_passes *passes) {
    if (passes->count > 1)
        mgs_console_print(console, 1, "passes:   %" PRId64 "; fastest %.3g s, mean %.3g s, slowest %.3g s",
                          passes->count, passes->fastest, passes->total / (double)passes->count,
                          passes->slowest);
}

static void describe_energy(const mgs_console *console, const mgs_outcome *outcome) {
    const mgs_energy energy = mgs_outcome_energy(outcome);
    char rate[MGS_QUANTITY_BYTES];
    if (energy.joules > 0)
        mgs_console_print(console, 1, "energy:   %.4g J on the GPUs, %s systems/J%s", energy.joules,
                          mgs_console_quantity(energy.systems_per_joule, rate),
                          outcome->seconds < ROUGH_ENERGY_SECONDS ? " (rough, for so short a run)" : "");
}

void mgs_summary_close(const mgs_console *console, const mgs_outcome *outcome) {
    for (int rank = 0; rank < outcome->ranks; rank++)
        describe_rank(console, outcome, rank);
    describe_counts(console, outcome);

    char rate[MGS_QUANTITY_BYTES];
    const mgs_rates rates = mgs_outcome_rates(outcome);
    mgs_console_print(
        console, 1, "speed:    %s systems/s, %.4g GFLOP/s, %.4g GB/s of input; %.3g s after %.3g s of set-up",
        mgs_console_quantity(rates.systems, rate), rates.flops / 1e9, rates.input_bytes / 1e9,
        outcome->seconds, outcome->setup_seconds);
    describe_passes(console, &outcome->passes);
    describe_energy(console, outcome);
    const mgs_bottleneck limit = mgs_outcome_bottleneck(outcome);
    if (limit.seconds > 0)
        mgs_console_print(console, 1, "limit:    the %s stage, busy for %.0f%% of the run on rank %d",
                          mgs_rank_stage_name(limit.stage), 100 * limit.seconds / outcome->seconds,
                          limit.rank);

    const mgs_job_options *job = &outcome->config->job;
    const mgs_named_path outputs[] = {
        {"solution", job->solution}, {"status", job->status}, {"report", job->report}, {"trace", job->trace}};
    for (int i = 0; i < MGS_COUNT(outputs); i++)
        if (outputs[i].path[0])
            mgs_console_print(console, 1, "wrote:    %s '%s'", outputs[i].key, outputs[i].path);
    if (!job->solution[0])
        mgs_console_print(console, 1, "%s was not kept; -o FILE saves it",
                          mgs_operation_takes_rhs(job->operation) ? "x" : "the result");
}
