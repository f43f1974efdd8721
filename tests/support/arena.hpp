// A batch laid out as callers have them, in one block of memory that is otherwise NaN. Comparing the whole
// block afterwards shows that inputs and padding were left alone.
#pragma once

#include "tests/support/systems.hpp"

#include <mgsolve/mgsolve.h>

#include <cstring>

extern "C" {
#include "kernels/operand.h"
}

namespace mgs_test {

enum class Form { packed, unaligned, padded, backwards, batch_fastest, pointers };
inline constexpr Form every_form[] = {Form::packed,    Form::unaligned,     Form::padded,
                                      Form::backwards, Form::batch_fastest, Form::pointers};

class Arena {
  public:
    static size_t bytes_for(const Systems &systems) {
        return 8192 + 4096 * systems.count + 16 * (systems.a.size() + systems.b.size() + systems.x.size());
    }

    // `base` is where the block will lie when the call is made.
    Arena(const Systems &expected, Form form, bool in_place, char *base)
        : before(bytes_for(expected), char(0xff)), after(before), form_(form), count_(expected.count),
          real_bytes_(mgs_dtype_is_double(expected.problem.dtype) ? 8 : 4), base_(base) {
        const mgs_problem *problem = &expected.problem;
        Place at[MGS_ROLES] = {};
        for (int i = 0; i < MGS_ROLES; i++) {
            const auto role = mgs_role(i);
            const mgs_array_form array = mgs_operation_row_of(problem->operation)->arrays[role];
            if (role == MGS_STATUS)
                continue;
            at[role] = role == MGS_X && in_place && can_work_in_place(*problem)
                           ? at[problem->nrhs ? MGS_B : MGS_A]
                           : reserve(mgs_block_of(problem, role),
                                     problem->layout == MGS_ROW_MAJOR && array.columns != MGS_NO_AXIS);
            if (array.direction == MGS_READ)
                put(before, at[role], expected.array(role));
            put(after, at[role], expected.array(role));
            const Place &own = at[role];
            operands.arrays[role] = {own.given.data, own.given.pointers, own.given.pointers ? 0 : own.stride,
                                     own.row_step, own.column_step};
        }
        const int64_t status = take(4 * count_);
        std::memcpy(&after[status], expected.status.data(), 4 * count_);

        batch.size = sizeof batch;
        batch.count = count_;
        batch.a = as_input(at[MGS_A].given);
        batch.b = as_input(at[MGS_B].given);
        batch.x = at[MGS_X].given;
        batch.pivots = at[MGS_PIVOTS].given;
        batch.gamma = as_input(at[MGS_GAMMA].given);
        batch.damp = as_input(at[MGS_DAMP].given);
        batch.residual_norms = at[MGS_RESIDUAL_NORMS].given;
        batch.status = reinterpret_cast<int32_t *>(base + status);
        operands.problem = *problem;
        operands.count = count_;
        operands.arrays[MGS_STATUS] = mgs_operand_packed(batch.status, mgs_block_of(problem, MGS_STATUS));
    }

    std::vector<char> before, after;
    mgsolve_batch batch{};
    mgs_operands operands{}; // the same

  private:
    struct Place {
        mgs_block block;
        int64_t start, stride, row_step, column_step;
        mgsolve_output given;
    };

    static mgsolve_input as_input(const mgsolve_output &array) {
        return {array.data, array.ld, array.stride, array.pointers, array.inc};
    }

    int64_t take(int64_t bytes) {
        const int64_t start = (used_ + 255) / 256 * 256;
        used_ = start + bytes;
        return start;
    }

    Place reserve(mgs_block block, bool by_rows) {
        const int64_t inner = by_rows ? block.columns : block.rows,
                      outer = by_rows ? block.rows : block.columns;
        if (inner * outer == 0)
            return {block, 0, 0, 0, 0, {}};
        const bool tight = form_ == Form::packed || form_ == Form::unaligned;
        const int64_t inc = form_ == Form::batch_fastest ? count_ : 1;
        const int64_t ld = tight || inc > 1 ? inner * inc : inner + 1;
        int64_t stride = tight ? ld * outer : inc > 1 ? 1 : (ld * outer + 2) | 1;
        int64_t start = take((count_ * stride + ld * outer + 1) * block.entry_bytes);
        // A complex number need only be aligned as its parts are.
        start += form_ == Form::packed ? 0 : form_ == Form::backwards ? real_bytes_ : block.entry_bytes;
        if (form_ == Form::backwards || form_ == Form::pointers) {
            start += (count_ - 1) * stride * block.entry_bytes;
            stride = -stride;
        }

        mgsolve_output given = {base_ + start, tight ? 0 : ld, tight ? 0 : stride, nullptr,
                                inc > 1 ? inc : 0};
        if (form_ == Form::pointers) {
            const int64_t list = take(8 * count_);
            for (int64_t s = 0; s < count_; s++) {
                const char *system = base_ + start + s * stride * block.entry_bytes;
                std::memcpy(&before[list + 8 * s], &system, 8);
                std::memcpy(&after[list + 8 * s], &system, 8);
            }
            given = {nullptr, ld, 0, reinterpret_cast<void *const *>(base_ + list), 0};
        }
        return {block, start, stride, by_rows ? ld : inc, by_rows ? inc : ld, given};
    }

    void put(std::vector<char> &image, const Place &place, const void *packed) const {
        const mgs_block block = place.block;
        for (int64_t s = 0; s < count_; s++)
            for (int64_t i = 0; i < block.rows; i++)
                for (int64_t j = 0; j < block.columns; j++) {
                    const int64_t from =
                        s * block.rows * block.columns + i * block.row_stride + j * block.column_stride;
                    const int64_t to = s * place.stride + i * place.row_step + j * place.column_step;
                    std::memcpy(&image.at(place.start + to * block.entry_bytes),
                                static_cast<const char *>(packed) + from * block.entry_bytes,
                                block.entry_bytes);
                }
    }

    Form form_;
    int64_t count_, used_ = 0;
    int real_bytes_;
    char *base_;
};

} // namespace mgs_test
