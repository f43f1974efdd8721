#include "io/formats/mat_stream.h"

#include "base/file.h"
#include "io/formats/library.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#define SYMBOLS(X) X(inflateInit_) X(inflateReset) X(inflate) X(inflateEnd)

static struct { SYMBOLS(MGS_LIBRARY_MEMBER) } lib;
static const char *const symbols[] = {SYMBOLS(MGS_LIBRARY_NAME) NULL};
static mgs_library library = {MGS_ZLIB_PATH, "zlib1g-dev", symbols, &lib};

enum { MATRIX = 14, COMPRESSED = 15, TAG_BYTES = 8, INPUT_BYTES = 64 << 10 };

struct mgs_mat_stream {
    int fd;
    bool swapped, compressed, ended;
    int64_t next, end; /* what is left of the variable, in the file */
    int64_t padding;   /* before the next tag */
    z_stream inflater;
    unsigned char input[INPUT_BYTES];
};

typedef struct tag {
    uint32_t type, bytes;
} tag;

static mgs_code refuse_damage(mgs_error *error) {
    return mgs_error_set(error, MGS_INVALID,
                         "it is a damaged or truncated MATLAB file; copy or save it again");
}

static mgs_code read_plain(mgs_mat_stream *self, void *data, int64_t bytes, mgs_error *error) {
    if (bytes > self->end - self->next)
        return refuse_damage(error);
    self->next += bytes;
    return mgs_file_read_at(self->fd, "the MATLAB file", data, bytes, self->next - bytes, error);
}

/* Stops early at the end of the compressed data. */
static mgs_code inflate_into(mgs_mat_stream *self, void *data, int64_t bytes, mgs_error *error) {
    z_stream *inflater = &self->inflater;
    inflater->next_out = data;
    inflater->avail_out = (uInt)bytes;
    while (inflater->avail_out > 0 && !self->ended) {
        if (inflater->avail_in == 0) {
            inflater->next_in = self->input;
            inflater->avail_in = (uInt)mgs_min(INPUT_BYTES, self->end - self->next);
            MGS_TRY(read_plain(self, self->input, inflater->avail_in, error));
        }
        const int result = lib.inflate(inflater, Z_NO_FLUSH);
        self->ended = result == Z_STREAM_END;
        if (result != Z_OK && !self->ended)
            return refuse_damage(error);
    }
    return MGS_OK;
}

mgs_code mgs_mat_stream_read(mgs_mat_stream *stream, void *data, int64_t bytes, mgs_error *error) {
    if (!stream->compressed)
        return read_plain(stream, data, bytes, error);
    MGS_TRY(inflate_into(stream, data, bytes, error));
    return stream->inflater.avail_out == 0 ? MGS_OK : refuse_damage(error);
}

static mgs_code read_word(mgs_mat_stream *self, uint32_t *word, mgs_error *error) {
    MGS_TRY(mgs_mat_stream_read(self, word, sizeof *word, error));
    *word = self->swapped ? __builtin_bswap32(*word) : *word;
    return MGS_OK;
}

/* Elements are padded to 8 bytes. One of up to 4 has its length and its type in one word. */
static mgs_code read_tag(mgs_mat_stream *self, tag *found, mgs_error *error) {
    char padding[TAG_BYTES];
    MGS_TRY(mgs_mat_stream_read(self, padding, self->padding, error));
    MGS_TRY(read_word(self, &found->type, error));
    if (found->type >> 16) {
        *found = (tag){found->type & 0xffff, found->type >> 16};
        self->padding = 4 - (int64_t)found->bytes;
        return self->padding >= 0 ? MGS_OK : refuse_damage(error);
    }
    MGS_TRY(read_word(self, &found->bytes, error));
    self->padding = mgs_round_up(found->bytes, TAG_BYTES) - found->bytes;
    return MGS_OK;
}

/* A variable starts with its flags, its extents and its name. */
static mgs_code enter_variable(mgs_mat_stream *self, tag element, const char *name, bool *found,
                               mgs_error *error) {
    self->padding = 0;
    if (element.type == COMPRESSED) {
        self->compressed = true;
        self->ended = false;
        self->inflater.avail_in = 0;
        lib.inflateReset(&self->inflater);
        MGS_TRY(read_tag(self, &element, error));
        self->padding = 0;
    }
    if (element.type != MATRIX || element.bytes == 0)
        return MGS_OK;
    char text[MGS_PATH_BYTES];
    for (int i = 0; i < 3; i++) {
        MGS_TRY(read_tag(self, &element, error));
        if (element.bytes >= sizeof text)
            return MGS_OK;
        MGS_TRY(mgs_mat_stream_read(self, text, element.bytes, error));
    }
    text[element.bytes] = '\0';
    *found = strcmp(text, name) == 0;
    return MGS_OK;
}

mgs_code mgs_mat_stream_open(int fd, int64_t file_bytes, const char *name, mgs_mat_stream **opened,
                             mgs_error *error) {
    *opened = NULL;
    MGS_TRY(mgs_library_load(&library, error));
    mgs_mat_stream *self = *opened = calloc(1, sizeof *self);
    if (!self || lib.inflateInit_(&self->inflater, ZLIB_VERSION, sizeof self->inflater) != Z_OK)
        return mgs_error_memory(error, "a MATLAB file");
    uint16_t order = 0;
    self->fd = fd;
    self->next = MGS_MAT_HEADER_BYTES - sizeof order;
    self->end = file_bytes;
    MGS_TRY(read_plain(self, &order, sizeof order, error));
    self->swapped = order != ('M' << 8 | 'I');
    for (;; self->next = self->end) {
        tag element;
        bool found = false;
        self->compressed = false;
        self->padding = 0;
        self->end = file_bytes;
        MGS_TRY(read_tag(self, &element, error));
        if (element.bytes > file_bytes - self->next)
            return refuse_damage(error);
        self->end = self->next + element.bytes;
        MGS_TRY(enter_variable(self, element, name, &found, error));
        if (found)
            return MGS_OK;
    }
}

void mgs_mat_stream_close(mgs_mat_stream *stream) {
    if (stream)
        lib.inflateEnd(&stream->inflater);
    free(stream);
}

mgs_code mgs_mat_stream_next(mgs_mat_stream *stream, mgs_mat_part *part, mgs_error *error) {
    static const mgs_npy_type types[] = {[1] = {'i', 1}, {'u', 1}, {'i', 2},       {'u', 2},        {'i', 4},
                                         {'u', 4},       {'f', 4}, [9] = {'f', 8}, [12] = {'i', 8}, {'u', 8}};
    tag element;
    MGS_TRY(read_tag(stream, &element, error));
    const mgs_npy_type type = types[element.type < MGS_COUNT(types) ? element.type : 0];
    if (!type.bytes || element.bytes % (uint32_t)type.bytes ||
        (!stream->compressed && element.bytes > stream->end - stream->next))
        return refuse_damage(error);
    *part = (mgs_mat_part){{type.kind, type.bytes, stream->swapped},
                           element.bytes / (uint32_t)type.bytes,
                           stream->compressed ? -1 : stream->next};
    return MGS_OK;
}

mgs_code mgs_mat_stream_finish(mgs_mat_stream *stream, mgs_error *error) {
    char padding[TAG_BYTES];
    if (!stream->compressed)
        return MGS_OK;
    MGS_TRY(inflate_into(stream, padding, sizeof padding, error));
    return stream->ended ? MGS_OK : refuse_damage(error);
}
