"""Reducing one tensor, or several as one."""

import contextlib
from collections.abc import Iterable
from ctypes import addressof, byref, c_int64
from typing import Any, overload

from axfold import _dtypes
from axfold._connection import Connection, offline
from axfold._errors import DisconnectedError, InvalidError
from axfold._files import File, missing_is_declared
from axfold._inputs import Concat, Input, connection_for, examine
from axfold._jobs import Job, attach
from axfold._library import Failure, Locator, Outcome, Reading, lib
from axfold._memory import Memory, array_read
from axfold._operands import operands_prepare, parts_prepare
from axfold._spec import Axis, ReduceOptions, Results, Spec, Term
from axfold._typing import Unpack


def _reduce_joined(concat: Concat, spec: Spec, where: Input | None) -> Any:
    parts, mask = parts_prepare(concat, where, flat=spec.is_flat and where is None)
    floats = concat._selection.get("floats", False) or any(
        isinstance(part, File) and part.floats for part in parts
    )

    def work(connection: Connection) -> Any:
        ops, options = spec.encode()
        options.mask = attach(mask, connection, rereadable=True)
        job = Job(connection)
        inputs = (Locator * len(parts))(
            *(job.locate(part, f"input {n}") for n, part in enumerate(parts))
        )
        arguments = (inputs, len(inputs), ops, len(ops), byref(options), spec.needs_range, floats)
        outcome = Outcome.from_address(job.check(lib.axp_join(job.address, *arguments)))
        values = [array_read(outcome.views[i], outcome.data[i]) for i in range(len(ops))]
        return spec.results(values, outcome.device, options)

    return connection_for(mask, *parts).run(work)


def ask(x: Input | Concat, ops: str | Iterable[str | Term], axis: Axis, options: Any) -> Any:
    """As `reduce`, with its keywords in a dictionary that this may change."""
    where, second = options.pop("where", None), options.pop("other", None)
    if missing_is_declared(*x.inputs if isinstance(x, Concat) else (x, second)):
        options.setdefault("nan_policy", "omit")
    spec = Spec.parse(ops, axis, options)
    if isinstance(x, Concat):
        if second is not None:
            raise InvalidError("a Concat cannot have a second input")
        return _reduce_joined(x, spec, where)
    comparing = second is not None and spec.compares
    operand, mask, other = operands_prepare(examine(x), where, second, comparing=comparing)

    def work(connection: Connection) -> Any:
        ops, options = spec.encode()
        options.mask = attach(mask, connection, rereadable=spec.needs_range)
        options.other = attach(other, connection)
        reading = (
            Reading(use=lib.table_use_of(byref(options))) if isinstance(operand, File) else None
        )
        tensor = attach(operand, connection, rereadable=spec.needs_range, reading=reading)
        if spec.needs_range:
            failure = Failure()
            if not lib.axp_range_find(byref(options), tensor, connection.client, failure):
                connection.fail(failure.status, failure.text)
        arguments = (tensor, ops, len(ops), byref(options), None)
        result = connection.make(lib.axf_result_release, lib.axf_reduce, *arguments)
        return spec.read(result, options)

    return connection_for(operand, mask, other).run(work)


def rehearse(spec: Spec, dtype: str, where: str | None = None, other: str | None = None) -> None:
    """Raises what the library would for inputs of these dtypes, before it turns to a daemon."""
    zero = c_int64()
    scalars = [
        Memory(zero, addressof(zero), _dtypes.parse(name), (), ()) if name else None
        for name in (dtype, where, other)
    ]

    def work(connection: Connection) -> None:
        ops, options = spec.encode()
        options.axes, options.axis_count = None, 0
        tensor, options.mask, options.other = (attach(one, connection) for one in scalars)
        arguments = (tensor, ops, len(ops), byref(options), None)
        connection.make(lib.axf_result_release, lib.axf_reduce, *arguments)

    with contextlib.suppress(DisconnectedError):
        offline(work)


# A string is an iterable of strings too, but never means one.
@overload
def reduce(
    x: Input | Concat, /, ops: str, axis: Axis = None, **options: Unpack[ReduceOptions]
) -> Any: ...
@overload
def reduce(
    x: Input | Concat, /, ops: Iterable[str], axis: Axis = None, **options: Unpack[ReduceOptions]
) -> Results: ...
def reduce(
    x: Input | Concat,
    /,
    ops: str | Iterable[str],
    axis: Axis = None,
    **options: Unpack[ReduceOptions],
) -> Any:
    """Apply several operations in one request, which reads `x` as few times as it can.

    >>> axfold.reduce(x, ["min", "max", "p99"], axis=0)["p99"]

    Args:
        x: An array, a CPU tensor, a path, a `File`, a `Resident`, "@NAME" or a `Concat`.
        ops: Names such as "sum", "argmax", "median", "p99.9" and "histogram".
        axis: The axis or axes to reduce. By default all, and none for ``()``.
        options: See `ReduceOptions`.

    Returns:
        `Results`, or the value alone if `ops` is one string. A value is a new array, or a NumPy
        scalar if it has no axes.
    """
    return ask(x, ops, axis, options)
