/* A job's options as one rank sees them, and the layers that set them. Nothing here keeps state, blocks or
 * depends on the locale. */
#ifndef MGS_CONFIG_CONFIG_H
#define MGS_CONFIG_CONFIG_H

#include "base/file.h"
#include "kernels/batch.h"

typedef enum mgs_batch_axis { MGS_AXIS_FIRST, MGS_AXIS_LAST, MGS_AXIS_AUTO } mgs_batch_axis;
typedef enum mgs_hdf5_order { MGS_HDF5_ORDER_C, MGS_HDF5_ORDER_FORTRAN } mgs_hdf5_order;
typedef enum mgs_verify { MGS_VERIFY_ALL, MGS_VERIFY_SAMPLE, MGS_VERIFY_NONE } mgs_verify;
typedef enum mgs_backend {
    MGS_BACKEND_AUTO,
    MGS_BACKEND_CUDA,
    MGS_BACKEND_CPU,
    MGS_BACKEND_HYBRID
} mgs_backend;
typedef enum mgs_stream_mode {
    MGS_STREAMS_ROUND_ROBIN,
    MGS_STREAMS_DEDICATED,
    MGS_STREAMS_DEDICATED_MULTI
} mgs_stream_mode;
typedef enum mgs_distribution {
    MGS_DISTRIBUTION_AUTO,
    MGS_DISTRIBUTION_SCATTER,
    MGS_DISTRIBUTION_DIRECT,
    MGS_DISTRIBUTION_LOCAL
} mgs_distribution;
typedef enum mgs_schedule { MGS_SCHEDULE_DYNAMIC, MGS_SCHEDULE_STATIC } mgs_schedule;
typedef enum mgs_memory_policy { MGS_MEMORY_LOCAL, MGS_MEMORY_INTERLEAVE, MGS_MEMORY_NONE } mgs_memory_policy;
typedef enum mgs_tune_mode { MGS_TUNE_AUTO, MGS_TUNE_OFF, MGS_TUNE_FORCE } mgs_tune_mode;

enum {
    MGS_UNSET = -1, /* an integer that was not given, or is left to choose itself ("auto") */
    MGS_LIST_BYTES = 1024,
    MGS_MAX_CPUS = 2048,
    MGS_CONFIG_VERSION = 1 /* of the configuration file's format */
};

#define MGS_RANK_MARK "{rank}" /* in a path, under distribution "local" */

/* The keys that describe the job. They take no selector, and rank 0's values hold for all ranks. */
typedef struct mgs_job_options {
    mgs_operation operation;
    mgs_triangle triangle;
    double damp;
    char matrices[MGS_PATH_BYTES], rhs[MGS_PATH_BYTES]; /* all paths: empty if not given */
    char solution[MGS_PATH_BYTES], status[MGS_PATH_BYTES], report[MGS_PATH_BYTES], trace[MGS_PATH_BYTES];
    mgs_batch_axis batch_axis;
    mgs_hdf5_order hdf5_order;

    int64_t n, m, batch; /* may be MGS_UNSET */
    int64_t nrhs;
    mgs_dtype dtype;
    mgs_generator_kind generator;
    double cond;
    int64_t seed;

    mgs_verify verify;
    double tolerance;
    int64_t refine; /* passes */
    bool allow_flagged;

    mgs_distribution distribution;
    mgs_schedule schedule;
    int64_t ranks, ranks_per_leader; /* may be MGS_UNSET */

    int64_t verbose;
    bool warmup, duration_helper, resume;
    int64_t repeat;
    double checkpoint_interval; /* seconds */
    int64_t config_version;
} mgs_job_options;

typedef struct mgs_execution_options {
    mgs_backend backend;
    double gpu_ratio;                               /* may be MGS_UNSET */
    int64_t threads, streams, chunk, device_memory; /* may be MGS_UNSET */
    mgs_stream_mode stream_mode;
    double weight;
    double max_gpu_temperature; /* degrees Celsius; 0 for no limit */
    mgs_tune_mode tune;
    char cache_dir[MGS_PATH_BYTES];
} mgs_execution_options;

typedef struct mgs_placement_options {
    char devices[MGS_LIST_BYTES], cores[MGS_LIST_BYTES],
        exclude_cores[MGS_LIST_BYTES]; /* empty if not given */
    bool bind;
    int64_t feeder_core, mpi_core, numa_node; /* may be MGS_UNSET */
    mgs_memory_policy memory_policy;
} mgs_placement_options;

/* Plain data: it may be copied, and sent between ranks. */
typedef struct mgs_config {
    mgs_job_options job;
    mgs_execution_options execution;
    mgs_placement_options placement;
} mgs_config;

/* What selectors are matched against. */
typedef struct mgs_identity {
    int rank, local_rank;
    const char *host;
} mgs_identity;

void mgs_config_defaults(mgs_config *config);

/* Sets one key from text, as the environment and the command line give it. */
mgs_code mgs_config_set(mgs_config *config, const char *key, const char *value, mgs_error *error);

/* Applies a configuration file's content. Every line is checked, so all ranks meet the same error. `name` is
 * for messages. */
mgs_code mgs_config_apply_file(mgs_config *config, const char *name, const mgs_bytes *content,
                               const mgs_identity *identity, mgs_error *error);

/* Applies the MGSOLVE_KEY variables that are set and not empty. */
mgs_code mgs_config_apply_environment(mgs_config *config, mgs_error *error);

/* The first key that describes the job and has another value in `other`, or null. */
const char *mgs_config_differing_job_key(const mgs_config *one, const mgs_config *other);

/* Input files bring their own type and sizes, in place of these. */
mgs_problem mgs_job_problem(const mgs_job_options *job);

/* Refuses a shape that least squares does not take. */
mgs_code mgs_check_tall_shape(int64_t m, int64_t n, bool is_damped, mgs_error *error);

typedef enum mgs_purpose { MGS_PURPOSE_SOLVE, MGS_PURPOSE_GENERATE } mgs_purpose;

/* The rules across keys, once all layers are applied. A solve that passes has generated input exactly when
 * `matrices` is empty. */
mgs_code mgs_config_check(const mgs_config *config, mgs_purpose purpose, mgs_error *error);

#endif
