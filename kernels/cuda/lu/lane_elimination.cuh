// A first attempt by a single lane. It exchanges rows, so each step touches only those that are left, and it
// needs no shared memory but for x. Its members are those of Elimination, and without right-hand sides it too
// keeps L.
#ifndef MGS_KERNELS_CUDA_LU_LANE_ELIMINATION_CUH
#define MGS_KERNELS_CUDA_LU_LANE_ELIMINATION_CUH

#ifndef __CUDACC_RTC__
#include "kernels/cuda/lu/rows.cuh"
#include "kernels/cuda/screen.cuh"
#endif

namespace mgs {

template <class T, int n, int nrhs> class LaneElimination {
    static constexpr int probe = n + nrhs;

    unsigned tags[n]; // a row's size, and in the low bits what its pivot key has there
    T inverses[n];
    bool is_nonzero[larger(nrhs, 1)] = {};
    mgs_screen seen;

    template <class Value> static MGS_DEVICE void exchange_if(bool condition, Value &a, Value &b) {
        const Value displaced = a;
        a = choose(condition, b, a);
        b = choose(condition, displaced, b);
    }

    MGS_DEVICE unsigned key(int i, int k) const {
        constexpr unsigned kept = magnitude_bits & ~MGS_ROW_TAG_MASK;
        return (size_bits(head.a[i][k]) & kept) |
               (k == 0 ? MGS_ROW_TAG_MASK - i : tags[i] & MGS_ROW_TAG_MASK);
    }

  public:
    using Step = Record<T, larger(nrhs, 1)>;
    static constexpr int stride = n | 1;

    Step *records;
    struct {
        T a[n][probe + 1];
        int first_row = 0;
    } head;

    MGS_DEVICE LaneElimination(char *shared, int lane)
        : records(reinterpret_cast<Step *>(shared) + lane * stride) {}

    MGS_DEVICE int source(int k) const {
        return row_of(tags[k]);
    }
    MGS_DEVICE T inverse(int k) const {
        return inverses[k];
    }

    MGS_DEVICE void eliminate() {
        auto &a = head.a;
        MGS_UNROLL
        for (int i = 0; i < n; i++) {
            RowSize<T> size;
            MGS_UNROLL
            for (int j = 0; j < probe; j++) {
                if (j < n)
                    size.add(a[i][j]);
                else
                    is_nonzero[j - n] |= !is_zero(a[i][j]);
            }
            a[i][probe] = probe_entry<T>(i, size.bits());
            tags[i] = size.bits() | (MGS_ROW_TAG_MASK - i);
        }
        MGS_UNROLL
        for (int k = 0; k < n; k++) {
            // Row k is always the best so far.
            unsigned best = key(k, k);
            MGS_UNROLL
            for (int i = k + 1; i < n; i++) {
                const unsigned other = key(i, k);
                const bool is_better = other > best;
                best = larger(best, other);
                exchange_if(is_better, tags[k], tags[i]);
                MGS_UNROLL
                for (int j = nrhs == 0 ? 0 : k; j <= probe; j++)
                    exchange_if(is_better, a[k][j], a[i][j]);
            }
            inverses[k] = reciprocal(a[k][k]);
            MGS_UNROLL
            for (int i = k + 1; i < n; i++) {
                const T multiplier = product(a[i][k], inverses[k]);
                if constexpr (nrhs == 0)
                    a[i][k] = multiplier;
                MGS_UNROLL
                for (int j = k + 1; j <= probe; j++)
                    a[i][j] = minus_product(a[i][j], multiplier, a[k][j]);
            }
        }
    }

    // Leaves the solution in the records.
    MGS_DEVICE void substitute() {
        auto &a = head.a;
        mgs_screen_column solutions[larger(nrhs, 1)] = {};
        seen = {}; // a user's solver factors one matrix after another
        MGS_UNROLL
        for (int k = 0; k < n; k++)
            a[k][probe] = enlarged_probe_entry(a[k][probe], tags[k] & exponent_bits<T>);
        MGS_UNROLL
        for (int k = n - 1; k >= 0; k--) {
            MGS_UNROLL
            for (int j = n; j <= probe; j++) {
                const T y = a[k][j], x = a[k][j] = product(y, inverses[k]);
                MGS_UNROLL
                for (int i = 0; i < k; i++)
                    a[i][j] = minus_product(a[i][j], a[i][k], x);
                if (j < probe) {
                    mgs_screen_add_entry(&solutions[j - n], mgs_pivot_ratio(size_bits(a[k][k]), tags[k]),
                                         size_bits(x));
                    records[k].values[j - n] = n == 1 ? corrected_quotient(x, y, a[0][0], inverses[0]) : x;
                }
            }
            mgs_screen_add_step(&seen, size_bits(a[k][k]), tags[k], size_bits(a[k][probe]), is_double<T>);
        }
        MGS_UNROLL
        for (int c = 0; c < nrhs; c++)
            if (is_nonzero[c])
                mgs_screen_add_solution(&seen, solutions[c], is_double<T>);
        sync_group(1);
    }

    MGS_DEVICE mgs_screen screen() const {
        return seen;
    }
};

} // namespace mgs

#endif
