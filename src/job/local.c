/* Distribution "local": each rank has files of its own. */
#include "io/hdf5_output.h"
#include "job/files.h"
#include "job/job.h"
#include "kernels/problem_key.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

mgs_code mgs_job_check_queueable(const mgs_job_options *options, mgs_error *error) {
    return options->distribution == MGS_DISTRIBUTION_LOCAL
               ? mgs_error_set(
                     error, MGS_INVALID,
                     "the service cannot take distribution \"local\", since it must see a job's input "
                     "when the job is submitted; launch this job by itself")
               : MGS_OK;
}

static mgs_code put_rank(const char *pattern, int rank, char path[MGS_PATH_BYTES], mgs_error *error) {
    int length = 0;
    const char *rest = pattern;
    for (const char *mark; length < MGS_PATH_BYTES && (mark = strstr(rest, MGS_RANK_MARK));
         rest = mark + strlen(MGS_RANK_MARK))
        length += snprintf(path + length, (size_t)(MGS_PATH_BYTES - length), "%.*s%d", (int)(mark - rest),
                           rest, rank);
    if (strstr(pattern, "{rank:"))
        return mgs_error_set(error, MGS_INVALID,
                             "in '%s', only " MGS_RANK_MARK
                             " can stand for the rank, which is written without "
                             "leading zeros; rename the files, or link to them by such names",
                             pattern);
    if (length + strlen(rest) >= MGS_PATH_BYTES)
        return mgs_error_set(error, MGS_INVALID, "'%s' is too long a path", pattern);
    memcpy(path + length, rest, strlen(rest) + 1);
    return MGS_OK;
}

static mgs_code options_of_rank(const mgs_job_options *job, int rank, mgs_job_options *own,
                                mgs_error *error) {
    *own = *job;
    MGS_TRY(put_rank(job->matrices, rank, own->matrices, error));
    MGS_TRY(put_rank(job->rhs, rank, own->rhs, error));
    MGS_TRY(put_rank(job->solution, rank, own->solution, error));
    MGS_TRY(put_rank(job->status, rank, own->status, error));
    MGS_TRY(put_rank(job->report, MGS_ROOT, own->report, error));
    return put_rank(job->trace, MGS_ROOT, own->trace, error);
}

static const char *describe(const mgs_problem *problem, char text[96]) {
    const mgs_block a = mgs_block_of(problem, MGS_A);
    snprintf(text, 96, "%" PRId64 " x %" PRId64 " in %s with nrhs = %" PRId64, a.rows, a.columns,
             mgs_dtype_name(problem->dtype), problem->nrhs);
    return text;
}

/* Collective. One kernel and one report serve all ranks. */
static mgs_code check_same_problem(const mgs_files *files, mgs_comm *comm, mgs_error *error) {
    mgs_problem roots = files->shape.problem;
    comm->ops->broadcast(comm, &roots, sizeof roots, MGS_ROOT);
    char own[96], others[96];
    return mgs_problem_equal(&files->shape.problem, &roots)
               ? MGS_OK
               : mgs_error_set(
                     error, MGS_INVALID,
                     "the systems of '%s' are %s, but rank 0's are %s; the ranks' files may differ only in "
                     "their number of systems",
                     files->options->matrices, describe(&files->shape.problem, own),
                     describe(&roots, others));
}

/* Where the ranks' arrays share a file, its existence says nothing. */
static bool names_an_input(const char *path, const char *own) {
    const mgs_array_path place = mgs_array_path_of_input(path);
    mgs_error ignored;
    bool exists;
    if (strcmp(place.file, mgs_array_path_of_input(own).file) != 0)
        return access(place.file, F_OK) == 0;
    return mgs_hdf5_output_check(&place, &exists, &ignored) == MGS_OK && exists;
}

static void note_file_left_over(const mgs_files *files, const mgs_comm *comm, const char *pattern) {
    char next[MGS_PATH_BYTES];
    mgs_error ignored;
    if (comm->rank == comm->size - 1 && strstr(pattern, MGS_RANK_MARK) &&
        put_rank(pattern, comm->size, next, &ignored) == MGS_OK &&
        names_an_input(next, files->options->matrices))
        mgs_log_note(&files->console->log, "'%s' is not solved, since the job has only %d rank%s", next,
                     comm->size, mgs_plural(comm->size));
}

mgs_code mgs_local_open_input(mgs_files *files, mgs_comm *comm, const mgs_job_options *job,
                              mgs_job_options *own, const char *config_path, mgs_error *error) {
    mgs_comm alone = mgs_comm_alone(comm);
    mgs_code code = options_of_rank(job, comm->rank, own, error);
    if (code == MGS_OK)
        code = mgs_files_open_input(files, &alone, own, config_path, error);
    MGS_TRY(mgs_comm_agree(comm, code, error));
    /* Only rank 0 writes these, but every rank has checked them against its own files. */
    if (!mgs_comm_is_root(comm))
        own->report[0] = own->trace[0] = '\0';
    note_file_left_over(files, comm, job->matrices);
    return mgs_comm_agree(comm, check_same_problem(files, comm, error), error);
}
