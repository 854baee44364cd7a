"""CUDA tensors: their values, and the order of the work on their streams."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support import gpu_require
from test_numpy import FLOATS, INTEGERS, cases, native

import axfold

torch = pytest.importorskip("torch")
SIZE = 1 << 22
DELAY = 100_000_000  # cycles: far longer than the host takes to queue what follows


@pytest.fixture(autouse=True, scope="module")
def gpu():
    gpu_require(torch.cuda.is_available())


def upload(x):
    """With the order of its axes in memory."""
    order = np.argsort([-abs(stride) for stride in x.strides], kind="stable").astype(int)
    packed = np.array(x.transpose(order), native(x), order="C")
    bits = torch.from_numpy(packed.view(f"i{x.itemsize}")).cuda()
    return bits.view(getattr(torch, x.dtype.name)).permute(np.argsort(order).tolist())


@given(cases(specials=[0, np.nan, np.inf]), st.data())
def test_results_are_the_hosts(case, data):
    x, axis = case
    options = {"nan_policy": data.draw(st.sampled_from(["propagate", "omit"]))}
    where = data.draw(st.sampled_from([None, np.arange(x.size).reshape(x.shape) % 3 * 0.5]))
    exact = ["argmin", "max", "count_nonzero", "median", "histogram"]
    for ops, more in (exact, {"bins": [-1, 0, 0.5, 99, 101]}), (["norm1", "std"], {}):
        expected = axfold.reduce(x, ops, axis, where=where, **options, **more)
        mask = None if where is None else upload(np.asarray(where))
        found = axfold.reduce(upload(x), ops, axis, where=mask, **options, **more)
        assert found.device == "cuda:0"
        for op in ops:
            value = found[op].cpu().numpy()
            assert (value.dtype, value.shape) == (expected[op].dtype, expected[op].shape)
            if op in exact:
                assert_array_equal(value, expected[op])
            else:
                assert_allclose(value, expected[op], 1e-5)


@given(
    st.lists(cases(dtypes=FLOATS + INTEGERS[:5], least=0, specials=[0, np.nan, np.inf]), max_size=9)
)
def test_a_list_is_described_as_on_the_host(drawn):
    arrays = [x for x, _ in drawn]
    tensors = list(map(upload, arrays))
    assert axfold.check(tensors, max_abs=101) == axfold.check(arrays, max_abs=101)
    for key, found in axfold.describe_all(tensors).items():
        expected = asdict(axfold.describe(arrays[key])) | {"device": "cuda:0"}
        for name in "mean", "std":
            scale = np.nan_to_num(
                abs(float(expected["max"] or 0) - float(expected["min"] or 0)), posinf=0
            )
            expected[name] = pytest.approx(expected[name], 1e-5, 1e-6 * scale, nan_ok=True)
        assert asdict(found) == expected


def test_hundreds_of_tensors_of_all_sizes():
    sizes = np.random.default_rng(0).integers(1, 2 ** (np.arange(700) % 23 + 1))
    tensors = [torch.randn(size + 1, device="cuda")[size % 2 :] for size in sizes]
    whole = torch.cat(tensors)
    for x, found in zip(tensors, axfold.describe_all(tensors).values(), strict=True):
        assert (found.max, found.count) == (x.max(), len(x))
        assert found.mean == pytest.approx(float(x.double().mean()), 1e-6)
    found = axfold.reduce(axfold.Concat(tensors), ["argmax", "norm2"])
    assert found["argmax"] == whole.argmax()
    assert float(found["norm2"]) == pytest.approx(float(whole.double().norm()), 1e-6)
    assert (
        axfold.median(axfold.Concat(tensors[:9]))
        == torch.cat(tensors[:9]).double().quantile(0.5).float()
    )


def test_results_in_float64_and_quantiles_stay_on_the_gpu():
    x = torch.tensor([[2.0**24, 1], [3, 4]], device="cuda")
    assert axfold.sum(x, 1, dtype=torch.float64).tolist() == [2**24 + 1, 7]
    assert axfold.sum(torch.full((4,), 2**62, device="cuda"), dtype=float) == 2.0**64
    found = axfold.quantile(x, [1, 0], axis=1)
    assert found.is_cuda and found.tolist() == [[2**24, 4], [1, 3]]
    counts, edges = axfold.histogram(x[1], 2)
    assert counts.is_cuda and (counts.tolist(), edges.tolist()) == ([1, 1], [3, 3.5, 4])


CALLS = {
    "sum": axfold.sum,
    "columns": lambda x: axfold.sum(x.view(-1, 64), axis=0).sum(),
    "median": lambda x: axfold.median(x) * SIZE,
    "mask": lambda x: axfold.sum(x, where=x),
    "dot": lambda x: axfold.dot(x, x) / 2,
    "concat": lambda x: axfold.sum(axfold.Concat(x.split(SIZE // 8))),
    "state": lambda x: axfold.State("sum", x.dtype).add(x).result(),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_a_tensor_written_just_before_and_freed_just_after_on_another_stream(call):
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        x = torch.zeros(SIZE, device="cuda")
        call(x.fill_(1)).item()  # which loads the kernels, and so may wait
        torch.cuda._sleep(DELAY)
        x.fill_(2)
        found, address = call(x), x.data_ptr()
        assert not stream.query(), "the call has waited"
        del x
        reused = [torch.full((SIZE,), torch.nan, device="cuda") for _ in range(4)]
        assert address in [one.data_ptr() for one in reused]
        assert found.item() == 2 * SIZE


def test_describe_all_follows_the_stream():
    with torch.cuda.stream(torch.cuda.Stream()):
        tensors = [torch.zeros(size, device="cuda") for size in (5, SIZE, 70000)]
        torch.cuda._sleep(DELAY)
        for x in tensors:
            x.fill_(3)
        assert [one.min for one in axfold.describe_all(tensors).values()] == [3, 3, 3]


def test_threads_with_streams_of_their_own_and_one_state():
    state = axfold.State("sum", torch.int32)

    def work(number):
        with torch.cuda.stream(torch.cuda.Stream()):
            found = []
            for size in range(1, SIZE, SIZE // 20):
                x = torch.full((size,), number, dtype=torch.int32, device="cuda")
                found.append((axfold.sum(x), axfold.median(x), size))
                state.add(x)
            assert all(total == number * size and middle == number for total, middle, size in found)
            return sum(number * size for *_, size in found)

    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(work, range(8))) == state.result()


@pytest.mark.parametrize(
    ("shape", "axis", "groups"),
    [
        ((3_000_000,), 0, 700),
        ((3_000_000,), 0, 200_000),
        ((9000, 300), 0, 12),
        ((40, 70_000), 1, 99),
    ],
)
def test_labels_weights_and_top_k_are_the_hosts(shape, axis, groups):
    random = np.random.default_rng(1)
    x = random.standard_normal(shape, np.float32)
    by = np.where(random.random(shape[axis]) < 0.5, 0, random.integers(-1, groups, shape[axis]))
    weights = random.random(shape[axis], np.float32)
    for ops, more in (
        (["sum", "mean"], {"by": by, "groups": groups}),
        (["argmax", "median", "argtopk"], {"by": by, "k": 3}),
        (["topk", "argbottomk"], {"k": 100}),
        (["mean", "var"], {"weights": weights}),
        (["mean", "var"], {"weights": weights, "by": by}),
    ):
        expected = axfold.reduce(x, ops, axis, **more)
        there = {key: upload(one) if np.ndim(one) else one for key, one in more.items()}
        found = axfold.reduce(upload(x), ops, axis, **there)
        for op in ops:
            assert_allclose(found[op].cpu(), expected[op], 1e-11 if "weights" in more else 0, 1e-14)


def test_a_label_beyond_the_groups_is_an_error():
    x, by = torch.ones(SIZE, device="cuda"), torch.arange(SIZE, device="cuda") % 9
    for op in "sum", "max":
        with pytest.raises(axfold.InvalidError, match="not below the number of groups"):
            axfold.reduce(x, op, by=by, groups=8)


def test_a_captured_graph_replays_on_any_stream():
    x, graph = torch.ones(SIZE, device="cuda"), torch.cuda.CUDAGraph()
    axfold.sum(x)
    with torch.cuda.graph(graph):
        found = axfold.sum(x)
    x.fill_(2)
    graph.replay()
    assert found == 2 * SIZE


def test_expandable_segments():
    program = """
import torch, axfold
for size in 1 << 10, 1 << 28, 3 << 26:
    x = torch.ones(size, dtype=torch.int8, device="cuda")
    assert axfold.sum(x) == axfold.sum(axfold.put("expandable", x)) == size
    del x
    torch.cuda.empty_cache()
axfold.remove("expandable")
"""
    variables = os.environ | {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}
    subprocess.run([sys.executable, "-c", program], env=variables, check=True)


def test_put_follows_the_stream_and_takes_any_view():
    with torch.cuda.stream(torch.cuda.Stream()):
        x = torch.zeros(300, 500, device="cuda")
        torch.cuda._sleep(DELAY)
        x += torch.arange(500, device="cuda")
        for device in None, "cpu":
            resident = axfold.put("x", x.T[::2], device=device)
            assert resident.device == (device or "cuda:0")
            assert_array_equal(axfold.get(resident), x.T[::2].cpu())
    axfold.remove("x")


def test_a_host_mask_goes_to_the_gpu_and_another_device_is_refused():
    x = torch.ones(4, 3, device="cuda")
    assert axfold.sum(x, where=np.array([True, False, True])) == 8
    with pytest.raises(axfold.InvalidError, match="cuda:0"):
        axfold.sum(x, device="cpu")


def test_a_library_that_is_known_only_through_dlpack_gets_numpys_results():
    class Foreign:
        x = torch.ones(5, 2, device="cuda")
        __dlpack__, __dlpack_device__ = x.__dlpack__, x.__dlpack_device__

    assert_array_equal(axfold.sum(Foreign(), axis=0), np.float32([5, 5]), strict=True)


def test_cupy():
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.Stream(non_blocking=True) as stream:
        x = cupy.zeros((2, SIZE), "float32")
        axfold.sum(x.T[::-1], axis=0), x.fill(1)
        with torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
            torch.cuda._sleep(DELAY)
        x.fill(2)
        found = axfold.sum(x.T[::-1], axis=0)
        assert not stream.done
        del x
        cupy.zeros((2, SIZE), "float32")
        assert isinstance(found, cupy.ndarray) and found.tolist() == [2 * SIZE] * 2
    assert axfold.quantile(cupy.arange(5), [0.5, 1]).tolist() == [2, 4]
    assert axfold.sum(cupy.ones((2, 3)), 0, out=cupy.empty(6)[::2]).tolist() == [2] * 3


def test_jax():
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    jax = pytest.importorskip("jax")
    slowly = jax.jit(
        lambda x, n: jax.lax.fori_loop(0, 300, lambda _, y: jax.numpy.roll(y, 1) + n, x)
    )
    zeros = jax.numpy.zeros(SIZE * 4, "int32")
    found = [axfold.sum(slowly(zeros, n)) for n in range(5)]
    assert all(isinstance(one, jax.Array) and one.dtype == "int64" for one in found)
    assert [int(one) for one in found] == [300 * n * SIZE * 4 for n in range(5)]
    x = jax.numpy.arange(6, dtype="bfloat16").reshape(2, 3)
    assert (axfold.mean(x, axis=0) * 2).tolist() == [3, 5, 7]
    assert axfold.quantile(x, [0, 1]).tolist() == [0, 5]
    assert axfold.describe_all({"layer": {"w": x}})["layer.w"].max == 5
