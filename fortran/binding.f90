! The constants and structs of mgsolve.h. Fortran ignores case, so the operations are MGSOLVE_OP_ here, which
! leaves their plain names to the subroutines.
module mgsolve_binding
  use, intrinsic :: iso_c_binding, only: c_int, c_int64_t, c_null_ptr, c_ptr, c_size_t
  implicit none
  public
  private :: c_int, c_int64_t, c_null_ptr, c_ptr, c_size_t

  integer(c_int), parameter :: MGSOLVE_SUCCESS = 0, MGSOLVE_INVALID = 2, MGSOLVE_FAILED = 3
  integer(c_int), parameter :: MGSOLVE_STATUS_SOLVED = 0, MGSOLVE_STATUS_NONFINITE = -1, &
                               MGSOLVE_STATUS_INACCURATE = -2, MGSOLVE_STATUS_NEARLY_SINGULAR = -3
  integer(c_int), parameter :: MGSOLVE_OP_SOLVE = 0, MGSOLVE_OP_INVERSE = 1, MGSOLVE_OP_LOGDET = 2, &
                               MGSOLVE_OP_LU_FACTOR = 3, MGSOLVE_OP_LU_SOLVE = 4, &
                               MGSOLVE_OP_LU_SOLVE_TRANSPOSE = 5, MGSOLVE_OP_LU_SOLVE_ADJOINT = 6, &
                               MGSOLVE_OP_CHOLESKY_SOLVE = 7, MGSOLVE_OP_CHOLESKY_FACTOR = 8, &
                               MGSOLVE_OP_CHOLESKY_STORED_SOLVE = 9, MGSOLVE_OP_CHOLESKY_LOGDET = 10, &
                               MGSOLVE_OP_LEAST_SQUARES = 11, MGSOLVE_OP_RCOND = 12, MGSOLVE_OP_DET = 13
  integer(c_int), parameter :: MGSOLVE_FLOAT32 = 1, MGSOLVE_FLOAT64 = 2, MGSOLVE_COMPLEX64 = 3, &
                               MGSOLVE_COMPLEX128 = 4
  integer(c_int), parameter :: MGSOLVE_ROW_MAJOR = 1, MGSOLVE_COLUMN_MAJOR = 2
  integer(c_int), parameter :: MGSOLVE_LOWER = 0, MGSOLVE_UPPER = 1
  integer(c_int), parameter :: MGSOLVE_HOST = 0, MGSOLVE_DEVICE = 1
  integer(c_int), parameter :: MGSOLVE_WITH_GAMMA = 1, MGSOLVE_WITH_DAMP = 2, MGSOLVE_WITH_RESIDUAL_NORMS = 4
  integer(c_int64_t), parameter :: MGSOLVE_SHARED = ibset(0_c_int64_t, 63)

  ! The calls fill in `size`, which comes first, so use keywords in a constructor.
  type, bind(c) :: mgsolve_problem
    integer(c_size_t) :: size = 0
    integer(c_int) :: operation = MGSOLVE_OP_SOLVE, dtype = 0, layout = MGSOLVE_COLUMN_MAJOR, memory = MGSOLVE_HOST
    integer(c_int64_t) :: n = 0, nrhs = 0
    integer(c_int) :: triangle = MGSOLVE_LOWER, extras = 0
    integer(c_int64_t) :: m = 0
    type(c_ptr) :: sizes = c_null_ptr
  end type

  type, bind(c) :: mgsolve_input
    type(c_ptr) :: data = c_null_ptr
    integer(c_int64_t) :: ld = 0, stride = 0
    type(c_ptr) :: pointers = c_null_ptr
    integer(c_int64_t) :: inc = 0
  end type

  type, bind(c) :: mgsolve_output
    type(c_ptr) :: data = c_null_ptr
    integer(c_int64_t) :: ld = 0, stride = 0
    type(c_ptr) :: pointers = c_null_ptr
    integer(c_int64_t) :: inc = 0
  end type

  type, bind(c) :: mgsolve_batch
    integer(c_size_t) :: size = 0
    integer(c_int64_t) :: count = 0
    type(mgsolve_input) :: a = mgsolve_input(), b = mgsolve_input()
    type(mgsolve_output) :: x = mgsolve_output(), pivots = mgsolve_output()
    type(c_ptr) :: status = c_null_ptr, stream = c_null_ptr
    type(mgsolve_input) :: gamma = mgsolve_input(), damp = mgsolve_input()
    type(mgsolve_output) :: residual_norms = mgsolve_output()
  end type
end module
