#include "base/array_path.h"

#include <errno.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

static mgs_extension extension_of(const char *file) {
    const char *dot = strrchr(file, '.');
    if (dot && (!strcasecmp(dot, ".h5") || !strcasecmp(dot, ".hdf5") || !strcasecmp(dot, ".hdf")))
        return MGS_EXTENSION_HDF5;
    return dot && (!strcasecmp(dot, ".mat") || !strcasecmp(dot, ".npz")) ? MGS_EXTENSION_READ_ONLY
                                                                         : MGS_EXTENSION_OTHER;
}

/* Copies the path up to `end`, and gives the mode of what has that name, or 0. */
static mode_t take_start(const char *path, const char *end, char start[MGS_PATH_BYTES]) {
    struct stat info;
    snprintf(start, MGS_PATH_BYTES, "%.*s", (int)(end - path), path);
    return stat(start, &info) == 0 ? info.st_mode : 0;
}

static void take_name(const char *text, char name[MGS_PATH_BYTES]) {
    for (int used = 0; *(text += strspn(text, "/")) && used < MGS_PATH_BYTES; text += strcspn(text, "/")) {
        const int length = (int)strcspn(text, "/");
        if (length > 1 || *text != '.')
            used += snprintf(name + used, (size_t)(MGS_PATH_BYTES - used), "%s%.*s", used ? "/" : "", length,
                             text);
    }
}

static mgs_array_path split(const char *path, bool any_file) {
    mgs_array_path parts = {0};
    const char *end = strchr(path, '\0');
    const char *colon = take_start(path, end, parts.file) ? NULL : strchr(path, ':');
    for (; colon; colon = strchr(colon + 1, ':')) {
        if (S_ISDIR(take_start(path, strchrnul(colon, '/'), parts.file)))
            continue; /* the colon is in a folder's name */
        const bool is_file = S_ISREG(take_start(path, colon, parts.file));
        if ((any_file && is_file) || extension_of(parts.file) != MGS_EXTENSION_OTHER)
            break;
    }
    take_start(path, colon ? colon : end, parts.file);
    take_name(colon ? colon + 1 : end, parts.name);
    parts.extension = extension_of(parts.file);
    return parts;
}

mgs_array_path mgs_array_path_of_input(const char *path) {
    return split(path, true);
}

mgs_array_path mgs_array_path_of_output(const char *path) {
    return split(path, false);
}

mgs_code mgs_array_path_resolve(const mgs_array_path *path, char resolved[MGS_PATH_BYTES], mgs_error *error) {
    MGS_TRY(mgs_file_resolve(path->file, resolved, error));
    if (strlen(resolved) + 1 + strlen(path->name) >= MGS_PATH_BYTES)
        return mgs_error_errno(error, MGS_INVALID, ENAMETOOLONG, "cannot use '%s'", path->file);
    if (path->name[0])
        stpcpy(stpcpy(strchr(resolved, '\0'), ":"), path->name);
    return MGS_OK;
}
