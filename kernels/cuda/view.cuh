// One system's part of an array in global memory, however that lies.
#ifndef MGS_KERNELS_CUDA_VIEW_CUH
#define MGS_KERNELS_CUDA_VIEW_CUH

#ifndef __CUDACC_RTC__
#include "kernels/cuda/scalar.cuh"
#endif

namespace mgs {

// A caller's complex number may be aligned only as its parts are, so these take one part at a time.
template <class Real> MGS_DEVICE Real read_entry(const Real *from) {
    return *from;
}
template <class Real> MGS_DEVICE Complex<Real> read_entry(const Complex<Real> *from) {
    const Real *const parts = reinterpret_cast<const Real *>(from);
    return {parts[0], parts[1]};
}

template <class Real> MGS_DEVICE void write_entry(Real *to, Real value) {
    *to = value;
}
template <class Real> MGS_DEVICE void write_entry(Complex<Real> *to, Complex<Real> value) {
    Real *const parts = reinterpret_cast<Real *>(to);
    parts[0] = value.re;
    parts[1] = value.im;
}

template <class Real> MGS_DEVICE void start_entry_copy(Real *to, const Real *from) {
    start_copy(to, from);
}
template <class Real> MGS_DEVICE void start_entry_copy(Complex<Real> *to, const Complex<Real> *from) {
    start_copy(&to->re, reinterpret_cast<const Real *>(from));
    start_copy(&to->im, reinterpret_cast<const Real *>(from) + 1);
}

template <class T> MGS_DEVICE void start_interleaved_copy(T *to, const T *from) {
    using Real = typename RealOf<T>::type;
    MGS_UNROLL
    for (int part = 0; part < int(sizeof(T) / sizeof(Real)); part++)
        start_wide_copy(reinterpret_cast<Real *>(to) + part, reinterpret_cast<const Real *>(from) + part);
}

template <class T> MGS_DEVICE T *shuffle_pointer(T *pointer, unsigned source) {
    const uint64_t address = reinterpret_cast<uint64_t>(pointer);
    // NOLINTNEXTLINE(performance-no-int-to-ptr): lanes exchange only numbers
    return reinterpret_cast<T *>(uint64_t{shuffle<MGS_WARP>(unsigned(address >> 32), source)} << 32 |
                                 shuffle<MGS_WARP>(unsigned(address), source));
}

template <class T> struct View {
    T *start;
    int64_t row_stride, column_stride;

    MGS_DEVICE T *at(int64_t row, int64_t column = 0) const {
        return start + row * row_stride + column * column_stride;
    }
    MGS_DEVICE T read(int64_t row, int64_t column = 0) const {
        return read_entry(at(row, column));
    }
    MGS_DEVICE void write(int64_t row, int64_t column, T value) const {
        write_entry(at(row, column), value);
    }
    MGS_DEVICE View transposed_if(bool condition) const {
        return {start, condition ? column_stride : row_stride, condition ? row_stride : column_stride};
    }

    MGS_DEVICE bool is_zero_column(int rows, int64_t column) const {
        bool zero = true;
        MGS_KEEP_LOOP
        for (int i = 0; i < rows && zero; i++)
            zero = is_zero(read(i, column));
        return zero;
    }
};

template <class T> MGS_DEVICE View<T> view_of(const mgs_gpu_batch &batch, mgs_role role, int64_t system) {
    return {reinterpret_cast<T *>(mgs_gpu_system(&batch, role, sizeof(T), system)),
            batch.arrays[role].row_stride, batch.arrays[role].column_stride};
}

// For an array that is packed.
template <class T> MGS_DEVICE T *data_of(const mgs_gpu_batch &batch, mgs_role role) {
    return static_cast<T *>(batch.arrays[role].data);
}

template <class T> MGS_DEVICE T gamma_of(const mgs_gpu_batch &batch, int64_t system) {
    return view_of<T>(batch, MGS_GAMMA, system).read(0);
}

} // namespace mgs

#endif
