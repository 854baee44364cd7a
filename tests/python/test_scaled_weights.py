"""The floats that are no dtype, and dequantize, against ml_dtypes."""

import json

import ml_dtypes
import numpy as np
import pytest
from model_files import nibbles_pack, safetensors_write, values_of
from numpy.testing import assert_array_equal
from support import command_run

import axfold

E4M3, E8M0, F4 = ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e8m0fnu, ml_dtypes.float4_e2m1fn


def codes_draw(dtype, shape):
    return (
        np.random.default_rng(0)
        .integers(0, 16 if dtype is F4 else 256, shape, np.uint8)
        .view(dtype)
    )


def spread(scales, blocks, shape):
    """A scale for each weight."""
    scales = scales.astype("f4").reshape(scales.shape + (1,) * (len(shape) - scales.ndim))
    for axis, block in enumerate(blocks):
        scales = scales.repeat(block, axis).take(range(shape[axis]), axis)
    return scales


@pytest.mark.parametrize("dtype", [ml_dtypes.float8_e4m3fnuz, ml_dtypes.float8_e5m2fnuz, E8M0, F4])
def test_every_code_from_a_file_and_a_pipe(folder, dtype):
    array = np.arange(16 if dtype is F4 else 256, dtype=np.uint8).view(dtype).reshape(2, -1)
    path = safetensors_write(folder / "a.safetensors", {"w": array})
    assert_array_equal(values_of(path, "w"), array.astype("f4"))
    command_run("cp", "-", folder / "w.npy", "--slice", "1,3:", input=path.read_bytes())
    assert_array_equal(np.load(folder / "w.npy"), array.astype("f4")[1, 3:])


@pytest.mark.parametrize("dtype", [E4M3, ml_dtypes.float8_e5m2, ml_dtypes.float8_e4m3fnuz])
@pytest.mark.parametrize(
    ("name", "shape", "scales", "blocks"),
    [
        ("x.weight_scale", (5, 7), (), ()),
        ("x.scale_weight", (5, 7), (1,), ()),
        ("x.weight_scale", (5, 7), (5, 1), ()),
        ("x.weight_scale", (5, 5), (5,), ()),
        ("x.weight_scale_inv", (576, 192), (5, 2), (128, 128)),
        ("x.scale", (3, 130, 300), (3, 2, 3), (1, 128, 128)),
        ("x.weight_scale", (40, 4096), (40, 128), (1, 32)),
    ],
)
def test_fp8_with_scales_for_a_tensor_rows_or_blocks(folder, dtype, name, shape, scales, blocks):
    weight = codes_draw(dtype, shape)
    scale = (
        np.random.default_rng(1)
        .uniform(0.1, 2, scales)
        .astype("f4" if blocks else ml_dtypes.bfloat16)
    )
    path = safetensors_write(folder / "a.safetensors", {name: scale, "x.weight": weight})
    assert list(axfold.contents(path, dequantize=True)) == ["x.weight"]
    expected = weight.astype("f4") * spread(scale, blocks, shape)
    assert_array_equal(values_of(path, "x.weight", dequantize=True), expected)


def test_mxfp4_in_each_layout(folder):
    weight, scales = (
        codes_draw(F4, (2, 3, 64)),
        np.array([0, 120, 127, 130, 252, 255] * 2, np.uint8),
    )
    scales = scales.reshape(2, 3, 2)
    tensors = {
        **{"a_blocks": nibbles_pack(weight).reshape(2, 3, 2, 16), "a_scales": scales},
        **{"b.weight_packed": nibbles_pack(weight), "b.weight_scale": scales},
        **{"c.weight": weight, "c.scale": scales.view(E8M0)},
    }
    path = safetensors_write(folder / "a.safetensors", tensors)
    expected = weight.astype("f4") * spread(scales.view(E8M0), (1, 1, 32), weight.shape)
    assert list(axfold.contents(path, dequantize=True)) == ["a", "b.weight", "c.weight"]
    for name in ("a", "b.weight", "c.weight"):
        assert_array_equal(values_of(path, name, dequantize=True), expected)


@pytest.mark.parametrize(("name", "number"), [("w_scale_2", 0.25), ("w_global_scale", 4)])
def test_nvfp4_with_its_parts_in_three_shards(folder, name, number):
    weight, scales = codes_draw(F4, (3, 32)), codes_draw(E4M3, (3, 2))
    tensors = {"w": nibbles_pack(weight), "w_scale": scales, name: np.float32(number)}
    shards = {
        key: safetensors_write(folder / f"{key}.safetensors", {key: one}).name
        for key, one in tensors.items()
    }
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shards}))
    expected = weight.astype("f4") * spread(scales, (1, 16), weight.shape) / 4
    assert_array_equal(values_of(folder, "w", dequantize=True), expected)


def test_what_cannot_be_scaled_is_never_passed_in_silence(folder):
    weight, scale = np.ones((6, 4), E4M3), np.ones(6, "f4")
    path = folder / "a.safetensors"
    for tensors, cause in [
        ({"w": weight, "w_scale": scale[:5]}, r"scales of the shape \[5\] do not fit"),
        ({"w": weight, "w_scale": scale[:3]}, r"scales of the shape \[3\] do not fit"),
        ({"w": weight.view("i1"), "w_scale": scale}, "integer codes"),
        ({"w": weight, "w_scale": scale, "w_zero_point": scale}, "zero points"),
    ]:
        with pytest.raises(axfold.InputError, match=cause):
            axfold.check(safetensors_write(path, tensors), dequantize=True)
    with pytest.warns(axfold.OmissionWarning, match="no scales were found: w"):
        axfold.check(safetensors_write(path, {"w": weight}), dequantize=True)
    safetensors_write(path, {"w": weight, "w_scale": scale * 2})
    source = safetensors_write(folder / "b.safetensors", {"w": np.full((6, 4), 2, "f4")})
    assert "scales that --dequantize applies: w" in command_run("diff", path, source, status=1)[1]
    assert command_run("diff", "-", source, "--dequantize", input=path.read_bytes()) == ("", "")


@pytest.mark.parametrize(
    ("extent", "scales", "block"), [(576, 3, 192), (3072, 2, 1536), (96, 2, 64)]
)
def test_blocks_that_fit_in_two_ways_are_told_of(folder, extent, scales, block):
    scale = np.arange(1, scales + 1, dtype="f4")
    tensors = {"w": np.ones((extent, 2), E4M3), "w_scale": scale[:, None]}
    path = safetensors_write(folder / "a.safetensors", tensors)
    with pytest.warns(axfold.OmissionWarning, match="fit equal blocks and"):
        found = axfold.max(axfold.File(path, dequantize=True), axis=1)
    assert_array_equal(found, scale.repeat(block)[:extent])


def test_scales_that_would_not_be_applied_are_an_error(folder):
    tensors = {"w": np.ones(2, E4M3), "w_scale": np.full(1, 9, "f4")}
    with pytest.raises(axfold.Error, match="only in files"):
        axfold.diff_all(tensors, {"w": np.full(2, 9.0)}, dequantize=True)
    with pytest.raises(axfold.InvalidError, match="only to files"):
        axfold.check(tensors, dequantize=True)
