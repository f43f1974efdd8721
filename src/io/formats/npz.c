/* NumPy's .npz: a zip archive of .npy files, through libzip. */
#include "io/formats/format.h"
#include "io/formats/library.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <zip.h>

// clang-format off
#define SYMBOLS(X) \
    X(zip_source_filep_create) X(zip_source_free) X(zip_open_from_source) X(zip_discard) X(zip_strerror) \
    X(zip_get_num_entries) X(zip_get_name) X(zip_stat_index) X(zip_fopen_index) X(zip_fread) X(zip_fclose) \
    X(zip_file_strerror) X(zip_error_strerror) X(zip_error_fini)
// clang-format on

static struct { SYMBOLS(MGS_LIBRARY_MEMBER) } lib;
static const char *const symbols[] = {SYMBOLS(MGS_LIBRARY_NAME) NULL};
static mgs_library library = {MGS_LIBZIP_PATH, "libzip-dev", symbols, &lib};

enum { STEP_BYTES = MGS_NPY_MAX_HEADER_BYTES };

typedef struct archive {
    mgs_decoder decoder;
    FILE *stream; /* the archive's own */
    zip_t *zip;
    zip_file_t *member;
    char *buffer;
    zip_uint64_t index;
    int64_t header_bytes;
} archive;

static void close_archive(mgs_decoder *decoder) {
    archive *self = (archive *)decoder;
    if (self->member)
        lib.zip_fclose(self->member);
    if (self->zip)
        lib.zip_discard(self->zip);
    free(self->buffer);
}

static mgs_code open_archive(archive *self, int fd, mgs_error *error) {
    if (!(self->buffer = malloc(STEP_BYTES)))
        return mgs_error_memory(error, "a .npz file");
    if (!(self->stream = fopen(mgs_format_open_path(fd).text, "rbe")))
        return mgs_error_errno(error, MGS_INVALID, errno, "it cannot be opened");
    zip_error_t why = {0};
    zip_source_t *source = lib.zip_source_filep_create(self->stream, 0, -1, &why);
    if (source && (self->zip = lib.zip_open_from_source(source, ZIP_RDONLY, &why)))
        return MGS_OK;
    if (source)
        lib.zip_source_free(source);
    else
        fclose(self->stream);
    mgs_error_format(error, MGS_INVALID, 0,
                     "it is a damaged or truncated .npz file (%s); copy or save it again",
                     lib.zip_error_strerror(&why));
    lib.zip_error_fini(&why);
    return MGS_INVALID;
}

static mgs_code choose_member(archive *self, mgs_array *array, mgs_error *error) {
    mgs_choice choice = {array->place.name};
    const zip_int64_t count = lib.zip_get_num_entries(self->zip, 0);
    for (zip_uint64_t i = 0; (zip_int64_t)i < count; i++) {
        const char *member = lib.zip_get_name(self->zip, i, 0), *dot = member ? strrchr(member, '.') : NULL;
        if (!dot || strcmp(dot, ".npy") != 0)
            continue;
        char name[MGS_PATH_BYTES];
        snprintf(name, sizeof name, "%.*s", (int)(dot - member), member);
        if (mgs_choice_offer(&choice, name))
            self->index = i;
    }
    return mgs_choice_settle(&choice, array, error);
}

static mgs_code open_member(archive *self, mgs_error *error) {
    if (self->member)
        lib.zip_fclose(self->member);
    if (!(self->member = lib.zip_fopen_index(self->zip, self->index, 0)))
        return mgs_error_set(error, MGS_INVALID, "it cannot be unpacked (%s)", lib.zip_strerror(self->zip));
    return MGS_OK;
}

/* Asked for no bytes, it expects the end, which is where libzip compares the checksum. */
static mgs_code read_member(const archive *self, int64_t bytes, mgs_error *error) {
    const zip_int64_t got = lib.zip_fread(self->member, self->buffer, (zip_uint64_t)mgs_max(bytes, 1));
    if (got == bytes)
        return MGS_OK;
    return mgs_error_set(error, MGS_INVALID, "it is damaged (%s); copy or save it again",
                         got < 0 ? lib.zip_file_strerror(self->member) : "its length is wrong");
}

static mgs_code unpack(const mgs_unpacking *to, mgs_error *error) {
    archive *self = (archive *)to->array->decoder;
    const int64_t total = mgs_npy_bytes(&to->array->npy);
    bool sound = open_member(self, error) == MGS_OK && read_member(self, self->header_bytes, error) == MGS_OK;
    for (int64_t done = 0; sound && done < total; done += STEP_BYTES) {
        const int64_t bytes = mgs_min(STEP_BYTES, total - done);
        MGS_TRY(mgs_stop_check_ask(to->stop, error));
        sound = read_member(self, bytes, error) == MGS_OK;
        if (sound)
            MGS_TRY(mgs_unpacking_write(to, self->buffer, bytes, done, error));
    }
    if (sound && read_member(self, 0, error) == MGS_OK)
        return MGS_OK;
    return mgs_error_prefix(error, "cannot use '%s'", to->array->path);
}

/* libzip has no call for a member's place in the file, but its stream stands just after what it has read.
 * Gives -1 unless those very bytes are found there. */
static int64_t find_member(const archive *self, const mgs_array *array, int64_t bytes_read) {
    const int64_t start = ftello(self->stream) - bytes_read;
    char *seen = malloc((size_t)bytes_read);
    mgs_error ignored;
    const bool found = seen && mgs_file_read_at(array->fd, "", seen, bytes_read, start, &ignored) == MGS_OK &&
                       memcmp(seen, self->buffer, (size_t)bytes_read) == 0;
    free(seen);
    return found ? start : -1;
}

mgs_code mgs_npz_inspect(mgs_array *array, mgs_error *error) {
    MGS_TRY(mgs_library_load(&library, error));
    MGS_TRY(mgs_format_keep_decoder(array, &(archive){{unpack, .close = close_archive}}.decoder,
                                    sizeof(archive), error));
    archive *self = (archive *)array->decoder;
    MGS_TRY(open_archive(self, array->fd, error));
    MGS_TRY(choose_member(self, array, error));
    zip_stat_t info;
    if (lib.zip_stat_index(self->zip, self->index, 0, &info) != 0 || info.size > INT64_MAX)
        return mgs_error_set(error, MGS_INVALID, "its directory is damaged; copy or save it again");
    const int64_t bytes = (int64_t)info.size, available = mgs_min(bytes, STEP_BYTES);
    MGS_TRY(open_member(self, error));
    MGS_TRY(read_member(self, available, error));
    MGS_TRY(mgs_npy_parse(self->buffer, available, bytes, &array->npy, error));
    MGS_TRY(mgs_npy_check_nothing_follows(&array->npy, bytes, error));
    self->header_bytes = array->npy.data_offset;

    const int64_t start = info.comp_method == ZIP_CM_STORE ? find_member(self, array, available) : -1;
    if (start >= 0 && info.comp_size == info.size) {
        array->npy.data_offset += start;
        mgs_format_drop_decoder(array);
    }
    return MGS_OK;
}
