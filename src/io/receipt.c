#include "io/receipt.h"

#include "base/sizes.h"

#include <stdlib.h>
#include <string.h>

enum {
    CHUNK_BLOCKS = 4, /* at least, so that cutting chunks to whole blocks changes them little */
    /* A task is cut no finer than this part of the batch, nor than this many bytes. */
    BATCH_RECEIPTS = 1024,
    RECEIPT_BYTES = 64 << 10
};

mgs_code mgs_receipts_reserve(mgs_receipts *list, int64_t more, mgs_error *error) {
    if (list->count + more <= list->capacity)
        return MGS_OK;
    const int64_t capacity = 2 * list->count + more;
    mgs_receipt *larger = realloc(list->receipt, (size_t)capacity * sizeof *larger);
    if (!larger)
        return mgs_error_memory(error, "the hashes of finished systems");
    list->receipt = larger;
    list->capacity = capacity;
    return MGS_OK;
}

mgs_code mgs_receipts_add(mgs_receipts *list, const mgs_receipt *receipts, int64_t count, mgs_error *error) {
    MGS_TRY(mgs_receipts_reserve(list, count, error));
    if (count > 0)
        memcpy(list->receipt + list->count, receipts, (size_t)count * sizeof *receipts);
    list->count += count;
    return MGS_OK;
}

void mgs_receipts_free(mgs_receipts *list) {
    free(list->receipt);
    *list = (mgs_receipts){0};
}

int64_t mgs_hashing_bytes(const mgs_hashing *hashing) {
    int64_t bytes = 0;
    for (int array = 0; array < MGS_HASHED_ARRAYS; array++)
        bytes += hashing->system_bytes[array];
    return bytes;
}

static int64_t usual_systems(const mgs_hashing *hashing) {
    return mgs_max(hashing->systems / BATCH_RECEIPTS, RECEIPT_BYTES / mgs_max(mgs_hashing_bytes(hashing), 1));
}

void mgs_receipts_sort(mgs_receipts *list) {
    if (list->count > 0)
        qsort(list->receipt, (size_t)list->count, sizeof *list->receipt, mgs_compare_int64);
}

void mgs_receipts_merge(mgs_receipts *list, const mgs_hashing *hashing) {
    mgs_receipts_sort(list);
    int64_t kept = mgs_min(list->count, 1);
    for (int64_t i = 1; i < list->count; i++) {
        mgs_receipt *last = &list->receipt[kept - 1];
        const mgs_receipt next = list->receipt[i];
        if (last->range.first + last->range.count != next.range.first || last->block != next.block ||
            last->range.count % last->block != 0 ||
            last->range.count + next.range.count > usual_systems(hashing)) {
            list->receipt[kept++] = next;
            continue;
        }
        last->range.count += next.range.count;
        for (int array = 0; array < MGS_HASHED_ARRAYS; array++)
            last->hashes[array] += next.hashes[array];
    }
    list->count = kept;
}

void mgs_receipt_add(mgs_receipt *receipt, const mgs_hashing *hashing, int array, mgs_range part,
                     const void *data) {
    const int64_t bytes = hashing->system_bytes[array];
    uint64_t sum = 0;
    for (int64_t at = 0; bytes > 0 && at < part.count; at += receipt->block)
        sum += hashing->function((const char *)data + at * bytes,
                                 (size_t)(mgs_min(receipt->block, part.count - at) * bytes),
                                 (uint64_t)(part.first + at));
    __atomic_fetch_add(&receipt->hashes[array], sum, __ATOMIC_RELAXED);
}

static void see(mgs_task_receipts *task, int array, mgs_range chunk, const char *data) {
    const mgs_range first = task->receipt[0].range;
    const int64_t bytes = task->hashing->system_bytes[array], end = chunk.first + chunk.count;
    for (int64_t at = chunk.first; bytes > 0 && at < end;) {
        mgs_receipt *receipt = &task->receipt[(at - first.first) / first.count];
        const mgs_range part = {at, mgs_min(end, receipt->range.first + receipt->range.count) - at};
        mgs_receipt_add(receipt, task->hashing, array, part, data + (at - chunk.first) * bytes);
        at += part.count;
    }
}

static void see_arrays(void *task, mgs_range range, mgs_direction direction, void *const arrays[MGS_ROLES]) {
    see(task, direction == MGS_READ ? MGS_HASHED_A : MGS_HASHED_X, range,
        arrays[direction == MGS_READ ? MGS_A : MGS_X]);
    see(task, direction == MGS_READ ? MGS_HASHED_B : MGS_HASHED_STATUS, range,
        arrays[direction == MGS_READ ? MGS_B : MGS_STATUS]);
}

/* Long blocks hash fastest, and a power of two leaves chunks whole groups of the CPU kernels' lanes. */
int64_t mgs_receipt_block(int64_t chunk) {
    int64_t block = 1;
    while (2 * block <= mgs_min(chunk / CHUNK_BLOCKS, MGS_LARGEST_BLOCK))
        block *= 2;
    return block;
}

mgs_observer mgs_task_receipts_start(mgs_task_receipts *task, mgs_range range, int64_t chunk) {
    const int64_t block = mgs_receipt_block(chunk), least = usual_systems(task->hashing);
    const int64_t each = mgs_round_up(mgs_max(mgs_divide_up(range.count, MGS_TASK_RECEIPTS), least), block);
    for (int i = 0; i < MGS_TASK_RECEIPTS; i++)
        task->receipt[i] =
            (mgs_receipt){{range.first + i * each, mgs_clamp(range.count - i * each, 0, each)}, block};
    return (mgs_observer){block, see_arrays, task};
}

int mgs_task_receipts_end(mgs_task_receipts *task, int64_t systems) {
    int count = 0;
    for (; systems > 0; count++) {
        mgs_range *range = &task->receipt[count].range;
        range->count = mgs_min(range->count, systems);
        systems -= range->count;
    }
    return count;
}
