// The source of the kernels beyond a plain solve, run on fibres against the reference.
#include "tests/cuda/attempts.hpp"

#include "kernels/cuda/lu/derived.cuh"
#include "kernels/cuda/lu/factoring.cuh"
#include "kernels/cuda/lu/lu_solve.cuh"

extern "C" {
#include "device/nvrtc.h"
#include "kernels/cuda/registry.h"
}

namespace {

using namespace mgs;
using mgs_test::Systems;

constexpr mgs_gpu_limits small_gpu = {75, 1, 12 << 10, 16 << 10, 1024};

void expect_reference(KernelBody body, Systems systems, const mgs_variant &variant) {
    SCOPED_TRACE(mgs_test::describe(systems.problem));
    if (mgs_operation_reads_factors(systems.problem.operation))
        systems.pivots.back() = INT32_MIN;
    expect_first_attempt(body, mgs_registry_geometry(&systems.problem, &variant), systems);
    if (mgs_operation_can_be_listed(systems.problem.operation))
        expect_first_attempt(body, mgs_registry_geometry(&systems.problem, &variant), systems, true);
}

template <class T> void expect_general(int n, int64_t nrhs, mgs_layout layout) {
    const Systems systems = Systems::awkward({dtype_of<T>, layout, n, nrhs}, Systems::awkward_period + 1);
    const auto expect = [&](KernelBody body, mgs_test::Operation which) {
        const Systems input = systems.for_operation(which);
        mgs_problem refined = input.problem; // which gets the blocked kernel's shape at any size
        refined.refine |= refined.operation == MGS_OPERATION_INVERSE;
        expect_reference(body, input, mgs_registry_general(&refined, &small_gpu).variant);
    };
    for (const mgs_test::Operation which : mgs_test::lu_solves)
        expect(GeneralLuSolve<T>::solve, which);
    expect(Derived<General<T>>::solve, {MGS_OPERATION_SOLVE, 2});
    expect(Derived<General<T>>::solve, {MGS_OPERATION_INVERSE, n % 2});
    expect(Derived<General<T>>::solve, {MGS_OPERATION_LOGDET, 0});
    expect(Derived<General<T>>::solve, {MGS_OPERATION_LU_FACTOR, 0});
    if (layout == mgs_test::both_layouts[n % 2]) {
        expect(Derived<General<T>>::solve, MGS_OPERATION_RCOND);
        expect(Derived<General<T>>::solve, MGS_OPERATION_DET);
        expect(Derived<General<T>>::solve, mgs_test::shifted({MGS_OPERATION_SOLVE, 1}));
    }
}

template <class T>
Systems several_warps_of(const mgs_test::Operation which, mgs_layout layout, int n, int nrhs, int lanes) {
    return Systems::awkward({dtype_of<T>, layout, n, nrhs},
                            Systems::awkward_period + 5 * MGS_WARP / lanes + 1)
        .for_operation(which);
}

template <class T, mgs_operation operation, mgs_layout layout, int n, int lanes> void expect_lanes() {
    constexpr int warps = n % 2 + 1;
    const mgs_test::Operation which = operation;
    expect_reference(
        Factoring<T, operation, layout, n, lanes, warps>::solve,
        several_warps_of<T>(operation == MGS_OPERATION_LU_FACTOR && n < 16 ? mgs_test::shifted(which) : which,
                            layout, n, 1, lanes),
        {MGS_FAMILY_FACTORING, {warps * MGS_WARP, 1, lanes}});
}

template <class T, mgs_transpose transpose, mgs_layout layout, int n, int lanes, int nrhs = 1>
void expect_lu_solve() {
    constexpr int warps = n % 2 + 1;
    expect_reference(LuSolve<T, transpose, layout, n, nrhs == 1, lanes, warps>::solve,
                     several_warps_of<T>({MGS_OPERATION_LU_SOLVE, 0, transpose}, layout, n, nrhs, lanes),
                     {MGS_FAMILY_LU_SOLVE, {warps * MGS_WARP, 1, lanes}});
}

TEST(GeneralOperations, SmallSystems) {
    for (const mgs_layout layout : mgs_test::both_layouts) {
        expect_general<float32>(1, 1, layout);
        expect_general<float32>(8, 0, layout);
        expect_general<complex64>(9, 3, layout);
        expect_general<float32>(3, 67, layout);
    }
}

TEST(GeneralOperations, SeveralWarpsAndGlobalMemory) {
    expect_general<complex64>(35, 2, MGS_COLUMN_MAJOR);
}

TEST(GeneralOperations, AScalarThatMayBeItsOwnMatrixIsNotWrittenInPlace) {
    for (const mgs_operation operation : {MGS_OPERATION_DET, MGS_OPERATION_RCOND}) {
        const Systems systems =
            Systems::awkward({MGS_FLOAT64, MGS_ROW_MAJOR, 1, 1}, 30).for_operation(operation);
        const mgs_variant variant = mgs_registry_general(&systems.problem, &small_gpu).variant;
        const mgs_geometry geometry = mgs_registry_geometry(&systems.problem, &variant);
        expect_first_attempt_in(mgs_test::Form::packed, geometry.works_in_place,
                                Derived<General<float64>>::solve, geometry, systems);
    }
}

TEST(FactoringLogic, Factors) {
    expect_lanes<float32, MGS_OPERATION_LU_FACTOR, MGS_ROW_MAJOR, 16, 8>();
    expect_lanes<float64, MGS_OPERATION_LU_FACTOR, MGS_COLUMN_MAJOR, 7, 4>();
    expect_lanes<complex64, MGS_OPERATION_LU_FACTOR, MGS_COLUMN_MAJOR, 2, 1>();
}

TEST(FactoringLogic, Determinants) {
    expect_lanes<float32, MGS_OPERATION_LOGDET, MGS_COLUMN_MAJOR, 6, 2>();
    expect_lanes<complex64, MGS_OPERATION_LOGDET, MGS_ROW_MAJOR, 5, 8>();
    expect_lanes<complex64, MGS_OPERATION_DET, MGS_ROW_MAJOR, 3, 2>();
}

TEST(FactoringLogic, Rconds) {
    expect_lanes<float32, MGS_OPERATION_RCOND, MGS_ROW_MAJOR, 7, 4>();
    expect_lanes<complex64, MGS_OPERATION_RCOND, MGS_COLUMN_MAJOR, 3, 2>();
}

TEST(FactoringLogic, Inverses) {
    expect_lanes<float64, MGS_OPERATION_INVERSE, MGS_ROW_MAJOR, 12, 8>();
    expect_lanes<float32, MGS_OPERATION_INVERSE, MGS_COLUMN_MAJOR, 8, 4>();
    expect_lanes<complex64, MGS_OPERATION_INVERSE, MGS_ROW_MAJOR, 3, 1>();
}

TEST(LuSolveLogic, EveryEquation) {
    expect_lu_solve<float32, MGS_NOT_TRANSPOSED, MGS_ROW_MAJOR, 40, 32>();
    expect_lu_solve<complex64, MGS_ADJOINT, MGS_ROW_MAJOR, 1, 1, 2>();
    expect_lu_solve<float64, MGS_NOT_TRANSPOSED, MGS_COLUMN_MAJOR, 7, 2, 3>();
    expect_lu_solve<float32, MGS_TRANSPOSED, MGS_COLUMN_MAJOR, 12, 8>();
    expect_lu_solve<complex64, MGS_ADJOINT, MGS_ROW_MAJOR, 5, 4, 2>();
}

TEST(Registry, EveryKernelFitsItsGpu) {
    for (const mgs_gpu_limits &limits :
         {mgs_gpu_limits{75, 40, 64 << 10, 64 << 10, 1024}, {90, 132, 227 << 10, 228 << 10, 2048}})
        for (int index = 0; index < 8 * (MGS_OPERATIONS); index++)
            for (int n = 1; n <= MGS_MAX_N; n += n < 130 ? 1 : 149) {
                const auto operation = mgs_operation(index / 8);
                const mgs_problem problem = {mgs_test::all_dtypes[index % 4],
                                             mgs_test::both_layouts[index / 4 % 2],
                                             n,
                                             mgs_operation_takes_rhs(operation),
                                             operation,
                                             operation == MGS_OPERATION_SOLVE,
                                             MGS_NOT_TRANSPOSED,
                                             MGS_LOWER,
                                             0,
                                             mgs_operation_has_m(operation) * 3 * n};
                if (problem.m && n > MGS_MAX_FITTED)
                    break;
                mgs_variant variants[MGS_MAX_VARIANTS + 1] = {
                    mgs_registry_general(&problem, &limits).variant};
                for (int i = mgs_registry_list(&problem, &limits, variants + 1); i >= 0; i--) {
                    const mgs_geometry geometry = mgs_registry_geometry(&problem, &variants[i]);
                    ASSERT_TRUE(geometry.shared_bytes <= limits.shared_per_block && geometry.threads <= 1024)
                        << mgs_test::describe(problem) << ", " << mgs_operation_name(operation);
                }
            }
}

TEST(Registry, NvrtcCompilesEachFamily) {
    mgs_nvrtc *nvrtc = nullptr;
    mgs_error error;
    if (mgs_nvrtc_open(&nvrtc, &error) != MGS_OK)
        GTEST_SKIP() << error.message;
    const mgs_gpu_limits limits = {80, 108, 163 << 10, 164 << 10, 2048};
    for (const mgs_problem &problem :
         {mgs_problem{MGS_FLOAT32, MGS_ROW_MAJOR, 3, 0, MGS_OPERATION_INVERSE},
          {MGS_FLOAT32, MGS_ROW_MAJOR, 33, 0, MGS_OPERATION_LOGDET},
          {MGS_COMPLEX64, MGS_COLUMN_MAJOR, 3, 2, MGS_OPERATION_LU_SOLVE, 0, MGS_ADJOINT},
          {MGS_COMPLEX128, MGS_ROW_MAJOR, 5, 1, MGS_OPERATION_CHOLESKY_SOLVE},
          {MGS_FLOAT64, MGS_ROW_MAJOR, 3, 1, MGS_OPERATION_LEAST_SQUARES, 0, MGS_NOT_TRANSPOSED, MGS_LOWER, 0,
           40}}) {
        mgs_variant variants[MGS_MAX_VARIANTS];
        ASSERT_GT(mgs_registry_list(&problem, &limits, variants), 0);
        char *source = mgs_registry_source(&problem, variants);
        mgs_bytes image{};
        EXPECT_EQ(mgs_nvrtc_compile(nvrtc, source, limits.architecture, &image, &error), MGS_OK)
            << error.message;
        std::free(image.data);
        std::free(source);
    }
    mgs_nvrtc_close(nvrtc);
}

} // namespace
