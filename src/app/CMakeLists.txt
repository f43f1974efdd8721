set(options "${CMAKE_BUILD_TYPE}, ${CMAKE_C_COMPILER_ID} ${CMAKE_C_COMPILER_VERSION}")
foreach(option MPI CUDA LTO)
  string(APPEND options ", MGSOLVE_${option}=${MGSOLVE_${option}}")
endforeach()
if(MGSOLVE_CUDA)
  string(APPEND options ", CUDA ${CUDAToolkit_VERSION}")
endif()
if(MGSOLVE_SANITIZE)
  string(APPEND options ", MGSOLVE_SANITIZE=${MGSOLVE_SANITIZE}")
endif()
set(build_info ${CMAKE_CURRENT_BINARY_DIR}/build_info.c)
add_custom_target(mgs_build_info
  COMMAND ${CMAKE_COMMAND} -DSOURCE_DIR=${PROJECT_SOURCE_DIR} -DOPTIONS=${options} -DOUTPUT=${build_info}
          -P ${PROJECT_SOURCE_DIR}/cmake/BuildInfo.cmake
  BYPRODUCTS ${build_info} VERBATIM)

mgs_room(app
  SOURCES backend.c checkpoint.c command_generate.c command_solve.c command_topo.c command_tune.c console.c files.c job.c
          launch.c meter.c outcome.c progress.c report.c same_job.c signals.c station.c summary.c trace.c ${build_info}
  USES mgs_base mgs_config mgs_topo mgs_io mgs_device mgs_engine mgs_tune mgs_mpi)
add_subdirectory(service)
add_dependencies(mgs_app mgs_build_info)

add_executable(mgsolve main.c)
target_link_libraries(mgsolve PRIVATE mgs_app)
set_target_properties(mgsolve PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
