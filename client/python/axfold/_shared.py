"""Arrays in memory that the daemon maps too."""

import math
from collections.abc import Sequence
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike, NDArray

from axfold import _core, _dtypes
from axfold._arguments import integers
from axfold._inputs import Input, examine, is_in_memory, operand_of


class _SharedBytes:
    """The base of a shared array and so of all its views. The memory goes when this does."""

    def __init__(self, handle: _core.Handle, size: int) -> None:
        self._handle = handle
        self.__array_interface__ = {
            "version": 3,
            "data": (handle.address, False),
            "shape": (size,),
            "typestr": "|u1",
        }


def empty(
    shape: SupportsIndex | Sequence[SupportsIndex], dtype: DTypeLike = np.float64
) -> NDArray[Any]:
    """A new array in memory that is shared with the daemon, in C order and filled with zeros.

    The daemon reads it and any view of it without a copy, so its GPUs can reduce them. The memory
    lasts as long as the last view, whatever becomes of the daemon. Reuse it: first touch costs far
    more than a reduction does.
    """
    number = _dtypes.parse(dtype)
    element = _dtypes.to_numpy(number)
    if _dtypes.is_swapped(dtype):
        element = element.newbyteorder()
    extents = integers(shape, "an extent")
    handle = _core.shared_create(number, extents)
    shared = _SharedBytes(handle, math.prod(extents) * element.itemsize)
    return np.asarray(shared).view(element).reshape(extents)


def is_shared(x: Input, /) -> bool:
    """Whether the daemon reads an array without a copy: it lies within one that `empty` made.

    That ends in a forked child and with the connection. The array is then like any other.
    """
    given = examine(x)
    return is_in_memory(given) and _core.is_shared(operand_of(given))
