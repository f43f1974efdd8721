// How the warps of a block load interleaved matrices, whose entries each lie on a page of their own. A
// multiprocessor is slow to look up so many pages, so each look-up must serve all of the block's systems.
#ifndef MGS_KERNELS_CUDA_INTERLEAVED_CUH
#define MGS_KERNELS_CUDA_INTERLEAVED_CUH

#ifndef __CUDACC_RTC__
#include "kernels/cuda/view.cuh"
#endif

namespace mgs {

// The matrices stay interleaved in shared memory.
template <class T, int n, int lanes, int warps> struct InterleavedMatrices {
    static constexpr int systems = warps * (MGS_WARP / lanes);
    static constexpr int pitch = mgs_interleaved_pitch(sizeof(T), n, lanes, warps); // from row to row

    // For the whole block. Systems past the last repeat it.
    static MGS_DEVICE void fetch(T *shared, const mgs_gpu_batch &batch, int64_t first) {
        const unsigned thread = fresh_thread_index(), system = thread % systems;
        const View<T> from = view_of<T>(batch, MGS_A, smaller<int64_t>(first + system, batch.count - 1));
        MGS_KEEP_LOOP
        for (int row = thread / systems; row < n; row += lanes) {
            const T *entry = from.at(row);
            MGS_UNROLL
            for (int j = 0; j < n; j++, entry = settled(entry + from.column_stride))
                start_interleaved_copy(shared + row * pitch + j * systems + system, entry);
        }
    }

    // A row past the last repeats it.
    template <int rows, int width>
    static MGS_DEVICE void read(T (&a)[rows][width], const T *shared, int system, int first_row) {
        MGS_UNROLL
        for (int r = 0; r < rows; r++) {
            const int row =
                (r + 1) * lanes <= n ? r * lanes + first_row : smaller(r * lanes + first_row, n - 1);
            MGS_UNROLL
            for (int j = 0; j < n; j++)
                a[r][j] = shared[row * pitch + j * systems + system];
        }
    }
};

} // namespace mgs

#endif
