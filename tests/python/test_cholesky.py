"""Cholesky against exact arithmetic, on matrices that trouble it.

Run it for the table of docs/numerics.md: test_cholesky.py [SYSTEMS_OF_EACH_KIND_AND_TYPE]
"""

import sys
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
from promise import DTYPES, error_of, exact_solution, promised, show

import mgsolve

KINDS = ["random", "graded", "low rank", "scaled", "scaled graded", "sparse scaled", "extreme", "indefinite"]


def make_system(rng, kind, dtype):
    def draw(*shape):
        return rng.normal(size=shape) + (1j * rng.normal(size=shape) if "complex" in dtype else 0)

    info = np.finfo(dtype)
    n = int(rng.integers(1, 8) if rng.random() < 0.9 or kind == "extreme" else rng.integers(8, 20))
    half = draw(n, n + 1)
    if "graded" in kind or kind == "indefinite":
        half = np.linalg.qr(draw(n, n))[0] * 2.0 ** (-rng.uniform(0, info.nmant + 8) / 2 * rng.random(n))
    elif kind == "low rank":
        half = (3 * draw(n, rng.integers(n))).round()
    elif "sparse" in kind:
        half = half * (rng.random(half.shape) < 1.5 / n) + np.eye(n, n + 1)
    signs = np.where(rng.random(half.shape[1]) < 0.3, -1, 1) if kind == "indefinite" else 1
    reach = rng.integers(28) if "scaled" in kind else 0
    units = 2.0 ** rng.integers(-reach, reach + 1, n)
    if kind == "extreme":
        units = units * 2.0 ** (rng.choice([info.minexp - 10, info.minexp + 2, info.maxexp - 8]) // 2)
    a = (half * signs) @ half.conj().T * units * units[:, None]
    with np.errstate(all="ignore"):
        choices = [draw(n) * units**2, draw(n) * units, a @ draw(n), a @ (draw(n) / units), a[:, rng.integers(n)]]
        b = choices[rng.integers(len(choices))].astype(dtype)
    a = np.tril(a, -1) + np.tril(a, -1).conj().T + np.diag(a.diagonal().real)
    return a.astype(dtype), b if np.isfinite(b).all() else choices[0].astype(dtype)


def first_bad_minor(a):
    """The order of the first leading minor that is not positive definite, or 0."""
    parts = 2 if np.iscomplexobj(a) else 1
    if parts == 2:
        a = np.kron(a.real, np.eye(2)) + np.kron(a.imag, [[0, -1], [1, 0]])
    rows = [[Fraction(entry) for entry in row] for row in a.tolist()]
    for k, top in enumerate(rows):
        if top[k] <= 0:
            return k // parts + 1
        for row in rows[k + 1 :]:
            factor = row[k] / top[k]
            row[k:] = [c - factor * u for c, u in zip(row[k:], top[k:], strict=True)]
    return 0


def judge(a, b):
    x, status = mgsolve.solve_ex(a, b, assume_a="pos")
    bad = first_bad_minor(a)
    if status not in (0, -3):
        return "indefinite" if bad and status == bad else "flagged"
    return "wrong" if bad or error_of(x, exact_solution(a, b)[0]) > promised(a.dtype) else "right"


def survey(kind, dtype, count):
    rng = np.random.default_rng([KINDS.index(kind), DTYPES.index(dtype)])
    return Counter(("solve", judge(*make_system(rng, kind, dtype))) for _ in range(count))


@pytest.mark.parametrize("dtype", DTYPES)
def test_status_0_means_a_right_answer(dtype):
    for kind in KINDS:
        counts = survey(kind, dtype, 12)
        assert counts["solve", "wrong"] == 0, kind
        assert counts["solve", "flagged"] <= 1, kind


def test_either_half_may_be_given():
    a, b = np.array([[4.0, 2, -2], [2, 10, 5], [-2, 5, 6]]), np.array([2.0, 37, 26])
    x = mgsolve.solve(np.where(np.tri(3), a, np.nan), b, assume_a="pos")
    np.testing.assert_allclose(x, [1, 2, 3], rtol=1e-14)
    upper = np.asfortranarray(np.where(np.tri(3).T, a, np.nan))
    np.testing.assert_array_equal(mgsolve.solve(upper, b, assume_a="pos", lower=False), x)
    with pytest.raises(mgsolve.FlaggedError, match="not positive definite"):
        mgsolve.solve(-a, b, assume_a="pos")
    with pytest.raises(ValueError, match="assume_a"):
        mgsolve.solve(a, b, assume_a="sym")


if __name__ == "__main__":
    for dtype in DTYPES:
        for kind in KINDS:
            show(dtype, kind, survey(kind, dtype, int(sys.argv[1]) if sys.argv[1:] else 2000))
