"""The manual's jobs on published models, in $AXFOLD_MODELS, and their figures by PyTorch in f64."""

import os
from pathlib import Path

import gguf
import pytest
from support import job_follow

import axfold

MODELS = Path(os.environ.get("AXFOLD_MODELS") or "absent")
if not MODELS.is_dir():
    pytest.skip("AXFOLD_MODELS is not set", allow_module_level=True)
torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
load_file = pytest.importorskip("safetensors.torch").load_file


@pytest.fixture
def job_run(folder, monkeypatch):
    for model in MODELS.iterdir():
        if model.name != "step-1.pt":
            (folder / model.name).symlink_to(model)
    monkeypatch.chdir(folder)

    return job_follow


def differences_check(found, pairs):
    assert found.keys() == pairs.keys()
    errors = references = 0
    for name, pair in pairs.items():
        a, b = (one.double().ravel() for one in pair)
        assert found[name].max_abs_diff == (a - b).abs().max().item()
        assert found[name].count_mismatch == (a != b).sum().item()
        assert found[name].rel_l2_error == pytest.approx(((a - b).norm() / b.norm()).item(), 1e-10)
        assert found[name].cosine == pytest.approx((a @ b / a.norm() / b.norm()).item(), abs=1e-10)
        errors, references = errors + (a - b).square().sum(), references + b.square().sum()
    assert found.total.rel_l2_error == pytest.approx((errors / references).sqrt().item(), 1e-10)


def test_two_models_whose_names_differ(job_run):
    job_run("Compare two models whose names differ")
    a, b = (load_file(f"{name}/model.safetensors") for name in ("distilgpt2", "gpt2"))
    pairs = {name: (one, b[name.removeprefix("transformer.")]) for name, one in a.items()}
    differences_check(
        axfold.diff_all("distilgpt2", "gpt2", rename="transformer.=", common=True), pairs
    )


def test_a_quantisation(job_run):
    job_run("See what a quantisation did")
    source, path = "SmolLM2-135M-Instruct", "smol-Q4_K_M.gguf"
    config = transformers.AutoConfig.from_pretrained(f"./{source}")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    heads = {"q_proj": config.num_attention_heads, "k_proj": config.num_key_value_heads}
    stored = {one.name: one for one in gguf.GGUFReader(path).tensors}
    pairs = {}
    for origin, weight in load_file(f"{source}/model.safetensors").items():
        name = names.get_name(origin, [".weight"])
        if count := heads.get(origin.split(".")[-2]):
            weight = weight.unflatten(0, (count, 2, -1)).transpose(1, 2)
        pairs[name] = (
            torch.tensor(gguf.dequantize(stored[name].data, stored[name].tensor_type)),
            weight,
        )
    differences_check(axfold.diff_all(path, source), pairs)


def test_a_training_checkpoint(job_run):
    job_run("Check a training run's checkpoint")
    saved = torch.load("step-1.pt")
    tensors = {f"model.{name}": one for name, one in saved["model"].items()}
    for number, state in saved["optimizer"]["state"].items():
        tensors |= {f"optimizer.state.{number}.{name}": one for name, one in state.items()}
    found = axfold.describe_all("step-1.pt")
    assert found.keys() == tensors.keys()
    for name, one in tensors.items():
        assert (found[name].max, found[name].count_inf) == (
            one.max().item(),
            one.isinf().sum().item(),
        )
        assert found[name].mean == pytest.approx(one.double().mean().item(), 1e-6)
