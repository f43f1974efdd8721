"""Calls on arrays whose memory is at hand: NumPy's, CuPy's, and through _torch.py PyTorch's."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from . import _core, _failures, _operations
from ._operations import Inputs, Layout, OnFailure, Request, Results
from ._types import Array, Shape


def _is_masked(array: Array) -> bool:
    return any(map(_is_masked, array)) if isinstance(array, list | tuple) else bool(np.ma.is_masked(array))


def as_numpy(array: Array) -> Array:
    """Refuses an array that holds more than its values, since the rest would be lost."""
    if type(array) is np.ndarray:
        return array
    if _is_masked(array):
        raise ValueError("mgsolve cannot use an array with masked entries: give them values with filled()")
    return _core.with_default_float_modes(lambda: np.asarray(array))


class Kind:
    """NumPy's arrays, and the base of the other kinds. The extension uses its attributes and `point_at_systems`."""

    module: Any = np
    export: Callable[[Array], object] | None = None  # gives a DLPack capsule
    address: Callable[[Array], int] | None = None  # of an array that `allocate` gave, if quicker than its export
    allocate: Callable[..., Array] = staticmethod(np.empty)  # beside an `export`, from a shape, C's steps and a type
    dtypes: dict[str, Any] = {name: np.dtype(name) for name in (*_operations.FLOATS, "int32")}

    def stream(self) -> int:
        return 0

    def is_capturing(self) -> bool:
        """Whether the current stream is recording a CUDA graph, so that no result can be looked at."""
        return False

    def dtype_of(self, array: Array) -> str:
        return str(array.dtype.name)

    def empty(self, shape: Shape, dtype: str) -> Array:
        return self.module.empty(shape, dtype)

    def as_array(self, values: object, dtype: str) -> Array:
        return self.module.asarray(values, dtype)

    def count_up(self, length: int) -> Array:
        return self.module.arange(length, dtype="int64")

    def copy(self, array: Array, dtype: str) -> Array:
        """A plain, C-ordered copy, made in pieces so that Ctrl-C is seen between them.

        The library sets the caller's flush-to-zero and rounding aside, so a conversion on the way to it must too.
        """
        copy = np.empty(array.shape, dtype)
        source, target = np.atleast_1d(array, copy)
        step = max(1, len(source) * 2**22 // max(1, array.size))
        for start in range(0, len(source), step):
            part = slice(start, start + step)
            _core.with_default_float_modes(functools.partial(np.copyto, target[part], source[part], "unsafe"))
        return copy

    def point_at_systems(self, address: int, axes: tuple[tuple[int, int], ...]) -> Array:
        """The address of each system, from the length and the step in bytes of each leading axis."""
        pointers: Array = address
        for length, step in reversed(axes):
            pointers = (self.count_up(length)[:, None] * step + pointers).reshape(-1)
        return pointers

    def run(self, request: Request, inputs: Inputs, sizes: Array = None, out: Array = None) -> Results:
        """On a GPU the work is only enqueued, on the current stream, unless failures are to be raised."""
        looks = request.on_failure != "status" or (inputs.status is not None and self is not NUMPY)
        call = self, request.operation, request.variant, request.options, self.stream(), sizes, out, looks
        result = _core.run(*call, *inputs[:5])
        if not isinstance(result, tuple):
            result = self._run_converted(call, request, inputs, sizes, out)
        x, status, pivots, may_be_flagged = result
        if inputs.status is not None:
            if self is NUMPY:
                _core.inherit(status, np.require(np.broadcast_to(inputs.status, status.shape), "int32", ["C", "A"]))
            else:
                status[...] = _failures.inherit(status, inputs.status) if may_be_flagged else inputs.status
            may_be_flagged = True
        if may_be_flagged and request.on_failure != "status":
            self.settle(request.operation, request.on_failure, x, status, sizes)
        return x, status, pivots

    def settle(self, operation: str, on_failure: OnFailure, x: Array, status: Array, sizes: Array = None) -> None:
        """Makes failures known to a caller who will not see the status."""
        if on_failure == "raise" and not self.is_capturing():
            _failures.raise_or_warn(operation, x, status)
        elif sizes is not None:
            raise RuntimeError("with sizes, a CUDA graph can capture only the calls that return a status")
        else:
            self.fill_where(x, _failures.per_entry(status == _failures.INACCURATE, x), float("nan"))
            if on_failure == "warn" and not self.is_capturing():
                _failures.warn_if_nearly_singular(status, "have a derivative that may be inaccurate")

    def fill_where(self, array: Array, chosen: Array, value: float) -> None:
        self.module.copyto(array, value, where=chosen)

    def _run_converted(
        self, call: tuple[Any, ...], request: Request, inputs: Inputs, sizes: Array, out: Array
    ) -> tuple[Array, Array, Array, bool]:
        """Says what is wrong with the arrays, or else copies those that the extension cannot use as they are."""
        arrays = _operations.by_role(inputs._replace(status=None))
        dtypes = {role: self.dtype_of(array) for role, array in arrays.items()}
        dtype = _operations.promote(dtypes)
        shapes = {role: tuple(array.shape) for role, array in arrays.items()}
        layout = _operations.lay_out(request.operation, shapes, dtype, sizes)
        if out is not None:
            check_out(tuple(out.shape), self.dtype_of(out), layout.shape_of("x"), layout.dtypes["x"])
        if 0 in layout.own["a"]:
            return self._results_without_entries(request, layout, out)
        for role, array in arrays.items():
            if dtypes[role] != layout.dtypes[role]:
                arrays[role] = self.copy(array, layout.dtypes[role])
        for _ in range(len(arrays) + 1):
            result = _core.run(*call, *Inputs(**arrays)[:5])
            if isinstance(result, tuple):
                return result
            if result == "x":
                raise ValueError(
                    "out must be aligned, in native byte order, and no broadcast or overlapping view"
                    + (", and with sizes it must be packed" if sizes is not None else "")
                )
            if result is not None:
                arrays[result] = self.copy(arrays[result], layout.dtypes[result])
        raise ValueError(f"a has the shape {shapes['a']}, which is beyond mgsolve's limits")

    def _results_without_entries(
        self, request: Request, layout: Layout, out: Array
    ) -> tuple[Array, Array, Array, bool]:
        check_options(request.options)

        def empty(role: str) -> Array:
            return self.empty(layout.shape_of(role), layout.dtypes[role])

        x, status = empty("x") if out is None else out, empty("status")
        x[...] = self.as_array(_operations.result_without_entries(request.operation), layout.dtypes["x"])
        status[...] = 0
        return x, status, empty("pivots") if _operations.writes_pivots(request.operation) else None, False


NUMPY = Kind()


def check_out(shape: Shape, dtype: str, x_shape: Shape, x_dtype: str) -> None:
    if dtype != x_dtype:
        raise TypeError(f"out must be {x_dtype}, not {dtype}")
    if shape != x_shape:
        raise ValueError(f"out must have the shape {x_shape}, not {shape}")


def check_request(request: Request, own: dict[str, Shape], dtypes: dict[str, str]) -> None:
    """Has the library refuse what it would, by a call on no systems whose inputs have these axes of their own."""
    arrays = {role: np.empty((0, *shape), dtypes.get(role, "float64")) for role, shape in own.items()}
    NUMPY.run(request, Inputs(**arrays))


def check_options(options: str) -> None:
    check_request(Request("SOLVE", options=options), {"a": (1, 1), "b": (1,)}, {})


def run_numpy(request: Request, inputs: Inputs, sizes: Array, out: Array) -> Results:
    inputs = Inputs(*[None if array is None else as_numpy(array) for array in inputs])
    if out is None:
        return NUMPY.run(request, inputs, sizes)
    if not (isinstance(out, np.ndarray) and out.flags.writeable):
        raise ValueError("out must be an array that can be written")
    return out, *NUMPY.run(request, inputs, sizes, as_numpy(out))[1:]


class _CuPy(Kind):
    def __init__(self, module: Any) -> None:
        self.module = module
        self.allocate = lambda shape, _steps, dtype: module.empty(shape, dtype)
        self.export = lambda array: array.__dlpack__(stream=-1)

    def stream(self) -> int:
        return int(self.module.cuda.get_current_stream().ptr)

    def is_capturing(self) -> bool:
        return bool(self.stream() and self.module.cuda.get_current_stream().is_capturing())

    def copy(self, array: Array, dtype: str) -> Array:
        if self.dtype_of(array) not in ("float32", "complex64") or dtype not in ("float64", "complex128"):
            return array.astype(dtype, order="C")
        # CuPy compiles its own conversions with flush-to-zero.
        instruction = 'asm("cvt.f64.f32 %0, %1;" : "=d"(y) : "f"(x))'
        widen = self.module.ElementwiseKernel("float32 x", "float64 y", instruction, "mgsolve_widen")
        copy = self.module.zeros(array.shape, dtype)
        widen(array.real, copy.real)
        if array.dtype.kind == "c":
            widen(array.imag, copy.imag)
        return copy


def _has_whole_strides(array: Array) -> bool:
    """DLPack counts strides in entries, and CuPy rounds them for it."""
    return bool(array.flags.c_contiguous) or not any(stride % array.itemsize for stride in array.strides)


def run_cupy(cupy: Any, request: Request, inputs: Inputs, sizes: Array, out: Array) -> Results:
    if out is not None and not _has_whole_strides(out):
        raise ValueError("out must be aligned, with whole entries between any two")
    with inputs.a.device:
        inputs = Inputs(*[array if array is None or _has_whole_strides(array) else array.copy() for array in inputs])
        return _CuPy(cupy).run(request, inputs, sizes, out)
