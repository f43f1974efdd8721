# A sanitized library cannot be loaded into an ordinary Python.
if(NOT MGSOLVE_SANITIZE)
  foreach(part NumPy PyTorch JAX)
    add_test(NAME python.${part} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${PROJECT_BINARY_DIR} ${part})
    set_tests_properties(python.${part} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900 COST 100)
  endforeach()
endif()
