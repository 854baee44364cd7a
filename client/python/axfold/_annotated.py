"""Values with what their object says of them, and lining one such input up with another."""

import itertools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from axfold._errors import InvalidError
from axfold._lazy import Lazy

_BY_PLACE = "to pair the elements by their places, give plain arrays"


class Annotated(NamedTuple):
    values: Any
    valid: NDArray[np.bool_] | None = None  # of the values' shape; None if none is missing
    names: tuple[Hashable, ...] = ()  # of every axis, or of none
    labels: tuple[Any, ...] = ()  # the same; each a sequence or None
    unit: Any = None
    labeller: "Callable[[Annotated], Any] | None" = None  # makes an object of its kind
    rounded: str | None = None  # the part, such as a column, whose integers `values` has rounded

    @property
    def is_bare(self) -> bool:
        return self.valid is None and not self.names and not self.labels and self.unit is None

    def without(self, missing: Any) -> "Annotated":
        if not np.any(missing):
            return self
        valid = np.broadcast_to(np.logical_not(missing), np.shape(self.values))
        return self._replace(valid=valid if self.valid is None else valid & self.valid)

    def loaded(self) -> "Annotated":
        if not isinstance(self.values, Lazy):
            return self
        whole = self.values.load()
        return self._replace(values=whole.values).without(whole.valid is not None and ~whole.valid)

    def validity(self) -> NDArray[np.bool_]:
        return np.broadcast_to(True, np.shape(self.values)) if self.valid is None else self.valid

    def unlabelled(self, *axes: int) -> "Annotated":
        kept = (None if axis in axes else one for axis, one in enumerate(self.labels))
        return self._replace(labels=tuple(kept))


def unit_find(inputs: Sequence[Annotated]) -> Any:
    """The unit of those that have one. Raises if they differ."""
    first = None
    for unit in (one.unit for one in inputs if one.unit is not None):
        first = unit if first is None else first
        if str(unit) != str(first) and not (type(unit) is type(first) and unit == first):
            raise InvalidError(f"the inputs are in '{first}' and in '{unit}'; convert one of them")
    return first


def _label_order(own: Any, wanted: Any) -> NDArray[np.intp] | slice | None:
    """What puts `own` in the order of `wanted`, or None if they are not the same labels."""
    if own is wanted or (hasattr(own, "equals") and own.equals(wanted)):
        return slice(None)
    if len(own) != len(wanted):
        return None
    own, wanted = np.asarray(own), np.asarray(wanted)
    if np.array_equal(own, wanted):
        return slice(None)
    if own.dtype.kind == wanted.dtype.kind == "f" and own.dtype != wanted.dtype:
        own, wanted = own.astype(np.float32), wanted.astype(np.float32)  # as one grid was saved
    try:
        distinct, order = np.unique(own, return_index=True)
        places = np.argsort(wanted)
    except TypeError:  # labels of several types
        return None
    return order[np.argsort(places)] if np.array_equal(distinct, wanted[places]) else None


def axes_join(own: Annotated, other: Annotated, subject: str) -> Annotated:
    """What two say of their axes and unit, where neither can be lined up any more."""
    names = []
    for name, its in itertools.zip_longest(own.names, other.names):
        if None not in (name, its) and name != its:
            raise InvalidError(
                f"{subject} has the axes {other.names}, not {own.names}; {_BY_PLACE}"
            )
        names.append(its if name is None else name)
    labels = []
    for axis, pair in enumerate(itertools.zip_longest(own.labels, other.labels)):
        known = [one for one in pair if one is not None]
        if len(known) == 2 and not isinstance(_label_order(*known), slice):
            name = own.names[axis] if own.names else axis
            raise InvalidError(
                f"{subject} has other labels on axis {name!r}, or another order; {_BY_PLACE}"
            )
        labels.append(known[0] if known else None)
    return Annotated(None, None, tuple(names), tuple(labels), unit_find([own, other]))


def _places_find(x: Annotated, model: Annotated, subject: str, along: Sequence[int]) -> list[int]:
    """For each axis of `x`, the model's that it runs along."""
    rank = len(model.names or model.labels)
    if x.names and model.names:
        if len(set(x.names)) < len(x.names) and x.names == model.names:
            return list(range(rank))
        if len(set(x.names) & set(model.names)) < len(x.names):
            raise InvalidError(f"{subject} has the axes {x.names}, not {model.names}; {_BY_PLACE}")
        return [model.names.index(name) for name in x.names]
    # pandas' default index only counts, and so tells no axis from another.
    counts = along and x.labels and hasattr(x.labels[0], "step")
    if len(x.labels) == 1 and x.labels[0] is not None and rank > 1 and not counts:
        fitting = [
            axis
            for axis, labels in enumerate(model.labels)
            if labels is not None and _label_order(x.labels[0], labels) is not None
        ]
        if len(fitting) > 1:
            raise InvalidError(f"{subject} has labels that fit several axes; {_BY_PLACE}")
        if fitting:
            return fitting
    return list(along or range(rank - np.ndim(x.values), rank))


def align(x: Annotated, model: Annotated, subject: str, along: Sequence[int] = ()) -> Annotated:
    """Turns and reorders `x`, so that NumPy's broadcasting pairs like names and labels.

    Where those do not tell, it runs `along` those axes of the model, or else along the last.
    """
    rank = len(model.names or model.labels)
    if not rank or not (x.names or x.labels):
        return x
    places = _places_find(x, model, subject, along)
    if places[0] < 0:  # it has too many axes, which is for the library to say
        return x
    orders = {}
    for axis, own in enumerate(x.labels if model.labels else ()):
        wanted = model.labels[places[axis]]
        if own is not None and wanted is not None and len(own) in (1, len(wanted)):
            order = _label_order(own, wanted)
            if order is None:
                name = x.names[axis] if x.names else axis
                raise InvalidError(f"{subject} has other labels on axis {name!r}; {_BY_PLACE}")
            orders[axis] = order

    shuffles = {axis: order for axis, order in orders.items() if not isinstance(order, slice)}
    in_place = places == list(range(rank - len(places), rank))
    x = x if in_place and not shuffles else x.loaded()

    def arrange(array: Any) -> Any:
        for axis, order in shuffles.items():
            array = array[(slice(None),) * axis + (order,)]
        if in_place:
            return array
        absent = [axis for axis in range(rank) if axis not in places]
        return np.expand_dims(np.transpose(np.asarray(array), np.argsort(places)), absent)

    valid = None if x.valid is None else arrange(x.valid)
    if len(places) < rank:
        return Annotated(arrange(x.values), valid, unit=x.unit)
    turn = np.argsort(places).tolist()
    labels = [model.labels[places[i]] if i in orders else one for i, one in enumerate(x.labels)]
    return Annotated(
        arrange(x.values),
        valid,
        tuple(x.names[axis] for axis in turn if x.names),
        tuple(labels[axis] for axis in turn if labels),
        x.unit,
        x.labeller,
    )
