"""What the attributes of an array from a file say of its values, by the CF conventions."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from axfold._annotated import Annotated
from axfold._errors import InvalidError

_DEFAULT_FILL = 9.969209968386869e36  # of netCDF's floats, where nothing was written
_DECODE = "decode them, as xarray.decode_cf does, or give a plain array"


def _equal(values: NDArray[Any], fill: Any) -> Any:
    """Floats are compared in the lesser of the two precisions."""
    if isinstance(fill, np.str_ | np.bytes_):
        fill = np.float64(fill)
    if np.isnan(fill):
        return np.isnan(values)
    if values.dtype.kind == "f" and fill.dtype == np.float32:
        with np.errstate(over="ignore"):
            return values.astype(np.float32, copy=False) == fill
    return values == fill.item()


def _invalid(values: NDArray[Any], attributes: Mapping[str, Any]) -> Any:
    low, high = np.ravel(attributes.get("valid_range", (-np.inf, np.inf)))
    return (values < attributes.get("valid_min", low)) | (
        values > attributes.get("valid_max", high)
    )


def unpack(stored: Annotated, attributes: Mapping[str, Any], *, derived: bool = False) -> Annotated:
    """If `derived`, the attributes may have outlived some arithmetic on the values."""
    if stored.unit is None:
        stored = stored._replace(unit=attributes.get("units"))
    if derived and not attributes:
        return stored
    values = np.asarray(stored.values)
    for name in ("_FillValue", "missing_value", "nodata"):
        for fill in np.ravel(() if attributes.get(name) is None else attributes[name]):
            stored = stored.without(_equal(values, fill))
    if not derived and values.dtype in (np.float32, np.float64):
        stored = stored.without(values == _DEFAULT_FILL)
    if attributes.get("_Unsigned") in ("true", b"true") and values.dtype.kind == "i":
        values = values.view(values.dtype.str.replace("i", "u"))
        stored = stored._replace(values=values)
    elif any(name in attributes for name in ("valid_range", "valid_min", "valid_max")):
        invalid = _invalid(values, attributes) & stored.validity()
        if derived and invalid.any():
            raise InvalidError(
                "some values lie outside the valid range in the attributes, which may be stale; "
                "mask them, or give a plain array"
            )
        stored = stored.without(invalid)
    scale, offset = (
        np.asarray(attributes.get(name, default), np.float64).item()
        for name, default in (("scale_factor", 1), ("add_offset", 0))
    )
    if (scale, offset) == (1, 0):
        return stored
    if derived and values.dtype.kind == "f":
        raise InvalidError(
            f"these floats' scale and offset may have been applied already; {_DECODE}"
        )
    return stored._replace(values=values.astype(np.float64) * scale + offset)
