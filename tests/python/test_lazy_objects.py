"""Objects of h5py, netCDF4, Zarr and xarray, which are read a block at a time."""

import contextlib
import tracemalloc

import h5py
import netCDF4
import numpy as np
import pytest
import xarray as xr
import zarr

import axfold
import axfold.dask

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated")

OPENERS = {
    "h5py": lambda path, stack: stack.enter_context(h5py.File(path))["t"],
    "netCDF4": lambda path, stack: stack.enter_context(netCDF4.Dataset(path))["t"],
    "Zarr": lambda path, stack: zarr.open_array(path.with_suffix(".zarr") / "t"),
    "xarray": lambda path, stack: stack.enter_context(xr.open_dataset(path))["t"],
    "xarray with Dask": lambda path, stack: stack.enter_context(xr.open_dataset(path, chunks={}))[
        "t"
    ],
}


def save(path, x, **encoding):
    dataset = xr.Dataset({"t": (("time", "y", "x"), x)}, {"y": np.arange(x.shape[1])})
    chunk = (2, *x.shape[1:])
    dataset.to_netcdf(path, encoding={"t": encoding | {"chunksizes": chunk}})
    dataset.to_zarr(path.with_suffix(".zarr"), encoding={"t": encoding | {"chunks": chunk}})
    return path


@pytest.fixture
def stack():
    with contextlib.ExitStack() as made:
        yield made


@pytest.mark.parametrize("opener", OPENERS.values(), ids=OPENERS)
def test_every_call_takes_one(folder, stack, opener):
    x = np.arange(60.0).reshape(5, 3, 4)
    x[1, 2, 3] = np.nan
    path = save(folder / "x.nc", x, dtype="i2", scale_factor=0.5, _FillValue=-1)
    t = opener(path, stack)
    np.testing.assert_array_equal(axfold.nanmean(t, "time"), np.nanmean(x, 0))
    np.testing.assert_array_equal(axfold.nanmedian(t, (1, 2)), np.nanmedian(x, (1, 2)))
    np.testing.assert_array_equal(axfold.nansum(axfold.Concat([t, t]), 0), 2 * np.nansum(x, 0))
    assert axfold.dot(t, t, nan_policy="omit") == np.nansum(x * x)
    assert axfold.sum(np.ones(x.shape), where=t) in (58, 59)  # xarray's is a NaN, which is true
    assert axfold.State("max", "f8", nan_policy="omit").add(t).result() == 59
    assert axfold.describe(t).count == axfold.describe_all({"t": t}, rank=3)["t"].count == 59
    assert axfold.diff(t, x).verdict == "equal"
    np.testing.assert_array_equal(axfold.get(axfold.put("t", t)), x)
    axfold.remove("t")
    assert not isinstance(t, xr.DataArray) or not t._in_memory


@pytest.mark.parametrize("opener", OPENERS.values(), ids=OPENERS)
def test_it_is_never_whole_in_memory(tmp_path_factory, stack, opener):
    path = tmp_path_factory.getbasetemp() / "large.nc"
    shape = (768, 256, 256)
    if not path.exists():
        save(path, np.broadcast_to(np.arange(shape[0], dtype="f8")[:, None, None], shape))
    t = opener(path, stack)
    tracemalloc.start()
    try:
        assert (np.asarray(axfold.mean(t, "time")) == 383.5).all()
        assert tracemalloc.get_traced_memory()[1] < 8 * np.prod(shape) / 2
    finally:
        tracemalloc.stop()


def test_a_librarys_own_error_comes_through(folder):
    array = zarr.create_array(folder / "x.zarr", data=np.arange(1, 9), chunks=(4,))
    (folder / "x.zarr" / "c" / "1").write_bytes(b"damaged")
    with pytest.raises(RuntimeError, match="Zstd"):
        axfold.sum(array)
    assert axfold.sum(array[:4]) == 10


def test_labels_line_a_lazy_mask_up(folder, stack):
    x = np.arange(24.0).reshape(2, 3, 4)
    t = OPENERS["xarray"](save(folder / "x.nc", x), stack)
    turned = t.isel(y=slice(None, None, -1)).transpose("x", "time", "y")
    assert axfold.dot(t, turned) == (x * x).sum()
    assert axfold.sum(t, ("time", "x")).indexes["y"].tolist() == [0, 1, 2]


def test_dask_takes_these_files(folder):
    x = np.arange(24.0).reshape(2, 3, 4)
    files = [axfold.File(save(folder / f"{n}.nc", x + n), "t") for n in range(2)]
    files.append(axfold.File(folder / "0.zarr", "t"))
    found = axfold.dask.reduce(files, "sum", "time").compute()
    np.testing.assert_array_equal(found, 3 * x.sum(0) + 2)
