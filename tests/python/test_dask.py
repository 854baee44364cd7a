"""axfold.dask against one daemon's result for the whole, here and on a cluster on loopback."""

import itertools
import logging
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import dask
import dask.array as da
import ml_dtypes
import numpy as np
import pytest
from distributed import Client, Event, LocalCluster, wait
from support import PATIENCE, command_json, daemon_run

import axfold
import axfold.dask
from axfold.dask._tasks import Plan

OPS = ["sum", "mean", "std", "logsumexp", "min", "max", "argmin", "argmax", "count_nonzero"]
SHAPE = (9, 7, 5)
CHUNKS = ((0, 4, 1, 0, 4), (3, 0, 4), (4, 1, 0))  # uneven, and empty at each end and between
ALL_AXES = [None, -1, (2, 0), *(c for n in range(4) for c in itertools.combinations(range(3), n))]


def sample(shape=SHAPE, dtype="float64"):
    """Few values, so that extremes tie across chunks."""
    return np.random.default_rng(1).integers(0, 40, shape).astype(dtype)


def assert_same(got, expected):
    assert list(got) == list(expected)
    for op, value in expected.items():
        assert (got[op].dtype, got[op].shape) == (value.dtype, value.shape), op
        if value.dtype.kind == "f":
            np.testing.assert_allclose(got[op], value, 8 * np.finfo(value.dtype).eps, err_msg=op)
        else:
            np.testing.assert_array_equal(got[op], value, err_msg=op)


def check(chunked, whole, ops, axis=None, split_every=3, **options):
    lazy = axfold.dask.reduce(chunked, ops, axis, split_every=split_every, **options)
    (options,) = dask.compute(options)
    expected = axfold.reduce(whole, ops, axis, **options)
    assert_same(lazy.compute(), expected)
    for op, value in expected.items():
        assert lazy[op].dtype == value.dtype
        assert all(np.isnan(n) or n == m for n, m in zip(lazy[op].shape, value.shape, strict=True))


def shards_save(folder, shards):
    paths = [folder / f"{index}.npy" for index in range(len(shards))]
    for path, shard in zip(paths, shards, strict=True):
        np.save(path, shard)
    return paths


def filtered(x, axis, chunks):
    """Drops places on an axis, the whole first chunk's too, so that the sizes are unknown."""
    keep = np.arange(x.shape[axis]) % 4 > 1
    index = (slice(None),) * axis
    chunked = da.from_array(x, chunks)
    return chunked[(*index, da.from_array(keep, chunked.chunks[axis : axis + 1]))], x[
        (*index, keep)
    ]


@pytest.mark.parametrize("axis", ALL_AXES, ids=str)
def test_any_axes_of_uneven_and_empty_chunks(axis):
    check(da.from_array(sample(), CHUNKS), sample(), OPS, axis)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float16", ">f4", ml_dtypes.bfloat16])
def test_dtypes(dtype):
    x = sample(dtype=dtype)
    check(da.from_array(x, 4), x, ["sum", "var", "max", "argmax"], (0, 2))


def test_one_operation_is_an_array_like_numpys():
    x = sample() + 1e9
    chunked = da.from_array(x, 4)
    std = axfold.dask.reduce(chunked, "std", axis=0)
    assert std.chunks == chunked.chunks[1:]
    np.testing.assert_allclose(std[2:].compute(), sample().std(axis=0)[2:], rtol=1e-12)
    assert axfold.dask.reduce(chunked, "argmax").compute() == x.argmax()


def test_several_operations_read_each_chunk_once():
    reads = []
    chunked = da.from_array(sample(), 5).map_blocks(lambda c: reads.append(1) or c, meta=sample())
    lazy = axfold.dask.reduce(chunked, ["mean", "max"], 0)
    assert not reads
    expected = axfold.reduce(sample(), ["mean", "max"], 0)
    assert_same(dask.compute(lazy)[0], expected)
    assert len(reads) == chunked.npartitions
    kept = lazy.persist()
    assert_same(kept.compute(), expected)
    np.testing.assert_allclose(kept["max"] - kept["mean"], expected["max"] - expected["mean"])
    assert len(reads) == 2 * chunked.npartitions


def test_different_questions_share_no_results():
    x = sample()
    questions = [{}, {"ddof": 1}, {"keepdims": True}, {"axis": 1}, {"where": x > 3}]
    got = dask.compute(*(axfold.dask.reduce(da.from_array(x, 5), "var", **q) for q in questions))
    for value, question in zip(got, questions, strict=True):
        assert_same({"var": value}, {"var": np.var(x, **question)})


@pytest.mark.parametrize("axis", [None, 1, (0, 2)], ids=str)
def test_options(axis):
    x = sample()
    x[x == 7] = np.nan
    chunked = da.from_array(x, (4, 3, 5))
    check(chunked, x, ["var", "argmax", "count_nan"], axis, nan_policy="omit", ddof=1)
    check(chunked, x, ["argmin", "first_beyond"], axis, limit=37, keepdims=True)
    check(chunked, x, ["histogram", "count"], axis, bins=6, range=(2, 30), keepdims=True)


@pytest.mark.parametrize("chunks", [CHUNKS, (-1, 3, 2)], ids=["merged", "whole"])
def test_masks_and_second_inputs_are_cut_to_fit(chunks):
    x = sample()
    chunked = da.from_array(x, chunks)
    check(chunked, x, ["sum", "argmax"], 0, where=da.from_array(x % 3 > 0, 5))
    check(chunked, x, ["sum", "argmax"], 0, where=x[0, :, :1] > 9)
    check(chunked, x, ["dot", "first_mismatch"], 0, other=x[0].astype("int16"), atol=20)


def test_quantiles():
    x = sample((40, 3), "float32") / 7
    ops = ["p1", "median", "p99.5"]
    narrow = x.astype("float16")
    check(da.from_array(narrow, 9), narrow, ops, 0)
    check(da.from_array(x, (-1, 1)), x, ops, 0)
    got = axfold.dask.reduce(da.from_array(x, 9), "median", 0, approximate=True).compute()
    np.testing.assert_allclose(got, np.median(x, axis=0), rtol=2**-7)


@pytest.mark.parametrize("axis", [None, 0, (1, 2)])
def test_exact_quantiles_rechunk(axis):
    x = sample() / 7
    where = da.from_array(x[0] > 1, 2)
    check(da.from_array(x, CHUNKS), x, ["median", "p99", "argmax"], axis, where=where)
    empty = np.empty((4, 0, 2))
    check(da.from_array(empty, 2), empty, ["median"], axis)


def test_a_rechunk_keeps_chunks_small():
    lazy = axfold.dask.reduce(da.ones((100_000, 10_000), chunks=(1000, -1)), "median", 0)
    assert max(lazy.chunks[0]) * 100_000 * 8 <= 256 << 20


def test_long_columns_of_bytes_merge_as_states():
    x = sample((3000, 2), "uint8")
    chunked = da.from_array(x, 1000)
    check(chunked, x, ["median"], 0)
    assert not any("rechunk" in name for name in axfold.dask.reduce(chunked, "p5", 0).dask.layers)


def test_exact_quantiles_that_no_rechunk_serves(folder):
    chunked = da.ones(9, chunks=3)
    refused = {
        "8 GiB": da.ones(1 << 31, chunks=1 << 26),
        "compute_chunk_sizes": chunked[chunked > 0],
        "Concat": shards_save(folder, [np.ones(2)] * 2),
    }
    for remedy, x in refused.items():
        with pytest.raises(axfold.InvalidError, match=f"{remedy}.* approximate=True"):
            axfold.dask.reduce(x, "median")


def test_no_elements_and_no_axes():
    x = np.empty((0, 4))
    chunked = da.from_array(x, ((0, 0), (2, 2)))
    check(chunked, x, ["sum", "mean", "count"], 0)
    check(chunked, x, ["max"], 1)
    with pytest.raises(axfold.InvalidError, match="no elements|empty"):
        axfold.dask.reduce(chunked, "max").compute()
    check(da.from_array(x[:, 0], ((0, 0),)), x[:, 0], ["sum"], where=da.ones(0, dtype=bool))
    check(da.from_array(np.array(3.0)), np.array(3.0), OPS)


@pytest.mark.parametrize("unknown", range(3))
def test_unknown_sizes_that_do_not_matter(unknown):
    chunked, x = filtered(sample((9, 7, 8)), unknown, (2, 2, 4))
    for axis in (None, 1, (0, 2)):
        check(chunked, x, ["std", "min"], axis, keepdims=True)
    check(chunked, x, ["argmax"], unknown)
    check(chunked, x, ["sum"], where=chunked > 9)


def test_unknown_sizes_that_matter():
    chunked, x = filtered(sample(), 0, 2)
    with pytest.raises(axfold.InvalidError, match="argmax needs .* axis 0; call compute_chunk"):
        axfold.dask.reduce(chunked, "argmax")
    with pytest.raises(axfold.InvalidError, match=r"unknown on the reduced axes \(0, 1\)"):
        axfold.dask.reduce(chunked[:, da.ones(7, dtype=bool, chunks=2)], "sum")
    check(chunked.compute_chunk_sizes(), x, ["argmax"])


@pytest.mark.parametrize("axis", [0, 1], ids=["merged", "whole"])
def test_chunks_must_be_as_their_array_says(axis):
    chunked = da.from_array(sample((6, 4)), (2, 4))
    for change in lambda chunk: chunk[:1], np.float32:
        lazy = axfold.dask.reduce(chunked.map_blocks(change, dtype="float64"), "argmax", axis)
        with pytest.raises(axfold.InvalidError, match=r"its array says float64 \(2, 4\)"):
            lazy.compute()
    two, one = (chunked[da.from_array(np.arange(6) % n == 0, 2)] for n in (1, 2))
    with pytest.raises(axfold.InvalidError, match="other is not cut as x is"):
        axfold.dask.reduce(two, "dot", axis, other=one).compute()


@pytest.mark.parametrize("axis", [None, 0, 1])
def test_a_file_that_changes_shape_is_named(folder, axis):
    paths = shards_save(folder, [sample(), sample()])
    lazy = axfold.dask.reduce(paths, "argmax", axis)
    np.save(paths[0], sample()[:3])
    with pytest.raises(axfold.InputError, match=r"0\.npy has changed"):
        lazy.compute()


def test_options_are_read_once_and_at_the_call():
    reads = []
    top = dask.delayed(lambda: reads.append(1) or 40)()
    chunked, edges = da.from_array(sample(), 5), [0, 40]
    lazy = [axfold.dask.reduce(chunked, "histogram", range=one) for one in ((0, top), edges)]
    edges[1] = 400
    for counts in dask.compute(*lazy):
        np.testing.assert_array_equal(counts, np.histogram(sample(), range=(0, 40))[0])
    assert len(reads) == 1


def test_indices_pass_32_bits():
    shape = (3, 1 << 31)
    place = (slice(2, 3), slice(shape[1] - 4, shape[1]))
    plan = Plan(("argmax",), "uint8", shape, (0, 1), {}, {})
    part = plan.chunk_save(place, np.array([[0, 0, 9, 0]], "uint8"))
    assert plan.parts_finish(plan.parts_merge(part))["argmax"] == 3 * shape[1] - 2


def test_the_graph_is_a_tree_and_needs_no_daemon(folder, monkeypatch):
    monkeypatch.setenv("AXFOLD_SOCKET", str(folder / "absent"))
    axfold.disconnect()
    lazy = axfold.dask.reduce(da.ones(4096, chunks=1), "sum")
    graph = dict(dask.optimize(lazy)[0].dask)
    assert len(graph) <= 4096 + 256 + 16 + 3  # making a chunk and reducing it are one task
    assert max(len(dask.core.get_dependencies(graph, key)) for key in graph) == 16
    assert axfold.dask.reduce(shards_save(folder, [sample()] * 2), "max", 1).shape == (18, 5)


@pytest.mark.parametrize("axis", [None, 0, 1, (0, 2), (1, 2)], ids=str)
def test_files_join_along_axis_0(folder, axis):
    x = sample()
    shards = [x[:2], x[:0], np.asfortranarray(x[2:7]), x[7:].astype(">f8")]
    check(shards_save(folder, shards), x, OPS, axis)


def test_files_of_any_shapes_join_flat(folder):
    shards = [sample((3, 4)), np.array(50.0), sample((2, 2, 2)) - 1]
    paths = shards_save(folder, shards)
    check(paths, np.concatenate(shards, axis=None), OPS)
    np.savetxt(folder / "table.csv", shards[0], delimiter=",")
    check([*paths, folder / "table.csv"], np.concatenate([*shards, shards[0]], axis=None), OPS)
    with pytest.raises(axfold.InvalidError, match=r"1\.npy has the shape \(\)"):
        axfold.dask.reduce(paths, "sum", 0)


def test_tables_and_named_tensors(folder):
    x = sample((12, 3))
    for index, shard in enumerate(np.split(x, [1, 5, 7, 9])):
        np.savetxt(folder / f"{index}.csv", shard, delimiter=",")
        np.savez(folder / f"{index}.npz", x=shard, y=-shard)
    archives = sorted(folder.glob("*.npz"))
    for axis in (None, 0, 1):
        check(sorted(folder.glob("*.csv")), x, OPS, axis)
    check([axfold.File(path, "y") for path in archives], -x, ["mean", "argmin"], 0)
    with pytest.raises(axfold.InvalidError, match=r"0\.npz has 2 tensors"):
        axfold.dask.reduce(archives, "sum")


def test_tables_must_agree_in_their_columns(folder):
    paths = [folder / "0.csv", folder / "1.csv"]
    paths[0].write_text("a,b\n1,20\n")
    paths[1].write_text("b,a\n40,3\n")
    with pytest.raises(axfold.InvalidError, match=r"1\.csv: its columns"):
        axfold.dask.reduce(paths, "sum", 0)
    with pytest.raises(axfold.InvalidError, match=r"1\.csv: its columns"):
        axfold.dask.reduce(paths, "sum", where=np.array([True, False]))
    picked = [axfold.File(path, columns="a,b") for path in paths]
    assert axfold.dask.reduce(picked, "sum", 0).compute().tolist() == [4, 60]


def test_bad_files_are_named(folder):
    paths = shards_save(folder, [sample(), sample(), sample(dtype="int8")])
    with pytest.raises(axfold.DTypeError, match=r"2\.npy is int8"):
        axfold.dask.reduce(paths, "sum")
    lazy = axfold.dask.reduce(paths[:2], "sum")
    paths[1].unlink()
    with pytest.raises(FileNotFoundError, match=r"1\.npy"):
        lazy.compute()


@pytest.mark.parametrize(
    ("ops", "options", "message"),
    [
        ("histogram", {}, "needs range"),
        ("average", {}, "average"),
        ([], {}, "1 to 64 operations"),
        (["sum", "sum"], {}, "operation is repeated"),
        ("sum", {"axis": 3}, "axis 3 is out of range"),
        ("sum", {"axis": (0, -3)}, "repeated"),
        ("sum", {"split_every": 1}, "split_every"),
        ("sum", {"where": np.ones(4, bool)}, "does not broadcast"),
        ("sum", {"where": np.ones(1, complex)}, "no dtype complex128"),
        ("dot", {}, "dot needs a second input"),
        ("sum", {"other": np.ones(1)}, "sum takes no second input"),
        (["sum", "dot"], {"other": np.ones(1)}, "cannot be mixed"),
        ("histogram", {"range": (0, 1), "bins": 0}, "1 to 16777216 bins"),
    ],
)
def test_refusals_come_before_any_work(ops, options, message):
    with pytest.raises(axfold.InvalidError, match=message):
        axfold.dask.reduce(da.ones(SHAPE, chunks=4), ops, **options)


def test_wrong_kinds_of_argument():
    for x in ("one.npy", sample(), 3):
        with pytest.raises(TypeError, match="a Dask array or a list of files"):
            axfold.dask.reduce(x, "sum")
    with pytest.raises(axfold.InvalidError, match="list of files is empty"):
        axfold.dask.reduce([], "sum")
    for mask in "mask.npy", axfold.File("mask.npy"):
        with pytest.raises(TypeError, match="where must be a Dask or NumPy array"):
            axfold.dask.reduce(da.ones(3), "sum", where=mask)
    with pytest.raises(TypeError, match="split_every must be an integer"):
        axfold.dask.reduce(da.ones(3), "sum", split_every=None)
    with pytest.raises(TypeError, match="'axes'"):
        axfold.dask.reduce(da.ones(3), "sum", axes=0)


class TestCluster:
    """Three worker processes, each with its own daemon, as if on three machines."""

    @pytest.fixture(scope="class")
    @classmethod
    def machines(cls):
        """Gives the client, and each worker's socket by its address."""
        with ExitStack() as stack:
            root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="axfold-")))
            # Workers that are forked from one server import Dask only once.
            method = {"distributed.worker.multiprocessing-method": "forkserver"}
            stack.enter_context(dask.config.set(method))
            cluster = LocalCluster(
                host="127.0.0.1",
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
                n_workers=3,
                threads_per_worker=1,
                memory_limit=0,
                local_directory=str(root),
                silence_logs=logging.CRITICAL,
            )
            client = stack.enter_context(Client(stack.enter_context(cluster)))
            sockets = {}
            for index, worker in enumerate(client.nthreads()):
                (root / str(index)).mkdir()
                stack.enter_context(daemon_run(root / str(index)))
                socket = sockets[worker] = str(root / str(index) / "socket")
                client.run(lambda s: os.environ.update(AXFOLD_SOCKET=s), socket, workers=[worker])
            yield client, sockets

    def test_workers_reduce_chunks_in_place_and_files_in_their_own_daemons(self, machines, folder):
        client, sockets = machines
        x = sample((90, 64, 8))
        blocks = [
            client.submit(np.copy, block, workers=[worker])
            for block, worker in zip(np.split(x, 9), itertools.cycle(sockets))
        ]
        wait(blocks, timeout=PATIENCE)
        chunked = da.concatenate([da.from_delayed(b, (10, 64, 8), x.dtype) for b in blocks])

        def requests():
            return [command_json("status", "--socket", s)[0]["requests"] for s in sockets.values()]

        before = requests()
        for axis in (None, 0, (1, 2)):
            check(chunked, x, OPS, axis)
        idle = requests()
        assert all(after - count < 3 for count, after in zip(before, idle, strict=True))
        paths = shards_save(folder, np.split(x, 9))
        for worker in sockets:
            files = axfold.dask.reduce(paths, "max")
            assert client.compute(files, workers=[worker]).result() == x.max()
        assert all(after - count > 9 for count, after in zip(idle, requests(), strict=True))

    def test_files_and_their_errors(self, machines, folder):
        x = sample()
        paths = shards_save(folder, np.split(x, 9))
        check(paths, x, OPS, 0)
        lazy = axfold.dask.reduce(paths, "sum")
        os.truncate(paths[4], 200)
        with pytest.raises(axfold.InputError, match=r"4\.npy"):
            lazy.compute()

    def test_a_worker_is_killed_midway(self, machines, folder):
        client, _ = machines
        x = sample((240, 16))
        reached, killed = Event(), Event()

        def read(chunk, block_id):
            with open(folder / "reads", "a") as reads:
                print(os.getpid(), block_id[0], file=reads)
            # The victim is the first worker to begin a fourth chunk, and so it holds states.
            mine = (folder / "reads").read_text().splitlines()
            if sum(line.startswith(f"{os.getpid()} ") for line in mine) >= 4:
                with open(folder / "victims", "a") as victims:
                    print(os.getpid(), file=victims)
                reached.set()
                killed.wait(PATIENCE)
            return chunk

        chunked = da.from_array(x, (10, 16)).map_blocks(read, meta=x)
        future = client.compute(axfold.dask.reduce(chunked, OPS, 0, split_every=8))
        assert reached.wait(PATIENCE)
        victim = int((folder / "victims").read_text().split()[0])
        assert victim in client.run(os.getpid).values()
        assert not future.done()
        os.kill(victim, signal.SIGKILL)
        killed.set()
        assert_same(future.result(PATIENCE), axfold.reduce(x, OPS, 0))
        assert len((folder / "reads").read_text().splitlines()) > 24


@pytest.mark.parametrize("chunks", [1, 2, 3])
def test_masked_chunks_are_honoured(chunks):
    x = da.from_array(np.array([1.0, 3, -999]), chunks)
    masked = da.ma.masked_less(x, 0)
    assert axfold.dask.reduce(masked, "mean").compute() == 2
    assert axfold.dask.reduce(x, "dot", other=masked).compute() == 10
    assert axfold.dask.reduce(x, "mean", where=np.ma.array([True] * 3, mask=x < 0)).compute() == 2
    hidden = x.map_blocks(np.ma.masked_less, 0, meta=np.empty(0))
    assert axfold.dask.reduce(hidden, "mean").compute() == 2


def test_query_planning_is_refused_by_name():
    code = "import axfold.dask, dask.array; axfold.dask.reduce(dask.array.ones(2), 'sum')"
    environment = os.environ | {"DASK_ARRAY__QUERY_PLANNING": "True"}
    run = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
    assert b"UnsupportedError: axfold.dask does not support Dask's array.query" in run.stderr
