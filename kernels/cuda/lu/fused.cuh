// The fused kernel: a few lanes hold [A | b] in registers from load to solution (docs/kernels.md).
#ifndef MGS_KERNELS_CUDA_LU_FUSED_CUH
#define MGS_KERNELS_CUDA_LU_FUSED_CUH

#ifndef __CUDACC_RTC__
#include "kernels/cuda/lu/elimination.cuh"
#include "kernels/cuda/lu/lane_elimination.cuh"
#include "kernels/cuda/operand.cuh"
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
    using RightSides = Operand<T, layout, n, nrhs, lanes>;
    using Attempt = typename AttemptFor<T, n, nrhs, lanes, roll, compact>::Type;
    using Step = typename Attempt::Step;

    static MGS_DEVICE int systems_from(const mgs_batch &batch, int64_t first) {
        return int(smaller<int64_t>(systems, batch.count - first));
    }

    static MGS_DEVICE void fetch(const mgs_batch &batch, int64_t first, T *matrices, T *right_sides, T *gamma,
                                 int lane) {
        const int present = systems_from(batch, first);
        Matrices::fetch(matrices, batch, MGS_A, first, present, lane);
        RightSides::fetch(right_sides, batch, MGS_B, first, present, lane);
        if (mgs_problem_has(&batch.problem, MGS_GAMMA) && lane % lanes == 0 && lane / lanes < present)
            start_copy(gamma, gamma_of<T>(batch, first + lane / lanes));
    }

    static MGS_DEVICE void store(const mgs_batch &batch, int64_t first, const Step *records, int lane) {
        const int present = systems_from(batch, first);
        const bool is_listed = mgs_problem_is_listed(&batch.problem);
        const int64_t own_start = RightSides::own_start(batch, MGS_X, first, present, lane);
        T *const x = static_cast<T *>(batch.x) + (is_listed ? 0 : first * x_size + lane);
        MGS_UNROLL
        for (int start = 0; start < systems * x_size; start += MGS_WARP) {
            const unsigned i = start + lane, owner = i / x_size, place = i % x_size;
            const unsigned row = layout == MGS_ROW_MAJOR ? place / nrhs : place % n;
            const unsigned column = layout == MGS_ROW_MAJOR ? place % nrhs : place / n;
            const int64_t at = is_listed ? shuffle<MGS_WARP>(own_start, owner * lanes) + place : start;
            if (i < unsigned(present * x_size))
                x[at] = without_negative_zero(records[owner * Attempt::stride + row].values[column]);
        }
    }

  public:
    // Each warp works alone, and fetches its next systems while it solves those in its registers.
    static MGS_DEVICE void solve(const mgs_solve_arguments &arguments) {
        const mgs_batch &batch = arguments.batch;
        constexpr int warp_bytes = mgs_fused_warp_bytes(sizeof(T), layout, n, nrhs, lanes);
        const int lane = thread_index() & (MGS_WARP - 1), system = lane / lanes;
        const int warp = warps == 1 ? 0 : shuffle<MGS_WARP>(thread_index() / MGS_WARP, 0);
        char *const shared = shared_memory() + warp * warp_bytes;
        T *const matrices = reinterpret_cast<T *>(shared);
        T *const right_sides = reinterpret_cast<T *>(shared + Matrices::bytes);
        char *const records = shared + Matrices::bytes + RightSides::bytes;
        T *const gamma =
            reinterpret_cast<T *>(shared_memory() + warps * warp_bytes) + warp * systems + system;

        const int64_t stride = int64_t{block_count()} * warps * systems;
        int64_t first = (int64_t{block_index()} * warps + warp) * systems;
        if (first < batch.count)
            fetch(batch, first, matrices, right_sides, gamma, lane);
        for (; first < batch.count; first += stride) {
            Attempt own(records, lane);
            finish_copies();
            sync_warp();
            Matrices::read(own.head.a, 0, matrices, system, own.head.first_row);
            if (mgs_problem_has(&batch.problem, MGS_GAMMA))
                Matrices::shift(own.head.a, *gamma, own.head.first_row);
            RightSides::read(own.head.a, n, right_sides, system, own.head.first_row);
            sync_warp();
            if (first + stride < batch.count)
                fetch(batch, first + stride, matrices, right_sides, gamma, lane);
            own.eliminate();
            own.substitute();
            const bool passed = all_pass<T, lanes>(own.screen(), n, lane);
            if (own.head.first_row == 0 && first + system < batch.count)
                report_status(arguments, first + system, passed, MGS_STATUS_SOLVED);
            store(batch, first, reinterpret_cast<const Step *>(records), lane);
        }
    }
};

} // namespace mgs

#endif
