"""NumPy's keywords, and results that keep the labels of pandas and xarray."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

import axfold

X = np.arange(12, dtype=np.float32).reshape(3, 4) ** 2
FRAME = pd.DataFrame(np.float64(X), pd.date_range("2020", periods=3), list("abcd"))
CUBE = xr.DataArray(
    np.arange(24.0).reshape(2, 3, 4),
    {"time": [1, 2], "x": [5, 6, 7, 8], "height": 2, "area": (("y", "x"), X)},
    ("time", "y", "x"),
    name="t",
)


@pytest.mark.parametrize(
    "out",
    [np.empty(4, "f4"), np.empty(8, "f4")[::2], np.empty(4, ">f4"), np.empty(4, "f8")],
    ids=["fitting", "strided", "swapped", "wider"],
)
@pytest.mark.parametrize("route", [np.asarray, lambda x: axfold.Concat([x[:1], x[1:]])])
def test_out_takes_the_result_and_is_returned(out, route):
    out[:] = -1
    assert axfold.sum(route(X), axis=0, out=out) is out
    assert_array_equal(out, X.sum(0))


def test_out_may_be_a_part_of_the_input_or_have_no_axes():
    x = np.arange(3e5).reshape(3, -1)
    expected = x[:, ::-1].sum(0)
    assert_array_equal(axfold.sum(x[:, ::-1], axis=0, out=x[1]), expected)
    assert axfold.max(X, out=np.zeros(())) == 121
    assert_array_equal(axfold.quantile(X, [0, 1], out=np.zeros(2)), [0, 121])


def test_out_must_be_a_writable_array():
    with pytest.raises(ValueError, match="read-only"):
        axfold.sum(X, axis=0, out=np.broadcast_to(np.zeros(4, X.dtype), 4))
    with pytest.raises(TypeError, match="list"):
        axfold.sum(X, axis=0, out=[0] * 4)


def test_dtype_keeps_the_digits_that_float32_would_lose(folder):
    x = np.float32([2**24, 1])
    np.save(folder / "x.npy", x)
    for given in x, folder / "x.npy", axfold.Concat([x[:1], x[1:]]):
        found = axfold.sum(given, dtype=np.float64)
        assert (found.dtype, found) == (np.float64, 2**24 + 1)
    assert axfold.sum(x, out=np.empty(())) == 2**24 + 1


def test_integers_as_floats_do_not_wrap(folder):
    large = np.full(4, 2**62)
    assert axfold.sum(large, dtype=float) == 2.0**64
    assert axfold.prod(np.full(70, 2, np.int8), dtype=float) == 2.0**70
    assert axfold.sum([True, True], dtype=np.int8).dtype == np.int8
    np.save(folder / "large.npy", large)
    assert axfold.sum(folder / "large.npy", dtype=float) == 2.0**64
    assert axfold.sum(axfold.Concat([large, large]), dtype=np.float32) == 2.0**65
    with pytest.raises(axfold.InvalidError, match="overflows"):
        axfold.prod(folder / "large.npy", dtype=float)
    np.save(folder / "small.npy", [3, 5])
    assert axfold.prod(folder / "small.npy", dtype=float) == 15.0


def test_more_edges_than_one_request_takes():
    edges = np.arange(10001.0) ** 2
    x = np.concatenate([edges, edges + 0.5]).reshape(2, -1)
    counts, found = axfold.histogram(x, edges, axis=1)
    assert_array_equal(counts, [np.histogram(row, edges)[0] for row in x])
    assert_array_equal(found, edges)


def test_even_edges_suit_a_state():
    state = axfold.State("histogram", X.dtype, bins=[0, 50, 100])
    assert state.add(X).result().tolist() == [8, 3]


def test_the_nan_functions_take_the_keywords_of_their_kin():
    x = [[1, np.nan, 3], [np.nan, 4, 8]]
    assert_array_equal(axfold.nanvar(x, 1, ddof=1), np.nanvar(x, 1, ddof=1))
    assert_array_equal(axfold.nanargmin(x, axis=1), [0, 1])
    assert axfold.nanpercentile(x, 50, method="linear") == 3.5


def test_a_mask_has_any_dtype(folder):
    mask = np.array([0, 256, -0.0, 0.25])
    np.save(folder / "mask.npy", mask)
    for where in mask, np.int64([0, 256, 0, 1 << 40]), folder / "mask.npy":
        assert axfold.sum(X, where=where) == X[:, 1::2].sum()


def test_pandas():
    same = pd.testing.assert_series_equal
    same(axfold.mean(FRAME, axis=0), FRAME.mean(axis=0))
    same(axfold.max(FRAME, axis="columns"), FRAME.max(axis="columns"))
    same(axfold.reduce(FRAME, ["min", "sum"], "index")["sum"], FRAME.sum())
    same(axfold.sum(axfold.Concat([FRAME, FRAME[list("dcba")]]), 0), 2 * FRAME.sum())
    same(axfold.sum(axfold.Concat([FRAME, FRAME]), 1), pd.concat([FRAME, FRAME]).sum(axis=1))
    pd.testing.assert_frame_equal(axfold.quantile(FRAME, [0, 0.5], 0), FRAME.quantile([0, 0.5]))
    assert axfold.histogram(FRAME, 2, axis=0)[0].index.equals(FRAME.columns)
    assert type(axfold.sum(FRAME)) is type(axfold.sum(FRAME["a"])) is np.float64


@pytest.mark.parametrize("axis", ["time", "y", ("x", "time")])
@pytest.mark.parametrize("keepdims", [False, True])
def test_xarray(axis, keepdims):
    found = axfold.mean(CUBE, axis, keepdims=keepdims)
    xr.testing.assert_identical(found, CUBE.mean(axis, keepdims=keepdims))


def test_xarrays_other_shapes():
    expected = CUBE.quantile([0, 0.5], "time").assign_coords(height=2, area=CUBE.area)
    xr.testing.assert_identical(axfold.quantile(CUBE, [0, 0.5], "time"), expected)
    xr.testing.assert_identical(axfold.sum(CUBE.variable, "y"), CUBE.variable.sum("y"))
    assert axfold.histogram(CUBE, 3, axis=("y", "x"))[0].dims == ("time", "bin")
    later = CUBE.assign_coords(time=[3, 4]).transpose("time", "x", "y")
    joined = axfold.sum(axfold.Concat([CUBE, later]), "y")
    xr.testing.assert_identical(
        joined, xr.concat([CUBE, later], "time", coords="minimal", compat="override").sum("y")
    )
    with pytest.raises(axfold.InvalidError, match="'depth' does not name one of"):
        axfold.sum(CUBE, "depth")
