/* Chooses among the kernels of one instruction set and type (docs/cpu.md). The build sets VARIANT, RETRY,
 * VECTOR_BYTES, IS_DOUBLE and IS_COMPLEX. */
#include "kernels/cpu/variant.h"

#include "kernels/cpu/cholesky/alone.h"
#include "kernels/cpu/cholesky/lanes.h"
#include "kernels/cpu/generate.h"
#include "kernels/cpu/lu/blocked_operations.h"
#include "kernels/cpu/lu/grouped_factor.h"
#include "kernels/cpu/lu/lanes_operations.h"
#include "kernels/cpu/lu/stored.h"
#include "kernels/cpu/lu/unrolled_inverse.h"
#include "kernels/cpu/lu/unrolled_operations.h"
#include "kernels/cpu/qr/families.h"
#include "kernels/cpu/stored_screen.h"
#include "kernels/guard/workspace.h"

#include <stdio.h>

/* A group of systems and the next one should fit the second-level cache. Many right-hand sides fill the
 * blocked kernel's vectors by themselves, but a tiny matrix does not repay its set-up. */
enum { LANES_MAX_BYTES = 300 << 10, LANES_MAX_NRHS = 32, TINY_N = 4, TINY_MAX_NRHS = 128 };

typedef struct family {
    const char *name;
    int64_t granule; /* it takes only multiples of this many systems */
    bool (*accepts)(const mgs_problem *problem);
    void (*measure)(const mgs_problem *problem, arena *workspace); /* null if it needs none */
    void (*run)(const mgs_batch *batch, int64_t from, int64_t end, checker *check, void *workspace);

    /* Checks one system whose results are written. Only the families that take any number of systems have it.
     */
    void (*verify)(int64_t system, checker *check, void *workspace);
} family;

static bool is_lu(const mgs_problem *problem) {
    return mgs_factorization_of(problem) == MGS_LU;
}

static bool unrolled_accepts(const mgs_problem *problem) {
    if (problem->n > UNROLLED_MAX_N || problem->refine || mgs_problem_is_listed(problem))
        return false;
    if (mgs_operation_multiplies_pivots(problem->operation))
        return !problem->extras;
    return problem->operation == MGS_OPERATION_SOLVE && problem->nrhs == 1;
}

static bool lanes_accepts(const mgs_problem *problem) {
    const int64_t n = problem->n, columns = mgs_problem_columns(problem);
    return is_lu(problem) && n <= LANES_MAX_N && columns <= (n <= TINY_N ? TINY_MAX_NRHS : LANES_MAX_NRHS) &&
           n * (n + columns) * sizeof(pack) <= LANES_MAX_BYTES;
}

static void lanes_measure(const mgs_problem *problem, arena *workspace) {
    lanes_work_layout(problem, workspace);
}

static void blocked_measure(const mgs_problem *problem, arena *workspace) {
    operation_layout(problem, workspace);
}

static void blocked_verify_alone(int64_t system, checker *check, void *workspace) {
    const operation_work work = blocked_start(&check->batch->problem, workspace);
    blocked_verify(&work, system, check);
}

static bool is_definite(const mgs_problem *problem) {
    return mgs_problem_is_definite(problem);
}

static bool definite_lanes_accepts(const mgs_problem *problem) {
    const int64_t n = problem->n;
    return is_definite(problem) && problem->nrhs <= LANES_MAX_NRHS &&
           n * (n / 2 + problem->nrhs) * sizeof(pack) <= LANES_MAX_BYTES;
}

static void definite_lanes_measure(const mgs_problem *problem, arena *workspace) {
    definite_group_layout(problem, workspace);
}

static void definite_alone_measure(const mgs_problem *problem, arena *workspace) {
    definite_layout(problem, true, workspace);
}

static bool is_qr(const mgs_problem *problem) {
    return mgs_factorization_of(problem) == MGS_QR;
}

static bool qr_lanes_accepts(const mgs_problem *problem) {
    return is_qr(problem) && problem->nrhs <= LANES_MAX_NRHS &&
           (problem->n + problem->nrhs) * (problem->n + MGS_QR_MOST_ROWS) * sizeof(pack) <= LANES_MAX_BYTES;
}

static void qr_lanes_measure(const mgs_problem *problem, arena *workspace) {
    qr_group_layout(problem, workspace);
}

static void qr_alone_measure(const mgs_problem *problem, arena *workspace) {
    qr_alone_layout(problem, workspace);
}

/* The first that accepts a problem does it, and the first that takes any number of systems does what that
 * leaves. */
static const family families[] = {
    {"unrolled", LANES, unrolled_accepts, NULL, unrolled_solve},
    {"unrolled-inverse", LANES, inverse_accepts, NULL, unrolled_inverse},
    {"stored", LANES, stored_accepts, stored_measure, stored_solve},
    {"lanes", LANES, lanes_accepts, lanes_measure, lanes_operate},
    {"blocked", 1, is_lu, blocked_measure, blocked_operate, blocked_verify_alone},
    {"cholesky-lanes", LANES, definite_lanes_accepts, definite_lanes_measure, definite_lanes},
    {"cholesky-rows", 1, is_definite, definite_alone_measure, definite_alone, definite_verify},
    {"qr-lanes", LANES, qr_lanes_accepts, qr_lanes_measure, qr_lanes},
    {"qr-rows", 1, is_qr, qr_alone_measure, qr_alone}};

static const family *find_family(const mgs_problem *problem, int64_t largest_granule) {
    for (size_t i = 0; i < sizeof families / sizeof *families; i++)
        if (families[i].granule <= largest_granule && families[i].accepts(problem))
            return &families[i];
    return NULL;
}

/* The first suspect from `system` on, or the batch's count. */
static int64_t next_suspect(const mgs_batch *batch, int64_t system) {
    enum { RUN = 64 };
    for (; system + RUN <= batch->count && !mgs_problem_is_listed(&batch->problem); system += RUN) {
        int32_t least = 0; /* no other status is as low as a suspect's */
        for (int i = 0; i < RUN; i++)
            least = batch->status[system + i] < least ? batch->status[system + i] : least;
        if (least == MGS_STATUS_SUSPECT)
            break;
    }
    while (system < batch->count && *mgs_status_of(batch, system) != MGS_STATUS_SUSPECT)
        system++;
    return system;
}

static double solve(const mgs_batch *batch, const mgs_check *asked, void *workspace) {
    const family *chosen = find_family(&batch->problem, LANES), *rest = find_family(&batch->problem, 1);
    const int64_t whole = batch->count / chosen->granule * chosen->granule;
    const mgs_check *check = mgs_operation_has_residual(batch->problem.operation) ? asked : NULL;
    checker progress = start_checker(check, batch);
    if (whole > 0)
        chosen->run(batch, 0, whole, &progress, workspace);
    if (whole < batch->count)
        rest->run(batch, whole, batch->count, &progress, workspace);

    for (int64_t system = 0; (system = next_suspect(batch, system)) < batch->count; system++) {
        if (mgs_operation_reads_factors(batch->problem.operation))
            *mgs_status_of(batch, system) = screen_stored_solve(batch, system);
        else
            RETRY(batch, system, workspace);
        if (check && (check->first + system) % check->period == 0)
            rest->verify(system, &progress, workspace);
    }
    return worst_residual(&progress);
}

static bool attempt_one(const mgs_batch *batch, void *workspace) {
    checker unchecked = start_checker(NULL, batch);
    find_family(&batch->problem, 1)->run(batch, 0, 1, &unchecked, workspace);
    return batch->status[0] == MGS_STATUS_SOLVED;
}

/* Packs and solves up to LINE_LANES of the systems from `first` on. */
NOINLINE void solve_apart(const mgs_operands *operands, int64_t first, const int64_t *chosen, int count,
                          int32_t *status, void *workspace) {
    enum { MOST_ROWS = LINE_LANES * UNROLLED_MAX_N };
    const int n = operands->problem.n;
    real a[MOST_ROWS * UNROLLED_MAX_N], b[MOST_ROWS], x[MOST_ROWS];
    int32_t own_status[LINE_LANES] = {0};
    interleaved_move(&operands->arrays[MGS_A], first, chosen, count, n, n, a, MGS_READ);
    interleaved_move(&operands->arrays[MGS_B], first, chosen, count, n, 1, b, MGS_READ);
    mgs_batch packed = {operands->problem, count, .a = a, .b = b, .x = x, .status = own_status};
    packed.problem.layout = MGS_ROW_MAJOR;
    packed.problem.extras = 0; /* it has none; here and below this tells the analyser so */
    solve(&packed, NULL, workspace);
    interleaved_move(&operands->arrays[MGS_X], first, chosen, count, n, 1, x, MGS_WRITTEN);
    for (int i = 0; i < count; i++)
        status[chosen[i]] = own_status[i];
}

static bool is_read_where_it_lies(const mgs_operands *operands, mgs_role role) {
    return is_interleaved(&operands->arrays[role]) ||
           mgs_operand_is_packed(&operands->arrays[role], mgs_block_of(&operands->problem, role),
                                 operands->count);
}

/* The kernel takes whole lines of A. The systems before and after those count as suspects. */
static bool solve_interleaved(const mgs_operands *operands, int64_t first, int64_t count, int32_t *status,
                              void *workspace) {
    const int n = operands->problem.n;
    cache_line kept[UNROLLED_MAX_N * UNROLLED_MAX_N], repeated[REPEATED_MAX_N * REPEATED_MAX_N];
    interleaved_arrays lying = {operands->arrays[MGS_A], operands->arrays[MGS_B], operands->arrays[MGS_X],
                                kept};
    if (mgs_operand_is_shared(&lying.a) && n <= REPEATED_MAX_N)
        lying.a = interleaved_repeat(n, &lying.a, repeated);
    else if (!is_interleaved(&lying.a))
        return false;
    if (!is_read_where_it_lies(operands, MGS_B) || !is_read_where_it_lies(operands, MGS_X))
        return false;

    mgs_batch batch = {operands->problem,
                       count,
                       .a = mgs_operand_system(&lying.a, sizeof(real), first),
                       .b = mgs_operand_system(&lying.b, sizeof(real), first),
                       .x = mgs_operand_system(&lying.x, sizeof(real), first),
                       .status = status};
    batch.problem.extras = 0;
    const int64_t from = interleaved_skipped(batch.a, count), end = count - (count - from) % LINE_LANES;
    checker unchecked = start_checker(NULL, &batch);
    unrolled_operate(&batch, from, end, &unchecked, &lying);
    for (int64_t edge = 0; edge < from + count - end; edge++)
        status[edge < from ? edge : edge - from + end] = MGS_STATUS_SUSPECT;

    for (int64_t system = next_suspect(&batch, 0); system < count;) {
        int64_t chosen[LINE_LANES];
        int found = 0;
        for (; found < LINE_LANES && system < count; system = next_suspect(&batch, system + 1))
            chosen[found++] = system;
        solve_apart(operands, first, chosen, found, status, workspace);
    }
    return true;
}

mgs_cpu_kernel VARIANT(const mgs_problem *problem) {
    const family *const used[] = {find_family(problem, LANES), find_family(problem, 1)};
    if (!used[0] || !used[1])
        return (mgs_cpu_kernel){"none"};
    mgs_cpu_kernel kernel = {"", used[0]->granule, round_up(mgs_retry_bytes(problem), 64), solve, generate};
    (void)snprintf(kernel.name, sizeof kernel.name, "%s", used[0]->name);
    mgs_problem widest = *problem; /* of attempt_one */
    widest.nrhs = problem->nrhs > 0 ? INT32_MAX : 0;
    for (int i = 0; i < 2; i++) {
        arena workspace = {0};
        if (used[i]->measure)
            used[i]->measure(i == 0 ? problem : &widest, &workspace);
        kernel.workspace_bytes =
            workspace.used > kernel.workspace_bytes ? workspace.used : kernel.workspace_bytes;
    }
    if (!IS_COMPLEX && used[0]->run == unrolled_solve && problem->operation == MGS_OPERATION_SOLVE &&
        problem->n > 1 && !problem->extras)
        kernel.solve_interleaved = solve_interleaved;
    kernel.attempt_one = attempt_one;
    kernel.grouped = grouped_kernel(problem);
    return kernel;
}
