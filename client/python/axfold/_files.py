"""Files, which are parsed in this process by the code that the command uses."""

import ctypes
import dataclasses
import os
from collections.abc import Sequence
from ctypes import c_char_p
from typing import Literal, TypedDict

from numpy.typing import DTypeLike

from axfold import _dtypes, _library
from axfold._arguments import int64_array, integer, integers, several, text, text_optional
from axfold._constants import (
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
from axfold._library import InputOptions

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


def _table_encode(file: File) -> _library.TableOptions:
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
        decimal=_DECIMALS[file.decimal],
        summary_kept=file.skip_footer == 0,
    )


def missing_is_declared(*inputs: object) -> bool:
    return any(isinstance(one, File) and one.missing is not None for one in inputs)


def options_encode(file: File) -> InputOptions:
    if file.endian not in _ENDIANS:
        raise InvalidError(f"endian is 'little' or 'big', not {file.endian!r}")
    missing = ",".join(map(str, several(() if file.missing is None else file.missing)))
    options = InputOptions(
        selection=_selection_encode(file),
        table=_table_encode(file),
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


def _raw_shape(shape: int | Sequence[int]) -> tuple[int, ...]:
    extents = integers(shape, "an extent")
    if len(extents) > AXF_MAX_RANK or extents.count(-1) > 1 or min(extents, default=0) < -1:
        raise InvalidError(
            f"{extents} is no shape: it has up to {AXF_MAX_RANK} extents, of which one may be -1"
        )
    return extents
