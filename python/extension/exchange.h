/* Reads Python's arrays through DLPack, and NumPy's through its array interface, since NumPy before 2.1 gives
 * no read-only array to DLPack. Both are stable binary interfaces, so no framework is needed to build. */
#ifndef MGS_PYTHON_EXCHANGE_H
#define MGS_PYTHON_EXCHANGE_H

#include <Python.h>

#include "call.h"

/* Each returns false with an exception set. `array` is valid while the object behind the capsule lives. */
bool mgs_read_dlpack(PyObject *capsule, mgs_array *array);
bool mgs_read_array_struct(PyObject *capsule, mgs_array *array);

#endif
