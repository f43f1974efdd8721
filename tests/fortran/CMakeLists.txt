if(NOT TARGET libmgsolve-fortran)
  return()
endif()
add_compile_options("$<$<COMPILE_LANG_AND_ID:Fortran,GNU>:-O0;-fcheck=bounds>")
add_library(mgs_fortran_checks STATIC checks.f90)
target_link_libraries(mgs_fortran_checks PUBLIC libmgsolve-fortran)

# fortran_test(NAME FILE [LAUNCHER...])
function(fortran_test name file)
  add_executable(test_fortran_${name} ${file})
  target_link_libraries(test_fortran_${name} PRIVATE mgs_fortran_checks)
  add_test(NAME fortran.${name} COMMAND ${ARGN} $<TARGET_FILE:test_fortran_${name}>)
  set_tests_properties(fortran.${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300 ${mpi_test_properties})
endfunction()

fortran_test(operations operations_test.F90)
fortran_test(calls calls_test.f90)
target_compile_options(test_fortran_calls PRIVATE $<$<Fortran_COMPILER_ID:GNU>:-fopenmp>)
target_link_options(test_fortran_calls PRIVATE $<$<Fortran_COMPILER_ID:GNU>:-fopenmp>)
add_test(NAME fortran.stops_without_stat
         COMMAND sh -c "\"$0\" stop 2>&1; echo exit $?" $<TARGET_FILE:test_fortran_calls>)
set_tests_properties(fortran.stops_without_stat PROPERTIES PASS_REGULAR_EXPRESSION "mgsolve: b has shape.*exit 2")

if(MGSOLVE_CUDA)
  fortran_test(device device_test.f90)
  target_link_libraries(test_fortran_device PRIVATE CUDA::cudart)
endif()

set(module mgsolve)
if(TARGET libmgsolve-mpi-fortran)
  set(module mgsolve_mpi)
  if(MPI_Fortran_HAVE_F90_MODULE)
    list(APPEND bindings mpi)
  endif()
  if(MPI_Fortran_HAVE_F08_MODULE)
    list(APPEND bindings mpi_f08)
  endif()
endif()
foreach(binding ${bindings})
  fortran_test(${binding} mpi_test.F90 ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 2)
  target_link_libraries(test_fortran_${binding} PRIVATE libmgsolve-mpi-fortran MPI::MPI_Fortran)
  target_compile_definitions(test_fortran_${binding} PRIVATE $<$<STREQUAL:${binding},mpi_f08>:F08>)
  set_property(TEST fortran.${binding} APPEND PROPERTY ENVIRONMENT
               OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1)
endforeach()

add_test(NAME fortran.matches_the_headers
         COMMAND ${python} -B ${CMAKE_CURRENT_SOURCE_DIR}/header_test.py ${CMAKE_C_COMPILER} ${CMAKE_Fortran_COMPILER}
                 ${PROJECT_SOURCE_DIR}/include ${PROJECT_BINARY_DIR}/fortran/modules ${module})
