"""The public functions. All are thread-safe, and leave their inputs unchanged unless one of them is also `out`."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from ._kinds import Array, Shape, kind_of
from ._library import Operation, Options
from ._operands import as_input, as_output, promote, run

if TYPE_CHECKING:
    from typing_extensions import Unpack


class FlaggedError(np.linalg.LinAlgError):
    """Some systems were not solved. `x` holds every system's result, and `status` says which to trust."""

    def __init__(self, message: str, x: Array, status: Array) -> None:
        super().__init__(message)
        self.x, self.status = x, status

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.x, self.status)


class NearlySingularWarning(RuntimeWarning):
    """Status -3: x is very sensitive to the last bits of a. It is right for a as given, unless it is from an `LU`."""


_NEARLY_SINGULAR = -3
_CAUSES = {
    -1: "has NaN or Inf in its input, a result that overflows, or stored pivots out of range (they count from 1)",
    -2: "has a residual above the tolerance, or factors that growth or scaling has spoiled",
    _NEARLY_SINGULAR: "has an x that is very sensitive to a's last bits; x is right for a as given, unless from an LU",
}


def _summary(status: Array, chosen: Array, verdict: str) -> str:
    flat = chosen.reshape(-1)
    first = int((flat * 1).argmax())
    value = int(status.reshape(-1)[first])
    cause = _CAUSES.get(value, f"is singular or not positive definite: pivot {value} is zero or not positive")
    index = [int(i) for i in np.unravel_index(first, tuple(status.shape) or (1,))]
    return f"{int(flat.sum())} of {len(flat)} systems {verdict}; the first, at {index}, {cause}"


def _unless_flagged(x: Array, status: Array) -> Array:
    if np.count_nonzero(status) if isinstance(status, np.ndarray) else status.any():  # NumPy's any() is slow to start
        failed = (status != 0) & (status != _NEARLY_SINGULAR)
        if failed.any():
            raise FlaggedError(_summary(status, failed, "were flagged"), x, status)
        warnings.warn(_summary(status, status != 0, "are nearly singular"), NearlySingularWarning, stacklevel=3)
    return x


def _square(a: Array) -> Shape:
    shape = tuple(a.shape)
    if len(shape) < 2 or shape[-1] != shape[-2]:
        raise np.linalg.LinAlgError(f"a must have the shape (..., n, n), not {shape}")
    return shape


def _read_rhs(a: Shape, b: Shape) -> tuple[Shape, int]:
    """The leading axes of the result, and whether b holds vectors (1) or matrices (2).

    Lengths have no say in the second, so that b means the same for a batch of any size.
    """
    n, rank = a[-1], 1 if len(b) in (1, len(a) - 1) else 2
    if b and b[-rank] == n:
        if a[:-2] == b[:-rank]:
            return a[:-2], rank
        with contextlib.suppress(ValueError):
            return np.broadcast_shapes(a[:-2], b[:-rank]), rank
    wanted = f"vectors (..., {n})" if rank == 1 else f"matrices (..., {n}, nrhs)"
    cure = "; to give matrices, pass b[None]" if rank == 1 and b[-2:-1] == (n,) else ""
    raise ValueError(
        f"b has the shape {b}, but with {len(b)} axes against a of {a} it must hold {wanted} that broadcast{cure}"
    )


def _solve(
    operation: Operation,
    a: Array,
    b: Array,
    pivots: Array | None,
    out: Array | None,
    options: Mapping[str, object],
    upper: bool = False,
) -> tuple[Array, Array]:
    kind = kind_of(a, b, out)
    a, b = kind.accept(a), kind.accept(b)
    dtype = promote(kind, a, b)
    lead, rank = _read_rhs(_square(a), tuple(b.shape))
    with kind.scope():
        x = as_output(kind, out, lead + tuple(b.shape[-rank:]), dtype, rank)
        given = None if out is None else x
        matrices, rhs = as_input(kind, a, dtype, 2, given), as_input(kind, b, dtype, rank, given)
        swaps = None if pivots is None else as_input(kind, kind.accept(pivots), "int32", 1, given)
        return x.array, run(operation, lead, matrices, x, options, rhs, swaps, upper)


def solve_ex(
    a: Array,
    b: Array,
    *,
    assume_a: Literal["gen", "pos"] = "gen",
    lower: bool = True,
    out: Array | None = None,
    **options: Unpack[Options],
) -> tuple[Array, Array]:
    """Like `solve`, but returns x and each system's int32 status, and waits for a GPU only to change plans.

    A status is 0 if solved, -3 if solved though nearly singular, k > 0 if pivot k is zero, -1 for NaN, Inf or
    overflow, and -2 for a residual above `tolerance`.
    """
    if assume_a not in ("gen", "pos"):
        raise ValueError(f"assume_a must be 'gen' or 'pos', not {assume_a!r}")
    definite = assume_a == "pos"
    return _solve(Operation.CHOLESKY_SOLVE if definite else Operation.SOLVE, a, b, None, out, options, definite and not lower)


def solve(
    a: Array,
    b: Array,
    *,
    assume_a: Literal["gen", "pos"] = "gen",
    lower: bool = True,
    out: Array | None = None,
    **options: Unpack[Options],
) -> Array:
    """Solves a x = b for a of shape (..., n, n), and raises `FlaggedError` unless every system was solved.

    With one axis, or one fewer than a, b holds vectors (..., n); otherwise it holds matrices (..., n, nrhs).
    Leading axes broadcast, so one matrix for a batch of shape (k, n, n) is `b[None]`.
    Nearly singular systems are solved, with one `NearlySingularWarning` for the call.
    With `assume_a="pos"`, a is Hermitian and positive definite, and Cholesky reads only its lower or upper half.
    """
    return _unless_flagged(*solve_ex(a, b, assume_a=assume_a, lower=lower, out=out, **options))


def _of_matrices(
    operation: Operation, a: Array, out: Array | None, options: Mapping[str, object]
) -> tuple[Array, Array, Array]:
    """Returns x, the status and the pivots, for an operation that has no b."""
    kind = kind_of(a, None, out)
    a = kind.accept(a)
    dtype, shape = promote(kind, a), _square(a)
    lead = shape[:-2]
    own = (2,) if operation == Operation.LOGDET else shape[-2:]
    with kind.scope():
        x = as_output(kind, out, lead + own, dtype, len(own))
        pivots = as_output(kind, None, shape[:-1], "int32", 1) if operation == Operation.LU_FACTOR else None
        matrices = as_input(kind, a, dtype, 2, None if out is None else x)
        return x.array, run(operation, lead, matrices, x, options, None, pivots), pivots.array if pivots else None


def inv_ex(a: Array, *, out: Array | None = None, **options: Unpack[Options]) -> tuple[Array, Array]:
    """Like `inv`, but returns the inverses and each one's status, as `solve_ex` does."""
    return _of_matrices(Operation.INVERSE, a, out, options)[:2]


def inv(a: Array, *, out: Array | None = None, **options: Unpack[Options]) -> Array:
    """Inverts a of shape (..., n, n), and raises or warns as `solve` does."""
    return _unless_flagged(*inv_ex(a, out=out, **options))


class SlogdetResult(NamedTuple):
    sign: Array
    logabsdet: Array


def slogdet(a: Array, **options: Unpack[Options]) -> SlogdetResult:
    """The sign (or phase) and log |det| of each matrix: 0 and -inf if it is singular, and NaN if it is not finite."""
    pairs = _of_matrices(Operation.LOGDET, a, None, options)[0]
    return SlogdetResult(pairs[..., 0][()], pairs[..., 1].real[()])


_TRANS = {"N": Operation.LU_SOLVE, "T": Operation.LU_SOLVE_TRANSPOSE, "C": Operation.LU_SOLVE_ADJOINT}


@dataclass(frozen=True, eq=False)
class LU:
    """Factors as LAPACK's getrf leaves them, with `pivots` counted from 1. Its solves inherit `status` and `options`.

    `status` is -2 for factors that growth or scaling has spoiled, and -3 where a solve may be inaccurate.
    For factors from elsewhere, give 0 or None.
    """

    lu: Array
    pivots: Array
    status: Array
    options: Mapping[str, object] = field(default_factory=dict)

    def solve_ex(
        self, b: Array, *, trans: Literal["N", "T", "C"] = "N", out: Array | None = None, **options: Unpack[Options]
    ) -> tuple[Array, Array]:
        """Like `solve`, but returns x and each system's status: the solve's if it failed, and else the factors'."""
        if trans not in _TRANS:
            raise ValueError(f"trans must be 'N', 'T' or 'C', not {trans!r}")
        kind = kind_of(self.lu)
        shape = _square(kind.accept(self.lu))
        if kind_of(self.pivots).name != kind.name or tuple(self.pivots.shape) != shape[:-1]:
            raise ValueError("pivots must be of the same kind as lu, with its shape less the last axis")
        inherited = 0 if self.status is None else self.status
        if np.shape(inherited) not in ((), shape[:-2]):
            raise ValueError("status must be 0, or have the shape of lu less the last two axes")
        # Factors have no residual to check, so the `verify` that they were made with is not passed on.
        x, status = _solve(_TRANS[trans], self.lu, b, self.pivots, out, {**self.options, "verify": None, **options})
        if kind.gpu is not None or np.count_nonzero(inherited):  # to look would wait for a GPU
            with kind.scope():
                status[...] = status + (status == 0) * inherited
        return x, status

    def solve(
        self, b: Array, *, trans: Literal["N", "T", "C"] = "N", out: Array | None = None, **options: Unpack[Options]
    ) -> Array:
        """Solves with A ("N"), its transpose ("T") or its conjugate transpose ("C"), as `mgsolve.solve` does."""
        return _unless_flagged(*self.solve_ex(b, trans=trans, out=out, **options))


def lu_factor(a: Array, *, out: Array | None = None, **options: Unpack[Options]) -> LU:
    """Factors a of shape (..., n, n) for many later solves. A flagged matrix raises nothing: see `status`."""
    lu, status, pivots = _of_matrices(Operation.LU_FACTOR, a, out, options)
    return LU(lu, pivots, status, dict(options))
