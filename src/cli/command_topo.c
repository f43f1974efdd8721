#include "cli/commands.h"

#include "job/report.h"

#include <stdlib.h>
#include <string.h>

enum { TOPOLOGY_FLAG, PEER_TEXT_BYTES = 512 };

/* Writes "{0-3} {4-7}", or nothing if there are no GPUs. */
static void format_peer_groups(const uint64_t *peers, int gpu_count, char text[PEER_TEXT_BYTES]) {
    uint64_t groups[MGS_MAX_GPUS];
    const int count = mgs_topo_peer_groups(peers, gpu_count, groups);
    text[0] = '\0';
    for (int i = 0; i < count; i++) {
        char members[192];
        mgs_topo_format_cpus(&(mgs_cpu_set){{groups[i]}}, members, sizeof members);
        snprintf(text + strlen(text), PEER_TEXT_BYTES - strlen(text), "%s{%s}", i ? " " : "", members);
    }
}

/* What this command shows of a rank beyond the table that a job prints too. Plain data. */
typedef struct rank_details {
    int feeder_cpu, mpi_cpu;
    char peer_groups[PEER_TEXT_BYTES]; /* only from a node's first rank */
} rank_details;

static void print_ranks(const mgs_console *console, const mgs_rank_record *records,
                        const rank_details *details) {
    const int ranks = console->comm->size;
    mgs_summary_placement(console, 0, records, ranks);
    for (int rank = 0; rank < ranks; rank++) {
        if (details[rank].feeder_cpu >= 0)
            mgs_console_print(console, 0, "feeder_core of rank %d: %d", rank, details[rank].feeder_cpu);
        if (details[rank].mpi_cpu >= 0)
            mgs_console_print(console, 0, "mpi_core of rank %d: %d", rank, details[rank].mpi_cpu);
    }
    for (int rank = 0; rank < ranks; rank++)
        if (details[rank].peer_groups[0])
            mgs_console_print(console, 0, "GPUs with peer access on %s, of those that rank %d sees: %s",
                              records[rank].host, rank, details[rank].peer_groups);
}

/* Collective. Prints the table and the notes. */
static mgs_code show_rank(mgs_console *console, const mgs_rank_record *record, const mgs_placement *placement,
                          const uint64_t *peers, int gpu_count, mgs_error *error) {
    mgs_comm *comm = console->comm;
    rank_details own = {.feeder_cpu = placement->feeder_cpu, .mpi_cpu = placement->mpi_cpu};
    if (comm->local_rank == 0)
        format_peer_groups(peers, gpu_count, own.peer_groups);
    void *records = NULL, *details = NULL;
    mgs_code code = mgs_comm_collect(comm, record, sizeof *record, &records, error);
    if (code == MGS_OK)
        code = mgs_comm_collect(comm, &own, sizeof own, &details, error);
    if (code == MGS_OK && mgs_comm_is_root(comm))
        print_ranks(console, records, details);
    free(records);
    free(details);
    mgs_console_show_notes(console);
    return code;
}

static void note_no_gpu(const mgs_execution_options *options, const char *why, const mgs_log *log) {
    mgs_log_note(log, "no GPU, so %s: %s",
                 options->backend == MGS_BACKEND_AUTO ? "a job would use the CPU"
                                                      : "this backend would refuse a job",
                 why);
}

static mgs_code show_this_job(mgs_invocation *invocation, mgs_error *error) {
    mgs_console *console = &invocation->console;
    mgs_rank_resources *resources = &invocation->resources;
    const mgs_config *config = &invocation->config;
    MGS_TRY(mgs_rank_resources_place(resources, console->comm, &config->placement,
                                     !mgs_policy_rules_out_gpu(&config->execution), &console->log, error));
    if (resources->no_gpu.code != MGS_OK)
        note_no_gpu(&config->execution, resources->no_gpu.message, &console->log);

    uint64_t peers[MGS_MAX_GPUS] = {0};
    int ordinals = 0;
    for (const mgs_gpu_info *gpu = resources->gpus; gpu < resources->gpus + resources->gpu_count; gpu++) {
        peers[gpu->ordinal] = gpu->peers;
        ordinals = gpu->ordinal + 1;
    }
    const mgs_rank_record record =
        mgs_record_of_place(console->comm->host, &resources->placement, mgs_rank_resources_gpu(resources));
    return show_rank(console, &record, &resources->placement, peers, ordinals, error);
}

/* A job on a machine described in XML. Its ranks are threads, so their notes merge as a real job's do. */
typedef struct planned_job {
    const mgs_invocation *invocation;
    const char *name;
    mgs_topology *topology;
    mgs_claim machine, *claims;
    uint64_t peers[MGS_MAX_GPUS];
} planned_job;

static mgs_code claim_for_rank(planned_job *job, int rank, const mgs_log *log, mgs_error *error) {
    mgs_config config;
    MGS_TRY(mgs_launch_configure(job->invocation->arguments, job->invocation->config_file,
                                 &(mgs_identity){rank, rank, job->name}, &config, error));
    job->claims[rank] = job->machine;
    job->claims[rank].options = config.placement;
    if (mgs_policy_rules_out_gpu(&config.execution))
        job->claims[rank].gpu_count = 0;
    else if (job->machine.gpu_count == 0)
        note_no_gpu(&config.execution, "the topology lists no NVIDIA card", log);
    return MGS_OK;
}

static mgs_code place_planned_rank(planned_job *job, mgs_console *console, mgs_error *error) {
    mgs_comm *comm = console->comm;
    mgs_placement placement;
    MGS_TRY(mgs_comm_agree(comm, claim_for_rank(job, comm->rank, &console->log, error), error));
    MGS_TRY(mgs_comm_agree(
        comm,
        mgs_topo_place(job->topology, job->claims, comm->size, comm->rank, &console->log, &placement, error),
        error));
    mgs_gpu_info gpu = {.ordinal = placement.gpu};
    if (placement.gpu >= 0)
        memcpy(gpu.pci_address, job->machine.gpus[placement.gpu].pci_address, sizeof gpu.pci_address);
    const mgs_rank_record record =
        mgs_record_of_place(job->name, &placement, placement.gpu >= 0 ? &gpu : NULL);
    return show_rank(console, &record, &placement, job->peers, job->machine.gpu_count, error);
}

static int show_planned_rank(mgs_comm *comm, void *context) {
    planned_job *job = context;
    const mgs_console *outer = &job->invocation->console;
    mgs_console console;
    mgs_error error;
    mgs_console_open(&console, comm, outer->log.verbosity, outer->out, outer->err);
    if (place_planned_rank(job, &console, &error) != MGS_OK)
        return mgs_comm_is_root(comm) ? mgs_console_fail(console.err, &error) : (int)error.code;
    return MGS_OK;
}

static mgs_code show_planned_job(planned_job *job, const char *path, int *status, mgs_error *error) {
    MGS_TRY(mgs_topo_load(path, &job->topology, error));
    mgs_topo_survey(job->topology, &job->machine, job->peers);
    const char *host = mgs_topo_host_name(job->topology);
    job->name = host ? host : "planned";
    const int64_t asked = job->invocation->config.job.ranks;
    const int ranks = (int)(asked == MGS_UNSET ? mgs_max(job->machine.gpu_count, 1) : asked);
    job->claims = calloc((size_t)ranks, sizeof *job->claims);
    if (!job->claims)
        return mgs_error_memory(error, "the placement");
    return mgs_comm_run_threads(ranks, show_planned_rank, job, status, error);
}

static int topo(mgs_invocation *invocation) {
    const char *path = invocation->arguments->extra[TOPOLOGY_FLAG];
    mgs_comm *comm = invocation->console.comm;
    mgs_error error;
    mgs_code code = MGS_OK;
    int status = MGS_OK;
    if (!path) {
        code = show_this_job(invocation, &error);
    } else {
        planned_job job = {.invocation = invocation};
        code = mgs_comm_agree(
            comm, mgs_comm_is_root(comm) ? show_planned_job(&job, path, &status, &error) : MGS_OK, &error);
        comm->ops->broadcast(comm, &status, sizeof status, MGS_ROOT);
        mgs_topo_free(job.topology);
        free(job.claims);
    }
    return code == MGS_OK ? status : mgs_launch_fail(invocation, &error);
}

const mgs_command mgs_command_topo = {
    .usage = "Usage: mgsolve topo [-c FILE] [--KEY VALUE]...\n"
             "       mgsolve topo --topology FILE.xml [--ranks N] [-c FILE] [--KEY VALUE]...\n"
             "\n"
             "Shows each rank's host, NUMA node, cores and GPU, and the groups of GPUs with peer access,\n"
             "and notes what will cost speed. Start it as you would start the job. With --topology it\n"
             "plans for the machine that `lstopo FILE.xml` described, by default with a rank for each GPU.\n",
    .extra_flags = (const char *const[]){"topology", NULL},
    .spreads = true,
    .run = topo,
};
