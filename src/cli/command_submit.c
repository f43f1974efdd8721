#include "cli/commands.h"

#include "config/options.h"
#include "job/files.h"
#include "service/inputs.h"
#include "service/job_file.h"
#include "service/spool.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PATIENCE_SECONDS 5 /* for a service that is just starting, or being started again */
#define LONGEST_NAP_SECONDS 0.2

static const char usage[] =
    "Usage: mgsolve submit SPOOL [--wait] [-c FILE] [--KEY VALUE]...\n"
    "\n"
    "Checks a job, queues it for mgsolve serve, and prints its id. The job has the same options as one\n"
    "that is run directly; placement keys are the service's. Its log and report are in SPOOL/jobs/ID/.\n"
    "\n"
    "  --wait          copy the job's log to standard error, and exit as the job does\n"
    "  --dry-run       check the job, but do not queue it\n"
    "  --print-config  print the job's keys, and stop\n";

typedef struct submission {
    const char *spool_path;
    bool waits;
    mgs_arguments arguments;
    mgs_bytes config_file, job_bytes;
    mgs_job_file job_file;
    mgs_config config;
    mgs_spool spool;
    const mgs_spool *existing; /* the spool, if there was one before this job */
    int64_t id, log_shown;
    mgs_error error;
} submission;

static mgs_code parse(submission *self, int count, char **words) {
    int kept = 0;
    for (int i = 0; i < count; i++) {
        if (strcmp(words[i], "--wait") == 0)
            self->waits = true;
        else if (kept == 0 && !self->spool_path && words[i][0] != '-')
            self->spool_path = words[i];
        else
            words[kept++] = words[i];
    }
    return mgs_arguments_parse(kept, words, NULL, &self->arguments, &self->error);
}

static mgs_code configure(submission *self, mgs_error *error) {
    const mgs_identity identity = {0, 0, ""};
    if (self->arguments.config_path)
        MGS_TRY(mgs_file_load(self->arguments.config_path, MGS_MIB, &self->config_file, error));
    return mgs_launch_configure(&self->arguments, &self->config_file, &identity, &self->config, error);
}

static mgs_code try_input(submission *self, mgs_comm *comm) {
    mgs_files files = {0};
    const mgs_code code =
        mgs_files_open_input(&files, comm, &self->config.job, self->job_file.config_path, &self->error);
    mgs_files_close(&files);
    return code;
}

/* An input that an earlier job is to write may be missing, or an older file of any shape. The outputs are
 * only looked at, since an earlier job may be writing them. */
static int check_files(mgs_comm *comm, void *context) {
    submission *self = context;
    const mgs_job_options *job = &self->config.job;
    MGS_TRY(mgs_job_check_queueable(job, &self->error));
    if (try_input(self, comm) != MGS_OK) {
        if (mgs_inputs_is_awaited(self->existing, job->matrices, job->rhs))
            MGS_TRY(mgs_files_check_names(job, self->job_file.config_path, &self->error));
        else
            MGS_TRY(try_input(self, comm)); /* its writer may just have ended */
    }
    const char *const outputs[] = {job->solution, job->status, job->report, job->trace};
    for (int i = 0; i < MGS_COUNT(outputs); i++) {
        mgs_partial_file file = {0};
        if (!outputs[i][0])
            continue;
        bool exists;
        MGS_TRY(i < MGS_OUTPUTS ? mgs_output_check(outputs[i], mgs_output_role(i), &exists, &self->error)
                                : mgs_partial_file_open(&file, outputs[i], &self->error));
        mgs_partial_file_discard(&file);
    }
    return MGS_OK;
}

/* What is checked is what the service will read. */
static mgs_code write_and_check(submission *self, mgs_error *error) {
    MGS_TRY(mgs_job_file_write(&self->arguments, &self->config_file, (mgs_given_input[MGS_INPUTS]){{0}},
                               &self->job_bytes, error));
    MGS_TRY(mgs_job_file_parse(&self->job_bytes, &self->job_file, error));
    mgs_config_defaults(&self->config);
    MGS_TRY(mgs_job_file_apply(&self->job_file, &(mgs_identity){0, 0, ""}, &self->config, error));
    int verdict = MGS_OK;
    MGS_TRY(mgs_comm_run_threads(1, check_files, self, &verdict, error));
    return (mgs_code)verdict;
}

static mgs_code write_with_inputs(submission *self, mgs_error *error) {
    const char *const paths[MGS_INPUTS] = {self->config.job.matrices, self->config.job.rhs};
    mgs_given_input inputs[MGS_INPUTS] = {{0}};
    for (int i = 0; i < MGS_INPUTS; i++)
        if (paths[i][0])
            MGS_TRY(mgs_inputs_describe(self->existing, paths[i], &inputs[i], error));
    free(self->job_bytes.data);
    self->job_bytes = (mgs_bytes){0};
    return mgs_job_file_write(&self->arguments, &self->config_file, inputs, &self->job_bytes, error);
}

/* Opened each time, which is what makes NFS show what another host has added. */
static void show_new_log(submission *self) {
    MGS_SCOPED_FOLDER(job);
    mgs_error ignored; /* there is no log until the job starts */
    int fd = -1;
    if (mgs_spool_open_job(&self->spool, self->id, false, &job, &ignored) == MGS_OK &&
        mgs_folder_open_file(&job, "log", O_RDONLY, &fd, &ignored) == MGS_OK) {
        char text[4096];
        for (ssize_t got; (got = pread(fd, text, sizeof text, self->log_shown)) > 0; self->log_shown += got)
            fwrite(text, 1, (size_t)got, stderr);
        close(fd);
    }
}

static mgs_code await_end(submission *self, int *status, mgs_error *error) {
    const double start = mgs_clock_now();
    for (double last_served = start;; mgs_backoff_sleep(start, LONGEST_NAP_SECONDS)) {
        if (mgs_spool_is_served(&self->spool))
            last_served = mgs_clock_now();
        const bool abandoned = mgs_clock_now() - last_served > PATIENCE_SECONDS;
        mgs_job_state state;
        MGS_TRY(mgs_spool_inquire(&self->spool, self->id, &state, error));
        show_new_log(self);
        if (state.phase == MGS_PHASE_CANCELLED)
            return mgs_error_set(error, MGS_STOPPED, "job %" PRId64 " was cancelled", self->id);
        if (mgs_job_has_ended(&state)) {
            *status = state.status;
            return MGS_OK;
        }
        if (abandoned)
            return mgs_error_set(error, state.phase == MGS_PHASE_STOPPED ? MGS_STOPPED : MGS_FAILED,
                                 "%sno service is running on '%s'; job %" PRId64
                                 " stays in the queue, for mgsolve serve to run or mgsolve cancel to remove",
                                 state.phase == MGS_PHASE_INTERRUPTED ? "the service died, and " : "",
                                 self->spool_path, self->id);
    }
}

static mgs_code submit(submission *self, int *status, mgs_error *error) {
    if (!self->spool_path)
        return mgs_error_set(error, MGS_INVALID,
                             "submit needs the spool's folder first: mgsolve submit SPOOL ...");
    MGS_TRY(configure(self, error));
    if (self->arguments.print_config) {
        mgs_config_write(&self->config, stdout);
        return MGS_OK;
    }
    if (mgs_spool_open(&self->spool, self->spool_path, false, error) == MGS_OK)
        self->existing = &self->spool;
    MGS_TRY(write_and_check(self, error));
    if (self->arguments.dry_run) {
        puts("dry run: the job is in order; it was not queued");
        return MGS_OK;
    }
    MGS_TRY(write_with_inputs(self, error));
    if (!self->existing) { /* only now, so that a bad job makes none */
        mgs_spool_close(&self->spool);
        MGS_TRY(mgs_spool_open(&self->spool, self->spool_path, true, error));
    }
    MGS_TRY(mgs_spool_add(&self->spool, &self->job_bytes, &self->id, error));
    printf("%" PRId64 "\n", self->id);
    if (fflush(stdout) != 0)
        return mgs_error_set(error, MGS_FAILED, "job %" PRId64 " is queued, but its id could not be printed",
                             self->id);
    if (!mgs_spool_is_served(&self->spool)) {
        mgs_error_format(error, MGS_OK, 0, "no service is running on '%s'; job %" PRId64 " waits for one",
                         self->spool_path, self->id);
        mgs_console_fail(stderr, error);
    }
    return self->waits ? await_end(self, status, error) : MGS_OK;
}

int mgs_service_submit(int count, char **words) {
    submission self = {.spool = {.top.fd = -1, .lock = -1}};
    if (parse(&self, count, words) != MGS_OK)
        return mgs_console_fail(stderr, &self.error);
    if (self.arguments.version)
        return mgs_launch_command(&mgs_command_solve, 1, (char *[]){"--version"}, NULL);
    if (self.arguments.help) {
        puts(usage);
        mgs_options_write_help(mgs_option_table, mgs_option_count, stdout);
        return MGS_OK;
    }
    int status = MGS_OK;
    if (submit(&self, &status, &self.error) != MGS_OK)
        status = mgs_console_fail(stderr, &self.error);
    mgs_spool_close(&self.spool);
    free(self.config_file.data);
    free(self.job_bytes.data);
    return status;
}
