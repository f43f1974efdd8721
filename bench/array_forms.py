#!/usr/bin/env python3
"""Times calls on a GPU with arrays that are not packed, and with the check or refinement, over the packed call.

Each time is the median of several runs of ten calls, with the specialised kernels. The results must have the bits
of the packed call's.
"""

import argparse
import itertools
import statistics
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import torch

import mgsolve

TITLES = ("packed, ns", "padded", "interleaved", "one matrix", "in place", "verify", "refine", "factor in place")


def solve(a: Any, b: Any, **options: Any) -> Any:
    return mgsolve.solve_ex(a, b, tune="off", **options)


def factor(a: Any, **options: Any) -> Any:
    return mgsolve.lu_factor(a, tune="off", **options)


def seconds(call: Callable[[], object], prepare: Callable[[], object] | None = None) -> float:
    """A call that destroys its input has `prepare` before it, and is timed alone."""
    times, calls = [], 1 if prepare else 10
    for _ in range(7):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        (prepare or call)()
        start.record()
        for _ in range(calls):
            call()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end) / calls / 1e3)
    return float(statistics.median(times))


def padded(array: Any) -> Any:
    """Each row has one more entry."""
    return array.new_empty((*array.shape[:-1], array.shape[-1] + 1))[..., :-1].copy_(array)


def interleaved(array: Any) -> Any:
    return array.movedim(0, -1).contiguous().movedim(-1, 0)


def compile_kernels(case: tuple[str, int, Callable[[Any], object]]) -> None:
    dtype, n, call = case
    call(torch.randn(4, n, n, dtype=getattr(torch, dtype), device="cuda"))


def measure(dtype: str, n: int, count: int) -> list[float]:
    draw = partial(torch.randn, dtype=getattr(torch, dtype), device="cuda")
    a, b = draw(count, n, n), draw(count, n)
    x = torch.empty_like(b)
    times = [seconds(partial(solve, a, b, out=x))]
    for arrays in ((padded(a), b, x.clone().zero_()), tuple(map(interleaved, (a, b, x * 0)))):
        times.append(seconds(partial(solve, *arrays[:2], out=arrays[2])))
        if not torch.equal(arrays[2].nan_to_num(), x.nan_to_num()):
            raise SystemExit(f"{dtype}, n = {n}: the results differ")
    times.append(seconds(partial(solve, a[:1], b, out=x)))
    times.append(seconds(partial(solve, a, x, out=x), partial(x.copy_, b)))
    times += [seconds(partial(solve, a, b, out=x, **option)) for option in ({"verify": "all"}, {"refine": 1})]
    factors = torch.empty_like(a)
    apart, in_place = (seconds(partial(factor, each, out=factors), partial(factors.copy_, a)) for each in (a, factors))
    return [times[0] / count * 1e9, *(each / times[0] for each in times[1:]), in_place / apart]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dtypes", nargs="+", default=["float32", "float64"])
    parser.add_argument("--sizes", nargs="+", type=int, default=[4, 8, 16, 32, 54])
    parser.add_argument("--megabytes", type=int, default=1024, help="of a")
    arguments = parser.parse_args()
    calls = [factor, lambda a: solve(a, a[:, 0].clone()), lambda a: solve(a, a[:, 0].clone(), refine=1)]
    with ThreadPoolExecutor() as pool:
        list(pool.map(compile_kernels, itertools.product(arguments.dtypes, arguments.sizes, calls)))
    print(f"{'':11}{'n':>4}" + "".join(f"{title:>16}" for title in TITLES))
    for dtype, n in itertools.product(arguments.dtypes, arguments.sizes):
        count = (arguments.megabytes * 2**20 // (n * n * getattr(torch, dtype).itemsize)) | 1
        print(f"{dtype:11}{n:4}" + "".join(f"{each:16.3g}" for each in measure(dtype, n, count)), flush=True)


if __name__ == "__main__":
    main()
