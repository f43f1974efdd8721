// The least-squares kernels' source, run on fibres against the reference.
#include "tests/cuda/attempts.hpp"

#include "kernels/cuda/qr/lanes.cuh"
#include "kernels/cuda/qr/least_squares.cuh"

namespace {

using namespace mgs;
using mgs_test::Systems;

Systems tall(const mgs_problem &shape, int m) {
    mgs_test::Operation which(MGS_OPERATION_LEAST_SQUARES);
    which.m = m;
    which.extras = m % 2 ? mgs_extra_of(MGS_DAMP) | mgs_extra_of(MGS_RESIDUAL_NORMS) : 0;
    return Systems::awkward(shape, shape.nrhs < 99 ? 2 * Systems::awkward_period : 3).for_operation(which);
}

template <class T>
void expect_general(mgs_layout layout, int m, int n, int nrhs, int shared_bytes = 48 << 10) {
    const mgs_gpu_limits gpu = {75, 1, shared_bytes, 64 << 10, 1024};
    const Systems systems = tall({dtype_of<T>, layout, n, nrhs}, m);
    SCOPED_TRACE(mgs_test::describe(systems.problem));
    const mgs_variant variant = mgs_registry_general(&systems.problem, &gpu).variant;
    expect_first_attempt(LeastSquares<T>::solve, mgs_registry_geometry(&systems.problem, &variant), systems);
}

template <class T, mgs_layout layout, int m, int n, int nrhs, int threads> void expect_fixed() {
    constexpr int chunks = (m + MGS_QR_MOST_ROWS - 1) / MGS_QR_MOST_ROWS;
    const Systems systems = tall({dtype_of<T>, layout, n, nrhs}, m);
    SCOPED_TRACE(mgs_test::describe(systems.problem));
    const mgs_variant variant = {MGS_FAMILY_LEAST_SQUARES, {threads, 1, nrhs}};
    expect_first_attempt(LeastSquares<T, (m + chunks - 1) / chunks, m, n, nrhs, layout, threads>::solve,
                         mgs_registry_geometry(&systems.problem, &variant), systems);
}

template <class T, mgs_layout layout, int m, int n, int nrhs, int lanes> void expect_lanes() {
    constexpr int chunks = (m + MGS_QR_MOST_ROWS - 1) / MGS_QR_MOST_ROWS;
    const Systems systems = tall({dtype_of<T>, layout, n, nrhs}, m);
    SCOPED_TRACE(mgs_test::describe(systems.problem));
    const mgs_variant variant = {MGS_FAMILY_LEAST_SQUARES_IN_LANES, {MGS_WARP, 1, lanes}};
    expect_first_attempt(LeastSquaresInLanes<T, (m + chunks - 1) / chunks, m, n, nrhs, layout, lanes>::solve,
                         mgs_registry_geometry(&systems.problem, &variant), systems);
}

TEST(LeastSquaresLogic, InLanes) {
    expect_lanes<float32, MGS_ROW_MAJOR, 49, 7, 1, 3>();
    expect_lanes<float64, MGS_COLUMN_MAJOR, 34, 5, 2, 3>();
    expect_lanes<complex64, MGS_ROW_MAJOR, 1, 2, 0, 1>();
    expect_lanes<complex128, MGS_ROW_MAJOR, 19, 17, 2, 10>();
}

TEST(LeastSquaresLogic, GeneralKernel) {
    expect_general<float32>(MGS_ROW_MAJOR, 1, 1, 1);
    expect_general<float64>(MGS_COLUMN_MAJOR, 70, 4, 0);
    expect_general<complex64>(MGS_ROW_MAJOR, 3, 5, 3);
    expect_general<complex128>(MGS_COLUMN_MAJOR, 35, 14, 2, 3 << 10);
    expect_general<float32>(MGS_ROW_MAJOR, 5, 3, 300);
}

TEST(LeastSquaresLogic, FixedShapes) {
    expect_fixed<float64, MGS_COLUMN_MAJOR, 49, 7, 2, 64>();
    expect_fixed<complex64, MGS_ROW_MAJOR, 20, 16, 1, 96>();
}

} // namespace
