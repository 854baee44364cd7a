"""PyTorch's tensors, on the host and on a GPU. They are skipped where it is not installed."""

import re
from pathlib import Path

import numpy as np
import pytest
from support import gpu_require

import axfold

torch = pytest.importorskip("torch")
X = torch.arange(24.0).reshape(4, 6) ** 2


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda":
        gpu_require(torch.cuda.is_available())
    return request.param


@pytest.mark.parametrize("name", ["bool", "int16", "float16", "bfloat16", "float8_e5m2", "float64"])
def test_dtypes_and_views(device, name):
    x = X.to(device, getattr(torch, name)).T[1::2]
    found = axfold.max(x, axis=1)
    assert isinstance(found, torch.Tensor if device == "cuda" else np.ndarray)
    assert found.tolist() == x.double().amax(1).tolist()
    assert axfold.State("count", x.dtype).add(x).result() == 12


def test_parameters_and_lazy_negation(device):
    assert axfold.sum(torch.nn.Parameter(X.to(device))) == X.sum()
    assert axfold.sum(torch.complex(X, X).to(device).conj().imag) == -X.sum()


def test_a_tensor_without_its_elements_is_refused(device):
    freed, shrunk = X.to(device, copy=True), X.to(device, copy=True)
    freed.untyped_storage().resize_(0)  # as FSDP leaves a parameter
    shrunk.untyped_storage().resize_(16)
    for x in freed, shrunk, X.to("meta"), X.to(device).to_sparse():
        with pytest.raises(axfold.UnsupportedError, match="does not hold its elements"):
            axfold.max(x)


def test_wrappers(folder):
    from torch.distributed.tensor import Replicate, Shard, distribute_tensor, init_device_mesh

    x = torch.tensor([1.0, 3, -999])
    assert axfold.mean(torch.masked.masked_tensor(x, x > 0)) == 2
    torch.distributed.init_process_group("gloo", f"file://{folder}/group", rank=0, world_size=1)
    try:
        mesh = init_device_mesh("cpu", (1,))
        assert axfold.max(distribute_tensor(x, mesh, [Replicate()])[1:]) == 3
        with pytest.raises(axfold.UnsupportedError, match="full_tensor"):
            axfold.max(distribute_tensor(x, mesh, [Shard(0)]))
    finally:
        torch.distributed.destroy_process_group()


@pytest.mark.parametrize("place", ["cpu", "same"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16])
def test_out(device, place, dtype):
    out = torch.empty(6, dtype=dtype, device=device if place == "same" else place)
    assert axfold.sum(X.to(device), axis=0, out=out) is out
    assert out.tolist() == X.sum(0).to(dtype).tolist() and out._version > 0


def test_a_row_of_top_k_merges_though_it_is_larger_than_the_link_takes(device):
    k = 140_000
    x = torch.arange(2 * k, dtype=torch.int32)
    state = axfold.State("topk", "int32", k=k).add(x[:1].to(device))
    state.merge(axfold.State("topk", "int32", k=k).add(x[1:]))
    assert state.result().tolist() == x.flip(0)[:k].tolist()


def test_a_training_step(device):
    torch.manual_seed(0)
    layers = torch.nn.Linear(8, 300), torch.nn.LayerNorm(300), torch.nn.Linear(300, 700)
    model = torch.nn.Sequential(*layers).to(device)
    model[1].bias.requires_grad = False
    inputs, mask = torch.randn(2, 5, 8, device=device), torch.tensor([1, 1, 1, 0, 0], device=device)
    state = axfold.State(["mean", "absmax"], torch.float32, (None, 300), axis=0)
    model[0].register_forward_hook(lambda _, __, y: state.add(y, where=mask[:, None]) and None)
    before = {name: one.clone() for name, one in model.state_dict().items()}
    model(inputs).square().sum().backward()
    torch.optim.SGD(model.parameters(), 0.1).step()

    seen = torch.nn.functional.linear(inputs, before["0.weight"], before["0.bias"])[:, :3]
    torch.testing.assert_close(torch.as_tensor(state.result()["mean"]), seen.mean((0, 1)))
    gradients = {name: one.grad for name, one in model.named_parameters()}
    present = [one for one in gradients.values() if one is not None]
    norm = axfold.norm2(axfold.Concat(gradients))
    assert float(norm) == pytest.approx(float(torch.nn.utils.get_total_norm(present)), rel=1e-5)
    for name, found in axfold.describe_all(gradients).items():
        own = gradients[name].double()
        assert (found.min, found.max, found.shape) == (own.min(), own.max(), own.shape)
        assert found.std == pytest.approx(float(own.std(correction=0)), rel=1e-5)
    moved = axfold.diff_all(model.state_dict(), before)
    assert [name for name, one in moved.items() if not one.differs] == ["1.bias"]
    assert not axfold.check(gradients)
    gradients["2.weight"][5, 7] = torch.inf
    assert axfold.check(gradients) == {"2.weight": axfold.Finding(0, 1, 0, (5, 7))}


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/jobs.md"])
def test_the_manuals_examples(page, folder, monkeypatch):
    gpu_require(torch.cuda.is_available())
    monkeypatch.chdir(folder)
    text = (Path(__file__).parents[2] / page).read_text()
    blocks = re.findall(r"^```python\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    examples = [block for block in blocks if re.search(r"^import.*torch", block, re.MULTILINE)]
    assert examples
    if "./distilgpt2" in text:  # a small model of its kind stands for the download
        transformers = pytest.importorskip("transformers")
        config = transformers.GPT2Config(n_layer=6, n_embd=32, n_head=2)
        transformers.GPT2LMHeadModel(config).save_pretrained("distilgpt2")
    for example in examples:
        exec(example, {"axfold": axfold, "np": np})


@pytest.mark.parametrize("zipped", [True, False])
def test_files_that_torch_saves(folder, zipped):
    model = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.BatchNorm1d(4))
    optimizer = torch.optim.AdamW(model.parameters())
    model(torch.randn(5, 3)).square().sum().backward()
    optimizer.step()
    state = {"model": model.state_dict(), "optimizer": {"state": optimizer.state_dict()["state"]}}
    base = torch.randn(4, 6)
    state["views"] = [base.T, base[1:, ::2], base.bfloat16(), torch.complex(base, base).conj().imag]
    path = folder / "a.pt"
    torch.save({**state, "epoch": 3}, path, _use_new_zipfile_serialization=zipped)
    state["views"][-1] = -base
    assert {one.verdict for one in axfold.diff_all(path, state).values()} == {"equal"}
    torch.save(model, path, _use_new_zipfile_serialization=zipped)
    assert {one.verdict for one in axfold.diff_all(path, model.state_dict()).values()} == {"equal"}
