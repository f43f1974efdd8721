/* Compiles kernels round cuSolverDx's routines, through libmathdx. */
#include "bench/peer_kernels.h"

#include <libcusolverdx.h>
#include <nvJitLink.h>
#include <nvrtc.h>
#include <stdio.h>
#include <stdlib.h>

extern const char mgs_dx_source[];

/* The uses of the library that are tried. */
enum {
    MGS_DX_SUGGESTED, /* a block, with the systems and threads that the library suggests */
    MGS_DX_NARROWER,  /* the same with half the threads */
    MGS_DX_WIDER,     /* and with twice as many */
    MGS_DX_THREAD,    /* a system to a thread */
    MGS_DX_PADDED     /* added to a block's way: an odd leading dimension, against bank conflicts */
};
_Static_assert(MGS_DX_PADDED + MGS_DX_THREAD == MGS_PEER_WAYS, "a way would go untried");

enum {
    KERNEL,
    INSTANCE,
    LIBRARY,
    PARTS
}; /* the code that is linked: ours, the routine for the problem, what that calls */
enum { LARGEST_THREAD_SYSTEM = 1024, THREADS_FOR_THREAD_WAY = 128 };

typedef struct builder {
    const mgs_problem *problem;
    int architecture;
    int way, lda;
    long long threads, systems; /* 0 until they are chosen */
    cusolverdxDescriptor descriptor;
    void *parts[PARTS];
    size_t sizes[PARTS];
    nvrtcProgram program;
    nvJitLinkHandle linker;
} builder;

/* All three libraries return 0 for success. */
static mgs_code checked(int status, const char *call, mgs_error *error) {
    return status ? mgs_error_set(error, MGS_FAILED, "%s failed with status %d", call, status) : MGS_OK;
}
#define CALL(function, ...) MGS_TRY(checked((int)function(__VA_ARGS__), #function, error))

static mgs_code describe(builder *self, mgs_error *error) {
    const mgs_problem *problem = self->problem;
    const bool per_thread = self->way == MGS_DX_THREAD;
    const bool is_definite = mgs_problem_is_definite(problem), solves = problem->nrhs > 0;
    if (self->descriptor)
        cusolverdxDestroyDescriptor(self->descriptor);
    self->descriptor = 0;
    CALL(cusolverdxCreateDescriptor, &self->descriptor);
    const struct {
        cusolverdxOperatorType type;
        size_t count;
        long long value[3];
    } operators[] = {
        {CUSOLVERDX_OPERATOR_FUNCTION,
         1,
         {is_definite ? CUSOLVERDX_FUNCTION_POSV
          : solves    ? CUSOLVERDX_FUNCTION_GESV_PARTIAL_PIVOT
                      : CUSOLVERDX_FUNCTION_GETRF_PARTIAL_PIVOT}},
        {CUSOLVERDX_OPERATOR_FILL_MODE,
         is_definite,
         {problem->triangle == MGS_LOWER ? CUSOLVERDX_FILL_MODE_LOWER : CUSOLVERDX_FILL_MODE_UPPER}},
        {CUSOLVERDX_OPERATOR_SIZE, 3, {problem->n, problem->n, solves ? problem->nrhs : 1}},
        {CUSOLVERDX_OPERATOR_TYPE,
         1,
         {mgs_dtype_is_complex(problem->dtype) ? CUSOLVERDX_TYPE_COMPLEX : CUSOLVERDX_TYPE_REAL}},
        {CUSOLVERDX_OPERATOR_PRECISION,
         1,
         {mgs_dtype_is_double(problem->dtype) ? COMMONDX_PRECISION_F64 : COMMONDX_PRECISION_F32}},
        {CUSOLVERDX_OPERATOR_ARRANGEMENT,
         2,
         {CUSOLVERDX_ARRANGEMENT_COL_MAJOR, CUSOLVERDX_ARRANGEMENT_COL_MAJOR}},
        {CUSOLVERDX_OPERATOR_LEADING_DIMENSION, self->lda != problem->n ? 2 : 0, {self->lda, problem->n}},
        {CUSOLVERDX_OPERATOR_SM, 1, {10LL * self->architecture}},
        {CUSOLVERDX_OPERATOR_API, 1, {CUSOLVERDX_API_SMEM}},
        {CUSOLVERDX_OPERATOR_EXECUTION,
         1,
         {per_thread ? COMMONDX_EXECUTION_THREAD : COMMONDX_EXECUTION_BLOCK}},
        {CUSOLVERDX_OPERATOR_BATCHES_PER_BLOCK, !per_thread && self->systems, {self->systems}},
        {CUSOLVERDX_OPERATOR_BLOCK_DIM, !per_thread && self->threads ? 3 : 0, {self->threads, 1, 1}}};
    for (int i = 0; i < MGS_COUNT(operators); i++) {
        if (operators[i].count == 1)
            CALL(cusolverdxSetOperatorInt64, self->descriptor, operators[i].type, operators[i].value[0]);
        if (operators[i].count > 1)
            CALL(cusolverdxSetOperatorInt64s, self->descriptor, operators[i].type, operators[i].count,
                 operators[i].value);
    }
    CALL(cusolverdxSetOptionStr, self->descriptor, COMMONDX_OPTION_SYMBOL_NAME, "routine");
    return MGS_OK;
}

/* The suggested threads depend on the systems in a block, so the library is asked twice. */
static mgs_code choose_shape(builder *self, mgs_error *error) {
    if (self->way == MGS_DX_THREAD) {
        self->threads = self->systems = THREADS_FOR_THREAD_WAY;
        return MGS_OK;
    }
    long long block[3] = {0};
    MGS_TRY(describe(self, error));
    CALL(cusolverdxGetTraitInt64, self->descriptor, CUSOLVERDX_TRAIT_SUGGESTED_BATCHES_PER_BLOCK,
         &self->systems);
    MGS_TRY(describe(self, error));
    CALL(cusolverdxGetTraitInt64s, self->descriptor, CUSOLVERDX_TRAIT_SUGGESTED_BLOCK_DIM, 3, block);
    const long long suggested = block[0] * block[1] * block[2];
    self->threads = self->way == MGS_DX_NARROWER ? suggested / 2
                    : self->way == MGS_DX_WIDER  ? suggested * 2
                                                 : suggested;
    return MGS_OK;
}

static int64_t shared_bytes(const builder *self, int64_t systems) {
    const mgs_problem *problem = self->problem;
    return mgs_round_up(systems * self->lda * problem->n * mgs_dtype_bytes(problem->dtype), 16) +
           mgs_round_up(systems * mgs_problem_rhs_bytes(problem), 16) +
           systems * (problem->n + 1) * (int64_t)sizeof(int);
}

static mgs_code make_room(builder *self, int part, mgs_error *error) {
    self->parts[part] = malloc(self->sizes[part]);
    return self->parts[part] ? MGS_OK : mgs_error_memory(error, "cuSolverDx's code");
}

static mgs_code compile_library(builder *self, mgs_error *error) {
    MGS_TRY(describe(self, error));
    CALL(cusolverdxGetLTOIRSize, self->descriptor, &self->sizes[INSTANCE]);
    MGS_TRY(make_room(self, INSTANCE, error));
    CALL(cusolverdxGetLTOIR, self->descriptor, self->sizes[INSTANCE], self->parts[INSTANCE]);
    CALL(cusolverdxGetUniversalFATBINSize, self->descriptor, &self->sizes[LIBRARY]);
    MGS_TRY(make_room(self, LIBRARY, error));
    CALL(cusolverdxGetUniversalFATBIN, self->descriptor, self->sizes[LIBRARY], self->parts[LIBRARY]);
    return MGS_OK;
}

static mgs_code compile_kernel(builder *self, mgs_error *error) {
    const struct {
        const char *prefix;
        long long value;
    } settings[] = {{"-arch=compute_", self->architecture},
                    {"-DENTRY_BYTES=", mgs_dtype_bytes(self->problem->dtype)},
                    {"-DN=", self->problem->n},
                    {"-DLDA=", self->lda},
                    {"-DNRHS=", self->problem->nrhs},
                    {"-DDEFINITE=", mgs_problem_is_definite(self->problem)},
                    {"-DTHREADS=", self->threads},
                    {"-DSYSTEMS=", self->systems},
                    {"-DPER_THREAD=", self->way == MGS_DX_THREAD}};
    char texts[MGS_COUNT(settings)][48];
    const char *options[MGS_COUNT(settings) + 3] = {"-std=c++17", "-dlto", "-rdc=true"};
    for (int i = 0; i < MGS_COUNT(settings); i++) {
        snprintf(texts[i], sizeof texts[i], "%s%lld", settings[i].prefix, settings[i].value);
        options[3 + i] = texts[i];
    }
    CALL(nvrtcCreateProgram, &self->program, mgs_dx_source, "cusolverdx_kernel.cu", 0, NULL, NULL);
    CALL(nvrtcCompileProgram, self->program, MGS_COUNT(options), options);
    CALL(nvrtcGetLTOIRSize, self->program, &self->sizes[KERNEL]);
    MGS_TRY(make_room(self, KERNEL, error));
    CALL(nvrtcGetLTOIR, self->program, self->parts[KERNEL]);
    return MGS_OK;
}

static mgs_code link_error(const builder *self, mgs_error *error) {
    size_t size = 0;
    char *log =
        nvJitLinkGetErrorLogSize(self->linker, &size) == NVJITLINK_SUCCESS ? calloc(size + 1, 1) : NULL;
    if (log)
        nvJitLinkGetErrorLog(self->linker, log);
    mgs_error_format(error, MGS_FAILED, 0, "nvJitLink failed: %s", log ? log : "no log");
    free(log);
    return MGS_FAILED;
}

static mgs_code link_parts(builder *self, int shared, mgs_bytes *entry, mgs_error *error) {
    char target[32];
    snprintf(target, sizeof target, "-arch=sm_%d", self->architecture);
    const char *options[] = {"-lto", target, "-kernels-used=peer_solve"};
    CALL(nvJitLinkCreate, &self->linker, MGS_COUNT(options), options);
    for (int i = 0; i < PARTS; i++)
        CALL(nvJitLinkAddData, self->linker, NVJITLINK_INPUT_ANY, self->parts[i], self->sizes[i], "part");
    if (nvJitLinkComplete(self->linker) != NVJITLINK_SUCCESS)
        return link_error(self, error);
    size_t size = 0;
    CALL(nvJitLinkGetLinkedCubinSize, self->linker, &size);
    mgs_peer_kernel *kernel = malloc(sizeof *kernel + size);
    if (!kernel)
        return mgs_error_memory(error, "cuSolverDx's kernel");
    *entry = (mgs_bytes){kernel, (int64_t)(sizeof *kernel + size)};
    *kernel = (mgs_peer_kernel){(int32_t)self->threads, (int32_t)self->systems, shared,
                                self->lda != self->problem->n};
    CALL(nvJitLinkGetLinkedCubin, self->linker, kernel->image);
    return MGS_OK;
}

/* Leaves `entry` empty if the way does not suit the problem. */
static mgs_code build(builder *self, const mgs_gpu_limits *limits, mgs_bytes *entry, mgs_error *error) {
    const bool per_thread = self->way == MGS_DX_THREAD;
    const int largest = LARGEST_THREAD_SYSTEM << mgs_problem_is_definite(self->problem); /* half is read */
    if (per_thread ? mgs_problem_input_bytes(self->problem) > largest
                   : shared_bytes(self, 1) > limits->shared_per_block)
        return MGS_OK;
    MGS_TRY(choose_shape(self, error));
    const int64_t shared = per_thread ? 0 : shared_bytes(self, self->systems);
    if (self->threads < 32 || self->threads > 1024 || shared > limits->shared_per_block)
        return MGS_OK;
    MGS_TRY(compile_library(self, error));
    MGS_TRY(compile_kernel(self, error));
    return link_parts(self, (int)shared, entry, error);
}

static void clean_up(builder *self) {
    if (self->linker)
        nvJitLinkDestroy(&self->linker);
    if (self->program)
        nvrtcDestroyProgram(&self->program);
    for (int i = 0; i < MGS_COUNT(self->parts); i++)
        free(self->parts[i]);
    if (self->descriptor)
        cusolverdxDestroyDescriptor(self->descriptor);
}

static mgs_code build_way(const mgs_problem *problem, const mgs_gpu_limits *limits, int way, mgs_bytes *entry,
                          mgs_error *error) {
    if (way >= MGS_DX_PADDED && problem->n % 2 == 1)
        return MGS_OK;
    builder self = {.problem = problem,
                    .architecture = limits->architecture,
                    .way = way % MGS_DX_PADDED,
                    .lda = problem->n + (way >= MGS_DX_PADDED)};
    const mgs_code code = build(&self, limits, entry, error);
    clean_up(&self);
    return code;
}

static int version(void) {
    int major = 0, minor = 0, patch = 0;
    cusolverdxGetVersion(&major, &minor, &patch);
    return (major * 100 + minor) * 100 + patch;
}

const mgs_kernel_maker mgs_cusolverdx_maker = {"cusolverdx", mgs_dx_source, version, build_way};
