// How interleaved matrices are loaded. Each entry lies in another line of memory, and often on another page.
// A multiprocessor is slow to look up so many, so each look-up must serve all of the block's systems.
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

// A run of systems shares its lines of memory, so each of them asks the cache for a part of those.
template <class T>
MGS_DEVICE void prefetch_interleaved(const mgs_gpu_batch &batch, int64_t system, int thread, int threads) {
    constexpr int lines = 4, line = MGS_BANK_BYTES / sizeof(T), run = lines * line;
    const int n = batch.problem.n, place = int(system % run);
    if (system - place + run > batch.count)
        return;
    const View<T> a = view_of<T>(batch, MGS_A, system - place);
    const View<T> in_order = a.transposed_if(a.row_stride <= a.column_stride);
    const unsigned end = (place + 1) * n * n / run * lines;
    MGS_KEEP_LOOP
    for (unsigned i = place * n * n / run * lines + thread; i < end; i += threads)
        prefetch(in_order.at(i / lines / n, i / lines % n) + i % lines * line);
}

} // namespace mgs

#endif
