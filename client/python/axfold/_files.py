"""Files, which are parsed in this process by the code that the command uses."""

import dataclasses
import math
import os
from collections.abc import Sequence
from ctypes import POINTER, byref, c_char_p, c_int64, c_void_p, cast
from typing import Literal

from numpy.typing import DTypeLike

from axfold import _dtypes
from axfold._arguments import int64_array, integer, integers, text_optional
from axfold._connection import Connection
from axfold._constants import (
    AXF_BIG_ENDIAN,
    AXF_LITTLE_ENDIAN,
    AXF_MAX_RANK,
    AXF_NATIVE_ENDIAN,
    AXF_UNKNOWN_EXTENT,
)
from axfold._errors import InputError, InvalidError
from axfold._failures import reword
from axfold._library import Failure, View, lib

_ENDIANS = {None: AXF_NATIVE_ENDIAN, "little": AXF_LITTLE_ENDIAN, "big": AXF_BIG_ENDIAN}
_DECIMALS = {None: b"\0", ".": b".", ",": b","}


@dataclasses.dataclass(frozen=True)
class File:
    """A file or a folder of shards, with how to read it. A bare path stands for ``File(path)``.

    Attributes:
        path: A .npy, .npz or safetensors file, a text table, or raw bytes.
        match: The name of a tensor in the file, or a glob that picks several.
        dtype: Of raw bytes or a table, or of a .npy whose header says void.
        shape: Of raw bytes. One extent may be -1.
        offset: Where raw elements begin. Given one, any file is taken as raw bytes.
        endian: The byte order of raw bytes.
        columns: A table's columns, by name, number or range, such as ``"x,y,4:7"``.
        decimal: A table's decimal mark, where that is ambiguous.
    """

    path: str | os.PathLike[str]
    match: str | None = None
    _: dataclasses.KW_ONLY
    dtype: DTypeLike | None = None
    shape: int | Sequence[int] | None = None
    offset: int | None = None
    endian: Literal["little", "big"] | None = None
    columns: str | None = None
    decimal: Literal[".", ","] | None = None


class OpenFile:
    """A file's headers. Its tensors are numbered, and it lasts until the work unwinds."""

    def __init__(self, file: File, connection: Connection) -> None:
        self.path = os.fsdecode(file.path)
        os.stat(self.path)  # for Python's own FileNotFoundError
        if file.endian not in _ENDIANS:
            raise InvalidError(f"endian is 'little' or 'big', not {file.endian!r}")
        if file.decimal not in _DECIMALS:
            raise InvalidError(f"decimal is '.' or ',', not {file.decimal!r}")
        offset = None if file.offset is None else integer(file.offset, "the offset")
        if offset is not None and offset < 0:
            raise InvalidError(f"the offset {offset} is negative")
        dtype, endian = 0, _ENDIANS[file.endian]
        if file.dtype is not None:
            dtype = _dtypes.parse(file.dtype)
            if _dtypes.is_swapped(file.dtype):
                if endian == AXF_LITTLE_ENDIAN:
                    raise InvalidError(f"endian is 'little', and the dtype {file.dtype} is not")
                endian = AXF_BIG_ENDIAN
        shape = None if file.shape is None else _raw_shape(file.shape)
        arguments = (
            os.fsencode(os.path.join(os.curdir, self.path) if self.path == "-" else self.path),
            text_optional(file.match, "match"),
            text_optional(file.columns, "columns"),
            _DECIMALS[file.decimal],
            dtype,
            None if shape is None else int64_array(shape),
            len(shape or ()),
            None if offset is None else byref(c_int64(offset)),
            endian,
            connection.exception,
        )

        # The C side goes on pointing into the arguments, so they last as long as this function.
        def close(address: int, kept: object = arguments) -> None:
            lib.axp_file_close(address)

        made, failure = c_void_p(), Failure()
        try:
            opened = lib.axp_file_open(byref(made), *arguments, failure)
        finally:
            connection.defer(close, made.value)
        if not opened:
            connection.fail(failure, InputError, f"{self.path}: ")
        self.address = made.value
        self.count: int = lib.axp_file_count(made)
        self._connection = connection

    def name(self, index: int) -> str:
        return os.fsdecode(lib.axp_file_name(self.address, index))

    def columns(self, index: int) -> tuple[str, ...] | None:
        labels = cast(lib.axp_file_labels(self.address, index), POINTER(c_char_p))
        if not labels:
            return None
        count = math.prod(self.view(index).extents[1:])
        return tuple(map(os.fsdecode, labels[:count]))

    def subject(self, index: int) -> str:
        """How a message about a tensor begins."""
        return f"{self.path}: {self.name(index)}: " if self.count > 1 else f"{self.path}: "

    def check(self, index: int) -> None:
        if cause := lib.axp_file_cause(self.address, index):
            raise InputError(self.subject(index) + reword(cause))

    def check_single(self) -> None:
        if self.count == 0:
            raise InvalidError(f"{self.path}: it holds no tensor")
        if self.count > 1:
            raise InvalidError(
                f"{self.path}: it holds {self.count} tensors; pick one, as in "
                f"axfold.File({self.path!r}, {self.name(0)!r}), or join them with axfold.Concat"
            )

    def view(self, index: int) -> View:
        self.check(index)
        return View.from_buffer_copy(View.from_address(lib.axp_file_view(self.address, index)))

    def spool(self, index: int) -> None:
        """Lets a tensor that is decoded or piped be read more than once."""
        failure = Failure()
        if not lib.axp_file_spool(self.address, index, failure):
            self._connection.fail(failure, InputError, self.subject(index))

    def measure(self, index: int) -> View:
        """The view, with a first extent that is known."""
        if AXF_UNKNOWN_EXTENT in self.view(index).extents:
            self.spool(index)
        return self.view(index)

    def attach(self, index: int) -> int:
        connection, made, failure = self._connection, c_void_p(), Failure()
        try:
            done = lib.axp_file_attach(byref(made), self.address, index, connection.client, failure)
        finally:
            connection.defer(lib.axf_tensor_release, made.value)
        if not done:
            connection.fail(failure, InputError, self.subject(index))
        connection.witnesses.append(lambda: self.check(index))  # a decoder knows why it failed
        return made.value or 0


def _raw_shape(shape: int | Sequence[int]) -> tuple[int, ...]:
    extents = integers(shape, "an extent")
    if len(extents) > AXF_MAX_RANK or extents.count(-1) > 1 or min(extents, default=0) < -1:
        raise InvalidError(
            f"{extents} is no shape: it has up to {AXF_MAX_RANK} extents, of which one may be -1"
        )
    return extents
