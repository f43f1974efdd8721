! Every operation for one type, judged with MATMUL. The sizes all differ, so that mixing two up shows.
  integer, parameter :: n = 4, m = 7, r = 3, many = 21
  SCALAR :: a(n, n, many), h(n, n, many), f(n, n, many), b(n, many), x(n, many), y(n, many), bs(n, r, many), &
            xs(n, r, many), tall(m, n, many), long_b(m, r, many), logs(2, many), dets(many), gamma(many), &
            a1(many, n, n), f1(many, n, n), b1(many, n), x1(many, n), bs1(many, n, r), xs1(many, n, r), &
            logs1(many, 2), tall1(many, m, n), long_b1(many, m, r), eye(n, n), flat_x(5), flat_f(13)
  real(PRECISION) :: rcond(many), norms(r, many), norms1(many, r)
  integer :: status(many), pivots(n, many), pivots1(many, n), flat_pivots(5), s, i

  eye = 0
  do i = 1, n
    eye(i, i) = 1
  end do
  a = reshape(entries(size(a)), shape(a))
  b = reshape(entries(size(b)), shape(b))
  bs = reshape(entries(size(bs)), shape(bs))
  tall = reshape(entries(size(tall)), shape(tall))
  long_b = reshape(entries(size(long_b)), shape(long_b))
  gamma = entries(many)/16
  do s = 1, many
    a(:, :, s) = a(:, :, s) + 3*cshift(eye, s)
    tall(:n, :, s) = tall(:n, :, s) + 3*eye
    h(:, :, s) = matmul(a(:, :, s), transpose(CONJUGATE(a(:, :, s))))
  end do
  a1 = reshape(a, shape(a1), order=[2, 3, 1])
  bs1 = reshape(bs, shape(bs1), order=[2, 3, 1])
  b1 = transpose(b)

  call mgsolve_solve(a, b, x, status)
  call solved([(matmul(a(:, :, s), x(:, s)) - b(:, s), s=1, many)], 'solve')
  call mgsolve_solve(a1, b1, x1, status, batch_first=.true.)
  call solved([x1 - transpose(x)], 'solve, batch first')
  y = 0
  call mgsolve_solve(a(:, :, 1::2), b(:, 1::2), y(:, 1::2), status(1::2))
  call solved([y(:, 1::2) - x(:, 1::2), y(:, 2::2)], 'solve on sections')
  call mgsolve_solve(a, bs, xs, status)
  call solved([(matmul(a(:, :, s), xs(:, :, s)) - bs(:, :, s), s=1, many)], 'several right-hand sides')
  call mgsolve_solve(a1, bs1, xs1, status, batch_first=.true.)
  call solved([(xs1(s, :, :) - xs(:, :, s), s=1, many)], 'several right-hand sides, batch first')
  call mgsolve_solve(a(:, :, 2), b, x, status)
  call solved([matmul(a(:, :, 2), x) - b], 'a shared matrix')
  call mgsolve_solve(a, b, x, status, gamma=gamma)
  call solved([(matmul(eye - gamma(s)*a(:, :, s), x(:, s)) - b(:, s), s=1, many)], 'gamma')
  call mgsolve_lu_factor(a, f, pivots, status, gamma=gamma(2))
  call mgsolve_lu_solve(f, pivots, b, x, status)
  call solved([(matmul(eye - gamma(2)*a(:, :, s), x(:, s)) - b(:, s), s=1, many)], 'a shared gamma')

  call mgsolve_inverse(a, f, status)
  call solved([(matmul(a(:, :, s), f(:, :, s)) - eye, s=1, many)], 'inverse')
  call mgsolve_rcond(a, rcond, status)
  rcond = rcond*maxval(sum(abs(a), 1), 1)*maxval(sum(abs(f), 1), 1)
  call expect(all(status == 0) .and. all(abs(rcond - 1) < 0.06), 'rcond') ! complex moduli are approximate
  call mgsolve_det(a(1:2, 1:2, :), dets, status)
  call solved(dets - (a(1, 1, :)*a(2, 2, :) - a(1, 2, :)*a(2, 1, :)), 'det')
  call mgsolve_det(a, dets, status)
  call mgsolve_logdet(a, logs, status)
  call solved(logs(1, :)*exp(logs(2, :))/dets - 1, 'logdet')
  call mgsolve_logdet(a1, logs1, status, batch_first=.true.)
  call solved([logs1 - transpose(logs)], 'logdet, batch first')

  call mgsolve_lu_factor(a, f, pivots, status)
  call mgsolve_lu_solve(f, pivots, b, x, status, trans='T')
  call solved([(matmul(x(:, s), a(:, :, s)) - b(:, s), s=1, many)], 'the transpose')
  call mgsolve_lu_solve(f, pivots, b, x, status, trans='c')
  call solved([(matmul(x(:, s), CONJUGATE(a(:, :, s))) - b(:, s), s=1, many)], 'the adjoint')
  call mgsolve_lu_factor(a1, f1, pivots1, status, batch_first=.true.)
  call expect(all(pivots1 == transpose(pivots)), 'pivots, batch first')
  call mgsolve_lu_solve(f1, pivots1, b1, x1, status, batch_first=.true.)
  call solved([(matmul(a(:, :, s), x1(s, :)) - b(:, s), s=1, many)], 'stored factors, batch first')

  call mgsolve_cholesky_factor(h, f, status)
  call solved([(matmul(f(:, :, s), transpose(CONJUGATE(f(:, :, s)))) - h(:, :, s), s=1, many)], 'L')
  call mgsolve_cholesky_logdet(h, logs, status)
  call solved(logs(2, :) - 2*log(abs(dets)), 'cholesky_logdet')
  f = h
  f(n, 1, :) = 99
  call mgsolve_cholesky_solve(f, b, x, status, triangle=MGSOLVE_UPPER)
  call solved([(matmul(h(:, :, s), x(:, s)) - b(:, s), s=1, many)], 'cholesky_solve')
  call mgsolve_cholesky_factor(h, f, status, triangle=MGSOLVE_UPPER)
  call mgsolve_cholesky_stored_solve(f, b, y, status, triangle=MGSOLVE_UPPER)
  call solved([y - x], 'cholesky_stored_solve')

  call mgsolve_least_squares(tall, long_b, xs, status, damp=real(2, PRECISION))
  call solved([(matmul(transpose(CONJUGATE(tall(:, :, s))), residual(s)) + 4*xs(:, :, s), s=1, many)], 'damp')
  call mgsolve_least_squares(tall, long_b, xs, status, residual_norms=norms)
  call solved([(matmul(transpose(CONJUGATE(tall(:, :, s))), residual(s)), s=1, many)], 'least_squares')
  call solved([SCALAR :: (norm2(abs(residual(s)), 1) - norms(:, s), s=1, many)], 'residual_norms')
  tall1 = reshape(tall, shape(tall1), order=[2, 3, 1])
  long_b1 = reshape(long_b, shape(long_b1), order=[2, 3, 1])
  call mgsolve_least_squares(tall1, long_b1, xs1, status, residual_norms=norms1, batch_first=.true.)
  call solved([[(xs1(s, :, :) - xs(:, :, s), s=1, many)], [0*xs(:, 1, 1) + sum(abs(norms1 - transpose(norms)))]], &
              'least_squares, batch first')

  call mgsolve_solve([h(:2, :2, 1), a(:3, :3, 4)], [b(:2, 1), b(:3, 2)], flat_x, status(:2), sizes=[2, 3])
  call solved([matmul(h(:2, :2, 1), flat_x(:2)) - b(:2, 1), matmul(a(:3, :3, 4), flat_x(3:)) - b(:3, 2)], 'sizes')
  call mgsolve_lu_factor([h(:2, :2, 1), a(:3, :3, 4)], flat_f, flat_pivots, status(:2), sizes=[2, 3])
  call mgsolve_lu_solve(flat_f, flat_pivots, [b(:2, 1), b(:3, 2)], x(:, 1:2), status(:2), sizes=[2, 3], stat=i)
  call expect(i == MGSOLVE_INVALID, 'an x of the wrong length for the sizes')
  flat_x = 0
  call mgsolve_lu_solve(flat_f, flat_pivots, [b(:2, 1), b(:3, 2)], flat_x, status(:2), sizes=[2, 3])
  call solved(matmul(a(:3, :3, 4), flat_x(3:)) - b(:3, 2), 'stored factors of mixed sizes')

contains

  function entries(length)
    integer, intent(in) :: length
    SCALAR :: entries(length)
    real(PRECISION) :: numbers(2*length)
    call random_number(numbers)
    entries = transfer(numbers - 0.5, entries, length)
  end function

  function residual(system)
    integer, intent(in) :: system
    SCALAR :: residual(m, r)
    residual = matmul(tall(:, :, system), xs(:, :, system)) - long_b(:, :, system)
  end function

  subroutine solved(differences, what)
    SCALAR, intent(in) :: differences(:)
    character(*), intent(in) :: what
    call expect(all(status == 0) .and. all(abs(differences) < 500*epsilon(rcond)), what)
  end subroutine
#undef SCALAR
#undef PRECISION
#undef CONJUGATE
