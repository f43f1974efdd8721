#include "checkpoint/audit.h"

#include "checkpoint/xxh3.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define STEP_BYTES MGS_MIB /* part of the job file's format, through the hash of a whole file */

mgs_hashing mgs_audit_hashing(const mgs_shape *shape, const mgs_input *input, const mgs_output *outputs) {
    mgs_hashing hashing = {.function = mgs_xxh3_for(mgs_cpu_best_isa()), .systems = shape->systems};
    if (input) {
        hashing.system_bytes[MGS_HASHED_A] = mgs_problem_matrix_bytes(&shape->problem);
        hashing.system_bytes[MGS_HASHED_B] = mgs_problem_rhs_bytes(&shape->problem);
    }
    for (int i = 0; outputs && i < MGS_OUTPUTS; i++)
        hashing.system_bytes[MGS_HASHED_X + i] = outputs[i].system_bytes;
    return hashing;
}

typedef struct file_hash {
    const mgs_array *array;
    bool whole_file;
    int64_t bytes;
    mgs_hash_function *function;
    _Atomic uint64_t sum;
} file_hash;

static mgs_code hash_file_step(void *context, int64_t step, char *buffer, mgs_error *error) {
    file_hash *self = context;
    const int64_t bytes = mgs_min(STEP_BYTES, self->bytes - step * STEP_BYTES);
    const mgs_array *array = self->array;
    MGS_TRY(self->whole_file
                ? mgs_file_read_at(array->fd, array->path, buffer, bytes, step * STEP_BYTES, error)
                : mgs_array_read_bytes(array, buffer, bytes, step * STEP_BYTES, error));
    self->sum += self->function(buffer, (size_t)bytes, (uint64_t)step);
    return MGS_OK;
}

mgs_code mgs_audit_hash_file(const mgs_array *array, const mgs_parallel *parallel, uint64_t *hash,
                             mgs_error *error) {
    file_hash self = {array, !array->in_hdf5 || array->from_matlab, array->mark.bytes,
                      mgs_xxh3_for(mgs_cpu_best_isa())};
    if (!self.whole_file) {
        mgs_npy stored = mgs_npy_in_c_order(&array->npy);
        char header[MGS_NPY_WRITTEN_HEADER_BYTES];
        mgs_npy_format(&stored, header);
        self.sum = self.function(header, (size_t)stored.data_offset, stored.type.swapped);
        self.bytes = mgs_npy_bytes(&stored);
        MGS_TRY(mgs_unpack(array, &parallel->stop, error));
    }
    MGS_TRY(mgs_parallel_run(parallel, mgs_divide_up(self.bytes, STEP_BYTES), STEP_BYTES, hash_file_step,
                             &self, error));
    *hash = self.sum;
    return mgs_array_check_unchanged(array, error);
}

/* One rank's part. Each hash starts as the negative of what is expected, and so ends as 0 if it is true. */
typedef struct check {
    const mgs_audit *audit;
    mgs_hashing hashing;
    mgs_receipt *receipts;
    int64_t count;
    int64_t *first_steps; /* of each receipt */
} check;

static int64_t step_systems(const check *self, const mgs_receipt *receipt) {
    return mgs_round_up(mgs_max(STEP_BYTES / mgs_hashing_bytes(&self->hashing), 1), receipt->block);
}

static int64_t receipt_of_step(const check *self, int64_t step) {
    int64_t low = 0, high = self->count - 1;
    while (low < high) {
        const int64_t middle = high - (high - low) / 2;
        if (self->first_steps[middle] <= step)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

static mgs_code check_step(void *context, int64_t step, char *buffer, mgs_error *error) {
    const check *self = context;
    const mgs_audit *audit = self->audit;
    const int64_t index = receipt_of_step(self, step);
    mgs_receipt *receipt = &self->receipts[index];
    const int64_t most = step_systems(self, receipt), skipped = (step - self->first_steps[index]) * most;
    const mgs_range part = {receipt->range.first + skipped, mgs_min(most, receipt->range.count - skipped)};
    if (audit->input) {
        const mgs_source source = mgs_input_source(audit->input);
        char *b = buffer + part.count * self->hashing.system_bytes[MGS_HASHED_A];
        MGS_TRY(source.read(source.context, part, (void *const[MGS_ROLES]){[MGS_A] = buffer, [MGS_B] = b},
                            error));
        mgs_receipt_add(receipt, &self->hashing, MGS_HASHED_A, part, buffer);
        mgs_receipt_add(receipt, &self->hashing, MGS_HASHED_B, part, b);
    }
    for (int i = 0; audit->outputs && i < MGS_OUTPUTS; i++) {
        MGS_TRY(mgs_output_read(&audit->outputs[i], part, buffer, error));
        mgs_receipt_add(receipt, &self->hashing, MGS_HASHED_X + i, part, buffer);
    }
    return MGS_OK;
}

static mgs_code run_check(check *self, mgs_error *error) {
    if (self->count == 0)
        return MGS_OK;
    if (!(self->first_steps = malloc((size_t)self->count * sizeof *self->first_steps)))
        return mgs_error_memory(error, "the hashes of finished systems");
    int64_t steps = 0, longest = 1;
    for (int64_t i = 0; i < self->count; i++) {
        mgs_receipt *receipt = &self->receipts[i];
        for (int array = 0; array < MGS_HASHED_ARRAYS; array++)
            receipt->hashes[array] = self->hashing.system_bytes[array] ? 0 - receipt->hashes[array] : 0;
        self->first_steps[i] = steps;
        steps += mgs_divide_up(receipt->range.count, step_systems(self, receipt));
        longest = mgs_max(longest, mgs_min(step_systems(self, receipt), receipt->range.count));
    }
    const mgs_code code = mgs_parallel_run(
        self->audit->parallel, steps, longest * mgs_hashing_bytes(&self->hashing), check_step, self, error);
    free(self->first_steps);
    return code;
}

/* Gives each rank neighbouring receipts, with about as many systems as the others have. */
static void keep_own_part(check *self, int rank, int ranks) {
    int64_t systems = 0, passed = 0, kept = 0;
    qsort(self->receipts, (size_t)self->count, sizeof *self->receipts,
          mgs_compare_int64); /* by range.first */
    for (int64_t i = 0; i < self->count; i++)
        systems += self->receipts[i].range.count;
    for (int64_t i = 0; i < self->count; i++) {
        const mgs_receipt receipt = self->receipts[i];
        if (passed / mgs_divide_up(systems, ranks) == rank)
            self->receipts[kept++] = receipt;
        passed += receipt.range.count;
    }
    self->count = kept;
}

static mgs_bytes keep_untrue(check *self) {
    static const uint64_t zeros[MGS_HASHED_ARRAYS];
    int64_t kept = 0;
    for (int64_t i = 0; i < self->count; i++)
        if (memcmp(self->receipts[i].hashes, zeros, sizeof zeros) != 0)
            self->receipts[kept++] = self->receipts[i];
    return (mgs_bytes){self->receipts, kept * (int64_t)sizeof *self->receipts};
}

typedef struct findings {
    mgs_mismatch *mismatch;
    mgs_code code;
    mgs_error error;
} findings;

static void take_untrue(void *context, int rank, const mgs_bytes *bytes) {
    (void)rank;
    findings *self = context;
    const mgs_receipt *receipts = bytes->data;
    for (size_t i = 0; i < (size_t)bytes->size / sizeof *receipts && self->code == MGS_OK; i++) {
        self->code = mgs_ranges_add(&self->mismatch->ranges, receipts[i].range, &self->error);
        for (int array = 0; array < MGS_HASHED_ARRAYS; array++)
            self->mismatch->in_array[array] |= receipts[i].hashes[array] != 0;
    }
}

static mgs_code check_together(check *self, mgs_comm *comm, mgs_mismatch *mismatch, mgs_error *error) {
    keep_own_part(self, comm->rank, self->audit->shared ? comm->size : 1);
    MGS_TRY(mgs_comm_agree(comm, run_check(self, error), error));
    const mgs_bytes untrue = keep_untrue(self);
    findings found = {mismatch};
    MGS_TRY(mgs_comm_visit(comm, &untrue, take_untrue, &found, error));
    *error = found.error;
    return mgs_comm_agree(comm, found.code, error);
}

mgs_code mgs_audit_receipts(const mgs_audit *audit, mgs_comm *comm, const mgs_receipts *receipts,
                            mgs_mismatch *mismatch, mgs_error *error) {
    check self = {audit, mgs_audit_hashing(audit->shape, audit->input, audit->outputs)};
    self.count = mgs_comm_is_root(comm) && mgs_hashing_bytes(&self.hashing) > 0 ? receipts->count : 0;
    comm->ops->broadcast(comm, &self.count, sizeof self.count, MGS_ROOT);
    if (self.count == 0)
        return MGS_OK;

    const size_t bytes = (size_t)self.count * sizeof *self.receipts;
    self.receipts = malloc(bytes);
    mgs_code code = mgs_comm_agree(
        comm, self.receipts ? MGS_OK : mgs_error_memory(error, "the hashes of finished systems"), error);
    if (code == MGS_OK && self.receipts) {
        if (mgs_comm_is_root(comm))
            memcpy(self.receipts, receipts->receipt, bytes);
        comm->ops->broadcast(comm, self.receipts, (int64_t)bytes, MGS_ROOT);
        code = check_together(&self, comm, mismatch, error);
    }
    free(self.receipts);
    return code;
}
