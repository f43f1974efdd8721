mgs_test(device_gpu SOURCES gpu_test.cpp operations_test.cpp USES mgs_device)
mgs_test(device_logic SOURCES logic_test.cpp USES mgs_test_fibres mgs_device)
# The kernels read vectors of elements through a type of their own.
set_source_files_properties(logic_test.cpp PROPERTIES COMPILE_OPTIONS -fno-strict-aliasing)

if(MGSOLVE_CUDA)
  # A test that links this has it loaded already when the device layer asks for libcuda.so.1.
  add_library(mgs_test_fake_driver SHARED fake_driver.c)
  set_target_properties(mgs_test_fake_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
  target_include_directories(mgs_test_fake_driver SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_compile_options(mgs_test_fake_driver PRIVATE -Wno-unused-parameter)
  target_link_libraries(mgs_test_fake_driver PRIVATE mgs_cpu)
  # An RPATH, unlike a RUNPATH, comes before a real driver on LD_LIBRARY_PATH.
  target_link_options(mgs_test_fake_driver INTERFACE LINKER:--disable-new-dtags)

  # The same for NVRTC, in a folder of its own so that only the tests that link it find it.
  add_library(mgs_test_fake_nvrtc SHARED fake_nvrtc.c)
  set_target_properties(mgs_test_fake_nvrtc PROPERTIES OUTPUT_NAME nvrtc SOVERSION ${CUDAToolkit_VERSION_MAJOR}
                                                       LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/nvrtc)
  target_include_directories(mgs_test_fake_nvrtc SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_compile_options(mgs_test_fake_nvrtc PRIVATE -Wno-unused-parameter)

  mgs_test(device SOURCES driver_test.cpp executor_test.cpp USES mgs_device mgs_test_fake_driver)
endif()
