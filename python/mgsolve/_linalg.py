"""The public functions. All are thread-safe, and leave their inputs unchanged unless one of them is also `out`."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np

from ._dispatch import call
from ._operations import UPPER, OnFailure, Results
from ._options import Options
from ._types import Array, ArrayLike, ArrayT, SlogdetResult, Unpack


def _is_definite(assume_a: str) -> bool:
    if assume_a not in ("gen", "pos"):
        raise ValueError(f"assume_a must be 'gen' or 'pos', not {assume_a!r}")
    return assume_a == "pos"


def _solve(
    on_failure: OnFailure,
    a: Array,
    b: Array,
    assume_a: str,
    lower: bool,
    gamma: Array,
    sizes: Array,
    out: Array,
    options: Mapping[str, object],
) -> Results:
    if assume_a == "gen" or not _is_definite(assume_a):
        return call("SOLVE", 0, options, on_failure, a, b, out, sizes, None, gamma)
    if gamma is not None or sizes is not None:
        raise ValueError("gamma and sizes are for LU: leave assume_a at 'gen'")
    return call("CHOLESKY_SOLVE", 0 if lower else UPPER, options, on_failure, a, b, out)


def solve(
    a: ArrayT | Sequence[Any],
    b: ArrayLike,
    *,
    assume_a: Literal["gen", "pos"] = "gen",
    lower: bool = True,
    gamma: ArrayLike | complex | None = None,
    sizes: ArrayLike | None = None,
    out: ArrayT | None = None,
    **options: Unpack[Options],
) -> ArrayT:
    """Solves a x = b for a of shape (..., n, n), and raises `FlaggedError` unless every system was solved.

    With one axis, or one fewer than a, b holds vectors (..., n); otherwise it holds matrices (..., n, nrhs).
    Leading axes broadcast, so one matrix for a batch of shape (k, n, n) is `b[None]`.
    Nearly singular systems are solved, with one `NearlySingularWarning` for the call.

    With `assume_a="pos"`, a is Hermitian and positive definite, and Cholesky reads only its lower or upper half.
    With `gamma`, one number or one for each system, it solves (I - gamma a) x = b.
    With `sizes`, one n for each system, a and b are flat and hold the systems end to end, each by rows.
    """
    return _solve("raise", a, b, assume_a, lower, gamma, sizes, out, options)[0]


def solve_ex(
    a: ArrayT | Sequence[Any],
    b: ArrayLike,
    *,
    assume_a: Literal["gen", "pos"] = "gen",
    lower: bool = True,
    gamma: ArrayLike | complex | None = None,
    sizes: ArrayLike | None = None,
    out: ArrayT | None = None,
    **options: Unpack[Options],
) -> tuple[ArrayT, ArrayT]:
    """Like `solve`, but returns x and each system's int32 status, and waits for a GPU only to change plans.

    A status is 0 if solved, -3 if solved though nearly singular, k > 0 if pivot k is zero or leading minor k is not
    positive definite, -1 for NaN, Inf or overflow, and -2 for a residual above `tolerance`.
    """
    return _solve("status", a, b, assume_a, lower, gamma, sizes, out, options)[:2]


def inv(
    a: ArrayT | Sequence[Any], *, sizes: ArrayLike | None = None, out: ArrayT | None = None, **options: Unpack[Options]
) -> ArrayT:
    """Inverts a of shape (..., n, n), or flat with `sizes`, and raises or warns as `solve` does."""
    return call("INVERSE", 0, options, "raise", a, None, out, sizes)[0]


def inv_ex(
    a: ArrayT | Sequence[Any], *, sizes: ArrayLike | None = None, out: ArrayT | None = None, **options: Unpack[Options]
) -> tuple[ArrayT, ArrayT]:
    """Like `inv`, but returns the inverses and each one's status, as `solve_ex` does."""
    return call("INVERSE", 0, options, "status", a, None, out, sizes)[:2]


def cholesky(
    a: ArrayT | Sequence[Any], *, upper: bool = False, out: ArrayT | None = None, **options: Unpack[Options]
) -> ArrayT:
    """L with a = L L*, or U with a = U* U, from that half of a and with zeros in the other.

    Raises `FlaggedError` unless every matrix is positive definite.
    """
    return call("CHOLESKY_FACTOR", UPPER if upper else 0, options, "raise", a, None, out)[0]


def cholesky_ex(
    a: ArrayT | Sequence[Any], *, upper: bool = False, out: ArrayT | None = None, **options: Unpack[Options]
) -> tuple[ArrayT, ArrayT]:
    """Like `cholesky`, but adds each status: k > 0 if leading minor k is not positive definite."""
    return call("CHOLESKY_FACTOR", UPPER if upper else 0, options, "status", a, None, out)[:2]


def _lstsq(
    on_failure: OnFailure, a: Array, b: Array, damp: Array, out: Array, options: Mapping[str, object]
) -> Results:
    if isinstance(damp, (int, float)) and damp == 0:  # noqa: UP038
        damp = None
    return call("LEAST_SQUARES", 0, options, on_failure, a, b, out, damp=damp)


def lstsq(
    a: ArrayT | Sequence[Any],
    b: ArrayLike,
    *,
    damp: ArrayLike | float = 0.0,
    out: ArrayT | None = None,
    **options: Unpack[Options],
) -> ArrayT:
    """The x that minimises |a x - b|^2 + damp^2 |x|^2, for a of shape (..., m, n), by Householder QR.

    b holds vectors (..., m) or matrices (..., m, nrhs), by the rule of `solve`. `damp` is one number, or one for each
    system. Without it, a needs independent columns, and the call raises or warns as `solve` does.
    """
    return _lstsq("raise", a, b, damp, out, options)[0]


def lstsq_ex(
    a: ArrayT | Sequence[Any],
    b: ArrayLike,
    *,
    damp: ArrayLike | float = 0.0,
    out: ArrayT | None = None,
    **options: Unpack[Options],
) -> tuple[ArrayT, ArrayT]:
    """Like `lstsq`, but adds each status: k > 0 if column k depends on those before it."""
    return _lstsq("status", a, b, damp, out, options)[:2]


def _as_numpy_would(values: Array) -> Array:
    """NumPy gives a number in place of an array with no axes."""
    return values[()] if isinstance(values, np.ndarray) else values


def slogdet(
    a: ArrayT | Sequence[Any],
    *,
    assume_a: Literal["gen", "pos"] = "gen",
    lower: bool = True,
    **options: Unpack[Options],
) -> SlogdetResult[ArrayT]:
    """The sign (or phase) and log |det| of each matrix: 0 and -inf if it is singular, and NaN if it is not finite.

    With `assume_a="pos"` it uses Cholesky as `solve` does, and gives NaN for a matrix that is not positive definite.
    """
    operation, variant = ("CHOLESKY_LOGDET", 0 if lower else UPPER) if _is_definite(assume_a) else ("LOGDET", 0)
    pairs = call(operation, variant, options, "status", a)[0]
    if getattr(pairs, "requires_grad", False):  # so that the caller may add to a result in place
        return SlogdetResult(pairs[..., 0].clone(), pairs[..., 1].real.clone())
    return SlogdetResult(_as_numpy_would(pairs[..., 0]), _as_numpy_would(pairs[..., 1].real))


def det(a: ArrayT | Sequence[Any], **options: Unpack[Options]) -> ArrayT:
    """The determinant of each matrix: 0 if it is singular, and NaN if it is not finite. It can overflow to Inf."""
    return _as_numpy_would(call("DET", 0, options, "status", a)[0])


def rcond(a: ArrayT | Sequence[Any], **options: Unpack[Options]) -> ArrayT:
    """1 / (|a| |inverse of a|) in the 1-norm for each matrix: 0 if it is singular, and NaN if it is not finite."""
    return _as_numpy_would(call("RCOND", 0, options, "status", a)[0])
