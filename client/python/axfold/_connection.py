"""The process's connections to the daemon.

A client of the library belongs to one thread at a time, so each has a lock, and threads share a
few. Shared arrays and resident tensors all live on the first, `HOME`, so that one call can take
any of them together.

A connection outlives its clients. It makes a new one when the daemon has gone, after fork, and when
another socket is named; each time its generation rises, and the handles of earlier ones go stale.
"""

import collections
import ctypes
import os
import sys
import threading
import warnings
from collections.abc import Callable
from ctypes import byref, c_void_p
from typing import NamedTuple, NoReturn, TypeVar

from axfold import _errors
from axfold._arguments import milliseconds, text
from axfold._constants import AXF_CONNECT_START, AXF_ERROR_NO_DAEMON
from axfold._library import ConnectOptions, Failure, Info, lib, python_function

T = TypeVar("T")

# More would gain little, since the daemon spreads each large job over all its cores, and a user's
# quota of connections must serve dozens of workers.
_CONNECTION_COUNT = 4

_restore_exception = python_function("PyErr_Restore", None, c_void_p, c_void_p, c_void_p)


class _Settings(NamedTuple):
    socket: bytes | None = None
    timeout_ms: int = 0
    start: bool = True


_settings = _Settings()


def _settings_get() -> _Settings:
    if _settings.socket is not None:
        return _settings
    return _Settings(os.environb.get(b"AXFOLD_SOCKET") or None, *_settings[1:])


def _daemon_find() -> bytes | None:
    """The wheel's own, which is not on PATH where the environment has not been activated."""
    from importlib import metadata  # slow to import, and seldom needed

    try:
        files = metadata.files("axfold") or []
    except metadata.PackageNotFoundError:
        return None
    return next((os.fsencode(file.locate()) for file in files if file.name == "axfoldd"), None)


def _omissions_warn(omissions: list[str]) -> None:
    """The warnings name the line that called the package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__package__", "") == __package__:
        frame, level = frame.f_back, level + 1
    for omission in dict.fromkeys(omissions):
        warnings.warn(omission, _errors.OmissionWarning, stacklevel=level)


class Connection:
    """A client and its lock. The methods from `make` to `synchronize` are for work in `run`."""

    def __init__(self) -> None:
        self.client: int | None = None
        self.generation = 0
        self.busy = False
        # Each may raise something that says more than the library's message does.
        self.witnesses: list[Callable[[], None]] = []
        # What the work has left out. The caller is warned once the connection is free again.
        self.omissions: list[str] = []
        # What a signal's handler raised during a call.
        self.exception = (c_void_p * 3)()
        self._lock = threading.RLock()
        self._settings = _settings
        self._cleanups: list[tuple[Callable[[int], None], int]] = []
        self._released: collections.deque[tuple[Callable[[int], None], int, int]]
        self._released = collections.deque()
        self._abandoned = -1  # nothing of this generation or an earlier one may be touched

    def run(self, work: Callable[["Connection"], T], *, connected: bool = True) -> T:
        """Runs `work` with the client to itself, and then releases what it has made."""
        try:
            with self._lock:
                if self.busy:
                    raise RuntimeError("axfold was called from within one of its own calls")
                try:
                    self.busy = True
                    if connected and not self.is_alive():
                        self._connect()
                    outcome = work(self)
                finally:
                    try:
                        self.unwind(0)
                        self._raise_interruption()
                    finally:
                        omissions, self.omissions = self.omissions, []
                        self.busy = False
        finally:
            self._collect()
        if omissions:
            _omissions_warn(omissions)
        return outcome

    def release(self, function: Callable[[int], None], address: int, generation: int) -> None:
        """For finalizers, which run at any time: it never waits for another call."""
        self._released.append((function, address, generation))
        self._collect()

    def close(self) -> None:
        self.run(Connection._disconnect, connected=False)

    def make(
        self, release: Callable[[int], None], function: Callable[..., int], *args: object
    ) -> int:
        """Calls a function whose first parameter is its result, which lasts until the work ends."""
        made = c_void_p()
        try:
            status = function(byref(made), *args)
        finally:
            if made.value:
                self._cleanups.append((release, made.value))
        self.check(status)
        return made.value or 0

    def keep(self) -> "Handle":
        """Lets what was made last outlast the work."""
        return Handle(self, *self._cleanups.pop())

    def mark(self) -> int:
        return len(self._cleanups)

    def unwind(self, mark: int) -> None:
        """Releases what was made since the mark."""
        self.witnesses.clear()
        while len(self._cleanups) > mark:
            release, address = self._cleanups.pop()
            release(address)

    def check(self, status: int) -> None:
        if status:
            for witness in self.witnesses:
                witness()
            self.fail(status, lib.axf_message(self.client))

    def fail(self, status: int, message: bytes) -> NoReturn:
        self._raise_interruption()
        raise _errors.of_status(status, message)

    def is_alive(self) -> bool:
        """Whether its client is connected, and to the daemon that is wanted now."""
        return self._settings == _settings_get() and bool(lib.axp_client_is_alive(self.client))

    def synchronize(self) -> None:
        """Waits for what this process's own kernels are writing to resident tensors."""
        failure = Failure()
        if not lib.axp_cuda_synchronize(failure):
            raise _errors.DeviceLostError(f"this process's own GPU work: {failure.text.decode()}")

    def forget_parent(self) -> None:
        """In a new child, whose other threads are gone, perhaps from within the library."""
        self._lock = threading.RLock()
        if self.busy:
            self._abandoned = self.generation
            self._cleanups.clear()
            self.exception = (c_void_p * 3)()
            self.client = None
            self.busy = False
        self.close()

    def _raise_interruption(self) -> None:
        if self.exception[0]:
            raised = tuple(self.exception)
            self.exception[0] = None
            _restore_exception(*raised)

    def _collect(self) -> None:
        if not self._released or self.busy:
            return
        try:
            if self._lock.acquire(blocking=False) and not self.busy:
                try:
                    self.busy = True
                    while self._released:
                        function, address, generation = self._released.popleft()
                        if generation > self._abandoned:
                            function(address)
                finally:
                    self.busy = False
        finally:
            # An interruption may hide whether it was acquired. This thread is in no other call.
            try:
                self._lock.release()
            except RuntimeError:
                pass

    def _disconnect(self) -> None:
        client, self.client = self.client, None
        self.generation += 1
        lib.axf_disconnect(client)

    def _connect(self) -> None:
        settings = self._settings = _settings_get()
        options = ConnectOptions(
            socket=settings.socket,
            timeout_ms=settings.timeout_ms,
            progress=ctypes.cast(lib.axp_signals_check, c_void_p),
            progress_context=ctypes.addressof(self.exception),
        )
        status = self._open(options)
        if status == AXF_ERROR_NO_DAEMON and settings.start and settings.socket is None:
            options.flags = AXF_CONNECT_START
            options.daemon = _daemon_find()
            status = self._open(options)
        try:
            self.check(status)
        except _errors.NotFoundError as error:
            raise _errors.NoDaemonError(*error.args) from None

    def _open(self, options: ConnectOptions) -> int:
        self._disconnect()
        client = c_void_p()
        try:
            status: int = lib.axf_connect(byref(client), byref(options))
        finally:
            self.client = client.value
        return status


class Handle:
    """Owns one of the library's objects, beyond the call that made it."""

    def __init__(
        self, connection: Connection, release: Callable[[int], None], address: int
    ) -> None:
        self.connection = connection
        self.generation = connection.generation
        self.process = os.getpid()
        self.address = address
        self._release = release

    def __del__(self) -> None:
        if hasattr(self, "_release"):  # Ctrl-C may have cut __init__ short
            self.connection.release(self._release, self.address, self.generation)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a handle cannot be copied")

    @property
    def is_current(self) -> bool:
        return self.generation == self.connection.generation

    def get(self, subject: str) -> int:
        if self.is_current:
            return self.address
        if self.process != os.getpid():
            raise _errors.StaleError(f"{subject} belongs to the parent process")
        raise _errors.StaleError(f"{subject} went with an earlier connection to the daemon")


_CONNECTIONS = tuple(Connection() for _ in range(_CONNECTION_COUNT))
HOME = _CONNECTIONS[0]


def idle() -> Connection:
    """For work that any connection can do."""
    for connection in _CONNECTIONS:
        if not connection.busy:
            return connection
    return _CONNECTIONS[threading.get_native_id() % _CONNECTION_COUNT]


def offline(work: Callable[[Connection], T]) -> T:
    """Runs work that needs no daemon, with a client that only carries its messages."""
    connection = Connection()
    try:
        connection.client = lib.axp_client_create()
        return connection.run(work, connected=False)
    finally:
        connection.close()


def _forget_parent() -> None:
    for connection in _CONNECTIONS:
        connection.forget_parent()


os.register_at_fork(after_in_child=_forget_parent)


def connect(
    socket: str | os.PathLike[str] | None = None,
    *,
    timeout: float | None = None,
    start: bool = True,
) -> None:
    """Choose the daemon for this process and its forked children, and connect to it now.

    It is optional: the first call that needs a daemon connects with these defaults. It begins with
    `disconnect`, so call it before `empty`, `put` or `State`.

    Args:
        socket: By default $AXFOLD_SOCKET, else the system's socket, else the user's own.
        timeout: The most seconds that one request to the daemon may take.
        start: Whether to start a daemon for this user, if no socket is named and none answers.
    """
    global _settings
    path = None if socket is None else text(os.fspath(socket), "the socket")
    chosen = _Settings(path, milliseconds(timeout, "the timeout"), start)
    disconnect()
    _settings = chosen
    HOME.run(lambda connection: None)


def disconnect() -> None:
    """End this process's connections, and go back to the defaults of `connect`.

    It waits for calls in other threads. Arrays stay valid, and names stay in the daemon; `State`
    and `Resident` objects go stale. A later call connects anew.
    """
    global _settings
    _settings = _Settings()
    for connection in _CONNECTIONS:
        connection.close()


def devices() -> list[str]:
    """The daemon's devices, such as ``["cpu", "cuda:0"]``."""

    def work(connection: Connection) -> list[str]:
        address = connection.make(lib.axf_info_release, lib.axf_info_get, connection.client, None)
        info = Info.from_address(address)
        return [device[0].decode() for device in info.devices[: info.device_count]]

    return idle().run(work)
