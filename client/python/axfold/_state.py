"""Partial reductions, which take batches and one another."""

import dataclasses
import os
import threading
from collections.abc import Callable, Iterable, Sequence
from ctypes import byref, c_char
from typing import Any, SupportsIndex, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from axfold import _dtypes
from axfold._annotated import Annotated, align, unit_find
from axfold._arguments import int64_array, integer, integers, several
from axfold._connection import HOME, Connection, Handle, idle, offline
from axfold._constants import AXF_BATCH_FLAT, AXF_UNKNOWN_EXTENT
from axfold._errors import InvalidError
from axfold._inputs import Input, examine, need_home
from axfold._jobs import Operand, attach
from axfold._library import BatchOptions, MergeOptions, SavedState, StateInfo, lib
from axfold._names import resident
from axfold._operands import operands_prepare
from axfold._resident import Resident
from axfold._spec import Axis, Spec, StateOptions
from axfold._typing import Self, Unpack

T = TypeVar("T")


def _merge(connection: Connection, state: int, data: bytes, origin: int | None) -> None:
    options = MergeOptions(origin=None if origin is None else int64_array((origin,)))
    connection.check(lib.axf_state_merge(state, data, len(data), byref(options), None))


def _decode(saved: bytes, device: str | None) -> tuple[Spec, int, tuple[int, ...]]:
    """A saved state's spec, dtype and shape."""

    def work(connection: Connection) -> tuple[Spec, int, tuple[int, ...]]:
        arguments = (lib.axf_state_info_get, connection.client, saved, len(saved))
        info = StateInfo.from_address(connection.make(lib.axf_state_info_release, *arguments))
        return Spec.decode(info, device), info.dtype, tuple(info.shape[: info.rank])

    return offline(work)


def _gpu_find(inputs: Sequence[Operand | None]) -> str | None:
    for one in inputs:
        if isinstance(one, Resident):
            HOME.run(one._address)  # an unpickled copy has the device of the tensor that it was
            if one.device != "cpu":
                return one.device
    return None


class State:
    """A reduction of a whole tensor that is never in one place.

    Results are as accurate as those of `reduce`, and indices are the whole tensor's. A state in use
    lives in the daemon, and goes with it. Its bytes and its pickle suit any machine and later
    versions.

    >>> state = axfold.State(["mean", "std"], "float32", (None, 3), axis=0)
    >>> for batch in batches:
    ...     state.add(batch)
    >>> state.result()["std"]

    Args:
        ops: As for `reduce`.
        dtype: That of every batch.
        shape: The whole tensor's. Its first extent may be None if axis 0 is reduced. A state of one
            axis, which is reduced, takes batches of any shape as runs of elements.
        axis: The axes to reduce.
        options: See `StateOptions`. A histogram needs `range`, and quantiles of a dtype wider than
            16 bits need `approximate`. Without `device` it is kept on the CPU, and moves to the
            GPU of a resident batch.
    """

    _held: Handle | bytes | None  # in the daemon; or saved, until it is next used; or closed
    _gpu: str | None  # that its resident batches have drawn it to
    _model: Annotated  # the axes and the unit that batches must share
    _locks: dict[int, threading.RLock]

    def __init__(
        self,
        ops: str | Iterable[str],
        dtype: DTypeLike,
        shape: SupportsIndex | Sequence[SupportsIndex | None] = (None,),
        axis: Axis = None,
        **options: Unpack[StateOptions],
    ) -> None:
        spec = Spec.parse(ops, axis, {**options})
        if spec.needs_range:
            raise InvalidError("a histogram's state needs range=, so that all have the same bins")
        given = several(shape)
        if None in given[1:]:
            raise InvalidError(f"only the first extent may be None, and the shape is {given}")
        extents = integers([AXF_UNKNOWN_EXTENT if n is None else n for n in given], "an extent")
        self._begin(spec, _dtypes.parse(dtype), extents, b"")
        self._run(lambda connection, state: None)

    @classmethod
    def from_bytes(cls, data: bytes | bytearray | memoryview, *, device: str | None = None) -> Self:
        """Go on from what `to_bytes` or ``axfold reduce --save-state`` gave.

        Its `result` is always `Results`, under the operations' usual names.
        """
        saved = bytes(memoryview(data))
        state = cls.__new__(cls)
        state._begin(*_decode(saved, device), saved)
        return state

    def add(
        self,
        batch: Input,
        /,
        *,
        origin: SupportsIndex | Sequence[SupportsIndex] | None = None,
        where: Input | None = None,
        other: Input | None = None,
    ) -> Self:
        """Take in a block of the whole tensor. One that fails midway spoils the state.

        Args:
            origin: The coordinates of its first element in the whole, or just its first row. By
                default it follows the rows so far.
            where: A mask that is broadcast to the batch.
            other: The same block of the second input, for operations such as "dot".
        """
        rank = len(self._shape)
        flat = rank == 1 and self._spec.axes != ()
        given = examine(batch)
        unit = unit_find([self._model, given])
        if not flat:
            given = align(given, self._model, "the batch")
        prepared = operands_prepare(given, where, other, comparing=self._spec.compares)
        operands = [resident(one) if isinstance(one, str) else one for one in prepared]
        options = BatchOptions(flags=AXF_BATCH_FLAT if flat else 0)
        if origin is not None:
            place = integers(origin, "the origin")
            if len(place) != rank and np.ndim(origin):  # type: ignore[arg-type]
                raise InvalidError(f"the origin {place} does not have {rank} coordinates")
            options.origin = int64_array(place + (0,) * (rank - len(place)))

        def work(connection: Connection, state: int) -> None:
            tensor, options.mask, options.other = (attach(one, connection) for one in operands)
            connection.check(lib.axf_state_add(state, tensor, byref(options), None))

        self._run(work, operands)
        self._model_note(given, unit)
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
        if isinstance(other, State):
            self._model = self._model._replace(unit=unit_find([self._model, other._model]))
        data = other.to_bytes() if isinstance(other, State) else other
        saved = data if isinstance(data, bytes) else bytes(memoryview(data))
        row = None if origin is None else integer(origin, "the origin")
        self._run(lambda connection, state: _merge(connection, state, saved, row))
        return self

    def result(self) -> Any:
        """What `reduce` would give for the batches so far. More may follow."""

        def work(connection: Connection, state: int) -> Any:
            arguments = (lib.axf_state_finish, state, None, None)
            result = connection.make(lib.axf_result_release, *arguments)
            return self._spec.read(result, self._spec.encode()[1])

        return self._run(work)

    def to_bytes(self) -> bytes:
        """The state so far, with a version and a checksum. More batches may follow."""

        def work(connection: Connection, state: int) -> bytes:
            address = connection.make(lib.axf_saved_state_release, lib.axf_state_save, state, None)
            saved = SavedState.from_address(address)
            return bytes((c_char * saved.size).from_address(saved.data))

        with self._lock:
            held = self._held
            return held if held and isinstance(held, bytes) else self._run(work)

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
        return {
            "saved": self.to_bytes(),
            "ops": names[0] if self._spec.single else names,
            "shape": self._shape,
            "device": self._spec.device,
        }

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        spec, dtype, _ = _decode(pickled["saved"], pickled["device"])
        named = zip(spec.terms, several(pickled["ops"]), strict=True)
        terms = tuple(term._replace(name=name) for term, name in named)
        spec = dataclasses.replace(spec, terms=terms, single=isinstance(pickled["ops"], str))
        self._begin(spec, dtype, pickled["shape"], pickled["saved"])

    def _begin(self, spec: Spec, dtype: int, shape: tuple[int, ...], saved: bytes) -> None:
        self._spec, self._dtype, self._shape, self._held = spec, dtype, shape, saved
        self._gpu, self._locks, self._model = None, {}, Annotated(None)

    def _model_note(self, batch: Annotated, unit: Any) -> None:
        """Keeps the first names, and the labels of those axes that a batch spans."""
        model = self._model
        if not (model.names or model.labels) and len(batch.names or batch.labels) == len(
            self._shape
        ):
            extents = zip(batch.values.shape, self._shape, strict=True)
            model = batch.unlabelled(*(i for i, (own, whole) in enumerate(extents) if own != whole))
        self._model = Annotated(None, names=model.names, labels=model.labels, unit=unit)

    @property
    def _lock(self) -> threading.RLock:
        """Each process has its own, since a thread that fork left behind may hold the parent's."""
        return self._locks.setdefault(os.getpid(), threading.RLock())

    def _load(self, connection: Connection, saved: bytes, gpu: str | None) -> Handle:
        ops, options = self._spec.encode()
        if gpu:
            options.device = gpu.encode()
        whole = (self._dtype, len(self._shape), int64_array(self._shape))
        arguments = (connection.client, *whole, ops, len(ops), byref(options), None)
        state = connection.make(lib.axf_state_release, lib.axf_state_create, *arguments)
        if saved:
            _merge(connection, state, saved, 0)
        return connection.keep()

    def _run(
        self, work: Callable[[Connection, int], T], inputs: Sequence[Operand | None] = ()
    ) -> T:
        """The state first moves to the connection and the GPU that the inputs are on."""
        at_home = need_home(*inputs)
        wanted = _gpu_find(inputs) if self._spec.device in (None, "auto") else None
        with self._lock:
            held, gpu = self._held, wanted or self._gpu
            if held is None:
                raise InvalidError("the state is closed")
            if isinstance(held, Handle) and (
                gpu != self._gpu or (at_home and held.connection is not HOME)
            ):
                held = self._held = self.to_bytes()

            def run(connection: Connection) -> T:
                handle = held if isinstance(held, Handle) else self._load(connection, held, gpu)
                self._held, self._gpu = handle, gpu  # not before, since the GPU may have no room
                return work(connection, handle.get("the state"))

            if isinstance(held, Handle):
                return held.connection.run(run)
            return (HOME if at_home else idle()).run(run)
