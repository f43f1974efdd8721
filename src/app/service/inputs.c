#include "app/service/inputs.h"

#include "app/audit.h"
#include "base/hash.h"
#include "engine/plan.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* What the spool's folder `outputs` says of a path. */
typedef struct output_note {
    int64_t writer;      /* the last job to have ended with it as an output */
    uint64_t mark;       /* of what that job wrote, as mgs_mark_hash gives it; 0 if it wrote nothing */
    int64_t last_reader; /* the last job that can have counted on that output */
} output_note;

typedef struct note_name {
    char text[32];
} note_name;

/* The same for all ways to spell a path. */
static uint64_t hash_path(const char *path) {
    char resolved[MGS_PATH_BYTES];
    mgs_error ignored;
    const char *name = mgs_file_resolve(path, resolved, &ignored) == MGS_OK ? resolved : path;
    return mgs_hash(0, name, (int64_t)strlen(name));
}

static note_name name_of(const char *path) {
    note_name name;
    snprintf(name.text, sizeof name.text, "%016" PRIx64, hash_path(path));
    return name;
}

static output_note load_note(const mgs_spool *spool, const char *path) {
    output_note note = {0};
    mgs_folder notes = {.fd = -1};
    mgs_bytes content = {0};
    mgs_error ignored; /* most paths have none */
    if (spool && mgs_folder_open(&notes, &spool->top, "outputs", false, &ignored) == MGS_OK &&
        mgs_folder_load(&notes, name_of(path).text, &content, &ignored) == MGS_OK) {
        char *text = content.data;
        note.writer = strtoll(text, &text, 10);
        note.mark = strtoull(text, &text, 16);
        note.last_reader = strtoll(text, &text, 10);
    }
    free(content.data);
    mgs_folder_close(&notes);
    return note;
}

void mgs_inputs_note_outputs(const mgs_spool *spool, int64_t id, const mgs_job_options *job,
                             mgs_job_phase phase) {
    const char *const paths[] = {job->solution, job->status};
    const int64_t last_reader =
        phase == MGS_PHASE_CANCELLED ? mgs_spool_cancelled_after(spool, id) : INT64_MAX;
    for (int i = 0; i < MGS_COUNT(paths); i++) {
        if (!paths[i][0])
            continue;
        struct stat file;
        const bool written = phase == MGS_PHASE_DONE && stat(paths[i], &file) == 0;
        const mgs_file_mark mark = written ? mgs_mark_of(&file) : (mgs_file_mark){0};
        char text[64];
        const int length = snprintf(text, sizeof text, "%" PRId64 " %016" PRIx64 " %" PRId64 "\n", id,
                                    written ? mgs_mark_hash(&mark) : 0, last_reader);
        mgs_folder notes;
        mgs_error ignored; /* without the note, a reader is held to the file as it was at its submission */
        if (mgs_folder_open(&notes, &spool->top, "outputs", true, &ignored) == MGS_OK)
            mgs_folder_save(&notes, name_of(paths[i]).text, text, length, false, &ignored);
        mgs_folder_close(&notes);
    }
}

static bool is_to_write(const mgs_spool *spool, int64_t id, uint64_t path_hash) {
    mgs_bytes bytes = {0};
    mgs_ticket ticket;
    mgs_config config;
    mgs_error ignored; /* a job that cannot be configured writes nothing */
    mgs_config_defaults(&config);
    const bool will_run = mgs_spool_is_queued(spool, id) && !mgs_spool_wants_cancel(spool, id) &&
                          mgs_spool_load_ticket(spool, id, &bytes, &ignored) == MGS_OK &&
                          mgs_ticket_parse(&bytes, &ticket, &ignored) == MGS_OK &&
                          mgs_ticket_apply(&ticket, &(mgs_identity){0, 0, ""}, &config, &ignored) == MGS_OK;
    free(bytes.data);
    return will_run &&
           (hash_path(config.job.solution) == path_hash || hash_path(config.job.status) == path_hash);
}

bool mgs_inputs_is_awaited(const mgs_spool *spool, const char *path) {
    if (!spool || !path[0] || access(path, F_OK) == 0)
        return false;
    const uint64_t path_hash = hash_path(path);
    const int64_t last = mgs_spool_last_id(spool); /* which another client may still be queueing */
    for (int64_t id = last; id == last || mgs_spool_is_queued(spool, id); id--)
        if (is_to_write(spool, id, path_hash))
            return true;
    return false;
}

/* The note is read first, so that a writer which ends while the file is read counts as a later one. */
mgs_code mgs_inputs_describe(const mgs_spool *spool, const char *path, mgs_given_input *given,
                             mgs_error *error) {
    *given = (mgs_given_input){.writer = load_note(spool, path).writer};
    if (mgs_inputs_is_awaited(spool, path))
        return MGS_OK;
    mgs_array array;
    MGS_TRY(mgs_array_open(&array, path, error));
    given->proof = mgs_mark_proof(&array.mark);
    const mgs_code code =
        mgs_audit_hash_file(&array, &(mgs_parallel){mgs_plan_likely_cores(1)}, &given->hash, error);
    mgs_array_close(&array);
    return code;
}

mgs_code mgs_inputs_check(const mgs_spool *spool, int64_t id, const mgs_given_input *given,
                          const mgs_array *array, const mgs_parallel *parallel, mgs_error *error) {
    const output_note note = load_note(spool, array->path);
    if (note.writer != given->writer && id <= note.last_reader) {
        if (note.mark == mgs_mark_hash(&array->mark))
            return MGS_OK;
        return mgs_error_set(
            error, MGS_INVALID,
            note.mark ? "the input '%s' has changed since job %" PRId64 " wrote it; submit this job again"
                      : "the input '%s' was to be written by job %" PRId64 ", which did not finish",
            array->path, note.writer);
    }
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
