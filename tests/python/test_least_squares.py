"""Least squares against exact arithmetic, on problems that trouble it.

Run it for the table of docs/numerics.md: test_least_squares.py [SYSTEMS_OF_EACH_KIND_AND_TYPE]
"""

import math
import re
import subprocess
import sys
from collections import Counter
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from promise import DTYPES, promised, show

import mgsolve

KINDS = ["random", "graded", "polynomial", "low rank", "scaled", "weighted", "extreme", "damped", "tall"]


def make_problem(rng, kind, dtype):
    """b is random, or lies near the columns, or is nearly orthogonal to them."""

    def draw(*shape):
        return rng.normal(size=shape) + (1j * rng.normal(size=shape) if "complex" in dtype else 0)

    info = np.finfo(dtype)
    n = int(rng.integers(1, 4 if kind in ("extreme", "tall") else 8))
    m = int(rng.integers(1, 12)) if kind == "damped" else n + int(rng.integers(4000 if kind == "tall" else 50))
    a = draw(m, n)
    if kind in ("graded", "damped", "tall"):
        u, s, v = np.linalg.svd(a + 3 * (kind == "tall"), full_matrices=False)
        a = u * s * 2.0 ** (-rng.uniform(0, info.nmant + 4) * rng.random(len(s))) @ v
    elif kind == "polynomial":
        a = np.vander(rng.uniform(0, 4) + np.linspace(0, 1, m), n) + 0 * a
    elif kind == "low rank":
        rank = rng.integers(n)
        a = (3 * draw(m, rank)).round() @ (3 * draw(rank, n)).round()
    elif kind == "scaled":
        a = a * 2.0 ** rng.integers(-16, 17, n)
    elif kind == "weighted":
        a = a * 2.0 ** rng.integers(-16, 17, (m, 1))
    fitted, noise = a @ draw(n), draw(m) * abs(a).max()
    if kind != "low rank" and rng.random() < 0.3:
        noise -= a @ np.linalg.lstsq(a, noise, rcond=None)[0]
    b = [fitted, noise, fitted + noise * 2.0 ** rng.integers(-30, 10)][rng.integers(3)]
    scale = 2.0 ** float(rng.choice([info.minexp - 10, info.minexp // 2, info.maxexp // 2, info.maxexp - 20]))
    scale = scale if kind == "extreme" else 1
    damp = float(info.dtype.type(2.0 ** rng.uniform(-info.nmant, 4))) if kind == "damped" else 0
    return (a * scale).astype(dtype), (b * scale).astype(dtype), damp


def exact_fit(a, b, damp):
    """x, and the square of the size that its error is held against, from the normal equations; None if singular."""
    if np.iscomplexobj(a):
        a, b = np.block([[a.real, -a.imag], [a.imag, a.real]]), np.concatenate([b.real, b.imag])
    n, entries = a.shape[1], np.column_stack([a, b]).astype(float)
    unit = max(entry.as_integer_ratio()[1] for entry in entries.ravel().tolist())
    whole = np.array([[int(Fraction(entry) * unit) for entry in row] for row in entries.tolist()], dtype=object)
    rows = [[Fraction(entry) for entry in row] for row in (whole.T @ whole).tolist()]
    for k in range(n):
        rows[k][k] += (Fraction(damp) * unit) ** 2
    largest_column = max(rows[k][k] for k in range(n))
    for k in range(n):
        if rows[k][k] == 0:
            return None
        for row in rows[:k] + rows[k + 1 :]:
            factor = row[k] / rows[k][k]
            row[k:] = [c - factor * u for c, u in zip(row[k:], rows[k][k:], strict=True)]
    x = [rows[k][n] / rows[k][k] for k in range(n)]
    return x, max(*(entry**2 for entry in x), rows[n][n] / largest_column)


def judge(a, b, damp):
    x, status = mgsolve.lstsq_ex(a, b, damp=damp)
    exact = exact_fit(a, b, damp)
    if status not in (0, -3):
        return "dependent" if exact is None else "flagged"
    if exact is None:
        return "wrong"
    parts = np.concatenate([x.real, x.imag]) if np.iscomplexobj(x) else x
    error = max(abs(Fraction(ours) - entry) for ours, entry in zip(parts.tolist(), exact[0], strict=True))
    size = max(exact[1], Fraction(float(np.finfo(a.dtype).tiny)) ** 2)
    return "right" if math.sqrt(min(error**2 / size, 1)) <= promised(a.dtype) else "wrong"


def survey(kind, dtype, count):
    rng = np.random.default_rng([KINDS.index(kind), DTYPES.index(dtype)])
    count = count // 10 if kind == "tall" else count
    return Counter(("fit", judge(*make_problem(rng, kind, dtype))) for _ in range(count))


@pytest.mark.parametrize("dtype", DTYPES)
def test_status_0_means_a_right_answer(dtype):
    for kind in KINDS:
        counts = survey(kind, dtype, 10)
        assert counts["fit", "wrong"] == 0, kind
        assert counts["fit", "flagged"] <= 2, kind


def test_the_example_finds_the_spots_as_numpy_does():
    example = Path(__file__).parents[2] / "examples" / "fit_spots.py"
    printed = subprocess.check_output([sys.executable, example, "--images", "500"], text=True)
    theirs, ours = map(float, re.findall(r"within (\S+) pixels", printed))
    assert ours == pytest.approx(theirs, abs=1e-3)
    assert ours < 0.07


if __name__ == "__main__":
    for dtype in DTYPES:
        for kind in KINDS:
            show(dtype, kind, survey(kind, dtype, int(sys.argv[1]) if sys.argv[1:] else 2000))
