"""ONNX models, as the onnx package writes them."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from model_files import values_of
from numpy.testing import assert_array_equal
from onnx import helper, numpy_helper
from support import command_run

import axfold

X = np.arange(6, dtype=np.float32).reshape(2, 3)
DTYPES = [
    *"bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64".split(),
    *"bfloat16 float8_e4m3fn float8_e5m2 float8_e4m3fnuz float8_e5m2fnuz float8_e8m0fnu".split(),
    *"float4_e2m1fn int4 uint4 int2 uint2".split(),
]


def graph_make(nodes=(), initializers=()):
    return helper.make_graph(nodes, "graph", [], [], initializers)


def model_write(path, nodes=(), initializers=(), functions=()):
    model = helper.make_model(graph_make(nodes, initializers), functions=functions)
    path.write_bytes(model.SerializeToString())
    return path


def constant(name, **attribute):
    return helper.make_node("Constant", [], [name], **attribute)


def external(location, **place):
    proto = onnx.TensorProto(name="w", dims=X.shape, data_type=onnx.TensorProto.FLOAT)
    proto.data_location = onnx.TensorProto.EXTERNAL
    for key, value in {"location": location, **place}.items():
        proto.external_data.add(key=key, value=str(value))
    return proto


@pytest.mark.parametrize("name", DTYPES)
def test_every_dtype_as_raw_bytes_and_as_numbers(folder, name):
    signed = not (name.startswith("u") or name.endswith("fnu"))
    array = np.array([[1, -2 if signed else 2, 1]] * 3).astype(getattr(ml_dtypes, name, name))
    kind = helper.np_dtype_to_tensor_dtype(array.dtype)
    protos = [
        numpy_helper.from_array(array, "raw"),
        helper.make_tensor("numbers", kind, (3, 3), array),
    ]
    assert not protos[1].raw_data
    path = model_write(folder / "a.onnx", initializers=protos)
    for proto in protos:
        assert_array_equal(values_of(path, proto.name), array.astype(np.float64))


def test_constants_in_subgraphs_and_functions(folder):
    inner = [graph_make([constant("c", value=numpy_helper.from_array(X + i))]) for i in range(2)]
    nodes = [
        constant("int", value_int=-3),
        constant("ints", value_ints=[1, -2]),
        constant("float", value_float=0.5),
        constant("floats", value_floats=[1.5, 2]),
        constant("words", value=numpy_helper.from_array(np.array(["a"], object))),
        helper.make_node("If", ["x"], ["y"], else_branch=inner[0], then_branch=inner[1]),
    ]
    function = helper.make_function("own", "f", [], [], [constant("inside", value_int=9)], [])
    path = model_write(folder / "a.onnx", nodes, functions=[function])
    with pytest.warns(axfold.OmissionWarning, match="no numbers: words"):
        found = {name: (one.shape, one.min) for name, one in axfold.describe_all(path).items()}
    assert found == {
        **{"int": ((), -3), "ints": ((2,), -2), "float": ((), 0.5), "floats": ((2,), 1.5)},
        **{"c": ((2, 3), 0), "c#2": ((2, 3), 1), "inside": ((), 9)},
    }


def test_external_data_is_part_of_its_model(folder):
    (folder / "a.bin").write_bytes(bytes(8) + X.tobytes())
    path = model_write(
        folder / "model.onnx", initializers=[external("./a.bin", offset=8, length=24)]
    )
    assert_array_equal(values_of(path, "w"), X)
    assert list(axfold.describe_all(folder)) == ["w"]
    output = folder / "out.npy"
    output.symlink_to("a.bin")
    assert "part of the input" in command_run("reduce", "sum", path, "-o", output, status=2)[1]


def test_no_path_or_link_leads_out_of_the_models_folder(folder):
    inside, secret = folder / "model", folder / "model.secret"
    inside.mkdir()
    secret.write_bytes(X.tobytes())
    (inside / "link").symlink_to(secret)
    (inside / "up").symlink_to(folder)
    for location in (secret, "../model.secret", "a/../../model.secret", "link", "up/model.secret"):
        with pytest.raises(axfold.InputError, match="the model's folder"):
            axfold.sum(model_write(inside / "a.onnx", initializers=[external(location)]))


def test_links_of_a_hugging_face_cache_are_followed(folder):
    (folder / "blobs").mkdir()
    (folder / "blobs" / "1").write_bytes(X.tobytes())
    (folder / "snapshot").mkdir()
    (folder / "snapshot" / "a.onnx_data").symlink_to("../blobs/1")
    model = model_write(folder / "blobs" / "2", initializers=[external("a.onnx_data")])
    (folder / "snapshot" / "a.onnx").symlink_to(model)
    assert axfold.sum(folder / "snapshot" / "a.onnx") == 15


@pytest.mark.parametrize(
    ("proto", "cause"),
    [
        (onnx.TensorProto(name="w", dims=[3], data_type=7, int64_data=[1, 2]), "fewer numbers"),
        (onnx.TensorProto(name="w", dims=[1], data_type=1, float_data=[1, 2]), "more numbers"),
        (onnx.TensorProto(name="w", dims=[2], data_type=1, raw_data=bytes(4)), "needs 8 bytes"),
        (onnx.TensorProto(name="w", dims=[-1], data_type=1), "not a list of sizes"),
        (numpy_helper.from_array(X.astype(np.complex64), "w"), "complex"),
        (external("absent"), "'absent': No such file"),
        (external("a.onnx", offset=10**6), "truncated"),
        (external("a.onnx", offset=-1), "damaged"),
    ],
)
def test_a_tensor_that_cannot_be_read_is_named_and_the_rest_are_read(folder, proto, cause):
    path = model_write(folder / "a.onnx", initializers=[proto, numpy_helper.from_array(X, "x")])
    output, errors = command_run("reduce", "sum", path, status=2)
    assert output.split() == ["x", "15"] and "a.onnx: w: " in errors and cause in errors


def test_a_model_that_is_cut_short_is_refused(folder):
    path = model_write(folder / "a.onnx", initializers=[numpy_helper.from_array(X, "x")])
    whole = path.read_bytes()
    for size in range(1, whole.index(X.tobytes()) + X.nbytes):
        path.write_bytes(whole[:size])
        with pytest.raises(axfold.InputError, match="truncated"):
            axfold.check(path)
