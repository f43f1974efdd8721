/* mgsolve._core, which _core.pyi describes. It keeps to the limited API, so one build serves every Python. */
#include "module.h"

#include "call.h"
#include "contexts.h"
#include "xla.h"

#include <fenv.h>

static PyObject *log_function;

int mgs_python_log(void *unused) {
    (void)unused;
    int outcome = 0;
    for (mgs_logged_line *line = mgs_log_has_lines() ? mgs_log_take_lines() : NULL, *next; line;
         line = next) {
        if (log_function && outcome == 0) {
            PyObject *result = PyObject_CallFunction(log_function, "iy", line->level, line->text);
            outcome = result ? 0 : -1;
            Py_XDECREF(result);
        }
        next = line->next;
        free(line);
    }
    return outcome;
}

static PyObject *set_log(PyObject *module, PyObject *function) {
    (void)module;
    Py_XDECREF(log_function);
    log_function = Py_NewRef(function);
    Py_RETURN_NONE;
}

static PyObject *clear_cache(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    mgsolve_context *context = NULL;
    if (mgs_thread_context("", 0, MGS_NO_GPU, &context) != MGSOLVE_SUCCESS)
        return PyErr_NoMemory();
    PyThreadState *thread = PyEval_SaveThread();
    mgsolve_context_clear_cache(context);
    PyEval_RestoreThread(thread);
    Py_RETURN_NONE;
}

static PyObject *with_default_float_modes(PyObject *module, PyObject *function) {
    (void)module;
    fenv_t callers;
    fegetenv(&callers);
    fesetenv(FE_DFL_ENV);
    PyObject *result = PyObject_CallNoArgs(function);
    fesetenv(&callers);
    return result;
}

/* Takes over the reference to `value`, and clears *dictionary if it fails. */
static void put(PyObject **dictionary, const char *key, PyObject *value) {
    if (*dictionary && (!value || PyDict_SetItemString(*dictionary, key, value) < 0))
        Py_CLEAR(*dictionary);
    Py_XDECREF(value);
}

static PyObject *list_arrays(mgs_operation operation) {
    static const char *const elements[] = {
        [MGS_NUMBERS] = "numbers", [MGS_INTEGERS] = "integers", [MGS_REALS] = "reals"};
    static const char *const extents[] = {[MGS_TWO] = "2", [MGS_N] = "n", [MGS_M] = "m", [MGS_NRHS] = "nrhs"};
    PyObject *arrays = PyDict_New();
    for (mgs_role role = 0; arrays && role < MGS_ROLES; role++) {
        const mgs_array_form form = mgs_operation_row_of(operation)->arrays[role];
        if (form.direction != MGS_ABSENT)
            put(&arrays, mgs_role_name(role),
                Py_BuildValue("Oszz", form.direction == MGS_WRITTEN ? Py_True : Py_False,
                              elements[form.element], extents[form.rows], extents[form.columns]));
    }
    return arrays;
}

static PyObject *list_operations(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    PyObject *operations = PyDict_New();
    for (mgs_operation operation = 0; operations && operation < MGS_OPERATIONS; operation++)
        put(&operations, mgs_operation_symbol(operation), list_arrays(operation));
    return operations;
}

static PyObject *xla_handlers(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    return Py_BuildValue("{sNsN}", "cpu", PyCapsule_New((void *)mgs_xla_on_cpu, NULL, NULL), "CUDA",
                         PyCapsule_New((void *)mgs_xla_on_gpu, NULL, NULL));
}

static PyMethodDef functions[] = {{"run", (PyCFunction)(void (*)(void))mgs_python_run, METH_FASTCALL},
                                  {"inherit", mgs_python_inherit, METH_VARARGS},
                                  {"list_operations", list_operations, METH_NOARGS},
                                  {"xla_handlers", xla_handlers, METH_NOARGS},
                                  {"set_log", set_log, METH_O},
                                  {"clear_cache", clear_cache, METH_NOARGS},
                                  {"with_default_float_modes", with_default_float_modes, METH_O},
                                  {NULL}};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "mgsolve._core", NULL, -1, functions};

PyMODINIT_FUNC PyInit__core(void) {
    if (!mgs_contexts_start())
        return PyErr_NoMemory();
    PyObject *module = mgs_python_run_start() == 0 ? PyModule_Create(&definition) : NULL;
    if (module && (PyModule_AddStringConstant(module, "VERSION", mgsolve_version()) < 0 ||
                   PyModule_AddIntConstant(module, "MAX_N", MGS_MAX_N) < 0))
        Py_CLEAR(module);
    return module;
}
