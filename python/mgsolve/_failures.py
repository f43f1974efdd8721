"""What becomes of nonzero statuses where the caller does not ask for them."""

import sys
import warnings
from typing import Any

import numpy as np

from ._types import Array

INACCURATE, NEARLY_SINGULAR = -2, -3


class FlaggedError(np.linalg.LinAlgError):
    """Some systems were not solved. `x` holds every system's result, and `status` says which to trust."""

    def __init__(self, message: str, x: Array, status: Array) -> None:
        super().__init__(message)
        self.x, self.status = x, status

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.x, self.status)


class NearlySingularWarning(RuntimeWarning):
    """Status -3: x is very sensitive to the last bits of a. It is right for a as given, unless it is from factors."""


_CAUSES = {
    -1: "has NaN or Inf in its input, a result that overflows, or stored pivots out of range (they count from 1)",
    INACCURATE: "has a residual above the tolerance, or factors that growth or scaling has spoiled",
    NEARLY_SINGULAR: "has an x that is very sensitive to a's last bits, to underflow, or in a transposed solve to the "
    "scales of a's rows; x is right for a as given, unless it is from stored factors: then use mgsolve.solve",
}


def _cause(operation: str, status: int) -> str:
    if operation == "LEAST_SQUARES" and status == INACCURATE:
        return "has columns too nearly dependent, or too unlike in scale, to trust x: raise damp, or scale them"
    if status < 0:
        return _CAUSES[status]
    if operation.startswith("CHOLESKY"):
        return f"is not positive definite: see its leading minor of order {status}"
    if operation == "LEAST_SQUARES":
        return f"has too low a rank: column {status} depends on those before it, which a larger damp would allow"
    return f"is singular: pivot {status} is zero"


def _summary(operation: str, status: Array, chosen: Array, verdict: str) -> str:
    flat = chosen.reshape(-1)
    first = int((flat * 1).argmax())
    index = [int(i) for i in np.unravel_index(first, tuple(status.shape) or (1,))]
    cause = _cause(operation, int(status.reshape(-1)[first]))
    return f"{int(flat.sum())} of {len(flat)} systems {verdict}; the first, at {index}, {cause}"


def _callers_level() -> int:
    """The stack level of the first frame outside this package and PyTorch, through which calls may pass."""
    level, frame = 1, sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in ("mgsolve", "torch"):
        level, frame = level + 1, frame.f_back
    return level


def warn_if_nearly_singular(status: Array, verdict: str) -> None:
    chosen = status == NEARLY_SINGULAR
    if chosen.any():
        warnings.warn(_summary("SOLVE", status, chosen, verdict), NearlySingularWarning, stacklevel=_callers_level())


def raise_or_warn(operation: str, x: Array, status: Array) -> None:
    if not status.any():
        return
    failed = (status != 0) & (status != NEARLY_SINGULAR)
    if failed.any():
        raise FlaggedError(_summary(operation, status, failed, "were flagged"), x, status)
    if operation != "CHOLESKY_FACTOR":  # there it concerns solves with the factor, and not the factor
        warn_if_nearly_singular(status, "are nearly singular")


def per_entry(status: Array, x: Array) -> Array:
    """Reshapes a value for each system so that it broadcasts against x."""
    return status.reshape(tuple(status.shape) + (1,) * (x.ndim - status.ndim))


def inherit(status: Array, of_factors: Array) -> Array:
    """A solve's own status if it failed, and else that of its factors unless that is 0."""
    yields = (status == 0) | ((status == NEARLY_SINGULAR) & (of_factors != 0))
    return status + yields * (of_factors - status)
