"""What differs between NumPy, PyTorch and CuPy arrays. Neither PyTorch nor CuPy is imported here."""

from __future__ import annotations

import contextlib
import functools
import sys
from typing import Any, TypeAlias

import numpy as np

from ._library import default_float_modes

Array: TypeAlias = Any  # numpy.ndarray, torch.Tensor or cupy.ndarray; an input may be anything that NumPy converts
Shape: TypeAlias = tuple[int, ...]


@functools.lru_cache(maxsize=64)
def _numpy_name(dtype: np.dtype[Any]) -> str:
    return dtype.name  # worked out anew at each use, which takes longer than a small solve


def _is_masked(array: Array) -> bool:
    return any(map(_is_masked, array)) if isinstance(array, list | tuple) else bool(np.ma.is_masked(array))


class Kind:
    """NumPy's arrays, and the base of the other kinds. `gpu` is None for host memory."""

    name = "a NumPy array"
    module: Any = np
    gpu: int | None = None

    def scope(self) -> contextlib.AbstractContextManager[Any]:
        """Where new arrays land beside the given ones."""
        return contextlib.nullcontext()

    def accept(self, array: Array) -> Array:
        """Refuses an array that holds more than its values, since the rest would be lost."""
        if type(array) is np.ndarray:
            return array
        if _is_masked(array):
            raise ValueError("mgsolve cannot use an array with masked entries: give them values with filled()")
        with default_float_modes():
            return np.asarray(array)

    def dtype_of(self, array: Array) -> str:
        return _numpy_name(array.dtype)

    def is_plain(self, array: Array) -> bool:
        """Whether its memory holds its values as C would, a whole number of entries apart."""
        return bool(array.dtype.isnative and array.flags.aligned and self.has_whole_strides(array))

    def has_whole_strides(self, array: Array) -> bool:
        return bool(array.flags.c_contiguous) or not any(stride % array.itemsize for stride in array.strides)

    def is_writable(self, array: Array) -> bool:
        return isinstance(array, np.ndarray) and array.flags.writeable

    def note_written(self, array: Array) -> None:
        pass

    def copy(self, array: Array, dtype: str) -> Array:
        """A plain, C-ordered copy, made in pieces so that Ctrl-C is seen between them."""
        copy, step = np.empty(array.shape, dtype), max(1, len(array) * 2**22 // max(1, array.size))
        for start in range(0, len(array), step):
            with default_float_modes():
                copy[start : start + step] = array[start : start + step]
        return copy

    def empty(self, shape: Shape, dtype: str) -> Array:
        return self.module.empty(shape, dtype)

    def count_up(self, length: int) -> Array:
        return self.module.arange(length, dtype="int64")

    def address(self, array: Array) -> int:
        return int(array.ctypes.data)

    def steps(self, array: Array) -> Shape:
        """The strides, in entries."""
        size = array.itemsize
        return tuple([stride // size for stride in array.strides])

    def stream(self) -> int:
        """The current stream."""
        return 0


class _CuPy(Kind):
    def __init__(self, module: Any, array: Array) -> None:
        self.module, self.device, self.gpu = module, array.device, array.device.id
        self.name = f"a CuPy array on GPU {self.gpu}"

    def scope(self) -> contextlib.AbstractContextManager[Any]:
        return self.module.cuda.Device(self.gpu)

    def accept(self, array: Array) -> Array:
        return array

    def is_plain(self, array: Array) -> bool:
        return self.has_whole_strides(array)

    def is_writable(self, array: Array) -> bool:
        return True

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

    def address(self, array: Array) -> int:
        return int(array.data.ptr)

    def stream(self) -> int:
        return int(self.module.cuda.get_current_stream().ptr)


class _Torch(Kind):
    def __init__(self, module: Any, array: Array) -> None:
        self.module, self.device = module, array.device
        self.name = f"a PyTorch tensor on {self.device}"
        if self.device.type not in ("cpu", "cuda") or array.layout != module.strided:
            raise TypeError(f"mgsolve takes dense tensors on cpu or cuda, not {array.layout} on {self.device}")
        self.gpu = self.device.index if self.device.type == "cuda" else None

    def accept(self, array: Array) -> Array:
        torch, fx = self.module, sys.modules.get("torch.fx.experimental.proxy_tensor")
        if array.requires_grad and torch.is_grad_enabled():
            raise ValueError("mgsolve works out no gradients: detach() the tensor, or use torch.no_grad()")
        if torch.autograd.forward_ad.unpack_dual(array).tangent is not None:
            raise ValueError("mgsolve works out no forward-mode gradients, and this tensor has a tangent: detach() it")
        if torch.jit.is_tracing() or (fx and fx.get_innermost_proxy_mode()):
            raise RuntimeError("torch.jit.trace and make_fx cannot record mgsolve's calls: make them outside the trace")
        return array

    def dtype_of(self, array: Array) -> str:
        return str(array.dtype).removeprefix("torch.")

    def is_plain(self, array: Array) -> bool:
        return not (array.is_conj() or array.is_neg())

    def is_writable(self, array: Array) -> bool:
        return True

    def note_written(self, array: Array) -> None:
        self.module.autograd.graph.increment_version(array)

    def copy(self, array: Array, dtype: str) -> Array:
        if self.gpu is not None or self.dtype_of(array) == dtype:
            return self.empty(array.shape, dtype).copy_(array)
        # PyTorch converts on threads that may flush to zero. The clone is because numpy() bars resizing for good.
        return self.module.from_numpy(super().copy(array.clone().numpy(), dtype))

    def empty(self, shape: Shape, dtype: str) -> Array:
        return self.module.empty(shape, dtype=getattr(self.module, dtype), device=self.device)

    def count_up(self, length: int) -> Array:
        return self.module.arange(length, device=self.device)

    def address(self, array: Array) -> int:
        return int(array.data_ptr())

    def steps(self, array: Array) -> Shape:
        return tuple(array.stride())

    def stream(self) -> int:
        return 0 if self.gpu is None else int(self.module.cuda.current_stream(self.gpu).cuda_stream)


_NUMPY = Kind()


def _kind_of_one(array: Array) -> Kind:
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    if torch and isinstance(array, torch.Tensor):
        return _Torch(torch, array)
    if cupy and isinstance(array, cupy.ndarray):
        return _CuPy(cupy, array)
    return _NUMPY


def kind_of(a: Array, b: Array | None = None, out: Array | None = None) -> Kind:
    kind = _kind_of_one(a)
    for name, array in (("b", b), ("out", out)):
        if array is not None and (other := _kind_of_one(array)).name != kind.name:
            raise TypeError(f"a is {kind.name}, but {name} is {other.name}")
    return kind
