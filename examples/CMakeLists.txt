# Builds against an installed mgsolve:
#     cmake -S examples -B /tmp/examples -DCMAKE_PREFIX_PATH=PREFIX && cmake --build /tmp/examples
#     ctest --test-dir /tmp/examples
# Each example checks its own result. One whose dependency is missing is left out.
cmake_minimum_required(VERSION 3.22)
project(mgsolve_examples C)
enable_testing()

if(NOT TARGET mgsolve::mgsolve)
  include(CheckLanguage)
  check_language(Fortran)
  if(CMAKE_Fortran_COMPILER)
    enable_language(Fortran)
    set(fortran_components fortran mpi_fortran)
  endif()
  find_package(mgsolve 0.1 REQUIRED OPTIONAL_COMPONENTS mpi sundials ${fortran_components})
endif()

# example(FILE USES library... [RANKS number])
function(example file)
  cmake_parse_arguments(example "" RANKS USES ${ARGN})
  cmake_path(GET file STEM name)
  add_executable(example_${name} ${file})
  target_link_libraries(example_${name} PRIVATE ${example_USES} m)
  if(example_RANKS)
    set(launcher ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${example_RANKS})
  endif()
  add_test(NAME examples.${name} COMMAND ${launcher} $<TARGET_FILE:example_${name}>)
  set_tests_properties(examples.${name} PROPERTIES TIMEOUT 300 ${mpi_test_properties})
  if(NOT example_RANKS) # PETSc fails with this number
    set_tests_properties(examples.${name} PROPERTIES SKIP_RETURN_CODE 77)
  endif()
  set_property(TEST examples.${name} APPEND PROPERTY ENVIRONMENT # for Open MPI in a container
               OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1)
endfunction()

example(host.c USES mgsolve::mgsolve)

find_package(CUDAToolkit 12.0 QUIET)
if(TARGET CUDA::cudart AND (MGSOLVE_CUDA OR NOT DEFINED MGSOLVE_CUDA))
  example(device.c USES mgsolve::mgsolve CUDA::cudart)
endif()

if(PROJECT_IS_TOP_LEVEL AND CUDAToolkit_NVCC_EXECUTABLE)
  set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE} CACHE FILEPATH "")
  set(CMAKE_CUDA_ARCHITECTURES 75 CACHE STRING "")
  set(CMAKE_CUDA_STANDARD 17)
  enable_language(CUDA)
  example(newton.cu USES mgsolve::mgsolve)
endif()

if(TARGET mgsolve::mpi)
  example(mpi.c USES mgsolve::mpi RANKS 2)
endif()

if(TARGET mgsolve::fortran)
  example(fortran.f90 USES mgsolve::fortran)
endif()
if(TARGET mgsolve::mpi_fortran AND MPI_Fortran_HAVE_F08_MODULE)
  example(fortran_mpi.f90 USES mgsolve::mpi_fortran MPI::MPI_Fortran RANKS 2)
endif()

if(TARGET mgsolve::sundials)
  get_target_property(sundials_headers mgsolve::sundials INTERFACE_SYSTEM_INCLUDE_DIRECTORIES)
  list(TRANSFORM sundials_headers APPEND /../lib)
  find_library(CVODE_LIBRARY sundials_cvode HINTS ${sundials_headers})
  if(CVODE_LIBRARY)
    example(cvode.c USES mgsolve::sundials ${CVODE_LIBRARY})
  endif()
endif()

# For a PETSc of your own, put $PETSC_DIR/$PETSC_ARCH on CMAKE_PREFIX_PATH.
find_package(PkgConfig QUIET)
if(PKG_CONFIG_FOUND AND TARGET mgsolve::mpi AND NOT MGSOLVE_SANITIZE) # a sanitizer takes long over it
  pkg_check_modules(PETSC QUIET IMPORTED_TARGET petsc>=3.18)
endif()
if(TARGET PkgConfig::PETSC)
  add_library(petsc_block_jacobi STATIC petsc_block_jacobi.c)
  target_link_libraries(petsc_block_jacobi PUBLIC mgsolve::mgsolve PkgConfig::PETSC MPI::MPI_C m)
  target_compile_options(petsc_block_jacobi PRIVATE -O3 -ffp-contract=fast)
  example(petsc.c USES petsc_block_jacobi RANKS 2)
endif()
