/* Threads as ranks. A send ends only when it is received, the strictest thing MPI may do, so a protocol that
 * leans on buffering hangs here too. */
#include "mpi/comm/comm.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct thread_rank {
    mgs_comm comm;
    struct thread_world *world;
    pthread_t thread;
    const void *offered; /* to the collective under way */
    STAILQ_HEAD(, mgs_envelope) inbox;
} thread_rank;

typedef struct thread_world {
    mgs_rank_main *body;
    void *context;
    pthread_mutex_t lock; /* guards `complete`, the inboxes and their messages */
    bool complete;        /* all threads could be started */
    pthread_barrier_t barrier;
    thread_rank ranks[];
} thread_world;

static thread_world *world_of(mgs_comm *comm) {
    return ((thread_rank *)comm)->world;
}

/* Between this and end_collective, every rank's offer may be read. */
static const thread_rank *begin_collective(mgs_comm *comm, const void *mine) {
    thread_world *world = world_of(comm);
    world->ranks[comm->rank].offered = mine;
    pthread_barrier_wait(&world->barrier);
    return world->ranks;
}

static void end_collective(mgs_comm *comm) {
    pthread_barrier_wait(&world_of(comm)->barrier);
}

static void broadcast(mgs_comm *comm, void *data, int64_t bytes, int from) {
    const thread_rank *ranks = begin_collective(comm, data);
    if (comm->rank != from && bytes > 0)
        memcpy(data, ranks[from].offered, (size_t)bytes);
    end_collective(comm);
}

static void share_on_node(mgs_comm *comm, const void *mine, int bytes, void *all) {
    const thread_rank *ranks = begin_collective(comm, mine);
    for (int rank = 0; all && rank < comm->size; rank++)
        memcpy((char *)all + (size_t)rank * bytes, ranks[rank].offered, (size_t)bytes);
    end_collective(comm);
}

static void gather(mgs_comm *comm, const void *mine, int bytes, void *all) {
    share_on_node(comm, mine, bytes, mgs_comm_is_root(comm) ? all : NULL);
}

static int64_t minimum(mgs_comm *comm, int64_t mine) {
    const thread_rank *ranks = begin_collective(comm, &mine);
    int64_t least = mine;
    for (int rank = 0; rank < comm->size; rank++)
        least = mgs_min(least, *(const int64_t *)ranks[rank].offered);
    end_collective(comm);
    return least;
}

static void send(mgs_comm *comm, int to, mgs_envelope *message) {
    thread_world *world = world_of(comm);
    message->from = comm->rank;
    message->incoming = message->received = false;
    pthread_mutex_lock(&world->lock);
    STAILQ_INSERT_TAIL(&world->ranks[to].inbox, message, link);
    pthread_mutex_unlock(&world->lock);
}

static void expect(mgs_comm *comm, int from, mgs_envelope *message) {
    (void)comm;
    message->from = from;
    message->incoming = true;
    message->received = false;
}

/* `from` is negative for any rank. */
static mgs_envelope *find_in_inbox(mgs_comm *comm, int from, int tag) {
    pthread_mutex_lock(&world_of(comm)->lock);
    mgs_envelope *message = STAILQ_FIRST(&((thread_rank *)comm)->inbox);
    while (message && (message->tag != tag || (from >= 0 && message->from != from)))
        message = STAILQ_NEXT(message, link);
    pthread_mutex_unlock(&world_of(comm)->lock);
    return message;
}

static bool try_to_receive(mgs_comm *comm, int from, int tag, void *data) {
    mgs_envelope *message = find_in_inbox(comm, from, tag);
    if (!message)
        return false;
    if (data && message->bytes > 0)
        memcpy(data, message->data, (size_t)message->bytes);
    pthread_mutex_lock(&world_of(comm)->lock);
    STAILQ_REMOVE(&((thread_rank *)comm)->inbox, message, mgs_envelope, link);
    message->received = true;
    pthread_mutex_unlock(&world_of(comm)->lock);
    return true;
}

static bool has_ended(mgs_comm *comm, mgs_envelope *message) {
    if (message->incoming && !message->received)
        message->received = try_to_receive(comm, message->from, message->tag, (void *)message->data);
    pthread_mutex_lock(&world_of(comm)->lock);
    const bool received = message->received;
    pthread_mutex_unlock(&world_of(comm)->lock);
    return received;
}

static bool probe(mgs_comm *comm, int *from, int64_t *bytes) {
    const mgs_envelope *message = find_in_inbox(comm, -1, 0);
    if (message) {
        *from = message->from;
        *bytes = message->bytes;
    }
    return message != NULL;
}

static void receive(mgs_comm *comm, int from, void *data, int64_t bytes) {
    (void)bytes;
    while (!try_to_receive(comm, from, 0, data))
        sched_yield();
}

static const mgs_comm_ops thread_ops = {broadcast, gather,    share_on_node, minimum, send,
                                        expect,    has_ended, probe,         receive};

static void *thread_main(void *argument) {
    thread_rank *rank = argument;
    thread_world *world = rank->world;
    pthread_mutex_lock(&world->lock);
    bool complete = world->complete;
    pthread_mutex_unlock(&world->lock);
    if (complete)
        world->body(&rank->comm, world->context);
    return NULL;
}

mgs_code mgs_comm_run_threads(int size, mgs_rank_main *body, void *context, int *result, mgs_error *error) {
    thread_world *world = calloc(1, sizeof *world + (size_t)size * sizeof(thread_rank));
    if (!world)
        return mgs_error_memory(error, "the ranks");
    world->body = body;
    world->context = context;
    pthread_mutex_init(&world->lock, NULL);
    pthread_barrier_init(&world->barrier, NULL, (unsigned)size);
    for (int i = 0; i < size; i++) {
        thread_rank *rank = &world->ranks[i];
        rank->comm = (mgs_comm){
            .ops = &thread_ops, .rank = i, .size = size, .local_rank = i, .local_size = size, .nodes = 1};
        gethostname(rank->comm.host, sizeof rank->comm.host - 1);
        rank->world = world;
        STAILQ_INIT(&rank->inbox);
    }

    /* The lock holds the threads back, so that none enters a collective that a missing one cannot join. */
    int started = 1, refusal = 0;
    pthread_mutex_lock(&world->lock);
    while (started < size && !(refusal = pthread_create(&world->ranks[started].thread, NULL, thread_main,
                                                        &world->ranks[started])))
        started++;
    world->complete = !refusal;
    pthread_mutex_unlock(&world->lock);

    if (!refusal)
        *result = body(&world->ranks[MGS_ROOT].comm, context);
    for (int i = 1; i < started; i++)
        pthread_join(world->ranks[i].thread, NULL);
    pthread_barrier_destroy(&world->barrier);
    free(world);
    return refusal ? mgs_error_errno(error, MGS_FAILED, refusal, "cannot start a thread for rank %d", started)
                   : MGS_OK;
}
