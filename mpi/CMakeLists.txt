mgs_room(distribute
  SOURCES comm.c dealer.c distribute.c edges.c member.c message.c parcel.c root.c saver.c
  USES mgs_base mgs_engine mgs_io)
mgs_room(mpi SOURCES comm_threads.c USES mgs_distribute)

if(MGSOLVE_MPI)
  find_package(MPI REQUIRED COMPONENTS C)
  target_sources(mgs_mpi PRIVATE comm_mpi.c)
  target_link_libraries(mgs_mpi PRIVATE MPI::MPI_C)
else()
  target_sources(mgs_mpi PRIVATE comm_mock.c)
endif()
