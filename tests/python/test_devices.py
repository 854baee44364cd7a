"""Where tensors and states are kept, by a daemon whose GPU is a mock."""

import pickle

import numpy as np
import pytest
from support import command_json, daemon_run

import axfold

X = np.arange(6, dtype=np.float32)


@pytest.fixture
def options():
    return []


@pytest.fixture(autouse=True)
def gpu(elsewhere, options):
    with daemon_run(elsewhere, *options, program="axfoldd-faulty"):
        if "cuda:0" not in axfold.devices():
            pytest.skip("the mock GPU needs CUDA's headers")
        yield


def test_put_takes_the_named_device_else_the_sources_else_the_gpu():
    assert axfold.put("x", X).device == "cuda:0"
    assert axfold.put("x", "@x", device="cpu").device == "cpu"
    assert axfold.put("y", "@x", device="auto").device == "cpu"


@pytest.mark.parametrize("options", [["--no-export"]])
def test_a_daemon_that_forbids_exports_still_keeps_a_tensor():
    x = axfold.put("x", X)
    assert (x.device, axfold.sum(x)) == ("cuda:0", 15)
    with pytest.raises(BufferError, match="export"):
        x.__dlpack__()


@pytest.mark.parametrize("spell", [lambda x: x, lambda x: f"@{x.name}"], ids=["object", "name"])
def test_a_state_follows_a_batch_to_its_gpu(spell):
    batch = spell(axfold.put("x", 2 * X))
    state = axfold.State(["sum", "argmax"], X.dtype).add(X)
    assert state.result().device == "cpu"
    found = state.add(batch).add(X).result()
    assert (found, found.device) == ({"sum": 60, "argmax": 11}, "cuda:0")
    with pytest.raises(axfold.InvalidError, match="cuda:0"):
        axfold.State("sum", X.dtype, device="cpu").add(batch)


class TestFullGpu:
    @pytest.fixture
    def options(self, elsewhere):
        (elsewhere / "axfoldd.conf").write_text("[limits]\ndevice_memory = 2M\n")
        return []

    def test_a_state_that_cannot_follow_a_batch_stays_usable(self):
        batch = axfold.put("x", np.ones(2**19, X.dtype))
        state = axfold.State("sum", X.dtype).add(X)
        with pytest.raises(axfold.LimitError):
            state.add(batch)
        assert state.add(X).result() == 30


def test_a_state_follows_an_unpickled_batch_to_where_it_is_now():
    was_on_cpu = pickle.dumps(axfold.put("x", X, device="cpu"))
    was_on_gpu = pickle.dumps(axfold.put("x", X))
    for pickled, device in (was_on_cpu, "cuda:0"), (was_on_gpu, "cpu"):
        axfold.put("x", X, device=device)
        found = axfold.State(["sum"], X.dtype).add(pickle.loads(pickled)).result()
        assert (found, found.device) == ({"sum": 15}, device)


@pytest.mark.parametrize("axis", [None, 0, 1])
def test_a_join_keeps_its_order_when_it_moves_to_a_gpu(axis):
    parts = [X.reshape(2, 3), 2 * X.reshape(2, 3), X.reshape(2, 3)]
    joined = axfold.Concat([parts[0], axfold.put("x", parts[1]), parts[2]])
    for op, found in axfold.reduce(joined, ["sum", "argmin", "argmax"], axis).items():
        np.testing.assert_array_equal(found, getattr(np, op)(np.concatenate(parts), axis))


def test_a_join_runs_on_the_gpu_of_any_tensor_or_of_its_mask():
    x, mask = axfold.put("x", X.reshape(2, 3)), axfold.put("mask", [True, False, True])
    found = axfold.reduce(axfold.Concat([X.reshape(2, 3), x, "@x"]), ["sum"])
    assert (found, found.device) == ({"sum": 45}, "cuda:0")
    assert axfold.sum(axfold.Concat([X.reshape(2, 3)] * 2), where=mask) == 20


@pytest.mark.parametrize(("axis", "sums"), [(0, [6, 10, 14]), (1, [3, 12, 3, 12])])
def test_the_command_saves_a_state_of_tensors_on_a_gpu(elsewhere, axis, sums):
    axfold.put("x", X.reshape(2, 3))
    options = "--concat", "--axis", axis, "--save-state", elsewhere / "x.state"
    (found,) = command_json("reduce", "sum", "@x", "@x", *options)
    assert found["results"]["sum"]["values"] == sums
