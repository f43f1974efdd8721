mgs_test(mpi SOURCES distribute_test.cpp range_scheduler_test.cpp USES mgs_mpi mgs_plan)
if(MGSOLVE_MPI AND NOT MGSOLVE_SANITIZE) # it builds its own program, so one build's run is enough
  mgs_program_test(mpi simulation_test.py Simulation)
endif()
