"""Files, which are parsed in this process by the code that the command uses."""

import dataclasses
import os
from collections.abc import Sequence
from typing import Any, Literal, TypedDict

from numpy.typing import DTypeLike

from axfold import _dtypes
from axfold._arguments import integer, integers, several, text, text_optional
from axfold._core import (
    AXF_BIG_ENDIAN,
    AXF_LITTLE_ENDIAN,
    AXF_MAX_RANK,
    AXF_NATIVE_ENDIAN,
    TABLE_HEADER_AUTO,
    TABLE_HEADER_NO,
    TABLE_HEADER_YES,
    TABLE_MAX_FOOTER,
)
from axfold._errors import InvalidError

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
    dequantize: bool
    raw: bool


@dataclasses.dataclass(frozen=True)
class File:
    """A file or a folder of shards, with how to read it. A bare path stands for ``File(path)``.

    Attributes:
        path: A file of any format that the command reads, or a Zarr store.
        match: The name of a tensor in the file, or a glob that picks several, or a list of them.
        exclude: The same, for tensors to leave out, or files of a folder.
        floats: Whether to take only floating-point tensors.
        rank: Take only tensors of so many axes.
        dequantize: Whether to multiply fp8 and FP4 weights by their scales.
        raw: Whether to take the stored numbers, without a declared scale or missing values.
        stack: Whether each tensor gains a first axis of 1, along which a `Concat` joins them.
        dtype: Of raw bytes or a table, or of a .npy whose header says void.
        shape: Of raw bytes. One extent may be -1.
        offset: Where raw elements begin. Given one, any file is taken as raw bytes.
        endian: The byte order of raw bytes.
        columns: A table's columns, by name, number or range, such as ``"x,y,4:7"``.
        decimal: A table's decimal mark, where that is ambiguous.
        header: Whether a table's first row names its columns, where that is ambiguous.
        skip_rows: How many of a table's first lines to leave out.
        skip_footer: The same of its last. With 0, rows that are headed as a total is are data.
        missing: Words and numbers that are missing values, which a reduction omits by default.
    """

    path: str | os.PathLike[str]
    match: str | Sequence[str] | None = None
    _: dataclasses.KW_ONLY
    exclude: str | Sequence[str] | None = None
    floats: bool = False
    rank: int | None = None
    dequantize: bool = False
    raw: bool = False
    stack: bool = False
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


def sheet_encode(
    sort: str | None, top: int | None, output: str | os.PathLike[str] | None
) -> tuple[bytes | None, int, bytes | None]:
    """As core/sheet.c reads them."""
    if top is not None and integer(top, "top") < 1:
        raise InvalidError(f"top is a number of tensors from 1, and not {top}")
    path = None if output is None else text(os.fsdecode(output), "the output")
    return text_optional(sort, "sort"), top or 0, path


def _globs(globs: str | Sequence[str] | None, subject: str) -> tuple[bytes, ...] | None:
    return None if globs is None else tuple(text(glob, subject) for glob in several(globs))


def _selection_encode(file: File) -> tuple[Any, ...]:
    rank = None if file.rank is None else integer(file.rank, "the rank", bits=32)
    globs = _globs(file.match, "match"), _globs(file.exclude, "exclude")
    return *globs, file.floats, rank, file.dequantize, file.raw, file.stack


def _table_encode(file: File) -> tuple[Any, ...]:
    if file.decimal not in _DECIMALS:
        raise InvalidError(f"decimal is '.' or ',', not {file.decimal!r}")
    header = _HEADER_WORDS.get(file.header, 0) if isinstance(file.header, str) else file.header
    if not (header is None or isinstance(header, bool)):  # pandas' header=0 would mean True
        raise InvalidError(f"header is True, False or None, not {file.header!r}")
    rows = integer(file.skip_rows, "skip_rows")
    footer = 0 if file.skip_footer is None else integer(file.skip_footer, "skip_footer")
    if rows < 0 or not 0 <= footer <= TABLE_MAX_FOOTER:
        raise InvalidError(f"skip_rows goes from 0, and skip_footer from 0 to {TABLE_MAX_FOOTER}")
    columns, decimal = text_optional(file.columns, "columns"), _DECIMALS[file.decimal]
    return columns, rows, footer, _HEADERS[header], decimal, file.skip_footer == 0


def missing_is_declared(*inputs: object) -> bool:
    return any(isinstance(one, File) and one.missing is not None for one in inputs)


def _raw_encode(file: File) -> tuple[Any, ...]:
    if file.endian not in _ENDIANS:
        raise InvalidError(f"endian is 'little' or 'big', not {file.endian!r}")
    endian = _ENDIANS[file.endian]
    offset = None if file.offset is None else integer(file.offset, "the offset")
    if offset is not None and offset < 0:
        raise InvalidError(f"the offset {offset} is negative")
    dtype = 0 if file.dtype is None else _dtypes.parse(file.dtype)
    if dtype and _dtypes.is_swapped(file.dtype):
        if endian == AXF_LITTLE_ENDIAN:
            raise InvalidError(f"endian is 'little', and the dtype {file.dtype} is not")
        endian = AXF_BIG_ENDIAN
    return dtype, None if file.shape is None else _raw_shape(file.shape), offset, endian


def options_encode(file: File) -> tuple[Any, ...]:
    """As core/file.c reads them."""
    words = ",".join(map(str, several(() if file.missing is None else file.missing)))
    missing = text_optional(words or None, "missing")
    return _selection_encode(file), _table_encode(file), missing, *_raw_encode(file)


def file_encode(file: File) -> tuple[bytes, tuple[Any, ...]]:
    path = os.fsdecode(file.path)
    os.stat(path)  # for Python's own FileNotFoundError
    return os.fsencode(os.path.join(os.curdir, path) if path == "-" else path), options_encode(file)


def _raw_shape(shape: int | Sequence[int]) -> tuple[int, ...]:
    extents = integers(shape, "an extent")
    if len(extents) > AXF_MAX_RANK or extents.count(-1) > 1 or min(extents, default=0) < -1:
        raise InvalidError(
            f"{extents} is no shape: it has up to {AXF_MAX_RANK} extents, of which one may be -1"
        )
    return extents
