"""Choosing among the tensors of files and folders, and what is said of the rest."""

import json
import zipfile

import numpy as np
import pytest

import axfold


def safetensors_write(path, **values):
    """A float32 tensor of one element for each keyword."""
    entries = {
        name: {"dtype": "F32", "shape": [1], "data_offsets": [4 * i, 4 * i + 4]}
        for i, name in enumerate(values)
    }
    header = json.dumps(entries).encode()
    path.parent.mkdir(parents=True, exist_ok=True)
    elements = np.array(list(values.values()), "<f4").tobytes()
    path.write_bytes(len(header).to_bytes(8, "little") + header + elements)


@pytest.fixture
def model(folder):
    path = folder / "model.npz"
    np.savez(path, steps=np.int64(9), w=np.full((2, 2), 0.5, "f2"), b=np.full(2, 0.1))
    return path


@pytest.mark.parametrize(
    ("selection", "names"),
    [
        ({"match": ["w", "s*"]}, ["steps", "w"]),
        ({"exclude": "w"}, ["steps", "b"]),
        ({"match": "?", "exclude": ["b", "c"]}, ["w"]),
        ({"floats": True}, ["w", "b"]),
        ({"rank": 0}, ["steps"]),
    ],
)
def test_selection(model, selection, names):
    assert list(axfold.contents(axfold.File(model, **selection))) == names
    assert list(axfold.contents(model, **selection)) == names
    assert list(axfold.describe_all(model, **selection)) == names
    assert list(axfold.diff_all(model, model, **selection)) == names


def test_floats_of_any_dtypes_join(model):
    with pytest.raises(axfold.InvalidError, match="floats=True"):
        axfold.sum(axfold.Concat(model))
    assert axfold.sum(axfold.Concat(axfold.File(model, floats=True))) == 2.2
    assert axfold.min(axfold.Concat([np.float32([1]), model], floats=True)) == 0.1


def test_no_tensor_of_a_folder_is_dropped(folder):
    safetensors_write(folder / "model.safetensors", w=1, only=4)
    safetensors_write(folder / "model.fp16.safetensors", w=2)
    safetensors_write(folder / "vae" / "model.safetensors", w=3)
    assert {name: it.max for name, it in axfold.describe_all(folder).items()} == {
        "model.safetensors:w": 1,
        "model.fp16.safetensors:w": 2,
        "vae/model.safetensors:w": 3,
        "only": 4,
    }
    assert [it.verdict for it in axfold.diff_all(folder, folder).values()] == ["equal"] * 4
    with pytest.raises(axfold.InputError, match="more than one checkpoint.* exclude="):
        axfold.sum(axfold.Concat(folder))
    (folder / "last.ckpt").write_text("x")
    with pytest.raises(axfold.InputError, match="last.ckpt: it is not as torch.save writes"):
        axfold.describe_all(folder)


def test_tensors_of_one_name_that_do_not_pair_both_appear(folder):
    for side, part in ("a", "unet"), ("b", "vae"):
        safetensors_write(folder / side / "top.safetensors", t=1)
        safetensors_write(folder / side / part / "model.safetensors", w=1)
    found = axfold.diff_all(folder / "a", folder / "b")
    assert [it.verdict for it in found.values()] == ["equal", "only_a", "only_b"]


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_a_repeated_member_is_kept(folder):
    with zipfile.ZipFile(folder / "x.npz", "w") as archive:
        for value in 1, 2:
            with archive.open("w.npy", "w") as member:
                np.save(member, value)
    found = axfold.describe_all(folder / "x.npz")
    assert {name: it.max for name, it in found.items()} == {"w": 1, "w#2": 2}


def test_what_is_left_out_is_named_at_the_callers_line(folder):
    np.savez(folder / "x.npz", format="csr", data=[1, 2])
    with pytest.warns(axfold.OmissionWarning, match="no numbers: format") as caught:
        assert axfold.sum(folder / "x.npz") == 3
    assert [warning.filename for warning in caught] == [__file__]


def test_diff_does_not_vouch_for_what_it_has_not_compared(folder):
    (folder / "a.csv").write_text("a,b\n1,2\n,\n")
    (folder / "b.csv").write_text("a,b\n1,2\n")
    with pytest.raises(axfold.InputError, match="line 3: separators alone"):
        axfold.diff(folder / "a.csv", folder / "b.csv")
    with open(folder / "two.npy", "wb") as file:
        np.save(file, [1])
        np.save(file, [2])
    with pytest.raises(axfold.InvalidError, match="2 tensors"):
        axfold.diff(folder / "two.npy", [1])


def test_arrays_in_memory_touch_no_disk(monkeypatch):
    monkeypatch.setenv("TMPDIR", "/absent")
    x = np.arange(2**23 + 1, dtype=np.float64)
    assert axfold.median(x) == 2**22
    assert axfold.median(axfold.Concat([x[:9], x[9:]])) == 2**22


def test_a_table_is_described_by_column(folder):
    (folder / "w.csv").write_text("date,temp,humidity\n2024-01-01,10,80\n2024-01-02,20,NA\n")
    with pytest.warns(axfold.OmissionWarning, match="date"):
        found = axfold.describe_all(folder / "w.csv")
    assert {name: (it.mean, it.count_nan) for name, it in found.items()} == {
        "temp": (15, 0),
        "humidity": (80, 1),
    }


def test_a_tables_options_settle_what_it_leaves_open(folder):
    path = folder / "s.csv"
    path.write_text("9 9\nSample,400,450\nA,1,OVER\nB,3,4\nC,-999,6\nMean,2,5\n")
    options = {"columns": "1:", "skip_rows": 1, "missing": ["OVER", -999]}
    with pytest.raises(axfold.InputError, match="header"):
        axfold.mean(axfold.File(path, skip_footer=1, **options))
    with pytest.raises(axfold.InputError, match="summary"):
        axfold.mean(axfold.File(path, header=True, **options))
    table = axfold.File(path, header=True, skip_footer=1, **options)
    assert axfold.mean(table, axis=0).tolist() == [2, 5]
    assert np.isnan(axfold.mean(table, nan_policy="propagate"))
