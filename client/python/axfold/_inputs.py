"""What may be reduced, and how each kind becomes a tensor of the library's."""

import dataclasses
import os
from collections.abc import Iterable
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from axfold import _dtypes
from axfold._annotated import Annotated
from axfold._connection import HOME, Connection, idle
from axfold._constants import AXF_UNKNOWN_EXTENT
from axfold._errors import InvalidError
from axfold._files import File, Selection, select
from axfold._jobs import Job, Operand, Source
from axfold._library import Reading
from axfold._memory import Memory, borrow
from axfold._objects import unwrap
from axfold._resident import Resident
from axfold._typing import Unpack


class SupportsDLPack(Protocol):
    def __dlpack__(self) -> Any: ...
    def __dlpack_device__(self) -> Any: ...


Input: TypeAlias = ArrayLike | SupportsDLPack | os.PathLike[str] | File | Resident
"""An array, a CPU tensor that speaks DLPack, a path, a `File`, a `Resident` or "@NAME"."""


class Concat:
    """Several inputs to be reduced as one tensor, one at a time and in bounded memory.

    They have one dtype, and are joined along axis 0. If all axes are reduced, any shapes join. A
    file gives all of its tensors, and may stand in place of the list. The keywords choose among
    those; with ``floats=True``, floats of any dtypes join.
    """

    def __init__(
        self,
        inputs: Iterable[Input] | str | os.PathLike[str] | File,
        /,
        **selection: Unpack[Selection],
    ) -> None:
        self._selection = selection
        self.inputs = (inputs,) if isinstance(inputs, str | os.PathLike | File) else tuple(inputs)
        if not self.inputs:
            raise InvalidError("there is nothing to join")


@dataclasses.dataclass(frozen=True)
class Layout:
    """What a file's header says of a tensor.

    Attributes:
        shape: The first extent of a text table is None.
        dtype: NumPy's name, such as "float32".
        columns: The names of a text table's columns, if it has any.
    """

    shape: tuple[int | None, ...]
    dtype: str
    columns: tuple[str, ...] | None = None


def examine(x: Input) -> Annotated:
    """Its values are in memory, or are any other `Operand`."""
    if isinstance(x, np.ndarray):  # the commonest, and the checks below are slow
        return unwrap(x)
    if isinstance(x, File | Resident):
        return Annotated(x)
    if isinstance(x, str) and x.startswith("@"):
        return Annotated(x[1:])
    if isinstance(x, str | os.PathLike):
        return Annotated(File(x))
    if isinstance(x, Concat):
        raise TypeError("a Concat can only be the first input of a reduction")
    if isinstance(x, list | tuple) and x and isinstance(x[0], str | os.PathLike | File):
        raise TypeError("a list of files is not an input; join them with axfold.Concat")
    return unwrap(x)


def is_in_memory(x: Annotated) -> bool:
    return not isinstance(x.values, (File, Resident, str))


def operand_of(x: Annotated) -> Operand:
    return borrow(x.values) if is_in_memory(x) else x.values


def operand_select(path: str | os.PathLike[str] | File, selection: Selection) -> Operand:
    given = examine(path)
    if given.valid is not None or given.names or given.labels or given.unit is not None:
        raise TypeError("expected a path; for an array, call describe or diff")
    return select(given.values, selection) if isinstance(given.values, File) else operand_of(given)


def need_home(*operands: Operand | None) -> bool:
    for operand in operands:
        if isinstance(operand, Resident) or (isinstance(operand, Memory) and operand.region()):
            return True
    return False


def connection_for(*operands: Operand | None) -> Connection:
    return HOME if need_home(*operands) else idle()


def is_shared(x: Input, /) -> bool:
    """Whether an array is reduced without a copy: it lies within one that `empty` made.

    That ends in a forked child and with the connection. The array is then copied like any other.
    """
    operand = operand_of(examine(x))
    if not isinstance(operand, Memory) or not operand.region():
        return False
    return HOME.run(Connection.is_alive, connected=False)


def _layout(source: Source) -> Layout:
    view = source.fields.view
    shape = tuple(None if extent == AXF_UNKNOWN_EXTENT else extent for extent in view.extents)
    return Layout(shape, _dtypes.NAMES[view.dtype], source.columns)


def contents(
    path: str | os.PathLike[str] | File, /, **selection: Unpack[Selection]
) -> dict[str, Layout]:
    """The tensors of a file, by name. It reads only headers, and needs no daemon."""

    def work(connection: Connection) -> dict[str, Layout]:
        source = Job(connection).open(select(path, selection), Reading(every=True))
        return {name: _layout(source) for name in source}

    return Connection().run(work, connected=False)
