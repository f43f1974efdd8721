/* A job's journal, and the partial files of x and status that it speaks of. For rank 0, one thread at a time.
 * All of these block on the disk. */
#ifndef MGS_CHECKPOINT_CHECKPOINT_H
#define MGS_CHECKPOINT_CHECKPOINT_H

#include "base/log.h"
#include "checkpoint/journal.h"
#include "config/config.h"
#include "io/input.h"
#include "mpi/distribute/completed_ranges.h"

#define MGS_JOURNAL_SUFFIX ".mgsolve.journal"
#define MGS_CHECKPOINT_CURE "--no-resume discards it and starts afresh"

typedef struct mgs_checkpoint_job {
    const mgs_job_options *options;
    const mgs_shape *shape;
    const mgs_input *input; /* null if it is generated */
    bool dry_run;           /* leaves what it finds as it is */
    const mgs_log *log;
} mgs_checkpoint_job;

/* Start zeroed, and close it whatever happened. */
typedef struct mgs_checkpoint {
    mgs_checkpoint_job job;
    mgs_partial_file journal; /* closed if the job writes no file; it is never published */
    mgs_journal_end end;
    mgs_output *outputs;             /* MGS_OUTPUTS of them */
    mgs_completed_ranges resumed;    /* what earlier runs finished */
    uint64_t published[MGS_OUTPUTS]; /* the identities of files that an earlier run gave their names */
    int64_t saved;                   /* systems in the journal */
    uint64_t tag;                    /* of the journal and the partial files */
    uint64_t count;                  /* in the partial files' headers */
    double opened_at;

    mgs_receipts receipts; /* of all systems in the journal */
    uint64_t input_proof;  /* for new entries; 0 if the files cannot prove that they are untouched */
    bool input_is_proven;  /* to be the one that earlier runs read, without reading it again */
} mgs_checkpoint;

/* Opens the journal and `outputs`, which must stay in place, as an earlier run left them or anew. Finished
 * work of another job is refused, unless the options say not to resume. */
mgs_code mgs_checkpoint_open(mgs_checkpoint *checkpoint, mgs_output *outputs, const mgs_checkpoint_job *job,
                             mgs_error *error);

/* Makes resumed files this run's, which opening left untouched. The receipts must be true of the input. */
mgs_code mgs_checkpoint_continue(mgs_checkpoint *checkpoint, mgs_error *error);

/* Numbers the next checkpoint in the partial files, before their flush. Does nothing without a journal. */
mgs_code mgs_checkpoint_begin(mgs_checkpoint *checkpoint, mgs_error *error);

/* The work's output must have been written before the checkpoint began, and be on the disk. */
mgs_code mgs_checkpoint_record(mgs_checkpoint *checkpoint, const mgs_completed_ranges *work,
                               mgs_error *error);

/* Gives x and status their names, in a way that a later run can finish. All systems must be recorded. */
mgs_code mgs_checkpoint_publish(mgs_checkpoint *checkpoint, mgs_error *error);

/* Has closing remove the journal and the partial files. Otherwise they stay if they hold finished work. */
void mgs_checkpoint_drop(mgs_checkpoint *checkpoint);

/* Closes the outputs too. */
void mgs_checkpoint_close(mgs_checkpoint *checkpoint);

/* Removes what the job's unfinished run with this tag left behind, except files that a running job holds. */
void mgs_checkpoint_forget(const mgs_job_options *options, uint64_t tag);

#endif
