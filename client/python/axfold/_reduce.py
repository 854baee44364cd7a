"""Reducing one tensor, or several as one."""

import contextlib
import functools
from collections.abc import Iterable
from typing import Any, overload

from axfold import _core, _dtypes
from axfold._annotated import Annotated
from axfold._arguments import integers
from axfold._concat import Concat, Parts
from axfold._errors import InvalidError
from axfold._files import File, missing_is_declared
from axfold._groups import Groups, labels_read
from axfold._inputs import Input, dimensions_of, examine
from axfold._labels import NewAxis, axes_find, has_name, result_label
from axfold._libraries import kind_is_plain, library_of
from axfold._operands import labels_examine, mask_choose, operands_prepare, second_examine
from axfold._outputs import FLOAT64, factors_convert, result_cast, result_store, target_find
from axfold._resident import Resident
from axfold._spec import Axis, ReduceOptions, Results, Spec, Term
from axfold._typing import Unpack

_RANKS = (NewAxis("rank"),)
_OWN_AXES: dict[str, tuple[NewAxis, ...]] = {
    "histogram": (NewAxis("bin"),),
    **dict.fromkeys(("topk", "argtopk", "bottomk", "argbottomk"), _RANKS),
}


class Reduction:
    """The inputs of one call, examined once however many requests it takes."""

    def __init__(self, x: Input | Concat, axis: Axis, options: Any) -> None:
        """It takes the dictionary of keywords for its own."""
        self._where = mask_choose(options.pop("where", None), options.pop("where_not", None))
        self._other = options.pop("other", None)
        self._weights = options.pop("weights", None)
        by, groups = options.pop("by", None), Groups.parse(options.pop("groups", None))
        if by is None and groups.size:
            raise InvalidError("groups is only for by")
        if self._weights is not None:
            options["weighted"] = True
        self._out = options.pop("out", None)
        self._dtype = options.pop("dtype", None)
        self._target = target_find(self._dtype, self._out)
        self._keepdims = bool(options.get("keepdims"))
        self._options = options
        self._parts = None
        if isinstance(x, Concat):
            if self._other is not None:
                raise InvalidError("a Concat cannot have a second input")
            placed = (self._where, self._weights, by)
            flat = axis is None and not self._keepdims and all(one is None for one in placed)
            self._parts = Parts(x, self._where, flat=flat)
        if missing_is_declared(*x.inputs if isinstance(x, Concat) else (x, self._other)):
            options.setdefault("nan_policy", "omit")
        self._x = self._parts.whole if self._parts else examine(x)
        files = self._parts.inputs if self._parts else [self._x.values]
        named = self._x
        if has_name(axis) and all(isinstance(one, File) for one in files):
            named = Annotated(None, names=dimensions_of(files))
        axis = axes_find(named, axis)
        self._axes = None if axis is None else integers(axis, "an axis", bits=32)
        self._labels = None
        if by is not None:
            self._labels = labels_read(by, groups, labelled=self._x.labeller is not None)
            options["groups"] = self._labels.groups.size

    def request(self, ops: str | Iterable[str | Term], **more: Any) -> Any:
        """The plain result of one operation, or the `Results` of a list."""
        spec = Spec.parse(ops, self._axes, self._options | more)
        if not self._target or not _dtypes.is_float(self._target):
            return self._send(spec, self._x)
        x = factors_convert(self._x) if ops == "prod" else self._x
        if ops == "sum" and self._target != FLOAT64:
            # Widening would round twice, so it is only for integers that overflow.
            with contextlib.suppress(InvalidError):
                return self._send(spec, x)
        return self._send(spec.widened() if ops == "sum" or self._target == FLOAT64 else spec, x)

    def _send(self, spec: Spec, x: Annotated) -> Any:
        if self._parts and (self._weights is not None or self._labels):
            x = self._parts.outline()
        second = second_examine(x, spec, self._other, self._weights)
        labels = labels_examine(x, spec, self._labels)
        names = self._labels and self._labels.groups.names
        if self._parts:
            return spec.results(self._parts.reduce(spec.core, second, labels), names)
        out = self._out
        if out is not None and not (spec.single and library_of(out).is_writable(out)):
            out = None
        operands = operands_prepare(x, self._where, second, labels)
        return spec.results(_core.reduce(spec.core, *operands, out), names)

    def deliver(self, value: Any, op: str = "", first: tuple[NewAxis, ...] = ()) -> Any:
        """A plain result as the caller wants it. The operation may have added axes."""
        if self._dtype is not None:
            value = result_cast(value, self._target)
        if self._out is not None:
            return result_store(self._out, value)
        last = _OWN_AXES.get(op, ())
        if self._labels:
            title = self._labels.title
            named = isinstance(title, str) and title not in self._x.names
            last = (NewAxis(str(title) if named else "group", self._labels.groups.names), *last)
        return result_label(value, self._x, self._axes, self._keepdims, first, last)


@functools.lru_cache(maxsize=256)
def _plain_spec(kind: type, op: str, axis: int | None) -> _core.Spec | None:
    return Spec.parse(op, axis, {}).core if kind is Resident or kind_is_plain(kind) else None


def ask(x: Input | Concat, op: str, axis: Axis, options: Any) -> Any:
    """As `reduce` for one operation, with its keywords in a dictionary that this may change."""
    # To examine the arguments takes longer than a small reduction does.
    if not options and (axis is None or type(axis) is int):
        kind: Any = type(x)
        if spec := _plain_spec(kind, op, axis):
            return _core.reduce(spec, x._operand() if kind is Resident else x)  # type: ignore[union-attr]
    reduction = Reduction(x, axis, options)
    return reduction.deliver(reduction.request(op), op)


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
        x: An array, a tensor, a path, a `File`, a `Resident`, "@NAME" or a `Concat`.
        ops: Names such as "sum", "argmax", "median", "p99.9" and "histogram".
        axis: The axis or axes to reduce. By default all, and none for ``()``.
        options: See `ReduceOptions`.

    Returns:
        `Results`, or the value alone if `ops` is one string. A value is as the function of
        that name gives it.
    """
    if isinstance(ops, str):
        return ask(x, ops, axis, options)
    if options.get("out") is not None or options.get("dtype") is not None:
        raise InvalidError("out and dtype are for one operation, and not for a list")
    reduction = Reduction(x, axis, options)
    results = reduction.request(ops)
    for name, value in results.items():
        results[name] = reduction.deliver(value, name)
    return results
