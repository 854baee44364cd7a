"""The examples of python.md and groups.md, and some worked jobs, run as they are written."""

import re
from pathlib import Path

import h5py
import hdf5plugin
import netCDF4
import numpy as np
import pytest
import tifffile
from support import command_run, job_follow

import axfold

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize("page", ["python.md", "groups.md"])
def test_examples(folder, monkeypatch, page):
    monkeypatch.chdir(folder)
    text, names = (DOCS / page).read_text(), {"__name__": "__main__", "np": np, "axfold": axfold}
    blocks = list(re.finditer(r"^```python\n(.*?)^```", text, re.MULTILINE | re.DOTALL))
    assert blocks
    try:
        for block in blocks:
            if not re.search(r"\b(torch|cupy)\b", block[1]):  # test_torch.py has those
                lines_before = "\n" * text.count("\n", 0, block.start(1))
                exec(compile(lines_before + block[1], DOCS / page, "exec"), names)
    finally:
        axfold.disconnect()


def test_dark_frame_from_a_nexus_run(folder, monkeypatch):
    monkeypatch.chdir(folder)
    frame, row, column = np.ogrid[:100, :48, :64]
    frames = (100 + (row * 3 + column) % 7 + (frame * 5 + row + column) % 4).astype("u2")
    frames[:, 2, 3], frames[42, 10, 10] = 4095, 3000
    with h5py.File("run.nxs", "w") as file:
        file.create_dataset(
            "entry/data/data", data=frames, chunks=(1, 48, 64), **hdf5plugin.Bitshuffle()
        )
        file["entry/instrument/detector/pixel_mask"] = (frames[0] == 4095).astype("u4")
        file["entry/title"] = "dark"
    job_follow("Dark frame from a NeXus run")
    np.testing.assert_array_equal(tifffile.imread("dark.tif"), np.median(frames, 0))


def test_monthly_mean_of_a_packed_variable(folder, monkeypatch):
    monkeypatch.chdir(folder)
    day, y, x = np.ogrid[:365, :18, :36]
    with netCDF4.Dataset("sst.nc", "w") as file:
        for name, extent in {"time": None, "lat": 18, "lon": 36}.items():
            file.createDimension(name, extent)
        sst = file.createVariable("sst", "i2", ("time", "lat", "lon"), zlib=True, fill_value=-32768)
        sst.scale_factor, sst.add_offset = np.float32(0.01), np.float32(273.15)
        kelvins = 300 - 3 * abs(y - 9) + abs(day - 182) / 50 + x / 100
        sst[:] = np.ma.masked_where(np.broadcast_to(x + y < 15, kelvins.shape), kelvins)
        february = sst[31:59].astype("f8").mean(0).filled(np.nan)
    job_follow("Monthly mean of a packed NetCDF variable")
    with h5py.File("february.h5") as file:
        np.testing.assert_allclose(file["sst/mean"], february, rtol=1e-7)


def test_radial_profile(folder, monkeypatch):
    monkeypatch.chdir(folder)
    radii = np.hypot(*np.ogrid[-3.5:4, -3.5:4]).astype(int)
    levels = np.arange(12).reshape(3, 4, 1, 1)
    np.save("scan.npy", (84 + levels - 20 * radii).astype("u2"))
    job_follow("Radial profile of a resident scan")
    np.testing.assert_array_equal(np.load("profiles.npy"), 84 + levels[..., 0] - 20 * np.arange(5))


def test_weighted_monthly_climatology(folder, monkeypatch):
    monkeypatch.chdir(folder)
    kelvins = np.random.default_rng(1).normal(280, 9, (36, 4, 6)).astype("f4")
    with netCDF4.Dataset("t2m.nc", "w") as file:
        for name, extent in {"time": None, "lat": 4, "lon": 6}.items():
            file.createDimension(name, extent)
        file.createVariable("t2m", "f4", ("time", "lat", "lon"), zlib=True)[:] = kelvins
    job_follow("Weighted monthly climatology")
    with h5py.File("climatology.h5") as file:
        february = np.average(kelvins[1::12].astype("f8"), 0, [28, 29, 28])
        np.testing.assert_allclose(file["t2m/mean"][..., 1], february, rtol=1e-15)


def test_largest_outliers(folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)
    down, up = np.ones((16, 64), "f2"), np.ones((64, 16), "f2")
    down[3, 45], down[14, 4], up[4, 6], up[0, 3] = -41, 17, 12, -9
    np.savez("model.npz", **{"down.weight": down, "up.weight": up, "up.bias": up[0]})
    command_run("cp", "model.npz", "model.safetensors")
    job_follow("A model's largest outliers")
    assert capsys.readouterr().out == "down.weight [[3, 45], [14, 4]]\nup.weight [[4, 6], [0, 3]]\n"
