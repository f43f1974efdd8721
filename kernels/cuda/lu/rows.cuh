// The steps of an elimination, on rows of [A | b | probe] that a group of lanes holds in registers.
#ifndef MGS_KERNELS_CUDA_LU_ROWS_CUH
#define MGS_KERNELS_CUDA_LU_ROWS_CUH

#ifndef __CUDACC_RTC__
#include "kernels/cuda/scalar.cuh"
#endif

namespace mgs {

// In shared memory, one for each step: first the pivot's key and reciprocal, then a row of x.
template <class T, int nrhs> struct alignas(sizeof(T) == 4 ? 8 : MGS_VECTOR_BYTES) Record {
    unsigned key;
    T values[nrhs];
};

// The upper half of the bits of a row's size, under its index in the input and under that after take_unused.
struct RowSizes {
    unsigned short in_head, in_tail;
};

// The last n rows and columns of a system, of which `done` steps are behind it.
// A lane holds rows first_row, first_row + lanes and so on. They run against the lanes, so that the low bits
// of a key name the lane that holds it.
template <class T, int done, int n, int nrhs, int lanes> struct Rows {
    static constexpr int rows = (n + lanes - 1) / lanes, columns = nrhs + 1, width = n + columns;
    static constexpr bool keeps_multipliers = nrhs == 0;
    using Step = Record<T, larger(nrhs, 1)>;

    T a[rows][width];
    Row state[rows];
    Step *records;
    int first_row;

    MGS_DEVICE Rows(Step *system_records, int lane)
        : records(system_records + done), first_row(lanes - 1 - lane % lanes) {}

    MGS_DEVICE void start() {
        MGS_UNROLL
        for (int r = 0; r < rows; r++) {
            const int row = r * lanes + first_row;
            state[r] = (r + 1) * lanes <= n || row < n ? Row::at(row) : Row::spare(0);
        }
    }

    // Eliminates column `first`. Rows are never swapped: a used row gets a zero multiplier.
    // With `rotate`, the columns from `first` on move one place left, which costs nothing and lets the next
    // step run the same code. The finished column goes to the far end, zeroed in the unused rows so that
    // later pivot rows leave it as it is.
    template <int first, bool rotate> MGS_DEVICE void step(unsigned k) {
        static_assert(!(rotate && keeps_multipliers));
        const Candidate<rows> own(a, state, first);
        const unsigned winner = group_max<lanes>(own.best);
        const T inverse = shuffle<lanes>(reciprocal(own.entry(a, first)), winner);
        if (first_row == 0) {
            records[k].key = winner;
            records[k].values[0] = inverse;
        }
        T multipliers[rows], finished[rows];
        MGS_UNROLL
        for (int r = 0; r < rows; r++) {
            const bool unused = own.keys[r] != 0 && own.keys[r] != winner;
            state[r].tag = unused ? state[r].tag : 0;
            const T eliminated = choose(unused, a[r][first], T{});
            multipliers[r] = product(eliminated, inverse);
            finished[r] = difference(a[r][first], eliminated);
            if constexpr (keeps_multipliers)
                a[r][first] = choose(unused, multipliers[r], a[r][first]);
        }
        MGS_UNROLL
        for (int j = first + 1; j < width; j++) {
            const T u = shuffle<lanes>(own.entry(a, j), winner);
            MGS_UNROLL
            for (int r = 0; r < rows; r++)
                a[r][j - rotate] = minus_product(a[r][j], multipliers[r], u);
        }
        if constexpr (rotate) {
            MGS_UNROLL
            for (int r = 0; r < rows; r++)
                a[r][width - 1] = finished[r];
        }
    }

    // Only renames registers.
    template <int first, int steps> MGS_DEVICE void rotate_back() {
        constexpr int length = width - first;
        MGS_UNROLL
        for (int r = 0; r < rows; r++) {
            T row[length];
            MGS_UNROLL
            for (int j = 0; j < length; j++)
                row[(j + steps) % length] = a[r][first + j];
            MGS_UNROLL
            for (int j = 0; j < length; j++)
                a[r][first + j] = row[j];
        }
    }

    // Steps `first` to `end`, of which `roll` at a time share a loop body.
    template <int first, int end, int roll> MGS_DEVICE void eliminate() {
        // A short row would spend too much of a loop on its finished columns.
        constexpr int steps = width - first > 2 * roll ? smaller(roll, end - first) : 1;
        if constexpr (steps == 1) {
            step<first, false>(first);
        } else {
            MGS_KEEP_LOOP
            for (unsigned k = first; k < first + steps; k++)
                step<first, true>(k);
            rotate_back<first, steps>();
        }
        if constexpr (first + steps < end)
            eliminate<first + steps, end, roll>();
    }

    // Takes the unused rows of `earlier`, in their order, one to a lane.
    template <class Earlier> MGS_DEVICE void take_unused(const Earlier &earlier, RowSizes *sizes, int lane) {
        static_assert(n == lanes);
        const unsigned group = (~0u >> (MGS_WARP - lanes)) << (lane & -lanes),
                       rows_before = group & (~1u << lane);
        int taken = 0;
        MGS_UNROLL
        for (int r = 0; r < Earlier::rows; r++) {
            const unsigned unused = lanes_where(earlier.state[r].tag != 0, lanes);
            if (earlier.state[r].tag != 0)
                records[taken + count_bits(unused & rows_before)].key = earlier.state[r].tag;
            taken += count_bits(unused & group);
        }
        sync_group(lanes);
        const unsigned source = records[first_row].key;
        sizes[first_row].in_tail = sizes[row_of(source)].in_head;
        sync_group(lanes);
        MGS_UNROLL
        for (int j = 0; j < width; j++) {
            T entries[Earlier::rows];
            MGS_UNROLL
            for (int r = 0; r < Earlier::rows; r++)
                entries[r] = shuffle<lanes>(earlier.a[r][done + j], source);
            a[0][j] = pick<Earlier::rows>(entries, source);
        }
        start();
    }

    // Of one entry for each of a lane's rows, that of the row which `key` names.
    template <int count> static MGS_DEVICE T pick(const T *entries, unsigned key) {
        constexpr int half = count > 4 ? 4 : count > 2 ? 2 : 1;
        static_assert(count <= 2 * half);
        if constexpr (count == 1)
            return entries[0];
        else
            return choose_without_branch((key & half * lanes) != 0, pick<half>(entries, key),
                                         pick<count - half>(entries + half, key));
    }

    MGS_DEVICE T right_side(unsigned key, int column) const {
        T entries[rows];
        MGS_UNROLL
        for (int r = 0; r < rows; r++)
            entries[r] = a[r][n + column];
        return shuffle<lanes>(pick<rows>(entries, key), key);
    }

    // Takes row k of x out of the right-hand sides. Rows that are solved already get junk.
    MGS_DEVICE void subtract(int k, const T (&x)[columns]) {
        MGS_UNROLL
        for (int r = 0; r < rows; r++) {
            MGS_UNROLL
            for (int c = 0; c < columns; c++)
                a[r][n + c] = minus_product(a[r][n + c], a[r][k - done], x[c]);
        }
    }
};

} // namespace mgs

#endif
