#!/usr/bin/env python3
"""Times reductions by label, with weights and to the top k on the CPU, beside their peers.

Each result is checked against the first peer's. A peer that is not installed is named and left out.
Exit status: 0 done, 1 a result was wrong or a target was missed.
"""

import argparse
import fnmatch
import importlib
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from timing import Line, medians

import axfold

ROUNDS = 3
PAUSE = 0.1  # seconds, after which a library's threads no longer spin
Call = Callable[[], Any]


@dataclass
class Case:
    own: Call
    peers: dict[str, Call]  # under names that begin with their module
    most: float | None = None  # of the quickest peer's time


def flox_reduce(x: np.ndarray, labels: np.ndarray, groups: int, op: str, engine: str) -> Any:
    import flox

    wanted = np.arange(groups)
    return flox.groupby_reduce(x, labels, func=op, expected_groups=wanted, engine=engine)[0]


def torch_mean(x: np.ndarray, labels: np.ndarray, groups: int, axis: int) -> Any:
    import torch

    index, values = torch.from_numpy(labels), torch.from_numpy(x)
    shape = list(x.shape)
    shape[axis] = groups
    sums = torch.zeros(shape).index_add_(axis, index, values)
    return sums.movedim(axis, -1) / torch.bincount(index, minlength=groups)


def mean_case(x: np.ndarray, labels: np.ndarray, groups: int, axis: int) -> Case:
    def bincount() -> Any:
        return np.bincount(labels, x, groups) / np.bincount(labels, minlength=groups)

    peers: dict[str, Call] = {"numpy.bincount": bincount} if x.ndim == 1 else {}
    for engine in ("numpy", "flox"):
        last = np.moveaxis(x, axis, -1)
        peers[f"flox.{engine}"] = partial(flox_reduce, last, labels, groups, "mean", engine)
    peers["torch.index_add"] = partial(torch_mean, x, labels, groups, axis)
    return Case(partial(axfold.mean, x, axis, by=labels, groups=groups), peers, 1 / 3)


def median_case(x: np.ndarray, labels: np.ndarray, groups: int) -> Case:
    def scipy() -> Any:
        from scipy import ndimage

        return ndimage.median(x, labels, np.arange(groups))

    return Case(partial(axfold.median, x, by=labels), {"scipy.ndimage": scipy}, 1 / 20)


def variance_case(x: np.ndarray, weights: np.ndarray) -> Case:
    def numpy() -> Any:
        return np.average((x - np.average(x, 0, weights)) ** 2, 0, weights)

    return Case(partial(axfold.var, x, 0, weights=weights), {"numpy.average": numpy})


def top_case(x: np.ndarray, k: int) -> Case:
    def numpy() -> Any:
        return np.sort(np.partition(x, -k)[..., -k:])[..., ::-1]

    def torch() -> Any:
        return importlib.import_module("torch").from_numpy(x).topk(k).values

    return Case(partial(axfold.topk, x, k, -1), {"numpy.partition": numpy, "torch.topk": torch})


def short_median_case(x: np.ndarray, axis: int) -> Case:
    return Case(partial(axfold.median, x, axis), {"numpy.median": partial(np.median, x, axis)})


def cases(size: int) -> Iterator[tuple[str, Callable[[], Case]]]:
    random = np.random.default_rng(1)
    flat = random.standard_normal(size, np.float32)

    def rows(length: int) -> np.ndarray:
        return flat[: size // length * length].reshape(-1, length)

    def labels(groups: int, count: int = size // 2) -> np.ndarray:
        return random.integers(groups, size=count, dtype=np.int32)

    half = flat[: size // 2]
    for groups in (16, 1000, 10**6):
        yield f"group-flat-{groups}", lambda n=groups: mean_case(half, labels(n), n, 0)
    yield "group-sorted-1000", lambda: mean_case(half, np.sort(labels(1000)), 1000, 0)
    yield "group-classes-768", lambda: mean_case(rows(768), labels(1000, size // 768), 1000, 0)
    yield "group-months", lambda: mean_case(rows(size // 4096), np.arange(4096) // 30 % 12, 12, 0)
    rings = np.hypot(*np.ogrid[-511.5:512, -511.5:512]).astype(np.int32).ravel()
    yield "group-rings", lambda: mean_case(rows(rings.size), rings, 724, 1)
    yield "group-median-1000", lambda: median_case(flat[: size // 8], labels(1000, size // 8), 1000)
    yield "weighted-var-columns", lambda: variance_case(rows(size // 16384), random.random(16384))
    yield "top-100-full", lambda: top_case(flat, 100)
    yield "top-50-vocab", lambda: top_case(rows(131072), 50)
    yield "top-8-of-256", lambda: top_case(rows(256), 8)
    yield "median-rows-4096", lambda: short_median_case(rows(4096), 1)
    yield "median-rows-9", lambda: short_median_case(rows(9), 1)
    yield "median-frames-256", lambda: short_median_case(rows(size // 256), 0)


def case_run(name: str, case: Case) -> bool:
    found, first_seconds = case.own(), {}
    for peer, call in case.peers.items():
        start = time.perf_counter()
        try:
            expected = np.asarray(call())
        except ImportError:
            print(f"{name}: {peer} is not installed", file=sys.stderr)
            continue
        first_seconds[peer] = time.perf_counter() - start
        if len(first_seconds) == 1 and not np.allclose(found, expected, 1e-4, 1e-5, equal_nan=True):
            print(f"{name}: the result is not that of {peer}", file=sys.stderr)
            return False
    # A first call may import a library, which takes up to some seconds.
    limit = 2 * min(first_seconds.values(), default=0) + 3
    peers = {peer: case.peers[peer] for peer, seconds in first_seconds.items() if seconds < limit}
    own, *others = medians(ROUNDS, case.own, *peers.values(), pause=PAUSE)
    seconds, peer = min(zip(others, peers, strict=True), default=(np.nan, "none"))
    line = Line(name, own, peer, seconds, case.most)
    line.show()
    return line.is_met()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--match", default="*", help="a glob of the cases")
    parser.add_argument("--shrink", type=int, default=1, help="divides the size of 1 GiB")
    options = parser.parse_args()
    print(f"{'case':26}{'ms':>10}  {'quickest peer':18}{'ms':>10}{'ratio':>9}")
    with np.errstate(invalid="ignore"):  # of empty groups
        met = [
            case_run(name, make())
            for name, make in cases(2**28 // options.shrink)
            if fnmatch.fnmatch(name, options.match)
        ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
