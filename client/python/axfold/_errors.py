"""The exceptions. Each is an `Error`, and most are also the built-in one that a caller expects."""

import sys
import warnings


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
    """The device that was named, or that a tensor is on, cannot be used."""


class DeviceLostError(Error):
    """A GPU failed, and what it held is gone."""


class TimedOutError(Error, TimeoutError):
    """A request took longer than the timeout, and was cancelled."""


class OmissionWarning(UserWarning):
    """A part of a file, a folder or a mapping was left out, such as a column of text."""


_KINDS: dict[str, type[Error]] = {
    "invalid": InvalidError,
    "not_found": NotFoundError,
    "no_memory": OutOfMemoryError,
    "limit": LimitError,
    "permission": PermissionDeniedError,
    "io": InputError,
    "unsupported": UnsupportedError,
    "no_daemon": NoDaemonError,
    "disconnected": DisconnectedError,
    "no_device": NoDeviceError,
    "device_lost": DeviceLostError,
    "timeout": TimedOutError,
    "forked": StaleError,
    "stale": StaleError,
}


def of_status(status: str, message: bytes) -> Error:
    return _KINDS.get(status, Error)(message.decode(errors="replace"))


def omissions_warn(omissions: list[bytes]) -> None:
    """The warnings name the line that called the package."""
    if not omissions:
        return
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__package__", "") == __package__:
        frame, level = frame.f_back, level + 1
    for omission in dict.fromkeys(omissions):
        warnings.warn(omission.decode(errors="replace"), OmissionWarning, stacklevel=level)
