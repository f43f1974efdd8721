! The module for users (docs/fortran.md).

module mgsolve_for_float32
#define SCALAR real(c_float)
#define PRECISION c_float
#define DTYPE MGSOLVE_FLOAT32
#define VIEW view_float32
#define VIEW_REAL view_float32
#include "operations.inc"
end module

module mgsolve_for_float64
#define SCALAR real(c_double)
#define PRECISION c_double
#define DTYPE MGSOLVE_FLOAT64
#define VIEW view_float64
#define VIEW_REAL view_float64
#include "operations.inc"
end module

module mgsolve_for_complex64
#define SCALAR complex(c_float)
#define PRECISION c_float
#define DTYPE MGSOLVE_COMPLEX64
#define VIEW view_complex64
#define VIEW_REAL view_float32
#include "operations.inc"
end module

module mgsolve_for_complex128
#define SCALAR complex(c_double)
#define PRECISION c_double
#define DTYPE MGSOLVE_COMPLEX128
#define VIEW view_complex128
#define VIEW_REAL view_float64
#include "operations.inc"
end module

module mgsolve
  use mgsolve_binding
  use mgsolve_contexts
  use mgsolve_for_float32
  use mgsolve_for_float64
  use mgsolve_for_complex64
  use mgsolve_for_complex128
end module
