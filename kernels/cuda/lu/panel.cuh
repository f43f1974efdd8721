// The blocked kernel's pivoting: a few columns of all unused rows, factored in registers.
#ifndef MGS_KERNELS_CUDA_LU_PANEL_CUH
#define MGS_KERNELS_CUDA_LU_PANEL_CUH

#ifndef __CUDACC_RTC__
#include "kernels/cuda/lu/work.cuh"
#endif

namespace mgs {

template <int rows> MGS_DEVICE int panel_warps(int unused_rows) {
    return unsigned(unused_rows + rows * MGS_WARP - 1) / (rows * MGS_WARP);
}

// Each thread holds `rows` neighbours in the list. One warp passes pivot rows by shuffles, several warps
// through shared memory.
template <class Work, int rows, bool several_warps> class Panel {
    using T = typename Work::T;
    static constexpr int width = Work::width, vector = Work::vector;
    static constexpr int shift = rows > 2 ? 2 : rows - 1; // from the row in a tag to its thread
    static_assert(rows <= 4);

    T a[rows][width];
    Row state[rows];

    static MGS_DEVICE int holder(unsigned key) {
        return row_of(key) >> shift;
    }

    // Returns the winning key. `u` gets the pivot's reciprocal, and after it the rest of the pivot row.
    MGS_DEVICE unsigned share_pivot(const Work &work, int threads, const Candidate<rows> &own, int k,
                                    T (&u)[width]) const {
        unsigned winner = group_max<MGS_WARP>(own.best);
        MGS_UNROLL
        for (int j = 0; j < width; j++)
            u[j] = j < k ? T{} : own.entry(a, j);
        // Every thread inverts its own candidate while the search is under way.
        u[k] = reciprocal(u[k]);
        if constexpr (several_warps) {
            T *const slots = work.passed + k % 2 * width;
            unsigned *const keys = work.keys + k % 2 * MGS_MOST_WARPS;
            const bool holds_winner = own.best == winner && winner > width;
            if (work.thread % MGS_WARP == 0)
                keys[work.warp] = winner;
            MGS_UNROLL
            for (int j = width - 1; j >= 0; j--)
                if (j >= k)
                    write_shared_if(holds_winner, slots + work.warp * 2 * width + j, u[j]);
            if constexpr (Work::apart)
                sync_first(threads);
            else
                sync_block();
            unsigned all[Work::most_warps];
            read_line<Work::most_warps>(all, keys);
            MGS_UNROLL
            for (int warp = 0; warp < Work::most_warps; warp++)
                winner = larger(winner, all[warp]);
            MGS_UNROLL
            for (int j = 0; j < width; j += vector)
                if (j + vector > k)
                    read_line<vector>(u + j, slots + holder(winner) / MGS_WARP * 2 * width + j);
        } else {
            MGS_UNROLL
            for (int j = 0; j < width; j++)
                if (j >= k)
                    u[j] = shuffle<MGS_WARP>(u[j], holder(winner));
        }
        return winner;
    }

  public:
    // Factors the columns from `first` on, and moves their pivot rows to the front of the unused ones.
    static MGS_DEVICE void factor(const Work &work, int first) {
        const int unused = work.size - first, threads = panel_warps<rows>(unused) * MGS_WARP;
        Panel own;
        int starts[rows];
        MGS_UNROLL
        for (int r = 0; r < rows; r++) {
            const int place = work.thread * rows + r;
            starts[r] = work.order[first + smaller(place, unused - 1)];
            own.state[r] = place < unused ? Row::at((work.thread << shift) + r) : Row::spare(width);
            read_line<width>(own.a[r], Work::moved(work.entries + first, starts[r]));
        }

        int pivots_before = 0;
        MGS_UNROLL
        for (int k = 0; k < width; k++) {
            const Candidate<rows> candidate(own.a, own.state, k);
            T u[width];
            const unsigned winner = own.share_pivot(work, threads, candidate, k, u);
            pivots_before += holder(winner) < work.thread;
            MGS_UNROLL
            for (int r = 0; r < rows; r++) {
                own.state[r].end_step(k, candidate.keys[r] == winner);
                const T multiplier = product(choose(own.state[r].unused(), own.a[r][k], T{}), u[k]);
                own.a[r][k] = choose(own.state[r].unused(), multiplier, own.a[r][k]);
                MGS_UNROLL
                for (int j = 0; j < width; j++)
                    if (j > k)
                        own.a[r][j] = minus_product(own.a[r][j], multiplier, u[j]);
            }
        }

        sync_warp();
        MGS_UNROLL
        for (int r = 0; r < rows; r++) {
            const int place = work.thread * rows + r;
            if (place < unused) {
                const bool used = !own.state[r].unused();
                work.order[first + (used ? int(own.state[r].tag) : width + place - pivots_before)] =
                    starts[r];
                pivots_before += used;
                write_line<width>(Work::moved(work.entries + first, starts[r]), own.a[r]);
            }
        }
    }
};

// With as few rows to a lane as will do, which is at most `rows`.
template <int rows, class Work> MGS_DEVICE void factor_panel_in_warp(const Work &work, int first) {
    if constexpr (rows > 1) {
        if (work.size - first <= (rows - 1) * MGS_WARP)
            return factor_panel_in_warp<rows - 1>(work, first);
    }
    Panel<Work, rows, false>::factor(work, first);
}

// For the first panel_warps warps. The other warps' work.keys must be zero.
template <int rows, class Work> MGS_DEVICE void factor_panel(const Work &work, int first) {
    if (Work::one_warp || work.size - first <= rows * MGS_WARP)
        factor_panel_in_warp<rows>(work, first);
    else
        Panel<Work, rows, true>::factor(work, first);
}

// What the other warps do meanwhile, if the panel takes several and uses the block's barrier.
template <class Work> MGS_DEVICE void follow_panel() {
    MGS_KEEP_LOOP
    for (int k = 0; k < Work::width; k++)
        sync_block();
}

} // namespace mgs

#endif
