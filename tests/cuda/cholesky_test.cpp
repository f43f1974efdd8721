// The Cholesky kernels' source, run on fibres against the reference.
#include "tests/cuda/attempts.hpp"

#include "kernels/cuda/cholesky/general.cuh"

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

TEST(CholeskyLogic, GeneralKernel) {
    expect_general<float32>({MGS_FLOAT32, MGS_ROW_MAJOR, 1, 2});
    expect_general<float64>({MGS_FLOAT64, MGS_COLUMN_MAJOR, 8, 0});
    expect_general<complex64>({MGS_COMPLEX64, MGS_ROW_MAJOR, 11, 3});
    expect_general<complex128>({MGS_COMPLEX128, MGS_COLUMN_MAJOR, 6, 2});
    expect_general<float32>({MGS_FLOAT32, MGS_ROW_MAJOR, 35, 1}, 2 << 10);
}

} // namespace
