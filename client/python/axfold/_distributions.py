"""Quantiles and histograms, which add an axis to the result, and may take several requests."""

import builtins
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from axfold._concat import Concat
from axfold._core import AXF_QUANTILE, SPEC_MAX_LISTED_BINS, SPEC_MAX_QUANTILES
from axfold._errors import InvalidError
from axfold._inputs import Input
from axfold._labels import NewAxis
from axfold._libraries import library_of
from axfold._reduce import Reduction
from axfold._spec import Axis, HistogramOptions, QuantileOptions, Term, edges_are_even, edges_read
from axfold._typing import Unpack


def _quantiles(reduction: Reduction, q: ArrayLike, name: str, whole: int) -> Any:
    asked = np.asarray(q, np.float64)
    for number in asked.flat:
        if not 0 <= number <= whole:
            raise InvalidError(f"q goes from 0 to {whole}, and {number} is out of range")
    exact = [float(Fraction(repr(number)) / whole) for number in asked.ravel().tolist()]
    fractions, places = np.unique(exact, return_inverse=True)
    # An empty q gives an empty result, but its other axes and its dtype must still be learnt.
    terms = [Term(repr(f), AXF_QUANTILE, f) for f in fractions.tolist() or [0.0]]
    values: list[Any] = []
    for first in range(0, len(terms), SPEC_MAX_QUANTILES):
        values += reduction.request(terms[first : first + SPEC_MAX_QUANTILES]).values()
    if not asked.ndim:
        return reduction.deliver(values[0])
    rows = [values[place][None] for place in places] or [values[0][None][:0]]
    stack = library_of(rows[0]).concatenate(rows, 0).reshape(*asked.shape, *values[0].shape)
    if asked.ndim == 1:
        return reduction.deliver(stack, first=(NewAxis(name, asked),))
    return reduction.deliver(stack, first=tuple(NewAxis(f"{name}_{n}") for n in range(asked.ndim)))


def quantile(
    x: Input | Concat, /, q: ArrayLike, axis: Axis = None, **options: Unpack[QuantileOptions]
) -> Any:
    """Exact quantiles, with NumPy's linear interpolation. The axes of `q` come first."""
    return _quantiles(Reduction(x, axis, options), q, "quantile", 1)


def percentile(
    x: Input | Concat, /, q: ArrayLike, axis: Axis = None, **options: Unpack[QuantileOptions]
) -> Any:
    """As `quantile`, with `q` from 0 to 100."""
    return _quantiles(Reduction(x, axis, options), q, "percentile", 100)


def _counts_in_runs(reduction: Reduction, edges: NDArray[np.float64], span: object) -> Any:
    """A request's last bin takes its upper edge too, so the next request counts that bin again."""
    runs = []
    for first in builtins.range(0, edges.size - 2, SPEC_MAX_LISTED_BINS - 1):
        bins = edges[first : first + SPEC_MAX_LISTED_BINS + 1]
        runs.append(reduction.request(["histogram"], bins=bins, range=span)["histogram"])
    whole = [run[..., :-1] for run in runs[:-1]] + runs[-1:]
    return library_of(whole[0]).concatenate(whole, -1)


def histogram(
    x: Input | Concat,
    /,
    bins: int | ArrayLike = 10,
    range: tuple[float, float] | None = None,
    *,
    axis: Axis = None,
    **options: Unpack[HistogramOptions],
) -> tuple[Any, NDArray[np.float64]]:
    """The counts and the edges. The counts' last axis is the bins.

    `bins` is the edges, or a number of equal bins over `range`. Without that, one more pass finds
    the least and the greatest element. NaNs and elements outside the edges are not counted.
    """
    reduction, edges = Reduction(x, axis, options), edges_read(bins)
    if edges is not None and edges.size - 1 > SPEC_MAX_LISTED_BINS and not edges_are_even(edges):
        return reduction.deliver(_counts_in_runs(reduction, edges, range), "histogram"), edges
    results = reduction.request(["histogram"], bins=bins, range=range)
    return reduction.deliver(results["histogram"], "histogram"), results.edges
