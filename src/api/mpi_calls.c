/* All of libmgsolve_mpi: it turns the caller's communicator into an mgs_comm, and hands the call to
 * libmgsolve. */
#include "api/collective.h"
#include "api/context.h"
#include "mpi/comm/comm_mpi.h"

#include <mgsolve/mgsolve_mpi.h>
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

static mgs_code check_root(int root, MPI_Comm comm, mgs_error *error) {
    int size = 0;
    int64_t bounds[] = {root, -(int64_t)root};
    MPI_Comm_size(comm, &size);
    MPI_Allreduce(MPI_IN_PLACE, bounds, 2, MPI_INT64_T, MPI_MIN, comm);
    if (bounds[0] != -bounds[1])
        return mgs_error_set(error, MGS_INVALID, "root differs between the ranks: some give %d and some %d",
                             (int)bounds[0], (int)-bounds[1]);
    if (root < 0 || root >= size)
        return mgs_error_set(error, MGS_INVALID, "root is %d, but comm has %d ranks", root, size);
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

static mgsolve_code call_together(mgsolve_context *context, int root, MPI_Comm comm,
                                  mgs_collective_call *call, const mgs_collective_arguments *arguments) {
    const fenv_t callers = mgs_float_modes_reset();
    mgs_error unheard, *error = context ? &context->error : &unheard;
    mgsolve_code code = MGSOLVE_INVALID;
    if (check_mpi(comm, error) == MGS_OK && check_root(root, comm, error) == MGS_OK) {
        mgs_mpi_rank rank;
        mgs_comm_adopt(&rank, comm, root);
        if (mgs_comm_agree(&rank.comm, check_context(context, error), error) == MGS_OK)
            code = call(context, &rank.comm, arguments);
        mgs_comm_release(&rank);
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
