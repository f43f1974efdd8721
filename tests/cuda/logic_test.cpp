// The kernels' source, run on fibres against the reference.
#include "tests/cuda/attempts.hpp"

#include "kernels/cuda/lu/blocked.cuh"
#include "kernels/cuda/lu/fused.cuh"
#include "kernels/cuda/lu/in_cluster.cuh"
#include "kernels/cuda/lu/one_matrix.cuh"
#include "kernels/cuda/lu/two_levels.cuh"

namespace {

using namespace mgs;
using mgs_test::Systems;

void expect_reference(KernelBody body, const mgs_problem &problem, const mgs_variant &variant,
                      int64_t count) {
    char name[MGS_VARIANT_NAME_BYTES];
    mgs_registry_name(&problem, &variant, name);
    SCOPED_TRACE(mgs_test::describe(problem) + ", " + name);
    expect_first_attempt(body, mgs_registry_geometry(&problem, &variant), Systems::awkward(problem, count));
    if (problem.n > 40)
        return;
    const Systems shifted =
        Systems::awkward(problem, count).for_operation(mgs_test::shifted(MGS_OPERATION_SOLVE));
    expect_first_attempt(body, mgs_registry_geometry(&shifted.problem, &variant), shifted,
                         problem.layout == mgs_test::both_layouts[problem.n % 2]);
}

template <class T, int n, int nrhs, int lanes, int roll, int warps = 1, bool compact = false>
void expect_fused() {
    const mgs_variant variant = {MGS_FAMILY_FUSED, {warps * MGS_WARP, 1, lanes, roll, compact, 1000}};
    const int64_t count = Systems::awkward_period + 3 * warps * (MGS_WARP / lanes) + 1;
    expect_reference(Fused<T, MGS_ROW_MAJOR, n, nrhs, lanes, roll, compact, warps>::solve,
                     {dtype_of<T>, MGS_ROW_MAJOR, n, nrhs}, variant, count);
    expect_reference(Fused<T, MGS_COLUMN_MAJOR, n, nrhs, lanes, roll, compact, warps>::solve,
                     {dtype_of<T>, MGS_COLUMN_MAJOR, n, nrhs}, variant, count);
}

template <class T, int threads, int rows, int width, int options = 0>
void expect_blocked(int n, int64_t nrhs, int rhs_columns, mgs_layout layout) {
    constexpr Home home = options & MGS_IN_GLOBAL ? Home::global : Home::shared;
    using Kernel = Blocked<InMemory<Work<T, threads, width, home, (options & MGS_APART) != 0>, rows,
                                    (options & MGS_TENSOR) != 0, (options & MGS_AHEAD) != 0>>;
    expect_reference(Kernel::solve, {dtype_of<T>, layout, n, nrhs},
                     {MGS_FAMILY_BLOCKED, {threads, 1, rows, width, rhs_columns, options}},
                     Systems::awkward_period);
}

template <class T, int threads, int rows, int width> void expect_two_levels(int n, int nrhs, int64_t count) {
    using Kernel = Blocked<InTwoLevels<Work<T, threads, width, Home::global>, rows>>;
    expect_reference(
        Kernel::solve, {dtype_of<T>, MGS_ROW_MAJOR, n, nrhs},
        {MGS_FAMILY_BLOCKED, {threads, 1, rows, width, nrhs, MGS_TENSOR | MGS_IN_GLOBAL | MGS_TWO_LEVELS}},
        count);
}

template <class T>
void expect_general(int n, int64_t nrhs, mgs_layout layout, int64_t count = Systems::awkward_period) {
    const mgs_gpu_limits small = {75, 1, 48 << 10, 64 << 10, 1024};
    const mgs_problem problem = {dtype_of<T>, layout, n, nrhs};
    mgs_problem refined = problem; // which gets the blocked kernel's shape at any size
    refined.refine = 1;
    expect_reference(General<T>::solve, problem, mgs_registry_general(&refined, &small).variant, count);
}

TEST(FusedLogic, OneLaneForEachSystem) {
    expect_fused<float32, 1, 1, 1, 1>();
    expect_fused<complex128, 1, 2, 1, 1>();
    expect_fused<float32, 3, 2, 1, 1, 2>();
    expect_fused<float32, 8, 1, 1, 1>();
    expect_fused<float64, 4, 1, 1, 1>();
    expect_fused<complex64, 2, 3, 1, 1>();
}

TEST(FusedLogic, SeveralLanesWithSpareRows) {
    expect_fused<float32, 7, 1, 2, 1>();
    expect_fused<float64, 8, 4, 4, 1, 2>();
    expect_fused<complex128, 9, 2, 8, 1>();
    expect_fused<complex128, 10, 1, 4, 1>();
}

TEST(FusedLogic, RolledLoops) {
    expect_fused<float32, 24, 1, 8, 4>();
    expect_fused<float64, 17, 3, 16, 3>();
    expect_fused<complex64, 13, 1, 4, 2>();
    expect_fused<float32, 35, 1, 32, 8>();
}

TEST(FusedLogic, LastRowsMoveToALaneEach) {
    expect_fused<float32, 19, 1, 16, 3, 1, true>();
    expect_fused<float64, 16, 2, 8, 1, 1, true>();
    expect_fused<complex64, 11, 1, 4, 3, 1, true>();
}

// Also refined, and with a tolerance that ordinary systems clearly meet.
template <class T, mgs_layout layout, int n, int nrhs, int lanes, int roll, bool compact>
void expect_fused_in_every_form() {
    const mgs_variant variant = {MGS_FAMILY_FUSED, {2 * MGS_WARP, 1, lanes, roll, compact, 1000}};
    const KernelBody body = Fused<T, layout, n, nrhs, lanes, roll, compact, 2>::solve;
    const Systems systems =
        Systems::awkward({dtype_of<T>, layout, n, nrhs}, Systems::awkward_period + 6 * MGS_WARP / lanes);
    const mgs_geometry geometry = mgs_registry_geometry(&systems.problem, &variant);
    for (const mgs_test::Form form : mgs_test::every_form)
        expect_first_attempt_in(form, (int(form) + n / 8) % 2 == 0, body, geometry, systems);
    expect_first_attempt(body, geometry, systems.for_operation(MGS_OPERATION_SOLVE, 2));
    const Systems shifted =
        Systems::random(systems.problem, 20).for_operation(mgs_test::shifted(MGS_OPERATION_SOLVE));
    const mgs_geometry with_gamma = mgs_registry_geometry(&shifted.problem, &variant);
    EXPECT_LT(count_unclear(body, with_gamma, shifted, 16), 10U);
    EXPECT_EQ(count_unclear(body, geometry, Systems::random(systems.problem, 20), 1e-6), 20U);
}

TEST(FusedLogic, EveryFormAndRefinement) {
    expect_fused_in_every_form<float32, MGS_ROW_MAJOR, 8, 1, 1, 1, false>();
    expect_fused_in_every_form<complex128, MGS_COLUMN_MAJOR, 9, 2, 8, 1, false>();
    expect_fused_in_every_form<float64, MGS_ROW_MAJOR, 16, 2, 8, 1, true>();
}

template <class T>
void expect_one_matrix(const mgs_problem &shape, int shared_bytes, mgs_test::Form form, bool in_place) {
    const mgs_gpu_limits gpu = {75, 1, shared_bytes, 64 << 10, 1024};
    mgs_problem problem = shape;
    problem.extras |= MGS_EXTRA_ONE_MATRIX;
    const mgs_variant variant = mgs_registry_general(&problem, &gpu).variant;
    const mgs_geometry geometry = mgs_registry_geometry(&problem, &variant);
    const Systems awkward = Systems::awkward(shape, 2 * geometry.systems + 1);
    const size_t bytes = mgs_problem_matrix_bytes(&shape);
    for (size_t matrix = 0; matrix < Systems::awkward_period; matrix += shape.n < 9 ? 1 : 11) {
        Systems systems = awkward;
        for (size_t at = 0; at < systems.a.size(); at += bytes)
            std::memcpy(&systems.a[at], &awkward.a[matrix * bytes], bytes);
        expect_first_attempt_in(form, in_place, OneMatrix<T>::solve, geometry, systems);
    }
}

TEST(OneMatrixLogic, EverySystemIsScreened) {
    expect_one_matrix<float32>({MGS_FLOAT32, MGS_ROW_MAJOR, 5, 1}, 48 << 10, mgs_test::Form::packed, true);
    expect_one_matrix<complex128>({MGS_COMPLEX128, MGS_COLUMN_MAJOR, 19, 7}, 8 << 10,
                                  mgs_test::Form::backwards, false);
}

TEST(BlockedLogic, OrdinarySystemsNeedNoSecondCheck) {
    const Systems systems = Systems::random({MGS_FLOAT32, MGS_ROW_MAJOR, 37, 1}, 8);
    const mgs_variant variant = {MGS_FAMILY_BLOCKED, {32, 1, 2, 8, 1}};
    const mgs_geometry geometry = mgs_registry_geometry(&systems.problem, &variant);
    const KernelBody body = Blocked<InMemory<Work<float32, 32, 8, Home::shared>, 2, false, false>>::solve;
    EXPECT_EQ(count_unclear(body, geometry, systems, 16), 0U);
    EXPECT_EQ(count_unclear(body, geometry, systems, 1e-6), 8U);
}

TEST(BlockedLogic, OneWarp) {
    for (const mgs_layout layout : mgs_test::both_layouts) {
        expect_blocked<float32, 32, 2, 8>(54, 1, 1, layout);
        expect_blocked<float32, 32, 2, 8>(20, 11, 4, layout);
        expect_blocked<complex64, 32, 3, 8>(65, 2, 2, layout);
    }
}

TEST(BlockedLogic, WarpsThatShareABlockInEveryForm) {
    using Stages = Blocked<InMemory<Work<float64, 32, 8, Home::shared, false, 3>, 2, false, false>>;
    const Systems systems =
        Systems::awkward({MGS_FLOAT64, MGS_ROW_MAJOR, 34, 1}, Systems::awkward_period / 3 * 3 + 2);
    const auto expect = [](KernelBody body, const Systems &input, mgs_test::Form form, int rhs_columns) {
        const mgs_variant variant = {MGS_FAMILY_BLOCKED, {96, 1, 2, 8, rhs_columns, MGS_WARPS_ALONE}};
        expect_first_attempt_in(form, false, body, mgs_registry_geometry(&input.problem, &variant), input);
    };
    for (const mgs_test::Form form : mgs_test::every_form)
        expect(Stages::solve, systems, form, 1);
    expect(Derived<Stages>::solve, systems.for_operation(MGS_OPERATION_INVERSE),
           mgs_test::Form::batch_fastest, 20);
}

template <class T> void expect_cluster(int n, int nrhs, mgs_test::Operation which, int64_t count) {
    using Kernel = InCluster<Work<T, 0, 8, Home::global, false, 1, MGS_CLUSTER_BLOCKS>, 2, is_double<T>>;
    const Systems systems =
        Systems::awkward({dtype_of<T>, MGS_ROW_MAJOR, n, nrhs}, count).for_operation(which);
    const mgs_problem &problem = systems.problem;
    const int columns = int(mgs_problem_columns(&problem));
    const mgs_variant variant = {MGS_FAMILY_GENERAL, {64, 1, 2, 8, columns, MGS_IN_GLOBAL | MGS_IN_CLUSTER}};
    expect_first_attempt(Kernel::solve, mgs_registry_geometry(&problem, &variant), systems);
}

TEST(BlockedLogic, AClusterForEachSystem) {
    expect_cluster<float32>(19, 1, {MGS_OPERATION_SOLVE, 1}, Systems::awkward_period);
    expect_cluster<complex128>(37, 1, MGS_OPERATION_INVERSE, 3);
    expect_cluster<float32>(100, 70, MGS_OPERATION_SOLVE, 2);
    expect_cluster<complex128>(9, 1, MGS_OPERATION_LU_FACTOR, 3);
}

TEST(BlockedLogic, SeveralWarps) {
    expect_blocked<float64, 96, 1, 8>(70, 0, 0, MGS_ROW_MAJOR);
    expect_blocked<float32, 64, 2, 16, MGS_IN_GLOBAL>(81, 5, 5, MGS_COLUMN_MAJOR);
}

TEST(BlockedLogic, TensorCores) {
    expect_blocked<float64, 32, 2, 8, MGS_TENSOR>(37, 1, 1, MGS_ROW_MAJOR);
    expect_blocked<float64, 64, 1, 16, MGS_IN_GLOBAL | MGS_TENSOR>(48, 3, 3, MGS_COLUMN_MAJOR);
    expect_blocked<complex128, 64, 1, 8, MGS_TENSOR>(35, 2, 2, MGS_ROW_MAJOR);
}

TEST(BlockedLogic, TwoLevels) {
    expect_two_levels<float64, 96, 1, 16>(70, 3, Systems::awkward_period);
    expect_two_levels<float64, 160, 2, 8>(MGS_DEEP_REALS + MGS_DEEP_ROWS + 3, 1, 1);
    expect_two_levels<complex128, 64, 2, 8>(67, 2, 3);
}

TEST(BlockedLogic, PanelsAheadOfUpdates) {
    expect_blocked<float32, 96, 1, 8, MGS_AHEAD>(72, 3, 3, MGS_ROW_MAJOR);
    expect_blocked<float64, 128, 1, 16, MGS_TENSOR | MGS_AHEAD | MGS_APART>(75, 1, 1, MGS_COLUMN_MAJOR);
}

TEST(GeneralLogic, SmallSystemsOfEveryType) {
    for (const mgs_layout layout : mgs_test::both_layouts)
        for (const int n : {1, 2, 8, 9, 33})
            for (const int nrhs : {0, 1, 3}) {
                expect_general<float32>(n, nrhs, layout);
                expect_general<float64>(n, nrhs, layout);
                expect_general<complex64>(n, nrhs, layout);
                expect_general<complex128>(n, nrhs, layout);
            }
}

TEST(GeneralLogic, ManyRightHandSides) {
    for (const mgs_layout layout : mgs_test::both_layouts)
        expect_general<float64>(3, 1025, layout);
}

TEST(GeneralLogic, SystemsBeyondSharedMemory) {
    expect_general<complex128>(67, 2, MGS_COLUMN_MAJOR);
    expect_general<float32>(260, 1, MGS_ROW_MAJOR, 2);
}

} // namespace
