#include "app/facts.h"

#include "base/hash.h"

#include <string.h>

/* The shape decides the outputs' headers. The content is for the receipts to vouch for. */
static uint64_t fact_of_file(const mgs_array *array) {
    const mgs_npy_shape *shape = &array->npy.shape;
    return array->open ? mgs_hash(0, shape->extent, shape->axes * (int64_t)sizeof *shape->extent) : 0;
}

/* The journal's own name stands for the first output's. Folders are left out, since they may be moved. */
static uint64_t fact_of_outputs(const mgs_job_options *options) {
    const uint64_t choice = (options->solution[0] ? 1 : 0) + (options->status[0] ? 2 : 0);
    if (!options->solution[0] || !options->status[0])
        return choice;
    const char *slash = strrchr(options->status, '/'), *name = slash ? slash + 1 : options->status;
    return mgs_hash(choice, name, (int64_t)strlen(name));
}

void mgs_facts_gather(const mgs_checkpoint_job *job, uint64_t facts[MGS_FACTS]) {
    const mgs_job_options *options = job->options;
    const mgs_problem *problem = &job->shape->problem;
    memset(facts, 0, MGS_FACTS * sizeof *facts);
    facts[MGS_FACT_ARITHMETIC] = MGS_ARITHMETIC_VERSION;
    facts[MGS_FACT_OPERATION] = problem->operation;
    facts[MGS_FACT_DTYPE] = problem->dtype;
    facts[MGS_FACT_LAYOUT] = problem->layout;
    facts[MGS_FACT_N] = (uint64_t)problem->n;
    facts[MGS_FACT_NRHS] = (uint64_t)problem->nrhs;
    facts[MGS_FACT_SYSTEMS] = (uint64_t)job->shape->systems;
    facts[MGS_FACT_VERIFY] = options->verify;
    memcpy(&facts[MGS_FACT_TOLERANCE], &options->tolerance, sizeof *facts);
    facts[MGS_FACT_REFINE] = (uint64_t)problem->refine;
    facts[MGS_FACT_OUTPUTS] = fact_of_outputs(options);
    if (job->input) {
        facts[MGS_FACT_MATRICES] = fact_of_file(&job->input->a);
        facts[MGS_FACT_RHS] = fact_of_file(&job->input->b);
    } else {
        facts[MGS_FACT_GENERATOR] = options->generator;
        facts[MGS_FACT_SEED] = (uint64_t)options->seed;
        memcpy(&facts[MGS_FACT_COND], &options->cond, sizeof *facts);
    }
}

static bool agrees(const mgs_journal *found, int fact, uint64_t now) {
    if (fact == MGS_FACT_ARITHMETIC)
        return found->opening.facts[fact] <= now;
    /* Format 1 knew files by samples. None of its work is used, so they need not be compared. */
    if (found->format == 1 && (fact == MGS_FACT_MATRICES || fact == MGS_FACT_RHS))
        return true;
    return found->opening.facts[fact] == now;
}

mgs_code mgs_facts_check(const mgs_checkpoint_job *job, const mgs_journal *found, const char *path,
                         mgs_error *error) {
    static const char *const names[MGS_FACTS] = {[MGS_FACT_ARITHMETIC] = "the version of the arithmetic",
                                                 [MGS_FACT_OPERATION] = "operation",
                                                 [MGS_FACT_MATRICES] = "matrices",
                                                 [MGS_FACT_RHS] = "rhs",
                                                 [MGS_FACT_DTYPE] = "dtype",
                                                 [MGS_FACT_LAYOUT] = "batch_axis",
                                                 [MGS_FACT_N] = "n",
                                                 [MGS_FACT_NRHS] = "nrhs",
                                                 [MGS_FACT_SYSTEMS] = "batch",
                                                 [MGS_FACT_GENERATOR] = "generator",
                                                 [MGS_FACT_SEED] = "seed",
                                                 [MGS_FACT_COND] = "cond",
                                                 [MGS_FACT_VERIFY] = "verify",
                                                 [MGS_FACT_TOLERANCE] = "tolerance",
                                                 [MGS_FACT_REFINE] = "refine",
                                                 [MGS_FACT_OUTPUTS] = "the choice of solution and status"};
    const char *const files[MGS_FACTS] = {
        [MGS_FACT_MATRICES] = job->options->matrices, [MGS_FACT_RHS] = job->options->rhs};
    uint64_t facts[MGS_FACTS];
    mgs_facts_gather(job, facts);
    for (int i = 0; i < MGS_FACTS; i++) {
        if (agrees(found, i, facts[i]))
            continue;
        if (files[i] && files[i][0])
            return mgs_facts_refuse_input(files[i], path, error);
        return mgs_error_set(error, MGS_INVALID,
                             "%s has changed since the checkpoint of '%s' was taken; " MGS_CHECKPOINT_CURE,
                             names[i], path);
    }
    return MGS_OK;
}

mgs_code mgs_facts_refuse_input(const char *input, const char *path, mgs_error *error) {
    return mgs_error_set(
        error, MGS_INVALID,
        "the input '%s' has changed since the checkpoint of '%s' was taken; " MGS_CHECKPOINT_CURE, input,
        path);
}
