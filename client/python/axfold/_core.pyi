"""The C extension, whose source is in ../core. Its functions take only what the package gives."""

from collections.abc import Sequence
from typing import Any, TypeAlias, final

from numpy.typing import NDArray

VERSION: str
AXF_MAX_RANK: int
AXF_UNKNOWN_EXTENT: int
AXF_QUANTILE: int
AXF_NATIVE_ENDIAN: int
AXF_LITTLE_ENDIAN: int
AXF_BIG_ENDIAN: int
AXF_REDUCE_KEEPDIMS: int
AXF_REDUCE_OMIT_NAN: int
AXF_REDUCE_MAGNITUDES: int
AXF_REDUCE_APPROXIMATE: int
AXF_REDUCE_F64: int
AXF_REDUCE_F64_EDGES: int
AXF_REDUCE_WEIGHTED: int
OP_TOP: int
OP_COMPARES: int
OP_DDOF: int
OP_TOLERANT: int
OP_LIMIT: int
OP_RANKED: int
OP_BINNED: int
SPEC_MAX_OPS: int
SPEC_MAX_QUANTILES: int
SPEC_MAX_LISTED_BINS: int
TABLE_HEADER_AUTO: int
TABLE_HEADER_YES: int
TABLE_HEADER_NO: int
TABLE_MAX_FOOTER: int
REACH_PROCESS: int
REACH_DAEMON: int

_Shape: TypeAlias = tuple[int, ...]
_Terms: TypeAlias = Sequence[tuple[str, int, float]]
_Operand: TypeAlias = Any
_Export: TypeAlias = tuple[int, int, bytes, bytes, bytes]
_Sheet: TypeAlias = tuple[bytes | None, int, bytes | None]
_Describer: TypeAlias = tuple[type, tuple[str | None, ...], tuple[object, ...]]

@final
class Spec:
    def __new__(
        cls,
        terms: _Terms,
        single: bool,
        axes: _Shape | None,
        flags: int,
        ddof: float,
        device: bytes | None,
        bins: int,
        range: tuple[float, float] | None,
        edges: bytes | None,
        atol: float,
        rtol: float,
        groups: int,
        /,
    ) -> Spec: ...

@final
class Handle:
    @property
    def is_inherited(self) -> bool: ...
    @property
    def address(self) -> int: ...
    @property
    def layout(self) -> tuple[_Shape, int, str]: ...

def configure(socket: bytes | None, start: bool, /) -> None: ...
def timeout_set(milliseconds: int, /) -> None: ...
def connect() -> None: ...
def forget_parent() -> None: ...
def devices() -> list[str]: ...
def threads_get() -> int: ...
def threads_set(count: int, /) -> None: ...
def op_parse(name: bytes, /) -> tuple[int, float]: ...
def op_describe(op: int, parameter: float, /) -> tuple[str, int, bool]: ...
def option_check(option: str, traits: int, terms: _Terms, /) -> None: ...
def result_dtype(op: int, dtype: int, /) -> int: ...
def dtypes() -> list[tuple[int, str, str, int]]: ...
def rehearse(spec: Spec, dtype: int, other: int, /) -> None: ...
def layout(x: Any, /) -> tuple[_Shape, int, bool]: ...
def contents(file: _Operand, /) -> list[tuple[str, _Shape, int, Any, Any, Any, Any]]: ...
def unpack(
    stored: NDArray[Any], attributes: dict[str, tuple[list[Any], bool]], netcdf: bool, /
) -> tuple[NDArray[Any], NDArray[Any]] | None: ...
def selection_takes(options: object, name: bytes, dtype: int, rank: int, /) -> bool: ...
def reduce(
    spec: Spec,
    x: _Operand,
    where: _Operand = ...,
    other: _Operand = ...,
    labels: _Operand = ...,
    out: Any = ...,
    /,
) -> Any: ...
def concat(
    spec: Spec,
    parts: list[_Operand],
    names: list[bytes] | None,
    where: _Operand,
    weights: _Operand,
    labels: _Operand,
    floats: bool,
    stack: bool,
    /,
) -> Any: ...
def describe(
    describer: _Describer, x: _Operand, mask: _Operand, device: bytes | None, /
) -> Any: ...
def describe_all(
    describer: _Describer, x: _Operand, device: bytes | None, sheet: _Sheet = ..., /
) -> list[Any]: ...
def check(limit: float, zeros: bool, x: _Operand, device: bytes | None, /) -> list[Any]: ...
def diff(
    a: _Operand,
    b: _Operand,
    mask: _Operand,
    atol: float,
    rtol: float,
    device: bytes | None,
    transpose: bool,
    pairing: tuple[bool, tuple[bytes, ...], bool, bool] = ...,
    sheet: _Sheet = ...,
    /,
) -> tuple[list[tuple[bytes, bytes, tuple[Any, ...]]], tuple[float, float, float, int, int]]: ...
def state_create(spec: Spec, dtype: int, shape: _Shape, saved: bytes, reach: int, /) -> Handle: ...
def state_add(
    state: Handle,
    x: _Operand,
    where: _Operand,
    other: _Operand,
    labels: _Operand,
    origin: _Shape | None,
    /,
) -> int: ...
def state_merge(state: Handle, saved: bytes, origin: int | None, /) -> None: ...
def state_result(state: Handle, spec: Spec, /) -> Any: ...
def state_save(state: Handle, /) -> bytes: ...
def state_describe(saved: bytes, /) -> tuple[Any, ...]: ...
def put(name: bytes, x: _Operand, device: bytes | None, ttl_ms: int, share: bool, /) -> Handle: ...
def lookup(name: bytes, /) -> Handle: ...
def download(x: _Operand, as_unsigned: bool, /) -> NDArray[Any]: ...
def remove(name: bytes, /) -> None: ...
def names() -> list[str]: ...
def shared_create(dtype: int, shape: _Shape, /) -> Handle: ...
def is_shared(x: Any, /) -> bool: ...
def export(handle: Handle, copy: bool, /) -> _Export: ...
def export_ordinal(export: _Export, /) -> int: ...
def export_map(export: _Export, versioned: bool, copied: bool, /) -> Any: ...
def capsule_relabel(capsule: object, dtype: int, /) -> None: ...
