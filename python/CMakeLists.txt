# The Python package's extension. pip installs it; any other build leaves the package in python/ for the tests.

if(SKBUILD)
  find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
else()
  find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module)
  if(NOT Python_FOUND)
    return()
  endif()
endif()

file(GLOB sources CONFIGURE_DEPENDS extension/*.c)
add_library(python_core MODULE ${sources})
target_link_libraries(python_core PRIVATE libmgsolve Python::Module Threads::Threads m)
set_target_properties(python_core PROPERTIES OUTPUT_NAME _core PREFIX "" C_VISIBILITY_PRESET hidden INSTALL_RPATH "$ORIGIN"
                                             LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/mgsolve)
if(NOT Python_SOABI MATCHES "^cpython-[0-9]+t") # a free-threaded Python has no limited API
  target_compile_definitions(python_core PRIVATE Py_LIMITED_API=0x030A0000)
  set_target_properties(python_core PROPERTIES SUFFIX .abi3.so)
endif()

if(SKBUILD)
  install(TARGETS python_core LIBRARY DESTINATION mgsolve)
  install(DIRECTORY ${PROJECT_BINARY_DIR}/include DESTINATION mgsolve)
else()
  file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} mgsolve/*.py mgsolve/py.typed)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/mgsolve)
  file(CREATE_LINK ${PROJECT_BINARY_DIR}/include ${CMAKE_CURRENT_BINARY_DIR}/mgsolve/include SYMBOLIC)
  foreach(module ${modules})
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${module} ${CMAKE_CURRENT_BINARY_DIR}/${module} SYMBOLIC)
  endforeach()
endif()
