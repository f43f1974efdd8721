#!/usr/bin/env python3
"""Times the Python package's default calls on batches with no suspects, some, and nothing else.

Prints nanoseconds a system for random matrices, and the other batches as multiples of that. With --gpu the arrays are
PyTorch tensors on the card; otherwise they are NumPy's, and one thread solves them.
"""

import argparse
import importlib
import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import mgsolve

CALLS: dict[str, Callable[..., Any]] = {
    "solve": mgsolve.solve_ex,
    "inverse": lambda a, _b, **options: mgsolve.inv_ex(a, **options),
    "logdet": lambda a, _b, **options: mgsolve.slogdet(a, **options),
    "factor": lambda a, _b, **options: mgsolve.lu_factor(a, **options),
}


def seconds(call: Callable[[], Any], finish: Callable[[], None], budget: float) -> float:
    times: list[float] = []
    while len(times) < 3 or sum(times[1:]) < budget:
        start = time.perf_counter()
        call()
        finish()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def measure(arguments: argparse.Namespace, operation: str, dtype: str, n: int) -> None:
    count = max(arguments.megabytes * 2**20 // (n * n * np.dtype(dtype).itemsize), 1)
    if arguments.gpu:
        torch = importlib.import_module("torch")
        torch.manual_seed(0)
        a, b = (torch.randn(count, n, *rest, dtype=getattr(torch, dtype), device="cuda") for rest in ([n], []))
        options, finish = {"tune": arguments.tune}, torch.cuda.synchronize
    else:
        rng = np.random.default_rng(0)
        parts = 2 if "complex" in dtype else 1
        real = np.finfo(dtype).dtype
        a, b = (rng.standard_normal((count, *rest, n * parts), real).view(dtype) for rest in ([n], []))
        options, finish = {"backend": "cpu", "threads": 1}, lambda: None

    def timed(systems: int) -> float:
        call = CALLS[operation]
        return seconds(lambda: call(a[:systems], b[:systems], **options), finish, arguments.seconds) / systems

    clean = timed(count)
    print(f"{operation:8}{dtype:11}{n:5}{clean * 1e9:12.4g}", end="", flush=True)
    if not arguments.clean_only and n > 1:
        last = a[:, -1] * 1
        a[::100, -1] = a[::100, 0]
        print(f"{timed(count) / clean:12.2f}", end="")
        a[:, -1] = a[:, 0] + last * (2.0**-17 if np.finfo(dtype).bits == 32 else 2.0**-36)
        print(f"{timed(max(count // 8, 1)) / clean:12.1f}", end="")
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpu", action="store_true")
    parser.add_argument("--n", default="2,4,8,16,32,64,128")
    parser.add_argument("--dtype", default="float32,float64")
    parser.add_argument("--operation", default="solve", help=",".join(CALLS))
    parser.add_argument("--megabytes", type=int, default=64, help="of matrices")
    parser.add_argument("--seconds", type=float, default=0.2, help="for each timing")
    parser.add_argument("--tune", default="auto")
    parser.add_argument("--clean-only", action="store_true")
    arguments = parser.parse_args()
    print(f"{'':19}{'n':>5}{'ns':>12}{'1% singular':>12}{'all suspect':>12}")
    for operation in arguments.operation.split(","):
        for dtype in arguments.dtype.split(","):
            for n in arguments.n.split(","):
                measure(arguments, operation, dtype, int(n))


if __name__ == "__main__":
    main()
