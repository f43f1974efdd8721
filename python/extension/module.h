/* What the files of mgsolve._core share. */
#ifndef MGS_PYTHON_MODULE_H
#define MGS_PYTHON_MODULE_H

#include <Python.h>

#include <mgsolve/mgsolve.h>

/* _core.run and _core.inherit, which _core.pyi describes. */
PyObject *mgs_python_run(PyObject *module, PyObject *const *arguments, Py_ssize_t count);
int mgs_python_run_start(void);
PyObject *mgs_python_inherit(PyObject *module, PyObject *arguments);

/* Gives the waiting lines to the logger. Returns -1 with an exception set, as Py_AddPendingCall wants. */
int mgs_python_log(void *unused);

#endif
