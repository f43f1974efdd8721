#include "petsc_block_jacobi.h"

#include <math.h>
#include <mgsolve/mgsolve.h>
#include <string.h>

#if defined(PETSC_USE_REAL_DOUBLE)
#define DTYPE (PetscDefined(USE_COMPLEX) ? MGSOLVE_COMPLEX128 : MGSOLVE_FLOAT64)
#elif defined(PETSC_USE_REAL_SINGLE)
#define DTYPE (PetscDefined(USE_COMPLEX) ? MGSOLVE_COMPLEX64 : MGSOLVE_FLOAT32)
#else
#error "mgsolve has single and double precision only"
#endif

#define INLINE static inline __attribute__((always_inline))
#if defined(__x86_64__) && !defined(__clang__) && __GNUC__ >= 12 && !defined(__SANITIZE_THREAD__)
#define FOR_EACH_CPU __attribute__((target_clones("arch=x86-64-v3", "default")))
#else
#define FOR_EACH_CPU
#endif

enum {
    MAX_N = 1024,
    STAGE_BYTES = 128 << 10, /* blocks are copied out of the matrix and inverted this much at a time */
    SEGMENT_ROWS = 2048,     /* with several sizes, each in turn does its blocks among this many rows */
    PREFETCH_BYTES = 2048,
    BLOCKS_AHEAD = 16 /* of the copying, in a BAIJ matrix */
};

/* The blocks of one size. */
typedef struct size_group {
    PetscInt n, count;
    PetscInt *starts;      /* each block's first row; null if all blocks of the matrix have this size */
    PetscInt *segments;    /* the first block at or after each segment's first row */
    PetscScalar *inverses; /* column-major */
} size_group;

typedef struct block_jacobi {
    mgsolve_context *context;
    PetscInt group_count, segment_count;
    size_group *groups;
    PetscInt block_count, fixed_size, *sizes; /* as the groups were made for */
} block_jacobi;

/* Applying. */

/* Asks for the entries that lie a little ahead of these. The hardware's own look-ahead stops at each page. */
INLINE void prefetch(const PetscScalar *entries, size_t count) {
#pragma GCC unroll 8
    for (size_t at = 0; at < count * sizeof *entries; at += 64)
        __builtin_prefetch((const void *)((uintptr_t)entries + PREFETCH_BYTES + at));
}

/* `width` rows of a block, times x. The constant width lets the compiler use vectors. */
INLINE void multiply_rows(size_t n, int width, const PetscScalar *restrict a, const PetscScalar *restrict x,
                          PetscScalar *restrict y) {
#ifndef PETSC_USE_COMPLEX /* in the unrolled loop below, it would not find these by itself */
#define MULTIPLY_AS_VECTOR(length)                                                                           \
    if (width == (length)) {                                                                                 \
        typedef PetscScalar vector                                                                           \
            __attribute__((vector_size((length) * sizeof *a), aligned(sizeof *a), may_alias));               \
        vector total = *(const vector *)a * x[0];                                                            \
        for (size_t j = 1; j < n; j++)                                                                       \
            total += *(const vector *)(a + j * n) * x[j];                                                    \
        *(vector *)y = total;                                                                                \
        return;                                                                                              \
    }
    MULTIPLY_AS_VECTOR(2)
    MULTIPLY_AS_VECTOR(4)
#endif
    PetscScalar sum[16];
#pragma GCC unroll 16
    for (int i = 0; i < width; i++)
        sum[i] = a[i] * x[0];
    for (size_t j = 1; j < n; j++) {
        if (width >= 8)
            prefetch(a + (n + j) * n, width);
#pragma GCC unroll 16
        for (int i = 0; i < width; i++)
            sum[i] += a[j * n + i] * x[j];
    }
#pragma GCC unroll 16
    for (int i = 0; i < width; i++)
        y[i] = sum[i];
}

/* Whole strips of `width` rows, and then one of `tail` rows, which may do some rows a second time. */
INLINE void multiply_block(size_t n, int width, int tail, const PetscScalar *restrict a,
                           const PetscScalar *restrict x, PetscScalar *restrict y) {
    for (size_t row = 0; row + width <= n; row += width)
        multiply_rows(n, width, a + row, x, y + row);
    if (tail > 0)
        multiply_rows(n, tail, a + n - tail, x, y + n - tail);
}

INLINE void multiply_blocks(size_t n, int width, int tail, const size_group *group, size_t from, size_t end,
                            const PetscScalar *restrict x, PetscScalar *restrict y) {
    const PetscInt *starts = group->starts;
    const PetscScalar *a = group->inverses + from * n * n;
    size_t block = from;
    /* The tiniest blocks go four at a time, since a cache line holds several of their vectors. */
    for (; width < 8 && n <= 4 && !starts && block + 4 <= end; block += 4, a += 4 * n * n) {
        prefetch(a, 4 * n * n);
        prefetch(x + block * n, 4 * n);
        prefetch(y + block * n, 4 * n);
#pragma GCC unroll 4
        for (size_t i = 0; i < 4; i++)
            multiply_block(n, width, tail, a + i * n * n, x + (block + i) * n, y + (block + i) * n);
    }
    for (; block < end; block++, a += n * n) {
        const size_t start = starts ? (size_t)starts[block] : block * n;
        if (width < 8) {
            prefetch(a, n * n);
            prefetch(x + start, n);
            prefetch(y + start, n);
        }
        multiply_block(n, width, tail, a, x + start, y + start);
    }
}

FOR_EACH_CPU static void multiply_group(const size_group *group, size_t from, size_t end,
                                        const PetscScalar *restrict x, PetscScalar *restrict y) {
    const size_t n = group->n;
#define MULTIPLY(size, width, tail) multiply_blocks(size, width, tail, group, from, end, x, y)
    if (n == 1)
        MULTIPLY(1, 1, 0);
    else if (n == 2)
        MULTIPLY(2, 2, 0);
    else if (n == 3)
        MULTIPLY(3, 2, 1);
    else if (n == 4)
        MULTIPLY(4, 4, 0);
    else if (n == 5)
        MULTIPLY(5, 4, 1);
    else if (n == 6)
        MULTIPLY(6, 4, 2);
    else if (n == 7)
        MULTIPLY(7, 4, 4);
    else if (n == 8)
        MULTIPLY(8, 8, 0);
    else if (n < 16)
        MULTIPLY(n, 8, 8);
    else if (n % 16 == 0)
        MULTIPLY(n, 16, 0);
    else if (n % 16 <= 8)
        MULTIPLY(n, 16, 8);
    else
        MULTIPLY(n, 16, 16);
#undef MULTIPLY
}

static PetscErrorCode apply(PC pc, Vec from, Vec to) {
    block_jacobi *self;
    const PetscScalar *x;
    PetscScalar *y;
    PetscFunctionBeginUser;
    PetscCall(PCShellGetContext(pc, &self));
    PetscCall(VecGetArrayRead(from, &x));
    PetscCall(VecGetArrayWrite(to, &y));
    for (PetscInt segment = 0; segment < self->segment_count; segment++)
        for (const size_group *group = self->groups; group < self->groups + self->group_count; group++)
            multiply_group(group, group->segments[segment], group->segments[segment + 1], x, y);
    PetscCall(VecRestoreArrayRead(from, &x));
    PetscCall(VecRestoreArrayWrite(to, &y));
    PetscFunctionReturn(0);
}

/* For methods such as BiCG. */
static PetscErrorCode apply_transpose(PC pc, Vec from, Vec to) {
    block_jacobi *self;
    const PetscScalar *x;
    PetscScalar *y;
    PetscFunctionBeginUser;
    PetscCall(PCShellGetContext(pc, &self));
    PetscCall(VecGetArrayRead(from, &x));
    PetscCall(VecGetArrayWrite(to, &y));
    for (const size_group *group = self->groups; group < self->groups + self->group_count; group++) {
        const PetscScalar *column = group->inverses;
        for (PetscInt block = 0, n = group->n; block < group->count; block++) {
            const PetscInt start = group->starts ? group->starts[block] : block * n;
            for (PetscInt j = 0; j < n; j++, column += n) {
                y[start + j] = 0;
                for (PetscInt i = 0; i < n; i++)
                    y[start + j] += column[i] * x[start + i];
            }
        }
    }
    PetscCall(VecRestoreArrayRead(from, &x));
    PetscCall(VecRestoreArrayWrite(to, &y));
    PetscFunctionReturn(0);
}

/* Sorting the blocks by size. */

static PetscErrorCode free_groups(block_jacobi *self) {
    PetscFunctionBeginUser;
    for (PetscInt i = 0; i < self->group_count; i++) {
        PetscCall(PetscFree(self->groups[i].starts));
        PetscCall(PetscFree(self->groups[i].segments));
        PetscCall(PetscFree(self->groups[i].inverses));
    }
    PetscCall(PetscFree(self->groups));
    PetscCall(PetscFree(self->sizes));
    self->group_count = self->segment_count = self->block_count = 0;
    PetscFunctionReturn(0);
}

/* `sizes` is null if every block has the fixed size. */
static PetscErrorCode make_groups(block_jacobi *self, PetscInt rows, PetscInt blocks, const PetscInt *sizes,
                                  PetscInt fixed_size) {
    PetscInt counts[MAX_N + 1] = {0}, kinds = 0, covered = 0;
    size_group *group_of[MAX_N + 1] = {NULL};
    PetscFunctionBeginUser;
    PetscCall(free_groups(self));
    for (PetscInt block = 0; block < blocks; block++) {
        const PetscInt n = sizes ? sizes[block] : fixed_size;
        PetscCheck(n >= 0 && n <= MAX_N, PETSC_COMM_SELF, PETSC_ERR_ARG_OUTOFRANGE,
                   "A block has size %" PetscInt_FMT ", but the limit is %d", n, MAX_N);
        kinds += counts[n]++ == 0 && n > 0;
        covered += n;
    }
    PetscCheck(covered == rows, PETSC_COMM_SELF, PETSC_ERR_ARG_SIZ,
               "The blocks cover %" PetscInt_FMT " rows, but this rank has %" PetscInt_FMT, covered, rows);

    self->segment_count = kinds > 1 ? rows / SEGMENT_ROWS + 1 : 1;
    PetscCall(PetscCalloc1(kinds, &self->groups));
    for (PetscInt n = 1; n <= MAX_N; n++) {
        if (counts[n] == 0)
            continue;
        size_group *group = group_of[n] = &self->groups[self->group_count++];
        group->n = n;
        PetscCall(PetscMalloc1((size_t)counts[n] * n * n, &group->inverses));
        PetscCall(PetscCalloc1(self->segment_count + 1, &group->segments));
        if (kinds > 1)
            PetscCall(PetscMalloc1(counts[n], &group->starts));
        else
            group->count = group->segments[1] = counts[n];
    }
    for (PetscInt block = 0, row = 0; kinds > 1 && block < blocks; row += sizes[block++]) {
        size_group *group = group_of[sizes[block]];
        if (group) {
            group->starts[group->count++] = row;
            group->segments[row / SEGMENT_ROWS + 1]++;
        }
    }
    for (PetscInt i = 0; i < kinds; i++)
        for (PetscInt segment = 0; segment < self->segment_count; segment++)
            self->groups[i].segments[segment + 1] += self->groups[i].segments[segment];

    if (sizes) {
        PetscCall(PetscMalloc1(blocks, &self->sizes));
        PetscCall(PetscArraycpy(self->sizes, sizes, blocks));
    }
    self->block_count = blocks;
    self->fixed_size = fixed_size;
    PetscFunctionReturn(0);
}

/* Setting up. */

/* This rank's square part of the matrix, as compressed rows. For BAIJ the rows and entries are blocks. */
typedef struct local_matrix {
    PetscBool of_blocks;
    const PetscInt *rows, *columns;
    const PetscScalar *values;
} local_matrix;

/* The place of a row's first entry in `column` or later. Rows are often alike, so `guess` holds how far into
 * the last row that was. */
INLINE PetscInt find_entry(const local_matrix *matrix, PetscInt row, PetscInt column, PetscInt *guess) {
    const PetscInt first = matrix->rows[row], end = matrix->rows[row + 1];
    if (*guess < end - first && matrix->columns[first + *guess] == column)
        return first + *guess;
    for (*guess = 0; first + *guess < end && matrix->columns[first + *guess] < column;)
        ++*guess;
    return first + *guess;
}

/* A call of memcpy takes longer than this for a small block. The last piece may overlap the one before. */
INLINE void copy_entries(PetscScalar *restrict to, const PetscScalar *restrict from, size_t count) {
    enum { PIECE = 4 };
    typedef char piece __attribute__((vector_size(PIECE * sizeof *to), aligned(1), may_alias));
    if (count < PIECE || count > 64) {
        memcpy(to, from, sizeof *to * count);
        return;
    }
    *(piece *)(to + count - PIECE) = *(const piece *)(from + count - PIECE);
#pragma GCC unroll 16
    for (size_t at = 0; at < 64; at += PIECE)
        if (at + PIECE < count)
            *(piece *)(to + at) = *(const piece *)(from + at);
}

FOR_EACH_CPU static void copy_blocks(const local_matrix *matrix, const size_group *group, PetscInt from,
                                     PetscInt end, PetscScalar *restrict to) {
    const PetscInt n = group->n;
    PetscInt guess = 0;
    for (PetscInt block = from; block < end && matrix->of_blocks; block++, to += n * n) {
        const PetscInt at = find_entry(matrix, block, block, &guess);
        const size_t later = matrix->rows[PetscMin(block + BLOCKS_AHEAD, group->count - 1)] + guess;
        for (PetscInt i = 0; n <= 8 && i < n * n + 7; i += 8)
            __builtin_prefetch(matrix->values + later * n * n + i);
        if (at < matrix->rows[block + 1] && matrix->columns[at] == block)
            copy_entries(to, matrix->values + (size_t)at * n * n, (size_t)n * n);
        else
            memset(to, 0, sizeof *to * n * n);
    }
    for (PetscInt block = from; block < end && !matrix->of_blocks; block++, to += n * n) {
        const PetscInt start = group->starts ? group->starts[block] : block * n;
        for (PetscInt i = 0; i < n; i++) {
            const PetscInt last = matrix->rows[start + i + 1];
            PetscInt at = find_entry(matrix, start + i, start, &guess);
            const int is_full = n <= last - at && matrix->columns[at + n - 1] == start + n - 1;
            for (PetscInt j = 0; j < n; j++)
                to[j * n + i] =
                    is_full || (at < last && matrix->columns[at] == start + j) ? matrix->values[at++] : 0;
        }
    }
}

static PetscErrorCode invert_group(PC pc, block_jacobi *self, const local_matrix *matrix, size_group *group) {
    const PetscInt entries = group->n * group->n;
    const PetscInt step = 16 * (STAGE_BYTES / (16 * entries * sizeof(PetscScalar)) + 1); /* whole vectors */
    const mgsolve_problem problem = {.size = sizeof problem,
                                     .operation = MGSOLVE_INVERSE,
                                     .dtype = DTYPE,
                                     .layout = MGSOLVE_COLUMN_MAJOR,
                                     .n = group->n};
    PetscScalar *stage;
    int32_t *status;
    PetscFunctionBeginUser;
    PetscCall(PetscMalloc2((size_t)PetscMin(step, group->count) * entries, &stage, step, &status));
    for (PetscInt first = 0; first < group->count; first += step) {
        PetscScalar *inverses = group->inverses + (size_t)first * entries;
        const mgsolve_batch batch = {.size = sizeof batch,
                                     .count = PetscMin(step, group->count - first),
                                     .a.data = stage,
                                     .x.data = inverses,
                                     .status = status};
        copy_blocks(matrix, group, first, first + batch.count, stage);
        PetscCheck(mgsolve_run(self->context, &problem, &batch) == MGSOLVE_SUCCESS, PETSC_COMM_SELF,
                   PETSC_ERR_LIB, "mgsolve: %s", mgsolve_context_message(self->context));
        for (PetscInt i = 0; i < batch.count; i++) {
            if (status[i] == MGSOLVE_STATUS_SOLVED || status[i] == MGSOLVE_STATUS_NEARLY_SINGULAR)
                continue;
            PetscCall(PetscInfo(pc, "The block at local row %" PetscInt_FMT " has status %d\n",
                                group->starts ? group->starts[first + i] : (first + i) * group->n,
                                status[i]));
            PetscCall(PCSetFailedReason(pc, status[i] > 0 ? PC_FACTOR_NUMERIC_ZEROPIVOT : PC_FACTOR_OTHER));
            inverses[(size_t)i * entries] = NAN; /* that is how the other ranks learn of it */
        }
    }
    PetscCall(PetscFree2(stage, status));
    PetscFunctionReturn(0);
}

/* Keeps the groups of the last set-up if the sizes are the same. */
static PetscErrorCode read_sizes(block_jacobi *self, Mat whole, PetscBool of_blocks) {
    PetscInt rows, blocks, fixed_size = 0;
    const PetscInt *sizes;
    PetscFunctionBeginUser;
    PetscCall(MatGetLocalSize(whole, &rows, NULL));
    PetscCall(MatGetVariableBlockSizes(whole, &blocks, &sizes));
    if (blocks == 0) {
        PetscCall(MatGetBlockSize(whole, &fixed_size));
        blocks = rows / fixed_size;
        sizes = NULL;
    }
    PetscCheck(!sizes || !of_blocks, PETSC_COMM_SELF, PETSC_ERR_SUP,
               "Variable block sizes need an AIJ matrix");
    if (blocks != self->block_count || fixed_size != self->fixed_size ||
        (sizes && memcmp(sizes, self->sizes, sizeof *sizes * blocks) != 0))
        PetscCall(make_groups(self, rows, blocks, sizes, fixed_size));
    PetscFunctionReturn(0);
}

static PetscErrorCode set_up(PC pc) {
    block_jacobi *self;
    Mat whole, part;
    local_matrix matrix;
    PetscScalar *block_values = NULL;
    PetscInt rows;
    PetscBool is_aij, done;
    PetscFunctionBeginUser;
    PetscCall(PCShellGetContext(pc, &self));
    PetscCall(PCGetOperators(pc, NULL, &whole));
    PetscCall(MatGetDiagonalBlock(whole, &part));
    PetscCall(PetscObjectBaseTypeCompare((PetscObject)part, MATSEQAIJ, &is_aij));
    PetscCall(PetscObjectBaseTypeCompare((PetscObject)part, MATSEQBAIJ, &matrix.of_blocks));
    PetscCheck(is_aij || matrix.of_blocks, PetscObjectComm((PetscObject)pc), PETSC_ERR_SUP,
               "The matrix must be AIJ or BAIJ; MatConvert makes it so");
    PetscCall(read_sizes(self, whole, matrix.of_blocks));

    PetscCall(
        MatGetRowIJ(part, 0, PETSC_FALSE, matrix.of_blocks, &rows, &matrix.rows, &matrix.columns, &done));
    PetscCheck(done, PETSC_COMM_SELF, PETSC_ERR_SUP, "The matrix does not give its compressed rows");
    if (is_aij) {
        PetscCall(MatSeqAIJGetArrayRead(part, &matrix.values));
    } else {
        PetscCall(MatSeqBAIJGetArray(part, &block_values));
        matrix.values = block_values;
    }
    PetscCall(PCSetFailedReason(pc, PC_NOERROR));
    for (PetscInt i = 0; i < self->group_count; i++)
        PetscCall(invert_group(pc, self, &matrix, &self->groups[i]));
    PetscCall(is_aij ? MatSeqAIJRestoreArrayRead(part, &matrix.values)
                     : MatSeqBAIJRestoreArray(part, &block_values));
    PetscCall(
        MatRestoreRowIJ(part, 0, PETSC_FALSE, matrix.of_blocks, &rows, &matrix.rows, &matrix.columns, &done));
    PetscFunctionReturn(0);
}

static PetscErrorCode destroy(PC pc) {
    block_jacobi *self;
    PetscFunctionBeginUser;
    PetscCall(PCShellGetContext(pc, &self));
    PetscCall(free_groups(self));
    mgsolve_context_destroy(self->context);
    PetscCall(PetscFree(self));
    PetscFunctionReturn(0);
}

PetscErrorCode use_mgsolve_block_jacobi(PC pc) {
    block_jacobi *self;
    PetscFunctionBeginUser;
    PetscCall(PCSetType(pc, PCNONE)); /* frees an earlier shell's state */
    PetscCall(PCSetType(pc, PCSHELL));
    PetscCall(PetscNew(&self));
    PetscCall(PCShellSetContext(pc, self));
    PetscCall(PCShellSetDestroy(pc, destroy));
    PetscCall(PCShellSetName(pc, "block Jacobi through mgsolve"));
    PetscCall(PCShellSetSetUp(pc, set_up));
    PetscCall(PCShellSetApply(pc, apply));
    PetscCall(PCShellSetApplyTranspose(pc, apply_transpose));
    /* PETSc runs a rank on each core. */
    PetscCheck(!mgsolve_context_create(&self->context) &&
                   !mgsolve_context_set(self->context, "threads", "1") &&
                   !mgsolve_context_set(self->context, "backend", "cpu"),
               PETSC_COMM_SELF, PETSC_ERR_MEM, "Cannot make a context for mgsolve");
    PetscFunctionReturn(0);
}
