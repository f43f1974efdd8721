"""Cholesky's factors, least squares, rcond, det, shifted systems and mixed sizes, on every kind of array."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from test_arrays import DTYPES, matrices, random

import mgsolve

NAN = np.nan


def adjoint(a):
    return a.conj().swapaxes(-1, -2)


def check(kind, found, expected):
    """Of the caller's kind, and as NumPy has it."""
    assert isinstance(found, type(kind.to(np.ones(1))))
    assert (kind.back(found).dtype, tuple(found.shape)) == (expected.dtype, expected.shape)
    assert_allclose(kind.back(found), expected, atol=100 * np.finfo(expected.dtype).eps * abs(expected).max(), rtol=0)


@pytest.mark.parametrize("lower", [True, False])
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_cholesky_agrees_with_numpy_and_reads_one_half(any_kind, dtype, lower):
    kind, half, b = any_kind, matrices(2, 3, 5, 5, dtype=dtype), random(2, 3, 5, 2, dtype=dtype)
    a = half @ adjoint(half)
    given = kind.to(np.where(np.tri(5) if lower else np.tri(5).T, a, NAN).astype(dtype))
    expected = np.linalg.cholesky(a) if lower else adjoint(np.linalg.cholesky(a))
    stored = mgsolve.cho_factor(given, lower=lower)
    check(kind, mgsolve.cholesky(given, upper=not lower), expected)
    check(kind, stored.solve(kind.to(b)), np.linalg.solve(a, b))
    check(kind, stored.logdet(), np.linalg.slogdet(a)[1])
    check(kind, mgsolve.slogdet(given, assume_a="pos", lower=lower).logabsdet, np.linalg.slogdet(a)[1])
    check(kind, mgsolve.Cholesky(kind.to(expected), lower).solve(kind.to(b)), np.linalg.solve(a, b))
    factor, is_lower = stored
    assert is_lower is lower and not kind.back(stored.status).any()
    assert_array_equal(kind.back(factor), mgsolve.cholesky_ex(kind.back(given), upper=not lower)[0])


def test_a_stored_solve_that_underflows_says_so(any_kind):
    a, b = np.float32([[2, 1], [2**-50, 2**-49]]), any_kind.to(np.float32([2**-100, 0]))
    factors = mgsolve.lu_factor(any_kind.to(a))
    assert int(factors.status) == 0
    with pytest.warns(mgsolve.NearlySingularWarning, match="underflow"):
        factors.solve(b)
    assert int(mgsolve.LU(factors.lu, factors.pivots, -2).solve_ex(b)[1]) == -2
    assert_allclose(any_kind.back(mgsolve.solve(any_kind.to(a), b)) * 2.0**100, [2 / 3, -1 / 3], rtol=1e-6)


def test_each_stored_solve_has_its_own_failure_or_else_its_factors_status(any_kind):
    factors = mgsolve.lu_factor(any_kind.to(np.float32([[[2, 1], [2**-50, 2**-49]]] * 3)))
    stored = mgsolve.LU(factors.lu, factors.pivots, any_kind.to(np.int32([0, -2, -3])))
    b = any_kind.to(np.float32([[1, 0], [2**-100, 0], [NAN, 0]]).reshape(3, 1, 2, 1))
    assert any_kind.back(stored.solve_ex(b)[1]).tolist() == [[0, -2, -3], [-3, -2, -3], [-1, -1, -1]]


@pytest.mark.parametrize("count", [0, 1, 255, 257, 2**16 + 3])
@pytest.mark.parametrize("held_as", ["int32", "int64", ">i4", "every other"])
def test_a_long_batch_inherits_each_status_at_its_own_place(count, held_as):
    factors = mgsolve.lu_factor(np.tile(np.float32([[2, 1], [2**-50, 2**-49]]), (count, 1, 1)))
    b, of_factors, expected = np.tile(np.float32([1, 0]), (count, 1)), np.zeros(count, int), np.zeros(count, int)
    b[::3], expected[::3] = [2**-100, 0], -3
    of_factors[::1000] = expected[::1000] = 2
    of_factors[-1:] = expected[-1:] = -2
    b[1::7], expected[1::7] = NAN, -1
    held = np.repeat(np.int32(of_factors), 2)[::2] if held_as == "every other" else of_factors.astype(held_as)
    assert_array_equal(mgsolve.LU(factors.lu, factors.pivots, held).solve_ex(b[..., None])[1], expected)
    assert_array_equal(held, of_factors)


def test_cholesky_names_the_first_bad_minor(any_kind):
    kind = any_kind
    a = kind.to(
        np.array([[[4, 2], [2, 10]], [[1, 2], [2, 1]], [[4, 2], [2, 1]], [[-1, 0], [0, 1]], [[4, 2], [2, NAN]]])
    )
    stored, b = mgsolve.cho_factor(a), kind.to(np.ones(2))
    for status in (stored.status, mgsolve.cholesky_ex(a)[1], stored.solve_ex(b)[1]):
        assert kind.back(status).tolist() == [0, 2, 2, 1, -1]
    for logdet in (stored.logdet(), mgsolve.slogdet(a, assume_a="pos")[1]):
        assert_allclose(kind.back(logdet), [np.log(36), NAN, NAN, NAN, NAN])
    for call in (partial(mgsolve.cholesky, a), partial(stored.solve, b), partial(mgsolve.solve, a, b, assume_a="pos")):
        with pytest.raises(mgsolve.FlaggedError, match=r"4 of 5 .* \[1\], is not positive definite.* order 2"):
            call()


@pytest.mark.parametrize("dtype", DTYPES)
def test_least_squares_agrees_with_numpy(any_kind, dtype):
    kind, a, b = any_kind, random(3, 9, 4, dtype=dtype), random(3, 9, 2, dtype=dtype)
    given, damp = kind.to(a), np.array([0, 0.5, 3])
    check(kind, mgsolve.lstsq(given, kind.to(b)), np.linalg.pinv(a) @ b)
    check(kind, mgsolve.lstsq(given, kind.to(b[0, :, 0])), np.linalg.pinv(a) @ b[0, :, 0])
    for value, passed in [(0.5, 0.5), (damp[:, None, None], kind.to(damp))]:
        expected = np.linalg.solve(adjoint(a) @ a + np.square(value) * np.eye(4), adjoint(a) @ b).astype(dtype)
        x, status = mgsolve.lstsq_ex(given, kind.to(b), damp=passed)
        check(kind, x, expected)
        assert kind.back(status).tolist() == [0, 0, 0]


def test_least_squares_of_low_rank_needs_damp(any_kind):
    kind = any_kind
    a, b = kind.to(np.array([[1.0, 2], [2, 4], [3, 6]])), kind.to(np.array([1.0, 2, 4]))
    with pytest.raises(mgsolve.FlaggedError, match="column 2 depends .* larger damp"):
        mgsolve.lstsq(a, b)
    assert_allclose(kind.back(mgsolve.lstsq(a, b, damp=1)), [17 / 71, 34 / 71])
    with pytest.raises(ValueError, match="damp"):
        mgsolve.lstsq(a.T, b[:2])
    assert_allclose(kind.back(mgsolve.lstsq(a.T, b[:2], damp=1.0)), [5 / 71, 10 / 71, 15 / 71])
    assert kind.back(mgsolve.lstsq(a[:0], b[:0], damp=1.0)).tolist() == [0, 0]
    assert tuple(mgsolve.lstsq(a[:, :0], b).shape) == (0,)


@pytest.mark.parametrize("dtype", DTYPES)
def test_det_and_rcond_agree_with_numpy(any_kind, dtype):
    kind, a = any_kind, matrices(2, 3, 4, 4, dtype=dtype)
    check(kind, mgsolve.det(kind.to(a)), np.linalg.det(a))
    found, exact = kind.back(mgsolve.rcond(kind.to(a))), 1 / np.linalg.cond(a, 1).real
    assert found.dtype == np.finfo(dtype).dtype
    assert_allclose(found, exact, rtol=0.1 if "complex" in dtype else 1e-5)  # complex magnitudes are estimated


def test_det_and_rcond_of_unusual_matrices(any_kind):
    kind, a = any_kind, np.array([[[0, 0], [0, 0]], [[1, 1], [1, 1]], [[1, NAN], [0, 1]], [[0, 2], [4, 0]]])
    assert_array_equal(kind.back(mgsolve.rcond(kind.to(a))), [0, 0, NAN, 0.5])
    assert_array_equal(kind.back(mgsolve.det(kind.to(a))), [0, 0, NAN, -8])
    assert float(mgsolve.rcond(kind.to(np.array([[np.finfo(float).max]])))) == 1
    for function in (mgsolve.det, mgsolve.rcond):
        assert kind.back(function(kind.to(np.empty((2, 0, 0))))).tolist() == [1, 1]
        assert type(function([[2]])) is np.float64


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_gamma_shifts_the_matrix(any_kind, dtype):
    kind, a, b = any_kind, matrices(2, 3, 4, 4, dtype=dtype), random(2, 3, 4, 1, dtype=dtype)
    each = 1 + random(2, 3, dtype=dtype) / 8
    for gamma in (0.5, 2, np.float64(0.5), 0.5 + 1j, each, each[0], each[:, :1]):
        is_array = isinstance(gamma, np.ndarray)
        shifted = np.eye(4, dtype=dtype) - (gamma[..., None, None] if is_array else np.array(gamma).item()) * a
        passed = kind.to(gamma) if is_array else gamma
        check(kind, mgsolve.solve(kind.to(a), kind.to(b), gamma=passed), np.linalg.solve(shifted, b))
        check(kind, mgsolve.lu_factor(kind.to(a), gamma=passed).solve(kind.to(b)), np.linalg.solve(shifted, b))
    one_matrix = mgsolve.solve(kind.to(a[0, 0]), kind.to(b[0, 0]), gamma=kind.to(each))
    check(kind, one_matrix, np.linalg.solve(np.eye(4, dtype=dtype) - each[..., None, None] * a[0, 0], b[:1, :1]))


def test_mixed_sizes_by_hand(any_kind):
    kind, sizes = any_kind, [1, 0, 2, 2]
    a, b = kind.to(np.array([4.0, 0, 2, 3, 1, 1, 2, 2, 4])), kind.to(np.array([2.0, 4, 5, 1, 1]))
    for x, status in (mgsolve.solve_ex(a, b, sizes=sizes), mgsolve.lu_factor(a, sizes=sizes).solve_ex(b)):
        assert_array_equal(kind.back(x), [0.5, 1, 2, NAN, NAN])
        assert kind.back(status).tolist() == [0, 0, 0, 2]
    with pytest.raises(mgsolve.FlaggedError, match=r"\[3\], is singular"):
        mgsolve.inv(a, sizes=kind.to(np.array(sizes)))
    for empty in ([], [0, 0]):
        x, status = mgsolve.solve_ex(a[:0], b[:0], sizes=empty)
        assert (tuple(x.shape), kind.back(status).tolist()) == ((0,), empty)


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_mixed_sizes_have_the_bits_of_separate_calls(any_kind, dtype):
    def flat(arrays):
        return np.concatenate([array.ravel() for array in arrays])

    kind, sizes = any_kind, [3, 1, 7, 3, 12, 2]
    a, b = [matrices(n, n, dtype=dtype) * (k + 1) for k, n in enumerate(sizes)], [random(n, 2) for n in sizes]
    given_a, given_b = kind.to(flat(a).repeat(2))[::2], kind.to(flat(b))
    lu, separate = mgsolve.lu_factor(given_a, sizes=sizes), [mgsolve.lu_factor(each) for each in a]
    for found, expected in [
        (mgsolve.solve(given_a, given_b, sizes=sizes), map(mgsolve.solve, a, b)),
        (mgsolve.inv(given_a, sizes=np.array(sizes, "uint8")), map(mgsolve.inv, a)),
        (lu.pivots, [each.pivots for each in separate]),
        (lu.solve(given_b, trans="C"), [each.solve(rhs, trans="C") for each, rhs in zip(separate, b, strict=True)]),
    ]:
        assert_array_equal(kind.back(found), flat(expected))


def test_out_may_be_an_input_of_mixed_sizes(kind):
    a = kind.to(np.array([2.0, 0, 4, 8, 0]))
    assert mgsolve.inv(a, sizes=[1, 2], out=a) is a
    assert kind.back(a).tolist() == [0.5, 0, 0.125, 0.25, 0]


def test_a_long_call_of_mixed_sizes_is_cut_without_changing_a_bit():
    sizes, pair = [200, 3] * 400, [matrices(200, 200), matrices(3, 3)]
    a, b = np.tile(np.concatenate([each.ravel() for each in pair]), 400), random(400, 203)
    expected = np.hstack([mgsolve.solve(pair[0][None], b[:, :200]), mgsolve.solve(pair[1][None], b[:, 200:])])
    assert_array_equal(mgsolve.solve(a, b.ravel(), sizes=sizes, threads=1), expected.ravel())


def test_bad_arguments_name_the_cure(any_kind):
    kind = any_kind
    a, b, flat = kind.to(matrices(4, 3, 3)), kind.to(random(4, 3)), kind.to(np.ones(5))
    for error, words, call in [
        (ValueError, "one for each system", lambda: mgsolve.solve(a, b, gamma=flat)),
        (ValueError, "one for each system", lambda: mgsolve.lstsq(a, b, damp=flat)),
        (ValueError, "one for each system", lambda: mgsolve.solve(a, b, gamma=a[:, :1, :1])),
        (TypeError, "b must be an array", lambda: mgsolve.solve(a, None)),
        (TypeError, "damp must be real", lambda: mgsolve.lstsq(a, b, damp=1j)),
        (np.linalg.LinAlgError, "lstsq takes other shapes", lambda: mgsolve.solve(a[..., :2], b)),
        (ValueError, r"vectors \(..., 3\)", lambda: mgsolve.lstsq(a[..., :2], b[:, :2])),
        (ValueError, "for LU", lambda: mgsolve.solve(a, b, gamma=1, assume_a="pos")),
        (ValueError, "form I - gamma a", lambda: mgsolve.lu_factor(flat, gamma=1, sizes=[1, 2])),
        (ValueError, r"a must be flat.*\(36,\)", lambda: mgsolve.solve(a, b, sizes=[3] * 4)),
        (ValueError, "b must be flat, with 3 entries", lambda: mgsolve.solve(flat, flat, sizes=[1, 2])),
        (ValueError, "from 0 to 1024", lambda: mgsolve.inv(flat, sizes=np.array([-1, 2], "int32"))),
        (ValueError, "from 0 to 1024", lambda: mgsolve.inv(flat, sizes=[1, 2**32 + 2])),
        (ValueError, "one integer for each", lambda: mgsolve.inv(flat, sizes=[1.0, 2.0])),
    ]:
        with pytest.raises(error, match=words):
            call()
