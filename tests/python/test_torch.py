"""Derivatives, transforms and traces of PyTorch."""

import runpy
import subprocess
import sys
from functools import partial
from pathlib import Path

import differentiable
import numpy as np
import pytest
from conftest import make_kind
from differentiable import CASES, case
from numpy.testing import assert_allclose, assert_array_equal
from test_arrays import matrices, random

import mgsolve

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit", "ignore:There is a performance drop")


@pytest.fixture(params=["torch-cpu", "torch-cuda"])
def kind(request):
    return make_kind(request.param)


def tensors(kind, name, dtype="float64"):
    function, inputs = case(name, dtype)
    return function, tuple(kind.to(each) for each in inputs)


def learnt(inputs):
    return tuple(each.clone().requires_grad_() for each in inputs)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("name", CASES)
def test_derivatives_match_differences_to_second_order(kind, name, dtype):
    autograd, (function, inputs) = kind.module.autograd, tensors(kind, name, dtype)
    checks = {"fast_mode": True, "check_batched_grad": True, "nondet_tol": 1e-12}
    assert autograd.gradcheck(function, learnt(inputs), check_forward_ad=True, **checks)
    assert autograd.gradgradcheck(function, learnt(inputs), check_fwd_over_rev=True, **checks)


@pytest.mark.parametrize("name", CASES)
def test_all_orders_of_modes_give_one_hessian(kind, name):
    func, (function, (a, *rest)) = kind.module.func, tensors(kind, name)

    def loss(a):
        return function(a, *rest).sin().sum()

    direction = kind.to(random(*a.shape))
    expected = differentiable.difference_quotient(func.grad(loss), [a], [direction])
    for outer in (func.jacfwd, func.jacrev):
        for inner in (func.jacfwd, func.jacrev):
            found = (outer(inner(loss))(a) * direction).reshape(*a.shape, -1).sum(-1)
            assert_allclose(kind.back(found), kind.back(expected), rtol=1e-4, atol=1e-6 * float(abs(expected).max()))


@pytest.mark.parametrize("name", CASES)
def test_vmap_over_any_input_changes_no_bit(kind, name):
    torch, (function, inputs) = kind.module, tensors(kind, name)
    for place, each in enumerate(inputs):
        versions = [(*inputs[:place], each * factor, *inputs[place + 1 :]) for factor in (1, 2, 1.5)]
        stacked = torch.stack([version[place] for version in versions], -1)
        axes = tuple(-1 if other == place else None for other in range(len(inputs)))
        found = torch.vmap(function, axes)(*inputs[:place], stacked, *inputs[place + 1 :])
        assert torch.equal(found, torch.stack([function(*version) for version in versions]))


def test_known_derivatives(kind):
    torch = kind.module
    a, b = learnt([kind.to(differentiable.KNOWN_A), kind.to(differentiable.KNOWN_B)])
    gradients = torch.autograd.grad(mgsolve.solve(a, b).sum(), (a, b))
    assert tuple(each.tolist() for each in gradients) == differentiable.KNOWN_GRADIENTS
    a, b, forward = a.detach()[0], b.detach(), torch.autograd.forward_ad
    with forward.dual_level():
        assert forward.unpack_dual(mgsolve.solve(a, forward.make_dual(b, b / 2))).tangent.tolist() == [0.5, 1]


def test_the_determinant_of_a_singular_matrix_has_a_gradient(kind):
    found = kind.module.func.grad(lambda a: mgsolve.det(a).sum())(kind.to(differentiable.SINGULAR))
    assert_allclose(kind.back(found), differentiable.COFACTORS, atol=1e-12)
    found = kind.module.func.grad(lambda a: mgsolve.det(a).sum())(kind.to(differentiable.EXTREME))
    assert_allclose(kind.back(found), differentiable.EXTREME_COFACTORS, rtol=1e-4)


def test_a_small_damp_spoils_no_gradient_of_a_wide_matrix(kind):
    a, b = kind.to(differentiable.WIDE_A), kind.to(differentiable.WIDE_B)
    for derivative in (kind.module.func.grad, kind.module.func.jacfwd):
        found = derivative(lambda a: mgsolve.lstsq(a, b, damp=differentiable.WIDE_DAMP).sum())(a)
        assert_allclose(kind.back(found), differentiable.WIDE_GRADIENT, rtol=1e-4)


def test_the_gradient_of_lstsq_avoids_the_normal_equations(kind):
    a, b, expected = differentiable.polynomial_fit()
    found = kind.module.func.grad(lambda b: mgsolve.lstsq(kind.to(a), b).sum())(kind.to(b))
    assert_allclose(kind.back(found), expected, atol=0.01)


def test_gradients_come_back_in_each_inputs_type(kind):
    a, b = learnt([kind.to(matrices(2, 3, 3, dtype="float32")), kind.to(random(3, dtype="complex128"))])
    found = kind.module.autograd.grad(mgsolve.solve(a, b).abs().sum(), (a, b))
    expected = kind.module.autograd.grad(kind.module.linalg.solve(a.to(b.dtype), b).abs().sum(), (a, b))
    kind.module.testing.assert_close(found, expected)


def test_a_failed_system_spoils_only_its_own_gradient(kind):
    a = matrices(3, 4, 4)
    a[1] = 0
    a, b = learnt([kind.to(a), kind.to(random(3, 4))])
    with pytest.raises(mgsolve.FlaggedError, match=r"\[1\], is singular"):
        mgsolve.solve(a, b)
    with pytest.raises(mgsolve.FlaggedError, match=r"\[1\], is singular"):
        kind.module.vmap(mgsolve.solve)(a, b)
    mgsolve.solve_ex(a, b, verify="all", refine=1)[0].sum().backward()
    assert a.grad.isnan().all(2).all(1).tolist() == a.grad.isnan().any(2).any(1).tolist() == [False, True, False]


@pytest.mark.parametrize("trans", ["N", "T", "C"])
def test_stored_factors_are_differentiable_in_b(kind, trans):
    lu, b = mgsolve.lu_factor(kind.to(matrices(2, 3, 3, dtype="complex128"))), kind.to(random(3, dtype="complex128"))
    assert kind.module.autograd.gradcheck(partial(lu.solve, trans=trans), learnt([b]), check_forward_ad=True)


def test_a_gradient_that_stored_factors_cannot_vouch_for_warns(kind):
    lu = mgsolve.lu_factor(kind.to(np.array([[[1, 0], [0, 1]], [[1, 0], [0, 2**-12]]], "float32")))
    (b,) = learnt([kind.to(np.ones((2, 2), "float32"))])
    x = lu.solve(b)
    with pytest.warns(mgsolve.NearlySingularWarning, match=r"1 of 2 systems have a derivative .* at \[1\]"):
        x.sum().backward()
    assert b.grad.tolist() == [[1, 1], [1, 2**12]]


def test_what_has_no_derivative_refuses(kind):
    torch, a = kind.module, kind.to(matrices(3, 3))
    pivots = mgsolve.lu_factor(a).pivots
    for function in (lambda a: mgsolve.lu_factor(a).lu, lambda lu: mgsolve.LU(lu, pivots, 0).solve(a), mgsolve.rcond):
        with pytest.raises(NotImplementedError, match="no derivative"):
            function(*learnt([a])).sum().backward()
        with pytest.raises(NotImplementedError, match="no derivative"):
            torch.func.jvp(function, (a,), (a,))
    with pytest.raises(NotImplementedError, match="with sizes"):
        mgsolve.inv(*learnt([a.flatten()]), sizes=[3])
    with pytest.raises(ValueError, match="out has no gradients"):
        mgsolve.inv(*learnt([a]), out=a.clone())


def test_a_log_determinant_may_be_added_to_in_place(kind):
    (a,) = learnt([kind.to(differentiable.KNOWN_A[0])])
    total = mgsolve.slogdet(a).logabsdet
    total += 1
    assert kind.module.autograd.grad(total, a)[0].tolist() == [[0.5, 0], [-0.125, 0.25]]


def test_a_default_device_is_no_trace(kind):
    a = kind.to(np.array([2.0, 4]))
    with kind.module.device("meta"):
        x = mgsolve.inv(a, sizes=[1, 1])
    assert x.tolist() == [0.5, 0.25]


def test_an_input_that_was_overwritten_is_noticed(kind):
    a, b = kind.to(matrices(3, 3)), *learnt([kind.to(random(3))])
    x = mgsolve.solve(a, b)
    mgsolve.inv(a, out=a)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        x.sum().backward()


def test_tensors_are_taken_at_their_value(kind):
    a = matrices(3, 4, 4, dtype="complex64")
    assert_array_equal(kind.back(mgsolve.inv(kind.to(a).conj())), mgsolve.inv(a.conj()))
    assert_array_equal(kind.back(mgsolve.inv(kind.to(a).conj().imag)), mgsolve.inv(-a.imag))
    out = kind.to(a).conj()
    assert_array_equal(kind.back(mgsolve.inv(kind.to(a), out=out).resolve_conj()), mgsolve.inv(a))
    with pytest.raises(TypeError, match="but b is a NumPy array"):
        mgsolve.solve(kind.to(a), a)
    with pytest.raises(TypeError, match="dense tensors"):
        mgsolve.inv(kind.to(a).to_sparse())
    assert mgsolve.solve(kind.to(a).to("meta"), kind.to(a[0, 0]).to("meta")).shape == (3, 4)


def test_autocast_solves_and_differentiates_in_float32(kind):
    torch, (a,) = kind.module, learnt([kind.to(matrices(5, 3, 3, dtype="float32")).bfloat16().float()])
    gradient = torch.func.grad(lambda a: mgsolve.inv(a).sum())
    with torch.autocast(a.device.type, torch.bfloat16):
        x, found = mgsolve.inv(a.bfloat16()), gradient(a)
    assert x.dtype == torch.float32 and x.requires_grad
    assert torch.equal(x, mgsolve.inv(a)) and torch.equal(found, gradient(a))


def test_a_trace_replays_the_call(kind):
    from torch.fx.experimental.proxy_tensor import make_fx

    torch, a, b = kind.module, kind.to(differentiable.KNOWN_A[0]), kind.to(differentiable.KNOWN_B)

    class Solver(torch.nn.Module):
        def forward(self, a, b):
            return mgsolve.solve(a, b, threads=1)

    for replay in (
        torch.jit.trace(Solver(), (a, b)),
        make_fx(Solver())(a, b),
        make_fx(Solver(), pre_dispatch=True)(a, b),
        torch.export.export(Solver(), (a, b)).module(),
    ):
        assert replay(a, b.new_tensor([10, 16])).tolist() == [3, 4]


@pytest.mark.parametrize("name", ["shifted", "lstsq, damped"])
def test_the_operator_passes_opcheck(kind, name):
    function, inputs = tensors(kind, name)
    function(*inputs)
    a, b, last = learnt(inputs)
    own = (last, None, None, "SOLVE") if name == "shifted" else (None, last, None, "LEAST_SQUARES")
    outcomes = kind.module.library.opcheck(kind.module.ops.mgsolve.run.default, (a, b, None, *own, 0, "", "status"))
    assert set(outcomes.values()) == {"SUCCESS"}


def every_function(a, p, b):
    factor, lu = mgsolve.cho_factor(p), mgsolve.lu_factor(a.detach(), gamma=0.25)
    x = mgsolve.solve(a, b, gamma=0.01, threads=1) + mgsolve.solve_ex(p, b, assume_a="pos")[0] + lu.solve(b)
    x = x + mgsolve.lstsq(a, b, damp=0.5) + factor.solve(b) + (mgsolve.inv(a) + mgsolve.cholesky(p)).sum(-1)
    return x.sum(-1) + mgsolve.slogdet(a).logabsdet + mgsolve.det(a) + factor.logdet() + mgsolve.rcond(a.detach())


def inputs_for_every_function(kind, count):
    arrays = differentiable.general(count, dtype="float64"), differentiable.definite(count, dtype="float64")
    return learnt(map(kind.to, (*arrays, random(count, 3))))


def with_gradients(torch, function, inputs):
    result = function(*inputs)
    return result, *torch.autograd.grad(result.sum(), inputs)


def test_every_function_compiles_into_one_graph_for_any_batch(kind):
    torch = kind.module
    compiled = torch.compile(every_function, fullgraph=True, backend="aot_eager")
    for count in (4, 5, 6):
        inputs = inputs_for_every_function(kind, count)
        with torch.compiler.set_stance("fail_on_recompile" if count == 6 else "default"):
            found = with_gradients(torch, compiled, inputs)
        torch.testing.assert_close(found, with_gradients(torch, every_function, inputs))


def test_a_number_that_changes_is_compiled_for_once(kind):
    def function(a, b, number):
        return mgsolve.solve(a, b, gamma=number) + mgsolve.lstsq(a, b, damp=number)

    torch, (a, b) = kind.module, tensors(kind, "solve")[1]
    compiled = torch.compile(function, fullgraph=True, backend="aot_eager")
    for number in (0.7, 0.8, 0.9, 1.1):
        with torch.compiler.set_stance("fail_on_recompile" if number > 0.8 else "default"):
            assert torch.equal(compiled(a, b, number), function(a, b, number))


def test_transforms_compile_and_failures_still_raise(kind):
    torch, (a, b) = kind.module, tensors(kind, "solve")[1]
    gradients = torch.vmap(torch.func.grad(lambda a, b: mgsolve.solve(a, b).sum()))
    compiled = torch.compile(gradients, fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(compiled(a, b), gradients(a, b))
    with pytest.raises(mgsolve.FlaggedError):
        compiled(a * 0, b)


def test_the_first_call_of_a_process_may_be_under_the_default_compiler(kind):
    script = """if True:
        import sys, torch, mgsolve
        a, b = torch.tensor([[2.0, 1], [0, 4]], device=sys.argv[1]), torch.tensor([4.0, 8], device=sys.argv[1])
        mode = "reduce-overhead" if a.is_cuda else None
        solve = torch.compile(lambda a, b: mgsolve.solve(a.mT, b, verbose=0), fullgraph=True, mode=mode)
        print([solve(a, k * b).tolist() for k in range(4)][-1])"""
    device = kind.to(np.ones(1)).device.type
    assert subprocess.check_output([sys.executable, "-c", script, device], text=True) == "[6.0, 4.5]\n"


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_large_batch_on_the_gpu_has_the_derivatives_of_its_first_systems_alone(dtype):
    torch = make_kind("torch-cuda").module
    a, b = (torch.randn(2**15, 32, *more, dtype=getattr(torch, dtype), device="cuda") for more in ([32], []))
    a += 20 * torch.eye(32, device="cuda")

    def derivatives(a, b):
        a, b = learnt((a, b))
        (first,) = torch.autograd.grad(mgsolve.solve(a, b).square().sum(), a, create_graph=True)
        return first[:9], torch.autograd.grad(first.square().sum(), a)[0][:9]

    found, expected = derivatives(a, b), derivatives(a[:9], b[:9])
    assert torch.equal(found[0], expected[0])
    assert (found[1] - expected[1]).abs().max() < 100 * torch.finfo(a.dtype).eps * expected[1].abs().max()


def test_a_graph_captures_every_function_with_its_backward_pass():
    kind = make_kind("torch-cuda")
    torch, inputs = kind.module, inputs_for_every_function(kind, 50)
    with torch.cuda.stream(torch.cuda.Stream()):
        with_gradients(torch, every_function, inputs)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        found = with_gradients(torch, every_function, inputs)
    with torch.no_grad():
        inputs[0].mul_(2)
    graph.replay()
    torch.testing.assert_close(found, with_gradients(torch, every_function, learnt(each.detach() for each in inputs)))


def test_the_kalman_filter_learns_the_noise(monkeypatch, capsys):
    make_kind("torch-cpu")
    monkeypatch.setattr(sys, "argv", ["", "200"])
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "kalman_filter.py"), run_name="__main__")
    assert "learnt noises: 0.2" in capsys.readouterr().out
