"""Batches of small dense linear systems, for NumPy, PyTorch and CuPy arrays, with the same bits on CPU and GPU."""

from ._library import Options, clear_cache, version
from ._linalg import (
    LU,
    FlaggedError,
    NearlySingularWarning,
    SlogdetResult,
    inv,
    inv_ex,
    lu_factor,
    slogdet,
    solve,
    solve_ex,
)

__version__ = version()
__all__ = [
    "LU",
    "FlaggedError",
    "NearlySingularWarning",
    "Options",
    "SlogdetResult",
    "clear_cache",
    "inv",
    "inv_ex",
    "lu_factor",
    "slogdet",
    "solve",
    "solve_ex",
]
