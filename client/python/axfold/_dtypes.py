"""The library's dtypes, by their numbers, beside NumPy's."""

import functools
import importlib
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from axfold import _core
from axfold._errors import DTypeError

# NumPy's or ml_dtypes' names, which are also PyTorch's.
NAMES = {number: name for number, _, name, _ in _core.dtypes()}
NUMBERS = {name: number for number, name in NAMES.items()}
SIZES = {number: size for number, _, _, size in _core.dtypes()}
_BY_COMMANDS_NAME = {own: name for _, own, name, _ in _core.dtypes()}


def is_float(number: int) -> bool:
    return "float" in NAMES[number]


def of_numpy(dtype: np.dtype[Any]) -> int:
    if dtype.name not in NUMBERS:
        raise DTypeError(f"axfold has no dtype {dtype}; it takes {', '.join(NUMBERS)}")
    return NUMBERS[dtype.name]


def dlpack_refuse(code: int, lanes: int, bits: int) -> NoReturn:
    raise DTypeError(f"axfold has no dtype for DLPack's code {code} of {lanes} x {bits} bits")


def _name_of(dtype: object) -> str | None:
    """Of a string or one of PyTorch's dtypes, if it is in `NUMBERS`."""
    name = str(dtype).removeprefix("torch.") if type(dtype).__module__ == "torch" else dtype
    return name if isinstance(name, str) and name in NUMBERS else None


def parse(dtype: Any) -> int:
    """Takes what NumPy does, PyTorch's dtypes, and ml_dtypes' names even without that package."""
    if name := _name_of(dtype):
        return NUMBERS[name]
    try:
        found = np.dtype(dtype)
    except TypeError as error:
        # NumPy's reading comes first: its "i8" has 8 bytes, and the command's 8 bits.
        meant = _BY_COMMANDS_NAME.get(dtype) if isinstance(dtype, str) else None
        raise DTypeError(f"{error}; write {meant!r}" if meant else str(error)) from None
    return of_numpy(found)


def is_swapped(dtype: Any) -> bool:
    """Of a dtype that `parse` takes."""
    return not _name_of(dtype) and not np.dtype(dtype).isnative


@functools.cache
def to_numpy(number: int) -> np.dtype[Any]:
    name = NAMES[number]
    if hasattr(np, name if name != "bool" else "bool_"):
        return np.dtype(name)
    try:
        dtype: np.dtype[Any] = np.dtype(getattr(importlib.import_module("ml_dtypes"), name))
    except ImportError:
        raise DTypeError(f"NumPy has no {name}; install ml_dtypes") from None
    return dtype


def makers(number: int) -> tuple[Callable[..., Any], np.dtype[Any], type]:
    """With which the extension makes arrays and scalars."""
    dtype = to_numpy(number)
    return np.empty, dtype, dtype.type
