mgs_test(mpi SOURCES range_scheduler_test.cpp USES mgs_mpi)
