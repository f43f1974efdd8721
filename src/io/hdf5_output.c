#include "io/hdf5_output.h"

#include "io/interleaved.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define TURN_SUFFIX ".turn" MGS_PARTIAL_FILE_SUFFIX
#define COPY_SUFFIX ".copy" MGS_PARTIAL_FILE_SUFFIX
#define STEP_BYTES (4 * MGS_MIB)

static mgs_code name_file(mgs_code code, const char *file, mgs_error *error) {
    return code == MGS_OK ? MGS_OK : mgs_error_prefix(error, "cannot write '%s'", file);
}

mgs_code mgs_hdf5_output_check(const mgs_array_path *place, bool *exists, mgs_error *error) {
    mgs_hdf5_survey survey = {0};
    struct stat file;
    if (stat(place->file, &file) == 0 && S_ISREG(file.st_mode) && file.st_size > 0)
        MGS_TRY(
            name_file(mgs_hdf5_survey_file(place->file, &(mgs_hdf5_array){place->name}, 1, &survey, error),
                      place->file, error));
    *exists = survey.has_any;
    return MGS_OK;
}

bool mgs_hdf5_output_is_among_others(const mgs_array_path *place) {
    const mgs_hdf5_array usual[] = {{mgs_role_name(MGS_X)}, {mgs_role_name(MGS_STATUS)}};
    mgs_hdf5_survey survey;
    mgs_error ignored; /* such a file is refused when it is opened */
    bool exists;
    return mgs_hdf5_output_check(place, &exists, &ignored) == MGS_OK && exists &&
           (mgs_hdf5_survey_file(place->file, usual, MGS_COUNT(usual), &survey, &ignored) != MGS_OK ||
            survey.has_more);
}

/* The arrays must follow the header without a gap, in their order. */
static mgs_code read_header(mgs_output *output, const mgs_partial_file *model, mgs_hdf5_array *arrays,
                            int count, bool *fits, mgs_error *error) {
    MGS_TRY(name_file(mgs_hdf5_add_arrays(model->temporary, true, arrays, count, error), model->path, error));
    int64_t start = lseek(model->fd, 0, SEEK_END);
    for (int i = count - 1; i >= 0; i--) {
        const int64_t bytes = mgs_npy_bytes(&arrays[i].npy);
        start -= bytes;
        if (bytes > 0 && start != arrays[i].npy.data_offset)
            return MGS_OK;
    }
    if (start > MGS_HDF5_HEADER_BYTES)
        return MGS_OK;
    *fits = true;
    output->file_bytes = lseek(model->fd, 0, SEEK_END);
    output->data_offset = start;
    return mgs_file_read_at(model->fd, model->temporary, output->header, start, 0, error);
}

/* The library lays out a file whose data is one hole. Unless that fits, the output stays as it was. */
static mgs_code lay_out(mgs_output *output, mgs_hdf5_array *arrays, int count, bool *fits, mgs_error *error) {
    mgs_partial_file model;
    *fits = false;
    MGS_TRY(mgs_partial_file_open(&model, output->place.file, error));
    const mgs_code code = read_header(output, &model, arrays, count, fits, error);
    mgs_partial_file_discard(&model);
    return code;
}

mgs_code mgs_hdf5_output_make_header(mgs_output *output, mgs_error *error) {
    bool exists, fits;
    mgs_hdf5_array array = {output->place.name, output->npy};
    if (mgs_npy_needs_reordering(&array.npy))
        array.npy = mgs_npy_transposed(&array.npy);
    MGS_TRY(mgs_hdf5_output_check(&output->place, &exists, error));
    MGS_TRY(lay_out(output, &array, 1, &fits, error));
    return fits ? MGS_OK
                : mgs_error_set(error, MGS_INVALID,
                                "cannot write '%s': the array's name lies in too many groups",
                                output->place.file);
}

mgs_code mgs_hdf5_output_pair(mgs_output outputs[MGS_OUTPUTS], mgs_error *error) {
    mgs_hdf5_array arrays[MGS_OUTPUTS];
    for (int i = 0; i < MGS_OUTPUTS; i++) {
        arrays[i] = (mgs_hdf5_array){outputs[i].place.name, outputs[i].npy};
        if (!outputs[i].place.name[0] || mgs_npy_needs_reordering(&outputs[i].npy) ||
            strcmp(outputs[i].partial_file.target, outputs[0].partial_file.target) != 0)
            return MGS_OK;
    }
    return lay_out(&outputs[0], arrays, MGS_OUTPUTS, &outputs[0].has_room_for_next, error);
}

/* On NFS, pages that this host has cached may be older than what other hosts' ranks wrote. */
static mgs_code open_results(const mgs_output *output, mgs_array *array, mgs_error *error) {
    const mgs_partial_file *file = &output->partial_file;
    *array = (mgs_array){.fd = file->fd, .npy = output->npy};
    snprintf(array->path, sizeof array->path, "%s", file->temporary);
    array->npy.data_offset = output->data_offset;
    if (mgs_file_system_of(file->fd) != MGS_FILE_SYSTEM_OTHER)
        return MGS_OK;
    if (fdatasync(file->fd) != 0)
        return mgs_error_errno(error, MGS_FAILED, errno, "cannot write '%s'", file->path);
    posix_fadvise(file->fd, 0, 0, POSIX_FADV_DONTNEED);
    return MGS_OK;
}

/* The kernel's copy shares blocks, or stays on the server, where the file system can do that. */
static mgs_code copy_bytes(const mgs_array *from, int64_t bytes, const mgs_partial_file *to, int64_t offset,
                           mgs_error *error) {
    char buffer[256 << 10];
    for (int64_t done = 0; done < bytes;) {
        MGS_TRY(mgs_signals_check(error));
        int64_t step =
            copy_file_range(from->fd, &(off64_t){from->npy.data_offset + done}, to->fd,
                            &(off64_t){offset + done}, (size_t)mgs_min(bytes - done, 16 * STEP_BYTES), 0);
        if (step <= 0) {
            step = mgs_min(bytes - done, sizeof buffer);
            MGS_TRY(mgs_array_read_bytes(from, buffer, step, done, error));
            MGS_TRY(mgs_file_write_at(to->fd, to->path, buffer, step, offset + done, error));
        }
        done += step;
    }
    return MGS_OK;
}

mgs_code mgs_hdf5_output_gather(const mgs_output outputs[MGS_OUTPUTS], mgs_error *error) {
    mgs_array next;
    if (!outputs[0].has_room_for_next)
        return MGS_OK;
    if (!outputs[1].partial_file.open)
        return mgs_error_set(error, MGS_FAILED, "internal error: '%s' lacks an array", outputs[0].place.file);
    MGS_TRY(open_results(&outputs[1], &next, error));
    const int64_t bytes = mgs_npy_bytes(&next.npy);
    return copy_bytes(&next, bytes, &outputs[0].partial_file, outputs[0].file_bytes - bytes, error);
}

typedef struct publication {
    mgs_output *const *outputs;
    int count;
    const char *file;
    mgs_hdf5_array arrays[MGS_OUTPUTS];
    mgs_partial_file turn, copy;
    mgs_array older; /* the whole of the user's file, if it has content */
    mgs_interleaved *reordering;
    char *buffer;
} publication;

/* A job that holds the turn is copying, which takes as long as it takes. */
static mgs_code await_turn(publication *self, mgs_error *error) {
    enum { ATTEMPTS = 3 }; /* the holder may have left since the claim failed */
    for (int failures = 0; mgs_partial_file_claim(&self->turn, self->file, TURN_SUFFIX, error) != MGS_OK;) {
        const int fd = mgs_partial_file_peek(self->file, TURN_SUFFIX);
        const bool is_held = fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
        if (fd >= 0)
            close(fd);
        if (!is_held && ++failures == ATTEMPTS)
            return error->code;
        MGS_TRY(mgs_signals_check(error));
    }
    return MGS_OK;
}

/* The shared lock is the one that HDF5's readers take, and keeps its writers out. */
static mgs_code open_older(publication *self, mgs_hdf5_survey *survey, mgs_error *error) {
    mgs_array *older = &self->older;
    struct stat file;
    snprintf(older->path, sizeof older->path, "%s", self->file);
    older->fd = open(self->turn.target, O_RDONLY | O_CLOEXEC);
    older->open = older->fd >= 0;
    if (!older->open && errno == ENOENT)
        return MGS_OK;
    if (older->open && flock(older->fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return mgs_error_set(error, MGS_FAILED, "cannot write '%s': a program has it open for writing",
                             self->file);
    if (!older->open || fstat(older->fd, &file) != 0)
        return mgs_error_errno(error, MGS_FAILED, errno, "cannot read '%s'", self->file);
    older->mark = mgs_mark_of(&file);
    if (file.st_size == 0)
        return MGS_OK;
    return name_file(mgs_hdf5_survey_file(self->turn.target, self->arrays, self->count, survey, error),
                     self->file, error);
}

/* HDF5 knows only C order. A status is moved as if it were a float32, which changes no bit. */
static mgs_code copy_array(publication *self, const mgs_output *output, int64_t to, mgs_error *error) {
    mgs_array from;
    MGS_TRY(open_results(output, &from, error));
    const int64_t bytes = mgs_npy_bytes(&from.npy), each = from.npy.type.bytes;
    if (!mgs_npy_needs_reordering(&from.npy))
        return copy_bytes(&from, bytes, &self->copy, to, error);

    const mgs_dtype dtype = each == 4 ? MGS_FLOAT32 : each == 8 ? MGS_FLOAT64 : MGS_COMPLEX128;
    from.npy.type = mgs_npy_type_of(dtype);
    MGS_TRY(mgs_interleaved_open(&from, &from.npy, from.npy.shape.axes, dtype, &self->reordering, error));
    for (int64_t done = 0; done < bytes; done += STEP_BYTES) {
        const int64_t step = mgs_min(bytes - done, STEP_BYTES);
        MGS_TRY(mgs_signals_check(error));
        MGS_TRY(mgs_interleaved_read(self->reordering, (mgs_range){done / each, step / each}, self->buffer,
                                     error));
        MGS_TRY(mgs_file_write_at(self->copy.fd, self->file, self->buffer, step, to + done, error));
    }
    mgs_interleaved_close(self->reordering);
    self->reordering = NULL;
    return MGS_OK;
}

static mgs_code make_copy(publication *self, bool keeps_older, mgs_error *error) {
    if (!(self->buffer = malloc(STEP_BYTES)))
        return mgs_error_memory(error, self->file);
    MGS_TRY(mgs_partial_file_claim(&self->copy, self->file, COPY_SUFFIX, error));
    MGS_TRY(mgs_partial_file_renew(&self->copy, error));
    flock(self->copy.fd, LOCK_UN); /* the library wants the lock, and the turn protects the file */
    if (keeps_older)
        MGS_TRY(copy_bytes(&self->older, self->older.mark.bytes, &self->copy, 0, error));
    MGS_TRY(
        name_file(mgs_hdf5_add_arrays(self->copy.temporary, !keeps_older, self->arrays, self->count, error),
                  self->file, error));
    for (int i = 0; i < self->count; i++)
        MGS_TRY(copy_array(self, self->outputs[i], self->arrays[i].npy.data_offset, error));
    return mgs_partial_file_flush(&self->copy, error);
}

/* Not every writer takes locks. */
static mgs_code check_older_stands(const publication *self, mgs_error *error) {
    struct stat file;
    const mgs_file_mark now = stat(self->turn.target, &file) == 0 ? mgs_mark_of(&file) : (mgs_file_mark){0};
    if (mgs_mark_is_same(&now, &self->older.mark))
        return MGS_OK;
    return mgs_error_set(error, MGS_FAILED, "cannot write '%s': another program changed it meanwhile",
                         self->file);
}

static mgs_code publish(publication *self, mgs_error *error) {
    mgs_hdf5_survey survey = {0};
    MGS_TRY(await_turn(self, error));
    MGS_TRY(open_older(self, &survey, error));
    const bool copies = survey.has_more || self->count != 1 + self->outputs[0]->has_room_for_next ||
                        mgs_npy_needs_reordering(&self->outputs[0]->npy);
    if (copies)
        MGS_TRY(make_copy(self, survey.has_more, error));
    MGS_TRY(check_older_stands(self, error));
    return mgs_partial_file_publish(copies ? &self->copy : &self->outputs[0]->partial_file, error);
}

mgs_code mgs_hdf5_output_publish(mgs_output *const *outputs, int count, mgs_error *error) {
    publication self = {outputs, count, outputs[0]->partial_file.target};
    for (int i = 0; i < count; i++)
        self.arrays[i] = (mgs_hdf5_array){outputs[i]->place.name, outputs[i]->npy};
    const mgs_code code = publish(&self, error);
    mgs_interleaved_close(self.reordering);
    free(self.buffer);
    mgs_array_close(&self.older);
    mgs_partial_file_discard(&self.copy);
    self.turn.kept = false;
    mgs_partial_file_discard(&self.turn);
    if (code == MGS_INVALID) /* the work is done, and a later run can publish it */
        return error->code = MGS_FAILED;
    return code;
}
