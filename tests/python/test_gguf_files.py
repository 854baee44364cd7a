"""GGUF files, as the gguf package writes and decodes them."""

import os
import struct

import gguf
import numpy as np
import pytest
from gguf import GGMLQuantizationType as Type
from model_files import gguf_write, safetensors_write, values_of
from numpy.testing import assert_array_equal
from support import command_json, command_run

import axfold
import axfold.dask

BLOCK_TYPES = (
    "Q4_0 Q4_1 Q5_0 Q5_1 Q8_0 Q2_K Q3_K Q4_K Q5_K Q6_K IQ4_NL IQ4_XS TQ1_0 TQ2_0 MXFP4 NVFP4"
)
X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


def blocks_draw(kind, rows, columns, seed=0):
    elements, size = gguf.GGML_QUANT_SIZES[kind]
    return np.random.default_rng(seed).integers(
        0, 256, (rows, columns // elements * size), np.uint8
    )


def quantised(array, kind=Type.Q8_0):
    """The tensor to write, and the values that it stands for."""
    blocks = gguf.quantize(array.astype(np.float32), kind)
    return (blocks, kind), gguf.dequantize(blocks, kind)


@pytest.mark.parametrize("name", BLOCK_TYPES.split())
def test_any_bytes_decode_as_the_gguf_package_decodes_them(folder, name):
    blocks = blocks_draw(Type[name], 300, 768)
    path = gguf_write(folder / "a.gguf", {"w": (blocks, Type[name])})
    with np.errstate(all="ignore"):
        assert_array_equal(values_of(path, "w"), gguf.dequantize(blocks, Type[name]))
    assert axfold.contents(path)["w"] == axfold.Layout((300, 768), "float32", None, name.lower())


def test_one_bit_blocks(folder):
    blocks = blocks_draw(Type.Q1_0, 9, 128)
    scales = blocks[:, :2].copy().view("<f2").astype("f4")
    signs = np.unpackbits(blocks[:, 2:], axis=1, bitorder="little")
    path = gguf_write(folder / "a.gguf", {"w": (blocks, Type.Q1_0)})
    assert_array_equal(values_of(path, "w"), np.where(signs, scales, -scales))


def test_a_tensor_of_many_pieces_by_slices_axes_quantiles_and_dask(folder):
    stored, values = quantised(np.random.default_rng(1).normal(size=(1100, 4128)))
    path = gguf_write(folder / "a.gguf", {"w": stored})
    assert_array_equal(axfold.max(path, axis=0), values.max(axis=0))
    assert axfold.median(path) == np.median(values)
    assert axfold.dask.reduce([path, path], "min").compute(scheduler="sync") == values.min()
    for part in ("1000:,7::5", "::-3,33", "5,4000:", ":0"):
        command_run("cp", path, folder / "part.npy", "--slice", part)
        assert_array_equal(np.load(folder / "part.npy"), eval(f"values[{part}]"))


@pytest.mark.parametrize("order", gguf.GGUFEndian)
def test_plain_types_and_blocks_in_either_byte_order(folder, order):
    (blocks, kind), values = quantised(np.random.default_rng(2).normal(size=(3, 32)))
    if order == gguf.GGUFEndian.BIG:
        blocks[:, :2] = blocks[:, 1::-1].copy()
    plain = {dtype: X.astype(dtype) for dtype in ("f2", "f4", "f8", "i1", "i2", "i4", "i8")}
    tensors = {name: array.copy() for name, array in plain.items()} | {"q": (blocks, kind)}
    metadata = {"tokens": ["a", "bc"], "nested": [[1, 2], [3]]}
    path = gguf_write(folder / "a.gguf", tensors, metadata=metadata, endianess=order)
    for name, array in (plain | {"q": values}).items():
        assert_array_equal(values_of(path, name), array)
    assert command_run("reduce", "sum", "-", "--match", "i2", input=path.read_bytes())[0] == "276\n"


def test_the_first_shard_stands_for_a_split_model(folder):
    tensors = {name: X + i for i, name in enumerate("abc")}
    gguf_write(folder / "m.gguf", tensors, split_max_tensors=2, small_first_shard=True)
    shards = sorted(folder.iterdir())
    for path in (shards[0], folder):
        assert {name: one.min for name, one in axfold.describe_all(path).items()} == dict(
            a=0, b=1, c=2
        )
    assert list(axfold.contents(shards[2])) == ["c"]
    shards[2].rename(shards[1])
    _, errors = command_run("check", shards[0], status=2)
    assert "is not shard 2" in errors and "00003-of-00003.gguf: No such file" in errors
    assert len(command_run("check", folder, status=2)[1].splitlines()) == 2
    with pytest.raises(axfold.InputError, match="first of 3 shards"):
        axfold.check(shards[0].rename(folder / "m.gguf"))


def test_codebook_types_are_listed_and_named_as_unread_without_ggml(folder):
    path = gguf_write(
        folder / "a.gguf", {"q": (blocks_draw(Type.IQ2_XS, 2, 256), Type.IQ2_XS), "x": X}
    )
    absent = os.environ | {"AXFOLD_GGML_LIBRARY": str(folder / "absent.so")}
    output, errors = command_run("reduce", "sum", path, status=2, env=absent)
    assert output.split() == ["x", "276"] and "q: type iq2_xs needs ggml's library" in errors
    assert command_json("ls", path)[0] == {
        **{"source": str(path), "tensor": "q", "dtype": "f32", "shape": [2, 256]},
        **{"elements": 512, "bytes": 148, "encoding": "iq2_xs"},
    }


def test_a_file_that_is_cut_short_never_passes(folder):
    whole = gguf_write(
        folder / "a.gguf", {"q": quantised(np.ones((2, 32)))[0], "x": X}
    ).read_bytes()
    for size in range(4, len(whole), 5):
        (folder / "a.gguf").write_bytes(whole[:size])
        with pytest.raises(axfold.InputError, match="truncated"):
            axfold.check(folder / "a.gguf")


def test_counts_past_the_limits(folder):
    for counts, rest, cause in [
        ((2**40, 0), b"", "more tensors than the limit"),
        ((0, 2**60), b"", "truncated"),
        ((0, 1), struct.pack("<QI", 0, 9) + struct.pack("<IQ", 9, 1) * 99, "no known type"),
    ]:
        (folder / "a.gguf").write_bytes(b"GGUF" + struct.pack("<IQQ", 3, *counts) + rest)
        with pytest.raises(axfold.InputError, match=cause):
            axfold.contents(folder / "a.gguf")


# ---- Beside its source


def rows_interleave(array, heads):
    return array.reshape(heads, 2, -1, *array.shape[1:]).swapaxes(1, 2).reshape(array.shape)


@pytest.mark.parametrize("architecture", ["llama", "qwen2"])
def test_a_llama_pairs_with_its_source_on_either_side(folder, architecture):
    random = np.random.default_rng(3)
    parts = {
        "token_embd.weight": ("model.embed_tokens.weight", (10, 32), 0),
        "blk.11.attn_q.weight": ("model.layers.11.self_attn.q_proj.weight", (24, 32), 4),
        "blk.11.attn_k.weight": ("model.layers.11.self_attn.k_proj.weight", (12, 32), 2),
        "blk.11.attn_v.weight": ("model.layers.11.self_attn.v_proj.weight", (12, 32), 0),
        "blk.11.attn_q.bias": ("model.layers.11.self_attn.q_proj.bias", (24,), 4),
    }
    source, converted = {}, {"rope_freqs.weight": X}
    for name, (origin, shape, heads) in parts.items():
        array = source[origin] = random.normal(size=shape).astype(np.float32)
        array = rows_interleave(array, heads) if heads and architecture == "llama" else array
        converted[name] = quantised(array)[0] if len(shape) == 2 else array
    source["model.layers.11.self_attn.k_proj.weight"][7, 5] += 1  # head 1, first half, pair 1
    heads = {f"{architecture}.attention.head_count{end}": n for end, n in (("", 4), ("_kv", 2))}
    made = gguf_write(folder / "a.gguf", converted, architecture, heads)
    saved = safetensors_write(folder / "b.safetensors", source)
    with pytest.warns(axfold.OmissionWarning, match="rope_freqs"):
        forward = axfold.diff_all(made, saved, atol=0.03, failures=True)
        backward = axfold.diff_all(source, made, atol=0.03, failures=True)
    assert {
        name: (one.count_mismatch, one.first_mismatch) for name, one in (forward | backward).items()
    } == {
        "blk.11.attn_k.weight": (1, (8 if architecture == "llama" else 7, 5)),
        "model.layers.11.self_attn.k_proj.weight": (1, (7, 5)),
    }
    assert forward.total.size == sum(array.size for array in source.values())
    if architecture == "llama":
        assert "only as a whole" in command_run("diff", made, saved, "--slice", ":2", status=2)[1]
