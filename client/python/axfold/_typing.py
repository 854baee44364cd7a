"""What Python 3.10's typing lacks. There, annotations that are evaluated get Any in its place."""

import sys
from typing import TYPE_CHECKING, Any

__all__ = ["Self", "Unpack"]

if sys.version_info >= (3, 11):
    from typing import Self, Unpack
elif TYPE_CHECKING:
    from typing_extensions import Self, Unpack
else:
    Self = Any

    class Unpack:
        def __class_getitem__(cls, options: object) -> object:
            return Any
