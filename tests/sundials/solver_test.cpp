// libmgsolve_sundials through SUNDIALS' own calls, with host and with device vectors.
#include "tests/support/environment.hpp"

#include <cvode/cvode.h>
#include <mgsolve/sundials.h>
#include <nvector/nvector_serial.h>
#ifdef WITH_CUDA
#include <cuda_runtime_api.h>
#endif

#include <cmath>
#include <cstring>
#include <functional>
#include <memory>
#include <random>

#if SUNDIALS_VERSION_MAJOR < 7
#define SUN_COMM_NULL nullptr
#endif

namespace {

using Reals = std::vector<sunrealtype>;

#ifdef WITH_CUDA
// A device vector in pinned memory, which the serial vector's arithmetic reaches too.
N_Vector new_device_vector(sunindextype length, SUNContext sundials) {
    void *data = nullptr;
    EXPECT_EQ(cudaMallocHost(&data, length * sizeof(sunrealtype)), cudaSuccess);
    N_Vector vector = N_VMake_Serial(length, static_cast<sunrealtype *>(data), sundials);
    vector->ops->nvgetdevicearraypointer = N_VGetArrayPointer_Serial;
    vector->ops->nvclone = [](N_Vector like) { return new_device_vector(N_VGetLength(like), like->sunctx); };
    vector->ops->nvdestroy = [](N_Vector gone) {
        cudaFreeHost(N_VGetArrayPointer(gone));
        N_VDestroy_Serial(gone);
    };
    return vector;
}
#endif

class Blocks : public testing::TestWithParam<mgsolve_memory> {
  protected:
    void SetUp() override {
        ASSERT_EQ(SUNContext_Create(SUN_COMM_NULL, &sundials), 0);
        bool usable = GetParam() == MGSOLVE_HOST;
#ifdef WITH_CUDA
        usable = usable || cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) == cudaSuccess;
#endif
        if (!usable)
            SKIP_WITHOUT_GPU("there is no GPU");
    }
    void TearDown() override {
        owned.clear();
        SUNContext_Free(&sundials);
    }

    template <class T, class Destroy> T own(T object, Destroy destroy) {
        EXPECT_NE(object, nullptr) << mgsolve_sundials_message();
        owned.emplace_back(object, destroy);
        return object;
    }
    N_Vector new_vector(const Reals &values) {
        const auto length = static_cast<sunindextype>(values.size());
        auto *make = N_VNew_Serial;
#ifdef WITH_CUDA
        make = GetParam() == MGSOLVE_DEVICE ? new_device_vector : make;
#endif
        N_Vector vector = own(make(length, sundials), N_VDestroy);
        std::copy(values.begin(), values.end(), N_VGetArrayPointer(vector));
        return vector;
    }
    SUNMatrix new_matrix(int n, const Reals &values) {
        SUNMatrix matrix = own(
            mgsolve_sundials_matrix(values.size() / n / n, n, GetParam(), stream, sundials), SUNMatDestroy);
        move(mgsolve_sundials_data(matrix), values.data(), values.size());
        return matrix;
    }
    SUNLinearSolver new_solver(N_Vector y, SUNMatrix matrix) {
        return own(mgsolve_sundials_solver(nullptr, y, matrix, sundials), SUNLinSolFree);
    }
    template <class T> void move(T *to, const T *from, size_t count) {
        if (GetParam() == MGSOLVE_HOST) {
            std::memcpy(to, from, count * sizeof *to);
            return;
        }
#ifdef WITH_CUDA
        EXPECT_EQ(cudaMemcpyAsync(to, from, count * sizeof *to, cudaMemcpyDefault, stream), cudaSuccess);
        EXPECT_EQ(cudaStreamSynchronize(stream), cudaSuccess);
#endif
    }
    template <class T> std::vector<T> read(const T *from, size_t count) {
        std::vector<T> values(count);
        move(values.data(), from, count);
        return values;
    }
    Reals random(size_t count) {
        Reals values(count);
        for (sunrealtype &value : values)
            value = std::uniform_real_distribution<sunrealtype>(-1, 1)(generator);
        return values;
    }

    SUNContext sundials = nullptr;
#ifdef WITH_CUDA
    cudaStream_t stream = nullptr;
#else
    void *stream = nullptr;
#endif
    std::vector<std::shared_ptr<void>> owned;
    std::mt19937 generator;
};
INSTANTIATE_TEST_SUITE_P(, Blocks, testing::Values(MGSOLVE_HOST, MGSOLVE_DEVICE),
                         [](const auto &test) { return test.param == MGSOLVE_HOST ? "host" : "device"; });

#define EXPECT_REFUSED(failed, part)                                                                         \
    do {                                                                                                     \
        EXPECT_TRUE(failed);                                                                                 \
        EXPECT_PRED2(mgs_test::contains, mgsolve_sundials_message(), part);                                  \
    } while (0)

TEST_P(Blocks, DoTheArithmeticOfAMatrix) {
    SUNMatrix a = new_matrix(2, {1, 2, 3, 4, 5, 6, 7, 8}), b = own(SUNMatClone(a), SUNMatDestroy);
    N_Vector x = new_vector({1, 10, 100, 1000}), y = new_vector({7, 7, 7, 7});
    EXPECT_EQ(read(mgsolve_sundials_data(b), 8), Reals(8));
    EXPECT_EQ(SUNMatMatvec(a, x, y), 0);
    EXPECT_EQ(read(N_VGetArrayPointer(y), 4), (Reals{31, 42, 7500, 8600}));
    EXPECT_EQ(SUNMatCopy(a, b), 0);
    EXPECT_EQ(SUNMatScaleAddI(-2, b), 0);
    EXPECT_EQ(read(mgsolve_sundials_data(b), 8), (Reals{-1, -4, -6, -7, -9, -12, -14, -15}));
    EXPECT_EQ(SUNMatScaleAdd(3, a, b), 0);
    EXPECT_EQ(read(mgsolve_sundials_data(a), 8), (Reals{2, 2, 3, 5, 6, 6, 7, 9}));
    EXPECT_EQ(SUNMatZero(a), 0);
    EXPECT_EQ(read(mgsolve_sundials_data(a), 8), Reals(8));
}

TEST_P(Blocks, AreSolvedAndLeftUnchanged) {
    for (int n : {1, 3, 10, 54}) {
        const size_t rows = size_t{37} * n;
        const Reals values = random(rows * n), rhs = random(rows);
        SUNMatrix a = new_matrix(n, values);
        N_Vector b = new_vector(rhs), x = new_vector(Reals(rows)), product = new_vector(Reals(rows));
        SUNLinearSolver solver = new_solver(x, a);
        ASSERT_EQ(SUNLinSolSetup(solver, a), 0) << mgsolve_sundials_message();
        ASSERT_EQ(SUNLinSolSolve(solver, a, x, b, 0), 0) << mgsolve_sundials_message();
        ASSERT_EQ(SUNMatMatvec(a, x, product), 0);
        EXPECT_EQ(read(mgsolve_sundials_data(a), rows * n), values);
        N_VLinearSum(1, product, -1, b, product);
        EXPECT_LT(N_VMaxNorm(product), 100 * std::numeric_limits<sunrealtype>::epsilon() * n * N_VMaxNorm(x))
            << n;
        ASSERT_EQ(SUNLinSolSolve(solver, a, b, b, 0), 0);
        EXPECT_EQ(read(N_VGetArrayPointer(b), rows), read(N_VGetArrayPointer(x), rows));
    }
}

// Several slices of factors, which threads share out and each pass takes in another order.
TEST_P(Blocks, HaveTheBitsOfAPlainSolve) {
    constexpr size_t n = 22, count = 1003;
    Reals values = random(count * n * n), rhs = random(count * n), expected(count * n);
    for (size_t row = 0; row < count * n; row++) // no suspects, whose plain solve has other bits
        values[row * n + (row + row / n) % n] += n;
    std::vector<int32_t> status(count);
    mgsolve_context *context = nullptr;
    ASSERT_EQ(mgsolve_context_create(&context), MGSOLVE_SUCCESS);
    own(context, mgsolve_context_destroy);
    ASSERT_EQ(mgsolve_context_set(context, "backend", "cpu"), MGSOLVE_SUCCESS);
    ASSERT_EQ(mgsolve_solve(context, sizeof(sunrealtype) == 4 ? MGSOLVE_FLOAT32 : MGSOLVE_FLOAT64,
                            MGSOLVE_COLUMN_MAJOR, n, 1, count, values.data(), rhs.data(), expected.data(),
                            status.data()),
              MGSOLVE_SUCCESS);
    SUNMatrix a = new_matrix(n, values);
    N_Vector b = new_vector(rhs), x = new_vector(Reals(count * n));
    SUNLinearSolver solver = new_solver(x, a);
    ASSERT_EQ(SUNLinSolSetup(solver, a), 0);
    for (int pass = 0; pass < 2; pass++) {
        N_VConst(0, x);
        ASSERT_EQ(SUNLinSolSolve(solver, a, x, b, 0), 0);
        EXPECT_TRUE(read(N_VGetArrayPointer(x), count * n) == expected);
    }
}

TEST_P(Blocks, FailRecoverably) {
    constexpr size_t n = 4, count = 40, bad = 17;
    const Reals good = random(count * n * n);
    SUNMatrix a = new_matrix(n, good);
    N_Vector b = new_vector(random(count * n)), x = new_vector(Reals(count * n));
    SUNLinearSolver solver = new_solver(x, a);
    const sunrealtype huge = std::numeric_limits<sunrealtype>::max();
    const std::tuple<Reals, int32_t, const char *> cases[] = {
        {{1, 2, 3, 0, 4, 5, 6, 0, 7, 8, 9, 0, 0, 0, 0, 1}, 3, "block 18, counted from 1, is singular"},
        {{1, 0, 0, 0, 0, NAN, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1}, MGSOLVE_STATUS_NONFINITE, "NaN"},
        {{huge, -huge, 0, 0, huge, huge, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1},
         MGSOLVE_STATUS_INACCURATE,
         "spoiled"}};
    for (const auto &[block, status, words] : cases) {
        move(mgsolve_sundials_data(a) + bad * n * n, block.data(), n * n);
        move(mgsolve_sundials_data(a) + 2 * bad * n * n, block.data(), n * n);
        EXPECT_REFUSED(SUNLinSolSetup(solver, a) == SUNLS_LUFACT_FAIL, words);
        EXPECT_EQ(SUNLinSolLastFlag(solver), bad + 1);
        EXPECT_EQ(read(mgsolve_sundials_status(solver), count)[bad], status);
        EXPECT_EQ(SUNLinSolSolve(solver, a, x, b, 0), SUNLS_PACKAGE_FAIL_REC);
    }
    move(mgsolve_sundials_data(a), good.data(), good.size());
    EXPECT_EQ(SUNLinSolSetup(solver, a), 0);
    N_VGetArrayPointer(b)[5 * n] = INFINITY;
    EXPECT_EQ(SUNLinSolSolve(solver, a, x, b, 0), SUNLS_PACKAGE_FAIL_REC);
    EXPECT_EQ(SUNLinSolLastFlag(solver), 6);
    N_VConst(1, b);
    EXPECT_EQ(SUNLinSolSolve(solver, a, x, b, 0), 0);
    EXPECT_EQ(SUNLinSolLastFlag(solver), 0);
}

TEST_P(Blocks, RefuseWhatDoesNotFit) {
    SUNMatrix a = new_matrix(2, random(8)), other = new_matrix(1, random(4));
    SUNMatrix foreign = own(SUNMatNewEmpty(sundials), SUNMatFreeEmpty);
    N_Vector x = new_vector(Reals(4)), shorter = new_vector(Reals(3));
    N_Vector elsewhere = own(N_VNew_Serial(4, sundials), N_VDestroy);
    if (GetParam() == MGSOLVE_HOST)
        elsewhere->ops->nvgetdevicearraypointer = N_VGetArrayPointer_Serial;
    SUNLinearSolver solver = new_solver(x, a);
    EXPECT_REFUSED(!mgsolve_sundials_matrix(1, 1025, GetParam(), nullptr, sundials), "n is 1025");
    EXPECT_REFUSED(!mgsolve_sundials_matrix(0, 2, GetParam(), nullptr, sundials), "blocks is 0");
    EXPECT_REFUSED(!mgsolve_sundials_matrix(1, 2, GetParam(), nullptr, nullptr), "SUNContext");
    EXPECT_REFUSED(!mgsolve_sundials_solver(nullptr, shorter, a, sundials), "y has 3 entries");
    EXPECT_REFUSED(!mgsolve_sundials_solver(nullptr, elsewhere, a, sundials), "the matrix");
    EXPECT_REFUSED(!mgsolve_sundials_solver(nullptr, x, foreign, sundials), "was not made by");
    EXPECT_REFUSED(SUNMatCopy(a, other) < 0, "4 blocks of size 1");
    EXPECT_REFUSED(SUNMatMatvec(a, x, x) < 0, "the same vector");
    EXPECT_REFUSED(SUNLinSolSolve(solver, a, x, x, 0) < 0, "no SUNLinSolSetup");
    EXPECT_REFUSED(SUNLinSolSetup(solver, other) < 0, "2 of size 2 are needed");
    EXPECT_EQ(SUNLinSolSetup(solver, a), 0);
    EXPECT_REFUSED(SUNLinSolSolve(solver, a, x, shorter, 0) < 0, "b has 3 entries");
}

// In each cell u' = u and v' = 1000 (u - v). The first step, of 1, makes every Newton matrix singular.
TEST_P(Blocks, LetCvodeRecoverFromASingularStep) {
    constexpr size_t cells = 20;
    struct Model {
        std::function<void(SUNMatrix)> fill;
    } model{[&](SUNMatrix jacobian) {
        const sunrealtype block[] = {1, 1000, 0, -1000};
        for (size_t cell = 0; cell < cells; cell++)
            move(mgsolve_sundials_data(jacobian) + 4 * cell, block, 4);
    }};
    auto change = [](sunrealtype, N_Vector state, N_Vector rate, void *) {
        const sunrealtype *y = N_VGetArrayPointer(state);
        for (size_t i = 0; i < 2 * cells; i++)
            N_VGetArrayPointer(rate)[i] = i % 2 ? 1000 * (y[i - 1] - y[i]) : y[i];
        return 0;
    };
    auto differentiate = [](sunrealtype, N_Vector, N_Vector, SUNMatrix jacobian, void *user, N_Vector,
                            N_Vector, N_Vector) {
        static_cast<Model *>(user)->fill(jacobian);
        return 0;
    };
    N_Vector y = new_vector(Reals(2 * cells, 1));
    SUNMatrix a = new_matrix(2, Reals(4 * cells));
    void *cvode = CVodeCreate(CV_BDF, sundials);
    sunrealtype reached = 0;
    EXPECT_FALSE(CVodeInit(cvode, change, 0, y) || CVodeSStolerances(cvode, 1e-6, 1e-6) ||
                 CVodeSetUserData(cvode, &model) || CVodeSetInitStep(cvode, 1) ||
                 CVodeSetLinearSolver(cvode, new_solver(y, a), a) || CVodeSetJacFn(cvode, differentiate) ||
                 CVode(cvode, 2, y, &reached, CV_NORMAL));
    EXPECT_PRED2(mgs_test::contains, mgsolve_sundials_message(), "block 1, counted from 1, is singular");
    EXPECT_NEAR(N_VGetArrayPointer(y)[2 * cells - 1], std::exp(2) * 1000 / 1001, 1e-3);
    CVodeFree(&cvode);
}

} // namespace
