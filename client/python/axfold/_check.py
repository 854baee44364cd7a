"""Finding NaNs, infinities and large values, as the command of that name does."""

import dataclasses
import os
import sys
from typing import Any

import numpy as np

from axfold import _core
from axfold._arguments import text_optional
from axfold._collections import (
    Tensors,
    each_answer,
    is_collection,
    is_float,
    members_select,
    whole_operand,
)
from axfold._errors import InvalidError
from axfold._files import File, Selection
from axfold._inputs import examine, operand_of
from axfold._libraries import library_of
from axfold._typing import Unpack


@dataclasses.dataclass(frozen=True)
class Finding:
    """What is wrong with a tensor.

    Attributes:
        nan, inf: How many elements are NaN, and how many infinite.
        beyond: How many are finite, and of a magnitude above the limit.
        first: The coordinates of the first of all these, in C order.
        zeros: Whether its fault is to be all zeros.
    """

    nan: int
    inf: int
    beyond: int
    first: tuple[int, ...]
    zeros: bool = False


def _check_alone(x: Any, limit: float, zeros: bool, device: bytes | None) -> Any:
    given = examine(x, may_round=True)
    if given.valid is not None:  # a missing value is no fault, whatever stands in its place
        values = library_of(given.values).download(given.values)
        given = given._replace(values=np.where(given.valid, values, np.zeros_like(values)))
    return _core.check(limit, zeros, operand_of(given), device)[0][1]


def check(
    tensors: Tensors,
    /,
    *,
    max_abs: float | None = None,
    zeros: bool = False,
    device: str | None = None,
    **selection: Unpack[Selection],
) -> dict[Any, Finding]:
    """The tensors that hold a NaN, an infinity or a magnitude above `max_abs`. Empty if none does.

    It takes what `describe_all` does, and waits for a GPU only once. One array has the name "".
    Where there are floats, the limit spares a model's counters, which are integers. With `zeros`, a
    tensor that has nothing else fails too, unless it is a counter, a bias or a single number.
    """
    limit = sys.float_info.max if max_abs is None else min(float(max_abs), sys.float_info.max)
    if not limit >= 0:
        raise InvalidError(f"max_abs is a magnitude, and not {max_abs}")
    wanted = text_optional(device, "the device")
    if is_collection(tensors):
        chosen = members_select(tensors, selection)
        found = each_answer(
            chosen,
            device,
            together=lambda values: _core.check(limit, zeros, values, None),
            alone=lambda value: _check_alone(value, limit, zeros, wanted),
        )
        failed = {key: Finding(*found[key]) for key in filter(found.get, found)}
        failed = {
            k: one for k, one in failed.items() if not (one.zeros and str(k).endswith("bias"))
        }
        counters = {key for key in failed if not is_float(chosen[key])}
        if counters and any(map(is_float, chosen.values())):
            return {key: one for key, one in failed.items() if key not in counters}
        return failed
    if isinstance(tensors, str | os.PathLike | File):
        found = dict(_core.check(limit, zeros, whole_operand(tensors, selection, "check"), wanted))
    else:
        found = {"": _check_alone(tensors, limit, zeros, wanted)}
    return {key: Finding(*one) for key, one in found.items() if one}
