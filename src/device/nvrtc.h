/* NVIDIA's run-time compiler, found when it is first needed. It needs no GPU and no driver. */
#ifndef MGS_DEVICE_NVRTC_H
#define MGS_DEVICE_NVRTC_H

#include "base/error.h"
#include "base/sizes.h"

enum { MGS_MAX_ARCHITECTURES = 64 };

/* Read-only once open, so threads may share it. */
typedef struct mgs_nvrtc {
    int version;                              /* 13000 for 13.0 */
    int architectures[MGS_MAX_ARCHITECTURES]; /* rising; 90 for sm_90 */
    int architecture_count;
    const char *path; /* of the library */
} mgs_nvrtc;

/* The toolkit of this build, 0 if none. Only an NVRTC of its major version is ever opened. */
int mgs_nvrtc_toolkit(void);

/* Blocks while the library loads. If there is none, the error says so. */
mgs_code mgs_nvrtc_open(mgs_nvrtc **nvrtc, mgs_error *error);

/* Accepts null. */
void mgs_nvrtc_close(mgs_nvrtc *nvrtc);

/* Blocks for up to some seconds; thread-safe. `image` is a cubin, or PTX for a GPU that this NVRTC does not
 * know. A failure's message holds the compiler's log. */
mgs_code mgs_nvrtc_compile(const mgs_nvrtc *nvrtc, const char *source, int architecture, mgs_bytes *image,
                           mgs_error *error);

#endif
