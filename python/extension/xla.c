/* Runs on XLA's threads, and never takes Python's lock. */
#include "module.h"

#include "call.h"
#include "contexts.h"
#include "xla.h"

static void *fail(const xla_frame *frame, int code, const char *message) {
    return frame->api->create_error(&(xla_error_request){sizeof(xla_error_request), NULL, message, code});
}

static const void *attribute(const xla_frame *frame, const char *wanted) {
    for (int64_t i = 0; i < frame->attributes.count; i++) {
        const xla_text *name = frame->attributes.names[i];
        if (name->length == strlen(wanted) && memcmp(name->data, wanted, name->length) == 0)
            return frame->attributes.values[i];
    }
    return NULL;
}

static bool read_attributes(const xla_frame *frame, mgs_call *call) {
    const xla_text *operation = attribute(frame, "operation"), *options = attribute(frame, "options"),
                   *variant = attribute(frame, "variant");
    const xla_array *sizes = attribute(frame, "sizes");
    if (!operation || !options || !variant || variant->length != 1 || (sizes && sizes->type != XLA_S32))
        return false;
    call->variant = *variant->data - '0';
    call->options = options->length ? options->data : "";
    call->options_bytes = options->length;
    call->sizes = sizes ? sizes->data : NULL;
    call->count = sizes ? (int64_t)sizes->length : 0;
    return mgs_options_are_paired(call->options, call->options_bytes) &&
           mgs_operation_find(operation->data, operation->length, &call->problem.operation);
}

/* XLA's buffers are dense and in C order. */
static bool read_buffer(const xla_buffers *list, int64_t index, int gpu, mgs_array *array) {
    static const int types[] = {[MGS_FLOAT32] = XLA_F32,
                                [MGS_FLOAT64] = XLA_F64,
                                [MGS_COMPLEX64] = XLA_C64,
                                [MGS_COMPLEX128] = XLA_C128,
                                [MGS_INT32] = XLA_S32};
    const xla_buffer *buffer = index < list->count ? list->buffers[index] : NULL;
    if (!buffer || buffer->axes > MGS_MOST_AXES)
        return false;
    for (array->type = 0; array->type < MGS_OTHER_TYPE && types[array->type] != buffer->type;)
        array->type++;
    array->data = buffer->data;
    array->gpu = gpu;
    array->axes = (int)buffer->axes;
    for (int axis = 0; axis < array->axes; axis++)
        array->shape[axis] = buffer->shape[axis];
    mgs_array_pack(array);
    return true;
}

static bool read_buffers(const xla_frame *frame, int gpu, mgs_call *call, mgs_array arrays[MGS_ROLES]) {
    const xla_text *roles = attribute(frame, "roles");
    int64_t inputs = 0, outputs = 0;
    for (mgs_role role = 0; roles && role < MGS_ROLES; role++) {
        char word[32];
        const int length = snprintf(word, sizeof word, " %s ", mgs_role_name(role));
        if (!memmem(roles->data, roles->length, word, (size_t)length))
            continue;
        if (!read_buffer(&frame->inputs, inputs++, gpu, &arrays[role]))
            return false;
        call->arrays[role] = &arrays[role];
    }
    if (call->problem.operation == MGS_OPERATION_SOLVE && call->variant == 1 && arrays[MGS_A].axes >= 2) {
        /* Exchanging the steps of a square matrix transposes it. */
        int64_t *steps = arrays[MGS_A].steps + arrays[MGS_A].axes - 2;
        steps[1] = steps[0];
        steps[0] = 1;
        call->variant = 0;
    }
    if (!mgs_call_infer(call))
        return false;
    for (mgs_role role = 0; role < MGS_ROLES; role++) {
        if (role < MGS_GAMMA && mgs_direction_of(call->problem.operation, role) == MGS_WRITTEN) {
            call->arrays[role] = &arrays[role];
            if (!read_buffer(&frame->outputs, outputs++, gpu, &arrays[role]) ||
                !mgs_call_fits_output(call, role))
                return false;
        }
        if (call->arrays[role] && !mgs_call_describe(call, role))
            return false;
    }
    return true;
}

static void *execute(const xla_frame *frame, int gpu, void *stream) {
    mgs_array arrays[MGS_ROLES] = {0};
    mgs_call call = {.stream = stream};
    if (!read_attributes(frame, &call) || !read_buffers(frame, gpu, &call, arrays))
        return fail(frame, XLA_INVALID_ARGUMENT, "this call was not made for mgsolve " MGSOLVE_VERSION);
    mgsolve_code code = MGSOLVE_SUCCESS;
    for (mgs_progress progress = {0}; progress.done.systems < call.count && code == MGSOLVE_SUCCESS;)
        code = mgs_call_run_slice(&call, &progress);
    if (mgs_log_has_lines() && Py_IsInitialized())
        Py_AddPendingCall(mgs_python_log, NULL);
    if (code == MGSOLVE_SUCCESS)
        return NULL;
    return fail(frame, code == MGSOLVE_INVALID ? XLA_INVALID_ARGUMENT : XLA_INTERNAL, mgs_thread_message());
}

/* Answers XLA's question for the handler's version, and says whether the frame asks for work instead. The
 * traits stay zero, since XLA would capture a graph before the call has a plan. */
static bool asks_for_work(xla_frame *frame) {
    if (!frame->extension || frame->extension->type != XLA_METADATA)
        return frame->stage == XLA_EXECUTE;
    const int minor = frame->api ? frame->api->version.minor : XLA_NEWEST_MINOR_VERSION;
    xla_metadata *metadata = frame->extension->metadata;
    metadata->version = (xla_version){sizeof(xla_version), NULL, 0,
                                      minor < XLA_NEWEST_MINOR_VERSION ? minor : XLA_NEWEST_MINOR_VERSION};
    metadata->traits = 0;
    return false;
}

void *mgs_xla_on_cpu(xla_frame *frame) {
    return asks_for_work(frame) ? execute(frame, MGS_NO_GPU, NULL) : NULL;
}

void *mgs_xla_on_gpu(xla_frame *frame) {
    if (!asks_for_work(frame))
        return NULL;
    if (frame->api->size < sizeof(xla_api))
        return fail(frame, XLA_INTERNAL, "this JAX is too old for mgsolve to use on a GPU");
    xla_stream_request stream = {sizeof stream, NULL, frame->context};
    xla_ordinal_request device = {sizeof device, NULL, frame->context};
    void *error = frame->api->get_stream(&stream);
    if (!error)
        error = frame->api->get_ordinal(&device);
    return error ? error : execute(frame, device.ordinal, stream.stream);
}
