"""Labels of any kind, as the integers from 0 that the library takes."""

import os
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from axfold._annotated import Annotated
from axfold._arguments import integer
from axfold._errors import InvalidError
from axfold._files import File
from axfold._inputs import examine
from axfold._resident import Resident

_LEFT_OUT = -1


class Groups(NamedTuple):
    size: int = 0  # 0 if the labels are to tell
    names: NDArray[Any] | None = None

    @classmethod
    def parse(cls, groups: Any) -> "Groups":
        """From a number, from names, or from None."""
        if groups is None:
            return cls()
        if not np.ndim(groups):
            if (size := integer(groups, "groups")) < 1:
                raise InvalidError(f"groups must be at least 1, not {size}")
            return cls(size)
        names = np.array(groups)
        if names.ndim > 1 or not 0 < len(set(names.tolist())) == names.size:
            raise InvalidError("groups is a number, or a row of names that all differ")
        return cls(names.size, names)


class Labels(NamedTuple):
    numbers: Annotated
    groups: Groups
    title: Hashable  # of the result's axis of groups


def _is_missing(name: Any) -> bool:
    differs = name != name  # noqa: PLR0124 (as NaN does, and pandas' NA gives no bool)
    return name is None or not isinstance(differs, bool | np.bool_) or bool(differs)


def _distinct_find(labels: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """The distinct ones in order, without those that are missing, and each label's place."""
    if labels.dtype != object:
        names, places = np.unique(labels, return_inverse=True)
        present = names == names  # noqa: PLR0124 (NaN and NaT sort last)
        return names[present], np.where(present[places], places, _LEFT_OUT)
    met: dict[Any, int] = {}  # which is much quicker than sorting objects
    numbers = np.fromiter((met.setdefault(one, len(met)) for one in labels), np.intp, labels.size)
    try:
        ordered = sorted(name for name in met if not _is_missing(name))
    except TypeError as error:
        raise InvalidError(f"the labels cannot be sorted: {error}") from None
    places = np.full(len(met), _LEFT_OUT)
    places[[met[name] for name in ordered]] = range(len(ordered))
    return np.fromiter(ordered, object, len(ordered)), places[numbers]


def names_number(labels: Any, names: NDArray[Any] | None) -> tuple[NDArray[np.intp], NDArray[Any]]:
    """Each label's place among the names, and those. By default they are the distinct labels."""
    flat = np.asarray(labels).reshape(-1)
    present = ~np.ma.getmaskarray(labels).reshape(-1) if np.ma.isMA(labels) else slice(None)
    found, places = _distinct_find(flat[present])
    if names is not None:
        if found.dtype.kind == "M":  # whose unit decides what `tolist` gives
            found, names = (
                one.astype(np.result_type(found, names.astype("M8"))) for one in (found, names)
            )
        known = {name: place for place, name in enumerate(names.tolist())}
        try:
            places = np.array([*(known[name] for name in found.tolist()), _LEFT_OUT])[places]
        except KeyError as error:
            raise InvalidError(f"the label {error} is not among the groups") from None
    numbers = np.full(flat.shape, _LEFT_OUT)
    numbers[present] = places
    return numbers.reshape(np.shape(labels)), found if names is None else names


def _is_labelled(x: Any) -> bool:
    return hasattr(x, "iloc") or hasattr(x, "isel")


def _list_examine(by: Sequence[Any]) -> Annotated:
    array = np.asarray(by)
    if array.dtype.kind in "SU":  # NumPy would spell a NaN among strings
        return Annotated(np.array(by, object))
    if array.dtype.kind == "f" and np.any(np.abs(array) >= 2.0**53):  # or round integers beside one
        array = np.array(by, object)
    if array.dtype.kind in "iubf":
        return examine(by)  # since its rows may have masks
    if array.dtype != object:
        return Annotated(array)
    missing = np.fromiter(map(_is_missing, array.flat), bool).reshape(array.shape)
    if (present := np.array(array[~missing].tolist())).dtype.kind in "iub":
        array = np.zeros(array.shape, present.dtype)
        array[~missing] = present
    return Annotated(array).without(missing)


def _labels_examine(by: Any) -> Annotated:
    """Nulls are set apart first, so that they change neither the dtype nor the other labels."""
    if isinstance(by, list | tuple):
        return _list_examine(by)
    if isinstance(dtype := getattr(by, "dtype", None), np.dtype) and dtype.kind not in "iubf":
        array = np.asanyarray(getattr(by, "compute", lambda: by)())  # Dask's chunks may have masks
        # A NaN among NumPy's strings sorts as one of them.
        values = np.asarray(array, object if hasattr(dtype, "na_object") else None)
        return Annotated(values).without(np.ma.getmask(array))
    return examine(by)


def _numbers_fill(given: Annotated) -> Annotated:
    if given.valid is None:
        return given
    numbers = np.full(given.valid.shape, _LEFT_OUT)
    present = np.asarray(given.values)[given.valid]
    if present.size and present.max() > np.iinfo(numbers.dtype).max:
        raise InvalidError(f"the label {present.max()} is too large")
    numbers[given.valid] = present
    return given._replace(values=numbers, valid=None)


def _categories_of(by: Any) -> NDArray[Any] | None:
    """Of pandas' categoricals and Polars' enums."""
    categories = getattr(getattr(by, "dtype", None), "categories", None)
    return np.asarray(categories) if hasattr(categories, "__array__") else None


def _relabel(numbers: NDArray[np.intp], by: Any, given: Annotated) -> Annotated:
    """With the axes of `by`, by which it is lined up with the input."""
    if hasattr(by, "isel"):
        return examine(
            by.copy(data=numbers).drop_attrs()
            if hasattr(by, "coords")
            else type(by)(by.dims, numbers)
        )
    return Annotated(numbers, None, given.names, tuple(by.axes) if hasattr(by, "iloc") else ())


def labels_read(by: Any, groups: Groups, *, labelled: bool = False) -> Labels:
    """If the result is `labelled`, integers of pandas and xarray are names too."""
    title = getattr(by, "name", None) if _is_labelled(by) else None
    stored = isinstance(by, str | os.PathLike | File | Resident)
    given, categories = _labels_examine(by), _categories_of(by)
    kind = getattr(getattr(given.values, "dtype", None), "kind", None)
    if groups.size and given.valid is not None and not given.valid.any():
        kind = "i"  # a batch of nulls may have any dtype
    numbered = kind is None or (
        kind in "iub"
        and categories is None
        and (groups.size or not (labelled and _is_labelled(by)))
    )
    if stored and groups.names is not None:
        raise InvalidError(
            "labels in a file or a resident tensor are integers, so groups is a number"
        )
    if numbered and groups.names is None:
        size = groups.size or (2 if kind == "b" else 0)
        return Labels(_numbers_fill(given), Groups(size), title)
    if groups.size and groups.names is None:
        raise InvalidError(
            "the labels are names, so groups lists those; it is a number only for integers"
        )
    given = given.loaded()
    labels = np.ma.masked_array(np.asarray(given.values), ~given.validity())
    numbers, names = names_number(labels, categories if groups.names is None else groups.names)
    if not names.size:
        raise InvalidError("there are no labels but missing ones, and so no groups")
    return Labels(_relabel(numbers, by, given), Groups(names.size, names), title)
