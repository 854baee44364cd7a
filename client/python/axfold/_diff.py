"""Comparing tensors, as the command of that name does."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from axfold import _core
from axfold._annotated import Annotated, align, unit_find
from axfold._arguments import several, text, text_optional
from axfold._collections import Named, Tensors, name_of
from axfold._errors import InputError, InvalidError
from axfold._files import File, Selection, select, sheet_encode
from axfold._inputs import Input, axes_check, examine, is_in_memory, operand_of, outlines_of
from axfold._operands import examine_beside, mask_choose, mask_combine, mask_load
from axfold._typing import Unpack

Renames: TypeAlias = str | Sequence[str] | Mapping[str, str]
Verdict: TypeAlias = Literal["equal", "close", "different", "renamed", "shape", "only_a", "only_b"]


@dataclasses.dataclass(frozen=True)
class Difference:
    """How far a tensor is from its reference, b.

    Attributes:
        verdict: "equal", "close" (within the tolerances) or "different". It is "renamed" in
            place of the first two if the names differ by a prefix. The elements are not compared,
            and the rest is None, for "shape", "only_a" and "only_b".
        count_mismatch: How many elements have ``abs(a - b) > atol + rtol * abs(b)``.
        first_mismatch: The coordinates of the first of them, in C order.
        transposed: Whether b's last two axes were swapped.
    """

    verdict: Verdict
    max_abs_diff: float | None = None
    max_rel_diff: float | None = None
    rel_l2_error: float | None = None
    cosine: float | None = None
    count_mismatch: int | None = None
    first_mismatch: tuple[int, ...] | None = None
    device: str | None = None
    transposed: bool = False

    @property
    def differs(self) -> bool:
        """Whether the two are neither equal nor close."""
        return self.verdict not in ("equal", "close")


@dataclasses.dataclass(frozen=True)
class DifferenceTotal:
    """Of all the tensors that were compared, as if they were one of `size` elements.

    A file's tied tensors count once, and its integers beside floats only in `count_mismatch`.
    """

    max_abs_diff: float
    max_rel_diff: float
    rel_l2_error: float
    count_mismatch: int
    size: int


class Differences(dict[Any, Difference]):
    """A `Difference` for each name.

    Attributes:
        total: Of all the pairs, also those that keywords have left out. It is None if any tensor
            has labels, units or missing values.
    """

    total: DifferenceTotal | None = None


def _gaps_count(
    found: Difference, a: Annotated, b: Annotated, where: Annotated | None
) -> Difference:
    """Adds the places where just one side has a value."""
    if found.count_mismatch is None or (a.valid is None and b.valid is None):
        return found
    gaps = np.asarray(
        (True if a.valid is None else a.valid) ^ (True if b.valid is None else b.valid)
    )
    if where is not None:
        gaps = gaps & mask_load(where)
    if not gaps.any():
        return found
    first = tuple(map(int, np.unravel_index(gaps.argmax(), gaps.shape)))
    return dataclasses.replace(
        found,
        verdict="different",
        count_mismatch=found.count_mismatch + int(np.count_nonzero(gaps)),
        first_mismatch=min(first, found.first_mismatch or first),
    )


def diff(
    a: Input,
    b: Input,
    /,
    *,
    atol: float = 0,
    rtol: float = 0,
    where: Input | None = None,
    where_not: Input | None = None,
    transpose: bool = False,
    device: str | None = None,
) -> Difference:
    """Compare a tensor with the reference `b`, of any dtype, in one pass.

    NaN matches NaN, and a missing value only another. With `transpose`, b's last two axes are
    swapped where that fits better.
    """
    place = text_optional(device, "the device")
    x, y = examine(a), examine(b)
    if x.valid is not None or y.valid is not None:  # whose gaps are compared here
        x, y = x.loaded(), y.loaded()
    if not (x.labels and y.labels) or x.values.size == y.values.size:
        y = align(y, x, "b")
    if not transpose and (x.names or y.names or x.labels or y.labels):
        axes_check(y, x, "b")  # the extension checks two files
    unit_find([x, y])
    wanted = examine_beside(
        mask_choose(where, where_not), x if x.names or x.labels else y, "the mask"
    )
    operands = operand_of(x), operand_of(y)
    shapes = {tuple(one.values.shape) for one in (x, y) if is_in_memory(one)}
    if transpose and (x.valid is not None or y.valid is not None):
        raise InvalidError("transpose takes no tensor with missing values")
    if len(shapes) > 1 and not transpose:
        return Difference("shape")
    mask = mask_combine(wanted, x, y)
    [(_, _, fields)], _ = _core.diff(*operands, mask, atol, rtol, place, transpose)
    return _gaps_count(Difference(*fields), x, y, wanted)


def _renames_encode(rename: Renames | None) -> tuple[bytes, ...]:
    if isinstance(rename, Mapping):
        if any("=" in old for old in rename):
            raise InvalidError("what is renamed cannot have an '=' in it")
        rename = [f"{old}={new}" for old, new in rename.items()]
    renames = tuple(text(one, "rename") for one in several(() if rename is None else rename))
    if not all(b"=" in one for one in renames):
        raise InvalidError(
            f"rename is a mapping, or 'OLD=NEW' or a list of such, and not {rename!r}"
        )
    return renames


def _file_axes_check(file: Tensors, held: Named, selection: Selection) -> None:
    """A file's tensors are paired by place with those in memory."""
    if not (held.annotated and isinstance(file, str | os.PathLike | File)):
        return
    try:
        outlines = outlines_of(Annotated(select(file, selection)))
    except InputError:  # the selection may take nothing from one side, and the diff tells of faults
        return
    for title, outline in outlines.items():
        axes_check(outline, held.annotated.get(name_of(title), Annotated(None)), title)


def diff_all(
    a: Tensors,
    b: Tensors,
    /,
    *,
    atol: float = 0,
    rtol: float = 0,
    rename: Renames | None = None,
    common: bool = False,
    transpose: bool = False,
    failures: bool = False,
    sort: str | None = None,
    top: int | None = None,
    output: str | os.PathLike[str] | None = None,
    device: str | None = None,
    **selection: Unpack[Selection],
) -> Differences:
    """As `diff`, for the tensors of two mappings, lists, files or folders, paired by name.

    Between two that are in memory, it waits for a GPU only once.

    Args:
        rename: What to replace in a's names before pairing, as ``{"module.": ""}``.
        common: Whether to leave out the tensors that only one side has.
        failures: Whether to leave out those that are equal or close.
        sort: A column of the command's table, such as "rel_l2", to order them by, largest first.
        top: How many of the first to keep.
        output: A .csv, .md or .html file to write them to as well.
    """
    wanted, sheet = text_optional(device, "the device"), sheet_encode(sort, top, output)
    x, y = Named(a, selection, "diff"), Named(b, selection, "diff")
    annotated = x.annotated.keys() | y.annotated.keys()
    has_gaps = x.has_gaps or y.has_gaps
    if has_gaps and (x.is_file or y.is_file):
        raise InvalidError("a tensor with missing values is compared with a file only by diff")
    if annotated and not (x.is_file or y.is_file) and (rename or failures or any(sheet)):
        raise InvalidError("rename, failures, sort, top and output take only plain tensors")
    if not transpose:
        _file_axes_check(a, y, selection)
        _file_axes_check(b, x, selection)
    pairing = bool(selection), _renames_encode(rename), common, failures
    pairs, total = _core.diff(
        x.operand, y.operand, None, atol, rtol, wanted, transpose, pairing, sheet
    )
    differences = Differences()
    differences.total = None if annotated else DifferenceTotal(*total)
    for name, path, fields in pairs:
        key = x.keys.get(name, y.keys.get(name, os.fsdecode(name)))
        while key in differences:  # b's, from another folder than a's
            key = f"{os.fsdecode(path)}:{key}"
        if name in annotated and name in x.keys and name in y.keys:
            both = x.tensors[name], y.tensors[name]
            found = diff(*both, atol=atol, rtol=rtol, transpose=transpose, device=device)
        elif (
            len(fields) > 1
            and name not in y.keys
            and (has_gaps or (name in x.annotated and y.annotated))
        ):
            raise InvalidError(
                "tensors with missing values, labels or units are paired only under the same name"
            )
        else:
            found = Difference(*fields)
        differences[key] = found
    return differences
