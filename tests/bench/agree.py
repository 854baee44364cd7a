#!/usr/bin/env python3
"""Checks moments, quantiles and histograms of .npy files, and the C example, against NumPy in f64.

axfold, axfoldd and axfold-example come from PATH. The daemon is this script's own, on a private
socket. Exit status: 0 all agree, 1 something disagrees, 2 could not do all of it.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

COLUMNS = 4096
BLOCK_ROWS = 1024  # NumPy's f64 copies stay small
START_SECONDS = 60

ORDER_DTYPES = ("i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8")
ORDER_SHAPE = (7, 9001, 5)  # slices both shorter and longer than those selected in one pass
ORDER_AXES = ((0, 1, 2), (0,), (1,), (0, 1), (1, 2))
PERCENTS = (0, 1, 25, 50, 99.9, 100)
BINS = 37

# The documented bounds for f32.
MEAN_BOUND = 2.0**-38  # times the mean magnitude, plus 1 ulp
STD_BOUND = 2e-7  # relative


def program_run(*arguments: str | Path) -> str:
    return subprocess.run(arguments, check=True, stdout=subprocess.PIPE, text=True).stdout


@contextmanager
def daemon_run(folder: Path, device: str) -> Iterator[int]:
    """Gives the daemon's process id."""
    socket = folder / "axfold.sock"
    os.environ["AXFOLD_SOCKET"] = str(socket)
    with subprocess.Popen(["axfoldd", "--socket", socket, "--device", device]) as daemon:
        try:
            deadline = time.monotonic() + START_SECONDS
            while subprocess.run(["axfold", "status"], capture_output=True).returncode != 0:
                if daemon.poll() is not None or time.monotonic() > deadline:
                    raise OSError("axfoldd did not start")
                time.sleep(0.05)
            yield daemon.pid
        finally:
            daemon.terminate()


def verdict(label: str, errors: np.ndarray, bounds: np.ndarray | float) -> bool:
    agrees = bool(np.all(errors <= bounds))  # false for a NaN
    print(
        f"{label}: largest error {errors.max():.3g}, at most {(errors / bounds).max():.2f} of the "
        f"bound: {'agrees' if agrees else 'DISAGREES'}"
    )
    return agrees


def device_verdict(label: str, used: str, device: str) -> bool:
    right = device in (used, used.partition(":")[0])
    print(f"{label}: ran on {used}{'' if right else f', NOT ON {device}'}")
    return right


def file_check(folder: Path, device: str, mebibytes: int) -> bool:
    rows = (mebibytes << 20) // (4 * COLUMNS)
    x = np.random.default_rng(1).random((rows, COLUMNS), dtype=np.float32)
    # Each column has its own spread and mean, so a misplaced or cancelling result shows.
    x *= np.geomspace(10, 0.1, COLUMNS, dtype=np.float32)
    x += np.linspace(-10, 1000, COLUMNS, dtype=np.float32)
    path = folder / "x.npy"
    np.save(path, x)

    blocks = [x[row : row + BLOCK_ROWS] for row in range(0, rows, BLOCK_ROWS)]
    mean = sum(block.sum(axis=0, dtype=np.float64) for block in blocks) / rows
    magnitude = sum(np.abs(block).sum(axis=0, dtype=np.float64) for block in blocks) / rows
    std = np.sqrt(sum(np.square(block - mean).sum(axis=0) for block in blocks) / rows)

    command = ("axfold", "reduce", "mean,std", path, "--axis", "0", "--device", device, "--json")
    answer = json.loads(program_run(*command))
    found_mean, found_std = (
        np.array(answer["results"][op]["values"], dtype=np.float32).reshape(COLUMNS)
        for op in ("mean", "std")
    )
    ulp = np.spacing(np.abs(mean).astype(np.float32))
    return all(
        [
            device_verdict(f"file of {rows} x {COLUMNS} f32", answer["device"], device),
            verdict("file, mean", np.abs(found_mean - mean), ulp + MEAN_BOUND * magnitude),
            verdict("file, std (relative)", np.abs(found_std - std) / std, STD_BOUND),
        ]
    )


def reduce_run(ops: str, path: Path, device: str, *options: str) -> list[np.ndarray]:
    answer = json.loads(
        program_run("axfold", "reduce", ops, path, "--device", device, "--json", *options)
    )
    dtypes = {"f32": np.float32, "f64": np.float64, "i64": np.int64}
    results = (answer["results"][op] for op in ops.split(","))
    return [np.array(r["values"], dtypes[r["dtype"]]).reshape(r["shape"]) for r in results]


def order_data(dtype: np.dtype) -> np.ndarray:
    random = np.random.default_rng(dtype.num)
    if dtype.kind == "f":
        return random.standard_normal(ORDER_SHAPE).astype(dtype)
    limits = np.iinfo(dtype)
    return random.integers(limits.min, limits.max, ORDER_SHAPE, dtype, endpoint=True)


def quantiles_agree(path: Path, x: np.ndarray, axes: tuple[int, ...], device: str) -> bool:
    ops = ",".join(f"p{percent}" for percent in PERCENTS)
    found = reduce_run(ops, path, device, "--axis", ",".join(map(str, axes)))
    expected = np.percentile(x, PERCENTS, axes)
    return all(np.array_equal(a, b.astype(a.dtype)) for a, b in zip(found, expected, strict=True))


def histograms_agree(path: Path, x: np.ndarray, axes: tuple[int, ...], device: str) -> bool:
    """Over the data's own range, and over one that leaves elements out."""
    kept = [axis for axis in range(x.ndim) if axis not in axes]
    slices = x.transpose(*kept, *axes).reshape(*(x.shape[axis] for axis in kept), -1)
    options = ("--axis", ",".join(map(str, axes)), "--bins", str(BINS))
    low, high = (float(edge) for edge in np.percentile(x, (10, 80)))
    agrees = True
    for span, given in ((x.min(), x.max()), ()), ((low, high), (f"--range={low!r},{high!r}",)):
        (found,) = reduce_run("histogram", path, device, *options, *given)
        expected = np.apply_along_axis(
            lambda values, span: np.histogram(values, BINS, span)[0], -1, slices, span
        )
        agrees &= np.array_equal(found, expected)
    return agrees


def order_check(folder: Path, device: str) -> bool:
    """Quantiles and histograms must be NumPy's to the last bit."""
    path = folder / "order.npy"
    agrees = True
    for dtype in map(np.dtype, ORDER_DTYPES):
        stored = order_data(dtype)
        np.save(path, stored)
        x = stored.astype(np.float64)
        wrong = [
            f"quantiles over {axes}"
            for axes in ORDER_AXES
            if not quantiles_agree(path, x, axes, device)
        ]
        # NumPy makes one histogram at a time, which is too slow for the short slices.
        wrong += [
            f"histograms over {axes}"
            for axes in ORDER_AXES
            if 1 in axes and not histograms_agree(path, x, axes, device)
        ]
        outcome = f"DISAGREE: {', '.join(wrong)}" if wrong else "are equal"
        print(f"{dtype}, quantiles and histograms: {outcome}")
        agrees &= not wrong
    return agrees


def example_check(device: str) -> bool:
    x = np.arange(3000, dtype=np.float64).reshape(1000, 3)
    output = program_run("axfold-example", device)
    lines = re.findall(r"^(\S+): mean (\S+), std (\S+)$", output, re.MULTILINE)
    if len(lines) != x.shape[1]:
        print(f"example: DISAGREES, with this output:\n{output}")
        return False
    means, stds = np.array([line[1:] for line in lines], dtype=np.float64).T
    # It prints one decimal of a mean and three of a deviation.
    return all(
        [
            device_verdict("example", lines[0][0], device),
            verdict("example, mean", np.abs(means - x.mean(axis=0)), 0.05),
            verdict("example, std", np.abs(stds - x.std(axis=0)), 0.0005 + STD_BOUND * stds),
        ]
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", help="cpu, cuda (the default) or cuda:N")
    parser.add_argument("--mib", type=int, default=1024, help="the size of the file (1024)")
    options = parser.parse_args()
    if options.mib < 1:
        parser.error("--mib must be positive")
    try:
        with (
            tempfile.TemporaryDirectory(prefix="axfold-") as folder,
            daemon_run(Path(folder), options.device),
        ):
            verdicts = [
                file_check(Path(folder), options.device, options.mib),
                order_check(Path(folder), options.device),
                example_check(options.device),
            ]
            return 0 if all(verdicts) else 1
    except (OSError, subprocess.CalledProcessError) as error:
        print(f"agree.py: {error}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
