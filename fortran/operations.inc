! The operations for one type. mgsolve.F90 includes this four times, and the generic names merge.
#define OPTIONS batch_first, stream, context, stat, errmsg
  use mgsolve_arrays, only: operate
  use mgsolve_c_calls
  use mgsolve_contexts, only: mgsolve_context
  use mgsolve_views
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
    SCALAR, intent(in), target :: a(..), b(..)
    SCALAR, intent(inout), target :: x(..)
    SCALAR, intent(in), target, optional :: gamma(..)
    integer(c_int32_t), intent(in), target, optional :: sizes(:)
    integer(c_int32_t), intent(inout), target :: status(:)
#include "options.inc"
    call operate(MGSOLVE_OP_SOLVE, DTYPE, VIEW(a), VIEW(x), view_int32(status), &
                 OPTIONS, b=VIEW(b), gamma=VIEW(gamma), sizes=sizes)
  end subroutine

  subroutine inverse(a, x, status, sizes, OPTIONS)
    SCALAR, intent(in), target :: a(..)
    SCALAR, intent(inout), target :: x(..)
    integer(c_int32_t), intent(in), target, optional :: sizes(:)
    integer(c_int32_t), intent(inout), target :: status(:)
#include "options.inc"
    call operate(MGSOLVE_OP_INVERSE, DTYPE, VIEW(a), VIEW(x), view_int32(status), &
                 OPTIONS, sizes=sizes)
  end subroutine

  subroutine logdet(a, x, status, OPTIONS)
    SCALAR, intent(in), target :: a(..)
    SCALAR, intent(inout), target :: x(..)
    integer(c_int32_t), intent(inout), target :: status(:)
#include "options.inc"
    call operate(MGSOLVE_OP_LOGDET, DTYPE, VIEW(a), VIEW(x), view_int32(status), &
                 OPTIONS)
  end subroutine

  subroutine det(a, x, status, OPTIONS)
    SCALAR, intent(in), target :: a(..)
    SCALAR, intent(inout), target :: x(..)
    integer(c_int32_t), intent(inout), target :: status(:)
#include "options.inc"
    call operate(MGSOLVE_OP_DET, DTYPE, VIEW(a), VIEW(x), view_int32(status), &
                 OPTIONS)
  end subroutine

  subroutine rcond(a, x, status, OPTIONS)
    SCALAR, intent(in), target :: a(..)
    real(PRECISION), intent(inout), target :: x(..)
    integer(c_int32_t), intent(inout), target :: status(:)
#include "options.inc"
    call operate(MGSOLVE_OP_RCOND, DTYPE, VIEW(a), VIEW_REAL(x), view_int32(status), &
                 OPTIONS)
  end subroutine

  subroutine lu_factor(a, x, pivots, status, gamma, sizes, OPTIONS)
    SCALAR, intent(in), target :: a(..)
    SCALAR, intent(inout), target :: x(..)
    integer(c_int32_t), intent(inout), target :: pivots(..)
    SCALAR, intent(in), target, optional :: gamma(..)
    integer(c_int32_t), intent(in), target, optional :: sizes(:)
    integer(c_int32_t), intent(inout), target :: status(:)
#include "options.inc"
    call operate(MGSOLVE_OP_LU_FACTOR, DTYPE, VIEW(a), VIEW(x), view_int32(status), &
                 OPTIONS, pivots=view_int32(pivots), gamma=VIEW(gamma), sizes=sizes)
  end subroutine

  subroutine lu_solve(a, pivots, b, x, status, trans, sizes, OPTIONS)
    SCALAR, intent(in), target :: a(..), b(..)
    SCALAR, intent(inout), target :: x(..)
    integer(c_int32_t), intent(in), target :: pivots(..)
    character, intent(in), optional :: trans
    integer(c_int32_t), intent(in), target, optional :: sizes(:)
    integer(c_int32_t), intent(inout), target :: status(:)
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
    call operate(operation, DTYPE, VIEW(a), VIEW(x), view_int32(status), &
                 OPTIONS, pivots=view_int32(pivots), b=VIEW(b), sizes=sizes)
  end subroutine

  subroutine cholesky_solve(a, b, x, status, triangle, OPTIONS)
    SCALAR, intent(in), target :: a(..), b(..)
    SCALAR, intent(inout), target :: x(..)
    integer, intent(in), optional :: triangle
    integer(c_int32_t), intent(inout), target :: status(:)
#include "options.inc"
    call operate(MGSOLVE_OP_CHOLESKY_SOLVE, DTYPE, VIEW(a), VIEW(x), view_int32(status), &
                 OPTIONS, b=VIEW(b), triangle=triangle)
  end subroutine

  subroutine cholesky_factor(a, x, status, triangle, OPTIONS)
    SCALAR, intent(in), target :: a(..)
    SCALAR, intent(inout), target :: x(..)
    integer, intent(in), optional :: triangle
    integer(c_int32_t), intent(inout), target :: status(:)
#include "options.inc"
    call operate(MGSOLVE_OP_CHOLESKY_FACTOR, DTYPE, VIEW(a), VIEW(x), view_int32(status), &
                 OPTIONS, triangle=triangle)
  end subroutine

  subroutine cholesky_stored_solve(a, b, x, status, triangle, OPTIONS)
    SCALAR, intent(in), target :: a(..), b(..)
    SCALAR, intent(inout), target :: x(..)
    integer, intent(in), optional :: triangle
    integer(c_int32_t), intent(inout), target :: status(:)
#include "options.inc"
    call operate(MGSOLVE_OP_CHOLESKY_STORED_SOLVE, DTYPE, VIEW(a), VIEW(x), view_int32(status), &
                 OPTIONS, b=VIEW(b), triangle=triangle)
  end subroutine

  subroutine cholesky_logdet(a, x, status, triangle, OPTIONS)
    SCALAR, intent(in), target :: a(..)
    SCALAR, intent(inout), target :: x(..)
    integer, intent(in), optional :: triangle
    integer(c_int32_t), intent(inout), target :: status(:)
#include "options.inc"
    call operate(MGSOLVE_OP_CHOLESKY_LOGDET, DTYPE, VIEW(a), VIEW(x), view_int32(status), &
                 OPTIONS, triangle=triangle)
  end subroutine

  subroutine least_squares(a, b, x, status, damp, residual_norms, OPTIONS)
    SCALAR, intent(in), target :: a(..), b(..)
    SCALAR, intent(inout), target :: x(..)
    real(PRECISION), intent(in), target, optional :: damp(..)
    real(PRECISION), intent(inout), target, optional :: residual_norms(..)
    integer(c_int32_t), intent(inout), target :: status(:)
#include "options.inc"
    call operate(MGSOLVE_OP_LEAST_SQUARES, DTYPE, VIEW(a), VIEW(x), view_int32(status), &
                 OPTIONS, b=VIEW(b), &
                 damp=VIEW_REAL(damp), residual_norms=VIEW_REAL(residual_norms))
  end subroutine
#undef OPTIONS
#undef SCALAR
#undef PRECISION
#undef DTYPE
#undef VIEW
#undef VIEW_REAL
