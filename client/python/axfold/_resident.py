"""A named tensor in the daemon's memory, and lending it to CUDA programs through DLPack."""

import ctypes
import math
import os
from ctypes import byref, c_int, c_void_p, py_object
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from axfold import _dtypes
from axfold._arguments import text
from axfold._connection import HOME, Connection, Handle
from axfold._errors import InvalidError, PermissionDeniedError, UnsupportedError
from axfold._library import Failure, lib, python_function, view_of
from axfold._memory import DL_CPU, DL_CUDA, capsule_mark_copied, capsule_take, capsule_tensor

_capsule_create = python_function("PyCapsule_New", py_object, c_void_p, c_void_p, c_void_p)


def name_attach(connection: Connection, name: str) -> int:
    connection.synchronize()
    arguments = (connection.client, text(name, "the name"), None)
    return connection.make(lib.axf_tensor_release, lib.axf_tensor_from_name, *arguments)


def download(connection: Connection, tensor: int, dtype: str | None = None) -> NDArray[Any]:
    view = view_of(tensor)
    array = np.empty(view.extents, dtype or _dtypes.to_numpy(view.dtype))
    connection.check(lib.axf_download(array.ctypes.data, array.nbytes, tensor, None))
    return array


def duplicate(connection: Connection, tensor: int, device: bytes | None = None) -> int:
    """A nameless copy in the daemon's memory, by default on the device of `tensor`."""
    arguments = (connection.client, lib.axf_tensor_view(tensor), device, tensor)
    copy = connection.make(lib.axf_tensor_release, lib.resident_create, *arguments)
    connection.check(lib.axf_copy(copy, tensor, None))
    return copy


def _copy_lend(connection: Connection, tensor: int, max_version: tuple[int, int] | None) -> Any:
    """A capsule of a copy. NumPy lends it as unsigned integers, since it lacks some dtypes."""
    dtype = view_of(tensor).dtype
    array = download(connection, tensor, f"u{lib.axf_dtype_size(dtype)}")
    capsule = capsule_take(array, max_version)
    capsule_tensor(capsule).code = _dtypes.DLPACK_CODES[dtype]
    capsule_mark_copied(capsule)
    return capsule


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
        return np.asarray(HOME.run(lambda home: download(home, self._attach(home))), dtype)

    def __dlpack_device__(self) -> tuple[int, int]:
        """DLPack's kind of device, and this process's own number for it."""

        def work(connection: Connection) -> tuple[int, int]:
            tensor = self._address(connection)
            if self.device == "cpu":
                return DL_CPU, 0
            ordinal, failure = c_int(), Failure()
            if not lib.axp_cuda_find(byref(ordinal), self._export(connection, tensor), failure):
                raise BufferError(f"@{self.name}: {failure.text.decode()}")
            return DL_CUDA, ordinal.value

        return HOME.run(work)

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
            return HOME.run(lambda home: _copy_lend(home, self._attach(home), max_version))
        if dl_device is not None and tuple(dl_device) != self.__dlpack_device__():
            raise BufferError(f"@{self.name} can be mapped only on its own GPU")
        versioned = max_version is not None and max_version[0] >= 1

        def work(connection: Connection) -> Any:
            # What was written through an earlier mapping must show on this consumer's stream too.
            tensor = self._attach(connection)
            if copy:
                tensor = duplicate(connection, tensor)
            code = _dtypes.DLPACK_CODES[view_of(tensor).dtype]
            export, managed, failure = self._export(connection, tensor), c_void_p(), Failure()
            arguments = (export, code, versioned, bool(copy), failure)
            if not lib.axp_dlpack_create(byref(managed), *arguments):
                raise BufferError(f"@{self.name}: {failure.text.decode()}")
            destructor = ctypes.cast(lib.axp_dlpack_drop, c_void_p)
            return _capsule_create(managed, lib.axp_dlpack_name(versioned), destructor)

        return HOME.run(work)

    def _bind(self, handle: Handle) -> None:
        view = view_of(handle.address)
        self.shape = view.extents
        self.dtype = _dtypes.NAMES[view.dtype]
        self.device = lib.axf_tensor_device(handle.address).decode()
        self._handle = handle

    def _address(self, connection: Connection) -> int:
        handle = self._handle
        if handle is None or handle.process != os.getpid():
            name_attach(connection, self.name)
            handle = connection.keep()
            self._bind(handle)
        return handle.get(f"the resident tensor @{self.name}")

    def _attach(self, connection: Connection) -> int:
        connection.synchronize()
        return self._address(connection)

    def _export(self, connection: Connection, tensor: int) -> int:
        try:
            return connection.make(lib.axf_export_release, lib.axf_export_get, tensor, None)
        except (InvalidError, PermissionDeniedError, UnsupportedError) as error:
            raise BufferError(f"@{self.name} cannot be mapped: {error}") from error
