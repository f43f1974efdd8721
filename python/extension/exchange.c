#include "exchange.h"

typedef struct dlpack_tensor {
    char *data;
    int32_t device_type, device_id, axes;
    uint8_t code, bits;
    uint16_t lanes;
    const int64_t *shape, *strides;
    uint64_t byte_offset;
} dlpack_tensor;

enum { DLPACK_CUDA = 2, DLPACK_CUDA_MANAGED = 13 };
enum { DLPACK_INT = 0, DLPACK_FLOAT = 2, DLPACK_COMPLEX = 5 };

typedef struct array_struct {
    int two, axes;
    char kind;
    int entry_bytes, flags;
    const intptr_t *shape, *strides;
    char *data;
} array_struct;

enum { NUMPY_NATIVE_ORDER = 0x200 };

/* `kind` is NumPy's letter. */
static int type_of(char kind, int bytes) {
    if (kind == 'f' && (bytes == 4 || bytes == 8))
        return bytes == 4 ? MGS_FLOAT32 : MGS_FLOAT64;
    if (kind == 'c' && (bytes == 8 || bytes == 16))
        return bytes == 8 ? MGS_COMPLEX64 : MGS_COMPLEX128;
    return kind == 'i' && bytes == 4 ? MGS_INT32 : MGS_OTHER_TYPE;
}

static bool begin(mgs_array *array, char *data, int type, int axes) {
    if (axes > MGS_MOST_AXES) {
        PyErr_Format(PyExc_ValueError, "an array has %d axes, and mgsolve takes %d", axes, MGS_MOST_AXES);
        return false;
    }
    array->data = data;
    array->type = type;
    array->axes = axes;
    array->gpu = MGS_NO_GPU;
    array->is_plain = (uintptr_t)data % (type == MGS_FLOAT64 || type == MGS_COMPLEX128 ? 8 : 4) == 0;
    return true;
}

static bool read_dlpack(PyObject *capsule, mgs_array *array) {
    const dlpack_tensor *given = PyCapsule_GetPointer(capsule, "dltensor");
    if (!given)
        return false;
    static const char kinds[UINT8_MAX + 1] = {
        [DLPACK_INT] = 'i', [DLPACK_FLOAT] = 'f', [DLPACK_COMPLEX] = 'c'};
    const int type = given->lanes == 1 ? type_of(kinds[given->code], given->bits / 8) : MGS_OTHER_TYPE;
    if (!begin(array, given->data + given->byte_offset, type, given->axes))
        return false;
    if (given->device_type == DLPACK_CUDA || given->device_type == DLPACK_CUDA_MANAGED)
        array->gpu = given->device_id;
    for (int axis = 0; axis < array->axes; axis++) {
        array->shape[axis] = given->shape[axis];
        /* CuPy has divided negative strides as unsigned numbers, which clears their top bits. */
        if (given->strides)
            array->steps[axis] = (int64_t)((uint64_t)given->strides[axis] * 16) / 16;
    }
    if (!given->strides)
        mgs_array_pack(array);
    return true;
}

static bool read_array_struct(PyObject *capsule, mgs_array *array) {
    const array_struct *given = PyCapsule_GetPointer(capsule, NULL);
    if (!given || !begin(array, given->data, type_of(given->kind, given->entry_bytes), given->axes))
        return false;
    const int shift = __builtin_ctz((unsigned)mgs_type_bytes(array->type));
    array->is_plain &= (given->flags & NUMPY_NATIVE_ORDER) != 0;
    for (int axis = 0; axis < array->axes; axis++) {
        array->shape[axis] = given->shape[axis];
        array->steps[axis] = given->strides[axis] >> shift;
        array->is_plain &= given->shape[axis] < 2 || given->strides[axis] % (1 << shift) == 0;
    }
    return true;
}

static PyObject *array_struct_name;

void mgs_exchange_start(void) {
    array_struct_name = PyUnicode_InternFromString("__array_struct__");
}

bool mgs_read_array(PyObject *export, PyObject *object, mgs_array *array) {
    PyObject *capsule = export == Py_None ? PyObject_GetAttr(object, array_struct_name)
                                          : PyObject_CallFunctionObjArgs(export, object, NULL);
    const bool read = capsule && (export == Py_None ? read_array_struct : read_dlpack)(capsule, array);
    Py_XDECREF(capsule);
    return read;
}
