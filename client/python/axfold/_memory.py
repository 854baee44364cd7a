"""Tensors in this process's memory: NumPy's, DLPack's, and the arrays that `empty` shares."""

import bisect
import ctypes
import math
import weakref
from collections.abc import Sequence
from ctypes import (
    POINTER,
    byref,
    c_char_p,
    c_int,
    c_int32,
    c_int64,
    c_ssize_t,
    c_uint8,
    c_void_p,
    py_object,
)
from typing import Any, NamedTuple, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike, NDArray

from axfold import _dtypes
from axfold._arguments import int64_array, integers
from axfold._connection import HOME, Connection, Handle
from axfold._constants import AXF_BIG_ENDIAN, AXF_MAX_RANK, AXF_NATIVE_ENDIAN
from axfold._errors import DTypeError, InvalidError, UnsupportedError
from axfold._library import View, lib, python_function, view_release

DL_CPU, DL_CUDA, DL_CUDA_HOST = 1, 2, 3
_DL_MAJOR = 1
_DL_IS_COPIED = 1 << 1
_PYBUF_READ = 0x100

_memory_view = python_function("PyMemoryView_FromMemory", py_object, c_void_p, c_ssize_t, c_int)
_capsule_name = python_function("PyCapsule_GetName", c_char_p, py_object)
_capsule_pointer = python_function("PyCapsule_GetPointer", c_void_p, py_object, c_char_p)


class _DLTensor(ctypes.Structure):
    _fields_ = [
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("rank", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", ctypes.c_uint64),
    ]


class _DLVersioned(ctypes.Structure):
    _fields_ = [
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("context", c_void_p),
        ("deleter", c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", _DLTensor),
    ]


class _Region(NamedTuple):
    begin: int
    end: int
    handle: "weakref.ref[Handle]"


# The memory of `empty`, by address, so that a view is known however it was made. It is replaced
# under HOME's lock and never changed, so it may be read without.
_regions: list[_Region] = []


class Memory:
    """A view of host memory, with the object that keeps it valid."""

    def __init__(
        self, owner: object, address: int, dtype: int, shape: Sequence[int], strides: Sequence[int]
    ) -> None:
        if len(shape) > AXF_MAX_RANK:
            raise InvalidError(f"a tensor may have {AXF_MAX_RANK} axes, and this has {len(shape)}")
        self.owner = owner
        self.begin = self.end = address
        if all(shape):
            self.end += lib.axf_dtype_size(dtype)
            for extent, stride in zip(shape, strides, strict=True):
                if stride < 0:
                    self.begin += (extent - 1) * stride
                else:
                    self.end += (extent - 1) * stride
        offset = address - self.begin
        self.view = View(dtype, AXF_NATIVE_ENDIAN, len(shape), offset, (*shape,), (*strides,))

    def region(self) -> tuple[Handle, int] | None:
        """The shared memory that holds it, if the daemon has that, and where in it `begin` is."""
        regions = _regions
        index = bisect.bisect_right(regions, self.begin, key=lambda region: region.begin) - 1
        if index < 0 or self.end > regions[index].end:
            return None
        handle = regions[index].handle()
        return (handle, self.begin - regions[index].begin) if handle and handle.is_current else None

    def attach(self, connection: Connection) -> int:
        region = self.region() if connection is HOME else None
        if region:
            view = View.from_buffer_copy(self.view)
            view.offset += region[1]
            arguments: tuple[object, ...] = (region[0].address, byref(view))
            return connection.make(view_release, lib.axf_tensor_from_view, *arguments)
        arguments = (connection.client, self.begin, self.end - self.begin, byref(self.view))
        return connection.make(view_release, lib.axf_tensor_from_memory, *arguments)


def capsule_take(tensor: Any, max_version: tuple[int, int] | None) -> Any:
    try:
        return tensor.__dlpack__(max_version=max_version)
    except TypeError:  # a lender from before DLPack 1
        return tensor.__dlpack__()


def capsule_tensor(capsule: object) -> Any:
    name = _capsule_name(capsule)
    address = _capsule_pointer(capsule, name)
    if name == b"dltensor":
        return _DLTensor.from_address(address)
    if name == b"dltensor_versioned" and _DLVersioned.from_address(address).major == _DL_MAJOR:
        return _DLVersioned.from_address(address).tensor
    raise UnsupportedError(f"the tensor's capsule is not one of DLPack {_DL_MAJOR}")


def capsule_mark_copied(capsule: object) -> None:
    """Only a versioned capsule has flags."""
    name = _capsule_name(capsule)
    if name == b"dltensor_versioned":
        _DLVersioned.from_address(_capsule_pointer(capsule, name)).flags |= _DL_IS_COPIED


def _is_stored(memory: Memory, tensor: Any) -> bool:
    """PyTorch lends a pointer even for a wrapper without storage, or one that has been freed."""
    if not hasattr(tensor, "untyped_storage"):
        return True
    storage = tensor.untyped_storage()
    begin = storage.data_ptr()
    return bool(0 < begin <= memory.begin and memory.end <= begin + storage.nbytes())


def _from_dlpack(tensor: Any) -> Memory:
    if tensor.__dlpack_device__()[0] not in (DL_CPU, DL_CUDA_HOST):
        raise UnsupportedError(
            "the daemon cannot read another program's GPU memory; copy the tensor to the host, or "
            "write it into a resident tensor"
        )
    # PyTorch lends no tensor that has a gradient, lest it be written to.
    if getattr(tensor, "requires_grad", False):
        tensor = tensor.detach()
    # It negates some views lazily, such as x.conj().imag, and would lend them without the sign.
    if hasattr(tensor, "resolve_neg"):
        tensor = tensor.resolve_neg()
    capsule = capsule_take(tensor, (_DL_MAJOR, 1))
    # The capsule is not marked as taken, so it calls the deleter itself when the Memory goes.
    lent = capsule_tensor(capsule)
    dtype = _dtypes.FROM_DLPACK.get((lent.code, lent.bits))
    if dtype is None or lent.lanes != 1:
        raise DTypeError(
            f"axfold has no dtype for DLPack's code {lent.code} of {lent.lanes} x {lent.bits} bits"
        )
    shape = lent.shape[: lent.rank] if lent.rank else []
    if lent.strides:
        steps = lent.strides[: lent.rank]
    else:
        steps = [math.prod(shape[axis + 1 :]) for axis in range(lent.rank)]
    strides = [step * (lent.bits // 8) for step in steps]
    memory = Memory(capsule, (lent.data or 0) + lent.byte_offset, dtype, shape, strides)
    if memory.end > memory.begin and not (lent.data and _is_stored(memory, tensor)):
        raise UnsupportedError(
            f"this {type(tensor).__name__} does not hold its elements; give a plain tensor"
        )
    return memory


def borrow(x: Any) -> Memory:
    """`x` is a NumPy array or scalar, or speaks DLPack."""
    if not isinstance(x, (np.ndarray, np.generic)):
        return _from_dlpack(x)
    array = np.asarray(x)
    dtype = _dtypes.of_numpy(array.dtype)
    memory = Memory(array, array.ctypes.data, dtype, array.shape, array.strides)
    if not array.dtype.isnative:
        memory.view.byte_order = AXF_BIG_ENDIAN
    return memory


def array_read(view: View, data: int) -> Any:
    """A copy of packed elements, which NumPy owns: an array, or a scalar if there are no axes."""
    shape, dtype = view.extents, _dtypes.to_numpy(view.dtype)
    size = math.prod(shape) * dtype.itemsize
    if not size:
        return np.empty(shape, dtype)
    lent: NDArray[Any] = np.ndarray(shape, dtype, _memory_view(data, size, _PYBUF_READ))
    return lent.copy() if shape else lent[()]


class _SharedBytes:
    """The base of a shared array and so of all its views. The memory goes when this does."""

    def __init__(self, handle: Handle, address: int, size: int) -> None:
        self._handle = handle
        self.__array_interface__ = {
            "version": 3,
            "data": (address, False),
            "shape": (size,),
            "typestr": "|u1",
        }


def empty(
    shape: SupportsIndex | Sequence[SupportsIndex], dtype: DTypeLike = np.float64
) -> NDArray[Any]:
    """A new array in memory that is shared with the daemon, in C order and filled with zeros.

    It and any view of it are reduced without a copy. The memory lasts as long as the last view,
    whatever becomes of the daemon. Reuse it: first touch costs far more than a reduction does.
    """
    number = _dtypes.parse(dtype)
    native = _dtypes.to_numpy(number)
    element = np.dtype(dtype)  # which may be swapped
    extents = integers(shape, "an extent")
    size = math.prod(extents) * native.itemsize

    def work(connection: Connection) -> _SharedBytes:
        global _regions
        arguments = (connection.client, number, len(extents), int64_array(extents), None, None)
        tensor = connection.make(lib.axf_tensor_release, lib.axf_tensor_create, *arguments)
        handle = connection.keep()
        address = lib.axf_tensor_data(tensor)
        regions = [region for region in _regions if region.handle()]
        region = _Region(address, address + size, weakref.ref(handle))
        bisect.insort(regions, region, key=lambda region: region.begin)
        _regions = regions
        return _SharedBytes(handle, address, size)

    return np.asarray(HOME.run(work)).view(element).reshape(extents)
