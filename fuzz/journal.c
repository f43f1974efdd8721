/* A checkpoint's journal. The input is tried as the whole file, and then, since no search finds a checksum,
 * as the fields of records that are encoded soundly: the batch, and then entries with two receipts each. */
#include "fuzz/target.h"

#include "checkpoint/journal.h"

#include <string.h>

typedef struct entry_fields {
    mgs_journal_entry entry;
    mgs_receipt receipts[2];
} entry_fields;

static bool parse(const void *bytes, int64_t size) {
    mgs_journal journal;
    mgs_error error;
    const bool accepted = mgs_journal_parse(bytes, size, &journal, &error) == MGS_OK;
    const mgs_status_counts *totals = &journal.sum.totals;
    mgs_fuzz_require(journal.end.offset <= size, "a journal ends within its file");
    mgs_fuzz_require(totals->solved + totals->singular + totals->nonfinite + totals->inaccurate ==
                         journal.done.systems,
                     "each finished system is counted once");
    mgs_fuzz_require((uint64_t)journal.done.systems <= journal.opening.job_key[MGS_JOB_KEY_SYSTEMS],
                     "no more is finished than there is");
    mgs_fuzz_require(accepted || journal.done.systems == 0, "a refused journal saves no work");
    mgs_journal_free(&journal);
    return accepted;
}

static void append(FILE *stream, mgs_code code, const mgs_bytes *record) {
    mgs_fuzz_require(code == MGS_OK, "a record can be encoded");
    fwrite(record->data, 1, (size_t)record->size, stream);
    free(record->data);
}

static mgs_bytes encode(const uint8_t *data, int64_t size) {
    char *file = NULL;
    size_t file_bytes = 0;
    FILE *stream = open_memstream(&file, &file_bytes);
    mgs_fuzz_require(stream, "there is memory for a journal");
    mgs_journal_opening opening = {0};
    mgs_journal_end end = {0};
    mgs_bytes record;
    mgs_error error;
    memcpy(&opening.job_key[MGS_JOB_KEY_SYSTEMS], data, sizeof(int64_t));
    append(stream, mgs_journal_encode_opening(&opening, &end, &record, &error), &record);
    entry_fields fields;
    for (int64_t at = sizeof(int64_t); size - at >= (int64_t)sizeof fields; at += sizeof fields) {
        memcpy(&fields, data + at, sizeof fields);
        append(stream, mgs_journal_encode_entry(&fields.entry, fields.receipts, 2, &end, &record, &error),
               &record);
    }
    fclose(stream);
    return (mgs_bytes){file, (int64_t)file_bytes};
}

bool mgs_fuzz_read(const uint8_t *data, int64_t size) {
    if (parse(data, size))
        return true;
    if (size < (int64_t)sizeof(int64_t))
        return false;
    const mgs_bytes file = encode(data, size);
    const bool accepted = parse(file.data, file.size);
    free(file.data);
    return accepted;
}

void mgs_fuzz_make_seeds(mgs_fuzz_sower *sow) {
    const struct {
        int64_t batch;
        entry_fields entries[2];
    } fields = {100,
                {{{{50, 0, 0, 0, INT64_MAX, 0.5, 3}, {0}, 1}, {{{0, 20}, 4}, {{40, 30}, 1, {1, 2, 3, 4}}}},
                 {{{47, 1, 1, 1, 21, 17}, {7, 9}, 2}, {{{70, 30}, 8}, {{20, 20}, 2}}}}};
    sow(&fields, sizeof fields);
    const mgs_bytes file = encode((const uint8_t *)&fields, sizeof fields);
    sow(file.data, file.size);
    free(file.data);
}
