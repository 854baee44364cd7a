"""The jobs that the command runs too, and the inputs that they open."""

import ctypes
import itertools
import os
from collections.abc import Iterator
from ctypes import addressof, byref, c_int, c_void_p
from typing import TypeAlias, TypeVar

from axfold import _library
from axfold._connection import Connection
from axfold._files import File, options_encode
from axfold._library import Locator, Reading, lib
from axfold._memory import Memory
from axfold._resident import Resident, name_attach

T = TypeVar("T")

# An input that is ready, so that no code of the caller's runs while a connection is held. A string
# is a resident tensor's name.
Operand: TypeAlias = Memory | File | Resident | str


class Job:
    """It lasts, with all that it opens, until the connection's work unwinds."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._locators: list[Locator] = []  # the C side goes on pointing into them
        arguments = (connection.client, addressof(connection.exception))
        self.address = connection.make(self._close, lib.axp_call_create, *arguments)

    def check(self, outcome: T | None) -> T:
        """Raises the job's failure if a function has returned false, or NULL."""
        if outcome:
            return outcome
        status = c_int()
        message = lib.axp_call_failure(byref(status), self.address)
        self.connection.fail(status.value, message)

    def locate(self, operand: Operand, label: str = "") -> Locator:
        """Messages call an array by the label."""
        if isinstance(operand, File):
            path = os.fsdecode(operand.path)
            os.stat(path)  # for Python's own FileNotFoundError
            options = options_encode(operand)
            options.progress = ctypes.cast(lib.axp_signals_check, c_void_p)
            options.progress_context = addressof(self.connection.exception)
            name = os.fsencode(os.path.join(os.curdir, path) if path == "-" else path)
            locator = Locator(name, options=ctypes.pointer(options))
        elif isinstance(operand, str):
            locator = Locator(os.fsencode(operand), tensor=name_attach(self.connection, operand))
        elif isinstance(operand, Resident):
            locator = Locator(operand.name.encode(), tensor=operand._attach(self.connection))
        else:
            locator = Locator(label.encode(), tensor=operand.attach(self.connection))
        self._locators.append(locator)
        return locator

    def open(self, operand: Operand, reading: Reading | None = None, label: str = "") -> "Source":
        arguments = (byref(self.locate(operand, label)), byref(reading or Reading()))
        return Source(self, self.check(lib.axp_source_open(self.address, *arguments)))

    def _close(self, address: int) -> None:
        for index in itertools.count():
            if not (omission := lib.axp_call_omission(address, index)):
                break
            self.connection.omissions.append(omission.decode(errors="replace"))
        lib.axp_call_release(address)


class Source:
    """An input's tensors, of which one at a time is selected. All but a file have just one."""

    def __init__(self, job: Job, address: int) -> None:
        self._job, self._address = job, address
        self.fields = _library.Source.from_address(address)  # they change with the selection

    def __iter__(self) -> Iterator[str]:
        """Selects each in turn, by name. What is made for one is released before the next."""
        for index in range(self.fields.count):
            mark = self._job.connection.mark()
            self._job.check(lib.source_select(self._address, index))
            yield os.fsdecode(self.fields.key)
            self._job.connection.unwind(mark)

    def single(self) -> "Source":
        self._job.check(lib.axp_source_single(self._address))
        return self

    def measure(self) -> "Source":
        """Settles the first extent of a table or a pipe."""
        self._job.check(lib.source_measure(self._address))
        return self

    @property
    def columns(self) -> tuple[str, ...] | None:
        if self.fields.labels:
            return tuple(map(os.fsdecode, self.fields.labels[: self.fields.view.extents[-1]]))
        column = lib.source_column(self._address)
        return None if column is None else (os.fsdecode(column),)

    def attach(self, *, rereadable: bool = False) -> int:
        job, address = self._job, self._address
        job.check(not rereadable or lib.source_make_seekable(address))
        job.check(lib.source_attach(address))
        job.connection.witnesses.append(lambda: job.check(lib.source_check(address, 0)))
        return int(self.fields.tensor)


def attach(
    operand: Operand | None,
    connection: Connection,
    *,
    rereadable: bool = False,
    reading: Reading | None = None,
) -> int | None:
    """The operand's one tensor."""
    if operand is None:
        return None
    if isinstance(operand, Memory):
        return operand.attach(connection)
    return Job(connection).open(operand, reading).single().attach(rereadable=rereadable)
