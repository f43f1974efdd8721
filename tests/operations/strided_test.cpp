// Packing and unpacking against one move for each entry, with a forbidden page at one end of each array.
#include "tests/support/fenced.hpp"
#include "tests/support/systems.hpp"

#include <gtest/gtest.h>

#include <random>

extern "C" {
#include "io/strided.h"
}

namespace mgs_test {
namespace {

struct Strides {
    int64_t batch, row, column;
};

std::vector<char> random_bytes(int64_t count, unsigned seed) {
    std::vector<char> bytes(count);
    std::generate(bytes.begin(), bytes.end(), std::minstd_rand(seed));
    return bytes;
}

// One system is left alone, at the end that has no forbidden page.
void expect_entries_to_move(const mgs_problem &problem, int64_t count, Strides strides, Edge edge,
                            bool has_pointers = false) {
    SCOPED_TRACE(describe(problem) + ", " + std::to_string(count) + " systems, strides " +
                 testing::PrintToString(std::vector{strides.batch, strides.row, strides.column}));
    const mgs_block block = mgs_block_of(&problem, MGS_X);
    const int64_t bytes = block.entry_bytes, entries = block.rows * block.columns;
    const mgs_range range = {(edge == Edge::end) == (strides.batch > 0), count - 1};
    int64_t origin = 0, extent = 1;
    for (int64_t reach : {(count - 1) * strides.batch, (block.rows - 1) * strides.row,
                          (block.columns - 1) * strides.column}) {
        origin -= std::min<int64_t>(reach, 0);
        extent += std::abs(reach);
    }
    const std::vector<char> lying = random_bytes(extent * bytes, 1),
                            results = random_bytes((count - 1) * entries * bytes, 2);
    std::vector<char> packed(results.size()), unpacked = lying;
    for (int64_t at = 0; at < (count - 1) * entries; at++) {
        const int64_t s = at / entries, i = at % entries / block.columns, j = at % block.columns;
        const int64_t own = origin + (range.first + s) * strides.batch + i * strides.row + j * strides.column,
                      place = s * entries + i * block.row_stride + j * block.column_stride;
        std::copy_n(&lying[own * bytes], bytes, &packed[place * bytes]);
        std::copy_n(&results[place * bytes], bytes, &unpacked[own * bytes]);
    }

    const Fenced array(lying, edge), read(results, edge), written(results, edge);
    mgs_operands operands = {problem, count};
    operands.arrays[MGS_X] = {array.data + origin * bytes, nullptr, strides.batch, strides.row,
                              strides.column};
    std::vector<void *> pointers;
    for (int64_t s = 0; s < count; s++)
        pointers.push_back(array.data + (origin + s * strides.batch) * bytes);
    if (has_pointers)
        operands.arrays[MGS_X] = {nullptr, pointers.data(), 0, strides.row, strides.column};
    mgs_strided_read(&operands, MGS_X, range, read.data);
    EXPECT_TRUE(std::equal(packed.begin(), packed.end(), read.data));
    mgs_strided_write(&operands, MGS_X, range, written.data);
    EXPECT_TRUE(std::equal(unpacked.begin(), unpacked.end(), array.data));
}

TEST(Strided, MovesEachEntryOfInterleavedSystemsAndNothingElse) {
    for (mgs_dtype dtype : {MGS_FLOAT32, MGS_FLOAT64, MGS_COMPLEX128})
        for (auto [n, nrhs] : {std::pair<int, int64_t>{1, 1}, {7, 1}, {8, 1}, {2, 4}, {3, 3}, {5, 7}})
            for (int64_t count : {2, 3, 5, 8, 18, 260})
                for (mgs_layout layout : both_layouts)
                    for (Strides strides : {Strides{1, count, n * count},
                                            {1, nrhs * (count + 1), count + 1},
                                            {1, -count, n * count},
                                            {-1, count, n * count},
                                            {2, 2 * count, 2 * count * n}})
                        expect_entries_to_move({dtype, layout, n, nrhs}, count, strides,
                                               count % 2 ? Edge::start : Edge::end);
}

TEST(Strided, MovesEachEntryOfPaddedLinesAndNothingElse) {
    for (mgs_dtype dtype : {MGS_FLOAT32, MGS_FLOAT64, MGS_COMPLEX128})
        for (int64_t length = 1; length <= 34; length++)
            for (mgs_layout layout : both_layouts)
                for (Strides strides : {Strides{3 * length + 1, length, 1},
                                        {3 * length + 3, length + 1, 1},
                                        {-3 * length, -length, 1},
                                        {3 * length, length, -1}})
                    expect_entries_to_move({dtype, layout, 3, length}, 4, strides,
                                           length % 2 ? Edge::start : Edge::end);
}

TEST(Strided, FollowsPointersAndRepeatsWhatIsShared) {
    for (mgs_dtype dtype : {MGS_FLOAT32, MGS_COMPLEX128})
        for (int n : {1, 3})
            for (mgs_layout layout : both_layouts) {
                expect_entries_to_move({dtype, layout, n, n}, 9, {1, 9 * n, 9}, Edge::end, true);
                expect_entries_to_move({dtype, layout, n, n}, 9, {-n * n, n, 1}, Edge::start, true);
                expect_entries_to_move({dtype, layout, n, n}, 9, {0, n, 1}, Edge::end);
            }
}

} // namespace
} // namespace mgs_test
