# mgs_fortran_library(NAME EXPORT_NAME file...) declares libNAME. All module files go to one folder.
function(mgs_fortran_library name export_name)
  add_library(lib${name} SHARED ${ARGN})
  add_library(mgsolve::${export_name} ALIAS lib${name})
  target_include_directories(lib${name} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_BINARY_DIR}/modules>)
  target_link_options(lib${name} PRIVATE LINKER:--as-needed LINKER:-z,nodelete) # a thread calls back as it ends
  set_target_properties(lib${name} PROPERTIES
    OUTPUT_NAME ${name} EXPORT_NAME ${export_name} VERSION ${PROJECT_VERSION} SOVERSION 0 INSTALL_RPATH "$ORIGIN"
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} Fortran_MODULE_DIRECTORY modules C_VISIBILITY_PRESET hidden)
endfunction()

# Threads call these at once, so no local variable may be static.
add_compile_options("$<$<COMPILE_LANG_AND_ID:Fortran,GNU>:-frecursive;-Wall;-Wextra>")

mgs_fortran_library(mgsolve-fortran fortran arrays.F90 binding.f90 c_calls.f90 contexts.F90 mgsolve.F90 thread_context.c
                    views.F90)
target_link_libraries(libmgsolve-fortran PUBLIC libmgsolve PRIVATE Threads::Threads)

if(MGSOLVE_MPI)
  mgs_fortran_library(mgsolve-mpi-fortran mpi_fortran communicators.c mgsolve_mpi.F90)
  target_link_libraries(libmgsolve-mpi-fortran PUBLIC libmgsolve-fortran PRIVATE libmgsolve_mpi)
  if(MPI_Fortran_HAVE_F08_MODULE)
    target_compile_definitions(libmgsolve-mpi-fortran PRIVATE HAVE_MPI_F08)
    target_link_libraries(libmgsolve-mpi-fortran PRIVATE MPI::MPI_Fortran)
  else()
    message(STATUS "MPI has no mpi_f08 module for this compiler, so mgsolve_mpi takes only integer communicators")
  endif()
endif()
