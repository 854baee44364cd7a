"""Mappings and lists of tensors, such as a state_dict() or a model's gradients."""

import collections
import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import Any, TypeAlias, TypeVar

import numpy as np

from axfold import _core, _dtypes
from axfold._annotated import Annotated
from axfold._arguments import text
from axfold._errors import InvalidError, omissions_warn
from axfold._files import File, Selection, file_encode, options_encode, select
from axfold._inputs import Input, Operand, examine, operand_of
from axfold._lazy import Lazy
from axfold._libraries import is_plain, kind_is_plain
from axfold._objects import is_numbers
from axfold._resident import Resident

T = TypeVar("T")

Tensors: TypeAlias = Input | Mapping[Any, Any] | Iterable[Any]
"""A path or a `File`; or a mapping of tensors, a list of them, or pairs of a name and a tensor."""


def _is_pair(item: object) -> bool:
    return type(item) is tuple and len(item) == 2 and isinstance(item[0], str)


def is_collection(x: object) -> bool:
    if isinstance(x, Mapping):
        return True
    if isinstance(x, str | bytes) or hasattr(x, "shape") or hasattr(x, "__array__"):
        return False
    return isinstance(x, Iterable) and not (isinstance(x, list | tuple) and x and is_numbers(x))


def _keyed(x: Any) -> tuple[list[Hashable], list[Any]]:
    if isinstance(x, Mapping):
        return list(x), list(x.values())
    items = list(x)
    if items and all(map(_is_pair, items)):
        return [key for key, _ in items], [value for _, value in items]
    return list(range(len(items))), items


def has_names(x: Mapping[Any, Any] | tuple[Any, ...]) -> bool:
    return isinstance(x, Mapping) or bool(x and _is_pair(x[0]) and not isinstance(x[0][1], str))


def _is_tensor(value: object) -> bool:
    kinds = (int, float, np.generic, list, tuple, Resident)
    dtype = getattr(value, "dtype", None)
    if (
        hasattr(value, "attrs")
        and isinstance(dtype, np.dtype)
        and (dtype.kind in "OSTU" or dtype.names)
    ):
        return False  # text or records, beside a file's arrays
    return not isinstance(value, str | bytes) and (
        isinstance(value, kinds) or hasattr(value, "__array__") or hasattr(value, "__dlpack__")
    )


def _leaves(
    keys: Iterable[Hashable], values: Iterable[Any], omitted: list[Hashable]
) -> Iterator[tuple[Hashable, Any]]:
    for key, value in zip(keys, values, strict=True):
        if is_plain(value):
            yield key, value
        elif isinstance(value, Mapping | list | tuple) and is_collection(value):
            inner, nested = _keyed(value)
            yield from _leaves([f"{key}.{one}" for one in inner], nested, omitted)
        elif _is_tensor(value):
            yield key, value
        elif isinstance(value, os.PathLike | File):
            raise TypeError(f"{key} is a file, and not a tensor; give each file by itself")
        elif value is not None:
            omitted.append(key)


def _unique(pairs: list[tuple[Hashable, Any]]) -> dict[Any, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        [(twice, _)] = collections.Counter(key for key, _ in pairs).most_common(1)
        raise InvalidError(f"two tensors have the name {twice!r}")
    return found


def are_plain(values: Iterable[object]) -> bool:
    return all(map(kind_is_plain, set(map(type, values))))


def name_of(key: Hashable) -> bytes:
    return text(str(key), "a tensor's name")


def selection_encode(selection: Selection) -> tuple[Any, ...]:
    return options_encode(select("", selection))


def members(x: Any, selection: Selection) -> dict[Any, Any]:
    """Its tensors that the selection's names take. Nested ones have their keys joined by dots.

    None is passed over in silence, as the gradient of a frozen parameter.
    """
    omitted: list[Hashable] = []
    if isinstance(x, dict) and are_plain(x.values()):  # a state_dict(), at every step
        found = x
    else:
        found = _unique(list(_leaves(*_keyed(x), omitted)))
    if selection:
        options = selection_encode(selection)

        def takes(key: Hashable) -> bool:
            return _core.selection_takes(options, name_of(key), 0, 0)

        found = {key: value for key, value in found.items() if takes(key)}
        omitted = [] if selection.get("floats") else list(filter(takes, omitted))
    omissions_warn([name_of(key) + b": it is no tensor, and is left out" for key in omitted])
    return found


def _layout_of(value: Any) -> tuple[int, int]:
    """The dtype and the rank."""
    given = Annotated(value) if is_plain(value) else examine(value, may_round=True)
    if isinstance(given.values, Lazy | Resident):
        return _dtypes.parse(given.values.dtype), given.values.ndim
    shape, dtype, _ = _core.layout(operand_of(given))
    return dtype, len(shape)


def is_float(value: Any) -> bool:
    return _dtypes.is_float(_layout_of(value)[0])


def members_select(x: Any, selection: Selection) -> dict[Any, Any]:
    """Those of the `members` that the whole selection takes. If there is one, it must take some."""
    for keyword in ("dequantize", "raw"):
        if selection.get(keyword):
            raise InvalidError(f"{keyword}=True applies only to files")
    found = members(x, selection)
    if selection.get("floats") or selection.get("rank") is not None:
        options = selection_encode(selection)
        found = {
            key: value
            for key, value in found.items()
            if _core.selection_takes(options, name_of(key), *_layout_of(value))
        }
    if not found and any(value not in (None, False) for value in selection.values()):
        chosen = ", ".join(f"{key}={value!r}" for key, value in selection.items())
        raise InvalidError(f"no tensor matches {chosen}")
    return found


def whole_operand(x: Any, selection: Selection, advice: str) -> Operand:
    """For what is no collection: a file with all its tensors, or a plain array."""
    given = examine(x)
    if not given.is_bare:
        raise TypeError(f"expected a path, a mapping or a list; for one array, call {advice}")
    if isinstance(given.values, File):
        return file_encode(select(given.values, selection))
    return operand_of(given)


class Named:
    """A file's tensors or a collection's, as the one operand of a job that goes by names.

    Attributes:
        tensors: A collection's, by their names as the extension gives them back.
        keys: The same, as the caller has them.
        annotated: Those that are more than their values.
    """

    def __init__(self, x: Tensors, selection: Selection, advice: str) -> None:
        self.is_file = not is_collection(x)
        found = {} if self.is_file else members(x, selection)
        self.keys = {name_of(key): key for key in found}
        self.tensors = dict(zip(self.keys, found.values(), strict=False))
        if len(self.keys) < len(found):
            raise InvalidError("two tensors have keys that read alike, as 1 and '1' do")
        self.annotated: dict[bytes, Annotated] = {}
        if self.is_file:
            self.operand = whole_operand(x, selection, advice)
        else:
            values = [self._operand_of(name, one) for name, one in self.tensors.items()]
            self.operand = list(self.keys), selection_encode(selection), values

    def _operand_of(self, name: bytes, tensor: Any) -> Operand:
        if is_plain(tensor):
            return tensor
        given = examine(tensor)
        if not given.is_bare:
            self.annotated[name] = given
        return operand_of(given)

    @property
    def has_gaps(self) -> bool:
        return any(one.valid is not None for one in self.annotated.values())


def each_answer(
    tensors: dict[Any, Any],
    device: str | None,
    *,
    together: Callable[[list[Any]], list[T]],
    alone: Callable[[Any], T],
) -> dict[Any, T]:
    """Plain tensors that may be read where they lie go together, for one wait."""
    values = list(tensors.values())
    if device is None and are_plain(values):
        return dict(zip(tensors, together(values), strict=True))
    plain = {} if device else {k: one for k, one in tensors.items() if is_plain(one)}
    answers = dict(zip(plain, together(list(plain.values())), strict=True))
    return {key: answers[key] if key in plain else alone(one) for key, one in tensors.items()}
