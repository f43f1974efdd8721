"""The shapes and types of a call's arrays, from the library's table of operations, and the errors for wrong ones."""

import math
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from . import _core
from ._types import Array, Shape

# Without a status to return, a failed system raises, or where nothing can be raised it gets an x of NaN.
# "warn" is "nan" with the warning that "raise" gives for a nearly singular system.
OnFailure: TypeAlias = Literal["status", "raise", "nan", "warn"]
Results: TypeAlias = tuple[Array, Array, Array]  # x, the status, and pivots or None

UPPER = 1
TRANSPOSES = {"N": 0, "T": 1, "C": 2}
FLOATS = ("float32", "float64", "complex64", "complex128")
INTEGERS = ("int", "uint", "bool")


class Request(NamedTuple):
    """All of a call but its arrays."""

    operation: str  # a symbol of kernels/operation_table.h
    variant: int = 0  # UPPER, or one of TRANSPOSES
    options: str = ""
    on_failure: OnFailure = "status"


class Inputs(NamedTuple):
    a: Array
    b: Array = None
    pivots: Array = None
    gamma: Array = None
    damp: Array = None
    status: Array = None  # that of stored factors, which their solves inherit


class Form(NamedTuple):
    written: bool
    element: str
    extents: tuple[str, ...]


FORMS = {
    operation: {role: Form(form[0], form[1], tuple(filter(None, form[2:]))) for role, form in arrays.items()}
    for operation, arrays in _core.list_operations().items()
}


class Layout(NamedTuple):
    """The axes that count systems, and the other axes and the type of each of the operation's arrays."""

    lead: Shape
    own: dict[str, Shape]
    dtypes: dict[str, str]

    def shape_of(self, role: str) -> Shape:
        return self.own[role] if self.own["status"] else self.lead + self.own[role]  # flat, for mixed sizes


def holds_vectors(a_axes: int, b_axes: int) -> bool:
    """Lengths have no say in this, so that b means the same for a batch of any size."""
    return b_axes in (1, a_axes - 1)


def promote(dtypes: dict[str, str], integer: str = "float64") -> str:
    """The type that a call works in. As in numpy.linalg, integers count as float64."""
    double = imaginary = False
    for role, dtype in dtypes.items():
        if role in ("pivots", "status"):
            continue
        if dtype not in FLOATS and not dtype.startswith(INTEGERS):
            raise TypeError(f"mgsolve does not solve in {dtype}: convert {role} to one of {', '.join(FLOATS)}")
        if role == "damp" and dtype.startswith("complex"):
            raise TypeError(f"damp must be real, not {dtype}")
        if role != "damp":
            double |= (dtype if dtype in FLOATS else integer) in ("float64", "complex128")
            imaginary |= dtype.startswith("complex")
    return FLOATS[2 * imaginary + double]


def real_of(dtype: str) -> str:
    return FLOATS[FLOATS.index(dtype) % 2]


def _broadcast(one: Shape, other: Shape) -> Shape | None:
    """Written out because a trace's lengths may be symbols, which NumPy would fix at their present values."""
    if len(one) < len(other):
        one, other = other, one
    extra = len(one) - len(other)
    pairs = list(zip(one[extra:], other, strict=True))
    if any(p != 1 and q != 1 and p != q for p, q in pairs):
        return None
    return one[:extra] + tuple(q if p == 1 else p for p, q in pairs)


def _uniform_shapes(forms: dict[str, Form], shapes: dict[str, Shape]) -> tuple[Shape, dict[str, Shape]]:
    a, b, extents = shapes["a"], shapes.get("b"), forms["a"].extents
    if len(a) < 2 or (extents[0] == extents[1] and a[-1] != a[-2]):
        cure = "; lstsq takes other shapes" if len(a) > 1 and "b" in forms else ""
        raise np.linalg.LinAlgError(f"a must have the shape (..., {', '.join(extents)}), not {a}{cure}")
    if a[-2] < a[-1] and "damp" not in shapes:
        raise ValueError(f"a has {a[-2]} rows and {a[-1]} columns, so x is not determined: give damp > 0")
    lengths: dict[str, Shape] = {"2": (2,), "m": a[-2:-1], "n": a[-1:], "nrhs": ()}
    lead = a[:-2]
    if b is not None:
        rank = 1 if holds_vectors(len(a), len(b)) else 2
        joint = _broadcast(lead, b[:-rank]) if b and b[-rank] == a[-2] else None
        if joint is None:
            wanted = f"vectors (..., {a[-2]})" if rank == 1 else f"matrices (..., {a[-2]}, nrhs)"
            cure = "; to give matrices, pass b[None]" if rank == 1 and b[-2:-1] == a[-2:-1] else ""
            raise ValueError(
                f"b has the shape {b}, but with {len(b)} axes against a of {a} it must hold {wanted} that "
                f"broadcast{cure}"
            )
        lead, lengths["nrhs"] = joint, b[-1:] if rank == 2 else ()
    own = {role: sum((lengths[extent] for extent in form.extents), ()) for role, form in forms.items()}
    for role in ("pivots", "gamma", "damp", "status"):
        if role in shapes:
            joint = _broadcast(lead, shapes[role][: len(shapes[role]) - len(own[role])])
            # More axes than a batch has are a slip, as in gamma[:, None, None].
            if joint is None or len(joint) > len(lead) > 0:
                raise ValueError(
                    f"{role} has the shape {shapes[role]}, but must be one number, or one for each system: {lead}"
                )
            lead = joint
    return lead, own


def _mixed_shapes(forms: dict[str, Form], shapes: dict[str, Shape], sizes: Array) -> tuple[Shape, dict[str, Shape]]:
    wrong = sizes[(sizes < 0) | (sizes > _core.MAX_N)]
    if len(wrong):
        raise ValueError(f"each of sizes must be from 0 to {_core.MAX_N}, not {wrong[0]}")
    rows, entries = int(sizes.sum(dtype="int64")), int(np.square(sizes).sum(dtype="int64"))
    b = shapes.get("b", (0,))
    nrhs = math.prod(b) // max(rows, 1)
    if shapes["a"] != (entries,):
        raise ValueError(
            f"with sizes, a must be flat, with the matrices end to end: the shape ({entries},), not {shapes['a']}"
        )
    if b != (rows * nrhs,):
        raise ValueError(f"with sizes, b must be flat, with {rows} entries for each right-hand side, not {b}")
    totals = {(): len(sizes), ("n",): rows, ("n", "n"): entries, ("n", "nrhs"): rows * nrhs}
    own: dict[str, Shape] = {role: (totals[form.extents],) for role, form in forms.items()}
    if shapes.get("pivots", (rows,)) != (rows,):
        raise ValueError(f"with sizes, pivots must be flat, of the shape ({rows},), not {shapes['pivots']}")
    return (len(sizes),), own


def lay_out(operation: str, shapes: dict[str, Shape], dtype: str, sizes: Array = None) -> Layout:
    """Checks the shapes of the inputs, which are given by their roles."""
    forms = FORMS[operation]
    lead, own = _uniform_shapes(forms, shapes) if sizes is None else _mixed_shapes(forms, shapes, sizes)
    elements = {"numbers": dtype, "reals": real_of(dtype), "integers": "int32"}
    return Layout(lead, own, {role: elements[form.element] for role, form in forms.items()})


def by_role(inputs: Inputs) -> dict[str, Array]:
    return {role: array for role, array in zip(Inputs._fields, inputs, strict=True) if array is not None}


def writes_pivots(operation: str) -> bool:
    return "pivots" in FORMS[operation] and FORMS[operation]["pivots"].written


def result_without_entries(operation: str) -> list[int] | int:
    """The x of a matrix that has no rows or no columns."""
    return [1, 0] if FORMS[operation]["x"].extents == ("2",) else int(not FORMS[operation]["x"].extents)
