find_library(LAPACKE_LIBRARY lapacke REQUIRED)
mgs_test(operations SOURCES cpu_test.cpp engine_test.cpp lapack_test.cpp ratios_test.cpp strided_test.cpp
         USES mgs_engine mgs_io mgs_config mgs_test_simulator ${LAPACKE_LIBRARY})
mgs_program_test(operations program_test.py Files Ranks)
