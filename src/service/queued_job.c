#include "service/queued_job.h"

#include "base/clock.h"
#include "base/stop.h"
#include "checkpoint/checkpoint.h"
#include "job/lock_wait.h"
#include "service/inputs.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define LOOK_SECONDS 0.1 /* between looks at the spool while a job runs */

enum { MOST_CRASHES = 3 };

typedef struct queued_job {
    mgs_invocation *service;
    mgs_comm *comm;
    mgs_bytes job_bytes;
    mgs_job_file job_file;
    mgs_config config;

    FILE *log; /* the job's on rank 0; elsewhere it collects into `lines` */
    char *lines;
    size_t lines_bytes;

    /* On rank 0. */
    const mgs_spool *spool;
    int64_t id;
    double looked, life_shown_at;
    bool cancel_asked, stop_asked;
} queued_job;

static mgs_code open_log(const queued_job *self, FILE **log, mgs_error *error) {
    int fd = -1;
    mgs_code code = MGS_FAILED;
    for (int attempt = 0; attempt < MGS_SPOOL_ATTEMPTS && code != MGS_OK; attempt++) {
        MGS_SCOPED_FOLDER(job);
        code = mgs_spool_open_job(self->spool, self->id, true, &job, error);
        if (code == MGS_OK)
            code = mgs_folder_open_file(&job, "log", O_WRONLY | O_CREAT | O_APPEND, &fd, error);
    }
    MGS_TRY(code);
    if ((*log = fdopen(fd, "a")))
        return MGS_OK;
    close(fd);
    return mgs_error_memory(error, "a job's log");
}

/* The service's execution keys are the job's defaults. */
static mgs_code configure(const mgs_invocation *service, const mgs_bytes *bytes, mgs_job_file *job_file,
                          mgs_config *config, mgs_error *error) {
    const mgs_comm *comm = service->console.comm;
    mgs_config_defaults(config);
    memcpy(&config->execution, &service->config.execution, sizeof config->execution);
    config->placement = service->config.placement;
    MGS_TRY(mgs_job_file_parse(bytes, job_file, error));
    return mgs_job_file_apply(job_file, &(mgs_identity){comm->rank, comm->local_rank, comm->host}, config,
                              error);
}

static mgs_code name_report(const queued_job *self, char report[MGS_PATH_BYTES], mgs_error *error) {
    char top[MGS_PATH_BYTES];
    MGS_TRY(mgs_file_resolve(self->spool->top.path, top, error));
    if (snprintf(report, MGS_PATH_BYTES, "%s/jobs/%" PRId64 "/report.json", top, self->id) >= MGS_PATH_BYTES)
        return mgs_error_errno(error, MGS_INVALID, ENAMETOOLONG, "cannot keep a report in '%s'", top);
    return MGS_OK;
}

/* A job that cannot be configured has left no files. */
static bool load_config(const queued_job *self, mgs_config *config) {
    mgs_bytes bytes = {0};
    mgs_job_file job_file;
    mgs_error ignored;
    const bool known = mgs_spool_load_job_file(self->spool, self->id, &bytes, &ignored) == MGS_OK &&
                       configure(self->service, &bytes, &job_file, config, &ignored) == MGS_OK;
    free(bytes.data);
    return known;
}

static mgs_code record(const queued_job *self, const mgs_job_state *state, const mgs_parallel *parallel,
                       mgs_error *error) {
    mgs_config config;
    if (mgs_job_has_ended(state) && load_config(self, &config))
        mgs_inputs_note_outputs(self->spool, self->id, &config.job, state->phase, parallel);
    MGS_TRY(mgs_spool_record(self->spool, self->id, state, error));
    char status[32] = "";
    if (mgs_job_has_ended(state))
        snprintf(status, sizeof status, ", exit status %d", state->status);
    mgs_console_print(&self->service->console, 1, "job %" PRId64 ": %s%s", self->id,
                      mgs_job_phase_name(state->phase), status);
    return MGS_OK;
}

static void forget_checkpoint(const queued_job *self) {
    mgs_config config;
    mgs_error ignored;
    const uint64_t tag = mgs_spool_load_tag(self->spool, self->id);
    if (tag && load_config(self, &config) &&
        (config.job.report[0] || name_report(self, config.job.report, &ignored) == MGS_OK))
        mgs_checkpoint_forget(&config.job, tag);
}

static mgs_code explain_crash(const queued_job *self, int crashes, mgs_error *error) {
    FILE *log = NULL;
    MGS_TRY(open_log(self, &log, error));
    if (crashes < MOST_CRASHES)
        fputs("note: the service died while it ran this job\n", log);
    else
        fprintf(log, "mgsolve: the service died %d times while it ran this job, so the job is set aside\n",
                crashes);
    fclose(log);
    return MGS_OK;
}

mgs_code mgs_queued_job_admit(mgs_invocation *service, const mgs_spool *spool, int64_t id, bool *admitted,
                              mgs_error *error) {
    const queued_job self = {.service = service, .spool = spool, .id = id};
    const mgs_job_state before = mgs_spool_last_state(spool, id);
    *admitted = false;
    if (mgs_job_has_ended(&before)) /* the last service died before it had tidied up */
        return mgs_spool_record(spool, id, &before, error);

    const int crashes = before.crashes + (before.phase == MGS_PHASE_RUNNING);
    if (crashes > before.crashes)
        MGS_TRY(explain_crash(&self, crashes, error));
    if (!mgs_spool_wants_cancel(spool, id)) {
        if (crashes >= MOST_CRASHES)
            return record(&self, &(mgs_job_state){MGS_PHASE_SET_ASIDE, MGS_FAILED, crashes}, NULL, error);
        MGS_TRY(record(&self, &(mgs_job_state){MGS_PHASE_RUNNING, 0, crashes}, NULL, error));
        *admitted = !mgs_spool_wants_cancel(spool, id); /* again, for mgs_spool_inquire's sake */
    }
    if (*admitted)
        return MGS_OK;
    forget_checkpoint(&self);
    return record(&self, &(mgs_job_state){MGS_PHASE_CANCELLED, MGS_STOPPED, crashes}, NULL, error);
}

static mgs_job_order look(void *context) {
    queued_job *self = context;
    const double now = mgs_clock_now();
    if (now - self->looked >= LOOK_SECONDS) {
        self->looked = now;
        mgs_lock_show_life(&self->spool->lock, 1, &self->life_shown_at);
        self->cancel_asked |= mgs_spool_wants_cancel(self->spool, self->id);
        self->stop_asked |= mgs_spool_wants_stop(self->spool);
    }
    return self->cancel_asked ? MGS_JOB_CANCEL : self->stop_asked ? MGS_JOB_STOP : MGS_JOB_GO_ON;
}

static mgs_code check_stop(void *context, mgs_error *error) {
    queued_job *self = context;
    look(self);
    return self->stop_asked ? mgs_error_set(error, MGS_STOPPED, "stopped on request")
                            : mgs_signals_check(error);
}

static void note_tag(void *context, uint64_t tag) {
    const queued_job *self = context;
    mgs_spool_note_tag(self->spool, self->id, tag);
}

static mgs_code check_input(void *context, const mgs_input *input, const mgs_parallel *parallel,
                            mgs_error *error) {
    const queued_job *self = context;
    for (int i = 0; i < MGS_INPUTS && self->job_file.knows_inputs; i++)
        if (mgs_input_array(input, i)->open)
            MGS_TRY(mgs_inputs_check(self->spool, self->id, &self->job_file.inputs[i],
                                     mgs_input_array(input, i), parallel, error));
    return MGS_OK;
}

static mgs_code prepare(queued_job *self, mgs_error *error) {
    mgs_comm *comm = self->comm;
    const bool root = mgs_comm_is_root(comm);
    MGS_TRY(mgs_comm_agree(
        comm, root ? mgs_spool_load_job_file(self->spool, self->id, &self->job_bytes, error) : MGS_OK,
        error));
    MGS_TRY(mgs_comm_share(comm, &self->job_bytes, MGS_ROOT, error));
    mgs_code code = configure(self->service, &self->job_bytes, &self->job_file, &self->config, error);
    if (code == MGS_OK && root && !self->config.job.report[0])
        code = name_report(self, self->config.job.report, error);
    MGS_TRY(mgs_comm_agree(comm, code, error));
    comm->ops->broadcast(comm, &self->config.job, sizeof self->config.job, MGS_ROOT);
    return MGS_OK;
}

static bool is_same_placement(const mgs_placement_options *one, const mgs_placement_options *other) {
    return !strcmp(one->devices, other->devices) && !strcmp(one->cores, other->cores) &&
           !strcmp(one->exclude_cores, other->exclude_cores) && one->bind == other->bind &&
           one->feeder_core == other->feeder_core && one->mpi_core == other->mpi_core &&
           one->numa_node == other->numa_node && one->memory_policy == other->memory_policy;
}

static void keep_placement(queued_job *self, const mgs_log *log) {
    const mgs_config *own = &self->service->config;
    const int64_t ranks = self->config.job.ranks;
    if (!is_same_placement(&self->config.placement, &own->placement) ||
        (ranks != MGS_UNSET && ranks != self->comm->size))
        mgs_log_note(
            log,
            "the job's ranks and placement keys are ignored: the service placed its ranks when it started");
    self->config.placement = own->placement;
    self->config.job.ranks = own->job.ranks;
}

/* Kept engines point at the service's console, so that very one is turned to the job's log for a while. */
static int run_job(queued_job *self) {
    mgs_invocation *service = self->service;
    mgs_console *console = &service->console;
    mgs_error error;
    if (prepare(self, &error) != MGS_OK)
        return mgs_comm_is_root(self->comm) ? mgs_console_fail(self->log, &error) : (int)error.code;

    FILE *out = console->out, *err = console->err;
    mgs_console_open(console, self->comm, (int)self->config.job.verbose, self->log, self->log);
    keep_placement(self, &console->log);
    /* The last job may have left this thread on mpi_core alone, which compiling threads would inherit. */
    mgs_topo_bind_rank(service->resources.topology, &service->resources.placement, NULL);
    self->looked = mgs_clock_now();
    const mgs_job_request request = {.config = &self->config,
                                     .config_path = self->job_file.config_path,
                                     .ask = look,
                                     .note_tag = note_tag,
                                     .check_input = check_input,
                                     .context = self};
    /* Rank 0 makes all outputs, and ranks that are threads share one mask. */
    const bool root = mgs_comm_is_root(self->comm);
    const mode_t own_mask = root ? umask(self->job_file.umask) : 0;
    const int status = mgs_job_run(&request, &service->resources, console);
    if (root)
        umask(own_mask);
    mgs_console_open(console, self->comm, (int)service->config.job.verbose, out, err);
    return status;
}

static void append_lines(void *log, int rank, const mgs_bytes *lines) {
    if (rank != MGS_ROOT)
        fwrite(lines->data, 1, (size_t)lines->size, log);
}

static void gather_lines(queued_job *self) {
    mgs_error ignored; /* lines are not worth failing for */
    fflush(self->log);
    if (!self->comm->ops->minimum(self->comm, self->lines_bytes == 0))
        mgs_comm_visit(self->comm, &(mgs_bytes){self->lines, (int64_t)self->lines_bytes}, append_lines,
                       self->log, &ignored);
}

/* A stop by the temperature limit is final, or such a job would hold up the queue for ever. */
static mgs_job_state state_after(const queued_job *self, int status, bool signalled) {
    const int crashes = mgs_spool_last_state(self->spool, self->id).crashes;
    if (status == MGS_JOB_CANCELLED)
        return (mgs_job_state){MGS_PHASE_CANCELLED, MGS_STOPPED, crashes};
    if (status == MGS_STOPPED && (signalled || self->stop_asked))
        return (mgs_job_state){MGS_PHASE_STOPPED, 0, crashes};
    return (mgs_job_state){status == MGS_OK || status == MGS_EXIT_FLAGGED ? MGS_PHASE_DONE : MGS_PHASE_FAILED,
                           status, crashes};
}

/* After some faults CUDA refuses every call until the process ends, and the whole queue would fail. */
static mgs_code check_gpu(mgs_rank_resources *resources, mgs_error *error) {
    int64_t bytes = 0;
    mgs_plan_cache_clear(&resources->plans);
    if (resources->device && resources->device->ops->free_memory(resources->device, &bytes, error) != MGS_OK)
        return mgs_error_prefix(error, "the GPU is lost, so the service must be started again");
    return MGS_OK;
}

static mgs_code run(queued_job *self, mgs_error *error) {
    mgs_comm *comm = self->comm;
    mgs_code code = MGS_OK;
    if (mgs_comm_is_root(comm))
        code = open_log(self, &self->log, error);
    else if (!(self->log = open_memstream(&self->lines, &self->lines_bytes)))
        code = mgs_error_memory(error, "a job's log");
    MGS_TRY(mgs_comm_agree(comm, code, error));

    const int status = run_job(self);
    gather_lines(self);
    mgs_error signal;
    const bool signalled = mgs_comm_agree(comm, mgs_signals_check(&signal), &signal) != MGS_OK;
    if (mgs_comm_is_root(comm)) {
        fclose(self->log); /* which is when other hosts can read it all */
        self->log = NULL;
        if (status == MGS_JOB_CANCELLED) /* perhaps before it had opened the checkpoint of an earlier start */
            forget_checkpoint(self);
        const mgs_job_state state = state_after(self, status, signalled);
        const mgs_parallel parallel = {self->service->resources.placement.cores, {check_stop, self}};
        code = record(self, &state, &parallel, error);
    }
    if (code == MGS_OK && status == MGS_FAILED)
        code = check_gpu(&self->service->resources, error);
    MGS_TRY(mgs_comm_agree(comm, code, error));
    if (signalled)
        *error = signal;
    return signalled ? MGS_STOPPED : MGS_OK;
}

mgs_code mgs_queued_job_run(mgs_invocation *service, const mgs_spool *spool, int64_t id, mgs_error *error) {
    queued_job self = {.service = service, .comm = service->console.comm, .spool = spool, .id = id};
    const mgs_code code = run(&self, error);
    if (self.log)
        fclose(self.log);
    free(self.lines);
    free(self.job_bytes.data);
    return code;
}
