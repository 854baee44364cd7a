"""The graph: a task for each chunk, and a tree that merges their states in a fixed order."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from dask.layers import ArraySliceDep
from dask.task_spec import Task, TaskRef

from axfold.dask._tasks import Plan


def layer_add(graph: HighLevelGraph, top: str, name: str, layer: dict[Any, Any]) -> HighLevelGraph:
    return HighLevelGraph({**graph.layers, name: layer}, {**graph.dependencies, name: {top}})


def _chunks_map(plan: Plan, arrays: Sequence[da.Array], merging: bool, name: str) -> da.Array:
    """A task for each chunk. Dask fuses it with the one that makes the chunk, so none moves."""
    sizes = tuple(tuple(0 if math.isnan(n) else n for n in own) for own in arrays[0].chunks)
    inputs = [ArraySliceDep(sizes), *arrays]
    index = tuple(range(arrays[0].ndim))
    leaves: da.Array = da.blockwise(
        partial(Plan.chunk_save if merging else Plan.chunk_reduce, plan),
        index,
        *itertools.chain.from_iterable((one, index) for one in inputs),
        name=name,
        align_arrays=False,
        meta=np.empty((0,) * len(index), object),
    )
    return leaves


def _tree_grow(
    layer: dict[Any, Task], plan: Plan, keys: list[Any], root: tuple[Any, ...], split_every: int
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


def blocks_reduce(
    plan: Plan, arrays: Sequence[da.Array], merging: bool, split_every: int, token: str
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
    return layer_add(leaves.dask, leaves.name, name, layer), name, roots
