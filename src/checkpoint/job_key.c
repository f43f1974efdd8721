#include "checkpoint/job_key.h"

#include "base/hash.h"

#include <string.h>

/* The shape decides the outputs' headers. The content is for the receipts to vouch for. */
static uint64_t field_of_file(const mgs_array *array) {
    const mgs_npy_shape *shape = &array->npy.shape;
    return array->open ? mgs_hash(0, shape->extent, shape->axes * (int64_t)sizeof *shape->extent) : 0;
}

/* The journal's own name stands for the first output's. Folders are left out, since they may be moved. */
static uint64_t field_of_outputs(const mgs_job_options *options) {
    const uint64_t choice = (options->solution[0] ? 1 : 0) + (options->status[0] ? 2 : 0);
    if (!options->solution[0] || !options->status[0])
        return choice;
    const char *slash = strrchr(options->status, '/'), *name = slash ? slash + 1 : options->status;
    return mgs_hash(choice, name, (int64_t)strlen(name));
}

void mgs_job_key_gather(const mgs_checkpoint_job *job, uint64_t job_key[MGS_JOB_KEY_FIELDS]) {
    const mgs_job_options *options = job->options;
    const mgs_problem *problem = &job->shape->problem;
    memset(job_key, 0, MGS_JOB_KEY_FIELDS * sizeof *job_key);
    job_key[MGS_JOB_KEY_ARITHMETIC] = MGS_ARITHMETIC_VERSION;
    job_key[MGS_JOB_KEY_OPERATION] = problem->operation | (uint64_t)problem->triangle << 32;
    job_key[MGS_JOB_KEY_DTYPE] = problem->dtype;
    job_key[MGS_JOB_KEY_LAYOUT] = problem->layout;
    job_key[MGS_JOB_KEY_N] = (uint64_t)problem->n | (uint64_t)problem->m << 32;
    job_key[MGS_JOB_KEY_NRHS] = (uint64_t)problem->nrhs;
    job_key[MGS_JOB_KEY_SYSTEMS] = (uint64_t)job->shape->systems;
    job_key[MGS_JOB_KEY_VERIFY] = options->verify;
    memcpy(&job_key[MGS_JOB_KEY_TOLERANCE], &options->tolerance, sizeof *job_key);
    job_key[MGS_JOB_KEY_REFINE] = (uint64_t)problem->refine;
    if (problem->damp > 0) /* least squares has no refinement */
        memcpy(&job_key[MGS_JOB_KEY_REFINE], &problem->damp, sizeof *job_key);
    job_key[MGS_JOB_KEY_OUTPUTS] = field_of_outputs(options);
    if (job->input) {
        job_key[MGS_JOB_KEY_MATRICES] = field_of_file(&job->input->a);
        job_key[MGS_JOB_KEY_RHS] = field_of_file(&job->input->b);
    } else {
        job_key[MGS_JOB_KEY_GENERATOR] = options->generator;
        job_key[MGS_JOB_KEY_SEED] = (uint64_t)options->seed;
        memcpy(&job_key[MGS_JOB_KEY_COND], &options->cond, sizeof *job_key);
    }
}

static bool agrees(const mgs_journal *found, int field, uint64_t now) {
    if (field == MGS_JOB_KEY_ARITHMETIC)
        return found->opening.job_key[field] <= now;
    /* Format 1 knew files by samples. None of its work is used, so they need not be compared. */
    if (found->format == 1 && (field == MGS_JOB_KEY_MATRICES || field == MGS_JOB_KEY_RHS))
        return true;
    return found->opening.job_key[field] == now;
}

mgs_code mgs_job_key_check(const mgs_checkpoint_job *job, const mgs_journal *found, const char *path,
                           mgs_error *error) {
    static const char *const names[MGS_JOB_KEY_FIELDS] = {
        [MGS_JOB_KEY_ARITHMETIC] = "the version of the arithmetic",
        [MGS_JOB_KEY_OPERATION] = "operation or triangle",
        [MGS_JOB_KEY_MATRICES] = "matrices",
        [MGS_JOB_KEY_RHS] = "rhs",
        [MGS_JOB_KEY_DTYPE] = "dtype",
        [MGS_JOB_KEY_LAYOUT] = "batch_axis",
        [MGS_JOB_KEY_N] = "n or m",
        [MGS_JOB_KEY_NRHS] = "nrhs",
        [MGS_JOB_KEY_SYSTEMS] = "batch",
        [MGS_JOB_KEY_GENERATOR] = "generator",
        [MGS_JOB_KEY_SEED] = "seed",
        [MGS_JOB_KEY_COND] = "cond",
        [MGS_JOB_KEY_VERIFY] = "verify",
        [MGS_JOB_KEY_TOLERANCE] = "tolerance",
        [MGS_JOB_KEY_REFINE] = "refine or damp",
        [MGS_JOB_KEY_OUTPUTS] = "the choice of solution and status"};
    const char *const files[MGS_JOB_KEY_FIELDS] = {
        [MGS_JOB_KEY_MATRICES] = job->options->matrices, [MGS_JOB_KEY_RHS] = job->options->rhs};
    uint64_t job_key[MGS_JOB_KEY_FIELDS];
    mgs_job_key_gather(job, job_key);
    for (int i = 0; i < MGS_JOB_KEY_FIELDS; i++) {
        if (agrees(found, i, job_key[i]))
            continue;
        if (files[i] && files[i][0])
            return mgs_job_key_refuse_input(files[i], path, error);
        return mgs_error_set(error, MGS_INVALID,
                             "%s has changed since the checkpoint of '%s' was taken; " MGS_CHECKPOINT_CURE,
                             names[i], path);
    }
    return MGS_OK;
}

mgs_code mgs_job_key_refuse_input(const char *input, const char *path, mgs_error *error) {
    return mgs_error_set(
        error, MGS_INVALID,
        "the input '%s' has changed since the checkpoint of '%s' was taken; " MGS_CHECKPOINT_CURE, input,
        path);
}
