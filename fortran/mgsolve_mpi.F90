! The calls of mgsolve_mpi.h, for the communicators of both `use mpi` and `use mpi_f08`.

module mgsolve_mpi_c_calls
  use, intrinsic :: iso_c_binding
  use mgsolve_binding
  implicit none

  interface
    integer(c_int) function c_mpi_load(context, path, root, comm) bind(c, name='mgs_fortran_mpi_load')
      import
      type(c_ptr), value :: context
      character(kind=c_char), intent(in) :: path(*)
      integer(c_int), value :: root, comm
    end function
    integer(c_int) function c_mpi_run(context, problem, batch, root, comm) bind(c, name='mgs_fortran_mpi_run')
      import
      type(c_ptr), value :: context
      type(mgsolve_problem), intent(in) :: problem
      type(mgsolve_batch), intent(in) :: batch
      integer(c_int), value :: root, comm
    end function
    integer(c_int) function c_mpi_alloc(context, bytes, memory, root, comm) bind(c, name='mgs_fortran_mpi_alloc')
      import
      type(c_ptr), value :: context
      integer(c_int64_t), value :: bytes
      type(c_ptr), intent(inout) :: memory
      integer(c_int), value :: root, comm
    end function
    integer(c_int) function c_mpi_free(context, memory) bind(c, name='mgsolve_mpi_free')
      import
      type(c_ptr), value :: context, memory
    end function
  end interface
end module

module mgsolve_mpi_for_integers
#define COMMUNICATOR integer
#define COMM_HANDLE comm
#include "collective.inc"
end module

#ifdef HAVE_MPI_F08
module mgsolve_mpi_for_f08
  use mpi_f08, only: MPI_Comm
#define COMMUNICATOR type(MPI_Comm)
#define COMM_HANDLE comm%MPI_VAL
#include "collective.inc"
end module
#endif

module mgsolve_mpi
  use, intrinsic :: iso_c_binding, only: c_null_ptr, c_ptr
  use mgsolve
  use mgsolve_c_calls, only: report_call
  use mgsolve_mpi_c_calls, only: c_mpi_free
  use mgsolve_mpi_for_integers
#ifdef HAVE_MPI_F08
  use mgsolve_mpi_for_f08
#endif
  implicit none
  private :: c_null_ptr, c_ptr, report_call, c_mpi_free

contains

  subroutine mgsolve_mpi_free(context, memory, stat, errmsg)
    type(mgsolve_context), intent(in) :: context
    type(c_ptr), intent(inout) :: memory
#include "outcome.inc"
    integer :: code
    code = c_mpi_free(context%handle, memory)
    if (code == MGSOLVE_SUCCESS) memory = c_null_ptr
    call report_call(code, context%handle, stat, errmsg)
  end subroutine
end module
