// The blocked kernel's stages for a few large systems, each of which has a cluster of blocks. The first block
// solves the system as usual, but hands the others all updates beyond its next panel.
#ifndef MGS_KERNELS_CUDA_LU_IN_CLUSTER_CUH
#define MGS_KERNELS_CUDA_LU_IN_CLUSTER_CUH

#include "kernels/cuda/lu/derived.cuh"

namespace mgs {

// The system lies in global memory. `Work` names the number of blocks.
template <class Work, int rows, bool tensor> class InCluster {
    using Alone = Blocked<InMemory<Work, rows, tensor, false>>;
    static constexpr int width = Work::width;

    enum class Task { step, substitution, end };

    // In each helper's work.passed.
    struct Request {
        Task task;
        int first; // column of the panel
        Range columns;
    };

    static MGS_DEVICE void take_step(const Work &work, int first, Range columns) {
        solve_triangle<false>(work, first, columns);
        sync_block();
        if (first + width < work.size)
            Alone::template update_below<false>(work, first, columns);
    }

    static MGS_DEVICE void factor(const Work &work, int first) {
        sync_block();
        const int busy_warps = panel_warps<rows>(work.size - first);
        if (work.warp < busy_warps)
            factor_panel<rows>(work, first);
        else if (busy_warps > 1)
            follow_panel<Work>();
        sync_block();
        work.clear_keys();
    }

    // Also gives the helpers what the panel has changed in the list of rows. They have finished at the next
    // barrier of the cluster.
    static MGS_DEVICE void hand_out(const Work &work, Request request) {
        MGS_KEEP_LOOP
        for (int helper = 1; helper < Work::blocks; helper++) {
            if (work.thread == 0)
                *in_block(helper, reinterpret_cast<Request *>(work.passed)) = request;
            MGS_KEEP_LOOP
            for (int place = request.first + work.thread; place < work.size; place += work.threads)
                in_block(helper, work.order)[place] = work.order[place];
        }
        sync_cluster();
    }

    // Shares are whole sectors.
    static MGS_DEVICE void help(const Work &work, int helper) {
        constexpr int unit = 2 * Work::vector, helpers = Work::blocks - 1;
        MGS_KEEP_LOOP
        for (;;) {
            sync_cluster();
            sync_cluster();
            const Request request = *reinterpret_cast<const Request *>(work.passed);
            if (request.task == Task::end)
                return;
            const Range all = request.columns;
            const int each = (all.end - all.begin + helpers * unit - 1) / (helpers * unit) * unit;
            const Range own = {all.begin + (helper - 1) * each, smaller(all.begin + helper * each, all.end)};
            if (own.begin < own.end && request.task == Task::substitution)
                Alone::substitute_panels(work, own);
            else if (own.begin < own.end)
                take_step(work, request.first, own);
        }
    }

  public:
    using Copy = Work;

    static MGS_DEVICE void eliminate(const Work &work, int columns) {
        MGS_KEEP_LOOP
        for (int first = 0; first < work.size; first += width) {
            const int next = first + width;
            factor(work, first);
            if (first > 0)
                sync_cluster();
            hand_out(work, {Task::step, first, {smaller(next + width, work.size), columns}});
            if (next < work.size)
                take_step(work, first, {next, next + width});
        }
        sync_cluster();
    }

    static MGS_DEVICE void substitute(const Work &work, int count) {
        if (count <= 1)
            return Alone::substitute(work, count);
        hand_out(work, {Task::substitution, work.size, {work.size, work.size + count + 1}});
        sync_cluster();
    }

    static MGS_DEVICE void solve(const mgs_solve_arguments &arguments) {
        if (const int helper = block_index() % Work::blocks)
            return help(Work(arguments), helper);
        sync_cluster(); // the helpers' shared memory exists only once they have started
        Derived<InCluster>::solve(arguments);
        hand_out(Work(arguments), {Task::end, arguments.work.size, {0, 0}});
    }
};

} // namespace mgs

#endif
