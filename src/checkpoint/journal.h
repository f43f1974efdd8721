/* The bytes of a journal, which says how far a job has come (docs/resume.md has the layout). An opening names
 * the job, and each checkpoint appends an entry. Pure functions: they touch no file and keep no state. */
#ifndef MGS_CHECKPOINT_JOURNAL_H
#define MGS_CHECKPOINT_JOURNAL_H

#include "engine/status_counts.h"
#include "io/output.h"
#include "io/ranges.h"
#include "io/receipt.h"

enum { MGS_JOURNAL_FORMAT = 2, MGS_JOURNAL_OPENING_BYTES = 160 };

/* What a job's results depend on beside its input's content, one word each. The format fixes the order. */
typedef enum mgs_job_key_field {
    MGS_JOB_KEY_ARITHMETIC,
    MGS_JOB_KEY_OPERATION,
    MGS_JOB_KEY_MATRICES,
    MGS_JOB_KEY_RHS,
    MGS_JOB_KEY_DTYPE,
    MGS_JOB_KEY_LAYOUT,
    MGS_JOB_KEY_N,
    MGS_JOB_KEY_NRHS,
    MGS_JOB_KEY_SYSTEMS,
    MGS_JOB_KEY_GENERATOR,
    MGS_JOB_KEY_SEED,
    MGS_JOB_KEY_COND,
    MGS_JOB_KEY_VERIFY,
    MGS_JOB_KEY_TOLERANCE,
    MGS_JOB_KEY_REFINE,
    MGS_JOB_KEY_OUTPUTS,
    MGS_JOB_KEY_FIELDS
} mgs_job_key_field;

typedef struct mgs_journal_opening {
    uint64_t tag; /* random; the job's partial files carry it too */
    uint64_t job_key[MGS_JOB_KEY_FIELDS];
} mgs_journal_opening;

typedef struct mgs_journal_entry {
    mgs_status_counts totals;         /* of this entry's ranges; `first_flagged` is INT64_MAX if none is */
    uint64_t identities[MGS_OUTPUTS]; /* once all is done and the files are being published; otherwise 0 */
    uint64_t checkpoint;              /* a partial file whose header has a lower one lacks these ranges */
    uint64_t input_proof; /* of the input that all receipts so far are true of; 0 if it has none */
} mgs_journal_entry;

/* Where the next record goes, and the checksum that it continues. Zeroed, it is the start of the file. */
typedef struct mgs_journal_end {
    int64_t offset;
    uint64_t checksum;
} mgs_journal_end;

typedef struct mgs_journal {
    mgs_journal_opening opening;
    uint64_t format;
    bool has_unhashed_work; /* in format 1, whose entries are not read, since nothing can vouch for them */
    mgs_ranges done;
    mgs_receipts receipts; /* for all of `done` */
    mgs_journal_entry sum; /* the totals of all entries, and the rest of the last */
    mgs_journal_end end;   /* of the sound records; whatever follows was torn or damaged */
} mgs_journal;

/* Takes any bytes. Without a sound opening they are MGS_INVALID, and a later format is too; `journal` is then
 * empty. The caller frees it. */
mgs_code mgs_journal_parse(const void *bytes, int64_t size, mgs_journal *journal, mgs_error *error);

void mgs_journal_free(mgs_journal *journal);

/* The format that the bytes say they have, or 0 if they do not begin like a journal. */
uint64_t mgs_journal_format_of(const void *bytes, int64_t size);

/* Each makes the record that belongs at `end`, for the caller to free, and moves `end` past it. */
mgs_code mgs_journal_encode_opening(const mgs_journal_opening *opening, mgs_journal_end *end,
                                    mgs_bytes *record, mgs_error *error);
mgs_code mgs_journal_encode_entry(const mgs_journal_entry *entry, const mgs_receipt *receipts, int64_t count,
                                  mgs_journal_end *end, mgs_bytes *record, mgs_error *error);

#endif
