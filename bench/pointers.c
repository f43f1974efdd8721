#include "bench/level_gpu.h"

#include <stdlib.h>

enum { POINTERS_PER_UPLOAD = 1 << 18 };

mgs_code mgs_gpu_list_pointers(const mgs_gpu_task *task, const void *first, int64_t stride, void **pointers,
                               mgs_error *error) {
    mgs_device *device = task->device;
    const int64_t count = task->batch.count, size = sizeof(char *);
    MGS_TRY(device->ops->allocate(device, count * size, pointers, error));
    const char **piece = malloc((size_t)(POINTERS_PER_UPLOAD * size));
    mgs_code code = piece ? MGS_OK : mgs_error_memory(error, "an array of pointers");
    for (int64_t done = 0; done < count && code == MGS_OK; done += POINTERS_PER_UPLOAD) {
        const int64_t length = mgs_min(count - done, POINTERS_PER_UPLOAD);
        for (int64_t i = 0; i < length; i++)
            piece[i] = (const char *)first + (done + i) * stride;
        code = device->ops->upload(device, task->stream, (char *)*pointers + done * size, (const void *)piece,
                                   length * size, error);
        if (code == MGS_OK)
            code = device->ops->stream_finish(device, task->stream, error);
    }
    free((void *)piece);
    return code;
}
