"""What the workers run. No task leaves anything in a daemon, so any may run again, anywhere."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

import axfold
from axfold.dask._inputs import file_layout


class Part(NamedTuple):
    """A saved state, of the whole along the reduced axes and of one chunk along the kept ones."""

    shape: tuple[int | None, ...]
    saved: bytes


def _fits(shape: Sequence[int | None], wanted: Sequence[int | None]) -> bool:
    return len(shape) == len(wanted) and all(
        extent in (None, own) for own, extent in zip(shape, wanted, strict=True)
    )


@dataclass(frozen=True)
class Plan:
    """What all the tasks of a reduction share. It does not grow with the number of chunks."""

    ops: tuple[str, ...]
    dtype: str
    shape: tuple[int | None, ...]  # None where unknown; of the reduced axes, only the first may be
    axes: tuple[int, ...]
    operands: dict[str, tuple[int | None, ...]]  # the shapes of the arrays that come with it
    options: dict[str, Any]

    def chunk_reduce(self, place: tuple[slice, ...], chunk: Any, *operands: Any) -> dict[str, Any]:
        named = dict(zip(self.operands, operands, strict=True))
        self._chunk_check(place, chunk, named)
        options = self.options | named
        return dict(axfold.reduce(chunk, self.ops, self.axes, **options))

    def chunk_save(self, place: tuple[slice, ...], chunk: Any, *operands: Any) -> Part:
        named = dict(zip(self.operands, operands, strict=True))
        self._chunk_check(place, chunk, named)
        shape = list(self.shape)
        origin = [0] * len(shape)
        for axis, span in enumerate(place):
            if axis not in self.axes:
                known = shape[axis] is not None
                shape[axis] = span.stop - span.start if known else chunk.shape[axis]
            elif shape[axis] is not None:
                origin[axis] = span.start
        with self._state_open(tuple(shape)) as state:
            state.add(chunk, origin=tuple(origin), **named)
            return Part(tuple(shape), state.to_bytes())

    def parts_merge(self, *parts: Part) -> Part:
        with self._state_open(parts[0].shape) as state:
            self._state_fill(state, parts)
            return Part(parts[0].shape, state.to_bytes())

    def parts_finish(self, *parts: Part) -> dict[str, Any]:
        with self._state_open(parts[0].shape) as state:
            self._state_fill(state, parts)
            return dict(state.result())

    def _chunk_check(self, place: tuple[slice, ...], chunk: Any, named: dict[str, Any]) -> None:
        """A chunk unlike its description would move indices, or leave results of no elements."""
        spans = zip(place, self.shape, strict=True)
        wanted = [None if whole is None else span.stop - span.start for span, whole in spans]
        if isinstance(chunk, axfold.File):
            layout = file_layout(chunk)
            shape = layout.shape
            if len(wanted) == 1:  # it may have been joined flat
                shape = (math.prod(n or 0 for n in shape),)
            if layout.dtype != self.dtype or not _fits(shape, wanted):
                raise axfold.InputError(f"{chunk.path} has changed since its header was read")
            return
        shape, dtype = np.shape(chunk), getattr(chunk, "dtype", None)
        if (isinstance(dtype, np.dtype) and dtype.name != self.dtype) or not _fits(shape, wanted):
            raise axfold.InvalidError(
                f"a chunk is {dtype} {shape}, but its array says {self.dtype} {tuple(wanted)}; "
                "give dtype= and chunks= to the call that made it, such as map_blocks"
            )
        for name, operand in named.items():
            unknown = zip(self.operands[name], shape, strict=True)
            if not _fits(np.shape(operand), [n if whole is None else None for whole, n in unknown]):
                raise axfold.InvalidError(
                    f"{name} is not cut as x is: it has a chunk {np.shape(operand)} for one {shape}"
                )

    def _state_open(self, shape: tuple[int | None, ...]) -> axfold.State:
        return axfold.State(self.ops, self.dtype, shape, self.axes, **self.options)

    @staticmethod
    def _state_fill(state: axfold.State, parts: Sequence[Part]) -> None:
        # Chunks that could not be told their rows follow one another, as the tree keeps its order.
        for part in parts:
            state.merge(part.saved, origin=None if part.shape[0] is None else 0)


def result_pick(results: Mapping[str, Any], op: str, restored: tuple[int, ...]) -> Any:
    return np.expand_dims(results[op], restored) if restored else results[op]
