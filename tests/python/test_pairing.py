"""diff across names and layouts, its total, and check's zeros."""

import numpy as np
import pytest
from model_files import safetensors_write
from numpy.testing import assert_allclose
from support import command_json, command_run

import axfold

RANDOM = np.random.default_rng(0)
MODEL = {f"h.{i}.{kind}": RANDOM.normal(size=(3, 4)) for i in range(3) for kind in "vw"}


def prefixed(prefix, tensors=MODEL):
    return {prefix + name: array for name, array in tensors.items()}


def verdicts(a, b, **keywords):
    return {name: one.verdict for name, one in axfold.diff_all(a, b, **keywords).items()}


@pytest.fixture(params=["files", "memory"])
def keep(request, folder):
    """Gives a mapping as it is, or a file of it."""
    if request.param == "memory":
        return dict
    paths = (folder / f"{number}.safetensors" for number in range(99))
    return lambda tensors: safetensors_write(next(paths), tensors)


def test_renames_apply_in_turn_and_everywhere_or_at_the_start(keep):
    a = keep({"m.a.m.w": np.ones(2), "x": np.ones(2)})
    for rename, partner in [
        ({"m.": ""}, "a.w"),
        ("^m.=", "a.m.w"),
        (["=top.", "top.m=n", ".w=.k=v"], "n.a.m.k=v"),
    ]:
        assert verdicts(a, keep({partner: np.ones(2)}), rename=rename, common=True) == {
            "m.a.m.w": "equal"
        }
    with pytest.raises(axfold.InvalidError, match="OLD=NEW"):
        axfold.diff_all(a, a, rename="m.")


@pytest.mark.parametrize(
    ("own", "other", "rename"),
    [
        ("module.", "", "module.="),
        ("", "a.b/", "=a.b/"),
        ("ddp.", "orig.", "ddp.=orig."),
        ("h.", "", "^h.="),
    ],
)
def test_a_prefix_is_found_and_is_a_difference_until_it_is_named(keep, own, other, rename):
    a, b = keep(prefixed(own)), keep(prefixed(other))
    with pytest.warns(axfold.OmissionWarning) as caught:
        assert set(verdicts(a, b).values()) == {"renamed"}
    assert f"6 tensors were paired as by rename='{rename}'" in str(caught[0].message)
    assert list(verdicts(a, b, rename=rename).values()) == ["equal"] * 6


def test_a_model_is_found_in_a_training_checkpoint(folder):
    moments = {f"optimizer.state.{i}.{kind}": np.ones(1) for i in range(9) for kind in "vw"}
    a = safetensors_write(folder / "a.safetensors", prefixed("model.") | moments)
    b = safetensors_write(folder / "b.safetensors", MODEL)
    output, errors = command_run("diff", a, b, status=1)
    assert output.count("only in") == 18 and "--rename 'model.='" in errors
    assert command_run("diff", a, b, "--common")[0] == ""


def test_other_layers_are_not_taken_for_a_prefix(keep):
    a, b = ({"x": np.ones(1), f"h.{i}.v": np.ones(1), f"h.{i}.w": np.ones(1)} for i in (0, 1))
    assert sorted(verdicts(keep(a), keep(b)).values()) == [
        "equal",
        *["only_a"] * 2,
        *["only_b"] * 2,
    ]


def test_nothing_in_common_is_an_error(keep):
    with pytest.raises(axfold.Error, match="no tensor in common"):
        axfold.diff_all(keep({"a": np.ones(1)}), keep({"b": np.ones(1)}), common=True)


def test_a_transpose_is_taken_where_it_fits_better(keep):
    square, stack = RANDOM.normal(size=(5, 5)), RANDOM.normal(size=(2, 3, 4))
    b = {"wide": square[:2], "square": square, "kept": square, "stack": stack, "other": square[:2]}
    a = {"wide": square[:2].T.copy(), "square": square.T + 1e-3, "kept": square + 1e-3}
    a |= {"stack": stack.swapaxes(1, 2), "other": square[:3]}
    a["wide"][4, 1] += 1
    found = axfold.diff_all(keep(a), keep(b), transpose=True, atol=0.01)
    assert {
        name: (one.verdict, one.transposed, one.first_mismatch) for name, one in found.items()
    } == {
        "wide": ("different", True, (4, 1)),
        "square": ("close", True, None),
        "kept": ("close", False, None),
        "stack": ("equal", True, None),
        "other": ("shape", False, None),
    }
    assert axfold.diff(square[:2].T, square[:2], transpose=True).transposed


def test_the_command_says_what_it_transposed_even_of_a_pipe(folder):
    square = RANDOM.normal(size=(5, 5))
    a = safetensors_write(folder / "a.safetensors", {"w": square.T})
    b = safetensors_write(folder / "b.safetensors", {"w": square})
    output, _ = command_run("diff", a, "-", "--transpose", input=b.read_bytes())
    assert output.split()[-1] == "transposed"
    assert command_json("diff", a, b, "--transpose")[0]["transposed"] is True


def test_the_total_is_that_of_all_the_elements_whatever_is_shown(keep):
    b = MODEL | {"zeros": np.zeros(4), "same": np.full(3, 5.0)}
    a = {
        name: array + RANDOM.normal(size=array.shape) * (name != "same") / 9
        for name, array in b.items()
    }
    found = axfold.diff_all(keep(a), keep(b), atol=0.2, failures=True, sort="max_abs_diff", top=2)
    largest = {name: abs(a[name] - b[name]).max() for name in b}
    assert list(found) == sorted(largest, key=largest.get, reverse=True)[:2]
    x, y = (np.concatenate([array.ravel() for array in side.values()]) for side in (a, b))
    assert (found.total.size, found.total.count_mismatch) == (x.size, (abs(x - y) > 0.2).sum())
    assert_allclose(found.total.rel_l2_error, np.linalg.norm(x - y) / np.linalg.norm(y), 1e-12)
    assert (found.total.max_abs_diff, found.total.max_rel_diff) == (abs(x - y).max(), np.inf)


def test_check_finds_weights_that_are_all_zeros(keep):
    zeros = np.zeros((2, 3), "f4")
    tensors = {
        "lost": -zeros,
        "norm": zeros[0],
        "a.bias": zeros[0],
        "step": zeros[0, 0],
        "none": zeros[:0],
    }
    given = keep(tensors | {"sound": np.eye(3), "counts": zeros.astype("i8")})
    assert axfold.check(given) == {}
    assert axfold.check(given, zeros=True) == {
        "lost": axfold.Finding(0, 0, 0, (0, 0), zeros=True),
        "norm": axfold.Finding(0, 0, 0, (0,), zeros=True),
    }
    if not isinstance(given, dict):
        output, _ = command_run("check", given, "--zeros", status=1)
        assert output == f"{given}: lost: all zeros\n{given}: norm: all zeros\n"
