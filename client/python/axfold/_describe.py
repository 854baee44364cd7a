"""Describing tensors, as the command of that name does."""

import collections
import dataclasses
import math
import os
from ctypes import byref, c_int, c_size_t
from typing import Any

from axfold import _dtypes
from axfold._arguments import text_optional
from axfold._connection import Connection
from axfold._constants import TABLE_BY_COLUMN
from axfold._files import File, Selection
from axfold._inputs import Input, connection_for, examine, operand_select
from axfold._jobs import Job, Source, attach
from axfold._library import Reading, ReduceOptions, lib, view_of
from axfold._operands import operands_prepare
from axfold._spec import result_read
from axfold._typing import Unpack

_NO_EXTREMES: dict[str, Any] = {"min": None, "max": None}


@dataclasses.dataclass(frozen=True)
class Description:
    """A tensor's statistics. NaNs count in `size` and `count_nan`, and are left out of the rest.

    Missing values count in `size` alone. With no other elements, `min` and `max` are None and
    `mean` and `std` are NaN.
    """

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


def _describe(connection: Connection, tensor: int, options: ReduceOptions) -> list[Description]:
    """One for the tensor, or if the options have an axis one for each of its columns."""
    result = connection.make(
        lib.axf_result_release, lib.describe_start, tensor, byref(options), None
    )
    count = c_size_t()
    ops = lib.describe_ops_of(byref(count), tensor)
    names = [lib.axf_op_name(op).decode() for op in (c_int * count.value).from_address(ops)]
    values = [result_read(result, index).ravel().tolist() for index in range(count.value)]
    view = view_of(tensor)
    shape = view.extents[:1] if options.axes else view.extents
    common = {
        "dtype": _dtypes.NAMES[view.dtype],
        "shape": shape,
        "size": math.prod(shape),
        "device": lib.axf_result_device(result).decode(),
    }
    rows = (dict(zip(names, row, strict=True)) for row in zip(*values, strict=True))
    return [Description(**row | common | ({} if row["count"] else _NO_EXTREMES)) for row in rows]


def _columns_describe(
    connection: Connection, table: Source, stem: str, options: ReduceOptions
) -> dict[str, Description]:
    names = table.columns
    if table.fields.view.rank == 2:
        options.axes, options.axis_count = (c_int * 1)(0), 1
    elif not names:
        names = (stem,)
    described: dict[str, Description] = {}
    counts: collections.Counter[str] = collections.Counter()
    for place, description in enumerate(_describe(connection, table.attach(), options)):
        name = key = names[place] if names else f"column {place}"
        while key in described:
            counts[name] += 1
            key = f"{name}#{counts[name] + 1}"
        described[key] = description
    return described


def describe(x: Input, /, *, device: str | None = None) -> Description:
    """The statistics of one tensor, from one pass over it."""
    operand, mask, _ = operands_prepare(examine(x), None)
    options = ReduceOptions(device=text_optional(device, "the device"))

    def work(connection: Connection) -> Description:
        options.mask = attach(mask, connection)
        reading = Reading(use=lib.table_use_of(byref(options)), rounded=True)
        return _describe(connection, attach(operand, connection, reading=reading) or 0, options)[0]

    return connection_for(operand).run(work)


def describe_all(
    path: str | os.PathLike[str] | File,
    /,
    *,
    device: str | None = None,
    **selection: Unpack[Selection],
) -> dict[str, Description]:
    """As `describe`, for each tensor of a file or of the weight files under a folder, by name.

    A text table gives one for each of its columns of numbers.
    """
    operand = operand_select(path, selection)
    options = ReduceOptions(device=text_optional(device, "the device"))

    def work(connection: Connection) -> dict[str, Description]:
        reading = Reading(every=True, use=TABLE_BY_COLUMN, rounded=True)
        source = Job(connection).open(operand, reading)
        described: dict[str, Description] = {}
        for name in source:
            if source.fields.tabular:
                described |= _columns_describe(connection, source, name, options)
            else:
                described[name] = _describe(connection, source.attach(), options)[0]
        return described

    return connection_for(operand).run(work)
