! One call, a singular system, and factors that serve several right-hand sides.
!     gfortran fortran.f90 $(pkg-config --cflags --libs mgsolve-fortran)
program example
  use mgsolve
  implicit none
  integer, parameter :: dp = kind(1d0), n = 6, cells = 1000
  real(dp), allocatable :: a(:, :, :), lu(:, :, :), b(:, :), x(:, :)
  integer :: pivots(n, cells), status(cells), cell, i, step

  allocate (a(n, n, cells), lu(n, n, cells), b(n, cells), x(n, cells))
  call random_number(a)
  do i = 1, n
    a(i, i, :) = a(i, i, :) + n
  end do
  b = sum(a, dim=2) ! so every entry of x is 1

  call mgsolve_lu_factor(a, lu, pivots, status)
  if (any(status /= 0)) error stop 'a matrix was flagged'
  do step = 1, 3
    call mgsolve_lu_solve(lu, pivots, step*b, x, status)
    if (.not. all(abs(x - step) < 1d-12)) error stop 'a solution is wrong'
  end do

  a(:, 3, 7) = 0
  call mgsolve_solve(a, b, x, status)
  do cell = 1, cells
    if (status(cell) /= 0) print '(a, i0, a, i0)', 'system ', cell, ' has status ', status(cell)
  end do
  print '(i0, a, i0, a)', count(status == 0), ' of ', cells, ' systems solved'
  if (count(status == 0) /= cells - 1 .or. status(7) <= 0) error stop 'the singular system was missed'
  deallocate (a, lu, b, x)
end program
