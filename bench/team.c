#include "bench/team.h"

#include "base/clock.h"
#include "topo/topo.h"

#include <math.h>
#include <semaphore.h>
#include <stdlib.h>

typedef struct member {
    mgs_team *team;
    pthread_t thread;
    sem_t go;
    mgs_placement placement;
    double start, end;
    mgs_error error;
} member;

struct mgs_team {
    mgs_topology *topology;
    mgs_team_work *work; /* null tells the members to leave */
    void *context;
    sem_t done;
    int size;
    member members[];
};

static void await(sem_t *semaphore) {
    while (sem_wait(semaphore) != 0) /* a signal interrupted it */
        continue;
}

static void *serve(void *argument) {
    member *self = argument;
    mgs_team *team = self->team;
    mgs_topo_bind_rank(team->topology, &self->placement, NULL);
    for (await(&self->go); team->work; await(&self->go)) {
        self->start = mgs_clock_now();
        self->error.code = team->work(team->context, (int)(self - team->members), &self->error);
        self->end = mgs_clock_now();
        sem_post(&team->done);
    }
    return NULL;
}

/* Members are placed as the first ranks of a node that has one rank for each core. */
static mgs_code place(mgs_team *team, int threads, mgs_error *error) {
    mgs_config config;
    mgs_config_defaults(&config);
    const mgs_claim claim = {.granted = mgs_topo_granted(team->topology), .options = config.placement};
    mgs_placement whole;
    MGS_TRY(mgs_topo_place(team->topology, &claim, 1, 0, NULL, &whole, error));
    if (threads > whole.cores)
        return mgs_error_set(error, MGS_INVALID, "--threads: %d is more than the %d cores here", threads,
                             whole.cores);
    mgs_claim *claims = malloc((size_t)whole.cores * sizeof *claims);
    if (!claims)
        return mgs_error_memory(error, "a placement");
    for (int i = 0; i < whole.cores; i++)
        claims[i] = claim;
    mgs_code code = MGS_OK;
    for (int i = 0; i < threads && code == MGS_OK; i++)
        code =
            mgs_topo_place(team->topology, claims, whole.cores, i, NULL, &team->members[i].placement, error);
    free(claims);
    return code;
}

mgs_code mgs_team_open(int threads, mgs_team **team, mgs_error *error) {
    mgs_team *self = *team = calloc(1, sizeof *self + (size_t)threads * sizeof(member));
    if (!self)
        return mgs_error_memory(error, "threads");
    sem_init(&self->done, 0, 0);
    MGS_TRY(mgs_topo_load(NULL, &self->topology, error));
    MGS_TRY(place(self, threads, error));
    for (; self->size < threads; self->size++) {
        member *next = &self->members[self->size];
        next->team = self;
        sem_init(&next->go, 0, 0);
        const int refusal = pthread_create(&next->thread, NULL, serve, next);
        if (refusal)
            return mgs_error_errno(error, MGS_FAILED, refusal, "cannot start a thread");
    }
    return MGS_OK;
}

void mgs_team_close(mgs_team *team) {
    if (!team)
        return;
    team->work = NULL;
    for (int i = 0; i < team->size; i++) {
        sem_post(&team->members[i].go);
        pthread_join(team->members[i].thread, NULL);
    }
    if (team->topology)
        mgs_topo_free(team->topology);
    free(team);
}

int mgs_team_size(const mgs_team *team) {
    return team->size;
}

mgs_code mgs_team_run(mgs_team *team, mgs_team_work *work, void *context, double *seconds, mgs_error *error) {
    team->work = work;
    team->context = context;
    for (int i = 0; i < team->size; i++)
        sem_post(&team->members[i].go);
    for (int i = 0; i < team->size; i++)
        await(&team->done);
    double first = INFINITY, last = -INFINITY;
    for (int i = 0; i < team->size; i++) {
        if (team->members[i].error.code != MGS_OK)
            return (*error = team->members[i].error).code;
        first = fmin(first, team->members[i].start);
        last = fmax(last, team->members[i].end);
    }
    if (seconds)
        *seconds = last - first;
    return MGS_OK;
}
