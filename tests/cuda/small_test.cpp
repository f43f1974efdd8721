// The general kernels for small systems, run on fibres against the reference.
#include "tests/cuda/attempts.hpp"

#include "kernels/cuda/lu/small.cuh"

namespace {

using namespace mgs;
using mgs_test::Systems;

struct SizeClass {
    mgs_dtype dtype;
    int lanes, rows;
    KernelBody body;
};

// Those of float32, and one of each other type, since every class takes a while to compile.
#define CLASS(type, lanes, rows) {dtype_of<type>, lanes, rows, Small<type, lanes, rows>::solve},
const SizeClass classes[] = {MGS_SMALL_FLOAT32_CLASSES(CLASS) CLASS(float64, 2, 4) CLASS(complex64, 8, 2)
                                 CLASS(complex128, 1, 1)};

// Runs the least and the greatest size that the registry gives to each class.
void expect_classes(const mgs_test::Operation &which, int nrhs, bool is_listed, int largest = 48) {
    const mgs_gpu_limits gpu = {75, 1, 48 << 10, 64 << 10, 1024};
    for (const SizeClass &own : classes) {
        int tried = 0;
        for (int n = 1; n <= own.lanes * own.rows; n++) {
            const mgs_problem shape = {own.dtype, mgs_test::both_layouts[(n + nrhs) % 2], n, nrhs};
            const mgs_problem problem = which.on(shape);
            const mgs_variant variant = mgs_registry_general(&problem, &gpu).variant;
            if (n > largest || variant.family != MGS_FAMILY_SMALL ||
                variant.parameter[MGS_LANES] != own.lanes || variant.parameter[MGS_SMALL_ROWS] != own.rows ||
                (tried > 0 && n < own.lanes * own.rows))
                continue;
            SCOPED_TRACE(mgs_test::describe(problem));
            const int64_t count = Systems::awkward_period + 4 * MGS_WARP / own.lanes + 1;
            expect_first_attempt(own.body, mgs_registry_geometry(&problem, &variant),
                                 Systems::awkward(shape, count).for_operation(which), is_listed);
            tried++;
        }
        EXPECT_TRUE(tried == (own.lanes * own.rows <= 2 ? 1 : 2) || own.lanes * own.rows > largest)
            << own.lanes << " x " << own.rows;
    }
}

TEST(SmallLogic, Solves) {
    expect_classes(MGS_OPERATION_SOLVE, 1, false);
}

TEST(SmallLogic, ShiftedAndListedSolvesWithSeveralRightHandSides) {
    expect_classes(mgs_test::shifted(MGS_OPERATION_SOLVE), 2, false, 12);
    expect_classes(mgs_test::shifted(MGS_OPERATION_SOLVE), 3, true, 16);
}

TEST(SmallLogic, Inverses) {
    expect_classes(MGS_OPERATION_INVERSE, 0, false, 16);
    expect_classes(MGS_OPERATION_INVERSE, 1, true, 6);
}

} // namespace
