"""What has been released stays: the names in released.txt, and the pickles that users keep.

Run as a program, this prints the package's names in that file's form. Add what is new to the file,
and take nothing from it. Never make the pickles again.
"""

import inspect
import pickle
import typing
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from support import command_json, command_run

import axfold
import axfold.dask

HERE = Path(__file__).parent
# Of the f32 [0.05, 0.7, 0.7, 0.95], in ten bins from 0 to 1. 0.7 lies just below its f64 edge.
HISTOGRAM = HERE.parent / "integration" / "states" / "v1-f32-histogram.state"


def public():
    """Each public name with its object, methods too."""
    for module in axfold, axfold.dask:
        for name in module.__all__:
            thing = getattr(module, name)
            yield f"{module.__name__}.{name}", thing
            for key in vars(thing) if isinstance(thing, type) else ():
                member = getattr(thing, key, None)
                if (key == "__init__" and thing is not axfold.Resident) or not key.startswith("_"):
                    if inspect.isfunction(member) or inspect.ismethod(member):
                        yield f"{module.__name__}.{name}.{key}", member


def function_facts(function):
    """How many arguments it needs; and each parameter's place, keyword and default."""
    named = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    yield f"needs:{sum(p.default is p.empty and p.kind != p.VAR_KEYWORD for p in named)}"
    for place, p in enumerate(named):
        default = "" if p.default is p.empty else f"={p.default!r}"
        yield {
            p.POSITIONAL_ONLY: f"{place}{default}",
            p.POSITIONAL_OR_KEYWORD: f"{place}:{p.name}{default}",
            p.KEYWORD_ONLY: f"{p.name}{default}",
            p.VAR_KEYWORD: "**",
        }[p.kind].replace(" ", "")


def facts(thing):
    if inspect.isfunction(thing) or inspect.ismethod(thing):
        return list(function_facts(thing))
    if not isinstance(thing, type):
        return []
    bases = [f"is:{base.__name__}" for base in thing.__mro__[1:-1]]
    members = {**inspect.get_annotations(thing), **vars(thing)}
    return bases + [key for key in members if not key.startswith("_")]


def test_names_and_signatures_stay():
    present = {name: facts(thing) for name, thing in public()}
    for name, *recorded in map(str.split, (HERE / "released.txt").read_text().splitlines()):
        assert set(recorded) <= set(present[name]), name


def test_annotations_can_be_evaluated():
    for _, thing in public():
        if inspect.isroutine(thing) or isinstance(thing, type):
            typing.get_type_hints(thing)
    assert typing.get_type_hints(axfold.sum)["axis"] == axfold.Axis


def test_a_stored_pickle_goes_on():
    """It took the uint8 rows [1, 9] and [4, 2] of five, along axis 0 and with keepdims."""
    state = pickle.loads((HERE / "state.pickle").read_bytes())
    found = state.add(np.array([[7, 3]], "uint8")).result()
    assert {op: value.tolist() for op, value in found.items()} == {
        "argmax": [[2, 0]],
        "p50.0": [[4, 3]],
    }
    with pytest.raises(axfold.InvalidError, match="room for 5"):
        state.add(np.zeros((3, 2), "uint8"))


def test_stored_pickles_of_groups_go_on():
    """They took the int16 [5, 1, 7] by [0, 1, 0], and the second with the weights [1, 2, 3]."""
    top, weighted = pickle.loads((HERE / "groups.pickle").read_bytes())
    batch, by = np.array([6, 3], "int16"), [0, 1]
    assert top.add(batch, by=by).result().tolist() == [[2, 3], [4, 1]]
    found = weighted.add(batch, by=by, weights=[4, 2]).result()
    assert (found["mean"].tolist(), found["histogram"].tolist()) == ([6.25, 2], [[0, 8], [4, 0]])
    assert found["var"].tolist() == pytest.approx([0.4375, 1], rel=1e-12)


def test_a_stored_histogram_keeps_its_edges():
    saved, seven = HISTOGRAM.read_bytes(), np.float32([0.7])
    even = np.linspace(0, 1, 11)

    def new(**options):
        return axfold.State(["histogram"], "float32", **options)

    empty = new(bins=10, range=(0, 1)).merge(saved)
    listed = new(bins=even).merge(saved)
    for state in axfold.State.from_bytes(saved), empty, listed:
        found = pickle.loads(pickle.dumps(state.add(seven))).add(seven).result()
        assert found["histogram"].tolist() == [1, 0, 0, 0, 0, 0, 4, 0, 0, 1]
        assert found.edges.tolist() == state.result().edges.tolist() == even.tolist()

    rounded = new(bins=10, range=(0, 1)).add(seven)
    for state, other in (rounded, saved), (empty, rounded):
        with pytest.raises(axfold.InvalidError, match="keeps its edges in float64"):
            state.merge(other)
    assert rounded.result()["histogram"].tolist() == [0, 0, 0, 0, 0, 0, 0, 1, 0, 0]


@pytest.mark.parametrize(
    ("dtype", "high"), [("float32", 1), ("float16", 1), (ml_dtypes.bfloat16, 1 + 2**-7)]
)
def test_histograms_merge_where_rounding_moves_no_edge(dtype, high):
    x = np.array([0.5], dtype)
    rounded = axfold.State("histogram", dtype, bins=4, range=(0, high)).add(x)
    listed = axfold.State("histogram", dtype, bins=np.linspace(0, high, 5)).add(x)
    expected = 2 * np.histogram([0.5], 4, (0, high))[0]
    assert rounded.merge(listed).result().tolist() == expected.tolist()


def test_the_command_makes_states_that_merge_with_a_stored_histogram(folder):
    np.save(folder / "x.npy", np.float32([0.7]))
    reduce = "reduce", "histogram", folder / "x.npy", "--range", "0,1", "--save-state"
    command_run(*reduce, folder / "rounded.state")
    command_run(*reduce, folder / "kept.state", "--f64-edges")
    assert "in f64" in command_run("merge", HISTOGRAM, folder / "rounded.state", status=2)[1]
    (found,) = command_json("merge", HISTOGRAM, folder / "kept.state")
    assert found["results"]["histogram"]["values"] == [1, 0, 0, 0, 0, 0, 3, 0, 0, 1]
    assert found["results"]["histogram"]["edges"] == np.linspace(0, 1, 11).tolist()
    (found,) = command_json("merge", folder / "rounded.state")
    assert found["results"]["histogram"]["edges"] == [n / 10 for n in range(11)]


def test_a_pickle_names_only_its_class_and_opens_without_a_daemon(folder, monkeypatch):
    class Unpickler(pickle.Unpickler):
        def find_class(self, module, name):
            assert (module, name) in [("axfold", "State"), ("axfold", "Resident")]
            return super().find_class(module, name)

    state = axfold.State("var", np.float32, np.int64(9), ddof=np.float32(1)).add(np.ones(2, "f4"))
    resident = axfold.put("x", [1, 2])
    axfold.remove("x")
    (folder / "x.pickle").write_bytes(pickle.dumps((state, resident)))
    saved, shown = state.to_bytes(), repr((state, resident))
    with monkeypatch.context() as patch, open(folder / "x.pickle", "rb") as file:
        patch.setenv("AXFOLD_SOCKET", str(folder / "absent"))
        copies = Unpickler(file).load()
        assert repr(copies) == shown
        assert axfold.State.from_bytes(copies[0].to_bytes()).to_bytes() == saved
    assert copies[0].add(np.float32(4)).result() == 3


if __name__ == "__main__":
    for name, thing in public():
        print(name, *facts(thing))
