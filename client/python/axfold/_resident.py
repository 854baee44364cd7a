"""A named tensor in the daemon's memory, and lending it to CUDA programs through DLPack."""

import contextlib
import math
import os
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from axfold import _core, _dtypes
from axfold._arguments import text
from axfold._core import Handle
from axfold._errors import InvalidError, PermissionDeniedError, UnsupportedError
from axfold._libraries import DL_CPU, DL_CUDA, capsule_take


class Resident:
    """A tensor in the daemon's memory, as `put` and `resident` give it.

    It holds the tensor even if the name is removed or replaced. A forked child and an unpickled
    copy look the name up again.

    Attributes:
        name: As it was given.
        shape: The extent of each axis.
        dtype: NumPy's name, such as "float32". It is a string since NumPy lacks some.
        device: "cpu" or "cuda:N", as the daemon counts.
    """

    name: str
    shape: tuple[int, ...]
    dtype: str
    device: str
    _handle: Handle | None = None  # until an unpickled copy is used

    def __init__(self, name: str, handle: Handle) -> None:
        self.name = name
        self._bind(handle)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __repr__(self) -> str:
        return f"<axfold.Resident @{self.name}: {self.dtype} {self.shape} on {self.device}>"

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_handle"}

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise InvalidError("a resident tensor can only be copied into a NumPy array")
        return np.asarray(_core.download(self._operand(), False), dtype)

    def __dlpack_device__(self) -> tuple[int, int]:
        """DLPack's kind of device, and this process's own number for it."""
        self._operand()
        if self.device == "cpu":
            return DL_CPU, 0
        with self._export(copy=False) as export:
            return DL_CUDA, _core.export_ordinal(export)

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """Map a GPU tensor into this process, for ``torch.from_dlpack`` or ``cupy.from_dlpack``.

        The daemon's work on it has ended, so any `stream` may use it at once. The mapping lasts as
        long as the consumer's tensor. With `copy` it is of a copy that the daemon makes on the GPU.
        The host gets only a copy, and only if it asks for one.
        """
        on_host = self.device == "cpu"
        if on_host or (dl_device is not None and dl_device[0] == DL_CPU):
            if copy is False or (on_host and not copy):
                raise BufferError(f"@{self.name} can only be copied to the host; use axfold.get")
            if dl_device is not None and dl_device[0] != DL_CPU:
                raise BufferError(f"@{self.name} is not on a GPU")
            return self._copy_lend(max_version)
        if dl_device is not None and tuple(dl_device) != self.__dlpack_device__():
            raise BufferError(f"@{self.name} can be mapped only on its own GPU")
        versioned = max_version is not None and max_version[0] >= 1
        with self._export(copy=bool(copy)) as export:
            return _core.export_map(export, versioned, bool(copy))

    def _bind(self, handle: Handle) -> Handle:
        self.shape, dtype, self.device = handle.layout
        self.dtype = _dtypes.NAMES[dtype]
        self._handle = handle
        return handle

    def _operand(self) -> Handle:
        handle = self._handle
        if handle is None or handle.is_inherited:
            return self._bind(_core.lookup(text(self.name, "the name")))
        return handle

    def _copy_lend(self, max_version: tuple[int, int] | None) -> object:
        """NumPy lends the copy as unsigned integers, since it lacks some dtypes."""
        capsule = capsule_take(_core.download(self._operand(), True), max_version)
        _core.capsule_relabel(capsule, _dtypes.NUMBERS[self.dtype])
        return capsule

    @contextlib.contextmanager
    def _export(self, *, copy: bool) -> Iterator[Any]:
        try:
            export = _core.export(self._operand(), copy)
        except (InvalidError, PermissionDeniedError, UnsupportedError) as error:
            raise BufferError(f"@{self.name} cannot be mapped: {error}") from error
        try:
            yield export
        except BufferError as error:
            raise BufferError(f"@{self.name}: {error}") from None
        finally:
            os.close(export[0])
