#include "job/report.h"

#include "base/json.h"
#include "config/value.h"
#include "mgsolve/version.h"

#include <math.h>

static void write_option(mgs_json *json, const char *key, mgs_config_value value) {
    switch (value.type) {
    case MGS_VALUE_TEXT:
        mgs_json_string(json, key, value.text);
        break;
    case MGS_VALUE_INTEGER:
        mgs_json_integer(json, key, value.integer);
        break;
    case MGS_VALUE_REAL:
        mgs_json_number(json, key, value.real);
        break;
    case MGS_VALUE_BOOLEAN:
        mgs_json_boolean(json, key, value.boolean);
        break;
    }
}

/* A negative `value` stands for none. */
static void write_index(mgs_json *json, const char *key, int64_t value) {
    if (value >= 0)
        mgs_json_integer(json, key, value);
    else
        mgs_json_string(json, key, NULL);
}

static void write_rank(mgs_json *json, int rank, const mgs_outcome *outcome) {
    const mgs_rank_record *record = &outcome->records[rank];
    mgs_json_open(json, NULL, '{');
    mgs_json_integer(json, "rank", rank);
    mgs_json_string(json, "host", record->host);
    mgs_json_string(json, "backend", mgs_record_backend(record));
    write_index(json, "gpu", record->has_gpu ? record->gpu.ordinal : -1);
    mgs_json_string(json, "gpu_uuid", record->has_gpu ? record->gpu.uuid : NULL);
    mgs_json_string(json, "gpu_name", record->has_gpu ? record->gpu.name : NULL);
    mgs_json_integer(json, "gpu_sharers", record->gpu_sharers);
    write_index(json, "lends_to", record->lends_to);
    write_index(json, "numa_node", record->numa_node);
    mgs_json_string(json, "cpus", record->cpus);
    mgs_json_integer(json, "threads", record->sizing.threads);
    mgs_json_string(json, "kernel", mgs_record_kernel(record));
    mgs_json_integer(json, "chunk_systems",
                     record->has_gpu ? record->sizing.gpu_chunk : record->sizing.cpu_chunk);
    mgs_json_integer(json, "solve_streams", record->sizing.solve_streams);
    mgs_json_integer(json, "device_bytes", record->sizing.device_bytes);
    mgs_json_integer(json, "systems", record->cpu_systems + record->gpu_systems);
    mgs_json_integer(json, "gpu_systems", record->gpu_systems);
    mgs_json_number(json, "gpu_joules", mgs_outcome_gpu_joules(outcome, rank));
    mgs_json_number(json, "systems_per_second", mgs_record_rate(record));
    mgs_json_boolean(json, "reads_input", record->reads);
    mgs_json_boolean(json, "writes_output", record->writes);
    if (outcome->config->job.distribution == MGS_DISTRIBUTION_LOCAL) {
        const int64_t flagged = mgs_status_counts_flagged(&record->status_counts);
        mgs_json_integer(json, "batch", record->batch);
        mgs_json_integer(json, "flagged", flagged);
        write_index(json, "first_flagged", flagged ? record->status_counts.first_flagged : -1);
    }
    mgs_json_integer(json, "messages", record->messages);
    mgs_json_open(json, "seconds", '{');
    for (int stage = 0; stage < MGS_RANK_STAGES; stage++)
        mgs_json_number(json, mgs_rank_stage_name(stage), record->stage_seconds[stage]);
    mgs_json_close(json, '}');
    mgs_json_close(json, '}');
}

static void write_passes(mgs_json *json, const mgs_passes *passes) {
    mgs_json_open(json, "passes", '{');
    mgs_json_integer(json, "count", passes->count);
    mgs_json_number(json, "fastest_seconds", passes->count ? passes->fastest : NAN);
    mgs_json_number(json, "mean_seconds", passes->count ? passes->total / (double)passes->count : NAN);
    mgs_json_number(json, "slowest_seconds", passes->count ? passes->slowest : NAN);
    mgs_json_close(json, '}');
}

static void write_results(mgs_json *json, const mgs_outcome *outcome) {
    const mgs_status_counts *counts = &outcome->status_counts;
    mgs_json_integer(json, "solved", counts->solved);
    mgs_json_integer(json, "singular", counts->singular);
    mgs_json_integer(json, "nonfinite", counts->nonfinite);
    mgs_json_integer(json, "inaccurate", counts->inaccurate);
    mgs_json_integer(json, "nearly_singular", counts->nearly_singular);
    mgs_json_integer(json, "resumed", outcome->resumed);
    write_index(json, "first_flagged", mgs_status_counts_flagged(counts) ? counts->first_flagged : -1);
    const mgs_job_options *job = &outcome->config->job;
    const bool checked = job->verify != MGS_VERIFY_NONE && mgs_operation_has_residual(job->operation);
    mgs_json_number(json, "max_scaled_residual", checked ? counts->worst_residual : NAN);

    const mgs_rates rates = mgs_outcome_rates(outcome);
    const mgs_bottleneck limit = mgs_outcome_bottleneck(outcome);
    mgs_json_number(json, "seconds", outcome->seconds);
    mgs_json_number(json, "setup_seconds", outcome->setup_seconds);
    mgs_json_number(json, "systems_per_second", rates.systems);
    mgs_json_number(json, "gflops", rates.flops / 1e9);
    mgs_json_number(json, "input_gb_per_second", rates.input_bytes / 1e9);
    mgs_json_string(json, "limiting_stage", limit.seconds > 0 ? mgs_rank_stage_name(limit.stage) : NULL);

    const mgs_energy energy = mgs_outcome_energy(outcome);
    mgs_json_number(json, "energy_joules", energy.joules);
    mgs_json_number(json, "systems_per_joule", energy.systems_per_joule);
    write_passes(json, &outcome->passes);
}

mgs_code mgs_report_write(mgs_partial_file *file, const mgs_outcome *outcome, mgs_error *error) {
    const mgs_problem *problem = &outcome->shape.problem;
    mgs_json json = {0};
    MGS_TRY(mgs_partial_file_open_stream(file, &json.stream, error));
    mgs_json_open(&json, NULL, '{');
    mgs_json_integer(&json, "format_version", MGS_REPORT_FORMAT);
    mgs_json_string(&json, "version", MGSOLVE_VERSION);
    mgs_json_string(&json, "commit", mgs_build_commit);
    mgs_json_integer(&json, "arithmetic_version", MGS_ARITHMETIC_VERSION);
    mgs_json_integer(&json, "ranks", outcome->ranks);
    mgs_json_integer(&json, "nodes", outcome->nodes);
    mgs_json_string(&json, "operation", mgs_operation_name(problem->operation));
    mgs_json_string(&json, "dtype", mgs_dtype_name(problem->dtype));
    mgs_json_integer(&json, "n", problem->n);
    mgs_json_integer(&json, "m", mgs_problem_rows(problem));
    mgs_json_integer(&json, "nrhs", problem->nrhs);
    mgs_json_integer(&json, "batch", outcome->shape.systems);
    mgs_json_string(&json, "distribution", mgs_outcome_distribution(outcome));
    write_results(&json, outcome);

    mgs_json_open(&json, "config", '{');
    for (int i = 0; i < mgs_option_count; i++)
        write_option(&json, mgs_option_table[i].key, mgs_value_get(&mgs_option_table[i], outcome->config));
    mgs_json_close(&json, '}');
    mgs_json_open(&json, "per_rank", '[');
    for (int rank = 0; rank < outcome->ranks; rank++)
        write_rank(&json, rank, outcome);
    mgs_json_close(&json, ']');
    mgs_json_close(&json, '}');
    return mgs_partial_file_close_stream(file, json.stream, error);
}
