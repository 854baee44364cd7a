"""Cases for files.py: the mean and std over the frames of a detector's compressed stack."""

import importlib.util
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from timing import Line, medians, peak_memory, process, require

FRAME = (1024, 1024)  # of u16, and a chunk
FRAMES = 2048  # so 4 GiB
DISTINCT = 16  # frames, whose compressed chunks the rest repeat


def frames_draw() -> np.ndarray:
    """Counts of photons, over a background that differs from pixel to pixel."""
    random = np.random.default_rng(1)
    return random.poisson(random.gamma(4, 5, FRAME), (DISTINCT, *FRAME)).astype("u2")


def hdf5_write(path: Path, count: int, **filters: object) -> Path:
    import h5py

    with h5py.File(path, "w") as file:
        shape = (max(count, DISTINCT), *FRAME)
        stack = file.create_dataset("frames", shape, "u2", chunks=(1, *FRAME), **filters)
        stack[:DISTINCT] = frames_draw()
        chunks = [stack.id.read_direct_chunk((i, 0, 0))[1] for i in range(DISTINCT)]
        for i in range(DISTINCT, count):
            stack.id.write_direct_chunk((i, 0, 0), chunks[i % DISTINCT])
    return path


def zarr_write(path: Path, count: int) -> Path:
    import zarr

    shape = (max(count, DISTINCT), *FRAME)
    zarr.create_array(path, shape=shape, dtype="u2", chunks=(1, *FRAME))[:DISTINCT] = frames_draw()
    for i in range(DISTINCT, count):
        shutil.copytree(path / "c" / str(i % DISTINCT), path / "c" / str(i))
    return path


def command(path: Path) -> list[str | Path]:
    return ["axfold", "reduce", "mean,std", path, "--axis", "0", "-o", f"{path}.npz"]


def packages_require(*names: str) -> None:
    for name in names:
        require(importlib.util.find_spec(name) is not None, f"{name} is not installed")


def race(case: str, path: Path, peer: str, most: float | None) -> Line:
    script, answers = Path(__file__).with_name("stack_moments.py"), path.with_name("peer.npz")
    (theirs,) = medians(1, process(sys.executable, script, peer, path, answers))
    (ours,) = medians(3, process(*command(path)))
    with np.load(f"{path}.npz") as found, np.load(answers) as wanted:
        for key, op in zip(found.files, ("mean", "std"), strict=True):
            require(np.allclose(found[key], wanted[op], rtol=1e-9), f"the {op} differs")
    return Line(case, ours, {"loop": "h5py loop", "dask": "Dask"}[peer], theirs, most)


def gzip_measure(folder: Path, shrink: int) -> Iterator[Line]:
    packages_require("h5py")
    path = hdf5_write(folder / "x.h5", FRAMES // shrink, compression="gzip")
    cores = len(os.sched_getaffinity(0))
    yield race(f"gzip HDF5, {cores} cores", path, "loop", 1 / 10 if cores >= 16 else None)


def compressed_measure(folder: Path, shrink: int) -> Iterator[Line]:
    packages_require("h5py", "hdf5plugin", "zarr", "dask")
    import hdf5plugin

    path = hdf5_write(folder / "x.h5", FRAMES // shrink, **hdf5plugin.Bitshuffle())
    yield race("bitshuffle-LZ4 HDF5", path, "dask", 1 / 2)
    yield race("zstd Zarr", zarr_write(folder / "x.zarr", FRAMES // shrink), "dask", 1 / 2)


def growth_measure(folder: Path, shrink: int) -> Iterator[Line]:
    packages_require("h5py", "hdf5plugin")
    import hdf5plugin

    counts = [max(FRAMES // 8 // shrink, DISTINCT) * factor for factor in (1, 10)]
    paths = [hdf5_write(folder / f"{n}.h5", n, **hdf5plugin.Bitshuffle()) for n in counts]
    few, many = medians(3, *(process(*command(path)) for path in paths))
    little, much = (peak_memory(*command(path)) for path in paths)
    require(much < 1.1 * little or shrink > 1, f"memory grew from {little:.0f} to {much:.0f} MiB")
    yield Line(
        f"{counts[1]} frames, {much:.0f} MiB", many, f"{counts[0]}, {little:.0f} MiB", few, 11
    )
