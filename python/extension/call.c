#include "call.h"

#include <stdlib.h>
#include <string.h>

#define SYMBOL(symbol, ...) #symbol,
static const char *const symbols[] = {MGS_ALL_OPERATIONS(SYMBOL)};

const char *mgs_operation_symbol(mgs_operation operation) {
    return symbols[operation];
}

bool mgs_operation_find(const char *symbol, size_t length, mgs_operation *operation) {
    for (*operation = 0; *operation < MGS_OPERATIONS; ++*operation)
        if (strlen(symbols[*operation]) == length && memcmp(symbols[*operation], symbol, length) == 0)
            return true;
    return false;
}

int mgs_type_bytes(int type) {
    return type < MGS_INT32 ? mgs_dtype_bytes((mgs_dtype)type) : (int)sizeof(int32_t);
}

void mgs_array_pack(mgs_array *array) {
    uint64_t step = 1; /* it may wrap for a shape that no allocator will accept */
    for (int axis = array->axes - 1; axis >= 0; axis--) {
        array->steps[axis] = (int64_t)step;
        step *= array->shape[axis] ? (uint64_t)array->shape[axis] : 1;
    }
}

static mgs_array_form form_of(const mgs_call *call, mgs_role role) {
    return mgs_operation_row_of(call->problem.operation)->arrays[role];
}

static int type_of(const mgs_call *call, mgs_role role) {
    const mgs_element element = form_of(call, role).element;
    if (element == MGS_REALS)
        return mgs_dtype_is_double(call->problem.dtype) ? MGS_FLOAT64 : MGS_FLOAT32;
    return element == MGS_INTEGERS ? MGS_INT32 : (int)call->problem.dtype;
}

bool mgs_totals_extend(mgs_totals *totals, const int32_t *sizes, int64_t end) {
    mgs_totals sums = *totals;
    for (; sums.systems < end; sums.systems++) {
        const int32_t n = sizes[sums.systems];
        if (n < 0 || n > MGS_MAX_N)
            return false;
        sums.rows += n;
        sums.entries += (int64_t)n * n;
        sums.largest = n > sums.largest ? n : sums.largest;
    }
    *totals = sums;
    return true;
}

int64_t mgs_call_flat_length(const mgs_call *call, mgs_role role, const mgs_totals *totals) {
    const mgs_array_form form = form_of(call, role);
    if (form.columns == MGS_N)
        return totals->entries;
    return (form.rows == MGS_N ? totals->rows : totals->systems) *
           mgs_extent_of(&call->problem, form.columns);
}

static bool infer_mixed(mgs_call *call) {
    const mgs_array *b = call->arrays[MGS_B];
    if (!mgs_totals_extend(&call->totals, call->sizes, call->count) || call->totals.rows == 0 ||
        (b && b->axes != 1))
        return false;
    call->problem.nrhs = b ? b->shape[0] / call->totals.rows : 0;
    for (mgs_role role = 0; role < MGS_ROLES; role++) {
        const mgs_array *array = call->arrays[role];
        if (array && (array->axes != 1 || array->shape[0] != mgs_call_flat_length(call, role, &call->totals)))
            return false;
    }
    return true;
}

/* Checks an input's own axes, and broadcasts the others into `lead`. */
static bool take_shape(mgs_call *call, mgs_role role) {
    const mgs_array *array = call->arrays[role];
    const mgs_array_form form = form_of(call, role);
    const int rank = call->ranks[role], own = array->axes - rank;
    if ((rank > 0 && array->shape[own] != mgs_extent_of(&call->problem, form.rows)) ||
        (rank > 1 && array->shape[own + 1] != mgs_extent_of(&call->problem, form.columns)))
        return false;
    for (int axis = 0; axis < own; axis++) {
        int64_t *length = &call->lead[call->lead_axes - own + axis];
        if (*length == 1)
            *length = array->shape[axis];
        else if (array->shape[axis] != 1 && array->shape[axis] != *length)
            return false;
    }
    return true;
}

static bool infer_uniform(mgs_call *call) {
    const mgs_array *a = call->arrays[MGS_A], *b = call->arrays[MGS_B];
    if (a->axes < 2 || (b && b->axes < 1))
        return false;
    const int64_t m = a->shape[a->axes - 2], n = a->shape[a->axes - 1];
    if (m < 1 || n < 1 || m > INT32_MAX || n > INT32_MAX)
        return false;
    const bool has_vectors = b && (b->axes == 1 || b->axes == a->axes - 1);
    call->problem.n = (int32_t)n;
    call->problem.m = form_of(call, MGS_A).rows == MGS_M ? (int32_t)m : 0;
    call->problem.nrhs = !b ? 0 : has_vectors ? 1 : b->shape[b->axes - 1];
    if (llabs(a->steps[a->axes - 1]) > llabs(a->steps[a->axes - 2]))
        call->problem.layout = MGS_COLUMN_MAJOR;

    call->lead_axes = 0;
    for (mgs_role role = 0; role < MGS_ROLES; role++) {
        const mgs_array_form form = form_of(call, role);
        call->ranks[role] =
            (form.rows > MGS_ONE) + (form.columns > MGS_ONE) - (has_vectors && form.columns == MGS_NRHS);
        const int own = call->arrays[role] ? call->arrays[role]->axes - call->ranks[role] : 0;
        if (own < 0 || own > MGS_MOST_AXES - 2 ||
            (role > MGS_B && own > call->lead_axes && call->lead_axes > 0))
            return false;
        while (call->lead_axes < own)
            call->lead[call->lead_axes++] = 1;
    }
    for (mgs_role role = 0; role < MGS_ROLES; role++)
        if (call->arrays[role] && !take_shape(call, role))
            return false;
    call->count = 1;
    for (int axis = 0; axis < call->lead_axes; axis++)
        if (__builtin_mul_overflow(call->count, call->lead[axis], &call->count))
            return false;
    return true;
}

bool mgs_call_infer(mgs_call *call) {
    const mgs_array *a = call->arrays[MGS_A];
    if (!a || a->type >= MGS_INT32)
        return false;
    call->problem.dtype = (mgs_dtype)a->type;
    for (mgs_role role = 0; role < MGS_ROLES; role++) {
        const mgs_array *array = call->arrays[role];
        if (!array && role < MGS_GAMMA && form_of(call, role).direction == MGS_READ)
            return false;
        if (!array)
            continue;
        if (form_of(call, role).direction != MGS_READ || array->type != type_of(call, role) ||
            array->gpu != a->gpu)
            return false;
        call->problem.extras |= mgs_extra_of(role);
    }
    return call->sizes ? infer_mixed(call) : infer_uniform(call);
}

void mgs_call_shape_output(const mgs_call *call, mgs_role role, mgs_array *output) {
    output->type = type_of(call, role);
    output->gpu = call->arrays[MGS_A]->gpu;
    if (call->sizes) {
        output->axes = 1;
        output->shape[0] = mgs_call_flat_length(call, role, &call->totals);
        return;
    }
    output->axes = call->lead_axes + call->ranks[role];
    memcpy(output->shape, call->lead, (size_t)call->lead_axes * sizeof *call->lead);
    output->shape[call->lead_axes] = mgs_extent_of(&call->problem, form_of(call, role).rows);
    output->shape[call->lead_axes + 1] = mgs_extent_of(&call->problem, form_of(call, role).columns);
}

bool mgs_call_fits_output(const mgs_call *call, mgs_role role) {
    const mgs_array *given = call->arrays[role];
    mgs_array right;
    mgs_call_shape_output(call, role, &right);
    return given->type == right.type && given->gpu == right.gpu && given->axes == right.axes &&
           memcmp(given->shape, right.shape, (size_t)right.axes * sizeof *right.shape) == 0;
}

typedef struct span {
    uintptr_t low, high;
} span;

static span span_of(const mgs_array *array) {
    const int bytes = mgs_type_bytes(array->type);
    span all = {(uintptr_t)array->data, (uintptr_t)array->data + bytes};
    for (int axis = 0; axis < array->axes; axis++) {
        const int64_t reach = array->steps[axis] * (array->shape[axis] - 1) * bytes;
        *(reach < 0 ? &all.low : &all.high) += (uintptr_t)reach;
    }
    return all;
}

/* Work in place on a or b is safe, since each system's input is read before its output is written. The
 * library does not do it for mixed sizes. */
static bool is_spoiled_by_x(const mgs_call *call, mgs_role role) {
    const mgs_array *input = call->arrays[role], *x = call->arrays[MGS_X];
    const size_t bytes = (size_t)x->axes * sizeof(int64_t);
    if (!call->sizes && role <= MGS_B && input->data == x->data && input->axes == x->axes &&
        call->ranks[role] == call->ranks[MGS_X] && memcmp(input->shape, x->shape, bytes) == 0 &&
        memcmp(input->steps, x->steps, bytes) == 0)
        return false;
    const span read = span_of(input), written = span_of(x);
    return read.low < written.high && written.low < read.high;
}

bool mgs_call_can_use(const mgs_call *call, mgs_role role) {
    const mgs_array *array = call->arrays[role];
    const int own = array->axes - call->ranks[role];
    const int64_t *shape = array->shape, *steps = array->steps;
    bool usable = array->is_plain;
    for (int axis = 0; axis < array->axes; axis++) {
        if (shape[axis] == 0)
            return true;
        /* To the library, a step of 0 within a system means the default one. */
        if (shape[axis] > 1 &&
            (call->sizes ? steps[axis] != 1 : !steps[axis] && (axis >= own || role == MGS_X)))
            usable = false;
    }
    /* It takes lines that overlap, as in a sliding window, for a mistake. */
    if (call->ranks[role] == 2 && shape[own] > 1 && shape[own + 1] > 1)
        for (int axis = own, other = own + 1; axis < own + 2; axis++, other--)
            usable &= steps[axis] != 1 || llabs(steps[other]) >= shape[axis];
    return usable && (role == MGS_X || !call->arrays[MGS_X] || !is_spoiled_by_x(call, role));
}

int64_t mgs_call_step(const mgs_call *call, mgs_role role, int axis) {
    const mgs_array *array = call->arrays[role];
    const int own = axis - call->lead_axes + array->axes - call->ranks[role];
    return own >= 0 && array->shape[own] > 1 ? array->steps[own] : 0;
}

bool mgs_call_describe(mgs_call *call, mgs_role role) {
    const mgs_array *array = call->arrays[role];
    const mgs_array_form form = form_of(call, role);
    mgsolve_input *described = &call->described[role];
    if (call->count == 0 || (form.columns == MGS_NRHS && call->problem.nrhs == 0))
        return true;
    described->data = array->data;
    if (call->sizes)
        return true;

    /* The step along an axis of one entry is arbitrary, and may be one that the library refuses. */
    const int rank = call->ranks[role], own = array->axes - rank;
    const int64_t down = rank > 0 && array->shape[own] > 1 ? array->steps[own] : 0;
    const int64_t across = rank > 1 && array->shape[own + 1] > 1 ? array->steps[own + 1] : 0;
    const bool by_rows = call->problem.layout == MGS_ROW_MAJOR && form.columns != MGS_NO_AXIS;
    described->ld = by_rows ? down : across;
    described->inc = by_rows ? across : down;

    int64_t stride = 0, systems = 1;
    for (int axis = call->lead_axes - 1; axis >= 0; systems *= call->lead[axis--]) {
        const int64_t step = mgs_call_step(call, role, axis);
        if (systems == 1)
            stride = step;
        else if (call->lead[axis] > 1 && step != stride * systems) {
            described->data = NULL;
            return false;
        }
    }
    described->stride = stride || call->count == 1 ? stride : MGSOLVE_SHARED;
    return true;
}
