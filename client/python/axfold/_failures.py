"""The C code's failures as exceptions, in this package's words where it has the command's."""

import re

from axfold import _constants, _dtypes, _errors

_KINDS: dict[int, type[_errors.Error]] = {
    _constants.AXF_ERROR_INVALID: _errors.InvalidError,
    _constants.AXF_ERROR_NOT_FOUND: _errors.NotFoundError,
    _constants.AXF_ERROR_NO_MEMORY: _errors.OutOfMemoryError,
    _constants.AXF_ERROR_LIMIT: _errors.LimitError,
    _constants.AXF_ERROR_PERMISSION: _errors.PermissionDeniedError,
    _constants.AXF_ERROR_IO: _errors.InputError,
    _constants.AXF_ERROR_UNSUPPORTED: _errors.UnsupportedError,
    _constants.AXF_ERROR_NO_DAEMON: _errors.NoDaemonError,
    _constants.AXF_ERROR_DISCONNECTED: _errors.DisconnectedError,
    _constants.AXF_ERROR_NO_DEVICE: _errors.NoDeviceError,
    _constants.AXF_ERROR_DEVICE_LOST: _errors.DeviceLostError,
    _constants.AXF_ERROR_TIMEOUT: _errors.TimedOutError,
    _constants.AXF_ERROR_FORKED: _errors.StaleError,
    _constants.AXF_ERROR_STALE: _errors.StaleError,
}

_KEYWORDS = "columns dtype endian exclude keepdims match missing offset range rank shape".split()
# A phrase stands before any that begins it. The command's "i8" would mean 8 bytes to NumPy.
_PHRASES = {
    "describe lists": "axfold.contents lists",
    "--approx": "approximate=True",
    "--decimal comma": "decimal=','",
    "--decimal point": "decimal='.'",
    "--floats": "floats=True",
    "--header yes": "header=True",
    "--header no": "header=False",
    "--skip-rows": "skip_rows=",
    "--skip-footer": "skip_footer=",
    "--offset 0": "offset=0",
    **{f"--dtype {own}": f"dtype={name!r}" for name, own, _ in _dtypes.TABLE},
    **{f"--{keyword}": f"{keyword}=" for keyword in _KEYWORDS},
    **{own: name for name, own, _ in _dtypes.TABLE},
}
_PHRASE = f"(?<![^ (])({'|'.join(_PHRASES)})(?![^ ,;:)])"


def reword(message: bytes) -> str:
    text = re.sub(_PHRASE, lambda found: _PHRASES[found[0]], message.decode(errors="replace"))
    return re.sub(r"(?<=[a-z]=) (?=[-'0-9])", "", text)  # a value follows its keyword


def of_status(status: int, message: bytes, subject: str = "") -> _errors.Error:
    # Only these speak of dtypes and options. Others quote names and paths, which must stay.
    of_arguments = status == _constants.AXF_ERROR_INVALID
    cause = reword(message) if of_arguments else message.decode(errors="replace")
    return _KINDS.get(status, _errors.Error)(subject + cause)
