"""Comparing tensors, as the command of that name does."""

import dataclasses
import os
from ctypes import POINTER, byref, c_size_t
from typing import Any, Literal, TypeAlias

import numpy as np

from axfold._annotated import Annotated, align, unit_find
from axfold._arguments import text_optional
from axfold._connection import Connection
from axfold._files import File, Selection
from axfold._inputs import Input, connection_for, examine, is_in_memory, operand_of, operand_select
from axfold._jobs import Job, Operand, attach
from axfold._library import Comparison, Reading, ReduceOptions, lib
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


def _compare(
    connection: Connection,
    operands: tuple[Operand, Operand],
    options: ReduceOptions,
    *,
    by_name: bool,
    pairing: bool = False,
) -> list[Comparison]:
    job = Job(connection)
    paths = [os.fsencode(one.path) if isinstance(one, File) else None for one in operands]
    for operand, label, path, other in zip(operands, "ab", paths, reversed(paths), strict=True):
        every = bool(path) and lib.diff_takes_every(path, other)
        source = job.open(operand, Reading(every=every, pairing=pairing), label)
        if not by_name:
            source.single()
    found, count = POINTER(Comparison)(), c_size_t()
    job.check(lib.axp_diff(byref(found), byref(count), job.address, byref(options), by_name))
    return found[: count.value]


def _difference(comparison: Comparison) -> Difference:
    verdict = lib.verdict_name(comparison.verdict).decode()
    if not comparison.device:
        return Difference(verdict)
    found = comparison.findings
    first = tuple(found.first[: comparison.sides[0].view.rank]) if found.mismatches else None
    details: list[Any] = [*found.measures, found.mismatches, first, comparison.device.decode()]
    return Difference(verdict, *details)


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
    options = ReduceOptions(atol=atol, rtol=rtol, device=text_optional(device, "the device"))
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

    def work(connection: Connection) -> Difference:
        options.mask = attach(mask, connection, rereadable=True)
        return _difference(_compare(connection, operands, options, by_name=False)[0])

    return _gaps_count(connection_for(mask, *operands).run(work), x, y, wanted)


def diff_all(
    a: str | os.PathLike[str] | File,
    b: str | os.PathLike[str] | File,
    /,
    *,
    atol: float = 0,
    rtol: float = 0,
    device: str | None = None,
    **selection: Unpack[Selection],
) -> dict[str, Difference]:
    """As `diff`, for the tensors of two files or folders, which are paired by name."""
    options = ReduceOptions(atol=atol, rtol=rtol, device=text_optional(device, "the device"))
    operands = operand_select(a, selection), operand_select(b, selection)

    def work(connection: Connection) -> dict[str, Difference]:
        differences = {}
        for pair in _compare(connection, operands, options, by_name=True, pairing=bool(selection)):
            side = pair.sides[0 if pair.sides[0].path else 1]
            name = os.fsdecode(side.key)
            while name in differences:  # b's, from another folder than a's
                name = f"{os.fsdecode(side.path)}:{name}"
            differences[name] = _difference(pair)
        return differences

    return connection_for(*operands).run(work)
