"""Mappings and lists of tensors, as a training loop has them."""

import pickle

import numpy as np
import pytest
import xarray as xr

import axfold

RANDOM = np.random.default_rng(0)
MODEL = {
    "embed.weight": RANDOM.standard_normal((700, 300), np.float32),
    "norm.weight": np.float16([1, np.nan, 3]),
    "norm.steps": np.array(5000),
    "head.weight": np.arange(-10, 10).reshape(5, 4).T[::2] / 8,
    "head.bias": np.zeros(0, np.float32),
}


@pytest.fixture
def saved(folder):
    np.savez(folder / "model.npz", **MODEL)
    return folder / "model.npz"


@pytest.mark.parametrize("selection", [{}, {"match": "*.weight", "exclude": "n*"}, {"rank": 2}])
def test_a_mapping_is_described_as_its_file_is(saved, selection):
    found = axfold.describe_all(MODEL, **selection)
    assert repr(found) == repr(axfold.describe_all(saved, **selection))


def test_keys_are_places_names_or_paths_and_none_is_passed_over():
    x = np.ones(3)
    assert list(axfold.describe_all([x, None, x])) == [0, 2]
    assert list(axfold.describe_all((name, x) for name in "ab")) == ["a", "b"]
    optimizer = {
        "state": {0: {"step": 7, "moment": x}},
        "groups": [{"betas": (0.9, 1), "name": "a"}],
    }
    with pytest.warns(axfold.OmissionWarning, match="groups.0.name"):
        found = axfold.describe_all(optimizer)
    assert {key: one.max for key, one in found.items()} == {
        "state.0.step": 7,
        "state.0.moment": 1,
        "groups.0.betas": 1,
    }
    with pytest.raises(axfold.InvalidError, match="'a.b'"):
        axfold.describe_all({"a.b": x, "a": {"b": x}})


def test_members_keep_their_masks_and_may_be_resident():
    masked = np.ma.masked_invalid([1, np.nan, 3])
    tensors = {"masked": masked, "plain": masked.data, "resident": axfold.put("x", masked.data)}
    axfold.remove("x")
    assert [one.count_nan for one in axfold.describe_all(tensors).values()] == [0, 1, 1]
    assert list(axfold.check(tensors)) == ["plain", "resident"]
    assert axfold.check(masked) == {}


def test_a_dtype_that_axfold_lacks_can_be_left_out():
    tensors = {"x": np.ones(2), "z": np.ones(2, complex)}
    with pytest.raises(axfold.DTypeError):
        axfold.check(tensors)
    assert axfold.check(tensors, exclude="z") == {}
    assert list(axfold.diff_all(tensors, tensors, exclude="z")) == ["x"]


def test_check_gives_what_fails_and_spares_counters(saved):
    for tensors in MODEL, saved:
        assert axfold.check(tensors) == {"norm.weight": axfold.Finding(1, 0, 0, (1,))}
        found = axfold.check(tensors, max_abs=2.5, exclude="embed*")
        assert found == {"norm.weight": axfold.Finding(1, 0, 1, (1,))}
        assert list(axfold.check(tensors, max_abs=10, match="*steps")) == ["norm.steps"]
    assert axfold.check([[1, 2], [3, -np.inf]]) == {"": axfold.Finding(0, 1, 0, (1, 1))}


def test_diff_all_pairs_mappings_and_files(saved):
    changed = MODEL | {"norm.steps": np.array(5001), "head.bias": np.ones(1), "new": np.ones(1)}
    del changed["embed.weight"]
    expected = {
        "norm.weight": "equal",
        "norm.steps": "different",
        "head.weight": "equal",
        "head.bias": "shape",
        "new": "only_a",
        "embed.weight": "only_b",
    }
    for reference in MODEL, saved:
        found = axfold.diff_all(changed, reference)
        assert {key: one.verdict for key, one in found.items()} == expected
        assert found["norm.steps"].max_abs_diff == 1
    assert axfold.diff_all([np.ones(2)], [np.ones(2) + 0.1], atol=0.2)[0].verdict == "close"


def test_diff_all_lines_up_labelled_members():
    grid = xr.Dataset({"t": (("y", "x"), np.arange(6.0).reshape(2, 3))})
    assert axfold.diff_all(grid, grid.transpose())["t"].verdict == "equal"


def test_concat_takes_a_mapping_or_a_list_with_gaps():
    floats = [np.float64(one).ravel() for one in MODEL.values() if one.dtype.kind == "f"]
    found = axfold.nansum(axfold.Concat(MODEL, floats=True))
    assert found == pytest.approx(np.nansum(np.concatenate(floats)), rel=1e-12)
    assert axfold.sum(axfold.Concat([np.ones(2), None, np.ones((2, 2))])) == 6
    with pytest.raises(axfold.InvalidError, match="norm.weight"):
        axfold.sum(axfold.Concat(MODEL))


@pytest.mark.parametrize("arrange", [np.asarray, np.asfortranarray])
def test_a_state_takes_batches_with_any_leading_axes(arrange):
    batches = [
        arrange(RANDOM.standard_normal((*lead, 5))) for lead in [(2, 3), (4,), (2, 1, 3), ()]
    ]
    masks = [RANDOM.integers(0, 2, (*batch.shape[:-1], 1)) for batch in batches]
    state = axfold.State(["mean", "argmax"], "float64", (None, 5), axis=0)
    for batch, mask in zip(batches, masks, strict=True):
        state.add(batch, where=mask)
    rows = np.concatenate([batch.reshape(-1, 5) for batch in batches])
    taken = np.concatenate([mask.reshape(-1, 1) for mask in masks]) != 0
    found = state.result()
    np.testing.assert_allclose(found["mean"], rows.mean(0, where=taken), rtol=1e-13)
    assert (found["argmax"] == np.where(taken, rows, -np.inf).argmax(0)).all()


def test_a_description_pickles():
    described = axfold.describe([1, 2])
    assert pickle.loads(pickle.dumps(described)) == described
