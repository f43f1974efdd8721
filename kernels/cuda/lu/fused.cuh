// The fused kernel: a few lanes hold [A | b] in registers from load to solution (docs/kernels.md).
#ifndef MGS_KERNELS_CUDA_LU_FUSED_CUH
#define MGS_KERNELS_CUDA_LU_FUSED_CUH

#ifndef __CUDACC_RTC__
#include "kernels/cuda/interleaved.cuh"
#include "kernels/cuda/lu/elimination.cuh"
#include "kernels/cuda/lu/lane_elimination.cuh"
#include "kernels/cuda/operand.cuh"
#include "kernels/cuda/row_check.cuh"
#endif

namespace mgs {

template <class T, int n, int nrhs, int lanes, int roll, bool compact> struct AttemptFor {
    using Type = Elimination<T, n, nrhs, lanes, roll, compact>;
};
template <class T, int n, int nrhs, int roll> struct AttemptFor<T, n, nrhs, 1, roll, false> {
    using Type = LaneElimination<T, n, nrhs>;
};

template <class T, mgs_layout layout, int n, int nrhs, int lanes, int roll, bool compact, int warps>
class Fused {
    static constexpr int systems = MGS_WARP / lanes, x_size = n * nrhs;
    using Matrices = Operand<T, layout, n, n, lanes, true>;
    using Interleaved = InterleavedMatrices<T, n, lanes, warps>;
    using RightSides = Operand<T, layout, n, nrhs, lanes>;
    using Attempt = typename AttemptFor<T, n, nrhs, lanes, roll, compact>::Type;
    using Step = typename Attempt::Step;

    static constexpr int rows = (n + lanes - 1) / lanes;
    static constexpr int matrices_bytes = mgs_fused_matrices_bytes(sizeof(T), layout, n, lanes, warps);
    static constexpr int warp_bytes = mgs_fused_warp_bytes(sizeof(T), layout, n, nrhs, lanes);

    const mgs_gpu_batch &batch;
    const int warp, lane, slot, first_row;

    // In shared memory.
    T *const matrices, *const right_sides, *const gamma;
    char *const records;

    MGS_DEVICE Fused(const mgs_gpu_batch &all, int own_warp, int own_lane)
        : batch(all), warp(own_warp), lane(own_lane), slot(lane / lanes), first_row(lanes - 1 - lane % lanes),
          matrices(reinterpret_cast<T *>(shared_memory() + warp * Matrices::bytes)),
          right_sides(reinterpret_cast<T *>(shared_memory() + matrices_bytes + warp * warp_bytes)),
          gamma(reinterpret_cast<T *>(shared_memory() + matrices_bytes + warps * warp_bytes) +
                warp * systems + slot),
          records(reinterpret_cast<char *>(right_sides) + RightSides::bytes) {}

    // For the steps around the elimination, so that their addresses hold no registers during it.
    MGS_DEVICE Fused afresh() const {
        if constexpr (n <= 4)
            return *this;
        const int thread = fresh_thread_index();
        return Fused(batch, warps == 1 ? 0 : thread / MGS_WARP, thread % MGS_WARP);
    }

    MGS_DEVICE bool has_row(int r) const {
        return (r + 1) * lanes <= n || r * lanes + first_row < n;
    }
    MGS_DEVICE T *solution(int row) const {
        return reinterpret_cast<Step *>(records)[slot * Attempt::stride + row].values;
    }

    MGS_DEVICE void fetch_gamma(int64_t first, int present) const {
        if (mgs_problem_has(&batch.problem, MGS_GAMMA) && first_row == 0 && slot < present)
            start_entry_copy(gamma, view_of<T>(batch, MGS_GAMMA, first + slot).start);
    }

    MGS_DEVICE bool has_one_matrix() const {
        return mgs_operand_is_shared(&batch.arrays[MGS_A]);
    }

    // If so, the block fetches as one, and its warps take every turn together, even those without systems.
    MGS_DEVICE bool is_interleaved() const {
        return warps > 1 && n > 1 && (fresh_copy(batch.interleaved) >> MGS_A & 1) != 0;
    }

    MGS_DEVICE void sync_readers() const {
        if (is_interleaved())
            sync_block();
        else
            sync_warp();
    }

    MGS_DEVICE void fetch_interleaved(int64_t first) const {
        const int64_t block_first = first - warp * systems;
        Interleaved::fetch(reinterpret_cast<T *>(shared_memory()), batch, block_first);
        const int thread = warp * MGS_WARP + lane, system = thread % (warps * systems);
        RightSides::fetch_part(Fused(batch, system / systems, 0).right_sides, batch, MGS_B,
                               smaller<int64_t>(block_first + system, batch.count - 1), system % systems,
                               thread / (warps * systems));
        fetch_gamma(first, int(smaller<int64_t>(systems, batch.count - first)));
    }

    MGS_DEVICE void fetch(int64_t first, bool is_first_turn) const {
        sync_readers();
        if (is_interleaved())
            return fetch_interleaved(first);
        const int present = int(smaller<int64_t>(systems, batch.count - first));
        fetch_gamma(first, present);
        if (is_first_turn || !has_one_matrix())
            Matrices::fetch(matrices, batch, MGS_A, first, present, lane);
        RightSides::fetch(right_sides, batch, MGS_B, first, present, lane);
    }

    MGS_DEVICE void fetch_ahead(int64_t first) const {
        if (is_interleaved())
            return fetch_interleaved(first);
        if (mgs_is_packed(&batch, MGS_A))
            Matrices::fetch_packed(matrices, batch, MGS_A, first, lane);
        RightSides::fetch_packed(right_sides, batch, MGS_B, first, lane);
        fetch_gamma(first, systems);
    }

    template <int width> MGS_DEVICE void read(T (&a)[rows][width]) const {
        if (is_interleaved()) {
            const Fused fresh = afresh();
            Interleaved::read(a, reinterpret_cast<const T *>(shared_memory()),
                              fresh.warp * systems + fresh.slot, fresh.first_row);
            sync_warp(); // or else the compiler joins the two branches, with an address for each entry
        } else {
            Matrices::read(a, 0, matrices, slot, first_row);
        }
        if (mgs_problem_has(&batch.problem, MGS_GAMMA))
            Matrices::shift(a, *gamma, first_row);
        RightSides::read(a, n, right_sides, slot, first_row);
    }

    // Factoring again gives the same factors, and needs no registers for L. False if x is no longer finite.
    MGS_DEVICE bool refine() const {
        Attempt again(records, lane);
        auto &a = again.head.a;
        T x[rows][nrhs];
        read(a);
        MGS_UNROLL
        for (int i = 0; i < rows * nrhs; i++) {
            const int r = i / nrhs, c = i % nrhs;
            T lost = {};
            MGS_UNROLL
            for (int j = 0; j < n; j++)
                subtract_precisely(a[r][n + c], lost, a[r][j], solution(j)[c]);
            a[r][n + c] = plus(a[r][n + c], lost);
            x[r][c] = has_row(r) ? solution(r * lanes + first_row)[c] : T{};
        }
        sync_warp();
        again.eliminate();
        again.substitute();
        bool is_sound = true;
        MGS_UNROLL
        for (int i = 0; i < rows * nrhs; i++) {
            const int r = i / nrhs, c = i % nrhs;
            if (has_row(r)) {
                T &entry = solution(r * lanes + first_row)[c];
                entry = plus(x[r][c], entry);
                is_sound &= is_finite(entry);
            }
        }
        sync_warp();
        return !group_any<lanes>(!is_sound, lane);
    }

    MGS_DEVICE bool is_clearly_within(double tolerance) const {
        T a[rows][n + nrhs];
        read(a);
        bool is_clear = true;
        MGS_UNROLL
        for (int i = 0; i < rows * nrhs; i++) {
            const int r = i / nrhs, c = i % nrhs;
            RowCheck<T> check(a[r][n + c]);
            MGS_UNROLL
            for (int j = 0; j < n; j++)
                check.add(a[r][j], solution(j)[c]);
            is_clear &= !has_row(r) || check.is_clear(n, tolerance);
        }
        return !group_any<lanes>(!is_clear, lane);
    }

    MGS_DEVICE void store(int64_t first, bool writes) const {
        const Step *const all = reinterpret_cast<const Step *>(records);
        if (mgs_is_packed(&batch, MGS_X) && lanes_where(!writes, MGS_WARP) == 0) {
            T *const x = data_of<T>(batch, MGS_X) + first * x_size + lane;
            MGS_UNROLL
            for (int start = 0; start < systems * x_size; start += MGS_WARP) {
                const unsigned i = start + lane, owner = i / x_size, place = i % x_size;
                const unsigned row = layout == MGS_ROW_MAJOR ? place / nrhs : place % n;
                const unsigned column = layout == MGS_ROW_MAJOR ? place % nrhs : place / n;
                if (start + MGS_WARP <= systems * x_size || i < systems * x_size)
                    x[start] = without_negative_zero(all[owner * Attempt::stride + row].values[column]);
            }
        } else if (writes) {
            const View<T> x = view_of<T>(batch, MGS_X, first + slot);
            MGS_UNROLL_BY(4)
            for (int row = lane % lanes; row < n; row += lanes) {
                MGS_UNROLL
                for (int c = 0; c < nrhs; c++)
                    x.write(row, c, without_negative_zero(solution(row)[c]));
            }
        }
    }

  public:
    // Each warp works alone. Where it has no more use for its systems in shared memory, it fetches the next
    // ones while it solves those in its registers.
    static MGS_DEVICE void solve(const mgs_solve_arguments &arguments) {
        const mgs_gpu_batch &batch = arguments.batch;
        const int warp = warps == 1 ? 0 : shuffle<MGS_WARP>(thread_index() / MGS_WARP, 0);

        const Fused self(batch, warp, thread_index() & (MGS_WARP - 1));
        const int lane = self.lane;
        const bool checks = arguments.tolerance > 0;
        const bool is_simple =
            (mgs_is_packed(&batch, MGS_A) || self.has_one_matrix()) && mgs_is_packed(&batch, MGS_B);
        const bool looks_ahead = !checks && batch.problem.refine == 0 && (is_simple || self.is_interleaved());
        const int64_t stride = int64_t{block_count()} * warps * systems;
        const int64_t end = batch.count + (self.is_interleaved() ? warp * systems : 0);
        bool is_fetched = false;
        MGS_KEEP_LOOP
        for (int64_t first = (int64_t{block_index()} * warps + warp) * systems; first < end;
             first += stride) {
            if (!is_fetched)
                self.afresh().fetch(first, first < stride);
            Attempt own(self.records, lane);
            finish_copies();
            self.sync_readers();
            self.read(own.head.a);
            is_fetched = looks_ahead && first + stride + systems <= end;
            if (is_fetched) {
                self.sync_readers();
                self.afresh().fetch_ahead(first + stride);
            }
            own.eliminate();
            own.substitute();
            bool passed = all_pass<T, lanes>(own.screen(), n, lane);
            MGS_KEEP_LOOP
            for (int pass = 0; pass < batch.problem.refine; pass++)
                passed &= self.afresh().refine();
            const bool needs_check = checks && !self.afresh().is_clearly_within(arguments.tolerance);
            const bool is_present = first + self.slot < batch.count;
            if (self.first_row == 0 && is_present)
                report_status(arguments, first + self.slot, passed, MGS_STATUS_SOLVED, needs_check);
            self.afresh().store(first, is_present && passed);
        }
    }
};

} // namespace mgs

#endif
