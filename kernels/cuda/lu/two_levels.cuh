// An elimination for systems that are too large for shared memory. It factors several panels before it
// touches the columns behind them, so those cross the cache only once for all of them (docs/kernels.md).
#ifndef MGS_KERNELS_CUDA_LU_TWO_LEVELS_CUH
#define MGS_KERNELS_CUDA_LU_TWO_LEVELS_CUH

#ifndef __CUDACC_RTC__
#include "kernels/cuda/lu/in_memory.cuh"
#endif

namespace mgs {

// For float64 and complex128, on the tensor cores.
template <class Work, int rows> class InTwoLevels {
    using T = typename Work::T;
    static constexpr int width = Work::width, parts = sizeof(T) / sizeof(double);
    static constexpr int depth = MGS_DEEP_REALS / parts, layers = MGS_DEEP_REALS / 4, tiles = 2,
                         strip = 8 * tiles;
    using Inner = InMemory<Work, rows, true, false>;

    // Copies the multipliers of a few rows to shared memory.
    static MGS_DEVICE void stage(const Work &work, double *staged, int first, Range places) {
        constexpr int packs = MGS_DEEP_REALS / 2;
        const int pack = work.thread % packs;
        MGS_UNROLL_BY(4)
        for (int i = work.thread / packs; i < places.end - places.begin; i += work.threads / packs)
            start_copy(
                &pack_at<2>(staged + i * MGS_DEEP_STRIDE + 2 * pack),
                &pack_at<2>(reinterpret_cast<const double *>(work.row(places.begin + i) + first) + 2 * pack));
        finish_copies();
    }

    // The lane's entries in a strip of sixteen rows. A last piece of eight rows does them twice.
    struct Piece {
        double *lines[2];
        double c[tiles][2][2] = {};

        MGS_DEVICE void load(const Work &work, int place, int last_place, int column, int end) {
            MGS_UNROLL
            for (int half = 0; half < 2; half++) {
                lines[half] = reinterpret_cast<double *>(
                                  work.row(place + 8 * half <= last_place ? place + 8 * half : place)) +
                              column;
                MGS_UNROLL
                for (int tile = 0; tile < tiles; tile++)
                    if (column + 8 * tile < end)
                        read_line<2>(c[tile][half], lines[half] + 8 * tile);
            }
        }
        MGS_DEVICE void store(int column, int end) const {
            MGS_UNROLL
            for (int i = 0; i < 2 * tiles; i++)
                if (column + i / 2 * 8 < end)
                    write_line<2>(lines[i % 2] + i / 2 * 8, c[i / 2][i % 2]);
        }
    };

    // As update_tiles does, for the `depth` steps from `first` on and the rows whose multipliers are staged.
    static MGS_DEVICE void subtract(const Work &work, const double *staged, int first, Range places,
                                    Range columns) {
        const int g = work.thread % MGS_WARP / 4, t = work.thread % 4, warps = work.threads / MGS_WARP;
        const bool crossed = parts == 2 && t % 2 == 1;
        const int begin = columns.begin * parts, end = columns.end * parts, last_place = places.end - 1;
        const int pieces = unsigned(places.end - places.begin + 15) / 16;
        const int all = unsigned(end - begin + strip - 1) / strip * pieces;
        const int share = unsigned(all + warps - 1) / warps;
        int left = smaller(share, all - share * work.warp);
        const int skipped = small_quotient(share * work.warp, pieces);
        int piece = share * work.warp - skipped * pieces, column = begin + skipped * strip;
        MGS_KEEP_LOOP
        for (; left > 0; column += strip, piece = 0) {
            Piece next;
            next.load(work, places.begin + 16 * piece + g, last_place, column + 2 * t, end);
            double u[tiles][layers];
            MGS_UNROLL
            for (int layer = 0; layer < layers; layer++) {
                const double *const pivot_row =
                    reinterpret_cast<const double *>(work.row(first + (4 * layer + t) / parts)) + column +
                    (g ^ crossed);
                MGS_UNROLL
                for (int tile = 0; tile < tiles; tile++) {
                    const double entry = column + g + 8 * tile < end ? pivot_row[8 * tile] : 0;
                    u[tile][layer] = crossed && g % 2 == 0 ? entry : -entry;
                }
            }
            MGS_KEEP_LOOP
            for (; piece < pieces && left > 0; piece++, left--) {
                Piece own = next;
                const int place = places.begin + 16 * piece + g;
                if (piece + 1 < pieces && left > 1)
                    next.load(work, place + 16, last_place, column + 2 * t, end);
                const double *const upper = staged + (16 * piece + g) * MGS_DEEP_STRIDE + t;
                const double *const lower = upper + (place + 8 <= last_place ? 8 * MGS_DEEP_STRIDE : 0);
                MGS_UNROLL
                for (int layer = 0; layer < layers; layer++) {
                    MGS_UNROLL
                    for (int tile = 0; tile < tiles; tile++)
                        multiply_tiles(own.c[tile][0], own.c[tile][1], upper[4 * layer], lower[4 * layer],
                                       u[tile][layer]);
                }
                own.store(column + 2 * t, end);
            }
        }
    }

  public:
    using Copy = Work;

    static MGS_DEVICE void eliminate(const Work &work, int columns) {
        double *const staged = reinterpret_cast<double *>(work.spare);
        MGS_KEEP_LOOP
        for (int first = 0;; first += depth) {
            const int next = first + depth;
            const bool is_last = next >= work.size;
            Inner::eliminate(work, {first, is_last ? work.size : next}, is_last ? columns : next);
            if (is_last)
                break;
            MGS_KEEP_LOOP
            for (int inner = first;; inner += width) {
                solve_triangle<false>(work, inner, {next, columns});
                sync_block();
                if (inner + width == next)
                    break;
                update_tiles<1>(work, inner, {inner + width, next}, {next, columns});
                sync_block();
            }
            MGS_KEEP_LOOP
            for (int place = next; place < work.size; place += MGS_DEEP_ROWS) {
                const Range places = {place, smaller(place + MGS_DEEP_ROWS, work.size)};
                stage(work, staged, first, places);
                sync_block();
                subtract(work, staged, first, places, {next, columns});
                sync_block();
            }
        }
    }
};

} // namespace mgs

#endif
