/* What an engine is asked to be, and the sizes worked out from that. */
#ifndef MGS_ENGINE_CONFIG_H
#define MGS_ENGINE_CONFIG_H

#include "base/log.h"
#include "config/config.h"
#include "device/solver.h"
#include "kernels/cpu/cpu.h"
#include "topo/topo.h"

/* A rough figure, for deciding what pays before anything has been measured. */
#define MGS_BUS_BYTES_PER_SECOND 50e9

enum { MGS_SAMPLE_PERIOD = 61, MGS_MAX_STREAMS = 32, MGS_MAX_SLOTS = MGS_MAX_STREAMS + 2 };

/* Everything it points to must outlive the engine. */
typedef struct mgs_engine_config {
    mgs_problem problem;
    mgs_verify verify;
    double tolerance;
    mgs_execution_options options;
    int64_t systems; /* the most it is likely to be given, so that a small job gets small buffers */
    bool generated;  /* every source will be a generator, so no input crosses the bus */
    int cores;       /* the default number of threads */

    mgs_device *device; /* null for the CPU alone; otherwise options.backend is not "cpu" */
    const mgs_solver *solver;
    /* Unless null, the feeder calls it before each chunk, and it may switch the solver's kernel. */
    mgs_code (*before_chunk)(void *context, mgs_error *error);
    void *before_chunk_context;
    int gpu_sharers; /* engines that use the same GPU; 0 counts as 1 */

    const mgs_topology *topology; /* null to leave threads unbound */
    const mgs_placement *placement;
    const mgs_log *log;
    bool keep_spans;
} mgs_engine_config;

/* Plain data. Chunks are counted in systems. */
typedef struct mgs_sizing {
    int threads;
    double gpu_ratio; /* 0 for the CPU alone, 1 for the GPU alone, negative to adapt */
    int64_t cpu_chunk;

    int64_t gpu_chunk;
    int64_t fill_piece, drain_piece; /* what one worker moves into or out of a slot at a time */
    int slots;
    bool slots_fit_cache; /* the GPU then reads its input from there, and memory is spared two of three
                             crossings */
    int solve_streams;
    int64_t device_bytes;
} mgs_sizing;

/* Refuses a system that is larger than the host's memory. */
mgs_code mgs_engine_check_memory(const mgs_problem *problem, mgs_error *error);

mgs_code mgs_engine_choose_sizing(const mgs_engine_config *config, const mgs_cpu_kernel *kernel,
                                  mgs_sizing *sizing, mgs_error *error);

/* An operation without a residual is never checked, whatever `verify` says. */
bool mgs_engine_verifies(const mgs_engine_config *config);

/* The check for a chunk that begins with system `first`. False if there is none. */
bool mgs_engine_check(const mgs_engine_config *config, int64_t first, mgs_check *check);

/* A rough figure for one system on one core, good until something has been measured. */
double mgs_engine_cpu_seconds(const mgs_problem *problem);

/* Where the arrays of `count` systems lie in one buffer. A is at 0, and the input and the output are each one
 * run of bytes, so that each crosses the bus in one copy. */
typedef struct mgs_chunk_layout {
    int64_t start[MGS_ROLES];
    int64_t worst;   /* where the output begins: the worst residual, and then the status */
    int64_t results; /* the other outputs */
    int64_t end;
} mgs_chunk_layout;

mgs_chunk_layout mgs_engine_layout(const mgs_problem *problem, int64_t count);

/* The systems that lie so in `memory`. */
mgs_batch mgs_engine_batch(const mgs_problem *problem, int64_t count, char *memory);

#endif
