/* Two .npy headers, end to end, through the parser and the shapes to the headers of the outputs. */
#include "fuzz/target.h"

#include "io/shape.h"

#include <string.h>

static void require_round_trip(mgs_npy written) {
    char header[MGS_NPY_WRITTEN_HEADER_BYTES];
    mgs_npy_format(&written, header);
    mgs_npy read;
    mgs_error error;
    mgs_fuzz_require(mgs_npy_parse(header, written.data_offset, INT64_MAX, &read, &error) == MGS_OK,
                     "an output's header can be read");
    mgs_fuzz_require(read.shape.axes == written.shape.axes &&
                         memcmp(read.shape.extent, written.shape.extent,
                                (size_t)read.shape.axes * sizeof *read.shape.extent) == 0,
                     "an output's shape reads back");
}

static int64_t elements(const mgs_npy *npy) {
    int64_t bytes = 0;
    mgs_fuzz_require(mgs_npy_data_bytes(npy, &bytes), "an accepted array's size can be counted");
    return bytes / npy->type.bytes;
}

static bool read_shape(const mgs_array *a, const mgs_array *b, mgs_layout layout) {
    mgs_shape shape;
    mgs_error error;
    if (mgs_shape_of_files(a, b, &(mgs_problem){.layout = layout}, &shape, &error) != MGS_OK)
        return false;
    const int64_t n = shape.problem.n, rhs_systems = shape.rhs_form == MGS_RHS_SHARED ? 1 : shape.systems;
    mgs_fuzz_require(n >= 1 && n <= MGS_MAX_N, "n is within its limits");
    mgs_fuzz_require(elements(&a->npy) == shape.systems * n * n, "the systems are all of A");
    mgs_fuzz_require(elements(&b->npy) == rhs_systems * n * shape.problem.nrhs, "the systems are all of b");
    require_round_trip(mgs_shape_header(&shape, MGS_X));
    require_round_trip(mgs_shape_header(&shape, MGS_STATUS));
    return true;
}

bool mgs_fuzz_read(const uint8_t *data, int64_t size) {
    mgs_array a = {.path = "A"}, b = {.path = "b"};
    mgs_error error;
    int64_t bytes = 0;
    if (mgs_npy_parse(data, size, size, &a.npy, &error) == MGS_OK)
        mgs_fuzz_require(mgs_npy_data_bytes(&a.npy, &bytes) && a.npy.data_offset + bytes <= size,
                         "an accepted file holds its data");

    /* As the start of endless files, so that the search reaches large shapes without their data. */
    if (mgs_npy_parse(data, size, INT64_MAX, &a.npy, &error) != MGS_OK ||
        mgs_npy_parse(data + a.npy.data_offset, size - a.npy.data_offset, INT64_MAX, &b.npy, &error) !=
            MGS_OK)
        return false;
    const bool batch_first = read_shape(&a, &b, MGS_ROW_MAJOR);
    return read_shape(&a, &b, MGS_COLUMN_MAJOR) || batch_first;
}

void mgs_fuzz_make_seeds(mgs_fuzz_sower *sow) {
    mgs_npy pairs[][2] = {
        {{{'f', 8, false}, false, {3, {5, 3, 3}}, 0}, {{'f', 4, false}, false, {2, {5, 3}}, 0}},
        {{{'c', 16, false}, true, {4, {2, 0, 4, 4}}, 0}, {{'i', 2, false}, false, {4, {2, 0, 4, 7}}, 0}},
        {{{'u', 1, false}, false, {3, {2, 2, 100000000000}}, 0}, {{'c', 8, false}, true, {1, {2}}, 0}},
        {{{'b', 1, false}, false, {2, {1024, 1024}}, 0}, {{'f', 2, false}, false, {2, {1024, 99999999}}, 0}}};
    for (int i = 0; i < MGS_COUNT(pairs); i++) {
        char seed[2 * MGS_NPY_WRITTEN_HEADER_BYTES];
        mgs_npy_format(&pairs[i][0], seed);
        mgs_npy_format(&pairs[i][1], seed + pairs[i][0].data_offset);
        sow(seed, pairs[i][0].data_offset + pairs[i][1].data_offset);
    }
}
