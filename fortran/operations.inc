! The operations for one type. mgsolve.F90 includes this four times, and the generic names merge.
#define OPTIONS batch_first, stream, context, stat, errmsg
  use mgsolve_arrays, only: operate
  use mgsolve_c_calls
  use mgsolve_contexts, only: mgsolve_context
  implicit none
  private
  public :: mgsolve_solve, mgsolve_inverse, mgsolve_logdet, mgsolve_det, mgsolve_rcond, mgsolve_lu_factor, &
            mgsolve_lu_solve, mgsolve_cholesky_solve, mgsolve_cholesky_factor, mgsolve_cholesky_stored_solve, &
            mgsolve_cholesky_logdet, mgsolve_least_squares

  interface mgsolve_solve
    module procedure solve
  end interface
  interface mgsolve_inverse
    module procedure inverse
  end interface
  interface mgsolve_logdet
    module procedure logdet
  end interface
  interface mgsolve_det
    module procedure det
  end interface
  interface mgsolve_rcond
    module procedure rcond
  end interface
  interface mgsolve_lu_factor
    module procedure lu_factor
  end interface
  interface mgsolve_lu_solve
    module procedure lu_solve
  end interface
  interface mgsolve_cholesky_solve
    module procedure cholesky_solve
  end interface
  interface mgsolve_cholesky_factor
    module procedure cholesky_factor
  end interface
  interface mgsolve_cholesky_stored_solve
    module procedure cholesky_stored_solve
  end interface
  interface mgsolve_cholesky_logdet
    module procedure cholesky_logdet
  end interface
  interface mgsolve_least_squares
    module procedure least_squares
  end interface

contains

  subroutine solve(a, b, x, status, gamma, sizes, OPTIONS)
    SCALAR, intent(in), contiguous, target :: a(..), b(..)
    SCALAR, intent(inout), contiguous, target :: x(..)
    SCALAR, intent(in), contiguous, target, optional :: gamma(..)
    integer(c_int32_t), intent(in), contiguous, target, optional :: sizes(:)
#include "options.inc"
    call operate(MGSOLVE_OP_SOLVE, DTYPE, a, x, status, OPTIONS, &
                 b=b, gamma=gamma, sizes=sizes)
  end subroutine

  subroutine inverse(a, x, status, sizes, OPTIONS)
    SCALAR, intent(in), contiguous, target :: a(..)
    SCALAR, intent(inout), contiguous, target :: x(..)
    integer(c_int32_t), intent(in), contiguous, target, optional :: sizes(:)
#include "options.inc"
    call operate(MGSOLVE_OP_INVERSE, DTYPE, a, x, status, OPTIONS, &
                 sizes=sizes)
  end subroutine

  subroutine logdet(a, x, status, OPTIONS)
    SCALAR, intent(in), contiguous, target :: a(..)
    SCALAR, intent(inout), contiguous, target :: x(..)
#include "options.inc"
    call operate(MGSOLVE_OP_LOGDET, DTYPE, a, x, status, OPTIONS)
  end subroutine

  subroutine det(a, x, status, OPTIONS)
    SCALAR, intent(in), contiguous, target :: a(..)
    SCALAR, intent(inout), contiguous, target :: x(..)
#include "options.inc"
    call operate(MGSOLVE_OP_DET, DTYPE, a, x, status, OPTIONS)
  end subroutine

  subroutine rcond(a, x, status, OPTIONS)
    SCALAR, intent(in), contiguous, target :: a(..)
    real(PRECISION), intent(inout), contiguous, target :: x(..)
#include "options.inc"
    call operate(MGSOLVE_OP_RCOND, DTYPE, a, x, status, OPTIONS)
  end subroutine

  subroutine lu_factor(a, x, pivots, status, gamma, sizes, OPTIONS)
    SCALAR, intent(in), contiguous, target :: a(..)
    SCALAR, intent(inout), contiguous, target :: x(..)
    integer(c_int32_t), intent(inout), contiguous, target :: pivots(..)
    SCALAR, intent(in), contiguous, target, optional :: gamma(..)
    integer(c_int32_t), intent(in), contiguous, target, optional :: sizes(:)
#include "options.inc"
    call operate(MGSOLVE_OP_LU_FACTOR, DTYPE, a, x, status, OPTIONS, &
                 pivots=pivots, gamma=gamma, sizes=sizes)
  end subroutine

  subroutine lu_solve(a, pivots, b, x, status, trans, sizes, OPTIONS)
    SCALAR, intent(in), contiguous, target :: a(..), b(..)
    SCALAR, intent(inout), contiguous, target :: x(..)
    integer(c_int32_t), intent(in), contiguous, target :: pivots(..)
    character, intent(in), optional :: trans
    integer(c_int32_t), intent(in), contiguous, target, optional :: sizes(:)
#include "options.inc"
    integer(c_int) :: operation
    operation = MGSOLVE_OP_LU_SOLVE
    if (present(trans)) then
      if (scan(trans, 'Tt') > 0) operation = MGSOLVE_OP_LU_SOLVE_TRANSPOSE
      if (scan(trans, 'Cc') > 0) operation = MGSOLVE_OP_LU_SOLVE_ADJOINT
      if (scan(trans, 'NnTtCc') == 0) then
        call report(MGSOLVE_INVALID, 'trans is '//trans//', but must be N, T or C', stat, errmsg)
        return
      end if
    end if
    call operate(operation, DTYPE, a, x, status, OPTIONS, &
                 pivots=pivots, b=b, sizes=sizes)
  end subroutine

  subroutine cholesky_solve(a, b, x, status, triangle, OPTIONS)
    SCALAR, intent(in), contiguous, target :: a(..), b(..)
    SCALAR, intent(inout), contiguous, target :: x(..)
    integer, intent(in), optional :: triangle
#include "options.inc"
    call operate(MGSOLVE_OP_CHOLESKY_SOLVE, DTYPE, a, x, status, OPTIONS, &
                 b=b, triangle=triangle)
  end subroutine

  subroutine cholesky_factor(a, x, status, triangle, OPTIONS)
    SCALAR, intent(in), contiguous, target :: a(..)
    SCALAR, intent(inout), contiguous, target :: x(..)
    integer, intent(in), optional :: triangle
#include "options.inc"
    call operate(MGSOLVE_OP_CHOLESKY_FACTOR, DTYPE, a, x, status, OPTIONS, &
                 triangle=triangle)
  end subroutine

  subroutine cholesky_stored_solve(a, b, x, status, triangle, OPTIONS)
    SCALAR, intent(in), contiguous, target :: a(..), b(..)
    SCALAR, intent(inout), contiguous, target :: x(..)
    integer, intent(in), optional :: triangle
#include "options.inc"
    call operate(MGSOLVE_OP_CHOLESKY_STORED_SOLVE, DTYPE, a, x, status, OPTIONS, &
                 b=b, triangle=triangle)
  end subroutine

  subroutine cholesky_logdet(a, x, status, triangle, OPTIONS)
    SCALAR, intent(in), contiguous, target :: a(..)
    SCALAR, intent(inout), contiguous, target :: x(..)
    integer, intent(in), optional :: triangle
#include "options.inc"
    call operate(MGSOLVE_OP_CHOLESKY_LOGDET, DTYPE, a, x, status, OPTIONS, &
                 triangle=triangle)
  end subroutine

  subroutine least_squares(a, b, x, status, damp, residual_norms, OPTIONS)
    SCALAR, intent(in), contiguous, target :: a(..), b(..)
    SCALAR, intent(inout), contiguous, target :: x(..)
    real(PRECISION), intent(in), contiguous, target, optional :: damp(..)
    real(PRECISION), intent(inout), contiguous, target, optional :: residual_norms(..)
#include "options.inc"
    call operate(MGSOLVE_OP_LEAST_SQUARES, DTYPE, a, x, status, OPTIONS, &
                 b=b, damp=damp, residual_norms=residual_norms)
  end subroutine
#undef OPTIONS
#undef SCALAR
#undef PRECISION
#undef DTYPE
