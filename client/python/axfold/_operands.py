"""The inputs of one request, lined up, with one mask for `where` and all that is missing."""

import functools
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from axfold import _core
from axfold._annotated import Annotated, align, unit_find
from axfold._errors import InvalidError
from axfold._inputs import Input, Operand, axes_check, axes_of, examine, is_in_memory, operand_of
from axfold._libraries import is_plain
from axfold._spec import Spec

Mask: TypeAlias = Input | Annotated | None


def mask_load(where: Annotated) -> NDArray[np.bool_]:
    values: Any = where.values
    if not is_in_memory(where):  # so a missing value is false
        values = _core.reduce(Spec.parse("any", (), {}).core, operand_of(where))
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


def operands_prepare(
    x: Annotated, where: Mask, other: Input | None = None, *, comparing: bool = False
) -> tuple[Operand, Operand | None, Operand | None]:
    """The input, the mask and the second input. If `comparing`, the inputs' units must agree."""
    if where is None and other is None and x.valid is None:
        return operand_of(x), None, None
    second = examine_beside(other, x, "the second input")
    if comparing and second is not None:
        unit_find([x, second])
    mask = mask_combine(examine_beside(where, x, "the mask"), x, second)
    return operand_of(x), mask, None if second is None else operand_of(second)
