#include "integrations/sundials/matrix.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_N = 1024 };

static _Thread_local char message[512];

const char *mgsolve_sundials_message(void) {
    return message;
}

int mgs_fail(int code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    return code;
}

static int outcome(const char *failure) {
    return failure ? mgs_fail(SUNMAT_OPERATION_FAIL, "%s", failure) : 0;
}

static void destroy(SUNMatrix matrix) {
    mgs_matrix *self = matrix->content;
    if (self && self->blocks.data)
        self->storage->release(self->blocks.data);
    free(self);
    SUNMatFreeEmpty(matrix);
}

const mgs_matrix *mgs_matrix_of(SUNMatrix matrix, const mgs_matrix *like) {
    const mgs_matrix *self = matrix && matrix->ops->destroy == destroy ? matrix->content : NULL;
    if (!self)
        mgs_fail(0, "the matrix was not made by mgsolve_sundials_matrix");
    else if (like && (self->blocks.count != like->blocks.count || self->blocks.n != like->blocks.n))
        mgs_fail(0, "the matrix has %lld blocks of size %lld, but %lld of size %lld are needed",
                 (long long)self->blocks.count, (long long)self->blocks.n, (long long)like->blocks.count,
                 (long long)like->blocks.n);
    else if (like && (self->storage != like->storage || self->blocks.stream != like->blocks.stream))
        mgs_fail(0, "the matrices differ in their kind of memory or their stream");
    else
        return self;
    return NULL;
}

mgs_real *mgs_vector_data(const mgs_matrix *matrix, N_Vector vector, const char *name) {
    const bool on_device = matrix->storage->memory == MGSOLVE_DEVICE;
    const long long length = matrix->blocks.count * matrix->blocks.n;
    mgs_real *host = vector && vector->ops->nvgetarraypointer ? N_VGetArrayPointer(vector) : NULL;
    mgs_real *device =
        vector && vector->ops->nvgetdevicearraypointer ? N_VGetDeviceArrayPointer(vector) : NULL;
    if (!vector || !vector->ops->nvgetlength)
        mgs_fail(0, "%s is null, or has no N_VGetLength", name);
    else if (N_VGetLength(vector) != length)
        mgs_fail(0, "%s has %lld entries, but the matrix has %lld rows", name,
                 (long long)N_VGetLength(vector), length);
    else if (on_device && !device)
        mgs_fail(0, "the matrix is on a GPU, but %s gives no N_VGetDeviceArrayPointer", name);
    else if (!on_device && device) /* its host copy may be stale */
        mgs_fail(0, "%s is a device vector, so make the matrix with MGSOLVE_DEVICE", name);
    else if (!on_device && !host)
        mgs_fail(0, "%s gives no N_VGetArrayPointer", name);
    else
        return on_device ? device : host;
    return NULL;
}

static SUNMatrix_ID get_id(SUNMatrix matrix) {
    (void)matrix;
    return SUNMATRIX_CUSTOM;
}

static SUNMatrix clone_matrix(SUNMatrix matrix) {
    const mgs_matrix *self = matrix->content;
    return mgsolve_sundials_matrix(self->blocks.count, self->blocks.n, self->storage->memory,
                                   self->blocks.stream, matrix->sunctx);
}

static int zero(SUNMatrix matrix) {
    const mgs_matrix *self = matrix->content;
    return outcome(self->storage->zero(self->blocks));
}

static int copy(SUNMatrix from, SUNMatrix to) {
    const mgs_matrix *self = from->content, *other = mgs_matrix_of(to, self);
    return other ? outcome(self->storage->copy(self->blocks, other->blocks)) : SUNMAT_ILL_INPUT;
}

static int scale_add(sunrealtype scale, SUNMatrix a, SUNMatrix b) {
    const mgs_matrix *self = a->content, *other = mgs_matrix_of(b, self);
    return other ? outcome(self->storage->scale_add(scale, self->blocks, other->blocks.data))
                 : SUNMAT_ILL_INPUT;
}

static int scale_add_identity(sunrealtype scale, SUNMatrix a) {
    const mgs_matrix *self = a->content;
    return outcome(self->storage->scale_add(scale, self->blocks, NULL));
}

static int multiply(SUNMatrix a, N_Vector x, N_Vector y) {
    const mgs_matrix *self = a->content;
    const mgs_real *from = mgs_vector_data(self, x, "x");
    mgs_real *to = from ? mgs_vector_data(self, y, "y") : NULL;
    if (!to)
        return SUNMAT_ILL_INPUT;
    if (from == to)
        return mgs_fail(SUNMAT_ILL_INPUT, "x and y are the same vector");
    return outcome(self->storage->multiply(self->blocks, from, to));
}

static int space(SUNMatrix matrix, long *reals, long *integers) {
    const mgs_matrix *self = matrix->content;
    *reals = self->blocks.count * self->blocks.n * self->blocks.n;
    *integers = 2;
    return 0;
}

static const mgs_storage *choose_storage(mgsolve_memory memory) {
    if (memory == MGSOLVE_HOST)
        return mgs_host_storage();
#ifdef MGS_SUNDIALS_CUDA
    if (memory == MGSOLVE_DEVICE)
        return mgs_device_storage();
#endif
    mgs_fail(0, memory == MGSOLVE_DEVICE ? "this build of mgsolve has no CUDA"
                                         : "memory is neither MGSOLVE_HOST nor MGSOLVE_DEVICE");
    return NULL;
}

static bool can_make(int64_t blocks, int64_t n, SUNContext sundials) {
    if (!sundials)
        return mgs_fail(false, "the SUNContext is null");
    if (n < 1 || n > MAX_N)
        return mgs_fail(false, "n is %lld, but must be from 1 to %d", (long long)n, MAX_N);
    if (blocks < 1 || blocks > INT64_MAX / (n * n * (int64_t)sizeof(mgs_real)))
        return mgs_fail(false, "blocks is %lld, but must be positive and fit in memory", (long long)blocks);
    return true;
}

SUNMatrix mgsolve_sundials_matrix(sunindextype blocks, sunindextype n, mgsolve_memory memory, void *stream,
                                  SUNContext sundials) {
    const mgs_storage *storage = choose_storage(memory);
    if (!storage || !can_make(blocks, n, sundials))
        return NULL;
    SUNMatrix matrix = SUNMatNewEmpty(sundials);
    mgs_matrix *self = matrix ? matrix->content = calloc(1, sizeof *self) : NULL;
    void *data = NULL;
    const char *failure =
        self ? storage->allocate(sizeof(mgs_real) * blocks * n * n, &data) : "out of memory";
    if (self && !failure) {
        *self = (mgs_matrix){storage, {blocks, n, data, memory == MGSOLVE_DEVICE ? stream : NULL}};
        failure = storage->zero(self->blocks);
    }
    if (failure) {
        mgs_fail(0, "cannot make %lld blocks of size %lld: %s", (long long)blocks, (long long)n, failure);
        if (matrix)
            destroy(matrix);
        return NULL;
    }
    *matrix->ops = (struct _generic_SUNMatrix_Ops){.getid = get_id,
                                                   .clone = clone_matrix,
                                                   .destroy = destroy,
                                                   .zero = zero,
                                                   .copy = copy,
                                                   .scaleadd = scale_add,
                                                   .scaleaddi = scale_add_identity,
                                                   .matvec = multiply,
                                                   .space = space};
    return matrix;
}

sunrealtype *mgsolve_sundials_data(SUNMatrix matrix) {
    const mgs_matrix *self = mgs_matrix_of(matrix, NULL);
    return self ? self->blocks.data : NULL;
}
