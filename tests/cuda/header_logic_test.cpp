// The source of <mgsolve/device.cuh>, run on fibres against the reference.
#include "tests/cuda/fibres.hpp"
#include "tests/cuda/header_results.hpp"

namespace mgs { // kernels/cuda/header/hardware.cuh

template <class Real> using Strict = Real;

inline unsigned rank_in_block() {
    return thread_index();
}
inline unsigned threads_in_block() {
    return thread_count();
}
inline bool is_shared(const void *pointer) {
    return pointer == shared_memory();
}

} // namespace mgs

#include "kernels/cuda/header/interface.cuh"

#define CALLS_FUNCTION
#include "tests/cuda/header_calls.cuh"

namespace {

using namespace mgsolve::device;
using mgs_test::HeaderResults;

struct Float2 {
    float x, y;
};

template <Method method, class T, int n, int lanes> void expect_calls(mgs_dtype dtype) {
    using Own = Solver<method, T, n, lanes>;
    using Shared = Workspace<Own, 64>;
    HeaderResults results(method == Method::cholesky, dtype, n);
    const HeaderArrays arrays = {HeaderResults::count,           results.solved.a.data(),
                                 results.solved.b.data(),        results.solved.x.data(),
                                 results.factored.x.data(),      results.factored_x.data(),
                                 results.factored.pivots.data(), results.statuses.data()};
    const auto body = [&] {
        Own solver(*reinterpret_cast<Shared *>(mgs::shared_memory()));
        // The fibres of a warp must stay together, so spare groups repeat the last system.
        for (int first = mgs::block_index() * 64 / lanes; first < arrays.count; first += 2 * 64 / lanes)
            make_calls(solver, arrays, std::min(first + mgs::thread_index() / lanes, arrays.count - 1),
                       mgs::thread_index() % lanes);
    };
    ASSERT_TRUE(mgs::run_on_fibres(body, 2, 64, sizeof(Shared))) << "deadlock";
    results.expect_the_reference();
}

TEST(HeaderLogic, Lu) {
    expect_calls<Method::lu, double, 1, 1>(MGS_FLOAT64);
    expect_calls<Method::lu, Float2, 5, 1>(MGS_COMPLEX64);
    expect_calls<Method::lu, std::complex<double>, 7, 2>(MGS_COMPLEX128);
    expect_calls<Method::lu, double, 3, 8>(MGS_FLOAT64);
    expect_calls<Method::lu, float, 19, 8>(MGS_FLOAT32);
}

TEST(HeaderLogic, Cholesky) {
    expect_calls<Method::cholesky, Float2, 1, 1>(MGS_COMPLEX64);
    expect_calls<Method::cholesky, double, 6, 1>(MGS_FLOAT64);
    expect_calls<Method::cholesky, std::complex<double>, 9, 4>(MGS_COMPLEX128);
    expect_calls<Method::cholesky, float, 26, 8>(MGS_FLOAT32);
}

TEST(HeaderLogic, RefusesAWorkspaceThatIsTooSmallOrNotShared) {
    using Own = Lu<double, 3, 8>;
    using Shared = Workspace<Own, 32>;
    for (const int threads : {32, 64}) {
        const auto body = [&] {
            Shared local;
            Own solver(threads == 32 ? local : *reinterpret_cast<Shared *>(mgs::shared_memory()));
            double a[1][3] = {}, b[1] = {7};
            EXPECT_EQ(solver.solve(a, b, b), bad_workspace);
            EXPECT_EQ(solver.factor(a), bad_workspace);
            EXPECT_EQ(solver.solve_factored(b, b), bad_workspace);
            EXPECT_EQ(b[0], 7);
        };
        ASSERT_TRUE(mgs::run_on_fibres(body, 1, threads, sizeof(Shared)));
    }
}

TEST(HeaderLogic, AStatusDoesNotDependOnEarlierMatrices) {
    const auto body = [] {
        enum { n = 12 };
        Lu<float, n> solver;
        float large[n][n] = {}, zero[n][n] = {}, growing[n][n] = {};
        for (int i = 0; i < n; i++) {
            std::fill_n(growing[i], i, -1.0F);
            growing[i][i] = growing[i][n - 1] = 1;
            large[i][i] = 65536;
        }
        EXPECT_EQ(solver.factor(zero), suspect);
        EXPECT_EQ(solver.factor(large), solved);
        EXPECT_EQ(solver.factor(growing), suspect);
    };
    ASSERT_TRUE(mgs::run_on_fibres(body, 1, 32, 0));
}

TEST(HeaderLogic, AFactoredSolveReportsUnderflow) {
    const auto body = [] {
        Lu<float, 2> solver;
        const float a[2][2] = {{2, 1}, {0x1p-50F, 0x1p-49F}}, tiny[2] = {0x1p-100F}, ordinary[2] = {1};
        float x[2];
        EXPECT_EQ(solver.factor(a), solved);
        EXPECT_EQ(solver.solve_factored(tiny, x), nearly_singular);
        EXPECT_EQ(solver.solve_factored(ordinary, x), solved);
    };
    ASSERT_TRUE(mgs::run_on_fibres(body, 1, 32, 0));
}

TEST(HeaderLogic, ASolveWithoutFactorsIsSuspect) {
    const auto body = [] {
        Lu<double, 1> solver;
        double a[1][1] = {{2}}, b[1] = {6}, x[1] = {};
        EXPECT_EQ(solver.solve_factored(b, x), suspect);
        EXPECT_EQ(solver.factor(a), solved);
        EXPECT_EQ(solver.solve_factored(b, x), solved);
        EXPECT_EQ(solver.solve(a, b, x), solved);
        EXPECT_EQ(solver.solve_factored(b, x), suspect);
    };
    ASSERT_TRUE(mgs::run_on_fibres(body, 1, 32, 0));
}

} // namespace
