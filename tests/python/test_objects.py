"""Other libraries' objects: their masks, nulls, axis names, labels and units."""

import collections
import ctypes
import pickle

import astropy.units as u
import dask.array as da
import h5py
import netCDF4
import numpy as np
import pandas as pd
import pint
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from astropy.nddata import CCDData, NDData
from astropy.table import MaskedColumn
from astropy.utils.masked import Masked
from numpy.testing import assert_array_equal
from support import command_run

import axfold

STORED = np.array([1.0, 3, -999])
MASKED = np.ma.masked_less(STORED, 0)
UNITS = pint.UnitRegistry()
GRID = xr.DataArray(
    np.arange(9.0).reshape(3, 3), coords={"lat": [10.1, 20.1, 30.1], "lon": [1, 2, 3]}
)
NORTH = GRID.lat > 25


class Wrapper:
    def __array__(self, dtype=None, copy=None):
        return MASKED


HIDDEN = {
    "numpy": MASKED,
    "list of masked": [MASKED[:1], MASKED[1:2], MASKED[2:]],
    "nested": ([[MASKED]],),
    "masked constant": list(MASKED),
    "UserList": collections.UserList([MASKED]),
    "arrow dictionary": pa.DictionaryArray.from_arrays([0, 1, 2], pa.array([1, 3, None])),
    "xarray nodata": xr.DataArray(STORED, attrs={"nodata": "-999"}),
    "None": [1, 3, None],
    "__array__": Wrapper(),
    "astropy": Masked(STORED, MASKED.mask),
    "astropy quantity": Masked(STORED * u.m, MASKED.mask),
    "astropy column": MaskedColumn(STORED, mask=MASKED.mask, unit="m"),
    "NDData": NDData(STORED, mask=MASKED.mask),
    "CCDData": CCDData(STORED, mask=MASKED.mask, unit="adu"),
    "pint": UNITS.Quantity(MASKED, "m"),
    "dask": da.from_array(MASKED, 2),
    "xarray of pint": xr.DataArray(UNITS.Quantity(MASKED, "m")),
    "xarray fill": xr.DataArray(STORED, attrs={"_FillValue": -999}),
    "xarray f32 fill": xr.DataArray(np.float32([1, 3, 1e20]), attrs={"missing_value": 1e20}),
    "xarray packed": xr.DataArray(
        np.int8([0, 4, -1]), attrs={"_FillValue": -1, "scale_factor": 0.5, "add_offset": 1}
    ),
    "pandas": pd.Series([1, 3, None], dtype="Int64"),
    "pandas array": pd.array([1, 3, None], dtype="Float32"),
    "pandas index": pd.Index([1, 3, None], dtype="Int8"),
    "pandas arrow": pd.Series([1, 3, None], dtype="int16[pyarrow]"),
    "pandas frame": pd.DataFrame({"a": [1.0], "b": [3], "c": pd.array([None], "Int8")}),
    "polars": pl.Series([1, 3, None]),
    "polars frame": pl.DataFrame({"a": [1, 3, None]}),
    "arrow": pa.array([1, 3, None]),
    "arrow slice": pa.array([None, 7.0, 1, 3, None])[2:],
    "arrow chunks": pa.chunked_array([[1], [3, None]]),
    "arrow table": pa.table({"a": [1, 3, None]}),
}


@pytest.mark.parametrize("x", HIDDEN.values(), ids=HIDDEN)
def test_a_missing_value_is_left_out_wherever_it_hides(x):
    assert axfold.reduce(x, ["mean", "count", "argmax"]) == {"mean": 2, "count": 2, "argmax": 1}
    assert axfold.median(x) == axfold.mean(axfold.Concat([x, x])) == 2
    description = axfold.describe(x)
    assert (description.size, description.count, description.min) == (3, 2, 1)
    assert axfold.State("mean", description.dtype).add(x).result() == 2
    assert axfold.diff(x, x).verdict == "equal"
    with pytest.raises(axfold.InvalidError, match="no mask"):
        axfold.put("x", x)


def test_a_files_fill_value_and_packing_are_honoured(folder):
    with netCDF4.Dataset(folder / "x.nc", "w") as file:
        file.createDimension("lat", 3)
        variable = file.createVariable("t", "i2", "lat", fill_value=-999)
        variable.scale_factor = 0.5
        variable[:] = MASKED
        file.createVariable("unwritten", "f4", "lat")[:2] = [1, 3]
        file.createVariable("ranged", "f8", "lat")[:] = STORED
        file["ranged"].valid_min = 0
    with netCDF4.Dataset(folder / "x.nc") as file:
        assert axfold.mean(file["t"]) == 2
        assert axfold.sum(GRID, where=file["t"][:] > 2, axis=0).values.tolist() == [0, 12, 0]
        assert axfold.dot(GRID, file["t"]) == 1 * 3 + 3 * 12
        file.set_auto_maskandscale(False)
        assert axfold.mean(file["t"]) == 2
    with h5py.File(folder / "x.nc") as file:
        assert axfold.mean(file["t"]) == axfold.mean(file["ranged"]) == 2
        assert axfold.mean(file["unwritten"]) == 2
    with xr.open_dataset(folder / "x.nc", mask_and_scale=False) as file:
        assert axfold.mean(file["t"]) == axfold.mean(file["ranged"]) == 2
        with pytest.raises(axfold.InvalidError, match="may be stale"):
            axfold.mean((file["ranged"] - 2).assign_attrs(valid_min=0))
        with pytest.raises(axfold.InvalidError, match="applied already"):
            axfold.mean((file["t"] * 0.5).assign_attrs(file["t"].attrs))
    assert axfold.max(xr.DataArray(np.int8([1, -2]), attrs={"_Unsigned": "true"})) == 254


def test_nulls_cost_integers_and_bools_nothing():
    for x in pa.array([2**62 + 1, None]), pl.Series([2**62 + 1, None]), [2**62 + 1, None]:
        assert axfold.max(x) == 2**62 + 1
    assert axfold.sum(pa.array([True, False, True])) == 2
    assert axfold.all(pa.array([True, None]))
    assert np.isnan(axfold.sum(pd.Series([1, np.nan])))


def test_nulls_within_polars_arrays_are_left_out():
    x = pl.Series([[1, None], None, [3, 4]], dtype=pl.Array(pl.Int32, 2))
    assert axfold.sum(x, axis=0).tolist() == [4, 4]
    assert axfold.reduce(x, "count", axis=1).tolist() == [1, 0, 2]
    assert axfold.sum(pl.Series([{"a": 1, "b": None}, {"a": 1, "b": 2}])) == 4


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_frames_integers_are_not_rounded_unseen(frame):
    a, b = (frame({"f": [1.0], "id": [2**60 + step]}) for step in (1, 100))
    for rounding in lambda: axfold.diff(a, b), lambda: axfold.max([a, b]):
        with pytest.raises(axfold.InvalidError, match="column 'id' has integers"):
            rounding()
    assert axfold.describe(a).max == 2**60
    assert not axfold.check(a)
    assert axfold.max(frame({"f": [1.0], "id": [2**60]})) == 2**60
    assert axfold.sum(frame({"flag": [True], "id": [2**60]})) == 2**60 + 1


@pytest.mark.parametrize("row", [list, np.array, lambda items: [*items, None]])
def test_a_lists_integers_are_not_rounded_unseen(row):
    with pytest.raises(axfold.InvalidError, match="the list has integers"):
        axfold.max([row([2**60 + 1]), row([0.5])])
    assert axfold.max([row([2**60]), row([1e300])]) == 1e300


def test_a_lists_items_are_aligned_with_the_first_that_has_labels():
    row = pd.Series({"a": 1, "b": 10})
    assert axfold.sum([row.values, row, row[::-1]], 0).tolist() == [3, 30]


def test_states_whose_axes_differ_do_not_merge():
    def state(batch):
        made = axfold.State("sum", "float64", (None, *batch.shape[1:]), axis=0).add(batch)
        return pickle.loads(pickle.dumps(made))

    frame = pd.DataFrame({"a": [1.0], "b": [10.0]})
    cube = xr.DataArray(np.ones((1, 2, 2)), dims=("t", "y", "x"))
    assert state(frame).add(frame[["b", "a"]]).merge(state(frame)).result().tolist() == [3, 30]
    for first, second, words in (
        (state(frame), frame[["b", "a"]], "another order"),
        (state(frame.values).merge(state(frame)), frame.add_prefix("x"), "other labels"),
        (state(cube), cube.transpose("t", "x", "y"), "has the axes"),
        (state(cube.assign_attrs(units="m")), cube.assign_attrs(units="km"), "convert one"),
    ):
        with pytest.raises(axfold.InvalidError, match=words):
            first.merge(state(second))


def test_batches_of_any_leading_axes_are_aligned():
    frame = xr.DataArray([[1.0, 2], [30, 40]], {"lat": [0, 10], "lon": [5, 6]}, ("lat", "lon"))
    steps = frame.expand_dims(run=2, time=3)
    for batches in (frame, frame[::-1], frame.T), (steps[0], frame.T, steps.T), (steps, frame.T):
        state = axfold.State("mean", "float64", (None, 2, 2), axis=0)
        for batch in batches:
            state.add(batch)
        assert_array_equal(state.result(), frame)
    with pytest.raises(axfold.InvalidError, match="has the axes"):
        state.add(frame.rename(lat="y"))
    row = pd.Series({"a": 1.0, "b": 100})
    state = axfold.State("mean", "float64", (None, 2), axis=0).add(row).add(row[::-1])
    assert state.result().tolist() == [1, 100]


def test_a_files_columns_and_axes_are_not_crossed(folder):
    frame = pd.DataFrame({"a": [1.0, 2], "b": [100.0, 200]})
    same, crossed, turned = folder / "a.csv", folder / "b.csv", folder / "t.nc"
    frame.to_csv(same, index=False)
    frame[["b", "a"]].to_csv(crossed, index=False)
    cube = xr.DataArray(np.ones((1, 2, 2)), dims=("t", "y", "x"), name="v")
    cube.transpose("t", "x", "y").to_netcdf(turned)

    def state(*extents):
        return axfold.State("sum", "float64", (None, *extents), axis=0)

    assert state(2).add(same).add(frame[["b", "a"]]).add(same).result().tolist() == [9, 900]
    assert axfold.sum(axfold.Concat([frame, same]), axis=0).tolist() == [6, 600]
    for crossing in (
        lambda: state(2).add(same).add(crossed),
        lambda: axfold.sum(axfold.Concat([frame, crossed]), axis=0),
        lambda: axfold.dot(same, crossed, axis=0),
        lambda: axfold.diff(frame, crossed),
        lambda: axfold.diff_all({"v": cube}, turned),
        lambda: state(2, 2).add(cube).add(turned),
        lambda: axfold.sum(axfold.Concat([cube, turned]), axis=0),
    ):
        with pytest.raises(axfold.InvalidError, match="in another place"):
            crossing()
    assert axfold.diff_all({"w": cube}, turned, match="w")["w"].verdict == "only_a"
    assert "stands elsewhere" in command_run("reduce", "sum", same, "--where", crossed, status=2)[1]
    with (
        pytest.warns(axfold.OmissionWarning),
        pytest.raises(axfold.InvalidError, match="same name"),
    ):
        axfold.diff_all({"module.v": cube}, {"v": cube.transpose("t", "x", "y")})


def test_a_tables_missing_cell_is_false_in_a_mask(folder):
    mask = folder / "mask.csv"
    mask.write_text("ok\nTrue\nNA\nFalse\n")
    np.save(folder / "x.npy", x := np.array([1, 2, 4]))
    assert (axfold.sum(x, where=mask), axfold.sum(x, where_not=mask)) == (1, 6)
    assert command_run("reduce", "sum", folder / "x.npy", "--where", mask)[0] == "1\n"


def test_masks_combine_with_where_and_a_second_input(folder):
    np.save(folder / "where.npy", [False, True, True])
    for where in [False, True, True], folder / "where.npy", axfold.put("w", [False, True, True]):
        assert axfold.sum(MASKED, where=where) == 3
    axfold.remove("w")
    assert axfold.sum(STORED, where=pd.array([True, True, None])) == 4
    assert axfold.dot(np.ones((2, 3)), MASKED, axis=1).tolist() == [4, 4]
    assert axfold.sum(axfold.Concat([np.ones((2, 2)), MASKED])) == 8
    assert axfold.sum(axfold.Concat([MASKED[None], STORED[None]]), 0).tolist() == [2, 6, -999]
    assert axfold.sum(axfold.Concat([MASKED, MASKED]), where=np.arange(6) > 0) == 7
    with pytest.raises(axfold.InvalidError, match="broadcast"):
        axfold.sum(MASKED, where=[True, False])


def test_a_value_that_only_one_side_has_is_a_mismatch():
    for a, b in (MASKED, STORED), (STORED, MASKED):
        found = axfold.diff(a, b)
        assert (found.verdict, found.count_mismatch, found.first_mismatch) == ("different", 1, (2,))
    found = axfold.diff(MASKED, [0, 3, 5])
    assert (found.count_mismatch, found.first_mismatch, found.max_abs_diff) == (2, (0,), 1)
    assert axfold.diff(MASKED, STORED, where=[True, True, False]).verdict == "equal"
    assert axfold.diff(MASKED, [1, 3, None]).verdict == "equal"
    assert axfold.diff(MASKED, MASKED[:2]).verdict == "shape"


def test_axes_are_aligned_by_name():
    assert axfold.sum(GRID, where=NORTH) == 6 + 7 + 8
    assert axfold.sum(GRID.T, where=NORTH) == 6 + 7 + 8
    assert axfold.dot(GRID, GRID.lat) == pytest.approx((GRID * GRID.lat).sum().item())
    assert axfold.sum(GRID, where=(GRID > 5).T) == 6 + 7 + 8
    assert axfold.diff(GRID, GRID.T).verdict == "equal"
    assert axfold.sum(axfold.Concat([GRID, GRID.T]), axis=0).values.tolist() == [18, 24, 30]
    assert axfold.sum(axfold.Concat([GRID[:1], GRID[1:]]), where=NORTH[::-1]) == 6 + 7 + 8
    state = axfold.State("sum", "float64", (None, 3), axis=0).add(GRID)
    assert state.add(GRID[:, ::-1].T, where=NORTH).result().tolist() == [15, 19, 23]
    with pytest.raises(axfold.InvalidError, match="has the axes"):
        axfold.sum(GRID, where=NORTH.rename(lat="latitude"))


def test_elements_are_paired_by_label():
    assert axfold.sum(GRID, where=NORTH[[1, 2, 0]]) == 6 + 7 + 8
    assert axfold.diff(GRID, GRID[::-1, [2, 0, 1]]).verdict == "equal"
    rounded = GRID.assign_coords(lat=GRID.lat.astype("f4"))
    assert axfold.diff(GRID, rounded[::-1]).verdict == "equal"
    with pytest.raises(axfold.InvalidError, match="other labels on axis 'lon'"):
        axfold.diff(GRID, GRID.assign_coords(lon=[2, 3, 4]))
    with pytest.raises(axfold.InvalidError, match="other labels on axis 'lat'"):
        axfold.sum(GRID, where=NORTH[2:])
    assert axfold.diff(GRID, GRID[:1]).verdict == "shape"

    frame = pd.DataFrame({"a": [1, 2], "b": [30, 40]})
    assert axfold.sum(frame, where=frame.a > 1) == 42
    assert axfold.dot(frame, pd.Series({"b": 1, "a": 0})) == 70
    assert axfold.dot(frame.a, frame.b.sort_values(ascending=False)) == 110
    assert axfold.sum(axfold.Concat([frame, frame[["b", "a"]]]), 0).tolist() == [6, 140]
    assert axfold.diff(pa.table(frame), pl.DataFrame(frame[["b", "a"]])).verdict == "equal"
    with pytest.raises(axfold.InvalidError, match="fit several axes"):
        axfold.sum(pd.DataFrame(np.eye(2)), where=pd.Series([True, False]))


@pytest.mark.parametrize(
    "quantity",
    [u.Quantity, UNITS.Quantity, lambda x, unit: xr.DataArray(x, attrs={"units": unit})],
    ids=["astropy", "pint", "xarray"],
)
def test_numbers_in_different_units_are_not_mixed(quantity):
    km, m = quantity(STORED, "km"), quantity(STORED, "m")
    for mix in (
        lambda: axfold.diff(km, m),
        lambda: axfold.reduce(km, "max_abs_diff", other=m),
        lambda: axfold.sum(axfold.Concat([km, STORED, m])),
        lambda: axfold.sum([km, m]),
        lambda: axfold.State("sum", "float64").add(km).add(m),
        lambda: axfold.State("sum", "float64").add(km).merge(axfold.State("sum", "float64").add(m)),
    ):
        with pytest.raises(axfold.InvalidError, match="convert one"):
            mix()
    assert axfold.diff(km, quantity(STORED, "km")).verdict == "equal"
    assert axfold.dot(km, m) == STORED @ STORED


def test_a_copy_for_dlpack_is_writable_and_says_that_it_is_one():
    resident = axfold.put("x", STORED, device="cpu")
    axfold.remove("x")
    copy = np.from_dlpack(resident, copy=True)
    copy += 1
    assert (copy[0], axfold.max(resident)) == (2, 3)
    capsule = resident.__dlpack__(max_version=(1, 0), copy=True)
    signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address = signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor_versioned")
    assert ctypes.c_uint64.from_address(address + 24).value == 2  # DLPACK_FLAG_BITMASK_IS_COPIED
