#include "config/list.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

static const char *past_spaces(const char *text) {
    return text + strspn(text, " \t");
}

/* Returns what follows the number, or null if there is none. */
static const char *read_number(const char *text, int *number) {
    if (*text < '0' || *text > '9')
        return NULL;
    char *end = NULL;
    long long value = strtoll(text, &end, 10);
    *number = (int)value;
    return value < INT_MAX ? past_spaces(end) : NULL;
}

static const char *read_uuid(const char *text, mgs_list_item *item) {
    size_t length = 4 + strspn(text + 4, "0123456789abcdefABCDEF-");
    if (length == 4 || length >= sizeof item->uuid)
        return NULL;
    memcpy(item->uuid, text, length);
    return past_spaces(text + length);
}

static const char *read_range(const char *text, mgs_list_item *item) {
    text = read_number(text, &item->first);
    item->last = item->first;
    if (text && *text == '-')
        text = read_number(past_spaces(text + 1), &item->last);
    return item->first <= item->last ? text : NULL;
}

bool mgs_list_next(const char **cursor, mgs_list_item *item) {
    *item = (mgs_list_item){.last = -1};
    const char *text = *cursor = past_spaces(*cursor);
    bool is_uuid = strncmp(text, "GPU-", 4) == 0 || strncmp(text, "MIG-", 4) == 0;
    text = is_uuid ? read_uuid(text, item) : read_range(text, item);
    if (!text || (*text && *text != ','))
        return false;
    *cursor = text + (*text == ',');
    return true;
}

bool mgs_list_is_valid(const char *list, int limit, bool with_uuids) {
    for (mgs_list_item item; mgs_list_next(&list, &item);)
        if (item.last > limit || (item.uuid[0] && !with_uuids))
            return false;
    return !*list;
}
