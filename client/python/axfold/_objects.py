"""Other libraries' objects, with the masks, nulls, labels and units that `np.asarray` drops.

No library is imported: an object is known by the package of its class, or of a base class.
"""

import base64
import collections
import functools
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from axfold._annotated import Annotated, align, unit_find
from axfold._conventions import unpack
from axfold._core import AXF_MAX_RANK, layout
from axfold._errors import InvalidError, UnsupportedError
from axfold._labels import pandas_label, xarray_labeller
from axfold._lazy import Block, Lazy


def _rounded_find(parts: Iterable[tuple[str, Any]], joined: NDArray[Any]) -> str | None:
    """The title of the first part whose integers lost digits when it was joined with floats."""
    for title, part in parts if joined.dtype.kind == "f" else ():
        if (array := np.asarray(part)).dtype.kind in "iu":
            large = array[(array > 2**53) | (array < -(2**53))]
            if np.any(large.astype(np.longdouble) != large.astype(np.float64)):
                return title
    return None


def _stack(parts: Sequence[Annotated], titles: Iterable[str]) -> Annotated:
    parts = [part.loaded() for part in parts]
    first = next((part for part in parts if part.names or part.labels), parts[0])
    if not isinstance(first.values, np.ndarray | np.generic | bool) and layout(first.values)[2]:
        raise TypeError("a list of tensors on a GPU is not an input; join them with axfold.Concat")
    rounded = next((part.rounded for part in parts if part.rounded is not None), None)
    parts = [align(part, first, f"item {number}") for number, part in enumerate(parts)]
    values = np.asarray([part.values for part in parts])
    titled = zip(titles, (part.values for part in parts), strict=False)
    masked = any(part.valid is not None for part in parts)
    return Annotated(
        values,
        np.asarray([part.validity() for part in parts]) if masked else None,
        (None, *first.names) if first.names else (),
        (None, *first.labels) if first.labels else (),
        unit_find(parts),
        rounded=rounded or _rounded_find(titled, values),
    )


def is_numbers(items: Sequence[Any]) -> bool:
    """Whether nested lists hold numbers alone, which is found a level at a time, at C's speed."""
    for _ in range(AXF_MAX_RANK + 1):
        kinds = set(map(type, items))
        if not kinds or not kinds <= {list, tuple}:
            return all(issubclass(kind, int | float | np.generic) for kind in kinds)
        items = list(itertools.chain.from_iterable(items))
    return True


def _sequence(x: Sequence[Any]) -> Annotated:
    if is_numbers(x):
        array = np.asarray(x)
        large = np.abs(array) >= 2.0**53 if array.dtype == np.float64 else np.False_
        suspects = np.array(x, object)[large] if large.any() else ()
        return Annotated(array, rounded=_rounded_find((("the list", n) for n in suspects), array))
    # False is promoted to any dtype, so a null does not change that of the rest.
    null = Annotated(False, np.zeros((), np.bool_))
    parts = [null if item is None or item is np.ma.masked else unwrap(item) for item in x]
    return _stack(parts, itertools.repeat("the list"))


def _nullable(present: Any, dense: Any) -> Annotated:
    """From which elements are not null, and those elements."""
    present, dense = np.asarray(present), np.asarray(dense)
    if present.all():
        return Annotated(dense)
    values = np.zeros((len(present), *dense.shape[1:]), dense.dtype)
    values[present] = dense
    return Annotated(values).without(~present.reshape(-1, *(1,) * (dense.ndim - 1)))


def _frame(columns: Sequence[Any], rows: Any, names: Any) -> Annotated:
    if not columns:
        raise InvalidError("the table has no columns")
    stack = _stack([unwrap(column) for column in columns], (f"column {name!r}" for name in names))
    valid = None if stack.valid is None else stack.valid.T
    return Annotated(stack.values.T, valid, labels=(rows, names), rounded=stack.rounded)


def _pandas(x: Any) -> Annotated:
    found = _pandas_values(x)
    return found._replace(labeller=pandas_label) if found.labels else found


def _pandas_values(x: Any) -> Annotated:
    """A NaN in a column of NumPy's floats stays one, as everywhere."""
    if hasattr(x, "columns"):
        kinds = [dtype.kind if isinstance(dtype, np.dtype) else "" for dtype in x.dtypes]
        if all(kinds) and not {"b"} < set(kinds) <= set("biuf"):  # pandas makes objects of those
            values = np.asarray(x)
            whole = (i for i, kind in enumerate(kinds) if kind in "iu")
            titled = ((f"column {x.columns[i]!r}", x.iloc[:, i]) for i in whole)
            rounded = _rounded_find(titled, values)
            return Annotated(values, labels=(x.index, x.columns), rounded=rounded)
        return _frame([column.values for _, column in x.items()], x.index, x.columns)
    if not hasattr(x, "dropna"):
        return _array(x)
    array = getattr(x, "array", x)
    if isinstance(x.dtype, np.dtype):
        found = Annotated(np.asarray(x))
    else:
        found = _nullable(~array.isna(), array.dropna().to_numpy())
    return found._replace(labels=(x.index,)) if hasattr(x, "iloc") else found


def _polars(x: Any) -> Annotated:
    if hasattr(x, "get_columns"):
        return _frame(x.get_columns(), None, x.columns)
    if not hasattr(x, "is_not_null"):
        return _array(x)
    if hasattr(x.dtype, "fields"):  # a struct
        return _polars(x.struct.unnest())
    dense = x.drop_nulls()
    if not (len(dense) and hasattr(x.dtype, "shape")):
        return _nullable(x.is_not_null(), dense)
    inner = _polars(dense.reshape((-1,)))  # an array's elements may be null too
    values, valid = (
        _nullable(x.is_not_null(), one.reshape(-1, *x.dtype.shape)).values
        for one in (inner.values, inner.validity())
    )
    return Annotated(values).without(~valid)


def _pyarrow(x: Any) -> Annotated:
    if hasattr(x, "column_names"):
        return _frame(x.columns, None, x.column_names)
    if hasattr(getattr(x, "type", None), "index_type"):  # a dictionary, which may hold the nulls
        x = x.cast(x.type.value_type)
    return _nullable(x.is_valid(), x.drop_null()) if hasattr(x, "drop_null") else _array(x)


def _torch(x: Any) -> Annotated:
    if hasattr(x, "get_mask"):
        return unwrap(x.get_data()).without(~x.get_mask().numpy(force=True))
    if hasattr(x, "placements"):
        # To gather its shards, every rank would have to call.
        if not all(placement.is_replicate() for placement in x.placements):
            raise UnsupportedError(
                "this process holds only a part of the DTensor; give x.full_tensor() for the "
                "whole, or x.to_local() for the part"
            )
        return unwrap(x.to_local())
    names = getattr(x, "names", ())
    if not any(names):
        return _array(x)
    return Annotated(x.rename(None), names=names if all(names) else ())


def _astropy(x: Any) -> Annotated:
    if hasattr(x, "unmasked"):
        return unwrap(x.unmasked).without(x.mask)
    if hasattr(x, "uncertainty"):  # NDData
        found = unwrap(x.data).without(False if x.mask is None else x.mask)
        return found if x.unit is None else found._replace(unit=x.unit)
    return _array(x)


def _lazily(
    read: Callable[[Block], Annotated], shape: Sequence[int], chunk: Any, names: Any = ()
) -> Annotated:
    """`read` takes no slices for the whole. A chunk or names that do not fit the axes are none."""

    def fitting(items: Any) -> tuple[Any, ...]:
        fits = isinstance(items, list | tuple) and len(items) == len(shape) and all(items)
        return tuple(items) if fits else ()

    if not shape or not all(shape):
        return read(())._replace(names=fitting(names))
    none = read((slice(0, 0),) * len(shape))
    lazy = Lazy(read, np.asarray(none.values).dtype, shape, fitting(chunk))
    return Annotated(lazy, names=fitting(names), unit=none.unit)


def _stored(x: Any, attributes: Any, chunk: Any, names: Any, *, netcdf: bool) -> Annotated:
    def read(block: Block) -> Annotated:
        return unpack(unwrap(x[block or ...]), attributes, netcdf=netcdf)

    return _lazily(read, x.shape, chunk, names)


def _h5py(x: Any) -> Annotated:
    if not hasattr(x, "dims"):
        return _array(x)
    names = [one.label or (one[0].name.rpartition("/")[2] if len(one) else "") for one in x.dims]
    return _stored(x, x.attrs, x.chunks, names, netcdf="_NCProperties" in x.file.attrs)


def _netcdf4(x: Any) -> Annotated:
    if not hasattr(x, "chunking"):
        return _array(x)
    decodes = x.mask or x.scale
    attributes = {"units": getattr(x, "units", None)} if decodes else x.__dict__
    return _stored(x, attributes, x.chunking(), x.dimensions, netcdf=not decodes)


def _zarr(x: Any) -> Annotated:
    if not hasattr(x, "chunks"):
        return _array(x)
    attributes = dict(x.attrs)
    names = getattr(getattr(x, "metadata", None), "dimension_names", None)
    if "_ARRAY_DIMENSIONS" in attributes:  # xarray's, which keeps _FillValue as the fill value
        names = attributes["_ARRAY_DIMENSIONS"]
        meant = x.fill_value != 0 or "scale_factor" in attributes  # 0 is other writers' default
        attributes.setdefault("_FillValue", x.fill_value if meant else None)
    elif isinstance(fill := attributes.get("_FillValue"), str) and fill.endswith("="):
        attributes["_FillValue"] = np.frombuffer(base64.b64decode(fill), "<f8")
    return _stored(x, attributes, x.chunks, names, netcdf=False)


def _xarray(x: Any) -> Annotated:
    if not hasattr(x, "dtype"):
        return _array(x)
    indexes = getattr(x, "indexes", {})
    attributes, encoding = x.attrs, getattr(x, "encoding", {})
    if "scale_factor" in encoding or "add_offset" in encoding:  # its range is of the packed values
        attributes = {key: value for key, value in attributes.items() if "valid_" not in key}
    opened, variable = "source" in encoding, getattr(x, "variable", x)

    # What it has masked has no other fill value.
    netcdf = "zlib" in encoding or str(encoding.get("source")).endswith((".nc", ".cdf"))
    netcdf = netcdf and opened and "_FillValue" not in encoding

    def read(block: Block) -> Annotated:
        stored = unwrap((variable[block] if block else x).data).loaded()
        return unpack(stored, attributes, netcdf=netcdf, derived=not opened)

    # Its own wrappers hold what is still in a file.
    wrapped = type(variable._data).__module__.startswith("xarray.") and not variable._in_memory
    if not (wrapped or x.chunks):
        found = read(())
    else:
        preferred = encoding.get("preferred_chunks", {})
        chunk = [max(sizes) for sizes in x.chunks or ()] or list(map(preferred.get, x.dims))
        found = _lazily(read, x.shape, chunk)
    labels = tuple(indexes.get(name) for name in x.dims)
    return found._replace(names=x.dims, labels=labels, labeller=xarray_labeller(x))


def _array(x: Any) -> Annotated:
    """Any other array. Unlike `np.asarray`, `np.asanyarray` keeps a mask that an object gives."""
    if hasattr(x, "__dlpack_device__") and not isinstance(x, np.ndarray):
        return Annotated(x)
    array = np.asanyarray(x)
    if array is not x and type(array) is not np.ndarray:
        found = unwrap(array)
    else:
        found = Annotated(np.asarray(array))
    if isinstance(x, np.ma.MaskedArray):
        found = unwrap(np.ma.getdata(x)).without(False if x.dtype.names else np.ma.getmask(x))
    if isinstance(attributes := getattr(x, "attrs", None), Mapping):
        found = unpack(found, attributes, netcdf=False)
    names = getattr(x, "dimensions", None)
    if isinstance(names, tuple) and len(names) == array.ndim:
        found = found._replace(names=names)
    for unit in (getattr(x, "unit", None), getattr(x, "units", None)):
        found = found if unit is None else found._replace(unit=unit)
    return found


_READERS: dict[str, Callable[[Any], Annotated]] = {
    "astropy": _astropy,
    "dask": lambda x: unwrap(x.compute()),
    "h5py": _h5py,
    "netCDF4": _netcdf4,
    "pandas": _pandas,
    "pint": lambda x: unwrap(x.magnitude)._replace(unit=x.units),
    "polars": _polars,
    "pyarrow": _pyarrow,
    "torch": _torch,
    "xarray": _xarray,
    "zarr": _zarr,
}


@functools.lru_cache(maxsize=128)
def _reader_find(kind: type) -> Callable[[Any], Annotated]:
    if issubclass(kind, list | tuple | collections.deque | collections.UserList):
        return _sequence
    packages = (base.__module__.partition(".")[0] for base in kind.__mro__)
    return next((_READERS[package] for package in packages if package in _READERS), _array)


def unwrap(x: Any) -> Annotated:
    """Its values are a NumPy array, a tensor that speaks DLPack, or a `Lazy`."""
    return Annotated(x) if type(x) is np.ndarray else _reader_find(type(x))(x)  # type: ignore[arg-type]
