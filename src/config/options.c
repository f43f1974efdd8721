#include "config/options.h"

#include "config/arguments.h"
#include "config/option_row.h"
#include "config/spelling.h"

#include <math.h>
#include <string.h>

/* A key has the name of its field. Those in `job` take no selector. */
// NOLINTBEGIN(bugprone-macro-parentheses): a member's name takes none
#define KEY(part, name) .key = #name, FIELD(mgs_config, part.name)
// NOLINTEND(bugprone-macro-parentheses)

static const char *const operations[] = {MGS_FILE_OPERATIONS(MGS_OPERATION_WORD) NULL};

const mgs_option mgs_option_table[] = {
    {KEY(job, config_version), NUMBER(INTEGER, 1, MGS_CONFIG_VERSION),
     ABOUT("Job", "1", "The version of the format that a configuration file is written in")},
    {KEY(job, operation), WORDS(operations),
     ABOUT("Job", "solve", "What to compute; only the solves take rhs")},
    {KEY(job, triangle), CHOICE("lower", "upper"),
     ABOUT("Job", "lower", "The half of each matrix that cholesky_solve reads")},
    {KEY(job, damp), NUMBER(REAL, 0, INFINITY),
     ABOUT("Job", "0",
           "least_squares minimises the squared residual plus damp squared times the squared norm of x")},
    {KEY(job, matrices), PLAIN(PATH), .flag = 'A',
     ABOUT("Job", "",
           "The matrices, (..., n, n) or (..., m, n): a .npy file, or FILE:NAME in HDF5, .mat or .npz")},
    {KEY(job, rhs), PLAIN(PATH), .flag = 'b',
     ABOUT("Job", "", "The right-hand sides, likewise: (..., n), (..., n, nrhs) or (n,)")},
    {KEY(job, solution), PLAIN(PATH), .flag = 'o',
     ABOUT("Job", "", "The .npy file or FILE.h5:NAME to write x to")},
    {KEY(job, status), PLAIN(PATH),
     ABOUT("Job", "", "The .npy file or FILE.h5:NAME to write each system's status to")},
    {KEY(job, report), PLAIN(PATH),
     ABOUT("Job", "", "The JSON file to write counts, rates and placement to")},
    {KEY(job, batch_axis), CHOICE("first", "last", "auto"),
     ABOUT("Job", "auto",
           "Which axis counts the systems; last is (n, n, batch), and auto means last for .mat files and "
           "hdf5_order fortran")},
    {KEY(job, hdf5_order), CHOICE("c", "fortran"),
     ABOUT("Job", "c",
           "Whose order an HDF5 array's axes have: that of C and h5py, or of Fortran, MATLAB and Julia")},

    {KEY(job, n), NUMBER(INTEGER, 1, MGS_MAX_N),
     ABOUT("Generated input", "auto", "Unknowns of each system; auto leaves it to the input files")},
    {KEY(job, m), NUMBER(INTEGER, 1, MGS_MAX_M),
     ABOUT("Generated input", "auto", "Rows of each least-squares problem")},
    {KEY(job, batch), NUMBER(INTEGER, 0, INFINITY),
     ABOUT("Generated input", "auto", "Number of systems; auto leaves it to the input files")},
    {KEY(job, nrhs), NUMBER(INTEGER, 0, INT32_MAX),
     ABOUT("Generated input", "1", "Right-hand sides of each system")},
    {KEY(job, dtype), CHOICE("float32", "float64", "complex64", "complex128"),
     ABOUT("Generated input", "float64", "Type of the entries")},
    {KEY(job, generator), CHOICE("uniform", "normal", "dominant", "conditioned"),
     ABOUT("Generated input", "uniform", "Kind of random matrix")},
    {KEY(job, cond), NUMBER(REAL, 1, INFINITY),
     ABOUT("Generated input", "1e6", "Condition number of conditioned matrices")},
    {KEY(job, seed), NUMBER(INTEGER, 0, INFINITY),
     ABOUT("Generated input", "0", "The same seed gives the same systems on any number of ranks")},

    {KEY(job, verify), CHOICE("all", "sample", "none"),
     ABOUT("Checking", "all",
           "Which systems have their residual checked; logdet, rcond and least_squares are never checked")},
    {KEY(job, tolerance), NUMBER(REAL, 0, INFINITY),
     ABOUT("Checking", "16", "Largest scaled residual that counts as solved")},
    {KEY(job, refine), NUMBER(INTEGER, 0, 100),
     ABOUT("Checking", "0", "Passes of iterative refinement for a solve or an inverse")},
    {KEY(job, allow_flagged), PLAIN(BOOLEAN),
     ABOUT("Checking", "false", "Exit with 0 rather than 5 when some systems are flagged")},

    {KEY(execution, backend), CHOICE("auto", "cuda", "cpu", "hybrid"),
     ABOUT("Execution", "auto",
           "What solves; auto is a GPU if the job repays starting it, hybrid is GPU and CPU together")},
    {KEY(execution, gpu_ratio), NUMBER(REAL, -1, 1),
     ABOUT("Execution", "auto",
           "The GPU's share of a hybrid rank's work; auto or negative balances on demand")},
    {KEY(execution, threads), NUMBER(INTEGER, 1, 1024),
     ABOUT("Execution", "auto", "Worker threads of a rank; auto follows the number of its cores")},
    {KEY(execution, streams), NUMBER(INTEGER, 1, 32),
     ABOUT("Execution", "auto", "CUDA streams that solve, in the modes round_robin and dedicated_multi")},
    {KEY(execution, stream_mode), CHOICE("round_robin", "dedicated", "dedicated_multi"),
     ABOUT("Execution", "dedicated_multi",
           "Whether chunks take streams in turn, or upload, solve and download have their own")},
    {KEY(execution, chunk), NUMBER(BYTES, 1, INFINITY),
     ABOUT("Execution", "auto", "Bytes of input handled as one piece")},
    {KEY(execution, device_memory), NUMBER(BYTES, 1, INFINITY),
     ABOUT("Execution", "auto", "Most GPU memory that a rank may allocate")},

    {KEY(job, distribution), CHOICE("auto", "scatter", "direct", "local"),
     ABOUT("Distribution", "auto",
           "Whether rank 0 sends the data, each node reads its part, or each rank has files of its own; auto "
           "decides between the first two for each node")},
    {KEY(job, schedule), CHOICE("dynamic", "static"),
     ABOUT("Distribution", "dynamic", "Whether work is dealt on demand or split by weight")},
    {KEY(execution, weight), NUMBER(REAL, 1e-6, 1e6),
     ABOUT("Distribution", "1", "A rank's relative share under the static schedule")},
    {KEY(job, ranks), NUMBER(INTEGER, 1, 1024),
     ABOUT("Distribution", "auto",
           "Ranks to run as threads when there is no launcher; auto is 1, or one for each GPU in the "
           "mock-MPI build")},
    {KEY(job, ranks_per_leader), NUMBER(INTEGER, 1, 1024),
     ABOUT("Distribution", "auto",
           "Most ranks of a host that share work through memory and count as one node; auto is all")},

    {KEY(placement, devices), PLAIN(DEVICES),
     ABOUT("Placement", "", "The GPUs that a node's ranks take, in order; empty for all that are visible")},
    {KEY(placement, bind), PLAIN(BOOLEAN), ABOUT("Placement", "true", "Bind each rank to its cores")},
    {KEY(placement, cores), PLAIN(CPUS),
     ABOUT("Placement", "", "CPUs to use in place of those near the GPU")},
    {KEY(placement, exclude_cores), PLAIN(CPUS), ABOUT("Placement", "", "CPUs to stay off")},
    {KEY(placement, feeder_core), NUMBER(INTEGER, 0, MGS_MAX_CPUS - 1),
     ABOUT("Placement", "auto", "A CPU kept for the thread that drives the GPU")},
    {KEY(placement, mpi_core), NUMBER(INTEGER, 0, MGS_MAX_CPUS - 1),
     ABOUT("Placement", "auto", "A CPU kept for the thread that talks to other ranks")},
    {KEY(placement, numa_node), NUMBER(INTEGER, 0, MGS_MAX_CPUS - 1),
     ABOUT("Placement", "auto", "The NUMA node to run on; auto is the GPU's")},
    {KEY(placement, memory_policy), CHOICE("local", "interleave", "none"),
     ABOUT("Placement", "local", "Memory on the rank's NUMA node, spread over all nodes, or as inherited")},

    {KEY(execution, tune), CHOICE("auto", "off", "force"),
     ABOUT("Tuning", "auto",
           "Compile the GPU kernel in the background, compile it first, or time all candidates")},
    {KEY(execution, cache_dir), PLAIN(PATH),
     ABOUT("Tuning", "",
           "Folder for compiled kernels and tuning results; empty for the user's cache folder")},

    {KEY(job, verbose), NUMBER(INTEGER, 0, 4),
     ABOUT("Running", "1", "0 silent, 1 progress and summary, 2 each rank, 3 stage times, 4 every chunk")},
    {KEY(job, warmup), PLAIN(BOOLEAN),
     ABOUT("Running", "false", "Make an untimed pass before the timed one")},
    {KEY(job, repeat), NUMBER(INTEGER, 1, INT32_MAX), ABOUT("Running", "1", "How many timed passes to make")},
    {KEY(job, duration_helper), PLAIN(BOOLEAN),
     ABOUT("Running", "false",
           "Print timestamps round the timed phase and idle on each side, for power meters")},
    {KEY(execution, max_gpu_temperature), NUMBER(REAL, 0, 150),
     ABOUT("Running", "0", "Stop the job when a GPU is hotter than this, in Celsius; 0 for no limit")},
    {KEY(job, checkpoint_interval), NUMBER(REAL, 0, INFINITY),
     ABOUT("Running", "30", "Seconds between checkpoints")},
    {KEY(job, resume), PLAIN(BOOLEAN),
     ABOUT("Running", "true", "Carry on from the checkpoint of the same job, if there is one")},
    {KEY(job, trace), PLAIN(PATH), ABOUT("Running", "", "The file to write a timeline of every chunk to")},
};

const int mgs_option_count = MGS_COUNT(mgs_option_table);

_Static_assert(MGS_COUNT(mgs_option_table) <= MGS_MAX_OPTIONS, "mgs_arguments needs room for every key");
_Static_assert(sizeof(mgs_backend) == sizeof(int), "choices are stored as int");

const mgs_option *mgs_option_find(const char *key) {
    for (int i = 0; i < mgs_option_count; i++)
        if (strcmp(mgs_option_table[i].key, key) == 0)
            return &mgs_option_table[i];
    return NULL;
}

mgs_code mgs_option_require(const char *key, const mgs_option **option, mgs_error *error) {
    *option = mgs_option_find(key);
    if (*option)
        return MGS_OK;
    mgs_spelling spelling = {.typed = key};
    for (int i = 0; i < mgs_option_count; i++)
        mgs_spelling_offer(&spelling, mgs_option_table[i].key);
    return mgs_error_set(error, MGS_INVALID, "unknown key '%s'; the nearest is '%s'", key, spelling.nearest);
}
