"""The derivatives of each operation, written once for PyTorch and JAX.

Each rule is made of differentiable calls, so it holds to any order. Here b and x always hold matrices, a has as many
axes as they do, and gamma and damp have two more axes of length 1. A tangent or a cotangent of None is zero.
"""

import math
from collections.abc import Callable
from typing import Any

from ._failures import per_entry
from ._operations import TRANSPOSES, UPPER, Inputs, Request
from ._options import for_derivatives
from ._types import Array

STORED_SOLVES = ("LU_SOLVE", "CHOLESKY_STORED_SOLVE")
SOLVES = ("SOLVE", "CHOLESKY_SOLVE", *STORED_SOLVES)
_CURES = {
    "LU_FACTOR": "lu_factor has no derivative: use solve, or stop the gradient of a",
    "LU_SOLVE": "an LU's solve has no derivative in the factors: use solve, or stop their gradient",
    "RCOND": "rcond has no derivative: stop the gradient of a",
}


def refuse(operation: str) -> NotImplementedError:
    return NotImplementedError(_CURES.get(operation, f"mgsolve has no derivative of {operation}"))


def transposed(a: Array) -> Array:
    return a.mT


def adjoint(a: Array) -> Array:
    return transposed(a).conj()


def _total(*terms: Array) -> Array:
    given = [term for term in terms if term is not None]
    return sum(given[1:], given[0])


def _entry_sum(a: Array) -> Array:
    return a.sum((-2, -1))


class Rules:
    """The derivatives of one call. A framework supplies the methods that are not implemented here."""

    module: Any

    def __init__(self, request: Request, inputs: Inputs, x: Array, status: Array) -> None:
        self.operation, self.variant = request.operation, request.variant
        self.options = request.options and for_derivatives(request.options)
        self.inputs, self.x, self.status = inputs, x, status
        # Stored factors have no guard, so a derivative may be inaccurate where the solve itself was not.
        self.warns = self.operation in STORED_SOLVES and request.on_failure in ("raise", "warn")

    def run(self, operation: str, variant: int, inputs: Inputs) -> Array:
        """The x of a differentiable call, which is NaN where it fails."""
        raise NotImplementedError

    def solve(self, operation: str, variant: int, inputs: Inputs) -> Array:
        """The same for one of SOLVES, in a form that the framework knows to be linear in b."""
        return self.run(operation, variant, inputs)

    def product(self, left: Array, right: Array) -> Array:
        raise NotImplementedError

    def constant(self, a: Array) -> Array:
        raise NotImplementedError

    def count_up(self, length: int) -> Array:
        """Real numbers from 0, beside x."""
        raise NotImplementedError

    def triangular_factor(self, a: Array) -> Array:
        """The R of a's QR factorization."""
        raise NotImplementedError

    # Parts of matrices

    def identity(self, n: int) -> Array:
        return self.module.diag(self.count_up(n) * 0 + 1)

    def triangle(self, a: Array, upper: int, without_diagonal: bool = False) -> Array:
        return self.module.triu(a, int(without_diagonal)) if upper else self.module.tril(a, -int(without_diagonal))

    def half(self, a: Array, upper: int) -> Array:
        """A triangle, with its diagonal halved."""
        return (self.triangle(a, upper) + self.triangle(a, upper, True)) / 2

    def hermitian(self, a: Array, upper: int) -> Array:
        """The matrix that Cholesky takes a for."""
        half = self.half(a, upper)
        return half + adjoint(half)

    def hermitian_cotangent(self, g: Array) -> Array:
        return self.half(g + adjoint(g), self.variant)

    def stored_factor(self, a: Array, upper: int) -> Array:
        """The L, with A = L L*, that a stored Cholesky solve takes a for."""
        a = adjoint(a) if upper else a
        strict = self.triangle(a, 0, True)
        return strict + (self.triangle(a, 0) - strict).real

    def times_matrix(self, operation: str, variant: int, inputs: Inputs, x: Array) -> Array:
        """A x, for the A of one of SOLVES other than LU_SOLVE."""
        if operation == "CHOLESKY_STORED_SOLVE":
            factor = self.stored_factor(inputs.a, variant)
            return self.product(factor, self.product(adjoint(factor), x))
        product = self.product(self.hermitian(inputs.a, variant) if operation == "CHOLESKY_SOLVE" else inputs.a, x)
        return product if inputs.gamma is None else x - inputs.gamma * product

    def solve_transposed(self, operation: str, variant: int, inputs: Inputs) -> Array:
        """Conjugating b and x is cheaper than conjugating a."""
        if operation == "SOLVE":
            return self.run(operation, 0, inputs._replace(a=transposed(inputs.a)))
        if operation == "LU_SOLVE" and variant != TRANSPOSES["C"]:
            return self.run(operation, 1 - variant, inputs)
        return self.run(operation, 0 if operation == "LU_SOLVE" else variant, inputs._replace(b=inputs.b.conj())).conj()

    # Shared by both modes

    def log_slope(self) -> Array:
        """The derivative of log det A in each entry of A."""
        a = self.inputs.a
        if self.operation == "LOGDET":
            return transposed(self.run("INVERSE", 0, Inputs(a)))
        identity = self.identity(a.shape[-1]).reshape((1,) * (a.ndim - 2) + tuple(a.shape[-2:]))
        return transposed(self.run("CHOLESKY_SOLVE", self.variant, Inputs(a, identity)))

    def exponents(self, sizes: Array) -> Array:
        """Of the power of two next below each size, or 0 for a size of 0."""
        return self.module.floor(self.module.log2(self.module.where(sizes > 0, sizes, 1)))

    def times_power_of_two(self, a: Array, exponents: Array) -> Array:
        """In two steps, since the power itself may be out of range."""
        half = self.module.floor(exponents / 2)
        return a * 2**half * 2 ** (exponents - half)

    def cofactors(self) -> Array:
        """They are the determinant times the inverse's transpose, taken of a scaled so that neither is out of range.

        Cofactors are linear along a change of rank one, so a singular matrix has the mean of two regular ones.
        """
        module, a = self.module, self.inputs.a
        if not a.shape[-1]:
            return a
        sizes = abs(self.constant(a))
        rows = module.amax(sizes, -1)[..., None]
        rows = self.exponents(module.where(rows > 0, rows, module.amax(rows, -2)[..., None]))
        units = rows + self.exponents(module.amax(self.times_power_of_two(sizes, -rows), -2)[..., None, :])
        a = self.times_power_of_two(a, -units)
        places = self.count_up(a.shape[-1]) + 1
        change = module.cos(places**2)[:, None] * module.sin(math.sqrt(2) * places**2)
        change = module.where(per_entry(self.status != 0, a), change, 0)
        pair = Inputs(module.stack([a + change, a - change]))
        logdet = self.run("LOGDET", 0, pair)[..., None, None, :]
        whole = module.floor(self.constant(logdet[..., 1].real) / math.log(2))
        mantissa = logdet[..., 0] * module.exp(logdet[..., 1].real - whole * math.log(2))
        others = module.diagonal(units, 0, -2, -1).sum(-1)[..., None, None] - units
        return self.times_power_of_two(mantissa * transposed(self.run("INVERSE", 0, pair)), whole + others - 1).sum(0)

    def normal_equations(self, a: Array) -> tuple[Array, Array, Callable[[Array], Array]]:
        """T, a T, and a solver for H, where the inverse of a* a + damp^2 I is T H^-1 T*.

        That holds for any T. With T the inverse of a's triangular factor H is nearly I, so no digits are lost.
        """
        damp = self.inputs.damp
        stacked = self.constant(a)
        if damp is not None:
            below = self.constant(damp) * self.identity(a.shape[-1])
            lead = tuple(self.module.broadcast_shapes(a.shape[:-2], below.shape[:-2]))
            parts = [self.module.broadcast_to(part, lead + tuple(part.shape[-2:])) for part in (stacked, below)]
            stacked = self.module.concatenate(parts, -2)
        t = self.run("INVERSE", 0, Inputs(self.triangular_factor(stacked)))
        q = self.product(a, t)
        h = self.product(adjoint(q), q)
        if damp is not None:
            h = h + self.product(adjoint(damp * t), damp * t)
        return t, q, lambda b: self.solve("CHOLESKY_SOLVE", 0, Inputs(h, b))

    def is_wide(self) -> bool:
        """The rules then use x = A* z, where (A A* + damp^2 I) z = b. The others would divide noise by damp^2."""
        return bool(self.inputs.a.shape[-2] < self.inputs.a.shape[-1])

    # Forward mode

    def tangent(self, d: Inputs) -> Array:
        operation, x, product = self.operation, self.x, self.product
        if operation in SOLVES:
            change = _total(d.b, self.minus_matrix_tangent_times_x(d))
            return self.solve(operation, self.variant, self.inputs._replace(b=change))
        if operation == "INVERSE":
            return -product(product(x, d.a), x)
        if operation == "DET":
            return _entry_sum(self.cofactors() * d.a)
        if operation in ("LOGDET", "CHOLESKY_LOGDET"):
            trace = _entry_sum(self.log_slope() * (d.a if operation == "LOGDET" else self.hermitian(d.a, self.variant)))
            return self.module.stack([(trace - trace.real) * x[..., 0], trace.real], -1)
        if operation == "CHOLESKY_FACTOR":
            factor = adjoint(x) if self.variant == UPPER else x
            inverse = self.run("INVERSE", 0, Inputs(factor))
            inner = product(product(inverse, self.hermitian(d.a, self.variant)), adjoint(inverse))
            tangent = product(factor, self.half(inner, 0))
            return adjoint(tangent) if self.variant == UPPER else tangent
        if operation == "LEAST_SQUARES":
            return self.wide_tangent(d) if self.is_wide() else self.least_squares_tangent(d)
        raise refuse(operation)

    def minus_matrix_tangent_times_x(self, d: Inputs) -> Array:
        a, gamma, x, product = self.inputs.a, self.inputs.gamma, self.x, self.product
        if gamma is not None and (d.a is not None or d.gamma is not None):
            from_a = None if d.a is None else gamma * product(d.a, x)
            return _total(from_a, None if d.gamma is None else d.gamma * product(a, x))
        if d.a is None:
            return None
        if self.operation == "LU_SOLVE":
            raise refuse(self.operation)
        if self.operation == "CHOLESKY_STORED_SOLVE":
            factor, change = self.stored_factor(a, self.variant), self.stored_factor(d.a, self.variant)
            return -product(change, product(adjoint(factor), x)) - product(factor, product(adjoint(change), x))
        return -self.times_matrix(self.operation, self.variant, Inputs(d.a), x)

    def least_squares_tangent(self, d: Inputs) -> Array:
        a, b, damp, x, product = self.inputs.a, self.inputs.b, self.inputs.damp, self.x, self.product
        t, q, solve = self.normal_equations(a)
        terms = [None if d.b is None else product(adjoint(q), d.b)]
        if d.a is not None:
            terms.append(product(adjoint(t), product(adjoint(d.a), b - product(a, x))))
            terms.append(-product(adjoint(q), product(d.a, x)))
        if d.damp is not None:
            terms.append(-2 * d.damp * product(adjoint(t), damp * x))
        return product(t, solve(_total(*terms)))

    def wide_tangent(self, d: Inputs) -> Array:
        a, b, damp, product = self.inputs.a, self.inputs.b, self.inputs.damp, self.product
        t, q, solve = self.normal_equations(adjoint(a))
        z = product(t, solve(product(adjoint(t), b)))
        direct = None if d.a is None else product(adjoint(d.a), z)
        terms = [None if d.b is None else product(adjoint(t), d.b)]
        if d.a is not None:
            terms.append(-product(adjoint(t), product(d.a, self.x)) - product(adjoint(q), direct))
        if d.damp is not None:
            terms.append(-2 * d.damp * product(adjoint(t), damp * z))
        return _total(direct, product(q, solve(_total(*terms))))

    # Reverse mode, in PyTorch's convention for complex numbers. JAX works it out from the forward mode.

    def cotangents(self, g: Array, wanted: Inputs) -> Inputs:
        """They have the leading axes of x, and may be complex for a real input."""
        operation, x, product = self.operation, self.x, self.product
        if operation in SOLVES:
            return self.solve_cotangents(g, wanted)
        if operation == "INVERSE":
            return Inputs(-product(product(adjoint(x), g), adjoint(x)))
        if operation == "DET":
            return Inputs(g[..., None, None] * self.cofactors().conj())
        if operation in ("LOGDET", "CHOLESKY_LOGDET"):
            turn = g[..., 0] * x[..., 0].conj()
            of_matrix = (g[..., 1].real + (turn - turn.real))[..., None, None] * self.log_slope().conj()
            return Inputs(of_matrix if operation == "LOGDET" else self.hermitian_cotangent(of_matrix))
        if operation == "CHOLESKY_FACTOR":
            factor, g = (adjoint(x), adjoint(g)) if self.variant == UPPER else (x, g)
            inverse = self.run("INVERSE", 0, Inputs(factor))
            inner = self.half(product(adjoint(factor), g), 0)
            return Inputs(self.hermitian_cotangent(product(product(adjoint(inverse), inner), inverse)))
        if operation == "LEAST_SQUARES":
            return (self.wide_cotangents if self.is_wide() else self.least_squares_cotangents)(g, wanted)
        raise refuse(operation)

    def solve_cotangents(self, g: Array, wanted: Inputs) -> Inputs:
        a, gamma, x, product = self.inputs.a, self.inputs.gamma, self.x, self.product
        y = self.solve_transposed(self.operation, self.variant, self.inputs._replace(b=g.conj())).conj()
        of_gamma = _entry_sum(y * product(a, x).conj())[..., None, None] if wanted.gamma else None
        if not wanted.a:
            return Inputs(None, y, gamma=of_gamma)
        if self.operation == "LU_SOLVE":
            raise refuse(self.operation)
        of_a = product(-y if gamma is None else gamma.conj() * y, adjoint(x))
        if self.operation == "CHOLESKY_SOLVE":
            of_a = self.hermitian_cotangent(of_a)
        elif self.operation == "CHOLESKY_STORED_SOLVE":
            of_factor = self.stored_factor(product(of_a + adjoint(of_a), self.stored_factor(a, self.variant)), 0)
            of_a = adjoint(of_factor) if self.variant == UPPER else of_factor
        return Inputs(of_a, y, gamma=of_gamma)

    def least_squares_cotangents(self, g: Array, wanted: Inputs) -> Inputs:
        a, b, damp, x, product = self.inputs.a, self.inputs.b, self.inputs.damp, self.x, self.product
        t, q, solve = self.normal_equations(a)
        inner = solve(product(adjoint(t), g))
        y, of_b = product(t, inner), product(q, inner)
        of_a = product(b - product(a, x), adjoint(y)) - product(of_b, adjoint(x)) if wanted.a else None
        of_damp = -2 * _entry_sum(damp * y * x.conj())[..., None, None] if wanted.damp else None
        return Inputs(of_a, of_b, damp=of_damp)

    def wide_cotangents(self, g: Array, wanted: Inputs) -> Inputs:
        a, b, damp, product = self.inputs.a, self.inputs.b, self.inputs.damp, self.product
        t, q, solve = self.normal_equations(adjoint(a))
        inner = solve(product(adjoint(q), g))
        z, of_b = product(t, solve(product(adjoint(t), b))), product(t, inner)
        of_a = product(z, adjoint(g - product(q, inner))) - product(of_b, adjoint(self.x)) if wanted.a else None
        of_damp = -2 * _entry_sum(damp * of_b * z.conj())[..., None, None] if wanted.damp else None
        return Inputs(of_a, of_b, damp=of_damp)


def own_axes(role: str, vectors: bool) -> int:
    """How many axes of an input belong to one system."""
    return {"a": 2, "b": 1 if vectors else 2, "pivots": 1}.get(role, 0)


def align(inputs: Inputs, lead_axes: int, vectors: bool, for_rules: bool) -> Inputs:
    """Makes b hold matrices, and gives each input that many leading axes."""

    def aligned(role: str, array: Array) -> Array:
        before = lead_axes + own_axes(role, vectors) - array.ndim
        after = 2 if for_rules and role in ("gamma", "damp") else int(vectors and role == "b")
        return array.reshape((1,) * before + tuple(array.shape) + (1,) * after) if before or after else array

    pairs = zip(Inputs._fields, inputs, strict=True)
    return Inputs(*[None if array is None else aligned(role, array) for role, array in pairs])
