! Rank 0 holds a batch, and all ranks solve it. `use mpi` works just as well.
!     mpifort fortran_mpi.f90 $(pkg-config --cflags --libs mgsolve-mpi-fortran) && mpirun -n 4 ./a.out
program example
  use, intrinsic :: iso_c_binding, only: c_loc
  use mgsolve_mpi
  use mpi_f08
  implicit none
  integer, parameter :: dp = kind(1d0), n = 16, cells = 5000, root = 0
  real(dp), allocatable, target :: a(:, :, :), b(:, :), x(:, :)
  integer, allocatable, target :: status(:)
  type(mgsolve_problem) :: problem
  type(mgsolve_batch) :: batch
  integer :: provided, rank, i

  call MPI_Init_thread(MPI_THREAD_FUNNELED, provided)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  if (rank == root) then
    allocate (a(n, n, cells), b(n, cells), x(n, cells), status(cells))
    call random_number(a)
    do i = 1, n
      a(i, i, :) = a(i, i, :) + n
    end do
    b = sum(a, dim=2) ! so every entry of x is 1
    problem = mgsolve_problem(operation=MGSOLVE_OP_SOLVE, dtype=MGSOLVE_FLOAT64, n=n, nrhs=1)
    batch = mgsolve_batch(count=cells, a=mgsolve_input(c_loc(a)), b=mgsolve_input(c_loc(b)), &
                          x=mgsolve_output(c_loc(x)), status=c_loc(status))
  end if

  call mgsolve_mpi_run(mgsolve_default_context(), problem, batch, root, MPI_COMM_WORLD)

  if (rank == root) then
    print '(i0, a, i0, a)', count(status == 0), ' of ', cells, ' systems solved'
    if (.not. all(abs(x - 1) < 1d-12)) error stop 'a solution is wrong'
    deallocate (a, b, x, status)
  end if
  call MPI_Finalize()
end program
