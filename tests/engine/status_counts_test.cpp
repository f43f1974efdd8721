#include <gtest/gtest.h>

#include <vector>

extern "C" {
#include "engine/status_counts.h"
}

namespace {

TEST(StatusCounts, FindEachKindAnywhereInALongRange) {
    const int64_t first = 70, count = 1000;
    for (int64_t place = 1; place < count - 2; place++) {
        std::vector<int32_t> status(count);
        status[0] = MGS_STATUS_NEARLY_SINGULAR;
        status[place] = MGS_STATUS_INACCURATE;
        status[place + 1] = 4;
        status.back() = MGS_STATUS_NONFINITE;
        const mgs_status_counts counts = mgs_status_counts_of({first, count}, status.data(), 0);
        ASSERT_EQ((std::vector{counts.solved, counts.nearly_singular, counts.inaccurate, counts.singular,
                               counts.nonfinite, counts.first_flagged}),
                  (std::vector<int64_t>{count - 3, 1, 1, 1, 1, first + place}));
    }
}

} // namespace
