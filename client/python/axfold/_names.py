"""Keeping tensors in the daemon's memory under names."""

from typing import Any

from numpy.typing import NDArray

from axfold import _core
from axfold._arguments import milliseconds, text, text_optional
from axfold._errors import InvalidError
from axfold._inputs import Input, examine, operand_of
from axfold._resident import Resident


def _encode(name: str) -> bytes:
    return text(name, "the name").removeprefix(b"@")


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
        device: "cpu", "cuda" or "cuda:N". By default the one that holds a resident or CUDA `x`,
            or else a GPU if the daemon has one.
        ttl: The seconds after which the name is removed.
        share: Whether other users may read it, as "USER/NAME".
    """
    encoded, given = _encode(name), examine(x)
    if given.valid is not None:
        raise InvalidError("a resident tensor has no mask; fill the missing values, as with NaN")
    wanted, ttl_ms = text_optional(device, "the device"), milliseconds(ttl, "the ttl")
    handle = _core.put(encoded, operand_of(given), wanted, ttl_ms, share)
    return Resident(name.removeprefix("@"), handle)


def get(name: str | Resident, /) -> NDArray[Any]:
    """A copy of a resident tensor, as a NumPy array."""
    return _core.download(name._operand() if isinstance(name, Resident) else _encode(name), False)


def resident(name: str, /) -> Resident:
    """Open this user's tensor "NAME", or "USER/NAME" that another shares. Nothing is copied."""
    handle = _core.lookup(_encode(name))
    return Resident(name.removeprefix("@"), handle)


def remove(name: str, /) -> None:
    """Remove a name. Its memory is freed once no `Resident` holds it."""
    _core.remove(_encode(name))


def names() -> list[str]:
    """This user's names, and those that others share."""
    return _core.names()
