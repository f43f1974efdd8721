/* Reads Python's arrays through DLPack, and NumPy's through its array interface, since NumPy before 2.1 gives
 * no read-only array to DLPack. Both are stable binary interfaces, so no framework is needed to build. */
#ifndef MGS_PYTHON_EXCHANGE_H
#define MGS_PYTHON_EXCHANGE_H

#include <Python.h>

#include "call.h"

/* Call it once, first. It leaves an exception set if it fails. */
void mgs_exchange_start(void);

/* `export` gives a DLPack capsule, or is None for a NumPy array. Returns false with an exception set. `array`
 * is valid while `object` lives. */
bool mgs_read_array(PyObject *export, PyObject *object, mgs_array *array);

#endif
