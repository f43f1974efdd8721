#include "io/output.h"

#include "base/hash.h"
#include "io/hdf5_output.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { KERNEL_ENOTSUPP = 524 }; /* no header has it, but Lustre and NFS let it out */

static const mgs_partial_header blank_header = {.magic = "MGSDRAF"};

_Static_assert((int)MGS_NPY_WRITTEN_HEADER_BYTES <= MGS_HDF5_HEADER_BYTES,
               "an output has room for either header");

mgs_array_path mgs_output_place(const char *path, mgs_role role) {
    mgs_array_path place = mgs_array_path_of_output(path);
    if (place.extension == MGS_EXTENSION_HDF5 && !place.name[0])
        snprintf(place.name, sizeof place.name, "%s", role == MGS_A ? "A" : mgs_role_name(role));
    return place;
}

/* Two outputs may give the same HDF5 file and no name, so the second goes by the name that it gets. */
mgs_code mgs_output_claim_file(mgs_partial_file *file, const char *path, mgs_role role, mgs_error *error) {
    const mgs_array_path place = mgs_output_place(path, role);
    char named[2 * MGS_PATH_BYTES];
    snprintf(named, sizeof named, "%s:%s", place.file, place.name);
    const bool is_second = place.name[0] && (role == MGS_STATUS || role == MGS_B);
    return mgs_partial_file_claim(file, is_second ? named : path, MGS_PARTIAL_FILE_SUFFIX, error);
}

static mgs_code check_format(const mgs_array_path *place, mgs_error *error) {
    if (place->extension != MGS_EXTENSION_READ_ONLY)
        return MGS_OK;
    return mgs_error_set(error, MGS_INVALID,
                         "cannot write '%s': MATLAB and .npz files are only read; name a .npy file, or "
                         "FILE.h5:NAME, which MATLAB reads with h5read",
                         place->file);
}

mgs_code mgs_output_check(const char *path, mgs_role role, bool *exists, mgs_error *error) {
    const mgs_array_path place = mgs_output_place(path, role);
    mgs_partial_file trial;
    struct stat older;
    MGS_TRY(check_format(&place, error));
    MGS_TRY(mgs_partial_file_open(&trial, place.file, error));
    mgs_partial_file_discard(&trial);
    *exists = lstat(place.file, &older) == 0;
    return place.name[0] ? mgs_hdf5_output_check(&place, exists, error) : MGS_OK;
}

mgs_code mgs_output_claim(mgs_output *output, const char *path, const mgs_shape *shape, mgs_role role,
                          mgs_error *error) {
    *output = (mgs_output){.system_bytes = mgs_problem_bytes(&shape->problem, role),
                           .place = mgs_output_place(path, role),
                           .npy = mgs_shape_header(shape, role)};
    MGS_TRY(check_format(&output->place, error));
    if (!mgs_npy_data_bytes(&output->npy, &output->file_bytes) ||
        output->file_bytes > INT64_MAX - MGS_HDF5_HEADER_BYTES)
        return mgs_error_errno(error, MGS_INVALID, EFBIG, "cannot write '%s'", path);
    if (output->place.name[0]) {
        if (shape->reversed_in_hdf5)
            output->npy = mgs_npy_transposed(&output->npy);
        MGS_TRY(mgs_hdf5_output_make_header(output, error));
    } else {
        mgs_npy_format(&output->npy, output->header);
        output->data_offset = output->npy.data_offset;
        output->file_bytes += output->data_offset;
    }

    mgs_partial_file *file = &output->partial_file;
    MGS_TRY(mgs_output_claim_file(file, path, role, error));
    file->kept = file->found_bytes >= (int64_t)sizeof output->partial_header;
    return mgs_partial_header_read(file, &output->partial_header, error);
}

mgs_code mgs_partial_header_read(const mgs_partial_file *file, mgs_partial_header *header, mgs_error *error) {
    *header = (mgs_partial_header){0};
    return file->found_bytes >= (int64_t)sizeof *header
               ? mgs_file_read_at(file->fd, file->temporary, header, sizeof *header, 0, error)
               : MGS_OK;
}

bool mgs_partial_header_is_sound(const mgs_partial_header *header) {
    return memcmp(header->magic, blank_header.magic, sizeof header->magic) == 0;
}

static mgs_code write_partial_header(const mgs_output *output, mgs_error *error) {
    return mgs_file_write_at(output->partial_file.fd, output->partial_file.path, &output->partial_header,
                             sizeof output->partial_header, 0, error);
}

/* Where locks do not keep jobs apart, the later one has the partial file, and may have published it. */
static mgs_code check_still_ours(const mgs_output *output, mgs_error *error) {
    const mgs_partial_file *file = &output->partial_file;
    mgs_partial_header seen;
    MGS_TRY(mgs_partial_file_check_held(file, error));
    MGS_TRY(mgs_file_read_at(file->fd, file->temporary, &seen, sizeof seen, 0, error));
    if (seen.visit != output->partial_header.visit)
        return mgs_error_set(error, MGS_FAILED, "cannot write '%s': another job has taken '%s' over",
                             file->path, file->temporary);
    return MGS_OK;
}

mgs_code mgs_output_count(mgs_output *output, uint64_t checkpoint, mgs_error *error) {
    MGS_TRY(check_still_ours(output, error));
    output->partial_header.checkpoint = checkpoint;
    return write_partial_header(output, error);
}

mgs_code mgs_output_take_over(mgs_output *output, mgs_partial_header header, mgs_error *error) {
    output->partial_header = header;
    memcpy(output->partial_header.magic, blank_header.magic, sizeof header.magic);
    MGS_TRY(mgs_file_random_tag(&output->partial_header.visit, error));
    return write_partial_header(output, error);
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

mgs_code mgs_output_start(mgs_output *output, mgs_partial_header header, mgs_error *error) {
    MGS_TRY(mgs_partial_file_renew(&output->partial_file, error));
    const int64_t bytes = output->file_bytes;
    if (!reserve(output->partial_file.fd, bytes))
        return mgs_error_errno(error, MGS_FAILED, errno, "cannot reserve %" PRId64 " bytes for '%s'", bytes,
                               output->partial_file.path);
    return mgs_output_take_over(output, header, error);
}

mgs_code mgs_output_create(mgs_output *output, const char *path, const mgs_shape *shape, mgs_role role,
                           mgs_error *error) {
    MGS_TRY(mgs_output_claim(output, path, shape, role, error));
    return mgs_output_start(output, blank_header, error);
}

static uint64_t identity_of(const struct stat *file, bool with_time) {
    const int64_t words[] = {(int64_t)file->st_ino, file->st_size, with_time ? file->st_mtim.tv_sec : 0,
                             with_time ? file->st_mtim.tv_nsec : 0};
    return mgs_hash(0, words, sizeof words) | 1;
}

bool mgs_output_continues(const mgs_output *output, uint64_t tag, uint64_t checkpoint, uint64_t identity) {
    const mgs_partial_header *header = &output->partial_header;
    struct stat file;
    if (fstat(output->partial_file.fd, &file) != 0 || file.st_size != output->file_bytes)
        return false;
    if (mgs_partial_header_is_sound(header))
        return header->tag == tag && header->checkpoint >= checkpoint;
    return memcmp(header, output->header, sizeof *header) == 0 &&
           (identity_of(&file, true) == identity || identity_of(&file, false) == identity);
}

bool mgs_output_was_published(const mgs_output *output, uint64_t identity) {
    struct stat file;
    return stat(output->partial_file.target, &file) == 0 && identity_of(&file, true) == identity;
}

mgs_code mgs_output_identify(const mgs_output *output, uint64_t *identity, mgs_error *error) {
    struct stat file;
    if (fstat(output->partial_file.fd, &file) != 0)
        return mgs_error_errno(error, MGS_FAILED, errno, "cannot write '%s'", output->partial_file.path);
    *identity = identity_of(&file, output->complete);
    return MGS_OK;
}

mgs_code mgs_output_join(mgs_output *output, bool writes, mgs_error *error) {
    output->partial_file.open = false;
    output->joined = true;
    if (!writes || output->system_bytes == 0)
        return MGS_OK;
    mgs_partial_file *file = &output->partial_file;
    file->fd = open(file->temporary, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    file->open = file->fd >= 0;
    if (!file->open)
        return mgs_error_errno(error, MGS_INVALID, errno, "cannot write beside '%s'", file->path);
    mgs_partial_header seen;
    if (mgs_file_read_at(file->fd, file->temporary, &seen, sizeof seen, 0, error) != MGS_OK ||
        memcmp(&seen, &output->partial_header, sizeof seen) != 0)
        return mgs_error_set(error, MGS_INVALID, "'%s' is not the file that rank 0 sees", file->temporary);
    return MGS_OK;
}

mgs_code mgs_output_write(const mgs_output *output, mgs_range range, const void *systems, mgs_error *error) {
    return mgs_file_write_at(output->partial_file.fd, output->partial_file.path, systems,
                             range.count * output->system_bytes,
                             output->data_offset + range.first * output->system_bytes, error);
}

mgs_code mgs_output_read(const mgs_output *output, mgs_range range, void *systems, mgs_error *error) {
    return mgs_file_read_at(output->partial_file.fd, output->partial_file.temporary, systems,
                            range.count * output->system_bytes,
                            output->data_offset + range.first * output->system_bytes, error);
}

mgs_code mgs_output_flush(mgs_output *output, mgs_error *error) {
    return output->partial_file.open ? mgs_partial_file_flush(&output->partial_file, error) : MGS_OK;
}

mgs_code mgs_output_complete(mgs_output *output, mgs_error *error) {
    if (!output->partial_file.open || output->complete)
        return MGS_OK;
    MGS_TRY(check_still_ours(output, error));
    MGS_TRY(mgs_file_write_at(output->partial_file.fd, output->partial_file.path, output->header,
                              output->data_offset, 0, error));
    output->complete = true;
    return MGS_OK;
}

mgs_code mgs_output_publish(mgs_output *outputs, int count, mgs_error *error) {
    bool waits[MGS_OUTPUTS] = {0};
    for (int i = 0; i < count; i++) {
        waits[i] = outputs[i].partial_file.open;
        MGS_TRY(mgs_output_complete(&outputs[i], error));
        MGS_TRY(mgs_output_flush(&outputs[i], error));
    }
    for (int i = 0; i < count; i++) {
        mgs_output *together[MGS_OUTPUTS];
        int members = 0;
        for (int j = i; j < count; j++) {
            if (waits[j] && strcmp(outputs[i].partial_file.target, outputs[j].partial_file.target) == 0) {
                together[members++] = &outputs[j];
                waits[j] = false;
            }
        }
        if (members > 0)
            MGS_TRY(together[0]->place.name[0] ? mgs_hdf5_output_publish(together, members, error)
                                               : mgs_partial_file_publish(&together[0]->partial_file, error));
    }
    return MGS_OK;
}

void mgs_output_close(mgs_output *output) {
    if (!output->joined)
        mgs_partial_file_discard(&output->partial_file);
    else if (output->partial_file.open)
        close(output->partial_file.fd);
    output->partial_file.open = false;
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

static mgs_code write_bytes(void *outputs, mgs_role role, const void *data, int64_t bytes, int64_t offset,
                            mgs_error *error) {
    const mgs_partial_file *file = &((const mgs_output *)outputs)[role == MGS_STATUS].partial_file;
    return mgs_file_write_at(file->fd, file->path, data, bytes, offset, error);
}

mgs_file_layout mgs_output_layout(mgs_output outputs[MGS_OUTPUTS]) {
    mgs_file_layout layout = {.write = write_bytes, .context = outputs};
    for (int i = 0; i < MGS_OUTPUTS; i++) {
        layout.system_bytes[mgs_output_role(i)] = outputs[i].system_bytes;
        layout.offset[mgs_output_role(i)] = outputs[i].data_offset;
    }
    return layout;
}
