/* Lists such as "0-3,8", which name CPUs, ranks and GPUs. */
#ifndef MGS_CONFIG_LIST_H
#define MGS_CONFIG_LIST_H

#include <stdbool.h>

/* A number, a range, or the start of a GPU's UUID. */
typedef struct mgs_list_item {
    int first, last; /* both included; first > last for a UUID */
    char uuid[48];   /* "GPU-..." or "MIG-...", else empty */
} mgs_list_item;

/* Reads the item at `*cursor` and steps past it. False at the end of the list and at a malformed item, where
 * `**cursor` is not NUL. */
bool mgs_list_next(const char **cursor, mgs_list_item *item);

/* Whether `list` is well formed, with no number over `limit`. The empty list is. */
bool mgs_list_is_valid(const char *list, int limit, bool with_uuids);

#endif
