"""Every kind of input, resident tensors, running states, describe and diff."""

import dataclasses
import json
import os
import pickle
import subprocess

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import command_json

import axfold

X = np.arange(24, dtype=np.float32).reshape(4, 6) ** 2


class Foreign:
    """A tensor of another library, which offers DLPack and nothing else."""

    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__
        self.__dlpack_device__ = array.__dlpack_device__


@pytest.fixture
def resident():
    yield axfold.put("x", X)
    axfold.remove("x")


def test_lists_and_scalars():
    assert axfold.sum([[1, 2], [3, 4]], axis=0).tolist() == [4, 6]
    assert axfold.max(np.float32(2.5)) == 2.5
    assert type(axfold.mean(X)) is np.float32


def test_dlpack():
    assert_array_equal(axfold.sum(Foreign(X.T[::2]), axis=1), X.T[::2].sum(axis=1))


@pytest.mark.parametrize("dtype", ["bool", "int64", ml_dtypes.bfloat16, ml_dtypes.float8_e5m2])
def test_a_resident_of_any_dtype_lends_a_copy(resident, dtype):
    x = X.astype(dtype)
    copy = Foreign(x)
    copy.__dlpack__ = lambda **_: axfold.put("x", x, device="cpu").__dlpack__(copy=True)
    assert axfold.describe(copy) == axfold.describe(x)
    copy.__dlpack__ = lambda **_: axfold.put("x", x).__dlpack__(dl_device=(1, 0), copy=True)
    assert axfold.describe(copy) == axfold.describe(x)


def test_an_array_too_large_for_one_message_or_one_staging_buffer():
    x = np.arange(3 * 2**22, dtype=np.int64).reshape(-1, 3)[::-1, ::2]
    assert_array_equal(axfold.sum(x, axis=0), x.sum(axis=0))
    assert_array_equal(axfold.max(x, axis=1), x[:, 1])


@pytest.mark.parametrize("spell", [str, lambda path: path])
def test_npy(folder, spell):
    np.save(folder / "x.npy", np.asfortranarray(X))
    assert_array_equal(axfold.sum(spell(folder / "x.npy"), axis=0), X.sum(axis=0))


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz(folder, save):
    path = folder / "x.npz"
    save(path, a=X, b=-X[0])
    assert {name: it.shape for name, it in axfold.contents(path).items()} == {
        "a": (4, 6),
        "b": (6,),
    }
    assert axfold.min(axfold.File(path, "b")) == -25
    with pytest.raises(axfold.InvalidError, match="x.npz"):
        axfold.min(path)


def test_safetensors(folder):
    x = X.astype(ml_dtypes.bfloat16)
    header = json.dumps({"w": {"dtype": "BF16", "shape": x.shape, "data_offsets": [0, x.nbytes]}})
    path = folder / "x.safetensors"
    path.write_bytes(len(header).to_bytes(8, "little") + header.encode() + x.tobytes())
    assert_array_equal(axfold.max(path, axis=1), x[:, -1].astype(np.float32))


def test_text_table(folder):
    np.savetxt(folder / "x.csv", X, delimiter=",")
    assert_array_equal(axfold.sum(folder / "x.csv", axis=0), X.sum(axis=0))


def test_raw_bytes(folder):
    (folder / "x.bin").write_bytes(b"abc" + X.astype(">i2").tobytes())
    raw = axfold.File(folder / "x.bin", dtype="int16", shape=(4, 6), offset=3, endian="big")
    assert_array_equal(axfold.sum(raw, axis=1), X.sum(axis=1))


def test_concat(folder):
    paths = [folder / "a.npy", folder / "b.npy"]
    np.save(paths[0], X[:1])
    np.save(paths[1], X[1:])
    found = axfold.reduce(axfold.Concat(paths), ["argmax", "median"], axis=0)
    assert_array_equal(found["argmax"], X.argmax(axis=0))
    assert_array_equal(found["median"], np.median(X, axis=0))


def test_concat_takes_a_list_as_numpy_does():
    assert_array_equal(axfold.sum(axfold.Concat([X, X]), 0), np.concatenate([X, X]).sum(0))


@pytest.mark.parametrize("options", [{"axis": 0}, {"axis": ()}, {"where": [True, False]}])
def test_joined_tables_must_agree_in_their_columns(folder, options):
    paths = [folder / "ab.csv", folder / "ba.csv"]
    paths[0].write_text("a,b\n1,2\n")
    paths[1].write_text("b,a\n3,4\n")
    assert axfold.contents(paths[1]) == {"ba": axfold.Layout((None, 2), "float64", ("b", "a"))}
    assert axfold.sum(axfold.Concat(paths)) == 10
    with pytest.raises(axfold.InvalidError, match="ba.csv.* columns="):
        axfold.sum(axfold.Concat(paths), **options)


def test_an_option_that_changes_in_place_is_read_again():
    class Limit:  # hashed by its identity, as PyTorch's tensors are
        value = 0.0

        def __float__(self):
            return self.value

    limit = Limit()
    assert axfold.reduce(X, ops="count_beyond", limit=limit) == 23
    limit.value = 500.0
    assert axfold.reduce(X, ops="count_beyond", limit=limit) == 1


def test_each_histogram_finds_its_own_range():
    assert [axfold.histogram(X * scale, 1)[1][1] for scale in (1, 2)] == [529, 1058]


def test_resident_tensors(resident):
    assert (resident.name, resident.shape, resident.dtype) == ("x", (4, 6), "float32")
    assert "x" in axfold.names()
    for x in resident, "@x", axfold.resident("x"), pickle.loads(pickle.dumps(resident)):
        assert_array_equal(axfold.sum(x, axis=0), X.sum(axis=0))
    assert_array_equal(np.asarray(resident), X, strict=True)


def test_a_resident_is_described_under_the_name_that_was_given(resident):
    for name in "x", f"{os.geteuid()}/x":
        assert list(axfold.describe_all(f"@{name}")) == [name]


def test_the_command_shares_the_names(resident, folder):
    assert command_json("reduce", "max", "@x")[0]["results"]["max"]["values"] == [529]
    np.save(folder / "y.npy", -X)
    subprocess.run(["axfold", "put", "x", folder / "y.npy"], check=True)
    assert_array_equal(axfold.get("x"), -X)


def test_put_copies_and_remove_forgets(folder):
    np.save(folder / "x.npy", X)
    axfold.put("file", folder / "x.npy")
    shared = axfold.empty(X.shape, X.dtype)
    shared[:] = X
    axfold.put("shared", shared)
    shared[:] = 0
    for name in "file", "shared":
        found = axfold.get(name)
        axfold.remove(name)
        assert_array_equal(found, X)
        with pytest.raises(axfold.NotFoundError, match=name):
            axfold.get(name)


def test_a_state_takes_batches_and_survives_pickling():
    state = axfold.State(["mean", "argmax"], X.dtype, (None, 6), axis=0).add(X[:1])
    assert_array_equal(state.result()["mean"], X[0])
    later = axfold.State(["mean", "argmax"], X.dtype, (None, 6), axis=0).add(X[1:3])
    found = pickle.loads(pickle.dumps(state)).merge(later).add(X[3:]).result()
    assert_array_equal(found["mean"], X.mean(axis=0))
    assert_array_equal(found["argmax"], X.argmax(axis=0))


def test_a_state_takes_one_number_as_a_shape_or_a_row():
    assert axfold.State("sum", X.dtype, X.size).add(X).result() == X.sum()
    state = axfold.State("argmax", X.dtype, (None, 6)).add(X, origin=np.array(2))
    assert state.result() == 12 + X.argmax()


def test_the_command_reads_a_saved_state(folder):
    saved = axfold.State("sum", X.dtype, X.shape).add(X).to_bytes()
    (folder / "x.state").write_bytes(saved)
    assert command_json("merge", folder / "x.state")[0]["results"]["sum"]["values"] == [X.sum()]
    assert axfold.State.from_bytes(saved).result()["sum"] == X.sum()


def test_a_refused_merge_leaves_the_state_as_it_was():
    state = axfold.State("sum", X.dtype, (None, 6), axis=0).add(X)
    damaged = bytearray(state.to_bytes())
    damaged[-9] ^= 1
    other = axfold.State("max", X.dtype, (None, 6), axis=0).add(X)
    for bad in bytes(damaged), b"", other:
        with pytest.raises(axfold.Error):
            state.merge(bad)
    assert_array_equal(state.result(), X.sum(axis=0))


def test_describe(folder):
    x = np.array([[0, 1, np.nan], [4, 0, 7]], dtype=np.float16)
    found = axfold.describe(x)
    assert (found.shape, found.size, found.min, found.max) == ((2, 3), 6, 0, 7)
    assert (found.zeros, found.count_nan, found.count_inf) == (2, 1, 0)
    assert_allclose([found.mean, found.std], [2.4, np.nanstd(x.astype(float))], rtol=2e-6)
    np.savez(folder / "x.npz", a=x, b=X)
    every = axfold.describe_all(folder / "x.npz")
    assert {name: it.max for name, it in every.items()} == {"a": 7, "b": 529}


def test_diff():
    y = X.astype(np.float64)
    assert axfold.diff(X, X.copy()).verdict == "equal"
    assert axfold.diff(X, y[:2]).verdict == "shape"
    y[2, 3] += 0.5
    found = axfold.diff(X, y)
    assert (found.verdict, found.differs, found.count_mismatch) == ("different", True, 1)
    assert found.max_abs_diff == 0.5
    assert_allclose(found.rel_l2_error, 0.5 / np.linalg.norm(y), rtol=1e-12)
    assert axfold.diff(X, y, atol=0.5).verdict == "close"
    assert not axfold.diff(X, y, where=X == y).differs


def test_fields_have_the_names_and_values_of_the_commands_json(folder):
    path = folder / "x.npy"
    np.save(path, X.astype(np.float64))
    (described,), (compared,) = command_json("describe", path), command_json("diff", path, path)
    for op, result in described["results"].items():
        assert [getattr(axfold.describe(path), op)] == result["values"]
    fields = dataclasses.asdict(axfold.diff(path, path))
    assert fields.pop("transposed") is compared.get("transposed", False)
    assert fields == {key: compared[key] for key in fields}


def test_diff_of_files_pairs_their_tensors_by_name(folder):
    np.savez(folder / "a.npz", same=X, changed=X, old=X)
    np.savez(folder / "b.npz", new=X, changed=X + 1, same=X)
    found = axfold.diff_all(folder / "a.npz", folder / "b.npz")
    expected = {"same": "equal", "changed": "different", "old": "only_a", "new": "only_b"}
    assert {name: it.verdict for name, it in found.items()} == expected
