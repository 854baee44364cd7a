"""The reductions, one function each, with NumPy's names and arguments.

Each returns a new array, or a NumPy scalar if the result has no axes. Floats narrower than float64
give float32. `axis` is one axis or several, and by default all.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from axfold._constants import AXF_QUANTILE, SPEC_MAX_QUANTILES
from axfold._errors import InvalidError
from axfold._inputs import Concat, Input
from axfold._reduce import ask
from axfold._spec import (
    Axis,
    HistogramOptions,
    Options,
    QuantileOptions,
    Term,
    VarianceOptions,
)
from axfold._typing import Unpack


def sum(x: Input | Concat, /, axis: Axis = None, **options: Unpack[Options]) -> Any:
    """The sum. Integers give int64, or uint64 if unsigned, and wrap."""
    return ask(x, "sum", axis, options)


def prod(x: Input | Concat, /, axis: Axis = None, **options: Unpack[Options]) -> Any:
    """The product. Integers give int64, or uint64 if unsigned, and wrap."""
    return ask(x, "prod", axis, options)


def mean(x: Input | Concat, /, axis: Axis = None, **options: Unpack[Options]) -> Any:
    """The arithmetic mean; NaN for no elements."""
    return ask(x, "mean", axis, options)


def var(x: Input | Concat, /, axis: Axis = None, **options: Unpack[VarianceOptions]) -> Any:
    """The variance, with the divisor n - ddof. It is accurate whatever the mean."""
    return ask(x, "var", axis, options)


def std(x: Input | Concat, /, axis: Axis = None, **options: Unpack[VarianceOptions]) -> Any:
    """The standard deviation, with the divisor n - ddof."""
    return ask(x, "std", axis, options)


def norm1(x: Input | Concat, /, axis: Axis = None, **options: Unpack[Options]) -> Any:
    """The sum of magnitudes."""
    return ask(x, "norm1", axis, options)


def norm2(x: Input | Concat, /, axis: Axis = None, **options: Unpack[Options]) -> Any:
    """The Euclidean norm, which neither overflows nor underflows on the way."""
    return ask(x, "norm2", axis, options)


def sumsq(x: Input | Concat, /, axis: Axis = None, **options: Unpack[Options]) -> Any:
    """The sum of squares."""
    return ask(x, "sumsq", axis, options)


def logsumexp(x: Input | Concat, /, axis: Axis = None, **options: Unpack[Options]) -> Any:
    """``log(sum(exp(x)))``, without overflow."""
    return ask(x, "logsumexp", axis, options)


def min(x: Input | Concat, /, axis: Axis = None, **options: Unpack[Options]) -> Any:
    """The least element. An input of no elements is an error."""
    return ask(x, "min", axis, options)


def max(x: Input | Concat, /, axis: Axis = None, **options: Unpack[Options]) -> Any:
    """The greatest element. An input of no elements is an error."""
    return ask(x, "max", axis, options)


def absmax(x: Input | Concat, /, axis: Axis = None, **options: Unpack[Options]) -> Any:
    """The greatest magnitude. Integers give the unsigned dtype of their width."""
    return ask(x, "absmax", axis, options)


def argmin(x: Input | Concat, /, axis: Axis = None, **options: Unpack[Options]) -> Any:
    """The first least element's index, in C order over the reduced axes."""
    return ask(x, "argmin", axis, options)


def argmax(x: Input | Concat, /, axis: Axis = None, **options: Unpack[Options]) -> Any:
    """The first greatest element's index, in C order over the reduced axes."""
    return ask(x, "argmax", axis, options)


def any(x: Input | Concat, /, axis: Axis = None, **options: Unpack[Options]) -> Any:
    """Whether any element is not zero."""
    return ask(x, "any", axis, options)


def all(x: Input | Concat, /, axis: Axis = None, **options: Unpack[Options]) -> Any:
    """Whether no element is zero."""
    return ask(x, "all", axis, options)


def count(x: Input | Concat, /, axis: Axis = None, **options: Unpack[Options]) -> Any:
    """How many elements are taken, after `where` and `nan_policy`."""
    return ask(x, "count", axis, options)


def count_nonzero(x: Input | Concat, /, axis: Axis = None, **options: Unpack[Options]) -> Any:
    """How many elements are not zero."""
    return ask(x, "count_nonzero", axis, options)


def count_nan(x: Input | Concat, /, axis: Axis = None, **options: Unpack[Options]) -> Any:
    """How many elements are NaN."""
    return ask(x, "count_nan", axis, options)


def count_inf(x: Input | Concat, /, axis: Axis = None, **options: Unpack[Options]) -> Any:
    """How many elements are infinite."""
    return ask(x, "count_inf", axis, options)


def median(x: Input | Concat, /, axis: Axis = None, **options: Unpack[QuantileOptions]) -> Any:
    """The median. It is exact, and makes no sorted copy."""
    return ask(x, "median", axis, options)


def _quantiles(x: Input | Concat, q: ArrayLike, whole: int, axis: Axis, options: Any) -> Any:
    asked = np.asarray(q, np.float64)
    for number in asked.flat:
        if not 0 <= number <= whole:
            raise InvalidError(f"q goes from 0 to {whole}, and {number} is out of range")
    fractions, places = np.unique(asked.ravel() / whole, return_inverse=True)
    # An empty q gives an empty result, but its other axes and its dtype must still be learnt.
    terms = [Term(repr(f), AXF_QUANTILE, f) for f in fractions.tolist() or [0.0]]
    values: list[Any] = []
    for first in range(0, len(terms), SPEC_MAX_QUANTILES):
        values += ask(x, terms[first : first + SPEC_MAX_QUANTILES], axis, dict(options)).values()
    return np.stack(values)[places.reshape(asked.shape)]


def quantile(
    x: Input | Concat, /, q: ArrayLike, axis: Axis = None, **options: Unpack[QuantileOptions]
) -> Any:
    """Exact quantiles, with NumPy's linear interpolation. The axes of `q` come first."""
    return _quantiles(x, q, 1, axis, options)


def percentile(
    x: Input | Concat, /, q: ArrayLike, axis: Axis = None, **options: Unpack[QuantileOptions]
) -> Any:
    """As `quantile`, with `q` from 0 to 100."""
    return _quantiles(x, q, 100, axis, options)


def histogram(
    x: Input | Concat,
    /,
    bins: int = 10,
    range: tuple[float, float] | None = None,
    *,
    axis: Axis = None,
    **options: Unpack[HistogramOptions],
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """The counts and the edges of equal bins. The counts' last axis is the bins.

    NaNs and elements outside `range` are not counted. Without it, one more pass finds the least
    and the greatest element.
    """
    results = ask(x, ["histogram"], axis, {**options, "bins": bins, "range": range})
    return results["histogram"], results.edges


def dot(a: Input, b: Input, /, axis: Axis = None, **options: Unpack[Options]) -> Any:
    """``sum(a * b, axis)`` in float64, with `b` broadcast to `a`. It is no matrix product."""
    return ask(a, "dot", axis, {**options, "other": b})
