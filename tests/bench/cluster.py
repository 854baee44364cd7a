#!/usr/bin/env python3
"""Times axfold.dask against dask.array's own mean and std, on the same chunks in the same run.

The chunks are in the memory of worker processes on this machine, which share one daemon as the
workers of any one machine do. The two take turns, and each time includes building the graph.
axfold and axfoldd come from PATH. Exit status: 0 done, 1 a result was wrong, 2 could not do it.
"""

import argparse
import logging
import os
import sys
import tempfile
from functools import partial
from pathlib import Path

import dask
import dask.array as da
import numpy as np
from agree import daemon_run
from distributed import Client, LocalCluster, wait
from files import medians

import axfold.dask

COLUMNS = 1024
QUESTIONS = (("mean",), ("std",), ("mean", "std"))
TOLERANCE = 1e-3  # dask.array sums f32 in f32


def dask_reduce(x: da.Array, ops: tuple[str, ...], axis: int | None) -> list[np.ndarray]:
    return list(dask.compute(*(getattr(x, op)(axis=axis) for op in ops)))


def axfold_reduce(
    x: da.Array, ops: tuple[str, ...], axis: int | None, device: str
) -> list[np.ndarray]:
    if len(ops) == 1:
        return [axfold.dask.reduce(x, ops[0], axis, device=device).compute()]
    return list(axfold.dask.reduce(x, ops, axis, device=device).compute().values())


def chunk_share(chunk: np.ndarray) -> np.ndarray:
    shared = axfold.empty(chunk.shape, chunk.dtype)
    shared[...] = chunk
    return shared


def chunks_measure(options: argparse.Namespace, chunk_mebibytes: int) -> bool:
    dtype = options.dtype
    rows = (1 << 20) // (np.dtype(dtype).itemsize * COLUMNS)
    chunks = (rows * chunk_mebibytes, COLUMNS)
    x = da.random.default_rng(1).random((rows * options.mib, COLUMNS), dtype, chunks=chunks)
    x = (x.map_blocks(chunk_share, meta=x) if options.shared else x).persist()
    wait(x)
    right = True
    for axis in (None, 0):
        for ops in QUESTIONS:
            reducers = (
                partial(dask_reduce, x, ops, axis),
                partial(axfold_reduce, x, ops, axis, options.device),
            )
            if not np.allclose(*(reducer() for reducer in reducers), rtol=TOLERANCE, atol=0):
                print(f"cluster.py: {ops} of {dtype} over axis {axis} differs", file=sys.stderr)
                right = False
            theirs, ours = medians(options.runs, *reducers)
            figures = (f"{theirs * 1e3:.0f}", f"{ours * 1e3:.0f}", f"{theirs / ours:.2f}")
            label = (dtype, chunk_mebibytes, "all" if axis is None else axis, ",".join(ops))
            print(*label, *figures, sep="\t", flush=True)
    return right


def main() -> int:
    cores = len(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", help="cpu (the default), cuda or cuda:N")
    parser.add_argument("--dtype", default="float32", choices=("float32", "float64"))
    parser.add_argument("--mib", type=int, default=512, help="the size of the array (512)")
    parser.add_argument("--chunk-mib", type=int, nargs="+", default=[32, 128], help="(32, 128)")
    parser.add_argument("--workers", type=int, default=cores, help="of one thread each (the cores)")
    parser.add_argument("--runs", type=int, default=3, help="after one to warm up (3)")
    parser.add_argument("--shared", action="store_true", help="make the chunks with axfold.empty")
    options = parser.parse_args()
    if min(options.mib, *options.chunk_mib, options.workers, options.runs) < 1:
        parser.error("sizes and counts must be positive")
    try:
        with (
            tempfile.TemporaryDirectory(prefix="axfold-") as folder,
            daemon_run(Path(folder), options.device),
            LocalCluster(
                host="127.0.0.1",
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
                n_workers=options.workers,
                threads_per_worker=1,
                memory_limit=0,
                local_directory=folder,
                silence_logs=logging.ERROR,
            ) as cluster,
            Client(cluster),
        ):
            print("dtype\tchunk_mib\taxis\tops\tdask_ms\taxfold_ms\tdask/axfold")
            right = [chunks_measure(options, size) for size in options.chunk_mib]
            return 0 if all(right) else 1
    except (OSError, axfold.Error) as error:
        print(f"cluster.py: {str(error)[:300]}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
