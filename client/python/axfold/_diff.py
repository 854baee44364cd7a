"""Comparing tensors, as the command of that name does."""

import dataclasses
import os
from typing import Any, Literal, TypeAlias

import numpy as np

from axfold import _core
from axfold._annotated import Annotated, align, unit_find
from axfold._arguments import text_optional
from axfold._collections import (
    Tensors,
    is_collection,
    members,
    name_of,
    selection_encode,
    whole_operand,
)
from axfold._errors import InvalidError
from axfold._files import Selection
from axfold._inputs import Input, Operand, examine, is_in_memory, operand_of
from axfold._libraries import is_plain
from axfold._operands import examine_beside, mask_combine, mask_load
from axfold._typing import Unpack

Verdict: TypeAlias = Literal["equal", "close", "different", "shape", "only_a", "only_b"]


@dataclasses.dataclass(frozen=True)
class Difference:
    """How far a tensor is from its reference, b.

    Attributes:
        verdict: "equal", "close" (within the tolerances) or "different". The elements are not
            compared, and the rest is None, for "shape", "only_a" and "only_b".
        count_mismatch: How many elements have ``abs(a - b) > atol + rtol * abs(b)``.
        first_mismatch: The coordinates of the first of them, in C order.
    """

    verdict: Verdict
    max_abs_diff: float | None = None
    max_rel_diff: float | None = None
    rel_l2_error: float | None = None
    cosine: float | None = None
    count_mismatch: int | None = None
    first_mismatch: tuple[int, ...] | None = None
    device: str | None = None

    @property
    def differs(self) -> bool:
        """Whether the two are neither equal nor close."""
        return self.verdict not in ("equal", "close")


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
    device: str | None = None,
) -> Difference:
    """Compare a tensor with the reference `b`, of any dtype, in one pass.

    NaN matches NaN, and a missing value only another.
    """
    place = text_optional(device, "the device")
    x, y = examine(a), examine(b)
    if not (x.labels and y.labels) or x.values.size == y.values.size:
        y = align(y, x, "b")
    unit_find([x, y])
    wanted = examine_beside(where, x if x.names or x.labels else y, "the mask")
    operands = operand_of(x), operand_of(y)
    shapes = {tuple(one.values.shape) for one in (x, y) if is_in_memory(one)}
    if len(shapes) > 1:
        return Difference("shape")
    mask = mask_combine(wanted, x, y)
    [(_, _, fields)] = _core.diff(*operands, mask, atol, rtol, place, False, False)
    return _gaps_count(Difference(*fields), x, y, wanted)


class _Side:
    """One input of `diff_all`.

    Attributes:
        tensors: A collection's, by their names as the extension gives them back.
        keys: The same, as the caller has them.
    """

    def __init__(self, x: Tensors, selection: Selection) -> None:
        self.is_file = not is_collection(x)
        found = {} if self.is_file else members(x, selection)
        self.keys = {name_of(key): key for key in found}
        self.tensors = dict(zip(self.keys, found.values(), strict=False))
        if len(self.keys) < len(found):
            raise InvalidError("two tensors have keys that read alike, as 1 and '1' do")
        self.annotated: dict[bytes, Annotated] = {}
        if self.is_file:
            self.operand = whole_operand(x, selection, "diff")
        else:
            values = [self._operand_of(name, one) for name, one in self.tensors.items()]
            self.operand = list(self.keys), selection_encode(selection), values

    def _operand_of(self, name: bytes, tensor: Any) -> Operand:
        if is_plain(tensor):
            return tensor
        given = examine(tensor)
        if not given.is_bare:
            self.annotated[name] = given
        return operand_of(given)


def diff_all(
    a: Tensors,
    b: Tensors,
    /,
    *,
    atol: float = 0,
    rtol: float = 0,
    device: str | None = None,
    **selection: Unpack[Selection],
) -> dict[Any, Difference]:
    """As `diff`, for the tensors of two mappings, lists, files or folders, paired by name.

    Between two that are in memory, it waits for a GPU only once.
    """
    wanted = text_optional(device, "the device")
    x, y = _Side(a, selection), _Side(b, selection)
    for side, other in ((x, y), (y, x)):
        if other.is_file and any(one.valid is not None for one in side.annotated.values()):
            raise InvalidError("a tensor with missing values is compared with a file only by diff")
    pairs = _core.diff(x.operand, y.operand, None, atol, rtol, wanted, True, bool(selection))
    differences: dict[Any, Difference] = {}
    for name, path, fields in pairs:
        key = x.keys.get(name, y.keys.get(name, os.fsdecode(name)))
        while key in differences:  # b's, from another folder than a's
            key = f"{os.fsdecode(path)}:{key}"
        if (name in x.annotated or name in y.annotated) and name in x.keys and name in y.keys:
            found = diff(x.tensors[name], y.tensors[name], atol=atol, rtol=rtol, device=device)
        else:
            found = Difference(*fields)
        differences[key] = found
    return differences
