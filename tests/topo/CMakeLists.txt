mgs_test(topo SOURCES memory_test.cpp placement_test.cpp USES mgs_topo)
target_compile_definitions(test_topo PRIVATE FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}")
