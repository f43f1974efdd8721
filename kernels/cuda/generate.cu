// Generated input, made where it is solved. The bits are those of kernels/generator.h.
#include "kernels/cuda/auxiliary.h"
#include "kernels/generator.h"

extern "C" __global__ void __launch_bounds__(MGS_AUXILIARY_THREADS)
    mgs_generate(const mgs_generate_arguments arguments) {
    const mgs_problem &problem = arguments.problem;
    const mgs_generate_cut cut = mgs_generate_cut_batch(&arguments);
    const mgs_recipe recipe = mgs_generator_recipe(&arguments.generator, &problem);
    const bool row_major = problem.layout == MGS_ROW_MAJOR;
    const int rows = recipe.rows, a_entries = rows * problem.n, a_line = row_major ? problem.n : rows;
    const int64_t b_entries = rows * problem.nrhs, b_line = row_major ? problem.nrhs : rows;
    const int groups = MGS_AUXILIARY_THREADS / cut.lanes;

    for (int64_t item = (int64_t)blockIdx.x * groups + threadIdx.x / cut.lanes; item < cut.items;
         item += (int64_t)gridDim.x * groups) {
        const int64_t system = item / cut.items_per_system;
        const int64_t begin = (item - system * cut.items_per_system) * cut.run;
        const int64_t end = min(begin + cut.run, a_entries + b_entries);
        mgs_drawn drawn = {mgs_random_key(recipe.key, arguments.first + system)};
        if (begin < a_entries)
            drawn = mgs_generator_draw(&recipe, arguments.first + system);

        int64_t entry = begin + threadIdx.x % cut.lanes;
#pragma unroll 1
        for (; entry < min(end, (int64_t)a_entries); entry += cut.lanes) {
            const int line = (unsigned)entry / a_line, place = (int)entry - line * a_line;
            mgs_entry_store(
                problem.dtype, arguments.a, system * a_entries + entry,
                mgs_generator_a(&recipe, &drawn, row_major ? line : place, row_major ? place : line));
        }
#pragma unroll 1
        for (entry -= a_entries; entry < end - a_entries; entry += cut.lanes) {
            const int64_t line = entry / b_line, place = entry - line * b_line;
            mgs_entry_store(
                problem.dtype, arguments.b, system * b_entries + entry,
                mgs_generator_b(&recipe, &drawn, (int)(row_major ? line : place), row_major ? place : line));
        }
    }
}
