/* Compiles one kernel in a process of its own, which also puts the code in the cache. Unlike a thread, that
 * can finish after the caller has ended, and NVRTC's static objects are never destroyed under it. */
#ifndef MGS_TUNE_COMPILER_PROCESS_H
#define MGS_TUNE_COMPILER_PROCESS_H

#include "tune/cache.h"

typedef struct mgs_compiler_order mgs_compiler_process;

/* A user has a few places for compilers on each host, and a source always needs the same one. That bounds
 * their number, and lets one process compile for all that want the kernel. Returns false if the place is
 * taken. Otherwise the caller holds it until it closes `place`. */
bool mgs_compiler_place_take(uint64_t source_hash, int *place);

/* Blocks only while NVRTC is found and the process starts, which then holds `place` too. */
mgs_code mgs_compiler_process_start(const char *source, int architecture, const mgs_cache *cache, int place,
                                    mgs_compiler_process **process, mgs_error *error);

/* Costs one read of memory. A process that has given up its place without an answer has died. */
bool mgs_compiler_process_has_answered(const mgs_compiler_process *process);

/* Once it has answered. The caller frees `image`. */
mgs_code mgs_compiler_process_answer(const mgs_compiler_process *process, mgs_bytes *image, mgs_error *error);

/* Accepts null. It neither stops the process nor waits for it. */
void mgs_compiler_process_close(mgs_compiler_process *process);

#endif
