"""The call: it checks what is asked, and gives a Dask array for each operation."""

from __future__ import annotations

import copy
import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any, overload

import dask.array as da
import dask.array.core
import numpy as np
from dask.base import compute, tokenize
from dask.task_spec import Task, TaskRef

import axfold
from axfold import _core, _dtypes
from axfold._annotated import Annotated
from axfold._arguments import integer
from axfold._files import missing_is_declared
from axfold._inputs import dimensions_of
from axfold._labels import axes_find, has_name
from axfold._spec import Axis, Spec
from axfold._typing import Unpack
from axfold.dask._graph import blocks_reduce, layer_add
from axfold.dask._inputs import (
    Files,
    axes_settle,
    extents,
    files_join,
    files_read,
    labels_number,
    operand_align,
    operand_wrap,
)
from axfold.dask._quantiles import quantiles_rechunk
from axfold.dask._results import Results
from axfold.dask._tasks import Plan, result_pick

_INDEX_OPS = (
    "argmin",
    "argmax",
    "first_beyond",
    "first_mismatch",
    "topk",
    "argtopk",
    "bottomk",
    "argbottomk",
)
_OPERANDS = ("where", "other", "weights", "by")


def _spec_check(spec: Spec) -> None:
    names = [term.name for term in spec.terms]
    if len(set(names)) < len(names):
        raise axfold.InvalidError(f"an operation is repeated in {names}")
    if spec.needs_range:
        raise axfold.InvalidError(
            "a histogram of chunks needs range=(low, high); reduce to ['min', 'max'] to find it"
        )


def _merging_check(array: da.Array, spec: Spec, axes: tuple[int, ...]) -> None:
    """Refuses what one request could answer, and merged states cannot."""
    unknown = [axis for axis in axes if math.isnan(array.shape[axis])]
    remedy = "call compute_chunk_sizes() on the array first"
    if len(unknown) > 1:
        raise axfold.InvalidError(
            f"the chunks' sizes are unknown on the reduced axes {tuple(unknown)}, and may be so on "
            f"only one; {remedy}"
        )
    # Chunks that follow one another count their indices only if each is a run in C order.
    runs = unknown == [axes[0]] and all(array.numblocks[axis] == 1 for axis in axes[1:])
    for op in (term.name for term in spec.terms):
        if unknown and not runs and op in _INDEX_OPS:
            raise axfold.InvalidError(
                f"{op} needs the chunks' sizes, which are unknown on axis {unknown[0]}; {remedy}"
            )


@overload
def reduce(  # type: ignore[overload-overlap]
    x: da.Array | Files,
    /,
    ops: str,
    axis: Axis = None,
    *,
    split_every: int = 16,
    stack: bool = False,
    **options: Unpack[axfold.ReduceOptions],
) -> da.Array: ...
@overload
def reduce(
    x: da.Array | Files,
    /,
    ops: Sequence[str],
    axis: Axis = None,
    *,
    split_every: int = 16,
    stack: bool = False,
    **options: Unpack[axfold.ReduceOptions],
) -> Results: ...
def reduce(
    x: da.Array | Files,
    /,
    ops: str | Sequence[str],
    axis: Axis = None,
    *,
    split_every: int = 16,
    stack: bool = False,
    **options: Any,
) -> da.Array | Results:
    """Reduces a Dask array, or files joined along axis 0, as `axfold.reduce` would the whole.

    One operation gives a Dask array, and a list of them gives `Results`. Nothing is read before
    they are computed, but for the files' headers. A task merges at most `split_every` states. The
    options are those of `axfold.reduce` but for `dtype` and `out`. Masks, labels, weights and
    `other` are Dask or NumPy arrays. With `stack`, files of one shape join along a new axis 0.
    """
    if da.Array is not dask.array.core.Array:
        raise axfold.UnsupportedError(
            "axfold.dask does not support Dask's array.query-planning; set that to False"
        )
    names = (ops,) if isinstance(ops, str) else tuple(ops)
    if integer(split_every, "split_every") < 2:
        raise axfold.InvalidError(f"split_every must be at least 2, not {split_every}")
    keepdims = options.pop("keepdims", False)
    if (unwanted := options.pop("where_not", None)) is not None:
        if options.get("where") is not None:
            raise axfold.InvalidError("give either where or where_not")
        options["where"] = da.ma.filled(operand_wrap("where_not", unwanted) == 0, True)
    if options.pop("dtype", None) is not None or options.pop("out", None) is not None:
        raise axfold.InvalidError(
            "dtype and out are not for Dask arrays; call astype on the result"
        )
    operands = {name: one for name in _OPERANDS if (one := options.pop(name, None)) is not None}
    # Lazy numbers, such as range=(x.min(), x.max()), would be computed again by every task.
    options = copy.deepcopy(compute(options)[0])
    if "by" in operands:
        operands["by"], options["groups"] = labels_number(operands["by"], options.get("groups"))
    elif options.get("groups") is not None:
        raise axfold.InvalidError("groups is only for by")
    if "weights" in operands:
        options["weighted"] = True
    if not isinstance(x, str | bytes) and not hasattr(x, "shape") and isinstance(x, Iterable):
        x = files_read(x, stack=stack)
        if missing_is_declared(*x):
            options.setdefault("nan_policy", "omit")
        if has_name(axis):
            axis = axes_find(Annotated(None, names=dimensions_of(x)), axis)
    elif not isinstance(x, da.Array):
        raise TypeError(f"expected a Dask array or a list of files, not {type(x).__name__}")
    elif stack:
        raise axfold.InvalidError("stack=True is for a list of files")
    spec = Spec.parse(names, axis, options)
    _spec_check(spec)
    if isinstance(x, da.Array):
        array, dtype = x, x.dtype.name
    else:
        flat = axis is None and not keepdims and not operands and not stack
        array, dtype = files_join(x, spec.axes, flat=flat, paired=bool(operands))
    dtypes = {
        op: np.dtype(float) if spec.weighted else axfold.result_dtype(op, dtype) for op in names
    }
    axes = axes_settle(spec.axes, array.ndim)
    if not options.get("approximate") and any(t.op == _core.AXF_QUANTILE for t in spec.terms):
        array = quantiles_rechunk(array, dtype, axes, spec.groups)
    arrays = [array, *(operand_align(name, one, array, axes) for name, one in operands.items())]
    given = zip(operands, arrays[1:], strict=True)
    numbers = {name: _dtypes.parse(one.dtype) for name, one in given}
    _core.rehearse(spec.core, _dtypes.parse(dtype), numbers.get("other", numbers.get("weights", 0)))
    if options.get("k", 0) > (length := math.prod(array.shape[axis] for axis in axes)) > 0:
        raise axfold.InvalidError(
            f"k is {options['k']}, but the reduced axes have only {length} elements"
        )
    restored = axes if keepdims else ()
    chunks = tuple(
        (1,) if place in axes else sizes
        for place, sizes in enumerate(array.chunks)
        if keepdims or place not in axes
    )

    merging = any(array.numblocks[place] > 1 for place in axes)
    if merging:
        _merging_check(array, spec, axes)
        # Only a state's first extent may be unknown. The kept axes stay in their order.
        lead = next((place for place in axes if math.isnan(array.shape[place])), 0)
        if lead:
            arrays = [da.moveaxis(one, lead, 0) for one in arrays]
            axes = tuple(sorted(0 if place == lead else place + (place < lead) for place in axes))
    shape, *others = map(extents, arrays)
    plan = Plan(names, dtype, shape, axes, dict(zip(operands, others, strict=True)), options)
    token = tokenize(arrays, names, axes, list(operands), options, split_every)
    graph, top, roots = blocks_reduce(plan, arrays, merging, split_every, token)

    results = {}
    chunks += ((spec.groups,),) if spec.groups else ()
    for term in spec.terms:
        op = term.name
        name = f"axfold-{op}-{tokenize(token, restored)}"
        last = spec.bins if op == "histogram" else int(term.parameter) * term.has(_core.OP_TOP)
        own = (*chunks, (last,)) if last else chunks
        keys = itertools.product([name], *(range(len(sizes)) for sizes in own))
        layer = {
            key: Task(key, result_pick, TaskRef(root), op, restored)
            for key, root in zip(keys, roots, strict=True)
        }
        results[op] = da.Array(layer_add(graph, top, name, layer), name, own, dtype=dtypes[op])
    return results[ops] if isinstance(ops, str) else Results(results)
