#include "io/formats/format.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

mgs_code mgs_format_keep_decoder(mgs_array *array, const mgs_decoder *decoder, size_t bytes,
                                 mgs_error *error) {
    if (!(array->decoder = malloc(bytes)))
        return mgs_error_memory(error, "a file's reader");
    memcpy(array->decoder, decoder, bytes);
    array->decoder->fd = -1;
    return MGS_OK;
}

void mgs_format_drop_decoder(mgs_array *array) {
    mgs_decoder *decoder = array->decoder;
    if (decoder && decoder->close)
        decoder->close(decoder);
    if (decoder && decoder->fd >= 0)
        close(decoder->fd);
    free(decoder);
    array->decoder = NULL;
}

mgs_open_path mgs_format_open_path(int fd) {
    mgs_open_path path;
    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", fd);
    return path;
}

bool mgs_choice_offer(mgs_choice *choice, const char *name) {
    const size_t used = strlen(choice->list);
    if (choice->count++ == 0)
        snprintf(choice->first, sizeof choice->first, "%s", name);
    if (used + strlen(name) + sizeof ", ''" <= sizeof choice->list)
        snprintf(choice->list + used, sizeof choice->list - used, "%s'%s'", choice->listed++ ? ", " : "",
                 name);
    const bool chosen = !choice->found && (!choice->wanted[0] || strcmp(name, choice->wanted) == 0);
    choice->found |= chosen;
    return chosen;
}

mgs_code mgs_choice_settle(const mgs_choice *choice, mgs_array *array, mgs_error *error) {
    char more[40] = "";
    if (choice->listed < choice->count)
        snprintf(more, sizeof more, " and %" PRId64 " more", choice->count - choice->listed);
    if (choice->count == 0)
        return mgs_error_set(error, MGS_INVALID, "the file holds no arrays");
    if (!choice->found)
        return mgs_error_set(error, MGS_INVALID, "the file has no array '%s'; it holds %s%s", choice->wanted,
                             choice->list, more);
    if (choice->wanted[0])
        return MGS_OK;
    if (choice->count > 1)
        return mgs_error_set(error, MGS_INVALID, "it holds the arrays %s%s; name one, as in '%s:%s'",
                             choice->list, more, array->place.file, choice->first);
    memcpy(array->place.name, choice->first, sizeof choice->first);
    return MGS_OK;
}
