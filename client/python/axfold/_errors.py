"""The exceptions. Each is an `Error`, and most are also the built-in one that a caller expects."""

from axfold._library import lib


class Error(Exception):
    """Any failure of axfold's."""


class InvalidError(Error, ValueError):
    """An argument is wrong: an axis, a shape, an operation, a saved state."""


class DTypeError(InvalidError, TypeError):
    """The elements are of a type that axfold does not have."""


class NotFoundError(Error, LookupError):
    """There is no tensor of that name."""


class OutOfMemoryError(Error, MemoryError):
    """The host or a device has no room."""


class LimitError(Error):
    """A quota or a fixed limit would be passed."""


class PermissionDeniedError(Error, PermissionError):
    """This user may not do that."""


class InputError(Error, OSError):
    """A file is damaged or could not be read, or a system call failed."""


class UnsupportedError(Error):
    """This daemon or this version cannot do that."""


class NoDaemonError(Error, ConnectionError):
    """Nothing answers on the socket, and no daemon could be started."""


class DisconnectedError(Error, ConnectionError):
    """The daemon went away during the call. The next call connects anew."""


class StaleError(DisconnectedError):
    """The object went with an earlier connection, or belongs to the parent process."""


class NoDeviceError(Error):
    """The daemon does not have the device that was named."""


class DeviceLostError(Error):
    """A GPU failed, and what it held is gone."""


class TimedOutError(Error, TimeoutError):
    """A request took longer than the timeout given to `connect`, and was cancelled."""


class OmissionWarning(UserWarning):
    """A part of a file or a folder was left out, such as a column of text."""


_KINDS: dict[bytes, type[Error]] = {
    b"invalid": InvalidError,
    b"not_found": NotFoundError,
    b"no_memory": OutOfMemoryError,
    b"limit": LimitError,
    b"permission": PermissionDeniedError,
    b"io": InputError,
    b"unsupported": UnsupportedError,
    b"no_daemon": NoDaemonError,
    b"disconnected": DisconnectedError,
    b"no_device": NoDeviceError,
    b"device_lost": DeviceLostError,
    b"timeout": TimedOutError,
    b"forked": StaleError,
    b"stale": StaleError,
}


def of_status(status: int, message: bytes) -> Error:
    """A failure that has no status is one of the arguments."""
    return _KINDS.get(lib.axf_status_name(status) if status else b"invalid", Error)(
        message.decode(errors="replace")
    )
