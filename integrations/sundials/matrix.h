/* What the solver needs of the matrix. Each function that fails sets the thread's message. */
#ifndef MGS_INTEGRATIONS_SUNDIALS_MATRIX_H
#define MGS_INTEGRATIONS_SUNDIALS_MATRIX_H

#include "integrations/sundials/storage.h"

#include <mgsolve/sundials.h>
#include <stdbool.h>

#if SUNDIALS_VERSION_MAJOR >= 7
#include <sundials/sundials_errors.h>
#define SUNMAT_ILL_INPUT SUN_ERR_ARG_INCOMPATIBLE
#define SUNMAT_OPERATION_FAIL SUN_ERR_EXT_FAIL
#define SUNLS_ILL_INPUT SUN_ERR_ARG_INCOMPATIBLE
#define SUNLS_PACKAGE_FAIL_UNREC SUN_ERR_EXT_FAIL
#endif

typedef struct mgs_matrix {
    const mgs_storage *storage;
    mgs_blocks blocks;
} mgs_matrix;

/* Sets the message, and returns `code`. */
int mgs_fail(int code, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Null unless it is one of ours and, if `like` is given, has the same shape, memory and stream. */
const mgs_matrix *mgs_matrix_of(SUNMatrix matrix, const mgs_matrix *like);

/* The entries of a vector that suits the matrix, or else null. */
mgs_real *mgs_vector_data(const mgs_matrix *matrix, N_Vector vector, const char *name);

#endif
