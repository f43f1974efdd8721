#include "cli/launch.h"

#include "base/clock.h"
#include "base/stop.h"
#include "config/list.h"
#include "config/options.h"
#include "job/report.h"
#include "mgsolve/version.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CONFIG_FILE_BYTES MGS_MIB

/* Shared, and only read, once threads run as ranks. */
typedef struct launch {
    const mgs_command *command;
    const mgs_gpu_access *access;
    mgs_arguments arguments;
    mgs_error refusal; /* of the arguments; shown once the ranks can agree to show it once */
    mgs_bytes config_file;
    int launcher_tasks;
} launch;

/* The first of these variables that is set, or -1. */
static int launcher_number(const char *const *names) {
    for (; *names; names++) {
        const char *value = getenv(*names);
        if (value && *value)
            return (int)strtol(value, NULL, 10);
    }
    return -1;
}

/* Slurm's step variables, since SLURM_NTASKS is also set for a process run directly inside an allocation.
 * They say nothing of the tasks that another PMIx launcher starts inside a step. */
static int launcher_tasks(void) {
    const char *pmix_job = getenv("PMIX_NAMESPACE");
    const bool slurm_counts = !pmix_job || strncmp(pmix_job, "slurm.", strlen("slurm.")) == 0;
    return launcher_number((const char *const[]){"OMPI_COMM_WORLD_SIZE", "PMI_SIZE",
                                                 slurm_counts ? "SLURM_STEP_NUM_TASKS" : NULL, NULL});
}

static int mpi_launcher_rank(void) {
    return launcher_number(
        (const char *const[]){"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "PALS_RANKID", NULL});
}

static bool is_first_task(void) {
    return mpi_launcher_rank() >= 0
               ? mpi_launcher_rank() == 0
               : launcher_tasks() <= 1 || launcher_number((const char *const[]){"SLURM_PROCID", NULL}) <= 0;
}

static const char *launch_advice(const char *library) {
#define ADVICE(plugin)                                                                                       \
    "start it with srun --mpi=" plugin ", or with the mpirun of the MPI that it was built with"
    return strstr(library, "Open MPI") ? ADVICE("pmix")
           : strstr(library, "Cray")   ? ADVICE("cray_shasta")
                                       : ADVICE("pmi2");
#undef ADVICE
}

/* Each task would otherwise solve the whole batch into the same files. */
static int refuse_lone_tasks(int tasks) {
    mgs_error error;
    mgs_error_format(
        &error, MGS_INVALID, 0, "the launcher started %d tasks, but MPI sees only one rank: %s", tasks,
        mgs_comm_library()
            ? launch_advice(mgs_comm_library())
            : "this is the mock-MPI build; start one task and use --ranks, or build with -DMGSOLVE_MPI=ON");
    if (is_first_task())
        return mgs_console_fail(stderr, &error);
    mgs_clock_sleep(0.5); /* the launcher may kill the first task when another exits */
    return MGS_INVALID;
}

mgs_code mgs_launch_configure(const mgs_arguments *arguments, const mgs_bytes *config_file,
                              const mgs_identity *identity, mgs_config *config, mgs_error *error) {
    mgs_config_defaults(config);
    if (arguments->config_path)
        MGS_TRY(mgs_config_apply_file(config, arguments->config_path, config_file, identity, error));
    MGS_TRY(mgs_config_apply_environment(config, error));
    return mgs_arguments_apply(arguments, config, error);
}

int mgs_launch_fail(const mgs_invocation *invocation, const mgs_error *error) {
    return mgs_comm_is_root(invocation->console.comm) ? mgs_console_fail(invocation->console.err, error)
                                                      : (int)error->code;
}

static mgs_code configure_rank(const launch *self, mgs_comm *comm, mgs_config *config, mgs_error *error) {
    const mgs_identity identity = {comm->rank, comm->local_rank, comm->host};
    MGS_TRY(mgs_comm_agree(
        comm, mgs_launch_configure(&self->arguments, &self->config_file, &identity, config, error), error));
    MGS_TRY(mgs_same_job_share(comm, &self->arguments, &self->config_file, config, error));
    if (self->command->spreads && config->job.ranks != MGS_UNSET && config->job.ranks != comm->size &&
        !self->arguments.print_config)
        return mgs_error_set(error, MGS_INVALID,
                             "ranks is %" PRId64
                             ", but the launcher started %d; under a launcher, leave ranks out",
                             config->job.ranks, comm->size);
    return MGS_OK;
}

static int run_rank(mgs_comm *comm, void *context) {
    const launch *self = context;
    mgs_invocation invocation = {
        .arguments = &self->arguments, .config_file = &self->config_file, .resources.access = self->access};
    mgs_error error;
    mgs_code code = configure_rank(self, comm, &invocation.config, &error);
    mgs_console_open(&invocation.console, comm, (int)invocation.config.job.verbose, stdout, stderr);
    if (code != MGS_OK)
        return mgs_launch_fail(&invocation, &error);
    if (self->arguments.print_config) {
        if (mgs_comm_is_root(comm))
            mgs_config_write(&invocation.config, stdout);
        return MGS_OK;
    }
    int status = self->command->run(&invocation);
    mgs_rank_resources_close(&invocation.resources);
    return status;
}

static mgs_code load_config_file(launch *self, mgs_error *error) {
    if (self->refusal.code != MGS_OK) {
        *error = self->refusal;
        return error->code;
    }
    return self->arguments.config_path
               ? mgs_file_load(self->arguments.config_path, CONFIG_FILE_BYTES, &self->config_file, error)
               : MGS_OK;
}

static int run_process(mgs_comm *comm, void *context) {
    launch *self = context;
    if (comm->size == 1 && self->launcher_tasks > 1)
        return refuse_lone_tasks(self->launcher_tasks);
    mgs_error error = self->refusal;
    mgs_code code =
        mgs_comm_agree(comm, mgs_comm_is_root(comm) ? load_config_file(self, &error) : error.code, &error);
    if (code == MGS_OK)
        code = mgs_comm_share(comm, &self->config_file, MGS_ROOT, &error);
    if (code != MGS_OK)
        return mgs_comm_is_root(comm) ? mgs_console_fail(stderr, &error) : (int)code;
    return run_rank(comm, self);
}

static int listed_gpus(const char *devices) {
    int count = 0;
    for (mgs_list_item item; mgs_list_next(&devices, &item);)
        count += item.uuid[0] ? 1 : item.last - item.first + 1;
    return count;
}

/* Without a launcher the MPI build is one rank, and the mock build one for each GPU, unless `ranks` says. */
static mgs_code count_threads(const launch *self, int *ranks, mgs_error *error) {
    char host[MGS_HOST_BYTES] = "";
    gethostname(host, sizeof host - 1);
    mgs_config config;
    MGS_TRY(mgs_launch_configure(&self->arguments, &self->config_file, &(mgs_identity){0, 0, host}, &config,
                                 error));
    *ranks = 1;
    if (!self->command->spreads || self->arguments.print_config)
        return MGS_OK;
    mgs_gpu_info gpus[MGS_MAX_GPUS];
    int seen = 0;
    if (config.job.ranks != MGS_UNSET)
        *ranks = (int)config.job.ranks;
    else if (!mgs_comm_library() && config.execution.backend != MGS_BACKEND_CPU &&
             self->access->list(gpus, &seen, error) == MGS_OK)
        *ranks = (int)mgs_clamp(config.placement.devices[0] ? listed_gpus(config.placement.devices) : seen, 1,
                                seen);
    return MGS_OK;
}

static mgs_code run_threads(launch *self, int *status, mgs_error *error) {
    int ranks = 1;
    MGS_TRY(load_config_file(self, error));
    MGS_TRY(count_threads(self, &ranks, error));
    return mgs_comm_run_threads(ranks, run_rank, self, status, error);
}

/* Catches INT, TERM, USR1 and, unless it is ignored, HUP; a second INT kills at once. */
static void catch_signals(void) {
    struct sigaction action = {.sa_handler = mgs_signals_note, .sa_flags = SA_RESTART}, inherited;
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGUSR1, &action, NULL);
    if (sigaction(SIGHUP, NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN) /* as under nohup */
        sigaction(SIGHUP, &action, NULL);
    action.sa_flags |= SA_RESETHAND;
    sigaction(SIGINT, &action, NULL);

    /* A file size limit then fails the write, which is reported, and a closed log does not end the job. */
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
}

static void print_version(void) {
    printf("mgsolve %s\ncommit:     %s\nbuild:      %s\nMPI:        %s\narithmetic: version %d\n",
           MGSOLVE_VERSION, mgs_build_commit, mgs_build_options,
           mgs_comm_library() ? mgs_comm_library() : "none (mock build: threads are the ranks)",
           MGS_ARITHMETIC_VERSION);
}

int mgs_launch_command(const mgs_command *command, int count, char **words, const mgs_gpu_access *access) {
    launch self = {.command = command, .access = access, .launcher_tasks = launcher_tasks()};
    const bool parsed =
        mgs_arguments_parse(count, words, command->extra_flags, &self.arguments, &self.refusal) == MGS_OK;
    if (parsed && (self.arguments.help || self.arguments.version)) {
        if (is_first_task() && self.arguments.help) {
            puts(command->usage);
            mgs_options_write_help(mgs_option_table, mgs_option_count, stdout);
        } else if (is_first_task()) {
            print_version();
        }
        return MGS_OK;
    }
    if (parsed)
        self.refusal.code = MGS_OK;

    /* MPI is started only for several tasks of its launcher. Alone, it would cost a daemon and a third of a
     * second, and a task can start it only once. */
    const bool uses_mpi = mgs_comm_library() && mpi_launcher_rank() >= 0 && self.launcher_tasks != 1;
    if (!uses_mpi && self.launcher_tasks > 1)
        return refuse_lone_tasks(self.launcher_tasks);
    catch_signals();
    mgs_error error;
    int status = 0;
    mgs_code code = uses_mpi ? mgs_comm_run_process(run_process, &self, &status, &error)
                             : run_threads(&self, &status, &error);
    free(self.config_file.data);
    return code == MGS_OK ? status : mgs_console_fail(stderr, &error);
}
