"""Sums against rational arithmetic, bit for bit, and what a plain f64 would get wrong."""

import math
import pickle
from fractions import Fraction
from pathlib import Path

import dask.array as da
import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from support import command_json, command_run, gpu_require
from test_numpy import FLOATS, INTEGERS, cases, float_result, native, rows

import axfold
import axfold.dask

OPS = ["sum", "mean", "norm1"]
T = 1_700_000_000_000_000_000  # a time stamp, in nanoseconds


@pytest.fixture(params=["cpu", "cuda"], scope="module")
def device(request):
    if request.param == "cuda":
        gpu_require("cuda:0" in axfold.devices())
    return request.param


def rounded(exact, dtype):
    """To the nearest, with ties to even."""
    if exact == 0:
        return 0.0
    info = np.finfo(dtype)
    power = exact.numerator.bit_length() - exact.denominator.bit_length()
    power -= abs(exact) < Fraction(2) ** power
    unit = Fraction(2) ** (max(power, info.minexp) - info.nmant)
    size = round(abs(exact) / unit) * unit
    return (math.inf if size > Fraction(float(info.max)) else float(size)) * (-1) ** (exact < 0)


def row_expect(op, row, dtype):
    terms = [abs(term) for term in row] if op == "norm1" else row
    if not terms:
        return math.nan if op == "mean" else 0
    if not all(map(math.isfinite, terms)):
        return sum(term for term in terms if not math.isfinite(term))
    if all(term == 0 and math.copysign(1, term) < 0 for term in terms):
        return -0.0
    total = sum(map(Fraction, terms))
    if dtype.kind != "f":
        return int(total)
    return rounded(total / len(terms) if op == "mean" else total, dtype)


def expect(x, axis):
    """Leaves out an integer sum that overflows."""
    table = rows(x.astype(np.float64 if native(x) in FLOATS else object), axis)
    lines = table.reshape(math.prod(table.shape[:-1]), table.shape[-1]).tolist()
    expected = {}
    for op in OPS:
        dtype = axfold.result_dtype(op, native(x))
        values = [row_expect(op, line, dtype) for line in lines]
        if dtype.kind == "f":
            values = [math.nan if math.isnan(value) else value for value in values]
        elif not all(np.iinfo(dtype).min <= value <= np.iinfo(dtype).max for value in values):
            continue
        expected[op] = np.array(values, dtype).reshape(table.shape[:-1])
    return expected


def assert_bits(found, expected):
    for op, value in expected.items():
        own = np.asarray(found[op])
        assert (own.dtype, own.shape) == (value.dtype, value.shape), op
        assert own.tobytes() == value.tobytes(), f"{op} is {own}, not {value}"


def floats_draw(random, dtype, kind, count):
    info = ml_dtypes.finfo(dtype)
    signs = random.choice([-1.0, 1.0], count)
    if kind == "subnormal":
        return signs * random.integers(0, 2**info.nmant + 2, count) * float(info.smallest_subnormal)
    if kind == "largest":
        return signs * float(info.max) / random.choice([1, 1, 2], count)
    if kind == "zeros":
        return random.choice([-0.0, 0.0], count, p=[1 - 0.5 / count, 0.5 / count])
    if kind == "ties":  # 1, half an ulp of the result, and perhaps something far below
        half = max(-np.finfo(float_result(np.empty(0, dtype))).nmant - 1, info.minexp)
        return signs * 2.0 ** random.choice([0, half, half, info.minexp], count)
    spread = 40 if kind == "spread" else info.maxexp - info.minexp
    top = random.integers(info.minexp, info.maxexp - 1)
    return signs * random.uniform(1, 1.7, count) * 2.0 ** (top - random.integers(0, spread, count))


@st.composite
def matrices(draw):
    """Its columns are hard to add up."""
    dtype = draw(st.sampled_from(FLOATS[:2] + FLOATS + INTEGERS[1:]))
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    shape = draw(st.sampled_from([(2, 40), (3, 70), (9, 33), (67, 5), (300, 3), (2500, 1)]))
    if dtype in FLOATS:
        kinds = ["subnormal", "largest", "zeros", "ties", "spread", "wide"]
        x = floats_draw(random, dtype, draw(st.sampled_from(kinds)), math.prod(shape))
    else:
        x = random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, math.prod(shape), dtype, True)
    x = x.astype(dtype).reshape(shape)
    if dtype.kind != "u" and draw(st.booleans()):  # all but one row cancel
        x = random.permutation(np.concatenate([x, -x[1:]]))
    return x


def shards_reduce(x, ops, device, random):
    """Merges their states in any order and grouping."""
    cuts = np.sort(random.integers(0, len(x) + 1, random.integers(1, 6)))
    shape = (None, *x.shape[1:])
    states = [
        axfold.State(ops, x.dtype, shape, 0, device=random.choice(["cpu", device])).add(shard)
        for shard in np.split(x, cuts)
    ]
    while len(states) > 1:
        taken = states.pop(random.integers(len(states)))
        states[random.integers(len(states))].merge(pickle.loads(pickle.dumps(taken)))
    return states[0].result()


@given(cases(least=0, specials=[0, np.nan, np.inf, -np.inf]))
def test_any_view_and_axes(case):
    x, axis = case
    expected = expect(x, axis)
    assert_bits(axfold.reduce(x, list(expected), axis), expected)
    if "sum" not in expected:
        with pytest.raises(axfold.InvalidError, match="overflows"):
            axfold.sum(x, axis)


@given(matrices(), st.integers(0, 2**32))
def test_any_layout_and_split(device, x, seed):
    random = np.random.default_rng(seed)
    expected = expect(x, 0)
    ops = list(expected)
    for view, axis in (x, 0), (x[::-1], 0), (x.T.copy(), 1), (x.T.copy()[:, ::-1], 1):
        assert_bits(axfold.reduce(view, ops, axis, device=device), expected)
    assert_bits(axfold.reduce(x, [*ops, "std", "max"], 0, device=device), expected)
    padded = np.concatenate([x, x])
    where = (np.arange(len(padded)) < len(x))[:, None]
    assert_bits(axfold.reduce(padded, ops, 0, where=where, device=device), expected)
    parts = axfold.Concat(np.array_split(x, 2))
    assert_bits(axfold.reduce(parts, ops, 0, device=device), expected)
    assert_bits(shards_reduce(x, ops, device, random), expected)
    chunked = da.from_array(x, (len(x) // 3 + 1, -1))
    assert_bits(axfold.dask.reduce(chunked, ops, 0, split_every=2).compute(), expected)
    whole = expect(x, None)
    assert_bits(axfold.reduce(x, list(whole), device=device), whole)


@pytest.mark.parametrize(
    ("op", "x", "expected"),
    [
        ("mean", [1.5e308, 1.5e308], 1.5e308),
        ("sum", [1.5e308, 1.5e308, -1.5e308, -1.5e308], 0),
        ("sum", np.float32([2.0**100, 1, -(2.0**100)]), 1),
        ("sum", [2**63 - 1, 2**63 - 1, -(2**63), 5 - 2**63], 3),
        ("mean", [T] * 6, T),
        ("prod", [2**62, 2**62, 0], 0),
        ("prod", [-(2**62), 2], -(2**63)),
        ("var", T + np.arange(0, 50, 10), 200),
        ("var", np.uint64([2**64 - 1, 2**64 - 3]), 1),
        ("std", [1.5e308, -1.5e308], 1.5e308),
        ("median", [-(2**62) + 1, 2**62 + 2], 1.5),
        ("p99.9", [*range(1000), math.inf], 999),
    ],
)
def test_nothing_is_lost_on_the_way(device, op, x, expected):
    assert axfold.reduce(x, op, device=device) == expected


@pytest.mark.parametrize(
    ("op", "x"),
    [
        ("sum", [T] * 6),
        ("sum", np.uint64([2**64 - 1, 1])),
        ("prod", [2**62, 2]),
        ("prod", np.full(64, 2, np.uint8)),
    ],
)
def test_an_integer_that_overflows_is_an_error(device, op, x):
    with pytest.raises(axfold.InvalidError, match="overflows"):
        axfold.reduce(x, op, device=device)
    with pytest.raises(axfold.InvalidError, match="overflows"):
        axfold.State(op, np.asarray(x).dtype, device=device).add(x).result()
    assert axfold.sum([1, 2], device=device) == 3


@pytest.mark.parametrize("scale", [2.0**600, 2.0**-600])
def test_two_inputs_at_any_scale(device, scale):
    a, b = np.array([3, 4]) * scale, np.array([4, 3]) * scale
    found = axfold.reduce(a, ["cosine", "rel_l2_error", "l2_error"], other=b, device=device)
    expected = {"cosine": 0.96, "rel_l2_error": 2**0.5 / 5, "l2_error": 2**0.5 * scale}
    assert dict(found) == pytest.approx(expected, rel=1e-12, abs=0)
    assert axfold.reduce(a, "dot", other=[4 * scale, -3 * scale], device=device) == 0


def test_histograms_of_large_integers_and_narrow_floats(device):
    assert_array_equal(axfold.histogram(T + 1000 * np.arange(10), 10, device=device)[0], [1] * 10)
    assert sorted(axfold.histogram([1e17] * 3, 10, device=device)[0])[-2:] == [0, 3]
    x = np.float32([0.7, 0.8, 0.9, 1, 1.1])
    assert_array_equal(axfold.histogram(x, 4, (0.7, 1.1), device=device)[0], [1, 1, 1, 2])


def test_a_range_of_time_stamps_loses_none_of_them(folder):
    x = T + np.arange(200, 300)
    assert axfold.histogram(x, 1, (x[0], int(x[-1])))[0] == x.size
    np.save(folder / "x.npy", x)
    [found] = command_json(
        "reduce", "histogram", folder / "x.npy", "--bins=1", f"--range={x[0]},{x[-1]}"
    )
    assert found["results"]["histogram"]["values"] == [x.size]


def test_a_total_error_outlasts_a_norm_that_overflows():
    b = {"w": np.full(16, 1e308)}
    assert axfold.diff_all({"w": b["w"] * 0.875}, b).total.rel_l2_error == pytest.approx(0.125)


def test_a_total_mean_shows_no_digit_that_rounding_made(folder):
    np.savez(folder / "x.npz", a=np.float32([1, 0, 0]), b=np.float32([-1, 0, 0, 0, 0, 0, 0]))
    assert command_run("describe", folder / "x.npz")[0].splitlines()[-1].split()[4] == "0"


def test_a_version_1_variance_of_the_largest_integers_stays_small():
    path = Path(__file__).parents[1] / "integration" / "states" / "v1-u64-largest.state"
    assert axfold.State.from_bytes(path.read_bytes()).result()["var"] == 0  # of 2^64 - 1, thrice


def test_a_cameras_running_moments_take_48_bytes_a_pixel(device):
    frame = np.arange(4096 * 4096, dtype=np.uint16).reshape(1, 4096, 4096) >> 1
    with axfold.State(["mean", "std"], frame.dtype, (None, 4096, 4096), 0, device=device) as state:
        found = state.add(frame).add(frame + 2).result()
        assert np.frombuffer(state.to_bytes(), "<i8")[15:18].sum() * 8 <= 48
    assert_array_equal(found["mean"], frame[0] + 1)
    assert_array_equal(found["std"], 1)


def test_percentiles_of_thousands_of_channels(device):
    x = np.random.default_rng(1).normal(size=(1001, 4096)).astype(ml_dtypes.bfloat16)
    with axfold.State("p99.9", x.dtype, (None, 4096), 0, device=device) as state:
        found = state.add(x[:500]).add(x[500:]).result()
    assert_array_equal(found, np.sort(x.astype(np.float32), 0)[999])
