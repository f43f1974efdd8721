// Compiles only if python/extension/xla.h agrees with the header of the installed jaxlib.
#include <xla.h>
#include <xla/ffi/api/c_api.h>

#define SAME(ours, our_member, theirs, their_member)                                                         \
    static_assert(offsetof(ours, our_member) == offsetof(XLA_FFI_##theirs, their_member) &&                  \
                  sizeof(ours::our_member) == sizeof(XLA_FFI_##theirs::their_member))

SAME(xla_version, minor, Api_Version, minor_version);
SAME(xla_metadata, traits, Metadata, traits);
SAME(xla_extension, metadata, Metadata_Extension, metadata);
SAME(xla_error_request, code, Error_Create_Args, errc);
SAME(xla_stream_request, stream, Stream_Get_Args, stream);
SAME(xla_ordinal_request, ordinal, DeviceOrdinal_Get_Args, device_ordinal);
SAME(xla_api, create_error, Api, XLA_FFI_Error_Create);
SAME(xla_api, get_stream, Api, XLA_FFI_Stream_Get);
SAME(xla_api, get_ordinal, Api, XLA_FFI_DeviceOrdinal_Get);
SAME(xla_buffer, shape, Buffer, dims);
SAME(xla_buffers, buffers, Args, args);
SAME(xla_text, length, ByteSpan, len);
SAME(xla_array, data, Array, data);
SAME(xla_attributes, values, Attrs, attrs);
SAME(xla_frame, stage, CallFrame, stage);
SAME(xla_frame, outputs, CallFrame, rets);
SAME(xla_frame, attributes, CallFrame, attrs);

#define EQUAL(ours, theirs) static_assert(+XLA_##ours == +XLA_FFI_##theirs)

EQUAL(METADATA, Extension_Metadata);
EQUAL(EXECUTE, ExecutionStage_EXECUTE);
EQUAL(INVALID_ARGUMENT, Error_Code_INVALID_ARGUMENT);
EQUAL(INTERNAL, Error_Code_INTERNAL);
EQUAL(S32, DataType_S32);
EQUAL(F32, DataType_F32);
EQUAL(F64, DataType_F64);
EQUAL(C64, DataType_C64);
EQUAL(C128, DataType_C128);
