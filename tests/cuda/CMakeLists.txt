add_library(mgs_test_fibres STATIC attempts.cpp fibres.cpp)
target_link_libraries(mgs_test_fibres PUBLIC mgs_test_support mgs_cuda)
set_source_files_properties(fibres.cpp PROPERTIES COMPILE_OPTIONS -O2) # every barrier and shuffle runs it

mgs_test(cuda SOURCES cholesky_test.cpp header_logic_test.cpp least_squares_test.cpp logic_test.cpp retry_test.cpp
                      small_test.cpp variant_test.cpp
         USES mgs_test_fibres mgs_device)
mgs_test(cuda_gpu SOURCES gpu_test.cpp USES mgs_device)
# No sanitizer has anything to find in NVRTC's work.
if(MGSOLVE_CUDA AND TARGET CUDA::nvrtc AND NOT MGSOLVE_SANITIZE)
  mgs_test(cuda_header SOURCES header_test.cpp USES mgs_device CUDA::nvrtc)
  mgs_embed_text(test_cuda_header mgs_test_header ${PROJECT_BINARY_DIR}/include/mgsolve/device.cuh)
  mgs_embed_text(test_cuda_header mgs_test_header_calls header_calls.cuh)
  add_dependencies(test_cuda_header device_header)
endif()
# The kernels read vectors of elements through a type of their own.
set_source_files_properties(cholesky_test.cpp least_squares_test.cpp logic_test.cpp PROPERTIES COMPILE_OPTIONS -fno-strict-aliasing)

foreach(type float32 float64 complex64 complex128)
  add_library(mgs_test_retry_${type} OBJECT retry_body.cpp)
  mgs_select_type(mgs_test_retry_${type} ${type})
  target_compile_definitions(mgs_test_retry_${type} PRIVATE RETRY_BODY=retry_${type} INSTRUMENTED)
  target_link_libraries(test_cuda PRIVATE mgs_test_retry_${type})
endforeach()
