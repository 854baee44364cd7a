"""Lending GPU memory through DLPack, with doubles for the driver and for the daemon's export.

It checks the capsules and the calls to the driver. tests/bench/package.py tries a real GPU.
"""

import ctypes
import os
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import axfold
from axfold import _core

capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
FLAGS_OFFSET, TENSOR_OFFSET = 24, 32  # in DLManagedTensorVersioned
DEVICE_OFFSET = 8  # in DLTensor


class AsHost:
    """Relabels a capsule, so that NumPy is its consumer."""

    def __init__(self, capsule):
        self.capsule, name = capsule, capsule_name(capsule)
        tensor = capsule_pointer(capsule, name) + TENSOR_OFFSET * (name == b"dltensor_versioned")
        device = (ctypes.c_int32 * 2).from_address(tensor + DEVICE_OFFSET)
        assert device[:] == [2, 1]
        device[:] = 1, 0

    def __dlpack__(self, **options):
        return self.capsule


def exercise(library):
    driver = ctypes.CDLL(library)

    def counter(name):
        return ctypes.c_int.in_dll(driver, name)

    def held():
        return {counter(name).value for name in ("handles", "reservations", "mappings")}

    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    tensor = axfold.put("lent", x, device="cpu")
    descriptor = os.memfd_create("gpu")
    os.write(descriptor, bytes(256) + x.tobytes())
    view = struct.pack("iiqq16q16q", 12, 0, 2, 256, *x.shape, *[0] * 14, *x.strides, *[0] * 14)
    uuid, copies = b"b" * 16, []

    def export(handle, copy):
        copies.append(copy)
        return os.dup(descriptor), 4096, b"cuda:0", uuid, view

    tensor.device, _core.export = "cuda:0", export
    assert tensor.__dlpack_device__() == (2, 1)

    for version, name in (None, b"dltensor"), ((1, 0), b"dltensor_versioned"):
        capsule = tensor.__dlpack__(stream=1, max_version=version, dl_device=(2, 1))
        assert capsule_name(capsule) == name and held() == {1}
        del capsule
        assert held() == {0}

    mapped = np.from_dlpack(AsHost(tensor.__dlpack__()))
    assert mapped.dtype == x.dtype and (mapped == x).all() and held() == {1}
    os.pwrite(descriptor, np.float32(9).tobytes(), 256)
    assert mapped[0, 0] == 9
    counter("synchronizations").value = 0
    axfold.sum(tensor), axfold.sum("@lent"), axfold.get("lent"), axfold.sum(x)
    assert counter("synchronizations").value == 3
    if (child := os.fork()) == 0:
        del mapped
        os._exit(axfold.sum("@lent") != 15 or counter("synchronizations").value != 3)
    assert os.waitpid(child, 0)[1] == 0
    del mapped
    axfold.sum(tensor)
    assert counter("synchronizations").value == 4 and held() == {0}

    for copy, flags in (None, 0), (False, 0), (True, 2):
        capsule = tensor.__dlpack__(max_version=(1, 0), copy=copy)
        address = capsule_pointer(capsule, b"dltensor_versioned") + FLAGS_OFFSET
        assert (ctypes.c_uint64.from_address(address).value, copies[-1]) == (flags, bool(copy))
        del capsule

    for options in {"dl_device": (2, 0)}, {"dl_device": (1, 0), "copy": False}:
        with pytest.raises(BufferError):
            tensor.__dlpack__(**options)
    counter("refuse_access").value = 1
    with pytest.raises(BufferError, match="cuMemSetAccess failed: refused"):
        tensor.__dlpack__()
    assert held() == {0} and counter("depth").value == 0
    counter("refuse_access").value = 0
    kept = tensor.__dlpack__(), np.from_dlpack(AsHost(tensor.__dlpack__()))
    uuid = b"c" * 16
    with pytest.raises(BufferError, match="CUDA_VISIBLE_DEVICES"):
        tensor.__dlpack_device__()
    axfold.remove("lent")
    return kept


def test_a_loan_maps_waits_and_unmaps(folder):
    library, source = folder / "libcuda.so.1", Path(__file__).with_name("driver_double.c")
    compile = ["cc", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o", library, source]
    subprocess.run(compile, check=True)
    subprocess.run([sys.executable, __file__, library], check=True)


if __name__ == "__main__":
    until_exit = exercise(sys.argv[1])
