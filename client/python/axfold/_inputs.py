"""What may be reduced, and how each kind is given to the extension."""

import dataclasses
import os
from collections.abc import Hashable, Iterable
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from axfold import _core, _dtypes
from axfold._annotated import Annotated
from axfold._arguments import text
from axfold._errors import InvalidError
from axfold._files import File, Selection, file_encode, select
from axfold._lazy import Lazy
from axfold._objects import unwrap
from axfold._resident import Resident
from axfold._typing import Unpack


class SupportsDLPack(Protocol):
    def __dlpack__(self) -> Any: ...
    def __dlpack_device__(self) -> Any: ...


Input: TypeAlias = ArrayLike | SupportsDLPack | os.PathLike[str] | File | Resident
"""An array, a tensor that speaks DLPack, a path, a `File`, a `Resident` or "@NAME"."""

Operand: TypeAlias = Any
"""An input in one of the forms that core/operand.h lists."""


@dataclasses.dataclass(frozen=True)
class Layout:
    """What a file's header says of a tensor.

    Attributes:
        shape: The first extent of a text table is None.
        dtype: NumPy's name, such as "float32".
        columns: The names of a text table's columns, if it has any.
        encoding: How the file packs the elements, such as "q4_k", if that is not as `dtype`.
        tied_to: The name of an earlier tensor that has the very same bytes.
        dimensions: The names of its axes, if any has one.
    """

    shape: tuple[int | None, ...]
    dtype: str
    columns: tuple[str, ...] | None = None
    encoding: str | None = None
    tied_to: str | None = None
    dimensions: tuple[str, ...] | None = None


def examine(x: Input | Annotated, *, may_round: bool = False) -> Annotated:
    """Its values are in memory, or are a `Lazy`, a `File`, a `Resident` or the name of one."""
    if isinstance(x, np.ndarray):  # the commonest, and the checks below are slow
        return unwrap(x)
    if isinstance(x, Annotated):
        return x
    if isinstance(x, (File, Resident)):
        return Annotated(x)
    if isinstance(x, str) and x.startswith("@"):
        return Annotated(x[1:])
    if isinstance(x, (str, os.PathLike)):
        return Annotated(File(x))
    if isinstance(x, (list, tuple)) and x and isinstance(x[0], (str, os.PathLike, File)):
        raise TypeError("a list of files is not an input; join them with axfold.Concat")
    given = unwrap(x)
    if given.rounded is not None and not may_round:
        raise InvalidError(
            f"{given.rounded} has integers that float64 would round; give them apart from the "
            "floats, or convert them to float64 yourself"
        )
    return given


def is_in_memory(x: Annotated) -> bool:
    return not isinstance(x.values, (File, Lazy, Resident, str))


def operand_of(x: Annotated) -> Operand:
    values = x.values
    if isinstance(values, Resident):
        return values._operand()
    if isinstance(values, Lazy):
        return values.operand()
    if isinstance(values, File):
        return file_encode(values)
    if isinstance(values, str):
        return text(values, "the name")
    return np.asarray(values) if isinstance(values, np.generic) else values


def contents(
    path: str | os.PathLike[str] | File, /, **selection: Unpack[Selection]
) -> dict[str, Layout]:
    """The tensors of a file, by name. It reads only headers, and needs no daemon."""
    layouts = {}
    for name, shape, dtype, *rest in _core.contents(file_encode(select(path, selection))):
        extents = tuple(None if n == _core.AXF_UNKNOWN_EXTENT else n for n in shape)
        layouts[name] = Layout(extents, _dtypes.NAMES[dtype], *rest)
    return layouts


def dimensions_of(files: Iterable[File]) -> tuple[str, ...]:
    """The names that all their tensors give their axes."""
    found = {one.dimensions or () for file in files for one in contents(file).values()}
    if len(found) > 1:
        raise InvalidError(
            f"the tensors' axes differ, as {min(found)} and {max(found)} do; pick some with match="
        )
    return found.pop() if found else ()


def _has_header(x: Annotated) -> bool:
    """Whether it is a file that can be asked, as a pipe cannot."""
    file = x.values
    return isinstance(file, File) and (os.path.isfile(file.path) or os.path.isdir(file.path))


def axes_of(x: Annotated) -> tuple[Hashable, ...]:
    """Their names."""
    return dimensions_of([x.values]) if _has_header(x) else x.names


def outlines_of(x: Annotated) -> dict[str, Annotated]:
    """A file's tensors, each as its `Layout` with the names of its axes and columns."""
    outlines = {}
    for name, layout in contents(x.values).items() if _has_header(x) else ():
        names = layout.dimensions if layout.dimensions and all(layout.dimensions) else ()
        labels = (None, layout.columns) if layout.columns and len(layout.shape) == 2 else ()
        outlines[name] = Annotated(layout, None, names, labels)
    return outlines


def outline_of(x: Annotated) -> Annotated:
    """Of a file's one tensor; or else `x`."""
    outlines = list(outlines_of(x).values())
    return outlines[0] if len(outlines) == 1 else x


def _columns_of(x: Annotated) -> list[Any]:
    labels = outline_of(x).labels
    return [] if len(labels) != 2 or labels[1] is None else list(labels[1])


def axes_check(x: Annotated, model: Annotated, subject: str) -> None:
    """A file is paired by place, which must not cross axes or columns of one name."""
    if not (isinstance(x.values, File | Layout) or isinstance(model.values, File)):
        return
    own = axes_of(x)
    others = axes_of(model) if own else ()
    for place, name in enumerate(own, len(others) - len(own)):
        if name and name in others and (place < 0 or others[place] != name):
            raise InvalidError(
                f"{subject} has the axes {own}, with {name!r} in another place than {others}; "
                "open both with xarray or netCDF4, whose arrays are lined up"
            )
    columns = _columns_of(x)
    wanted = _columns_of(model) if columns else []
    known = set(wanted)
    for name, other in zip(columns, wanted, strict=False):
        if name != other and name in known:
            raise InvalidError(
                f"{subject} has the column {name!r} in another place; pick a file's columns by "
                "name with columns="
            )
