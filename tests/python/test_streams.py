"""Streams, graphs and the like, for PyTorch and CuPy."""

import logging

import numpy as np
import pytest
from conftest import make_kind
from numpy.testing import assert_array_equal
from test_arrays import matrices, random

import mgsolve

A, B = matrices(5000, 8, 8), random(5000, 8)


def test_torch_work_follows_the_current_stream() -> None:
    kind = make_kind("torch-cuda")
    torch = kind.module
    with torch.cuda.stream(torch.cuda.Stream()):
        a, source, b = kind.to(A), kind.to(B), kind.to(np.zeros_like(B))
        mgsolve.solve(a, b)
        torch.cuda._sleep(100_000_000)
        b.copy_(source)
        assert_array_equal(kind.back(mgsolve.solve_ex(a, b)[0]), mgsolve.solve(A, B))


def test_a_torch_graph_captures_a_solve() -> None:
    kind = make_kind("torch-cuda")
    a, b = kind.to(A), kind.to(np.zeros_like(B))
    mgsolve.solve(a, b)
    graph = kind.module.cuda.CUDAGraph()
    with kind.module.cuda.graph(graph):
        x, _ = mgsolve.solve_ex(a, b)
    mgsolve.clear_cache()
    b.copy_(kind.to(B))
    graph.replay()
    assert_array_equal(kind.back(x), mgsolve.solve(A, B))


def test_a_cupy_graph_captures_a_solve_on_the_current_stream() -> None:
    kind = make_kind("cupy")
    with kind.module.cuda.Stream(non_blocking=True) as stream:
        a, b = kind.to(A), kind.to(np.zeros_like(B))
        x = mgsolve.solve(a, b)
        stream.begin_capture()
        _, status = mgsolve.solve_ex(a, b, out=x)
        graph = stream.end_capture()
        b.set(B)
        graph.launch(stream)
        assert_array_equal(kind.back(x), mgsolve.solve(A, B))
        assert not status.any()


def test_in_torch_the_tail_of_two_billion_entries_is_as_good_as_the_head() -> None:
    torch = make_kind("torch-cuda").module
    if torch.cuda.mem_get_info()[0] < 20 << 30:
        pytest.skip("the GPU has under 20 GiB free")
    count = 2**31 // 64 + 1000
    a = (2 * torch.eye(8, device="cuda").flip(0)).repeat(count, 1, 1)
    index = (torch.arange(count, device="cuda") % 1_000_003).float()[:, None].repeat(1, 8)
    assert torch.equal(mgsolve.solve(a, 2 * index), index)
    assert torch.equal(mgsolve.lu_factor(a, out=a).solve(2 * index), index)


@pytest.mark.parametrize("name", ["torch-cuda", "numpy"])
def test_the_specialised_kernels_are_reached(name: str, caplog: pytest.LogCaptureFixture) -> None:
    make_kind("torch-cuda")
    kind = make_kind(name)
    with caplog.at_level(logging.DEBUG, "mgsolve"):
        x = mgsolve.solve(kind.to(A), kind.to(B), backend="cuda", tune="off", verbose=2)
    assert "on GPU" in caplog.text and "general" not in caplog.text
    assert_array_equal(kind.back(x), mgsolve.solve(A, B, backend="cpu"))
