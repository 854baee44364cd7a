"""The examples of docs/python.md and the jobs on scientific files run as they are written."""

import re
from pathlib import Path

import h5py
import hdf5plugin
import netCDF4
import numpy as np
import tifffile
from support import job_follow

import axfold

PAGE = Path(__file__).parents[2] / "docs" / "python.md"


def test_examples(folder, monkeypatch):
    monkeypatch.chdir(folder)
    text, names = PAGE.read_text(), {"__name__": "__main__"}
    blocks = list(re.finditer(r"^```python\n(.*?)^```", text, re.MULTILINE | re.DOTALL))
    assert blocks
    try:
        for block in blocks:
            if not re.search(r"\b(torch|cupy)\b", block[1]):  # test_torch.py has those
                lines_before = "\n" * text.count("\n", 0, block.start(1))
                exec(compile(lines_before + block[1], PAGE, "exec"), names)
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
