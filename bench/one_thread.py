#!/usr/bin/env python3
"""Times default calls on one CPU thread beside a packed solve, and the inverse beside NumPy's.

Each figure is from the best of several turns, in the process's CPU time.
Set OMP_NUM_THREADS=1, or idle threads count too.
"""

import argparse
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import mgsolve

ONE_THREAD: dict[str, Any] = {"backend": "cpu", "threads": 1}


def best_seconds(calls: list[Callable[[], Any]], budget: float) -> list[float]:
    """The calls take turns, so that a busy machine slows them alike."""
    turns: list[list[float]] = []
    while len(turns) < 3 or sum(map(sum, turns)) < budget:
        turns.append([])
        for call in calls:
            start = time.process_time()
            call()
            turns[-1].append(time.process_time() - start)
    return [min(times) for times in zip(*turns, strict=True)]


def beside_a_solve(a: Any, budget: float) -> str:
    b = a[:, 0].copy()
    a_lanes, b_lanes = np.asfortranarray(a), np.asfortranarray(b)
    x, x_lanes = np.empty_like(b), np.empty_like(b_lanes)
    factors = mgsolve.lu_factor(a, **ONE_THREAD)
    solve, *others = best_seconds(
        [
            lambda: mgsolve.solve_ex(a, b, out=x, **ONE_THREAD),
            lambda: mgsolve.slogdet(a, **ONE_THREAD),
            lambda: factors.solve_ex(b, out=x, **ONE_THREAD),
            lambda: factors.solve_ex(b, trans="T", out=x, **ONE_THREAD),
            lambda: mgsolve.solve_ex(a_lanes, b_lanes, out=x_lanes, **ONE_THREAD),
            lambda: mgsolve.solve_ex(a[:1], b, out=x, **ONE_THREAD),
        ],
        budget,
    )
    return f"{solve / len(a) * 1e9:12.2f}" + "".join(f"{other / solve:12.2f}" for other in others)


def beside_numpy(a: Any, budget: float) -> str:
    ours, theirs = best_seconds([lambda: mgsolve.inv_ex(a, **ONE_THREAD), lambda: np.linalg.inv(a)], budget)
    return f"{ours / len(a) * 1e9:12.4g}{theirs / len(a) * 1e9:12.4g}{theirs / ours:12.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--n", default="2,3,4,5,8,16,32", help="beside a solve")
    parser.add_argument("--inverse-n", default="2,8,32,64,128,256,512,1024")
    parser.add_argument("--dtype", default="float32,float64")
    parser.add_argument("--megabytes", type=float, default=32, help="of matrices; a sixteenth of that for the inverse")
    parser.add_argument("--seconds", type=float, default=0.5, help="for each row")
    arguments = parser.parse_args()
    rng = np.random.default_rng(0)
    for measure, sizes, share, titles in (
        (beside_a_solve, arguments.n, 1, ("solve, ns", "slogdet", "stored", "transposed", "interleaved", "one matrix")),
        (beside_numpy, arguments.inverse_n, 16, ("inverse, ns", "NumPy", "gain")),
    ):
        print(f"{'':11}{'n':>5}" + "".join(f"{title:>12}" for title in titles))
        for dtype in map(np.dtype, arguments.dtype.split(",")):
            for n in map(int, filter(None, sizes.split(","))):
                count = max(int(arguments.megabytes * 2**20) // share // (n * n * dtype.itemsize), 1)
                a = rng.standard_normal((count, n, n * (1 + (dtype.kind == "c"))), np.finfo(dtype).dtype).view(dtype)
                print(f"{dtype.name:11}{n:5}{measure(a, arguments.seconds)}", flush=True)


if __name__ == "__main__":
    main()
