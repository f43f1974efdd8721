/* The bytes of a journal, which says how far a job has come (docs/resume.md has the layout). An opening names
 * the job, and each checkpoint appends an entry. Pure functions: they touch no file and keep no state. */
#ifndef MGS_IO_JOURNAL_H
#define MGS_IO_JOURNAL_H

#include "io/output.h"
#include "io/ranges.h"
#include "io/receipt.h"

enum { MGS_JOURNAL_FORMAT = 2, MGS_JOURNAL_OPENING_BYTES = 160 };

/* All that a job's results depend on beside its input's content, one word each. The order is part of the
 * format. */
typedef enum mgs_fact {
    MGS_FACT_ARITHMETIC,
    MGS_FACT_OPERATION,
    MGS_FACT_MATRICES,
    MGS_FACT_RHS,
    MGS_FACT_DTYPE,
    MGS_FACT_LAYOUT,
    MGS_FACT_N,
    MGS_FACT_NRHS,
    MGS_FACT_SYSTEMS,
    MGS_FACT_GENERATOR,
    MGS_FACT_SEED,
    MGS_FACT_COND,
    MGS_FACT_VERIFY,
    MGS_FACT_TOLERANCE,
    MGS_FACT_REFINE,
    MGS_FACT_OUTPUTS,
    MGS_FACTS
} mgs_fact;

typedef struct mgs_journal_opening {
    uint64_t tag; /* random; the job's drafts carry it too */
    uint64_t facts[MGS_FACTS];
} mgs_journal_opening;

/* What is known of some finished systems. */
typedef struct mgs_journal_totals {
    int64_t solved, singular, nonfinite, inaccurate;
    int64_t first_flagged; /* INT64_MAX if none is */
    double worst_residual;
    int64_t nearly_singular; /* among the solved */
} mgs_journal_totals;

typedef struct mgs_journal_entry {
    mgs_journal_totals totals;   /* of this entry's ranges */
    uint64_t seals[MGS_OUTPUTS]; /* once all is done and the files are being published; otherwise 0 */
    uint64_t checkpoint;         /* a draft whose stamp has a lower one lacks these ranges */
    uint64_t input_proof;        /* of the input that all receipts so far are true of; 0 if it has none */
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
