"""Factors that are kept for many later solves."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Literal

from ._dispatch import as_sizes, call, module_of
from ._failures import NEARLY_SINGULAR
from ._kinds import as_numpy
from ._operations import TRANSPOSES, UPPER, OnFailure, Results
from ._options import Options
from ._types import Array, ArrayLike, ArrayT, Shape, Unpack


def _shape(array: Array) -> Shape:
    return tuple((array if hasattr(array, "shape") else as_numpy(array)).shape)


def _status_to_inherit(status: Array, lead: Shape) -> Array:
    if status is None or (isinstance(status, int) and status == 0):
        return None
    if not isinstance(status, int) and _shape(status) != () and _shape(status) != lead:
        raise ValueError(f"status must be 0, or one for each matrix: the shape {lead}")
    return status


def _solve_options(of_factors: Mapping[str, object], own: Mapping[str, object]) -> Mapping[str, object]:
    """Factors have no residual to check, so the `verify` that they were made with is not passed on."""
    return {**of_factors, "verify": None, **own}


@dataclass(frozen=True, eq=False)
class LU(Generic[ArrayT]):
    """Factors as LAPACK's getrf leaves them, with `pivots` counted from 1. Its solves inherit `status` and `options`.

    `status` is -2 for factors that growth or scaling has spoiled, and -3 where a solve may be inaccurate.
    For factors from elsewhere, give 0 or None. It unpacks as SciPy's `(lu, piv)`, where `piv` counts from 0.
    """

    lu: ArrayT
    pivots: ArrayT
    status: ArrayT | int | None
    options: Mapping[str, object] = field(default_factory=dict)
    sizes: ArrayLike | None = None

    def __iter__(self) -> Iterator[ArrayT]:
        pivots: Array = self.pivots
        return iter((self.lu, pivots - 1))

    def _solve(self, on_failure: OnFailure, b: Array, trans: str, out: Array, options: Mapping[str, object]) -> Results:
        if trans not in TRANSPOSES:
            raise ValueError(f"trans must be 'N', 'T' or 'C', not {trans!r}")
        shape = _shape(self.lu)
        if self.pivots is None or (self.sizes is None and _shape(self.pivots) != shape[:-1]):
            raise ValueError("pivots must have the shape of lu less the last axis")
        status = _status_to_inherit(self.status, shape[:-2] if self.sizes is None else _shape(self.sizes))
        options, variant = _solve_options(self.options, options), TRANSPOSES[trans]
        return call("LU_SOLVE", variant, options, on_failure, self.lu, b, out, self.sizes, self.pivots, status=status)

    def solve(
        self,
        b: ArrayLike,
        *,
        trans: Literal["N", "T", "C"] = "N",
        out: ArrayT | None = None,
        **options: Unpack[Options],
    ) -> ArrayT:
        """Solves with A ("N"), its transpose ("T") or its conjugate transpose ("C"), as `mgsolve.solve` does."""
        return self._solve("raise", b, trans, out, options)[0]

    def solve_ex(
        self,
        b: ArrayLike,
        *,
        trans: Literal["N", "T", "C"] = "N",
        out: ArrayT | None = None,
        **options: Unpack[Options],
    ) -> tuple[ArrayT, ArrayT]:
        """Like `solve`, but returns x and each system's status: the solve's if it failed, and else the factors'."""
        return self._solve("status", b, trans, out, options)[:2]


def lu_factor(
    a: ArrayT | Sequence[Any],
    *,
    gamma: ArrayLike | complex | None = None,
    sizes: ArrayLike | None = None,
    out: ArrayT | None = None,
    **options: Unpack[Options],
) -> LU[ArrayT]:
    """Factors a, or I - gamma a, for many later solves. A flagged matrix raises nothing: see `status`.

    `gamma` and `sizes` are as for `solve`.
    """
    own_sizes = None if sizes is None else as_sizes(sizes).copy()
    lu, status, pivots = call("LU_FACTOR", 0, options, "status", a, None, out, own_sizes, gamma=gamma)
    return LU(lu, pivots, status, dict(options), own_sizes)


@dataclass(frozen=True, eq=False)
class Cholesky(Generic[ArrayT]):
    """L with A = L L* if `lower`, and else U with A = U* U. Its solves inherit `status` and `options`, as an `LU`'s do.

    For a factor from elsewhere, leave `status` at 0. It unpacks as SciPy's `(c, lower)`.
    """

    factor: ArrayT
    lower: bool = True
    status: ArrayT | int | None = 0
    options: Mapping[str, object] = field(default_factory=dict)

    def __iter__(self) -> Iterator[Any]:
        return iter((self.factor, self.lower))

    def _solve(self, on_failure: OnFailure, b: Array, out: Array, options: Mapping[str, object]) -> Results:
        status = _status_to_inherit(self.status, _shape(self.factor)[:-2])
        options, variant = _solve_options(self.options, options), 0 if self.lower else UPPER
        return call("CHOLESKY_STORED_SOLVE", variant, options, on_failure, self.factor, b, out, status=status)

    def solve(self, b: ArrayLike, *, out: ArrayT | None = None, **options: Unpack[Options]) -> ArrayT:
        """Solves with A, as `mgsolve.solve` does."""
        return self._solve("raise", b, out, options)[0]

    def solve_ex(self, b: ArrayLike, *, out: ArrayT | None = None, **options: Unpack[Options]) -> tuple[ArrayT, ArrayT]:
        """Like `solve`, but returns x and each system's status: the solve's if it failed, and else the factor's."""
        return self._solve("status", b, out, options)[:2]

    def logdet(self) -> ArrayT:
        """log det A, from the factor's diagonal. It is NaN for a matrix that failed."""
        factor: Array = self.factor if hasattr(self.factor, "shape") else as_numpy(self.factor)
        module, diagonal = module_of(factor), factor.diagonal(0, -2, -1).real
        is_sound, status = diagonal > 0, _status_to_inherit(self.status, _shape(factor)[:-2])
        if status is not None:
            has_passed = (status == 0) | (status == NEARLY_SINGULAR)
            is_sound = is_sound & (has_passed if isinstance(has_passed, bool) else has_passed[..., None])
        spoiler = module.where(is_sound, module.zeros_like(diagonal), module.full_like(diagonal, float("nan")))
        return (2 * module.log(diagonal + spoiler)).sum(-1)  # adding it makes the gradient NaN too


def cho_factor(
    a: ArrayT | Sequence[Any], *, lower: bool = True, out: ArrayT | None = None, **options: Unpack[Options]
) -> Cholesky[ArrayT]:
    """Factors Hermitian, positive definite matrices from one half. A flagged one raises nothing: see `status`."""
    factor, status, _ = call("CHOLESKY_FACTOR", 0 if lower else UPPER, options, "status", a, None, out)
    return Cholesky(factor, bool(lower), status, dict(options))
