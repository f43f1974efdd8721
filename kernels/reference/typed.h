/* The reference for one type. reference.c includes it four times, setting IS_DOUBLE, IS_COMPLEX and TYPED. */

#if IS_DOUBLE
#define REAL double
#define BITS uint64_t
#define EXPONENT_MASK UINT64_C(0x7ff0000000000000)
#define LIMIT(name) DBL_##name
#define MATH(name) name
#else
#define REAL float
#define BITS uint32_t
#define EXPONENT_MASK UINT32_C(0x7f800000)
#define LIMIT(name) FLT_##name
#define MATH(name) name##f
#endif

// clang-format off
#include "kernels/reference/scalar.h"
#include "kernels/reference/system.h"
#include "kernels/reference/check.h"
#include "kernels/reference/lu.h"
#include "kernels/reference/cholesky.h"
#include "kernels/reference/qr.h"
// clang-format on

/* The compiler warns of a factorization that has no case here. */
static int32_t TYPED(solve)(const mgs_batch *batch, int64_t system, void *workspace) {
    switch (mgs_factorization_of(&batch->problem)) {
    case MGS_LU:
        return TYPED(lu)(batch, system, workspace);
    case MGS_CHOLESKY:
        return TYPED(cholesky)(batch, system, workspace);
    case MGS_QR:
        return TYPED(least_squares)(batch, system, workspace);
    }
    __builtin_unreachable();
}

#undef SCALAR
#undef MATH
#undef LIMIT
#undef EXPONENT_MASK
#undef BITS
#undef REAL
#undef TYPED
#undef IS_COMPLEX
#undef IS_DOUBLE
