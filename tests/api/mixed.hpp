// Batches of mixed sizes, shuffled together from packed batches that the reference has solved.
#pragma once

#include "tests/api/calls.hpp"

#include <algorithm>
#include <array>
#include <random>

namespace mgs_test {

// All that take mixed sizes.
inline std::vector<Operation> listed_operations() {
    std::vector<Operation> all;
    for (const Operation which : every_operation())
        if (mgs_operation_can_be_listed(which.operation))
            all.push_back(which);
    return all;
}

struct Mixed {
    using Arrays = std::array<std::vector<char>, MGS_ROLES>;

    // Each size gets `each` awkward systems, and one more than the size before it.
    Mixed(const mgs_problem &shape, Operation which, const std::vector<int> &distinct, int each,
          const mgs_check *check = nullptr) {
        std::vector<Systems> parts;
        for (const int n : distinct) {
            parts.push_back(
                Systems::awkward({shape.dtype, shape.layout, std::max(n, 1), shape.nrhs}, each++, n)
                    .for_operation(which)
                    .solved_by_reference(check));
            sizes.insert(sizes.end(), parts.back().count, n);
        }
        std::shuffle(sizes.begin(), sizes.end(), std::mt19937(each));
        std::vector<int64_t> taken(parts.size());
        for (const int n : sizes) {
            const auto part = std::find(distinct.begin(), distinct.end(), n) - distinct.begin();
            append(parts[part], taken[part]++, n == 0);
        }
        for (int role = 0; role < MGS_ROLES; role++)
            before[role] = mgs_direction_of(which.operation, mgs_role(role)) == MGS_READ
                               ? after[role]
                               : std::vector<char>(after[role].size(), 0x5a);
        one_size_ = problem_of(parts[0]);
    }

    mgsolve_problem problem(mgsolve_memory memory = MGSOLVE_HOST) const {
        mgsolve_problem result = one_size_;
        result.memory = memory;
        result.n = 0;
        result.sizes = sizes.data();
        return result;
    }

    template <class Address> mgsolve_batch batch_at(Address address) const {
        const auto at = [&](mgs_role role) -> void * {
            return before[role].empty() ? nullptr : address(role);
        };
        mgsolve_batch batch{sizeof batch, static_cast<int64_t>(sizes.size()),
                            {at(MGS_A)},  {at(MGS_B)},
                            {at(MGS_X)},  {at(MGS_PIVOTS)}};
        batch.status = static_cast<int32_t *>(at(MGS_STATUS));
        batch.gamma.data = at(MGS_GAMMA);
        return batch;
    }
    mgsolve_batch batch_on(Arrays &arrays) const {
        return batch_at([&](mgs_role role) { return arrays[role].data(); });
    }

    testing::AssertionResult is_right(const Arrays &arrays) const {
        for (int role = MGS_ROLES - 1; role >= 0; role--)
            if (arrays[role] != after[role])
                return testing::AssertionFailure()
                       << mgs_role_name(mgs_role(role)) << " differs in operation " << one_size_.operation
                       << ", type " << one_size_.dtype << ", layout " << one_size_.layout << ", extras "
                       << one_size_.extras;
        return testing::AssertionSuccess();
    }

    std::vector<int32_t> sizes;
    Arrays before, after;

  private:
    void append(const Systems &part, int64_t system, bool is_empty) {
        for (int role = 0; role < MGS_ROLES; role++) {
            const int64_t bytes = mgs_problem_bytes(&part.problem, mgs_role(role));
            const char *array = static_cast<const char *>(part.array(mgs_role(role)));
            if (!is_empty && bytes > 0)
                after[role].insert(after[role].end(), array + system * bytes, array + (system + 1) * bytes);
            else if (role == MGS_STATUS || role == MGS_GAMMA)
                after[role].resize(after[role].size() + bytes);
        }
    }

    mgsolve_problem one_size_;
};

} // namespace mgs_test
