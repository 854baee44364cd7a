"""The inputs of one request, lined up, with one mask for `where` and all that is missing."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from axfold._annotated import Annotated, align, unit_find
from axfold._connection import Connection
from axfold._errors import InvalidError
from axfold._files import File, select
from axfold._inputs import Concat, Input, connection_for, examine, is_in_memory, operand_of
from axfold._jobs import Job, Operand
from axfold._memory import borrow
from axfold._resident import download


def mask_load(where: Annotated) -> NDArray[np.bool_]:
    def work(connection: Connection) -> NDArray[Any]:
        source = Job(connection).open(where.values).single().measure()
        return download(connection, source.attach())

    values = where.values if is_in_memory(where) else connection_for(where.values).run(work)
    taken = np.asarray(values).astype(np.bool_, copy=False)
    return taken if where.valid is None else taken & where.valid


def mask_combine(where: Annotated | None, *inputs: Annotated | None) -> Operand | None:
    masks = [one.valid for one in inputs if one is not None and one.valid is not None]
    if not masks and (where is None or where.valid is None):
        return None if where is None else operand_of(where)
    if where is not None:
        masks.append(mask_load(where))
    try:
        combined = functools.reduce(np.logical_and, masks)
    except ValueError:
        shapes = " and ".join(str(mask.shape) for mask in masks)
        raise InvalidError(f"the shapes {shapes} do not broadcast") from None
    return borrow(combined)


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


def _flatten(x: Annotated) -> Annotated:
    return Annotated(x.values.reshape(-1), None if x.valid is None else x.valid.reshape(-1))


def _validity_join(parts: Sequence[Annotated]) -> Annotated:
    try:
        return Annotated(None, np.concatenate([part.validity() for part in parts]))
    except ValueError:
        shapes = ", ".join(dict.fromkeys(str(tuple(part.values.shape)) for part in parts))
        raise InvalidError(f"the shapes {shapes} do not join along axis 0") from None


def _whole_label(parts: Sequence[Annotated]) -> Annotated:
    """The first part, with the labels of them all on axis 0."""
    rows = [part.labels[0] for part in parts if part.labels and part.labels[0] is not None]
    first = parts[0]
    if len(rows) < len(parts):
        return first.unlabelled(0)
    return first._replace(labels=(np.concatenate(rows), *first.labels[1:]))


def parts_prepare(
    concat: Concat, where: Input | None, *, flat: bool
) -> tuple[list[Operand], Operand | None]:
    """The parts and the whole's mask. If `flat`, an element's place in its part does not matter."""
    parts = [examine(one) for one in concat.inputs]
    unit_find(parts)
    if not flat:
        model = next((one for one in parts if one.names or one.labels), parts[0]).unlabelled(0)
        parts = [align(part, model, f"input {number}") for number, part in enumerate(parts)]
    wanted = None if where is None else align(examine(where), _whole_label(parts), "the mask")
    if any(part.valid is not None for part in parts):
        if not all(map(is_in_memory, parts)):
            raise InvalidError("an array with missing values joins only arrays; use a State")
        parts = [_flatten(part) for part in parts] if flat else parts
        mask = mask_combine(wanted, _validity_join(parts))
    else:
        mask = mask_combine(wanted)
    operands = map(operand_of, parts)
    chosen = [select(one, concat._selection) if isinstance(one, File) else one for one in operands]
    return chosen, mask
