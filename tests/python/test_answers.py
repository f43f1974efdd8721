"""Inputs that a plain elimination gets wrong, with their right values, under default options on every back end."""

import decimal
import itertools
import math
import os
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from conftest import Kind, make_kind
from numpy.testing import assert_allclose, assert_array_equal
from test_arrays import DTYPES

import mgsolve

pytestmark = pytest.mark.filterwarnings("error::mgsolve.NearlySingularWarning")


@dataclass
class Backend:
    """Calls mgsolve with NumPy arrays in and out, wherever the work is done."""

    kind: Kind
    options: dict[str, Any]

    def call(self, function: Any, *arrays: Any, **options: Any) -> Any:
        result = function(*(self.kind.to(np.asarray(array)) for array in arrays), **self.options, **options)
        if isinstance(result, tuple):
            return tuple(map(self.kind.back, result))
        return result if isinstance(result, mgsolve.LU) else self.kind.back(result)

    def statuses(self, a: Any) -> Any:
        """Those of the solve, the inverse and the factors."""
        solved = self.call(mgsolve.solve_ex, a, np.ones(a.shape[:-1], a.dtype))[1]
        return solved, self.call(mgsolve.inv_ex, a)[1], self.kind.back(self.call(mgsolve.lu_factor, a).status)


@pytest.fixture(params=["cpu", "cuda", "torch-cuda"])
def backend(request: pytest.FixtureRequest) -> Backend:
    if request.param == "torch-cuda":
        return Backend(make_kind("torch-cuda"), {})
    if request.param == "cuda":
        make_kind("torch-cuda")  # skips without a GPU
    return Backend(make_kind("numpy"), {"backend": request.param})


def eliminate(a: Any, b: Any, number: Any = Fraction) -> tuple[Any, Any]:
    """x and det a for real a and b: exact, or with `decimal.Decimal` to 150 digits. x is None if a is singular."""
    with decimal.localcontext(decimal.Context(prec=150)):
        n, det = len(a), number(1)
        rows = [[number(entry) for entry in row] for row in np.column_stack([a, b]).astype(float).tolist()]
        for k in range(n):
            best = k + int(np.argmax([abs(row[k]) for row in rows[k:]]))
            rows[k], rows[best] = rows[best], rows[k]
            det *= rows[k][k] if best == k else -rows[k][k]
            if not det:
                return None, det
            used = [j for j in range(k + 1, n + 1) if rows[k][j]]
            for row in rows[k + 1 :]:
                factor = row[k] / rows[k][k]
                for j in used if factor else ():
                    row[j] -= factor * rows[k][j]
        x = [0] * n
        for k in reversed(range(n)):
            x[k] = (rows[k][n] - sum(rows[k][j] * x[j] for j in range(k + 1, n))) / rows[k][k]
        return np.array([float(entry) for entry in x]), det


def error(x: Any, right: Any) -> Any:
    return abs(x - right).max(-1) / abs(right).max(-1)


def draw(sample: Any, dtype: str) -> Any:
    return sample() + 1j * sample() if "complex" in dtype else sample().astype(float)


def is_single(dtype: str) -> bool:
    return dtype in ("float32", "complex64")


@pytest.mark.parametrize("rows", [[[1, 3], [3, 9]], [[1, 2, 3], [4, 5, 6], [7, 8, 9]]])
def test_well_known_singular_matrices_are_found(backend: Backend, rows: Any) -> None:
    a = np.array(rows, float)
    assert all(status > 0 for status in backend.statuses(a))
    assert backend.call(mgsolve.slogdet, a) == (0, -np.inf)
    with pytest.raises(mgsolve.FlaggedError, match="is singular") as caught:
        backend.call(mgsolve.solve, a, np.ones(len(a)))
    assert np.isnan(backend.kind.back(caught.value.x)).all()


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_two_by_two_of_digits_is_judged_rightly(backend: Backend, dtype: str) -> None:
    a = np.array(list(itertools.product(range(1, 10), repeat=4))).reshape(-1, 2, 2)
    singular = a[:, 0, 0] * a[:, 1, 1] == a[:, 0, 1] * a[:, 1, 0]
    assert singular.sum() == 209
    for status in backend.statuses(a.astype(dtype)):
        assert (status[singular] > 0).all() and not status[~singular].any()
    assert_array_equal(backend.call(mgsolve.slogdet, a.astype(dtype))[0] == 0, singular)


SIZES = {2: 400, 3: 400, 5: 400, 8: 400, 16: 100, 33: 20}  # n, and how many matrices


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("form", ["product", "repeated row", "repeated column"])
def test_exactly_singular_matrices_are_found(backend: Backend, form: str, dtype: str) -> None:
    rng, found = np.random.default_rng(1), []

    def whole(*shape: int) -> Any:
        return draw(lambda: rng.integers(-9, 10, shape), dtype)

    for n, count in SIZES.items():
        if form == "product":
            a = whole(count, n, n - 1) @ whole(count, n - 1, n)
        else:
            a, every, line = whole(count, n, n) / 7, np.arange(count), rng.integers(0, n, count)
            a[every, line] = a[every, (line + rng.integers(1, n, count)) % n]
            a = a if form == "repeated row" else a.swapaxes(1, 2).copy()
        found.append(backend.statuses(a.astype(dtype)))
    assert (np.hstack(found) > 0).mean(1).min() >= 0.999


@pytest.mark.parametrize("dtype", DTYPES)
def test_rounded_singular_matrices_do_not_pass_as_sound(backend: Backend, dtype: str) -> None:
    rng, found = np.random.default_rng(2), []

    def normal(*shape: int) -> Any:
        return draw(lambda: rng.standard_normal(shape), dtype)

    for n, count in SIZES.items():
        found.append(backend.statuses((normal(count, n, n - 1) @ normal(count, n - 1, n)).astype(dtype)))
    status = np.hstack(found)
    assert ((status == -3) | (status > 0))[:2].mean(1).min() >= 0.99
    assert (status[2] != 0).mean() >= 0.99  # factors may be spoiled as well


def test_an_equation_may_be_in_other_units(backend: Backend) -> None:
    a, b = np.array([[1, 1e17], [1, 1]]), np.array([1e17, 2])
    assert_allclose(backend.call(mgsolve.solve, a, b), [1, 1], rtol=1e-15)
    x, status = backend.call(backend.call(mgsolve.lu_factor, a).solve_ex, b)
    assert status == -2 or (status == 0 and error(x, np.ones(2)) < 1e-15)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("form", ["dense", "sparse", "tridiagonal"])
def test_scaling_rows_and_columns_spoils_nothing(backend: Backend, form: str, dtype: str) -> None:
    rng, errors = np.random.default_rng(3), []

    def normal(*shape: int) -> Any:
        return draw(lambda: rng.standard_normal(shape), dtype)

    for n, count in SIZES.items():
        a = normal(3 * count, n, n)
        if form == "sparse":
            a = a * (rng.random(a.shape) < 3 / n) + 4 * np.eye(n)
        elif form == "tridiagonal":
            a = np.triu(np.tril(a, 1), -1) + 4 * np.eye(n)
        a = a[np.linalg.cond(a) < 1000].astype(dtype).astype(a.dtype)
        b = (a @ normal(len(a), n, 1)).astype(dtype).astype(a.dtype)
        rows, columns = (2.0 ** rng.integers(-55, 56, shape) for shape in [(len(a), n, 1), (len(a), 1, n)])
        x, status = backend.call(mgsolve.solve_ex, (a * rows * columns).astype(dtype), (b * rows)[..., 0].astype(dtype))
        assert not status.any()
        errors.append(error(x, np.linalg.solve(a, b)[..., 0] / columns[:, 0]))
    assert (np.hstack(errors) <= (2.0**-7 if is_single(dtype) else 2.0**-20)).mean() > 0.999


@pytest.mark.parametrize("dtype", DTYPES)
def test_zeros_in_x_stay_small_beside_a_huge_column(backend: Backend, dtype: str) -> None:
    rng, reach = np.random.default_rng(5), 55 if is_single(dtype) else 250
    for n in (2, 3, 5, 8, 20):
        a = draw(lambda: rng.standard_normal((200, n, n)), dtype)  # noqa: B023
        a = (a[np.linalg.cond(a) < 1000] * 2.0 ** rng.integers(-reach, reach + 1, n)).astype(dtype)
        x, status = backend.call(mgsolve.solve_ex, a, a)
        assert not status.any()
        assert abs(x - np.eye(n)).max() <= (2.0**-7 if is_single(dtype) else 2.0**-20)


@pytest.mark.parametrize("dtype", DTYPES)
def test_factors_whose_solves_may_be_wrong_say_so(backend: Backend, dtype: str) -> None:
    rng, bound = np.random.default_rng(7), 2.0**-7 if is_single(dtype) else 2.0**-20
    for n in (3, 8, 24, 64, 150):
        dense = draw(lambda: rng.standard_normal((40, n, n)), dtype)  # noqa: B023
        reach = np.arange(40)[:, None, None]
        a = np.concatenate([dense, np.tril(dense), dense * 2.0 ** (reach * rng.uniform(-1, 1, n))]).astype(dtype)
        right, solved = backend.call(mgsolve.solve_ex, a, a.sum(2))
        x, status = backend.call(backend.call(mgsolve.lu_factor, a).solve_ex, a.sum(2))
        assert (error(x, right)[(status == 0) & (solved == 0)] <= bound).all(), n
        assert (status[:40] == 0).mean() > 0.7, n


def test_a_singular_block_is_found_wherever_it_stands(backend: Backend) -> None:
    rng = np.random.default_rng(6)
    a = np.zeros((100_000, 4, 4), "float32")
    a[:, :3, :3] = rng.integers(-9, 10, (len(a), 3, 2)) @ rng.integers(-9, 10, (len(a), 2, 3))
    a[0, :3, :3] = [[43, 47, 14], [-21, 31, 8], [-13, 23, 6]]
    a[:, 3, 3] = 1
    for status in backend.statuses(a):
        assert (status > 0).all()


@pytest.mark.parametrize(("dtype", "bound"), [("float32", 1e-3), ("float64", 1e-7)])
def test_pivot_growth_spoils_nothing(backend: Backend, dtype: str, bound: float) -> None:
    rng = np.random.default_rng(4)
    for n in [*range(2, 66), 80, 100, 127, 128, 129, 160, 200]:
        a = np.eye(n) - 0.99 * np.tri(n, k=-1)
        a[:, -1] = 1
        a, b = a.astype(dtype), rng.standard_normal(n).astype(dtype)
        right = eliminate(a, b, decimal.Decimal)[0]
        assert error(backend.call(mgsolve.solve, a, b), right) <= bound, n
        lu = backend.call(mgsolve.lu_factor, a)
        x, status = backend.call(lu.solve_ex, b)
        if int(lu.status) == -2:
            assert status in (-2, -1), n  # such factors may overflow
        else:
            assert status == 0 and error(x, right) <= bound, n


def test_hilberts_matrix_is_solved_as_stored_with_a_warning(backend: Backend) -> None:
    a, b = 1 / (1 + np.add.outer(np.arange(14), np.arange(14))), np.ones(14)
    right, det = eliminate(a, b)
    assert backend.statuses(a) == (-3, -3, -3)
    with pytest.warns(mgsolve.NearlySingularWarning) as caught:
        x = backend.call(mgsolve.solve, np.stack([a, a]), b)
        inverse = backend.call(mgsolve.inv, a)
        backend.call(backend.call(mgsolve.lu_factor, a).solve, b)
    assert len(caught) == 3
    assert error(x, right).max() < 1e-10
    assert error(inverse[:, 0], eliminate(a, np.eye(14)[0])[0]) < 1e-10
    assert_allclose(backend.call(mgsolve.slogdet, a), (1 if det > 0 else -1, math.log(abs(det))), rtol=1e-12)


def load(name: str) -> tuple[Any, Any]:
    folder = Path(os.environ.get("MGSOLVE_TEST_DATA", "/nonexistent"), "matrices")
    if not folder.is_dir():
        pytest.skip("MGSOLVE_TEST_DATA names no folder with matrices")
    return np.load(folder / f"{name}_A.npy"), np.load(folder / f"{name}_b.npy")


@pytest.mark.parametrize("mechanism", ["lidryer", "drm19", "gri12", "gri30", "isooctane"])
def test_chemistry_matrices_are_solved(backend: Backend, mechanism: str) -> None:
    a, b = load(f"pele_{mechanism}")
    assert error(backend.call(mgsolve.solve, a, b), np.linalg.solve(a, b[..., None])[..., 0]).max() < 2e-14


def test_the_singular_blocks_of_a_reactor_model_are_all_found(backend: Backend) -> None:
    a, b = load("nnc1374_blocks")
    singular = np.array([eliminate(*system)[1] == 0 for system in zip(a, b, strict=True)])
    assert singular.sum() == 102
    status = backend.call(mgsolve.solve_ex, a, b)[1]
    assert (status[singular] > 0).all() and not status[~singular].any()


def test_a_right_x_may_underflow(backend: Backend) -> None:
    a, b = np.array([[3, 1], [1, 7]], "float32"), np.array([1e-40, 1e-41], "float32")
    for verify in (None, "all"):
        assert_allclose(backend.call(mgsolve.solve, a, b, verify=verify), eliminate(a, b)[0], rtol=0, atol=2.0**-148)
        assert backend.call(mgsolve.solve, [[1e200]], [1e-200], verify=verify) == 0


@pytest.mark.parametrize(
    ("a", "logabsdet"),
    [
        (np.array([[1e-25, 0], [1, 1e-25]], "float32"), -115.13),
        (np.array([[1e-38, 1e-38], [-1e-38, 1e-38]], "float32"), -174.30),
        (np.array([[2e38, 2e38], [-2e38, 2e38]], "float32"), 177.08),
    ],
)
def test_slogdet_neither_underflows_nor_overflows(backend: Backend, a: Any, logabsdet: float) -> None:
    exact = math.log(eliminate(a, np.ones(2))[1])
    assert round(exact, 2) == logabsdet
    assert_allclose(backend.call(mgsolve.slogdet, a), (1, exact), rtol=1e-6)


def test_subnormal_matrices_are_solved(backend: Backend) -> None:
    a = np.array([[2, 1], [1, 3]]) * 2.0**-1040
    assert_allclose(backend.call(mgsolve.solve, a, a @ [1, 2]), [1, 2], rtol=1e-15)


def test_nan_is_seen_behind_a_zero_pivot(backend: Backend) -> None:
    a = np.array([[0, 1], [0, np.nan]])
    assert np.isnan(backend.call(mgsolve.slogdet, a)).all()
    assert backend.statuses(a) == (-1, -1, -1)


def test_refinement_helps_an_ill_conditioned_system(backend: Backend) -> None:
    a = (2520 // (1 + np.add.outer(np.arange(5), np.arange(5)))).astype("float32")
    assert_allclose(backend.call(mgsolve.solve, a, a.sum(1), refine=3), np.ones(5), rtol=1e-6)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_number_divided_by_itself_is_one(backend: Backend, dtype: str) -> None:
    b = np.arange(1, 1000, dtype=dtype)[:, None]
    assert_array_equal(backend.call(mgsolve.solve, b[..., None], b), np.ones_like(b))
