// The assembled <mgsolve/device.cuh> through NVRTC, and on a GPU if there is one.
#include "tests/cuda/compiler.hpp"
#include "tests/cuda/header_results.hpp"
#include "tests/device/gpu.hpp"

#include <nvrtc.h>

#include <array>
#include <set>
#include <sstream>

extern "C" const char mgs_test_header[], mgs_test_header_calls[];

namespace {

using namespace mgs_test;

struct Compiled {
    std::string log, code; // a cubin for sm_*, or else PTX; empty after an error
};

Compiled compile(const std::string &source, const std::vector<const char *> &options) {
    const char *const header = mgs_test_header, *const name = "mgsolve/device.cuh";
    nvrtcProgram program = nullptr;
    EXPECT_EQ(nvrtcCreateProgram(&program, source.c_str(), "user.cu", 1, &header, &name), NVRTC_SUCCESS);
    const auto text = [&](auto get_size, auto get) {
        size_t size = 0;
        get_size(program, &size);
        std::string taken(size, '\0');
        get(program, taken.data());
        return taken;
    };
    Compiled compiled;
    if (nvrtcCompileProgram(program, int(options.size()), options.data()) == NVRTC_SUCCESS)
        compiled.code = strstr(options[0], "sm_") ? text(nvrtcGetCUBINSize, nvrtcGetCUBIN)
                                                  : text(nvrtcGetPTXSize, nvrtcGetPTX);
    compiled.log = text(nvrtcGetProgramLogSize, nvrtcGetProgramLog).c_str();
    nvrtcDestroyProgram(&program);
    return compiled;
}

struct Shape {
    bool is_definite;
    mgs_dtype dtype;
    int n, lanes;

    // The groups of a warp make different numbers of calls, and then wait at a barrier.
    std::string source() const {
        const char *const types[] = {"float", "double", "float2", "double2"};
        std::ostringstream text;
        text << "#include <mgsolve/device.cuh>\n#define CALLS_FUNCTION __device__ __forceinline__\n"
             << mgs_test_header_calls
             << "using Own = mgsolve::device::" << (is_definite ? "Cholesky<" : "Lu<") << types[dtype] << ", "
             << n << ", " << lanes << R"(>;
            extern "C" __global__ void calls(HeaderArrays arrays) {
                __shared__ mgsolve::device::Workspace<Own, 64> workspace;
                const int thread = blockIdx.x * 64 + threadIdx.x, system = thread / Own::lanes;
                Own solver(workspace);
                #pragma unroll 1
                for (int turn = 0; turn <= system % 3 && system < arrays.count; turn++)
                    make_calls(solver, arrays, system, thread % Own::lanes);
                __syncthreads();
            })";
        return text.str();
    }
};

TEST(Header, StaysInRegistersWithTheSameCodeUnderAnyFlags) {
    for (const Shape shape : {Shape{false, MGS_FLOAT32, 2, 1},
                              {false, MGS_COMPLEX64, 3, 2},
                              {true, MGS_COMPLEX64, 1, 1},
                              {true, MGS_FLOAT32, 3, 2},
                              {true, MGS_COMPLEX128, 2, 1}}) {
        const Compiled careful = compile(shape.source(), {"-arch=compute_75", "-std=c++17", "--fmad=false"});
        const Compiled fast = compile(shape.source(), {"-arch=compute_75", "-std=c++17", "--use_fast_math"});
        EXPECT_EQ(careful.log, "");
        EXPECT_NE(careful.code.find("fma.rn"), std::string::npos);
        EXPECT_EQ(careful.code.find(".local"), std::string::npos) << "an array has left the registers";
        EXPECT_TRUE(careful.code == fast.code) << shape.source();
    }
}

TEST(Header, LeavesTheUsersNamesAlone) {
    const Compiled compiled = compile(R"(
        #define MGS_UNROLL 3
        #define N 4
        typedef long int32_t, int64_t, mgs, mgs_batch, detail;
        #include <mgsolve/device.cuh>
        #include <mgsolve/device.cuh>
        static_assert(MGS_UNROLL == 3 && mgsolve::device::lu_lanes<float, N> == 1);)",
                                      {"-arch=compute_75", "-std=c++17"});
    EXPECT_EQ(compiled.log, "");

    std::set<std::string> defined;
    std::istringstream words(mgs_test_header);
    for (std::string word, name; words >> word;)
        if (word == "#define" && words >> name)
            defined.insert(name.substr(0, name.find('(')));
        else if (word == "#undef" && words >> name)
            defined.erase(name);
    EXPECT_EQ(defined, std::set<std::string>{"MGSOLVE_DEVICE_CUH"});
}

TEST(Header, SaysWhatItDoesNotTake) {
    for (const auto &[declaration, message] : {std::pair{"Lu<int, 2>", "T must be float"},
                                               {"Lu<float, 33, 32>", "n must be from 1 to 32"},
                                               {"Cholesky<float, 6, 3>", "lanes must be 1, 2, 4"},
                                               {"Lu<float, 17>", "one thread takes n up to 16"},
                                               {"Lu<float, 17, 2>", "up to 8 times its lanes"},
                                               {"Lu<float, 4, 2>", "needs a Workspace"}}) {
        const Compiled compiled =
            compile(std::string("#include <mgsolve/device.cuh>\n__global__ void f() { mgsolve::device::") +
                        declaration + " solver; }",
                    {"-arch=compute_75", "-std=c++17"});
        const size_t first_error = compiled.log.find("error");
        ASSERT_NE(first_error, std::string::npos) << declaration;
        EXPECT_LT(compiled.log.find(message), compiled.log.find('\n', first_error)) << compiled.log;
    }
}

// The device's launch takes a copy of HeaderArrays.
struct Arguments {
    int count;
    std::array<void *, 7> arrays;
};

mgs_code run(mgs_device *device, const Shape &shape, const std::string &image, HeaderResults &results,
             mgs_error *error) {
    const auto bytes = [](auto &host) {
        return mgs_bytes{host.data(), int64_t(host.size() * sizeof host[0])};
    };
    const mgs_bytes hosts[] = {bytes(results.solved.a),   bytes(results.solved.b),
                               bytes(results.solved.x),   bytes(results.factored.x),
                               bytes(results.factored_x), bytes(results.factored.pivots),
                               bytes(results.statuses)};
    const mgs_device_ops &ops = *device->ops;
    Arguments arguments = {HeaderResults::count, {}};
    mgs_stream *stream = nullptr;
    mgs_module *module = nullptr;
    mgs_launch launch = {nullptr,    int(mgs_divide_up(int64_t{HeaderResults::count} * shape.lanes, 64)),
                         64,         0,
                         &arguments, sizeof arguments,
                         "calls"};
    int resident = 0;
    MGS_TRY(ops.stream_create(device, &stream, error));
    MGS_TRY(ops.module_load(device, image.data(), &module, error));
    MGS_TRY(ops.kernel_prepare(device, module, "calls", 64, 0, &launch.kernel, &resident, error));
    for (int i = 0; i < MGS_COUNT(hosts); i++)
        if (hosts[i].size > 0) {
            MGS_TRY(ops.allocate(device, hosts[i].size, &arguments.arrays[i], error));
            MGS_TRY(ops.upload(device, stream, arguments.arrays[i], hosts[i].data, hosts[i].size, error));
        }
    MGS_TRY(ops.launch(device, stream, &launch, error));
    for (int i = 0; i < MGS_COUNT(hosts); i++)
        if (hosts[i].size > 0)
            MGS_TRY(ops.download(device, stream, hosts[i].data, arguments.arrays[i], hosts[i].size, error));
    MGS_TRY(ops.stream_finish(device, stream, error));
    for (void *array : arguments.arrays)
        ops.release(device, array);
    ops.module_unload(device, module);
    ops.stream_destroy(device, stream);
    return MGS_OK;
}

void expect_on_gpu(const std::vector<std::pair<int, int>> &sizes) {
    Gpu gpu;
    if (!gpu.device)
        SKIP_WITHOUT_GPU(gpu.error.message);
    std::vector<Shape> shapes;
    for (const auto &[n, lanes] : sizes)
        for (const bool is_definite : {false, true})
            shapes.push_back({is_definite, all_dtypes[shapes.size() / 2 % 4], n, lanes});
    const std::string target = "-arch=sm_" + std::to_string(gpu.device->info.limits.architecture);
    on_all_cores(shapes.size(), [&](size_t i) {
        const Shape &shape = shapes[i];
        SCOPED_TRACE(std::to_string(shape.lanes) + " lanes");
        const Compiled compiled = compile(shape.source(), {target.c_str(), "-std=c++17", "--use_fast_math"});
        ASSERT_NE(compiled.code, "") << compiled.log;
        HeaderResults results(shape.is_definite, shape.dtype, shape.n);
        mgs_error error{};
        ASSERT_EQ(run(gpu.device, shape, compiled.code, results, &error), MGS_OK) << error.message;
        results.expect_the_reference();
    });
}

// The sizes take the four types in turn.
TEST(HeaderOnGpu, GivesTheBitsOfTheReference) {
    expect_on_gpu({{32, 16}, {32, 32}, {25, 16}, {17, 32}, {21, 8}, {19, 8}, {13, 4},
                   {16, 8},  {16, 2},  {12, 4},  {9, 2},   {3, 16}, {9, 1},  {6, 1},
                   {4, 1},   {3, 1},   {1, 1},   {1, 1},   {1, 1},  {1, 1}});
}

TEST(HeaderOnGpu, ForSanitizers) {
    expect_on_gpu({{11, 8}, {5, 2}, {6, 32}});
}

} // namespace
