/* A job's files as one rank holds them, and the choice between direct access and scatter. */
#ifndef MGS_JOB_FILES_H
#define MGS_JOB_FILES_H

#include "checkpoint/audit.h"
#include "checkpoint/checkpoint.h"
#include "io/watch.h"
#include "job/console.h"
#include "mpi/distribute/node.h"

/* Start zeroed, and close it whatever happened. */
typedef struct mgs_files {
    /* The caller sets these before it opens the output. */
    const mgs_job_options *options;
    const mgs_console *console;
    mgs_parallel parallel; /* for reading files again */
    bool dry_run;
    mgs_node *node; /* becomes null if its ranks do not all reach the same files */

    mgs_shape shape;
    bool reads, writes; /* this rank reaches the input, and the outputs, itself */
    bool all_read, all_write;
    int64_t page_bytes; /* that two nodes must not both write within; 0 if they may */
    bool has_noted_scatter;
    bool has_copies; /* some rank reads a copy of the input */
    mgs_input input; /* closed if it is generated, or if the rank does not read */
    mgs_watch watch; /* on rank 0, and on a rank that reads a copy */
    mgs_output outputs[MGS_OUTPUTS];
    mgs_partial_file report, trace; /* on rank 0, if asked for */
    mgs_checkpoint checkpoint;      /* on rank 0 */
    mgs_ranges damaged; /* on rank 0: systems of the checkpoint that the partial files no longer hold */
    bool input_differs; /* on rank 0: from what was solved */
    double life_shown_at;
} mgs_files;

static inline bool mgs_job_is_generated(const mgs_job_options *job) {
    return !job->matrices[0];
}

static inline mgs_generator mgs_job_generator(const mgs_job_options *job) {
    return (mgs_generator){job->generator, (uint64_t)job->seed, job->cond};
}

mgs_code mgs_job_generated_shape(const mgs_job_options *job, mgs_shape *shape, mgs_error *error);

/* Opens these files as the job's input. Close it whether or not this succeeds. */
mgs_code mgs_job_open_input(const mgs_job_options *job, const char *matrices, const char *rhs,
                            mgs_input *input, mgs_error *error);

/* A key and the path that it was given, which may be empty or null. */
typedef struct mgs_named_path {
    const char *key, *path;
    bool is_array;
    mgs_role role; /* of an array that is written */
} mgs_named_path;

/* Refuses if one of the first `written` paths would overwrite any other. */
mgs_code mgs_files_check_distinct(const mgs_named_path *paths, int count, int written, mgs_error *error);

/* Refuses a job that would overwrite one of its own files. `config_path` may be null. */
mgs_code mgs_files_check_names(const mgs_job_options *job, const char *config_path, mgs_error *error);

/* Collective. Rank 0 opens the input and checks the output's names; all ranks learn the shape. */
mgs_code mgs_files_open_input(mgs_files *files, mgs_comm *comm, const mgs_job_options *job,
                              const char *config_path, mgs_error *error);

/* The same under distribution "local", where each rank opens its own. It fills in `own`: the rank's number
 * stands in the paths, and only rank 0 has a report and a trace. Later steps take mgs_comm_alone. */
mgs_code mgs_local_open_input(mgs_files *files, mgs_comm *comm, const mgs_job_options *job,
                              mgs_job_options *own, const char *config_path, mgs_error *error);

/* Collective. Rank 0 makes the partial files or resumes them, the ranks find out whether all of them can
 * reach the files, and resumed work is held against the input and the partial files. */
mgs_code mgs_files_open_output(mgs_files *files, mgs_comm *comm, mgs_error *error);

/* Unpacks what this rank cannot read by range, and has no copy of yet. */
mgs_code mgs_files_unpack_input(const mgs_files *files, mgs_error *error);

/* On rank 0, often: tells a job that waits for these files that this one is alive. */
void mgs_files_show_life(mgs_files *files);

/* Collective, once all is solved. Where the file system leaves it in doubt whether the input was written to
 * meanwhile, reads it again, and fails if it is not what was solved. */
mgs_code mgs_files_confirm_input(mgs_files *files, mgs_comm *comm, mgs_error *error);

mgs_source mgs_files_source(const mgs_files *files, const mgs_job_options *job);

/* Whether a later run would find another input under these names, be it rewritten or replaced. */
bool mgs_files_input_has_changed(const mgs_files *files);

/* Blocks until what this host wrote of x and status is on the disk, and fails if the input has changed. It
 * may run beside the threads that read and write. */
mgs_code mgs_files_flush(mgs_files *files, mgs_error *error);

/* On rank 0, in this order: give x and status their names, then the trace and the report, and drop the
 * checkpoint. */
mgs_code mgs_files_publish_arrays(mgs_files *files, mgs_error *error);
mgs_code mgs_files_publish_texts(mgs_files *files, mgs_error *error);
void mgs_files_finish(mgs_files *files);

/* Collective. Rank 0 shows the error, and says what is left of the work. */
void mgs_files_show_failure(const mgs_files *files, mgs_comm *comm, const mgs_error *error);

/* Removes whatever was not published, except a checkpoint with finished work. */
void mgs_files_close(mgs_files *files);

/* These let the other ranks open rank 0's files, if they can, and are collective. Under scatter, only rank
 * 0's node tries. Where a rank cannot, they leave a note, or fail if the job insists on direct access. */
/* Comes first. A copy of an input is read in full, as is rank 0's file, to see that they are the same. */
mgs_code mgs_sharing_open_input(mgs_files *files, mgs_comm *comm, mgs_error *error);

/* All ranks learn the outputs' layout, whether or not they can write them. */
mgs_code mgs_sharing_join_outputs(mgs_files *files, mgs_comm *comm, mgs_error *error);

#endif
