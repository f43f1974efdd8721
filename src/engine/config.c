#include "engine/config.h"

#include <inttypes.h>
#include <unistd.h>

#define CPU_CHUNK_BYTES (512 * MGS_KIB)  /* read, solved and written without leaving the level 2 cache */
#define CPU_MEMORY_BYTES (320 * MGS_MIB) /* for all workers; with the messages in flight, under 512 MiB */
#define FILL_PIECE_BYTES (512 * MGS_KIB) /* short, since a whole slot waits for its last piece */
#define DRAIN_PIECE_BYTES MGS_MIB
#define GPU_CHUNK_BYTES (32 * MGS_MIB)    /* a copy this long hides the cost of starting it */
#define CACHED_CHUNK_BYTES (16 * MGS_MIB) /* worth its shorter copies if all slots then stay in the cache */
#define LARGEST_GPU_CHUNK_BYTES (128 * MGS_MIB)
#define RING_BYTES (768 * MGS_MIB)

enum {
    ALIGNMENT = 256,
    DEFAULT_SLOTS = 6, /* two each for filling and uploading, one for the kernels and one on its way out */
    MOST_CHUNK_PARTS = 4,
    MOST_FILLING_THREADS = 32,
    FEWEST_OVERLAPPING_SLOTS = 3,
    DEFAULT_STREAMS = 4
};

static void append(mgs_chunk_layout *at, const mgs_problem *problem, int64_t count, mgs_role role) {
    at->start[role] = at->end;
    at->end += mgs_round_up(count * mgs_problem_bytes(problem, role), ALIGNMENT);
}

mgs_chunk_layout mgs_engine_layout(const mgs_problem *problem, int64_t count) {
    mgs_chunk_layout at = {0};
    for (mgs_role role = 0; role < MGS_ROLES; role++)
        if (mgs_direction_of(problem->operation, role) != MGS_WRITTEN)
            append(&at, problem, count, role);
    at.worst = at.end;
    at.end += ALIGNMENT;
    append(&at, problem, count, MGS_STATUS);
    at.results = at.end;
    for (mgs_role role = 0; role < MGS_ROLES; role++)
        if (mgs_direction_of(problem->operation, role) == MGS_WRITTEN && role != MGS_STATUS)
            append(&at, problem, count, role);
    return at;
}

mgs_batch mgs_engine_batch(const mgs_problem *problem, int64_t count, char *memory) {
    const mgs_chunk_layout at = mgs_engine_layout(problem, count);
    mgs_batch batch = {*problem, count};
    for (mgs_role role = 0; role < MGS_ROLES; role++)
        batch.arrays[role] = memory + at.start[role];
    return batch;
}

bool mgs_engine_verifies(const mgs_engine_config *config) {
    return config->verify != MGS_VERIFY_NONE && mgs_operation_has_residual(config->problem.operation);
}

bool mgs_engine_check(const mgs_engine_config *config, int64_t first, mgs_check *check) {
    *check =
        (mgs_check){config->tolerance, config->verify == MGS_VERIFY_SAMPLE ? MGS_SAMPLE_PERIOD : 1, first};
    return mgs_engine_verifies(config);
}

double mgs_engine_cpu_seconds(const mgs_problem *problem) {
    const double flops_per_second = mgs_dtype_is_double(problem->dtype) ? 20e9 : 40e9, bytes_per_second = 5e9;
    return mgs_problem_flops(problem) / flops_per_second +
           (double)mgs_problem_input_bytes(problem) / bytes_per_second;
}

static int64_t systems_in(const mgs_engine_config *config, int64_t bytes) {
    return mgs_clamp(bytes / mgs_problem_input_bytes(&config->problem), 1, mgs_max(config->systems, 1));
}

static double gpu_ratio(const mgs_engine_config *config) {
    if (!config->device)
        return 0;
    return config->options.backend == MGS_BACKEND_CUDA ? 1 : config->options.gpu_ratio;
}

static void size_cpu(const mgs_engine_config *config, const mgs_cpu_kernel *kernel, mgs_sizing *sizing) {
    const mgs_execution_options *options = &config->options;
    if (options->chunk != MGS_UNSET && !config->device) {
        sizing->cpu_chunk = systems_in(config, options->chunk);
    } else {
        int64_t systems = systems_in(
            config, options->chunk == MGS_UNSET ? CPU_CHUNK_BYTES : mgs_min(options->chunk, CPU_CHUNK_BYTES));
        /* Whole groups of lanes, unless many right-hand sides make one group too large to hold. */
        sizing->cpu_chunk =
            mgs_min(mgs_round_up(systems, kernel->granule), systems_in(config, 8 * CPU_CHUNK_BYTES));
    }

    int64_t threads = options->threads;
    if (threads == MGS_UNSET) {
        int64_t bytes_each =
            mgs_engine_layout(&config->problem, sizing->cpu_chunk).end + kernel->workspace_bytes;
        threads = sizing->gpu_ratio < 1 ? mgs_min(config->cores, CPU_MEMORY_BYTES / bytes_each)
                                        : mgs_min(config->cores, MOST_FILLING_THREADS);
    }
    sizing->threads = (int)mgs_max(threads, 1);
}

/* The part of the last cache that these cores can count on. */
static int64_t cache_bytes(const mgs_engine_config *config) {
    return sysconf(_SC_LEVEL3_CACHE_SIZE) * config->cores / sysconf(_SC_NPROCESSORS_ONLN);
}

static int64_t default_gpu_chunk(const mgs_engine_config *config) {
    const int64_t largest = systems_in(config, LARGEST_GPU_CHUNK_BYTES);
    if (config->generated) /* only the output crosses the bus */
        return mgs_clamp(GPU_CHUNK_BYTES / mgs_problem_output_bytes(&config->problem), 1, largest);
    /* Ranks that share a GPU each fill their slots with fewer threads, and so start and end sooner with less.
     * The library only guesses how many there are. */
    const int64_t parts = config->placement ? mgs_clamp(config->gpu_sharers, 1, MOST_CHUNK_PARTS) : 1;
    const int64_t usual =
        DEFAULT_SLOTS * CACHED_CHUNK_BYTES <= cache_bytes(config) ? CACHED_CHUNK_BYTES : GPU_CHUNK_BYTES;
    /* A large system occupies one multiprocessor, so a chunk needs enough of them to fill half the card. */
    return mgs_min(mgs_max(systems_in(config, mgs_min(usual, GPU_CHUNK_BYTES / parts)),
                           config->device->info.limits.multiprocessors / 2),
                   largest);
}

static int64_t device_bytes(const mgs_engine_config *config, const mgs_sizing *sizing) {
    return sizing->slots * mgs_engine_layout(&config->problem, sizing->gpu_chunk).end +
           sizing->solve_streams *
               mgs_round_up(mgs_solver_scratch_bytes(config->solver, sizing->gpu_chunk), ALIGNMENT);
}

/* Gives up what costs the least speed first. False when nothing is left to give up. */
static bool shrink(mgs_sizing *sizing) {
    if (sizing->slots > DEFAULT_SLOTS || (sizing->gpu_chunk == 1 && sizing->slots > 1))
        sizing->slots--;
    else if (sizing->gpu_chunk > 1)
        sizing->gpu_chunk = sizing->gpu_chunk * 3 / 4;
    else
        return false;
    sizing->solve_streams = (int)mgs_min(sizing->solve_streams, sizing->slots);
    return true;
}

static mgs_code fit_device_memory(const mgs_engine_config *config, mgs_sizing *sizing, mgs_error *error) {
    int64_t free_bytes = 0;
    MGS_TRY(config->device->ops->free_memory(config->device, &free_bytes, error));
    const int64_t fair_share = free_bytes / 8 * 7 / mgs_max(config->gpu_sharers, 1),
                  cap = config->options.device_memory;
    const bool capped = cap != MGS_UNSET && cap <= fair_share;
    const int64_t allowed = capped ? cap : fair_share;
    while ((sizing->device_bytes = device_bytes(config, sizing)) > allowed)
        if (!shrink(sizing))
            return mgs_error_set(
                error, capped ? MGS_INVALID : MGS_FAILED,
                "one system needs %" PRId64 " bytes on the GPU, but %s %" PRId64 "; %s", sizing->device_bytes,
                capped ? "device_memory allows" : "this rank's share of its free memory is", allowed,
                capped ? "raise device_memory" : "use backend \"cpu\" or fewer right-hand sides");
    return MGS_OK;
}

static mgs_code size_gpu(const mgs_engine_config *config, mgs_sizing *sizing, mgs_error *error) {
    const mgs_execution_options *options = &config->options;
    sizing->gpu_chunk =
        options->chunk == MGS_UNSET ? default_gpu_chunk(config) : systems_in(config, options->chunk);

    int64_t streams =
        options->streams == MGS_UNSET ? DEFAULT_STREAMS : mgs_min(options->streams, MGS_MAX_STREAMS);
    if (options->stream_mode == MGS_STREAMS_DEDICATED) {
        streams = 1;
        if (options->streams > 1)
            mgs_log_note(config->log,
                         "stream_mode \"dedicated\" solves on one stream, whatever streams says");
    }
    sizing->fill_piece = systems_in(config, FILL_PIECE_BYTES);
    sizing->drain_piece = mgs_max(DRAIN_PIECE_BYTES / mgs_problem_output_bytes(&config->problem), 1);
    int64_t slots = mgs_max(DEFAULT_SLOTS, streams + 2);
    slots = mgs_min(slots, RING_BYTES / mgs_engine_layout(&config->problem, sizing->gpu_chunk).end);
    slots = mgs_max(mgs_min(slots, 2 * mgs_divide_up(config->systems, sizing->gpu_chunk)),
                    FEWEST_OVERLAPPING_SLOTS);
    sizing->slots = (int)mgs_clamp(config->systems, 1, slots);
    sizing->solve_streams = (int)mgs_min(streams, sizing->slots);
    MGS_TRY(fit_device_memory(config, sizing, error));
    const int64_t chunk_bytes = sizing->gpu_chunk * mgs_problem_input_bytes(&config->problem);
    sizing->slots_fit_cache =
        chunk_bytes <= CACHED_CHUNK_BYTES && sizing->slots * chunk_bytes <= cache_bytes(config);
    return MGS_OK;
}

mgs_code mgs_engine_check_memory(const mgs_problem *problem, mgs_error *error) {
    const int64_t needed = mgs_engine_layout(problem, 1).end,
                  present = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    if (needed > present)
        return mgs_error_set(error, MGS_INVALID,
                             "one system needs %" PRId64 " bytes, and this host has %" PRId64
                             "; split its right-hand sides over several jobs",
                             needed, present);
    return MGS_OK;
}

mgs_code mgs_engine_choose_sizing(const mgs_engine_config *config, const mgs_cpu_kernel *kernel,
                                  mgs_sizing *sizing, mgs_error *error) {
    *sizing = (mgs_sizing){.gpu_ratio = gpu_ratio(config)};
    size_cpu(config, kernel, sizing);
    return sizing->gpu_ratio == 0 ? MGS_OK : size_gpu(config, sizing, error);
}
