! Arrays on a GPU, as Fortran pointers and as plain addresses. The results must have the bits of the CPU's.
program device_test
  use, intrinsic :: iso_c_binding
  use checks
  use mgsolve
  implicit none
  interface
    integer(c_int) function cudaMalloc(address, bytes) bind(c, name='cudaMalloc')
      import
      type(c_ptr) :: address
      integer(c_size_t), value :: bytes
    end function
    integer(c_int) function cudaMemcpy(to, from, bytes, way) bind(c, name='cudaMemcpy')
      import
      type(c_ptr), value :: to, from
      integer(c_size_t), value :: bytes
      integer(c_int), value :: way
    end function
  end interface
  integer, parameter :: n = 10, many = 1000, either_way = 4
  real(c_double), target, save :: a(n, n, many), b(n, many), x(n, many), expected(n, many), expected_first(many, n)
  integer, target, save :: status(many)
  real(c_double), pointer, contiguous :: device_a(:, :, :), device_b(:, :), device_x(:, :)
  integer, pointer, contiguous :: device_status(:)
  type(c_ptr) :: at_a, at_b, at_x, at_status
  type(mgsolve_plan) :: plan
  character :: required

  if (cudaMalloc(at_a, c_sizeof(a)) /= 0) then
    call get_environment_variable('MGSOLVE_REQUIRE_GPU', required)
    call expect(required /= '1', 'there is no GPU')
    stop 77
  end if
  call cuda(cudaMalloc(at_b, c_sizeof(b)))
  call cuda(cudaMalloc(at_x, c_sizeof(x)))
  call cuda(cudaMalloc(at_status, c_sizeof(status)))
  call random_number(a)
  call random_number(b)
  call mgsolve_solve(a, b, expected, status)
  call mgsolve_solve(reshape(a, [many, n, n]), reshape(b, [many, n]), expected_first, status, batch_first=.true.)
  call cuda(cudaMemcpy(at_a, c_loc(a), c_sizeof(a), either_way))
  call cuda(cudaMemcpy(at_b, c_loc(b), c_sizeof(b), either_way))
  call c_f_pointer(at_status, device_status, [many])

  call c_f_pointer(at_a, device_a, [n, n, many])
  call c_f_pointer(at_b, device_b, [n, many])
  call c_f_pointer(at_x, device_x, [n, many])
  call mgsolve_solve(device_a, device_b, device_x, device_status, stream=c_null_ptr)
  call compare(expected, 'batch last')

  call c_f_pointer(at_a, device_a, [many, n, n])
  call c_f_pointer(at_b, device_b, [many, n])
  call c_f_pointer(at_x, device_x, [many, n])
  call mgsolve_solve(device_a, device_b, device_x, device_status, batch_first=.true., stream=c_null_ptr)
  call compare(expected_first, 'batch first')

  call mgsolve_plan_create(mgsolve_default_context(), &
                           mgsolve_problem(dtype=MGSOLVE_FLOAT64, memory=MGSOLVE_DEVICE, n=n, nrhs=1), many, plan)
  call mgsolve_plan_execute(plan, mgsolve_batch(count=many, a=mgsolve_input(at_a), b=mgsolve_input(at_b), &
                                                x=mgsolve_output(at_x), status=at_status))
  call compare(expected, 'a plan')
  print '(a)', mgsolve_plan_describe(plan)
  call mgsolve_plan_destroy(plan)

contains

  subroutine cuda(code)
    integer(c_int), intent(in) :: code
    call expect(code == 0, 'a call of CUDA')
  end subroutine

  subroutine compare(wanted, what)
    real(c_double), intent(in) :: wanted(:, :)
    character(*), intent(in) :: what
    call cuda(cudaMemcpy(c_loc(x), at_x, c_sizeof(x), either_way))
    call cuda(cudaMemcpy(c_loc(status), at_status, c_sizeof(status), either_way))
    call expect(all(transfer(x, [0]) == transfer(wanted, [0])) .and. all(status == 0), what)
  end subroutine
end program
