"""Sends each call to the code for its kind of array. A framework is imported only once the caller has done so."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from . import _core, _kinds, _operations, _options
from ._kinds import NUMPY
from ._operations import Inputs, OnFailure, Request, Results
from ._types import Array

_FEW_STATUSES = 2**16  # beyond this, a further pass over them costs more than the short way saves


def _loaded(module: str, name: str) -> Any:
    """() unless the module has come that far: another thread may be in the middle of importing it."""
    return getattr(sys.modules.get(module), name, ())


def module_of(array: Array) -> Any:
    """The module that has `where`, `log` and the like for this array."""
    if isinstance(array, _loaded("torch", "Tensor")):
        return sys.modules["torch"]
    if isinstance(array, _loaded("jax", "Array")):
        return sys.modules["jax"].numpy
    return sys.modules["cupy"] if isinstance(array, _loaded("cupy", "ndarray")) else np


def _describe(array: Array) -> str:
    name = module_of(array).__name__
    if name == "torch":
        return f"a PyTorch tensor on {array.device}"
    if name == "cupy":
        return f"a CuPy array on GPU {array.device.id}"
    return "a NumPy array" if name == "numpy" else "a JAX array"


def _common_module(inputs: Inputs, out: Array) -> Any:
    """JAX takes NumPy's arrays beside its own, as its functions do. No other kinds mix."""
    module = module_of(inputs.a)
    for name, array in zip((*Inputs._fields[1:], "out"), (*inputs[1:], out)):  # noqa: B905
        if array is None or _is_number(name, array):
            continue
        other = module_of(array)
        if {module.__name__, other.__name__} == {"numpy", "jax.numpy"}:
            module = other if module is np else module
        elif other is not module or (module.__name__ in ("torch", "cupy") and array.device != inputs.a.device):
            raise TypeError(f"a is {_describe(inputs.a)}, but {name} is {_describe(array)}")
    return module


def _is_number(role: str, value: object) -> bool:
    return role in ("gamma", "damp", "status") and isinstance(value, (int, float, complex, np.number))  # noqa: UP038


def _number_as_array(module: Any, role: str, value: Any, inputs: Inputs) -> Array:
    """A plain number takes the precision of a and b."""
    names = [str(array.dtype).removeprefix("torch.") for array in inputs[:2] if array is not None]
    is_single = all(name in ("float32", "complex64", "float16", "bfloat16") for name in names)
    is_complex = isinstance(value, (complex, np.complexfloating))  # noqa: UP038
    dtype = "int32" if role == "status" else _operations.FLOATS[2 * is_complex + (not is_single)]
    if module.__name__ == "torch":
        if module.compiler.is_compiling():  # which would compile anew for each value given to new_full
            return inputs.a.new_ones((), dtype=getattr(module, dtype)) * value
        return inputs.a.new_full((), value, dtype=getattr(module, dtype))
    if module.__name__ == "cupy":
        with inputs.a.device:
            return module.full((), value, dtype)
    return _kinds.NUMPY.copy(np.asarray(value), dtype)


def as_sizes(sizes: Array) -> Array:
    """A packed NumPy vector of int32. Sizes that are on a GPU are copied, which waits for it."""
    name = module_of(sizes).__name__
    given = _kinds.as_numpy(sizes.cpu() if name == "torch" else sizes.get() if name == "cupy" else sizes)
    if given.ndim != 1 or (given.size and given.dtype.kind not in "iu"):
        raise ValueError(f"sizes must hold one integer for each system, not {given.dtype} of the shape {given.shape}")
    if given.dtype != "int32" and given.size and not 0 <= given.min() <= given.max() <= _core.MAX_N:
        raise ValueError(f"each of sizes must be from 0 to {_core.MAX_N}, not {given.min()} to {given.max()}")
    return np.require(given, "int32", ["C", "A"])


def call(
    operation: str,
    variant: int,
    options: Mapping[str, object],
    on_failure: OnFailure,
    a: Array,
    b: Array = None,
    out: Array = None,
    sizes: Array = None,
    pivots: Array = None,
    gamma: Array = None,
    damp: Array = None,
    status: Array = None,
) -> Results:
    encoded = _options.encode(options) if options else ""
    if type(status) is type(a) is np.ndarray and status.size <= _FEW_STATUSES and not np.count_nonzero(status):
        status = None
    # The usual call skips the steps below, which would take longer than a small solve.
    if out is None and sizes is None and status is None:
        kind: _kinds.Kind | None = None
        if type(a) is np.ndarray:
            kind = NUMPY
        elif type(a) is _loaded("torch", "Tensor") and not sys.modules["torch"].compiler.is_compiling():
            find_kind = _loaded("mgsolve._torch", "kind_for_direct_call")  # an import statement would cost more
            kind = find_kind(a, b, pivots, gamma, damp) if find_kind else None
        if kind is not None:
            stream, looks = 0 if kind is NUMPY else kind.stream(), on_failure != "status"
            result = _core.run(kind, operation, variant, encoded, stream, None, None, looks, a, b, pivots, gamma, damp)
            if type(result) is tuple:
                if result[3]:
                    kind.settle(operation, on_failure, result[0], result[1])
                return result[:3]
    if a is None or (b is None and "b" in _operations.FORMS[operation]):
        raise TypeError(f"{'a' if a is None else 'b'} must be an array, not None")

    request, inputs = Request(operation, variant, encoded, on_failure), Inputs(a, b, pivots, gamma, damp, status)
    module = _common_module(inputs, out)
    if module is np or module.__name__ == "jax.numpy":
        a, b = (_kinds.as_numpy(each) if each is not None and module_of(each) is np else each for each in (a, b))
        inputs = inputs._replace(a=a, b=b)
    if gamma is not None or damp is not None or status is not None:
        pairs = zip(Inputs._fields, inputs, strict=True)
        inputs = Inputs(*[_number_as_array(module, *pair, inputs) if _is_number(*pair) else pair[1] for pair in pairs])
    if sizes is not None:
        if gamma is not None:
            raise ValueError("gamma cannot be used with sizes: form I - gamma a first")
        sizes = as_sizes(sizes)
    if module.__name__ == "torch":
        import mgsolve._torch

        return mgsolve._torch.run(request, inputs, sizes, out)
    if module.__name__ == "jax.numpy":
        import mgsolve._jax

        return mgsolve._jax.run(request, inputs, sizes, out)
    if module is np:
        return _kinds.run_numpy(request, inputs, sizes, out)
    return _kinds.run_cupy(module, request, inputs, sizes, out)
