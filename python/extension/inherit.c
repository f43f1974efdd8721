/* Merges the statuses of stored factors into those of a solve, which in NumPy takes several passes. */
#include "module.h"

#include "exchange.h"

enum { RUN = 256 }; /* statuses that are passed over together if all are zero */

static void inherit_run(int32_t *status, const int32_t *of_factors, int64_t length) {
    int32_t any = 0;
    for (int64_t i = 0; i < length; i++)
        any |= of_factors[i];
    for (int64_t i = 0; any && i < length; i++) {
        const int32_t own = status[i], other = of_factors[i];
        const bool yields = (own == MGSOLVE_STATUS_SOLVED) | (own == MGSOLVE_STATUS_NEARLY_SINGULAR);
        status[i] = yields & (other != MGSOLVE_STATUS_SOLVED) ? other : own;
    }
}

PyObject *mgs_python_inherit(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *own, *other;
    mgs_array status, of_factors;
    if (!PyArg_ParseTuple(arguments, "OO", &own, &other) || !mgs_read_array(Py_None, own, &status) ||
        !mgs_read_array(Py_None, other, &of_factors))
        return NULL;
    int64_t count = 1;
    for (int axis = 0; axis < status.axes; axis++)
        count *= status.shape[axis];
    for (int64_t at = 0; at < count; at += RUN)
        inherit_run((int32_t *)status.data + at, (const int32_t *)of_factors.data + at,
                    count - at < RUN ? count - at : RUN);
    Py_RETURN_NONE;
}
