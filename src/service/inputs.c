#include "service/inputs.h"

#include "base/hash.h"
#include "plan/planner.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* What the spool's folder `outputs` says of a path. */
typedef struct output_note {
    int64_t writer;      /* the last job to have written it or failed to */
    uint64_t mark;       /* of what that job wrote, as mgs_mark_hash gives it; 0 if it wrote nothing */
    uint64_t hash;       /* of that file's content; 0 if it was not read */
    int64_t cancelled;   /* a later job that was to write it, or 0 */
    int64_t last_reader; /* the last job that can have counted on the cancelled one */
} output_note;

typedef struct note_name {
    char text[32];
} note_name;

/* The same for all ways to spell a path. */
static uint64_t hash_path(const char *path) {
    char resolved[MGS_PATH_BYTES];
    mgs_error ignored;
    const mgs_array_path place = mgs_array_path_of_input(path);
    const char *name = mgs_array_path_resolve(&place, resolved, &ignored) == MGS_OK ? resolved : path;
    return mgs_hash(0, name, (int64_t)strlen(name));
}

/* The paths by which a later job may read a job's outputs: an HDF5 array's with and without its name. */
typedef struct output_paths {
    char path[2 * MGS_OUTPUTS][2 * MGS_PATH_BYTES]; /* empty if there is none */
} output_paths;

static output_paths paths_of_outputs(const mgs_job_options *job) {
    output_paths all = {0};
    for (int i = 0; i < MGS_OUTPUTS; i++) {
        const mgs_array_path place =
            mgs_output_place(i == MGS_OUTPUT_SOLUTION ? job->solution : job->status, mgs_output_role(i));
        snprintf(all.path[i], sizeof all.path[i], "%s", place.file);
        if (place.name[0])
            snprintf(all.path[MGS_OUTPUTS + i], sizeof all.path[i], "%s:%s", place.file, place.name);
    }
    return all;
}

#define READER_SUFFIX ".read" /* of an empty file, for a path that a job has named as its input */

static note_name name_of(const char *path, const char *suffix) {
    note_name name;
    snprintf(name.text, sizeof name.text, "%016" PRIx64 "%s", hash_path(path), suffix);
    return name;
}

static output_note load_note(const mgs_spool *spool, const char *path) {
    output_note note = {0};
    MGS_SCOPED_FOLDER(notes);
    mgs_bytes content = {0};
    mgs_error ignored; /* most paths have none */
    if (spool && mgs_folder_open(&notes, &spool->top, "outputs", false, &ignored) == MGS_OK &&
        mgs_folder_load(&notes, name_of(path, "").text, &content, &ignored) == MGS_OK) {
        char *text = content.data;
        note.writer = strtoll(text, &text, 10);
        note.mark = strtoull(text, &text, 16);
        note.hash = strtoull(text, &text, 16);
        note.cancelled = strtoll(text, &text, 10);
        note.last_reader = strtoll(text, &text, 10);
    }
    free(content.data);
    return note;
}

static mgs_code hash_file(const char *path, const mgs_parallel *parallel, mgs_file_mark *mark, uint64_t *hash,
                          mgs_error *error) {
    mgs_array array;
    MGS_TRY(mgs_array_open(&array, path, error));
    *mark = array.mark;
    const mgs_code code = mgs_audit_hash_file(&array, parallel, hash, error);
    mgs_array_close(&array);
    return code;
}

/* Most outputs are no job's input, and are spared the reading. */
static output_note describe_output(const mgs_folder *notes, int64_t id, const char *path,
                                   const mgs_parallel *parallel) {
    struct stat file;
    const mgs_array_path place = mgs_array_path_of_input(path);
    if (stat(place.file, &file) != 0)
        return (output_note){id};
    const mgs_file_mark written = mgs_mark_of(&file);
    mgs_file_mark read;
    uint64_t hash = 0;
    mgs_error ignored; /* the mark must then do */
    if (mgs_folder_has(notes, name_of(path, READER_SUFFIX).text) &&
        hash_file(path, parallel, &read, &hash, &ignored) == MGS_OK)
        return (output_note){id, mgs_mark_hash(&read), hash};
    return (output_note){id, mgs_mark_hash(&written)};
}

/* What earlier jobs made of the path still holds for those that were submitted after the cancel. */
static output_note add_cancel(const mgs_spool *spool, int64_t id, const char *path) {
    output_note note = load_note(spool, path);
    const int64_t last_reader = mgs_spool_cancelled_after(spool, id);
    if (last_reader > note.last_reader) {
        note.cancelled = id;
        note.last_reader = last_reader;
    }
    return note;
}

void mgs_inputs_note_outputs(const mgs_spool *spool, int64_t id, const mgs_job_options *job,
                             mgs_job_phase phase, const mgs_parallel *parallel) {
    const output_paths outputs = paths_of_outputs(job);
    for (int i = 0; i < MGS_COUNT(outputs.path); i++) {
        const char *path = outputs.path[i];
        MGS_SCOPED_FOLDER(notes);
        mgs_error ignored; /* without the note, a reader is held to the file as it was at its submission */
        if (!path[0] || mgs_folder_open(&notes, &spool->top, "outputs", true, &ignored) != MGS_OK)
            continue;
        output_note note = {id};
        if (phase == MGS_PHASE_DONE)
            note = describe_output(&notes, id, path, parallel);
        else if (phase == MGS_PHASE_CANCELLED)
            note = add_cancel(spool, id, path);
        char text[128];
        const int length =
            snprintf(text, sizeof text, "%" PRId64 " %016" PRIx64 " %016" PRIx64 " %" PRId64 " %" PRId64 "\n",
                     note.writer, note.mark, note.hash, note.cancelled, note.last_reader);
        mgs_folder_save(&notes, name_of(path, "").text, text, length, false, &ignored);
    }
}

static bool is_to_write(const mgs_spool *spool, int64_t id, const uint64_t path_hashes[MGS_INPUTS]) {
    mgs_bytes bytes = {0};
    mgs_job_file file;
    mgs_config config;
    mgs_error ignored; /* a job that cannot be configured writes nothing */
    mgs_config_defaults(&config);
    const bool will_run = mgs_spool_is_queued(spool, id) && !mgs_spool_wants_cancel(spool, id) &&
                          mgs_spool_load_job_file(spool, id, &bytes, &ignored) == MGS_OK &&
                          mgs_job_file_parse(&bytes, &file, &ignored) == MGS_OK &&
                          mgs_job_file_apply(&file, &(mgs_identity){0, 0, ""}, &config, &ignored) == MGS_OK;
    free(bytes.data);
    const output_paths outputs = paths_of_outputs(&config.job);
    for (int i = 0; will_run && i < MGS_COUNT(outputs.path); i++) {
        const uint64_t hash = outputs.path[i][0] ? hash_path(outputs.path[i]) : 0;
        if (hash && (hash == path_hashes[0] || hash == path_hashes[1]))
            return true;
    }
    return false;
}

bool mgs_inputs_is_awaited(const mgs_spool *spool, const char *path, const char *other_path) {
    if (!spool || !path[0])
        return false;
    const uint64_t path_hashes[MGS_INPUTS] = {hash_path(path), other_path[0] ? hash_path(other_path) : 0};
    const int64_t last = mgs_spool_last_id(spool); /* which another client may still be queueing */
    for (int64_t id = last; id == last || mgs_spool_is_queued(spool, id); id--)
        if (is_to_write(spool, id, path_hashes))
            return true;
    return false;
}

static void note_reader(const mgs_spool *spool, const char *path) {
    MGS_SCOPED_FOLDER(notes);
    mgs_error ignored; /* without it, an earlier job's output is known only by its mark */
    if (spool && mgs_folder_open(&notes, &spool->top, "outputs", true, &ignored) == MGS_OK)
        mgs_folder_mark(&notes, name_of(path, READER_SUFFIX).text, &ignored);
}

/* The notes come first, so that a writer which ends while the file is read counts as a later one. */
mgs_code mgs_inputs_describe(const mgs_spool *spool, const char *path, mgs_given_input *given,
                             mgs_error *error) {
    note_reader(spool, path);
    *given = (mgs_given_input){.writer = load_note(spool, path).writer};
    const mgs_parallel parallel = {mgs_planner_likely_cores(1)};
    mgs_file_mark mark;
    uint64_t hash = 0;
    if (hash_file(path, &parallel, &mark, &hash, error) != MGS_OK) {
        if (mgs_inputs_is_awaited(spool, path, ""))
            return MGS_OK;
        MGS_TRY(hash_file(path, &parallel, &mark, &hash, error)); /* its writer may just have ended */
    }
    given->hash = hash;
    given->proof = mgs_mark_proof(&mark);
    return MGS_OK;
}

static mgs_code refuse_unwritten(const mgs_array *array, int64_t writer, mgs_error *error) {
    return mgs_error_set(error, MGS_INVALID,
                         "the input '%s' was to be written by job %" PRId64 ", which did not finish",
                         array->path, writer);
}

static mgs_code check_output(const output_note *note, const mgs_given_input *given, const mgs_array *array,
                             const mgs_parallel *parallel, mgs_error *error) {
    if (!note->mark)
        return refuse_unwritten(array, note->writer, error);
    if (note->mark == mgs_mark_hash(&array->mark) && (array->mark.is_proof || !note->hash))
        return MGS_OK;
    uint64_t hash = 0;
    MGS_TRY(mgs_audit_hash_file(array, parallel, &hash, error));
    /* A writer that knew of no reader had published the file before it was submitted. */
    if (hash != (note->hash ? note->hash : given->hash))
        return mgs_error_set(error, MGS_INVALID,
                             "the input '%s' has changed since job %" PRId64
                             " wrote it; submit this job again",
                             array->path, note->writer);
    return MGS_OK;
}

mgs_code mgs_inputs_check(const mgs_spool *spool, int64_t id, const mgs_given_input *given,
                          const mgs_array *array, const mgs_parallel *parallel, mgs_error *error) {
    const output_note note = load_note(spool, array->path);
    if (id <= note.last_reader)
        return refuse_unwritten(array, note.cancelled, error);
    if (note.writer > given->writer)
        return check_output(&note, given, array, parallel, error);
    if (given->proof && given->proof == mgs_mark_proof(&array->mark))
        return MGS_OK;
    uint64_t hash = 0;
    MGS_TRY(mgs_audit_hash_file(array, parallel, &hash, error));
    if (hash != given->hash)
        return mgs_error_set(
            error, MGS_INVALID,
            "the input '%s' has changed since the job was submitted; give each queued job files of "
            "its own, or submit this one again to solve the file as it is now",
            array->path);
    return MGS_OK;
}
