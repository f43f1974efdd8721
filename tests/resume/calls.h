/* The program's calls for memory, threads and files, which the linker routes past a hook. Only threads that
 * belong to a rank are seen. No output is really flushed, so that hundreds of jobs take seconds. */
#ifndef MGS_TEST_CALLS_H
#define MGS_TEST_CALLS_H

#include <stdbool.h>
#include <stdint.h>

typedef enum call_kind {
    CALL_ALLOCATE,
    CALL_THREAD,
    CALL_LOCK,
    CALL_FILE_SYSTEM, /* if asking for it fails, it counts as one like NFS */
    CALL_OPEN,
    CALL_READ,
    CALL_RESERVE,
    CALL_WRITE,
    CALL_FLUSH,
    CALL_RENAME,
    CALL_UNLINK
} call_kind;

typedef struct call {
    call_kind kind;
    int rank;
    bool on_main_thread;
    int fd; /* the rest are set as far as the call has them */
    const void *data;
    int64_t offset, bytes;
} call;

/* Runs before the call, and returns 0 or the errno to fail it with. */
typedef int call_hook(const call *seen);

/* Makes the calling thread a rank's main one. Threads that it starts belong to that rank too. A null hook
 * undoes it. */
void calls_watch(int rank, call_hook *hook);

#endif
