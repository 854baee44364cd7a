"""Keeping tensors in the daemon's memory under names."""

from ctypes import byref
from typing import Any

from numpy.typing import NDArray

from axfold._connection import HOME, Connection, idle
from axfold._errors import NoDeviceError, PermissionDeniedError, UnsupportedError
from axfold._inputs import Input, Source, prepare
from axfold._library import NameList, NameOptions, TensorOptions, View, lib, milliseconds, text
from axfold._resident import Resident, download, name_attach

_EXPORTABLE = 1
_SHARE = 1


def _bare(name: str) -> str:
    text(name, "the name")
    return name.removeprefix("@")


def _allocate(connection: Connection, view: View, device: str | None) -> int:
    def create(device: str, flags: int) -> int:
        options = TensorOptions(device=text(device, "the device"), flags=flags)
        arguments = (connection.client, view.dtype, view.rank, view.shape, byref(options), None)
        return connection.make(lib.axf_tensor_release, lib.axf_tensor_create, *arguments)

    if device is None or device == "auto":
        try:
            return _allocate(connection, view, "cuda")
        except NoDeviceError:
            return create("cpu", 0)
    if device != "cpu":
        try:
            return create(device, _EXPORTABLE)
        except (PermissionDeniedError, UnsupportedError):
            pass  # it can still be reduced, and __dlpack__ says why it cannot be mapped
    return create(device, 0)


def put(
    name: str,
    x: Input,
    /,
    *,
    device: str | None = None,
    ttl: float | None = None,
    share: bool = False,
) -> Resident:
    """Copy `x` into the daemon's memory, where it stays under `name` after this process has gone.

    A tensor that had the name is replaced in one step, once the copy is complete.

    Args:
        device: "cpu", "cuda" or "cuda:N". By default that of a resident `x`, or else a GPU if the
            daemon has one.
        ttl: The seconds after which the name is removed.
        share: Whether other users may read it, as "USER/NAME".
    """
    name, operand = _bare(name), prepare(x)
    automatic = device in (None, "auto")
    options = NameOptions(ttl_ms=milliseconds(ttl, "the ttl"), flags=_SHARE if share else 0)

    def work(connection: Connection) -> Resident:
        source = Source(operand, connection).single()
        view = source.view(measured=True)
        original = source.attach()
        beside = lib.axf_tensor_device(original)
        tensor = _allocate(connection, view, beside.decode() if beside and automatic else device)
        connection.check(lib.axf_copy(tensor, original, None))
        connection.check(lib.axf_name_set(tensor, text(name, "the name"), byref(options), None))
        return Resident(name, connection.keep())

    return HOME.run(work)


def get(name: str | Resident, /) -> NDArray[Any]:
    """A copy of a resident tensor, as a NumPy array."""
    if isinstance(name, Resident):
        return name.__array__()
    bare = _bare(name)
    return idle().run(lambda connection: download(connection, name_attach(connection, bare)))


def resident(name: str, /) -> Resident:
    """Open this user's tensor "NAME", or "USER/NAME" that another shares. Nothing is copied."""
    name = _bare(name)

    def work(connection: Connection) -> Resident:
        name_attach(connection, name)
        return Resident(name, connection.keep())

    return HOME.run(work)


def remove(name: str, /) -> None:
    """Remove a name. Its memory is freed once no `Resident` holds it."""
    encoded = text(_bare(name), "the name")
    idle().run(lambda to: to.check(lib.axf_name_remove(to.client, encoded, None)))


def names() -> list[str]:
    """This user's names, and those that others share."""

    def work(connection: Connection) -> list[str]:
        arguments = (lib.axf_name_list_get, connection.client, None)
        found = NameList.from_address(connection.make(lib.axf_name_list_release, *arguments))
        return [found.names[index][0].decode() for index in range(found.count)]

    return idle().run(work)
