"""Partial reductions, which take batches and one another."""

import dataclasses
import os
import threading
from collections.abc import Iterable, Sequence
from typing import Any, SupportsIndex

import numpy as np

from axfold import _core, _dtypes
from axfold._annotated import Annotated, align, axes_join, unit_find
from axfold._arguments import integer, integers, several
from axfold._core import AXF_UNKNOWN_EXTENT, Handle
from axfold._errors import InvalidError
from axfold._groups import Groups, labels_read
from axfold._inputs import Input, axes_check, examine, outline_of
from axfold._operands import labels_examine, mask_choose, operands_prepare, second_examine
from axfold._spec import Axis, Spec, StateOptions
from axfold._typing import Self, Unpack


class State:
    """A reduction of a whole tensor that is never in one place.

    Results are as accurate as those of `reduce`, and indices are the whole tensor's. A state goes
    to its batches: to the GPU of a CUDA tensor, or into the daemon for a file or a resident tensor.
    Its bytes and its pickle suit any machine and later versions.

    >>> state = axfold.State(["mean", "std"], "float32", (None, 3), axis=0)
    >>> for batch in batches:
    ...     state.add(batch)
    >>> state.result()["std"]

    Args:
        ops: As for `reduce`.
        dtype: That of every batch, as NumPy or PyTorch has it.
        shape: The whole tensor's. Its first extent may be None if axis 0 is reduced. A batch may
            then have any leading axes in place of that one, and they count as rows in C order.
        axis: The axes to reduce.
        options: See `StateOptions`. A histogram needs `range`, and quantiles of a dtype wider than
            16 bits need `approximate`. With `device` it stays there. Batches have labels if
            there are `groups`, and weights if it is `weighted`.
    """

    _held: Handle | bytes | None  # in use; or saved, until it is next used; or closed
    _model: Annotated  # the axes and the unit that batches must share
    _groups: Groups
    _locks: dict[int, threading.RLock]

    def __init__(
        self,
        ops: str | Iterable[str],
        dtype: Any,
        shape: SupportsIndex | Sequence[SupportsIndex | None] = (None,),
        axis: Axis = None,
        **options: Unpack[StateOptions],
    ) -> None:
        groups = Groups.parse(options.get("groups"))
        spec = Spec.parse(ops, axis, {**options, "groups": groups.size})
        if spec.needs_range:
            raise InvalidError("a histogram's state needs range=, so that all have the same bins")
        given = several(shape)
        if None in given[1:]:
            raise InvalidError(f"only the first extent may be None, and the shape is {given}")
        extents = integers([AXF_UNKNOWN_EXTENT if n is None else n for n in given], "an extent")
        self._begin(spec, _dtypes.parse(dtype), extents, b"")
        self._groups = groups
        self._handle()

    @classmethod
    def from_bytes(cls, data: bytes | bytearray | memoryview, *, device: str | None = None) -> Self:
        """Go on from what `to_bytes` or ``axfold reduce --save-state`` gave.

        Its `result` is always `Results`, under the operations' usual names.
        """
        saved = bytes(memoryview(data))
        state = cls.__new__(cls)
        state._begin(*Spec.of_state(saved, device), saved)
        return state

    def add(
        self,
        batch: Input,
        /,
        *,
        origin: SupportsIndex | Sequence[SupportsIndex] | None = None,
        where: Input | None = None,
        where_not: Input | None = None,
        other: Input | None = None,
        by: Input | None = None,
        weights: Input | None = None,
    ) -> Self:
        """Take in a block of the whole tensor. One that fails midway spoils the state.

        Args:
            origin: The coordinates of its first element in the whole, or just its first row. By
                default it follows the rows so far.
            where: A mask that is broadcast to the batch.
            where_not: Its opposite.
            other: The same block of the second input, for operations such as "dot".
            by: The batch's labels.
            weights: The batch's weights.
        """
        rank = len(self._shape)
        given = examine(batch)
        unit = unit_find([self._model, given])
        outline = Annotated(None) if self._is_flat else outline_of(given)
        model = self._model_lead(outline)
        axes_check(given, model, "the batch")
        given = align(given, model, "the batch")
        mask = mask_choose(where, where_not)
        if (by is None) != (self._groups.size == 0):
            raise InvalidError("by is given exactly if the state was made with groups=")
        labels = None if by is None else labels_read(by, self._groups)
        second = second_examine(given, self._spec, other, weights)
        operands = operands_prepare(given, mask, second, labels_examine(given, self._spec, labels))
        place = None if origin is None else integers(origin, "the origin")
        if place is not None and len(place) != rank and np.ndim(origin):  # type: ignore[arg-type]
            raise InvalidError(f"the origin {place} does not have {rank} coordinates")
        with self._lock:
            while reach := _core.state_add(self._handle(), *operands, place):
                self._held = self._load(self.to_bytes(), reach)
        self._model_note(outline, unit)
        return self

    def merge(
        self,
        other: "State | bytes | bytearray | memoryview",
        /,
        *,
        origin: SupportsIndex | None = None,
    ) -> Self:
        """Take in another state or its bytes, as if its batches were added here.

        Args:
            origin: The row of the whole at which its row 0 lies. That is 0 if its batches had their
                origins in the same whole. By default it follows the rows so far.
        """
        model = self._model
        if isinstance(other, State):
            names = [one._groups.names for one in (self, other) if one._groups.names is not None]
            if names and not np.array_equal(names[0], names[-1]):
                raise InvalidError("the states' groups have other names, or another order")
            theirs = Annotated(None, unit=other._model.unit) if self._is_flat else other._model
            model = axes_join(model, theirs, "the other state")
        data = other.to_bytes() if isinstance(other, State) else other
        saved = data if isinstance(data, bytes) else bytes(memoryview(data))
        row = None if origin is None else integer(origin, "the origin")
        with self._lock:
            _core.state_merge(self._handle(), saved, row)
        self._model = model
        return self

    def result(self) -> Any:
        """What `reduce` would give for the batches so far. More may follow."""
        with self._lock:
            answer = _core.state_result(self._handle(), self._spec.core)
        return self._spec.results(answer, self._groups.names)

    def to_bytes(self) -> bytes:
        """The state so far, with a version and a checksum. More batches may follow."""
        with self._lock:
            held = self._held
            return held if held and isinstance(held, bytes) else _core.state_save(self._handle())

    def close(self) -> None:
        """Free it now, and not when the last reference goes."""
        with self._lock:
            self._held = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        names = ", ".join(term.name for term in self._spec.terms)
        shape = tuple(None if n == AXF_UNKNOWN_EXTENT else n for n in self._shape)
        return f"<axfold.State: {names} of {_dtypes.NAMES[self._dtype]} {shape}>"

    def __getstate__(self) -> dict[str, Any]:
        """Users store this, so its keys stay: the bytes, and in plain values what they lack."""
        names = [term.name for term in self._spec.terms]
        optional: dict[str, Any] = {}
        if self._groups.names is not None:
            optional["groups"] = self._groups.names
        if not (model := self._model).is_bare:
            optional["axes"] = model.names
            optional["labels"] = [None if one is None else np.asarray(one) for one in model.labels]
            optional["unit"] = None if model.unit is None else str(model.unit)
        return optional | {
            "saved": self.to_bytes(),
            "ops": names[0] if self._spec.single else names,
            "shape": self._shape,
            "device": self._spec.device,
        }

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        spec, dtype, _ = Spec.of_state(pickled["saved"], pickled["device"])
        named = zip(spec.terms, several(pickled["ops"]), strict=True)
        terms = tuple(term._replace(name=name) for term, name in named)
        spec = dataclasses.replace(spec, terms=terms, single=isinstance(pickled["ops"], str))
        self._begin(spec, dtype, pickled["shape"], pickled["saved"])
        self._groups = Groups(spec.groups, pickled.get("groups"))
        labels = tuple(pickled.get("labels", ()))
        self._model = Annotated(None, None, pickled.get("axes", ()), labels, pickled.get("unit"))

    def _begin(self, spec: Spec, dtype: int, shape: tuple[int, ...], saved: bytes) -> None:
        self._spec, self._dtype, self._shape, self._held = spec, dtype, shape, saved
        self._locks, self._model = {}, Annotated(None)
        self._groups = Groups(spec.groups)

    def _lead_count(self, batch: Annotated) -> int:
        """How many of its axes stand for axis 0. It is negative if it tells of too few."""
        rank = len(batch.names or batch.labels)
        return rank - len(self._shape) + 1 if rank and self._shape else -1

    def _model_lead(self, batch: Annotated) -> Annotated:
        """The model, with the batch's own leading axes in place of axis 0."""
        names, labels, lead = self._model.names, self._model.labels, self._lead_count(batch)
        if lead < 0 or (lead == 1 and (not names or names[0] is not None)):
            return self._model
        own = [name for name in batch.names if name not in names[1:]] + [None] * lead
        return self._model._replace(
            names=(*own[:lead], *names[1:]) if names else (),
            labels=(None,) * lead + labels[1:] if labels else (),
        )

    def _model_note(self, batch: Annotated, unit: Any) -> None:
        """Keeps the first names, and the labels of those axes that a batch spans."""
        names, labels, lead = self._model.names, self._model.labels, self._lead_count(batch)
        if not (names or labels) and lead >= 0:

            def led(items: Sequence[Any]) -> tuple[Any, ...]:
                return (items[0] if lead == 1 else None, *items[lead:]) if items else ()

            axes = zip(led(batch.labels), led(batch.values.shape), self._shape, strict=False)
            names = led(batch.names)
            labels = tuple(one if own == whole else None for one, own, whole in axes)
        self._model = Annotated(None, names=names, labels=labels, unit=unit)

    @property
    def _is_flat(self) -> bool:
        """Whether it takes elements in any shape."""
        return len(self._shape) == 1 and self._spec.axes != ()

    @property
    def _lock(self) -> threading.RLock:
        """Each process has its own, since a thread that fork left behind may hold the parent's."""
        return self._locks.setdefault(os.getpid(), threading.RLock())

    def _load(self, saved: bytes, reach: int) -> Handle:
        return _core.state_create(self._spec.core, self._dtype, self._shape, saved, reach)

    def _handle(self) -> Handle:
        if self._held is None:
            raise InvalidError("the state is closed")
        if isinstance(self._held, bytes):
            self._held = self._load(self._held, _core.REACH_PROCESS)
        return self._held
