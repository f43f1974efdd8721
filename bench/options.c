#include "bench/options.h"

#include "bench/bench.h"
#include "config/option_row.h"

#include <string.h>

const char *const mgs_bench_level_names[] = {"device", "host", "file", NULL};
const char *const mgs_bench_backend_names[] = {"cuda", "cpu", "hybrid", "auto", NULL};
const char *const mgs_bench_memory_names[] = {"pinned", "ordinary", NULL};
const char *const mgs_bench_stream_mode_names[] = {"round_robin", "dedicated", "dedicated_multi", NULL};
const char *const mgs_bench_layout_names[] = {"row", "column", NULL};
const char *const mgs_bench_operation_names[] = {MGS_ALL_OPERATIONS(MGS_OPERATION_WORD) NULL};
static const char *const dtype_names[] = {"float32", "float64", "complex64", "complex128", NULL};

enum { BEST_ISA = MGS_ISA_AVX512 + 1 }; /* the word after those of mgs_isa */

static mgs_code read_list(const mgs_option *option, const char *text, void *list, mgs_error *error) {
    char flag[32];
    snprintf(flag, sizeof flag, "--%s", option->key);
    return option->choices
               ? mgs_sweep_words(flag, text, option->choices, list, error)
               : mgs_sweep_numbers(flag, text, (int64_t)option->low, (int64_t)option->high, list, error);
}

static mgs_code read_nrhs(const mgs_option *option, const char *text, void *list, mgs_error *error) {
    (void)option;
    return mgs_sweep_nrhs("--nrhs", text, list, error);
}

static mgs_code read_peers(const mgs_option *option, const char *text, void *list, mgs_error *error) {
    const char *names[MGS_MAX_PEERS + 2] = {NULL};
    int count = 0;
    for (; mgs_peers[count].name; count++)
        names[count] = mgs_peers[count].name;
    names[count] = "none"; /* the table's last row, which has no level */
    return read_list(&(mgs_option){.key = option->key, .choices = names}, text, list, error);
}

#define KEY(name, member) .key = (name), FIELD(mgs_bench_options, member)
#define SWEEP(reader) .type = MGS_OPTION_SWEEP, .read_sweep = (reader)
#define NUMBERS(from, to) SWEEP(read_list), .low = (from), .high = (to)
#define LIST_OF(words) SWEEP(read_list), .choices = (words)

static const mgs_option table[] = {
    {KEY("n", n), NUMBERS(1, MGS_MAX_N),
     ABOUT("Cases", "2,4,8,12,16,24,32,33,48,54,64,128,256", "Matrix sizes")},
    {KEY("m", m), NUMBERS(1, MGS_MAX_M),
     ABOUT("Cases", "", "Rows of least-squares problems; by default 4 n")},
    {KEY("batch", batches), NUMBERS(1, 0x1p40),
     ABOUT("Cases", "", "Systems in a batch; by default as many as --megabytes holds")},
    {KEY("megabytes", megabytes), NUMBER(INTEGER, 1, 1 << 20),
     ABOUT("Cases", "auto",
           "MiB of input in a row; auto is 1024 on the GPU, 128 on the CPU and 256 at the other levels")},
    {KEY("nrhs", nrhs), SWEEP(read_nrhs), ABOUT("Cases", "1", "Right-hand sides; n for as many as rows")},
    {KEY("dtype", dtypes), LIST_OF(dtype_names),
     ABOUT("Cases", "float32,float64", "Also complex64 and complex128")},
    {KEY("layout", layouts), LIST_OF(mgs_bench_layout_names),
     ABOUT("Cases", "row", "Row or column, for mgsolve; peers get their own")},
    {KEY("operation", operations), LIST_OF(mgs_bench_operation_names),
     ABOUT("Cases", "solve", "What to time; not all have a peer")},
    {KEY("shifted", shifted), PLAIN(BOOLEAN),
     ABOUT("Cases", "false", "Work on I - gamma A, at level device")},
    {KEY("mixed", mixed), PLAIN(BOOLEAN),
     ABOUT("Cases", "false", "Shuffle the sizes of --n together in one batch, at level device")},

    {KEY("level", levels), LIST_OF(mgs_bench_level_names),
     ABOUT("Solvers", "", "Where the data starts: device, host or file; by default all that can run here")},
    {KEY("backend", backends), LIST_OF(mgs_bench_backend_names),
     ABOUT("Solvers", "", "Among cuda, cpu, hybrid and auto; by default all that can run here")},
    {KEY("peers", peers), SWEEP(read_peers), ABOUT("Solvers", "all", "Other libraries to time, or none")},
    {KEY("device", device), NUMBER(INTEGER, 0, MGS_MAX_GPUS - 1), ABOUT("Solvers", "0", "Which GPU")},
    {KEY("kernels", kernels), CHOICE("chosen", "general", "all"),
     ABOUT("Solvers", "chosen", "The GPU kernel that --tune chooses, the general one, or a row for each")},
    {KEY("tune", tune), CHOICE("auto", "off", "force"), ABOUT("Solvers", "off", "As in mgsolve")},
    {KEY("cache_dir", cache_dir), PLAIN(PATH),
     ABOUT("Solvers", "", "The kernel cache; by default that of mgsolve")},
    {KEY("threads", threads), NUMBER(INTEGER, 1, MGS_MAX_CPUS),
     ABOUT("Solvers", "auto", "CPU threads, for peers too; auto is 1 at level device, and else all")},
    {KEY("isa", isa), CHOICE("portable", "avx2", "avx512", "auto"),
     ABOUT("Solvers", "auto", "Instruction set of the CPU kernels; auto is the best here")},

    {KEY("memory", memories), LIST_OF(mgs_bench_memory_names),
     ABOUT("Levels host and file", "", "Pinned or ordinary host memory; by default both")},
    {KEY("stream_mode", stream_modes), LIST_OF(mgs_bench_stream_mode_names),
     ABOUT("Levels host and file", "", "As in mgsolve")},
    {KEY("verify", verify), CHOICE("all", "sample", "none"),
     ABOUT("Levels host and file", "all", "The check that is timed")},
    {KEY("chunk", chunk_kib), NUMBER(INTEGER, 1, 1 << 20),
     ABOUT("Levels host and file", "auto", "KiB of input in a chunk")},
    {KEY("folder", folder), PLAIN(PATH),
     ABOUT("Levels host and file", "/tmp", "Where level file keeps its files")},

    {KEY("seconds", seconds), NUMBER(REAL, 0, 3600),
     ABOUT("Running", "auto",
           "Time for each figure; auto is 0.02 on the GPU, 0.2 on the CPU and 0.1 at the other levels")},
    {KEY("csv", csv), PLAIN(PATH), ABOUT("Running", "", "The file to save the rows to, for bench/plot.py")},
    {KEY("verbose", verbose), NUMBER(INTEGER, 0, MGS_LOG_CHUNKS),
     ABOUT("Running", "1", "3 shows the tuner's timings")},
    {KEY("help", help), PLAIN(BOOLEAN), .flag = 'h', ABOUT("Running", "false", "Show this text")}};

void mgs_bench_options_help(FILE *stream) {
    fputs("Usage: mgsolve-bench [OPTION]...\n"
          "Tests and times the solver beside its peers, for every combination of the lists.\n"
          "A list is written 4,8,54 or 1:32 or 8:64:8; a list of words may be \"all\".\n",
          stream);
    mgs_options_write_help(table, MGS_COUNT(table), stream);
    fputs("\nPeers in this build:", stream);
    for (int i = 0; mgs_peers[i].name; i++)
        fprintf(stream, " %s", mgs_peers[i].name);
    fputs("\nExit status: 0 if every row is ok, 2 for bad options, 3 if a row failed.\n", stream);
}

mgs_execution_options mgs_bench_execution(const mgs_bench_options *options) {
    mgs_config config;
    mgs_config_defaults(&config);
    config.execution.threads = options->threads;
    config.execution.chunk = options->chunk_kib > 0 ? options->chunk_kib * MGS_KIB : MGS_UNSET;
    config.execution.tune = options->tune;
    memcpy(config.execution.cache_dir, options->cache_dir, sizeof options->cache_dir);
    return config.execution;
}

bool mgs_bench_takes(const mgs_sweep *list, int value) {
    for (int i = 0; i < list->count; i++)
        if (list->value[i] == value)
            return true;
    return list->count == 0;
}

mgs_code mgs_bench_options_parse(int argc, char **argv, mgs_bench_options *options, mgs_error *error) {
    *options = (mgs_bench_options){.batches = {.count = 1}, .m = {.count = 1}};
    MGS_TRY(mgs_options_parse(table, MGS_COUNT(table), argc - 1, argv + 1, options, error));
    if ((int)options->isa == BEST_ISA)
        options->isa = mgs_cpu_best_isa();
    if (!mgs_cpu_supports(options->isa))
        return mgs_error_set(error, MGS_INVALID, "--isa: this CPU does not have %s",
                             mgs_cpu_isa_name(options->isa));
    return MGS_OK;
}
