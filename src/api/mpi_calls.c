/* All of libmgsolve_mpi: it turns the caller's communicator into an mgs_comm, and hands the call to
 * libmgsolve. */
#include "api/collective.h"
#include "api/context.h"
#include "mpi/comm/comm_mpi.h"

#include <mgsolve/mgsolve_mpi.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* Without a communicator each rank can only find this out for itself. */
static mgs_code check_mpi(MPI_Comm comm, mgs_error *error) {
    int started = 0, ended = 0, joins_groups = 0;
    MPI_Initialized(&started);
    MPI_Finalized(&ended);
    if (!started || ended)
        return mgs_error_set(error, MGS_INVALID, "the call must come between MPI_Init and MPI_Finalize");
    if (comm == MPI_COMM_NULL)
        return mgs_error_set(error, MGS_INVALID, "comm is MPI_COMM_NULL");
    MPI_Comm_test_inter(comm, &joins_groups);
    return joins_groups ? mgs_error_set(error, MGS_INVALID, "comm is an intercommunicator") : MGS_OK;
}

/* What is kept with a caller's communicator, as an attribute. */
typedef struct kept {
    mgs_mpi_rank rank;
    mgs_node node;
} kept;

static int kept_key = MPI_KEYVAL_INVALID, finalize_key = MPI_KEYVAL_INVALID;

static int release(MPI_Comm comm, int key, void *value, void *unused) {
    (void)comm, (void)key, (void)unused;
    mgs_node_close(&((kept *)value)->node);
    mgs_comm_release(&((kept *)value)->rank);
    free(value);
    return MPI_SUCCESS;
}

/* MPI_Finalize deletes the attributes of MPI_COMM_SELF while MPI still works, but not those of the world. */
static int release_worlds(MPI_Comm comm, int key, void *value, void *unused) {
    (void)comm, (void)key, (void)unused;
    int found = 0;
    MPI_Comm_get_attr(MPI_COMM_WORLD, kept_key, (void *)&value, &found);
    return found ? MPI_Comm_delete_attr(MPI_COMM_WORLD, kept_key) : MPI_SUCCESS;
}

static void make_keys(void) {
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, release, &kept_key, NULL);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, release_worlds, &finalize_key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, finalize_key, NULL);
}

/* Collective. */
static mgs_code find_kept(MPI_Comm comm, kept **self, mgs_error *error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_keys);
    int found = 0;
    MPI_Comm_get_attr(comm, kept_key, (void *)self, &found);
    if (found)
        return MGS_OK;
    *self = calloc(1, sizeof **self);
    found = *self != NULL;
    MPI_Allreduce(MPI_IN_PLACE, &found, 1, MPI_INT, MPI_MIN, comm);
    if (!found || !*self) {
        free(*self);
        return mgs_error_memory(error, "a communicator, on some rank");
    }
    mgs_comm_adopt(&(*self)->rank, comm);
    MPI_Comm_set_attr(comm, kept_key, *self);
    return MGS_OK;
}

static mgs_code check_context(const mgsolve_context *context, mgs_error *error) {
    if (!context)
        return mgs_error_set(error, MGS_INVALID, "the context is null");
    if (strncmp(context->build_id, MGS_BUILD_ID, sizeof context->build_id - 1) != 0)
        return mgs_error_set(error, MGS_INVALID,
                             "libmgsolve is build %s, but libmgsolve_mpi is %s: install both from one build",
                             context->build_id, MGS_BUILD_ID);
    return MGS_OK;
}

/* Collective. One reduction settles the root and the contexts, since a short call takes little longer. */
static mgs_code check_together(const mgsolve_context *context, int root, mgs_mpi_rank *rank,
                               mgs_error *error) {
    const mgs_code mine = check_context(context, error);
    int64_t least[] = {root, -(int64_t)root, mine == MGS_OK};
    MPI_Allreduce(MPI_IN_PLACE, least, MGS_COUNT(least), MPI_INT64_T, MPI_MIN, rank->world);
    if (least[0] != -least[1])
        return mgs_error_set(error, MGS_INVALID, "root differs between the ranks: some give %d and some %d",
                             (int)least[0], (int)-least[1]);
    if (root < 0 || root >= rank->comm.size)
        return mgs_error_set(error, MGS_INVALID, "root is %d, but comm has %d ranks", root, rank->comm.size);
    mgs_comm_set_root(rank, root);
    return least[2] ? mine : mgs_comm_agree(&rank->comm, mine, error);
}

static mgsolve_code call_together(mgsolve_context *context, int root, MPI_Comm comm,
                                  mgs_collective_call *call, mgs_collective_arguments *arguments) {
    const fenv_t callers = mgs_float_modes_reset();
    mgs_error unheard, *error = context ? &context->error : &unheard;
    kept *self = NULL;
    mgsolve_code code = MGSOLVE_INVALID;
    if (check_mpi(comm, error) == MGS_OK && find_kept(comm, &self, error) == MGS_OK &&
        check_together(context, root, &self->rank, error) == MGS_OK) {
        arguments->node = &self->node;
        code = call(context, &self->rank.comm, arguments);
    } else if (error->code == MGS_FAILED) {
        code = MGSOLVE_FAILED;
    }
    fesetenv(&callers);
    return code;
}

mgsolve_code mgsolve_mpi_load(mgsolve_context *context, const char *path, int root, MPI_Comm comm) {
    return call_together(context, root, comm, mgsolve_private_load,
                         &(mgs_collective_arguments){.path = path});
}

mgsolve_code mgsolve_mpi_run(mgsolve_context *context, const mgsolve_problem *problem,
                             const mgsolve_batch *batch, int root, MPI_Comm comm) {
    return call_together(context, root, comm, mgsolve_private_run,
                         &(mgs_collective_arguments){.problem = problem, .batch = batch});
}

mgsolve_code mgsolve_mpi_alloc(mgsolve_context *context, int64_t bytes, void **memory, int root,
                               MPI_Comm comm) {
    if (memory)
        *memory = NULL;
    return call_together(context, root, comm, mgsolve_private_alloc,
                         &(mgs_collective_arguments){.bytes = bytes, .memory = memory});
}

mgsolve_code mgsolve_mpi_free(mgsolve_context *context, void *memory) {
    mgs_error unheard;
    return check_context(context, context ? &context->error : &unheard) == MGS_OK
               ? mgsolve_private_free(context, memory)
               : MGSOLVE_INVALID;
}
