/* Everything that the banner, the summary and the report tell of a job. Rank 0 holds it. */
#ifndef MGS_JOB_OUTCOME_H
#define MGS_JOB_OUTCOME_H

#include "job/backend.h"
#include "mpi/distribute/distribute.h"

/* The engine's stages, then those of a rank's main thread. */
enum { MGS_STAGE_SCATTER = MGS_STAGES, MGS_STAGE_GATHER, MGS_STAGE_FLUSH, MGS_RANK_STAGES };

const char *mgs_rank_stage_name(int stage);

/* Plain data, which each rank sends to rank 0. */
typedef struct mgs_rank_record {
    char host[MGS_HOST_BYTES];
    char cpus[256];
    int numa_node, cores;
    bool has_gpu;
    mgs_gpu_info gpu;
    int gpu_sharers;
    int lends_to; /* the rank that works with its cores while it rests, or -1 */

    mgs_sizing sizing; /* zero until there is an engine */
    char cpu_kernel[48], gpu_kernel[MGS_VARIANT_NAME_BYTES];

    bool reads, writes; /* the files, itself */

    /* Of the batch whose files the rank holds. That is rank 0's alone, unless the distribution is local. */
    int64_t batch, resumed, skipped; /* as in the outcome */
    mgs_status_counts status_counts;

    int64_t cpu_systems, gpu_systems, messages;
    double solving_seconds;                /* until it had ended its last range */
    double stage_seconds[MGS_RANK_STAGES]; /* for the workers' stages, the mean over the workers */
    double gpu_joules;                     /* of the whole card, from its lowest rank alone */
} mgs_rank_record;

/* The part of a record that a placement settles. `gpu` may be null. */
mgs_rank_record mgs_record_of_place(const char *host, const mgs_placement *placement,
                                    const mgs_gpu_info *gpu);

/* Adds what the engine is made of and what it has done. */
void mgs_record_add_backend(mgs_rank_record *record, const mgs_rank_backend *backend);

/* Systems a second while the rank had any. */
static inline double mgs_record_rate(const mgs_rank_record *record) {
    return record->solving_seconds > 0
               ? (double)(record->cpu_systems + record->gpu_systems) / record->solving_seconds
               : 0;
}

/* "cpu", "cuda" or "hybrid". */
const char *mgs_record_backend(const mgs_rank_record *record);

/* The GPU's kernel if the rank uses one, and the CPU's otherwise. */
static inline const char *mgs_record_kernel(const mgs_rank_record *record) {
    return record->has_gpu ? record->gpu_kernel : record->cpu_kernel;
}

/* The times of the passes that solved the whole batch. */
typedef struct mgs_passes {
    int64_t count;
    double fastest, slowest, total;
} mgs_passes;

void mgs_passes_add(mgs_passes *passes, double seconds);

/* Times, rates and records are those of the last pass. */
typedef struct mgs_outcome {
    const mgs_config *config;
    mgs_shape shape;
    int ranks, nodes;
    mgs_rank_record *records;

    mgs_status_counts status_counts;
    int64_t resumed; /* systems taken from a checkpoint */
    int64_t skipped; /* those of them that the pass left out */
    mgs_passes passes;
    double setup_seconds; /* before the first read */
    double seconds;       /* from the first read until the output is on the disk */
} mgs_outcome;

/* Adds up the records' batches. The ranks' own are numbered one after another. A rank that rests is given the
 * backend and kernel of the one that works for it. */
void mgs_outcome_add_up(mgs_outcome *outcome);

/* "direct", "scatter" or "local". */
const char *mgs_outcome_distribution(const mgs_outcome *outcome);

typedef struct mgs_rates {
    double systems, flops, input_bytes; /* each a second */
} mgs_rates;

mgs_rates mgs_outcome_rates(const mgs_outcome *outcome);

typedef struct mgs_energy {
    double joules, systems_per_joule;
} mgs_energy;

/* Of the whole card that a rank uses. NaN if it has none, or it could not be read. */
double mgs_outcome_gpu_joules(const mgs_outcome *outcome, int rank);

/* Of the GPUs, each counted once. NaN unless the job has some and all of them could be read. */
mgs_energy mgs_outcome_energy(const mgs_outcome *outcome);

/* The stage that kept any one rank busiest. */
typedef struct mgs_bottleneck {
    int rank, stage;
    double seconds;
} mgs_bottleneck;

mgs_bottleneck mgs_outcome_bottleneck(const mgs_outcome *outcome);

#endif
