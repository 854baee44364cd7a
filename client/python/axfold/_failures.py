"""The C code's failures as exceptions."""

from axfold import _constants, _errors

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


def of_status(status: int, message: bytes) -> _errors.Error:
    """A failure that has no status is one of the arguments."""
    return _KINDS.get(status or _constants.AXF_ERROR_INVALID, _errors.Error)(
        message.decode(errors="replace")
    )
