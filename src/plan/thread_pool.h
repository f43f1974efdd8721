/* Threads that share out numbered items with the thread that calls. One thread at a time may call these. */
#ifndef MGS_PLAN_THREAD_POOL_H
#define MGS_PLAN_THREAD_POOL_H

#include "base/error.h"

#include <signal.h>
#include <stdint.h>

/* New threads inherit the mask, which leaves the process's signals to the caller's own threads. Returns the
 * mask to restore once they are started. */
sigset_t mgs_block_signals(void);

typedef struct mgs_thread_pool mgs_thread_pool;

/* `threads` counts the caller, which is thread 0. The others take on its floating-point modes.
 * Close the pool whether or not this succeeds. */
mgs_code mgs_thread_pool_open(int threads, mgs_thread_pool **pool, mgs_error *error);

/* Accepts null. */
void mgs_thread_pool_close(mgs_thread_pool *pool);

typedef void mgs_item_work(void *context, int thread, int64_t item);

/* Blocks until all items are done. They are begun in order. */
void mgs_thread_pool_run(mgs_thread_pool *pool, int64_t items, mgs_item_work *work, void *context);

#endif
