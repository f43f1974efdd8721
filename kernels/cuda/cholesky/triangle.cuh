// The upper triangles of a few systems, packed by rows in shared memory, and their elimination in registers.
#ifndef MGS_KERNELS_CUDA_CHOLESKY_TRIANGLE_CUH
#define MGS_KERNELS_CUDA_CHOLESKY_TRIANGLE_CUH

#ifndef __CUDACC_RTC__
#include "kernels/cuda/cholesky/memory.h"
#include "kernels/cuda/scalar.cuh"
#endif

namespace mgs {

// A team is a warp with several systems, or a whole block with one. `lanes` threads share a system.
template <class T, int n, int lanes> struct Triangle {
    static constexpr int entries = n * (n + 1) / 2, team = lanes > MGS_WARP ? lanes : MGS_WARP,
                         systems = team / lanes;
    static constexpr int down = mgs_cholesky_grid_rows(lanes), across = lanes / down;
    static constexpr int rows = (n + down - 1) / down, columns = (n + across - 1) / across;

    // Where column 0 of a row would be.
    static MGS_DEVICE constexpr int start(unsigned row) {
        return int(row * n - row * (row + 1) / 2);
    }

    // Index `block * size + own`, where one past the end repeats the last.
    template <int size> static MGS_DEVICE int index_of(int block, int own) {
        return (block + 1) * size <= n ? block * size + own : smaller(block * size + own, n - 1);
    }

    static MGS_DEVICE void sync() {
        if constexpr (lanes > MGS_WARP)
            sync_block();
        else
            sync_group(lanes);
    }

    // Copies only the stored triangles. A short line and a long one make n + 1 entries together, which
    // numbers the entries without a square root. A thread copies the same entry of each system.
    template <bool by_rows, int stride>
    static MGS_DEVICE void fetch(T *shared, const T *global, int present, int rank) {
        constexpr int together = larger(1, smaller(team / entries, systems)),
                      passes = (entries + team - 1) / team;
        const unsigned first = together > 1 ? unsigned(rank) / entries : 0;
        MGS_UNROLL_BY(8)
        for (int pass = 0; pass < passes; pass++) {
            const unsigned entry = pass * team + rank - first * entries, pair = entry / (n + 1),
                           place = entry % (n + 1);
            const unsigned high = place <= pair ? pair : n - 1 - pair,
                           low = place <= pair ? place : place - pair - 1;
            T *const to =
                shared + first * stride + (by_rows ? start(n - 1 - high) + n - 1 - low : start(low) + high);
            const T *const from =
                settled(global + first * (n * n) + (by_rows ? n * n - 1 - high * n - low : high * n + low));
            const int left = entry < entries && first < together ? present - int(first) : 0;
            MGS_UNROLL
            for (int system = 0; system < systems; system += together)
                if (system < left)
                    start_copy(to + system * stride, from + system * (n * n));
        }
    }

    // A lane holds every `down`th row and every `across`th column. What it holds under the diagonal is junk.
    // Each step's row goes back to `u`, where all lanes read it. Ends with a barrier.
    template <bool conjugates> static MGS_DEVICE void eliminate(T *u, int lane) {
        const int own_row = lane / across, own_column = lane % across;
        T a[rows][columns];
        MGS_UNROLL
        for (int i = 0; i < rows; i++) {
            const T *const row = u + start(index_of<down>(i, own_row));
            MGS_UNROLL
            for (int j = 0; j < columns; j++)
                if (j >= i * down / across)
                    a[i][j] = choose(conjugates, conjugate(row[index_of<across>(j, own_column)]),
                                     row[index_of<across>(j, own_column)]);
        }
        if constexpr (lanes > 1)
            sync();
        MGS_UNROLL
        for (int top = 0; top < rows; top++) {
            if constexpr (n <= 32) {
                MGS_UNROLL
                for (int step = 0; step < down; step++)
                    if (top * down + step < n)
                        take_step(a, u, top, step, own_row, own_column);
            } else {
                MGS_KEEP_LOOP
                for (int step = 0; step < smaller(down, n - top * down); step++)
                    take_step(a, u, top, step, own_row, own_column);
            }
        }
    }

  private:
    static MGS_DEVICE void take_step(T (&a)[rows][columns], T *u, int top, int step, int own_row,
                                     int own_column) {
        const int k = top * down + step, first = top * down / across;
        T *const row = u + start(k);
        MGS_UNROLL
        for (int j = 0; j < columns; j++) {
            const int column = j * across + own_column;
            if (j >= first && own_row == step && (j > first || column >= k) &&
                ((j + 1) * across <= n || column < n))
                row[column] = a[top][j];
        }
        if constexpr (lanes > 1)
            sync();
        const auto r = normal_reciprocal(real_part(row[k]));
        T pivot_row[columns];
        MGS_UNROLL
        for (int j = 0; j < columns; j++)
            if (j >= first)
                pivot_row[j] = row[index_of<across>(j, own_column)];
        MGS_UNROLL
        for (int i = 0; i < rows; i++) {
            if (i < top)
                continue;
            const T multiplier = scaled(conjugate(row[index_of<down>(i, own_row)]), r);
            MGS_UNROLL
            for (int j = 0; j < columns; j++)
                if (j >= i * down / across)
                    a[i][j] = minus_product(a[i][j], multiplier, pivot_row[j]);
        }
    }
};

} // namespace mgs

#endif
