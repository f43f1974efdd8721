#include "job/files.h"

#include "checkpoint/job_key.h"
#include "io/hdf5_output.h"
#include "job/lock_wait.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

mgs_code mgs_job_open_input(const mgs_job_options *job, const char *matrices, const char *rhs,
                            mgs_input *input, mgs_error *error) {
    const mgs_problem wanted = mgs_job_problem(job);
    const mgs_axis_rules rules = {job->batch_axis == MGS_AXIS_AUTO,
                                  job->hdf5_order == MGS_HDF5_ORDER_FORTRAN};
    return mgs_input_open(input, matrices, rhs, &wanted, rules, error);
}

mgs_code mgs_job_generated_shape(const mgs_job_options *job, mgs_shape *shape, mgs_error *error) {
    const mgs_problem problem = mgs_job_problem(job);
    MGS_TRY(mgs_shape_of_problem(&problem, job->batch, shape, error));
    shape->reversed_in_hdf5 = job->hdf5_order == MGS_HDF5_ORDER_FORTRAN;
    return MGS_OK;
}

static bool is_given(const char *path) {
    return path && path[0];
}

static bool is_same_file(const char *first, const char *second) {
    struct stat one, other;
    if (stat(first, &one) == 0 && stat(second, &other) == 0)
        return one.st_dev == other.st_dev && one.st_ino == other.st_ino;
    char names[2][MGS_PATH_BYTES];
    mgs_error ignored; /* a path that cannot be resolved is refused when it is opened */
    return mgs_file_resolve(first, names[0], &ignored) == MGS_OK &&
           mgs_file_resolve(second, names[1], &ignored) == MGS_OK && strcmp(names[0], names[1]) == 0;
}

static mgs_code check_not_reserved(const mgs_named_path *named, bool written, mgs_error *error) {
    const char *const suffixes[] = {MGS_PARTIAL_FILE_SUFFIX, MGS_JOURNAL_SUFFIX};
    const size_t length = strlen(named->path);
    for (int i = 0; i < MGS_COUNT(suffixes); i++)
        if (length >= strlen(suffixes[i]) &&
            strcmp(named->path + length - strlen(suffixes[i]), suffixes[i]) == 0)
            return mgs_error_set(
                error, MGS_INVALID,
                "%s '%s' is named like a job's unfinished file, and could be removed as one; rename it",
                named->key, named->path);
    if (written && !named->is_array && mgs_array_path_of_output(named->path).name[0])
        return mgs_error_set(error, MGS_INVALID,
                             "%s '%s' is text, and cannot be an array of a file; name a file of its own",
                             named->key, named->path);
    const char *dot = strrchr(named->path, '.');
    if (written && named->is_array && mgs_array_path_of_input(named->path).name[0] &&
        !mgs_array_path_of_output(named->path).name[0] && !(dot && strcmp(dot, ".npy") == 0))
        return mgs_error_set(
            error, MGS_INVALID,
            "%s '%s' names an array, which only a file whose name ends in .h5, .hdf5 or .hdf can "
            "take; name such a file, or a .npy file",
            named->key, named->path);
    if (written && (is_same_file(named->path, "/dev/stdout") || is_same_file(named->path, "/dev/stderr")))
        return mgs_error_set(error, MGS_INVALID,
                             "%s '%s' is where the log goes, and would replace it; name a file of its own",
                             named->key, named->path);
    return MGS_OK;
}

static mgs_array_path place_of(const mgs_named_path *named, bool written) {
    if (!written)
        return mgs_array_path_of_input(named->path);
    return named->is_array ? mgs_output_place(named->path, named->role)
                           : mgs_array_path_of_output(named->path);
}

/* Whether the name is the other, or lies in a group of that name. */
static bool is_within(const char *name, const char *other) {
    const size_t length = strlen(other);
    return strncmp(name, other, length) == 0 && (!name[length] || name[length] == '/');
}

/* Only different arrays of an HDF5 file can share it. */
static mgs_code check_apart(const mgs_named_path *output, const mgs_named_path *other, bool other_is_written,
                            mgs_error *error) {
    const mgs_array_path one = place_of(output, true), two = place_of(other, other_is_written);
    if (!is_same_file(one.file, two.file))
        return MGS_OK;
    if (one.name[0] && other->is_array && !two.name[0] && !other_is_written)
        return mgs_error_set(
            error, MGS_INVALID,
            "%s '%s' would add an array to the file of %s '%s'; name that one too, as FILE:NAME", output->key,
            output->path, other->key, other->path);
    const bool are_arrays = one.name[0] && two.name[0];
    if (are_arrays && !is_within(one.name, two.name) && !is_within(two.name, one.name) &&
        !mgs_hdf5_is_one_array(one.file, one.name, two.name))
        return MGS_OK;
    return mgs_error_set(error, MGS_INVALID,
                         "%s '%s' is the same %s as %s '%s' and would overwrite it; give it another name",
                         output->key, output->path, are_arrays ? "array" : "file", other->key, other->path);
}

mgs_code mgs_files_check_distinct(const mgs_named_path *paths, int count, int written, mgs_error *error) {
    for (int i = 0; i < count; i++)
        if (is_given(paths[i].path))
            MGS_TRY(check_not_reserved(&paths[i], i < written, error));
    for (int i = 0; i < written; i++)
        for (int j = i + 1; j < count; j++)
            if (is_given(paths[i].path) && is_given(paths[j].path))
                MGS_TRY(check_apart(&paths[i], &paths[j], j < written, error));
    return MGS_OK;
}

/* Many files have an array called x, so that is replaced only if the user has named it. */
static mgs_code check_default_name(const mgs_named_path *output, mgs_error *error) {
    const mgs_array_path place = place_of(output, true);
    if (!place.name[0] || mgs_array_path_of_output(output->path).name[0] ||
        !mgs_hdf5_output_is_among_others(&place))
        return MGS_OK;
    return mgs_error_set(error, MGS_INVALID,
                         "%s '%s' would replace the array '%s' of that file; to do so write '%s:%s', or give "
                         "another name after the colon",
                         output->key, output->path, place.name, place.file, place.name);
}

mgs_code mgs_files_check_names(const mgs_job_options *job, const char *config_path, mgs_error *error) {
    const mgs_named_path paths[] = {{"solution", job->solution, true, MGS_X},
                                    {"status", job->status, true, MGS_STATUS},
                                    {"report", job->report},
                                    {"trace", job->trace},
                                    {"matrices", job->matrices, true},
                                    {"rhs", job->rhs, true},
                                    {"the configuration", config_path}};
    MGS_TRY(mgs_files_check_distinct(paths, MGS_COUNT(paths), 4, error));
    MGS_TRY(check_default_name(&paths[0], error));
    return check_default_name(&paths[1], error);
}

static mgs_code open_input_on_root(mgs_files *files, const mgs_job_options *job, const char *config_path,
                                   mgs_error *error) {
    if (mgs_job_is_generated(job)) {
        MGS_TRY(mgs_job_generated_shape(job, &files->shape, error));
    } else {
        MGS_TRY(mgs_job_open_input(job, job->matrices, job->rhs, &files->input, error));
        files->shape = files->input.shape;
    }
    return mgs_files_check_names(job, config_path, error);
}

mgs_code mgs_files_open_input(mgs_files *files, mgs_comm *comm, const mgs_job_options *job,
                              const char *config_path, mgs_error *error) {
    MGS_TRY(mgs_comm_agree(
        comm, mgs_comm_is_root(comm) ? open_input_on_root(files, job, config_path, error) : MGS_OK, error));
    comm->ops->broadcast(comm, &files->shape, sizeof files->shape, MGS_ROOT);
    return MGS_OK;
}

static mgs_code claim_text(mgs_partial_file *file, const char *path, mgs_error *error) {
    if (!path[0])
        return MGS_OK;
    MGS_TRY(mgs_partial_file_claim(file, path, MGS_PARTIAL_FILE_SUFFIX, error));
    return mgs_partial_file_renew(file, error);
}

static void note_surprises(const mgs_files *files, const mgs_job_options *job, const mgs_log *log) {
    const mgs_problem *problem = &files->shape.problem;
    const mgs_array *slow = mgs_input_interleaved(&files->input);
    if (slow && slow->place.name[0])
        mgs_log_note(log,
                     "'%s' interleaves its systems, which is slower to read than if each lay in one piece",
                     slow->path);
    else if (slow)
        mgs_log_note(
            log, "'%s' interleaves its systems, which is slower to read; saved with numpy.%s it would not be",
            slow->path, problem->layout == MGS_ROW_MAJOR ? "ascontiguousarray" : "asfortranarray");
    mgs_config defaults;
    mgs_config_defaults(&defaults);
    if ((job->dtype != defaults.job.dtype && job->dtype != problem->dtype) ||
        (job->nrhs != defaults.job.nrhs && job->nrhs != problem->nrhs))
        mgs_log_note(log, "dtype and nrhs describe only generated input; the files decide here");
}

mgs_code mgs_files_unpack_input(const mgs_files *files, mgs_error *error) {
    for (int i = 0; i < MGS_INPUTS; i++) {
        const mgs_array *array = mgs_input_array(&files->input, i);
        if (mgs_unpack_is_needed(array))
            mgs_log_note(&files->console->log,
                         "'%s' cannot be read in parts, so it is first unpacked into %.3g MB in '%s'",
                         array->path, 1e-6 * (double)mgs_npy_bytes(&array->npy), mgs_unpack_folder());
        MGS_TRY(mgs_unpack(array, &files->parallel.stop, error));
    }
    return MGS_OK;
}

static mgs_code claim_partial_files(mgs_files *files, mgs_error *error) {
    const mgs_job_options *job = files->options;
    const mgs_checkpoint_job asked = {job, &files->shape, mgs_job_is_generated(job) ? NULL : &files->input,
                                      files->dry_run, &files->console->log};
    const char *const paths[] = {job->solution, job->status, job->report, job->trace};
    MGS_TRY(mgs_lock_wait_for_partial_files(paths, MGS_COUNT(paths), files->console, &files->parallel.stop,
                                            error));
    MGS_TRY(claim_text(&files->report, job->report, error));
    MGS_TRY(claim_text(&files->trace, job->trace, error));
    MGS_TRY(mgs_checkpoint_open(&files->checkpoint, files->outputs, &asked, error));
    if (asked.input)
        note_surprises(files, job, asked.log);
    mgs_watch_open(&files->watch, &files->input);
    return mgs_files_unpack_input(files, error);
}

/* Collective. Gives rank 0 the name of an input file that the journal's receipts are not true of, or null. */
static mgs_code audit_input(mgs_files *files, mgs_comm *comm, const char **changed, mgs_error *error) {
    mgs_input_forget(&files->input);
    const mgs_audit audit = {&files->shape, &files->input, NULL, files->all_read && !files->has_copies,
                             &files->parallel};
    mgs_mismatch mismatch = {0};
    const mgs_code code = mgs_audit_receipts(&audit, comm, &files->checkpoint.receipts, &mismatch, error);
    *changed = mismatch.ranges.count == 0
                   ? NULL
                   : mgs_input_array(&files->input, !mismatch.in_array[MGS_HASHED_A])->path;
    mgs_ranges_free(&mismatch.ranges);
    return code;
}

/* Collective. */
static mgs_code check_resumed_input(mgs_files *files, mgs_comm *comm, mgs_error *error) {
    mgs_checkpoint *checkpoint = &files->checkpoint;
    if (files->has_copies) /* rank 0's file then proves nothing of what the others read */
        checkpoint->input_proof = 0;
    if (mgs_job_is_generated(files->options) ||
        comm->ops->minimum(comm, checkpoint->saved == 0 || checkpoint->input_is_proven))
        return MGS_OK;
    const char *changed = NULL;
    MGS_TRY(audit_input(files, comm, &changed, error));
    return mgs_comm_agree(
        comm, changed ? mgs_job_key_refuse_input(changed, checkpoint->journal.path, error) : MGS_OK, error);
}

static mgs_code write_partial_headers(mgs_files *files, int nodes, mgs_error *error) {
    MGS_TRY(mgs_checkpoint_continue(&files->checkpoint, error));
    for (int i = 0; i < MGS_OUTPUTS && nodes > 1; i++) /* other hosts see the headers only then */
        MGS_TRY(mgs_output_flush(&files->outputs[i], error));
    return MGS_OK;
}

/* Collective. */
static mgs_code find_damage(mgs_files *files, mgs_comm *comm, mgs_error *error) {
    const mgs_audit audit = {&files->shape, NULL, files->outputs, files->all_write, &files->parallel};
    mgs_mismatch mismatch = {0};
    const mgs_code code = mgs_audit_receipts(&audit, comm, &files->checkpoint.receipts, &mismatch, error);
    files->damaged = mismatch.ranges;
    if (files->damaged.count > 0)
        mgs_log_note(&files->console->log, "'%s' is damaged, so %" PRId64 " of its systems are solved again",
                     files->outputs[mismatch.in_array[MGS_HASHED_X] ? MGS_OUTPUT_SOLUTION : MGS_OUTPUT_STATUS]
                         .partial_file.temporary,
                     files->damaged.systems);
    return code;
}

mgs_code mgs_files_open_output(mgs_files *files, mgs_comm *comm, mgs_error *error) {
    const bool root = mgs_comm_is_root(comm);
    MGS_TRY(mgs_comm_agree(comm, root ? claim_partial_files(files, error) : MGS_OK, error));
    MGS_TRY(mgs_sharing_open_input(files, comm, error));
    MGS_TRY(check_resumed_input(files, comm, error));
    MGS_TRY(mgs_comm_agree(comm, root ? write_partial_headers(files, comm->nodes, error) : MGS_OK, error));
    MGS_TRY(mgs_sharing_join_outputs(files, comm, error));
    return find_damage(files, comm, error);
}

/* x and status show life by being written. On NFS, setting their times would flush them. */
void mgs_files_show_life(mgs_files *files) {
    enum { PARTIAL_FILES = 3 };
    const mgs_partial_file *const held[PARTIAL_FILES] = {&files->checkpoint.journal, &files->report,
                                                         &files->trace};
    int fds[PARTIAL_FILES], count = 0;
    for (int i = 0; i < PARTIAL_FILES; i++)
        if (held[i]->open)
            fds[count++] = held[i]->fd;
    mgs_lock_show_life(fds, count, &files->life_shown_at);
}

mgs_source mgs_files_source(const mgs_files *files, const mgs_job_options *job) {
    if (mgs_job_is_generated(job))
        return (mgs_source){.kind = MGS_SOURCE_GENERATOR, .generator = mgs_job_generator(job)};
    return mgs_input_source(&files->input);
}

/* The file that now has the array's name, or zeros. */
static mgs_file_mark mark_by_name(const mgs_array *array) {
    struct stat now;
    return stat(array->place.file, &now) == 0 ? mgs_mark_of(&now) : (mgs_file_mark){0};
}

bool mgs_files_input_has_changed(const mgs_files *files) {
    bool changed = files->input_differs;
    for (int i = 0; i < MGS_INPUTS; i++) {
        const mgs_array *array = mgs_input_array(&files->input, i);
        const mgs_file_mark now = mark_by_name(array);
        changed |= array->open && now.inode && mgs_mark_shows_write(&array->mark, &now);
    }
    return changed;
}

mgs_code mgs_files_confirm_input(mgs_files *files, mgs_comm *comm, mgs_error *error) {
    /* Flushing checks this on the leaders only, and another rank may read a copy. */
    if (files->has_copies)
        MGS_TRY(mgs_comm_agree(comm, mgs_input_check_unchanged(&files->input, error), error));
    bool in_doubt = mgs_watch_suspects_writer(&files->watch, &files->input);
    for (int i = 0; i < MGS_INPUTS; i++) {
        const mgs_array *array = mgs_input_array(&files->input, i);
        in_doubt |= array->open && mgs_mark_is_in_doubt(&array->mark, array->fd);
        if (array->open && mgs_comm_is_root(comm) && mark_by_name(array).inode != array->mark.inode)
            mgs_log_note(&files->console->log,
                         "'%s' was replaced or removed during the run; the results are for the file as it "
                         "was at the start",
                         array->path);
    }
    if (comm->ops->minimum(comm, !in_doubt))
        return MGS_OK;
    const char *changed = NULL;
    MGS_TRY(audit_input(files, comm, &changed, error));
    files->input_differs = changed;
    return mgs_comm_agree(
        comm,
        changed ? mgs_error_set(error, MGS_FAILED, "'%s' changed while it was being read", changed) : MGS_OK,
        error);
}

mgs_code mgs_files_flush(mgs_files *files, mgs_error *error) {
    MGS_TRY(mgs_input_check_unchanged(&files->input, error));
    MGS_TRY(mgs_checkpoint_begin(&files->checkpoint, error));
    for (int i = 0; i < MGS_OUTPUTS; i++)
        MGS_TRY(mgs_output_flush(&files->outputs[i], error));
    return MGS_OK;
}

mgs_code mgs_files_publish_arrays(mgs_files *files, mgs_error *error) {
    return mgs_checkpoint_publish(&files->checkpoint, error);
}

mgs_code mgs_files_publish_texts(mgs_files *files, mgs_error *error) {
    if (files->trace.open)
        MGS_TRY(mgs_partial_file_publish(&files->trace, error));
    return files->report.open ? mgs_partial_file_publish(&files->report, error) : MGS_OK;
}

void mgs_files_finish(mgs_files *files) {
    for (int i = 0; i < MGS_OUTPUTS; i++) /* after all renames, so that one write serves a folder */
        if (files->outputs[i].complete)
            mgs_partial_file_flush_name(&files->outputs[i].partial_file);
    mgs_checkpoint_drop(&files->checkpoint);
}

void mgs_files_close(mgs_files *files) {
    mgs_partial_file_discard(&files->report);
    mgs_partial_file_discard(&files->trace);
    mgs_checkpoint_close(&files->checkpoint);
    mgs_watch_close(&files->watch);
    mgs_input_close(&files->input);
    for (int i = 0; i < MGS_OUTPUTS; i++)
        mgs_output_close(&files->outputs[i]);
    mgs_ranges_free(&files->damaged);
}
