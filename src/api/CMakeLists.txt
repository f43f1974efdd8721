# The two libraries meet in private structs, so each carries the release and a hash of the headers that define them.
set(digests "")
foreach(header src/api/collective.h src/base/error.h mpi/comm/comm.h mpi/distribute/node.h)
  file(SHA256 ${PROJECT_SOURCE_DIR}/${header} digest)
  string(SUBSTRING ${digest} 0 6 digest)
  string(APPEND digests ${digest})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${header})
endforeach()
add_compile_definitions(MGS_BUILD_ID="${PROJECT_VERSION}+${digests}")

add_library(mgs_api OBJECT arguments.c context.c execute.c gpus.c grouped_factors.c mixed.c overlap.c plan.c regions.c)
target_link_libraries(mgs_api PUBLIC mgs_config mgs_io mgs_plan)

# mgs_shared_library(NAME EXPORT_NAME file...) declares libNAME, which exports what NAME.map lists.
function(mgs_shared_library name export_name)
  set(map ${CMAKE_CURRENT_SOURCE_DIR}/${name}.map)
  add_library(lib${name} SHARED ${ARGN})
  add_library(mgsolve::${export_name} ALIAS lib${name})
  target_link_options(lib${name} PRIVATE "LINKER:--version-script=${map}" LINKER:--as-needed)
  target_link_options(lib${name} PRIVATE LINKER:-z,nodelete) # a CUDA graph calls back when it is destroyed
  target_include_directories(lib${name} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                                  $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>)
  add_dependencies(lib${name} device_header)
  set_target_properties(lib${name} PROPERTIES OUTPUT_NAME ${name} EXPORT_NAME ${export_name} LINK_DEPENDS ${map}
                                              LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  if(NOT SKBUILD) # a wheel cannot hold symbolic links
    set_target_properties(lib${name} PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
  endif()
endfunction()

mgs_shared_library(mgsolve mgsolve unbound.c)
target_link_libraries(libmgsolve PRIVATE mgs_api)

if(MGSOLVE_MPI AND NOT SKBUILD)
  find_package(MPI REQUIRED COMPONENTS C)
  target_sources(libmgsolve PRIVATE collective.c roots_memory.c)
  target_link_libraries(libmgsolve PRIVATE mgs_distribute)
  mgs_shared_library(mgsolve_mpi mpi mpi_calls.c)
  target_link_libraries(libmgsolve_mpi PUBLIC libmgsolve $<BUILD_INTERFACE:MPI::MPI_C> PRIVATE mgs_mpi m)
  set_property(TARGET libmgsolve_mpi APPEND PROPERTY INSTALL_RPATH "$ORIGIN")
endif()
