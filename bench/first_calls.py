#!/usr/bin/env python3
"""Times calls on a GPU with an empty kernel cache, beside PyTorch's and beside those with compiled kernels.

`first` is on the built-in kernel. `switch` is how many seconds of default calls pass until they run on the specialised
kernel, and `later` is their time then. `longest` is the slowest of them all, and includes planning or switching. The
rest are medians. Times are in microseconds a call, and include waiting for the GPU.
"""

import argparse
import itertools
import logging.handlers
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial

import torch

import mgsolve


def microseconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    torch.cuda.synchronize()
    return 1e6 * (time.perf_counter() - start)


def measure(operation: str, dtype: str, n: int, count: int, waits: bool, log: logging.handlers.BufferingHandler) -> str:
    def has_switched() -> bool:
        return any("switched" in line.getMessage() for line in log.buffer)

    draw = partial(torch.randn, dtype=getattr(torch, dtype), device="cuda")
    inputs = (draw(count, n, n), draw(count, n, 1))[: 2 if operation == "solve" else 1]
    call = partial(getattr(torch.linalg, f"{operation}_ex"), *inputs)
    theirs = statistics.median([microseconds(call) for _ in range(7)][2:])
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as cache:
        call = partial(getattr(mgsolve, f"{operation}_ex"), *inputs, cache_dir=cache, verbose=2)
        log.flush()
        start = time.perf_counter()
        times = [microseconds(call) for _ in range(7)]
        first = statistics.median(times[2:])
        if has_switched():
            return f"{theirs:10.0f}  the kernel was compiled before the built-in one had been timed"
        while waits and time.perf_counter() < start + 30 and not has_switched():
            times.append(microseconds(call))
        row = f"{theirs:10.0f}{first:10.0f}{theirs / first:7.2f}{max(times):10.0f}"
        if waits:
            row += f"{time.perf_counter() - start:8.2f}{statistics.median(microseconds(call) for _ in range(7)):10.0f}"
    mgsolve.clear_cache()
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--operations", nargs="+", choices=["solve", "inv"], default=["solve", "inv"])
    parser.add_argument("--dtypes", nargs="+", default=["float32", "float64"])
    parser.add_argument("--sizes", nargs="+", type=int, default=[2, 4, 8, 16, 32])
    parser.add_argument("--counts", nargs="+", type=int, default=[2_000_000], help="each is cut down to --megabytes")
    parser.add_argument("--megabytes", type=int, default=256, help="of a")
    parser.add_argument("--first-only", action="store_true", help="do not wait for the switch")
    arguments = parser.parse_args()
    log = logging.handlers.BufferingHandler(capacity=1000)
    logging.getLogger("mgsolve").addHandler(log)
    logging.getLogger("mgsolve").setLevel(logging.DEBUG)
    mgsolve.solve_ex(torch.eye(2, device="cuda"), torch.ones(2, device="cuda"), tune="off")  # loads the libraries
    print(f"{'':30}{'PyTorch':>10}{'first':>10}{'ratio':>7}{'longest':>10}{'switch':>8}{'later':>10}")
    for operation, dtype, n, most in itertools.product(
        arguments.operations, arguments.dtypes, arguments.sizes, arguments.counts
    ):
        count = max(1, min(most, arguments.megabytes * 2**20 // (n * n * getattr(torch, dtype).itemsize)))
        row = measure(operation, dtype, n, count, not arguments.first_only, log)
        print(f"{operation:6}{dtype:11}{n:4}{count:9}{row}", flush=True)


if __name__ == "__main__":
    main()
