#include "io/output.h"

#include "base/hash.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { KERNEL_ENOTSUPP = 524 }; /* no header has it, but Lustre and NFS let it out */

static const mgs_stamp blank_stamp = {.magic = "MGSDRAF"};

mgs_code mgs_output_claim(mgs_output *output, const char *path, mgs_npy header, int64_t system_bytes,
                          mgs_error *error) {
    *output = (mgs_output){.system_bytes = system_bytes};
    mgs_npy_format(&header, output->header);
    output->data_offset = header.data_offset;
    if (!mgs_npy_data_bytes(&header, &output->file_bytes) ||
        output->file_bytes > INT64_MAX - header.data_offset)
        return mgs_error_errno(error, MGS_INVALID, EFBIG, "cannot write '%s'", path);
    output->file_bytes += header.data_offset;

    mgs_draft *draft = &output->draft;
    MGS_TRY(mgs_draft_claim(draft, path, MGS_DRAFT_SUFFIX, error));
    draft->kept = draft->found_bytes >= (int64_t)sizeof output->stamp;
    return mgs_stamp_read(draft, &output->stamp, error);
}

mgs_code mgs_stamp_read(const mgs_draft *draft, mgs_stamp *stamp, mgs_error *error) {
    *stamp = (mgs_stamp){0};
    return draft->found_bytes >= (int64_t)sizeof *stamp
               ? mgs_file_read_at(draft->fd, draft->temporary, stamp, sizeof *stamp, 0, error)
               : MGS_OK;
}

bool mgs_stamp_is_sound(const mgs_stamp *stamp) {
    return memcmp(stamp->magic, blank_stamp.magic, sizeof stamp->magic) == 0;
}

static mgs_code write_stamp(const mgs_output *output, mgs_error *error) {
    return mgs_file_write_at(output->draft.fd, output->draft.path, &output->stamp, sizeof output->stamp, 0,
                             error);
}

/* Where locks do not keep jobs apart, the later one has the draft, and may have published it. */
static mgs_code check_still_ours(const mgs_output *output, mgs_error *error) {
    const mgs_draft *draft = &output->draft;
    mgs_stamp seen;
    MGS_TRY(mgs_draft_check_held(draft, error));
    MGS_TRY(mgs_file_read_at(draft->fd, draft->temporary, &seen, sizeof seen, 0, error));
    if (seen.visit != output->stamp.visit)
        return mgs_error_set(error, MGS_FAILED, "cannot write '%s': another job has taken '%s' over",
                             draft->path, draft->temporary);
    return MGS_OK;
}

mgs_code mgs_output_count(mgs_output *output, uint64_t checkpoint, mgs_error *error) {
    MGS_TRY(check_still_ours(output, error));
    output->stamp.checkpoint = checkpoint;
    return write_stamp(output, error);
}

mgs_code mgs_output_stamp(mgs_output *output, mgs_stamp stamp, mgs_error *error) {
    output->stamp = stamp;
    memcpy(output->stamp.magic, blank_stamp.magic, sizeof stamp.magic);
    MGS_TRY(mgs_file_random_tag(&output->stamp.visit, error));
    return write_stamp(output, error);
}

/* Reserving costs a disk nothing, but on tmpfs it allocates every page on this one thread, while the ranks
 * wait. Where there is room twice over, the writers allocate as they go instead. */
static bool reserve(int fd, int64_t bytes) {
    struct statfs system;
    if (mgs_file_system_of(fd) == MGS_FILE_SYSTEM_MEMORY && fstatfs(fd, &system) == 0 &&
        system.f_bavail / 2 > (uint64_t)(bytes / system.f_bsize))
        return ftruncate(fd, bytes) == 0;
    /* Some network file systems cannot reserve space. There, a full disk shows when it is written. */
    return fallocate(fd, 0, 0, bytes) == 0 ||
           ((errno == EOPNOTSUPP || errno == KERNEL_ENOTSUPP) && ftruncate(fd, bytes) == 0);
}

mgs_code mgs_output_start(mgs_output *output, mgs_stamp stamp, mgs_error *error) {
    MGS_TRY(mgs_draft_renew(&output->draft, error));
    const int64_t bytes = output->file_bytes;
    if (!reserve(output->draft.fd, bytes))
        return mgs_error_errno(error, MGS_FAILED, errno, "cannot reserve %" PRId64 " bytes for '%s'", bytes,
                               output->draft.path);
    return mgs_output_stamp(output, stamp, error);
}

mgs_code mgs_output_create(mgs_output *output, const char *path, mgs_npy header, int64_t system_bytes,
                           mgs_error *error) {
    MGS_TRY(mgs_output_claim(output, path, header, system_bytes, error));
    return mgs_output_start(output, blank_stamp, error);
}

static uint64_t seal_of(const struct stat *file, bool with_time) {
    const int64_t words[] = {(int64_t)file->st_ino, file->st_size, with_time ? file->st_mtim.tv_sec : 0,
                             with_time ? file->st_mtim.tv_nsec : 0};
    return mgs_hash(0, words, sizeof words) | 1;
}

bool mgs_output_continues(const mgs_output *output, uint64_t tag, uint64_t checkpoint, uint64_t seal) {
    const mgs_stamp *stamp = &output->stamp;
    struct stat file;
    if (fstat(output->draft.fd, &file) != 0 || file.st_size != output->file_bytes)
        return false;
    if (mgs_stamp_is_sound(stamp))
        return stamp->tag == tag && stamp->checkpoint >= checkpoint;
    return memcmp(stamp, output->header, sizeof *stamp) == 0 &&
           (seal_of(&file, true) == seal || seal_of(&file, false) == seal);
}

bool mgs_output_was_published(const mgs_output *output, uint64_t seal) {
    struct stat file;
    return stat(output->draft.target, &file) == 0 && seal_of(&file, true) == seal;
}

mgs_code mgs_output_seal(const mgs_output *output, uint64_t *seal, mgs_error *error) {
    struct stat file;
    if (fstat(output->draft.fd, &file) != 0)
        return mgs_error_errno(error, MGS_FAILED, errno, "cannot write '%s'", output->draft.path);
    *seal = seal_of(&file, output->complete);
    return MGS_OK;
}

void mgs_output_adopt(mgs_output *output) {
    output->draft.open = false;
    output->joined = true;
}

mgs_code mgs_output_join(mgs_output *output, mgs_error *error) {
    if (output->system_bytes == 0)
        return MGS_OK;
    mgs_draft *draft = &output->draft;
    draft->fd = open(draft->temporary, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    draft->open = draft->fd >= 0;
    if (!draft->open)
        return mgs_error_errno(error, MGS_INVALID, errno, "cannot write beside '%s'", draft->path);
    mgs_stamp seen;
    if (mgs_file_read_at(draft->fd, draft->temporary, &seen, sizeof seen, 0, error) != MGS_OK ||
        memcmp(&seen, &output->stamp, sizeof seen) != 0)
        return mgs_error_set(error, MGS_INVALID, "'%s' is not the file that rank 0 sees", draft->temporary);
    return MGS_OK;
}

mgs_code mgs_output_write(const mgs_output *output, mgs_range range, const void *systems, mgs_error *error) {
    return mgs_file_write_at(output->draft.fd, output->draft.path, systems,
                             range.count * output->system_bytes,
                             output->data_offset + range.first * output->system_bytes, error);
}

mgs_code mgs_output_read(const mgs_output *output, mgs_range range, void *systems, mgs_error *error) {
    return mgs_file_read_at(output->draft.fd, output->draft.temporary, systems,
                            range.count * output->system_bytes,
                            output->data_offset + range.first * output->system_bytes, error);
}

mgs_code mgs_output_flush(mgs_output *output, mgs_error *error) {
    return output->draft.open ? mgs_draft_flush(&output->draft, error) : MGS_OK;
}

mgs_code mgs_output_complete(mgs_output *output, mgs_error *error) {
    if (!output->draft.open || output->complete)
        return MGS_OK;
    MGS_TRY(check_still_ours(output, error));
    MGS_TRY(mgs_file_write_at(output->draft.fd, output->draft.path, output->header, output->data_offset, 0,
                              error));
    output->complete = true;
    return MGS_OK;
}

mgs_code mgs_output_publish(mgs_output *output, mgs_error *error) {
    if (!output->draft.open)
        return MGS_OK;
    MGS_TRY(mgs_output_complete(output, error));
    MGS_TRY(mgs_draft_flush(&output->draft, error));
    return mgs_draft_publish(&output->draft, error);
}

void mgs_output_close(mgs_output *output) {
    if (!output->joined)
        mgs_draft_discard(&output->draft);
    else if (output->draft.open)
        close(output->draft.fd);
    output->draft.open = false;
}

static mgs_code write_results(void *context, mgs_range range, void *const arrays[MGS_ROLES],
                              mgs_error *error) {
    const mgs_output *outputs = context;
    for (int i = 0; i < MGS_OUTPUTS; i++)
        MGS_TRY(mgs_output_write(&outputs[i], range, arrays[mgs_output_role(i)], error));
    return MGS_OK;
}

mgs_sink mgs_output_sink(mgs_output outputs[MGS_OUTPUTS]) {
    if (outputs[MGS_OUTPUT_SOLUTION].system_bytes == 0 && outputs[MGS_OUTPUT_STATUS].system_bytes == 0)
        return (mgs_sink){.kind = MGS_SINK_NONE};
    return (mgs_sink){.kind = MGS_SINK_WRITER, .write = write_results, .context = outputs};
}
