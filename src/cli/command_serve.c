#include "cli/commands.h"

#include "base/stop.h"
#include "cli/launch.h"
#include "job/backend.h"
#include "job/lock_wait.h"
#include "job/rank_resources.h"
#include "mgsolve/version.h"
#include "service/queued_job.h"
#include "service/spool.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/* The longest naps. A job that finds the service idle waits for about half of each. */
#define SPOOL_NAP_SECONDS 20e-3
#define BELL_NAP_SECONDS 10e-3

typedef struct server {
    mgs_invocation *invocation;
    mgs_comm *comm;
    mgs_spool spool; /* on rank 0 */
    int64_t latest;  /* on rank 0: the job that was last found in the queue */
    double life_shown_at;
    mgs_envelope *bells; /* on rank 0, one for each rank */
} server;

static mgs_lock_view look_at_service(const void *context) {
    const mgs_spool *spool = context;
    mgs_lock_view view = {0};
    mgs_error ignored;
    int fd = -1;
    if (mgs_spool_is_served(spool) &&
        mgs_folder_open_file(&spool->top, "service", O_RDONLY, &fd, &ignored) == MGS_OK) {
        mgs_lock_view_add(&view, fd, true, spool->top.path);
        close(fd);
    }
    return view;
}

static mgs_code open_spool(server *self, mgs_error *error) {
    const char *path = self->invocation->arguments->extra[0];
    if (!path)
        return mgs_error_set(error, MGS_INVALID, "serve needs the spool's folder first: mgsolve serve SPOOL");
    if (self->invocation->arguments->dry_run)
        return mgs_error_set(error, MGS_INVALID,
                             "serve has no dry run; mgsolve topo shows where it would run");
    if (!(self->bells = calloc((size_t)self->comm->size, sizeof *self->bells)))
        return mgs_error_memory(error, "the service");
    MGS_TRY(mgs_spool_open(&self->spool, path, true, error));
    const char *in_use = NULL; /* the claim then says by whom */
    MGS_TRY(mgs_lock_wait(look_at_service, &self->spool, &self->invocation->console, &(mgs_stop_check){0},
                          &in_use, error));
    return mgs_spool_claim(&self->spool, self->comm->host, error);
}

static mgs_code start(server *self, mgs_error *error) {
    const mgs_config *config = &self->invocation->config;
    mgs_rank_resources *resources = &self->invocation->resources;
    mgs_console *console = &self->invocation->console;
    mgs_comm *comm = self->comm;
    MGS_TRY(mgs_comm_agree(comm, mgs_comm_is_root(comm) ? open_spool(self, error) : MGS_OK, error));
    MGS_TRY(mgs_rank_resources_place(resources, comm, &config->placement,
                                     !mgs_policy_rules_out_gpu(&config->execution), &console->log, error));
    mgs_rank_backend backend = {0};
    MGS_TRY(mgs_backend_choose(&backend, comm, config, resources, &console->log, error));
    /* As for a job with the default keys. A rank that rests opens its GPU if ever a job needs that. */
    MGS_TRY(mgs_node_open(&resources->node, comm, MGS_UNSET, error));
    mgs_backend_lend(&backend, comm, config, resources, true);
    MGS_TRY(mgs_backend_open_gpu(&backend, comm, resources, error));
    mgs_gpu_monitor monitor; /* the rank keeps its sensor, whose start would double the first job's time */
    MGS_TRY(mgs_gpu_monitor_open(&monitor, comm, resources, backend.uses_gpu, 0, error));
    mgs_console_show_notes(console);
    mgs_console_print(console, 1, "mgsolve %s is serving '%s' with %d rank%s on %d node%s", MGSOLVE_VERSION,
                      self->spool.top.path, comm->size, mgs_plural(comm->size), comm->nodes,
                      mgs_plural(comm->nodes));
    return MGS_OK;
}

/* On rank 0. */
static bool has_answer(mgs_comm *comm, int *from) {
    int64_t bytes = 0;
    return comm->size > 1 && comm->ops->probe(comm, from, &bytes);
}

/* On rank 0. Leaves `id` 0 once the service is asked to stop. */
static mgs_code await_job(server *self, int64_t *id, mgs_error *error) {
    const double start = mgs_clock_now();
    for (bool admitted = false; !admitted;) {
        MGS_TRY(mgs_signals_check(error));
        mgs_lock_show_life(&self->spool.lock, 1, &self->life_shown_at);
        *id = 0;
        int from = 0;
        if (mgs_spool_wants_stop(&self->spool) || has_answer(self->comm, &from))
            return MGS_OK;
        MGS_TRY(mgs_spool_next(&self->spool, self->latest, id, error));
        self->latest = *id;
        if (*id)
            MGS_TRY(mgs_queued_job_admit(self->invocation, &self->spool, *id, &admitted, error));
        else
            mgs_backoff_sleep(start, SPOOL_NAP_SECONDS);
    }
    return MGS_OK;
}

/* Idle ranks wait for a message and not in a collective, whose naps are made for waits of milliseconds. */
static void ring_bells(server *self, int64_t id) {
    mgs_comm *comm = self->comm;
    for (int rank = 1; rank < comm->size; rank++) {
        self->bells[rank] = (mgs_envelope){.data = &id, .bytes = sizeof id};
        comm->ops->send(comm, rank, &self->bells[rank]);
    }
    const double start = mgs_clock_now();
    for (int rank = 1; rank < comm->size; rank++)
        while (!comm->ops->has_ended(comm, &self->bells[rank]))
            mgs_backoff_sleep(start, BELL_NAP_SECONDS);
}

static void take_answers(mgs_comm *comm) {
    const double start = mgs_clock_now();
    for (int rank = 1; rank < comm->size; rank++) {
        int from = 0;
        char word = 0;
        while (!has_answer(comm, &from))
            mgs_backoff_sleep(start, BELL_NAP_SECONDS);
        comm->ops->receive(comm, from, &word, sizeof word);
    }
}

/* Each rank answers each bell once. One that has had a signal answers early, which makes rank 0 stop. */
static int64_t await_bell(mgs_comm *comm) {
    char word = 0;
    mgs_envelope answer = {.data = &word, .bytes = sizeof word};
    bool answered = false;
    mgs_error ignored;
    int from = MGS_ROOT;
    int64_t bytes = 0, id = 0;
    const double start = mgs_clock_now();
    while (!comm->ops->probe(comm, &from, &bytes)) {
        if (!answered && mgs_signals_check(&ignored) != MGS_OK) {
            comm->ops->send(comm, MGS_ROOT, &answer);
            answered = true;
        }
        mgs_backoff_sleep(start, BELL_NAP_SECONDS);
    }
    comm->ops->receive(comm, from, &id, sizeof id);
    if (!answered)
        comm->ops->send(comm, MGS_ROOT, &answer);
    const double rung = mgs_clock_now();
    while (!comm->ops->has_ended(comm, &answer))
        mgs_backoff_sleep(rung, BELL_NAP_SECONDS);
    return id;
}

static mgs_code run(server *self, mgs_error *error) {
    MGS_TRY(start(self, error));
    for (;;) {
        int64_t id = 0;
        mgs_code code = MGS_OK;
        if (mgs_comm_is_root(self->comm)) {
            code = await_job(self, &id, error);
            ring_bells(self, id);
            take_answers(self->comm);
        } else {
            id = await_bell(self->comm);
            code = id ? MGS_OK : mgs_signals_check(error); /* an admitted job stops in good order */
        }
        MGS_TRY(mgs_comm_agree(self->comm, code, error));
        if (!id)
            return MGS_OK;
        MGS_TRY(mgs_queued_job_run(self->invocation, &self->spool, id, error));
    }
}

static int serve(mgs_invocation *invocation) {
    server self = {
        .invocation = invocation, .comm = invocation->console.comm, .spool = {.top.fd = -1, .lock = -1}};
    mgs_error error;
    const mgs_code code = run(&self, &error);
    if (code == MGS_OK)
        mgs_console_print(&invocation->console, 1, "stopped on request");
    const int status = code == MGS_OK ? MGS_OK : mgs_launch_fail(invocation, &error);
    mgs_spool_close(&self.spool);
    free(self.bells);
    return status;
}

static const mgs_command command = {
    .usage = "Usage: mgsolve serve SPOOL [-c FILE] [--KEY VALUE]...\n"
             "\n"
             "Keeps the ranks, their GPUs and their kernels ready, and runs the jobs that mgsolve submit\n"
             "puts in the folder SPOOL, in order. Only rank 0 needs to see that folder.\n"
             "\n"
             "  srun -n 8 mgsolve serve ~/spool\n"
             "\n"
             "Placement keys hold for every job, and the other keys that may differ between ranks are the\n"
             "jobs' defaults. Keys that describe a job are not passed on.\n"
             "\n"
             "Exit status: 0 after mgsolve stop; 2 bad options or spool; 3 failure; 4 stopped by a signal.\n",
    .extra_flags = (const char *const[]){"spool", NULL},
    .spreads = true,
    .run = serve,
};

int mgs_service_serve(int count, char **words, const mgs_gpu_access *access) {
    if (count == 0 || words[0][0] == '-')
        return mgs_launch_command(&command, count, words, access);
    char flag[2 * MGS_PATH_BYTES], *folder = words[0];
    snprintf(flag, sizeof flag, "--spool=%s", folder);
    words[0] = flag;
    const int status = mgs_launch_command(&command, count, words, access);
    words[0] = folder;
    return status;
}
