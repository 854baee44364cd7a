"""Describing and comparing tensors, as the commands of these names do."""

import collections
import dataclasses
import math
import os
from ctypes import POINTER, byref, c_int, c_size_t
from typing import Any, Literal, TypeAlias

import numpy as np

from axfold import _dtypes
from axfold._annotated import Annotated, align, unit_find
from axfold._arguments import text_optional
from axfold._connection import Connection
from axfold._constants import DIFF_ABSENT, TABLE_BY_COLUMN
from axfold._errors import InvalidError
from axfold._files import File, OpenFile, Reading, Selection, select
from axfold._inputs import (
    Input,
    Operand,
    Source,
    attach,
    connection_for,
    examine,
    is_in_memory,
    operand_of,
)
from axfold._library import Failure, Findings, ReduceOptions, lib, view_of
from axfold._operands import (
    examine_beside,
    mask_combine,
    mask_load,
    operand_optional,
    operands_prepare,
)
from axfold._spec import result_read
from axfold._typing import Unpack

Verdict: TypeAlias = Literal["equal", "close", "different", "shape", "only_a", "only_b"]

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


@dataclasses.dataclass(frozen=True)
class Difference:
    """How far a tensor is from its reference, b.

    Attributes:
        verdict: "equal", "close" (within the tolerances) or "different". The elements are not
            compared, and the rest is None, for "shape", "only_a" and "only_b".
        count_mismatch: How many elements have ``abs(a - b) > atol + rtol * abs(b)``.
        first_mismatch: The coordinates of the first of them, in C order.
    """

    verdict: Verdict
    max_abs_diff: float | None = None
    max_rel_diff: float | None = None
    rel_l2_error: float | None = None
    cosine: float | None = None
    count_mismatch: int | None = None
    first_mismatch: tuple[int, ...] | None = None
    device: str | None = None

    @property
    def differs(self) -> bool:
        """Whether the two are neither equal nor close."""
        return self.verdict not in ("equal", "close")


def _describe(connection: Connection, tensor: int, options: ReduceOptions) -> list[Description]:
    """One for the tensor, or if the options have an axis one for each of its columns."""
    ops, count = POINTER(c_int)(), c_size_t()
    arguments = (byref(ops), byref(count), tensor, byref(options))
    result = connection.make(lib.axf_result_release, lib.axp_describe, *arguments)
    names = [lib.axf_op_name(ops[index]).decode() for index in range(count.value)]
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
    connection: Connection, table: OpenFile, options: ReduceOptions
) -> dict[str, Description]:
    names = table.columns(0)
    if table.view(0).rank == 2:
        options.axes, options.axis_count = (c_int * 1)(0), 1
    elif not names:
        names = (table.name(0),)
    described: dict[str, Description] = {}
    counts: collections.Counter[str] = collections.Counter()
    for place, description in enumerate(_describe(connection, table.attach(0), options)):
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
        reading = Reading(use=lib.axp_table_use(byref(options)), rounded=True)
        options.mask = attach(mask, connection)
        tensor = Source(operand, connection, reading).single().attach()
        return _describe(connection, tensor, options)[0]

    return connection_for(operand).run(work)


def _select(path: str | os.PathLike[str] | File, selection: Selection) -> Operand:
    given = examine(path)
    if given.valid is not None or given.names or given.labels or given.unit is not None:
        raise TypeError("expected a path; for an array, call describe or diff")
    return select(given.values, selection) if isinstance(given.values, File) else operand_of(given)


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
    operand = _select(path, selection)
    options = ReduceOptions(device=text_optional(device, "the device"))

    def work(connection: Connection) -> dict[str, Description]:
        source = Source(operand, connection, Reading(every=True, use=TABLE_BY_COLUMN, rounded=True))
        if source.file and lib.axp_file_is_table(source.file.address, 0):
            return _columns_describe(connection, source.file, options)
        return {source.name(i): _describe(connection, source.attach(i), options)[0] for i in source}

    return connection_for(operand).run(work)


def _pair_compare(
    connection: Connection, a: Source, i: int, b: Source, j: int, options: ReduceOptions
) -> Difference:
    if DIFF_ABSENT in (i, j):
        b.view(j) if i == DIFF_ABSENT else a.view(i)  # raises for one that cannot be read
        return Difference("only_b" if i == DIFF_ABSENT else "only_a")
    shape = a.view(i, measured=True).extents
    if shape != b.view(j, measured=True).extents:
        return Difference("shape")
    found, failure = Findings(), Failure()
    if a.file and b.file:
        if not lib.axp_files_check_labels(a.file.address, i, b.file.address, j, failure):
            connection.fail(failure, InvalidError, a.file.subject(i))
    arguments = (byref(found), a.attach(i), b.attach(j), byref(options))
    result = connection.make(lib.axf_result_release, lib.axp_diff, *arguments)
    max_abs_diff, max_rel_diff, rel_l2_error, cosine = found.measures
    return Difference(
        verdict="different" if found.mismatches else "equal" if max_abs_diff == 0 else "close",
        max_abs_diff=max_abs_diff,
        max_rel_diff=max_rel_diff,
        rel_l2_error=rel_l2_error,
        cosine=cosine,
        count_mismatch=found.mismatches,
        first_mismatch=tuple(found.first[: len(shape)]) if found.mismatches else None,
        device=lib.axf_result_device(result).decode(),
    )


def _sides_open(
    connection: Connection, operands: tuple[Operand, Operand], *, pairing: bool
) -> tuple[Source, Source]:
    paths = [os.fsencode(one.path) if isinstance(one, File) else None for one in operands]
    a, b = (
        Source(operand, connection, Reading(lib.axp_file_takes_every(path, other), pairing=pairing))
        if path
        else Source(operand, connection)
        for operand, path, other in zip(operands, paths, reversed(paths), strict=True)
    )
    return a, b


def _sides_check(*sides: Source) -> None:
    for side in sides:
        if side.file:
            side.file.check_doubts()


def _gaps_count(
    found: Difference, a: Annotated, b: Annotated, where: Annotated | None
) -> Difference:
    """Adds the places where just one side has a value."""
    if found.count_mismatch is None or (a.valid is None and b.valid is None):
        return found
    gaps = np.asarray(
        (True if a.valid is None else a.valid) ^ (True if b.valid is None else b.valid)
    )
    if where is not None:
        gaps = gaps & mask_load(where)
    if not gaps.any():
        return found
    first = tuple(map(int, np.unravel_index(gaps.argmax(), gaps.shape)))
    return dataclasses.replace(
        found,
        verdict="different",
        count_mismatch=found.count_mismatch + int(np.count_nonzero(gaps)),
        first_mismatch=min(first, found.first_mismatch or first),
    )


def diff(
    a: Input,
    b: Input,
    /,
    *,
    atol: float = 0,
    rtol: float = 0,
    where: Input | None = None,
    device: str | None = None,
) -> Difference:
    """Compare a tensor with the reference `b`, of any dtype, in one pass.

    NaN matches NaN, and a missing value only another.
    """
    options = ReduceOptions(atol=atol, rtol=rtol, device=text_optional(device, "the device"))
    x, y = examine(a), examine(b)
    if not (x.labels and y.labels) or x.values.size == y.values.size:
        y = align(y, x, "b")
    unit_find([x, y])
    wanted = examine_beside(where, x if x.names or x.labels else y, "the mask")
    operands = operand_of(x), operand_of(y)
    shapes = {tuple(one.values.shape) for one in (x, y) if is_in_memory(one)}
    if len(shapes) > 1:
        return Difference("shape")
    mask = operand_optional(mask_combine(wanted, x, y))

    def work(connection: Connection) -> Difference:
        first, second = _sides_open(connection, operands, pairing=False)
        options.mask = attach(mask, connection, rereadable=True)
        difference = _pair_compare(connection, first.single(), 0, second.single(), 0, options)
        _sides_check(first, second)
        return difference

    return _gaps_count(connection_for(mask, *operands).run(work), x, y, wanted)


def _pairs_list(connection: Connection, a: Source, b: Source) -> list[tuple[int, int]]:
    pairs, count, failure = (c_size_t * 2 * (a.count + b.count + 1))(), c_size_t(), Failure()
    files = [source.file.address if source.file else None for source in (a, b)]
    if not lib.axp_files_pair(pairs, byref(count), *files, failure):
        connection.fail(failure, InvalidError)
    return [(i, j) for i, j in pairs[: count.value]]


def diff_all(
    a: str | os.PathLike[str] | File,
    b: str | os.PathLike[str] | File,
    /,
    *,
    atol: float = 0,
    rtol: float = 0,
    device: str | None = None,
    **selection: Unpack[Selection],
) -> dict[str, Difference]:
    """As `diff`, for the tensors of two files or folders, which are paired by name."""
    options = ReduceOptions(atol=atol, rtol=rtol, device=text_optional(device, "the device"))
    operands = _select(a, selection), _select(b, selection)

    def work(connection: Connection) -> dict[str, Difference]:
        first, second = _sides_open(connection, operands, pairing=bool(selection))
        differences = {}
        for i, j in _pairs_list(connection, first, second):
            mark = connection.mark()
            side, index = (second, j) if i == DIFF_ABSENT else (first, i)
            name = side.name(index)
            while name in differences and side.file:  # b's, from another folder than a's
                name = f"{side.file.source(index)}:{name}"
            differences[name] = _pair_compare(connection, first, i, second, j, options)
            connection.unwind(mark)
        _sides_check(first, second)
        return differences

    return connection_for(*operands).run(work)
