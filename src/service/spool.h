/* The folder through which clients and the service talk (docs/service.md has its layout). Any number of
 * processes, on any hosts, may have it open. Everything here blocks on the file system. */
#ifndef MGS_SERVICE_SPOOL_H
#define MGS_SERVICE_SPOOL_H

#include "base/clock.h"
#include "service/folder.h"

#include <math.h>

/* A job's folder may be removed while it is written, so a write that fails makes it anew this many times. */
enum { MGS_SPOOL_ATTEMPTS = 4 };

typedef struct mgs_spool {
    mgs_folder top;
    int lock; /* the file that a live service keeps locked */
} mgs_spool;

typedef enum mgs_job_phase {
    MGS_PHASE_QUEUED,
    MGS_PHASE_RUNNING,
    MGS_PHASE_STOPPED,     /* with its service, in good order */
    MGS_PHASE_INTERRUPTED, /* by its service's death; never stored */
    MGS_PHASE_DONE,        /* this and those that follow are final */
    MGS_PHASE_FAILED,
    MGS_PHASE_CANCELLED,
    MGS_PHASE_SET_ASIDE
} mgs_job_phase;

typedef struct mgs_job_state {
    mgs_job_phase phase;
    int status;  /* the exit status, once the phase is final */
    int crashes; /* services that died while running it */
} mgs_job_state;

static inline bool mgs_job_has_ended(const mgs_job_state *state) {
    return state->phase >= MGS_PHASE_DONE;
}

const char *mgs_job_phase_name(mgs_job_phase phase);

/* Close it whether or not this succeeds. */
mgs_code mgs_spool_open(mgs_spool *spool, const char *path, bool create, mgs_error *error);
void mgs_spool_close(mgs_spool *spool);

/* ---- For clients. */

bool mgs_spool_is_served(const mgs_spool *spool);

/* Returns once the job is on the disk. Ids rise in the order in which jobs become visible. */
mgs_code mgs_spool_add(const mgs_spool *spool, const mgs_bytes *job_file, int64_t *id, mgs_error *error);

/* The id that was last given out, or 0. */
int64_t mgs_spool_last_id(const mgs_spool *spool);

bool mgs_spool_is_queued(const mgs_spool *spool, int64_t id);

/* All jobs' ids in rising order, which the caller frees. */
mgs_code mgs_spool_list(const mgs_spool *spool, int64_t **ids, int64_t *count, mgs_error *error);

/* The state as a user should be told it. No such job is MGS_INVALID. */
mgs_code mgs_spool_inquire(const mgs_spool *spool, int64_t id, mgs_job_state *state, mgs_error *error);

mgs_code mgs_spool_ask_to_cancel(const mgs_spool *spool, int64_t id, mgs_error *error);
mgs_code mgs_spool_ask_to_stop(const mgs_spool *spool, mgs_error *error);

/* ---- For both. */

/* The caller frees it. */
mgs_code mgs_spool_load_job_file(const mgs_spool *spool, int64_t id, mgs_bytes *job_file, mgs_error *error);

/* The folder with the job's state, log and report. */
mgs_code mgs_spool_open_job(const mgs_spool *spool, int64_t id, bool create, mgs_folder *job,
                            mgs_error *error);

/* ---- For the service. */

/* Makes the caller the service until the spool is closed or the process ends, however that happens. */
mgs_code mgs_spool_claim(const mgs_spool *spool, const char *host, mgs_error *error);

/* The oldest job in the queue, or 0. `previous` is the last answer, or 0. */
mgs_code mgs_spool_next(const mgs_spool *spool, int64_t previous, int64_t *id, mgs_error *error);

bool mgs_spool_wants_stop(const mgs_spool *spool);
bool mgs_spool_wants_cancel(const mgs_spool *spool, int64_t id);

/* The last job that had been submitted when this one was cancelled; 0 if that is not known. */
int64_t mgs_spool_cancelled_after(const mgs_spool *spool, int64_t id);

/* The tag of the job's checkpoint, kept until the job ends; 0 if none is known. Losing it only leaves the
 * checkpoint of a cancelled job behind. */
void mgs_spool_note_tag(const mgs_spool *spool, int64_t id, uint64_t tag);
uint64_t mgs_spool_load_tag(const mgs_spool *spool, int64_t id);

/* The state as last recorded. */
mgs_job_state mgs_spool_last_state(const mgs_spool *spool, int64_t id);

/* A final state also takes the job out of the queue. */
mgs_code mgs_spool_record(const mgs_spool *spool, int64_t id, const mgs_job_state *state, mgs_error *error);

/* For polling, since a shared file system tells no host of another's changes. Sleeps for a small part of the
 * time spent waiting since `start`: short waits end promptly, and long ones cost little. */
static inline void mgs_backoff_sleep(double start, double longest_seconds) {
    mgs_clock_sleep(fmin(fmax((mgs_clock_now() - start) / 16, 0.5e-3), longest_seconds));
}

#endif
