"""Describing tensors, as the command of that name does."""

import collections
import dataclasses
import os
from typing import Any

from axfold import _core, _dtypes
from axfold._arguments import text_optional
from axfold._collections import Named, Tensors, each_answer, is_collection, members_select
from axfold._errors import InvalidError
from axfold._files import Selection, sheet_encode
from axfold._inputs import Input, examine
from axfold._operands import operands_prepare
from axfold._typing import Unpack

# In the order of core/description.h.
_FIELDS = (
    *("mean", "std", "count", "count_nonzero", "count_nan", "count_inf", "min", "max"),
    *("dtype", "shape", "size", "device"),
)


@dataclasses.dataclass(frozen=True)
class Description:
    """A tensor's statistics. NaNs count in `size` and `count_nan`, and are left out of the rest.

    Missing values count in `size` alone. With no other elements, `min` and `max` are None and
    `mean` and `std` are NaN.
    """

    __slots__ = _FIELDS

    dtype: str
    shape: tuple[int, ...]
    size: int
    min: float | None
    max: float | None
    mean: float
    std: float
    count: int
    count_nonzero: int
    count_nan: int
    count_inf: int
    device: str

    @property
    def zeros(self) -> int:
        """How many elements are 0."""
        return self.count - self.count_nonzero

    @property
    def count_missing(self) -> int:
        """How many elements are missing values, as a mask or a file declares them."""
        return self.size - self.count - self.count_nan

    def __getstate__(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    def __setstate__(self, fields: dict[str, Any]) -> None:
        Description.__init__(self, **fields)


_DESCRIBER = (
    Description,
    tuple(map(_dtypes.NAMES.get, range(max(_dtypes.NAMES) + 1))),
    tuple(getattr(Description, name) for name in _FIELDS),
)


def _names_tell_apart(found: list[tuple[str, Description]]) -> dict[str, Description]:
    """A table's columns may have one name."""
    described: dict[str, Description] = {}
    counts: collections.Counter[str] = collections.Counter()
    for name, description in found:
        key = name
        while key in described:
            counts[name] += 1
            key = f"{name}#{counts[name] + 1}"
        described[key] = description
    return described


def describe(x: Input, /, *, device: str | None = None) -> Description:
    """The statistics of one tensor, from one pass over it."""
    operand, mask, _, _ = operands_prepare(examine(x, may_round=True), None)
    wanted = text_optional(device, "the device")
    description: Description = _core.describe(_DESCRIBER, operand, mask, wanted)
    return description


def describe_all(
    tensors: Tensors,
    /,
    *,
    sort: str | None = None,
    top: int | None = None,
    output: str | os.PathLike[str] | None = None,
    device: str | None = None,
    **selection: Unpack[Selection],
) -> dict[Any, Description]:
    """As `describe`, for each tensor of a mapping, a list, a file or a folder of weight files.

    A list's tensors go by their places, and a text table gives one description for each of its
    columns of numbers. Without the first three keywords it waits for a GPU only once.

    Args:
        sort: A column of the command's table, such as "absmax", to order them by, largest first.
        top: How many of the first to keep.
        output: A .csv, .md or .html file to write them to as well.
    """
    wanted, sheet = text_optional(device, "the device"), sheet_encode(sort, top, output)
    if is_collection(tensors) and not any(sheet):
        return each_answer(
            members_select(tensors, selection),
            device,
            together=lambda values: _core.describe_all(_DESCRIBER, values, None),
            alone=lambda value: describe(value, device=device),
        )
    named = Named(tensors, selection, "describe")
    if named.has_gaps:
        raise InvalidError("sort, top and output take no tensor with missing values")
    described = _names_tell_apart(_core.describe_all(_DESCRIBER, named.operand, wanted, sheet))
    return {named.keys.get(os.fsencode(name), name): one for name, one in described.items()}
