"""NumPy's `dtype` and `out`: a result in another dtype, and in the caller's array."""

from typing import Any

import numpy as np

from axfold import _core, _dtypes
from axfold._annotated import Annotated
from axfold._errors import DTypeError, InvalidError
from axfold._inputs import is_in_memory, operand_of
from axfold._libraries import library_of

FLOAT64 = _dtypes.NUMBERS["float64"]


def _dtype_of(tensor: Any) -> int:
    return _core.layout(operand_of(Annotated(tensor)))[1]


def target_find(dtype: Any, out: Any) -> int:
    """The dtype that the result is to have, or 0 for its own."""
    if out is not None and not (hasattr(out, "__dlpack__") and hasattr(out, "__setitem__")):
        raise TypeError(f"out must be an array, not {type(out).__name__}")
    if dtype is not None:
        return _dtypes.parse(dtype)
    return 0 if out is None else _dtype_of(out)


def factors_convert(x: Annotated) -> Annotated:
    """Integers that are asked for their product as a float must not overflow first."""
    x = x.loaded()
    if x.values is None or not is_in_memory(x) or _dtypes.is_float(_dtype_of(x.values)):
        return x
    return x._replace(values=library_of(x.values).cast(x.values, FLOAT64))


def _cast_check(value: Any, target: int) -> None:
    """Only a float's precision may be lost."""
    own, name = _dtype_of(value), _dtypes.NAMES[target]
    if own == target or _dtypes.is_float(target):
        return
    if _dtypes.is_float(own) or name == "bool":
        raise DTypeError(
            f"the result is {_dtypes.NAMES[own]}, which {name} cannot hold; convert the input or "
            "the result"
        )
    if not np.can_cast(_dtypes.to_numpy(own), name):
        held, limits = library_of(value).download(value), np.iinfo(name)
        if held.size and not limits.min <= int(held.min()) <= int(held.max()) <= limits.max:
            raise InvalidError(f"the result does not fit {name}")


def result_cast(value: Any, target: int) -> Any:
    _cast_check(value, target)
    return value if _dtype_of(value) == target else library_of(value).cast(value, target)


def result_store(out: Any, value: Any) -> Any:
    if tuple(out.shape) != tuple(value.shape):
        raise InvalidError(
            f"the result has the shape {tuple(value.shape)}, and out {tuple(out.shape)}"
        )
    _cast_check(value, _dtype_of(out))
    library_of(out).assign(out, value)
    return out
