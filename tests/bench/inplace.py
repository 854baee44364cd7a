#!/usr/bin/env python3
"""Times the Python package on a program's own arrays and tensors, beside the peers and the floor.

It prints tab-separated rows: the name, axfold's figure, the baseline's, and their ratio. Times are
in microseconds. The programs come from PATH. Exit status: 0 done, 1 a result was wrong.
"""

import argparse
import math
import resource
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch
from agree import daemon_run, program_run
from idioms import Array, Torch, torch_reduce
from peers import case_time
from tables import Case, cases_read

import axfold

CASES = Path(__file__).with_name("cases.tsv")
ROUNDS = 11
BATCH_SECONDS = 0.004
REST_SECONDS = 0.01  # for the threads of the library before to stop spinning
RESIDENT_CALLS = 20000
GIB = 1 << 30

Row = tuple[str, float, float]


def batch_time(call: Callable[[], object], count: int) -> float:
    start = time.perf_counter()
    for _ in range(count):
        call()
    return (time.perf_counter() - start) / count


def times(*calls: Callable[[], object], rest: float = 0) -> list[float]:
    """The median microseconds of each. They take turns, in batches that follow one warm call."""
    counts = [math.ceil(BATCH_SECONDS / min(batch_time(call, 1) for _ in "ab")) for call in calls]
    seconds: list[list[float]] = [[] for _ in calls]
    for _ in range(ROUNDS):
        for call, count, own in zip(calls, counts, seconds, strict=True):
            time.sleep(rest)
            if count > 1:
                call()
            own.append(batch_time(call, count))
    return [statistics.median(own) * 1e6 for own in seconds]


def agreement_check(name: str, found: Array, expected: Array) -> None:
    found, expected = (torch.as_tensor(one).double().flatten() for one in (found, expected))
    scale = float(expected.abs().max())
    if not torch.allclose(found, expected, rtol=1e-2, atol=1e-2 * scale):  # the peer's may be bf16
        sys.exit(f"inplace.py: {name} is wrong")


def size_name(size: int) -> str:
    return f"{size >> 10}K" if size < 1 << 20 else f"{size >> 20}M"


def host_draw(size: int) -> np.ndarray:
    period = np.random.default_rng(1).normal(5, 2, min(size // 4, 1 << 20)).astype(np.float32)
    return np.tile(period, size // period.nbytes)


def host_time() -> Iterator[Row]:
    """Against the quicker of NumPy and PyTorch."""
    for size in (256 << 10 << 2 * step for step in range(7)):
        x = host_draw(size)
        tensor = torch.from_numpy(x)
        for op in "sum", "max", "var":
            ours = partial(getattr(axfold, op), x)
            agreement_check(op, ours(), getattr(tensor, op)())
            own, *peers = times(ours, getattr(x, op), getattr(tensor, op), rest=REST_SECONDS)
            yield f"{op}-{size_name(size)}", own, min(peers)


def small_time() -> Iterator[Row]:
    """Against PyTorch's sum and item."""
    x = host_draw(4 << 10)
    tensor = torch.from_numpy(x)
    for op in "sum", "max", "var":
        own, theirs = times(partial(getattr(axfold, op), x), lambda: tensor.sum().item())
        yield f"{op}-4K", own, theirs


def memory_measure() -> Iterator[Row]:
    """MiB by which the process's peak has grown, beside the input's. It must be the first part."""
    x = host_draw(GIB).reshape(1 << 14, -1)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    calls = {
        "var": partial(axfold.var, x),
        "var-strided": partial(axfold.var, x.T[::-1, ::2], axis=1),
        "describe": partial(axfold.describe, x),
        "dot-transposed": partial(axfold.dot, x, x.T),
        "median": partial(axfold.median, x),
        "median-columns": partial(axfold.median, x, axis=0),
        "histogram": partial(axfold.histogram, x),
    }
    for name, call in calls.items():
        call()
        yield name, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024, GIB >> 20


@cache
def floors() -> dict[str, float]:
    """Each case's, from axfold-bench."""
    with tempfile.TemporaryDirectory() as folder, daemon_run(Path(folder), "cuda"):
        rows = program_run("axfold-bench", "--cases", CASES, "--device", "cuda").splitlines()
    fields = [row.split("\t") for row in rows if not row.startswith("name\t")]
    return {name: float(floor) for name, _, floor in fields}


class OnTorch(Torch):
    """axfold, on PyTorch's tensors."""

    def function(self, case: Case) -> Callable[[Array], list[Array]]:
        return lambda x: list(axfold.reduce(x, case.ops, case.axes).values())


def cases_time() -> Iterator[Row]:
    """Against the floor."""
    limits, ours = floors(), OnTorch("cuda")
    for case in cases_read(str(CASES)):
        yield case.name, case_time(ours, case, warm_only=False) * 1e6, limits[case.name]
        x = ours.data(case)
        wide = x.float() if x.is_floating_point() and x.itemsize < 4 else x
        expected = torch_reduce(torch, case.ops[0], wide, case.axes)
        agreement_check(case.name, ours.function(case)(x)[0], expected)


def calls_time() -> Iterator[Row]:
    """From the call to the value on the host, against PyTorch's."""
    for size in (4 << 10 << 3 * step for step in range(7)):
        x = torch.randn(size // 4, device="cuda") + 5
        for op in "sum", "max", "var":
            ours, theirs = getattr(axfold, op), getattr(torch, op)
            agreement_check(op, ours(x), theirs(x))
            own, peer = times(*(lambda f=f, x=x: f(x).item() for f in (ours, theirs)))
            yield f"{op}-{size_name(size)}", own, peer


def many_time() -> Iterator[Row]:
    """300 tensors of 1 GiB in all, against the floor: a transformer's, and ones of equal size."""
    width = 944
    matrices = [(3 * width, width), (width, width), (4 * width, width), (width, 4 * width)]
    layer = matrices + [shape[:1] for shape in matrices] + [(width,)] * 4
    for name, shapes in ("model", layer * 25), ("equal", [(GIB // 1200,)] * 300):
        tensors = {str(n): torch.randn(shape, device="cuda") for n, shape in enumerate(shapes)}
        floor = floors()["full-sum-f32"] * sum(x.nbytes for x in tensors.values()) / GIB
        found = [one.max for one in axfold.describe_all(tensors).values()]
        agreement_check(name, found, [float(x.max()) for x in tensors.values()])
        calls = {
            "describe_all": partial(axfold.describe_all, tensors),
            "check": partial(axfold.check, tensors),
            "norm2": lambda tensors=tensors: axfold.norm2(axfold.Concat(tensors)).item(),
        }
        for call, own in zip(calls, times(*calls.values()), strict=True):
            yield f"{call}-{name}", own, floor


def resident_time() -> Iterator[Row]:
    """Against the same call from C, whose figure is also a median of single calls."""
    ours, theirs = [], []
    for _ in range(5):
        # Without a PATH it does not go on to time PyTorch.
        row = program_run(
            "env", "PATH=", shutil.which("axfold-bench-paths"), "gpu-latency"
        ).splitlines()[-1]
        theirs.append(float(row.split("\t")[1]))
        with tempfile.TemporaryDirectory() as folder, daemon_run(Path(folder), "cuda"):
            call = partial(axfold.sum, axfold.put("x", host_draw(4 << 10)))
            ours.append(1e6 * statistics.median(batch_time(call, 1) for _ in range(RESIDENT_CALLS)))
    yield "sum-4K", statistics.median(ours), statistics.median(theirs)


PARTS = {
    "memory": memory_measure,
    "small": small_time,
    "host": host_time,
    "resident": resident_time,
    "cases": cases_time,
    "calls": calls_time,
    "many": many_time,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; all by default")
    chosen = parser.parse_args().parts or PARTS
    if unknown := set(chosen) - set(PARTS):
        parser.error(f"no part is named {unknown.pop()}")
    for part in (name for name in PARTS if name in chosen):
        ratios = []
        for name, own, baseline in PARTS[part]():
            ratios.append(own / baseline)
            print(f"{part}/{name}\t{own:.1f}\t{baseline:.1f}\t{ratios[-1]:.3f}", flush=True)
        mean = statistics.geometric_mean(max(ratio, 1e-9) for ratio in ratios)
        print(f"{part}: geometric mean {mean:.3f}, worst {max(ratios):.3f}", file=sys.stderr)


if __name__ == "__main__":
    main()
