"""Results, shapes, types and strides, on every kind of array."""

import contextlib
import ctypes
import dataclasses
import pickle
import platform
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pytest
from conftest import Kind
from numpy.testing import assert_allclose, assert_array_equal

import mgsolve

DTYPES = ["float32", "float64", "complex64", "complex128"]


def random(*shape: int, dtype: str = "float64") -> Any:
    parts = np.random.default_rng(shape).standard_normal((2, *shape))
    return np.asarray(parts[0] + 1j * parts[1] if "complex" in dtype else parts[0]).astype(dtype)


def matrices(*shape: int, dtype: str = "float64") -> Any:
    """Well conditioned, and in need of pivoting."""
    return random(*shape, dtype=dtype) + 12 * np.eye(shape[-1], dtype=dtype)[::-1]


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_operation_agrees_with_numpy(kind: Kind, dtype: str) -> None:
    a, b = matrices(7, 5, 5, dtype=dtype), random(7, 5, 2, dtype=dtype)
    given_a, given_b = kind.to(a), kind.to(b)
    lu = mgsolve.lu_factor(given_a)
    sign, logabsdet = mgsolve.slogdet(given_a)
    for found, expected in [
        (mgsolve.solve(given_a, given_b), np.linalg.solve(a, b)),
        (mgsolve.inv(given_a), np.linalg.inv(a)),
        (lu.solve(given_b), np.linalg.solve(a, b)),
        (lu.solve(given_b, trans="T"), np.linalg.solve(a.swapaxes(1, 2), b)),
        (lu.solve(given_b, trans="C"), np.linalg.solve(a.swapaxes(1, 2).conj(), b)),
        (sign, np.linalg.slogdet(a)[0]),
        (logabsdet, np.linalg.slogdet(a)[1]),
    ]:
        assert type(found) is type(given_a)
        assert (kind.back(found).dtype, tuple(found.shape)) == (expected.dtype, expected.shape)
        assert_allclose(kind.back(found), expected, rtol=50 * np.finfo(dtype).eps, atol=50 * np.finfo(dtype).eps)
    assert_array_equal(kind.back(lu.solve(given_b)), mgsolve.solve(a, b, backend="cpu"))
    assert_array_equal(kind.back(given_a), a)
    assert_array_equal(kind.back(given_b), b)


@pytest.mark.parametrize(
    ("a_shape", "b_shape", "vectors"),
    [
        ((3, 3), (3,), True),
        ((3, 3), (3, 3), False),
        ((3, 3, 3), (3, 3), True),
        ((4, 2, 3, 3), (3,), True),
        ((4, 2, 3, 3), (4, 2, 3), True),
        ((4, 1, 3, 3), (1, 5, 3), True),
        ((4, 1, 3, 3), (1, 3, 3), True),
        ((1, 3, 3), (3, 3), True),
        ((4, 1, 3, 3), (1, 5, 3, 2), False),
        ((4, 2, 3, 3), (3, 2), False),
        ((4, 3, 3), (1, 3, 2), False),
        ((3, 3), (2, 4, 3, 1), False),
        ((5, 1, 1), (5, 1), True),
        ((0, 3, 3), (0, 3), True),
        ((2, 3, 3), (2, 3, 0), False),
    ],
)
def test_shapes_broadcast(kind: Kind, a_shape: tuple[int, ...], b_shape: tuple[int, ...], vectors: bool) -> None:
    a, b = matrices(*a_shape), random(*b_shape)
    expected = np.linalg.inv(a) @ (b[..., None] if vectors else b)
    x, status = mgsolve.solve_ex(kind.to(a), kind.to(b))
    assert tuple(status.shape) == expected.shape[:-2]
    assert kind.back(status).dtype == np.int32 and not kind.back(status).any()
    expected = expected[..., 0] if vectors else expected
    assert tuple(x.shape) == expected.shape
    assert_allclose(kind.back(x), expected, atol=1e-14)
    assert_array_equal(kind.back(mgsolve.lu_factor(kind.to(a)).solve(kind.to(b))), kind.back(x))


def test_b_means_the_same_for_every_chunk(kind: Kind) -> None:
    a, eye = matrices(103, 3, 3), kind.to(np.eye(3))
    chunks = [kind.to(a[start : start + 50]) for start in (0, 50, 100)]
    assert_array_equal(np.concatenate([kind.back(mgsolve.solve(chunk, eye[None])) for chunk in chunks]), mgsolve.inv(a))
    for bare in (eye, eye[:, :2]):
        for solve in (partial(mgsolve.solve, chunks[0]), mgsolve.lu_factor(chunks[0]).solve):
            with pytest.raises(ValueError, match=r"pass b\[None\]"):
                solve(bare)


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("lead", [(), (2,), (0,), (2, 3)])
def test_matrices_may_be_empty(kind: Kind, lead: tuple[int, ...], dtype: str) -> None:
    a, vectors, columns = (kind.to(np.empty(lead + own, dtype)) for own in [(0, 0), (0,), (0, 4)])
    lu = mgsolve.lu_factor(a)
    for (x, status), like in [
        (mgsolve.solve_ex(a, vectors), vectors),
        (mgsolve.solve_ex(a, columns), columns),
        (mgsolve.inv_ex(a), a),
        ((lu.lu, lu.status), a),
        (lu.solve_ex(columns), columns),
    ]:
        assert (x.shape, x.dtype) == (like.shape, like.dtype)
        assert kind.back(status).tolist() == np.zeros(lead).tolist()
    sign, logabsdet = map(kind.back, mgsolve.slogdet(a))
    assert (sign.tolist(), logabsdet.tolist()) == (np.ones(lead).tolist(), np.zeros(lead).tolist())


VIEWS = {
    "transposed": lambda v: v[:, :, :3, :3].swapaxes(2, 3),
    "padded": lambda v: v[1:, :, 1:4, 2:5],
    "every other entry": lambda v: v[::2, ::2, ::2, ::2],
    "leading axes swapped": lambda v: v.swapaxes(0, 1)[:, :, :3, :3],
    "batch fastest": lambda v: v.swapaxes(0, 3).swapaxes(1, 2)[:, :, :3, :3],
}


@pytest.mark.parametrize("view", VIEWS)
def test_strides_change_no_bit(kind: Kind, view: str) -> None:
    cut = VIEWS[view]
    a, b = random(6, 6, 6, 6), random(6, 6, 6, 6)[::-1].copy()
    expected = mgsolve.solve(cut(a).copy(), cut(b).copy())
    given_a, given_b, room = kind.to(a), kind.to(b), kind.to(np.zeros_like(a))
    assert_array_equal(kind.back(mgsolve.solve(cut(given_a), cut(given_b))), expected)
    assert_array_equal(kind.back(mgsolve.lu_factor(cut(given_a)).solve(cut(given_b))), expected)
    assert_array_equal(kind.back(mgsolve.slogdet(cut(given_a))[1]), mgsolve.slogdet(cut(a).copy())[1])

    out = cut(room)
    assert mgsolve.solve(cut(given_a), cut(given_b), out=out) is out
    assert_array_equal(kind.back(out), expected)
    assert np.count_nonzero(kind.back(room)) == expected.size


def test_out_may_overlap_the_input(kind: Kind) -> None:
    a, b = matrices(900, 3, 3), random(901, 3)
    given = kind.to(b)
    mgsolve.solve(kind.to(a), given[:-1], out=given[1:])
    assert_array_equal(kind.back(given)[1:], mgsolve.solve(a, b[:-1]))
    given = kind.to(b[1:])
    mgsolve.solve(kind.to(a), given, out=given)
    assert_array_equal(kind.back(given), mgsolve.solve(a, b[1:]))
    given = kind.to(a)
    mgsolve.inv(given, out=given.swapaxes(1, 2))
    assert_array_equal(kind.back(given).swapaxes(1, 2), mgsolve.inv(a))
    given = kind.to(a)
    assert mgsolve.lu_factor(given, out=given).lu is given
    assert_array_equal(kind.back(given), mgsolve.lu_factor(a).lu)


@pytest.mark.parametrize("a_type", ["int8", "float32", "complex64"])
@pytest.mark.parametrize("b_type", ["bool", "int64", "float32", "float64"])
def test_types_promote_as_in_numpy(kind: Kind, a_type: str, b_type: str) -> None:
    a, b = np.array([[1, 2], [4, 4]], a_type), np.array([1, 0], b_type)
    x = kind.back(mgsolve.solve(kind.to(a), kind.to(b)))
    assert x.dtype == np.linalg.solve(a, b).dtype
    assert_array_equal(x, [-1, 1])


@contextlib.contextmanager
def flushing_to_zero() -> Iterator[None]:
    offset, bits = {"x86_64": (7, 0x8040), "aarch64": (0, 1 << 24)}[platform.machine()]  # MXCSR and FPCR in a fenv_t
    libm, before, modes = ctypes.CDLL("libm.so.6"), (ctypes.c_uint32 * 8)(), (ctypes.c_uint32 * 8)()
    libm.fegetenv(before)
    libm.fegetenv(modes)
    modes[offset] |= bits
    libm.fesetenv(modes)
    try:
        yield
    finally:
        libm.fesetenv(before)


@pytest.mark.parametrize(
    ("a_type", "b_type"), [("float64", "float32"), ("float32", "complex64"), ("complex128", "complex64")]
)
def test_conversions_do_not_flush_to_zero(kind: Kind, a_type: str, b_type: str) -> None:
    b = np.full((1, 100_000), 2.0**-140 * (1 + 1j if b_type == "complex64" else 1), b_type)
    a, given, listed = kind.to(np.ones((1, 1), a_type)), kind.to(b), [b[0, 0], np.float64(1)]
    with flushing_to_zero():
        found = mgsolve.solve(a, given), mgsolve.lu_factor(a).solve(given)
        from_list = mgsolve.solve(np.eye(2), listed)
        still_flushing = not b.astype("complex128").any()
    assert still_flushing
    for x in found:
        assert_array_equal(kind.back(x), b)
    assert from_list.tolist() == [b[0, 0], 1]


def test_flagged_systems_leave_the_others_alone(kind: Kind) -> None:
    a, b = matrices(2, 3, 4, 4), random(2, 3, 4)
    good = mgsolve.solve(a, b)
    a[0, 2], a[1, 1, 0, 0] = np.diag([1, 1, 1, 0]), np.nan
    status = np.array([[0, 0, 4], [0, -1, 0]])
    with pytest.raises(np.linalg.LinAlgError, match=r"2 of 6 .* \[0, 2\], is singular: pivot 4") as caught:
        mgsolve.solve(kind.to(a), kind.to(b))
    error = pickle.loads(pickle.dumps(caught.value))
    assert_array_equal(kind.back(error.status), status)
    assert_array_equal(kind.back(error.x), np.where(status[..., None], np.nan, good))

    lu = mgsolve.lu_factor(kind.to(a))
    for found in (lu.status, lu.solve_ex(kind.to(b))[1], mgsolve.inv_ex(kind.to(a))[1]):
        assert_array_equal(kind.back(found), status)
    for call in (lambda: lu.solve(kind.to(b)), lambda: mgsolve.inv(kind.to(a[0, 2]))):
        with pytest.raises(mgsolve.FlaggedError):
            call()
    sign, logabsdet = map(kind.back, mgsolve.slogdet(kind.to(a)))
    assert (sign[0, 2], logabsdet[0, 2]) == (0, -np.inf)
    assert np.isnan(logabsdet[1, 1])


def factors_with(kind: Kind, a: Any, status: Any) -> mgsolve.LU:
    return dataclasses.replace(mgsolve.lu_factor(kind.to(a)), status=kind.to(np.array(status, "int32")))


@pytest.mark.parametrize("trans", ["N", "T", "C"])
def test_factors_pass_their_status_on_unless_the_solve_fails(kind: Kind, trans: Any) -> None:
    a, b = matrices(4, 1, 3, 3), random(1, 2, 3)
    a[3, 0], b[0, 1, 0] = np.diag([1, 0, 1]), np.nan
    lu = factors_with(kind, a, [[0], [-2], [-3], [-2]])
    x, status = map(kind.back, lu.solve_ex(kind.to(b), trans=trans))
    assert status.dtype == np.int32
    assert status[:, 0].tolist() == [0, -2, -3, 2] and status[:3, 1].tolist() == [-1, -1, -1]
    assert_array_equal(x, mgsolve.lu_factor(a).solve_ex(b, trans=trans)[0])
    assert kind.back(lu.status).tolist() == [[0], [-2], [-3], [-2]]


def test_nearly_singular_systems_warn_once_and_are_no_failure(kind: Kind) -> None:
    a, b = matrices(3, 4, 4), random(3, 4)
    with pytest.warns(mgsolve.NearlySingularWarning, match=r"2 of 3 systems are nearly singular.* \[1\]") as caught:
        x = factors_with(kind, a, [0, -3, -3]).solve(kind.to(b))
    assert [warning.filename for warning in caught] == [__file__]
    assert_array_equal(kind.back(x), mgsolve.solve(a, b))
    with pytest.warns(mgsolve.NearlySingularWarning, match="3 of 3"):
        factors_with(kind, a[0], -3).solve(kind.to(b[..., None]))
    with pytest.raises(mgsolve.FlaggedError, match=r"1 of 3 .* \[2\], .* spoiled") as error:
        factors_with(kind, a, [0, -3, -2]).solve(kind.to(b))
    assert_array_equal(kind.back(error.value.x), kind.back(x))


def test_factors_from_elsewhere_need_no_status(kind: Kind) -> None:
    lu, b = mgsolve.lu_factor(kind.to(matrices(3, 4, 4))), kind.to(random(3, 4))
    for status in (0, None):
        assert_array_equal(kind.back(mgsolve.LU(lu.lu, lu.pivots, status).solve(b)), kind.back(lu.solve(b)))
    with pytest.raises(ValueError, match="status must be"):
        mgsolve.LU(lu.lu, lu.pivots, lu.status[:2]).solve(b)


@pytest.mark.parametrize("verify", ["all", "sample"])
def test_factors_made_with_verify_solve(kind: Kind, verify: Any) -> None:
    a, b = matrices(3, 4, 4), random(3, 4)
    assert_array_equal(kind.back(mgsolve.lu_factor(kind.to(a), verify=verify).solve(kind.to(b))), mgsolve.solve(a, b))


def test_a_tolerance_asks_for_the_check_on_the_host() -> None:
    a, b = np.array([[3.0, 1], [1, 7]]) / 11, np.array([0.1, 0.7])
    assert [int(mgsolve.solve_ex(a, b, tolerance=tolerance)[1]) for tolerance in (1e-9, None, 16)] == [-2, 0, 0]


def test_the_residual_is_checked_on_request(kind: Kind) -> None:
    given = kind.to(matrices(16, 16)), kind.to(random(16))
    assert int(mgsolve.solve_ex(*given, verify="all", tolerance=1e-9)[1]) == -2
    assert int(mgsolve.solve_ex(*given, verify="none", tolerance=1e-9)[1]) == 0


def test_bad_arguments_are_named(kind: Kind) -> None:
    a, b = kind.to(matrices(4, 3, 3)), kind.to(random(4, 3))
    for error, words, call in [
        (np.linalg.LinAlgError, "a must have", lambda: mgsolve.solve(a[:, :2], b)),
        (np.linalg.LinAlgError, "a must have", lambda: mgsolve.inv(b[0])),
        (ValueError, "b has the shape", lambda: mgsolve.solve(a, b[:2])),
        (ValueError, "b has the shape", lambda: mgsolve.solve(a, b[:, :2])),
        (ValueError, "b has the shape", lambda: mgsolve.solve(a, b[0, 0, ...])),
        (ValueError, "threads", lambda: mgsolve.inv(a[:, :0, :0], threads=-1)),
        (ValueError, "out must have", lambda: mgsolve.solve(a, b, out=b[1:])),
        (ValueError, "out must be", lambda: mgsolve.solve(a, b, out=kind.module.broadcast_to(b[0], (4, 3)))),
        (TypeError, "out must be float64", lambda: mgsolve.solve(a, b, out=kind.to(random(4, 3, dtype="float32")))),
        (TypeError, "float16", lambda: mgsolve.inv(kind.to(np.eye(2, dtype="float16")))),
        (ValueError, "nearest is 'threads'", lambda: mgsolve.solve(a, b, thread=1)),
        (ValueError, "backend", lambda: mgsolve.solve(a, b, backend="fpga")),
        (ValueError, "NUL", lambda: mgsolve.solve(a, b, backend="cpu\0")),
        (ValueError, "verify", lambda: mgsolve.lu_factor(a).solve(b, verify="all")),
        (ValueError, "trans", lambda: mgsolve.lu_factor(a).solve(b, trans="X")),
    ]:
        with pytest.raises(error, match=words):
            call()
