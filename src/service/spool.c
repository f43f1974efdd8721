#include "service/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char format[] = "mgsolve spool, format 1\n";
static const char *const phase_names[] = {"queued", "running", "stopped",   "interrupted",
                                          "done",   "failed",  "cancelled", "set-aside"};

typedef struct short_name {
    char text[48];
} short_name;

static short_name name_of(const char *before, int64_t id, const char *after) {
    short_name name;
    snprintf(name.text, sizeof name.text, "%s%" PRId64 "%s", before, id, after);
    return name;
}

const char *mgs_job_phase_name(mgs_job_phase phase) {
    return phase_names[phase];
}

static mgs_code check_format(const mgs_folder *top, mgs_error *error) {
    mgs_bytes found;
    MGS_TRY(mgs_folder_load(top, "format", &found, error));
    const bool known = strcmp(found.data, format) == 0;
    free(found.data);
    return known
               ? MGS_OK
               : mgs_error_set(error, MGS_INVALID,
                               "the spool '%s' is not in format 1, the one that this release knows; use the "
                               "release that made it, or another folder",
                               top->path);
}

/* The format comes first, so that whoever else is making this spool finds it beside any other name. */
static mgs_code mark_as_spool(const mgs_folder *top, mgs_error *error) {
    bool empty = false;
    MGS_TRY(mgs_folder_is_empty(top, &empty, error));
    if (mgs_folder_has(top, "format"))
        return MGS_OK;
    if (!empty)
        return mgs_error_set(error, MGS_INVALID,
                             "'%s' is neither empty nor a spool; name a new or empty folder", top->path);
    return mgs_folder_save(top, "format", format, sizeof format - 1, true, error);
}

mgs_code mgs_spool_open(mgs_spool *spool, const char *path, bool create, mgs_error *error) {
    spool->lock = -1;
    MGS_TRY(mgs_folder_open(&spool->top, NULL, path, create, error));
    if (!mgs_folder_has(&spool->top, "format"))
        MGS_TRY(create ? mark_as_spool(&spool->top, error)
                       : mgs_error_set(error, MGS_INVALID, "'%s' is not a spool; serve and submit make one",
                                       path));
    MGS_TRY(check_format(&spool->top, error));
    for (int i = 0; i < 2; i++) {
        MGS_SCOPED_FOLDER(part);
        MGS_TRY(mgs_folder_open(&part, &spool->top, i ? "jobs" : "queue", true, error));
    }
    return mgs_folder_open_file(&spool->top, "service", O_RDWR | O_CREAT, &spool->lock, error);
}

void mgs_spool_close(mgs_spool *spool) {
    if (spool->lock >= 0)
        close(spool->lock);
    spool->lock = -1;
    mgs_folder_close(&spool->top);
}

/* Looks at the lock without taking it, so that a client never turns a starting service away. */
bool mgs_spool_is_served(const mgs_spool *spool) {
    struct flock lock = {.l_type = F_WRLCK};
    return fcntl(spool->lock, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

static mgs_code refuse_locking(const mgs_spool *spool, mgs_error *error) {
    return mgs_error_errno(
        error, MGS_FAILED, errno,
        "the spool '%s' needs a file system with locks (on Lustre, the flock mount option)", spool->top.path);
}

mgs_code mgs_spool_claim(const mgs_spool *spool, const char *host, mgs_error *error) {
    char owner[160] = "";
    if (fcntl(spool->lock, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) != 0) {
        if (errno != EAGAIN && errno != EACCES)
            return refuse_locking(spool, error);
        const bool named = pread(spool->lock, owner, sizeof owner - 1, 0) > 0;
        return mgs_error_set(error, MGS_INVALID,
                             "a service is already running on '%s' (%s); mgsolve stop ends it",
                             spool->top.path, named ? owner : "it is starting");
    }
    unlinkat(spool->top.fd, "queue/stop", 0); /* it was meant for an earlier service */
    const int length = snprintf(owner, sizeof owner, "process %d on %s", (int)getpid(), host);
    if (ftruncate(spool->lock, 0) != 0 || pwrite(spool->lock, owner, (size_t)length, 0) != length ||
        fdatasync(spool->lock) != 0)
        return mgs_error_errno(error, MGS_FAILED, errno, "cannot write '%s/service'", spool->top.path);
    return MGS_OK;
}

static bool has(const mgs_spool *spool, const char *folder_name, const char *name) {
    MGS_SCOPED_FOLDER(folder);
    mgs_error ignored;
    return mgs_folder_open(&folder, &spool->top, folder_name, false, &ignored) == MGS_OK &&
           mgs_folder_has(&folder, name);
}

bool mgs_spool_is_queued(const mgs_spool *spool, int64_t id) {
    return has(spool, "queue", name_of("", id, "").text);
}

/* 0 if the file has none. */
static int64_t load_id(const mgs_spool *spool, const char *name) {
    mgs_bytes text;
    mgs_error ignored;
    const int64_t id =
        mgs_folder_load(&spool->top, name, &text, &ignored) == MGS_OK ? mgs_folder_number(text.data) : 0;
    free(text.data);
    return id;
}

int64_t mgs_spool_last_id(const mgs_spool *spool) {
    return load_id(spool, "counter");
}

/* The counter is not flushed: if a power cut sets it back, the ids in use are stepped over. */
static mgs_code add_under_lock(const mgs_spool *spool, int counter, const mgs_bytes *job_file, int64_t *id,
                               mgs_error *error) {
    if (fcntl(counter, F_OFD_SETLKW, &(struct flock){.l_type = F_WRLCK}) != 0)
        return refuse_locking(spool, error);
    short_name last = {""};
    *id = pread(counter, last.text, sizeof last.text - 1, 0) > 0 ? mgs_folder_number(last.text) : 0;
    do
        ++*id;
    while (mgs_spool_is_queued(spool, *id) || has(spool, "jobs", name_of("", *id, "").text));
    const short_name name = name_of("", *id, "");
    const ssize_t length = (ssize_t)strlen(name.text);
    if (pwrite(counter, name.text, (size_t)length, 0) != length || ftruncate(counter, length) != 0)
        return mgs_error_errno(error, MGS_FAILED, errno, "cannot write '%s/counter'", spool->top.path);

    MGS_SCOPED_FOLDER(queue);
    MGS_TRY(mgs_folder_open(&queue, &spool->top, "queue", false, error));
    return mgs_folder_save(&queue, name.text, job_file->data, job_file->size, true, error);
}

mgs_code mgs_spool_add(const mgs_spool *spool, const mgs_bytes *job_file, int64_t *id, mgs_error *error) {
    int counter = -1;
    MGS_TRY(mgs_folder_open_file(&spool->top, "counter", O_RDWR | O_CREAT, &counter, error));
    const mgs_code code = add_under_lock(spool, counter, job_file, id, error);
    close(counter);
    return code;
}

static mgs_code visit_folder(const mgs_spool *spool, const char *folder_name,
                             void (*visit)(void *, const char *), void *context, mgs_error *error) {
    MGS_SCOPED_FOLDER(folder);
    MGS_TRY(mgs_folder_open(&folder, &spool->top, folder_name, false, error));
    return mgs_folder_visit(&folder, visit, context, error);
}

static void keep_lowest(void *context, const char *name) {
    int64_t *lowest = context, id = mgs_folder_number(name);
    if (id && (!*lowest || id < *lowest))
        *lowest = id;
}

mgs_code mgs_spool_next(const mgs_spool *spool, int64_t previous, int64_t *id, mgs_error *error) {
    /* Ids rise by one, so a long queue is not listed again for each of its jobs. */
    for (*id = previous; previous && *id <= previous + 1; ++*id)
        if (mgs_spool_is_queued(spool, *id))
            return MGS_OK;
    *id = 0;
    MGS_TRY(visit_folder(spool, "queue", keep_lowest, id, error));
    /* A listing may miss a job that arrives meanwhile and yet show a later one. A second cannot. */
    return *id ? visit_folder(spool, "queue", keep_lowest, id, error) : MGS_OK;
}

static void append_id(void *stream, const char *name) {
    const int64_t id = mgs_folder_number(name);
    if (id)
        fwrite(&id, sizeof id, 1, stream);
}

/* Here and below the queue is read first, since that is the direction in which jobs move. */
mgs_code mgs_spool_list(const mgs_spool *spool, int64_t **ids, int64_t *count, mgs_error *error) {
    char *all = NULL;
    size_t bytes = 0;
    FILE *stream = open_memstream(&all, &bytes);
    if (!stream)
        return mgs_error_memory(error, "the list of jobs");
    mgs_code code = visit_folder(spool, "queue", append_id, stream, error);
    if (code == MGS_OK)
        code = visit_folder(spool, "jobs", append_id, stream, error);
    if (fclose(stream) != 0)
        code = mgs_error_memory(error, "the list of jobs");
    if (code != MGS_OK) {
        free(all);
        return code;
    }
    *ids = (int64_t *)all;
    *count = 0;
    qsort(all, bytes / sizeof **ids, sizeof **ids, mgs_compare_int64);
    for (size_t i = 0; i < bytes / sizeof **ids; i++)
        if (*count == 0 || (*ids)[i] != (*ids)[*count - 1])
            (*ids)[(*count)++] = (*ids)[i];
    return MGS_OK;
}

mgs_code mgs_spool_load_job_file(const mgs_spool *spool, int64_t id, mgs_bytes *job_file, mgs_error *error) {
    mgs_error ignored;
    if (mgs_folder_load(&spool->top, name_of("queue/", id, "").text, job_file, error) == MGS_OK ||
        mgs_folder_load(&spool->top, name_of("jobs/", id, "/job").text, job_file, &ignored) == MGS_OK)
        return MGS_OK;
    return error->code;
}

mgs_code mgs_spool_open_job(const mgs_spool *spool, int64_t id, bool create, mgs_folder *job,
                            mgs_error *error) {
    MGS_SCOPED_FOLDER(jobs);
    job->fd = -1;
    MGS_TRY(mgs_folder_open(&jobs, &spool->top, "jobs", create, error));
    return mgs_folder_open(job, &jobs, name_of("", id, "").text, create, error);
}

static mgs_job_state parse_state(char *text) {
    for (int phase = 0; phase < MGS_COUNT(phase_names); phase++) {
        const size_t length = strlen(phase_names[phase]);
        if (strncmp(text, phase_names[phase], length) != 0)
            continue;
        const int64_t status = strtol(text + length, &text, 10), crashes = strtol(text, NULL, 10);
        return (mgs_job_state){(mgs_job_phase)phase, (int)mgs_clamp(status, 0, 255),
                               (int)mgs_clamp(crashes, 0, 255)};
    }
    return (mgs_job_state){0};
}

mgs_job_state mgs_spool_last_state(const mgs_spool *spool, int64_t id) {
    mgs_job_state state = {0};
    MGS_SCOPED_FOLDER(job);
    mgs_bytes text = {0};
    mgs_error ignored; /* a job has no state until it is started */
    if (mgs_spool_open_job(spool, id, false, &job, &ignored) == MGS_OK &&
        mgs_folder_load(&job, "state", &text, &ignored) == MGS_OK)
        state = parse_state(text.data);
    free(text.data);
    return state;
}

static void remove_notes(const mgs_spool *spool, int64_t id) {
    unlinkat(spool->top.fd, name_of("queue/", id, ".cancel").text, 0);
    unlinkat(spool->top.fd, name_of("queue/", id, ".tag").text, 0);
}

static mgs_code leave_queue(const mgs_spool *spool, int64_t id, const mgs_folder *job, mgs_error *error) {
    MGS_TRY(mgs_folder_flush(job, "state", error));
    MGS_TRY(mgs_folder_flush(job, ".", error));
    MGS_TRY(mgs_folder_flush(job, "..", error));
    if (renameat(spool->top.fd, name_of("queue/", id, "").text, job->fd, "job") != 0) {
        const int cause = errno;
        if (cause != ENOENT || mgs_spool_is_queued(spool, id))
            return mgs_error_errno(error, MGS_FAILED, cause, "cannot write '%s/job'", job->path);
    }
    remove_notes(spool, id);
    return MGS_OK;
}

static mgs_code record_once(const mgs_spool *spool, int64_t id, const mgs_job_state *state,
                            mgs_error *error) {
    char text[64];
    const int length =
        snprintf(text, sizeof text, "%s %d %d\n", phase_names[state->phase], state->status, state->crashes);
    MGS_SCOPED_FOLDER(job);
    MGS_TRY(mgs_spool_open_job(spool, id, true, &job, error));
    MGS_TRY(mgs_folder_save(&job, "state", text, length, false, error));
    return mgs_job_has_ended(state) ? leave_queue(spool, id, &job, error) : MGS_OK;
}

mgs_code mgs_spool_record(const mgs_spool *spool, int64_t id, const mgs_job_state *state, mgs_error *error) {
    mgs_code code = MGS_FAILED;
    for (int attempt = 0; attempt < MGS_SPOOL_ATTEMPTS && code != MGS_OK; attempt++)
        code = record_once(spool, id, state, error);
    return code;
}

void mgs_spool_note_tag(const mgs_spool *spool, int64_t id, uint64_t tag) {
    char text[24];
    mgs_error ignored;
    const int length = snprintf(text, sizeof text, "%" PRIx64 "\n", tag);
    mgs_folder_save(&spool->top, name_of("queue/", id, ".tag").text, text, length, false, &ignored);
}

uint64_t mgs_spool_load_tag(const mgs_spool *spool, int64_t id) {
    mgs_bytes text;
    mgs_error ignored;
    if (mgs_folder_load(&spool->top, name_of("queue/", id, ".tag").text, &text, &ignored) != MGS_OK)
        return 0;
    const uint64_t tag = strtoull(text.data, NULL, 16);
    free(text.data);
    return tag;
}

bool mgs_spool_wants_cancel(const mgs_spool *spool, int64_t id) {
    return has(spool, "queue", name_of("", id, ".cancel").text);
}

int64_t mgs_spool_cancelled_after(const mgs_spool *spool, int64_t id) {
    return load_id(spool, name_of("queue/", id, ".cancel").text);
}

/* The service records "running" and then looks for a request to cancel. Looking in the opposite order means
 * that a job which is called cancelled here will not be run. */
mgs_code mgs_spool_inquire(const mgs_spool *spool, int64_t id, mgs_job_state *state, mgs_error *error) {
    const bool queued = mgs_spool_is_queued(spool, id), cancel = mgs_spool_wants_cancel(spool, id);
    *state = mgs_spool_last_state(spool, id);
    if (state->phase == MGS_PHASE_RUNNING && !mgs_spool_is_served(spool)) {
        *state = mgs_spool_last_state(spool, id); /* it may have recorded more before it went */
        if (state->phase == MGS_PHASE_RUNNING)
            state->phase = MGS_PHASE_INTERRUPTED;
    }
    /* Whoever is told of the end may remove the job's folder, and then only the queue can keep it from
     * running again. */
    if (mgs_job_has_ended(state) && state->phase != MGS_PHASE_CANCELLED && mgs_spool_is_queued(spool, id))
        state->phase = mgs_spool_is_served(spool) ? MGS_PHASE_RUNNING : MGS_PHASE_INTERRUPTED;
    if (mgs_job_has_ended(state))
        return MGS_OK;
    if (!queued)
        return mgs_error_set(error, MGS_INVALID, "there is no job %" PRId64 " in '%s'", id, spool->top.path);
    if (cancel && state->phase != MGS_PHASE_RUNNING)
        *state = (mgs_job_state){MGS_PHASE_CANCELLED, MGS_STOPPED, state->crashes};
    return MGS_OK;
}

mgs_code mgs_spool_ask_to_cancel(const mgs_spool *spool, int64_t id, mgs_error *error) {
    const short_name request = name_of("queue/", id, ".cancel"),
                     last = name_of("", mgs_spool_last_id(spool), "");
    /* A full disk still takes an empty file. */
    if (mgs_folder_save(&spool->top, request.text, last.text, (int64_t)strlen(last.text), false, error) !=
        MGS_OK)
        MGS_TRY(mgs_folder_mark(&spool->top, request.text, error));
    if (!mgs_spool_is_queued(spool, id)) /* it has ended meanwhile */
        remove_notes(spool, id);
    return mgs_folder_flush(&spool->top, "queue", error);
}

bool mgs_spool_wants_stop(const mgs_spool *spool) {
    return has(spool, "queue", "stop");
}

mgs_code mgs_spool_ask_to_stop(const mgs_spool *spool, mgs_error *error) {
    return mgs_folder_mark(&spool->top, "queue/stop", error);
}
