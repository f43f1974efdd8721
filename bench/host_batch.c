#include "bench/host_batch.h"

#include "base/pages.h"
#include "kernels/reference/reference.h"
#include "tune/scratch_batch.h"

#include <math.h>
#include <string.h>

enum { SHARE_UNIT = 16 }; /* systems in the widest vector */

mgs_batch mgs_host_batch_share(const mgs_host_batch *self, int member, int64_t *first) {
    const int64_t count = self->batch.count, members = mgs_team_size(self->team);
    const int64_t unit = count >= SHARE_UNIT * members ? SHARE_UNIT : 1, units = mgs_divide_up(count, unit);
    const int64_t start = units * member / members * unit;
    mgs_batch share = self->batch;
    share.count = mgs_min(units * (member + 1) / members * unit, count) - start;
    mgs_arrays_skip(&share.problem, start, share.arrays);
    if (first)
        *first = start;
    return share;
}

static size_t written_bytes(const mgs_batch *batch, mgs_role role) {
    return (size_t)(batch->count * mgs_problem_bytes_if(&batch->problem, role, MGS_WRITTEN));
}

static void *matrices_from(const mgs_host_batch *self, int64_t first) {
    const mgs_bytes *matrices = self->matrices.data ? &self->matrices : &self->memory[MGS_A];
    return (char *)matrices->data + first * mgs_problem_matrix_bytes(&self->batch.problem);
}

static mgs_code run_kernel(const mgs_batch *batch, mgs_error *error) {
    const mgs_cpu_kernel kernel = mgs_cpu_choose_best(&batch->problem);
    mgs_bytes workspace = {0};
    MGS_TRY(mgs_pages_allocate(kernel.workspace_bytes, "a workspace", &workspace, error));
    kernel.solve(batch, NULL, workspace.data);
    mgs_pages_release(&workspace);
    return MGS_OK;
}

static mgs_code generate_share(void *context, int member, mgs_error *error) {
    const mgs_host_batch *self = context;
    int64_t first = 0;
    const mgs_batch share = mgs_host_batch_share(self, member, &first);
    mgs_cpu_choose_best(&share.problem)
        .generate(&mgs_scratch_batch_generator, &share.problem, first, share.count,
                  matrices_from(self, first), share.arrays[MGS_B]);
    if (share.gamma)
        memset(share.arrays[MGS_GAMMA], MGS_SCALAR_BYTE,
               (size_t)(share.count * mgs_problem_bytes(&share.problem, MGS_GAMMA)));
    if (!self->matrices.data)
        return MGS_OK;
    mgs_batch factoring = mgs_sample_factoring(&share, share.arrays[MGS_A]);
    factoring.a = matrices_from(self, first);
    return run_kernel(&factoring, error);
}

static mgs_code poison_share(void *context, int member, mgs_error *error) {
    (void)error;
    const mgs_batch share = mgs_host_batch_share(context, member, NULL);
    for (mgs_role role = 0; role < MGS_ROLES; role++)
        if (written_bytes(&share, role) > 0)
            memset(share.arrays[role], mgs_poison_of(role), written_bytes(&share, role));
    return MGS_OK;
}

void mgs_host_batch_poison(mgs_host_batch *self) {
    mgs_team_run(self->team, poison_share, self, NULL, &(mgs_error){0});
}

mgs_code mgs_host_batch_open(mgs_host_batch *self, mgs_team *team, const mgs_bench_case *which,
                             mgs_device *device, mgs_error *error) {
    *self = (mgs_host_batch){team, {which->problem, which->count}};
    for (mgs_role role = 0; role < MGS_ROLES; role++) {
        const int64_t bytes = which->count * mgs_problem_bytes(&which->problem, role);
        if (bytes > 0)
            MGS_TRY(mgs_pages_allocate(bytes, mgs_role_name(role), &self->memory[role], error));
        self->batch.arrays[role] = self->memory[role].data;
    }
    if (mgs_operation_reads_factors(which->problem.operation))
        MGS_TRY(mgs_pages_allocate(self->memory[MGS_A].size, "the matrices", &self->matrices, error));
    MGS_TRY(mgs_team_run(team, generate_share, self, NULL, error));
    mgs_host_batch_poison(self);
    self->pinned_by = device; /* only now, since many threads fault pages in faster than one */
    for (mgs_role role = 0; device && role < MGS_ROLES; role++)
        if (self->memory[role].data)
            MGS_TRY(device->ops->pin(device, self->memory[role].data, self->memory[role].size, error));
    return MGS_OK;
}

void mgs_host_batch_close(mgs_host_batch *self) {
    for (mgs_role role = 0; role < MGS_ROLES; role++) {
        if (self->pinned_by)
            self->pinned_by->ops->unpin(self->pinned_by, self->memory[role].data);
        mgs_pages_release(&self->memory[role]);
    }
    mgs_pages_release(&self->matrices);
}

static mgs_code compare_with_kernel(void *context, int member, mgs_error *error) {
    mgs_sample expected = {0};
    const mgs_batch share = mgs_host_batch_share(context, member, &expected.first);
    mgs_bytes memory[MGS_ROLES] = {{0}};
    mgs_code code = MGS_OK;
    expected.batch = share;
    for (mgs_role role = 0; role < MGS_ROLES && code == MGS_OK; role++)
        if (written_bytes(&share, role) > 0) {
            code = mgs_pages_allocate((int64_t)written_bytes(&share, role), "a copy", &memory[role], error);
            expected.batch.arrays[role] = memory[role].data;
        }
    if (code == MGS_OK && (code = run_kernel(&expected.batch, error)) == MGS_OK)
        code = mgs_sample_compare_all(&expected, &share, error);
    for (mgs_role role = 0; role < MGS_ROLES; role++)
        mgs_pages_release(&memory[role]);
    return code;
}

static mgs_code compare_with_reference(mgs_batch batch, bool at_end, mgs_error *error) {
    const int64_t size = mgs_sample_size(&batch.problem, batch.count),
                  first = at_end ? batch.count - size : 0;
    mgs_arrays_skip(&batch.problem, first, batch.arrays);
    mgs_sample sample;
    mgs_code code =
        mgs_sample_make(&sample, &mgs_scratch_batch_generator, &batch.problem, first, size, false, error);
    if (code == MGS_OK)
        code = mgs_sample_compare_all(&sample, &batch, error);
    mgs_sample_free(&sample);
    return code;
}

typedef struct residuals {
    const mgs_host_batch *host;
    double worst[MGS_MAX_CPUS];
} residuals;

static mgs_code check_share(void *context, int member, mgs_error *error) {
    (void)error;
    residuals *found = context;
    int64_t first = 0;
    mgs_batch share = mgs_host_batch_share(found->host, member, &first);
    share.a = matrices_from(found->host, first);
    found->worst[member] = mgs_bench_checked_problem(&share.problem)
                               ? mgs_reference_check(&share, &(mgs_check){MGS_BENCH_TOLERANCE, 1, 0})
                               : NAN;
    return MGS_OK;
}

mgs_code mgs_host_batch_judge(mgs_host_batch *self, bool ours, double *residual, mgs_error *error) {
    if (ours) {
        MGS_TRY(compare_with_reference(self->batch, false, error));
        MGS_TRY(compare_with_reference(self->batch, true, error));
        MGS_TRY(mgs_team_run(self->team, compare_with_kernel, self, NULL, error));
    }
    residuals found = {self};
    MGS_TRY(mgs_team_run(self->team, check_share, &found, NULL, error));
    *residual = NAN;
    for (int member = 0; member < mgs_team_size(self->team); member++)
        *residual = fmax(*residual, found.worst[member]);
    return mgs_bench_judge_statuses(&self->batch.problem, self->batch.status, self->batch.count, error);
}
