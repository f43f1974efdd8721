// The general kernels for refinement, inverses, determinants, factors and solves with them, with nothing
// fixed but the type.
#include "kernels/cuda/hardware.cuh"

#include "kernels/cuda/lu/derived.cuh"
#include "kernels/cuda/lu/lu_solve.cuh"

#define KERNEL(name, threads, ...)                                                                           \
    extern "C" __global__ void __launch_bounds__(threads) name(mgs_solve_arguments arguments) {              \
        __VA_ARGS__::solve(arguments);                                                                       \
    }

using namespace mgs;

KERNEL(mgs_solve_derived_float32, MGS_GENERAL_THREADS, Derived<General<float32>>)
KERNEL(mgs_solve_derived_float64, MGS_GENERAL_THREADS, Derived<General<float64>>)
KERNEL(mgs_solve_derived_complex64, MGS_GENERAL_THREADS, Derived<General<complex64>>)
KERNEL(mgs_solve_derived_complex128, MGS_GENERAL_THREADS, Derived<General<complex128>>)
KERNEL(mgs_solve_lu_solve_float32, MGS_MAX_N, GeneralLuSolve<float32>)
KERNEL(mgs_solve_lu_solve_float64, MGS_MAX_N, GeneralLuSolve<float64>)
KERNEL(mgs_solve_lu_solve_complex64, MGS_MAX_N, GeneralLuSolve<complex64>)
KERNEL(mgs_solve_lu_solve_complex128, MGS_MAX_N, GeneralLuSolve<complex128>)
