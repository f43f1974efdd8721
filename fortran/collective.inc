! The collective calls for one type of communicator. mgsolve_mpi.F90 includes this for each.
  use mgsolve_c_calls
  use mgsolve_contexts, only: mgsolve_context
  use mgsolve_mpi_c_calls
  implicit none
  private
  public :: mgsolve_mpi_load, mgsolve_mpi_run, mgsolve_mpi_alloc

  interface mgsolve_mpi_load
    module procedure load
  end interface
  interface mgsolve_mpi_run
    module procedure run
  end interface
  interface mgsolve_mpi_alloc
    module procedure alloc
  end interface

contains

  subroutine load(context, path, root, comm, stat, errmsg)
    type(mgsolve_context), intent(in) :: context
    character(*), intent(in) :: path
    integer, intent(in) :: root
    COMMUNICATOR, intent(in) :: comm
#include "outcome.inc"
    call report_call(c_mpi_load(context%handle, trim(path)//c_null_char, root, COMM_HANDLE), context%handle, &
                     stat, errmsg)
  end subroutine

  subroutine run(context, problem, batch, root, comm, stat, errmsg)
    type(mgsolve_context), intent(in) :: context
    type(mgsolve_problem), intent(in) :: problem
    type(mgsolve_batch), intent(in) :: batch
    integer, intent(in) :: root
    COMMUNICATOR, intent(in) :: comm
#include "outcome.inc"
    call report_call(c_mpi_run(context%handle, sized_problem(problem), sized_batch(batch), root, COMM_HANDLE), &
                     context%handle, stat, errmsg)
  end subroutine

  subroutine alloc(context, bytes, memory, root, comm, stat, errmsg)
    type(mgsolve_context), intent(in) :: context
    integer(c_int64_t), intent(in) :: bytes
    type(c_ptr), intent(out) :: memory
    integer, intent(in) :: root
    COMMUNICATOR, intent(in) :: comm
#include "outcome.inc"
    memory = c_null_ptr
    call report_call(c_mpi_alloc(context%handle, bytes, memory, root, COMM_HANDLE), context%handle, stat, errmsg)
  end subroutine
#undef COMMUNICATOR
#undef COMM_HANDLE
