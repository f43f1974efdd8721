"""The compiled extension, in python/extension."""

from collections.abc import Callable
from typing import Any, TypeVar

_T = TypeVar("_T")

VERSION: str
MAX_N: int

def run(
    kind: Any,
    operation: str,
    variant: int,
    options: str,
    stream: int,
    sizes: Any,
    out: Any,
    looks: bool,
    /,
    *inputs: Any,
) -> tuple[Any, Any, Any, bool] | str | None:
    """Makes one call on a, b, pivots, gamma and damp, as they are. `sizes` is a packed NumPy vector of int32.

    Returns x, the status, any pivots, and with `looks` whether a status may be nonzero, which takes a pass over them.
    Otherwise it has done nothing, and returns the name of an array that it cannot use where it lies, or None if shapes
    or types do not fit or a is empty.
    """

def inherit(status: Any, of_factors: Any, /) -> None:
    """`_failures.inherit` in place and in one pass, for two packed NumPy arrays of int32 with the same shape."""

def list_operations() -> dict[str, dict[str, tuple[bool, str, str | None, str | None]]]:
    """For each array of each operation: whether it is written, its element, and the extents of its rows and columns."""

def xla_handlers() -> dict[str, object]: ...
def set_log(function: Callable[[int, bytes], None], /) -> None: ...
def clear_cache() -> None: ...
def with_default_float_modes(function: Callable[[], _T], /) -> _T: ...
