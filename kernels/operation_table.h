/* The operations, a row each. The enum, the rows of operation.h and the words of the options all come from
 * here. docs/adding-an-operation.md explains the columns. */
#ifndef MGS_KERNELS_OPERATION_TABLE_H
#define MGS_KERNELS_OPERATION_TABLE_H

// clang-format off

/* Those that the program runs from files. Journals store their places, so a new one goes at the end. */
#define MGS_FILE_OPERATIONS(ROW) \
    ROW(SOLVE, "solve", 0, MGS_LU, MGS_EQUALS_B, 2, 2, \
        MGS_SQUARE(MGS_READ), MGS_COLUMNS(MGS_READ), MGS_COLUMNS(MGS_WRITTEN), MGS_ONE_STATUS) \
    ROW(INVERSE, "inverse", 1, MGS_LU, MGS_EQUALS_IDENTITY, 6, 0, \
        MGS_SQUARE(MGS_READ), MGS_NO_ARRAY, MGS_SQUARE(MGS_WRITTEN), MGS_ONE_STATUS) \
    ROW(LOGDET, "logdet", 2, MGS_LU, MGS_NO_EQUATION, 2, 0, \
        MGS_SQUARE(MGS_READ), MGS_NO_ARRAY, MGS_SIGN_AND_LOG, MGS_ONE_STATUS) \
    ROW(CHOLESKY_SOLVE, "cholesky_solve", 7, MGS_CHOLESKY, MGS_EQUALS_B, 1, 2, \
        MGS_SQUARE(MGS_READ), MGS_COLUMNS(MGS_READ), MGS_COLUMNS(MGS_WRITTEN), MGS_ONE_STATUS)

/* Those that only the library has. */
#define MGS_LIBRARY_OPERATIONS(ROW) \
    ROW(LU_FACTOR, "factor", 3, MGS_LU, MGS_NO_EQUATION, 2, 0, \
        MGS_SQUARE(MGS_READ), MGS_NO_ARRAY, MGS_SQUARE(MGS_WRITTEN), MGS_ONE_STATUS, MGS_EXCHANGES(MGS_WRITTEN)) \
    ROW(LU_SOLVE, "stored", 4, MGS_LU, MGS_FACTORED_EQUALS_B, 0, 2, \
        MGS_SQUARE(MGS_READ), MGS_COLUMNS(MGS_READ), MGS_COLUMNS(MGS_WRITTEN), MGS_ONE_STATUS, MGS_EXCHANGES(MGS_READ)) \
    ROW(CHOLESKY_FACTOR, "cholesky_factor", 8, MGS_CHOLESKY, MGS_NO_EQUATION, 1, 0, \
        MGS_SQUARE(MGS_READ), MGS_NO_ARRAY, MGS_SQUARE(MGS_WRITTEN), MGS_ONE_STATUS) \
    ROW(CHOLESKY_STORED_SOLVE, "cholesky_stored", 9, MGS_CHOLESKY, MGS_FACTORED_EQUALS_B, 0, 2, \
        MGS_SQUARE(MGS_READ), MGS_COLUMNS(MGS_READ), MGS_COLUMNS(MGS_WRITTEN), MGS_ONE_STATUS) \
    ROW(CHOLESKY_LOGDET, "cholesky_logdet", 10, MGS_CHOLESKY, MGS_NO_EQUATION, 1, 0, \
        MGS_SQUARE(MGS_READ), MGS_NO_ARRAY, MGS_SIGN_AND_LOG, MGS_ONE_STATUS)

// clang-format on

#define MGS_ALL_OPERATIONS(ROW) MGS_FILE_OPERATIONS(ROW) MGS_LIBRARY_OPERATIONS(ROW)

/* For a list of names, such as {MGS_FILE_OPERATIONS(MGS_OPERATION_WORD) NULL}. */
#define MGS_OPERATION_WORD(symbol, name, ...) name,

#endif
