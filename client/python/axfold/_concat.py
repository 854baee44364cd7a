"""Several inputs as one tensor."""

import dataclasses
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np

from axfold import _core
from axfold._annotated import Annotated, align, unit_find
from axfold._collections import are_plain, has_names, members_select, name_of
from axfold._errors import InvalidError
from axfold._files import File, Selection, select
from axfold._inputs import (
    Input,
    Layout,
    Operand,
    axes_check,
    examine,
    is_in_memory,
    operand_of,
    outline_of,
)
from axfold._lazy import Lazy
from axfold._operands import Mask, mask_combine, operand_optional
from axfold._typing import Unpack


class Concat:
    """Several inputs to be reduced as one tensor, one at a time and in bounded memory.

    They have one dtype, and are joined along axis 0. If all axes are reduced, any shapes join. None
    is passed over. A file gives all of its tensors, and may stand in place of the list, as may a
    mapping. The keywords choose among the tensors of those; with ``floats=True``, floats of any
    dtypes join. With ``stack=True`` they have one shape, and are joined along a new axis 0.
    """

    def __init__(
        self,
        inputs: Iterable[Any] | Mapping[Any, Any] | str | os.PathLike[str] | File,
        /,
        *,
        stack: bool = False,
        **selection: Unpack[Selection],
    ) -> None:
        self._selection, self._stack = selection, stack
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


def _validity_join(parts: Sequence[Annotated], stack: bool) -> Annotated:
    try:
        return Annotated(
            None, (np.stack if stack else np.concatenate)([part.validity() for part in parts])
        )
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


def _stack_label(parts: Sequence[Annotated]) -> Annotated:
    first = parts[0]
    return first._replace(
        names=("stack", *first.names) if first.names else (),
        labels=(None, *first.labels) if first.labels else (),
        labeller=first.labeller if first.names or len(first.labels) == 1 else None,
    )


class Parts:
    """A `Concat`, ready for the extension.

    Attributes:
        whole: The names and the labels of the joined tensor's axes.
        inputs: The parts' values. A `File` among them has the concat's keywords.
    """

    def __init__(self, concat: Concat, where: Mask, *, flat: bool) -> None:
        """If `flat`, an element's place in its part does not matter."""
        self._selection, self._stack = concat._selection, concat._stack
        self._names = None if concat._keys is None else list(map(name_of, concat._keys))
        self._floats = bool(self._selection.get("floats"))
        self.inputs: list[Any] = list(concat.inputs)
        self._operands: list[Operand] = self.inputs
        self._where: Annotated | None = None
        self._present: Annotated | None = None
        self.whole = Annotated(None)
        if where is not None or not are_plain(concat.inputs):
            self._examine([examine(one) for one in concat.inputs], where, flat)

    def outline(self) -> Annotated:
        """`whole`, with a shape if the first part tells it. The number of rows is left open."""
        first = outline_of(Annotated(self.inputs[0])).values
        if (shape := getattr(first, "shape", None)) is None:
            return self.whole
        stacks = self._stack and not isinstance(first, Layout)  # a file has that axis already
        return self.whole._replace(values=Layout((None, *shape[not stacks :]), ""))

    def reduce(self, spec: _core.Spec, weights: Annotated | None, labels: Annotated | None) -> Any:
        return _core.concat(
            spec,
            self._operands,
            self._names,
            mask_combine(self._where, self._present, weights),
            operand_optional(weights),
            operand_optional(labels),
            self._floats,
            self._stack,
        )

    def _examine(self, parts: list[Annotated], where: Mask, flat: bool) -> None:
        unit_find(parts)
        if not flat or self._stack:
            model = next((one for one in parts if one.names or one.labels), parts[0])
            model = model if self._stack else model.unlabelled(0)
            for number, part in enumerate(parts if model.names or model.labels else ()):
                if isinstance(part.values, File):  # the extension checks files among themselves
                    file = Annotated(select(part.values, self._selection))
                    axes_check(file, model, f"input {number}")
            parts = [align(part, model, f"input {number}") for number, part in enumerate(parts)]
            self.whole = (_stack_label if self._stack else _whole_label)(parts)._replace(
                values=None
            )
        lazy = {part.values.dtype for part in parts if isinstance(part.values, Lazy)}
        if any(part.valid is not None for part in parts) or (self._floats and len(lazy) > 1):
            parts = [part.loaded() for part in parts]
        self._where = None if where is None else align(examine(where), self.whole, "the mask")
        if any(part.valid is not None for part in parts):
            if not all(map(is_in_memory, parts)):
                raise InvalidError("an array with missing values joins only arrays; use a State")
            parts = [_flatten(part) for part in parts] if flat and not self._stack else parts
            self._present = _validity_join(parts, self._stack)
        parts = [self._file_complete(part) for part in parts]
        if self._where is not None:
            axes_check(self._where, parts[0], "the mask")
        self.inputs = [part.values for part in parts]
        self._operands = list(map(operand_of, parts))

    def _file_complete(self, part: Annotated) -> Annotated:
        if not isinstance(part.values, File):
            return part
        file = select(part.values, self._selection)
        self._floats |= file.floats
        return Annotated(dataclasses.replace(file, stack=file.stack or self._stack))
