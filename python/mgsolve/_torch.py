"""PyTorch's tensors. An ordinary call goes straight to the extension.

Any other goes through the operator mgsolve::run, which every trace and transform of PyTorch can see.
"""

import contextlib
import functools
from typing import Any

import torch
from torch.autograd import forward_ad

from . import _derivatives, _kinds, _operations
from ._operations import Inputs, Layout, Request, Results
from ._types import Array, Shape

_C = torch._C
_DTYPES = {name: getattr(torch, name) for name in (*_operations.FLOATS, "int32")}
_ORDINARY_TYPES = (torch.Tensor, torch.nn.Parameter)
_PRE_DISPATCH = _C.DispatchKey.PreDispatch  # a way of tracing that is not on the dispatch stack
_HALVES = (torch.float16, torch.bfloat16)
_LEAST_ENTRIES_IN_PAIRS, _LEAST_ROW_IN_PAIRS = 2**25, 16  # below these, making the pairs costs what they save


def _dtype_of(tensor: Array) -> str:
    return str(tensor.dtype).removeprefix("torch.")


class _Tensors(_kinds.Kind):
    module, dtypes = torch, _DTYPES
    export = staticmethod(torch.utils.dlpack.to_dlpack)
    address = staticmethod(torch.Tensor.data_ptr)

    def __init__(self, index: int, is_current: bool) -> None:
        self.gpu = None if index < 0 else index
        self.device = torch.device("cpu") if index < 0 else torch.device("cuda", index)
        # The allocator that torch.compile's code calls takes under half the time, but knows only the current device.
        quick = getattr(_C._dynamo.guards, f"_empty_strided_{self.device.type}", None) if is_current else None
        self.allocate = quick or (lambda shape, _steps, dtype: torch.empty(shape, dtype=dtype, device=self.device))

    def empty(self, shape: Shape, dtype: str) -> Array:
        return torch.empty(shape, dtype=_DTYPES[dtype], device=self.device)

    def stream(self) -> int:
        return 0 if self.gpu is None else _C._cuda_getCurrentRawStream(self.gpu)

    def is_capturing(self) -> bool:
        return self.gpu is not None and torch.cuda.is_current_stream_capturing()

    def dtype_of(self, array: Array) -> str:
        return _dtype_of(array)

    def as_array(self, values: object, dtype: str) -> Array:
        return torch.tensor(values, dtype=_DTYPES[dtype], device=self.device)

    def count_up(self, length: int) -> Array:
        return torch.arange(length, device=self.device)

    def fill_where(self, array: Array, chosen: Array, value: float) -> None:
        array.masked_fill_(chosen, value)

    def copy(self, array: Array, dtype: str) -> Array:
        copy, array = self.empty(tuple(array.shape), dtype), array.detach()
        if self.gpu is None and self.dtype_of(array) != dtype:
            # PyTorch converts on threads that may flush to zero. The clone is because numpy() bars resizing for good.
            array = torch.from_numpy(super().copy(array.clone().numpy(), dtype))
        return copy.copy_(array)


_kind_for = functools.cache(_Tensors)


def _kind_of(a: Array) -> _Tensors:
    index = a.get_device()
    return _kind_for(index, index < 0 or index == _C._cuda_getDevice())


def _is_ordinary(tensors: tuple[Array, ...]) -> bool:
    """Whether their memory holds their values, and nothing is recording or transforming the call."""
    if (
        _C._are_functorch_transforms_active()
        or _C._len_torch_dispatch_stack()
        or (_C._is_torch_function_mode_enabled() and _C._dispatch_tls_is_dispatch_key_included(_PRE_DISPATCH))
        or _C._is_tracing()
    ):
        return False
    for tensor in tensors:
        if tensor is not None and not (
            type(tensor) in _ORDINARY_TYPES
            and _C._has_storage(tensor)
            and (tensor.is_cuda or tensor.is_cpu)
            and not (tensor.is_conj() or tensor.is_neg() or tensor._is_zerotensor())
        ):
            return False
    return True


def _needs_gradient(tensors: tuple[Array, ...]) -> bool:
    if torch.is_grad_enabled():
        for tensor in tensors:
            if tensor is not None and tensor.requires_grad:
                return True
    return False


def _needs_derivative(tensors: tuple[Array, ...]) -> bool:
    return _needs_gradient(tensors) or (
        forward_ad._current_level >= 0
        and any(tensor is not None and forward_ad.unpack_dual(tensor).tangent is not None for tensor in tensors)
    )


def kind_for_direct_call(*tensors: Array) -> _Tensors | None:
    """None unless PyTorch need not know of the call."""
    if not _is_ordinary(tensors) or _needs_derivative(tensors):
        return None
    return _kind_of(tensors[0])


def _lay_out(operation: str, inputs: Inputs) -> Layout:
    given = _operations.by_role(inputs)
    dtype = _operations.promote({role: _dtype_of(tensor) for role, tensor in given.items()})
    return _operations.lay_out(operation, {role: tuple(tensor.shape) for role, tensor in given.items()}, dtype)


def _split(arguments: tuple[Any, ...]) -> tuple[Request, Inputs]:
    return Request(*arguments[len(Inputs._fields) :]), Inputs(*arguments[: len(Inputs._fields)])


def _kernel(*arguments: Any) -> Results:
    request, inputs = _split(arguments)
    x, status, pivots = _kind_of(inputs.a).run(request, inputs)
    return x, status, status.new_empty(0) if pivots is None else pivots


def _fake_kernel(*arguments: Any) -> Results:
    request, inputs = _split(arguments)
    layout = _lay_out(request.operation, inputs)
    pivots = layout.shape_of("pivots") if _operations.writes_pivots(request.operation) else (0,)
    x = inputs.a.new_empty(layout.shape_of("x"), dtype=_DTYPES[layout.dtypes["x"]])
    return x, x.new_empty(layout.lead, dtype=torch.int32), x.new_empty(pivots, dtype=torch.int32)


def _outer_product(column: Array, row: Array) -> Array:
    """Broadcasting is several times as fast as a matrix product here.

    On a GPU, indexing takes longer than storing an entry of float32, so those go in pairs, as complex numbers.
    """
    n = row.shape[-1]
    if not (
        row.is_cuda
        and _is_ordinary((column, row))
        and column.numel() * n >= _LEAST_ENTRIES_IN_PAIRS
        and n >= _LEAST_ROW_IN_PAIRS
        and n % 2 == 0
        and column.dtype == row.dtype == torch.float32
    ):
        return column * row
    pairs = torch.complex(row[..., 0::2], row[..., 1::2])
    return torch.view_as_real(column.to(pairs.dtype) * pairs).flatten(-2)


class _Rules(_derivatives.Rules):
    module = torch

    def run(self, operation: str, variant: int, inputs: Inputs) -> Array:
        gamma = None if inputs.gamma is None else inputs.gamma[..., 0, 0]
        request = Request(operation, variant, self.options, "warn" if self.warns else "nan")
        return run(request, inputs._replace(gamma=gamma, status=None))[0]

    def product(self, left: Array, right: Array) -> Array:
        return _outer_product(left, right) if left.shape[-1] == 1 else left @ right

    def constant(self, a: Array) -> Array:
        return a.detach()

    def count_up(self, length: int) -> Array:
        return torch.arange(length, dtype=self.x.real.dtype, device=self.x.device)

    def triangular_factor(self, a: Array) -> Array:
        return torch.linalg.qr(a, mode="r").R


def _has_vectors(inputs: Inputs) -> bool:
    return inputs.b is not None and _operations.holds_vectors(inputs.a.ndim, inputs.b.ndim)


def _for_rules(inputs: Inputs, x: Array, lead_axes: int, vectors: bool) -> Inputs:
    def converted(role: str, tensor: Array) -> Array:
        if tensor is None or tensor.dtype == x.dtype and role != "damp" or role in ("pivots", "status"):
            return tensor
        return tensor.to(x.real.dtype if role == "damp" else x.dtype)

    return _derivatives.align(Inputs(*map(converted, Inputs._fields, inputs)), lead_axes, vectors, True)


def _without_autocast(x: Array) -> contextlib.AbstractContextManager[Any]:
    return torch.autocast(x.device.type, enabled=False) if _C._is_any_autocast_enabled() else contextlib.nullcontext()


def _as_gradient(g: Array, role: str, vectors: bool, shape: Shape, is_complex: bool) -> Array:
    if role in ("gamma", "damp"):
        g = g[..., 0, 0]
    elif role == "b" and vectors:
        g = g.squeeze(-1)
    return (g if is_complex else g.real).sum_to_size(shape)


class _Run(torch.autograd.Function):
    @staticmethod
    def forward(*arguments: Any) -> Results:
        if _is_ordinary(arguments[: len(Inputs._fields)]):
            return _kernel(*arguments)
        return _run_below_autograd(*arguments)

    @staticmethod
    def setup_context(ctx: Any, arguments: tuple[Any, ...], results: Results) -> None:
        ctx.request, inputs = _split(arguments)
        ctx.vectors = _has_vectors(inputs)
        if inputs.b is not None and ctx.request.operation in _derivatives.SOLVES:
            # The rules do not read this b, so the caller may overwrite it. Only its shape and type are kept.
            inputs = inputs._replace(b=None)
        ctx.givens = [None if each is None else (each.shape, each.is_complex()) for each in arguments[: len(inputs)]]
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*inputs, *results[:2])
        ctx.save_for_forward(*inputs, *results[:2])

    @staticmethod
    def backward(ctx: Any, g: Array, *_: Array) -> tuple[Array, ...]:
        gradients: list[Array] = [None] * len(ctx.needs_input_grad)
        if g is None:
            return tuple(gradients)
        wanted = Inputs(*ctx.needs_input_grad[: len(Inputs._fields)])
        with _without_autocast(g):
            found = _rules(ctx, ctx.saved_tensors).cotangents(g.unsqueeze(-1) if ctx.vectors else g, wanted)
        for place, role in enumerate(Inputs._fields):
            if wanted[place]:
                gradients[place] = _as_gradient(found[place], role, ctx.vectors, *ctx.givens[place])
        return tuple(gradients)

    @staticmethod
    def jvp(ctx: Any, *tangents: Array) -> Results:
        # PyTorch turns the forward mode off here, which would silently drop the tangents of an enclosing jvp.
        with forward_ad._set_fwd_grad_enabled(True):
            saved: Any = [None if each is None else forward_ad.unpack_dual(each).primal for each in ctx.saved_tensors]
            rules, x = _rules(ctx, saved), saved[-2]
            with _without_autocast(x):
                d = _for_rules(Inputs(*tangents[: len(Inputs._fields)]), x, rules.status.ndim, ctx.vectors)
                tangent = rules.tangent(d) if any(each is not None for each in d) else torch.zeros_like(rules.x)
                return (tangent.squeeze(-1) if ctx.vectors else tangent).expand(x.shape).contiguous(), None, None

    @staticmethod
    def vmap(_info: Any, axes: tuple[int | None, ...], *arguments: Any) -> tuple[Results, tuple[int | None, ...]]:
        """The mapped axis becomes the first leading axis of one call."""
        request, given = _split(arguments)
        fronted = Inputs(
            *[
                None if tensor is None else tensor.unsqueeze(0) if axis is None else tensor.movedim(axis, 0)
                for tensor, axis in zip(given, axes, strict=False)
            ]
        )
        each = {role: tuple(tensor.shape[1:]) for role, tensor in _operations.by_role(fronted).items()}
        layout = _operations.lay_out(request.operation, each, "float32")
        vectors = "b" in each and len(layout.own["b"]) == 1

        def aligned(role: str, tensor: Array) -> Array:
            missing = len(layout.lead) + len(layout.own[role]) - len(each[role])
            return tensor.reshape((tensor.shape[0], *[1] * missing, *each[role], *[1] * (vectors and role == "b")))

        inputs = Inputs(**{role: aligned(role, tensor) for role, tensor in _operations.by_role(fronted).items()})
        x, status, pivots = _operator(*inputs, *request)
        has_pivots = _operations.writes_pivots(request.operation)
        return (x.squeeze(-1) if vectors else x, status, pivots), (0, 0, 0 if has_pivots else None)


def _rules(ctx: Any, saved: Any) -> _Rules:
    *inputs, x, status = saved
    aligned = _for_rules(Inputs(*inputs), x, status.ndim, ctx.vectors)
    return _Rules(ctx.request, aligned, x.unsqueeze(-1) if ctx.vectors else x, status)


# Without Function.apply's own wrapper, which takes longer than the call and is needed only under torch.func.
_apply = super(torch.autograd.Function, _Run).apply


def _run_below_autograd(*arguments: Any) -> Results:
    with _C._AutoDispatchBelowAutograd():
        return tuple(_operator(*arguments))


def _autograd_kernel(*arguments: Any) -> Results:
    needed = forward_ad._current_level >= 0 or _needs_gradient(arguments[: len(Inputs._fields)])
    return (_apply if needed else _run_below_autograd)(*arguments)


_library = torch.library.Library("mgsolve", "DEF")
_library.define(
    "run(Tensor a, Tensor? b, Tensor? pivots, Tensor? gamma, Tensor? damp, Tensor? status, "
    "str operation, int variant, str options, str on_failure) -> (Tensor, Tensor, Tensor)",
    tags=(torch.Tag.pt2_compliant_tag, torch.Tag.flexible_layout),
)
_operator = torch.ops.mgsolve.run.default
_library.impl("run", _kernel, "CPU")
_library.impl("run", _kernel, "CUDA")
_library.impl("run", _autograd_kernel, "Autograd")
_library.impl("run", _Run.apply, "FuncTorchDynamicLayerFrontMode")  # where torch.func first sees a call
torch.library.register_fake("mgsolve::run", _fake_kernel, lib=_library)


def run(request: Request, inputs: Inputs, sizes: Array = None, out: Array = None) -> Results:
    is_compiling = torch.compiler.is_compiling()
    if _C._is_any_autocast_enabled():  # it solves in float32, as torch.linalg does there
        inputs = Inputs(*[each.float() if each is not None and each.dtype in _HALVES else each for each in inputs])
    tensors = inputs if out is None else (*inputs, out)
    if not is_compiling and _is_ordinary(tensors):
        if not _needs_derivative(tensors):
            if out is not None:
                torch.autograd.graph.increment_version(out)
            return _kind_of(inputs.a).run(request, inputs, sizes, out)
        if sizes is None and out is None:
            return _apply(*inputs, *request)
    if sizes is not None:
        raise NotImplementedError(
            "with sizes, mgsolve takes plain tensors alone: it has no derivatives, and cannot be traced or mapped"
        )
    if out is not None and _needs_gradient(tensors):
        raise ValueError("a call with out has no gradients: leave out out, or use torch.no_grad()")
    for tensor in tensors:
        if tensor is not None and (tensor.layout != torch.strided or tensor.device.type not in ("cpu", "cuda", "meta")):
            raise TypeError(f"mgsolve takes dense tensors on cpu or cuda, not {tensor.layout} on {tensor.device}")
    x, status, pivots = _operator(*inputs, *request)
    if out is None:
        return x, status, pivots
    _kinds.check_out(tuple(out.shape), _dtype_of(out), tuple(x.shape), _dtype_of(x))
    return out.copy_(x), status, pivots
