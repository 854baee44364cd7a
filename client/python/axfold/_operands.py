"""The inputs of one request, lined up, with one mask for `where` and all that is missing."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from axfold import _core
from axfold._annotated import Annotated, align, unit_find
from axfold._errors import InvalidError
from axfold._inputs import Input, Operand, examine, operand_of


def mask_load(where: Annotated) -> NDArray[np.bool_]:
    values: Any = where.values
    if not isinstance(values, np.ndarray):
        values = _core.download(operand_of(where), False)
    taken: NDArray[np.bool_] = values.astype(np.bool_, copy=False)
    return taken if where.valid is None else taken & where.valid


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


def examine_beside(x: Input | None, model: Annotated, subject: str) -> Annotated | None:
    return None if x is None else align(examine(x), model, subject)


def operands_prepare(
    x: Annotated, where: Input | None, other: Input | None = None, *, comparing: bool = False
) -> tuple[Operand, Operand | None, Operand | None]:
    """The input, the mask and the second input. If `comparing`, the inputs' units must agree."""
    if where is None and other is None and x.valid is None:
        return operand_of(x), None, None
    second = examine_beside(other, x, "the second input")
    if comparing and second is not None:
        unit_find([x, second])
    mask = mask_combine(examine_beside(where, x, "the mask"), x, second)
    return operand_of(x), mask, None if second is None else operand_of(second)
