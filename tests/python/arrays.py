"""Draws arrays for the tests of scientific formats, and checks what axfold reads of them."""

import os

import numpy as np
import pytest
from support import command_run

import axfold

DTYPES = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"]
SEEDS = range(max(2, round(12 * float(os.environ.get("AXFOLD_TEST_SCALE", 1)))))


def array_draw(random, dtype, shape=None):
    """Runs of like values among others, so that it compresses, but not to nothing."""
    shape = tuple(random.integers(1, 14, random.integers(1, 5))) if shape is None else shape
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        values = random.normal(0, 100, shape)
    elif dtype.kind == "b":
        values = random.integers(0, 2, shape)
    else:
        limits = np.iinfo(dtype)
        values = random.integers(limits.min + 2, limits.max - 2, shape, dtype.newbyteorder("="))
    return np.where(random.random(shape) < 0.6, values.flat[0], values).astype(dtype)


def chunk_draw(random, shape):
    return tuple(int(random.integers(1, extent + 1)) for extent in shape)


def slice_draw(random, shape):
    """As the command and NumPy take it. It keeps some elements."""
    texts, slices = [], []
    for extent in shape:
        start, step = int(random.integers(extent)), int(random.choice([1, 1, 2, 5, -1, -3]))
        whole = random.random() < 0.8
        texts.append(f"{start}::{step}" if whole else str(start))
        slices.append(slice(start, None, step) if whole else start)
    return ",".join(texts), tuple(slices)


def read(file):
    """Its values, masked where they are missing."""
    missing = np.asarray(axfold.count(file, axis=())) == 0
    return np.ma.MaskedArray(axfold.max(file, axis=()), missing)


def values_check(found, expected):
    expected = np.ma.asarray(expected)
    assert found.shape == expected.shape
    assert np.array_equal(np.ma.getmaskarray(found), np.ma.getmaskarray(expected))
    np.testing.assert_array_equal(np.ma.compressed(found), expected.compressed())


def file_check(file, expected, random=None):
    """All of it, and with `random` a slice through the command and reductions along an axis."""
    file = file if isinstance(file, axfold.File) else axfold.File(file)
    [layout] = axfold.contents(file).values()
    assert (layout.shape, layout.dtype) == (expected.shape, expected.dtype.name)
    values_check(read(file), expected)
    if random is None or not expected.size or not expected.ndim:
        return
    ops, axis = ["min", "argmax", "mean", "median", "count"], int(random.integers(expected.ndim))
    found, wanted = axfold.reduce(file, ops, axis), axfold.reduce(expected, ops, axis)
    for op in ops:
        np.testing.assert_array_equal(found[op], wanted[op], op)
    text, slices = slice_draw(random, expected.shape)
    output = f"{file.path}.npz"
    chosen = [f"--match={file.match}"] if file.match else []
    command_run(
        "reduce", "max,count", file.path, *chosen, f"--slice={text}", "--axis=()", "-o", output
    )
    with np.load(output) as part:
        most, count = (part[key] for key in part.files)
    values_check(np.ma.MaskedArray(most, count == 0), expected[slices])
    os.remove(output)


def refusal_check(file, words):
    with pytest.raises(axfold.Error, match=words):
        axfold.sum(file)


def bytes_damage(path, place, count=8):
    with open(path, "r+b") as stream:
        stream.seek(place)
        kept = stream.read(count)
        stream.seek(place)
        stream.write(bytes(byte ^ 0xFF for byte in kept))
