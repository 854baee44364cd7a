"""Files, which are parsed in this process by the code that the command uses."""

import ctypes
import dataclasses
import itertools
import math
import os
from collections.abc import Iterator, Sequence
from ctypes import POINTER, byref, c_char_p, c_int, c_void_p, cast
from typing import Literal, NamedTuple, TypedDict

from numpy.typing import DTypeLike

from axfold import _dtypes, _library
from axfold._arguments import int64_array, integer, integers, several, text, text_optional
from axfold._connection import Connection
from axfold._constants import (
    AXF_BIG_ENDIAN,
    AXF_LITTLE_ENDIAN,
    AXF_MAX_RANK,
    AXF_NATIVE_ENDIAN,
    AXF_UNKNOWN_EXTENT,
    REMARK_DOUBT,
    REMARK_OMISSION,
    TABLE_HEADER_AUTO,
    TABLE_HEADER_NO,
    TABLE_HEADER_YES,
    TABLE_MAX_FOOTER,
    TABLE_WHOLE,
)
from axfold._errors import InputError, InvalidError
from axfold._failures import reword
from axfold._library import Failure, InputOptions, View, lib

_ENDIANS = {None: AXF_NATIVE_ENDIAN, "little": AXF_LITTLE_ENDIAN, "big": AXF_BIG_ENDIAN}
_DECIMALS = {None: b"\0", ".": b".", ",": b","}
_HEADERS = {None: TABLE_HEADER_AUTO, True: TABLE_HEADER_YES, False: TABLE_HEADER_NO}
_HEADER_WORDS = {"yes": True, "no": False}


class Selection(TypedDict, total=False):
    """Keywords that choose among a file's tensors, as those of `File` do."""

    match: str | Sequence[str] | None
    exclude: str | Sequence[str] | None
    floats: bool
    rank: int | None


@dataclasses.dataclass(frozen=True)
class File:
    """A file or a folder of shards, with how to read it. A bare path stands for ``File(path)``.

    Attributes:
        path: A .npy, .npz or safetensors file, a text table, or raw bytes.
        match: The name of a tensor in the file, or a glob that picks several, or a list of them.
        exclude: The same, for tensors to leave out, or files of a folder.
        floats: Whether to take only floating-point tensors.
        rank: Take only tensors of so many axes.
        dtype: Of raw bytes or a table, or of a .npy whose header says void.
        shape: Of raw bytes. One extent may be -1.
        offset: Where raw elements begin. Given one, any file is taken as raw bytes.
        endian: The byte order of raw bytes.
        columns: A table's columns, by name, number or range, such as ``"x,y,4:7"``.
        decimal: A table's decimal mark, where that is ambiguous.
        header: Whether a table's first row names its columns, where that is ambiguous.
        skip_rows: How many of a table's first lines to leave out.
        skip_footer: The same of its last. With 0, rows that are headed as a total is are data.
        missing: Words and numbers that are read as NaN, which a reduction then omits by default.
    """

    path: str | os.PathLike[str]
    match: str | Sequence[str] | None = None
    _: dataclasses.KW_ONLY
    exclude: str | Sequence[str] | None = None
    floats: bool = False
    rank: int | None = None
    dtype: DTypeLike | None = None
    shape: int | Sequence[int] | None = None
    offset: int | None = None
    endian: Literal["little", "big"] | None = None
    columns: str | None = None
    decimal: Literal[".", ","] | None = None
    header: bool | Literal["yes", "no"] | None = None
    skip_rows: int = 0
    skip_footer: int | None = None
    missing: str | float | Sequence[str | float] | None = None


def select(path: str | os.PathLike[str] | File, selection: Selection) -> File:
    """The keywords take the place of a `File`'s own."""
    for key in selection:
        if key not in Selection.__optional_keys__:
            raise TypeError(f"unexpected keyword argument {key!r}")
    return dataclasses.replace(path if isinstance(path, File) else File(path), **selection)


class Reading(NamedTuple):
    """What a call asks of a file, as in the C code's `struct input_options`."""

    every: bool = False
    may_be_empty: bool = False
    pairing: bool = False
    use: int = TABLE_WHOLE
    rounded: bool = False


def _globs(globs: str | Sequence[str] | None, subject: str) -> "ctypes.Array[c_char_p] | None":
    if globs is None:
        return None
    encoded = [text(glob, subject) for glob in several(globs)]
    return (c_char_p * (len(encoded) + 1))(*encoded)


def _selection_encode(file: File) -> _library.Selection:
    return _library.Selection(
        match=_globs(file.match, "match"),
        exclude=_globs(file.exclude, "exclude"),
        floats=bool(file.floats),
        has_rank=file.rank is not None,
        rank=0 if file.rank is None else integer(file.rank, "the rank", bits=32),
    )


def _table_encode(file: File, reading: Reading) -> _library.TableOptions:
    if file.decimal not in _DECIMALS:
        raise InvalidError(f"decimal is '.' or ',', not {file.decimal!r}")
    header = _HEADER_WORDS.get(file.header, 0) if isinstance(file.header, str) else file.header
    if not (header is None or isinstance(header, bool)):  # pandas' header=0 would mean True
        raise InvalidError(f"header is True, False or None, not {file.header!r}")
    rows = integer(file.skip_rows, "skip_rows")
    footer = 0 if file.skip_footer is None else integer(file.skip_footer, "skip_footer")
    if rows < 0 or not 0 <= footer <= TABLE_MAX_FOOTER:
        raise InvalidError(f"skip_rows goes from 0, and skip_footer from 0 to {TABLE_MAX_FOOTER}")
    return _library.TableOptions(
        columns=text_optional(file.columns, "columns"),
        skip_rows=rows,
        skip_footer=footer,
        header=_HEADERS[header],
        use=reading.use,
        decimal=_DECIMALS[file.decimal],
        summary_kept=file.skip_footer == 0,
        rounded=reading.rounded,
    )


def missing_is_declared(*inputs: object) -> bool:
    return any(isinstance(one, File) and one.missing is not None for one in inputs)


def _options_encode(file: File, reading: Reading) -> InputOptions:
    if file.endian not in _ENDIANS:
        raise InvalidError(f"endian is 'little' or 'big', not {file.endian!r}")
    missing = ",".join(map(str, several(() if file.missing is None else file.missing)))
    options = InputOptions(
        selection=_selection_encode(file),
        every=reading.every,
        may_be_empty=reading.may_be_empty,
        pairing=reading.pairing,
        table=_table_encode(file, reading),
        missing=text_optional(missing or None, "missing"),
        endian=_ENDIANS[file.endian],
    )
    if file.offset is not None:
        options.has_offset, options.offset = True, integer(file.offset, "the offset")
        if options.offset < 0:
            raise InvalidError(f"the offset {options.offset} is negative")
    if file.dtype is not None:
        options.dtype = _dtypes.parse(file.dtype)
        if _dtypes.is_swapped(file.dtype):
            if options.endian == AXF_LITTLE_ENDIAN:
                raise InvalidError(f"endian is 'little', and the dtype {file.dtype} is not")
            options.endian = AXF_BIG_ENDIAN
    if file.shape is not None:
        shape = _raw_shape(file.shape)
        options.shape, options.rank = int64_array(shape), len(shape)
    return options


def _remarks(address: int | None, wanted: int) -> Iterator[str]:
    kind = c_int()
    for index in itertools.count():
        if not (remark := lib.axp_file_remark(byref(kind), address, index)):
            return
        if kind.value == wanted:
            yield reword(remark)


class OpenFile:
    """A file's headers. Its tensors are numbered, and it lasts until the work unwinds."""

    def __init__(self, file: File, connection: Connection, reading: Reading) -> None:
        self.path = os.fsdecode(file.path)
        os.stat(self.path)  # for Python's own FileNotFoundError
        path = os.fsencode(os.path.join(os.curdir, self.path) if self.path == "-" else self.path)
        options = _options_encode(file, reading)
        options.progress_context = ctypes.addressof(connection.exception)

        # The C side goes on pointing into the arguments, so they last as long as this function.
        def close(address: int, kept: object = (path, options)) -> None:
            connection.omissions += _remarks(address, REMARK_OMISSION)
            lib.axp_file_close(address)

        made, failure = c_void_p(), Failure()
        try:
            opened = lib.axp_file_open(byref(made), path, byref(options), failure)
        finally:
            connection.defer(close, made.value)
        if not opened:
            connection.fail(failure, InputError, f"{self.path}: ")
        self.address = made.value
        self.count: int = lib.axp_file_count(made)
        self._connection = connection

    def name(self, index: int) -> str:
        """No other tensor of the file has it."""
        return os.fsdecode(lib.axp_file_key(self.address, index))

    def source(self, index: int) -> str:
        """The path of the file that holds a tensor, which in a folder is a shard."""
        return os.fsdecode(lib.axp_file_path(self.address, index))

    def check_doubts(self) -> None:
        """Once it has been read: raises if what was left out may be missing values."""
        for doubt in _remarks(self.address, REMARK_DOUBT):
            raise InputError(doubt)

    def columns(self, index: int) -> tuple[str, ...] | None:
        labels = cast(lib.axp_file_labels(self.address, index), POINTER(c_char_p))
        if not labels:
            return None
        count = math.prod(self.view(index).extents[1:])
        return tuple(map(os.fsdecode, labels[:count]))

    def subject(self, index: int) -> str:
        """How a message about a tensor begins."""
        source, name = self.source(index), self.name(index)
        return (
            f"{source}: {name}: "
            if self.count > 1 and not source.endswith(f"/{name}")
            else f"{source}: "
        )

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
