set(options "${CMAKE_BUILD_TYPE}, ${CMAKE_C_COMPILER_ID} ${CMAKE_C_COMPILER_VERSION}")
foreach(option MPI CUDA LTO)
  string(APPEND options ", MGSOLVE_${option}=${MGSOLVE_${option}}")
endforeach()
if(MGSOLVE_CUDA)
  string(APPEND options ", CUDA ${CUDAToolkit_VERSION}")
endif()
get_target_property(formats mgs_io FORMATS)
list(JOIN formats " " formats)
string(APPEND options ", formats: ${formats}")
if(MGSOLVE_SANITIZE)
  string(APPEND options ", MGSOLVE_SANITIZE=${MGSOLVE_SANITIZE}")
endif()
set(build_info ${CMAKE_CURRENT_BINARY_DIR}/build_info.c)
add_custom_target(mgs_build_info
  COMMAND ${CMAKE_COMMAND} -DSOURCE_DIR=${PROJECT_SOURCE_DIR} -DOPTIONS=${options} -DOUTPUT=${build_info}
          -P ${PROJECT_SOURCE_DIR}/cmake/BuildInfo.cmake
  BYPRODUCTS ${build_info} VERBATIM)

mgs_library(job
  SOURCES backend.c console.c failure.c files.c gpu_monitor.c job.c local.c lock_wait.c outcome.c progress.c
          rank_resources.c report.c sharing.c summary.c trace.c ${build_info}
  USES mgs_checkpoint mgs_plan)
add_dependencies(mgs_job mgs_build_info)
