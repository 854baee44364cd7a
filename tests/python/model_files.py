"""Writers of model files for the tests, and a reader of their values through axfold."""

import collections
import dataclasses
import io
import json
import pickle
import struct
import sys
import types
import zipfile
from unittest import mock

import gguf
import numpy as np

import axfold


def values_of(path, name, **keywords):
    """The maximum over no axis is each element as it is."""
    return np.asarray(axfold.max(axfold.File(path, name, **keywords), axis=()))


# ---- safetensors

SAFETENSORS_TYPES = {
    "uint8": "U8",
    "int8": "I8",
    "int64": "I64",
    "float16": "F16",
    "bfloat16": "BF16",
    "float32": "F32",
    "float64": "F64",
    "float8_e4m3fn": "F8_E4M3",
    "float8_e5m2": "F8_E5M2",
    "float8_e4m3fnuz": "F8_E4M3FNUZ",
    "float8_e5m2fnuz": "F8_E5M2FNUZ",
    "float8_e8m0fnu": "F8_E8M0",
    "float4_e2m1fn": "F4",
}


def nibbles_pack(array):
    codes = array.view(np.uint8)
    return codes[..., 0::2] | codes[..., 1::2] << 4


def safetensors_write(path, tensors):
    header, data = {}, b""
    for name, array in tensors.items():
        kind = SAFETENSORS_TYPES[array.dtype.name]
        own = (nibbles_pack(array.ravel()) if kind == "F4" else array).tobytes()
        offsets = [len(data), len(data) + len(own)]
        header[name] = {"dtype": kind, "shape": array.shape, "data_offsets": offsets}
        data += own
    text = json.dumps(header).encode()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)
    return path


# ---- GGUF


def gguf_write(path, tensors, architecture="test", metadata=(), **keywords):
    """A tensor is an array, or (the bytes of its blocks, their type)."""
    writer = gguf.GGUFWriter(path, architecture, **keywords)
    for key, value in dict(metadata).items():
        (writer.add_array if isinstance(value, list) else writer.add_uint32)(key, value)
    for name, tensor in tensors.items():
        data, kind = tensor if isinstance(tensor, tuple) else (tensor, None)
        writer.add_tensor(name, data, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


# ---- PyTorch. Python's own pickler writes these, with stand-ins for PyTorch's names.

_MODULES = {name: types.ModuleType(name) for name in ("torch", "torch._utils", "torch._tensor")}
_STORAGES = {"float32": "Float", "float64": "Double", "float16": "Half", "int64": "Long"}


def torch_name(path):
    module, name = path.rsplit(".", 1)
    return vars(_MODULES[module]).setdefault(name, type(name, (), {"__module__": module}))


@dataclasses.dataclass
class Call:
    function: object
    arguments: tuple = ()
    state: object = None

    def __reduce__(self):
        return self.function, self.arguments, self.state


@dataclasses.dataclass(eq=False)
class Storage:
    array: np.ndarray

    @property
    def kind(self):
        return _STORAGES.get(self.array.dtype.name, "Untyped")


def view(storage, offset, shape, strides, *metadata):
    common = storage, offset, tuple(shape), tuple(strides), False, collections.OrderedDict()
    if storage.kind != "Untyped":
        return Call(torch_name("torch._utils._rebuild_tensor_v2"), common + metadata)
    dtype = torch_name(f"torch.{storage.array.dtype.name}")
    return Call(torch_name("torch._utils._rebuild_tensor_v3"), (*common, dtype, *metadata))


def tensor(array):
    array = np.array(array, order="C")
    return view(Storage(array), 0, array.shape, [step // array.itemsize for step in array.strides])


def _pickle(content, protocol, legacy):
    storages = []

    class Pickler(pickle.Pickler):
        def persistent_id(self, storage):
            if not isinstance(storage, Storage):
                return None
            if storage not in storages:
                storages.append(storage)
            kind, key = torch_name(f"torch.{storage.kind}Storage"), str(storages.index(storage))
            return ("storage", kind, key, "cpu", storage.array.size) + (None,) * legacy

    stream = io.BytesIO()
    with mock.patch.dict(sys.modules, _MODULES):
        Pickler(stream, protocol).dump(content)
    return stream.getvalue(), {str(key): one.array for key, one in enumerate(storages)}


def archive_write(path, members, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, data in members.items():
            archive.writestr(f"archive/{name}", data)
    return path


def torch_write(path, content, protocol=2, compression=zipfile.ZIP_STORED, order="little"):
    data, arrays = _pickle(content, protocol, legacy=False)
    members = {"data.pkl": data, "byteorder": order}
    for key, array in arrays.items():
        members[f"data/{key}"] = (array.byteswap() if order == "big" else array).tobytes()
    return archive_write(path, members, compression)


def legacy_write(path, content, protocol=2):
    data, arrays = _pickle(content, protocol, legacy=True)
    keys = sorted(arrays, reverse=True)
    head = (0x1950A86A20F9469CFC6C, 1001, {"little_endian": True})
    parts = [*(pickle.dumps(one, protocol) for one in head), data, pickle.dumps(keys, protocol)]
    parts += [struct.pack("<q", arrays[key].size) + arrays[key].tobytes() for key in keys]
    path.write_bytes(b"".join(parts))
    return path
