"""The inputs of one request, lined up, with one mask for `where` and all that is missing."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from axfold import _core
from axfold._annotated import Annotated, align, unit_find
from axfold._errors import InvalidError
from axfold._groups import Labels
from axfold._inputs import (
    Input,
    Operand,
    axes_check,
    axes_of,
    examine,
    is_in_memory,
    operand_of,
    outline_of,
)
from axfold._libraries import is_plain
from axfold._spec import Spec

Mask: TypeAlias = Input | Annotated | None


def mask_load(where: Annotated) -> NDArray[np.bool_]:
    values: Any = where.values
    if not is_in_memory(where):  # so a missing value is false
        tabular = None in getattr(outline_of(where).values, "shape", ())
        spec = Spec.parse("any", (), {"nan_policy": "omit"} if tabular else {})
        values = _core.reduce(spec.core, operand_of(where))
    elif not isinstance(values, np.ndarray):
        values = _core.download(operand_of(where), False)
    taken = np.asarray(values).astype(np.bool_, copy=False)
    return taken if where.valid is None else taken & where.valid


def mask_choose(where: Input | None, where_not: Input | None) -> Mask:
    if where_not is None:
        return where
    if where is not None:
        raise InvalidError("give either where or where_not")
    given = examine(where_not)
    if given.valid is None and is_plain(given.values):  # so it stays on its device
        return given._replace(values=given.values == 0)
    names = axes_of(given)
    return given._replace(values=~mask_load(given), valid=None, names=names if all(names) else ())


def mask_combine(where: Annotated | None, *inputs: Annotated | None) -> Operand | None:
    masks = [one.valid for one in inputs if one is not None and one.valid is not None]
    if not masks and (where is None or where.valid is None):
        return None if where is None else operand_of(where)
    if where is not None:
        masks.append(mask_load(where))
    try:
        return np.asarray(functools.reduce(np.logical_and, masks))
    except ValueError:
        shapes = " and ".join(str(mask.shape) for mask in masks)
        raise InvalidError(f"the shapes {shapes} do not broadcast") from None


def examine_beside(x: Mask, model: Annotated, subject: str) -> Annotated | None:
    if x is None:
        return None
    given = examine(x)
    axes_check(given, model, subject)
    return align(given, model, subject)


def along_examine(
    x: Mask, model: Annotated, axes: tuple[int, ...] | None, subject: str
) -> Annotated | None:
    """Of labels or weights, which run along the reduced axes if they have their shape."""
    if x is None:
        return None
    given = examine(x)
    own = axes_of(given)
    others = axes_of(model) if own else ()
    reduced = sorted(axis % len(others) for axis in axes or ()) if others else []
    if not own or own != tuple(others[axis] for axis in reduced):
        axes_check(given, model, subject)
    rank = len(model.names or model.labels)
    placed = rank and (given.names or given.labels)
    if not placed and (given.valid is None or axes is None):
        return given
    shape = getattr(outline_of(model).values, "shape", None)
    absent = [] if shape is None or axes is None else _kept_find(given.values.shape, shape, axes)
    if placed:  # which say where it runs, whatever its shape
        given = align(given, model, subject, [i for i in range(rank) if absent and i not in absent])
        return _axes_add(given, range(rank - np.ndim(given.values)))
    if shape is None:  # so no mask can follow it
        return Annotated(np.where(given.validity(), given.values, 0))
    return _axes_add(given, absent)


def _kept_find(own: Sequence[int], shape: Sequence[int | None], axes: Iterable[int]) -> list[int]:
    """As `axes_absent`, where any number of rows fits an unknown one."""
    rows = own[0] if own and shape and shape[0] is None else None
    return axes_absent(own, shape if rows is None else (rows, *shape[1:]), axes)


def axes_absent(own: Sequence[Any], shape: Sequence[Any], axes: Iterable[int]) -> list[int]:
    """The kept axes, if `own` is the shape of the reduced ones. Otherwise none."""
    reduced = sorted(axis % max(len(shape), 1) for axis in axes)
    along = len(shape) > 0 and tuple(own) == tuple(shape[axis] for axis in reduced)
    return [axis for axis in range(len(shape)) if along and axis not in reduced]


def _axes_add(x: Annotated, axes: Sequence[int]) -> Annotated:
    if not axes:
        return x
    x = x.loaded()
    valid = None if x.valid is None else np.expand_dims(x.valid, tuple(axes))
    return Annotated(np.expand_dims(x.values, tuple(axes)), valid)


def operands_prepare(
    x: Annotated,
    where: Mask,
    second: Annotated | None = None,
    labels: Annotated | None = None,
) -> tuple[Operand, Operand | None, Operand | None, Operand | None]:
    """The input, the mask, the second input or the weights, and the labels."""
    if where is None and second is None and labels is None and x.valid is None:
        return operand_of(x), None, None, None
    mask = mask_combine(examine_beside(where, x, "the mask"), x, second)
    return operand_of(x), mask, operand_optional(second), operand_optional(labels)


def operand_optional(x: Annotated | None) -> Operand | None:
    return None if x is None else operand_of(x)


def second_examine(
    x: Annotated, spec: Spec, other: Input | None, weights: Input | None
) -> Annotated | None:
    """The second input or the weights, lined up with `x`."""
    if weights is not None and other is not None:
        raise InvalidError("weights cannot go with a second input")
    if (weights is not None) != spec.weighted:
        raise InvalidError("weights are given exactly if the state was made with weighted=True")
    if weights is not None:
        return along_examine(weights, x, spec.axes, "the array of weights")
    second = examine_beside(other, x, "the second input")
    if second is not None and spec.compares:
        unit_find([x, second])
    return second


def labels_examine(x: Annotated, spec: Spec, labels: Labels | None) -> Annotated | None:
    return along_examine(labels and labels.numbers, x, spec.axes, "the array of labels")
