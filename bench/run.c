/* mgsolve-bench: sweeps the cases over the levels, and times the peers beside each. */
#include "base/clock.h"
#include "bench/rows.h"
#include "mgsolve/version.h"
#include "tune/stopwatch.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

typedef struct session {
    mgs_bench_options options;
    mgs_log log;
    FILE *csv;
    int64_t rows, failed_rows;
} session;

static void write_note(void *context, mgs_log_level level, const char *line) {
    (void)context, (void)level;
    fprintf(stderr, "mgsolve-bench: %s\n", line);
}

mgs_code mgs_bench_median(const mgs_bench *bench,
                          mgs_code (*run)(void *context, double *seconds, mgs_error *error), void *context,
                          double *seconds, mgs_error *error) {
    enum { FEWEST_RUNS = 3, MOST_RUNS = 1001 };
    const double deadline = mgs_clock_now() + bench->seconds;
    double each[MOST_RUNS];
    int runs = 0;
    while (runs < FEWEST_RUNS || (runs < MOST_RUNS && mgs_clock_now() < deadline))
        MGS_TRY(run(context, &each[runs++], error));
    *seconds = mgs_median(each, runs);
    return MGS_OK;
}

mgs_problem mgs_bench_problem(const mgs_bench_case *which, int size) {
    mgs_problem problem = which->problem;
    problem.n = which->mixed_sizes ? (int32_t)which->mixed_sizes->value[size] : problem.n;
    return problem;
}

static mgs_code make_case(const mgs_bench_options *options, const mgs_level *level, int64_t index,
                          mgs_bench_case *which, mgs_error *error) {
    mgs_problem *problem = &which->problem;
    which->count = mgs_sweep_take(&options->batches, &index);
    problem->layout = (mgs_layout)mgs_sweep_take(&options->layouts, &index);
    problem->n = (int32_t)mgs_sweep_take(&options->n, &index);
    const int64_t m = mgs_sweep_take(&options->m, &index);
    problem->nrhs = mgs_sweep_take(&options->nrhs, &index);
    problem->dtype = (mgs_dtype)mgs_sweep_take(&options->dtypes, &index);
    problem->operation = (mgs_operation)mgs_sweep_take(&options->operations, &index);
    if (problem->nrhs == MGS_SWEEP_N)
        problem->nrhs = problem->n;
    if (!mgs_operation_takes_rhs(problem->operation))
        problem->nrhs = 0;
    if (mgs_operation_has_m(problem->operation)) {
        problem->m = m ? (int32_t)m : 4 * problem->n;
        MGS_TRY(mgs_check_tall_shape(problem->m, problem->n, false, error));
    }
    if ((options->shifted && mgs_direction_of(problem->operation, MGS_GAMMA) == MGS_ABSENT) ||
        (options->mixed && !mgs_operation_can_be_listed(problem->operation)))
        return mgs_error_set(error, MGS_INVALID, "--operation %s cannot be %s",
                             mgs_operation_name(problem->operation),
                             !options->mixed    ? "shifted"
                             : options->shifted ? "shifted and mixed"
                                                : "mixed");
    problem->extras = options->shifted ? mgs_extra_of(MGS_GAMMA) : 0;
    which->mixed_sizes = options->mixed ? &options->n : NULL;
    const int sizes = options->mixed ? options->n.count : 1;
    int64_t bytes = options->megabytes > 0 ? options->megabytes * MGS_MIB : level->default_bytes,
            one_of_each = 0;
    for (int i = 0; i < sizes; i++) {
        const mgs_problem own = mgs_bench_problem(which, i);
        one_of_each += mgs_max(mgs_problem_matrix_bytes(&own), mgs_problem_rhs_bytes(&own));
    }
    which->count = sizes * mgs_max(which->count ? which->count / sizes : bytes / one_of_each, 1);
    if (!mgs_multiply(which->count, 4 * mgs_problem_input_bytes(problem), &bytes))
        return mgs_error_set(error, MGS_INVALID, "--batch: %" PRId64 " such systems fit in no memory",
                             which->count);
    return MGS_OK;
}

static void run_case(session *self, mgs_bench *bench, const mgs_bench_case *which) {
    mgs_bench_result results[MGS_MAX_RESULTS + 1] = {0};
    mgs_measurement peers[MGS_MAX_PEERS] = {{0}};
    int count = 0;
    mgs_error error;
    if (!which->mixed_sizes && bench->level->measure(bench, which, results, &count, &error) != MGS_OK)
        mgs_bench_fail(&results[count++], &error);
    if (which->mixed_sizes &&
        mgs_bench_measure_mixed(bench, which, true, &results[count++], &error) != MGS_OK)
        mgs_bench_fail(results, &error);
    for (int i = 0; mgs_peers[i].name; i++) {
        const mgs_peer *peer = &mgs_peers[i];
        if (!mgs_rows_have_peer(bench, i) || !mgs_rows_peer_does(bench, i, which->problem.operation) ||
            peer->measure(bench, which, peer->detail, &peers[i], &error) == MGS_OK)
            continue;
        peers[i] = (mgs_measurement){0};
        mgs_error_prefix(&error, "the peer %s", peer->name);
        for (int row = 0; row < count; row++)
            mgs_bench_fail(&results[row], &error);
    }
    for (int i = 0; i < count; i++) {
        const mgs_row row = {bench, which, &results[i], peers};
        mgs_rows_print(stdout, &row);
        if (self->csv)
            mgs_rows_save(self->csv, &row);
        self->rows++;
        self->failed_rows += results[i].failure[0] != '\0';
    }
    fflush(NULL); /* a sweep that is cut short keeps its rows */
}

static mgs_code run_cases(session *self, const mgs_level *level, const mgs_bench_case *cases, int64_t count,
                          mgs_error *error) {
    const mgs_bench_options *options = &self->options;
    mgs_bench bench = {.options = options,
                       .log = &self->log,
                       .level = level,
                       .seconds = options->seconds > 0 ? options->seconds : level->default_seconds};
    mgs_code code = level->open(&bench, cases, count, error);
    if (code == MGS_OK) {
        mgs_rows_print_heading(stdout, &bench);
        for (int64_t i = 0; i < count; i++) {
            if (cases[i].problem.operation != (i > 0 ? cases[i - 1].problem.operation : MGS_OPERATION_SOLVE))
                printf("%% operation %s\n", mgs_bench_operation_names[cases[i].problem.operation]);
            /* Mixed sizes make one row. Their other cases only had their kernels compiled ahead. */
            if (!options->mixed || cases[i].problem.n == options->n.value[options->n.count - 1])
                run_case(self, &bench, &cases[i]);
        }
    } else if (code == MGS_INVALID && options->backends.count == 0) {
        printf("%% level %s, backend %s skipped: %s\n", mgs_bench_level_names[level->start],
               mgs_rows_backend_name(level->backend), error->message);
        code = MGS_OK;
    }
    level->close(&bench);
    return code;
}

static mgs_code run_level(session *self, const mgs_level *level, mgs_error *error) {
    const mgs_bench_options *options = &self->options;
    const int64_t count = (int64_t)options->batches.count * options->layouts.count * options->n.count *
                          options->m.count * options->nrhs.count * options->dtypes.count *
                          options->operations.count;
    if (count > 100000)
        return mgs_error_set(error, MGS_INVALID, "the lists make %" PRId64 " cases; the limit is 100000",
                             count);
    mgs_bench_case *cases = calloc((size_t)count, sizeof *cases);
    if (!cases)
        return mgs_error_memory(error, "the list of cases");
    mgs_code code = MGS_OK;
    for (int64_t i = 0; i < count && code == MGS_OK; i++)
        code = make_case(options, level, i, &cases[i], error);
    if (code == MGS_OK)
        code = run_cases(self, level, cases, count, error);
    free(cases);
    return code;
}

static mgs_code run_levels(session *self, mgs_error *error) {
    printf("%% mgsolve-bench %s\n", MGSOLVE_VERSION);
    for (const mgs_level *const *level = mgs_levels; *level; level++)
        if (mgs_bench_takes(&self->options.levels, (*level)->start) &&
            ((*level)->start == MGS_START_DEVICE || !(self->options.shifted || self->options.mixed)) &&
            ((*level)->backend == MGS_BENCH_EACH ||
             mgs_bench_takes(&self->options.backends, (*level)->backend)))
            MGS_TRY(run_level(self, *level, error));
    if (self->rows == 0)
        return mgs_error_set(error, MGS_INVALID, "nothing can run here at that --level with that --backend");
    if (self->failed_rows)
        return mgs_error_set(error, MGS_FAILED, "%" PRId64 " of %" PRId64 " rows failed", self->failed_rows,
                             self->rows);
    return MGS_OK;
}

static mgs_code run(session *self, int argc, char **argv, mgs_error *error) {
    MGS_TRY(mgs_bench_options_parse(argc, argv, &self->options, error));
    if (self->options.help) {
        mgs_bench_options_help(stdout);
        return MGS_OK;
    }
    self->log = (mgs_log){(int)self->options.verbose, write_note, NULL};
    const char *path = self->options.csv;
    if (!*path)
        return run_levels(self, error);
    self->csv = fopen(path, "we");
    if (!self->csv)
        return mgs_error_errno(error, MGS_INVALID, errno, "cannot write '%s'", path);
    mgs_rows_save_heading(self->csv);
    const mgs_code code = run_levels(self, error);
    const bool lost_rows = ferror(self->csv);
    if (fclose(self->csv) != 0 || lost_rows)
        return mgs_error_set(error, MGS_FAILED, "cannot write all of '%s': is the disk full?", path);
    return code;
}

int mgs_bench_run(int argc, char **argv) {
    session self = {0};
    mgs_error error;
    const mgs_code code = run(&self, argc, argv, &error);
    if (code != MGS_OK)
        write_note(NULL, MGS_LOG_NOTE, error.message);
    return (int)code;
}
