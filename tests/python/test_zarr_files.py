"""Zarr stores as zarr-python and xarray write them."""

import json

import numcodecs
import numpy as np
import pytest
import xarray as xr
import zarr
from arrays import (
    DTYPES,
    SEEDS,
    array_draw,
    bytes_damage,
    chunk_draw,
    file_check,
    read,
    refusal_check,
    values_check,
)
from support import command_run
from zarr import codecs

import axfold

pytestmark = pytest.mark.filterwarnings("ignore::axfold.OmissionWarning", "ignore:Consolidated")

VERSION_2 = {
    "none": {"compressors": None},
    "zlib": {"compressors": numcodecs.Zlib()},
    "gzip": {"compressors": numcodecs.GZip()},
    "zstd": {"compressors": numcodecs.Zstd()},
    "LZ4": {"compressors": numcodecs.LZ4()},
    "Blosc": {"compressors": numcodecs.Blosc()},
    "Fortran": {"order": "F"},
    "nested": {"chunk_key_encoding": {"name": "v2", "separator": "/"}},
    "shuffle": {"filters": [numcodecs.Shuffle(1), numcodecs.Fletcher32()]},
}
VERSION_3 = {
    "zstd": {},
    "gzip and a checksum": {"compressors": [codecs.GzipCodec(), codecs.Crc32cCodec()]},
    "Blosc": {"compressors": codecs.BloscCodec(shuffle="bitshuffle")},
    "big-endian": {"serializer": codecs.BytesCodec(endian="big")},
    "dots": {"chunk_key_encoding": {"name": "default", "separator": "."}},
    "old keys": {"chunk_key_encoding": {"name": "v2"}},
}
SETTINGS = {
    f"{version}, {name}": {"zarr_format": version, **options}
    for version, table in ((2, VERSION_2), (3, VERSION_3))
    for name, options in table.items()
}
GRID = np.arange(1, 61, dtype="i4").reshape(6, 10)


def save(path, x=GRID, **options):
    zarr.create_array(path, shape=x.shape, dtype=x.dtype, **options)[...] = x
    return path


@pytest.mark.parametrize("options", SETTINGS.values(), ids=SETTINGS)
def test_chunks_decode(folder, options):
    for seed in SEEDS[::2]:
        random = np.random.default_rng(seed)
        x = array_draw(random, random.choice(DTYPES))
        chunks = tuple(max(n, 4) for n in chunk_draw(random, x.shape))
        path = save(folder / f"{seed}.zarr", x, chunks=chunks, fill_value=x.flat[0], **options)
        file_check(path, x, random)


@pytest.mark.parametrize("location", ["start", "end"])
def test_shards_and_transposes(folder, location):
    for seed in SEEDS:
        random = np.random.default_rng(seed)
        x = array_draw(random, random.choice(DTYPES))
        chunks = tuple(max(n, 3) for n in chunk_draw(random, x.shape))
        shards = {
            "shape": [n * int(random.integers(1, 4)) for n in chunks],
            "index_location": location,
        }
        turn = codecs.TransposeCodec(order=random.permutation(x.ndim).tolist())
        file_check(
            save(folder / f"{seed}", x, chunks=chunks, shards=shards, filters=[turn]), x, random
        )


@pytest.mark.parametrize("version", [2, 3])
def test_a_groups_arrays_go_by_their_paths(folder, version):
    group = zarr.create_group(folder / "x.zarr", zarr_format=version)
    group.create_array("a/b", data=GRID)
    group.create_array("one", shape=(), dtype="f4")[...] = 2
    group.create_array("words", shape=(2,), dtype=str)
    assert list(axfold.contents(folder / "x.zarr")) == ["a/b", "one"]
    assert axfold.sum(axfold.File(folder / "x.zarr", "one")) == 2
    assert "holding no numbers: words" in command_run("describe", folder / "x.zarr")[1]
    file_check(folder / "x.zarr" / "a" / "b", GRID)


def test_absent_chunks_are_counted(folder):
    path = save(folder / "x.zarr", chunks=(2, 10))
    (path / "c" / "1" / "0").unlink()
    output, errors = command_run("reduce", "sum", path)
    assert int(output) == GRID.sum() - GRID[2:4].sum()
    assert "absent, and were read as its fill value: 1" in errors


def test_a_damaged_chunk_is_named(folder):
    path = save(folder / "x.zarr", chunks=(2, 10), compressors=codecs.Crc32cCodec())
    bytes_damage(path / "c" / "1" / "0", 3)
    refusal_check(path, "c/1/0.*checksum is wrong")
    (path / "c" / "0" / "0").write_bytes(b"")
    refusal_check(path, "c/0/0.*damaged")


def test_an_unknown_codec_is_named(folder):
    refusal_check(save(folder / "a", zarr_format=2, compressors=numcodecs.BZ2()), "codec 'bz2'")
    document = save(folder / "b") / "zarr.json"
    settings = json.loads(document.read_text())
    document.write_text(json.dumps(settings | {"codecs": [{"name": "https://example.org/x"}]}))
    refusal_check(folder / "b", "codec 'https")


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize(
    "encoding",
    [
        {},
        {"_FillValue": -9.5},
        {"dtype": "i2", "scale_factor": 0.5, "_FillValue": -9},
        {"dtype": "u1", "scale_factor": 0.5, "_FillValue": 0},
    ],
)
def test_xarrays_missing_values_and_axes(folder, version, encoding):
    x = np.array([[1, np.nan, 3], [4, 5, 6]])
    dataset = xr.Dataset({"t": (("time", "x"), x)})
    dataset.to_zarr(folder / "x.zarr", zarr_format=version, encoding={"t": encoding})
    for source in (folder / "x.zarr", zarr.open_array(folder / "x.zarr" / "t")):
        values_check(read(source), np.ma.masked_invalid(x))
        assert axfold.mean(source, "time").tolist() == [2.5, 5, 4.5]


def test_a_fill_value_of_0_is_data_with_a_word(folder):
    names = {"_ARRAY_DIMENSIONS": ["x"]}
    path = save(folder / "x.zarr", np.uint8([0, 2]), zarr_format=2, attributes=names)
    output, errors = command_run("reduce", "mean", path)
    assert output == "1\n"
    assert "the fill value 0 is read as data" in errors and "--missing 0" in errors
    assert command_run("reduce", "mean", path, "--missing", "0") == ("2\n", "")


def test_a_folders_stores_are_read(folder):
    save(folder / "all" / "a.zarr", zarr_format=2)
    save(folder / "all" / "b.zarr", np.float32([1, np.nan]))
    assert list(axfold.check(folder / "all")) == ["b"]
    assert axfold.sum(folder / "all" / "a.zarr" / ".zarray") == GRID.sum()
