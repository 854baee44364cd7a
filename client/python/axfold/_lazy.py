"""Arrays that stay in their files, and are read a block of chunks at a time."""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from axfold import _dtypes

if TYPE_CHECKING:
    from axfold._annotated import Annotated

Block = tuple[slice, ...]


class Lazy:
    """It has axes and elements. Those that are missing are known only once they are read."""

    def __init__(
        self,
        read: "Callable[[Block], Annotated]",
        dtype: np.dtype[Any],
        shape: Sequence[int],
        chunk: Sequence[int],
    ) -> None:
        """`chunk` is empty if it has no chunks."""
        self._read, self._chunk = read, tuple(max(int(extent), 1) for extent in chunk)
        self.dtype, self.shape = dtype.newbyteorder("="), tuple(map(int, shape))
        self.ndim, self.size = len(self.shape), math.prod(self.shape)

    def load(self) -> "Annotated":
        return self._read((slice(None),) * self.ndim)

    def operand(self) -> tuple[Any, ...]:
        """As core/lazy.c reads it."""
        return self._box_read, _dtypes.of_numpy(self.dtype), self.shape, self._chunk

    def _box_read(self, *box: tuple[int, ...]) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        axes = zip(*box, strict=True)
        block = self._read(tuple(slice(at, at + (n - 1) * step + 1, step) for at, n, step in axes))
        values = np.asarray(block.values)
        values = values.astype(values.dtype.newbyteorder("="), copy=False)
        if block.valid is None:
            return values, np.ones(values.shape, np.bool_)
        if values.dtype.kind == "f":
            values = np.where(block.valid, values, values.dtype.type(np.nan))
        return values, block.valid
