mgs_library(test_support SOURCES environment.cpp systems.cpp USES mgs_base mgs_cpu GTest::gtest)
# The exception to -O0: every other test waits for these to fill and compare batches.
set_source_files_properties(systems.cpp PROPERTIES COMPILE_OPTIONS -O1)
