#include "io/unpack.h"

#include "io/formats/format.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <unistd.h>

bool mgs_unpack_is_needed(const mgs_array *array) {
    return array->decoder && !array->decoder->read && array->decoder->fd < 0;
}

void mgs_unpack_insist(const mgs_array *array) {
    if (array->decoder)
        array->decoder->read = NULL;
}

/* /tmp comes last, since it is often memory. */
const char *mgs_unpack_folder(void) {
    const char *chosen = getenv("TMPDIR");
    return chosen && *chosen ? chosen : access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
}

static mgs_code refuse_folder(const mgs_array *array, int cause, mgs_error *error) {
    return mgs_error_errno(
        error, cause == ENOSPC || cause == EDQUOT || cause == EFBIG ? MGS_FAILED : MGS_INVALID, cause,
        "cannot unpack the %" PRId64 " bytes of '%s' in '%s' (TMPDIR chooses the folder)",
        mgs_npy_bytes(&array->npy), array->path, mgs_unpack_folder());
}

mgs_code mgs_unpacking_write(const mgs_unpacking *to, const void *data, int64_t bytes, int64_t offset,
                             mgs_error *error) {
    if (mgs_file_write_at(to->fd, "", data, bytes, offset, error) != MGS_OK)
        return refuse_folder(to->array, errno, error);
    return MGS_OK;
}

static mgs_code fill(const mgs_unpacking *to, mgs_error *error) {
    const mgs_array *array = to->array;
    struct statvfs system;
    if (fstatvfs(to->fd, &system) == 0 && system.f_blocks > 0 &&
        system.f_bavail < (uint64_t)mgs_npy_bytes(&array->npy) / system.f_frsize)
        return refuse_folder(array, ENOSPC, error);
    const mgs_code code = array->decoder->unpack(to, error);
    MGS_TRY(mgs_array_check_unchanged(array, error)); /* which would explain a failure better */
    return code;
}

mgs_code mgs_unpack(const mgs_array *array, const mgs_stop_check *stop, mgs_error *error) {
    if (!mgs_unpack_is_needed(array))
        return MGS_OK;
    char path[MGS_PATH_BYTES];
    snprintf(path, sizeof path, "%s/mgsolve-XXXXXX", mgs_unpack_folder());
    const mgs_unpacking to = {array, mkostemp(path, O_CLOEXEC), stop};
    if (to.fd < 0)
        return refuse_folder(array, errno, error);
    unlink(path);
    const mgs_code code = fill(&to, error);
    if (code == MGS_OK)
        array->decoder->fd = to.fd;
    else
        close(to.fd);
    return code;
}

mgs_unpacked_copy mgs_unpack_offer(const mgs_array *array) {
    mgs_unpacked_copy copy = {0};
    struct stat file;
    if (array->decoder && fstat(array->decoder->fd, &file) == 0) {
        snprintf(copy.path, sizeof copy.path, "/proc/%d/fd/%d", (int)getpid(), array->decoder->fd);
        copy.mark = mgs_mark_of(&file);
    }
    return copy;
}

/* On another host the path means something else, which is not even opened. */
void mgs_unpack_share(const mgs_array *array, const mgs_unpacked_copy *copy) {
    struct stat file;
    if (!mgs_unpack_is_needed(array) || stat(copy->path, &file) != 0)
        return;
    const mgs_file_mark seen = mgs_mark_of(&file);
    if (mgs_mark_is_same(&seen, &copy->mark))
        array->decoder->fd = open(copy->path, O_RDONLY | O_CLOEXEC);
}
