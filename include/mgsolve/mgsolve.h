/* mgsolve: batches of small dense linear systems, with the same bits on the CPU and the GPU.
 *
 * One thread at a time may use a context and its plans; separate contexts share nothing unless they were made
 * to. The library never prints, exits, installs a signal handler, or changes the calling thread's CPU
 * binding, floating-point modes or CUDA device. It keeps no pointer to an argument once a call's work has
 * ended. */
#ifndef MGSOLVE_MGSOLVE_H
#define MGSOLVE_MGSOLVE_H

#include <mgsolve/version.h>

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What a call returns. A system that cannot be solved is no error: it shows in its status. */
typedef enum mgsolve_code {
    MGSOLVE_SUCCESS = 0,
    MGSOLVE_INVALID = 2, /* a bad argument or option; nothing was written */
    MGSOLVE_FAILED = 3   /* memory, a thread or the GPU failed; the outputs hold junk */
} mgsolve_code;

/* Each system's status. A positive k says that A is singular: pivot k, counted from 1, is zero, also in twice
 * the precision. For Cholesky it says that the leading minor of order k is not positive definite, and for
 * least squares that column k depends on those before it. x is then NaN. */
enum {
    MGSOLVE_STATUS_SOLVED = 0,
    /* NaN or Inf in the input, a result that overflows, or an entry of the given `pivots` that is out of
     * range, as when they count from 0; x is NaN */
    MGSOLVE_STATUS_NONFINITE = -1,
    /* The scaled residual is above `tolerance`, or growth or scaling has spoiled the factors; x is as
       computed */
    MGSOLVE_STATUS_INACCURATE = -2,
    /* No failure: x is right for A as given, but a change in the last bits of A could change it wholly. From
       a factorization or a solve with stored factors, it means instead that x may be inaccurate */
    MGSOLVE_STATUS_NEARLY_SINGULAR = -3
};

/* The release of the library that is loaded, as in MGSOLVE_VERSION. */
const char *mgsolve_version(void);

/* Contexts: options, the GPUs that were opened, and plans. */

typedef struct mgsolve_context mgsolve_context;

/* Starts no thread and no GPU. Fails only for a null argument or lack of memory. */
mgsolve_code mgsolve_context_create(mgsolve_context **context);

/* Makes a context with the default options that shares with `other` the GPUs and the plans kept by
 * mgsolve_run. Different threads may use the two at the same time, and either may be destroyed first. */
mgsolve_code mgsolve_context_create_shared(const mgsolve_context *other, mgsolve_context **context);

/* Frees the plans that mgsolve_run has kept, except those in use or captured by a graph. Accepts null. */
void mgsolve_context_clear_cache(mgsolve_context *context);

/* Destroys its plans too; kept plans go with the last context that shares them. Accepts null. */
void mgsolve_context_destroy(mgsolve_context *context);

/* Sets a configuration key, such as "backend" to "cpu"; a null `value` restores the default. A plan keeps the
 * options that it was made with. */
mgsolve_code mgsolve_context_set(mgsolve_context *context, const char *key, const char *value);

/* Applies a configuration file, wholly or not at all. Keys that only the program uses are passed over. */
mgsolve_code mgsolve_context_load(mgsolve_context *context, const char *path);

/* Why the last call on the context or one of its plans failed, or "". Valid until the next such call. */
const char *mgsolve_context_message(const mgsolve_context *context);

/* Is given one line with no newline, of a level from 1 up to the key `verbose`. It may be called from the
 * library's threads, several at once, and must not use the context. */
typedef void mgsolve_log_function(void *user, int level, const char *line);

/* A null `function`, the default, discards the lines. */
mgsolve_code mgsolve_context_set_log(mgsolve_context *context, mgsolve_log_function *function, void *user);

/* Problems and batches. Zero each struct and set its `size` to its sizeof: later releases add members at the
 * end, for which zero means today's behaviour. */

typedef enum mgsolve_operation {
    MGSOLVE_SOLVE = 0,              /* x solves A x = b */
    MGSOLVE_INVERSE = 1,            /* x is the inverse of A */
    MGSOLVE_LOGDET = 2,             /* x is two entries: the sign or phase of det A, then log |det A| */
    MGSOLVE_LU_FACTOR = 3,          /* x and pivots are as LAPACK's getrf leaves them */
    MGSOLVE_LU_SOLVE = 4,           /* a and pivots are such factors of A, and x solves A x = b */
    MGSOLVE_LU_SOLVE_TRANSPOSE = 5, /* the same for the transpose of A */
    MGSOLVE_LU_SOLVE_ADJOINT = 6,   /* and for its conjugate transpose */
    MGSOLVE_RCOND = 12,             /* x is one real number: 1 / (|A| |inverse of A|) in the 1-norm */
    MGSOLVE_DET = 13,               /* x is one entry: det A, which may overflow or underflow */

    /* For a Hermitian, positive definite A. */
    MGSOLVE_CHOLESKY_SOLVE = 7,        /* x solves A x = b */
    MGSOLVE_CHOLESKY_FACTOR = 8,       /* x is L with A = L L*, or U with A = U* U; its other half is zero */
    MGSOLVE_CHOLESKY_STORED_SOLVE = 9, /* a is such a factor of A, and x solves A x = b */
    MGSOLVE_CHOLESKY_LOGDET = 10,      /* x is two entries: 1, then log det A */

    MGSOLVE_LEAST_SQUARES = 11 /* A and b have m rows, and x minimises |A x - b| */
} mgsolve_operation;

/* A complex entry is its real part, then its imaginary part. */
typedef enum mgsolve_dtype {
    MGSOLVE_FLOAT32 = 1,
    MGSOLVE_FLOAT64 = 2,
    MGSOLVE_COMPLEX64 = 3,
    MGSOLVE_COMPLEX128 = 4
} mgsolve_dtype;

typedef enum mgsolve_layout { MGSOLVE_ROW_MAJOR = 1, MGSOLVE_COLUMN_MAJOR = 2 } mgsolve_layout;

/* The half of A that Cholesky reads. The imaginary parts of the diagonal are ignored. */
typedef enum mgsolve_triangle { MGSOLVE_LOWER = 0, MGSOLVE_UPPER = 1 } mgsolve_triangle;

/* Where all of a batch's arrays are, the status and any arrays of pointers included. */
typedef enum mgsolve_memory {
    MGSOLVE_HOST = 0,  /* pinned or not; a call blocks until the results are there */
    MGSOLVE_DEVICE = 1 /* on the GPU; a call only enqueues work on the batch's stream */
} mgsolve_memory;

enum { MGSOLVE_WITH_GAMMA = 1, MGSOLVE_WITH_DAMP = 2, MGSOLVE_WITH_RESIDUAL_NORMS = 4 };

/* What all systems of a batch share. */
typedef struct mgsolve_problem {
    size_t size;
    mgsolve_operation operation;
    mgsolve_dtype dtype;
    mgsolve_layout layout; /* of a, b and x */
    mgsolve_memory memory;
    int64_t n;    /* from 1 to 1024 */
    int64_t nrhs; /* columns of b; 0 for an operation that has none. A solve with 0 takes no b or x */
    mgsolve_triangle triangle;
    unsigned extras; /* a sum of MGSOLVE_WITH_ values: the optional arrays that its batches have */
    int64_t m;       /* rows of a least-squares problem, to 65536, whose n is at most 256; otherwise 0 */

    /* For mixed sizes, in place of n: each system's own, from 0 to 1024, in host memory. They number the
     * `count` of the plan or of the one call. Every array is then packed, with its systems end to end. */
    const int32_t *sizes;
} mgsolve_problem;

/* The `stride` of an input that is the same for every system. */
#define MGSOLVE_SHARED INT64_MIN

/* A matrix for each system. Set `data` alone if they are packed end to end. Distances count entries, and
 * entry (i, j) of system s is at
 *
 *     data + s * stride + i * ld + j * inc     if row-major,
 *     data + s * stride + j * ld + i * inc     if column-major.
 *
 * The pivots and the x of MGSOLVE_LOGDET are vectors, with entry i at i * inc. */
typedef struct mgsolve_input {
    const void *data;
    int64_t ld;                  /* 0 for no padding */
    int64_t stride;              /* must be given with `ld` or `inc` */
    const void *const *pointers; /* to each system's first entry, in place of `data` and `stride` */
    int64_t inc;                 /* 0 for 1 */
} mgsolve_input;

typedef struct mgsolve_output {
    void *data;
    int64_t ld;
    int64_t stride;
    void *const *pointers;
    int64_t inc;
} mgsolve_output;

/* The arrays of one call; those that the operation does not have stay zero. Inputs are left unchanged, unless
 * x is described exactly as a or b is, which asks for work in place. Nothing else written may overlap. */
typedef struct mgsolve_batch {
    size_t size;
    int64_t count;
    mgsolve_input a, b;
    mgsolve_output x;
    mgsolve_output pivots; /* n int32_t a system, counted from 1; the solves with factors only read them */
    int32_t *status;       /* one for each system */
    void *stream;          /* for device memory, a cudaStream_t; null is the legacy default stream */

    /* Optional, as the problem's `extras` say. The last two hold real numbers, also for a complex type. */
    mgsolve_input gamma;           /* one entry a system; the matrix is then I - gamma A */
    mgsolve_input damp;            /* one number a system; x then minimises |A x - b|^2 + damp^2 |x|^2 */
    mgsolve_output residual_norms; /* a vector of nrhs numbers a system: the square roots of those minima */
} mgsolve_batch;

/* Plans: all that is slow happens once. */

typedef struct mgsolve_plan mgsolve_plan;

/* Allocates, starts threads and compiles GPU kernels for the exact problem, which may block for seconds.
 * Buffers are sized for batches of `count` systems, but unless its sizes are mixed the plan takes any number.
 * Its GPU is the first that the key `devices` names, or else the calling thread's current one. */
mgsolve_code mgsolve_plan_create(mgsolve_context *context, const mgsolve_problem *problem, int64_t count,
                                 mgsolve_plan **plan);

/* For device memory this only enqueues, and a CUDA graph can capture it. Executions on different streams take
 * turns, and each graph gets a workspace of its own. */
mgsolve_code mgsolve_plan_execute(mgsolve_plan *plan, const mgsolve_batch *batch);

/* One line for people, naming the kernels and where they run. It lives as long as the plan. */
const char *mgsolve_plan_describe(const mgsolve_plan *plan);

/* For device memory it first waits for the GPU; graphs that captured the plan must not run again. Accepts
 * null. */
void mgsolve_plan_destroy(mgsolve_plan *plan);

/* One call: the context makes and keeps the plan. A call may therefore block and allocate, when it meets a
 * new problem or stream, and when the work so far repays starting a GPU, and when it switches to the GPU
 * kernel that a child process has compiled meanwhile. By default it never waits for that process. */

mgsolve_code mgsolve_run(mgsolve_context *context, const mgsolve_problem *problem,
                         const mgsolve_batch *batch);

/* mgsolve_run for MGSOLVE_SOLVE on packed arrays in host memory. x may be b. */
mgsolve_code mgsolve_solve(mgsolve_context *context, mgsolve_dtype dtype, mgsolve_layout layout, int64_t n,
                           int64_t nrhs, int64_t count, const void *a, const void *b, void *x,
                           int32_t *status);

#ifdef __cplusplus
}
#endif

#endif
