"""Type hints that say "the caller's kind of array" without importing any framework."""

import sys
from collections.abc import Sequence
from types import GenericAlias
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Protocol, TypeAlias, TypeVar

import numpy as np


class Shaped(Protocol):
    """An array of NumPy, PyTorch, CuPy or JAX."""

    @property
    def shape(self) -> Any: ...


ArrayLike: TypeAlias = Shaped | Sequence[Any]
Array: TypeAlias = Any  # within the package, which serves all kinds with the same code
Shape: TypeAlias = tuple[int, ...]

if TYPE_CHECKING:
    import typing_extensions
    from typing_extensions import Unpack

    # Nested lists leave it open, and give NumPy's arrays.
    ArrayT = typing_extensions.TypeVar("ArrayT", bound=Shaped, default=np.ndarray[Any, Any])

    class SlogdetResult(NamedTuple, Generic[ArrayT]):
        sign: ArrayT
        logabsdet: ArrayT

else:  # Python 3.10 has no Unpack and no generic NamedTuple
    ArrayT = TypeVar("ArrayT", bound=Shaped)

    class SlogdetResult(NamedTuple):
        sign: Shaped
        logabsdet: Shaped
        __class_getitem__ = classmethod(GenericAlias)

    if sys.version_info >= (3, 11):  # noqa: UP036
        from typing import Unpack
    else:

        class Unpack:
            __class_getitem__ = classmethod(GenericAlias)


__all__ = ["Array", "ArrayLike", "ArrayT", "Shape", "Shaped", "SlogdetResult", "Unpack"]
