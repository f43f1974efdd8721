/* The formats' libraries are loaded when a file needs them. Linked, HDF5 alone would bring some thirty others
 * into every start, and the program would not run on a node that lacks one. */
#ifndef MGS_IO_FORMATS_LIBRARY_H
#define MGS_IO_FORMATS_LIBRARY_H

#include "base/error.h"

/* For a list of symbols: a table's members, and their names. A symbol may be a macro for a versioned one. */
#define MGS_LIBRARY_MEMBER(symbol) __typeof__(symbol) *(symbol);
#define MGS_LIBRARY_NAME(symbol) MGS_LIBRARY_QUOTE(symbol),
#define MGS_LIBRARY_QUOTE(symbol) #symbol

typedef struct mgs_library {
    const char *path; /* where the build found it, ending in its soname */
    const char *package;
    const char *const *symbols; /* ends with null */
    void *table;                /* a pointer for each of them */
    void (*start)(void);        /* called once, if not null */
    void *handle;
} mgs_library;

/* Thread-safe. The library stays loaded. */
mgs_code mgs_library_load(mgs_library *library, mgs_error *error);

#endif
