"""Every differentiable call, with inputs for it, for the tests of PyTorch and JAX."""

import numpy as np
from test_arrays import random

import mgsolve


def general(*lead, dtype):
    return random(*lead, 3, 3, dtype=dtype) + 3 * np.eye(3, dtype=dtype)[::-1]


def definite(*lead, dtype):
    """Either half stands for a positive definite matrix, and the two differ."""
    return random(*lead, 3, 3, dtype=dtype) / 2 + 4 * np.eye(3, dtype=dtype)


def make_cases(dtype):
    a, p, tall = general(2, dtype=dtype), definite(2, dtype=dtype), random(2, 4, 2, dtype=dtype)
    vectors, columns = random(2, 3, dtype=dtype), random(1, 3, 2, dtype=dtype)
    damp = np.array([0.5, 2], np.finfo(dtype).dtype)
    return {
        "solve": (mgsolve.solve, a, vectors),
        "solve, broadcast": (lambda a, b: mgsolve.solve_ex(a, b)[0], general(2, 1, dtype=dtype), columns[None]),
        "solve, one a": (mgsolve.solve, a[0], vectors[..., None]),
        "shifted": (lambda a, b, g: mgsolve.solve(a, b, gamma=g), a, vectors[0], random(2, dtype=dtype) / 9),
        "definite": (lambda a, b: mgsolve.solve(a, b, assume_a="pos"), p, vectors),
        "definite, upper": (lambda a, b: mgsolve.solve(a, b, assume_a="pos", lower=False), p, columns),
        "inv": (mgsolve.inv, a),
        "slogdet": (lambda a: sum(mgsolve.slogdet(a)), a),
        "slogdet, definite": (lambda a: mgsolve.slogdet(a, assume_a="pos", lower=False).logabsdet, p),
        "det": (mgsolve.det, a),
        "cholesky": (mgsolve.cholesky, p),
        "cholesky, upper": (lambda a: mgsolve.cholesky(a, upper=True), p),
        "cho_factor": (lambda a, b: mgsolve.cho_factor(a).solve(b), p, vectors),
        "cho_factor, upper": (lambda a, b: mgsolve.cho_factor(a, lower=False).solve(b), p, columns),
        "cho_factor, logdet": (lambda a: mgsolve.cho_factor(a).logdet(), p),
        "lstsq": (mgsolve.lstsq, tall, random(2, 4, dtype=dtype)),
        "lstsq, damped": (lambda a, b, d: mgsolve.lstsq(a, b, damp=d), a[:1, :, :2], vectors, damp),
        "lstsq, wide": (lambda a, b, d: mgsolve.lstsq(a, b, damp=d), tall.swapaxes(1, 2)[:1], columns[:, :2], damp),
    }


CASES = list(make_cases("float64"))


def case(name, dtype):
    """The function, and its inputs as NumPy arrays."""
    function, *inputs = make_cases(dtype)[name]
    return function, [np.array(each) for each in inputs]


def difference_quotient(function, inputs, directions, step=1e-5):
    ahead, behind = ([x + sign * step * d for x, d in zip(inputs, directions, strict=True)] for sign in (1, -1))
    return (function(*ahead) - function(*behind)) / (2 * step)


# The gradient of sum(x) for two matrices with one b.
KNOWN_A, KNOWN_B = np.array([[[2.0, 1], [0, 4]], [[1, 0], [1, 2]]]), np.array([4.0, 8])
KNOWN_GRADIENTS = [[[-1 / 2, -1], [-1 / 8, -1 / 4]], [[-2, -1], [-2, -1]]], [1, 5 / 8]

# Singular matrices of one rank less, with the gradients of their determinants.
SINGULAR = np.array([[[1.0, 3], [3, 9]], [[0, 0], [5, 0]], [[1, 2], [3, 4]]])
COFACTORS = [[[9, -3], [-3, 1]], [[0, -5], [0, 0]], [[4, -3], [-2, 1]]]

# In float32: a singular matrix with columns of unlike scale, and determinants that underflow and overflow.
EXTREME = np.array([[[1, 2e8], [2, 4e8]], [[1e-30, 0], [0, 2e-30]], [[1e25, 0], [0, 2e25]]], "float32")
EXTREME_COFACTORS = [[[4e8, -2], [-2e8, 1]], [[2e-30, 0], [0, 1e-30]], [[2e25, 0], [0, 1e25]]]

# One equation for two unknowns in float32, a small damp, and the gradient of sum(x) in a.
WIDE_A, WIDE_B, WIDE_DAMP, WIDE_GRADIENT = np.float32([[1, 2]]), np.float32([1]), 1e-4, [[-0.04, -0.28]]


def polynomial_fit():
    """A float32 problem whose normal equations lose every digit, and the gradient of sum(x) in b."""
    a = np.vander(np.linspace(0, 1, 49), 7).astype("float32")
    return a, np.cos(np.arange(49, dtype="float32")), np.linalg.pinv(a.astype("float64")).sum(0)
