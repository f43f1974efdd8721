/* Systems that have ended, and what became of them. Not thread-safe. */
#ifndef MGS_MPI_LEDGER_H
#define MGS_MPI_LEDGER_H

#include "engine/tally.h"
#include "io/ranges.h"
#include "io/receipt.h"

/* Zeroed, it is empty. */
typedef struct mgs_ledger {
    mgs_ranges ranges;
    mgs_tally tally;
    mgs_receipts receipts; /* for all of `ranges`, if the batch is hashed */
} mgs_ledger;

/* After a failure the ledger is as it was. */
static inline mgs_code mgs_ledger_add(mgs_ledger *ledger, mgs_range range, const mgs_tally *tally,
                                      const mgs_receipt *receipts, int count, mgs_error *error) {
    MGS_TRY(mgs_receipts_reserve(&ledger->receipts, count, error));
    MGS_TRY(mgs_ranges_add(&ledger->ranges, range, error));
    mgs_tally_add(&ledger->tally, tally);
    return mgs_receipts_add(&ledger->receipts, receipts, count, error);
}

static inline void mgs_ledger_free(mgs_ledger *ledger) {
    mgs_ranges_free(&ledger->ranges);
    mgs_receipts_free(&ledger->receipts);
}

#endif
