#include "config/devices.h"

#include "config/list.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

static void add(mgs_gpu_choice *choice, int index) {
    if (choice->count < MGS_MAX_GPUS)
        choice->index[choice->count++] = index;
}

static mgs_code add_uuid(const char *start, const mgs_gpu_name *gpus, int count, mgs_gpu_choice *choice,
                         mgs_error *error) {
    int found = 0;
    for (int i = 0; i < count; i++)
        if (strncasecmp(gpus[i].uuid, start, strlen(start)) == 0 && found++ == 0)
            add(choice, i);
    if (found != 1)
        return mgs_error_set(error, MGS_INVALID, "devices names '%s', but %s usable GPU's UUID starts so",
                             start, found ? "more than one" : "no");
    return MGS_OK;
}

static mgs_code add_ordinal(int ordinal, const mgs_gpu_name *gpus, int count, mgs_gpu_choice *choice,
                            mgs_error *error) {
    char usable[4 * MGS_MAX_GPUS] = "";
    for (int i = 0; i < count; i++) {
        if (gpus[i].ordinal == ordinal) {
            add(choice, i);
            return MGS_OK;
        }
        snprintf(usable + strlen(usable), sizeof usable - strlen(usable), "%s%d", i ? "," : "",
                 gpus[i].ordinal);
    }
    return mgs_error_set(error, MGS_INVALID,
                         "devices names GPU %d, which is not visible or is too old; this process can use %s",
                         ordinal, usable);
}

mgs_code mgs_devices_find(const char *devices, const mgs_gpu_name *gpus, int count, mgs_gpu_choice *choice,
                          mgs_error *error) {
    choice->count = 0;
    for (int i = 0; !*devices && i < count; i++)
        add(choice, i);
    for (mgs_list_item item; mgs_list_next(&devices, &item);) {
        if (item.uuid[0])
            MGS_TRY(add_uuid(item.uuid, gpus, count, choice, error));
        for (int ordinal = item.first; ordinal <= item.last; ordinal++)
            MGS_TRY(add_ordinal(ordinal, gpus, count, choice, error));
    }
    return MGS_OK;
}
