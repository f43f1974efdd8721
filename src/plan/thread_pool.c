#include "plan/thread_pool.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>

struct mgs_thread_pool {
    pthread_mutex_t lock; /* for all that follows */
    pthread_cond_t has_items, is_done;
    mgs_item_work *work;
    void *context;
    int64_t items, begun, done;
    bool closing;
    int started, numbered;
    pthread_t helpers[];
};

sigset_t mgs_block_signals(void) {
    sigset_t blocked, callers;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_BLOCK, &blocked, &callers);
    return callers;
}

/* The lock is held except during the work. */
static void take_items(mgs_thread_pool *pool, int thread) {
    while (pool->begun < pool->items) {
        const int64_t item = pool->begun++;
        pthread_mutex_unlock(&pool->lock);
        pool->work(pool->context, thread, item);
        pthread_mutex_lock(&pool->lock);
        if (++pool->done == pool->items)
            pthread_cond_signal(&pool->is_done);
    }
}

static void *help(void *argument) {
    mgs_thread_pool *pool = argument;
    pthread_mutex_lock(&pool->lock);
    const int thread = ++pool->numbered;
    for (take_items(pool, thread); !pool->closing; take_items(pool, thread))
        pthread_cond_wait(&pool->has_items, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

mgs_code mgs_thread_pool_open(int threads, mgs_thread_pool **pool, mgs_error *error) {
    mgs_thread_pool *self = *pool = malloc(sizeof *self + (size_t)threads * sizeof(pthread_t));
    if (!self)
        return mgs_error_memory(error, "threads");
    *self = (mgs_thread_pool){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, PTHREAD_COND_INITIALIZER};
    const sigset_t callers = mgs_block_signals();
    int refusal = 0;
    while (self->started < threads - 1 &&
           !(refusal = pthread_create(&self->helpers[self->started], NULL, help, self)))
        self->started++;
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
    return refusal ? mgs_error_errno(error, MGS_FAILED, refusal, "cannot start thread %d of %d",
                                     self->started + 2, threads)
                   : MGS_OK;
}

void mgs_thread_pool_close(mgs_thread_pool *pool) {
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    pthread_cond_broadcast(&pool->has_items);
    pthread_mutex_unlock(&pool->lock);
    for (int i = 0; i < pool->started; i++)
        pthread_join(pool->helpers[i], NULL);
    free(pool);
}

void mgs_thread_pool_run(mgs_thread_pool *pool, int64_t items, mgs_item_work *work, void *context) {
    pthread_mutex_lock(&pool->lock);
    pool->work = work;
    pool->context = context;
    pool->items = items;
    pool->begun = pool->done = 0;
    pthread_cond_broadcast(&pool->has_items);
    take_items(pool, 0);
    while (pool->done < items)
        pthread_cond_wait(&pool->is_done, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
}
