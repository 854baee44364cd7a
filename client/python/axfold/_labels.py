"""Axes by name, and results that keep the labels of a pandas or xarray input."""

import sys
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np

from axfold._annotated import Annotated
from axfold._arguments import several
from axfold._errors import InvalidError

_PANDAS_AXES = ("index", "columns")


class NewAxis(NamedTuple):
    """One that an operation adds to its result."""

    name: str
    labels: Any = None


def pandas_label(result: Annotated) -> Any:
    pandas = sys.modules["pandas"]
    kind = {1: pandas.Series, 2: pandas.DataFrame}.get(result.values.ndim)
    return result.values if kind is None else kind(result.values, *result.labels, copy=False)


def xarray_labeller(x: Any) -> Callable[[Annotated], Any]:
    """Of a DataArray or a Variable. Attributes, such as a unit, may not hold for the result."""

    def label(result: Annotated) -> Any:
        xarray = sys.modules["xarray"]
        if not hasattr(x, "coords"):
            return xarray.Variable(result.names, result.values)
        indexes = dict(zip(result.names, result.labels, strict=True))
        sizes = zip(result.names, result.values.shape, strict=True)
        # A coordinate stays if all its axes stay whole.
        whole = {
            name
            for name, size in sizes
            if x.sizes.get(name) == size and (indexes[name] is None) == (name not in x.indexes)
        }
        kept = x.coords.to_dataset().drop_dims(set(x.dims) - whole, errors="ignore").coords
        array = xarray.DataArray(result.values, kept, result.names, name=x.name)
        new = {name: own for name, own in indexes.items() if name not in whole and own is not None}
        return array.assign_coords(new)

    return label


def has_name(axis: Any) -> bool:
    return (
        axis is not None
        and type(axis) is not int
        and any(isinstance(one, str) for one in several(axis))
    )


def axes_find(x: Annotated, axis: Any) -> Any:
    """`axis`, with numbers in place of any names."""
    if axis is None or type(axis) is int:
        return axis
    given = several(axis)
    names: tuple[Hashable, ...] = x.names
    if x.labeller is pandas_label:
        names = _PANDAS_AXES[: len(x.labels)]
    if not names:
        return given
    for one in given:
        if isinstance(one, str) and names.count(one) != 1:
            raise InvalidError(f"{one!r} does not name one of the axes {names}")
    return tuple(names.index(one) if isinstance(one, str) else one for one in given)


def result_label(
    value: Any,
    x: Annotated,
    axes: tuple[int, ...] | None,
    keepdims: bool,
    first: tuple[NewAxis, ...] = (),
    last: tuple[NewAxis, ...] = (),
) -> Any:
    """A result of `x` as an object of its kind. A scalar stays one."""
    if x.labeller is None or not np.ndim(value):
        return value
    rank = len(x.labels)
    reduced = range(rank) if axes is None else [axis % rank for axis in axes]
    kept = [
        NewAxis(name, None if axis in reduced else labels)  # type: ignore[arg-type]
        for axis, (name, labels) in enumerate(zip(x.names or _PANDAS_AXES, x.labels, strict=False))
        if keepdims or axis not in reduced
    ]
    names, labels = zip(*first, *kept, *last, strict=True)
    return x.labeller(Annotated(value, names=names, labels=labels))
