// Batches in host memory, and their comparison with the reference.
#pragma once

#include <gtest/gtest.h>

#include <complex>
#include <string>
#include <vector>

extern "C" {
#include "kernels/batch.h"
}

namespace mgs_test {

inline constexpr mgs_dtype all_dtypes[] = {MGS_FLOAT32, MGS_FLOAT64, MGS_COMPLEX64, MGS_COMPLEX128};
inline constexpr mgs_layout both_layouts[] = {MGS_ROW_MAJOR, MGS_COLUMN_MAJOR};

std::string describe(const mgs_problem &problem);

// An operation with the fields that vary it.
struct Operation {
    constexpr Operation(mgs_operation which, int passes = 0, mgs_transpose equation = MGS_NOT_TRANSPOSED,
                        mgs_triangle half = MGS_LOWER)
        : operation(which), refine(passes), transpose(equation), triangle(half) {}

    // The operation of a problem, with all that varies it.
    static Operation of(const mgs_problem &problem);

    // `shape` gives the type, the layout and the sizes.
    mgs_problem on(const mgs_problem &shape) const;

    mgs_operation operation;
    int refine;
    mgs_transpose transpose;
    mgs_triangle triangle;
    uint32_t extras = 0;
    int m = 0; // for least squares; 0 gives a few more rows than columns, or fewer with damping
};

inline constexpr Operation transposed_lu_solve = {MGS_OPERATION_LU_SOLVE, 0, MGS_TRANSPOSED};
inline constexpr Operation adjoint_lu_solve = {MGS_OPERATION_LU_SOLVE, 0, MGS_ADJOINT};
inline constexpr Operation lu_solves[] = {MGS_OPERATION_LU_SOLVE, transposed_lu_solve, adjoint_lu_solve};

// The same on I - gamma A.
inline Operation shifted(Operation which) {
    which.extras |= mgs_extra_of(MGS_GAMMA);
    return which;
}

// Each row of the table of operations, in each of its transpositions and triangles, and with its optional
// arrays.
std::vector<Operation> every_operation();

struct Systems {
    using Value = std::complex<double>; // real types drop the imaginary part

    // A and b are zero; x and status hold junk, so that an unwritten entry shows.
    Systems(const mgs_problem &shape, int64_t systems);

    // Entries uniform in (-1, 1).
    static Systems random(const mgs_problem &shape, int64_t systems, uint64_t seed = 1);

    // Random systems interleaved with those that separate one arithmetic from another: pivot ties, signed
    // zeros, singular matrices, NaN and Inf, extreme scales, and the limits of the screen. `awkward_period`
    // systems hold one of each.
    static Systems awkward(const mgs_problem &shape, int64_t systems, uint64_t seed = 1);
    static constexpr int awkward_period = 23;

    // These systems, which are for a plain solve, as the input of another operation. Stored factors are the
    // reference's. Most matrices are made definite for Cholesky, with NaN in the half that it must not read.
    Systems for_operation(Operation which) const;
    Systems for_operation(mgs_operation operation, int refine) const {
        return for_operation({operation, refine});
    }

    Value a_at(int64_t system, int row, int column) const;
    Value b_at(int64_t system, int row, int64_t column = 0) const;
    Value x_at(int64_t system, int row, int64_t column = 0) const; // logdet has rows 0 and 1
    Value gamma_at(int64_t system) const;
    void set_a(int64_t system, int row, int column, Value value);
    void set_damp(int64_t system, double value);
    double residual_norm_at(int64_t system, int64_t column = 0) const;
    void set_b(int64_t system, int row, int64_t column, Value value);
    void set_gamma(int64_t system, Value value);
    void scale(int64_t system, int a_exponent, int b_exponent);

    mgs_batch batch();
    void *array(mgs_role role) const; // null if it is empty

    // A copy solved by the reference, and checked by it unless `check` is null.
    Systems solved_by_reference(const mgs_check *check = nullptr) const;

    mgs_problem problem;
    int64_t count;
    std::vector<char> a, b, x;
    std::vector<int32_t> status;
    double worst_residual = 0;
    std::vector<int32_t> pivots;
    std::vector<char> gamma, damp, residual_norms;
};

// Whether x has the shape of b, or where there is none of A.
inline bool can_work_in_place(const mgs_problem &problem) {
    const mgs_block x = mgs_block_of(&problem, MGS_X),
                    input = mgs_block_of(&problem, problem.nrhs ? MGS_B : MGS_A);
    return x.rows == input.rows && x.columns == input.columns && x.entry_bytes == input.entry_bytes;
}

// Compares every status, pivot and bit of x, naming the first system that differs.
testing::AssertionResult same_results(const Systems &actual, const Systems &expected);

} // namespace mgs_test
