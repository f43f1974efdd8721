"""The library's options, its log and its cache of plans."""

import logging
import os
from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict

from . import _core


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


def encode(options: Mapping[str, object]) -> str:
    """Keys and values in turn, each ended by a NUL. One string is a constant that any trace can hold."""
    encoded = ""
    for key, value in options.items():
        if value is None:
            continue
        if isinstance(value, (list, tuple, range)):  # noqa: UP038 (torch.compile cannot read a union here)
            text = ",".join([str(item) for item in value])
        else:
            text = os.fsdecode(value) if isinstance(value, (bytes, os.PathLike)) else str(value)  # noqa: UP038
        if "\0" in text or "\0" in key:
            raise ValueError(f"the option {key!r} holds a NUL")
        encoded += key + "\0" + text + "\0"
    return encoded


def for_derivatives(encoded: str) -> str:
    """Without the keys that concern the caller's own equation, which other operations would refuse."""
    texts = encoded.split("\0")
    pairs = zip(texts[:-1:2], texts[1::2], strict=True)
    return encode({key: value for key, value in pairs if key not in ("verify", "tolerance", "refine")})


def clear_cache() -> None:
    """Frees the plans kept between calls, with their threads and memory, except those that a CUDA graph captured."""
    _core.clear_cache()


def _log(level: int, line: bytes) -> None:
    # A note tells of lost speed, but having no GPU is an ordinary way to use the package.
    note = logging.INFO if line.startswith(b"using the CPU alone: there is no GPU") else logging.WARNING
    logging.getLogger("mgsolve").log(note if level == 1 else logging.DEBUG, "%s", os.fsdecode(line))


_core.set_log(_log)
