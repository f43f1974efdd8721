// The public part of <mgsolve/device.cuh>. The manual is docs/device.md.
#ifndef MGS_KERNELS_CUDA_HEADER_INTERFACE_CUH
#define MGS_KERNELS_CUDA_HEADER_INTERFACE_CUH

#include "kernels/cuda/header/cholesky.cuh"
#include "kernels/cuda/header/lu.cuh"
#include "kernels/cuda/stored.cuh"

namespace mgsolve::device {

// All lanes of a group get the same one. The first three have the library's numbers.
enum Status : int {
    solved = 0,
    nonfinite = -1,       // from solve_factored: b holds NaN or Inf, or x overflows
    nearly_singular = -3, // the factors are sound, but a solve with them may be inaccurate
    suspect = -4,         // the result may be wrong; the library would take a second attempt
    bad_workspace = -5    // it is not in shared memory, or does not suit the block; nothing was done
};

enum class Method { lu, cholesky };

// The shared memory of a solver in a block of at most `threads` threads. Declare it __shared__.
template <class Solver, int threads> struct Workspace {
    static_assert(threads > 0 && threads % Solver::lanes == 0,
                  "mgsolve: a block's threads must be a multiple of lanes");
    typename Solver::Shared groups[Solver::lanes == 1 ? 1 : threads / Solver::lanes];
};

// A group of `group_lanes` consecutive threads works on one n x n system. All of its lanes make each call
// together. Other groups need not.
template <Method method, class T, int n, int group_lanes> class Solver {
    using Number = mgs::Number<T>;
    static_assert(Number::is_supported, "mgsolve: T must be float, double, or a complex type of one of them");
    static_assert(n >= 1 && n <= 32, "mgsolve: n must be from 1 to 32");
    static_assert(group_lanes >= 1 && group_lanes <= 32 && (group_lanes & (group_lanes - 1)) == 0,
                  "mgsolve: lanes must be 1, 2, 4, 8, 16 or 32");
    static_assert(group_lanes != 1 || n <= 16, "mgsolve: one thread takes n up to 16; use more lanes");
    static_assert(group_lanes == 1 || n <= 8 * group_lanes,
                  "mgsolve: a group takes n up to 8 times its lanes; use more lanes");
    static_assert(group_lanes == 1 || n > 1, "mgsolve: n = 1 takes one lane");

    using Value = typename Number::Type;
    using Lu = mgs::Either<group_lanes == 1, mgs::LaneLu<Value, n>, mgs::GroupLu<Value, n, group_lanes>>;
    using Work = mgs::Either<method == Method::lu, Lu, mgs::GroupCholesky<Value, n, group_lanes>>;

  public:
    static constexpr int lanes = group_lanes;
    static constexpr int rows = (n + lanes - 1) / lanes; // that a lane holds of A, b and x
    using Shared = typename Work::Shared;

    // Which row of the system is the lane's row r. Where lanes do not divide n, the spare ones repeat the
    // last.
    static MGS_DEVICE int row(int r) {
        return is_spare(r) ? n - 1 : r * lanes + first_row();
    }
    static MGS_DEVICE bool is_spare(int r) {
        return (r + 1) * lanes > n && r * lanes + first_row() >= n;
    }

    // Gives every lane the whole of a vector whose rows the lanes hold.
    static MGS_DEVICE void gather(const T (&own)[rows], T (&whole)[n]) {
        MGS_UNROLL
        for (int i = 0; i < n; i++)
            whole[i] =
                Number::to_user(mgs::shuffle<lanes>(Number::from_user(own[i / lanes]), Work::lane_of_row(i)));
    }

    MGS_DEVICE Solver() : work(nullptr) {
        static_assert(lanes == 1, "mgsolve: a group of lanes needs a Workspace");
    }
    template <int threads>
    MGS_DEVICE explicit Solver(Workspace<Solver, threads> &workspace)
        : work(workspace.groups + (lanes == 1 ? 0 : mgs::rank_in_block() / lanes)),
          is_usable(lanes == 1 || (mgs::is_shared(&workspace) && mgs::threads_in_block() <= threads &&
                                   mgs::threads_in_block() % lanes == 0)) {}
    Solver(const Solver &) = delete;
    Solver &operator=(const Solver &) = delete;

    // Solves A x = b, and forgets any factors. x may be b. Cholesky reads only the lower triangle.
    [[nodiscard]] MGS_DEVICE Status solve(const T (&a)[rows][n], const T (&b)[rows], T (&x)[rows]) {
        if (!is_usable)
            return bad_workspace;
        Value y[rows];
        begin(b, y);
        const Status status =
            status_of(work.solve([&](int r, int j) { return Number::from_user(a[r][j]); }, y));
        end(y, x);
        has_factors = false;
        return status;
    }

    // Keeps the factors of A for the three functions below.
    [[nodiscard]] MGS_DEVICE Status factor(const T (&a)[rows][n]) {
        if (!is_usable)
            return bad_workspace;
        mgs::sync_group(lanes);
        has_factors = true;
        const auto screen = work.factor([&](int r, int j) { return Number::from_user(a[r][j]); });
        least_pivot = mgs::least_pivot(screen);
        return of_factors =
                   status_of(mgs::factors_status<Value, lanes>(screen, n, method == Method::cholesky));
    }

    // Gives the x of `solve`, and the status of the factors unless x is not finite or has suffered underflow.
    [[nodiscard]] MGS_DEVICE Status solve_factored(const T (&b)[rows], T (&x)[rows]) {
        if (!is_usable)
            return bad_workspace;
        if (!has_factors)
            return suspect;
        Value y[rows];
        begin(b, y);
        work.solve_factored(y);
        int size = 0;
        MGS_UNROLL
        for (int r = 0; r < rows; r++)
            size = mgs::larger(size, is_spare(r) ? 0 : mgs::entry_size(y[r]));
        end(y, x);
        mgs::share_largest<lanes>(size);
        const unsigned verdict = mgs::group_max<lanes>(mgs::solution_verdict<Value>(least_pivot, size));
        return of_factors == suspect || verdict == mgs::verdict_solved ? of_factors
                                                                       : Status(mgs::status_of(verdict));
    }

    // Writes L and U as LAPACK does, or Cholesky's lower factor with zeros above it. Each lane writes a part.
    MGS_DEVICE void store_factors(T *factors, long long row_stride = n, long long column_stride = 1) const {
        if (has_factors)
            work.store_factors([&](int i, int j, Value entry) {
                factors[i * row_stride + j * column_stride] = Number::to_user(mgs::plus(entry, Value{}));
            });
    }

    // Writes LAPACK's n pivots, which count from 1.
    MGS_DEVICE void store_pivots(int *pivots) const {
        static_assert(method == Method::lu, "mgsolve: Cholesky has no pivots");
        if (has_factors)
            work.store_pivots(pivots);
    }

  private:
    Work work;
    bool is_usable = true, has_factors = false;
    Status of_factors = suspect;
    int least_pivot = 0; // the level of those that the lane has seen

    // lane_of_row is its own inverse.
    static MGS_DEVICE int first_row() {
        return Work::lane_of_row(mgs::lane_index());
    }

    static MGS_DEVICE Status status_of(int status) {
        return status == solved || status == nearly_singular ? Status(status) : suspect;
    }

    // The barrier lets the last call's readers of the workspace finish.
    static MGS_DEVICE void begin(const T (&b)[rows], Value (&y)[rows]) {
        mgs::sync_group(lanes);
        MGS_UNROLL
        for (int r = 0; r < rows; r++)
            y[r] = Number::from_user(b[r]);
    }

    static MGS_DEVICE void end(Value (&y)[rows], T (&x)[rows]) {
        if constexpr (n % lanes != 0)
            y[rows - 1] = mgs::shuffle<lanes>(y[rows - 1], Work::lane_of_row(row(rows - 1)));
        MGS_UNROLL
        for (int r = 0; r < rows; r++)
            x[r] = Number::to_user(mgs::plus(y[r], Value{}));
    }
};

template <class T, int n, int lanes = 1> using Lu = Solver<Method::lu, T, n, lanes>;
template <class T, int n, int lanes = 1> using Cholesky = Solver<Method::cholesky, T, n, lanes>;

// Lanes to start from. Half or twice as many may be faster in a given kernel.
template <class T, int n> constexpr int lu_lanes = mgs::suggested_lanes<false, T, n>;
template <class T, int n> constexpr int cholesky_lanes = mgs::suggested_lanes<true, T, n>;

} // namespace mgsolve::device

#endif
