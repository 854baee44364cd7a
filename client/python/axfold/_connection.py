"""The process's settings: which daemon it uses, and how many threads work on its own arrays."""

import os

from axfold import _core
from axfold._arguments import integer, milliseconds, text
from axfold._errors import InvalidError

os.register_at_fork(after_in_child=_core.forget_parent)


def daemon_find() -> bytes | None:
    """The wheel's own, which is not on PATH where the environment has not been activated."""
    from importlib import metadata  # slow to import, and seldom needed

    try:
        files = metadata.files("axfold") or []
    except metadata.PackageNotFoundError:
        return None
    return next((os.fsencode(file.locate()) for file in files if file.name == "axfoldd"), None)


def connect(
    socket: str | os.PathLike[str] | None = None,
    *,
    timeout: float | None = None,
    start: bool = True,
) -> None:
    """Choose the daemon for this process and its forked children, and connect to it now.

    It is optional: the first call that needs a daemon connects with these defaults. It begins with
    `disconnect`, so call it before `empty` or `put`.

    Args:
        socket: By default $AXFOLD_SOCKET, else the system's socket, else the user's own.
        timeout: As for `set_timeout`.
        start: Whether to start a daemon for this user, if no socket is named and none answers.
    """
    path = None if socket is None else text(os.fspath(socket), "the socket")
    set_timeout(timeout)
    _core.configure(path, start)
    _core.connect()


def disconnect() -> None:
    """End this process's connections, and go back to the defaults of `connect`.

    It waits for the daemon's calls in other threads. Arrays stay valid, and names stay in the
    daemon; a `Resident`, and a `State` that is in the daemon, go stale. A later call connects anew.
    """
    set_timeout(None)
    _core.configure(None, True)


def set_timeout(seconds: float | None, /) -> None:
    """Limit how long one request may take, in this process or in the daemon. None is no limit."""
    _core.timeout_set(milliseconds(seconds, "the timeout"))


def devices() -> list[str]:
    """The daemon's devices, such as ``["cpu", "cuda:0"]``."""
    return _core.devices()


def get_num_threads() -> int:
    """The most threads that reduce one of this process's arrays, the calling one included."""
    return _core.threads_get()


def set_num_threads(count: int | None, /) -> None:
    """Limit those threads. They are never more than the CPUs that the process may use.

    None goes back to the default: $AXFOLD_NUM_THREADS, else $OMP_NUM_THREADS, else those CPUs.
    """
    number = 0 if count is None else integer(count, "the number of threads", bits=32)
    if count is not None and number < 1:
        raise InvalidError(f"the number of threads is at least 1, not {number}")
    _core.threads_set(number)
