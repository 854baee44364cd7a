"""Keeping tensors in the daemon's memory under names."""

from ctypes import byref
from typing import Any

from numpy.typing import NDArray

from axfold._arguments import milliseconds, text, text_optional
from axfold._connection import HOME, Connection, idle
from axfold._constants import AXF_NAME_SHARE
from axfold._errors import InvalidError
from axfold._inputs import Input, examine, operand_of
from axfold._jobs import Job
from axfold._library import NameList, NameOptions, lib
from axfold._resident import Resident, download, duplicate, name_attach


def _bare(name: str) -> str:
    text(name, "the name")
    return name.removeprefix("@")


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
    name, given = _bare(name), examine(x)
    if given.valid is not None:
        raise InvalidError("a resident tensor has no mask; fill the missing values, as with NaN")
    operand = operand_of(given)
    wanted = text_optional(device, "the device")
    options = NameOptions(ttl_ms=milliseconds(ttl, "the ttl"), flags=AXF_NAME_SHARE if share else 0)

    def work(connection: Connection) -> Resident:
        source = Job(connection).open(operand).single().measure()
        tensor = duplicate(connection, source.attach(), wanted)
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
