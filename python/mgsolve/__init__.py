"""Batches of small dense linear systems, for NumPy, PyTorch, CuPy and JAX, with the same bits on CPU and GPU."""

from . import _core
from ._factors import LU, Cholesky, cho_factor, lu_factor
from ._failures import FlaggedError, NearlySingularWarning
from ._include import get_include
from ._linalg import cholesky, cholesky_ex, det, inv, inv_ex, lstsq, lstsq_ex, rcond, slogdet, solve, solve_ex
from ._options import Options, clear_cache
from ._types import SlogdetResult

__version__ = _core.VERSION
__all__ = [
    "LU",
    "Cholesky",
    "FlaggedError",
    "NearlySingularWarning",
    "Options",
    "SlogdetResult",
    "cho_factor",
    "cholesky",
    "cholesky_ex",
    "clear_cache",
    "det",
    "get_include",
    "inv",
    "inv_ex",
    "lstsq",
    "lstsq_ex",
    "lu_factor",
    "rcond",
    "slogdet",
    "solve",
    "solve_ex",
]
