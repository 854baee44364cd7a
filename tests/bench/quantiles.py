#!/usr/bin/env python3
"""Times medians in axfold and in its peers: PyTorch and CuPy on a GPU, NumPy on the CPU.

axfold-bench-queries comes from PATH, times and checks axfold, and gives the shapes. The peers get
resident data of the same shape and distribution, and each is credited with its quickest way.
Exit status: 0 done, 1 a result of axfold's was wrong, 2 could not do all of it.
"""

import argparse
import math
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from idioms import PERIOD

DEFAULT_CASES = {"cuda": "median-frames-u16", "cpu": "median-*-@(f32|f64|u16)"}
NUMPY_DTYPES = {"u16": np.uint16, "f32": np.float32, "f64": np.float64}
RUNS = 3

# A name, and a function that computes the median and waits for it.
Way = tuple[str, Callable[[], object]]


@dataclass(frozen=True)
class Row:
    name: str
    microseconds: float
    dtype: str
    shape: tuple[int, ...]
    axis: int | None


def row_parse(line: str) -> Row:
    name, figure, *_, note = line.split("\t")
    dtype, shape, _, axis = note.split()
    extents = tuple(int(extent) for extent in shape.split("x"))
    return Row(name, float(figure), dtype, extents, None if axis == "all" else int(axis))


def data_make(row: Row) -> np.ndarray:
    block = np.random.default_rng(1).standard_normal(PERIOD)
    if row.dtype == "u16":
        block = np.clip(32768 + 8192 * block, 0, 65535)
    return np.resize(block.astype(NUMPY_DTYPES[row.dtype]), row.shape)


def numpy_ways(host: np.ndarray, axis: int | None) -> Iterator[Way]:
    yield "numpy.median", lambda: np.median(host, axis)
    yield "numpy.quantile", lambda: np.quantile(host, 0.5, axis)


def torch_ways(host: np.ndarray, axis: int | None) -> Iterator[Way]:
    import torch

    # It cannot order u16, so it gets i16 in the same order for free. Its median is only the lower
    # neighbour, which is less work.
    x = torch.from_numpy((host ^ 0x8000).view(np.int16) if host.dtype == np.uint16 else host).cuda()
    x, dim = (x.flatten(), 0) if axis is None else (x, axis)
    middle = (x.shape[dim] + 1) // 2
    wait = torch.cuda.synchronize
    yield "torch.median", lambda: (x.median(dim), wait())
    yield "torch.kthvalue", lambda: (x.kthvalue(middle, dim), wait())
    yield "torch.sort", lambda: (x.sort(dim).values.select(dim, middle - 1), wait())


def cupy_ways(host: np.ndarray, axis: int | None) -> Iterator[Way]:
    import cupy

    x = cupy.asarray(host)
    wait = cupy.cuda.Device().synchronize
    yield "cupy.median", lambda: (cupy.median(x, axis), wait())
    yield "cupy.quantile", lambda: (cupy.quantile(x, 0.5, axis), wait())


def way_time(function: Callable[[], object]) -> float:
    """In microseconds. The first run warms up, and a slow function is then timed just once."""
    times = []
    while len(times) <= RUNS:
        start = time.perf_counter()
        function()
        times.append(1e6 * (time.perf_counter() - start))
        if len(times) == 2 and times[1] > 1e6:
            break
    return statistics.median(times[1:])


def row_compare(row: Row, device: str) -> bool:
    host = data_make(row)
    best = math.inf
    for ways in (numpy_ways,) if device == "cpu" else (torch_ways, cupy_ways):
        for name, function in ways(host, row.axis):
            try:
                microseconds = way_time(function)
            except (RuntimeError, MemoryError, TypeError, ValueError) as error:
                print(f"{row.name}: {name}: {str(error)[:200]}", file=sys.stderr)
                continue
            best = min(best, microseconds)
            ratio = row.microseconds / microseconds
            print(f"{row.name}\t{row.microseconds:.0f}\t{name}\t{microseconds:.0f}\t{ratio:.4f}")
    return best < math.inf


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=DEFAULT_CASES, default="cuda")
    parser.add_argument("--match", help="a glob of the median cases")
    parser.add_argument("--shrink", default="1", help="divides the size of 1 GiB")
    options = parser.parse_args()
    command = ["axfold-bench-queries", "--device", options.device, "--shrink", options.shrink]
    command += ["--match", options.match or DEFAULT_CASES[options.device]]
    try:
        run = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
        if run.returncode != 0:
            return 1 if run.returncode == 1 else 2
        rows = [row_parse(line) for line in run.stdout.splitlines()[1:]]
        rows = [row for row in rows if row.name.startswith("median") and row.dtype in NUMPY_DTYPES]
        print("name\taxfold_us\tpeer\tpeer_us\tratio", flush=True)
        compared = [row_compare(row, options.device) for row in rows]
        return 0 if compared and all(compared) else 2
    except (OSError, ImportError) as error:
        print(f"quantiles.py: {error}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
