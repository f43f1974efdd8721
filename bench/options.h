/* The command line of mgsolve-bench. */
#ifndef MGS_BENCH_OPTIONS_H
#define MGS_BENCH_OPTIONS_H

#include "config/config.h"
#include "kernels/cpu/cpu.h"
#include "tune/sweep.h"

#include <stdio.h>

typedef enum mgs_bench_kernels { MGS_KERNELS_CHOSEN, MGS_KERNELS_GENERAL, MGS_KERNELS_ALL } mgs_bench_kernels;

/* Numbers that are left to the level are MGS_UNSET, and paths that are not given are empty. */
typedef struct mgs_bench_options {
    mgs_sweep n, m, nrhs, dtypes, layouts, operations;
    mgs_sweep batches;          /* 0 stands for the level's own choice */
    mgs_sweep levels, backends; /* empty for whatever this machine can run */
    mgs_sweep peers;            /* rows of mgs_peers */
    mgs_sweep memories;         /* empty for both */
    mgs_sweep stream_modes;     /* empty for the engine's default */
    mgs_verify verify;
    int64_t chunk_kib;
    mgs_tune_mode tune;
    mgs_bench_kernels kernels;
    mgs_isa isa;
    int64_t threads, device, verbose;
    int64_t megabytes; /* of input in a row */
    double seconds;    /* of timing for each figure */
    char csv[MGS_PATH_BYTES], cache_dir[MGS_PATH_BYTES], folder[MGS_PATH_BYTES];
    bool shifted, mixed, help;
} mgs_bench_options;

/* The words of the options, which a null ends. */
extern const char *const mgs_bench_level_names[], *const mgs_bench_backend_names[],
                                                      *const mgs_bench_layout_names[],
                                                          *const mgs_bench_operation_names[],
                                                              *const mgs_bench_memory_names[],
                                                                  *const mgs_bench_stream_mode_names[];

/* The flags that are keys of mgsolve, with the defaults of its other keys. */
mgs_execution_options mgs_bench_execution(const mgs_bench_options *options);

/* An empty list takes everything. */
bool mgs_bench_takes(const mgs_sweep *list, int value);

mgs_code mgs_bench_options_parse(int argc, char **argv, mgs_bench_options *options, mgs_error *error);
void mgs_bench_options_help(FILE *stream);

#endif
