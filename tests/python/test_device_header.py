"""<mgsolve/device.cuh> as the package delivers it."""

from pathlib import Path

import numpy as np
import pytest
from conftest import make_kind

import mgsolve

SOURCE = """
#include <cupy/complex.cuh>
#include <mgsolve/device.cuh>

using Number = complex<double>;
using Lu = mgsolve::device::Lu<Number, 7, 4>;

extern "C" __global__ void solve(const Number *matrices, Number *vectors, int *status) {
    __shared__ mgsolve::device::Workspace<Lu, 64> workspace;
    const int system = ((threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x) / Lu::lanes;
    Number a[Lu::rows][7], y[Lu::rows];
    for (int r = 0; r < Lu::rows; r++) {
        for (int j = 0; j < 7; j++)
            a[r][j] = matrices[(system * 7 + Lu::row(r)) * 7 + j];
        y[r] = vectors[system * 7 + Lu::row(r)];
    }
    Lu lu(workspace);
    status[system] = lu.solve(a, y, y);
    for (int r = 0; r < Lu::rows; r++)
        vectors[system * 7 + Lu::row(r)] = y[r];
}
"""


def test_the_package_has_the_header():
    assert "namespace mgsolve::device" in Path(mgsolve.get_include(), "mgsolve/device.cuh").read_text()


@pytest.mark.parametrize(("block", "expected"), [((64,), 0), ((2, 6, 3), 0), ((68,), -5), ((6,), -5)])
def test_a_cupy_kernel_gets_the_bits_of_the_library(block, expected):
    cupy = make_kind("cupy").module
    count = -(-int(np.prod(block)) // 4)
    parts = np.random.default_rng(1).normal(size=(count, 8, 7, 2)).view(complex)[..., 0]
    a, b = parts[:, :7].copy(), parts[:, 7].copy()
    x, status = cupy.array(b), cupy.full(count, 99, cupy.int32)
    kernel = cupy.RawKernel(SOURCE, "solve", options=("-std=c++17", "-I" + mgsolve.get_include()))
    kernel((1,), block, (cupy.array(a), x, status))
    assert (status == expected).all()
    assert x.get().tobytes() == (mgsolve.solve(a, b) if expected == 0 else b).tobytes()
