/* A MATLAB file of version 7, through the reader of its elements. */
#include "fuzz/target.h"

#include "io/formats/mat_stream.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static mgs_code read_variable(mgs_mat_stream *stream, int64_t file_bytes, mgs_error *error) {
    mgs_mat_part part;
    MGS_TRY(mgs_mat_stream_next(stream, &part, error));
    const int64_t bytes = part.count * part.type.bytes;
    mgs_fuzz_require(part.offset < 0 || part.offset + bytes <= file_bytes, "plain data lies within the file");
    char data[4096];
    for (int64_t done = 0; done < bytes; done += sizeof data)
        MGS_TRY(mgs_mat_stream_read(stream, data, mgs_min(sizeof data, bytes - done), error));
    return mgs_mat_stream_finish(stream, error);
}

bool mgs_fuzz_read(const uint8_t *data, int64_t size) {
    const int fd = memfd_create("mat", MFD_CLOEXEC);
    mgs_fuzz_require(write(fd, data, (size_t)size) == size, "the input can be put into a file");
    mgs_mat_stream *stream;
    mgs_error error;
    const bool accepted = mgs_mat_stream_open(fd, size, "A", &stream, &error) == MGS_OK &&
                          read_variable(stream, size, &error) == MGS_OK;
    mgs_mat_stream_close(stream);
    close(fd);
    return accepted;
}

/* A = uint8([1 2; 3 4]): plain, and as one stored block of a zlib stream. */
void mgs_fuzz_make_seeds(mgs_fuzz_sower *sow) {
    const uint32_t variable[] = {14, 48, 6, 8, 9, 0, 5, 8, 2, 2, 1 << 16 | 1, 'A', 4 << 16 | 2, 0x04020301};
    const uint8_t block[] = {0x78, 1, 1, sizeof variable, 0, 255 - sizeof variable, 255};
    const uint32_t tag[] = {15, sizeof block + sizeof variable + 4};
    uint32_t low = 1, high = 0;
    for (size_t i = 0; i < sizeof variable; i++)
        high += low += ((const uint8_t *)variable)[i];
    const uint8_t checksum[] = {high >> 8 & 255, high & 255, low >> 8 & 255, low & 255};

    char seed[256] = {[MGS_MAT_HEADER_BYTES - 2] = 'I', 'M'};
    char *const start = seed + MGS_MAT_HEADER_BYTES;
    sow(seed, (char *)mempcpy(start, variable, sizeof variable) - seed);
    char *end = mempcpy(mempcpy(start, tag, sizeof tag), block, sizeof block);
    end = mempcpy(mempcpy(end, variable, sizeof variable), checksum, sizeof checksum);
    sow(seed, end - seed);
}
