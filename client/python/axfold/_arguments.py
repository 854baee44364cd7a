"""The caller's strings and numbers, checked for what C would take amiss in silence."""

import operator
import os
from typing import Any, SupportsIndex

from axfold._errors import InvalidError


def text(value: str, subject: str) -> bytes:
    if not isinstance(value, str):
        raise TypeError(f"{subject} must be a string, not {type(value).__name__}")
    if "\0" in value:
        raise InvalidError(f"{subject} has a null character")
    return os.fsencode(value)


def text_optional(value: str | None, subject: str) -> bytes | None:
    return None if value is None else text(value, subject)


def integer(value: SupportsIndex, subject: str, bits: int = 64) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{subject} must be an integer, not {type(value).__name__}")
    number = operator.index(value)
    if not -(1 << bits - 1) <= number < 1 << bits - 1:
        raise InvalidError(f"{subject} is out of range: {number}")
    return number


def several(values: Any) -> tuple[Any, ...]:
    """One number or several, as NumPy takes axes and shapes."""
    if isinstance(values, (int, str, bytes)):
        return (values,)
    try:
        return tuple(values)
    except TypeError:
        return (values,)


def integers(values: Any, subject: str, bits: int = 64) -> tuple[int, ...]:
    return tuple([integer(value, subject, bits) for value in several(values)])


def milliseconds(seconds: float | None, subject: str) -> int:
    """None is the library's 0: no limit."""
    if seconds is None:
        return 0
    if not seconds > 0:
        raise InvalidError(f"{subject} must be a positive number of seconds, or None")
    return max(1, round(min(seconds * 1000, 2**53)))
