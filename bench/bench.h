/* What the levels and peers of mgsolve-bench share. One thread drives all of it. */
#ifndef MGS_BENCH_BENCH_H
#define MGS_BENCH_BENCH_H

#include "base/log.h"
#include "bench/options.h"
#include "device/device.h"

/* In the order of their names in options.c. */
typedef enum mgs_bench_start { MGS_START_DEVICE, MGS_START_HOST, MGS_START_FILE } mgs_bench_start;
typedef enum mgs_bench_backend {
    MGS_BENCH_CUDA,
    MGS_BENCH_CPU,
    MGS_BENCH_HYBRID,
    MGS_BENCH_AUTO,
    MGS_BENCH_EACH /* for a level whose rows name their own */
} mgs_bench_backend;
typedef enum mgs_bench_memory { MGS_BENCH_PINNED, MGS_BENCH_ORDINARY, MGS_BENCH_MEMORIES } mgs_bench_memory;

enum { MGS_MAX_PEERS = 16, MGS_BENCH_TOLERANCE = 16 };

typedef struct mgs_bench_case {
    mgs_problem problem;
    int64_t count;
    const mgs_sweep *mixed_sizes; /* unless null, the systems are shared evenly among these */
} mgs_bench_case;

/* The problem for one of the mixed sizes, counted from 0. Any other case has only its own. */
mgs_problem mgs_bench_problem(const mgs_bench_case *which, int size);

/* One solver's result on one case. */
typedef struct mgs_measurement {
    double seconds;  /* for the whole batch; 0 if the solver has nothing for this case */
    double residual; /* the largest scaled residual; NaN if the operation has none */
} mgs_measurement;

typedef struct mgs_level mgs_level;

/* One level at work. */
typedef struct mgs_bench {
    const mgs_bench_options *options;
    const mgs_log *log;
    const mgs_level *level;
    double seconds; /* to spend on each figure */

    /* Set by the level's `open`. */
    void *state; /* which the level shares with its peers */
    char hardware[160];
    /* As measured just now, or 0. It counts A and b and, at level device, x and status too. */
    double floor_bytes_per_second;
} mgs_bench;

/* A row is ok unless `failure` says otherwise. */
typedef struct mgs_bench_result {
    mgs_bench_backend backend; /* if the level's is MGS_BENCH_EACH */
    char kernel[MGS_VARIANT_NAME_BYTES];
    mgs_measurement measurement;
    char failure[1024];
} mgs_bench_result;

enum { MGS_MAX_RESULTS = MGS_MAX_VARIANTS + 1 };

/* Where the data starts and who solves it. */
struct mgs_level {
    mgs_bench_start start;
    mgs_bench_backend backend;
    int64_t default_bytes;
    double default_seconds;

    /* Prepares for all the cases. MGS_INVALID says that this machine cannot run the level. */
    mgs_code (*open)(mgs_bench *bench, const mgs_bench_case *cases, int64_t count, mgs_error *error);
    /* Adds a result for each kernel that it tries; they start zeroed. An error is one more failed row. */
    mgs_code (*measure)(mgs_bench *bench, const mgs_bench_case *which, mgs_bench_result *results, int *count,
                        mgs_error *error);
    /* Called after every `open`, failed or not. */
    void (*close)(mgs_bench *bench);
};

/* Times another library on fresh data, in the state of one level. Wrong answers are an error. */
typedef mgs_code mgs_peer_measure(mgs_bench *bench, const mgs_bench_case *which, const void *detail,
                                  mgs_measurement *measurement, mgs_error *error);

typedef struct mgs_peer {
    const char *name;
    const mgs_level *level; /* null for both that start on the device */
    mgs_peer_measure *measure;
    const void *detail;
    unsigned operations; /* bit i: it does mgs_operation i; 0 for the solve alone */
} mgs_peer;

extern const mgs_level mgs_level_gpu, mgs_level_cpu, mgs_level_host, mgs_level_file;

/* The `measure` of a peer: one whose detail is an mgs_gpu_peer, or an mgs_host_peer, or the plain program
 * that copies everything up, calls cuBLAS and copies x down, whose detail points to an mgs_bench_memory. */
mgs_peer_measure mgs_gpu_measure_peer, mgs_cpu_measure_peer, mgs_copy_measure_peer;
mgs_peer_measure mgs_plain_measure_peer;

/* At level device. Unless `together`, each size is a packed batch of its own. */
mgs_code mgs_bench_measure_mixed(const mgs_bench *bench, const mgs_bench_case *which, bool together,
                                 mgs_bench_result *result, mgs_error *error);

/* In tables.c. A null level and a peer with no name end them. */
extern const mgs_level *const mgs_levels[];
extern const mgs_peer mgs_peers[];

/* The whole program. Returns its exit status. */
int mgs_bench_run(int argc, char **argv);

/* Turns a problem into the one whose residual judges its results. False if there is none. */
bool mgs_bench_checked_problem(mgs_problem *problem);

/* Fails unless the statuses, after a check, are as they should be for generated systems. */
mgs_code mgs_bench_judge_statuses(const mgs_problem *problem, const int32_t *status, int64_t count,
                                  mgs_error *error);

/* Calls `run`, which times itself, at least three times and for about the bench's seconds. The median leaves
 * out a slow first run, so none is spent on warming up. */
mgs_code mgs_bench_median(const mgs_bench *bench,
                          mgs_code (*run)(void *context, double *seconds, mgs_error *error), void *context,
                          double *seconds, mgs_error *error);

/* Marks a row as failed; the first reason stays. */
void mgs_bench_fail(mgs_bench_result *result, const mgs_error *error);

#endif
