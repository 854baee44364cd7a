"""Stacks of frames, bad pixels, and the formats that results are written in."""

import os

import h5py
import numpy as np
import pytest
import tifffile
from arrays import DTYPES, array_draw, file_check
from astropy.io import fits
from PIL import Image
from support import command_run

import axfold
import axfold.dask

FRAMES = np.random.default_rng(0).integers(0, 1000, (5, 6, 7), dtype="u2")
BAD = FRAMES[0] % 5 == 0


@pytest.fixture
def frames(folder):
    paths = [folder / f"frame{number}.tif" for number in range(len(FRAMES))]
    for number, path in enumerate(paths):
        tifffile.imwrite(path, FRAMES[number], compression="zlib" if number % 2 else None)
    return paths


@pytest.mark.parametrize("op", ["median", "mean", "argmax"])
@pytest.mark.parametrize("axis", [0, 1, (1, 2), None])
def test_a_stack_has_a_new_first_axis(folder, frames, op, axis):
    expected = axfold.reduce(FRAMES, op, axis)
    text = "all" if axis is None else ",".join(map(str, np.ravel(axis)))
    command_run("reduce", op, *frames, "--stack", "--axis", text, "-o", folder / "out.npy")
    np.testing.assert_array_equal(np.load(folder / "out.npy"), expected)
    for parts in (frames, list(FRAMES), [np.ma.masked_equal(one, 1000) for one in FRAMES]):
        np.testing.assert_array_equal(
            axfold.reduce(axfold.Concat(parts, stack=True), op, axis), expected
        )
    np.testing.assert_array_equal(
        axfold.dask.reduce(frames, op, axis, stack=True).compute(), expected
    )


def test_masked_frames_stack():
    masked = np.ma.masked_less(FRAMES, 100)
    found = axfold.median(axfold.Concat(list(masked), stack=True), 0)
    np.testing.assert_array_equal(found, np.ma.median(masked, 0))


def test_a_frame_of_another_shape_is_named(frames):
    tifffile.imwrite(frames[3], FRAMES[0].T)
    _, errors = command_run("reduce", "sum", *frames, "--stack", status=2)
    assert "frame3.tif: its shape [7,6] does not stack with the [6,7]" in errors


@pytest.mark.parametrize("dtype", ["?", "u4", "f4"])
def test_bad_pixels_are_left_out(folder, frames, dtype):
    bad, expected = BAD.astype(dtype), FRAMES[:, ~BAD].sum()
    with h5py.File(folder / "bad.h5", "w") as file:
        file.create_dataset("mask", data=bad, compression="gzip")
    output, _ = command_run("reduce", "sum", *frames, "--stack", "--where-not", folder / "bad.h5")
    assert int(output) == expected
    for mask in (bad, folder / "bad.h5"):
        assert axfold.sum(FRAMES, where_not=mask) == expected
        assert axfold.State("sum", "u2").add(FRAMES, where_not=mask).result() == expected
        assert axfold.diff(FRAMES, FRAMES + BAD, where_not=mask).verdict == "equal"
    assert axfold.dask.reduce(frames, "sum", stack=True, where_not=bad).compute() == expected


def test_a_mask_and_its_opposite_are_not_both_taken(frames):
    arguments = "reduce", "sum", frames[0], "--where", frames[1], "--where-not", frames[2]
    assert "either --where or --where-not" in command_run(*arguments, status=2)[1]
    with pytest.raises(axfold.InvalidError, match="either where or where_not"):
        axfold.sum(FRAMES, where=BAD, where_not=BAD)


def hdf5_read(path):
    with h5py.File(path) as file:
        return [file[name][()] for name in sorted(file)]


def tiff_read(path):
    with tifffile.TiffFile(path) as file:
        return [series.asarray() for series in file.series]


def fits_read(path):
    with fits.open(path, memmap=False) as file:
        file.verify("exception")
        return [unit.data for unit in file]


@pytest.mark.parametrize(
    ("extension", "reader"), [("h5", hdf5_read), ("tif", tiff_read), ("fits", fits_read)]
)
@pytest.mark.parametrize("dtype", DTYPES)
def test_the_usual_readers_read_back_what_is_written(folder, extension, reader, dtype):
    for rank in range(2, 6):
        x = array_draw(np.random.default_rng(rank), dtype, (2, 3, 4, 5, 3)[:rank])
        np.save(folder / "x.npy", x)
        path = folder / f"{rank}.{extension}"
        command_run("reduce", "max,min", folder / "x.npy", "--axis", "0", "-o", path)
        for found, expected in zip(reader(path), (x.max(0), x.min(0)), strict=True):
            assert (found.dtype.name, found.shape) == (x.dtype.name, expected.shape)
            np.testing.assert_array_equal(found, expected)
        command_run("reduce", "max", folder / "x.npy", "--axis", "0", "-o", path)
        file_check(path, x.max(0))


def test_a_matrix_becomes_a_picture(folder):
    x = np.linspace(0, 1, 40 * 50).reshape(40, 50)
    x[0, 0], x[20, 20] = np.nan, 1e9
    np.save(folder / "x.npy", x)
    command_run("reduce", "max", folder / "x.npy", "--axis", "()", "-o", folder / "x.png")
    grey, opacity = np.asarray(Image.open(folder / "x.png").convert("LA")).transpose(2, 0, 1)
    assert np.array_equal(opacity == 0, np.isnan(x))
    assert np.abs(grey - 255 * np.minimum(x, 1))[opacity > 0].max() < 3  # despite the hot pixel
    _, errors = command_run("reduce", "max", folder / "x.npy", "-o", folder / "y.png", status=2)
    assert "a picture is of a matrix" in errors


def test_a_formats_library_loads_only_when_it_is_met(folder, frames):
    np.save(folder / "x.npy", FRAMES)
    telling = {**os.environ, "LD_DEBUG": "files"}
    plain, tiff = (command_run("ls", one, env=telling)[1] for one in (folder / "x.npy", frames[0]))
    assert not any(name in plain for name in ("libtiff", "libhdf5", "libcfitsio", "libblosc"))
    assert "libtiff" in tiff and "libhdf5" not in tiff

    name = next(word[5:].rstrip(";") for word in tiff.split() if word.startswith("file=libtiff"))
    (folder / name).touch()
    broken = {**os.environ, "LD_LIBRARY_PATH": str(folder)}
    assert "it needs the package libtiff" in command_run("ls", frames[0], env=broken, status=2)[1]


def test_a_fits_frames_extensions_go_by_their_titles(folder):
    for number in range(2):
        units = [fits.ImageHDU(FRAMES[number], name="SCI"), fits.ImageHDU(FRAMES[4], name="ERR")]
        fits.HDUList([fits.PrimaryHDU(), *units]).writeto(folder / f"{number}.fits")
    for choice in ("--match=SCI", "--exclude=ERR"):
        assert command_run("reduce", "sum", folder, "--stack", choice) == (
            f"{FRAMES[:2].sum()}\n",
            "",
        )
    assert "several tensors of each file" in command_run("reduce", "sum", folder, "--stack")[1]
    assert command_run("ls", folder / "0.fits")[0].splitlines()[2].endswith("ERR")
