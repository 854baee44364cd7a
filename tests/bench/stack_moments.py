#!/usr/bin/env python3
"""The peers of `axfold reduce mean,std STACK --axis 0`. Usage: loop|dask STACK OUTPUT.npz"""

import sys
from contextlib import suppress
from typing import Any

import numpy as np


def stack_open(path: str) -> Any:
    if path.endswith(".zarr"):
        import zarr

        return zarr.open_array(path)
    import h5py

    with suppress(ImportError):  # gzip needs none of the filters that it registers
        import hdf5plugin  # noqa: F401

    return h5py.File(path)["frames"]


def by_loop(stack: Any) -> Any:
    total, squares = np.zeros(stack.shape[1:]), np.zeros(stack.shape[1:])
    for frame in stack:
        values = frame.astype(np.float64)
        total += values
        values *= values
        squares += values
    mean = total / len(stack)
    return mean, np.sqrt(squares / len(stack) - mean * mean)


def by_dask(stack: Any) -> Any:
    import dask.array as da

    frames = da.from_array(stack, chunks=("auto", -1, -1))
    return da.compute(frames.mean(0), frames.std(0))


if __name__ == "__main__":
    mean, std = {"loop": by_loop, "dask": by_dask}[sys.argv[1]](stack_open(sys.argv[2]))
    np.savez(sys.argv[3], mean=mean, std=std)
