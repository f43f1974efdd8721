#include "job/job.h"

#include "base/clock.h"
#include "base/stop.h"
#include "job/console.h"
#include "job/files.h"
#include "job/rank_resources.h"
#include "job/report.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define IDLE_SECONDS 2.0 /* round the timed phase; a power meter takes about one sample a second */

enum { WARM_ROUNDS = 2 };

typedef struct job {
    const mgs_job_request *request;
    const mgs_job_options *options;
    mgs_comm *comm;
    mgs_comm *sharers; /* of this rank's files: all ranks, or under distribution "local" itself alone */
    mgs_rank_resources *resources;
    mgs_console *console;

    mgs_job_options own_options; /* under distribution "local" */
    mgs_files files;
    mgs_rank_backend backend;
    mgs_gpu_monitor monitor;
    mgs_progress progress;
    mgs_rank_record record;
    mgs_outcome outcome;
    int64_t pass;   /* counted from 0 */
    double start;   /* of the pass, on this rank's clock */
    bool cancelled; /* on rank 0 */
} job;

static bool is_local(const job *self) {
    return self->sharers != self->comm;
}

/* Collective. Makes the end of a step that was collective among the sharers that of all ranks. */
static mgs_code agree_on_files(job *self, mgs_code code, mgs_error *error) {
    return is_local(self) ? mgs_comm_agree(self->comm, code, error) : code;
}

/* Collective. Brings this rank's record up to date, and gives rank 0 all of them. */
static mgs_code collect_records(job *self, mgs_error *error) {
    if (self->backend.plan)
        mgs_record_add_backend(&self->record, &self->backend);
    free(self->outcome.records);
    void *records = NULL;
    mgs_code code = mgs_comm_collect(self->comm, &self->record, sizeof self->record, &records, error);
    self->outcome.records = records;
    if (code == MGS_OK && records)
        mgs_outcome_add_up(&self->outcome);
    return code;
}

static mgs_code check_stop(void *context, mgs_error *error) {
    job *self = context;
    const mgs_job_request *request = self->request;
    if (!request->dry_run)
        mgs_files_show_life(&self->files);
    const mgs_job_order order =
        mgs_comm_is_root(self->comm) && request->ask ? request->ask(request->context) : MGS_JOB_GO_ON;
    self->cancelled |= order == MGS_JOB_CANCEL;
    if (order != MGS_JOB_GO_ON)
        return mgs_error_set(error, MGS_STOPPED,
                             order == MGS_JOB_CANCEL ? "cancelled" : "stopped on request");
    MGS_TRY(mgs_signals_check(error));
    return mgs_gpu_monitor_check(&self->monitor, mgs_clock_now(), error);
}

/* Collective. `planned` is a shape of which this rank can expect an even share. */
static mgs_code open_input(job *self, mgs_shape *planned, mgs_error *error) {
    const mgs_job_options *shared = &self->request->config->job;
    mgs_comm *comm = self->comm;
    if (self->request->check_input)
        MGS_TRY(mgs_job_check_queueable(shared, error));
    const char *config_path = self->request->config_path;
    if (is_local(self)) {
        self->options = self->files.options = &self->own_options;
        MGS_TRY(mgs_local_open_input(&self->files, comm, shared, &self->own_options, config_path, error));
    } else {
        MGS_TRY(mgs_files_open_input(&self->files, comm, shared, config_path, error));
        MGS_TRY(mgs_node_open(self->files.node = &self->resources->node, comm, (int)shared->ranks_per_leader,
                              error));
    }
    *planned = self->files.shape;
    planned->systems *= comm->size / self->sharers->size;
    return MGS_OK;
}

/* Everything that can refuse the job comes before the GPU is started. */
static mgs_code prepare(job *self, mgs_error *error) {
    const mgs_config *config = self->request->config;
    const mgs_log *log = &self->console->log;
    mgs_shape planned, *shape = &planned;
    mgs_rank_resources *resources = self->resources;
    mgs_comm *comm = self->comm;

    MGS_TRY(open_input(self, shape, error));
    MGS_TRY(mgs_comm_agree(comm, mgs_engine_check_memory(&shape->problem, error), error));
    if (!resources->topology)
        MGS_TRY(mgs_rank_resources_place(resources, comm, &config->placement,
                                         mgs_backend_wants_gpu(comm, config, shape, log), log, error));
    MGS_TRY(mgs_backend_choose(&self->backend, comm, config, resources, log, error));
    MGS_TRY(mgs_gpu_monitor_open(&self->monitor, comm, resources, self->backend.uses_gpu,
                                 config->execution.max_gpu_temperature, error));
    const mgs_job_request *request = self->request;
    mgs_files *files = &self->files;
    files->parallel = (mgs_parallel){resources->placement.cores, {check_stop, self}};
    if (request->check_input) {
        const mgs_code code = mgs_comm_is_root(comm) ? request->check_input(request->context, &files->input,
                                                                            &files->parallel, error)
                                                     : MGS_OK;
        MGS_TRY(mgs_comm_agree(comm, code, error));
    }
    MGS_TRY(agree_on_files(self, mgs_files_open_output(files, self->sharers, error), error));
    if (request->note_tag && files->checkpoint.journal.open)
        request->note_tag(request->context, files->checkpoint.tag);
    if (!is_local(self) && self->options->schedule == MGS_SCHEDULE_DYNAMIC)
        mgs_backend_lend(&self->backend, comm, config, resources, files->node != NULL);
    if (!self->request->dry_run)
        MGS_TRY(mgs_backend_open(&self->backend, comm, config, shape, resources, log, error));

    self->record = mgs_record_of_place(comm->host, &self->backend.placement,
                                       self->backend.uses_gpu ? mgs_rank_resources_gpu(resources) : NULL);
    self->record.gpu_sharers = self->backend.uses_gpu ? resources->placement.gpu_sharers : 0;
    self->record.lends_to = self->backend.loan.rests ? self->backend.loan.borrower : -1;
    self->record.reads = files->reads;
    self->record.writes = files->writes;
    self->record.batch = mgs_comm_is_root(self->sharers) ? files->shape.systems : 0;
    self->record.skipped = files->checkpoint.resumed.ranges.systems;
    self->record.resumed = self->record.skipped - files->damaged.systems;
    self->outcome =
        (mgs_outcome){.config = config, .shape = files->shape, .ranks = comm->size, .nodes = comm->nodes};
    MGS_TRY(collect_records(self, error));
    if (mgs_comm_is_root(comm))
        mgs_summary_banner(self->console, &self->outcome);
    mgs_console_show_notes(self->console);
    return MGS_OK;
}

static mgs_code watch(void *context, int64_t systems_ended, mgs_error *error) {
    job *self = context;
    mgs_progress_update(&self->progress, systems_ended, mgs_clock_now());
    return check_stop(self, error);
}

static mgs_code flush(void *context, mgs_error *error) {
    return mgs_files_flush(&((job *)context)->files, error);
}

/* Later passes write the same bytes again, so the journal has nothing to learn from them. */
static mgs_code record(void *context, const mgs_completed_ranges *work, mgs_error *error) {
    job *self = context;
    return self->pass == 0 ? mgs_checkpoint_record(&self->files.checkpoint, work, error) : MGS_OK;
}

/* Null if the rank rests. */
static mgs_engine *engine_of(const job *self) {
    return self->backend.plan ? self->backend.plan->engine : NULL;
}

static mgs_distributed_batch whole_batch(job *self) {
    return (mgs_distributed_batch){
        .problem = self->files.shape.problem,
        .systems = self->files.shape.systems,
        .schedule = self->options->schedule,
        .page_bytes = self->files.page_bytes,
        .node = self->files.node,
        .fetches = !self->files.reads,
        .stores = !self->files.writes,
        .loan = self->backend.loan,
        .engine = engine_of(self),
        .cores = self->backend.placement.cores + (self->request->config->placement.mpi_core != MGS_UNSET),
        .weight = self->request->config->execution.weight,
        .source = mgs_files_source(&self->files, self->options),
        .outputs = mgs_output_layout(self->files.outputs),
        .sink = mgs_output_sink(self->files.outputs),
        .watch = watch,
        .context = self,
    };
}

static mgs_code distribute(job *self, const mgs_distributed_batch *batch, mgs_distribution_result *result,
                           mgs_error *error) {
    return (is_local(self) ? mgs_distribute_own_batches : mgs_distribute)(self->comm, batch, result, error);
}

/* Solves the start of the batch and keeps nothing, so that every buffer, kernel and connection has been used.
 */
static mgs_code warm_up(job *self, mgs_error *error) {
    mgs_comm *comm = self->comm;
    const mgs_sizing *sizing = &self->record.sizing;
    const int64_t capacity = sizing->threads * sizing->cpu_chunk + sizing->slots * sizing->gpu_chunk;
    mgs_distributed_batch batch = whole_batch(self);
    batch.systems =
        mgs_min(batch.systems, -comm->ops->minimum(comm, -capacity) * WARM_ROUNDS * self->sharers->size);
    batch.schedule = MGS_SCHEDULE_STATIC;
    batch.outputs = (mgs_file_layout){0};
    batch.sink = (mgs_sink){0};
    batch.page_bytes = 0;
    mgs_distribution_result result;
    MGS_TRY(distribute(self, &batch, &result, error));
    mgs_console_print(self->console, 1, "warm-up:  %" PRId64 " system%s, not timed", batch.systems,
                      mgs_plural(batch.systems));
    return MGS_OK;
}

/* Solves again what the partial files have lost. Results have the same bits each time, so the journal's
 * totals and receipts are true of them again afterwards, and the next checkpoint flushes them. */
static mgs_code repair(job *self, mgs_error *error) {
    mgs_comm *comm = self->comm;
    if (comm->ops->minimum(comm, self->files.damaged.count == 0))
        return MGS_OK;
    mgs_ranges others = {0};
    mgs_distributed_batch batch = whole_batch(self);
    batch.done = &others;
    mgs_distribution_result result;
    mgs_code code = mgs_comm_agree(
        comm, mgs_ranges_complement(&self->files.damaged, batch.systems, &others, error), error);
    if (code == MGS_OK)
        code = distribute(self, &batch, &result, error);
    mgs_ranges_free(&others);
    return code;
}

/* Progress goes to standard error, since mpirun makes standard output a terminal even when it is a log. */
static void start_progress(job *self, int64_t systems) {
    FILE *err = self->console->err;
    const bool shown = mgs_comm_is_root(self->comm) && self->options->verbose > 0;
    self->progress =
        mgs_progress_start(shown ? err : NULL, isatty(fileno(err)) && self->options->verbose < MGS_LOG_CHUNKS,
                           systems, self->start);
}

static mgs_code make_pass(job *self, mgs_error *error) {
    const mgs_checkpoint *checkpoint = &self->files.checkpoint;
    const mgs_completed_ranges *done = self->pass == 0 ? &checkpoint->resumed : &(mgs_completed_ranges){0};
    const bool journalled =
        self->pass == 0 && self->sharers->ops->minimum(self->sharers, -checkpoint->journal.open);
    const mgs_hashing hashing =
        mgs_audit_hashing(&self->files.shape, mgs_job_is_generated(self->options) ? NULL : &self->files.input,
                          self->files.outputs);
    const mgs_checkpoint_hooks hooks = {journalled ? self->options->checkpoint_interval : INFINITY, flush,
                                        record, self};
    mgs_distributed_batch batch = whole_batch(self);
    batch.hooks = &hooks;
    batch.hashing = journalled ? &hashing : NULL;
    batch.done = &done->ranges;
    mgs_outcome *outcome = &self->outcome;
    self->record.skipped = done->ranges.systems;
    outcome->skipped = self->pass == 0 ? outcome->skipped : 0;

    if (batch.engine)
        mgs_engine_reset_counts(batch.engine);
    const double joules = mgs_gpu_monitor_joules(&self->monitor);
    MGS_TRY(mgs_comm_agree(self->comm, check_stop(self, error), error)); /* also starts the clocks together */
    self->start = mgs_clock_now();
    start_progress(self, outcome->shape.systems - outcome->skipped);
    mgs_distribution_result result;
    const mgs_code code = distribute(self, &batch, &result, error);
    outcome->seconds = mgs_clock_now() - self->start;
    self->record.gpu_joules = mgs_gpu_monitor_joules(&self->monitor) - joules;
    mgs_progress_end(&self->progress);

    self->record.status_counts = result.status_counts;
    mgs_status_counts_add(&self->record.status_counts, &done->status_counts);
    if (outcome->skipped == 0)
        mgs_passes_add(&outcome->passes, outcome->seconds);
    self->record.messages = result.messages;
    self->record.solving_seconds = fmax(result.solved_at - self->start, 0);
    self->record.stage_seconds[MGS_STAGE_SCATTER] = result.scatter_seconds;
    self->record.stage_seconds[MGS_STAGE_GATHER] = result.gather_seconds;
    self->record.stage_seconds[MGS_STAGE_FLUSH] = result.flush_seconds;
    return code;
}

static void print_timestamp(const job *self, const char *event) {
    struct timespec now;
    struct tm utc;
    char text[32];
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &utc));
    mgs_console_print(self->console, 0, "duration: timed phase %s at %s.%06ldZ, Unix time %" PRId64 ".%06ld",
                      event, text, now.tv_nsec / 1000, (int64_t)now.tv_sec, now.tv_nsec / 1000);
}

/* Collective. A signal cuts it short, since the job may have only a second left. */
static void stand_idle(const job *self) {
    mgs_error ignored;
    const double end = mgs_clock_now() + IDLE_SECONDS;
    while (mgs_clock_now() < end && mgs_signals_check(&ignored) == MGS_OK)
        mgs_clock_sleep(IDLE_SECONDS / 40);
    self->comm->ops->minimum(self->comm, 0);
}

static mgs_code solve(job *self, mgs_error *error) {
    const mgs_job_options *options = self->options;
    if (options->duration_helper) {
        stand_idle(self);
        print_timestamp(self, "starts");
    }
    for (self->pass = 0; self->pass < options->repeat; self->pass++) {
        MGS_TRY(make_pass(self, error));
        if (options->repeat > 1)
            mgs_console_print(self->console, MGS_LOG_RANKS, "pass %" PRId64 " of %" PRId64 ": %.3g s",
                              self->pass + 1, options->repeat, self->outcome.seconds);
    }
    if (options->duration_helper) {
        print_timestamp(self, "ends");
        stand_idle(self);
    }
    return MGS_OK;
}

static mgs_code write_report(job *self, mgs_error *error) {
    const int64_t counted = mgs_status_counts_systems(&self->outcome.status_counts);
    if (counted != self->outcome.shape.systems)
        return mgs_error_set(error, MGS_FAILED,
                             "internal error: results came back for %" PRId64 " of %" PRId64 " systems",
                             counted, self->outcome.shape.systems);
    return self->files.report.open ? mgs_report_write(&self->files.report, &self->outcome, error) : MGS_OK;
}

/* Collective. The report appears last, and no rank drops its checkpoint before that. */
static mgs_code publish(job *self, mgs_error *error) {
    mgs_comm *comm = self->comm;
    const bool root = mgs_comm_is_root(comm), holds_files = mgs_comm_is_root(self->sharers);
    MGS_TRY(mgs_comm_agree(comm, root ? write_report(self, error) : MGS_OK, error));
    MGS_TRY(
        mgs_comm_agree(comm, holds_files ? mgs_files_publish_arrays(&self->files, error) : MGS_OK, error));
    MGS_TRY(mgs_comm_agree(comm, root ? mgs_files_publish_texts(&self->files, error) : MGS_OK, error));
    if (holds_files)
        mgs_files_finish(&self->files);
    return MGS_OK;
}

static mgs_code conclude(job *self, mgs_error *error) {
    mgs_comm *comm = self->comm;
    const mgs_timeline *timeline =
        engine_of(self) ? mgs_engine_timeline(engine_of(self)) : &(mgs_timeline){0};
    MGS_TRY(agree_on_files(self, mgs_files_confirm_input(&self->files, self->sharers, error), error));
    MGS_TRY(collect_records(self, error));
    if (timeline->spans_dropped > 0)
        mgs_log_note(&self->console->log, "the trace holds only a rank's first %d spans",
                     MGS_TIMELINE_MAX_SPANS);
    if (self->request->config->job.trace[0])
        MGS_TRY(mgs_trace_write(&self->files.trace, comm, &self->outcome, timeline, self->start, error));
    MGS_TRY(publish(self, error));

    mgs_console_show_notes(self->console);
    if (mgs_comm_is_root(comm))
        mgs_summary_close(self->console, &self->outcome);
    comm->ops->broadcast(comm, &self->outcome.status_counts, sizeof self->outcome.status_counts, MGS_ROOT);
    return MGS_OK;
}

static mgs_code run(job *self, mgs_error *error) {
    const double start = mgs_clock_now();
    MGS_TRY(prepare(self, error));
    if (self->request->dry_run) {
        mgs_console_print(self->console, 1, "dry run:  the job is in order; nothing was solved or written");
        return MGS_OK;
    }
    mgs_topo_bind_thread(self->resources->topology, &self->backend.placement, MGS_THREAD_MAIN, 0);
    MGS_TRY(repair(self, error));
    if (self->options->warmup)
        MGS_TRY(warm_up(self, error));
    self->outcome.setup_seconds = mgs_clock_now() - start;
    MGS_TRY(solve(self, error));
    return conclude(self, error);
}

int mgs_job_run(const mgs_job_request *request, mgs_rank_resources *resources, mgs_console *console) {
    mgs_comm alone = mgs_comm_alone(console->comm);
    job self = {.request = request,
                .options = &request->config->job,
                .comm = console->comm,
                .sharers =
                    request->config->job.distribution == MGS_DISTRIBUTION_LOCAL ? &alone : console->comm,
                .resources = resources,
                .console = console,
                .files = {&request->config->job, console, .dry_run = request->dry_run}};
    mgs_error error;
    int status = (int)run(&self, &error);
    if (status == MGS_STOPPED && self.cancelled)
        mgs_checkpoint_drop(&self.files.checkpoint);
    if (status != MGS_OK)
        mgs_files_show_failure(&self.files, self.comm, &error);
    mgs_files_close(&self.files);
    mgs_backend_close(&self.backend, resources);
    free(self.outcome.records);

    if (status == MGS_OK && mgs_status_counts_flagged(&self.outcome.status_counts) > 0 &&
        !self.options->allow_flagged)
        status = MGS_EXIT_FLAGGED;
    if (status == MGS_STOPPED && !self.comm->ops->minimum(self.comm, !self.cancelled))
        status = MGS_JOB_CANCELLED;
    return status;
}
