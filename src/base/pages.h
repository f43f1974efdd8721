/* Large buffers: taking them from the system as whole pages, and copying them. */
#ifndef MGS_BASE_PAGES_H
#define MGS_BASE_PAGES_H

#include "base/error.h"
#include "base/sizes.h"

/* Zeroed, and placed by the calling thread's NUMA policy. `what` names the buffer if memory runs out. */
mgs_code mgs_pages_allocate(int64_t bytes, const char *what, mgs_bytes *pages, mgs_error *error);

/* Harmless on a zeroed struct. */
void mgs_pages_release(mgs_bytes *pages);

/* Like memcpy, for data that this core will not read again. Where the CPU allows, the stores bypass the
 * cache, which saves reading each line before it is overwritten. */
void mgs_copy_streaming(void *to, const void *from, int64_t bytes);

#endif
