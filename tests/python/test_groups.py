"""Labels, weights and top-k against NumPy, SciPy's ndimage, flox and pandas."""

import math
import pickle

import dask.array as da
import flox
import h5py
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from arrays import SEEDS
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from support import command_json, command_run

import axfold
import axfold.dask


@pytest.fixture(params=SEEDS)
def random(request):
    return np.random.default_rng(request.param)


def labels_draw(random, shape, groups):
    """Every group has an element."""
    labels = random.integers(0, groups, math.prod(shape))
    labels[:groups] = range(groups)
    return random.permutation(labels).reshape(shape)


# ---- Labels


def test_labels_agree_with_ndimage(random):
    shape, groups = random.integers(9, 90, 2), int(random.integers(1, 80))
    x, labels, index = random.normal(5, 3, shape), labels_draw(random, shape, groups), range(groups)
    peers = {
        "sum": ndimage.sum_labels,
        "mean": ndimage.mean,
        "var": ndimage.variance,
        "median": ndimage.median,
        "min": ndimage.minimum,
        "max": ndimage.maximum,
    }
    found = axfold.reduce(x, [*peers, "argmax", "histogram"], by=labels, bins=7, range=(0, 9))
    for op, peer in peers.items():
        assert_allclose(found[op], peer(x, labels, index), 1e-12, err_msg=op)
    places = np.transpose(np.unravel_index(found["argmax"], shape))
    assert_array_equal(places, ndimage.maximum_position(x, labels, index))
    assert_array_equal(found["histogram"], np.stack(ndimage.histogram(x, 0, 9, 7, labels, index)))


def test_names_agree_with_flox(random):
    x = random.normal(5, 3, (*random.integers(1, 6, 2), 200))
    x[random.random(x.shape) < 0.1] = np.nan
    kinds = [["ant", "bee", "cow"], [0.5, -1.0, np.nan], np.array(["2026-03", "2025-01"], "M8[s]")]
    labels = random.choice(kinds[random.integers(3)], 200)
    for op in ("sum", "mean", "var", "min", "median"):
        expected, names = flox.groupby_reduce(x, labels, func=f"nan{op}")
        found = axfold.reduce(x, [op], -1, by=labels, nan_policy="omit")
        assert_allclose(found[op], expected, 1e-12, err_msg=op)
        assert_array_equal(found.groups, names)


def test_grouped_sums_are_exact():
    assert_array_equal(axfold.sum(np.float32([1e8, 3, 1, -1e8]), by=[0, 1, 0, 0]), [1, 3])
    ones = np.broadcast_to(np.float32(1), 2**25 + 8)
    assert_array_equal(axfold.sum(ones, by=np.resize(np.uint8([0, 1]), ones.size)), [2**24 + 4] * 2)


@pytest.mark.parametrize("groups", [3, 5000])
@pytest.mark.parametrize("shape, axis", [((4_500_000,), 0), ((70_000, 80), 0), ((5, 1_000_000), 1)])
def test_groups_span_chunks(shape, axis, groups):
    random = np.random.default_rng(1)
    x = random.integers(-9999, 9999, shape, np.int16)
    labels = labels_draw(random, shape[axis : axis + 1], groups)
    found = axfold.reduce(x, ["sum", "argmax", "argtopk", "median"], axis, by=labels, k=2)
    for group in (0, groups - 1):
        places = np.flatnonzero(labels == group)
        own = np.moveaxis(x.take(places, axis), axis, -1)
        assert_array_equal(found["sum"][..., group], own.sum(-1))
        assert_array_equal(found["median"][..., group], np.median(own, -1))
        best = places[np.argsort(-own, stable=True)[..., :2]]
        assert_array_equal(found["argmax"][..., group], best[..., 0])
        assert_array_equal(found["argtopk"][..., group, :], best)


@pytest.mark.parametrize("shape", [(1, 3000, 100), (3, 200, 1500), (1, 300, 20_001)])
@pytest.mark.parametrize("groups", [7, 2000])
def test_wide_rows_that_share_a_label(shape, groups):
    random = np.random.default_rng(2)
    wide = random.integers(-999, 999, (*shape[:2], shape[2] + 3)).astype(np.float64)
    x, labels = wide[..., 3:], random.integers(-1, 7, shape[1])
    weights = random.integers(9, size=shape[1])
    found = axfold.reduce(x, ["sum", "argmax"], 1, by=labels, groups=groups)
    weighted = axfold.sum(x, 1, by=labels, groups=groups, weights=weights)
    for group in range(7):
        places = np.flatnonzero(labels == group)
        assert_array_equal(found["sum"][..., group], x[:, places].sum(1))
        assert_array_equal(found["argmax"][..., group], places[x[:, places].argmax(1)])
        assert_array_equal(weighted[..., group], weights[places] @ x[:, places])
    # Only a repair, which reads the rows again, finds what lies beneath these.
    places = np.flatnonzero(labels == 6)
    x[:, places[:2]] = [[1e300], [-1e300]]
    sums = axfold.sum(x, 1, by=labels, groups=groups)
    assert_array_equal(sums[..., 6], x[:, places[2:]].sum(1))


def test_medians_of_more_than_a_chunk_go_by_digits():
    period = np.random.default_rng(2).normal(size=4099).astype("f4")
    x, labels = np.broadcast_to(period, (8200, 4099)), np.arange(4099) % 3
    expected = [np.median(period[group::3].astype("f8")).astype("f4") for group in range(3)]
    assert_array_equal(axfold.median(x, by=labels), expected)


def test_a_million_groups():
    labels = np.random.default_rng(3).integers(0, 10**6, 2 * 10**6)
    x = np.arange(labels.size, dtype="f8")
    assert_array_equal(axfold.sum(x, by=labels, groups=10**6), np.bincount(labels, x, 10**6))


def test_empty_groups_and_elements_left_out():
    found = axfold.reduce([1.0, 2, 4], ["sum", "max", "argmax", "median"], by=[2, -1, 2], groups=4)
    assert_array_equal(found["sum"], [0, 0, 5, 0])
    assert_array_equal(found["max"], [np.nan, np.nan, 4, np.nan])
    assert_array_equal(found["argmax"], [-1, -1, 2, -1])
    assert_array_equal(found["median"], [np.nan, np.nan, 2.5, np.nan])
    nothing = axfold.reduce(np.ones((0, 2)), ["count", "max"], 0, by=np.ones(0, int), groups=3)
    assert_array_equal(nothing["count"], np.zeros((2, 3)))
    assert np.isnan(nothing["max"]).all()


@pytest.mark.parametrize(
    "labels",
    [
        ["b", None, "a", "b"],
        ["b", np.nan, "a", "b"],
        pd.Series(["b", None, "a", "b"]),
        pd.Series([1, None, 0, 1], dtype="Int64"),
        pd.Categorical(["x", None, "z", "x"], ["z", "x"]),
        np.ma.masked_equal([1, 999, 0, 1], 999),
        np.ma.masked_equal([1.5, 999, 0.5, 1.5], 999),
        np.array(["2026", "NaT", "2025", "2026"], "M8[D]"),
        np.ma.masked_equal(["b", "?", "a", "b"], "?"),
        pa.array([0.75, None, 0.25, 0.75]),
        pa.array(["7", None, "007", "7"]),
        pa.chunked_array([pa.array(["b", None, "a", "b"]).dictionary_encode()]),
        pd.Categorical([5, None, 9, 5], [9, 5]),
        pl.Series(["b", None, "a", "b"], dtype=pl.Categorical),
        pl.Series(["x", None, "z", "x"], dtype=pl.Enum(["z", "x"])),
        [True, None, False, True],
        [2**70, None, 1, 2**70],
        np.array(["b", np.nan, "a", "b"], np.dtypes.StringDType(na_object=np.nan)),
        da.ma.masked_equal(da.from_array(np.array(["b", "?", "a", "b"])), "?"),
    ],
)
def test_missing_labels_leave_their_elements_out(labels):
    assert_array_equal(axfold.sum([1, 10, 100, 1000], by=labels), [100, 1001])


COLUMNS = [
    list,
    pa.array,
    pl.Series,
    lambda items: pa.chunked_array([items]),
    lambda items: pd.array(items, "Int64"),
]


@pytest.mark.parametrize("column", COLUMNS)
def test_a_null_leaves_integer_labels_integers(column):
    x, by = np.array([1.0, 2, 4, 8]), column([2, None, 0, -1])
    assert axfold.sum(x, by=by).tolist() == [4, 0, 1]
    assert axfold.dask.reduce(da.from_array(x, 2), "sum", by=by).compute().tolist() == [4, 0, 1]
    state = axfold.State("sum", "float64", groups=3).add(x, by=by).add(x, by=column([None] * 4))
    assert state.result().tolist() == [4, 0, 1]


def test_rows_of_labels_keep_their_masks():
    assert axfold.sum([[1, 2]], by=[np.ma.masked_equal([0, 9], 9)]).tolist() == [1]


@pytest.mark.parametrize("dtype", ["Int64", "int64[pyarrow]"])
def test_a_null_joins_no_large_identifiers(dtype):
    by = pd.Series([2**60 + 1, 2**60 + 2, None, 2**60 + 1], dtype=dtype)
    assert axfold.sum(pd.Series([1, 2, 4, 8]), by=by).to_dict() == {2**60 + 1: 9, 2**60 + 2: 2}
    for large in pd.array([2**63, None], "UInt64"), [2**60 + 1, np.nan]:
        with pytest.raises(axfold.InvalidError, match="too large"):
            axfold.sum([1, 2], by=large)


@pytest.mark.parametrize("labels", [["b", "a", "b"], [0.5, 0.25, 0.5], [1, 0, 1]])
def test_labels_may_be_a_dataset_of_h5py(folder, labels):
    with h5py.File(folder / "x.h5", "w") as file:
        file["by"] = labels
        assert axfold.sum(pd.Series([1, 2, 4]), by=file["by"]).tolist() == [2, 5]


def test_labels_of_the_reduced_shape_run_along_it():
    x = np.arange(9).reshape(3, 3)
    assert_array_equal(axfold.sum(x, 0, by=[0, 1, 0]), [[6, 3], [8, 4], [10, 5]])
    assert_array_equal(axfold.sum(x, 0, by=[[0, 1, 0]]), [[9, 0], [0, 12], [15, 0]])
    assert_array_equal(axfold.sum(x, 0, weights=[1, 0, 0]), x[0])
    assert_array_equal(axfold.sum(x, 0, weights=np.ma.masked_equal([1, 7, 7], 7)), x[0])
    named, by = xr.DataArray(x, dims=("y", "x")), xr.DataArray([0, 1, 0], dims="x")
    assert_array_equal(axfold.sum(named, "y", by=by), [[9, 0], [0, 12], [15, 0]])


def test_results_of_pandas_and_xarray_name_their_groups():
    frame = pd.DataFrame({"a": [1.0, 2, 3], "b": [4.0, 5, 9], "year": [2026, 1999, 2026]})
    found = axfold.mean(frame[["a", "b"]], 0, by=frame["year"][::-1])
    pd.testing.assert_frame_equal(found.T, frame.groupby("year").mean(), check_names=False)
    times = pd.date_range("2026-01-01", periods=90)
    x = xr.DataArray(np.arange(180.0).reshape(90, 2), {"time": times, "lat": [10, 20]})
    xr.testing.assert_allclose(
        axfold.mean(x, "time", by=x.time.dt.month).T, x.groupby("time.month").mean()
    )


@pytest.mark.parametrize(
    "options, words",
    [
        ({"by": [0, 1, 2], "groups": 2}, "not below the number of groups"),
        ({"by": np.uint64([0, 1, 2**63]), "groups": 2}, "not below the number of groups"),
        ({"by": [0, 1, 10**12]}, "label 1000000000000 is too large"),
        ({"by": [0, 1]}, "labels cannot be broadcast"),
        ({"by": ["a", "b", "c"], "groups": ["a", "b"]}, "'c' is not among the groups"),
        ({"by": ["a", "b", "c"], "groups": 3}, "groups lists those"),
        ({"by": ["a", 1, 2]}, "cannot be sorted"),
        ({"by": [0, 0, 0], "groups": 2**26 + 1}, "1 to 67108864 groups"),
        ({"groups": 2}, "only for by"),
        ({"weights": [1, 2]}, "weights cannot be broadcast"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(axfold.InvalidError, match=words):
        axfold.sum([1, 2, 3], **options)


# ---- Weights


def test_weights_agree_with_numpy(random):
    x = random.normal(1e6, 1, random.integers(2, 70, 3))
    axis = int(random.integers(3))
    weights = random.random(x.shape[axis])
    mean = np.average(x, axis, weights, keepdims=True)
    assert_allclose(axfold.mean(x, axis, weights=weights, keepdims=True), mean, 1e-14)
    variance = np.average((x - mean) ** 2, axis, weights)
    assert_allclose(axfold.var(x, axis, weights=weights), variance, 1e-10)
    each = random.normal(size=x.shape)
    for found, expected in zip(
        axfold.histogram(x, 9, weights=each), np.histogram(x, 9, weights=each), strict=True
    ):
        assert_allclose(found, expected, 0, 1e-9)


def test_whole_weights_count_as_repeats(random):
    x, repeats = random.normal(size=50), random.integers(0, 5, 50)
    found = axfold.reduce(x, ["sum", "std"], weights=repeats, ddof=1)
    assert_allclose(found["sum"], math.fsum(x.repeat(repeats)), 1e-15)
    assert_allclose(found["std"], x.repeat(repeats).std(ddof=1), 1e-13)


def test_a_missing_weight_leaves_its_element_out_of_any_input(folder):
    x, weights = np.array([[1, 1], [np.nan, 2], [4, 4]]), np.ma.masked_equal([1, -9, 2], -9)
    np.save(folder / "x.npy", x)
    np.savetxt(folder / "x.csv", x, "%.1f", ",")
    joined = axfold.Concat([x[:1], x[1:]]), axfold.Concat(x, stack=True)
    for given in x, folder / "x.npy", folder / "x.csv", *joined:
        assert axfold.mean(given, 0, weights=weights).tolist() == [3, 3]
        assert axfold.mean(given, weights=weights[:, None]) == 3
    filled = xr.DataArray(weights.data, attrs={"_FillValue": -9})
    for options in {"weights": filled}, {"where": pa.array([1, None, 1]), "weights": [1, 1, 2]}:
        assert axfold.dask.reduce(da.from_array(x[:, 1], 2), "mean", **options).compute() == 3


def test_a_series_that_only_counts_runs_along_the_reduced_axis():
    x, weights = xr.DataArray([[1.0, 10], [2, 20]], dims=("t", "c")), pd.Series([1, 0])
    assert axfold.mean(x, "t", weights=weights).values.tolist() == [1, 10]
    for labelled in x.assign_coords(t=[5, 6]), pd.DataFrame(x.values, ["p", "q"]):
        with pytest.raises(axfold.InvalidError, match="other labels"):
            axfold.mean(labelled, 0, weights=weights)


def test_weights_at_their_edges():
    assert axfold.mean([0.1] * 7, weights=np.arange(7) / 3) == 0.1
    assert axfold.mean([1e-300, 1e-300, 0], weights=[1e-310, 3e-310, 0]) == 1e-300
    assert axfold.mean([0, 2.0**-500], weights=[2.0**500, 2.0**-500]) == 0
    assert axfold.var([1e300, 1, 3], weights=[0, 1, 1]) == 1
    assert axfold.mean([1, np.nan, 4], weights=[2, 100, 1], nan_policy="omit") == 2
    assert axfold.mean([1, 4], weights=[2, -1]) == -2
    assert np.isnan(axfold.mean([1, 4], weights=[1, -1]))
    with pytest.raises(axfold.InvalidError, match="quantile takes no weights"):
        axfold.median([1, 2], weights=[1, 1])


# ---- Top-k


def test_top_agrees_with_a_stable_sort(random):
    x = random.integers(-300, 300, random.integers(1, 1500, 2)).astype("f4")
    axis = int(random.integers(2))
    k, rows = int(random.integers(1, x.shape[axis] + 1)), np.moveaxis(x, axis, -1)
    for name, sign in (("topk", -1), ("bottomk", 1)):
        for magnitudes in (False, True):
            order = np.argsort(sign * (abs(rows) if magnitudes else rows), stable=True)[:, :k]
            found = getattr(axfold, name)(x, k, axis, magnitudes=magnitudes)
            assert_array_equal(found, np.take_along_axis(rows, order, -1))
            assert_array_equal(
                getattr(axfold, f"arg{name}")(x, k, axis, magnitudes=magnitudes), order
            )


def test_top_of_nans_and_of_too_few():
    x = [1, np.nan, 3]
    assert_array_equal(axfold.argbottomk(x, 2), [1, 0])
    assert_array_equal(axfold.argtopk(x, 3, nan_policy="omit"), [2, 0, -1])
    with pytest.raises(axfold.InvalidError, match="k is 4, but the reduced axes have only 3"):
        axfold.topk(x, 4)
    with pytest.raises(axfold.InvalidError, match="needs k="):
        axfold.reduce(x, "topk")


# ---- In parts


def test_states_keep_their_groups():
    def state_of(*batch, groups=("b", "a")):
        state = axfold.State(["mean"], "float64", groups=groups, weighted=True)
        return state.add(batch[0], by=batch[1], weights=batch[2])

    state = pickle.loads(pickle.dumps(state_of([1.0, 5], ["a", "b"], [1, 1])))
    found = state.merge(state_of([4.0], ["a"], [2])).result()
    assert (found["mean"].tolist(), found.groups.tolist()) == ([5, 3], ["b", "a"])
    with pytest.raises(axfold.InvalidError, match="other names"):
        state.merge(state_of([4.0], ["a"], [2], groups=("a", "b")))
    with pytest.raises(axfold.InvalidError, match="it has 3 groups, not 2"):
        state.merge(state_of([4.0], [0], [2], groups=3))


def test_a_label_that_is_too_large_leaves_a_state_sound():
    state = axfold.State("sum", "int64", groups=2).add([1, 2], by=[0, 1])
    with pytest.raises(axfold.InvalidError, match="label 2 is not below"):
        state.add([10, 20], by=[0, 2])
    assert_array_equal(state.result(), [1, 2])


def test_dask_and_concat_agree_with_one_request(random):
    x = random.integers(0, 50, (60, 7, 5)).astype("f8")
    axis = [0, (0, 2), 1][random.integers(3)]
    reduced = np.take(x.shape, np.atleast_1d(axis))
    by, weights = labels_draw(random, reduced, 4), random.integers(1, 9, reduced)
    chunks = da.from_array(x, (17, 4, 3))
    for ops, options in (
        (["mean", "histogram"], {"by": by, "weights": weights, "bins": 3, "range": (0, 50)}),
        (["median", "argmin"], {"by": np.array(list("wxyz"))[by]}),
        (["topk", "argbottomk"], {"by": by, "k": 3}),
        (["argtopk"], {"k": 5}),
    ):
        expected = axfold.reduce(x, ops, axis, **options)
        lazy = axfold.dask.reduce(chunks, ops, axis, **options)
        joined = axfold.reduce(axfold.Concat([x[:25], x[25:]]), ops, axis, **options)
        for op, found in lazy.compute().items():
            assert (lazy[op].shape, lazy[op].dtype) == (found.shape, found.dtype)
            assert_array_equal(found, expected[op], op)
            assert_array_equal(joined[op], expected[op], op)


def test_dask_labels_need_their_groups():
    x, by = da.arange(6, chunks=2), da.from_array(np.array(list("abbaab")), 3)
    assert_array_equal(axfold.dask.reduce(x, "sum", by=by, groups=["b", "a"]), [8, 7])
    with pytest.raises(axfold.InvalidError, match="need groups="):
        axfold.dask.reduce(x, "sum", by=x % 2)


# ---- The command

SALES = "region,price,units,note\nwest,1.5,2,a\neast,2,1,b\nwest,4.5,1,c\nNA,7,10,d\n,99,1,e\n"


@pytest.fixture
def files(folder, monkeypatch):
    monkeypatch.chdir(folder)
    (folder / "sales.csv").write_text(SALES)
    np.save("x.npy", np.arange(6.0).reshape(3, 2))
    np.save("by.npy", [0, 2, 0])
    return folder


def test_the_command_groups_by_a_column(files):
    shown, _ = command_run("reduce", "mean", "sales.csv", "--by", "region")
    assert [line.split() for line in shown.splitlines()] == [
        ["price", "units"],
        ["NA", "7", "10"],
        ["east", "2", "1"],
        ["west", "3", "1.5"],
    ]
    [found] = command_json("reduce", "mean", "sales.csv", "--by=region", "--weights=units")
    assert (found["groups"], found["results"]["mean"]["values"]) == (
        ["NA", "east", "west"],
        [7, 2, 2.5],
    )
    [found] = command_json("reduce", "count", "sales.csv", "sales.csv", "--concat", "--by=units")
    assert (found["groups"], found["results"]["count"]["values"]) == (["1", "2", "10"], [6, 2, 2])


@pytest.mark.parametrize(
    "text, column",
    [
        ("cat\ndog\ncat\n", ""),
        ("tabby cat\nterrier\ntabby cat\n", ""),
        ("0\n1\n0\n", ""),
        ("class\r\ncat\r\ndog\r\ncat\r\n", ":class"),
        ('file,class\na.png,"cat, grey"\nb.png,dog\nc.png,"cat, grey"\n', ":class"),
        ("size;class\n1,5;cat\n2;dog\n3;cat\n", ":class"),
    ],
)
def test_the_command_takes_labels_from_another_table(files, text, column):
    (files / "labels.csv").write_text(text)
    [found] = command_json("reduce", "sum", "x.npy", "--axis=0", f"--by=labels.csv{column}")
    assert found["results"]["sum"]["values"] == [4, 2, 6, 3]


def test_a_tables_options_apply_to_its_column_under_any_name(files):
    (files / "t.csv").write_text("r;w;v\nN;-999;1\nUNK;1,500;2\nN;500;4\n")
    (files / "u.csv").write_text("r,w\nN,-999\nUNK,1500\nN,500\n")
    reduce = "reduce", "mean", "t.csv", "--columns=v", "--missing=-999,UNK", "--decimal=point"
    for table in "", "./t.csv:", "u.csv:":
        assert float(command_run(*reduce, f"--weights={table}w")[0]) == 2.5
        assert command_json(*reduce, f"--by={table}r")[0]["groups"] == ["N"]
    (files / "w.csv").write_text("w\n-999\n1500\n500\n")
    assert float(command_run(*reduce, "--weights=w.csv")[0]) == 2.5


def test_the_command_merges_groups_and_top(files):
    command_run(
        "reduce", "sum,argtopk", "x.npy", "--axis=0", "--by=by.npy", "--k=2", "--save-state=a"
    )
    [found] = command_json("merge", "a", "a")
    assert found["results"]["sum"]["values"] == [8, 0, 4, 12, 0, 6]
    assert found["results"]["argtopk"]["values"] == [2, 5, -1, -1, 1, 4] * 2


@pytest.mark.parametrize(
    "arguments, words",
    [
        ("sum x.npy --by by.npy", "not that of the reduced axes"),
        ("sum x.npy --axis 0 --by by.npy --groups 2", "not below the number of groups"),
        ("sum x.npy --by x.npy", "labels are integers"),
        ("sum x.npy --groups 2", "only for --by"),
        ("sum x.npy --k 2", "only for topk"),
        ("topk x.npy", "needs --k"),
        ("max x.npy --weights x.npy", "takes no weights"),
        ("dot x.npy --other x.npy --by by.npy", "takes no --by"),
        ("sum sales.csv --by regoin", "--by: no column 'regoin'"),
        ("sum sales.csv --by region --slice ::-1", "takes no --slice"),
        ("sum sales.csv --by region --axis 1", "can only be 0"),
        ("sum sales.csv sales.csv --by region", "needs --concat"),
        ("sum sales.csv --by region --save-state s", "needs integer labels"),
    ],
)
def test_the_command_refuses(files, arguments, words):
    assert words in command_run("reduce", *arguments.split(), status=2)[1]
