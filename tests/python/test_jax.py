"""Derivatives, transforms and traces of JAX."""

import runpy
import subprocess
import sys
from functools import partial
from pathlib import Path

import differentiable
import numpy as np
import pytest
from conftest import make_kind
from differentiable import CASES, case, difference_quotient
from numpy.testing import assert_allclose, assert_array_equal
from test_arrays import matrices, random

import mgsolve


@pytest.fixture(params=["jax-cpu", "jax-cuda"])
def kind(request):
    return make_kind(request.param)


@pytest.fixture
def jax(kind):
    import jax

    with jax.default_device(kind.to(np.ones(1)).device):
        yield jax


def calls_in(jax, function, *inputs):
    return jax.jit(function).lower(*inputs).compile().as_text().count('custom_call_target="mgsolve')


@pytest.mark.parametrize("name", CASES)
def test_results_have_numpys_bits_also_under_vmap(kind, jax, name):
    function, inputs = case(name, "complex64")
    assert_allclose = partial(np.testing.assert_allclose, rtol=1e-6 * ("logdet" in name))  # their last steps are JAX's
    found = function(*map(kind.to, inputs))
    assert isinstance(found, jax.Array) and found.device == kind.to(inputs[0]).device
    assert_allclose(found, function(*inputs))
    *others, last = inputs
    mapped = jax.jit(jax.vmap(partial(function, *map(kind.to, others)), -1))(np.stack([last, 2 * last], -1))
    assert_allclose(mapped, [function(*inputs), function(*others, 2 * last)])


@pytest.mark.parametrize("name", CASES)
def test_derivatives_match_differences_to_second_order(kind, jax, name):
    function, inputs = case(name, "complex128")
    directions = [random(1, *each.shape, dtype=each.dtype.name)[0] for each in inputs]
    weights = random(2, *function(*inputs).shape, dtype="complex128")[0]

    def loss(*inputs):
        return (weights * function(*inputs)).real.sum()

    def along(gradients):
        return sum((gradient * d).real.sum() for gradient, d in zip(gradients, directions, strict=True))

    def forward(*inputs):
        return jax.jvp(loss, inputs, tuple(directions))[1]

    @jax.jit
    def derivatives(*inputs):
        slope, curvature = jax.value_and_grad(forward, range(len(inputs)))(*inputs)
        return np.ones(2) * jax.numpy.stack([slope, along(jax.grad(loss, range(len(inputs)))(*inputs))]), along(
            curvature
        )

    slopes, curvature = derivatives(*inputs)
    assert_allclose(slopes, difference_quotient(loss, inputs, directions), rtol=1e-6)
    assert_allclose(curvature, difference_quotient(lambda *x: derivatives(*x)[0][0], inputs, directions), rtol=1e-5)


def test_known_derivatives(kind, jax):
    a, b = differentiable.KNOWN_A, differentiable.KNOWN_B
    for transform in (jax.grad, jax.jacfwd):
        gradients = transform(lambda a, b: mgsolve.solve(a, b).sum(), (0, 1))(a, b)
        assert tuple(each.tolist() for each in gradients) == differentiable.KNOWN_GRADIENTS
    found = jax.grad(lambda a: mgsolve.det(a).sum())(differentiable.SINGULAR)
    assert_allclose(found, differentiable.COFACTORS, atol=1e-12)
    a, b, expected = differentiable.polynomial_fit()
    assert_allclose(jax.grad(lambda b: mgsolve.lstsq(a, b).sum())(b), expected, atol=0.01)


def test_the_hessian_is_that_of_jaxs_own_solve(kind, jax):
    a, b = matrices(3, 3), random(3)
    found, expected = (jax.jit(jax.hessian(solve))(a, b) for solve in (mgsolve.solve, jax.numpy.linalg.solve))
    assert_allclose(found, expected, atol=1e-15)


def test_nested_maps_become_one_call(kind, jax):
    a, b = matrices(4, 3, 3), random(5, 3)
    mapped = jax.vmap(jax.vmap(mgsolve.solve, (None, 0)), (0, None))
    assert calls_in(jax, mapped, a, b) == 1
    assert "while" not in jax.jit(mapped).lower(a, b).as_text()
    assert_array_equal(mapped(a, b), mgsolve.solve(a[:, None], b[None]))


def test_a_failure_raises_or_in_a_trace_gives_nan(kind, jax):
    a, b = matrices(3, 16, 16), random(3, 16)
    a[1] = 0
    with pytest.raises(mgsolve.FlaggedError, match=r"\[1\], is singular"):
        mgsolve.solve(kind.to(a), b)
    assert np.isnan(jax.jit(mgsolve.solve)(a, b)).all(1).tolist() == [False, True, False]
    strict = {"verify": "all", "tolerance": 1e-9}
    x, status = jax.jit(partial(mgsolve.solve_ex, **strict))(a, b)
    assert status.tolist() == [-2, 1, -2] and np.isfinite(x[0]).all()
    assert np.isnan(jax.jit(partial(mgsolve.solve, **strict))(a, b)).all()


def test_factors_pass_through_transforms(kind, jax):
    a, b = differentiable.definite(4, dtype="complex128"), random(4, 3, dtype="complex128")
    for factor in (partial(mgsolve.lu_factor, threads=1), partial(mgsolve.cho_factor, lower=False)):
        stored = jax.jit(jax.vmap(factor))(a)
        assert_array_equal(jax.jit(jax.vmap(lambda f, b: f.solve(b)))(stored, b), factor(a).solve(b))
    lu = mgsolve.lu_factor(kind.to(a[0]))
    for trans, matrix in [("N", a[0]), ("T", a[0].T), ("C", a[0].conj().T)]:
        found = jax.jacrev(partial(lu.solve, trans=trans), holomorphic=True)(b[0])
        assert_allclose(found, np.linalg.inv(matrix), atol=1e-14)


def test_what_has_no_derivative_refuses(kind, jax):
    a = kind.to(matrices(3, 3))
    pivots = mgsolve.lu_factor(a).pivots
    for function in (lambda a: mgsolve.lu_factor(a).lu, lambda lu: mgsolve.LU(lu, pivots, 0).solve(a), mgsolve.rcond):
        with pytest.raises(NotImplementedError, match="no derivative"):
            jax.jacrev(function)(a)
    with pytest.raises(NotImplementedError, match="a call for each size"):
        jax.jacfwd(partial(mgsolve.inv, sizes=[3]))(a.ravel())
    with pytest.raises(NotImplementedError, match="a call for each size"):
        jax.vmap(partial(mgsolve.inv, sizes=[1, 1, 1]))(a)


def test_mistakes_are_named_while_tracing(kind, jax):
    a = matrices(4, 3, 3)
    for error, words, function in [
        (ValueError, r"pass b\[None\]", lambda a: mgsolve.solve(a, a[0])),
        (ValueError, "nearest is 'threads'", partial(mgsolve.inv, thread=1)),
        (ValueError, "1024", lambda a: mgsolve.inv(jax.numpy.eye(1025))),
        (ValueError, "cannot be written", lambda a: mgsolve.inv(a, out=a)),
        (TypeError, "bfloat16", lambda a: mgsolve.inv(a.astype("bfloat16"))),
    ]:
        with pytest.raises(error, match=words):
            jax.eval_shape(function, a)


def test_empty_and_integer_arrays(kind, jax):
    assert [each.tolist() for each in mgsolve.slogdet(kind.to(np.empty((2, 0, 0))))] == [[1, 1], [0, 0]]
    assert mgsolve.solve(kind.to(np.empty((0, 3, 3))), np.ones(3)).shape == (0, 3)
    assert mgsolve.solve(kind.to(np.eye(3)), np.ones((3, 0))).shape == (3, 0)
    single = np.eye(2, dtype="float32")
    assert jax.jit(lambda gamma: mgsolve.solve(single, single, gamma=gamma))(0.5).dtype == "float32"
    with jax.enable_x64(False):
        x = mgsolve.solve(jax.numpy.array([[2, 1], [0, 4]]), [4, 8])
    assert (x.dtype, x.tolist()) == ("float32", [1, 2])


def test_each_device_solves_its_own_shard():
    make_kind("jax-cpu")
    import jax

    a, b, shards = matrices(6, 3, 3), random(6, 3), jax.sharding.PartitionSpec("batch")
    mesh = jax.sharding.Mesh(jax.devices("cpu")[:2], ["batch"])
    solve = jax.shard_map(mgsolve.solve, mesh=mesh, in_specs=shards, out_specs=shards)
    assert mesh.size == 2
    assert_array_equal(jax.jit(solve)(a, b), mgsolve.solve(a, b))
    gradient = jax.jit(jax.grad(lambda b: solve(a, b).sum()))(b)
    assert_array_equal(gradient, mgsolve.solve(a.swapaxes(1, 2), np.ones(3)))


def test_the_handlers_structs_are_xlas():
    make_kind("jax-cpu")
    import jax

    here = Path(__file__).parent
    folders = [f"-I{jax.ffi.include_dir()}", f"-I{here.parents[1] / 'python' / 'extension'}"]
    subprocess.run(["c++", "-std=c++17", "-fsyntax-only", *folders, here / "xla_layout.cpp"], check=True)


def test_the_stiff_systems_agree_with_jaxs_solver(monkeypatch, capsys):
    make_kind("jax-cpu")
    monkeypatch.setattr(sys, "argv", ["", "100"])
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "stiff_systems.py"), run_name="__main__")
    assert float(capsys.readouterr().out.split()[-1]) < 1e-12


def test_gradients_at_the_ends_of_float32(kind, jax):
    found = jax.grad(lambda a: mgsolve.det(a).sum())(kind.to(differentiable.EXTREME))
    assert_allclose(found, differentiable.EXTREME_COFACTORS, rtol=1e-4)
    a, b, damp = kind.to(differentiable.WIDE_A), differentiable.WIDE_B, differentiable.WIDE_DAMP
    found = jax.grad(lambda a: mgsolve.lstsq(a, b, damp=damp).sum())(a)
    assert_allclose(found, differentiable.WIDE_GRADIENT, rtol=1e-4)
