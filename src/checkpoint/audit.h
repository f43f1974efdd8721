/* Reads files again, to learn whether they hold what they are taken to. All of this blocks on the disk. */
#ifndef MGS_CHECKPOINT_AUDIT_H
#define MGS_CHECKPOINT_AUDIT_H

#include "base/stop.h"
#include "io/input.h"
#include "io/output.h"
#include "io/ranges.h"
#include "io/receipt.h"
#include "mpi/comm/comm.h"

/* The threads that long work on files may use, outside the engine. */
typedef struct mgs_parallel {
    int threads;         /* at most */
    mgs_stop_check stop; /* asked by the calling thread */
} mgs_parallel;

/* `buffer` is the thread's own. */
typedef mgs_code mgs_parallel_step(void *context, int64_t step, char *buffer, mgs_error *error);

/* Starts the steps in order, and blocks until all have ended or one has failed. */
mgs_code mgs_parallel_run(const mgs_parallel *parallel, int64_t steps, int64_t buffer_bytes,
                          mgs_parallel_step *step, void *context, mgs_error *error);

/* How a job with this input and these outputs is hashed. Either may be null, and is then left out. */
mgs_hashing mgs_audit_hashing(const mgs_shape *shape, const mgs_input *input, const mgs_output *outputs);

/* The sum of the hashes of the file's mebibytes, each seeded with its number. Of an HDF5 file, to which
 * jobs add arrays, only this array's type, shape and elements count. */
mgs_code mgs_audit_hash_file(const mgs_array *array, const mgs_parallel *parallel, uint64_t *hash,
                             mgs_error *error);

typedef struct mgs_audit {
    const mgs_shape *shape;
    const mgs_input *input;    /* null to leave the input out */
    const mgs_output *outputs; /* MGS_OUTPUTS of them, or null */
    bool shared;               /* all ranks have the files and take a part; otherwise rank 0 reads alone */
    const mgs_parallel *parallel;
} mgs_audit;

/* What rank 0 learns. Start zeroed, and free its ranges. */
typedef struct mgs_mismatch {
    mgs_ranges ranges; /* of the receipts that are not true of the files */
    bool in_array[MGS_HASHED_ARRAYS];
} mgs_mismatch;

/* Collective. Holds rank 0's receipts against the files. */
mgs_code mgs_audit_receipts(const mgs_audit *audit, mgs_comm *comm, const mgs_receipts *receipts,
                            mgs_mismatch *mismatch, mgs_error *error);

#endif
