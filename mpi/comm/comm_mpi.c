/* Processes as ranks. Only the main thread calls MPI, and only with plain messages: one-sided windows do not
 * work across TCP nodes. */
#include "mpi/comm/comm_mpi.h"

#include "base/clock.h"

#include <limits.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#define SPIN_SECONDS 100e-6
#define LONGEST_NAP_SECONDS 2e-3
#define STRING(x) #x
#define DOTTED(major, minor, release) STRING(major) "." STRING(minor) "." STRING(release)

_Static_assert(sizeof(MPI_Request) <= sizeof((mgs_envelope){0}.request), "mgs_envelope holds an MPI request");

static MPI_Comm world_of(const mgs_comm *comm) {
    return ((const mgs_mpi_rank *)comm)->world;
}

/* MPI's own waits spin, which would starve a rank that is compiling or flushing on the same cores. */
static void await(MPI_Request *request) {
    const double start = mgs_clock_now();
    for (int done = 0; MPI_Request_get_status(*request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done;) {
        double waited = mgs_clock_now() - start;
        if (waited > SPIN_SECONDS)
            mgs_clock_sleep(fmin(waited / 32, LONGEST_NAP_SECONDS));
    }
    MPI_Wait(request, MPI_STATUS_IGNORE);
}

/* A count is an int, so a longer message is described as whole gibibytes and a rest. */
typedef struct extent {
    int count;
    MPI_Datatype type;
} extent;

static extent describe(int64_t bytes) {
    if (bytes <= INT_MAX)
        return (extent){(int)bytes, MPI_BYTE};
    const int counts[] = {(int)(bytes / MGS_GIB), (int)(bytes % MGS_GIB)};
    const MPI_Aint offsets[] = {0, (MPI_Aint)(bytes - counts[1])};
    MPI_Datatype parts[] = {MPI_DATATYPE_NULL, MPI_BYTE}, whole;
    MPI_Type_contiguous((int)MGS_GIB, MPI_BYTE, &parts[0]);
    MPI_Type_create_struct(2, counts, offsets, parts, &whole);
    MPI_Type_commit(&whole);
    MPI_Type_free(&parts[0]);
    return (extent){1, whole};
}

static void forget(extent size) {
    if (size.type != MPI_BYTE)
        MPI_Type_free(&size.type);
}

static void broadcast(mgs_comm *comm, void *data, int64_t bytes, int from) {
    if (bytes == 0)
        return;
    MPI_Request request;
    const extent size = describe(bytes);
    MPI_Ibcast(data, size.count, size.type, mgs_comm_exchanged(comm, from), world_of(comm), &request);
    await(&request);
    forget(size);
}

static void gather(mgs_comm *comm, const void *mine, int bytes, void *all) {
    MPI_Request request;
    MPI_Igather(mine, bytes, MPI_BYTE, all, bytes, MPI_BYTE, comm->callers_root, world_of(comm), &request);
    await(&request);
    if (mgs_comm_is_root(comm) && comm->callers_root != MGS_ROOT) {
        memcpy((char *)all + (size_t)comm->callers_root * bytes, all, (size_t)bytes);
        memcpy(all, mine, (size_t)bytes);
    }
}

static void share_on_node(mgs_comm *comm, const void *mine, int bytes, void *all) {
    MPI_Request request;
    MPI_Iallgather(mine, bytes, MPI_BYTE, all, bytes, MPI_BYTE, ((mgs_mpi_rank *)comm)->node, &request);
    await(&request);
}

static int64_t minimum(mgs_comm *comm, int64_t mine) {
    int64_t least = mine;
    MPI_Request request;
    MPI_Iallreduce(&mine, &least, 1, MPI_INT64_T, MPI_MIN, world_of(comm), &request);
    await(&request);
    return least;
}

static void send(mgs_comm *comm, int to, mgs_envelope *message) {
    const extent size = describe(message->bytes);
    MPI_Isend(message->data, size.count, size.type, mgs_comm_exchanged(comm, to), message->tag,
              world_of(comm), (MPI_Request *)message->request);
    forget(size);
}

static void expect(mgs_comm *comm, int from, mgs_envelope *message) {
    const extent size = describe(message->bytes);
    MPI_Irecv((void *)message->data, size.count, size.type, mgs_comm_exchanged(comm, from), message->tag,
              world_of(comm), (MPI_Request *)message->request);
    forget(size);
}

static bool has_ended(mgs_comm *comm, mgs_envelope *message) {
    (void)comm;
    int done = 0;
    MPI_Test((MPI_Request *)message->request, &done, MPI_STATUS_IGNORE);
    return done;
}

static bool probe(mgs_comm *comm, int *from, int64_t *bytes) {
    int found = 0;
    MPI_Status status;
    /* Open MPI looks before it makes progress, so a message that has just arrived shows the second time. */
    for (int attempt = 0; attempt < 2 && !found; attempt++)
        MPI_Iprobe(MPI_ANY_SOURCE, 0, world_of(comm), &found, &status);
    if (!found)
        return false;
    MPI_Count count = 0;
    MPI_Get_elements_x(&status, MPI_BYTE, &count);
    *from = mgs_comm_exchanged(comm, status.MPI_SOURCE);
    *bytes = count;
    return true;
}

static void receive(mgs_comm *comm, int from, void *data, int64_t bytes) {
    MPI_Comm world = world_of(comm);
    from = mgs_comm_exchanged(comm, from);
    if (!data) { /* MPI calls this a truncation, which is just what is wanted */
        MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
        MPI_Recv(NULL, 0, MPI_BYTE, from, 0, world, MPI_STATUS_IGNORE);
        MPI_Comm_set_errhandler(world, MPI_ERRORS_ARE_FATAL);
        return;
    }
    const extent size = describe(bytes);
    MPI_Recv(data, size.count, size.type, from, 0, world, MPI_STATUS_IGNORE);
    forget(size);
}

static const mgs_comm_ops process_ops = {broadcast, gather,    share_on_node, minimum, send,
                                         expect,    has_ended, probe,         receive};

void mgs_comm_set_root(mgs_mpi_rank *self, int root) {
    MPI_Comm_rank(self->world, &self->comm.rank);
    self->comm.callers_root = root;
    self->comm.rank = mgs_comm_exchanged(&self->comm, self->comm.rank);
}

void mgs_comm_adopt(mgs_mpi_rank *self, MPI_Comm callers) {
    *self = (mgs_mpi_rank){.comm.ops = &process_ops};
    mgs_comm *comm = &self->comm;
    gethostname(comm->host, sizeof comm->host - 1);
    MPI_Comm_rank(callers, &comm->rank);
    MPI_Comm_size(callers, &comm->size);
    MPI_Comm_dup(callers, &self->world);
    MPI_Comm_set_errhandler(self->world, MPI_ERRORS_ARE_FATAL); /* no call here looks at what MPI returns */
    MPI_Comm_split_type(self->world, MPI_COMM_TYPE_SHARED, comm->rank, MPI_INFO_NULL, &self->node);
    MPI_Comm_rank(self->node, &comm->local_rank);
    MPI_Comm_size(self->node, &comm->local_size);
    const int leads_node = comm->local_rank == 0;
    MPI_Allreduce(&leads_node, &comm->nodes, 1, MPI_INT, MPI_SUM, self->world);
}

void mgs_comm_release(mgs_mpi_rank *self) {
    MPI_Comm_free(&self->node);
    MPI_Comm_free(&self->world);
}

mgs_code mgs_comm_run_process(mgs_rank_main *body, void *context, int *result, mgs_error *error) {
    int provided = MPI_THREAD_SINGLE;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    if (provided < MPI_THREAD_FUNNELED) {
        MPI_Finalize();
        return mgs_error_set(error, MGS_FAILED,
                             "this MPI library does not allow threads (MPI_THREAD_FUNNELED)");
    }

    mgs_mpi_rank self;
    mgs_comm *comm = &self.comm;
    mgs_comm_adopt(&self, MPI_COMM_WORLD);
    *result = body(comm, context);

    /* Launchers kill a job at its first failing exit, so none may leave before rank 0 has had its say. */
    minimum(comm, 0);
    mgs_comm_release(&self);
    MPI_Finalize();
    return MGS_OK;
}

const char *mgs_comm_library(void) {
#ifdef OMPI_MAJOR_VERSION
    return "Open MPI " DOTTED(OMPI_MAJOR_VERSION, OMPI_MINOR_VERSION, OMPI_RELEASE_VERSION);
#elif defined(CRAY_MPICH_VERSION)
    return "Cray MPICH, from MPICH " MPICH_VERSION;
#elif defined(MPICH_VERSION)
    return "MPICH " MPICH_VERSION;
#else
    return "MPI " DOTTED(MPI_VERSION, MPI_SUBVERSION, 0);
#endif
}
