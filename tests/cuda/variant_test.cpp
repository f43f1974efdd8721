// The variants offered for each problem, without a GPU.
#include "tests/cuda/compiler.hpp"

#include <set>

namespace {

using namespace mgs_test;

constexpr mgs_gpu_limits turing = {75, 40, 64 << 10, 64 << 10, 1024},
                         hopper = {90, 132, 227 << 10, 228 << 10, 2048},
                         blackwell = {120, 170, 99 << 10, 100 << 10, 1536};
constexpr mgs_gpu_limits all_gpus[] = {
    turing, {80, 108, 163 << 10, 164 << 10, 2048}, {86, 84, 99 << 10, 100 << 10, 1536}, hopper, blackwell};

// What the kernels take for granted, or null if it all holds.
const char *broken_rule(const Case &kernel, const mgs_gpu_limits &limits) {
    const int32_t *parameter = kernel.variant.parameter;
    const mgs_geometry geometry = mgs_registry_geometry(&kernel.problem, &kernel.variant);
    if (geometry.shared_bytes > limits.shared_per_block)
        return "shared memory";
    if (geometry.threads % MGS_WARP != 0 || geometry.threads > MGS_MOST_WARPS * MGS_WARP ||
        geometry.threads * parameter[MGS_BLOCKS] > limits.threads_per_multiprocessor)
        return "threads";
    if (kernel.variant.family == MGS_FAMILY_FUSED || kernel.variant.family == MGS_FAMILY_SMALL)
        return kernel.problem.nrhs > 0 ? nullptr : "a right-hand side";
    const int rows = parameter[MGS_BLOCKED_ROWS], options = parameter[MGS_BLOCKED_OPTIONS];
    if (rows > 4 || rows * (options & MGS_WARPS_ALONE ? MGS_WARP : geometry.threads) < geometry.work.size ||
        (rows == 3 ? 4 : rows) * geometry.threads > MGS_MAX_N)
        return "a thread and a tag for each row";
    if (options & MGS_APART &&
        rows * (geometry.threads - MGS_WARP) < geometry.work.size - parameter[MGS_BLOCKED_WIDTH])
        return "a warp to spare";
    if (options & MGS_TENSOR && (limits.architecture != 90 || !mgs_dtype_is_double(kernel.problem.dtype)))
        return "tensor cores whose bits are known";
    if (kernel.problem.nrhs > 0 && geometry.work.rhs_columns < 1)
        return "progress through the right-hand sides";
    return nullptr;
}

TEST(Variants, EveryOneFitsEveryGpuAtEverySize) {
    for (const mgs_gpu_limits &limits : all_gpus)
        for (const mgs_dtype dtype : all_dtypes)
            for (int n = 1; n <= MGS_MAX_N; n++)
                for (const int64_t nrhs :
                     {int64_t{0}, int64_t{1}, int64_t{4}, int64_t{n}, int64_t{1} << 33}) {
                    for (const mgs_layout layout : both_layouts) {
                        const mgs_problem problem = {dtype, layout, n, nrhs};
                        std::vector<Case> cases = candidates(problem, limits);
                        ASSERT_FALSE(cases.empty()) << describe(problem);
                        cases.push_back({problem, mgs_registry_general(&problem, &limits).variant});
                        for (const Case &kernel : cases)
                            if (const char *rule = broken_rule(kernel, limits))
                                FAIL() << kernel.name() << " on sm_" << limits.architecture << ": " << rule;
                    }
                }
}

TEST(Variants, SmallSystemsAreFusedByDefault) {
    for (const mgs_gpu_limits &limits : all_gpus)
        for (const mgs_dtype dtype : all_dtypes)
            for (int n = 1; n <= (dtype == MGS_COMPLEX128 ? 30 : 32); n++) {
                const Case kernel = candidates({dtype, MGS_ROW_MAJOR, n, 1}, limits).at(0);
                EXPECT_TRUE(contains(kernel.name(), ", fused ")) << kernel.name();
            }
}

TEST(Variants, CandidatesHaveDistinctNames) {
    for (const int n : {1, 16, 33, 64, 128, 1024}) {
        std::set<std::string> names;
        for (const Case &kernel : candidates({MGS_FLOAT64, MGS_ROW_MAJOR, n, 1}, hopper))
            EXPECT_TRUE(names.insert(kernel.name()).second) << kernel.name();
    }
}

TEST(Variants, GridsAndScratchAreBoundedForAnyBatch) {
    for (const int n : {2, 1024}) {
        const Case kernel = candidates({MGS_FLOAT64, MGS_ROW_MAJOR, n, 1}, hopper).at(0);
        const mgs_geometry geometry = mgs_registry_geometry(&kernel.problem, &kernel.variant);
        int earlier = 1;
        for (int64_t count = 1; count < int64_t{1} << 60; count += count / 2 + 1) {
            const int blocks = mgs_geometry_blocks(&geometry, count, 132);
            ASSERT_GE(blocks, earlier) << count;
            ASSERT_LE(blocks, geometry.scratch_bytes ? std::min<int64_t>(count, 132) : count);
            earlier = blocks;
        }
    }
}

void expect_defaults_compile(bool newest) {
    Compiler compiler;
    if (!compiler.nvrtc)
        GTEST_SKIP() << compiler.why_not.message;
    mgs_gpu_limits limits = newest ? blackwell : turing;
    if (newest)
        limits.architecture = compiler.nvrtc->architectures[compiler.nvrtc->architecture_count - 1];
    std::vector<Case> cases;
    for (const mgs_dtype dtype : all_dtypes)
        // The blocked kernels compile longest, so each architecture takes one of the two for a type.
        for (const int n : {1, 32, (dtype + newest) % 2 ? 64 : 1024})
            cases.push_back(candidates({dtype, both_layouts[newest], n, 1}, limits).at(0));
    on_all_cores(cases, [&](const Case &kernel) { compiler.image(kernel, limits.architecture); });
}

TEST(Nvrtc, CompilesBoundarySizesForTheOldestArchitecture) {
    expect_defaults_compile(false);
}

TEST(Nvrtc, CompilesBoundarySizesForTheNewestArchitecture) {
    expect_defaults_compile(true);
}

TEST(Nvrtc, CompilesForTheTensorCores) {
    Compiler compiler;
    if (!compiler.nvrtc)
        GTEST_SKIP() << compiler.why_not.message;
    const Case kernel = candidates({MGS_FLOAT64, MGS_ROW_MAJOR, 128, 1}, hopper).at(0);
    EXPECT_TRUE(contains(kernel.name(), " tensor ")) << kernel.name();
    compiler.image(kernel, hopper.architecture);
}

} // namespace
