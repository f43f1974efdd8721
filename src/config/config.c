#include "config/config.h"

#include "config/value.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

void mgs_config_defaults(mgs_config *config) {
    memset(config, 0, sizeof *config);
    mgs_error unused; /* the tests hold every default to its own rules */
    for (int i = 0; i < mgs_option_count; i++)
        mgs_value_set(&mgs_option_table[i], mgs_option_table[i].initial, config, &unused);
}

mgs_code mgs_config_set(mgs_config *config, const char *key, const char *value, mgs_error *error) {
    const mgs_option *option = NULL;
    MGS_TRY(mgs_option_require(key, &option, error));
    return mgs_value_set(option, value, config, error);
}

mgs_code mgs_config_apply_environment(mgs_config *config, mgs_error *error) {
    for (int i = 0; i < mgs_option_count; i++) {
        char name[MGS_PHRASE_BYTES];
        snprintf(name, sizeof name, "MGSOLVE_%s", mgs_option_table[i].key);
        for (char *letter = name; *letter; letter++)
            if (*letter >= 'a' && *letter <= 'z')
                *letter += 'A' - 'a';
        const char *value = getenv(name);
        if (value && *value && mgs_value_set(&mgs_option_table[i], value, config, error) != MGS_OK)
            return mgs_error_prefix(error, "%s in the environment", name);
    }
    return MGS_OK;
}

const char *mgs_config_differing_job_key(const mgs_config *one, const mgs_config *other) {
    for (const mgs_option *option = mgs_option_table; option < mgs_option_table + mgs_option_count;
         option++) {
        const char *first = (const char *)one + option->offset,
                   *second = (const char *)other + option->offset;
        if (mgs_option_describes_job(option) &&
            (option->type == MGS_OPTION_PATH ? strcmp(first, second) : memcmp(first, second, option->size)) !=
                0)
            return option->key;
    }
    return NULL;
}

mgs_problem mgs_job_problem(const mgs_job_options *job) {
    const bool batch_last = job->batch_axis == MGS_AXIS_AUTO ? job->hdf5_order == MGS_HDF5_ORDER_FORTRAN
                                                             : job->batch_axis == MGS_AXIS_LAST;
    return (mgs_problem){.dtype = job->dtype,
                         .layout = batch_last ? MGS_COLUMN_MAJOR : MGS_ROW_MAJOR,
                         .n = (int32_t)job->n,
                         .nrhs = mgs_operation_takes_rhs(job->operation) ? job->nrhs : 0,
                         .operation = job->operation,
                         .refine = (int32_t)job->refine,
                         .triangle = job->triangle,
                         .m = mgs_operation_has_m(job->operation) ? (int32_t)job->m : 0,
                         .damp = job->damp};
}

mgs_code mgs_check_tall_shape(int64_t m, int64_t n, bool is_damped, mgs_error *error) {
    if (m < 1 || m > MGS_MAX_M || n < 1 || n > MGS_MAX_FITTED)
        return mgs_error_set(
            error, MGS_INVALID,
            "least squares takes m from 1 to %d rows and n from 1 to %d columns, not m = %" PRId64
            " and n = %" PRId64,
            MGS_MAX_M, MGS_MAX_FITTED, m, n);
    if (m < n && !is_damped)
        return mgs_error_set(error, MGS_INVALID,
                             "%" PRId64 " rows cannot decide %" PRId64
                             " unknowns: give a damp above 0, which picks a small solution, or transpose the "
                             "matrices if their rows are the unknowns",
                             m, n);
    return MGS_OK;
}

static mgs_code check_least_squares(const mgs_job_options *job, mgs_error *error) {
    if (!mgs_operation_has_m(job->operation))
        return job->m == MGS_UNSET && job->damp == 0
                   ? MGS_OK
                   : mgs_error_set(error, MGS_INVALID, "%s is for operation \"least_squares\" alone",
                                   job->damp == 0 ? "m" : "damp");
    if (job->n == MGS_UNSET)
        return job->m == MGS_UNSET ? MGS_OK
                                   : mgs_error_set(error, MGS_INVALID,
                                                   "m asks for generated input, which needs n and batch too; "
                                                   "files have their own sizes");
    if (job->m == MGS_UNSET)
        return mgs_error_set(error, MGS_INVALID,
                             "m is not given: generated least-squares problems need their number of rows");
    if (job->generator == MGS_GENERATOR_CONDITIONED)
        return mgs_error_set(
            error, MGS_INVALID,
            "generator \"conditioned\" makes only square systems: choose another for least squares");
    return mgs_check_tall_shape(job->m, job->n, job->damp > 0, error);
}

static mgs_code check_generate(const mgs_job_options *job, mgs_error *error) {
    const char *missing = job->n == MGS_UNSET                                       ? "n"
                          : job->batch == MGS_UNSET                                 ? "batch"
                          : !job->matrices[0]                                       ? "matrices"
                          : !job->rhs[0] && mgs_operation_takes_rhs(job->operation) ? "rhs"
                                                                                    : NULL;
    if (missing)
        return mgs_error_set(
            error, MGS_INVALID,
            "%s is not given: generate needs n and batch, and the files to write as matrices "
            "(-A) and, for a solve, rhs (-b)",
            missing);
    return MGS_OK;
}

static mgs_code check_operation(const mgs_job_options *job, mgs_error *error) {
    const char *name = mgs_operation_name(job->operation);
    if (job->rhs[0] && !mgs_operation_takes_rhs(job->operation))
        return mgs_error_set(
            error, MGS_INVALID,
            "operation \"%s\" takes matrices (-A) alone: remove rhs (-b), or use operation \"solve\"", name);
    if (job->refine > 0 && !mgs_operation_has_residual(job->operation))
        return mgs_error_set(error, MGS_INVALID,
                             "operation \"%s\" has no residual to refine with: set refine to 0", name);
    if (job->triangle != MGS_LOWER && mgs_operation_row_of(job->operation)->factorization != MGS_CHOLESKY)
        return mgs_error_set(
            error, MGS_INVALID,
            "operation \"%s\" reads whole matrices: remove triangle, or use operation \"cholesky_solve\"",
            name);
    return check_least_squares(job, error);
}

static mgs_code check_local(const mgs_job_options *job, mgs_purpose purpose, mgs_error *error) {
    if (purpose == MGS_PURPOSE_GENERATE)
        return mgs_error_set(
            error, MGS_INVALID,
            "generate writes one batch, so distribution cannot be \"local\": run it once for "
            "each rank's files");
    if (!job->matrices[0])
        return mgs_error_set(
            error, MGS_INVALID,
            "distribution \"local\" needs each rank's own files: give matrices (-A) a name such "
            "as 'A." MGS_RANK_MARK ".npy'");
    const char *const keys[] = {"solution", "status"}, *const paths[] = {job->solution, job->status};
    for (int i = 0; i < MGS_COUNT(paths); i++)
        if (paths[i][0] && !strstr(paths[i], MGS_RANK_MARK))
            return mgs_error_set(
                error, MGS_INVALID,
                "under distribution \"local\" each rank writes a file of its own, so %s '%s' "
                "must have " MGS_RANK_MARK " in its name",
                keys[i], paths[i]);
    return MGS_OK;
}

mgs_code mgs_config_check(const mgs_config *config, mgs_purpose purpose, mgs_error *error) {
    const mgs_job_options *job = &config->job;
    MGS_TRY(check_operation(job, error));
    if (job->distribution == MGS_DISTRIBUTION_LOCAL)
        MGS_TRY(check_local(job, purpose, error));
    if (purpose == MGS_PURPOSE_GENERATE)
        return check_generate(job, error);
    bool matrices = job->matrices[0], rhs = job->rhs[0];
    bool n = job->n != MGS_UNSET, batch = job->batch != MGS_UNSET;
    if ((matrices || rhs) && (n || batch))
        return mgs_error_set(
            error, MGS_INVALID,
            "%s asks for generated input, but %s names a file, which has its own sizes: remove "
            "one of them, or override with --n auto --batch auto",
            n ? "n" : "batch", matrices ? "matrices" : "rhs");
    const bool takes_rhs = mgs_operation_takes_rhs(job->operation);
    if (takes_rhs && matrices != rhs)
        return mgs_error_set(error, MGS_INVALID,
                             "%s is not given: a solve needs both matrices (-A) and rhs (-b)",
                             matrices ? "rhs" : "matrices");
    if (n != batch)
        return mgs_error_set(error, MGS_INVALID, "%s is not given: generated input needs both n and batch",
                             n ? "batch" : "n");
    if (!matrices && !n)
        return mgs_error_set(error, MGS_INVALID,
                             "there is no input: give the %s, or --n and --batch "
                             "for generated systems, or a configuration file (-c)",
                             takes_rhs ? "files matrices (-A) and rhs (-b)" : "file matrices (-A)");
    return MGS_OK;
}
