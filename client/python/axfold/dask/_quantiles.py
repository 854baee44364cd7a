"""Cuts an array so that its quantiles are exact."""

from __future__ import annotations

import math

import dask.array as da

import axfold
from axfold import _dtypes

MOST_BYTES = 8 << 30  # of one output's elements, which one worker must hold


def quantiles_rechunk(array: da.Array, dtype: str, axes: tuple[int, ...], groups: int) -> da.Array:
    """Gives each reduced axis one chunk, unless states are exact and smaller than the elements."""
    if all(array.numblocks[axis] == 1 for axis in axes):
        return array
    size = _dtypes.SIZES[_dtypes.parse(dtype)]
    column = size * math.prod(array.shape[axis] for axis in axes)
    if array.dtype == object:
        obstacle = "files are not cut anew; reduce an axfold.Concat of them"
    elif math.isnan(column):
        obstacle = "the chunks' sizes are unknown; call compute_chunk_sizes() on the array first"
    elif column > MOST_BYTES:
        obstacle = f"they are more than {MOST_BYTES >> 30} GiB; reduce fewer axes"
    else:
        obstacle = ""
    if size <= 2 and (obstacle or column > max(groups, 1) * 8 << 8 * size):
        return array
    if obstacle:
        raise axfold.InvalidError(
            f"exact quantiles of {dtype} need all of an output's elements in one chunk, and "
            f"{obstacle}, or give approximate=True for ones within 0.4%"
        )
    kept = dict.fromkeys(range(array.ndim), "auto") if array.size > 0 else {}
    joined: da.Array = array.rechunk(kept | dict.fromkeys(axes, -1))
    return joined
