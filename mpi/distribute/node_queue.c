#include "mpi/distribute/node_queue.h"

#include "base/clock.h"
#include "base/sizes.h"

#include <string.h>

int64_t mgs_node_queue_bytes(int ranks) {
    return (int64_t)sizeof(mgs_node_queue) + (ranks - 1) * (int64_t)sizeof(mgs_portion);
}

static mgs_portion *reserved_for(mgs_node_queue *queue, int member) {
    return (mgs_portion *)((char *)queue + offsetof(mgs_node_queue, reserved)) + member;
}

void mgs_node_queue_create(mgs_node_queue *queue) {
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ADAPTIVE_NP); /* held too briefly to sleep on */
    pthread_mutex_init(&queue->lock, &attributes);
    pthread_mutexattr_destroy(&attributes);
}

static mgs_node_state *lock(mgs_node_queue *queue) {
    pthread_mutex_lock(&queue->lock);
    return &queue->state;
}

static void unlock(mgs_node_queue *queue) {
    pthread_mutex_unlock(&queue->lock);
}

static void unlock_and_wake(mgs_node_queue *queue) {
    unlock(queue);
    mgs_clock_count(&queue->changes);
}

uint32_t mgs_node_queue_changes(const mgs_node_queue *queue) {
    return __atomic_load_n(&queue->changes, __ATOMIC_SEQ_CST);
}

void mgs_node_queue_wait(const mgs_node_queue *queue, uint32_t changes, double seconds) {
    mgs_clock_sleep_until_counted(&queue->changes, changes, seconds);
}

mgs_node_state mgs_node_queue_state(mgs_node_queue *queue) {
    const mgs_node_state state = *lock(queue);
    unlock(queue);
    return state;
}

static mgs_portion cut(mgs_portion *from, int64_t most) {
    const mgs_portion front = {{from->range.first, mgs_min(most, from->range.count)}, from->granted};
    from->range.first += front.range.count;
    from->range.count -= front.range.count;
    return front;
}

static mgs_portion cut_from_queue(mgs_node_queue *queue, int64_t most) {
    mgs_node_state *state = &queue->state;
    if (state->ranges == 0)
        return (mgs_portion){0};
    const mgs_portion front = cut(&queue->waiting[0], most);
    state->unclaimed -= front.range.count;
    state->claimed += front.range.count;
    if (queue->waiting[0].range.count == 0)
        memmove(queue->waiting, queue->waiting + 1, (size_t)--state->ranges * sizeof *queue->waiting);
    return front;
}

mgs_portion mgs_node_queue_claim(mgs_node_queue *queue, int member, int64_t most) {
    lock(queue);
    mgs_portion *own = reserved_for(queue, member);
    const mgs_portion claimed = own->range.count > 0 ? cut(own, most) : cut_from_queue(queue, most);
    unlock(queue);
    return claimed;
}

bool mgs_node_queue_finish(mgs_node_queue *queue, const mgs_status_counts *counts,
                           const mgs_receipt *receipts, int count) {
    mgs_node_state *state = lock(queue);
    const bool fits = queue->receipts + count <= MGS_QUEUED_RECEIPTS;
    if (fits) {
        memcpy(queue->receipt + queue->receipts, receipts, (size_t)count * sizeof *receipts);
        queue->receipts += count;
        mgs_status_counts_add(&queue->counts, counts);
        state->ended += mgs_status_counts_systems(counts);
    }
    unlock(queue);
    return fits;
}

void mgs_node_queue_halt(mgs_node_queue *queue) {
    lock(queue)->halted = true;
    unlock(queue);
}

void mgs_node_queue_halt_unless_ended(mgs_node_queue *queue, int64_t batch) {
    mgs_node_state *state = lock(queue);
    state->halted |= queue->batches_ended != batch;
    unlock(queue);
}

void mgs_node_queue_leave(mgs_node_queue *queue, bool failed) {
    mgs_node_state *state = lock(queue);
    state->ranks_left++;
    state->failed |= failed;
    unlock_and_wake(queue);
}

bool mgs_node_queue_has_ended(mgs_node_queue *queue, int64_t batch, bool *failed) {
    lock(queue);
    const bool ended = queue->batches_ended == batch;
    *failed = queue->batch_failed;
    unlock(queue);
    return ended;
}

void mgs_node_queue_begin(mgs_node_queue *queue, int ranks) {
    *lock(queue) = (mgs_node_state){0};
    queue->ranks = ranks;
    queue->counts = (mgs_status_counts){0};
    queue->receipts = 0;
    memset(reserved_for(queue, 0), 0, (size_t)ranks * sizeof(mgs_portion));
    unlock(queue);
}

void mgs_node_queue_grant(mgs_node_queue *queue, mgs_range range, int64_t prospect, int64_t reserve) {
    mgs_node_state *state = lock(queue);
    queue->waiting[state->ranges++] = (mgs_portion){range, range};
    state->unclaimed += range.count;
    state->prospect = prospect;
    for (int member = 0; member < queue->ranks && reserve > 0; member++)
        *reserved_for(queue, member) =
            cut_from_queue(queue, mgs_min(reserve, mgs_divide_up(state->unclaimed, queue->ranks - member)));
    unlock_and_wake(queue);
}

void mgs_node_queue_close(mgs_node_queue *queue) {
    mgs_node_state *state = lock(queue);
    state->closed = true;
    state->prospect = 0;
    unlock_and_wake(queue);
}

mgs_range mgs_node_queue_withdraw(mgs_node_queue *queue, int64_t margin) {
    mgs_node_state *state = lock(queue);
    mgs_range tail = {0};
    if (state->ranges > 0) {
        mgs_portion *last = &queue->waiting[state->ranges - 1];
        const int64_t kept = last->range.first > last->granted.first ? mgs_min(margin, last->range.count) : 0;
        tail = (mgs_range){last->range.first + kept, last->range.count - kept};
        last->range.count = kept;
        last->granted.count -= tail.count;
        state->unclaimed -= tail.count;
        state->ranges -= kept == 0;
    }
    unlock(queue);
    return tail;
}

mgs_code mgs_node_queue_take_finished(mgs_node_queue *queue, mgs_completed_ranges *work, mgs_error *error) {
    lock(queue);
    const mgs_code code = mgs_receipts_add(&work->receipts, queue->receipt, queue->receipts, error);
    if (code == MGS_OK)
        mgs_status_counts_add(&work->status_counts, &queue->counts);
    queue->counts = (mgs_status_counts){0};
    queue->receipts = 0;
    unlock(queue);
    return code;
}

void mgs_node_queue_end(mgs_node_queue *queue, int64_t batch, bool failed) {
    lock(queue);
    queue->batches_ended = batch;
    queue->batch_failed = failed;
    unlock_and_wake(queue);
}
