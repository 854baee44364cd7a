"""Turns files, masks and second inputs into Dask arrays that are cut alike."""

from __future__ import annotations

import math
import os
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import dask.array as da
import numpy as np
from dask.task_spec import DataNode

import axfold
from axfold._annotated import Annotated
from axfold._groups import Groups, labels_read, names_number
from axfold._inputs import axes_check, examine, is_in_memory
from axfold._operands import axes_absent

Files = Iterable[str | os.PathLike[str] | axfold.File]


def extents(array: da.Array) -> tuple[int | None, ...]:
    return tuple(None if math.isnan(extent) else int(extent) for extent in array.shape)


def file_layout(file: axfold.File) -> axfold.Layout:
    layouts = list(axfold.contents(file).values())
    if len(layouts) != 1:
        raise axfold.InvalidError(
            f"{file.path} has {len(layouts)} tensors; pick one with axfold.File(path, match)"
        )
    return layouts[0]


def _columns_check(files: Sequence[axfold.File], layouts: Sequence[axfold.Layout]) -> None:
    """Tables whose columns stand in different orders would be mixed up in silence."""
    first = None
    for file, layout in zip(files, layouts, strict=True):
        first = first or layout.columns
        if layout.columns not in (None, first):
            raise axfold.InvalidError(
                f"{file.path}: its columns are not the first table's; pick them with columns="
            )


def _dimensions_check(files: Sequence[axfold.File], layouts: Sequence[axfold.Layout]) -> None:
    first = Annotated(files[0])
    for file, layout in zip(files, layouts, strict=True):
        if layout.dimensions != layouts[0].dimensions:
            axes_check(Annotated(file), first, str(file.path))


def files_read(paths: Files, *, stack: bool) -> list[axfold.File]:
    """With absolute paths, for the workers."""
    files = [path if isinstance(path, axfold.File) else axfold.File(path) for path in paths]
    if not files:
        raise axfold.InvalidError("the list of files is empty")
    return [replace(one, path=os.path.abspath(one.path), stack=one.stack or stack) for one in files]


def files_join(
    files: Sequence[axfold.File], axes: tuple[int, ...] | None, *, flat: bool, paired: bool
) -> tuple[da.Array, str]:
    """An array whose chunks are the files, and their dtype.

    If `flat`, any shapes join. If `paired`, a mask or a second input tells the columns apart.
    """
    layouts = [file_layout(file) for file in files]
    first = layouts[0]
    ragged = False
    for file, layout in zip(files, layouts, strict=True):
        if layout.dtype != first.dtype:
            raise axfold.DTypeError(
                f"{file.path} is {layout.dtype}, and cannot join the {first.dtype} before it"
            )
        ragged = ragged or not layout.shape or layout.shape[1:] != first.shape[1:]
        if ragged and not flat:
            raise axfold.InvalidError(
                f"{file.path} has the shape {layout.shape}, which does not join {first.shape} "
                "along axis 0; any shapes join only with axis=None, and no where, other or keepdims"
            )
    if paired or (axes is not None and len(axes) < len(first.shape)):
        _columns_check(files, layouts)
        _dimensions_check(files, layouts)
    shapes = [[math.nan if n is None else n for n in layout.shape] for layout in layouts]
    rows = tuple(math.prod(shape) if ragged else shape[0] for shape in shapes)
    rest = () if ragged else tuple((extent,) for extent in shapes[0][1:])
    name = f"axfold-files-{uuid.uuid4().hex}"  # not a hash of the names, since files change
    keys = [(name, index, *(0 for _ in rest)) for index in range(len(files))]
    graph = {key: DataNode(key, file) for key, file in zip(keys, files, strict=True)}
    return da.Array(graph, name, (rows, *rest), dtype=object), first.dtype


def _block_number(block: Any, names: Any) -> Any:
    return names_number(block, names)[0]


def labels_number(by: Any, wanted: Any) -> tuple[Any, int]:
    """Labels as integers, and the number of groups, which the graph needs beforehand."""
    groups = Groups.parse(wanted)
    if not isinstance(by, da.Array):
        labels = labels_read(by, groups)
        numbers = labels.numbers.loaded().values
        if not isinstance(numbers, np.ndarray):
            raise TypeError("by must be a Dask or NumPy array")
        return numbers, labels.groups.size or int(numbers.max(initial=0)) + 1
    if groups.names is not None:
        return by.map_blocks(_block_number, groups.names, dtype=np.intp), groups.size
    if not groups.size or by.dtype.kind not in "iub":
        raise axfold.InvalidError(
            "labels in a Dask array need groups=: their number for integers, or else their names"
        )
    return by, groups.size


def operand_wrap(name: str, value: Any) -> da.Array:
    """As a Dask array, which is masked where a value is missing."""
    if not isinstance(value, da.Array) and is_in_memory(given := examine(value)):
        array = np.asarray(given.values)
        value = da.asanyarray(
            array if given.valid is None else np.ma.array(array, mask=~given.valid)
        )
    if not isinstance(value, da.Array) or value.dtype.kind in "OSU":
        raise TypeError(f"{name} must be a Dask or NumPy array of numbers")
    return value


def operand_align(name: str, value: Any, array: da.Array, axes: tuple[int, ...]) -> da.Array:
    """Cuts it as the array is cut. An extent of 1 stays so, to be broadcast later."""
    operand = operand_wrap(name, value)
    misfit = f"{name} has the shape {operand.shape}, which does not broadcast to {array.shape}"
    if None in extents(operand) + extents(array):
        misfit += "; an unknown extent takes only 1, or an unknown one that is cut alike"
    if name in ("by", "weights"):
        operand = da.expand_dims(operand, axes_absent(extents(operand), extents(array), axes))
    if operand.ndim > array.ndim:
        raise axfold.InvalidError(misfit)
    operand = operand[(None,) * (array.ndim - operand.ndim) + (...,)]
    chunks = {}
    for axis, (own, whole) in enumerate(zip(extents(operand), extents(array), strict=True)):
        if (
            own not in (1, whole)
            or own is None
            and operand.numblocks[axis] != array.numblocks[axis]
        ):
            raise axfold.InvalidError(misfit)
        if own is not None:
            chunks[axis] = array.chunks[axis] if own == whole else (1,)
    if operand.ndim and not any(operand.shape):  # which rechunk would leave as it is
        operand = da.empty(operand.shape, dtype=operand.dtype, chunks=tuple(chunks.values()))
    aligned: da.Array = operand.rechunk(chunks)
    return aligned


def axes_settle(given: tuple[int, ...] | None, rank: int) -> tuple[int, ...]:
    if given is None:
        return tuple(range(rank))
    for one in given:
        if not -rank <= one < rank:
            raise axfold.InvalidError(f"axis {one} is out of range for {rank} axes")
    axes = sorted({one % rank for one in given})
    if len(axes) < len(given):
        raise axfold.InvalidError(f"an axis is repeated in {given}")
    return tuple(axes)
