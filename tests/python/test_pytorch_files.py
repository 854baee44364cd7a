"""What torch.save writes, made without PyTorch. test_torch.py has files that it wrote itself."""

import argparse
import collections
import functools
import json
import os
import pickle
import zipfile

import ml_dtypes
import numpy as np
import pytest
from model_files import (
    Call,
    Storage,
    archive_write,
    legacy_write,
    safetensors_write,
    tensor,
    torch_name,
    torch_write,
    values_of,
    view,
)
from numpy.testing import assert_array_equal
from support import command_json, command_run

import axfold

X = np.arange(24, dtype=np.float32).reshape(4, 6)
WRITERS = {
    "zip": torch_write,
    "protocol 1": functools.partial(torch_write, protocol=1),
    "protocol 5": functools.partial(torch_write, protocol=5),
    "deflated": functools.partial(torch_write, compression=zipfile.ZIP_DEFLATED),
    "big-endian": functools.partial(torch_write, order="big"),
    "legacy": legacy_write,
    "legacy 4": functools.partial(legacy_write, protocol=4),
}


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_views_of_shared_storages_in_nested_containers(folder, write):
    base = Storage(X)
    model = collections.OrderedDict(
        turned=view(base, 0, (6, 4), (1, 6)),
        stepped=view(base, 7, (2, 3), (12, 2)),
        expanded=view(base, 5, (3, 2), (0, 1)),
        empty=view(base, 99, (0, 6), (6, 1)),
    )
    optimizer = {
        "state": {0: {"step": tensor(np.int64(7))}, -70000: [None, tensor(X[0].astype("f2"))]}
    }
    path = write(
        folder / "renamed", {"model": model, "optimizer": optimizer, "loss": 0.5, "best": True}
    )
    expected = {
        "model.turned": X.T,
        "model.stepped": X[1::2, 1::2],
        "model.expanded": np.broadcast_to([5, 6], (3, 2)),
        "model.empty": X[:0],
        "optimizer.state.0.step": np.array(7),
        "optimizer.state.-70000.1": X[0],
    }
    assert [(name, one.shape) for name, one in axfold.contents(path).items()] == [
        (name, array.shape) for name, array in expected.items()
    ]
    for name, array in expected.items():
        assert_array_equal(values_of(path, name), array)
    piped, _ = command_run("reduce", "sum", "-", "--match", "*.stepped", input=path.read_bytes())
    assert piped.split()[-1] == "90"
    assert axfold.sum(axfold.File(path, "model.stepped", missing=7)) == 83


def test_a_lone_tensor_takes_the_name_of_its_file(folder):
    assert list(axfold.contents(torch_write(folder / "latents.pt", tensor(X)))) == ["latents"]
    command_run("diff", folder / "latents.pt", torch_write(folder / "other.pt", tensor(X)))


def test_dtypes_that_stand_apart_from_their_storages_and_negated_views(folder):
    codes = np.arange(256, dtype=np.uint8).reshape(16, 16)
    names = "float8_e4m3fn float8_e5m2 float8_e4m3fnuz float8_e5m2fnuz float8_e8m0fnu".split()
    arrays = {name: codes.view(getattr(ml_dtypes, name)) for name in names}
    content = {name: view(Storage(one), 1, (15, 16), (1, 16)) for name, one in arrays.items()}
    content["negated"] = view(Storage(X), 6, (6, 3), (1, 6), {"neg": True})
    path = torch_write(folder / "a.pt", content)
    for name, array in arrays.items():
        assert_array_equal(values_of(path, name), array.astype("f4").T[1:])
    assert_array_equal(values_of(path, "negated"), -X[1:].T)


def test_nothing_in_a_pickle_is_run(folder):
    trace = folder / "trace"
    content = {"w": tensor(X), "trap": Call(os.mkdir, (str(trace),))}
    for write in (torch_write, legacy_write):
        assert axfold.sum(write(folder / "a.pt", content)) == 276
    assert not trace.exists()


def test_objects_are_looked_into_and_a_module_has_the_names_of_its_state_dict(folder):
    weight = Call(torch_name("torch._utils._rebuild_parameter"), (tensor(X), True, {}))
    layer = argparse.Namespace(
        _parameters={"weight": weight, "bias": None}, _buffers={"mean": tensor(X)}
    )
    model = argparse.Namespace(_modules={"0": layer}, training=True)
    layer.owner = model
    old = Call(collections.OrderedDict, ([["key", tensor(X)]],))
    path = torch_write(folder / "a.pt", {"model": model, "old": old, "seed": np.arange(3)})
    with pytest.warns(axfold.OmissionWarning, match="NumPy's arrays and no tensors: seed"):
        assert list(axfold.contents(path)) == ["model.0.weight", "model.0.mean", "old.key"]


def test_a_shared_module_has_each_of_its_names(folder):
    block = argparse.Namespace(_parameters={"w": tensor(X)}, _flat_weights=[tensor(X)])
    first = argparse.Namespace(peers=[block], again=[block], _modules={})
    model = argparse.Namespace(_modules={"first": first, "enc": block, "dec": block})
    path = torch_write(folder / "a.pt", {"model": model, "state": {Key(tensor(X)): 1}})
    names = ["model.first.peers.0.w", "model.enc.w", "model.dec.w", "state.0.key.held"]
    assert list(axfold.contents(path)) == names


class Key:
    def __init__(self, held):
        self.held = held


def test_an_archive_without_its_pickle_is_called_what_it_is(folder):
    path = archive_write(folder / "a.pt", {"version": b"3", ".data/serialization_id": b"1"})
    with pytest.raises(axfold.InputError, match="a torch.save that failed"):
        axfold.check(path)


def test_a_compressed_storage_is_not_inflated_without_end(folder):
    base = Storage(X)
    path = WRITERS["deflated"](folder / "a.pt", [view(base, i % 3, (2,), (1,)) for i in range(65)])
    _, errors = command_run("check", path, status=2)
    assert "64: it is compressed" in errors and "63: " not in errors


@pytest.mark.parametrize(
    ("broken", "cause"),
    [
        (view(Storage(X), 1, (4, 6), (6, 1)), "does not fit the 96 bytes"),
        (view(Storage(X), 0, (2,), (-1,)), "does not fit"),
        (view(Storage(X), 0, (3, 3), (2**62, 2**62)), "does not fit"),
        (view(Storage(X), 0, (2**20, 2**20), (0, 0)), "repeats its elements past the limit"),
        (view(Storage(X), 0, (1,) * 17, (1,) * 17), "more than 16 axes"),
        (tensor(X.astype(np.complex64)), "type complex64"),
        (Call(torch_name("torch._utils._rebuild_sparse_tensor"), (0, (tensor(X),))), "sparse"),
        (Call(torch_name("torch._utils._rebuild_meta_tensor_no_storage")), "meta device"),
    ],
)
def test_a_tensor_that_cannot_be_read_is_named_and_the_rest_are_read(folder, broken, cause):
    path = torch_write(folder / "a.pt", {"broken": broken, "sound": tensor(X)})
    output, errors = command_run("reduce", "sum", path, status=2)
    assert output.split() == ["sound", "276"]
    assert "broken: " in errors and cause in errors


@pytest.mark.parametrize("write", [torch_write, legacy_write])
def test_a_file_that_is_cut_short_never_passes(folder, write):
    whole = write(folder / "a.pt", {"a": tensor(X), "b": tensor(X)}).read_bytes()
    for size in range(16, len(whole), 7):
        (folder / "a.pt").write_bytes(whole[:size])
        with pytest.raises(axfold.InputError, match="truncated"):
            axfold.check(folder / "a.pt")


def test_archives_end_to_end_are_not_taken_for_one(folder):
    parts = [torch_write(folder / "a.pt", tensor(X + i)).read_bytes() for i in range(2)]
    (folder / "__0_0.distcp").write_bytes(b"".join(parts))
    with pytest.raises(axfold.InputError, match="several zip archives"):
        axfold.sum(folder / "__0_0.distcp")


def test_small_pickles_that_stand_for_very_much(folder):
    barren, full, deep = [None], [tensor(X)], []
    for _ in range(100):
        barren, full = [barren, barren], [full, full]
    deep.append(deep)
    assert axfold.sum(torch_write(folder / "a.pt", [barren, deep, tensor(X)])) == 276
    with pytest.raises(axfold.InputError, match="past the limit|more tensors than the limit"):
        axfold.contents(torch_write(folder / "a.pt", full))
    for data, cause in [
        (b"]" + b"\x85" * 1000 + b".", "nested past the limit"),
        (b"Nr\xff\xff\xff\x7f.", "memo is too large"),
    ]:
        with pytest.raises(axfold.InputError, match=cause):
            axfold.contents(archive_write(folder / "a.pt", {"data.pkl": data}))


def test_a_tied_pair_counts_under_whichever_name_is_compared(folder):
    for side, shared in (("a", tensor(X)), ("b", tensor(X + 1))):
        torch_write(folder / f"{side}.pt", {"enc.e": shared, "dec.e": shared, "dec.o": tensor(X)})
    for glob in ("*", "dec.*"):
        output, _ = command_run("diff", folder / "a.pt", folder / "b.pt", "--match", glob, status=1)
        total = next(line for line in output.splitlines() if line.startswith("total")).split()
        assert (total[1], total[-2]) == ("48", "24")


def test_the_same_codes_under_other_scales_are_not_tied(folder):
    codes = tensor(X.astype(ml_dtypes.float8_e4m3fn))
    content = {"a": codes, "a_scale": tensor(X[0, 2]), "b": codes, "b_scale": tensor(X[0, 3])}
    found = axfold.contents(torch_write(folder / "a.pt", content), dequantize=True)
    assert [one.tied_to for one in found.values()] == [None, None]


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_totals_count_tied_weights_once(folder, write):
    shared = tensor(X)
    path = write(folder / "a.pt", {"embed": shared, "other": tensor(X[0]), "head": shared})
    assert [one.tied_to for one in axfold.contents(path).values()] == [None, None, "embed"]
    output, errors = command_run("describe", path)
    assert output.splitlines()[-1].split()[:2] == ["total", "30"] and "tied" in errors
    assert command_run("ls", path)[0].splitlines()[-1].split() == "total 3 tensors 30 120 B".split()


def test_a_trainers_folder_stands_for_its_sharded_model(folder):
    shards = {name: f"pytorch_model-0000{i + 1}-of-00002.bin" for i, name in enumerate("ab")}
    torch_write(folder / shards["a"], {"a": tensor(X)})
    legacy_write(folder / shards["b"], {"b": tensor(X[0])})
    (folder / "pytorch_model.bin.index.json").write_text(json.dumps({"weight_map": shards}))
    torch_write(folder / "optimizer.pt", {"state": {0: {"exp_avg": tensor(X * np.nan)}}})
    torch_write(folder / "scheduler.pt", {"last_epoch": 3})
    with pytest.warns(axfold.OmissionWarning, match="optimizer.pt, scheduler.pt"):
        assert axfold.sum(axfold.Concat(folder)) == 291
    assert list(axfold.check(folder)) == ["state.0.exp_avg"]
    (folder / shards["b"]).unlink()
    with pytest.raises(axfold.InputError, match="No such file"):
        axfold.check(folder)


def test_safetensors_come_before_a_copy_in_another_format(folder):
    for side in "ab":
        safetensors_write(folder / side / "model.safetensors", {"w": X})
    torch_write(folder / "a" / "pytorch_model.bin", {"w": tensor(X + 1)})
    index = {"weight_map": {"w": "pytorch_model-00001-of-00001.bin"}}
    (folder / "b" / "pytorch_model.bin.index.json").write_text(json.dumps(index))
    assert command_run("reduce", "sum", folder / "a")[0] == "276\n"
    assert "pytorch_model.bin" in command_run("diff", folder / "a", folder / "b")[1]
    assert len(command_json("describe", folder / "a")) == 2
    assert "stale" in command_run("check", folder / "b")[1]


def test_a_plain_pickle_is_called_what_it_is(folder):
    (folder / "a.pt").write_bytes(pickle.dumps({"w": [1.0] * 9}))
    with pytest.raises(axfold.InputError, match="a Python pickle"):
        axfold.sum(folder / "a.pt")
