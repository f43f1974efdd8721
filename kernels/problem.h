/* What all systems of a batch share. Compiled as C, as CUDA C++ and by NVRTC, which has no system headers. */
#ifndef MGS_KERNELS_PROBLEM_H
#define MGS_KERNELS_PROBLEM_H

#ifdef __CUDACC_RTC__
typedef int int32_t;
typedef unsigned uint32_t;
typedef long long int64_t;
typedef unsigned long long uint64_t;
#else
#include "kernels/operation_table.h"

#include <stdint.h>
#endif

#ifdef __CUDACC__
#define MGS_INLINE static __host__ __device__ __forceinline__
#else
#define MGS_INLINE static inline
#endif

enum {
    MGS_ARITHMETIC_VERSION = 2, /* rises whenever docs/numerics.md changes a bit of any result */
    MGS_MAX_N = 1024,
    MGS_MAX_M = 1 << 16,             /* rows of a least-squares problem */
    MGS_MAX_FITTED = 256,            /* and its columns */
    MGS_ROW_TAG_MASK = MGS_MAX_N - 1 /* the low bits of a pivot key, which name the row */
};

typedef enum mgs_dtype { MGS_FLOAT32, MGS_FLOAT64, MGS_COMPLEX64, MGS_COMPLEX128 } mgs_dtype;
typedef enum mgs_layout { MGS_ROW_MAJOR, MGS_COLUMN_MAJOR } mgs_layout;

#define MGS_OPERATION_SYMBOL(symbol, ...) MGS_OPERATION_##symbol,
typedef enum mgs_operation { MGS_ALL_OPERATIONS(MGS_OPERATION_SYMBOL) MGS_OPERATIONS } mgs_operation;

/* Which matrix stands in the equation: A, its transpose, or its conjugate transpose. */
typedef enum mgs_transpose { MGS_NOT_TRANSPOSED, MGS_TRANSPOSED, MGS_ADJOINT } mgs_transpose;

/* The half of a Hermitian matrix that is read. */
typedef enum mgs_triangle { MGS_LOWER, MGS_UPPER } mgs_triangle;

/* `layout` holds for a, b and x alike. A field that the operation does not have is zero. */
typedef struct mgs_problem {
    mgs_dtype dtype;
    mgs_layout layout;
    int32_t n;
    int64_t nrhs; /* may be 0 where there is a b too: the status is still worked out */
    mgs_operation operation;
    int32_t refine; /* passes */
    mgs_transpose transpose;
    mgs_triangle triangle;
    uint32_t extras; /* a bit for each optional array that batches have; see mgs_problem_has */
    int32_t m;       /* rows of a least-squares problem */
    double damp;     /* of all its systems, unless they have an array for that */
} mgs_problem;

MGS_INLINE int mgs_dtype_is_complex(mgs_dtype dtype) {
    return dtype == MGS_COMPLEX64 || dtype == MGS_COMPLEX128;
}
MGS_INLINE int mgs_dtype_is_double(mgs_dtype dtype) {
    return dtype == MGS_FLOAT64 || dtype == MGS_COMPLEX128;
}
MGS_INLINE int mgs_dtype_bytes(mgs_dtype dtype) {
    return 4 << (mgs_dtype_is_complex(dtype) + mgs_dtype_is_double(dtype));
}

MGS_INLINE const char *mgs_dtype_name(mgs_dtype dtype) {
    if (mgs_dtype_is_complex(dtype))
        return mgs_dtype_is_double(dtype) ? "complex128" : "complex64";
    return mgs_dtype_is_double(dtype) ? "float64" : "float32";
}

/* Where an entry lies in a packed matrix of n rows. */
MGS_INLINE int64_t mgs_place(mgs_layout layout, int n, int64_t columns, int row, int64_t column) {
    return layout == MGS_ROW_MAJOR ? row * columns + column : column * n + row;
}

#endif
