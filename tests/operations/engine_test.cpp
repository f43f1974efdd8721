// Every operation through the engine, on the CPU and the simulated GPU, from arrays that lie in every way.
#include "tests/engine/simulated_device.hpp"
#include "tests/operations/operation_cases.hpp"

#include <deque>
#include <optional>

extern "C" {
#include "engine/engine.h"
#include "io/strided.h"
}

namespace mgs_test {
namespace {

enum class Lie { packed, pinned, padded, transposed_backwards, pointers };

// A copy of a packed array, aligned only to four bytes and with NaN all round its entries.
struct Placed {
    Placed(const void *packed, mgs_block shape, int64_t systems, Lie lie) : block(shape), count(systems) {
        operand = mgs_operand_packed(nullptr, block);
        if (lie == Lie::padded)
            (block.column_stride == 1 ? operand.row_stride : operand.column_stride) += 3;
        if (lie == Lie::transposed_backwards) {
            operand.row_stride = block.column_stride == 1 ? 1 : block.columns;
            operand.column_stride = block.column_stride == 1 ? block.rows : 1;
        }
        if (lie != Lie::packed && lie != Lie::pinned)
            operand.batch_stride = (block.rows + 3) * (block.columns + 3) + 1;
        memory.assign((count * operand.batch_stride + 1) * block.entry_bytes, '\xff');
        char *start = memory.data() + std::min(block.entry_bytes, 8);
        operand.data = start;
        if (lie == Lie::transposed_backwards) {
            operand.data = start + (count - 1) * operand.batch_stride * block.entry_bytes;
            operand.batch_stride *= -1;
        }
        for (int64_t s = 0; s < count && lie == Lie::pointers; s++)
            pointers.push_back(start + (s + 5) % count * operand.batch_stride * block.entry_bytes);
        if (lie == Lie::pointers)
            operand = {nullptr, pointers.data(), 0, operand.row_stride, operand.column_stride};
        assign(packed);
    }

    void assign(const void *packed) const {
        const int64_t entries = block.rows * block.columns, bytes = block.entry_bytes;
        for (int64_t at = 0; at < count * entries; at++) {
            const int64_t s = at / entries, i = at % entries / block.columns, j = at % block.columns;
            char *system = operand.pointers
                               ? static_cast<char *>(pointers[s])
                               : static_cast<char *>(operand.data) + s * operand.batch_stride * bytes;
            std::memcpy(system + (i * operand.row_stride + j * operand.column_stride) * bytes,
                        static_cast<const char *>(packed) +
                            (s * entries + i * block.row_stride + j * block.column_stride) * bytes,
                        bytes);
        }
    }

    // Whether the entries are those of `packed` and the padding is as it was.
    bool holds(const void *packed, Lie lie) const {
        return memory == Placed(packed, block, count, lie).memory;
    }

    mgs_block block;
    int64_t count;
    std::vector<char> memory;
    std::vector<void *> pointers;
    mgs_operand operand;
};

// An engine with chunks of seven systems, on a backend of the test's choosing.
class Engine : public testing::TestWithParam<mgs_backend> {
  protected:
    void run(const mgs_problem &problem, mgs_task &task) {
        mgs_error error;
        mgs_config config;
        mgs_config_defaults(&config);
        mgs_engine_config plan = {problem,
                                  MGS_VERIFY_ALL,
                                  numbers::check_all.tolerance,
                                  config.execution,
                                  task.range.count,
                                  task.source.kind == MGS_SOURCE_GENERATOR,
                                  2};
        plan.options.backend = GetParam();
        plan.options.gpu_ratio = 0.5;
        plan.options.chunk = 7 * mgs_problem_input_bytes(&problem);
        mgs_solver *solver = nullptr;
        if (GetParam() != MGS_BACKEND_CPU) {
            plan.device = gpu->device();
            ASSERT_OK(mgs_solver_open_general(plan.device, &problem, &solver, &error));
            plan.solver = solver;
        }
        mgs_engine *engine = nullptr;
        ASSERT_OK(mgs_engine_create(&plan, &engine, &error));
        EXPECT_EQ(mgs_engine_solve(engine, &task, &error), MGS_OK) << error.message;
        if (GetParam() == MGS_BACKEND_CUDA) {
            EXPECT_EQ(mgs_engine_progress_of(engine).gpu_systems, task.range.count);
        }
        mgs_engine_destroy(engine);
        mgs_solver_close(solver);
        EXPECT_EQ(gpu->misuses(), std::vector<std::string>{});
    }

    void expect_reference_bits(const Systems &input, Lie lie, bool in_place) {
        const mgs_problem &problem = input.problem;
        SCOPED_TRACE(describe(problem) + ", lie " + std::to_string(static_cast<int>(lie)) +
                     (in_place ? ", in place" : ""));
        const Systems expected = input.solved_by_reference(&numbers::check_all);
        std::deque<Placed> arrays;
        mgs_operands operands = {problem, input.count};
        for (int role = 0; role < MGS_ROLES; role++)
            operands.arrays[role] =
                arrays
                    .emplace_back(input.array(mgs_role(role)), mgs_block_of(&problem, mgs_role(role)),
                                  input.count, lie)
                    .operand;
        const int home = !in_place ? MGS_X : problem.nrhs ? MGS_B : MGS_A;
        operands.arrays[MGS_X] = operands.arrays[home];
        if (in_place)
            operands.arrays[MGS_STATUS] = {};
        mgs_task task = {{0, input.count}, mgs_strided_source(&operands), mgs_strided_sink(&operands)};
        const bool packed = lie == Lie::packed || lie == Lie::pinned;
        EXPECT_EQ(task.source.kind == MGS_SOURCE_MEMORY, packed);
        EXPECT_EQ(task.sink.kind == MGS_SINK_MEMORY, packed && !in_place);
        task.source.pinned = task.sink.pinned = lie == Lie::pinned;
        gpu.emplace(); // which forgets what was pinned
        for (int role = 0; role < MGS_ROLES; role++)
            if (lie == Lie::pinned && role != MGS_STATUS)
                gpu->add_pinned(arrays[role].memory.data(), static_cast<int64_t>(arrays[role].memory.size()));

        run(problem, task);
        for (int role = 0; role < MGS_ROLES; role++) {
            const bool untouched = in_place && (role == MGS_STATUS || role == MGS_X);
            EXPECT_TRUE(arrays[role].holds(
                (untouched ? input : expected).array(role == home ? MGS_X : mgs_role(role)), lie))
                << mgs_role_name(mgs_role(role));
        }
        EXPECT_EQ(task.status_counts.solved, numbers::count_status(expected, 0) +
                                                 numbers::count_status(expected, MGS_STATUS_NEARLY_SINGULAR));
        EXPECT_EQ(task.status_counts.worst_residual, expected.worst_residual);
    }

    std::optional<SimulatedDevice> gpu{std::in_place};
};

INSTANTIATE_TEST_SUITE_P(, Engine, testing::Values(MGS_BACKEND_CPU, MGS_BACKEND_CUDA, MGS_BACKEND_HYBRID));

TEST_P(Engine, DoesEachOperationOnArraysThatLieInEveryWay) {
    int turn = 0;
    for (Lie lie : {Lie::packed, Lie::pinned, Lie::padded, Lie::transposed_backwards, Lie::pointers})
        for (const Operation &which : other_operations()) {
            turn += 1 + (turn % 9 == 0); // so that each operation meets several types
            const Systems input =
                Systems::awkward(
                    {all_dtypes[turn % 4], both_layouts[turn / 4 % 2], 3 + turn % 3, 1 + turn % 5}, 53)
                    .for_operation(which);
            expect_reference_bits(input, lie, false);
            if (can_work_in_place(input.problem))
                expect_reference_bits(input, lie, true);
        }
}

TEST_P(Engine, SharesOneFactorisationAmongAllAndNeedsNoStatus) {
    const mgs_problem plain = {MGS_COMPLEX64, MGS_COLUMN_MAJOR, 4, 2};
    Systems systems = Systems::random(plain, 30);
    for (int64_t s = 1; s < systems.count; s++)
        std::copy_n(systems.a.begin(), mgs_problem_matrix_bytes(&plain),
                    &systems.a[s * mgs_problem_matrix_bytes(&plain)]);
    Systems stored = systems.for_operation(MGS_OPERATION_LU_SOLVE);
    std::fill(stored.a.begin() + mgs_problem_matrix_bytes(&plain), stored.a.end(), 0);
    std::fill(stored.pivots.begin() + plain.n, stored.pivots.end(), 0);

    const mgs_problem *problem = &stored.problem;
    mgs_operands operands = {*problem,
                             stored.count,
                             mgs_operand_packed(stored.a.data(), mgs_block_of(problem, MGS_A)),
                             mgs_operand_packed(stored.b.data(), mgs_block_of(problem, MGS_B)),
                             mgs_operand_packed(stored.x.data(), mgs_block_of(problem, MGS_X)),
                             {},
                             mgs_operand_packed(stored.pivots.data(), mgs_block_of(problem, MGS_PIVOTS))};
    operands.arrays[MGS_A].batch_stride = operands.arrays[MGS_PIVOTS].batch_stride = 0;
    mgs_task task = {{0, stored.count}, mgs_strided_source(&operands), mgs_strided_sink(&operands)};
    run(*problem, task);
    EXPECT_TRUE(stored.x == systems.solved_by_reference().x);
    EXPECT_EQ(task.status_counts.solved, stored.count);
}

TEST_P(Engine, GeneratesMatricesForTheOperationsWithoutRightHandSides) {
    for (mgs_operation operation : operations::without_rhs) {
        Systems systems({MGS_FLOAT64, MGS_ROW_MAJOR, 5, 0, operation}, 40);
        mgs_task task = {{0, systems.count}, {MGS_SOURCE_GENERATOR}, {MGS_SINK_MEMORY}};
        task.source.generator = {MGS_GENERATOR_NORMAL, 3, 1};
        task.sink.arrays[MGS_X] = systems.x.data();
        task.sink.arrays[MGS_STATUS] = systems.status.data();
        task.sink.arrays[MGS_PIVOTS] = systems.pivots.data();
        mgs_cpu_choose(&systems.problem, MGS_ISA_PORTABLE)
            .generate(&task.source.generator, &systems.problem, 0, systems.count, systems.a.data(),
                      systems.b.data());
        const Systems expected = systems.solved_by_reference(&numbers::check_all);
        run(systems.problem, task);
        EXPECT_TRUE(same_results(systems, expected));
        EXPECT_EQ(task.status_counts.solved, systems.count);
    }
}

} // namespace
} // namespace mgs_test
