"""NetCDF files, and the CF conventions as netCDF4 applies them."""

import os

import h5py
import netCDF4
import numpy as np
import pytest
import xarray as xr
from arrays import SEEDS, array_draw, file_check, read, refusal_check, values_check
from support import command_json, command_run

import axfold
import axfold.dask

VERSIONS = ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA", "NETCDF4"]
STORED = [-32767, -128, -2, -1, 0, 1, 2, 50, 100, 127]
DECLARATIONS = {
    "nothing": {},
    "fill": {"_FillValue": -1},
    "several missing": {"missing_value": np.int16([-1, 50])},
    "range": {"valid_range": np.int16([0, 100])},
    "least": {"valid_min": np.int16(1)},
    "greatest": {"valid_max": np.int16(1), "_FillValue": 0},
    "scale": {"scale_factor": 0.25},
    "packed in f32": {
        "scale_factor": np.float32(0.1),
        "add_offset": np.float32(273),
        "_FillValue": -1,
    },
    "packed in f64": {"scale_factor": 0.1, "add_offset": 273.15, "missing_value": np.int16(2)},
    "only unsigned": {"_Unsigned": "true"},
    "unsigned": {"_Unsigned": "true", "_FillValue": -1, "scale_factor": np.float32(0.5)},
    "unsigned range": {"_Unsigned": "true", "_FillValue": -1, "valid_range": np.int16([1, -6])},
}


def variable_save(path, stored, version="NETCDF4", **attributes):
    with netCDF4.Dataset(path, "w", format=version) as file:
        names = [
            file.createDimension(n, e).name
            for n, e in zip(("time", "x"), stored.shape, strict=False)
        ]
        variable = file.createVariable(
            "v", stored.dtype, names, fill_value=attributes.pop("_FillValue", None)
        )
        variable.set_auto_maskandscale(False)
        variable.setncatts(attributes)
        variable[:] = stored
    return path


@pytest.mark.parametrize("version", ["NETCDF3_CLASSIC", "NETCDF4"])
@pytest.mark.parametrize("attributes", DECLARATIONS.values(), ids=DECLARATIONS)
def test_true_values_are_netcdf4s(folder, version, attributes):
    path = variable_save(folder / "x.nc", np.int16(STORED), version, **attributes)
    with netCDF4.Dataset(path) as file:
        expected = file["v"][:]
        values_check(read(file["v"]), expected)
    file_check(path, expected, np.random.default_rng(0))
    file_check(axfold.File(path, raw=True), np.int16(STORED))
    assert axfold.describe(path).count_missing == np.ma.count_masked(expected)
    assert axfold.check(path) == {}


@pytest.mark.parametrize("version", VERSIONS)
def test_variables_and_their_records(folder, version):
    dtypes = ["i1", "i2", "i4", "f4", "f8"] + ["u2", "i8", "u8"] * (version in VERSIONS[2:])
    for seed in SEEDS:
        random, path, arrays = np.random.default_rng(seed), folder / f"{seed}.nc", {}
        with netCDF4.Dataset(path, "w", format=version) as file:
            file.title = "x" * seed
            extents = {"time": 5, "y": 3, "x": 7}
            for name, extent in extents.items():
                file.createDimension(name, None if name == "time" else extent)
            for number in range(1 + seed % 4):
                names = [name for name in extents if random.random() < 0.7]
                x = array_draw(random, random.choice(dtypes), [extents[name] for name in names])
                file.createVariable(f"v{number}", x.dtype, names, zlib=bool(seed % 2))[:] = x
                arrays[f"v{number}"] = x, tuple(names) or None
        assert axfold.contents(path).keys() == arrays.keys()
        for name, (x, names) in arrays.items():
            file_check(axfold.File(path, name), x, random)
            assert axfold.contents(path)[name].dimensions == names


@pytest.mark.parametrize("version", VERSIONS)
def test_records_that_a_variable_lacks_are_missing(folder, version):
    with netCDF4.Dataset(folder / "x.nc", "w", format=version) as file:
        file.createDimension("time", None)
        file.createVariable("long", "f4", "time")[:] = [1, 2, 3]
        file.createVariable("short", "f4", "time")[:1] = [5]
        file.createVariable("time", "i2", "time")
    file_check(axfold.File(folder / "x.nc", "time"), np.ma.masked_all(3, "i2"))
    file_check(axfold.File(folder / "x.nc", "short"), np.ma.masked_equal(np.float32([5, 0, 0]), 0))


def test_a_truncated_classic_file_is_refused(folder):
    path = variable_save(folder / "x.nc", np.int16(STORED), "NETCDF3_CLASSIC")
    os.truncate(path, path.stat().st_size - 4)
    refusal_check(path, "truncated")
    os.truncate(path, 30)
    refusal_check(path, "header is damaged or truncated")


def test_describe_counts_what_is_missing(folder):
    path = variable_save(folder / "x.nc", np.int16([1, -1, 3, -1]), _FillValue=-1)
    assert command_json("describe", path)[0]["missing"] == 2
    heads, row = command_run("describe", path)[0].splitlines()[:2]
    assert (heads.split()[-1], row.split()[-1]) == ("missing", "2")
    assert "missing" not in command_run("describe", path, "--raw")[0]
    assert command_run("reduce", "sum", path, "--missing", "3")[0] == "1\n"


def test_a_copy_has_nan_for_a_missing_value_or_is_refused(folder):
    packed = variable_save(folder / "a.nc", np.int16([2, -1]), _FillValue=-1, scale_factor=0.5)
    np.testing.assert_array_equal(axfold.get(axfold.put("packed", packed)), [1, np.nan])
    axfold.remove("packed")
    whole = variable_save(folder / "b.nc", np.int16([2, -1]), _FillValue=-1)
    with pytest.raises(axfold.InvalidError, match="missing values.*raw=True"):
        axfold.put("whole", whole)


def test_a_missing_value_matches_only_another(folder):
    a = variable_save(folder / "a.nc", np.float32([1, -1, 3]), _FillValue=-1)
    b = variable_save(folder / "b.nc", np.float32([1, -9, 3]), _FillValue=-9)
    c = variable_save(folder / "c.nc", np.float32([1, -1, 3]))
    assert axfold.diff(a, b).verdict == "equal"
    assert axfold.diff(a, c).first_mismatch == axfold.diff(c, a).first_mismatch == (1,)
    assert axfold.dot(c, b) == axfold.dot(a, c) == 10


@pytest.mark.parametrize("version", ["NETCDF3_CLASSIC", "NETCDF4"])
def test_axes_go_by_name(folder, version):
    x = np.arange(12.0).reshape(3, 4)
    with netCDF4.Dataset(variable_save(folder / "x.nc", x, version), "a") as file:
        file.createVariable("x", "f4", "x")[:] = range(4)
    arguments = "reduce", "sum", folder / "x.nc", "--axis", "time"
    [found] = command_json(*arguments)
    assert found["results"]["sum"]["values"] == x.sum(0).tolist()
    assert "lacking an axis of 'time': x" in command_run(*arguments)[1]
    [found] = command_json("reduce", "sum", folder / "x.nc", "--match=v", "--slice=1", "--axis=x")
    assert found["results"]["sum"]["values"] == [x[1].sum()]
    twice = axfold.Concat([folder / "x.nc"] * 2, match="v")
    np.testing.assert_array_equal(axfold.sum(twice, "time"), 2 * x.sum(0))


def test_bytes_have_no_default_fill_value(folder):
    file_check(variable_save(folder / "x.nc", np.uint8([0, 255])), np.uint8([0, 255]))


@pytest.mark.parametrize("dtype", ["i2", "f4"])
def test_a_default_fill_value_is_missing_by_every_route(folder, dtype):
    stored = np.array([1, 3, netCDF4.default_fillvals[dtype]], dtype)
    path = variable_save(folder / "x.nc", stored)
    with h5py.File(path) as file, xr.open_dataset(path) as dataset:
        assert axfold.mean(file["v"]) == axfold.mean(dataset["v"]) == 2
    with h5py.File(path, "a") as file:  # as older versions wrote it
        del file.attrs["_NCProperties"]
    assert axfold.mean(path.rename(folder / "x.dat")) == 2


@pytest.mark.parametrize("attributes", [{"nodata": -9999.9}, {"_FillValue": np.float32(-9999.9)}])
def test_a_file_and_its_object_have_the_same_missing_values(folder, attributes):
    with h5py.File(folder / "x.h5", "w") as file:
        file["x"] = [1, 3, -9999.9]
        file["x"].attrs.update(attributes)
        assert axfold.mean(file["x"]) == 2
    assert axfold.mean(folder / "x.h5") == 2


def test_axes_of_one_name_are_never_crossed(folder):
    x = np.arange(9.0).reshape(3, 3)
    field = xr.DataArray(x, dims=("lat", "lon"), name="t")
    a, turned, rows, columns = (folder / f"{name}.nc" for name in "abcd")
    for one, path in ((field, a), (field.T, turned), (field[:, 0], rows), (field[0], columns)):
        one.to_netcdf(path)
    for arguments in (
        ["reduce", "mean", a, turned, "--stack", "--axis=0"],
        ["reduce", "mean", a, turned, "--concat", "--axis=lat"],
        ["reduce", "sum", a, "--where", rows],
        ["reduce", "dot", a, "--other", turned],
        ["diff", a, turned],
        ["diff", a, a, "--where-not", rows],
    ):
        assert "in different places" in command_run(*arguments, status=2)[1]
    for call in (
        lambda: axfold.sum(a, where=rows),
        lambda: axfold.sum(a, where_not=rows),
        lambda: axfold.sum(field, where=rows),
        lambda: axfold.dot(a, field.T),
        lambda: axfold.diff(field, turned),
        lambda: axfold.sum(axfold.Concat([a, turned]), 0),
        lambda: axfold.sum(axfold.Concat([a, a], stack=True), where=rows),
        lambda: axfold.dask.reduce([a, turned], "sum", 0),
    ):
        with pytest.raises(axfold.InvalidError, match="place"):
            call()
    assert axfold.sum(a, where=columns) == x[:, 1:].sum()
    assert axfold.sum(axfold.Concat([a, turned])) == 2 * x.sum()
    assert axfold.diff(a, turned, transpose=True).verdict == "equal"
    assert command_json("ls", turned)[0]["axes"] == ["lon", "lat"]


def test_missing_labels_and_weights_leave_their_elements_out(folder):
    def save(name, values):
        with netCDF4.Dataset(folder / name, "w") as file:
            file.createDimension("time", 4)
            file.createVariable("v", "u1", "time", zlib=True, fill_value=255)[:] = values
        return folder / name

    x, by = save("x.nc", [1, 2, 255, 8]), save("by.nc", [1, 255, 0, 0])
    np.testing.assert_array_equal(axfold.sum(x, by=by), [8, 1])
    np.testing.assert_array_equal(axfold.sum([1, 2, 4, 8], by=by, weights=x), [64, 1])
