"""mgsolve.h through ctypes, which releases the GIL for each call."""

from __future__ import annotations

import contextlib
import ctypes
import enum
import logging
import os
import struct
import weakref
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, TypedDict


class Options(TypedDict, total=False):
    """The configuration keys that every function takes as keyword arguments."""

    verify: Literal["all", "sample", "none"]
    tolerance: float
    refine: int
    backend: Literal["auto", "cuda", "cpu", "hybrid"]
    gpu_ratio: float
    threads: int
    streams: int
    stream_mode: Literal["round_robin", "dedicated", "dedicated_multi"]
    chunk: int | str
    device_memory: int | str
    devices: int | str | Sequence[int]
    tune: Literal["auto", "off", "force"]
    cache_dir: str | os.PathLike[str]
    verbose: int


class Operation(enum.IntEnum):
    SOLVE = 0
    INVERSE = 1
    LOGDET = 2
    LU_FACTOR = 3
    LU_SOLVE = 4
    LU_SOLVE_TRANSPOSE = 5
    LU_SOLVE_ADJOINT = 6
    CHOLESKY_SOLVE = 7


DTYPES = {"float32": 1, "float64": 2, "complex64": 3, "complex128": 4}
ROW_MAJOR, COLUMN_MAJOR = 1, 2
SHARED = -(2**63)
_INVALID = 2

Operand = tuple[int, int, int, int, int]  # data, ld, stride, pointers, inc
ABSENT: Operand = (0, 0, 0, 0, 0)
PROBLEM = struct.Struct("N4i2qi4x")  # size, operation, dtype, layout, memory, n, nrhs, triangle
BATCH = struct.Struct("Nq" + 4 * "PqqPq" + "PP")  # size, count, a, b, x, pivots, status, stream

_LogFunction = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int, ctypes.c_char_p)


def _load() -> ctypes.CDLL:
    library = ctypes.CDLL(os.path.join(os.path.dirname(__file__), "libmgsolve.so"))
    handle, text = ctypes.c_void_p, ctypes.c_char_p
    library.mgsolve_version.restype = text
    library.mgsolve_context_create.argtypes = [ctypes.POINTER(handle)]
    library.mgsolve_context_create_shared.argtypes = [handle, ctypes.POINTER(handle)]
    library.mgsolve_context_clear_cache.argtypes = [handle]
    library.mgsolve_context_clear_cache.restype = None
    library.mgsolve_context_destroy.argtypes = [handle]
    library.mgsolve_context_destroy.restype = None
    library.mgsolve_context_set.argtypes = [handle, text, text]
    library.mgsolve_context_set_log.argtypes = [handle, _LogFunction, handle]
    library.mgsolve_context_message.argtypes = [handle]
    library.mgsolve_context_message.restype = text
    library.mgsolve_run.argtypes = [handle, text, text]
    return library


_c = _load()


def version() -> str:
    return str(_c.mgsolve_version().decode())


@contextlib.contextmanager
def default_float_modes() -> Iterator[None]:
    """The library sets the caller's flush-to-zero and rounding aside, so a conversion on the way to it must too."""
    callers = (ctypes.c_uint64 * 16)()  # room for a fenv_t
    _c.fegetenv(callers)
    try:
        _c.fesetenv(ctypes.c_void_p(-1))  # FE_DFL_ENV
        yield
    finally:
        _c.fesetenv(callers)


def _log(_user: int | None, level: int, line: bytes) -> None:
    # A note tells of lost speed, but having no GPU is an ordinary way to use the package.
    note = logging.INFO if line.startswith(b"using the CPU alone: there is no GPU") else logging.WARNING
    logging.getLogger("mgsolve").log(note if level == 1 else logging.DEBUG, "%s", os.fsdecode(line))


_log_function = _LogFunction(_log)
_Settings = dict[bytes, bytes]


def _as_settings(options: Mapping[str, object]) -> _Settings:
    settings = {}
    for key, value in options.items():
        if value is None:
            continue
        if isinstance(value, list | tuple | range):
            value = ",".join(map(str, value))
        text = os.fsencode(value if isinstance(value, bytes | os.PathLike) else str(value))
        if b"\0" in text or "\0" in key:
            raise ValueError(f"the option {key!r} holds a NUL")
        settings[key.encode()] = text
    return settings


# The library keeps the plans, for all contexts that share with this one. It lasts as long as the process.
_first_context = ctypes.c_void_p()
if _c.mgsolve_context_create(ctypes.byref(_first_context)):
    raise MemoryError("out of memory for an mgsolve context")


class _Context:
    """The options and the error message of one call at a time."""

    def __init__(self) -> None:
        self.settings: _Settings = {}
        self.handle = ctypes.c_void_p()
        if _c.mgsolve_context_create_shared(_first_context, ctypes.byref(self.handle)):
            raise MemoryError("out of memory for an mgsolve context")
        # Not at exit, when a daemon thread may still be solving.
        weakref.finalize(self, _c.mgsolve_context_destroy, self.handle).atexit = False
        _c.mgsolve_context_set_log(self.handle, _log_function, None)

    def check(self, code: int) -> None:
        if code:
            message = os.fsdecode(_c.mgsolve_context_message(self.handle))
            raise ValueError(message) if code == _INVALID else RuntimeError(message)

    def configure(self, settings: _Settings) -> None:
        for key in self.settings | settings:
            if settings.get(key) != self.settings.get(key):
                self.check(_c.mgsolve_context_set(self.handle, key, settings.get(key)))
        self.settings = settings


_idle_contexts: list[_Context] = []  # as many as there have been calls at one time


def clear_cache() -> None:
    """Frees the plans kept between calls, with their threads and memory, except those that a CUDA graph captured."""
    context = _Context()
    _c.mgsolve_context_clear_cache(context.handle)


def run(problem: bytes, batch: bytes, options: Mapping[str, object]) -> None:
    try:
        context = _idle_contexts.pop()
    except IndexError:
        context = _Context()
    context.configure(_as_settings(options))
    context.check(_c.mgsolve_run(context.handle, problem, batch))
    _idle_contexts.append(context)  # not after an exception, which may have left its options half set
