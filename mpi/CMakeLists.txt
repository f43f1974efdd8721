mgs_library(distribute
  SOURCES comm/comm.c comm/shared_memory.c distribute/checkpoint_thread.c distribute/coordinator.c
          distribute/data_server.c distribute/distribute.c distribute/edges.c distribute/leader.c
          distribute/lending.c distribute/message.c distribute/node.c distribute/node_queue.c
          distribute/own_batches.c distribute/pieces.c distribute/range_scheduler.c
  USES mgs_base mgs_engine mgs_io)
mgs_library(mpi SOURCES comm/comm_threads.c USES mgs_distribute)

if(MGSOLVE_MPI)
  find_package(MPI REQUIRED COMPONENTS C)
  target_sources(mgs_mpi PRIVATE comm/comm_mpi.c)
  target_link_libraries(mgs_mpi PRIVATE MPI::MPI_C)
else()
  target_sources(mgs_mpi PRIVATE comm/comm_mock.c)
endif()
