"""Each failure raises an exception that says what happened, and the next call works."""

import pickle

import numpy as np
import pytest

import axfold

X = np.ones((2, 3), np.float32)

REFUSALS = {
    "operation": (lambda: axfold.reduce(X, "maen"), ValueError, "maen"),
    "axis": (lambda: axfold.sum(X, axis=2), ValueError, "axis"),
    "huge axis": (lambda: axfold.sum(X, axis=2**32), ValueError, "axis"),
    "repeated axis": (lambda: axfold.sum(X, axis=(0, -2)), ValueError, "axis"),
    "rank": (lambda: axfold.sum(np.ones((1,) * 17)), ValueError, "16"),
    "complex": (lambda: axfold.sum(X.astype(np.complex64)), TypeError, "complex64"),
    "objects": (lambda: axfold.sum(X.astype(object)), TypeError, "object"),
    "no elements": (lambda: axfold.min(X[:0]), ValueError, "min"),
    "policy": (lambda: axfold.sum(X, nan_policy="skip"), ValueError, "skip"),
    "quantile": (lambda: axfold.quantile(X, 1.5), ValueError, "from 0 to 1"),
    "mask": (lambda: axfold.sum(X, where=np.ones(4, bool)), ValueError, "mask"),
    "name": (lambda: axfold.sum("@absent"), LookupError, "absent"),
    "device": (lambda: axfold.sum(X, device="cuda:63"), axfold.NoDeviceError, "cuda:63"),
    "several": (lambda: axfold.reduce(X, "min,max"), ValueError, "as a list"),
    "nanmean": (lambda: axfold.reduce(X, "nanmean"), ValueError, "use mean with nan_policy='omit'"),
    "bins": (lambda: axfold.histogram(X, "auto"), ValueError, "bins is a number"),
    "edges": (lambda: axfold.histogram(X, [0, 2, 1]), ValueError, "1 follows 2"),
    "edges and range": (lambda: axfold.histogram(X, [0, 1], (0, 1)), ValueError, "range"),
    "state's edges": (lambda: axfold.State("histogram", "f", bins=[0, 1, 3]), ValueError, "equal"),
    "method": (lambda: axfold.quantile(X, 0.5, method="lower"), ValueError, "'linear'"),
    "out's shape": (lambda: axfold.sum(X, 0, out=np.empty(2)), ValueError, r"\(3,\)"),
    "out for a list": (lambda: axfold.reduce(X, ["sum"], out=X), ValueError, "one operation"),
    "truncation": (lambda: axfold.sum(X, dtype=int), TypeError, "int64 cannot hold"),
    "overflow": (lambda: axfold.sum([100, 100], dtype="int8"), ValueError, "does not fit int8"),
    "threads": (lambda: axfold.set_num_threads(0), ValueError, "at least 1"),
    "max_abs": (lambda: axfold.check(X, max_abs=-1), ValueError, "max_abs"),
    "no match": (lambda: axfold.check({"x": X}, match="y"), ValueError, "no tensor matches"),
    "name like a dtype": (lambda: axfold.get("f32"), LookupError, " f32$"),
    "exact state": (lambda: axfold.State("median", X.dtype), ValueError, "approximate=True"),
    "unknown extent": (lambda: axfold.State("sum", X.dtype, (2, None)), ValueError, "first"),
    "origin": (
        lambda: axfold.State("sum", X.dtype, X.shape).add(X, origin=[0]),
        ValueError,
        "2 coordinates",
    ),
    "joined device": (
        lambda: axfold.sum(axfold.Concat([X, X]), device="cuda:63"),
        axfold.NoDeviceError,
        "cuda:63",
    ),
    "joined quantiles' device": (
        lambda: axfold.median(axfold.Concat([X, X]), device="cuda:63"),
        axfold.NoDeviceError,
        "cuda:63",
    ),
    "extent": (lambda: axfold.empty((2, -1)), ValueError, "negative"),
}


@pytest.mark.parametrize(("call", "kind", "cause"), REFUSALS.values(), ids=REFUSALS)
def test_refusal(call, kind, cause):
    with pytest.raises(kind, match=cause) as caught:
        call()
    assert isinstance(caught.value, axfold.Error)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), str(copy)) == (caught.type, str(caught.value))
    assert axfold.sum(X) == 6


def test_an_unknown_option_is_not_ignored():
    with pytest.raises(TypeError, match="keepdim"):
        axfold.reduce(X, "sum", keepdim=True)


@pytest.mark.parametrize("axis", [True, "", 1.0, (0, True)])
def test_an_axis_is_an_integer(axis):
    axfold.sum(X, 1), axfold.sum(X, (0, 1))  # equal questions, which are remembered
    with pytest.raises(TypeError, match="an axis must be an integer"):
        axfold.sum(X, axis)


def test_a_list_of_paths_is_pointed_to_concat():
    with pytest.raises(TypeError, match="Concat"):
        axfold.sum(["a.npy", "b.npy"])


def test_options_that_contradict_a_file_or_each_other(folder):
    np.save(folder / "x.npy", X)
    with pytest.raises(axfold.InputError, match="dtype='int8' contradicts .* float32"):
        axfold.sum(axfold.File(folder / "x.npy", dtype=np.int8))
    with pytest.raises(axfold.InvalidError, match="endian"):
        axfold.sum(axfold.File(folder / "x.npy", dtype=">f4", offset=0, endian="little"))


def test_bad_files(folder):
    path = folder / "x.npy"
    with pytest.raises(FileNotFoundError, match="x.npy"):
        axfold.sum(path)
    np.save(path, X)
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(axfold.InputError, match="x.npy"):
        axfold.sum(path)


def test_a_closed_state_refuses_work():
    with axfold.State("sum", X.dtype, X.shape) as state:
        state.add(X)
    with pytest.raises(axfold.Error, match="closed"):
        state.result()
