/* Fills the kernel cache ahead of time, once for each model of GPU on this machine. */
#include "cli/command_tune.h"

#include "base/clock.h"
#include "config/arguments.h"
#include "plan/planner.h"
#include "tune/cache.h"
#include "tune/sweep.h"
#include "tune/tune.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char usage[] =
    "Usage: mgsolve tune --n LIST [OPTION]...\n"
    "Tunes the GPU kernel for every combination of the lists, and keeps it in the kernel cache.\n"
    "A list is written 4,8,54 or 1:32 or 8:64:8; a list of words may be \"all\".\n\n"
    "  --n LIST           matrix sizes\n"
    "  --dtype LIST       float32, float64, complex64, complex128\n"
    "  --nrhs LIST        right-hand sides; n for as many as rows\n"
    "  --batch-axis LIST  first (row-major), last (column-major)\n"
    "  --cache-dir FOLDER, --devices LIST, --threads NUMBER, --verbose LEVEL\n"
    "                     as for a job\n"
    "  -c FILE            take whatever is not given from a job's configuration\n"
    "  --force            tune again what the cache already holds\n"
    "  --tune off         only compile the default kernels\n"
    "  --dry-run          list the work and stop\n";

enum { FLAG_N, FLAG_DTYPE, FLAG_NRHS, FLAG_BATCH_AXIS, FLAG_COUNT };
static const char *const list_flags[] = {"n", "dtype", "nrhs", "batch_axis", NULL};
static const char *const axis_names[] = {"first", "last", NULL};

typedef struct tuning {
    mgs_arguments arguments;
    mgs_config config;
    mgs_sweep lists[FLAG_COUNT];
    mgs_log log;
    int failures;
} tuning;

static void write_note(void *context, mgs_log_level level, const char *line) {
    (void)context, (void)level;
    fprintf(stderr, "mgsolve: %s\n", line);
}

static mgs_code read_config(tuning *self, mgs_error *error) {
    mgs_config_defaults(&self->config);
    const char *path = self->arguments.config_path;
    if (path) {
        char host[256] = "";
        gethostname(host, sizeof host - 1);
        mgs_bytes content;
        MGS_TRY(mgs_file_load(path, MGS_MIB, &content, error));
        const mgs_code code =
            mgs_config_apply_file(&self->config, path, &content, &(mgs_identity){0, 0, host}, error);
        free(content.data);
        MGS_TRY(code);
    }
    MGS_TRY(mgs_config_apply_environment(&self->config, error));
    return mgs_arguments_apply(&self->arguments, &self->config, error);
}

static mgs_code read_lists(tuning *self, mgs_error *error) {
    const mgs_job_options *job = &self->config.job;
    const char *const *given = self->arguments.extra;
    const int64_t configured[FLAG_COUNT] = {job->n, job->dtype, job->nrhs,
                                            mgs_job_problem(job).layout == MGS_ROW_MAJOR ? MGS_AXIS_FIRST
                                                                                         : MGS_AXIS_LAST};
    for (int i = 0; i < FLAG_COUNT; i++)
        self->lists[i] = (mgs_sweep){1, {configured[i]}};
    if (given[FLAG_N])
        MGS_TRY(mgs_sweep_numbers("--n", given[FLAG_N], 1, MGS_MAX_N, &self->lists[FLAG_N], error));
    else if (job->n == MGS_UNSET)
        return mgs_error_set(error, MGS_INVALID, "tune needs the matrix sizes, as in --n 4,8,54 or --n 1:32");
    if (given[FLAG_DTYPE])
        MGS_TRY(mgs_sweep_dtypes("--dtype", given[FLAG_DTYPE], &self->lists[FLAG_DTYPE], error));
    if (given[FLAG_NRHS])
        MGS_TRY(mgs_sweep_nrhs("--nrhs", given[FLAG_NRHS], &self->lists[FLAG_NRHS], error));
    if (given[FLAG_BATCH_AXIS])
        MGS_TRY(mgs_sweep_words("--batch-axis", given[FLAG_BATCH_AXIS], axis_names,
                                &self->lists[FLAG_BATCH_AXIS], error));
    return MGS_OK;
}

static mgs_code select_gpus(const char *devices, const mgs_gpu_info *gpus, int count, bool *selected,
                            mgs_error *error) {
    mgs_gpu_name names[MGS_MAX_GPUS];
    for (int i = 0; i < count; i++)
        names[i] = (mgs_gpu_name){gpus[i].ordinal, gpus[i].uuid};
    mgs_gpu_choice named;
    MGS_TRY(mgs_devices_find(devices, names, count, &named, error));
    for (int i = 0; i < named.count; i++)
        selected[named.index[i]] = true;
    return MGS_OK;
}

static mgs_code tune_problem(const tuning *self, mgs_device *device, const mgs_problem *problem,
                             mgs_error *error) {
    const mgs_execution_options *execution = &self->config.execution;
    const int threads = execution->threads > 0 ? (int)execution->threads : mgs_planner_likely_cores(1);
    const mgs_tune_request request = {.problem = *problem,
                                      .mode = self->arguments.force ? MGS_TUNE_FORCE : execution->tune,
                                      .cache_dir = execution->cache_dir,
                                      .level = MGS_TUNING_LEVEL_TUNE,
                                      .threads = threads,
                                      .log = &self->log,
                                      .device_memory = execution->device_memory,
                                      .must_cache = true};
    const double start = mgs_clock_now();
    mgs_bytes choice;
    MGS_TRY(mgs_tune_choose(device, &request, &choice, error));
    mgs_solver *solver = NULL;
    const mgs_code code = mgs_tune_load(device, problem, &choice, &solver, error);
    if (code == MGS_OK)
        printf("%7.3f s  %s\n", mgs_clock_now() - start, mgs_solver_name(solver));
    mgs_solver_close(solver);
    free(choice.data);
    return code;
}

/* A null `device` is a dry run. One problem's failure does not cost an unattended run the others. */
static void tune_problems(tuning *self, mgs_device *device) {
    int64_t total = 1;
    for (int i = 0; i < FLAG_COUNT; i++)
        total *= self->lists[i].count;
    for (int64_t index = 0; index < total; index++) {
        int64_t value[FLAG_COUNT], rest = index;
        for (int i = 0; i < FLAG_COUNT; i++)
            value[i] = mgs_sweep_take(&self->lists[i], &rest);
        mgs_job_options *job = &self->config.job;
        job->dtype = (mgs_dtype)value[FLAG_DTYPE];
        job->batch_axis = (mgs_batch_axis)value[FLAG_BATCH_AXIS];
        job->n = value[FLAG_N];
        job->nrhs = value[FLAG_NRHS] == MGS_SWEEP_N ? job->n : value[FLAG_NRHS];
        const mgs_problem problem = mgs_job_problem(job);
        printf("  %-10s n %-4d nrhs %-4" PRId64 " batch axis %-5s ", mgs_dtype_name(problem.dtype), problem.n,
               problem.nrhs, axis_names[value[FLAG_BATCH_AXIS]]);
        mgs_error error;
        const mgs_code shape =
            problem.m ? mgs_check_tall_shape(problem.m, problem.n, job->damp > 0, &error) : MGS_OK;
        if (shape == MGS_OK && !device) {
            puts("not run");
        } else if (shape != MGS_OK || tune_problem(self, device, &problem, &error) != MGS_OK) {
            printf("failed: %s\n", error.message);
            self->failures++;
        }
        fflush(stdout);
    }
}

/* Tunes on `gpus[first]` or, if another process holds that, on a later one of its model. It unselects all of
 * that model. */
static mgs_code tune_model(tuning *self, const mgs_gpu_info *gpus, int count, int first, bool *selected,
                           mgs_error *error) {
    mgs_cache cache, other;
    mgs_cache_init(&cache, self->config.execution.cache_dir, &gpus[first]);
    const bool dry_run = self->arguments.dry_run;
    if (!dry_run)
        MGS_TRY(mgs_cache_require_writable(&cache, error));
    mgs_device *device = NULL;
    for (int i = first; i < count; i++) {
        mgs_cache_init(&other, cache.folder, &gpus[i]);
        if (!selected[i] || strcmp(other.platform, cache.platform) != 0)
            continue;
        selected[i] = false;
        if (!dry_run && !device && mgs_device_open(&gpus[i], &device, error) != MGS_OK && !gpus[i].exclusive)
            return error->code;
    }
    if (!dry_run && !device)
        return error->code;
    printf("GPU %d, %s; cache '%s'\n", device ? device->info.ordinal : gpus[first].ordinal, gpus[first].name,
           cache.folder);
    tune_problems(self, device);
    if (device)
        device->ops->close(device);
    return MGS_OK;
}

static mgs_code tune_models(tuning *self, mgs_error *error) {
    mgs_gpu_info gpus[MGS_MAX_GPUS];
    bool selected[MGS_MAX_GPUS] = {0};
    int count = 0;
    if (mgs_device_list(gpus, &count, error) != MGS_OK) {
        error->code = MGS_INVALID;
        return mgs_error_prefix(error, "tune needs a GPU");
    }
    MGS_TRY(select_gpus(self->config.placement.devices, gpus, count, selected, error));
    for (int i = 0; i < count; i++)
        if (selected[i])
            MGS_TRY(tune_model(self, gpus, count, i, selected, error));
    if (self->failures)
        return mgs_error_set(error, MGS_FAILED, "%d of the kernels could not be tuned", self->failures);
    return MGS_OK;
}

static mgs_code run(tuning *self, int argc, char **argv, mgs_error *error) {
    MGS_TRY(mgs_arguments_parse(argc - 1, argv + 1, list_flags, &self->arguments, error));
    if (self->arguments.help) {
        fputs(usage, stdout);
        return MGS_OK;
    }
    if (self->arguments.version || self->arguments.print_config)
        return mgs_error_set(error, MGS_INVALID, "tune takes neither --version nor --print-config");
    MGS_TRY(read_config(self, error));
    MGS_TRY(read_lists(self, error));
    self->log = (mgs_log){(int)self->config.job.verbose, write_note, NULL};
    return tune_models(self, error);
}

int mgs_command_tune(int argc, char **argv) {
    tuning self = {0};
    mgs_error error;
    const mgs_code code = run(&self, argc, argv, &error);
    if (code != MGS_OK)
        write_note(NULL, MGS_LOG_NOTE, error.message);
    return (int)code;
}
