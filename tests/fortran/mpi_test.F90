! The collective calls on a communicator that is not the world, in both of MPI's Fortran bindings.
program collective_test
  use, intrinsic :: iso_c_binding
  use checks
  use mgsolve_mpi
#ifdef F08
  use mpi_f08
#else
  use mpi
#endif
  implicit none
  integer, parameter :: n = 8, many = 3000, root = 1
#ifdef F08
  type(MPI_Comm) :: reversed
#else
  integer :: reversed
#endif
  real(c_double), pointer, contiguous :: a(:, :, :)
  real(c_double), target, save :: b(n, many)
  integer, target, save :: status(many)
  type(c_ptr) :: memory
  type(mgsolve_context) :: context
  type(mgsolve_problem) :: problem
  type(mgsolve_batch) :: batch
  character(200) :: message
  integer :: stat, rank, provided, ierror, i

  call mgsolve_context_create(context)
  call mgsolve_mpi_run(context, problem, batch, root, MPI_COMM_WORLD, stat, message)
  call expect_refusal(stat, message, 'MPI_Init')
  call MPI_Init_thread(MPI_THREAD_FUNNELED, provided, ierror)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierror)
  call MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, reversed, ierror)
  call MPI_Comm_rank(reversed, rank, ierror)

  call mgsolve_mpi_run(context, problem, batch, root, MPI_COMM_NULL, stat, message)
  call expect_refusal(stat, message, 'MPI_COMM_NULL')
  call mgsolve_mpi_load(context, 'no such file', root, reversed, stat, message)
  call expect(stat /= 0 .and. index(message, 'no such file') > 0, message)

  call mgsolve_mpi_alloc(context, 8_c_int64_t*n*n*many, memory, root, reversed)
  if (rank == root) then
    call c_f_pointer(memory, a, [n, n, many])
    call random_number(a)
    do i = 1, n
      a(i, i, :) = a(i, i, :) + n
    end do
    b = sum(a, dim=2)
    problem = mgsolve_problem(dtype=MGSOLVE_FLOAT64, n=n, nrhs=1)
    batch = mgsolve_batch(count=many, a=mgsolve_input(memory), b=mgsolve_input(c_loc(b)), x=mgsolve_output(c_loc(b)))
  end if
  call mgsolve_mpi_run(context, problem, batch, root, reversed, stat, message)
  call expect_refusal(stat, message, 'status')
  batch%status = c_loc(status)
  call mgsolve_mpi_run(context, problem, batch, root, reversed)
  if (rank == root) call expect(all(abs(b - 1) < 1d-12) .and. all(status == 0), 'the solution')
  call mgsolve_mpi_free(context, memory)
  call expect(.not. c_associated(memory), 'freed memory is forgotten')
  call mgsolve_context_destroy(context)
  call MPI_Comm_free(reversed, ierror)
  call MPI_Finalize(ierror)
end program
