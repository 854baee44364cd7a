#!/usr/bin/env python3
"""Times reductions by label, with weights and to the top k, and short medians, on CUDA tensors.

The peers are PyTorch, JAX and CuPy, and each result is checked against the first peer's. The floor
comes from axfold-bench, on PATH. Exit status: 0 done, 1 a result was wrong.
"""

import argparse
import fnmatch
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import cupy
import jax
import torch
from agree import daemon_run, program_run

import axfold

SIZE = 1 << 28  # of f32
BATCHES = 5
BATCH_CALLS = 20
BATCH_SECONDS = 0.02  # a slower call is made fewer times
Call = Callable[[], Any]


@dataclass
class Case:
    operands: list[torch.Tensor]  # whose bytes make the floor
    own: Call
    peers: dict[str, Call]
    written: int = 0  # bytes, where they count


def floor_rate() -> float:
    """In bytes a second."""
    cases = Path(__file__).with_name("cases.tsv")
    with tempfile.TemporaryDirectory() as folder, daemon_run(Path(folder), "cuda"):
        row = program_run("axfold-bench", "--cases", cases, "--match", "full-sum-f32")
    return 4 * SIZE / (float(row.split()[-1]) * 1e-6)


def call_time(call: Call) -> float:
    def batch(count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            result = call()
        jax.block_until_ready(result)
        torch.cuda.synchronize()
        return (time.perf_counter() - start) / count

    batch(1)
    count = min(BATCH_CALLS, int(BATCH_SECONDS / batch(1)) + 1)
    return statistics.median(batch(count) for _ in range(BATCHES if count > 1 else 1))


def jitted(function: Callable[..., Any], *tensors: torch.Tensor) -> Call:
    return partial(jax.jit(function), *map(jax.numpy.from_dlpack, tensors))


def sum_case(x: torch.Tensor, labels: torch.Tensor, groups: int, axis: int = 0) -> Case:
    shape = [groups if i == axis else extent for i, extent in enumerate(x.shape)]
    segments = partial(jax.ops.segment_sum, num_segments=groups)
    peers: dict[str, Call] = {
        "torch.index_add": lambda: x.new_zeros(shape).index_add_(axis, labels, x).movedim(axis, -1),
        "jax.segment_sum": jitted(jax.vmap(segments, (0, None)) if axis else segments, x, labels),
    }
    if x.ndim == 1:
        peers["torch.bincount"] = partial(torch.bincount, labels.long(), x, groups)
    return Case(
        [x, labels],
        partial(axfold.sum, x, axis, by=labels, groups=groups),
        peers,
        x.nbytes // len(labels) * groups,
    )


def weighted_variance(x: Any, weights: Any) -> Any:
    mean = (x * weights[:, None]).sum(0) / weights.sum()
    return ((x - mean) ** 2 * weights[:, None]).sum(0) / weights.sum()


def variance_case(x: torch.Tensor, weights: torch.Tensor) -> Case:
    peers = {
        "torch": partial(weighted_variance, x, weights),
        "jax": jitted(weighted_variance, x, weights),
    }
    return Case([x, weights], partial(axfold.var, x, 0, weights=weights), peers)


def top_case(x: torch.Tensor, k: int) -> Case:
    """All give the indices too."""
    peers: dict[str, Call] = {
        "torch.topk": lambda: x.topk(k).values,
        "jax.top_k": jitted(partial(jax.lax.top_k, k=k), x),
    }
    return Case(
        [x],
        lambda: axfold.reduce(x, ["topk", "argtopk"], -1, k=k)["topk"],
        peers,
        x.numel() // x.shape[-1] * k * 12,
    )


def median_case(x: torch.Tensor, axis: int) -> Case:
    """PyTorch finds only the lower neighbour."""
    peers: dict[str, Call] = {
        "cupy.median": partial(cupy.median, cupy.from_dlpack(x), axis),
        "torch.median": lambda: x.median(axis).values,
    }
    return Case([x], partial(axfold.median, x, axis), peers, x.nbytes // x.shape[axis])


def cases() -> Iterator[tuple[str, Callable[[], Case]]]:
    torch.manual_seed(1)
    flat = torch.randn(SIZE, device="cuda")
    half = flat[: SIZE // 2]

    def rows(length: int) -> torch.Tensor:
        return flat[: SIZE // length * length].view(-1, length)

    def labels(groups: int, count: int = SIZE // 2) -> torch.Tensor:
        return torch.randint(groups, (count,), device="cuda", dtype=torch.int32)

    for groups in (16, 1000, 10**6):
        yield f"group-flat-{groups}", lambda n=groups: sum_case(half, labels(n), n)
    yield "group-sorted-1000", lambda: sum_case(half, labels(1000).sort().values, 1000)
    yield "group-classes-768", lambda: sum_case(rows(768), labels(1000, SIZE // 768), 1000)
    months = (torch.arange(4096, device="cuda") // 30 % 12).int()
    yield "group-months", lambda: sum_case(rows(SIZE // 4096), months, 12)
    places = torch.arange(1024, device="cuda") - 511.5
    rings = torch.hypot(places[:, None], places).int().flatten()
    yield "group-rings", lambda: sum_case(rows(len(rings)), rings, 724, 1)
    weights = torch.rand(16384, device="cuda")
    yield "weighted-var-columns", lambda: variance_case(rows(SIZE // 16384), weights)
    yield "top-100-full", lambda: top_case(flat, 100)
    logits = partial(torch.randn, 4096, 131072, device="cuda", dtype=torch.bfloat16)
    yield "top-50-vocab", lambda: top_case(logits(), 50)
    yield "top-8-of-256", lambda: top_case(rows(256), 8)
    yield "median-rows-4096", lambda: median_case(rows(4096), 1)
    yield "median-rows-9", lambda: median_case(rows(9), 1)
    yield "median-frames-256", lambda: median_case(rows(SIZE // 256), 0)


def case_run(name: str, case: Case, rate: float) -> bool:
    first = next(iter(case.peers.values()))
    found, expected = (torch.from_dlpack(call()).double() for call in (case.own, first))
    if not torch.allclose(found, expected, 0, 1e-3 * float(expected.abs().max())):
        print(f"{name}: the result is not the first peer's", file=sys.stderr)
        return False
    floor = (sum(operand.nbytes for operand in case.operands) + case.written) / rate
    own = call_time(case.own)
    seconds, peer = min((call_time(call), peer) for peer, call in case.peers.items())
    ratios = f"{own / floor:.2f}\t{peer}\t{seconds / floor:.2f}"
    print(f"{name}\t{floor * 1e6:.0f}\t{ratios}", flush=True)
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--match", default="*", help="a glob of the cases")
    options = parser.parse_args()
    rate = floor_rate()
    print("name\tfloor_us\taxfold\tquickest_peer\tits_ratio")
    right = [
        case_run(name, make(), rate)
        for name, make in cases()
        if fnmatch.fnmatch(name, options.match)
    ]
    return 0 if all(right) else 1


if __name__ == "__main__":
    sys.exit(main())
