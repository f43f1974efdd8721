# The two libraries share private structs, so each carries a hash of the host code that it was built from.
set(patterns ${PROJECT_SOURCE_DIR}/include/mgsolve/*.h)
foreach(room kernels kernels/cpu src/api src/base src/config src/device src/engine src/io src/plan src/tune)
  list(APPEND patterns ${PROJECT_SOURCE_DIR}/${room}/*.[ch])
endforeach()
file(GLOB hashed CONFIGURE_DEPENDS ${patterns})
add_custom_command(OUTPUT build_id.c
                   COMMAND ${CMAKE_COMMAND} -DOUTPUT=build_id.c -DVERSION=${PROJECT_VERSION}
                           -DOPTIONS=$<BOOL:${MGSOLVE_CUDA}> "-DSOURCES=${hashed}"
                           -P ${CMAKE_CURRENT_SOURCE_DIR}/build_id.cmake
                   DEPENDS build_id.cmake ${hashed} VERBATIM)

add_library(mgs_api OBJECT arguments.c context.c execute.c gpus.c plan.c unbound.c
                           ${CMAKE_CURRENT_BINARY_DIR}/build_id.c)
target_link_libraries(mgs_api PUBLIC mgs_config mgs_io mgs_plan)

# mgs_shared_library(NAME EXPORT_NAME file...) declares libNAME, which exports what NAME.map lists.
function(mgs_shared_library name export_name)
  set(map ${CMAKE_CURRENT_SOURCE_DIR}/${name}.map)
  add_library(lib${name} SHARED ${ARGN})
  add_library(mgsolve::${export_name} ALIAS lib${name})
  target_link_libraries(lib${name} PRIVATE mgs_api)
  target_link_options(lib${name} PRIVATE "LINKER:--version-script=${map}" LINKER:--as-needed)
  target_include_directories(lib${name} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  set_target_properties(lib${name} PROPERTIES OUTPUT_NAME ${name} EXPORT_NAME ${export_name} LINK_DEPENDS ${map}
                                              LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  if(NOT SKBUILD) # a wheel cannot hold symbolic links
    set_target_properties(lib${name} PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
  endif()
endfunction()

mgs_shared_library(mgsolve mgsolve)

if(MGSOLVE_MPI AND NOT SKBUILD)
  find_package(MPI REQUIRED COMPONENTS C)
  mgs_shared_library(mgsolve_mpi mpi collective.c)
  target_link_libraries(libmgsolve_mpi PRIVATE mgs_mpi PUBLIC $<BUILD_INTERFACE:MPI::MPI_C> INTERFACE libmgsolve)
endif()
