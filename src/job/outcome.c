#include "job/outcome.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

const char *mgs_rank_stage_name(int stage) {
    static const char *const names[] = {"scatter", "gather", "flush"};
    return stage < MGS_STAGES ? mgs_stage_name((mgs_stage)stage) : names[stage - MGS_STAGES];
}

mgs_rank_record mgs_record_of_place(const char *host, const mgs_placement *placement,
                                    const mgs_gpu_info *gpu) {
    mgs_rank_record record = {
        .numa_node = placement->numa_node, .cores = placement->cores, .has_gpu = gpu != NULL, .lends_to = -1};
    snprintf(record.host, sizeof record.host, "%s", host);
    mgs_topo_format_cpus(&placement->cpus, record.cpus, sizeof record.cpus);
    if (gpu) {
        record.gpu = *gpu;
        record.gpu_sharers = placement->gpu_sharers;
    }
    return record;
}

void mgs_record_add_backend(mgs_rank_record *record, const mgs_rank_backend *backend) {
    mgs_engine *engine = backend->plan->engine;
    record->sizing = *mgs_engine_sizing(engine);
    snprintf(record->cpu_kernel, sizeof record->cpu_kernel, "%s", mgs_engine_cpu_kernel(engine));
    if (backend->plan->solver)
        snprintf(record->gpu_kernel, sizeof record->gpu_kernel, "%s", mgs_solver_name(backend->plan->solver));

    const mgs_engine_progress progress = mgs_engine_progress_of(engine);
    record->cpu_systems = progress.cpu_systems;
    record->gpu_systems = progress.gpu_systems;
    for (mgs_stage stage = 0; stage < MGS_STAGES; stage++)
        record->stage_seconds[stage] = mgs_engine_timeline(engine)->seconds[stage] /
                                       (mgs_stage_is_on_gpu(stage) ? 1 : record->sizing.threads);
}

const char *mgs_record_backend(const mgs_rank_record *record) {
    if (!record->has_gpu)
        return "cpu";
    return record->sizing.gpu_ratio >= 1 ? "cuda" : "hybrid";
}

void mgs_passes_add(mgs_passes *passes, double seconds) {
    passes->fastest = passes->count++ ? fmin(passes->fastest, seconds) : seconds;
    passes->slowest = fmax(passes->slowest, seconds);
    passes->total += seconds;
}

void mgs_outcome_add_up(mgs_outcome *outcome) {
    outcome->shape.systems = outcome->resumed = outcome->skipped = 0;
    outcome->status_counts = (mgs_status_counts){0};
    for (mgs_rank_record *record = outcome->records; record < outcome->records + outcome->ranks; record++) {
        if (record->lends_to >= 0) {
            const mgs_rank_record *borrower = &outcome->records[record->lends_to];
            record->sizing.gpu_ratio = borrower->sizing.gpu_ratio;
            memcpy(record->gpu_kernel, borrower->gpu_kernel, sizeof record->gpu_kernel);
        }
        mgs_status_counts counts = record->status_counts;
        counts.first_flagged += outcome->shape.systems;
        mgs_status_counts_add(&outcome->status_counts, &counts);
        outcome->shape.systems += record->batch;
        outcome->resumed += record->resumed;
        outcome->skipped += record->skipped;
    }
}

const char *mgs_outcome_distribution(const mgs_outcome *outcome) {
    const mgs_distribution asked = outcome->config->job.distribution;
    bool direct = asked != MGS_DISTRIBUTION_SCATTER;
    for (int rank = 0; rank < outcome->ranks; rank++)
        direct &= outcome->records[rank].reads && outcome->records[rank].writes;
    return asked == MGS_DISTRIBUTION_LOCAL ? "local" : direct ? "direct" : "scatter";
}

static double timed_systems(const mgs_outcome *outcome) {
    return (double)(outcome->shape.systems - outcome->skipped);
}

/* For a rank that has a GPU. */
static int first_on_its_gpu(const mgs_rank_record *records, int rank) {
    int first = 0;
    while (!records[first].has_gpu || strcmp(records[first].gpu.uuid, records[rank].gpu.uuid) != 0)
        first++;
    return first;
}

double mgs_outcome_gpu_joules(const mgs_outcome *outcome, int rank) {
    const mgs_rank_record *records = outcome->records;
    const double joules = records[rank].has_gpu ? records[first_on_its_gpu(records, rank)].gpu_joules : NAN;
    return joules > 0 ? joules : NAN;
}

mgs_energy mgs_outcome_energy(const mgs_outcome *outcome) {
    double joules = 0;
    for (int rank = 0; rank < outcome->ranks; rank++)
        if (outcome->records[rank].has_gpu && first_on_its_gpu(outcome->records, rank) == rank)
            joules += mgs_outcome_gpu_joules(outcome, rank);
    return joules > 0 ? (mgs_energy){joules, timed_systems(outcome) / joules} : (mgs_energy){NAN, NAN};
}

mgs_rates mgs_outcome_rates(const mgs_outcome *outcome) {
    const mgs_problem *problem = &outcome->shape.problem;
    const double systems = outcome->seconds > 0 ? timed_systems(outcome) / outcome->seconds : 0;
    return (mgs_rates){systems, systems * mgs_problem_flops(problem),
                       systems * (double)mgs_problem_input_bytes(problem)};
}

mgs_bottleneck mgs_outcome_bottleneck(const mgs_outcome *outcome) {
    mgs_bottleneck worst = {0};
    for (int rank = 0; rank < outcome->ranks; rank++)
        for (int stage = 0; stage < MGS_RANK_STAGES; stage++)
            if (outcome->records[rank].stage_seconds[stage] > worst.seconds)
                worst = (mgs_bottleneck){rank, stage, outcome->records[rank].stage_seconds[stage]};
    return worst;
}
