"""The library's dtypes, by their numbers, beside NumPy's and DLPack's."""

import functools
import importlib
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from axfold._arguments import text
from axfold._errors import DTypeError
from axfold._library import lib

# NumPy's or ml_dtypes' name, the library's name, and DLPack's code.
TABLE = (
    ("bool", "bool", 6),
    *((f"int{bits}", f"i{bits}", 0) for bits in (8, 16, 32, 64)),
    *((f"uint{bits}", f"u{bits}", 1) for bits in (8, 16, 32, 64)),
    *((f"float{bits}", f"f{bits}", 2) for bits in (16, 32, 64)),
    ("bfloat16", "bf16", 4),
    ("float8_e4m3fn", "f8e4m3", 10),
    ("float8_e5m2", "f8e5m2", 12),
)
_NUMBERS: dict[str, int] = {name: lib.axf_dtype_from_name(own.encode()) for name, own, _ in TABLE}
NAMES = {number: name for name, number in _NUMBERS.items()}
DLPACK_CODES = {_NUMBERS[name]: code for name, _, code in TABLE}
FROM_DLPACK = {(code, 8 * lib.axf_dtype_size(n)): n for n, code in DLPACK_CODES.items()}


@functools.lru_cache(maxsize=128)
def of_numpy(dtype: np.dtype[Any]) -> int:
    if dtype.name not in _NUMBERS:
        raise DTypeError(f"axfold has no dtype {dtype}; it takes {', '.join(_NUMBERS)}")
    return _NUMBERS[dtype.name]


def parse(dtype: DTypeLike) -> int:
    """Takes what NumPy does, and the names of ml_dtypes whether or not that is installed."""
    if isinstance(dtype, str) and dtype in _NUMBERS:
        return _NUMBERS[dtype]
    try:
        return of_numpy(np.dtype(dtype))
    except TypeError as error:
        # NumPy's reading comes first: its "i8" has 8 bytes, and the command's 8 bits.
        own = lib.axf_dtype_from_name(text(dtype, "dtype")) if isinstance(dtype, str) else 0
        own = own or _NUMBERS.get(str(dtype).removeprefix("torch."), 0)
        advice = f"; write {NAMES[own]!r}" if own else ""
        raise DTypeError(f"{error}{advice}") from None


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


def is_swapped(dtype: DTypeLike) -> bool:
    """Of a dtype that `parse` takes."""
    return not (isinstance(dtype, str) and dtype in _NUMBERS) and not np.dtype(dtype).isnative
