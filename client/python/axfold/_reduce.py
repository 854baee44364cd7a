"""Reducing one tensor, or several as one."""

import contextlib
from collections.abc import Iterable, Iterator
from ctypes import addressof, byref, c_bool, c_int64, c_void_p
from typing import Any, overload

from axfold import _dtypes, _library
from axfold._connection import Connection, offline
from axfold._errors import DisconnectedError, InvalidError
from axfold._files import File, Reading, missing_is_declared
from axfold._inputs import Concat, Input, Operand, Source, attach, connection_for, examine
from axfold._library import Failure, View, lib
from axfold._memory import Memory, array_read
from axfold._operands import operands_prepare, parts_prepare
from axfold._spec import Axis, Spec, ReduceOptions, Results, Term, range_check
from axfold._typing import Unpack


def _reading(options: _library.ReduceOptions) -> Reading:
    """A mask or a second input counts a table's columns, so then none may be left out."""
    return (
        Reading()
        if options.mask or options.other
        else Reading(use=lib.axp_table_use(byref(options)))
    )


def _sources(connection: Connection, parts: list[Operand], reading: Reading) -> Iterator[Source]:
    """One is open at a time. Each file must hold what `match` asks for, but may hold no floats."""
    for part in parts:
        mark = connection.mark()
        optional = isinstance(part, File) and part.match is None and len(parts) > 1
        yield Source(part, connection, reading._replace(may_be_empty=optional))
        connection.unwind(mark)


def _join(
    connection: Connection,
    parts: list[Operand],
    spec: Spec,
    options: _library.ReduceOptions,
    *,
    ranging: bool,
    floats: bool,
) -> int:
    made, failure, takes_streams = c_void_p(), Failure(), c_bool()

    def check(done: bool, subject: str = "") -> None:
        if not done:
            connection.fail(failure, InvalidError, subject)

    ops, _ = spec.encode()
    in_memory = not any(isinstance(part, File) for part in parts)
    try:
        arguments = (connection.client, ops, len(ops), byref(options), ranging, in_memory)
        opened = lib.axp_join_open(byref(made), *arguments, failure)
    finally:
        connection.defer(lib.axp_join_close, made.value)
    check(opened)
    for source in _sources(connection, parts if floats else [], _reading(options)):
        for index in source:
            lib.axp_join_widen_for(made, source.view(index).dtype)
    count = 0
    for number, source in enumerate(_sources(connection, parts, _reading(options))):
        for index in source:
            subject = source.file.subject(index) if source.file else f"input {number}: "
            labels = lib.axp_file_labels(source.file.address, index) if source.file else None
            view = byref(source.view(index))
            check(lib.axp_join_admit(byref(takes_streams), made, view, labels, failure), subject)
            tensor = source.attach(index, rereadable=not takes_streams)
            check(lib.axp_join_add(made, tensor, failure), subject)
            count += 1
    if count == 0:
        raise InvalidError("there is nothing to join")
    check(lib.axp_join_finish(made, byref(options), failure))
    return made.value or 0


def _reduce_joined(concat: Concat, spec: Spec, where: Input | None) -> Any:
    parts, mask = parts_prepare(concat, where, flat=spec.is_flat and where is None)
    floats = concat._selection.get("floats", False) or any(
        isinstance(part, File) and part.floats for part in parts
    )

    def work(connection: Connection) -> Any:
        _, options = spec.encode()
        options.mask = attach(mask, connection, rereadable=True)
        if spec.needs_range:
            _join(connection, parts, spec, options, ranging=True, floats=floats)
        join = _join(connection, parts, spec, options, ranging=False, floats=floats)
        values = [
            array_read(View.from_address(lib.axp_join_view(join, i)), lib.axp_join_data(join, i))
            for i in range(len(spec.terms))
        ]
        return spec.results(values, lib.axp_join_device(join), options)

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
        reading = _reading(options) if isinstance(operand, File) else None
        tensor = attach(operand, connection, rereadable=spec.needs_range, reading=reading)
        if spec.needs_range:
            connection.check(lib.axp_range_find(byref(options), tensor))
            range_check(options)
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
