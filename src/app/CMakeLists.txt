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
  SOURCES audit.c backend.c checkpoint.c command_generate.c command_solve.c command_topo.c command_tune.c console.c
          facts.c files.c job.c launch.c lock_wait.c meter.c outcome.c parallel.c progress.c report.c same_job.c
          sharing.c signals.c station.c summary.c trace.c ${build_info}
  USES mgs_base mgs_config mgs_topo mgs_io mgs_device mgs_engine mgs_tune mgs_plan mgs_mpi)
add_subdirectory(service)
add_dependencies(mgs_app mgs_build_info)

# xxHash is used as a header, so that the program needs no library for it.
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
set(isas portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64")
  list(APPEND isas avx2 avx512)
  set(avx2_flags -mavx2)
  set(avx512_flags -mavx512f)
endif()
foreach(isa ${isas})
  add_library(mgs_xxh3_${isa} OBJECT xxh3.c)
  target_compile_options(mgs_xxh3_${isa} PRIVATE ${${isa}_flags})
  target_compile_definitions(mgs_xxh3_${isa} PRIVATE VARIANT=mgs_xxh3_${isa})
  target_include_directories(mgs_xxh3_${isa} SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
  target_sources(mgs_app PRIVATE $<TARGET_OBJECTS:mgs_xxh3_${isa}>)
endforeach()

add_executable(mgsolve main.c)
target_link_libraries(mgsolve PRIVATE mgs_app)
add_executable(mgsolve-unhashed EXCLUDE_FROM_ALL main.c ${PROJECT_SOURCE_DIR}/bench/no_hash.c)
target_link_libraries(mgsolve-unhashed PRIVATE mgs_app)
set_target_properties(mgsolve mgsolve-unhashed PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
