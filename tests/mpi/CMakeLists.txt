mgs_test(mpi SOURCES distribute_test.cpp range_scheduler_test.cpp USES mgs_mpi)
