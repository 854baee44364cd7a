"""Operations against NumPy in f64, over drawn shapes, strides and dtypes.

An array is private or shared, so that both the embedded engine and the daemon reduce them. The
tolerances are the documented bounds, with a little for the reference's own rounding.
"""

import math
import warnings

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import axfold

INTEGERS = [np.dtype(code) for code in "? i1 i2 i4 i8 u1 u2 u4 u8".split()]
SMALL_FLOATS = [ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2]
FLOATS = [np.dtype(kind) for kind in (np.float32, np.float64, np.float16, *SMALL_FLOATS)]


@pytest.fixture(autouse=True)
def numpy_is_quiet():
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore", RuntimeWarning)
        yield


@st.composite
def arrays(draw, dtypes=FLOATS + INTEGERS, least=1, specials=(), shape=None):
    """A view that may be stepped, reversed, permuted, broadcast, misaligned, swapped or shared."""
    dtype = draw(st.sampled_from(dtypes))
    if shape is None:
        shape = draw(st.lists(st.integers(least, 6), max_size=4))
        if shape and draw(st.booleans()):
            shape[draw(st.integers(0, len(shape) - 1))] = draw(st.integers(30, 700))
    order = draw(st.permutations(range(len(shape))))
    steps = [draw(st.sampled_from([1, 1, 1, -1, 2, -2, 0])) for _ in shape]
    stored = [
        shape[axis] * abs(step) if step else 1 for axis, step in zip(order, steps, strict=True)
    ]

    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    count = math.prod(stored)
    if dtype in FLOATS:
        values = random.normal(draw(st.sampled_from([0, 100])), 3, count)
        if specials:
            values[random.random(count) < 0.1] = draw(st.sampled_from(specials))
    elif dtype.kind == "b":
        values = random.random(count) < 0.7
    else:
        values = random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, count, dtype)
        values >>= draw(st.sampled_from([0, 8 * dtype.itemsize - 3]))

    if dtype not in SMALL_FLOATS and draw(st.integers(0, 4)) == 4:
        dtype = dtype.newbyteorder()
    offset = draw(st.sampled_from([0, 0, 1, 24]))
    allocate = draw(st.sampled_from([np.empty, axfold.empty]))
    base = np.ndarray(stored, dtype, allocate(offset + count * dtype.itemsize, np.uint8), offset)
    base[...] = values.reshape(stored)
    view = base[(*(slice(None, None, step or 1) for step in steps), ...)]
    return np.broadcast_to(view.transpose(np.argsort(order)), shape)


@st.composite
def cases(draw, **options):
    """An array, and axes in any of the ways that NumPy takes them."""
    x = draw(arrays(**options))
    if x.ndim == 0:
        return x, draw(st.sampled_from([None, ()]))
    axis = st.integers(-x.ndim, x.ndim - 1)
    return x, draw(axis | st.lists(axis, unique_by=lambda a: a % x.ndim).map(tuple) | st.none())


def native(x):
    return x.dtype if x.dtype.isnative else x.dtype.newbyteorder()


def float_result(x):
    return np.dtype(np.float32 if native(x) in FLOATS and x.itemsize < 8 else np.float64)


def bound(x, narrow, single, double):
    return double if float_result(x) == np.float64 else single if x.itemsize == 4 else narrow


def rows(x, axis):
    """The kept axes, and then one of all the reduced elements in C order."""
    axes = range(x.ndim) if axis is None else sorted(a % x.ndim for a in np.atleast_1d(axis))
    kept = [a for a in range(x.ndim) if a not in axes]
    shape = [x.shape[a] for a in kept] + [math.prod(x.shape[a] for a in axes)]
    return np.ascontiguousarray(x.transpose([*kept, *axes])).reshape(shape)


def assert_within(found, expected, dtype, error):
    """Allows `error` and one unit in the last place."""
    assert (found.dtype, found.shape) == (dtype, np.shape(expected))
    rounded = np.asarray(expected).astype(dtype)
    same = (found == rounded) | (np.isnan(found) & np.isnan(rounded))
    near = np.abs(found - np.asarray(expected)) <= error + np.spacing(np.abs(rounded))
    assert np.all(same | near), f"{found} is not {expected}"


def assert_same(found, expected):
    assert_array_equal(found, expected, strict=True)


@given(cases(least=0), st.integers(0, 2))
def test_moments_and_norms(case, ddof):
    x, axis = case
    wide = rows(x.astype(np.float64), axis)
    whole = rows(x.astype(np.float64 if native(x) in FLOATS else object), axis)
    variance = (whole - whole[..., :1]).astype(np.float64).var(-1, ddof=ddof)
    if wide.shape[-1] <= ddof:
        variance = np.full_like(variance, np.nan)
    squares = np.square(wide).sum(-1)
    expected = {
        "var": variance,
        "std": np.sqrt(variance),
        "norm1": np.abs(wide).sum(-1),
        "norm2": np.sqrt(squares),
        "sumsq": squares,
    }
    found = axfold.reduce(x, list(expected), axis, ddof=ddof)
    assert list(found) == list(expected)
    for op, value in expected.items():
        assert_within(found[op], value, float_result(x), value * bound(x, 2e-6, 2e-7, 1e-12))


@given(cases())
def test_product_and_logsumexp(case):
    x, axis = case
    wide = rows(x.astype(np.float64), axis)
    top = wide.max(-1)
    total = top + np.log(np.exp(wide - top[..., None]).sum(-1))
    error = np.maximum(1, np.abs(total)) * bound(x, 1e-6, 1e-6, 1e-13)
    assert_within(axfold.logsumexp(x, axis), total, float_result(x), error)
    if native(x) not in FLOATS:
        if np.all(rows(x.astype(object), axis).prod(-1) == np.array(x.prod(axis), object)):
            assert_same(axfold.prod(x, axis), x.prod(axis))
        else:
            with pytest.raises(axfold.InvalidError, match="overflows"):
                axfold.prod(x, axis)
    elif wide.shape[-1] <= 100:  # beyond which NumPy's running product overflows
        product = wide.prod(-1)
        error = np.abs(product) * wide.shape[-1] * 2**-51
        assert_within(axfold.prod(x, axis), product, float_result(x), error)


@given(cases(specials=[0, np.nan, np.inf, -np.inf]), st.booleans())
def test_extremes_and_counts(case, keepdims):
    x, axis = case
    exact = x.astype(float_result(x) if native(x) in FLOATS else native(x))
    for op in "min", "max", "any", "all", "count_nonzero":
        found = getattr(axfold, op)(x, axis, keepdims=keepdims)
        assert_same(found, getattr(np, op)(exact, axis, keepdims=keepdims))
    assert_same(axfold.argmin(x, axis), rows(exact, axis).argmin(-1))
    assert_same(axfold.argmax(x, axis), rows(exact, axis).argmax(-1))
    assert_same(axfold.count_nan(x, axis), np.isnan(exact).sum(axis))
    assert_same(axfold.count_inf(x, axis), np.isinf(exact).sum(axis))
    magnitudes = np.abs(exact).view(f"u{x.itemsize}") if x.dtype.kind == "i" else np.abs(exact)
    assert_array_equal(axfold.absmax(x, axis), magnitudes.max(axis))


@given(cases(), st.lists(st.floats(0, 1), min_size=1, max_size=3))
def test_quantiles(case, fractions):
    x, axis = case
    if x.dtype.kind in "iu" and x.itemsize == 8:
        x = x >> 12  # which NumPy does not round
    wide = rows(x.astype(np.float64), axis)
    expected = np.quantile(wide, fractions, -1).astype(float_result(x))
    assert_same(axfold.quantile(x, fractions, axis), expected)
    assert_same(axfold.median(x, axis), np.quantile(wide, 0.5, -1).astype(float_result(x)))


@pytest.mark.parametrize("q", [50, [], [[75, 0], [25, 75]], np.arange(101)[::-1]])
@pytest.mark.parametrize("axis", [None, 0])
def test_q_has_any_shape_and_more_values_than_a_request(q, axis):
    x = np.arange(15.0).reshape(5, 3) ** 2
    found, expected = axfold.percentile(x, q=q, axis=axis), np.percentile(x, q=q, axis=axis)
    assert type(found) is type(expected)
    assert_same(found, expected)


@given(arrays(dtypes=FLOATS + INTEGERS[1:4]), st.integers(1, 40), st.sampled_from([None, (-2, 5)]))
def test_histogram(x, bins, span):
    counts, edges = axfold.histogram(x, bins, span)
    wide = x.astype(np.float64)
    even = np.histogram_bin_edges(wide, bins, span)
    if x.dtype in (np.float16, np.float32):
        spacing = max(
            np.abs(even).max() * float(np.finfo(x.dtype).eps), float(np.spacing(x.dtype.type(0)))
        )
        if (even[-1] - even[0]) / bins >= 2 * spacing:
            even = even.astype(x.dtype).astype(np.float64)
    assert_same(edges, even)
    assert_same(counts, np.histogram(wide, edges)[0])


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_a_histogram_gives_the_edges_that_it_counted_by(dtype):
    x = np.linspace(0, 1, 11).astype(dtype)
    state = axfold.State(["histogram"], dtype, range=(0, 1)).add(x).result()
    for counts, edges in (
        axfold.histogram(x, range=(0, 1)),
        axfold.histogram(axfold.Concat([x[:4], x[4:]]), range=(0, 1)),
        (state["histogram"], state.edges),
    ):
        assert_same(edges, x.astype(np.float64))
        assert counts.tolist() == [1] * 9 + [2]


@given(
    arrays(dtypes=FLOATS + INTEGERS[1:4], specials=[np.nan, np.inf]),
    st.lists(st.floats(-9, 110) | st.integers(-9, 110) | st.just(np.inf), min_size=2),
)
def test_histogram_with_edges(x, edges):
    wide = x.astype(np.float64)
    expected = np.histogram(wide[~np.isnan(wide)], np.sort(np.float64(edges)))
    for found, wanted in zip(axfold.histogram(x, sorted(edges)), expected, strict=True):
        assert_same(found, wanted)


@given(cases(dtypes=FLOATS, specials=[np.nan]))
def test_the_nan_functions(case):
    x, axis = case
    wide = rows(x.astype(np.float64), axis)
    for name in "nanmin", "nanmax", "nanmedian":
        assert_same(
            getattr(axfold, name)(x, axis), getattr(np, name)(wide, -1).astype(float_result(x))
        )
    error = np.nansum(np.abs(wide), -1) * 2**-19
    assert_within(axfold.nansum(x, axis), np.nansum(wide, -1), float_result(x), error)
    assert_within(axfold.nanmean(x, axis), np.nanmean(wide, -1), float_result(x), error)


@given(cases(dtypes=FLOATS), st.sampled_from(["sum", "mean", "var", "std", "max"]))
def test_results_in_float64(case, op):
    x, axis = case
    wide = rows(x.astype(np.float64), axis)
    expected = getattr(np, op)(wide - wide[..., :1] * (op in ("var", "std")), -1)
    scale = np.abs(wide).sum(-1) if op in ("sum", "mean") else np.abs(expected)
    error = scale * (
        bound(x, 2e-6, 2e-7, 1e-12) if op in ("var", "std") else bound(x, 2**-20, 2**-38, 2**-47)
    )
    assert_within(getattr(axfold, op)(x, axis, dtype=np.float64), expected, np.float64, error)


@given(cases(specials=[np.nan]), st.sampled_from(["propagate", "omit"]), st.data())
def test_masks_and_omitted_nans(case, nan_policy, data):
    x, axis = case
    mask = data.draw(arrays([np.dtype(bool)], shape=x.shape[data.draw(st.integers(0, x.ndim)) :]))
    wide = x.astype(np.float64)
    taken = np.broadcast_to(mask, x.shape) & (~np.isnan(wide) | (nan_policy == "propagate"))
    found = axfold.reduce(x, ["count", "norm1"], axis, where=mask, nan_policy=nan_policy)
    assert_same(found["count"], taken.sum(axis))
    norm = rows(np.where(taken, np.abs(wide), 0), axis).sum(-1)
    assert_within(found["norm1"], norm, float_result(x), norm * bound(x, 2e-6, 2e-7, 1e-12))


@given(cases(), st.data())
def test_dot(case, data):
    a, axis = case
    b = data.draw(arrays(shape=a.shape[data.draw(st.integers(0, a.ndim)) :]))
    products = rows(np.asarray(a.astype(np.float64) * b.astype(np.float64)), axis)
    error = np.abs(products).sum(-1) * 2**-47
    assert_within(axfold.dot(a, b, axis), products.sum(-1), np.float64, error)


@given(arrays(least=0, specials=[np.nan]))
def test_put_and_get_keep_every_bit(x):
    axfold.put("drawn", x)
    found = axfold.get("drawn")
    axfold.remove("drawn")
    assert (found.dtype, found.shape) == (native(x), x.shape)
    assert found.tobytes() == x.astype(native(x)).tobytes()


@given(cases().filter(lambda case: case[0].ndim), st.data())
def test_states_of_blocks_merge_into_the_whole(case, data):
    x, axis = case
    along = data.draw(st.integers(0, x.ndim - 1))
    cuts = sorted({0, *data.draw(st.lists(st.integers(0, x.shape[along] - 1), max_size=3))})
    blocks = list(zip(cuts, np.split(x, cuts[1:], along), strict=True))
    ops = ["argmax", "norm1"]
    with axfold.State(ops, x.dtype, x.shape, axis) as whole:
        for start, block in data.draw(st.permutations(blocks)):
            origin = tuple(start if a == along else 0 for a in range(x.ndim))
            with axfold.State(ops, x.dtype, x.shape, axis) as part:
                whole.merge(part.add(block, origin=origin).to_bytes(), origin=0)
        found = whole.result()
    exact = x.astype(float_result(x) if native(x) in FLOATS else native(x))
    assert_same(found["argmax"], rows(exact, axis).argmax(-1))
    norm = np.abs(rows(x.astype(np.float64), axis)).sum(-1)
    assert_within(found["norm1"], norm, float_result(x), norm * bound(x, 2e-6, 2e-7, 1e-12))
