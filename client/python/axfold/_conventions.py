"""What the attributes of an array from a file say of its values, by the CF conventions."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from axfold import _core
from axfold._annotated import Annotated
from axfold._errors import InvalidError

_Attribute = tuple[list[Any], bool]  # its numbers, and whether they are float32

_DECODE = "decode them, as xarray.decode_cf does, or give a plain array"
_FILLS = ("_FillValue", "missing_value", "nodata")
_RANGES = ("valid_range", "valid_min", "valid_max")
_PACKING = {"scale_factor": 1, "add_offset": 0}


def _attribute_read(value: Any) -> _Attribute:
    numbers = np.ravel(value)
    if numbers.dtype.kind in "SUO":
        try:
            numbers = numbers.astype(np.float64)
        except (TypeError, ValueError):
            return [], False
    return numbers.tolist(), numbers.dtype == np.float32


def _conventions_read(attributes: Mapping[str, Any]) -> dict[str, _Attribute]:
    names = (*_FILLS, *_RANGES, *_PACKING)
    found = {n: _attribute_read(attributes[n]) for n in names if attributes.get(n) is not None}
    if str(attributes.get("_Unsigned")).lower() in ("true", "b'true'"):
        found["_Unsigned"] = [1], False
    return found


def _apply(stored: Annotated, conventions: dict[str, _Attribute], netcdf: bool) -> Annotated:
    found = _core.unpack(np.asarray(stored.values), conventions, netcdf)
    return stored if found is None else stored._replace(values=found[0]).without(~found[1])


def unpack(
    stored: Annotated, attributes: Mapping[str, Any], *, netcdf: bool, derived: bool = False
) -> Annotated:
    """If `derived`, the attributes may have outlived some arithmetic on the values.

    If `netcdf`, a default fill value stands where nothing was written.
    """
    if stored.unit is None:
        stored = stored._replace(unit=attributes.get("units"))
    conventions = _conventions_read(attributes)
    if not conventions and not netcdf:
        return stored
    floats = np.asarray(stored.values).dtype.kind == "f"
    true = _apply(stored, conventions, netcdf)
    if derived and conventions.keys() & _RANGES:
        unranged = _apply(
            stored, {k: v for k, v in conventions.items() if k not in _RANGES}, netcdf
        )
        if not np.array_equal(unranged.validity(), true.validity()):
            raise InvalidError(
                "some values lie outside the valid range in the attributes, which may be stale; "
                "mask them, or give a plain array"
            )
    packed = any(conventions.get(k, ([v],))[0] != [v] for k, v in _PACKING.items())
    if derived and floats and packed:
        raise InvalidError(
            f"these floats' scale and offset may have been applied already; {_DECODE}"
        )
    return true
