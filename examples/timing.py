"""Times mgsolve.solve beside numpy.linalg.solve and, if PyTorch has a GPU, beside torch.linalg.solve."""

import importlib
import importlib.util
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import mgsolve

CASES = [(8, 1), (4, 500_000), (8, 200_000), (16, 50_000), (32, 20_000)]  # n, systems


def microseconds(call: Callable[[], object], wait: Callable[[], object] = lambda: None) -> float:
    """The median of the calls that fit in 0.1 s, at least three, after one that is not counted."""
    times: list[float] = []
    while len(times) < 4 or sum(times[1:]) < 0.1:
        start = time.perf_counter()
        call()
        wait()
        times.append(time.perf_counter() - start)
    return 1e6 * statistics.median(times[1:])


def main() -> None:
    torch: Any = importlib.util.find_spec("torch") and importlib.import_module("torch")
    has_gpu = torch and torch.cuda.is_available()
    print("float64, microseconds a call;", torch.cuda.get_device_name() if has_gpu else "no GPU")
    print("n, systems, numpy, mgsolve on one thread, on all" + ", torch, mgsolve, mgsolve compiled" * bool(has_gpu))
    for n, count in CASES:
        a, b = (np.random.default_rng(columns).random((count, n, columns)) - 0.5 for columns in (n, 1))
        solve: Any = mgsolve.solve
        times = [
            microseconds(partial(np.linalg.solve, a, b)),
            microseconds(partial(solve, a, b, backend="cpu", threads=1)),
            microseconds(partial(solve, a, b, backend="cpu")),
        ]
        if has_gpu:
            a, b = torch.from_numpy(a).cuda(), torch.from_numpy(b).cuda()
            solvers: list[Any] = [torch.linalg.solve, mgsolve.solve, partial(mgsolve.solve, tune="off")]
            for solver in solvers:
                times.append(microseconds(partial(solver, a, b), torch.cuda.synchronize))
        print(n, count, *(f"{each:.0f}" for each in times), sep=", ", flush=True)


if __name__ == "__main__":
    main()
