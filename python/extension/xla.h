/* JAX calls the library through XLA's foreign function interface. These are the parts of its C structs that
 * are used, so that a build needs no jaxlib. They only ever grow at their ends, and a test compares them with
 * jaxlib's own header. */
#ifndef MGS_PYTHON_XLA_H
#define MGS_PYTHON_XLA_H

#include <stddef.h>
#include <stdint.h>

enum { XLA_NEWEST_MINOR_VERSION = 4, XLA_METADATA = 1, XLA_EXECUTE = 3 };
enum { XLA_INVALID_ARGUMENT = 3, XLA_INTERNAL = 13 };
enum { XLA_S32 = 4, XLA_F32 = 11, XLA_F64 = 12, XLA_C64 = 15, XLA_C128 = 18 };

typedef struct xla_version {
    size_t size;
    void *extension;
    int major, minor;
} xla_version;

typedef struct xla_metadata {
    size_t size;
    xla_version version;
    uint32_t traits;
} xla_metadata;

typedef struct xla_extension {
    size_t size;
    int type;
    void *next;
    xla_metadata *metadata;
} xla_extension;

typedef struct xla_error_request {
    size_t size;
    void *extension;
    const char *message;
    int code;
} xla_error_request;

typedef struct xla_stream_request {
    size_t size;
    void *extension, *context, *stream;
} xla_stream_request;

typedef struct xla_ordinal_request {
    size_t size;
    void *extension, *context;
    int32_t ordinal;
} xla_ordinal_request;

/* Each function returns an error, or null. */
typedef struct xla_api {
    size_t size;
    void *extension;
    xla_version version;
    void *internal;
    void *(*create_error)(xla_error_request *request);
    void *unused[3];
    void *(*get_stream)(xla_stream_request *request);
    void *more_unused[12];
    void *(*get_ordinal)(xla_ordinal_request *request);
} xla_api;

typedef struct xla_buffer {
    size_t size;
    void *extension;
    int type;
    void *data;
    int64_t axes, *shape;
} xla_buffer;

typedef struct xla_buffers {
    size_t size;
    void *extension;
    int64_t count;
    int *kinds;
    xla_buffer **buffers;
} xla_buffers;

typedef struct xla_text {
    const char *data;
    size_t length;
} xla_text;

typedef struct xla_array {
    int type;
    size_t length;
    const int32_t *data;
} xla_array;

typedef struct xla_attributes {
    size_t size;
    void *extension;
    int64_t count;
    int *kinds;
    xla_text **names;
    void **values;
} xla_attributes;

typedef struct xla_frame {
    size_t size;
    xla_extension *extension;
    const xla_api *api;
    void *context;
    int stage;
    xla_buffers inputs, outputs;
    xla_attributes attributes;
} xla_frame;

/* The attributes are the texts `operation`, `options`, `variant` (a digit) and `roles` (the inputs' names),
 * and for mixed sizes the int32 array `sizes`. Buffers come in the order of mgs_role. */
void *mgs_xla_on_cpu(xla_frame *frame);
void *mgs_xla_on_gpu(xla_frame *frame);

#endif
