// The blocked kernel's arithmetic outside the panels, for elimination and for back substitution.
#ifndef MGS_KERNELS_CUDA_LU_UPDATE_CUH
#define MGS_KERNELS_CUDA_LU_UPDATE_CUH

#ifndef __CUDACC_RTC__
#include "kernels/cuda/lu/work.cuh"
#endif

namespace mgs {

struct Range {
    int begin, end;
};

// Solves with a triangle of the diagonal block at `first`, one column to a thread: the lower one with ones
// on its diagonal or, `backward`, the upper one with reciprocals there.
template <bool backward, class Work>
MGS_DEVICE void solve_triangle(const Work &work, int first, Range columns) {
    using T = typename Work::T;
    constexpr int width = Work::width, vector = Work::vector;
    MGS_KEEP_LOOP
    for (int column = columns.begin + work.thread; column < columns.end; column += work.threads) {
        int starts[width];
        read_line<width>(starts, work.order + first);
        T y[width];
        MGS_UNROLL
        for (int step = 0; step < width; step++) {
            const int i = backward ? width - 1 - step : step;
            T factors[width];
            MGS_UNROLL
            for (int j = 0; j < width; j += vector)
                if (backward ? j + vector > i : j < i)
                    read_line<vector>(factors + j, Work::moved(work.entries + first, starts[i]) + j);
            y[i] = *Work::moved(work.entries + column, starts[i]);
            MGS_UNROLL
            for (int earlier = 0; earlier < width; earlier++) {
                const int k = backward ? width - 1 - earlier : earlier;
                if (earlier < step)
                    y[i] = minus_product(y[i], factors[k], y[k]);
            }
            if constexpr (backward)
                y[i] = product(y[i], factors[i]);
        }
        MGS_UNROLL
        for (int i = backward ? 0 : 1; i < width; i++)
            *Work::moved(work.entries + column, starts[i]) = y[i];
    }
}

// Subtracts from `rows` x `columns` the product of the block column and the block row at `first`. A thread
// keeps a vector of columns of the block row in registers, and walks down them a few rows at a time.
template <bool backward, class Work>
MGS_DEVICE void update(const Work &work, int first, Range rows, Range columns) {
    using T = typename Work::T;
    constexpr int width = Work::width, vector = Work::vector, height = Work::height;
    const int packs = (columns.end - columns.begin + vector - 1) / vector;
    work.spread(packs, [&](int pack, int group, int groups) {
        T *const targets = work.entries + columns.begin + pack * vector;
        int pivot_starts[width];
        read_line<width>(pivot_starts, work.order + first);
        T u[width][vector];
        MGS_UNROLL
        for (int k = 0; k < width; k++)
            read_line<vector>(u[k], Work::moved(targets, pivot_starts[k]));
        MGS_KEEP_LOOP
        for (int place = rows.begin + group * height; place < rows.end; place += groups * height) {
            int starts[height];
            read_line<height>(starts, work.order + place);
            T c[height][vector];
            MGS_UNROLL
            for (int i = 0; i < height; i++)
                read_line<vector>(c[i], Work::moved(targets, starts[i]));
            MGS_UNROLL
            for (int done = 0; done < width; done += vector) {
                const int from = backward ? width - vector - done : done;
                MGS_UNROLL
                for (int i = 0; i < height; i++) {
                    T l[vector];
                    read_line<vector>(l, Work::moved(work.entries + first, starts[i]) + from);
                    MGS_UNROLL
                    for (int step = 0; step < vector; step++) {
                        const int k = backward ? vector - 1 - step : step;
                        MGS_UNROLL
                        for (int j = 0; j < vector; j++)
                            c[i][j] = minus_product(c[i][j], l[k], u[from + k][j]);
                    }
                }
            }
            MGS_UNROLL
            for (int i = 0; i < height; i++)
                write_line<vector>(Work::moved(targets, starts[i]), c[i]);
        }
    });
}

// The forward update on the tensor cores, for float64 and complex128. A complex product is a real one of
// twice the depth, with its four multiply-adds in the order of minus_product.
// A warp takes `pairs` pairs of 8-column tiles at once.
template <int pairs, class Work>
MGS_DEVICE void update_tiles(const Work &work, int first, Range rows, Range columns) {
    constexpr int parts = sizeof(typename Work::T) / sizeof(double), layers = Work::width * parts / 4;
    constexpr int tiles = 2 * pairs, strip = 8 * tiles;
    const auto reals = [&](int start) {
        return reinterpret_cast<double *>(Work::moved(work.entries, start));
    };
    const int lane = work.thread & (MGS_WARP - 1), g = lane / 4, t = lane % 4,
              warps = work.threads / MGS_WARP;
    // Reversing the bits puts the rows that are read together in different banks.
    const int own_row = (g & 1) << 2 | (g & 2) | g >> 2;
    const bool crossed = parts == 2 && t % 2 == 1; // this lane's part of u meets the imaginary part of l
    const int begin = columns.begin * parts, end = columns.end * parts;

    // Each warp takes an equal run of the 16-row pieces of all strips.
    const int pieces = unsigned(rows.end - rows.begin + 15) / 16,
              all = unsigned(end - begin + strip - 1) / strip * pieces;
    const int share = Work::one_warp ? all : shuffle<MGS_WARP>(small_quotient(all + warps - 1, warps), 0);
    int piece = share * work.warp, left = smaller(share, all - piece), column = begin;
    MGS_KEEP_LOOP
    for (; left > 0 && piece >= pieces; piece -= pieces)
        column += strip;

    double u[tiles][layers] = {}, c[tiles][2][2] = {};
    MGS_KEEP_LOOP
    for (; left > 0; column += strip, piece = 0) {
        MGS_UNROLL
        for (int layer = 0; layer < layers; layer++) {
            const double *const pivot_row =
                reals(work.order[first + (4 * layer + t) / parts]) + column + (g ^ crossed);
            MGS_UNROLL
            for (int tile = 0; tile < tiles; tile++) {
                if (column + g + 8 * tile < end)
                    u[tile][layer] = pivot_row[8 * tile];
                u[tile][layer] = crossed && g % 2 == 0 ? u[tile][layer] : -u[tile][layer];
            }
        }
        MGS_KEEP_LOOP
        for (; piece < pieces && left > 0; piece++, left--) {
            // A last piece of eight rows does them twice.
            const int place = rows.begin + 16 * piece + own_row;
            double *const upper = reals(work.order[place]);
            double *const lower = reals(work.order[place + 8 < rows.end ? place + 8 : place]);
            double l[layers][2];
            MGS_UNROLL
            for (int layer = 0; layer < layers; layer++) {
                l[layer][0] = upper[first * parts + t + 4 * layer];
                l[layer][1] = lower[first * parts + t + 4 * layer];
            }
            MGS_UNROLL
            for (int tile = 0; tile < tiles; tile++) {
                if (column + 2 * t + 8 * tile < end) {
                    read_line<2>(c[tile][0], upper + column + 2 * t + 8 * tile);
                    read_line<2>(c[tile][1], lower + column + 2 * t + 8 * tile);
                }
            }
            MGS_UNROLL
            for (int pair = 0; pair < tiles; pair += 2) {
                if (pair > 0 && column + 8 * pair >= end)
                    break;
                MGS_UNROLL
                for (int layer = 0; layer < layers; layer++) {
                    MGS_UNROLL
                    for (int tile = pair; tile < pair + 2; tile++)
                        multiply_tiles(c[tile][0], c[tile][1], l[layer][0], l[layer][1], u[tile][layer]);
                }
            }
            MGS_UNROLL
            for (int tile = 0; tile < tiles; tile++) {
                if (column + 2 * t + 8 * tile < end) {
                    write_line<2>(upper + column + 2 * t + 8 * tile, c[tile][0]);
                    write_line<2>(lower + column + 2 * t + 8 * tile, c[tile][1]);
                }
            }
        }
    }
}

// Back substitution for one or two columns, too few to spread over the threads. The first warp solves up to
// 32 rows by shuffles, and then each thread updates rows above them.
template <int columns, class Work> MGS_DEVICE void substitute_columns(const Work &work) {
    using T = typename Work::T;
    // Where other warps are waiting, every lane solves a second row for itself instead of waiting for a
    // shuffle.
    constexpr int width = 8, together = Work::most_warps >= 4 ? 2 : 1;
    T u[width], x[width], y[columns];
    MGS_KEEP_LOOP
    for (int end = work.size, begin; end > 0; end = begin) {
        begin = (end - 1) & -MGS_WARP;
        if (work.warp == 0) {
            const int place = smaller(begin + work.thread, end - 1);
            T *const row = work.row(place);
            read_line<columns>(y, row + work.size);
            const T inverse = row[place];
            MGS_KEEP_LOOP
            for (int first = end - width; first >= begin; first -= width) {
                read_line<width>(u, row + first);
                MGS_UNROLL
                for (int k = width - 1; k >= 0; k -= together) {
                    const int above = first + k - 1;
                    [[maybe_unused]] T u_above, inverse_above;
                    if constexpr (together == 2) {
                        u_above = shuffle<MGS_WARP>(u[k], above);
                        inverse_above = shuffle<MGS_WARP>(inverse, above);
                    }
                    MGS_UNROLL
                    for (int c = 0; c < columns; c++) {
                        const T solved = shuffle<MGS_WARP>(product(y[c], inverse), first + k);
                        const T next_y = y[c];
                        y[c] = minus_product(y[c], choose(place < first + k, u[k], T{}), solved);
                        if constexpr (together == 2) {
                            const T next = minus_product(shuffle<MGS_WARP>(next_y, above), u_above, solved);
                            y[c] = minus_product(y[c], choose(place < above, u[k - 1], T{}),
                                                 product(next, inverse_above));
                        }
                    }
                }
            }
            sync_warp();
            MGS_UNROLL
            for (int c = 0; c < columns && begin + work.thread < end; c++) {
                row[work.size + c] = product(y[c], inverse);
                if (begin > 0)
                    work.passed[c * MGS_WARP + work.thread] = product(y[c], inverse);
            }
        }
        Work::sync();
        if (begin == 0)
            break;
        MGS_KEEP_LOOP
        for (int place = work.thread; place < begin; place += work.threads) {
            T *const row = work.row(place);
            read_line<columns>(y, row + work.size);
            MGS_KEEP_LOOP
            for (int first = end - width; first >= begin; first -= width) {
                read_line<width>(u, row + first);
                MGS_UNROLL
                for (int c = 0; c < columns; c++) {
                    read_line<width>(x, work.passed + c * MGS_WARP + first - begin);
                    MGS_UNROLL
                    for (int k = width - 1; k >= 0; k--)
                        y[c] = minus_product(y[c], u[k], x[k]);
                }
            }
            write_line<columns>(row + work.size, y);
        }
        Work::sync();
    }
}

} // namespace mgs

#endif
