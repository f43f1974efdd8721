#include "cli/commands.h"

#include "base/pages.h"
#include "base/stop.h"
#include "engine/config.h"
#include "job/files.h"
#include "job/lock_wait.h"

#include <inttypes.h>

#define CHUNK_BYTES (4 * MGS_MIB)

enum { MATRICES, RHS, FILES };

static mgs_code check_paths(const mgs_job_options *job, const mgs_arguments *arguments, mgs_error *error) {
    const mgs_named_path paths[] = {{"matrices", job->matrices, true, MGS_A},
                                    {"rhs", job->rhs, true, MGS_B},
                                    {"the configuration", arguments->config_path}};
    for (int i = 0; i < FILES && !arguments->force; i++) {
        bool exists = false;
        if (paths[i].path[0])
            MGS_TRY(mgs_output_check(paths[i].path, paths[i].role, &exists, error));
        if (exists)
            return mgs_error_set(error, MGS_INVALID, "'%s' exists already; --force overwrites it",
                                 paths[i].path);
    }
    return mgs_files_check_distinct(paths, MGS_COUNT(paths), FILES, error);
}

static mgs_code fill(const mgs_job_options *job, const mgs_shape *shape, mgs_output outputs[FILES],
                     mgs_bytes *memory, mgs_error *error) {
    const mgs_problem *problem = &shape->problem;
    const mgs_generator generator = mgs_job_generator(job);
    const mgs_cpu_kernel kernel = mgs_cpu_choose_best(problem);
    const int64_t chunk = mgs_max(CHUNK_BYTES / mgs_problem_input_bytes(problem), 1);
    const mgs_chunk_layout at = mgs_engine_layout(problem, chunk);
    MGS_TRY(mgs_pages_allocate(at.worst, "a chunk", memory, error));
    char *const arrays[FILES] = {memory->data, (char *)memory->data + at.start[MGS_B]};

    for (int64_t first = 0; first < shape->systems; first += chunk) {
        const mgs_range range = {first, mgs_min(chunk, shape->systems - first)};
        kernel.generate(&generator, problem, range.first, range.count, arrays[MATRICES], arrays[RHS]);
        for (int i = 0; i < FILES; i++)
            MGS_TRY(mgs_output_write(&outputs[i], range, arrays[i], error));
        MGS_TRY(mgs_signals_check(error));
    }
    for (int i = 0; i < FILES; i++)
        MGS_TRY(mgs_output_flush(&outputs[i], error));
    return mgs_output_publish(outputs, FILES, error);
}

static mgs_code write_files(const mgs_invocation *invocation, mgs_output outputs[FILES], mgs_bytes *memory,
                            mgs_error *error) {
    const mgs_job_options *job = &invocation->config.job;
    mgs_shape shape;
    MGS_TRY(mgs_config_check(&invocation->config, MGS_PURPOSE_GENERATE, error));
    MGS_TRY(mgs_job_generated_shape(job, &shape, error));
    MGS_TRY(check_paths(job, invocation->arguments, error));
    const char *const paths[FILES] = {job->matrices, job->rhs};
    MGS_TRY(mgs_lock_wait_for_partial_files(paths, FILES, &invocation->console, &(mgs_stop_check){0}, error));
    if (job->rhs[0])
        MGS_TRY(mgs_output_create(&outputs[RHS], job->rhs, &shape, MGS_B, error));
    MGS_TRY(mgs_output_create(&outputs[MATRICES], job->matrices, &shape, MGS_A, error));
    if (!invocation->arguments->dry_run)
        MGS_TRY(fill(job, &shape, outputs, memory, error));
    mgs_console_print(&invocation->console, 1, "%s %" PRId64 " %s system%s with n = %d to '%s%s%s'",
                      invocation->arguments->dry_run ? "would write" : "wrote", shape.systems,
                      mgs_dtype_name(job->dtype), mgs_plural(shape.systems), shape.problem.n, job->matrices,
                      job->rhs[0] ? "' and '" : "", job->rhs);
    return MGS_OK;
}

/* The disk sets the pace, so under a launcher rank 0 does it all. */
static int generate(mgs_invocation *invocation) {
    mgs_comm *comm = invocation->console.comm;
    mgs_output outputs[FILES] = {0};
    mgs_bytes memory = {0};
    mgs_error error;
    mgs_code code = mgs_comm_is_root(comm) ? write_files(invocation, outputs, &memory, &error) : MGS_OK;
    mgs_pages_release(&memory);
    for (int i = 0; i < FILES; i++)
        mgs_output_close(&outputs[i]);
    return mgs_comm_agree(comm, code, &error) == MGS_OK ? MGS_OK : mgs_launch_fail(invocation, &error);
}

const mgs_command mgs_command_generate = {
    .usage =
        "Usage: mgsolve generate --n N --batch COUNT -A FILE -b FILE [--force] [-c FILE] [--KEY VALUE]...\n"
        "\n"
        "Writes the problem that n, batch, nrhs, dtype, generator, cond and seed describe to the\n"
        "arrays `matrices` and `rhs`, or `matrices` alone for an operation that takes no rhs.\n"
        "Each is a .npy file or FILE.h5:NAME. Those that exist are overwritten only with --force.\n",
    .run = generate,
};
