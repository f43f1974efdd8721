#include "bench/pool.h"

#include "base/pages.h"
#include "io/shape.h"
#include "kernels/reference/reference.h"
#include "tune/scratch_batch.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { FILL_N = 32, FILL_UNIT_BYTES = FILL_N * FILL_N * 8, ALIGNMENT = 4096 };

mgs_code mgs_pool_open(mgs_pool *pool, const mgs_bench_case *cases, int64_t count, mgs_device *device,
                       mgs_team *team, int threads, mgs_error *error) {
    int64_t input_bytes = 0, output_bytes = 0;
    for (int64_t i = 0; i < count; i++) {
        input_bytes = mgs_max(input_bytes, cases[i].count * mgs_problem_input_bytes(&cases[i].problem));
        output_bytes = mgs_max(output_bytes, cases[i].count * mgs_problem_output_bytes(&cases[i].problem));
    }
    MGS_TRY(mgs_pages_allocate(mgs_round_up(input_bytes + ALIGNMENT, FILL_UNIT_BYTES), "A and b",
                               &pool->input, error));
    MGS_TRY(mgs_pages_allocate(output_bytes + ALIGNMENT, "x", &pool->output, error));
    MGS_TRY(mgs_pages_allocate(pool->output.size, "the expected x", &pool->expected, error));
    pool->pinned_by = device;
    pool->team = team;
    pool->threads = threads;
    return MGS_OK;
}

mgs_code mgs_pool_add_files(mgs_pool *pool, const char *parent, mgs_error *error) {
    snprintf(pool->folder, sizeof pool->folder, "%s/mgsolve-bench-XXXXXX", parent);
    if (mkdtemp(pool->folder))
        return MGS_OK;
    pool->folder[0] = '\0';
    return mgs_error_errno(error, MGS_FAILED, errno, "cannot make a folder in '%s'", parent);
}

const char *mgs_pool_path(const mgs_pool *pool, mgs_pool_file file, char path[MGS_PATH_BYTES]) {
    static const char *const names[MGS_POOL_FILES] = {"A", "b", "x", "status"};
    snprintf(path, MGS_PATH_BYTES, "%s/%s.npy", pool->folder, names[file]);
    return path;
}

void mgs_pool_close(mgs_pool *pool) {
    char path[MGS_PATH_BYTES];
    for (mgs_pool_file file = 0; pool->folder[0] && file < MGS_POOL_FILES; file++)
        unlink(mgs_pool_path(pool, file, path));
    if (pool->folder[0])
        rmdir(pool->folder);
    if (pool->pinned_by && pool->real_bytes) {
        pool->pinned_by->ops->unpin(pool->pinned_by, pool->input.data);
        pool->pinned_by->ops->unpin(pool->pinned_by, pool->output.data);
    }
    mgs_pages_release(&pool->input);
    mgs_pages_release(&pool->output);
    mgs_pages_release(&pool->expected);
}

static void fill_share(void *context, int member) {
    const mgs_pool *pool = context;
    const mgs_problem problem = {.dtype = pool->real_bytes == sizeof(double) ? MGS_FLOAT64 : MGS_FLOAT32,
                                 .n = FILL_N};
    const int64_t bytes = mgs_problem_matrix_bytes(&problem), units = pool->input.size / bytes;
    const int64_t first = units * member / pool->threads, end = units * (member + 1) / pool->threads;
    char *at = (char *)pool->input.data + first * bytes;
    mgs_cpu_choose(&problem, mgs_cpu_best_isa())
        .generate(&mgs_scratch_batch_generator, &problem, first, end - first, at, at);

    const int64_t from = pool->output.size * member / pool->threads,
                  to = pool->output.size * (member + 1) / pool->threads;
    memset((char *)pool->output.data + from, MGS_POISON_X, (size_t)(to - from));
}

static mgs_code write_file(const mgs_pool *pool, mgs_pool_file file, mgs_npy header, const void *data,
                           int64_t bytes, mgs_error *error) {
    char path[MGS_PATH_BYTES], text[MGS_NPY_WRITTEN_HEADER_BYTES];
    mgs_npy_format(&header, text);
    const int fd = open(mgs_pool_path(pool, file, path), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0)
        return mgs_error_errno(error, MGS_FAILED, errno, "cannot write '%s'", path);
    mgs_code code = mgs_file_write_at(fd, path, text, header.data_offset, 0, error);
    if (code == MGS_OK)
        code = mgs_file_write_at(fd, path, data, bytes, header.data_offset, error);
    close(fd);
    return code;
}

static mgs_code write_files(const mgs_pool *pool, const mgs_batch *batch, mgs_error *error) {
    mgs_shape shape;
    MGS_TRY(mgs_shape_of_problem(&batch->problem, batch->count, &shape, error));
    MGS_TRY(write_file(pool, MGS_POOL_A, mgs_shape_matrices(&shape), batch->a,
                       batch->count * mgs_problem_matrix_bytes(&batch->problem), error));
    return write_file(pool, MGS_POOL_B, mgs_shape_solution(&shape), batch->b,
                      batch->count * mgs_problem_rhs_bytes(&batch->problem), error);
}

static mgs_batch part_of(const mgs_batch *batch, int64_t first, int64_t count) {
    mgs_batch part = *batch;
    part.count = count;
    mgs_arrays_skip(&part.problem, first, part.arrays);
    return part;
}

mgs_batch mgs_pool_end(const mgs_batch *batch, bool last) {
    const int64_t count = mgs_sample_size(&batch->problem, batch->count);
    return part_of(batch, last ? batch->count - count : 0, count);
}

mgs_code mgs_pool_batch(mgs_pool *pool, const mgs_bench_case *which, mgs_batch *batch, mgs_error *error) {
    const mgs_problem *problem = &which->problem;
    const int real_bytes = mgs_dtype_is_double(problem->dtype) ? sizeof(double) : sizeof(float);
    const bool first_fill = pool->real_bytes == 0, refilled = pool->real_bytes != real_bytes;
    pool->real_bytes = real_bytes;
    if (refilled)
        mgs_team_run(pool->team, fill_share, pool);
    if (first_fill &&
        pool->pinned_by) { /* after the fill, since many threads fault pages in faster than one */
        MGS_TRY(pool->pinned_by->ops->pin(pool->pinned_by, pool->input.data, pool->input.size, error));
        MGS_TRY(pool->pinned_by->ops->pin(pool->pinned_by, pool->output.data, pool->output.size, error));
    }

    char *input = pool->input.data, *output = pool->output.data;
    *batch = (mgs_batch){
        *problem,
        which->count,
        {{input, input + mgs_round_up(which->count * mgs_problem_matrix_bytes(problem), ALIGNMENT), output,
          (int32_t *)(output + mgs_round_up(which->count * mgs_problem_rhs_bytes(problem), ALIGNMENT))}}};
    return pool->folder[0] ? write_files(pool, batch, error) : MGS_OK;
}

static mgs_code compare_end(const mgs_batch *end, mgs_error *error) {
    const int64_t x_bytes = end->count * mgs_problem_rhs_bytes(&end->problem),
                  status_bytes = end->count * (int64_t)sizeof(int32_t);
    mgs_bytes memory = {0};
    const int64_t workspace_bytes = mgs_reference_workspace_bytes(&end->problem);
    MGS_TRY(mgs_pages_allocate(workspace_bytes + x_bytes + status_bytes, "the reference", &memory, error));
    char *workspace = memory.data;
    mgs_batch expected = *end;
    expected.x = workspace + workspace_bytes;
    expected.status = (int32_t *)(workspace + workspace_bytes + x_bytes);
    mgs_reference_solve(&expected, workspace);
    const bool same = memcmp(expected.x, end->x, (size_t)x_bytes) == 0 &&
                      memcmp(expected.status, end->status, (size_t)status_bytes) == 0;
    mgs_pages_release(&memory);
    return same ? MGS_OK : mgs_error_set(error, MGS_FAILED, "the results differ from the reference's");
}

/* One pass of the team over a batch. */
typedef struct pass {
    const mgs_pool *pool;
    mgs_batch batch;
    atomic_bool failed;
    double worst[MGS_MAX_CPUS];
} pass;

static mgs_batch share_of(const pass *job, int member) {
    const int64_t first = job->batch.count * member / job->pool->threads;
    return part_of(&job->batch, first, job->batch.count * (member + 1) / job->pool->threads - first);
}

/* The same systems, with their results at the same place in `expected`. */
static mgs_batch twin_of(const mgs_pool *pool, const mgs_batch *batch) {
    mgs_batch twin = *batch;
    twin.x = (char *)pool->expected.data + ((char *)batch->x - (char *)pool->output.data);
    twin.status =
        (int32_t *)((char *)pool->expected.data + ((char *)batch->status - (char *)pool->output.data));
    return twin;
}

static size_t x_bytes_of(const mgs_batch *batch) {
    return (size_t)(batch->count * mgs_problem_rhs_bytes(&batch->problem));
}

static void poison_share(void *context, int member) {
    const mgs_batch share = share_of(context, member);
    memset(share.x, MGS_POISON_X, x_bytes_of(&share));
    memset(share.status, MGS_POISON_STATUS, (size_t)share.count * sizeof *share.status);
}

void mgs_pool_poison(const mgs_pool *pool, const mgs_batch *batch) {
    mgs_team_run(pool->team, poison_share, &(pass){.pool = pool, .batch = *batch});
}

static void expect_share(void *context, int member) {
    pass *job = context;
    const mgs_batch share = share_of(job, member);
    const mgs_cpu_kernel kernel = mgs_cpu_choose(&share.problem, mgs_cpu_best_isa());
    mgs_bytes workspace = {0};
    mgs_error ignored;
    if (mgs_pages_allocate(kernel.workspace_bytes, "a workspace", &workspace, &ignored) == MGS_OK)
        job->worst[member] = kernel.solve(&share, &(mgs_check){MGS_BENCH_TOLERANCE, 1, 0}, workspace.data);
    else
        job->failed = true;
    mgs_pages_release(&workspace);
}

mgs_code mgs_pool_expect(const mgs_pool *pool, const mgs_batch *batch, double *residual, mgs_error *error) {
    pass job = {.pool = pool, .batch = twin_of(pool, batch)};
    mgs_team_run(pool->team, expect_share, &job);
    if (job.failed)
        return mgs_error_memory(error, "a workspace");
    *residual = 0;
    for (int member = 0; member < pool->threads; member++)
        *residual = fmax(*residual, job.worst[member]); /* never NaN */
    for (int last = 0; last < 2; last++) {
        const mgs_batch end = mgs_pool_end(&job.batch, last);
        MGS_TRY(compare_end(&end, error));
    }
    mgs_flag_counts flag_counts = {0};
    mgs_flag_counts_add(&flag_counts, job.batch.status, batch->count, batch->problem.n);
    return mgs_flag_counts_judge(&flag_counts, error);
}

static void compare_share(void *context, int member) {
    pass *job = context;
    const mgs_batch share = share_of(job, member), twin = twin_of(job->pool, &share);
    if (memcmp(share.x, twin.x, x_bytes_of(&share)) != 0 ||
        memcmp(share.status, twin.status, (size_t)share.count * sizeof *share.status) != 0)
        job->failed = true;
}

mgs_code mgs_pool_compare(const mgs_pool *pool, const mgs_batch *batch, mgs_error *error) {
    pass job = {.pool = pool, .batch = *batch};
    mgs_team_run(pool->team, compare_share, &job);
    return job.failed ? mgs_error_set(error, MGS_FAILED, "x or status is not what the kernel alone gives")
                      : MGS_OK;
}
