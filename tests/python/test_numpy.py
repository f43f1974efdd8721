"""What holds for NumPy arrays in particular, and for the process around the calls."""

import inspect
import logging
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import tracemalloc
import typing
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from test_arrays import matrices, random

import mgsolve


def test_the_package_is_typed_and_imports_only_numpy() -> None:
    assert f'"{mgsolve.__version__}"' in (Path(__file__).parents[2] / "include/mgsolve/version.h").read_text()
    assert Path(mgsolve.__file__).with_name("py.typed").exists()
    script = "import sys, mgsolve; mgsolve.inv([[2]]); print({'torch', 'cupy', 'jax'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], stderr=subprocess.STDOUT, text=True) == "set()\n"


@pytest.mark.parametrize("name", ["torch", "jax", "cupy"])
def test_a_framework_that_another_thread_is_importing_is_passed_over(name, monkeypatch) -> None:
    monkeypatch.setitem(sys.modules, name, type(sys)(name))
    assert mgsolve.inv([[2]]) == 0.5


def test_type_hints_can_be_read_and_name_the_callers_kind() -> None:
    public = [getattr(mgsolve, name) for name in mgsolve.__all__]
    methods = [each for factors in (mgsolve.LU, mgsolve.Cholesky) for each in vars(factors).values()]
    for each in public + [method for method in methods if inspect.isfunction(method)]:
        typing.get_type_hints(each)
    for function in (mgsolve.solve, mgsolve.inv, mgsolve.det, mgsolve.cholesky, mgsolve.lstsq, mgsolve.rcond):
        hints = typing.get_type_hints(function)
        assert isinstance(hints["return"], typing.TypeVar) and hints["return"] in typing.get_args(hints["a"])


def test_the_package_says_which_back_ends_work() -> None:
    hidden = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
    lines = subprocess.check_output([sys.executable, "-m", "mgsolve"], env=hidden, text=True).splitlines()
    assert lines[1].startswith("CPU: works, with ") and "CPU thread" in lines[1]
    assert lines[2].startswith("GPU: does not work: ") and "there is no GPU" in lines[2]


def test_unusual_arrays_change_no_bit() -> None:
    a, b = matrices(4, 3, 3, dtype="complex128"), np.ones((4, 3))
    expected = mgsolve.solve(a, b)
    unaligned, spaced = (np.zeros(a.shape, [("pad", pad), ("a", a.dtype)])["a"] for pad in ("i1", "f8"))
    unaligned[:] = spaced[:] = a
    for form in (a.tolist(), a.astype(">c16"), a[::-1, ::-1, ::-1].copy()[::-1, ::-1, ::-1], unaligned, spaced):
        assert_array_equal(mgsolve.solve(form, b), expected)
    assert_array_equal(mgsolve.solve(a, np.broadcast_to(1 + 0j, (4, 3))), expected)
    assert mgsolve.slogdet([[0, 1], [1, 0]]) == (-1, 0)


@pytest.mark.parametrize("order", ["C", "F"])
def test_sliding_windows_and_reversed_lines_change_no_bit(order: Any) -> None:
    window = np.lib.stride_tricks.sliding_window_view(random(4, 5), 3, axis=1)
    plain = np.asarray(matrices(3, 3), order=order)
    for a in (window, window[:, ::-1], plain[::-1], plain[:, ::-1], plain):
        for b in (window, window[:, :, ::-1], window[:, :, :1], plain[None, ::-1], plain[0], plain[0, ::-1]):
            assert_array_equal(mgsolve.solve(a, b), mgsolve.solve(a.copy(), b.copy()))
    row = random(3)[:, None].T
    assert_array_equal(mgsolve.solve([[2]], np.lib.stride_tricks.as_strided(row, strides=(8, 8))), row / 2)
    out = np.empty((3, 3), order=order)[::-1, ::-1]
    for view in (out[::-1], out[:, ::-1]):
        assert_array_equal(mgsolve.inv(plain, out=view), mgsolve.inv(plain))


def test_masked_entries_are_refused() -> None:
    a, b = matrices(2, 2), np.ones(2)
    hidden_a, hidden_b = np.ma.array(a, mask=np.eye(2)), np.ma.array(b, mask=[0, 1])
    lu = mgsolve.lu_factor(a)
    for call in [
        lambda: mgsolve.solve(hidden_a, b),
        lambda: mgsolve.solve_ex(a, hidden_b),
        lambda: mgsolve.solve(a, [1, np.ma.masked]),
        lambda: mgsolve.solve(a, b, out=hidden_b),
        lambda: mgsolve.inv([[b, hidden_b]]),
        lambda: mgsolve.slogdet(hidden_a),
        lambda: mgsolve.lu_factor(hidden_a),
        lambda: lu.solve(hidden_b),
    ]:
        with pytest.raises(ValueError, match="masked entries"):
            call()
    assert_array_equal(mgsolve.solve(np.ma.array(a, mask=False), np.ma.array(b)), lu.solve(b))


def test_pivots_are_lapacks() -> None:
    lu = mgsolve.lu_factor([[1, 2], [4, 4]])
    assert_array_equal(lu.lu, [[4, 4], [0.25, 1]])
    assert_array_equal(lu.pivots, [2, 2])
    factors, from_zero = lu
    assert factors is lu.lu and from_zero.tolist() == [1, 1]


def test_every_cause_of_status_minus_one_is_named() -> None:
    with pytest.raises(mgsolve.FlaggedError, match="NaN or Inf"):
        mgsolve.inv([[np.nan]])
    with pytest.raises(mgsolve.FlaggedError, match="overflows"):
        mgsolve.solve([[1e-200]], [1e200])
    lu = mgsolve.lu_factor(np.eye(2))
    with pytest.raises(mgsolve.FlaggedError, match="pivots out of range") as caught:
        mgsolve.LU(lu.lu, lu.pivots - 1, lu.status).solve(np.ones(2))
    assert caught.value.status == -1


@pytest.mark.parametrize("order", ["C", "F", "transposed", "broadcast"])
def test_matrices_are_not_copied(order: str) -> None:
    a, b = matrices(20, 30, 16, 16), random(20, 30, 16)
    given = {"C": a, "F": np.asfortranarray(a), "transposed": a.swapaxes(2, 3), "broadcast": a[:, :1]}[order]
    tracemalloc.start()
    mgsolve.solve(given, b)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert b.nbytes <= peak < a.nbytes / 4


def test_having_no_gpu_is_no_warning() -> None:
    script = "import mgsolve, logging; logging.basicConfig(level='INFO'); mgsolve.inv([[2.0]], gpu_ratio=1)"
    hidden = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
    logged = subprocess.run([sys.executable, "-c", script], env=hidden, capture_output=True, text=True, check=True)
    assert logged.stderr.startswith("INFO:mgsolve:using the CPU alone")


def test_plans_are_reused_and_few_are_kept(caplog: pytest.LogCaptureFixture) -> None:
    mgsolve.clear_cache()
    threads = len(os.listdir("/proc/self/task"))
    with caplog.at_level(logging.DEBUG, "mgsolve"):
        for _ in range(3):
            mgsolve.inv(matrices(5, 4, 4), verbose=2)
    assert caplog.text.count("planned") == 1
    with caplog.at_level(logging.DEBUG, "mgsolve"):
        for call in range(3 * 24):
            mgsolve.inv(matrices(5, call % 24 + 1, call % 24 + 1), verbose=2, tolerance=100 + call % 24)
    assert caplog.text.count("planned") == 1 + 24
    for tolerance in range(100, 200):
        mgsolve.inv(matrices(5, 4, 4), tolerance=tolerance)
    assert len(os.listdir("/proc/self/task")) - threads < 80


def test_an_option_holds_for_its_own_call_alone() -> None:
    a = matrices(5, 4, 4)
    assert (mgsolve.inv_ex(a, tolerance=0)[1] == -2).all()
    assert not mgsolve.inv_ex(a)[1].any()
    with pytest.raises(ValueError, match="threads"):
        mgsolve.inv(a, tolerance=0, threads=0)
    assert not mgsolve.inv_ex(a)[1].any()


def test_every_documented_option_is_known(tmp_path: Path) -> None:
    options: mgsolve.Options = {
        "verify": "sample", "tolerance": 8.5, "refine": 1, "backend": "cpu", "gpu_ratio": 0.5, "threads": 2,
        "streams": 2, "stream_mode": "round_robin", "chunk": "1M", "device_memory": 1 << 30, "devices": [1, 0],
        "tune": "off", "cache_dir": tmp_path, "verbose": 0,
    }  # fmt: skip
    assert options.keys() == mgsolve.Options.__annotations__.keys()
    assert mgsolve.inv([[4]], **options) == 0.25


@pytest.mark.parametrize(("typed", "meant"), [("gpu", "cuda"), ("GPU", "cuda"), ("host", "cpu"), ("cpus", "cpu")])
def test_a_wrong_back_end_names_the_one_that_was_meant(typed: Any, meant: str) -> None:
    with pytest.raises(ValueError, match=f'the nearest is "{meant}"'):
        mgsolve.inv([[1]], backend=typed)


def test_ctrl_c_ends_a_long_call_before_its_last_system() -> None:
    a = np.broadcast_to(matrices(256, 256), (50_000, 256, 256))  # many seconds of work
    x, ended = np.zeros((50_000, 256)), threading.Event()

    def interrupt_once_begun() -> None:
        while not ended.wait(0.001):
            if x[0].any():
                return os.kill(os.getpid(), signal.SIGINT)

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    threading.Thread(target=interrupt_once_begun).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            mgsolve.solve(a, np.ones(256), out=x, backend="cpu", threads=1)
    finally:
        ended.set()
        signal.signal(signal.SIGINT, handler)
    assert not x[-1].any()
    assert_array_equal(x[0], mgsolve.solve(a[0], np.ones(256), backend="cpu", threads=1))


def test_slicing_a_long_call_changes_no_bit() -> None:
    a, b = matrices(10, 20, 100, 100), random(10, 20, 100)  # more than one thread's first slice
    a[7, 3, 0] = 0

    def results(a: Any, b: Any) -> list[Any]:
        lu, in_place = mgsolve.lu_factor(a, threads=1), b.copy()
        return [
            *mgsolve.solve_ex(a[:, :1], b, threads=1),
            *mgsolve.solve_ex(a[:, ::-1], b.swapaxes(0, 1).copy().swapaxes(0, 1), threads=1),
            *mgsolve.solve_ex(a, in_place, out=in_place, threads=1),
            *mgsolve.inv_ex(a.astype("complex64"), threads=1),
            *mgsolve.slogdet(a, threads=1),
            lu.pivots,
            *lu.solve_ex(b),
        ]

    by_rows = [results(a[row : row + 1], b[row : row + 1]) for row in range(10)]
    for found, parts in zip(results(a, b), zip(*by_rows, strict=True), strict=True):
        assert_array_equal(found, np.concatenate(parts))
    status = mgsolve.solve_ex(a, b, verify="sample", tolerance=1e-9, threads=1)[1]
    assert np.flatnonzero(status == -2).tolist() == [0, 61, 122, 183]


def test_a_large_conversion_misses_no_entry() -> None:
    b = np.arange(5_000_003, dtype="int32")[:, None]
    assert_array_equal(mgsolve.solve(np.ones((1, 1, 1)), b), b)


def solve_size(n: int) -> Any:
    return mgsolve.solve(matrices(3000, n, n), random(3000, n), threads=2)


def test_threads_and_forked_processes_get_the_same_bits() -> None:
    sizes = [4, 5, 6] * 8
    expected = [solve_size(n) for n in sizes]
    with ThreadPoolExecutor(6) as threads:
        from_threads = list(threads.map(solve_size, sizes))
    with multiprocessing.get_context("fork").Pool(2) as processes:
        from_processes = processes.map_async(solve_size, sizes).get(120)
    for found, wanted in zip(from_threads + from_processes, expected * 2, strict=True):
        assert_array_equal(found, wanted)


def test_the_example_runs() -> None:
    example = Path(__file__).parents[2] / "examples" / "arrays.py"
    assert subprocess.check_output([sys.executable, example], text=True) == "flagged: [[3, 4]]\n"
