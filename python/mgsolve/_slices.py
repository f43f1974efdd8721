"""Cuts long work on the host into slices, since Python sees a signal such as Ctrl-C only between calls into C."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator, Mapping

_SECONDS = 0.06  # what a slice should take
_FIRST_WORK = 2**31  # for each thread: about 10 ms
_SAMPLE_PERIOD = 61  # verify="sample" checks the multiples of this, counted from the start of each call


def slices(count: int, n: int, columns: int, entry_bytes: int, options: Mapping[str, object]) -> Iterator[range]:
    """The systems of each call. The first slice is sized by an estimate, and each later one by the last one's time."""
    work = n * (n + columns) * (n + 32) * entry_bytes  # small systems cost their entries, and large ones n cubed
    if count * work <= _FIRST_WORK:
        yield range(count)
        return
    threads, asked = len(os.sched_getaffinity(0)), str(options.get("threads"))
    if asked.isdecimal():
        threads = min(threads, int(asked) or 1)
    unit = _SAMPLE_PERIOD if options.get("verify") == "sample" else threads
    start, size = 0, threads * _FIRST_WORK / work
    while start < count:
        part = range(start, min(count, start + int(max(size, threads, unit) // unit) * unit))
        began = time.perf_counter()
        yield part
        start, size = part.stop, len(part) * _SECONDS / (time.perf_counter() - began)
