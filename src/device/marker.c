#include "device/device.h"

#ifdef MGS_HAVE_NVTX
#include <nvtx3/nvToolsExt.h>

void mgs_marker_push(const char *name) {
    nvtxRangePushA(name);
}

void mgs_marker_pop(void) {
    nvtxRangePop();
}
#else
void mgs_marker_push(const char *name) {
    (void)name;
}

void mgs_marker_pop(void) {}
#endif
