"""The private C library, as ctypes sees it: axfold.h, the shim and client/jobs, declared again."""

import ctypes
import os
from ctypes import POINTER, c_bool, c_char, c_char_p, c_double, c_int, c_int64, c_size_t, c_uint64
from ctypes import c_void_p as pointer
from typing import Any, ClassVar

from axfold._constants import (
    AXF_MAX_RANK,
    DEVICE_NAME_BYTES,
    DIFF_MEASURES,
    OP_NAME_BYTES,
    SPEC_MAX_OPS,
)


class View(ctypes.Structure):
    _fields_ = [
        ("dtype", c_int),
        ("byte_order", c_int),
        ("rank", c_int64),
        ("offset", c_int64),
        ("shape", c_int64 * AXF_MAX_RANK),
        ("strides", c_int64 * AXF_MAX_RANK),
    ]

    @property
    def extents(self) -> tuple[int, ...]:
        return tuple(self.shape[: self.rank])


class Options(ctypes.Structure):
    """A structure that begins with its own size."""

    _fields_: ClassVar[list[tuple[str, Any]]] = [("size", c_size_t)]

    def __init__(self, **fields: object) -> None:
        super().__init__(ctypes.sizeof(self), **fields)


class ConnectOptions(Options):
    _fields_ = [
        ("socket", c_char_p),
        ("daemon", c_char_p),
        ("timeout_ms", c_int64),
        ("flags", c_uint64),
        ("progress", pointer),
        ("progress_context", pointer),
    ]


class ReduceOptions(Options):
    _fields_ = [
        ("axes", POINTER(c_int)),
        ("axis_count", c_size_t),
        ("flags", c_uint64),
        ("ddof", c_double),
        ("device", c_char_p),
        ("outputs", pointer),
        ("parameters", POINTER(c_double)),
        ("mask", pointer),
        ("other", pointer),
        ("bin_count", c_int64),
        ("range_low", c_double),
        ("range_high", c_double),
        ("atol", c_double),
        ("rtol", c_double),
    ]


class BatchOptions(Options):
    _fields_ = [
        ("origin", POINTER(c_int64)),
        ("flags", c_uint64),
        ("mask", pointer),
        ("other", pointer),
    ]


class MergeOptions(Options):
    _fields_ = [("origin", POINTER(c_int64))]


class NameOptions(Options):
    _fields_ = [("ttl_ms", c_int64), ("flags", c_uint64)]


class SavedState(ctypes.Structure):
    _fields_ = [("data", pointer), ("size", c_size_t)]


class StateInfo(ctypes.Structure):
    _fields_ = [
        ("dtype", c_int),
        ("rank", c_int),
        ("shape", POINTER(c_int64)),
        ("ops", POINTER(c_int)),
        ("op_count", c_size_t),
        ("options", POINTER(ReduceOptions)),
    ]


# Of a name's or a device's info only the name is read, which comes first.
_Names = POINTER(POINTER(c_char_p))


class NameList(ctypes.Structure):
    _fields_ = [("count", c_size_t), ("names", _Names)]


class Info(ctypes.Structure):
    _fields_ = [
        ("version", c_char_p),
        ("socket", c_char_p),
        ("pid", c_int64),
        ("uptime_ms", c_uint64),
        ("client_count", c_uint64),
        ("request_count", c_uint64),
        ("buffer_count", c_uint64),
        ("device_count", c_size_t),
        ("devices", _Names),
    ]


class Selection(ctypes.Structure):
    _fields_ = [
        ("match", POINTER(c_char_p)),
        ("exclude", POINTER(c_char_p)),
        ("floats", c_bool),
        ("has_rank", c_bool),
        ("rank", c_int),
    ]


class TableOptions(ctypes.Structure):
    _fields_ = [
        ("columns", c_char_p),
        ("skip_rows", c_int64),
        ("skip_footer", c_int64),
        ("header", c_int),
        ("use", c_int),
        ("decimal", c_char),
        ("summary_kept", c_bool),
        ("rounded", c_bool),
    ]


class InputOptions(ctypes.Structure):
    _fields_ = [
        ("selection", Selection),
        ("every", c_bool),
        ("may_be_empty", c_bool),
        ("pairing", c_bool),
        ("table", TableOptions),
        ("missing", c_char_p),
        ("dtype", c_int),
        ("shape", POINTER(c_int64)),
        ("rank", c_int),
        ("has_offset", c_bool),
        ("offset", c_int64),
        ("endian", c_int),
        ("slice", c_char_p),
        ("reshape", pointer),
        ("reshape_rank", c_int),
        ("progress", pointer),
        ("progress_context", pointer),
    ]


class Locator(ctypes.Structure):
    _fields_ = [
        ("name", c_char_p),
        ("resident", c_bool),
        ("tensor", pointer),
        ("options", POINTER(InputOptions)),
    ]


class Reading(ctypes.Structure):
    _fields_ = [
        ("every", c_bool),
        ("may_be_empty", c_bool),
        ("pairing", c_bool),
        ("use", c_int),
        ("rounded", c_bool),
    ]


class Source(ctypes.Structure):
    _fields_ = [
        ("count", c_size_t),
        ("path", c_char_p),
        ("key", c_char_p),
        ("tabular", c_bool),
        ("counter", c_bool),
        ("view", View),
        ("labels", POINTER(c_char_p)),
        ("tensor", pointer),
    ]


class Outcome(ctypes.Structure):
    _fields_ = [
        ("input", View),
        ("device", c_char_p),
        ("views", View * SPEC_MAX_OPS),
        ("data", pointer * SPEC_MAX_OPS),
    ]


class Side(ctypes.Structure):
    _fields_ = [("path", c_char_p), ("name", c_char_p), ("key", c_char_p), ("view", View)]


class Findings(ctypes.Structure):
    _fields_ = [
        ("measures", c_double * DIFF_MEASURES),
        ("mismatches", c_int64),
        ("first", c_int64 * AXF_MAX_RANK),
    ]


class Comparison(ctypes.Structure):
    _fields_ = [
        ("sides", Side * 2),
        ("verdict", c_int),
        ("device", c_char * DEVICE_NAME_BYTES),
        ("findings", Findings),
    ]


class Failure(ctypes.Structure):
    _fields_ = [("text", c_char * 512), ("status", c_int)]


OpName = c_char * OP_NAME_BYTES

# Each is the result and then the parameters, a letter for each.
_TYPES: dict[str, Any] = {
    "-": None,
    "b": c_bool,
    "c": c_char,
    "d": c_double,
    "f": POINTER(Failure),
    "i": c_int,
    "p": pointer,
    "s": c_char_p,
    "u": ctypes.c_uint8,
    "z": c_size_t,
}
# These may wait or copy, and release the GIL meanwhile.
_SLOW = {
    "axf_connect": "i pp",
    "axf_disconnect": "- p",
    "axf_tensor_create": "i ppiippp",
    "axf_tensor_from_name": "i ppsp",
    "axf_tensor_release": "- p",
    "axf_copy": "i ppp",
    "axf_download": "i pzpp",
    "axf_reduce": "i pppzpp",
    "axf_state_create": "i ppiippzpp",
    "axf_state_add": "i pppp",
    "axf_state_finish": "i pppp",
    "axf_state_release": "- p",
    "axf_state_save": "i ppp",
    "axf_state_merge": "i ppzpp",
    "axf_state_info_get": "i pppz",
    "axf_name_set": "i pspp",
    "axf_name_remove": "i psp",
    "axf_name_list_get": "i ppp",
    "axf_export_get": "i ppp",
    "axf_export_release": "- p",
    "axf_info_get": "i ppp",
    "axp_range_find": "b pppf",
    "axp_edges_fill": "- pp",
    "resident_create": "i pppsp",
    "axp_call_release": "- p",
    "axp_source_open": "p ppp",
    "axp_join": "p ppipzpbb",
    "axp_diff": "b ppppb",
    "source_make_seekable": "b p",
    "source_measure": "b p",
    "source_attach": "b p",
    "describe_start": "i pppp",
    "diff_takes_every": "b ss",
    "axp_cuda_find": "b ppf",
    "axp_cuda_synchronize": "b f",
    "axp_dlpack_create": "b ppubbf",
}
# These keep it, since getting it back from a busy thread takes milliseconds.
_QUICK = {
    "axf_version": "s",
    "axf_dtype_from_name": "i s",
    "axf_dtype_size": "z i",
    "axf_op_name": "s i",
    "axf_op_result_dtype": "i ii",
    "axf_status_name": "s i",
    "axf_message": "s p",
    "axf_tensor_from_memory": "i pppzp",
    "axf_tensor_from_view": "i ppp",
    "axf_tensor_view": "p p",
    "axf_tensor_data": "p p",
    "axf_tensor_device": "s p",
    "axf_result_tensor": "p pz",
    "axf_result_data": "p pz",
    "axf_result_device": "s p",
    "axf_result_release": "- p",
    "axf_saved_state_release": "- p",
    "axf_state_info_release": "- p",
    "axf_name_list_release": "- p",
    "axf_info_release": "- p",
    "axp_interpreter_set": "- p",
    "axp_client_create": "p",
    "axp_client_is_alive": "b p",
    "axp_op_traits": "i i",
    "table_use_of": "i p",
    "axp_call_create": "i ppp",
    "axp_call_failure": "s pp",
    "axp_call_omission": "s pz",
    "axp_source_single": "b p",
    "op_parse": "b ppsf",
    "op_format": "- pid",
    "option_check_used": "b sipzf",
    "source_select": "b pz",
    "source_column": "s p",
    "source_check": "b pi",
    "describe_ops_of": "p pp",
    "verdict_name": "s i",
    "axp_dlpack_name": "p b",
}
# In the order of the shim's `struct interpreter`.
_INTERPRETER = (
    "PyGILState_Ensure",
    "PyGILState_Release",
    "PyErr_CheckSignals",
    "PyErr_Fetch",
    "PyCapsule_IsValid",
    "PyCapsule_GetPointer",
)


def _load() -> ctypes.CDLL:
    path = os.path.join(os.path.dirname(__file__), "libaxfold_python.so")
    try:
        library, holding = ctypes.CDLL(path), ctypes.PyDLL(path)
    except OSError as error:
        raise ImportError(f"axfold cannot load its library: {error}") from error
    for name, signature in (_SLOW | _QUICK).items():
        function = (holding if name in _QUICK else library)[name]
        function.restype = _TYPES[signature[0]]
        function.argtypes = [_TYPES[letter] for letter in signature[2:]]
        setattr(library, name, function)
    functions = [ctypes.cast(ctypes.pythonapi[name], pointer) for name in _INTERPRETER]
    library.axp_interpreter_set((pointer * len(functions))(*functions))
    return library


lib = _load()
# For a tensor that has no buffer of its own in the daemon, so that its release does not wait.
view_release = ctypes.PYFUNCTYPE(None, pointer)(("axf_tensor_release", lib))


def python_function(name: str, result: Any, *parameters: Any) -> Any:
    """One of CPython's own, with a prototype that no other user of ctypes shares."""
    return ctypes.PYFUNCTYPE(result, *parameters)((name, ctypes.pythonapi))


def view_of(tensor: int) -> View:
    """It is the tensor's, and valid as long as that is."""
    return View.from_address(lib.axf_tensor_view(tensor))
