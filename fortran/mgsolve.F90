! The module for users (docs/fortran.md).

module mgsolve_for_float32
#define SCALAR real(c_float)
#define PRECISION c_float
#define DTYPE MGSOLVE_FLOAT32
#include "operations.inc"
end module

module mgsolve_for_float64
#define SCALAR real(c_double)
#define PRECISION c_double
#define DTYPE MGSOLVE_FLOAT64
#include "operations.inc"
end module

module mgsolve_for_complex64
#define SCALAR complex(c_float)
#define PRECISION c_float
#define DTYPE MGSOLVE_COMPLEX64
#include "operations.inc"
end module

module mgsolve_for_complex128
#define SCALAR complex(c_double)
#define PRECISION c_double
#define DTYPE MGSOLVE_COMPLEX128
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
