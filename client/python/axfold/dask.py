"""Reductions of Dask arrays and of lists of files, by the daemon of each worker's machine.

A chunk becomes a saved state where it lies, and a tree of tasks merges the states. No task leaves
anything in a daemon, so Dask may run any of them again, anywhere. Building a graph needs no daemon.
"""

from __future__ import annotations

import itertools
import math
import os
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, overload

import numpy as np

import axfold
from axfold._constants import AXF_QUANTILE
from axfold._question import Axis, Question

try:
    import dask.array as da
    from dask.base import DaskMethodsMixin, tokenize
    from dask.highlevelgraph import HighLevelGraph
    from dask.layers import ArraySliceDep
    from dask.task_spec import DataNode, Task, TaskRef
except ImportError as error:
    raise ImportError("axfold.dask needs Dask: install axfold with its extra, 'dask'") from error

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["Results", "reduce"]

_Files = Iterable["str | os.PathLike[str] | axfold.File"]

_INDEX_OPS = ("argmin", "argmax", "first_beyond", "first_mismatch")
_OPERANDS = ("where", "other")


class Results(Mapping[str, da.Array], DaskMethodsMixin):
    """A Dask array for each operation, by name.

    It is a Dask collection too: `compute()` gives a dict, and reads each chunk once for them all.
    """

    def __init__(self, arrays: Mapping[str, da.Array]) -> None:
        self._arrays = dict(arrays)

    def __getitem__(self, op: str) -> da.Array:
        return self._arrays[op]

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)

    def __repr__(self) -> str:
        return f"Results({self._arrays})"

    __dask_optimize__ = staticmethod(da.optimize)
    __dask_scheduler__ = staticmethod(da.Array.__dask_scheduler__)

    def __dask_graph__(self) -> HighLevelGraph:
        return HighLevelGraph.merge(*(array.dask for array in self.values()))

    def __dask_layers__(self) -> list[str]:
        return [array.name for array in self.values()]

    def __dask_keys__(self) -> list[Any]:
        return [array.__dask_keys__() for array in self.values()]

    def __dask_tokenize__(self) -> object:
        return list(self), self.__dask_layers__()

    def __dask_postcompute__(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        return _results_join, ({op: array.__dask_postcompute__() for op, array in self.items()},)

    def __dask_postpersist__(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        return self._rebuild, ()

    def _rebuild(self, graph: Any, **keywords: Any) -> Results:
        steps = {op: array.__dask_postpersist__() for op, array in self.items()}
        return Results({op: step(graph, *more, **keywords) for op, (step, more) in steps.items()})


def _results_join(blocks: Sequence[Any], steps: Mapping[str, Any]) -> dict[str, Any]:
    pairs = zip(blocks, steps.items(), strict=True)
    return {op: step(own, *more) for own, (op, (step, more)) in pairs}


# ---- What workers run ----------------------------------------------------------------------------


class _Part(NamedTuple):
    """A saved state, of the whole along the reduced axes and of one chunk along the kept ones."""

    shape: tuple[int | None, ...]
    saved: bytes


@dataclass(frozen=True)
class _Plan:
    """What all the tasks of a reduction share. It does not grow with the number of chunks."""

    ops: tuple[str, ...]
    dtype: str
    shape: tuple[int | None, ...]  # None where unknown; of the reduced axes, only the first may be
    axes: tuple[int, ...]
    operands: tuple[str, ...]  # the names of the arrays that come with a chunk
    options: dict[str, Any]

    def chunk_reduce(self, chunk: Any, *operands: Any) -> dict[str, Any]:
        options = self.options | dict(zip(self.operands, operands, strict=True))
        return dict(axfold.reduce(chunk, self.ops, self.axes, **options))

    def chunk_save(self, place: tuple[slice, ...], chunk: Any, *operands: Any) -> _Part:
        shape = list(self.shape)
        origin = [0] * len(shape)
        for axis, span in enumerate(place):
            if axis not in self.axes:
                known = shape[axis] is not None
                shape[axis] = span.stop - span.start if known else chunk.shape[axis]
            elif shape[axis] is not None:
                origin[axis] = span.start
        with self._state_open(tuple(shape)) as state:
            named = dict(zip(self.operands, operands, strict=True))
            state.add(chunk, origin=tuple(origin), **named)
            return _Part(tuple(shape), state.to_bytes())

    def parts_merge(self, *parts: _Part) -> _Part:
        with self._state_open(parts[0].shape) as state:
            self._state_fill(state, parts)
            return _Part(parts[0].shape, state.to_bytes())

    def parts_finish(self, *parts: _Part) -> dict[str, Any]:
        with self._state_open(parts[0].shape) as state:
            self._state_fill(state, parts)
            return dict(state.result())

    def _state_open(self, shape: tuple[int | None, ...]) -> axfold.State:
        return axfold.State(self.ops, self.dtype, shape, self.axes, **self.options)

    @staticmethod
    def _state_fill(state: axfold.State, parts: Sequence[_Part]) -> None:
        # Chunks that could not be told their rows follow one another, as the tree keeps its order.
        for part in parts:
            state.merge(part.saved, origin=None if part.shape[0] is None else 0)


def _result_pick(results: Mapping[str, Any], op: str, restored: tuple[int, ...]) -> Any:
    return np.expand_dims(results[op], restored) if restored else results[op]


# ---- Inputs --------------------------------------------------------------------------------------


def _extents(array: da.Array) -> tuple[int | None, ...]:
    return tuple(None if math.isnan(extent) else int(extent) for extent in array.shape)


def _file_layout(file: axfold.File) -> axfold.Layout:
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


def _files_join(paths: _Files, axes: tuple[int, ...] | None, flat: bool) -> tuple[da.Array, str]:
    """An array whose chunks are the files, and their dtype. If `flat`, any shapes join."""
    given = (path if isinstance(path, axfold.File) else axfold.File(path) for path in paths)
    files = [replace(file, path=os.path.abspath(file.path)) for file in given]  # for the workers
    if not files:
        raise axfold.InvalidError("the list of files is empty")
    layouts = [_file_layout(file) for file in files]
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
    if axes is not None and len(axes) < len(first.shape):
        _columns_check(files, layouts)
    shapes = [[math.nan if n is None else n for n in layout.shape] for layout in layouts]
    rows = tuple(math.prod(shape) if ragged else shape[0] for shape in shapes)
    rest = () if ragged else tuple((extent,) for extent in shapes[0][1:])
    name = f"axfold-files-{uuid.uuid4().hex}"  # not a hash of the names, since files change
    keys = [(name, index, *(0 for _ in rest)) for index in range(len(files))]
    graph = {key: DataNode(key, file) for key, file in zip(keys, files, strict=True)}
    return da.Array(graph, name, (rows, *rest), dtype=object), first.dtype


def _array_check(array: da.Array) -> da.Array:
    kind = type(array._meta)
    if issubclass(kind, np.ma.MaskedArray):
        raise TypeError("chunks cannot be masked arrays; give their data, and where= for the mask")
    return array


def _operand_align(name: str, value: Any, array: da.Array) -> da.Array:
    """Cuts it as the array is cut. An extent of 1 stays so, for the daemon to broadcast."""
    operand = _array_check(da.asanyarray(value))
    misfit = f"{name} has the shape {operand.shape}, which does not broadcast to {array.shape}"
    if operand.ndim > array.ndim:
        raise axfold.InvalidError(misfit)
    operand = operand[(None,) * (array.ndim - operand.ndim) + (...,)]
    chunks = {}
    for axis, (own, whole) in enumerate(zip(_extents(operand), _extents(array), strict=True)):
        if (
            own not in (1, whole)
            or own is None
            and operand.numblocks[axis] != array.numblocks[axis]
        ):
            raise axfold.InvalidError(misfit)
        if own is not None:
            chunks[axis] = array.chunks[axis] if own == whole else (1,)
    aligned: da.Array = operand.rechunk(chunks)
    return aligned


def _axes_settle(given: tuple[int, ...] | None, rank: int) -> tuple[int, ...]:
    if given is None:
        return tuple(range(rank))
    for one in given:
        if not -rank <= one < rank:
            raise axfold.InvalidError(f"axis {one} is out of range for {rank} axes")
    axes = sorted({one % rank for one in given})
    if len(axes) < len(given):
        raise axfold.InvalidError(f"an axis is repeated in {given}")
    return tuple(axes)


# ---- Refusals ------------------------------------------------------------------------------------


def _question_check(question: Question) -> None:
    names = [term.name for term in question.terms]
    if len(set(names)) < len(names):
        raise axfold.InvalidError(f"an operation is repeated in {names}")
    if question.needs_range:
        raise axfold.InvalidError(
            "a histogram of chunks needs range=(low, high); reduce to ['min', 'max'] to find it"
        )


def _merging_check(
    array: da.Array, question: Question, dtype: str, axes: tuple[int, ...], approximate: bool
) -> None:
    """Refuses what one daemon could answer, and merged states cannot."""
    exact = not approximate and any(term.op == AXF_QUANTILE for term in question.terms)
    if exact and dtype.endswith(("32", "64")):
        raise axfold.InvalidError(
            f"exact quantiles of {dtype} cannot be merged from chunks; give approximate=True for "
            "ones within 0.4%, or rechunk so that each reduced axis is one chunk"
        )
    unknown = [axis for axis in axes if math.isnan(array.shape[axis])]
    remedy = "call compute_chunk_sizes() on the array first"
    if len(unknown) > 1:
        raise axfold.InvalidError(
            f"the chunks' sizes are unknown on the reduced axes {tuple(unknown)}, and may be so on "
            f"only one; {remedy}"
        )
    # Chunks that follow one another count their indices only if each is a run in C order.
    runs = unknown == [axes[0]] and all(array.numblocks[axis] == 1 for axis in axes[1:])
    for op in (term.name for term in question.terms):
        if unknown and not runs and op in _INDEX_OPS:
            raise axfold.InvalidError(
                f"{op} needs the chunks' sizes, which are unknown on axis {unknown[0]}; {remedy}"
            )


# ---- The graph -----------------------------------------------------------------------------------


def _layer_add(graph: HighLevelGraph, top: str, name: str, layer: dict[Any, Any]) -> HighLevelGraph:
    return HighLevelGraph({**graph.layers, name: layer}, {**graph.dependencies, name: {top}})


def _chunks_map(plan: _Plan, arrays: Sequence[da.Array], merging: bool, name: str) -> da.Array:
    """A task for each chunk. Dask fuses it with the one that makes the chunk, so none moves."""
    inputs: list[Any] = list(arrays)
    if merging:
        sizes = tuple(tuple(0 if math.isnan(n) else n for n in own) for own in arrays[0].chunks)
        inputs.insert(0, ArraySliceDep(sizes))
    index = tuple(range(arrays[0].ndim))
    leaves: da.Array = da.blockwise(
        partial(_Plan.chunk_save if merging else _Plan.chunk_reduce, plan),
        index,
        *itertools.chain.from_iterable((one, index) for one in inputs),
        name=name,
        align_arrays=False,
        meta=np.empty((0,) * len(index), object),
    )
    return leaves


def _tree_grow(
    layer: dict[Any, Task], plan: _Plan, keys: list[Any], root: tuple[Any, ...], split_every: int
) -> None:
    """Adds the tasks that merge the keys' parts, in their order, and finish them under `root`."""
    while len(keys) > split_every:
        groups = [keys[start : start + split_every] for start in range(0, len(keys), split_every)]
        keys = []
        for group in groups:
            key = (root[0].replace("finish", "merge"), len(layer))
            if len(group) > 1:
                layer[key] = Task(key, plan.parts_merge, *map(TaskRef, group))
            keys.append(key if len(group) > 1 else group[0])
    layer[root] = Task(root, plan.parts_finish, *map(TaskRef, keys))


def _blocks_reduce(
    plan: _Plan, arrays: Sequence[da.Array], merging: bool, split_every: int, token: str
) -> tuple[HighLevelGraph, str, list[Any]]:
    """A graph, its top layer, and the key of each block of the results, in C order."""
    leaves = _chunks_map(plan, arrays, merging, f"axfold-chunk-{token}")
    counts = arrays[0].numblocks
    kept = [axis for axis in range(len(counts)) if axis not in plan.axes]
    groups: dict[tuple[int, ...], list[Any]] = {}
    for index in itertools.product(*map(range, counts)):
        groups.setdefault(tuple(index[axis] for axis in kept), []).append((leaves.name, *index))
    if not merging:
        return leaves.dask, leaves.name, [key for (key,) in groups.values()]
    name = f"axfold-finish-{token}"
    roots = [(name, *index) for index in groups]
    layer: dict[Any, Task] = {}
    for root, keys in zip(roots, groups.values(), strict=True):
        _tree_grow(layer, plan, keys, root, split_every)
    return _layer_add(leaves.dask, leaves.name, name, layer), name, roots


@overload
def reduce(  # type: ignore[overload-overlap]
    x: da.Array | _Files,
    ops: str,
    /,
    axis: Axis = None,
    *,
    split_every: int = 16,
    **options: Unpack[axfold.ReduceOptions],
) -> da.Array: ...
@overload
def reduce(
    x: da.Array | _Files,
    ops: Sequence[str],
    /,
    axis: Axis = None,
    *,
    split_every: int = 16,
    **options: Unpack[axfold.ReduceOptions],
) -> Results: ...
def reduce(
    x: da.Array | _Files,
    ops: str | Sequence[str],
    /,
    axis: Axis = None,
    *,
    split_every: int = 16,
    **options: Any,
) -> da.Array | Results:
    """Reduces a Dask array, or files joined along axis 0, as `axfold.reduce` would the whole.

    One operation gives a Dask array, and a list of them gives `Results`. Nothing is read before
    they are computed, but for the files' headers. A task merges at most `split_every` states. The
    options are those of `axfold.reduce`, and `where` and `other` are Dask or NumPy arrays.
    """
    names = (ops,) if isinstance(ops, str) else tuple(ops)
    if split_every < 2:
        raise axfold.InvalidError(f"split_every must be at least 2, not {split_every}")
    keepdims = options.pop("keepdims", False)
    operands = {name: one for name in _OPERANDS if (one := options.pop(name, None)) is not None}
    question = Question.parse(names, axis, options)
    _question_check(question)
    if isinstance(x, da.Array):
        array, dtype = _array_check(x), x.dtype.name
    elif isinstance(x, str | bytes | np.ndarray) or not isinstance(x, Iterable):
        raise TypeError(f"expected a Dask array or a list of files, not {type(x).__name__}")
    else:
        flat = axis is None and not keepdims and not operands
        array, dtype = _files_join(x, question.axes, flat)
    dtypes = {op: axfold.result_dtype(op, dtype) for op in names}
    axes = _axes_settle(question.axes, array.ndim)
    arrays = [array, *(_operand_align(name, one, array) for name, one in operands.items())]
    restored = axes if keepdims else ()
    chunks = tuple(
        (1,) if place in axes else sizes
        for place, sizes in enumerate(array.chunks)
        if keepdims or place not in axes
    )

    merging = any(array.numblocks[place] > 1 for place in axes)
    if merging:
        _merging_check(array, question, dtype, axes, options.get("approximate", False))
        # Only a state's first extent may be unknown. The kept axes stay in their order.
        lead = next((place for place in axes if math.isnan(array.shape[place])), 0)
        if lead:
            arrays = [da.moveaxis(one, lead, 0) for one in arrays]
            axes = tuple(sorted(0 if place == lead else place + (place < lead) for place in axes))
    plan = _Plan(names, dtype, _extents(arrays[0]), axes, tuple(operands), options)
    token = tokenize(arrays, names, axes, list(operands), options, split_every)
    graph, top, roots = _blocks_reduce(plan, arrays, merging, split_every, token)

    results = {}
    for op in names:
        name = f"axfold-{op}-{tokenize(token, restored)}"
        own = (*chunks, (question.bins,)) if op == "histogram" else chunks
        keys = itertools.product([name], *(range(len(sizes)) for sizes in own))
        layer = {
            key: Task(key, _result_pick, TaskRef(root), op, restored)
            for key, root in zip(keys, roots, strict=True)
        }
        results[op] = da.Array(_layer_add(graph, top, name, layer), name, own, dtype=dtypes[op])
    return results[ops] if isinstance(ops, str) else Results(results)
