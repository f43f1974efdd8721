#include "tune/sample.h"

#include "kernels/cpu/cpu.h"
#include "kernels/generator.h"
#include "kernels/reference/reference.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_SYSTEMS = 1500, SINGULAR_SYSTEM = 1, NONFINITE_SYSTEM = 2, TIED_SYSTEM = 3 };
static const double affordable_flops = 4e6;

int64_t mgs_sample_size(const mgs_problem *problem, int64_t systems) {
    const double affordable = fmin(affordable_flops / mgs_problem_flops(problem), MOST_SYSTEMS);
    return mgs_clamp((int64_t)affordable, 1, systems);
}

static void make_awkward(const mgs_batch *sample) {
    const mgs_dtype dtype = sample->problem.dtype;
    const int64_t n = sample->problem.n, entries = mgs_problem_rows(&sample->problem) * n;
    for (int64_t i = 0; i < n && sample->count > SINGULAR_SYSTEM; i++)
        mgs_entry_store(dtype, sample->arrays[MGS_A], SINGULAR_SYSTEM * entries + entries / n / 2 * n + i,
                        (mgs_entry){0, 0});
    if (sample->count > NONFINITE_SYSTEM)
        mgs_entry_store(dtype, sample->arrays[MGS_A], NONFINITE_SYSTEM * entries + entries / 2,
                        (mgs_entry){NAN, 0});
    for (int64_t i = 0; i < entries && sample->count > TIED_SYSTEM; i++)
        mgs_entry_store(dtype, sample->arrays[MGS_A], TIED_SYSTEM * entries + i,
                        (mgs_entry){(double)(mgs_random_key(0, (uint64_t)i) % 5) - 2, 0});
}

static mgs_code work_out(const mgs_batch *batch, mgs_error *error) {
    const mgs_cpu_kernel cpu = mgs_cpu_choose_best(&batch->problem);
    const int64_t bytes = mgs_max(cpu.workspace_bytes, mgs_reference_workspace_bytes(&batch->problem));
    void *workspace = aligned_alloc(64, (size_t)mgs_round_up(bytes, 64));
    if (!workspace)
        return mgs_error_memory(error, "sample systems");
    /* The reference would take seconds over much work; the CPU kernel is tested against it. */
    if (mgs_problem_flops(&batch->problem) * (double)batch->count <
        4 * MGS_AWKWARD_SYSTEMS * affordable_flops)
        mgs_reference_solve(batch, workspace);
    else
        cpu.solve(batch, NULL, workspace);
    free(workspace);
    return MGS_OK;
}

static mgs_code replace_by_factors(mgs_batch *sample, mgs_error *error) {
    const mgs_batch factoring = mgs_sample_factoring(
        sample, malloc((size_t)(sample->count * mgs_problem_matrix_bytes(&sample->problem))));
    sample->a = factoring.x;
    const mgs_code code = sample->a ? work_out(&factoring, error) : mgs_error_memory(error, "sample factors");
    free(factoring.arrays[MGS_A]);
    return code;
}

mgs_batch mgs_sample_factoring(const mgs_batch *batch, void *factors) {
    mgs_batch factoring = *batch;
    factoring.problem = mgs_problem_behind_factors(&batch->problem, false);
    factoring.x = factors;
    return factoring;
}

mgs_code mgs_sample_make(mgs_sample *sample, const mgs_generator *generator, const mgs_problem *problem,
                         int64_t first, int64_t count, bool awkward, mgs_error *error) {
    *sample = (mgs_sample){first, {*problem, count}};
    mgs_batch *batch = &sample->batch;
    batch->problem.extras &= ~(uint32_t)MGS_EXTRA_LIST;
    for (mgs_role role = 0; role < MGS_ROLES; role++)
        if (!(batch->arrays[role] = malloc((size_t)mgs_max(count * mgs_problem_bytes(problem, role), 1))))
            return mgs_error_memory(error, "sample systems");
    mgs_cpu_choose_best(problem).generate(generator, problem, first, count, batch->arrays[MGS_A],
                                          batch->arrays[MGS_B]);
    for (mgs_role role = MGS_GAMMA; role <= MGS_DAMP; role++)
        memset(batch->arrays[role], MGS_SCALAR_BYTE, (size_t)(count * mgs_problem_bytes(problem, role)));
    if (awkward)
        make_awkward(batch);
    if (mgs_operation_reads_factors(problem->operation))
        MGS_TRY(replace_by_factors(batch, error));
    return work_out(batch, error);
}

void mgs_sample_free(mgs_sample *sample) {
    for (mgs_role role = 0; role < MGS_ROLES; role++)
        free(sample->batch.arrays[role]);
    *sample = (mgs_sample){0};
}

mgs_code mgs_sample_compare(const mgs_sample *sample, mgs_role role, const void *actual, mgs_error *error) {
    const int64_t bytes = mgs_problem_bytes(&sample->batch.problem, role);
    for (int64_t i = 0; i < sample->batch.count; i++) {
        if (memcmp((const char *)actual + i * bytes, (const char *)sample->batch.arrays[role] + i * bytes,
                   (size_t)bytes) == 0)
            continue;
        if (role == MGS_STATUS)
            return mgs_error_set(error, MGS_FAILED,
                                 "system %" PRId64 " has status %d, but %d in the reference",
                                 sample->first + i, ((const int32_t *)actual)[i], sample->batch.status[i]);
        return mgs_error_set(error, MGS_FAILED, "%s of system %" PRId64 " has other bits than the reference",
                             mgs_role_name(role), sample->first + i);
    }
    return MGS_OK;
}

mgs_code mgs_sample_compare_all(const mgs_sample *sample, const mgs_batch *actual, mgs_error *error) {
    for (int role = MGS_ROLES - 1; role >= 0; role--) /* a wrong status explains a wrong x */
        if (mgs_problem_bytes_if(&actual->problem, (mgs_role)role, MGS_WRITTEN) > 0)
            MGS_TRY(mgs_sample_compare(sample, (mgs_role)role, actual->arrays[role], error));
    return MGS_OK;
}
