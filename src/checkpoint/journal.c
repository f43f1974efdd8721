#include "checkpoint/journal.h"

#include "base/hash.h"

#include <inttypes.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#define MAGIC "MGSOLVEJ"

/* A record is a head of fixed size, any receipts, and a checksum of those and of all records before it. */
typedef struct opening_head {
    char magic[sizeof MAGIC - 1];
    uint64_t format;
    mgs_journal_opening opening;
} opening_head;

typedef struct entry_head {
    int64_t receipts;
    mgs_journal_entry entry;
} entry_head;

enum { CHECKSUM_BYTES = sizeof(uint64_t), RECEIPT_BYTES = sizeof(mgs_receipt) };

_Static_assert(sizeof(opening_head) + CHECKSUM_BYTES == MGS_JOURNAL_OPENING_BYTES &&
                   sizeof(entry_head) == 96 && RECEIPT_BYTES == 56,
               "another layout needs another MGS_JOURNAL_FORMAT");

static mgs_code encode(const void *head, int64_t head_bytes, const mgs_receipt *receipts, int64_t count,
                       mgs_journal_end *end, mgs_bytes *record, mgs_error *error) {
    const int64_t covered = head_bytes + count * RECEIPT_BYTES;
    char *data = malloc((size_t)covered + CHECKSUM_BYTES);
    if (!data)
        return mgs_error_memory(error, "the journal");
    memcpy(data, head, (size_t)head_bytes);
    if (count > 0)
        memcpy(data + head_bytes, receipts, (size_t)count * RECEIPT_BYTES);
    *record = (mgs_bytes){data, covered + CHECKSUM_BYTES};
    *end = (mgs_journal_end){end->offset + record->size, mgs_hash(end->checksum, data, covered)};
    memcpy(data + covered, &end->checksum, CHECKSUM_BYTES);
    return MGS_OK;
}

mgs_code mgs_journal_encode_opening(const mgs_journal_opening *opening, mgs_journal_end *end,
                                    mgs_bytes *record, mgs_error *error) {
    opening_head head = {.format = MGS_JOURNAL_FORMAT, .opening = *opening};
    memcpy(head.magic, MAGIC, sizeof head.magic);
    return encode(&head, sizeof head, NULL, 0, end, record, error);
}

mgs_code mgs_journal_encode_entry(const mgs_journal_entry *entry, const mgs_receipt *receipts, int64_t count,
                                  mgs_journal_end *end, mgs_bytes *record, mgs_error *error) {
    const entry_head head = {count, *entry};
    return encode(&head, sizeof head, receipts, count, end, record, error);
}

/* Moves `end` past `covered` bytes and their checksum, if they are all there and sound. */
static bool pass_record(const char *bytes, int64_t size, int64_t covered, mgs_journal_end *end) {
    if (covered + CHECKSUM_BYTES > size - end->offset)
        return false;
    const uint64_t checksum = mgs_hash(end->checksum, bytes + end->offset, covered);
    if (memcmp(bytes + end->offset + covered, &checksum, CHECKSUM_BYTES) != 0)
        return false;
    *end = (mgs_journal_end){end->offset + covered + CHECKSUM_BYTES, checksum};
    return true;
}

static mgs_code refuse_contradiction(mgs_error *error) {
    return mgs_error_set(error, MGS_INVALID, "its entries contradict each other");
}

static mgs_code add_totals(mgs_status_counts *sum, const mgs_status_counts *part, int64_t systems,
                           int64_t batch, mgs_error *error) {
    const int64_t counts[] = {part->solved, part->singular, part->nonfinite, part->inaccurate};
    int64_t uncounted = systems;
    for (int i = 0; i < MGS_COUNT(counts); i++) {
        if (counts[i] < 0 || counts[i] > uncounted)
            return refuse_contradiction(error);
        uncounted -= counts[i];
    }
    const bool flagged = part->solved < systems;
    if (uncounted != 0 || part->nearly_singular < 0 || part->nearly_singular > part->solved ||
        !(part->worst_residual >= 0) ||
        (flagged && (part->first_flagged < 0 || part->first_flagged >= batch)))
        return refuse_contradiction(error);

    mgs_status_counts_add(sum, part);
    return MGS_OK;
}

static mgs_code apply_entry(mgs_journal *journal, const entry_head *head, const char *receipts,
                            mgs_error *error) {
    const int64_t batch = (int64_t)journal->opening.job_key[MGS_JOB_KEY_SYSTEMS],
                  before = journal->done.systems;
    for (int64_t i = 0; i < head->receipts; i++) {
        mgs_receipt receipt;
        memcpy(&receipt, receipts + i * RECEIPT_BYTES, RECEIPT_BYTES);
        const mgs_range range = receipt.range;
        if (range.first < 0 || range.first >= batch || range.count < 1 || range.count > batch - range.first ||
            receipt.block < 1 || receipt.block > MGS_LARGEST_BLOCK)
            return refuse_contradiction(error);
        MGS_TRY(mgs_ranges_add(&journal->done, range, error));
        MGS_TRY(mgs_receipts_add(&journal->receipts, &receipt, 1, error));
    }
    journal->sum.checkpoint = head->entry.checkpoint;
    journal->sum.input_proof = head->entry.input_proof;
    for (int i = 0; i < MGS_OUTPUTS; i++) {
        journal->sum.identities[i] = head->entry.identities[i];
        if (head->entry.identities[i] && journal->done.systems != batch)
            return refuse_contradiction(error);
    }
    return add_totals(&journal->sum.totals, &head->entry.totals, journal->done.systems - before, batch,
                      error);
}

static mgs_code parse_entries(const char *bytes, int64_t size, mgs_journal *journal, mgs_error *error) {
    entry_head head;
    while (size - journal->end.offset >= (int64_t)sizeof head) {
        const char *record = bytes + journal->end.offset;
        memcpy(&head, record, sizeof head);
        if (head.receipts < 0 || head.receipts > size / RECEIPT_BYTES ||
            !pass_record(bytes, size, (int64_t)sizeof head + head.receipts * RECEIPT_BYTES, &journal->end))
            break;
        MGS_TRY(apply_entry(journal, &head, record + sizeof head, error));
    }
    return MGS_OK;
}

uint64_t mgs_journal_format_of(const void *bytes, int64_t size) {
    opening_head head;
    if (size < (int64_t)offsetof(opening_head, opening))
        return 0;
    memcpy(&head, bytes, offsetof(opening_head, opening));
    return memcmp(head.magic, MAGIC, sizeof head.magic) == 0 ? head.format : 0;
}

mgs_code mgs_journal_parse(const void *bytes, int64_t size, mgs_journal *journal, mgs_error *error) {
    const mgs_journal empty = {.sum.totals.first_flagged = INT64_MAX};
    const uint64_t format = mgs_journal_format_of(bytes, size);
    opening_head head;
    *journal = empty;
    if (format > MGS_JOURNAL_FORMAT)
        return mgs_error_set(error, MGS_INVALID,
                             "it has format %" PRIu64 ", and this version reads formats up to %d", format,
                             MGS_JOURNAL_FORMAT);
    if (format == 0 || !pass_record(bytes, size, sizeof head, &journal->end))
        return mgs_error_set(error, MGS_INVALID, "its opening is damaged");
    memcpy(&head, bytes, sizeof head);
    journal->opening = head.opening;
    journal->format = format;
    if (format == 1) {
        journal->has_unhashed_work = size > journal->end.offset;
        journal->end.offset = size;
        return MGS_OK;
    }

    const mgs_code code = parse_entries(bytes, size, journal, error);
    if (code != MGS_OK) {
        mgs_journal_free(journal);
        *journal = empty;
    }
    return code;
}

void mgs_journal_free(mgs_journal *journal) {
    mgs_ranges_free(&journal->done);
    mgs_receipts_free(&journal->receipts);
}
