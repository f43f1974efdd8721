#!/usr/bin/env python3
"""Times the Python package's default calls beside each framework's own, on the GPU if there is one.

`host` is the time that one small call keeps the calling thread. `torch` and `jax` are a solve with its backward pass,
in both a and b, and include waiting for the result. All figures are medians, in microseconds. mgsolve is timed twice:
at first, and once its kernels are compiled. Empty the kernel cache to see the first.
"""

import argparse
import importlib
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import mgsolve


def microseconds(call: Callable[[], object], seconds: float, wait: Callable[[], object] = lambda: None) -> float:
    """The later half of the calls counts. A call that compiles uses up little of the time."""
    times: list[float] = []
    spent = 0.0
    while len(times) < 6 or spent < seconds:
        wait()
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
        spent += min(times[-1], seconds / 20)
    return 1e6 * statistics.median(times[len(times) // 2 :])


def show(case: str, theirs: float, *ours: float) -> None:
    print(f"{case:52}{theirs:12.1f}", *(f"{each:11.1f}{theirs / each:7.2f}" for each in ours), flush=True)


def compare(case: str, make_call: Callable[[Any], Any], theirs: Any, ours: Any, seconds: float) -> None:
    times = [microseconds(make_call(solve), seconds) for solve in (theirs, ours)]
    make_call(partial(ours, tune="off"))()  # which waits until the kernels are in the cache
    mgsolve.clear_cache()
    show(case, *times, microseconds(make_call(ours), seconds))


def time_host(arguments: argparse.Namespace) -> None:
    def in_turn(case: str, calls: list[Any], a: Any, b: Any, wait: Callable[[], object] = lambda: None) -> None:
        rounds = [[microseconds(partial(call, a, b), arguments.seconds / 5, wait) for call in calls] for _ in range(5)]
        show(case, *np.median(rounds, 0))

    rng = np.random.default_rng(0)
    for n in (2, 8, 32):
        in_turn(f"numpy, one system, n = {n}", [np.linalg.solve, mgsolve.solve], rng.random((n, n)), rng.random(n))
    torch = importlib.import_module("torch")
    if torch.cuda.is_available():
        a, b = (torch.randn(100, 8, columns, dtype=torch.float64, device="cuda") for columns in (8, 1))
        calls = [torch.linalg.solve_ex, mgsolve.solve_ex]
        in_turn("torch solve_ex on the GPU, 100 systems, n = 8", calls, a, b, torch.cuda.synchronize)


def cases(arguments: argparse.Namespace) -> Iterator[tuple[str, int, int]]:
    for dtype in arguments.dtypes:
        for n in arguments.sizes:
            yield dtype, n, max(1, arguments.megabytes * 2**20 // (n * n * np.dtype(dtype).itemsize))
    yield "float64", 8, 1000


def time_torch(arguments: argparse.Namespace) -> None:
    torch = importlib.import_module("torch")
    device = "cuda" if torch.cuda.is_available() else "cpu"

    def with_backward(a: Any, b: Any, g: Any, solve: Any) -> Callable[[], object]:
        return lambda: (torch.autograd.grad(solve(a, b)[0], (a, b), g), getattr(torch, device).synchronize())

    for dtype, n, count in cases(arguments):
        draw = partial(torch.randn, dtype=getattr(torch, dtype), device=device, requires_grad=True)
        make_call = partial(with_backward, draw(count, n, n), draw(count, n), draw(count, n).detach())
        case = f"torch on {device}, {dtype}, n = {n}, {count} systems"
        compare(case, make_call, torch.linalg.solve_ex, mgsolve.solve_ex, arguments.seconds)


def time_jax(arguments: argparse.Namespace) -> None:
    jax = importlib.import_module("jax")
    jax.config.update("jax_enable_x64", True)

    def with_backward(inputs: list[Any], solve: Any) -> Callable[[], object]:
        compiled = jax.jit(lambda a, b, g: (lambda x, backward: (x, backward(g)))(*jax.vjp(solve, a, b)))
        return lambda: jax.block_until_ready(compiled(*inputs))

    for dtype, n, count in cases(arguments):
        inputs = [jax.random.normal(jax.random.key(i), (count, n, width), dtype) for i, width in enumerate((n, 1, 1))]
        case = f"jax on {jax.default_backend()}, {dtype}, n = {n}, {count} systems"
        compare(case, partial(with_backward, inputs), jax.numpy.linalg.solve, mgsolve.solve, arguments.seconds)


def main() -> None:
    parts = {"host": time_host, "torch": time_torch, "jax": time_jax}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=list(parts))
    parser.add_argument("--sizes", nargs="+", type=int, default=[4, 8, 16, 32])
    parser.add_argument("--dtypes", nargs="+", choices=["float32", "float64"], default=["float32", "float64"])
    parser.add_argument("--megabytes", type=int, default=2048, help="of a")
    parser.add_argument("--seconds", type=float, default=0.2, help="for each figure")
    arguments = parser.parse_args()
    print(f"{'':52}{'theirs':>12}{'mgsolve':>12}{'ratio':>7}{'later':>12}{'ratio':>7}")
    for part in arguments.parts:
        parts[part](arguments)


if __name__ == "__main__":
    main()
