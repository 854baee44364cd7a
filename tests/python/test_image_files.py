"""TIFF, FITS and MRC files, as their usual Python libraries write them."""

import os

import mrcfile
import numpy as np
import pytest
import tifffile
from arrays import (
    DTYPES,
    SEEDS,
    array_draw,
    bytes_damage,
    file_check,
    read,
    refusal_check,
    values_check,
)
from astropy.io import fits
from support import command_run

import axfold

TIFFS = {
    "plain": {},
    "BigTIFF": {"bigtiff": True},
    "big-endian": {"byteorder": ">"},
    "strips": {"rowsperstrip": 3},
    "deflate": {"compression": "zlib", "rowsperstrip": 5, "byteorder": ">"},
    "LZW with a predictor": {"compression": "lzw", "predictor": True},
    "zstd in tiles": {"compression": "zstd", "tile": (16, 32)},
    "PackBits": {"compression": "packbits"},
    "no description": {"metadata": None},
    "OME": {"ome": True},
    "one directory": {"truncate": True},
}
STACK = np.arange(2 * 3 * 4 * 20 * 30, dtype="u2").reshape(2, 3, 4, 20, 30)


@pytest.mark.parametrize("options", TIFFS.values(), ids=TIFFS)
@pytest.mark.parametrize("planes", [None, "contig", "separate"])
def test_a_tiff_has_tifffiles_shape(folder, options, planes):
    for seed in SEEDS[::2]:
        random = np.random.default_rng(seed)
        pages, size = random.integers(2, 5, seed % 3).tolist(), random.integers(5, 50, 2).tolist()
        shape = pages + {None: size, "contig": [*size, 3], "separate": [3, *size]}[planes]
        x = array_draw(random, random.choice(DTYPES[:6] + DTYPES[8:]), shape)
        colours = {"photometric": "rgb" if planes else "minisblack", "planarconfig": planes}
        tifffile.imwrite(folder / "x.tif", x, **colours, **options)
        file_check(folder / "x.tif", tifffile.imread(folder / "x.tif"), random)


@pytest.mark.parametrize(
    "options", [{"imagej": True}, {"imagej": True, "truncate": True}, {"ome": True}]
)
def test_a_hyperstack_has_named_axes(folder, options):
    tifffile.imwrite(folder / "x.tif", STACK, metadata={"axes": "TZCYX"}, **options)
    file_check(folder / "x.tif", STACK)
    np.testing.assert_array_equal(axfold.max(folder / "x.tif", "Z"), STACK.max(1))


@pytest.mark.parametrize("bits", [1, 4, 12])
def test_packed_samples(folder, bits):
    x = (STACK[0, 0, 0, :, :29] * 7 % 2**bits).astype({1: "?", 4: "u1", 12: "u2"}[bits])
    tifffile.imwrite(folder / "x.tif", x, bitspersample=bits)
    file_check(folder / "x.tif", x)


def test_a_thumbnail_is_passed_over(folder):
    with tifffile.TiffWriter(folder / "x.tif") as writer:
        writer.write(STACK[0, 0, 0], metadata=None)
        writer.write(STACK[1, 1, 1, ::4, ::4], subfiletype=1, metadata=None)
    output, errors = command_run("reduce", "max", folder / "x.tif")
    assert int(output) == STACK[0, 0, 0].max()
    assert "thumbnails" in errors


@pytest.mark.parametrize("text", ["-9999", "-3.40282e+38", "nan"])
def test_gdals_nodata_is_missing(folder, text):
    x = np.float32([[1, float(text)], [3, 4]])
    tifffile.imwrite(folder / "x.tif", x, extratags=[(42113, "s", 0, text, True)])
    file_check(folder / "x.tif", np.ma.MaskedArray(x, [[0, 1], [0, 0]]))


@pytest.mark.parametrize("options", [{}, {"compression": "zlib"}, {"imagej": True}])
def test_a_truncated_tiff_is_refused(folder, options):
    tifffile.imwrite(folder / "x.tif", STACK[0, 0], photometric="minisblack", **options)
    os.truncate(folder / "x.tif", (folder / "x.tif").stat().st_size * 2 // 3)
    refusal_check(folder / "x.tif", "truncated|damaged")


def test_a_damaged_strip_is_named(folder):
    tifffile.imwrite(folder / "x.tif", STACK[0, 0], photometric="minisblack", compression="zlib")
    with tifffile.TiffFile(folder / "x.tif") as file:
        bytes_damage(folder / "x.tif", file.pages[2].dataoffsets[0] + 4)
    refusal_check(folder / "x.tif", r"chunk at \[2,0,0\].*damaged")


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_fits_image_has_its_signedness(folder, dtype):
    random = np.random.default_rng(1)
    x = array_draw(random, dtype)
    fits.writeto(folder / "x.fits", x)
    file_check(folder / "x.fits", x, random)


@pytest.mark.parametrize("method", ["RICE_1", "GZIP_1", "GZIP_2", "HCOMPRESS_1"])
@pytest.mark.parametrize("dtype", ["u1", "i2", "u2", "f4"])
def test_a_compressed_image_is_no_table(folder, method, dtype):
    random = np.random.default_rng(2)
    x = random.uniform(0, 250, (3, 40, 50)).astype(dtype)
    fits.CompImageHDU(x, compression_type=method).writeto(folder / "x.fits.fz")
    file_check(folder / "x.fits.fz", fits.getdata(folder / "x.fits.fz"), random)


def test_units_go_by_number_or_name(folder):
    scaled = fits.ImageHDU(np.int16([[2, -1, 4]]), name="SCI")
    scaled.header.update(BSCALE=0.5, BZERO=10, BLANK=-1)
    table = fits.BinTableHDU(np.zeros(2, "i4,f4"))
    path = folder / "x[1].fits"
    fits.HDUList([fits.PrimaryHDU(), scaled, table]).writeto(path)
    output, errors = command_run("reduce", "sum", path)
    assert output == "23\n"
    assert "holding no numbers: 2" in errors
    values_check(read(axfold.File(path, "SCI")), np.ma.masked_invalid(fits.getdata(path, "SCI")))
    assert axfold.sum(axfold.File(path, "1", raw=True)) == 5


@pytest.mark.parametrize("kind", [fits.PrimaryHDU, fits.CompImageHDU])
def test_a_truncated_fits_file_is_refused(folder, kind):
    kind(array_draw(np.random.default_rng(0), "i2", (99, 99))).writeto(folder / "x.fits")
    os.truncate(folder / "x.fits", (folder / "x.fits").stat().st_size - 2 * 2880)
    refusal_check(folder / "x.fits", "truncated|cannot read")


@pytest.mark.parametrize("dtype", ["i1", "i2", "u2", "f4", ">f4", ">i2"])
@pytest.mark.parametrize("rank", [2, 3, 4])
def test_an_mrc_file_has_mrcfiles_shape(folder, dtype, rank):
    random = np.random.default_rng(rank)
    x = array_draw(random, dtype, (2, 3, 5, 7)[-rank:])
    with mrcfile.new(folder / "x.map", x) as file:
        file.set_extended_header(np.zeros(rank * 11, "u1"))
    file_check(folder / "x.map", x, random)
    os.truncate(folder / "x.map", (folder / "x.map").stat().st_size - 1)
    refusal_check(folder / "x.map", "truncated")


def test_lone_images_are_compared_whatever_their_names(folder):
    fits.writeto(folder / "a.fits", STACK[0, 0])
    fits.CompImageHDU(STACK[0, 0]).writeto(folder / "b.fits")
    assert command_run("diff", folder / "a.fits", folder / "b.fits") == ("", "")
