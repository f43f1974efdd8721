# libmgsolve_sundials, where SUNDIALS 6 or 7 is found in single or double precision.
find_path(SUNDIALS_INCLUDE_DIR sundials/sundials_context.h HINTS ${SUNDIALS_ROOT} ENV SUNDIALS_ROOT PATH_SUFFIXES include)
# Before version 7 every library of SUNDIALS holds the generic functions.
find_library(SUNDIALS_LIBRARY NAMES sundials_core sundials_generic sundials_nvecserial NAMES_PER_DIR
             HINTS ${SUNDIALS_INCLUDE_DIR}/.. PATH_SUFFIXES lib lib64)
if(SUNDIALS_INCLUDE_DIR)
  file(STRINGS ${SUNDIALS_INCLUDE_DIR}/sundials/sundials_config.h settings REGEX "^#define SUNDIALS_")
endif()
if(NOT SUNDIALS_LIBRARY OR NOT settings MATCHES "VERSION_MAJOR [67]" OR settings MATCHES EXTENDED_PRECISION)
  message(STATUS "Leaving out libmgsolve_sundials, which needs SUNDIALS 6 or 7 (libsundials-dev, or SUNDIALS_ROOT)")
  return()
endif()
string(REGEX MATCH DOUBLE_PRECISION is_double "${settings}")
set(SUNDIALS_IS_DOUBLE ${is_double} PARENT_SCOPE)

mgs_shared_library(mgsolve_sundials sundials host.c matrix.c solver.c)
target_include_directories(libmgsolve_sundials SYSTEM PUBLIC ${SUNDIALS_INCLUDE_DIR})
target_link_libraries(libmgsolve_sundials PUBLIC libmgsolve ${SUNDIALS_LIBRARY})
set_target_properties(libmgsolve_sundials PROPERTIES INSTALL_RPATH "$ORIGIN" INSTALL_RPATH_USE_LINK_PATH ON)
if(settings MATCHES "VERSION_MAJOR 7" AND settings MATCHES "MPI_ENABLED 1") # its headers then include mpi.h
  find_package(MPI REQUIRED COMPONENTS C)
  target_include_directories(libmgsolve_sundials SYSTEM PUBLIC ${MPI_C_INCLUDE_DIRS})
endif()

if(MGSOLVE_CUDA)
  get_property(codes GLOBAL PROPERTY MGS_ARCHITECTURES)
  list(TRANSFORM codes PREPEND sm_)
  list(APPEND codes compute_75)
  list(JOIN codes "," codes)
  list(TRANSFORM CMAKE_CUDA_HOST_COMPILER PREPEND -ccbin= OUTPUT_VARIABLE host_compiler)
  add_custom_command(
    OUTPUT device.o
    COMMAND ${CMAKE_CUDA_COMPILER_LAUNCHER}
            ${CUDAToolkit_NVCC_EXECUTABLE} -c -std=c++17 --fmad=false -arch=compute_75 -code=${codes} ${host_compiler}
            -Xcompiler=-fPIC,-fno-exceptions,-fno-threadsafe-statics -I${SUNDIALS_INCLUDE_DIR}
            -I${PROJECT_SOURCE_DIR} -I${PROJECT_SOURCE_DIR}/include -MD -MF device.d
            -o device.o ${CMAKE_CURRENT_SOURCE_DIR}/device.cu
    DEPENDS device.cu
    DEPFILE device.d
    COMMENT "Compiling the GPU kernels of libmgsolve_sundials"
    VERBATIM)
  target_sources(libmgsolve_sundials PRIVATE device.o)
  target_compile_definitions(libmgsolve_sundials PRIVATE MGS_SUNDIALS_CUDA)
  target_link_libraries(libmgsolve_sundials PRIVATE CUDA::cudart_static) # it loads where there is no toolkit
endif()
