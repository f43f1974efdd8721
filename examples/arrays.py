"""Solves, factors and inverts a stack of NumPy matrices. PyTorch and CuPy arrays go through the same calls."""

import numpy as np

import mgsolve

rng = np.random.default_rng(0)
a = rng.standard_normal((100, 50, 8, 8))  # any leading axes
b = rng.standard_normal((100, 50, 8))  # one axis fewer than a: a vector for each system

x = mgsolve.solve(a, b)
np.testing.assert_allclose(np.einsum("...ij,...j", a, x), b, atol=1e-8)

lu = mgsolve.lu_factor(a)  # once, for many right-hand sides
np.testing.assert_array_equal(lu.solve(b), x)
np.testing.assert_allclose(mgsolve.inv(a) @ a, np.broadcast_to(np.eye(8), a.shape), atol=1e-8)
np.testing.assert_allclose(mgsolve.slogdet(a).logabsdet, np.linalg.slogdet(a)[1], atol=1e-8)

a[3, 4] = 0  # one singular system does not disturb the others
x, status = mgsolve.solve_ex(a, b, backend="cpu", threads=1)
print("flagged:", np.argwhere(status).tolist())
assert np.argwhere(status).tolist() == [[3, 4]]
