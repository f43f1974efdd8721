subroutine test_float32()
  use, intrinsic :: iso_c_binding
  use checks
  use mgsolve
  implicit none
#define SCALAR real(c_float)
#define PRECISION c_float
#define CONJUGATE
#include "operations.inc"
end subroutine

subroutine test_float64()
  use, intrinsic :: iso_c_binding
  use checks
  use mgsolve
  implicit none
#define SCALAR real(c_double)
#define PRECISION c_double
#define CONJUGATE
#include "operations.inc"
end subroutine

subroutine test_complex64()
  use, intrinsic :: iso_c_binding
  use checks
  use mgsolve
  implicit none
#define SCALAR complex(c_float)
#define PRECISION c_float
#define CONJUGATE conjg
#include "operations.inc"
end subroutine

subroutine test_complex128()
  use, intrinsic :: iso_c_binding
  use checks
  use mgsolve
  implicit none
#define SCALAR complex(c_double)
#define PRECISION c_double
#define CONJUGATE conjg
#include "operations.inc"
end subroutine

program operations_test
  call test_float32()
  call test_float64()
  call test_complex64()
  call test_complex128()
end program
