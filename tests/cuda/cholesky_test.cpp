// The Cholesky kernels' source, run on fibres against the reference.
#include "tests/cuda/attempts.hpp"

#include "kernels/cuda/cholesky/general.cuh"
#include "kernels/cuda/cholesky/registers.cuh"

namespace {

using namespace mgs;
using mgs_test::Operation;
using mgs_test::Systems;

std::vector<Operation> definite_operations() {
    std::vector<Operation> all = {{MGS_OPERATION_CHOLESKY_SOLVE, 2}};
    for (const Operation which : mgs_test::every_operation())
        if (mgs_operation_row_of(which.operation)->factorization == MGS_CHOLESKY)
            all.push_back(which);
    return all;
}

template <class T> void expect_general(const mgs_problem &shape, int shared_bytes = 48 << 10) {
    const mgs_gpu_limits gpu = {75, 1, shared_bytes, 64 << 10, 1024};
    for (const Operation which : definite_operations()) {
        const Systems systems = Systems::awkward(shape, Systems::awkward_period).for_operation(which);
        SCOPED_TRACE(mgs_test::describe(systems.problem));
        const mgs_variant variant = mgs_registry_general(&systems.problem, &gpu).variant;
        expect_first_attempt(GeneralCholesky<T>::solve, mgs_registry_geometry(&systems.problem, &variant),
                             systems);
    }
}

template <class T, mgs_operation operation, mgs_layout layout, mgs_triangle triangle, int n, int nrhs,
          int lanes>
void expect_registers() {
    constexpr int threads = lanes > MGS_WARP ? lanes : MGS_WARP * (1 + n % 2);
    const Systems systems =
        Systems::awkward({dtype_of<T>, layout, n, nrhs}, Systems::awkward_period + 3 * threads / lanes)
            .for_operation({operation, 0, MGS_NOT_TRANSPOSED, triangle});
    SCOPED_TRACE(mgs_test::describe(systems.problem));
    const mgs_variant variant = {MGS_FAMILY_CHOLESKY, {threads, 1, lanes}};
    const KernelBody body = Cholesky<T, operation, layout, triangle, n, nrhs == 1, lanes, threads>::solve;
    const mgs_geometry geometry = mgs_registry_geometry(&systems.problem, &variant);
    expect_first_attempt(body, geometry, systems);
    if (geometry.works_in_place)
        expect_first_attempt_in(mgs_test::Form::packed, true, body, geometry, systems);
}

TEST(CholeskyLogic, SolvesInRegisters) {
    constexpr mgs_operation solve = MGS_OPERATION_CHOLESKY_SOLVE;
    expect_registers<float32, solve, MGS_ROW_MAJOR, MGS_LOWER, 4, 1, 1>();
    expect_registers<complex64, solve, MGS_ROW_MAJOR, MGS_UPPER, 3, 2, 1>();
    expect_registers<complex128, solve, MGS_COLUMN_MAJOR, MGS_LOWER, 7, 1, 2>();
    expect_registers<float64, solve, MGS_COLUMN_MAJOR, MGS_UPPER, 16, 3, 8>();
    expect_registers<float32, solve, MGS_ROW_MAJOR, MGS_LOWER, 27, 1, 16>();
    expect_registers<float64, solve, MGS_ROW_MAJOR, MGS_LOWER, 37, 1, 64>();
}

TEST(CholeskyLogic, OtherOperationsInRegisters) {
    expect_registers<complex64, MGS_OPERATION_CHOLESKY_FACTOR, MGS_ROW_MAJOR, MGS_LOWER, 9, 0, 4>();
    expect_registers<float32, MGS_OPERATION_CHOLESKY_FACTOR, MGS_ROW_MAJOR, MGS_UPPER, 1, 0, 1>();
    expect_registers<float64, MGS_OPERATION_CHOLESKY_FACTOR, MGS_COLUMN_MAJOR, MGS_LOWER, 33, 0, 64>();
    expect_registers<complex128, MGS_OPERATION_CHOLESKY_LOGDET, MGS_ROW_MAJOR, MGS_UPPER, 6, 0, 2>();
    expect_registers<complex64, MGS_OPERATION_CHOLESKY_STORED_SOLVE, MGS_ROW_MAJOR, MGS_LOWER, 10, 1, 4>();
    expect_registers<complex128, MGS_OPERATION_CHOLESKY_STORED_SOLVE, MGS_COLUMN_MAJOR, MGS_UPPER, 3, 2, 1>();
}

TEST(CholeskyLogic, GeneralKernel) {
    expect_general<float32>({MGS_FLOAT32, MGS_ROW_MAJOR, 1, 2});
    expect_general<float64>({MGS_FLOAT64, MGS_COLUMN_MAJOR, 8, 0});
    expect_general<complex64>({MGS_COMPLEX64, MGS_ROW_MAJOR, 11, 3});
    expect_general<complex128>({MGS_COMPLEX128, MGS_COLUMN_MAJOR, 6, 2});
    expect_general<float32>({MGS_FLOAT32, MGS_ROW_MAJOR, 35, 1}, 2 << 10);
}

} // namespace
