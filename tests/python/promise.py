"""Random systems of every kind that troubles an elimination, and how the results compare with exact arithmetic.

Run it for the table of docs/numerics.md: promise.py [SYSTEMS_OF_EACH_KIND_AND_TYPE]
"""

import math
import sys
from collections import Counter
from fractions import Fraction

import numpy as np

import mgsolve

DTYPES = ["float32", "float64", "complex64", "complex128"]
KINDS = ["random", "graded", "low rank", "growth", "triangular", "sparse", "scaled", "scaled sparse", "extreme"]
KINDS += ["singular block", "mixed magnitudes"]


def promised(dtype):
    return 2.0**-7 if np.finfo(dtype).bits == 32 else 2.0**-20


def matrix(rng, kind, n, draw, bits):
    if kind == "graded":  # any condition, up to far beyond the precision
        u, _, v = np.linalg.svd(draw(n, n))
        return u * 2.0 ** (-rng.uniform(0, bits + 8) * np.linspace(0, 1, n) ** rng.choice([0.2, 1, 5])) @ v
    if kind == "low rank":
        rank = rng.integers(max(n - 3, 0), n)
        return (3 * draw(n, rank)).round() @ (3 * draw(rank, n)).round()
    if kind == "singular block":
        a, size = np.triu(draw(n, n)) * rng.integers(2) + np.eye(n), rng.integers(1, n + 1)
        a[:size, :size] = matrix(rng, "low rank", size, draw, bits)
        return a
    if kind == "mixed magnitudes":
        return draw(n, n) * 10.0 ** rng.integers(-6, 7, (n, n))
    if kind == "growth":
        a = np.eye(n) - np.tril(rng.uniform(0.9, 1, (n, n)), -1) + 0 * draw(n, n)
        a[:, rng.integers(n // 2, n) :] += draw(n, 1)
        return a
    if kind == "triangular":
        return np.triu(draw(n, n))[rng.permutation(n)][:, rng.permutation(n)]
    if "sparse" in kind:
        return (draw(n, n) * (rng.random((n, n)) < 2 / n) + np.diag(draw(n)))[rng.permutation(n)]
    return draw(n, n)


def make_system(rng, kind, dtype):
    """b is random, or belongs to an x that is of one size, or that suits the columns, or that holds zeros."""

    def draw(*shape):
        return rng.normal(size=shape) + (1j * rng.normal(size=shape) if "complex" in dtype else 0)

    info = np.finfo(dtype)
    largest = 6 if "scaled" in kind or kind == "extreme" else 8
    n = int(rng.integers(1, largest + 1) if rng.random() < 0.9 else rng.integers(largest, 3 * largest + 1))
    reach = rng.integers(56) if "scaled" in kind else rng.choice([0, 0, 12])
    reach = {"extreme": info.maxexp // 2 - 4, "random": 0}.get(kind, reach)
    rows, columns = 2.0 ** rng.integers(-reach, reach + 1, (2, n))
    a = matrix(rng, kind, n, draw, info.nmant) * rows[:, None] * columns
    if kind == "extreme" and rng.random() < 0.5:  # subnormal, or near overflow
        a = draw(n, n) * 2.0 ** float(rng.choice([info.minexp - 10, info.minexp + 2, info.maxexp - 4]))
    with np.errstate(all="ignore"):
        choices = [draw(n) * abs(a).max(1), draw(n) * rows, a @ draw(n), a @ (draw(n) / columns)]
        choices += [a.sum(1), a[:, rng.integers(n)]]
        b = choices[rng.integers(len(choices))].astype(dtype)
    return a.astype(dtype), b if np.isfinite(b).all() else choices[1].astype(dtype)


def exact_solution(a, b):
    """x as fractions and log |det a|, by fraction-free elimination; None if a is singular.

    A complex system becomes a real one of twice the size, with x's real parts first.
    """
    twice = np.iscomplexobj(a)
    if twice:
        a, b = np.block([[a.real, -a.imag], [a.imag, a.real]]), np.concatenate([b.real, b.imag])
    n, rows, log_scale, last = len(a), [], 0, 1
    for row in np.column_stack([a, b]).tolist():
        scale = max(entry.as_integer_ratio()[1] for entry in row)
        rows.append([int(Fraction(entry) * scale) for entry in row])
        log_scale += math.log(scale)
    for k in range(n):
        pivot = next((i for i in range(k, n) if rows[i][k]), None)
        if pivot is None:
            return None
        rows[k], rows[pivot] = rows[pivot], rows[k]
        top = rows[k]
        for row in rows[k + 1 :]:
            row[k + 1 :] = [(c * top[k] - row[k] * u) // last for c, u in zip(row[k + 1 :], top[k + 1 :], strict=True)]
        last = top[k]
    x = [0] * n  # times the determinant
    for k in reversed(range(n)):
        x[k] = (rows[k][n] * last - sum(rows[k][j] * x[j] for j in range(k + 1, n))) // rows[k][k]
    return [Fraction(entry, last) for entry in x], (math.log(abs(last)) - log_scale) / (2 if twice else 1)


def error_of(x, exact):
    """The largest error over the largest entry, or over the smallest normal number if that is more."""
    parts = np.concatenate([x.real, x.imag]) if np.iscomplexobj(x) else x
    size = max(*map(abs, exact), Fraction(float(np.finfo(x.dtype).tiny)))
    return float(min(max(abs(Fraction(a) - b) for a, b in zip(parts.tolist(), exact, strict=True)) / size, 1e9))


def judge(a, b, options):
    """The outcomes for one system: of its solve, one column of its inverse, and its log-determinant."""
    limit, column = promised(a.dtype), len(a) // 2
    inverse, inverse_status = mgsolve.inv_ex(a, **options)
    results = [("solve", b, *mgsolve.solve_ex(a, b, **options)),
               ("inverse", np.eye(len(a), dtype=a.dtype)[column], inverse[:, column], inverse_status)]  # fmt: skip
    for name, rhs, x, status in results:
        exact = exact_solution(a, rhs)
        if status not in (0, -3):
            yield name, "singular" if exact is None else "flagged"
        elif exact is None or error_of(x, exact[0]) > limit:
            yield name, "wrong"
            if exact is None or error_of(x, exact[0]) > 16 * limit:
                yield name, "far wrong"
        else:
            yield name, "right"
    sign, log = mgsolve.slogdet(a, **options)
    if sign == 0:
        yield "logdet", "singular" if exact is None else "flagged"
    else:
        rounding = np.finfo(a.dtype).eps * abs(log)
        yield "logdet", "right" if exact is not None and abs(log - exact[1]) <= limit + rounding else "wrong"


def survey(kind, dtype, count, **options):
    rng = np.random.default_rng([KINDS.index(kind), DTYPES.index(dtype)])
    return Counter(outcome for _ in range(count) for outcome in judge(*make_system(rng, kind, dtype), options))


def show(dtype, kind, counts):
    print(f"{dtype:10} {kind:16}", *(f"{' '.join(key)} {count};" for key, count in sorted(counts.items())), flush=True)


if __name__ == "__main__":
    for dtype in DTYPES:
        total = Counter()
        for kind in KINDS:
            counts = survey(kind, dtype, int(sys.argv[1]) if sys.argv[1:] else 2000)
            show(dtype, kind, counts)
            total += counts
        show(dtype, "all", total)
