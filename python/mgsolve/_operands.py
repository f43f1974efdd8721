"""Describes arrays to the library where they lie, whatever their strides and leading axes."""

from __future__ import annotations

import math
from collections.abc import Mapping

from . import _library
from ._kinds import Array, Kind, Shape
from ._library import Operand, Operation
from ._slices import slices

ENTRY_BYTES = {"int32": 4, "float32": 4, "float64": 8, "complex64": 8, "complex128": 16}


def promote(kind: Kind, *arrays: Array) -> str:
    """As numpy.linalg does: integers count as float64."""
    double = imaginary = False
    for array in arrays:
        dtype = kind.dtype_of(array)
        if dtype not in _library.DTYPES and not dtype.startswith(("int", "uint", "bool")):
            raise TypeError(f"mgsolve does not solve in {dtype}: convert to one of {', '.join(_library.DTYPES)}")
        double |= dtype not in ("float32", "complex64")
        imaginary |= dtype.startswith("complex")
    return (("float32", "float64"), ("complex64", "complex128"))[imaginary][double]


class View:
    """An array whose last `rank` axes, one or two, belong to one system."""

    def __init__(self, kind: Kind, array: Array, dtype: str, rank: int) -> None:
        self.kind, self.array, self.dtype, self.rank = kind, array, dtype, rank
        self.shape: Shape = tuple(array.shape)
        self.steps = kind.steps(array)
        self.address = kind.address(array)
        self.pointers: Array = None  # kept alive until the call has been made

    def is_usable(self) -> bool:
        """To the library, a step of 0 within a system means the default one, and lines that overlap are a mistake."""
        own, lengths = self.steps[-self.rank :], self.shape[-self.rank :]
        repeats = 0 in own and any(s == 0 and n > 1 for s, n in zip(own, lengths, strict=True))
        if self.rank == 2 and 1 not in lengths:
            repeats |= (own[1] == 1 and abs(own[0]) < lengths[1]) or (own[0] == 1 and abs(own[1]) < lengths[0])
        return 0 in self.shape or (not repeats and self.kind.is_plain(self.array))

    def span(self) -> tuple[int, int]:
        size = ENTRY_BYTES[self.dtype]
        reaches = [step * (length - 1) * size for step, length in zip(self.steps, self.shape, strict=True)]
        return self.address + sum(r for r in reaches if r < 0), self.address + sum(r for r in reaches if r > 0) + size

    def may_be_spoilt_by(self, out: View) -> bool:
        """Work in place is safe, since each system's input is read before its output is written."""
        if (self.address, self.shape, self.steps, self.rank) == (out.address, out.shape, out.steps, out.rank):
            return False
        (low, high), (out_low, out_high) = self.span(), out.span()
        return low < out_high and out_low < high

    def describe(self, lead: Shape, by_rows: bool) -> Operand:
        """Leading axes, broadcast to `lead`, become one stride if they can, and an array of pointers if not."""
        if 0 in self.shape[-self.rank :]:
            return _library.ABSENT
        rows, columns = self.steps[-2:] if self.rank == 2 else (self.steps[-1], 1)
        ld, inc = (rows or 1, columns or 1) if by_rows else (columns or 1, rows or 1)
        height, width = self.shape[-2:] if self.rank == 2 else (self.shape[-1], 1)
        if (height if by_rows else width) == 1:
            ld = 0  # the step beside a single line is arbitrary, and may be one that the library refuses
        axes = []  # the last first
        for place, length in enumerate(reversed(lead), self.rank + 1):
            if length > 1:
                axes.append((length, self.steps[-place] if place <= len(self.shape) and self.shape[-place] > 1 else 0))
        stride = expected = axes[0][1] if axes else 0
        for length, step in axes:
            if step != expected:
                return 0, ld, 0, self.point_at_systems(axes), inc
            expected *= length
        return self.address, ld, stride or _library.SHARED, 0, inc

    def point_at_systems(self, axes: list[tuple[int, int]]) -> int:
        pointers: Array = self.address
        for length, step in axes:
            pointers = (self.kind.count_up(length)[:, None] * (step * ENTRY_BYTES[self.dtype]) + pointers).reshape(-1)
        self.pointers = pointers
        return self.kind.address(pointers)


def as_input(kind: Kind, array: Array, dtype: str, rank: int, out: View | None = None) -> View:
    if kind.dtype_of(array) == dtype:
        view = View(kind, array, dtype, rank)
        if view.is_usable() and not (out and view.may_be_spoilt_by(out)):
            return view
    return View(kind, kind.copy(array, dtype), dtype, rank)


def as_output(kind: Kind, out: Array | None, shape: Shape, dtype: str, rank: int) -> View:
    if out is None:
        return View(kind, kind.empty(shape, dtype), dtype, rank)
    if not kind.is_writable(out):
        raise ValueError("out must be an array that can be written")
    if kind.dtype_of(kind.accept(out)) != dtype:
        raise TypeError(f"out must be {dtype}, not {kind.dtype_of(out)}")
    view = View(kind, out, dtype, rank)
    if view.shape != shape:
        raise ValueError(f"out must have the shape {shape}, not {view.shape}")
    repeats = 0 not in shape and any(step == 0 and n > 1 for step, n in zip(view.steps, shape, strict=True))
    if repeats or not view.is_usable():
        raise ValueError("out must be aligned, in native byte order, and no broadcast, overlapping or conjugate view")
    kind.note_written(out)
    return view


def _advance(operand: Operand, entry_bytes: int, systems: int) -> Operand:
    data, ld, stride, pointers, inc = operand
    if stride != _library.SHARED:
        data += systems * stride * entry_bytes
    return data, ld, stride, pointers and pointers + 8 * systems, inc


def run(
    operation: Operation,
    lead: Shape,
    a: View,
    x: View,
    options: Mapping[str, object],
    b: View | None = None,
    pivots: View | None = None,
    upper: bool = False,
) -> Array:
    """Returns the status. On a GPU the work is only enqueued, on the current stream."""
    kind = a.kind
    status = kind.empty(lead, "int32")
    n, count = a.shape[-1], math.prod(lead)
    if n == 0:  # the library is given no system, and only checks the options
        n, count, status[...] = 1, 0, 0
        if operation == Operation.LOGDET:
            x.array[..., 0], x.array[..., 1] = 1, 0
    by_rows = abs(a.steps[-1]) <= abs(a.steps[-2])
    stream = kind.stream()
    nrhs = 0 if b is None else 1 if b.rank == 1 else b.shape[-1]
    problem = _library.PROBLEM.pack(
        _library.PROBLEM.size,
        operation,
        _library.DTYPES[a.dtype],
        _library.ROW_MAJOR if by_rows else _library.COLUMN_MAJOR,
        kind.gpu is not None,
        n,
        nrhs,
        upper,
    )
    operands = (
        a.describe(lead, by_rows),
        b.describe(lead, by_rows) if b else _library.ABSENT,
        x.describe(lead, by_rows and operation != Operation.LOGDET),
        pivots.describe(lead, False) if pivots else _library.ABSENT,
    )
    size, columns = ENTRY_BYTES[a.dtype], n if operation == Operation.INVERSE else nrhs
    if kind.gpu is not None:
        options = {"devices": kind.gpu, **options}
    for part in slices(count, n, columns, size, options) if kind.gpu is None else [range(count)]:
        p, q, r, s = map(_advance, operands, (size, size, size, 4), 4 * [part.start]) if part.start else operands
        statuses = kind.address(status) + 4 * part.start
        batch = _library.BATCH.pack(_library.BATCH.size, len(part), *p, *q, *r, *s, statuses, stream)
        _library.run(problem, batch, options)
    return status
