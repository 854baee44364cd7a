"""What the workers run. No task leaves anything in a daemon, so any may run again, anywhere."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

import axfold


class Part(NamedTuple):
    """A saved state, of the whole along the reduced axes and of one chunk along the kept ones."""

    shape: tuple[int | None, ...]
    saved: bytes


@dataclass(frozen=True)
class Plan:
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

    def chunk_save(self, place: tuple[slice, ...], chunk: Any, *operands: Any) -> Part:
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
            return Part(tuple(shape), state.to_bytes())

    def parts_merge(self, *parts: Part) -> Part:
        with self._state_open(parts[0].shape) as state:
            self._state_fill(state, parts)
            return Part(parts[0].shape, state.to_bytes())

    def parts_finish(self, *parts: Part) -> dict[str, Any]:
        with self._state_open(parts[0].shape) as state:
            self._state_fill(state, parts)
            return dict(state.result())

    def _state_open(self, shape: tuple[int | None, ...]) -> axfold.State:
        return axfold.State(self.ops, self.dtype, shape, self.axes, **self.options)

    @staticmethod
    def _state_fill(state: axfold.State, parts: Sequence[Part]) -> None:
        # Chunks that could not be told their rows follow one another, as the tree keeps its order.
        for part in parts:
            state.merge(part.saved, origin=None if part.shape[0] is None else 0)


def result_pick(results: Mapping[str, Any], op: str, restored: tuple[int, ...]) -> Any:
    return np.expand_dims(results[op], restored) if restored else results[op]
