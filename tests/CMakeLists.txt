find_package(GTest REQUIRED)
include(GoogleTest)

# Tests spend their time in the product, so optimising them would only slow the build.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-O0>)

if(MGSOLVE_SANITIZE MATCHES address)
  set(leak_options LSAN_OPTIONS=print_suppressions=0:suppressions=${CMAKE_CURRENT_SOURCE_DIR}/support/leaks.supp)
  set(test_properties ENVIRONMENT ${leak_options})
  # Open MPI has no frame pointers, so only the slow unwinder can tell its leaks from ours.
  set(mpi_test_properties ENVIRONMENT ${leak_options}:fast_unwind_on_malloc=0)
  # It makes each launch four times as long, so most tests of the program seek leaks only outside mpirun.
  set(program_test_properties ENVIRONMENT "${leak_options}\;OMPI_MCA_mca_base_env_list=LSAN_OPTIONS=detect_leaks=0")
endif()

# mgs_test(NAME SOURCES file... USES target...) declares the program test_NAME.
function(mgs_test name)
  cmake_parse_arguments(test "" "" "SOURCES;USES" ${ARGN})
  add_executable(test_${name} ${test_SOURCES})
  target_link_libraries(test_${name} PRIVATE mgs_test_support ${test_USES} GTest::gtest_main)
  set_target_properties(test_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  gtest_discover_tests(test_${name} TEST_PREFIX ${name}. DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
                       PROPERTIES TIMEOUT 600 ${test_properties})
endfunction()

# The first python3 on the path is often not the one that the system's packages serve.
set(python python3)
execute_process(COMMAND python3 -c "import numpy, scipy, h5py, matplotlib" RESULT_VARIABLE lacks_modules ERROR_QUIET)
if(lacks_modules)
  set(python /usr/bin/python3)
endif()

# mgs_program_test(NAME FILE class...) runs each class of a Python file against the program.
function(mgs_program_test name file)
  foreach(class ${ARGN})
    add_test(NAME ${name}.${class}
             COMMAND ${python} -B ${CMAKE_CURRENT_SOURCE_DIR}/${file} ${PROJECT_BINARY_DIR}/mgsolve ${class})
    set_tests_properties(${name}.${class} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 400 ${program_test_properties})
  endforeach()
endfunction()

foreach(folder support base reference cpu cuda config topo device engine operations tune plan mpi api python job formats resume service cluster tutorial)
  add_subdirectory(${folder})
endforeach()
foreach(folder fortran sundials petsc) # after api, which adds the examples
  add_subdirectory(${folder})
endforeach()
add_subdirectory(${PROJECT_SOURCE_DIR}/fuzz ${PROJECT_BINARY_DIR}/fuzz)
if(MGSOLVE_BENCH)
  add_subdirectory(bench)
endif()
