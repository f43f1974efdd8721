#include "mpi/distribute/assigned_range.h"

#include <stdlib.h>

mgs_code mgs_distribute(mgs_comm *comm, const mgs_distributed_batch *batch, mgs_distribution_result *result,
                        mgs_error *error) {
    void *weights = NULL;
    *result = (mgs_distribution_result){0};
    MGS_TRY(mgs_comm_collect(comm, &batch->weight, sizeof batch->weight, &weights, error));
    mgs_code code = mgs_comm_is_root(comm) ? mgs_distribute_as_root(comm, batch, weights, result, error)
                                           : mgs_distribute_as_worker(comm, batch, result, error);
    free(weights);
    return mgs_comm_agree(comm, code, error);
}
