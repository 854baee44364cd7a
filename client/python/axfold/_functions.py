"""The reductions, one function each, with NumPy's names and arguments.

Each returns a new array, or a NumPy scalar if the result has no axes. A tensor on a GPU gives a
tensor there, and an object of pandas or xarray keeps its labels. Floats narrower than float64 give
float32. `axis` is one axis or several, and by default all.
"""

from typing import Any

from axfold._concat import Concat
from axfold._inputs import Input
from axfold._reduce import ask
from axfold._spec import Axis, Options, QuantileOptions, TopOptions, VarianceOptions
from axfold._typing import Unpack


def sum(x: Input | Concat, /, axis: Axis = None, **options: Unpack[Options]) -> Any:
    """The exact sum, rounded once. Integers give int64 or uint64, or raise if it overflows."""
    return ask(x, "sum", axis, options)


def prod(x: Input | Concat, /, axis: Axis = None, **options: Unpack[Options]) -> Any:
    """The product. Integers give int64 or uint64, or raise if it overflows."""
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


def topk(x: Input | Concat, /, k: int, axis: Axis = None, **options: Unpack[TopOptions]) -> Any:
    """The `k` greatest elements, greatest first, along a new last axis. NaN comes before all."""
    return ask(x, "topk", axis, {**options, "k": k})


def argtopk(x: Input | Concat, /, k: int, axis: Axis = None, **options: Unpack[TopOptions]) -> Any:
    """The indices of `topk`, in C order over the reduced axes. Ties go to the lowest."""
    return ask(x, "argtopk", axis, {**options, "k": k})


def bottomk(x: Input | Concat, /, k: int, axis: Axis = None, **options: Unpack[TopOptions]) -> Any:
    """The `k` least elements, least first, along a new last axis. NaN comes before all."""
    return ask(x, "bottomk", axis, {**options, "k": k})


def argbottomk(
    x: Input | Concat, /, k: int, axis: Axis = None, **options: Unpack[TopOptions]
) -> Any:
    """The indices of `bottomk`, in C order over the reduced axes. Ties go to the lowest."""
    return ask(x, "argbottomk", axis, {**options, "k": k})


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


def dot(a: Input, b: Input, /, axis: Axis = None, **options: Unpack[Options]) -> Any:
    """``sum(a * b, axis)`` in float64, with `b` broadcast to `a`. It is no matrix product."""
    return ask(a, "dot", axis, {**options, "other": b})
