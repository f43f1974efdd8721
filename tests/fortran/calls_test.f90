! Contexts, plans, messages and threads. With an argument, makes a bad call without `stat`.
module logging
  implicit none
  character(300) :: last_line = ''
contains
  subroutine keep_line(level, line)
    integer, intent(in) :: level
    character(*), intent(in) :: line
    if (level == 2) last_line = line
  end subroutine
end module

program calls_test
  use, intrinsic :: iso_c_binding
  use checks
  use logging
  use mgsolve
  implicit none
  integer, parameter :: n = 3, many = 5
  real(c_double), target :: a(n, n, many), b(n, many), x(n, many)
  integer, target :: status(many), pivots(n, many)
  type(mgsolve_context) :: context, other
  type(mgsolve_plan) :: plan
  type(mgsolve_batch) :: batch
  character(200) :: message
  character(20) :: padded_key = 'verbose'
  integer :: stat, i

  a = 0
  do i = 1, n
    a(i, i, :) = 2
  end do
  b = 6
  if (command_argument_count() > 0) call mgsolve_solve(a, b(:2, :), x, status)

  x = -1
  call mgsolve_solve(a, b(:2, :), x, status, stat=stat, errmsg=message)
  call expect_refusal(stat, message, 'b has shape (2, 5), but needs (3, 5)')
  call mgsolve_solve(a, b, x, status(:4), stat=stat, errmsg=message)
  call expect_refusal(stat, message, 'a has shape (3, 3, 5), but needs (3, 3, 4), with size(status) last')
  call mgsolve_solve(a, b, x, status, batch_first=.true., stat=stat, errmsg=message)
  call expect_refusal(stat, message, 'needs (5, 5, 5), with size(status) first')
  call mgsolve_solve(a, b, x(:, 1), status, stat=stat, errmsg=message)
  call expect_refusal(stat, message, 'x has shape (3)')
  call mgsolve_solve(b(:, 1), b, x, status, stat=stat, errmsg=message)
  call expect_refusal(stat, message, 'a must have three dimensions')
  call mgsolve_solve(a, b, x, status, sizes=[3, 3, 3, 3, 2], stat=stat, errmsg=message)
  call expect_refusal(stat, message, 'a has 45 entries, but sizes needs 40')
  call mgsolve_lu_solve(a, pivots, b, x, status, trans='X', stat=stat, errmsg=message)
  call expect_refusal(stat, message, 'trans is X')
  call mgsolve_cholesky_solve(a, b, x, status, triangle=7, stat=stat, errmsg=message)
  call expect_refusal(stat, message, 'triangle')
  call mgsolve_solve(a, b, x, status, context=context, stat=stat, errmsg=message)
  call expect_refusal(stat, message, 'has not been created')
  call mgsolve_plan_execute(plan, batch, stat, message)
  call expect_refusal(stat, message, 'has not been created')
  call mgsolve_solve(a(:, :, :0), b(:, :0), x(:, :0), status(:0), stat=stat)
  call expect(stat == 0 .and. all(x < 0), 'refused and empty batches write nothing')
  call expect(scan(mgsolve_version(), '.') > 1, 'the version')

  associate (corner => a(:2, :2, :), top => x(:2, :), backwards => status(many:1:-1))
    a(1, 1, 1) = 0
    call mgsolve_solve(corner, b(:2, :), top, backwards)
    a(1, 1, 1) = 2
    call expect(all(abs(x(:2, 2:) - 3) < 1d-15) .and. all(x(3, :) < 0), 'sections under other names')
    call expect(all((status > 0) .eqv. [(i == many, i=1, many)]), 'a reversed status')
    call mgsolve_solve(corner, b(:2, :), top, status, stream=c_null_ptr, stat=stat, errmsg=message)
    call expect_refusal(stat, message, 'a is not contiguous')
  end associate
  call pass_on(-1/11d0, gamma=b(1, :))
  call pass_on(0.5d0)
  pivots(:, 1) = [(i, i=1, n)]
  call mgsolve_lu_solve(a(:, :, 1), pivots(:, 1), 2*b, x, status)
  call expect(all(abs(x - 6) < 1d-15), 'one factorization for all systems')

  call mgsolve_context_create(other)
  call mgsolve_context_create_shared(other, context)
  call mgsolve_context_destroy(other)
  call mgsolve_context_set(context, 'backend', 'abacus', stat, message)
  call expect_refusal(stat, message, 'abacus')
  call expect(mgsolve_context_message(context) == message, 'the message of the context')
  call mgsolve_context_load(context, 'no such file   ', stat, message)
  call expect(stat /= 0 .and. index(message, 'no such file') > 0, message)
  call mgsolve_context_set(context, 'backend')
  call mgsolve_context_set(context, padded_key, '2   ')
  call mgsolve_context_set_log(context, keep_line)

  call mgsolve_plan_create(context, mgsolve_problem(dtype=MGSOLVE_FLOAT64, n=2000, nrhs=1), many, plan, stat, message)
  call expect_refusal(stat, message, '2000')
  call mgsolve_plan_create(context, mgsolve_problem(dtype=MGSOLVE_FLOAT64, n=n, nrhs=1), many, plan)
  call expect(len(mgsolve_plan_describe(plan)) > 0 .and. last_line /= '', 'a plan is described and logged')
  batch = mgsolve_batch(count=many, a=mgsolve_input(c_loc(a)), b=mgsolve_input(c_loc(b)), x=mgsolve_output(c_loc(b)))
  call mgsolve_plan_execute(plan, batch, stat, message)
  call expect_refusal(stat, message, 'status')
  batch%status = c_loc(status)
  call mgsolve_plan_execute(plan, batch)
  call expect(all(abs(b - 3) < 1d-15) .and. all(status == 0), 'a plan, in place')
  call mgsolve_plan_destroy(plan)
  call mgsolve_context_set_log(context)
  call mgsolve_context_clear_cache(context)
  call mgsolve_context_destroy(context)
  call mgsolve_context_destroy(context)

  context = mgsolve_default_context()
  call mgsolve_context_destroy(context)
  !$omp parallel do num_threads(4)
  do i = 0, 399
    call solve_alone(i)
  end do

contains

  subroutine pass_on(share, gamma, sizes)
    real(c_double), intent(in) :: share
    real(c_double), intent(in), optional :: gamma(:)
    integer, intent(in), optional :: sizes(:)
    call mgsolve_solve(a, b, x, status, gamma=gamma, sizes=sizes)
    call expect(all(abs(x - share*b) < 1d-15), 'optional arrays that are passed on')
  end subroutine

  recursive subroutine solve_alone(turn)
    integer, intent(in) :: turn
    real(c_double) :: own_x(n, many)
    integer :: own_status(many), k
    k = 1 + mod(turn, n)
    call mgsolve_solve(a(:k, :k, :), turn*b(:k, :), own_x(:k, :), own_status)
    call expect(all(abs(own_x(:k, :) - 1.5d0*turn) < 1d-12), 'threads that give no context')
  end subroutine
end program
