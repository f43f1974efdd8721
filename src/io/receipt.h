/* What a finished range read and wrote, as hashes of its packed arrays. An array's hash is the sum of those
 * of its blocks, each seeded with its first system, so that threads can add theirs in any order. */
#ifndef MGS_IO_RECEIPT_H
#define MGS_IO_RECEIPT_H

#include "io/flow.h"

#include <stddef.h>

/* The outputs are in the order of MGS_OUTPUT_SOLUTION and MGS_OUTPUT_STATUS. */
enum { MGS_HASHED_A, MGS_HASHED_B, MGS_HASHED_X, MGS_HASHED_STATUS, MGS_HASHED_ARRAYS };

enum { MGS_TASK_RECEIPTS = 32, MGS_LARGEST_BLOCK = 1 << 16 };

/* Plain data, and part of the journal's format. */
typedef struct mgs_receipt {
    mgs_range range;
    int64_t block; /* systems, counted from the range's first */
    uint64_t hashes[MGS_HASHED_ARRAYS];
} mgs_receipt;

/* Zeroed, it is empty. */
typedef struct mgs_receipts {
    mgs_receipt *receipt;
    int64_t count, capacity;
} mgs_receipts;

/* After this, adding that many cannot fail. */
mgs_code mgs_receipts_reserve(mgs_receipts *list, int64_t more, mgs_error *error);
mgs_code mgs_receipts_add(mgs_receipts *list, const mgs_receipt *receipts, int64_t count, mgs_error *error);

/* By their first systems. */
void mgs_receipts_sort(mgs_receipts *list);

/* Leaves it empty. */
void mgs_receipts_free(mgs_receipts *list);

typedef uint64_t mgs_hash_function(const void *data, size_t bytes, uint64_t seed);

/* How a job's arrays are hashed. The program brings the function, so that the libraries need none. */
typedef struct mgs_hashing {
    mgs_hash_function *function;
    int64_t system_bytes[MGS_HASHED_ARRAYS]; /* 0 for an array that is left out */
    int64_t systems;                         /* in the batch */
} mgs_hashing;

/* One system's bytes in all hashed arrays. */
int64_t mgs_hashing_bytes(const mgs_hashing *hashing);

/* Sorts them, and joins neighbours while damage to one would still cost only a small part of the batch. */
void mgs_receipts_merge(mgs_receipts *list, const mgs_hashing *hashing);

/* The block for an engine that handles no fewer than `chunk` systems as one piece. */
int64_t mgs_receipt_block(int64_t chunk);

/* Adds the hash of a part of the receipt's range, which starts at one of its blocks. Thread-safe. */
void mgs_receipt_add(mgs_receipt *receipt, const mgs_hashing *hashing, int array, mgs_range part,
                     const void *data);

/* A running task's receipts. It has several, so that damage to an output costs only some of its work. */
typedef struct mgs_task_receipts {
    const mgs_hashing *hashing;
    mgs_receipt receipt[MGS_TASK_RECEIPTS]; /* for equal parts of the range, in order */
} mgs_task_receipts;

/* Empties the receipts, and gives what fills them in; that is valid while they stay in place. `chunk` is the
 * fewest systems that the engine handles as one piece. */
mgs_observer mgs_task_receipts_start(mgs_task_receipts *task, mgs_range range, int64_t chunk);

/* Cuts them to the first `systems` of the range, which are all that were seen. Returns how many remain. */
int mgs_task_receipts_end(mgs_task_receipts *task, int64_t systems);

#endif
