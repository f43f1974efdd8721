/* The argument of the kernels that call a solver from inside. Compiled as C and by NVRTC. */
#ifndef MGS_BENCH_KERNEL_ARRAYS_H
#define MGS_BENCH_KERNEL_ARRAYS_H

/* Packed and column-major. Factors replace `a`. */
typedef struct mgs_kernel_arrays {
    long long count;
    char *a;
    const char *b;
    char *x;
    int *status, *pivots;
} mgs_kernel_arrays;

#ifdef __CUDACC_RTC__
template <int bytes> struct alignas(bytes) Piece { int word[bytes / 4]; };

/* The widest load that keeps every run of `bytes` aligned. */
template <int bytes> using Widest = Piece<bytes % 16 == 0 ? 16 : bytes % 8 == 0 ? 8 : 4>;

template <int bytes> __device__ void copy_alone(void *to, const void *from) {
#pragma unroll
    for (int i = 0; i < bytes / int(sizeof(Widest<bytes>)); i++)
        ((Widest<bytes> *)to)[i] = ((const Widest<bytes> *)from)[i];
}
#endif

#endif
