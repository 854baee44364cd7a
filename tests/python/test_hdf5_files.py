"""HDF5 files as h5py writes them."""

import os
import signal
import threading

import h5py
import hdf5plugin
import numpy as np
import pytest
from arrays import DTYPES, SEEDS, array_draw, bytes_damage, chunk_draw, file_check, refusal_check
from support import command_json, command_run

import axfold

FILTERS = {
    "none": {},
    "gzip": {"compression": "gzip"},
    "shuffle, gzip, Fletcher": {"compression": "gzip", "shuffle": True, "fletcher32": True},
    "LZF": {"compression": "lzf"},
    "LZ4": hdf5plugin.LZ4(),
    "LZ4 in blocks": hdf5plugin.LZ4(nbytes=64),
    "zstd": hdf5plugin.Zstd(),
    "Blosc": hdf5plugin.Blosc(),
    "Blosc with bitshuffle": hdf5plugin.Blosc("zstd", shuffle=hdf5plugin.Blosc.BITSHUFFLE),
    "bitshuffle": hdf5plugin.Bitshuffle(cname="none"),
    "bitshuffle and LZ4": hdf5plugin.Bitshuffle(),
    "bitshuffle in blocks": hdf5plugin.Bitshuffle(nelems=16),
    "bitshuffle and zstd": hdf5plugin.Bitshuffle(cname="zstd"),
}
FRAMES = np.arange(6 * 40 * 50, dtype="u2").reshape(6, 40, 50)


def save(path, data=FRAMES, name="x", **options):
    with h5py.File(path, "a") as file:
        file.create_dataset(name, data=data, **options)
    return path


@pytest.mark.parametrize("filters", FILTERS.values(), ids=FILTERS)
def test_chunks_decode(folder, filters):
    for seed in SEEDS:
        random = np.random.default_rng(seed)
        x = array_draw(random, random.choice(["<", ">"]) + random.choice(DTYPES))
        path = save(folder / f"{seed}.h5", x, chunks=chunk_draw(random, x.shape), **filters)
        file_check(path, x, random)
    x = array_draw(random, "u2", (3, 9001))  # many blocks, and a ragged one
    file_check(save(folder / "long.h5", x, chunks=x.shape, **filters), x)


@pytest.mark.parametrize("dtype", [*DTYPES, ">i4", ">f8", "?"])
@pytest.mark.parametrize("user_block", [0, 512, 16384])
def test_a_user_block_moves_nothing(folder, dtype, user_block):
    random = np.random.default_rng(user_block)
    x = array_draw(random, dtype)
    with h5py.File(folder / "x.dat", "w", userblock_size=user_block) as file:
        file["flat"] = x
        file.create_dataset("chunked", data=x, compression="gzip")
    for name in ("flat", "chunked"):
        file_check(axfold.File(folder / "x.dat", name), x, random)


def test_what_only_the_library_unpacks(folder):
    file_check(save(folder / "x.h5", scaleoffset=0), FRAMES)


def test_scalars_and_empty_datasets(folder):
    file_check(save(folder / "a.h5", np.float32(3)), np.array(3, "f4"))
    assert axfold.sum(save(folder / "b.h5", np.ones((0, 4)), maxshape=(None, 4)), 0).shape == (4,)


def test_a_fill_value_is_data_and_absent_chunks_are_counted(folder):
    with h5py.File(folder / "x.h5", "w") as file:
        file.create_dataset("x", (10, 10), "i2", chunks=(5, 5), fillvalue=7)[:5, :5] = 1
        file.create_dataset("unwritten", (3,), "f4", fillvalue=2)
    output, errors = command_run("reduce", "sum", folder / "x.h5", "--match", "x")
    assert int(output) == 25 + 75 * 7
    assert "absent, and were read as its fill value: 3" in errors
    assert command_run("reduce", "sum", folder / "x.h5", "--match", "unwritten")[0] == "6\n"


def test_text_and_records_are_passed_over_with_a_word(folder):
    path = save(folder / "x.nxs", name="entry/data/data")
    save(path, "a title", "entry/title")
    save(path, np.zeros(3, "i4,f4"), "entry/log")
    output, errors = command_run("reduce", "max", path)
    assert int(output) == FRAMES.max()
    assert "entry/log, entry/title" in errors
    with h5py.File(path) as file, pytest.warns(axfold.OmissionWarning, match="no tensor"):
        assert list(axfold.describe_all(file)) == ["entry.data.data"]


@pytest.mark.parametrize(
    "filters",
    [FILTERS[name] for name in ("gzip", "zstd", "bitshuffle and LZ4")] + [{"fletcher32": True}],
)
def test_a_damaged_chunk_is_named_and_only_needed_chunks_are_read(folder, filters):
    path = save(folder / "x.h5", chunks=(1, 40, 50), **filters)
    with h5py.File(path) as file:
        place = file["x"].id.get_chunk_info(4).byte_offset
    bytes_damage(path, place, 24)
    refusal_check(path, r"chunk at \[4,0,0\].*damaged")
    assert int(command_run("reduce", "sum", path, "--slice", ":4")[0]) == FRAMES[:4].sum()
    command_run("reduce", "mean", path, "--axis", "0", "-o", folder / "mean.npy", status=2)
    assert not (folder / "mean.npy").exists()


def test_a_truncated_file_is_refused(folder):
    path = save(folder / "x.h5")
    os.truncate(path, path.stat().st_size - 100)
    refusal_check(path, "truncated")


def test_an_unknown_filter_is_named_and_no_plugin_loads(folder):
    path = save(folder / "x.h5", **hdf5plugin.BZip2())
    plugins = {**os.environ, "HDF5_PLUGIN_PATH": hdf5plugin.PLUGIN_PATH, "LD_DEBUG": "files"}
    _, errors = command_run("reduce", "sum", path, status=2, env=plugins)
    assert "filter 307 (bzip2" in errors
    assert hdf5plugin.PLUGIN_PATH not in errors


def test_each_dataset_counts_once_and_answers_to_all_its_names(folder):
    save(folder / "data_1.h5", compression="gzip")
    with h5py.File(folder / "master.h5", "w") as file:
        file["a/first"] = [1, 2]
        file["b/hard"] = file["a/first"]
        file["b/soft"] = h5py.SoftLink("/a/first")
        file["b/circle"] = file["b"]
        file["far"] = h5py.ExternalLink("data_1.h5", "x")
    master = folder / "master.h5"
    assert list(axfold.contents(master)) == ["a/first", "far"]
    assert [axfold.sum(axfold.File(master, name)) for name in ("b/hard", "/b/soft")] == [3, 3]
    assert axfold.sum(axfold.Concat(master, match="?/*")) == 3
    file_check(axfold.File(master, "far"), FRAMES)


def test_a_link_to_a_missing_file_is_an_error_when_it_is_matched(folder):
    os.mkfifo(folder / "pipe")
    with h5py.File(save(folder / "x.h5", name="data_1"), "a") as file:
        file["data_2"] = h5py.ExternalLink("absent.h5", "x")
        file["data_3"] = h5py.ExternalLink("pipe", "x")
    assert "lead nowhere: data_2, data_3" in command_run("describe", folder / "x.h5")[1]
    arguments = "reduce", "sum", folder / "x.h5", "--match", "data_*", "--concat"
    assert "data_2" in command_run(*arguments, status=2)[1]


def virtual_save(folder, places):
    """FRAMES in two files, at these places of a virtual dataset."""
    layout = h5py.VirtualLayout((8, 40, 50), "u2")
    for number, (part, place) in enumerate(zip((FRAMES[:3], FRAMES[3:]), places, strict=True)):
        save(folder / f"{number}.h5", part, **FILTERS["gzip" if number else "none"])
        layout[place] = h5py.VirtualSource(f"{number}.h5", "x", part.shape)
    with h5py.File(folder / "all.h5", "w") as file:
        file.create_virtual_dataset("x", layout, fillvalue=9)
    return folder / "all.h5"


@pytest.mark.parametrize("places", [np.s_[:3, 3:6], np.s_[0:6:2, 1:6:2], np.s_[5:, :3]])
def test_a_virtual_dataset_reads_as_h5py_reads_it(folder, places):
    path = virtual_save(folder, places)
    with h5py.File(path) as file:
        expected = file["x"][:]
    assert expected.sum() == FRAMES.sum() + 9 * 2 * 40 * 50
    for seed in SEEDS:
        file_check(path, expected, np.random.default_rng(seed))


def test_a_missing_source_is_named(folder):
    path = virtual_save(folder, np.s_[:3, 3:6])
    (folder / "1.h5").unlink()
    refusal_check(path, "source x in 1.h5: that file is missing")


def test_axes_are_named_by_labels_scales_and_nexus(folder):
    with h5py.File(folder / "x.h5", "w") as file:
        file["labelled"] = file["scaled"] = file["nx/data"] = FRAMES
        file["labelled"].dims[0].label = "time"
        file["t/time"] = np.arange(6)
        file["t/time"].make_scale()
        file["scaled"].dims[0].attach_scale(file["t/time"])
        file["nx"].attrs.update(signal="data", axes=["time", ".", "."])
    for name in ("labelled", "scaled", "nx/data"):
        found = axfold.max(axfold.File(folder / "x.h5", name), "time")
        np.testing.assert_array_equal(found, FRAMES[-1])
    _, errors = command_run("reduce", "max", folder / "x.h5", "--axis", "depth", status=2)
    assert "no axis 'depth', but only time" in errors


def test_matlabs_text_and_empty_arrays_are_no_numbers(folder):
    with h5py.File(folder / "x.mat", "w", userblock_size=512) as file:
        file["x"], file["text"], file["empty"] = [1.5], np.uint16([104, 105]), np.uint64([0, 3])
        file["text"].attrs["MATLAB_class"] = np.bytes_("char")
        file["empty"].attrs["MATLAB_empty"] = 1
    assert [one["tensor"] for one in command_json("describe", folder / "x.mat")] == ["x"]


@pytest.mark.parametrize("chunks", [(1, 512, 512), (80, 64, 64), (7, 100, 333)])
def test_more_than_a_block_gives_the_bits_of_the_whole(folder, chunks):
    x = np.random.default_rng(0).normal(size=(80, 512, 512)).astype("f4")
    x[7, ::3] = -999
    with h5py.File(save(folder / "x.h5", x, chunks=chunks), "a") as file:
        file["x"].attrs["_FillValue"] = np.float32(-999)
    masked, where = np.ma.masked_equal(x, -999), x[0] > -1
    for ops, axis in [
        (["sum", "argmin"], None),
        (["mean", "argmax"], 0),
        (["median"], 0),
        (["max"], 2),
    ]:
        found = axfold.reduce(folder / "x.h5", ops, axis, where=where)
        wanted = axfold.reduce(masked, ops, axis, where=where)
        for op in ops:
            np.testing.assert_array_equal(found[op], wanted[op], op)
    state = axfold.State(["argmax", "sum"], "f4").add(x[:1] * 0).add(folder / "x.h5").result()
    assert state == {"argmax": x[0].size + x.argmax(), "sum": axfold.sum(masked)}


def test_a_reshape_may_split_and_merge_chunked_axes(folder):
    x = np.arange(12 * 6 * 10, dtype="i4").reshape(12, 6, 10)
    cases = [
        ("...", x, (12, 60)),
        ("...", x, (3, 4, 2, 30)),
        ("...", x, (8, 90)),
        ("2:10", x[2:10], (-1, 5)),
        ("::-1,::-1,::-1", x[::-1, ::-1, ::-1], (16, 45)),
        ("...,1::2", x[..., 1::2], (4, 90)),
        (":,1:5,3", x[:, 1:5, 3], (2, 6, 2, 2)),
    ]
    for seed in SEEDS:
        path = save(
            folder / f"{seed}.h5", x, chunks=chunk_draw(np.random.default_rng(seed), x.shape)
        )
        for text, part, shape in cases:
            view = f"--slice={text}", "--reshape=" + ",".join(map(str, shape))
            command_run("cp", path, folder / "part.npy", *view)
            np.testing.assert_array_equal(np.load(folder / "part.npy"), part.reshape(shape))


@pytest.mark.parametrize("chunks", [(1, 512, 512), (80, 48, 64)])
@pytest.mark.parametrize(
    ("shape", "axis"), [((80, -1), 0), ((-1, 10, 512, 512), 1), ((50, 2, -1), 2)]
)
def test_blocks_follow_a_reshape(folder, chunks, shape, axis):
    x = np.random.default_rng(0).integers(0, 999, (100, 512, 512), "i4")
    path = save(folder / "x.h5", x, chunks=chunks)
    view = "--reshape=" + ",".join(map(str, shape)), f"--axis={axis}"
    command_run("reduce", "sum", path, *view, "-o", folder / "sum.npy")
    np.testing.assert_array_equal(np.load(folder / "sum.npy"), x.reshape(shape).sum(axis))


def test_a_file_that_is_still_being_written(folder):
    with h5py.File(folder / "x.h5", "w", libver=("v110", "v110")) as file:
        file.create_dataset("x", data=FRAMES, maxshape=(None, 40, 50))
        file.swmr_mode = True
        assert int(command_run("reduce", "sum", folder / "x.h5")[0]) == FRAMES.sum()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_child_reads_though_its_parent_was_reading(folder):
    path, ended = save(folder / "x.h5", chunks=(1, 2, 2)), threading.Event()

    def keep_reading():
        while not ended.is_set():
            axfold.sum(path)

    thread = threading.Thread(target=keep_reading)
    thread.start()
    try:
        for _ in range(10):
            if (child := os.fork()) == 0:
                try:
                    signal.alarm(60)
                    os._exit(int(axfold.sum(path) != FRAMES.sum()))
                finally:
                    os._exit(2)
            assert os.waitpid(child, 0)[1] == 0
    finally:
        ended.set()
        thread.join()


def test_the_latest_layout_is_read_or_its_version_is_blamed(folder):
    with h5py.File(folder / "x.h5", "w", libver="latest") as file:
        assert axfold.sum(file.create_dataset("x", data=FRAMES, compression="gzip")) == FRAMES.sum()
    try:
        assert axfold.sum(folder / "x.h5") == FRAMES.sum()
    except axfold.InputError as error:
        assert "a newer HDF5 than this 1." in str(error)
