/* Chooses among the kernels of one instruction set and type (docs/cpu.md). The build sets VARIANT, RETRY,
 * VECTOR_BYTES, IS_DOUBLE and IS_COMPLEX. */
#include "kernels/cpu/variant.h"

#include "kernels/cpu/blocked_operations.h"
#include "kernels/cpu/generate.h"
#include "kernels/cpu/lanes_operations.h"
#include "kernels/cpu/unrolled.h"
#include "kernels/guard/workspace.h"

/* A group of systems and the next one should fit the second-level cache. Many right-hand sides fill the
 * blocked kernel's vectors by themselves, but a tiny matrix does not repay its set-up. */
enum { LANES_MAX_BYTES = 300 << 10, LANES_MAX_NRHS = 32, TINY_N = 4, TINY_MAX_NRHS = 128 };

typedef enum method { UNROLLED, IN_LANES, BLOCKED } method;

static bool is_plain(const mgs_problem *problem) {
    return problem->operation == MGS_OPERATION_SOLVE && problem->refine == 0;
}

static method choose_method(const mgs_problem *problem) {
    const int64_t columns = mgs_problem_columns(problem);
    if (is_plain(problem) && problem->n <= UNROLLED_MAX_N && columns == 1)
        return UNROLLED;
    if (problem->n > LANES_MAX_N || columns > (problem->n <= TINY_N ? TINY_MAX_NRHS : LANES_MAX_NRHS))
        return BLOCKED;
    return problem->n * (problem->n + columns) * sizeof(pack) <= LANES_MAX_BYTES ? IN_LANES : BLOCKED;
}

/* The first suspect from `system` on, or the batch's count. */
static int64_t next_suspect(const mgs_batch *batch, int64_t system) {
    enum { RUN = 64 };
    for (; system + RUN <= batch->count; system += RUN) {
        int32_t any_flagged = 0;
        for (int i = 0; i < RUN; i++)
            any_flagged |= batch->status[system + i];
        if (any_flagged)
            break;
    }
    while (system < batch->count && batch->status[system] != MGS_STATUS_SUSPECT)
        system++;
    return system;
}

/* Systems that do not fill a last vector go to the blocked kernel. */
static double solve(const mgs_batch *batch, const mgs_check *asked, void *workspace) {
    const method chosen = choose_method(&batch->problem);
    const int64_t in_lanes = chosen == BLOCKED ? 0 : batch->count / LANES * LANES;
    const mgs_check *check = mgs_operation_has_residual(batch->problem.operation) ? asked : NULL;
    checker progress = start_checker(check, batch);
    if (in_lanes > 0 && chosen == UNROLLED)
        unrolled_solve(batch, in_lanes, &progress);
    else if (in_lanes > 0)
        (is_plain(&batch->problem) ? lanes_solve : lanes_operate)(batch, in_lanes, &progress, workspace);
    if (in_lanes < batch->count)
        blocked_operate(batch, in_lanes, &progress, workspace);

    for (int64_t system = 0; (system = next_suspect(batch, system)) < batch->count; system++) {
        RETRY(batch, system, workspace);
        if (check && (check->first + system) % check->period == 0) {
            const operation_work work = blocked_start(&batch->problem, workspace);
            blocked_verify(&work, system, &progress);
        }
    }
    return worst_residual(&progress);
}

static int64_t most_bytes(int64_t a, int64_t b) {
    return a > b ? a : b;
}

mgs_cpu_kernel VARIANT(const mgs_problem *problem) {
    static const mgs_cpu_kernel kernels[] = {{"unrolled", LANES, 0, solve, generate},
                                             {"lanes", LANES, 0, solve, generate},
                                             {"blocked", 1, 0, solve, generate}};
    const method chosen = choose_method(problem);
    arena for_blocked = {0}, for_lanes = {0};
    operation_layout(problem, &for_blocked);
    if (chosen == IN_LANES)
        lanes_work_layout(problem, &for_lanes);
    mgs_cpu_kernel kernel = kernels[chosen];
    kernel.workspace_bytes =
        most_bytes(most_bytes(for_lanes.used, for_blocked.used), round_up(mgs_retry_bytes(problem), 64));
    return kernel;
}
