#include "tune/sample.h"

#include "kernels/cpu/cpu.h"
#include "kernels/cpu/reference.h"
#include "kernels/generator.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MOST_SYSTEMS = 1500, SINGULAR_SYSTEM = 1, NONFINITE_SYSTEM = 2, TIED_SYSTEM = 3 };
static const double affordable_flops = 4e6;

int64_t mgs_sample_size(const mgs_problem *problem, int64_t systems) {
    const double affordable = fmin(affordable_flops / mgs_problem_flops(problem), MOST_SYSTEMS);
    return mgs_clamp((int64_t)affordable, 1, systems);
}

static void make_awkward(mgs_sample *sample) {
    const mgs_dtype dtype = sample->problem.dtype;
    const int64_t n = sample->problem.n, entries = n * n;
    for (int64_t i = 0; i < n && sample->count > SINGULAR_SYSTEM; i++)
        mgs_entry_store(dtype, sample->a, SINGULAR_SYSTEM * entries + n / 2 * n + i, (mgs_entry){0, 0});
    if (sample->count > NONFINITE_SYSTEM)
        mgs_entry_store(dtype, sample->a, NONFINITE_SYSTEM * entries + entries / 2, (mgs_entry){NAN, 0});
    for (int64_t i = 0; i < entries && sample->count > TIED_SYSTEM; i++)
        mgs_entry_store(dtype, sample->a, TIED_SYSTEM * entries + i,
                        (mgs_entry){(double)(mgs_random_key(0, (uint64_t)i) % 5) - 2, 0});
}

static mgs_code work_out(const mgs_batch *batch, mgs_error *error) {
    const mgs_cpu_kernel cpu = mgs_cpu_choose(&batch->problem, mgs_cpu_best_isa());
    const int64_t bytes = mgs_max(cpu.workspace_bytes, mgs_reference_workspace_bytes(&batch->problem));
    void *workspace = aligned_alloc(64, (size_t)mgs_round_up(bytes, 64));
    if (!workspace)
        return mgs_error_memory(error, "sample systems");
    /* The reference would take seconds over the largest systems; the CPU kernel is tested against it. */
    if (mgs_problem_flops(&batch->problem) < 4 * affordable_flops)
        mgs_reference_solve(batch, workspace);
    else
        cpu.solve(batch, NULL, workspace);
    free(workspace);
    return MGS_OK;
}

static mgs_code replace_by_factors(mgs_sample *sample, mgs_error *error) {
    const mgs_problem *problem = &sample->problem;
    void *matrices = sample->a;
    sample->a = malloc((size_t)(sample->count * mgs_problem_matrix_bytes(problem)));
    const mgs_batch batch = {{problem->dtype, problem->layout, problem->n, 0, MGS_OPERATION_FACTOR},
                             sample->count,
                             matrices,
                             NULL,
                             sample->a,
                             sample->status,
                             sample->pivots};
    const mgs_code code = sample->a ? work_out(&batch, error) : mgs_error_memory(error, "sample factors");
    free(matrices);
    return code;
}

mgs_code mgs_sample_make(mgs_sample *sample, const mgs_generator *generator, const mgs_problem *problem,
                         int64_t first, int64_t count, bool awkward, mgs_error *error) {
    *sample = (mgs_sample){*problem,
                           first,
                           count,
                           malloc((size_t)(count * mgs_problem_matrix_bytes(problem))),
                           malloc((size_t)mgs_max(count * mgs_problem_rhs_bytes(problem), 1)),
                           malloc((size_t)mgs_max(count * mgs_problem_result_bytes(problem), 1)),
                           malloc((size_t)count * sizeof(int32_t)),
                           malloc((size_t)(count * problem->n) * sizeof(int32_t))};
    if (!sample->a || !sample->b || !sample->x || !sample->status || !sample->pivots)
        return mgs_error_memory(error, "sample systems");
    mgs_cpu_choose(problem, mgs_cpu_best_isa())
        .generate(generator, problem, first, count, sample->a, sample->b);
    if (awkward)
        make_awkward(sample);
    if (mgs_operation_is_stored(problem->operation))
        MGS_TRY(replace_by_factors(sample, error));
    const mgs_batch batch = {*problem,  count,          sample->a,     sample->b,
                             sample->x, sample->status, sample->pivots};
    return work_out(&batch, error);
}

void mgs_sample_free(mgs_sample *sample) {
    free(sample->a);
    free(sample->b);
    free(sample->x);
    free(sample->status);
    free(sample->pivots);
    *sample = (mgs_sample){0};
}

mgs_code mgs_sample_compare(const mgs_sample *sample, const void *x, const int32_t *status,
                            const int32_t *pivots, mgs_error *error) {
    const int64_t bytes = mgs_problem_result_bytes(&sample->problem), n = sample->problem.n;
    const size_t pivot_bytes = (size_t)mgs_problem_pivots_out_bytes(&sample->problem);
    for (int64_t i = 0; i < sample->count; i++) {
        if (status[i] != sample->status[i])
            return mgs_error_set(error, MGS_FAILED,
                                 "system %" PRId64 " has status %d, but %d in the reference",
                                 sample->first + i, status[i], sample->status[i]);
        if (memcmp((const char *)x + i * bytes, (const char *)sample->x + i * bytes, (size_t)bytes) != 0)
            return mgs_error_set(error, MGS_FAILED,
                                 "x of system %" PRId64 " has other bits than the reference",
                                 sample->first + i);
        if (pivot_bytes && memcmp(pivots + i * n, sample->pivots + i * n, pivot_bytes) != 0)
            return mgs_error_set(error, MGS_FAILED, "system %" PRId64 " has other pivots than the reference",
                                 sample->first + i);
    }
    return MGS_OK;
}
