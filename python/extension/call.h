/* Describes n-dimensional arrays to libmgsolve where they lie. It knows neither Python nor XLA. */
#ifndef MGS_PYTHON_CALL_H
#define MGS_PYTHON_CALL_H

#include "kernels/operation.h"

#include <mgsolve/mgsolve.h>

#include <stdbool.h>

enum { MGS_MOST_AXES = 64, MGS_NO_GPU = -1 };

/* The types of entries, beside those of mgs_dtype. */
enum { MGS_INT32 = MGS_COMPLEX128 + 1, MGS_OTHER_TYPE };

typedef struct mgs_array {
    char *data;
    int type, gpu, axes;
    bool is_plain; /* aligned, in native byte order, and with whole entries between any two */
    int64_t shape[MGS_MOST_AXES], steps[MGS_MOST_AXES]; /* steps count entries */
} mgs_array;

/* Sums over some systems of mixed sizes, from which the lengths of their flat arrays follow. */
typedef struct mgs_totals {
    int64_t systems, rows, entries;
    int32_t largest;
} mgs_totals;

typedef struct mgs_call {
    /* Given. The operation is problem.operation. */
    int variant;         /* an mgs_triangle or an mgs_transpose, where the operation has one */
    const char *options; /* keys and values in turn, each ended by a NUL */
    size_t options_bytes;
    void *stream;
    const int32_t *sizes; /* `count` of them, or null. With sizes, all arrays are flat */
    const mgs_array *arrays[MGS_ROLES];

    /* Worked out. */
    mgs_problem problem;
    int lead_axes, ranks[MGS_ROLES]; /* the axes that count systems, and those within one */
    int64_t lead[MGS_MOST_AXES], count;
    mgs_totals totals; /* with sizes */
    mgsolve_input described[MGS_ROLES];
} mgs_call;

/* Such as "SOLVE". */
const char *mgs_operation_symbol(mgs_operation operation);
bool mgs_operation_find(const char *symbol, size_t length, mgs_operation *operation);

int mgs_type_bytes(int type);

/* Gives the steps of C order. */
void mgs_array_pack(mgs_array *array);

/* Adds the systems from totals->systems up to `end`. False if a size is out of range. */
bool mgs_totals_extend(mgs_totals *totals, const int32_t *sizes, int64_t end);
int64_t mgs_call_flat_length(const mgs_call *call, mgs_role role, const mgs_totals *totals);

/* Works out the problem from the inputs. False if their shapes, types or devices do not fit together, or if
 * the matrices are empty. */
bool mgs_call_infer(mgs_call *call);

/* Sets the type, the device and the shape that an output must have. */
void mgs_call_shape_output(const mgs_call *call, mgs_role role, mgs_array *output);
bool mgs_call_fits_output(const mgs_call *call, mgs_role role);

/* Whether the library can work on the array where it lies. An input must survive the writing of any x. */
bool mgs_call_can_use(const mgs_call *call, mgs_role role);

/* The entries between two systems along a leading axis. */
int64_t mgs_call_step(const mgs_call *call, mgs_role role, int axis);

/* False if the leading axes make no single stride. The caller must then set described[role].pointers. */
bool mgs_call_describe(mgs_call *call, mgs_role role);

/* Start zeroed. */
typedef struct mgs_progress {
    mgs_totals done;
    double slice; /* the systems that the next slice should have */
} mgs_progress;

/* Runs the next systems. On the host it stops after about 60 ms, so that the caller can look for signals. */
mgsolve_code mgs_call_run_slice(const mgs_call *call, mgs_progress *progress);

#endif
