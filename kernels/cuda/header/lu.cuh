// The register kernels' LU, for rows that a user's kernel holds. Each class has the members that
// interface.cuh calls. `a(r, j)` gives an entry of the lane's row r, and `put(i, j, entry)` takes one of the
// factors.
#ifndef MGS_KERNELS_CUDA_HEADER_LU_CUH
#define MGS_KERNELS_CUDA_HEADER_LU_CUH

#include "kernels/cuda/header/common.cuh"
#include "kernels/cuda/lu/elimination.cuh"
#include "kernels/cuda/lu/lane_elimination.cuh"
#include "kernels/cuda/lu/results.cuh"

namespace mgs {

// Runs a first attempt on A, and for a solve on b. Returns its screen.
template <class T, int n, int lanes, class Attempt, class Entries>
MGS_DEVICE mgs_screen attempt_lu(Attempt &attempt, Entries a, const T *b, mgs_operation operation) {
    MGS_UNROLL
    for (int r = 0; r < (n + lanes - 1) / lanes; r++) {
        MGS_UNROLL
        for (int j = 0; j < n; j++)
            attempt.head.a[r][j] = a(r, j);
        if (operation == MGS_OPERATION_SOLVE)
            attempt.head.a[r][n] = b[r];
    }
    attempt.eliminate();
    attempt.substitute();
    return attempt.screen();
}

template <class T, int n> class LaneLu {
    LaneElimination<T, n, 0> kept;

  public:
    struct Shared {};

    static MGS_DEVICE int lane_of_row(int /*row*/) {
        return 0;
    }

    MGS_DEVICE explicit LaneLu(Shared * /*none*/) : kept(nullptr, 0) {}

    template <class Entries> MGS_DEVICE int32_t solve(Entries a, T (&y)[n]) {
        Record<T, 1> records[n];
        LaneElimination<T, n, 1> attempt(reinterpret_cast<char *>(records), 0);
        const int32_t status = screened_status<T, 1>(attempt_lu<T, n, 1>(attempt, a, y, MGS_OPERATION_SOLVE),
                                                     n, MGS_OPERATION_SOLVE);
        MGS_UNROLL
        for (int i = 0; i < n; i++)
            y[i] = records[i].values[0];
        return status;
    }

    template <class Entries> MGS_DEVICE mgs_screen factor(Entries a) {
        return attempt_lu<T, n, 1>(kept, a, nullptr, MGS_OPERATION_LU_FACTOR);
    }

    MGS_DEVICE void solve_factored(T (&y)[n]) {
        const auto &a = kept.head.a;
        const T first = y[0];
        T z[n];
        MGS_UNROLL
        for (int i = 0; i < n; i++) {
            z[i] = first;
            MGS_UNROLL
            for (int j = 1; j < n; j++)
                z[i] = choose_without_branch(kept.source(i) == j, y[j], z[i]);
            MGS_UNROLL
            for (int k = 0; k < i; k++)
                z[i] = minus_product(z[i], a[i][k], z[k]);
        }
        MGS_UNROLL
        for (int i = n - 1; i >= 0; i--) {
            MGS_UNROLL
            for (int k = n - 1; k > i; k--)
                z[i] = minus_product(z[i], a[i][k], y[k]);
            y[i] = product(z[i], kept.inverse(i));
        }
        if constexpr (n == 1)
            y[0] = corrected_quotient(y[0], first, a[0][0], kept.inverse(0));
    }

    template <class Put> MGS_DEVICE void store_factors(Put put) const {
        MGS_UNROLL
        for (int i = 0; i < n; i++) {
            MGS_UNROLL
            for (int j = 0; j < n; j++)
                put(i, j, kept.head.a[i][j]);
        }
    }

    // exchanged_row would index registers, so this follows each row through the exchanges before its own.
    MGS_DEVICE void store_pivots(int *pivots) const {
        int places[n];
        MGS_UNROLL
        for (int i = 0; i < n; i++) {
            places[i] = kept.source(i);
            MGS_UNROLL
            for (int k = 0; k < i; k++)
                places[i] = places[i] == k ? places[k] : places[i];
            pivots[i] = places[i] + 1;
        }
    }
};

template <class T, int n, int lanes> class GroupLu {
    static constexpr int rows = (n + lanes - 1) / lanes;
    // As in the fused kernel, long code is rolled up, and the last rows move to a lane each.
    static constexpr int roll = n * n * rows * sizeof(T) > 4096 ? 3 : 1;
    static constexpr bool compact = lanes >= 8 && lanes < n && rows <= 3;

    Elimination<T, n, 0, lanes> kept;
    int steps[rows]; // that used the lane's rows

    MGS_DEVICE int row_at(int r) const {
        return r * lanes + kept.head.first_row;
    }
    MGS_DEVICE bool has_row(int r) const {
        return (r + 1) * lanes <= n || row_at(r) < n;
    }

  public:
    struct Shared {
        Record<T, 1> records[n | 1]; // an odd number spreads the groups over the banks
        RowSizes sizes[n | 1];
        unsigned probe[n | 1];
    };

    static MGS_DEVICE int lane_of_row(int row) {
        return lanes - 1 - row % lanes;
    }

    MGS_DEVICE explicit GroupLu(Shared *own) : kept(own->records, own->sizes, own->probe, lane_index()) {}

    template <class Entries> MGS_DEVICE int32_t solve(Entries a, T (&y)[rows]) {
        Elimination<T, n, 1, lanes, roll, compact> attempt(kept.records, kept.sizes, kept.probe,
                                                           lane_index());
        const int32_t status = screened_status<T, lanes>(
            attempt_lu<T, n, lanes>(attempt, a, y, MGS_OPERATION_SOLVE), n, MGS_OPERATION_SOLVE);
        MGS_UNROLL
        for (int r = 0; r < rows; r++)
            y[r] = attempt.records[has_row(r) ? row_at(r) : 0].values[0];
        return status;
    }

    template <class Entries> MGS_DEVICE mgs_screen factor(Entries a) {
        const mgs_screen screen = attempt_lu<T, n, lanes>(kept, a, nullptr, MGS_OPERATION_LU_FACTOR);
        sync_group(lanes);
        MGS_UNROLL
        for (int r = 0; r < rows; r++)
            if (has_row(r))
                kept.probe[kept.source(row_at(r))] = row_at(r);
        sync_group(lanes);
        MGS_UNROLL
        for (int r = 0; r < rows; r++)
            steps[r] = has_row(r) ? int(kept.probe[row_at(r)]) : 0;
        return screen;
    }

    // b takes the probe's place beside the factors.
    MGS_DEVICE void solve_factored(T (&y)[rows]) {
        auto &head = kept.head;
        MGS_UNROLL
        for (int r = 0; r < rows; r++)
            head.a[r][n] = y[r];
        MGS_UNROLL
        for (int k = 0; k < n - 1; k++) {
            const T known = head.right_side(kept.records[k].key, 0);
            MGS_UNROLL
            for (int r = 0; r < rows; r++)
                head.a[r][n] =
                    choose(steps[r] > k, minus_product(head.a[r][n], head.a[r][k], known), head.a[r][n]);
        }
        MGS_UNROLL
        for (int k = n - 1; k >= 0; k--) {
            const Record<T, 1> step = kept.records[k];
            const T x[] = {product(head.right_side(step.key, 0), step.values[0])};
            head.subtract(k, x);
            y[k / lanes] = choose(head.first_row == k % lanes, x[0], y[k / lanes]);
        }
    }

    template <class Put> MGS_DEVICE void store_factors(Put put) const {
        MGS_UNROLL
        for (int j = 0; j < n; j++) {
            MGS_UNROLL
            for (int r = 0; r < rows; r++)
                if (has_row(r))
                    put(steps[r], j, kept.head.a[r][j]);
        }
    }

    MGS_DEVICE void store_pivots(int *pivots) const {
        MGS_UNROLL
        for (int r = 0; r < rows; r++)
            if (has_row(r))
                pivots[row_at(r)] = 1 + exchanged_row(row_at(r), [&](int k) { return kept.source(k); });
    }
};

} // namespace mgs

#endif
