"""Several inputs as one tensor."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np

from axfold import _core
from axfold._annotated import Annotated, align, unit_find
from axfold._collections import are_plain, has_names, members_select, name_of
from axfold._errors import InvalidError
from axfold._files import File, Selection, file_encode, select
from axfold._inputs import Input, Operand, examine, is_in_memory, operand_of
from axfold._operands import mask_combine
from axfold._typing import Unpack


class Concat:
    """Several inputs to be reduced as one tensor, one at a time and in bounded memory.

    They have one dtype, and are joined along axis 0. If all axes are reduced, any shapes join. None
    is passed over. A file gives all of its tensors, and may stand in place of the list, as may a
    mapping. The keywords choose among the tensors of those; with ``floats=True``, floats of any
    dtypes join.
    """

    def __init__(
        self,
        inputs: Iterable[Any] | Mapping[Any, Any] | str | os.PathLike[str] | File,
        /,
        **selection: Unpack[Selection],
    ) -> None:
        self._selection = selection
        self._keys: list[Any] | None = None
        if isinstance(inputs, str | os.PathLike | File):
            inputs = [inputs]
        given = inputs if isinstance(inputs, Mapping) else tuple(inputs)
        if has_names(given):
            chosen = members_select(given, selection)
            given, self._keys = tuple(chosen.values()), list(chosen)
        self.inputs: tuple[Input, ...] = tuple([one for one in given if one is not None])
        if not self.inputs:
            raise InvalidError("there is nothing to join")

    def __array__(self, *arguments: object, **keywords: object) -> NoReturn:
        raise TypeError("a Concat can only be the first input of a reduction")


def _flatten(x: Annotated) -> Annotated:
    return Annotated(x.values.reshape(-1), None if x.valid is None else x.valid.reshape(-1))


def _validity_join(parts: Sequence[Annotated]) -> Annotated:
    try:
        return Annotated(None, np.concatenate([part.validity() for part in parts]))
    except ValueError:
        shapes = ", ".join(dict.fromkeys(str(tuple(part.values.shape)) for part in parts))
        raise InvalidError(f"the shapes {shapes} do not join along axis 0") from None


def _whole_label(parts: Sequence[Annotated]) -> Annotated:
    """The first part, with the labels of them all on axis 0."""
    rows = [part.labels[0] for part in parts if part.labels and part.labels[0] is not None]
    first = parts[0]
    if len(rows) < len(parts):
        return first.unlabelled(0)
    joined = rows[0].append(rows[1:]) if hasattr(rows[0], "append") else np.concatenate(rows)
    return first._replace(labels=(joined, *first.labels[1:]))


class Parts:
    """A `Concat`, ready for the extension.

    Attributes:
        whole: The names and the labels of the joined tensor's axes.
    """

    def __init__(self, concat: Concat, where: Input | None, *, flat: bool) -> None:
        """If `flat`, an element's place in its part does not matter."""
        self._selection = concat._selection
        self._names = None if concat._keys is None else list(map(name_of, concat._keys))
        self._floats = bool(self._selection.get("floats"))
        self._operands: list[Operand] = list(concat.inputs)
        self._mask: Operand | None = None
        self.whole = Annotated(None)
        if where is not None or not are_plain(concat.inputs):
            self._examine([examine(one) for one in concat.inputs], where, flat)

    def reduce(self, spec: _core.Spec) -> Any:
        return _core.concat(spec, self._operands, self._names, self._mask, self._floats)

    def _examine(self, parts: list[Annotated], where: Input | None, flat: bool) -> None:
        unit_find(parts)
        if not flat:
            model = next((one for one in parts if one.names or one.labels), parts[0]).unlabelled(0)
            parts = [align(part, model, f"input {number}") for number, part in enumerate(parts)]
            self.whole = _whole_label(parts)._replace(values=None)
        wanted = None if where is None else align(examine(where), self.whole, "the mask")
        if any(part.valid is not None for part in parts):
            if not all(map(is_in_memory, parts)):
                raise InvalidError("an array with missing values joins only arrays; use a State")
            parts = [_flatten(part) for part in parts] if flat else parts
            self._mask = mask_combine(wanted, _validity_join(parts))
        else:
            self._mask = mask_combine(wanted)
        self._operands = [self._operand_of(part) for part in parts]

    def _operand_of(self, part: Annotated) -> Operand:
        if not isinstance(part.values, File):
            return operand_of(part)
        file = select(part.values, self._selection)
        self._floats |= file.floats
        return file_encode(file)
