"""Reads the benchmark's tab-separated files: cases, axfold-bench's times and the peers' times."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

Row = TypeVar("Row")

STATS = ("min", "max", "mean", "std", "count_nan", "count_inf")


@dataclass(frozen=True)
class Case:
    name: str
    ops: tuple[str, ...]
    dtype: str
    shape: tuple[int, ...]
    axes: tuple[int, ...]  # ascending, none negative


def rows_read(path: str, columns: int, parse: Callable[..., Row]) -> list[Row]:
    """Parses each line but blanks, comments and a header. A bad file ends the program."""
    try:
        text = sys.stdin.read() if path == "-" else Path(path).read_text()
    except (OSError, UnicodeError) as error:
        sys.exit(f"{path}: {error}")
    rows = []
    for number, line in enumerate(text.splitlines(), 1):
        if not line or line.startswith(("#", "name\t")):
            continue
        try:
            fields = line.split("\t")
            if len(fields) != columns:
                raise ValueError(f"a row has {columns} tab-separated fields")
            rows.append(parse(*fields))
        except ValueError as error:
            sys.exit(f"{path}:{number}: {error}")
    return rows


def case_parse(name: str, ops: str, dtype: str, shape: str, axes: str) -> Case:
    extents = tuple(map(int, shape.split(",")))
    rank = len(extents)
    listed = range(rank) if axes == "all" else [int(axis) for axis in axes.split(",")]
    reduced = sorted({axis % rank for axis in listed if -rank <= axis < rank})
    if len(reduced) != len(listed):
        raise ValueError("an axis is repeated or out of range")
    names = (op for item in ops.split(",") for op in (STATS if item == "stats" else [item]))
    return Case(name, tuple(names), dtype, extents, tuple(reduced))


def cases_read(path: str) -> list[Case]:
    return rows_read(path, 5, case_parse)


def peer_times_read(*paths: str) -> dict[str, dict[str, float]]:
    """Microseconds by case, then by peer. A later time replaces an earlier one."""

    def parse(name: str, peer: str, time: str) -> tuple[str, str, float | None]:
        return name, peer, None if time == "-" else float(time)

    times: dict[str, dict[str, float]] = {}
    for path in paths:
        for name, peer, time in rows_read(path, 3, parse):
            if time is not None:
                times.setdefault(name, {})[peer] = time
    return times
