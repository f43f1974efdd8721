mgs_test(api SOURCES arguments_test.cpp caller_test.cpp host_test.cpp mixed_test.cpp options_test.cpp USES libmgsolve)
target_compile_definitions(test_api PRIVATE SAMPLE_CONFIGURATION="${PROJECT_SOURCE_DIR}/config/solver.conf")
if(MGSOLVE_CUDA)
  mgs_test(api_gpu SOURCES gpu_test.cpp USES libmgsolve CUDA::cudart)
  mgs_test(api_driver SOURCES background_test.cpp driver_test.cpp
           USES libmgsolve mgs_test_fake_driver mgs_test_fake_nvrtc CUDA::toolkit)
endif()

function(test_exports name unwanted)
  add_test(NAME api.exports_of_${name}
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/exports_test.sh $<TARGET_FILE:lib${name}>
                   ${PROJECT_SOURCE_DIR}/src/api/${name}.map ${PROJECT_SOURCE_DIR}/include/mgsolve/${name}.h ${unwanted})
endfunction()
test_exports(mgsolve "libmpi|libcuda|nvrtc|nvidia|hwloc|stdc")
add_test(NAME api.manual
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/manual_test.sh $<TARGET_FILE:mgsolve> ${PROJECT_BINARY_DIR}/src/manual)

# test_release(NAME LIBRARY [LAUNCHER...]) runs a program that was built against the first release's headers.
function(test_release name library)
  add_executable(test_${name} release-0.1.0/program.c)
  target_include_directories(test_${name} BEFORE PRIVATE release-0.1.0)
  target_link_libraries(test_${name} PRIVATE ${library} m)
  add_test(NAME api.${name} COMMAND ${ARGN} $<TARGET_FILE:test_${name}>)
endfunction()
test_release(released_program libmgsolve)

if(MGSOLVE_MPI)
  find_package(MPI REQUIRED COMPONENTS C)
  test_exports(mgsolve_mpi "libcuda|nvrtc|nvidia|hwloc|stdc|libconfig") # a copy of libmgsolve would need the last
  add_executable(test_api_mpi mpi_test.cpp)
  target_link_libraries(test_api_mpi PRIVATE mgs_test_support libmgsolve_mpi)
  target_compile_definitions(test_api_mpi PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
  add_test(NAME api.collective
           COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 3 $<TARGET_FILE:test_api_mpi> --gtest_brief=1)
  test_release(released_mpi_program libmgsolve_mpi ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 2)
  target_compile_definitions(test_released_mpi_program PRIVATE COLLECTIVE)
  set_tests_properties(api.collective api.released_mpi_program PROPERTIES TIMEOUT 300 ${mpi_test_properties})
  set_property(TEST api.collective api.released_mpi_program APPEND PROPERTY ENVIRONMENT
               OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1)
endif()

add_subdirectory(${PROJECT_SOURCE_DIR}/examples ${PROJECT_BINARY_DIR}/examples)
