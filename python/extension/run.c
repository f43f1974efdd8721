/* One call on Python's arrays, from reading them to returning new ones. */
#include "module.h"

#include "contexts.h"
#include "exchange.h"

enum { KIND, OPERATION, VARIANT, OPTIONS, STREAM, SIZES, OUT, LOOKS, FIRST_INPUT };
static const mgs_role inputs[] = {MGS_A, MGS_B, MGS_PIVOTS, MGS_GAMMA, MGS_DAMP};
static const mgs_role outputs[] = {MGS_X, MGS_STATUS, MGS_PIVOTS};
enum { INPUTS = sizeof inputs / sizeof *inputs, OUTPUTS = sizeof outputs / sizeof *outputs };

static PyObject *export_name, *address_name, *allocate_name, *dtypes_name, *type_names[MGS_OTHER_TYPE];

int mgs_python_run_start(void) {
    mgs_exchange_start();
    export_name = PyUnicode_InternFromString("export");
    address_name = PyUnicode_InternFromString("address");
    allocate_name = PyUnicode_InternFromString("allocate");
    dtypes_name = PyUnicode_InternFromString("dtypes");
    for (int type = 0; type < MGS_OTHER_TYPE; type++)
        type_names[type] = PyUnicode_InternFromString(type == MGS_INT32 ? "int32" : mgs_dtype_name(type));
    return PyErr_Occurred() ? -1 : 0;
}

typedef struct python_call {
    mgs_call call;
    mgs_array *arrays; /* by role */
    PyObject *kind, *export, *address, *allocate, *dtypes, *results[MGS_ROLES];
    PyObject *kept[MGS_ROLES + OUTPUTS + 5]; /* released when the call has been made */
    int kept_count;
} python_call;

static PyObject *keep(python_call *self, PyObject *object) {
    return self->kept[self->kept_count++] = object;
}

static bool take_array(python_call *self, mgs_role role, PyObject *object) {
    self->call.arrays[role] = &self->arrays[role];
    return mgs_read_array(self->export, object, &self->arrays[role]);
}

static PyObject *tuple_of(const int64_t *numbers, int count) {
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; tuple && i < count; i++) {
        PyObject *number = PyLong_FromLongLong(numbers[i]);
        if (!number || PyTuple_SetItem(tuple, i, number) < 0)
            Py_CLEAR(tuple);
    }
    return tuple;
}

/* For NumPy, `allocate` takes a shape and a type. For other kinds it takes the steps between those. */
static bool make_output(python_call *self, mgs_role role) {
    mgs_array *array = &self->arrays[role];
    mgs_call_shape_output(&self->call, role, array);
    mgs_array_pack(array);
    PyObject *dtype = PyObject_GetItem(self->dtypes, type_names[array->type]);
    PyObject *shape = dtype ? tuple_of(array->shape, array->axes) : NULL;
    PyObject *steps = shape && self->export != Py_None ? tuple_of(array->steps, array->axes) : NULL;
    if (steps)
        self->results[role] =
            keep(self, PyObject_CallFunctionObjArgs(self->allocate, shape, steps, dtype, NULL));
    else if (!PyErr_Occurred())
        self->results[role] = keep(self, PyObject_CallFunctionObjArgs(self->allocate, shape, dtype, NULL));
    Py_XDECREF(dtype);
    Py_XDECREF(shape);
    Py_XDECREF(steps);
    if (!self->results[role])
        return false;
    if (self->address == Py_None)
        return take_array(self, role, self->results[role]);
    PyObject *address = PyObject_CallFunctionObjArgs(self->address, self->results[role], NULL);
    array->data = address ? PyLong_AsVoidPtr(address) : NULL;
    self->call.arrays[role] = array;
    Py_XDECREF(address);
    return !PyErr_Occurred();
}

/* The array's own library makes the pointers, since they must be on its device. */
static bool point_at_systems(python_call *self, mgs_role role) {
    mgs_call *call = &self->call;
    const mgs_array *array = call->arrays[role];
    PyObject *axes = PyTuple_New(call->lead_axes);
    for (int axis = 0; axes && axis < call->lead_axes; axis++) {
        const long long bytes = mgs_call_step(call, role, axis) * mgs_type_bytes(array->type);
        PyTuple_SetItem(axes, axis, Py_BuildValue("LL", (long long)call->lead[axis], bytes));
    }
    PyObject *pointers = PyErr_Occurred() ? NULL
                                          : PyObject_CallMethod(self->kind, "point_at_systems", "KO",
                                                                (unsigned long long)array->data, axes);
    Py_XDECREF(axes);
    mgs_array list;
    if (!keep(self, pointers) || !mgs_read_array(self->export, pointers, &list))
        return false;
    call->described[role].pointers = (const void *const *)list.data;
    return true;
}

static bool run_slices(const mgs_call *call) {
    mgs_progress progress = {0};
    do {
        PyThreadState *thread = PyEval_SaveThread();
        const mgsolve_code code = mgs_call_run_slice(call, &progress);
        PyEval_RestoreThread(thread);
        if (code != MGSOLVE_SUCCESS) {
            PyObject *message = PyUnicode_DecodeFSDefault(mgs_thread_message());
            if (message && mgs_python_log(NULL) == 0)
                PyErr_SetObject(code == MGSOLVE_INVALID ? PyExc_ValueError : PyExc_RuntimeError, message);
            Py_XDECREF(message);
            return false;
        }
        if (mgs_python_log(NULL) < 0)
            return false;
    } while (progress.done.systems < call->count && PyErr_CheckSignals() == 0);
    return progress.done.systems == call->count;
}

/* To look at a GPU's statuses would wait for it. */
static bool may_be_flagged(const mgs_call *call) {
    const mgs_array *status = call->arrays[MGS_STATUS];
    int32_t any = status->gpu != MGS_NO_GPU;
    for (int64_t i = 0, count = any ? 0 : call->count; i < count; i++)
        any |= ((const int32_t *)status->data)[i];
    return any != 0;
}

static bool read_request(python_call *self, PyObject *const *arguments) {
    mgs_call *call = &self->call;
    Py_ssize_t length = 0;
    const char *symbol = PyUnicode_AsUTF8AndSize(arguments[OPERATION], &length);
    if (!symbol || !mgs_operation_find(symbol, (size_t)length, &call->problem.operation)) {
        PyErr_Format(PyExc_ValueError, "mgsolve has no operation %R", arguments[OPERATION]);
        return false;
    }
    PyObject *options = keep(self, PyUnicode_EncodeFSDefault(arguments[OPTIONS]));
    if (!options || !(self->export = keep(self, PyObject_GetAttr(self->kind, export_name))) ||
        !(self->address = keep(self, PyObject_GetAttr(self->kind, address_name))) ||
        !(self->allocate = keep(self, PyObject_GetAttr(self->kind, allocate_name))) ||
        !(self->dtypes = keep(self, PyObject_GetAttr(self->kind, dtypes_name))))
        return false;
    call->options = PyBytes_AsString(options);
    call->options_bytes = (size_t)PyBytes_Size(options);
    if (!mgs_options_are_paired(call->options, call->options_bytes)) {
        PyErr_SetString(PyExc_ValueError, "the options are not keys and values in turn");
        return false;
    }
    call->variant = (int)PyLong_AsLong(arguments[VARIANT]);
    call->stream = PyLong_AsVoidPtr(arguments[STREAM]);
    if (arguments[SIZES] != Py_None && !PyErr_Occurred()) {
        mgs_array sizes;
        if (!mgs_read_array(Py_None, arguments[SIZES], &sizes))
            return false;
        call->sizes = (const int32_t *)sizes.data;
        call->count = sizes.shape[0];
    }
    return !PyErr_Occurred();
}

static PyObject *run(python_call *self, PyObject *const *arguments) {
    mgs_call *call = &self->call;
    if (!read_request(self, arguments))
        return NULL;
    for (int i = 0; i < INPUTS; i++) {
        PyObject *input = arguments[FIRST_INPUT + i];
        if (input == Py_None)
            continue;
        if (self->export == Py_None && Py_TYPE(input) != Py_TYPE(arguments[FIRST_INPUT]))
            Py_RETURN_NONE;
        if (!take_array(self, inputs[i], input))
            return NULL;
    }
    if (!mgs_call_infer(call))
        Py_RETURN_NONE;
    if (arguments[OUT] != Py_None) {
        if (!take_array(self, MGS_X, self->results[MGS_X] = arguments[OUT]))
            return NULL;
        if (!mgs_call_fits_output(call, MGS_X))
            Py_RETURN_NONE;
    }
    for (mgs_role role = 0; role < MGS_ROLES; role++)
        if (call->arrays[role] && !mgs_call_can_use(call, role))
            return PyUnicode_FromString(mgs_role_name(role));

    for (const mgs_role *role = outputs; role < outputs + OUTPUTS; role++)
        if (mgs_direction_of(call->problem.operation, *role) == MGS_WRITTEN && !self->results[*role] &&
            !make_output(self, *role))
            return NULL;
    for (mgs_role role = 0; role < MGS_ROLES; role++)
        if (call->arrays[role] && !mgs_call_describe(call, role) && !point_at_systems(self, role))
            return NULL;
    if (!run_slices(call))
        return NULL;
    PyObject *pivots = self->results[MGS_PIVOTS];
    return PyTuple_Pack(4, self->results[MGS_X], self->results[MGS_STATUS], pivots ? pivots : Py_None,
                        arguments[LOOKS] == Py_True && may_be_flagged(call) ? Py_True : Py_False);
}

PyObject *mgs_python_run(PyObject *module, PyObject *const *arguments, Py_ssize_t count) {
    (void)module;
    if (count != FIRST_INPUT + INPUTS)
        return PyErr_Format(PyExc_TypeError, "run takes %d arguments", FIRST_INPUT + INPUTS);
    mgs_array arrays[MGS_ROLES];
    python_call self = {.arrays = arrays, .kind = arguments[KIND]};
    PyObject *result = run(&self, arguments);
    for (int i = 0; i < self.kept_count; i++)
        Py_XDECREF(self.kept[i]);
    return result;
}
