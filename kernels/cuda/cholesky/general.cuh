// The Cholesky operations at any size. A block takes a system, and each thread has a column of the
// elimination and a row of the substitutions.
#ifndef MGS_KERNELS_CUDA_CHOLESKY_GENERAL_CUH
#define MGS_KERNELS_CUDA_CHOLESKY_GENERAL_CUH

#include "kernels/cuda/cholesky/memory.h"
#include "kernels/cuda/cholesky/results.cuh"
#include "kernels/cuda/stored.cuh"

namespace mgs {

template <class T> class GeneralCholesky {
    using Real = typename RealOf<T>::type;
    static constexpr int depth = sizeof(T) == 16 ? 4 : 8; // rows that are updated together

    const mgs_gpu_batch &batch;
    const int n, stride, own;
    const bool is_stored;
    int32_t *const of_warps;
    T *const unknowns, *const solution;
    T *const matrix; // U, and under the diagonal the multipliers
    int64_t system = 0;
    Real own_reciprocal = 0;

    MGS_DEVICE explicit GeneralCholesky(const mgs_solve_arguments &arguments)
        : batch(arguments.batch), n(batch.problem.n), stride(n | 1), own(thread_index()),
          is_stored(mgs_operation_reads_factors(batch.problem.operation)),
          of_warps(reinterpret_cast<int32_t *>(shared_memory())),
          unknowns(reinterpret_cast<T *>(of_warps + MGS_WARP)), solution(unknowns + n),
          matrix(reinterpret_cast<T *>(
              arguments.scratch ? static_cast<char *>(arguments.scratch) +
                                      int64_t{block_index()} * mgs_cholesky_matrix_bytes(sizeof(T), n)
                                : shared_memory() + mgs_cholesky_header_bytes(sizeof(T), n))) {}

    MGS_DEVICE View<T> view(mgs_role role) const {
        return view_of<T>(batch, role, system);
    }

    MGS_DEVICE T input(int i, int j) const {
        const bool mirrored = mgs_is_mirrored(batch.problem.triangle, i, j);
        const T entry = view(MGS_A).read(mirrored ? j : i, mirrored ? i : j);
        return choose(i == j, from_real<T>(real_part(entry)), choose(mirrored, conjugate(entry), entry));
    }

    // Reads along the runs of the stored triangle. Ends with a barrier.
    MGS_DEVICE void load() const {
        const bool by_rows = mgs_upper_rows_are_runs(batch.problem.layout, batch.problem.triangle);
        MGS_UNROLL_BY(4)
        for (int line = by_rows ? 0 : own; line < (by_rows ? own + 1 : n) && own < n; line++)
            matrix[smaller(line, own) * stride + larger(line, own)] =
                input(smaller(line, own), larger(line, own));
        sync_block();
    }

    // The rows from `top` on catch up with the steps before them, and then take their own. Ends with a
    // barrier.
    MGS_DEVICE void eliminate_rows(int top) const {
        const bool takes_part = top <= own && own < n;
        T c[depth] = {};
        if (takes_part) {
            const T *multipliers[depth];
            MGS_UNROLL
            for (int i = 0; i < depth; i++) {
                multipliers[i] = matrix + smaller(top + i, own) * stride;
                c[i] = multipliers[i][own];
            }
            MGS_UNROLL_BY(2)
            for (int k = 0; k < top; k++) {
                const T u = matrix[k * stride + own];
                MGS_UNROLL
                for (int i = 0; i < depth; i++)
                    c[i] = minus_product(c[i], multipliers[i][k], u);
            }
        }
        MGS_UNROLL
        for (int step = 0; step < depth; step++) {
            const int k = top + step;
            if (takes_part && k <= own)
                matrix[k * stride + own] = c[step];
            sync_block();
            if (!takes_part || k >= own)
                continue;
            const Real r = normal_reciprocal(real_part(matrix[k * stride + k]));
            matrix[own * stride + k] = scaled(conjugate(c[step]), r);
            MGS_UNROLL
            for (int i = step + 1; i < depth; i++)
                c[i] = minus_product(c[i], scaled(conjugate(matrix[k * stride + smaller(top + i, own)]), r),
                                     c[step]);
        }
        sync_block();
    }

    // Both sweeps take and return this thread's entry, and end with a barrier.
    MGS_DEVICE T forward(T y) const {
        MGS_KEEP_LOOP
        for (int k = 0; k < n; k++) {
            if (own == k) {
                unknowns[k] = scaled(y, own_reciprocal);
                y = is_stored ? unknowns[k] : y;
            }
            sync_block();
            if (k < own && own < n)
                y = minus_product(y, conjugate(matrix[k * stride + own]), unknowns[k]);
        }
        sync_block();
        return y;
    }

    MGS_DEVICE T back(T y) const {
        MGS_KEEP_LOOP
        for (int k = n - 1; k >= 0; k--) {
            if (own == k)
                unknowns[k] = y = scaled(y, own_reciprocal);
            sync_block();
            if (own < k)
                y = minus_product(y, matrix[own * stride + k], unknowns[k]);
        }
        sync_block();
        return y;
    }

    MGS_DEVICE T refined(T x, T b) const {
        if (own < n)
            solution[own] = x;
        sync_block();
        T lost = {};
        MGS_KEEP_LOOP
        for (int j = 0; j < n && own < n; j++)
            subtract_precisely(b, lost, input(own, j), solution[j]);
        return plus(x, back(forward(plus(b, lost))));
    }

    MGS_DEVICE void solve_column(int64_t column, unsigned scale, mgs_screen &screen) const {
        const T b = own < n ? view(MGS_B).read(own, column) : T{};
        T x = back(forward(b));
        mgs_screen_column seen = {};
        if (own < n)
            mgs_screen_add_entry(&seen, mgs_scale_ratio(scale, is_double<T>), size_bits(x));
        seen.size = block_max(of_warps, seen.size);
        if (seen.size > 0 || block_max(of_warps, !is_zero(b)))
            mgs_screen_add_solution(&screen, seen, is_double<T>);
        MGS_KEEP_LOOP
        for (int pass = mgs_cholesky_passes(&batch.problem); pass > 0; pass--)
            x = refined(x, b);
        if (own >= n)
            return;
        view(MGS_X).write(own, column, without_negative_zero(x));
        screen.excess = is_finite(x) ? screen.excess : int32_t{MGS_LEVEL_FAILED};
    }

    MGS_DEVICE void solve_stored(Real pivot) {
        unsigned verdict = own < n ? pivot_verdict(pivot, own) : verdict_solved;
        own_reciprocal = 1 / pivot;
        MGS_KEEP_LOOP
        for (int64_t column = 0; column < batch.problem.nrhs; column++) {
            const T y = back(forward(own < n ? view(MGS_B).read(own, column) : T{}));
            const int32_t size = block_max(of_warps, own < n ? entry_size(y) : 0);
            verdict = larger(
                verdict, solution_verdict<T>(mgs_stored_pivot(size_bits(pivot), true, is_double<T>), size));
            if (own < n)
                view(MGS_X).write(own, column, without_negative_zero(y));
        }
        verdict = block_max(of_warps, int32_t(verdict));
        if (has_failed(verdict))
            write_nans(view(MGS_X), n, batch.problem.nrhs, own, thread_count());
        if (own == 0)
            *mgs_gpu_status(&batch, system) = status_of(verdict);
    }

    // Each thread writes one entry of every line.
    MGS_DEVICE void write_factor(Real pivot) const {
        const bool by_rows = mgs_upper_rows_are_runs(batch.problem.layout, batch.problem.triangle);
        const Real root = square_root(pivot);
        if (own < n)
            unknowns[own] = from_real<T>(normal_reciprocal(root));
        sync_block();
        MGS_KEEP_LOOP
        for (int line = 0; line < n && own < n; line++) {
            const int k = by_rows ? line : own, j = by_rows ? own : line;
            const T entry = j > k ? scaled(matrix[k * stride + j], real_part(unknowns[k]))
                                  : from_real<T>(j == k ? root : 0);
            view(MGS_X)
                .transposed_if(batch.problem.layout != MGS_ROW_MAJOR)
                .write(line, own,
                       without_negative_zero(
                           choose(batch.problem.triangle == MGS_LOWER, conjugate(entry), entry)));
        }
    }

    MGS_DEVICE void solve_system(const mgs_solve_arguments &arguments) {
        const int row = smaller(own, n - 1);
        load();
        if (is_stored)
            return solve_stored(real_part(matrix[row * stride + row]));
        const unsigned scale = mgs_definite_scale(size_bits(input(row, row)), is_double<T>);
        MGS_KEEP_LOOP
        for (int top = 0; top < n; top += depth)
            eliminate_rows(top);
        const Real pivot = real_part(matrix[row * stride + row]);
        own_reciprocal = normal_reciprocal(pivot);

        const T probe = back(enlarged_probe_entry(forward(probe_entry<T>(own, scale)), scale));
        mgs_screen screen = {};
        if (own < n)
            mgs_screen_add_definite_step(&screen, leading_bits(pivot), scale, size_bits(probe), is_double<T>);
        screen.largest_row = block_max(of_warps, screen.largest_row);
        screen.probe.size = block_max(of_warps, screen.probe.size);
        MGS_KEEP_LOOP
        for (int64_t column = 0; column < batch.problem.nrhs; column++)
            solve_column(column, scale, screen);
        if (batch.problem.operation == MGS_OPERATION_CHOLESKY_FACTOR)
            write_factor(pivot);
        if (batch.problem.operation == MGS_OPERATION_CHOLESKY_LOGDET && own == 0)
            write_definite_logdet(view(MGS_X), n, [&](int k) { return real_part(matrix[k * stride + k]); });
        const bool passed = !block_max(of_warps, own < n && !mgs_screen_passes(&screen, n, is_double<T>));
        if (own == 0)
            report_status(arguments, system, passed,
                          mgs_screen_passed_status(&screen, n, batch.problem.operation, is_double<T>));
    }

  public:
    static MGS_DEVICE void solve(const mgs_solve_arguments &arguments) {
        GeneralCholesky block(arguments);
        MGS_KEEP_LOOP
        for (block.system = block_index(); block.system < arguments.batch.count;
             block.system += block_count())
            block.solve_system(arguments);
    }
};

} // namespace mgs

#endif
