// A first attempt in registers: a few lanes eliminate [A | b | probe], substitute back and screen the result.
#ifndef MGS_KERNELS_CUDA_LU_ELIMINATION_CUH
#define MGS_KERNELS_CUDA_LU_ELIMINATION_CUH

#ifndef __CUDACC_RTC__
#include "kernels/cuda/lu/rows.cuh"
#include "kernels/cuda/screen.cuh"
#endif

namespace mgs {

// `lanes` lanes share a system. Each `roll` steps share one loop body. With `compact`, the last rows move to
// a lane each, so that the last steps carry no used rows along. Without right-hand sides, L is kept.
template <class T, int n, int nrhs, int lanes, int roll = 1, bool compact = false> class Elimination {
    static constexpr int head_steps = compact ? n - lanes : n, systems = MGS_WARP / lanes;

  public:
    using Step = Record<T, larger(nrhs, 1)>;
    static constexpr int stride = n | 1; // from one system's list to the next
    static_assert(sizeof(Step) == mgs_record_bytes(sizeof(T), nrhs));

    // In shared memory.
    Step *records;
    RowSizes *sizes;
    unsigned *probe; // the bits of its solution

    Rows<T, 0, n, nrhs, lanes> head;

    // `shared` is the warp's: mgs_elimination_bytes.
    MGS_DEVICE Elimination(char *shared, int own_lane)
        : records(reinterpret_cast<Step *>(shared) + own_lane / lanes * stride),
          sizes(reinterpret_cast<RowSizes *>(shared + systems * stride * sizeof(Step)) +
                own_lane / lanes * stride),
          probe(reinterpret_cast<unsigned *>(sizes + systems * stride)), head(records, own_lane),
          tail(records, own_lane), lane(own_lane) {}

    // With lists of n items that are the system's own.
    MGS_DEVICE Elimination(Step *own_records, RowSizes *own_sizes, unsigned *own_probe, int own_lane)
        : records(own_records), sizes(own_sizes), probe(own_probe), head(records, own_lane),
          tail(records, own_lane), lane(own_lane) {}

    // The row of the input that step k used. Not with `compact`.
    MGS_DEVICE int source(int k) const {
        return row_of(records[k].key);
    }

    // Once head.a holds A and b.
    MGS_DEVICE void eliminate() {
        MGS_UNROLL
        for (int r = 0; r < head.rows; r++) {
            const int row = r * lanes + head.first_row;
            RowSize<T> size;
            MGS_UNROLL
            for (int j = 0; j < n; j++)
                size.add(head.a[r][j]);
            head.a[r][n + nrhs] = probe_entry<T>(row, size.bits());
            if ((r + 1) * lanes <= n || row < n)
                sizes[row].in_head = size.bits() >> 16;
        }
        MGS_UNROLL
        for (int c = 0; c < nrhs; c++) {
            bool is_nonzero = false;
            MGS_UNROLL
            for (int r = 0; r < head.rows; r++)
                is_nonzero |= !is_zero(head.a[r][n + c]);
            nonzero_columns |= unsigned{group_any<lanes>(is_nonzero, lane)} << c;
        }
        head.start();
        head.template eliminate<0, head_steps, roll>();
        if constexpr (compact) {
            tail.take_unused(head, sizes, lane);
            tail.template eliminate < 0, lanes, lanes<16 ? 1 : roll>();
        }
        sync_group(lanes);
    }

    // Leaves the solution in the records, or without right-hand sides the pivots' reciprocals.
    MGS_DEVICE void substitute() {
        enlarge_probe();
        unsigned key = records[n - 1].key;
        T inverse = records[n - 1].values[0];
        MGS_UNROLL
        for (int k = n - 1; k >= 0; k--) {
            T x[nrhs + 1];
            MGS_UNROLL
            for (int c = 0; c <= nrhs; c++)
                x[c] = product(k < head_steps ? head.right_side(key, c) : tail.right_side(key, c), inverse);
            if (k > 0) {
                key = records[k - 1].key;
                inverse = records[k - 1].values[0];
            }
            if (k >= head_steps)
                tail.subtract(k, x);
            head.subtract(k, x);
            if constexpr (lanes > 1 && nrhs > 0)
                sync_group(lanes);
            if (head.first_row == 0) {
                probe[k] = size_bits(x[nrhs]);
                MGS_UNROLL
                for (int c = 0; c < nrhs; c++)
                    records[k].values[c] = x[c];
            }
        }
        sync_group(lanes);
    }

    // Gives the lane's part of the screen. Each step's ratio then takes the place of the probe's
    // bits, if there are no right-hand sides.
    MGS_DEVICE mgs_screen screen() const {
        mgs_screen seen = {};
        mgs_screen_column solutions[larger(nrhs, 1)] = {};
        MGS_UNROLL
        for (int r = 0; r < head.rows; r++) {
            const int k = r * lanes + head.first_row;
            if ((r + 1) * lanes > n && k >= n)
                continue;
            const Step step = records[k];
            const unsigned size = row_size(k, step.key);
            mgs_screen_add_step(&seen, step.key, size, probe[k], is_double<T>);
            MGS_UNROLL
            for (int c = 0; c < nrhs; c++)
                mgs_screen_add_entry(&solutions[c], mgs_pivot_ratio(step.key, size),
                                     size_bits(step.values[c]));
            if constexpr (nrhs == 0)
                probe[k] = mgs_pivot_ratio(step.key, size);
        }
        share_steps<lanes>(seen);
        MGS_UNROLL
        for (int c = 0; c < nrhs; c++) {
            share_largest<lanes>(solutions[c].size);
            if (nonzero_columns >> c & 1)
                mgs_screen_add_solution(&seen, solutions[c], is_double<T>);
        }
        return seen;
    }

  private:
    Rows<T, head_steps, lanes, nrhs, lanes> tail;
    int lane;
    unsigned nonzero_columns = 0; // of b

    MGS_DEVICE void enlarge_probe() {
        MGS_UNROLL
        for (int r = 0; r < head.rows; r++) {
            const int row = (r + 1) * lanes <= n ? r * lanes + head.first_row
                                                 : smaller(r * lanes + head.first_row, n - 1);
            T &entry = head.a[r][n + nrhs];
            entry = enlarged_probe_entry(entry, unsigned{sizes[row].in_head} << 16);
        }
        if constexpr (compact) {
            T &entry = tail.a[0][lanes + nrhs];
            entry = enlarged_probe_entry(entry, unsigned{sizes[tail.first_row].in_tail} << 16);
        }
    }

    MGS_DEVICE unsigned row_size(int step, unsigned key) const {
        const RowSizes &both = sizes[row_of(key)];
        return unsigned{step < head_steps ? both.in_head : both.in_tail} << 16;
    }
};

} // namespace mgs

#endif
