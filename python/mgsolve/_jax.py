"""JAX's arrays, through XLA's foreign function interface."""

import dataclasses
import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from . import _core, _derivatives, _failures, _kinds, _operations
from ._factors import LU, Cholesky
from ._operations import Inputs, Layout, Request, Results
from ._types import Array

_TARGET = "mgsolve_run_v1"  # exported programs hold this name, so it changes when the attributes do
_A_IS_TRANSPOSED = 1  # a variant of SOLVE that only the handler knows

for _platform, _handler in _core.xla_handlers().items():
    jax.ffi.register_ffi_target(_TARGET, _handler, platform=_platform)


def _lay_out(operation: str, inputs: Inputs, sizes: Array = None) -> Layout:
    """Without 64-bit types, integers count as float32. A gamma that was a plain number keeps a's precision."""
    given = _operations.by_role(inputs)
    dtypes = {role: array.dtype.name for role, array in given.items()}
    if inputs.gamma is not None and jax.typeof(inputs.gamma).weak_type:
        dtypes["gamma"] = "complex64" if jnp.iscomplexobj(inputs.gamma) else "float32"
    dtype = _operations.promote(dtypes, jnp.result_type(float).name)
    return _operations.lay_out(operation, {role: array.shape for role, array in given.items()}, dtype, sizes)


def _varying_as(inputs: Inputs, arrays: Any) -> Any:
    """Inside shard_map, marks the arrays as differing between devices wherever any input does. XLA drops the step."""
    if not jax.sharding.get_abstract_mesh().manual_axes:
        return arrays
    mark = functools.reduce(jnp.logical_or, [jnp.zeros_like(each, bool, ()) for each in jax.tree.leaves(inputs)])
    return jax.tree.map(lambda array: jnp.where(mark, array, array), arrays)


def _call_library(request: Request, inputs: Inputs, sizes: Array = None) -> tuple[Array, ...]:
    """The inputs have the right types, and as many leading axes as the results."""
    layout = _lay_out(request.operation, inputs, sizes)
    roles = ["x", "status", "pivots"][: 2 + _operations.writes_pivots(request.operation)]
    results = [jax.ShapeDtypeStruct(layout.shape_of(role), layout.dtypes[role]) for role in roles]
    arrays = _operations.by_role(inputs._replace(status=None))
    if sizes is None:
        # XLA's buffers are dense, so an input is either one for all systems or one for each.
        only_status_varies = inputs.status is not None and inputs.status.shape != inputs.a.shape[:-2]
        for role, array in arrays.items():
            if any(length != 1 for length in array.shape[: len(layout.lead)]) or (role == "b" and only_status_varies):
                arrays[role] = jnp.broadcast_to(array, layout.shape_of(role))
    if 0 in layout.own["a"] or 0 in layout.lead:
        _kinds.check_options(request.options)
        x, status, *pivots = (jnp.zeros(result.shape, result.dtype) for result in results)
        x = x + np.array(_operations.result_without_entries(request.operation), x.dtype)
    else:
        if sizes is None:
            plain = request._replace(variant=0) if request.operation == "SOLVE" else request
            _kinds.check_request(plain, {role: layout.own[role] for role in arrays}, layout.dtypes)
        x, status, *pivots = jax.ffi.ffi_call(_TARGET, results)(
            *arrays.values(),
            operation=request.operation,
            variant=str(request.variant),
            options=request.options,
            roles=f" {' '.join(arrays)} ",
            **({} if sizes is None else {"sizes": sizes}),
        )
    if inputs.status is not None:
        status = _failures.inherit(status, inputs.status)
    if request.on_failure == "nan":
        if sizes is None:
            spread = _failures.per_entry(status, x)
        else:
            columns = sizes if inputs.b is None else len(x) // max(1, sizes.sum())
            spread = jnp.repeat(status, sizes * columns, total_repeat_length=len(x))
        x = jnp.where(spread == _failures.INACCURATE, math.nan, x)
    return _varying_as(inputs, (x, status, *pivots))


def _call_mappable(request: Request, inputs: Inputs) -> tuple[Array, ...]:
    """Under vmap, the mapped axis becomes the first leading axis of one call."""
    call = jax.custom_batching.custom_vmap(functools.partial(_call_library, request))

    @call.def_vmap
    def _(_size: int, are_mapped: list[Inputs], given: Inputs) -> tuple[tuple[Array, ...], tuple[bool, ...]]:
        fronted = jax.tree.map(lambda array, is_mapped: array if is_mapped else array[None], given, are_mapped[0])
        results = _call_mappable(request, fronted)
        return results, (True,) * len(results)

    return tuple(call(inputs))


_call = jax.custom_jvp(_call_mappable, nondiff_argnums=(0,))


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _without_derivative(_operation: str, a: Array) -> Array:
    return a


@_without_derivative.defjvp
def _refuse(operation: str, _primals: Any, _tangents: Any) -> tuple[Array, Array]:
    raise _derivatives.refuse(operation)


class _Rules(_derivatives.Rules):
    module = jnp

    def run(self, operation: str, variant: int, inputs: Inputs) -> Array:
        gamma = None if inputs.gamma is None else inputs.gamma[..., 0, 0]
        return _run(Request(operation, variant, self.options, "nan"), inputs._replace(gamma=gamma, status=None))[0]

    def solve(self, operation: str, variant: int, inputs: Inputs) -> Array:
        matrix = inputs._replace(b=None)

        def times_matrix(x: Array) -> Array:
            if operation == "LU_SOLVE":  # JAX uses this product only to differentiate it in the factors
                return self.product(_without_derivative(operation, matrix.a), x)
            return self.times_matrix(operation, variant, matrix, x)

        return jax.lax.custom_linear_solve(
            times_matrix,
            _varying_as(matrix, jnp.broadcast_to(inputs.b, self.x.shape[:-2] + inputs.b.shape[-2:])),
            lambda _, b: self.run(operation, variant, matrix._replace(b=b)),
            lambda _, b: self.solve_transposed(operation, variant, matrix._replace(b=b)),
        )

    def solve_transposed(self, operation: str, variant: int, inputs: Inputs) -> Array:
        """XLA would copy a to transpose it. This call is made only within `solve`, so it needs no derivative."""
        if operation == "SOLVE":
            return self.run(operation, _A_IS_TRANSPOSED, inputs)
        return super().solve_transposed(operation, variant, inputs)

    def product(self, left: Array, right: Array) -> Array:
        """XLA fuses a product with one column into its neighbours if it is written by broadcasting."""
        if right.shape[-1] == 1:
            return (left * _derivatives.transposed(right)).sum(-1, keepdims=True)
        return jnp.matmul(left, right, precision="highest")  # the default on a GPU keeps 11 bits

    def constant(self, a: Array) -> Array:
        return jax.lax.stop_gradient(a)

    def count_up(self, length: int) -> Array:
        return jnp.arange(length, dtype=self.x.real.dtype)

    def triangular_factor(self, a: Array) -> Array:
        return jnp.linalg.qr(a, mode="r")


def _jvp(request: Request, primals: tuple[Inputs], tangents: tuple[Inputs]) -> tuple[Any, Any]:
    x, status, *_ = results = _call(request, *primals)
    d = Inputs(*[None if isinstance(each, jax.custom_derivatives.SymbolicZero) else each for each in tangents[0]])
    inputs, d = (_derivatives.align(each, status.ndim, False, True) for each in (primals[0], d))
    # JAX's rules of promotion may be strict, but these formulas mix real and complex numbers, and ranks.
    with jax.numpy_dtype_promotion("standard"), jax.numpy_rank_promotion("allow"):
        tangent = jnp.broadcast_to(_Rules(request, inputs, x, status).tangent(d), x.shape).astype(x.dtype)
    return results, (
        tangent,
        *[jax.custom_derivatives.zero_from_primal(each, symbolic_zeros=True) for each in results[1:]],
    )


_call.defjvp(_jvp, symbolic_zeros=True)


def _converted(layout: Layout, inputs: Inputs) -> Inputs:
    arrays = {role: array.astype(layout.dtypes[role]) for role, array in _operations.by_role(inputs).items()}
    return _varying_as(inputs, Inputs(**arrays))


@functools.partial(jax.jit, static_argnums=0)
def _run(request: Request, inputs: Inputs) -> Results:
    layout = _lay_out(request.operation, inputs)
    vectors = inputs.b is not None and len(layout.own["b"]) == 1
    aligned = _derivatives.align(_converted(layout, inputs), len(layout.lead), vectors, False)
    x, status, *pivots = _call(request, aligned)
    return x[..., 0] if vectors else x, status, pivots[0] if pivots else None


@functools.partial(jax.jit, static_argnums=(0, 1))
def _run_mixed(request: Request, packed_sizes: bytes, inputs: Inputs) -> Results:
    sizes = np.frombuffer(packed_sizes, "int32")

    def refuse(*_: Any) -> Any:
        raise NotImplementedError("with sizes there are no derivatives and no vmap: make a call for each size")

    mapped = jax.custom_batching.custom_vmap(lambda given: _call_library(request, given, sizes))
    mapped.def_vmap(refuse)
    call = jax.custom_jvp(mapped)
    call.defjvp(refuse)
    x, status, *pivots = call(_converted(_lay_out(request.operation, inputs, sizes), inputs))
    return x, status, pivots[0] if pivots else None


def run(request: Request, inputs: Inputs, sizes: Array, out: Array) -> Results:
    if out is not None:
        raise ValueError("JAX's arrays cannot be written, so leave out out")
    inputs = Inputs(
        *[each if each is None or isinstance(each, jax.Array) else _kinds.as_numpy(each) for each in inputs]
    )
    raises = request.on_failure == "raise"
    request = request._replace(on_failure="nan") if raises else request
    x, status, pivots = _run(request, inputs) if sizes is None else _run_mixed(request, sizes.tobytes(), inputs)
    if raises and not isinstance(status, jax.core.Tracer):
        _failures.raise_or_warn(request.operation, x, status)
    return x, status, pivots


def _register_factors(factors: type, arrays: tuple[str, ...]) -> None:
    """Lets factors pass through jit, scan and vmap. What is not an array must be hashable."""

    def flatten(each: Any) -> tuple[Any, Any]:
        rest = {field.name: getattr(each, field.name) for field in dataclasses.fields(each) if field.name not in arrays}
        rest["options"] = tuple((key, tuple(v) if isinstance(v, list) else v) for key, v in each.options.items())
        if rest.get("sizes") is not None:
            rest["sizes"] = tuple(np.asarray(each.sizes).tolist())
        return [getattr(each, name) for name in arrays], tuple(rest.items())

    def unflatten(rest: Any, leaves: Any) -> Any:
        fields = dict(rest, **dict(zip(arrays, leaves, strict=True)))
        return factors(**{**fields, "options": dict(fields["options"])})

    jax.tree_util.register_pytree_node(factors, flatten, unflatten)


_register_factors(LU, ("lu", "pivots", "status"))
_register_factors(Cholesky, ("factor", "status"))
