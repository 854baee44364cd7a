"""What is asked of a tensor, as the library takes it, and the answers, as the caller gets them."""

import dataclasses
import functools
import sys
from collections.abc import Iterable, Sequence
from ctypes import Array, byref, c_double, c_int
from typing import Any, Literal, NamedTuple, SupportsIndex, TypeAlias, TypedDict

import numpy as np
from numpy.typing import DTypeLike, NDArray

from axfold import _dtypes, _library
from axfold._arguments import integer, integers, text, text_optional
from axfold._constants import (
    AXF_MAX_RANK,
    AXF_REDUCE_APPROXIMATE,
    AXF_REDUCE_KEEPDIMS,
    AXF_REDUCE_MAGNITUDES,
    AXF_REDUCE_OMIT_NAN,
    OP_BINNED,
    OP_COMPARES,
    OP_DDOF,
    OP_LIMIT,
    OP_RANKED,
    OP_TOLERANT,
    SPEC_MAX_OPS,
)
from axfold._errors import InvalidError
from axfold._inputs import Input
from axfold._library import Failure, OpName, lib, view_of
from axfold._memory import array_read

Axis: TypeAlias = SupportsIndex | Sequence[SupportsIndex] | None
NanPolicy: TypeAlias = Literal["propagate", "omit"]

_IMMUTABLE = frozenset((type(None), bool, int, float, str))


class _CommonOptions(TypedDict, total=False):
    keepdims: bool
    nan_policy: NanPolicy
    device: str | None


class Options(_CommonOptions, total=False):
    """The keywords of every reduction.

    Attributes:
        keepdims: Whether the reduced axes stay, with extent 1.
        where: A mask that is broadcast to the input. Elements are left out where it is false.
        nan_policy: With "omit", NaNs are left out. By default they propagate.
        device: "cpu", "cuda" or "cuda:N", which is never replaced. By default the daemon chooses.
    """

    where: Input | None


class VarianceOptions(Options, total=False):
    """Beside `Options`: the divisor is n - ddof. `correction` is the array API's name for it."""

    ddof: float
    correction: float


class HistogramOptions(Options, total=False):
    """Beside `Options`: with `magnitudes` it is of ``abs(x)``."""

    magnitudes: bool


class QuantileOptions(HistogramOptions, total=False):
    """Beside `HistogramOptions`: `approximate` allows an error of 0.4%, for one pass."""

    approximate: bool


class StateOptions(_CommonOptions, total=False):
    """The keywords of all operations, apart from the tensors.

    Attributes:
        bins: How many the histogram has; 10 by default.
        range: Its outer edges. By default the least and the greatest element.
        limit: The largest magnitude that count_beyond and first_beyond pass.
        atol, rtol: The tolerances of count_mismatch and first_mismatch.
    """

    ddof: float
    correction: float
    magnitudes: bool
    approximate: bool
    bins: int
    range: tuple[float, float] | None
    limit: float
    atol: float
    rtol: float


class ReduceOptions(StateOptions, total=False):
    """Beside `StateOptions`: the mask, and the second input of operations such as "dot"."""

    where: Input | None
    other: Input | None


class Results(dict[str, Any]):
    """The result of each operation, under the name by which it was asked for.

    Attributes:
        device: Where the reduction ran.
        edges: Those of the histogram's bins, if there is one.
    """

    device: str
    edges: NDArray[np.float64] | None = None


class Term(NamedTuple):
    name: str
    op: int
    parameter: float

    def has(self, trait: int) -> bool:
        return bool(lib.axp_op_traits(self.op) & trait)


def term_of(op: int, parameter: float) -> Term:
    """Under its usual name."""
    name = OpName()
    lib.op_format(name, op, parameter)
    return Term(name.value.decode(), op, parameter)


@functools.lru_cache(maxsize=256)
def _term_parse(name: str) -> Term:
    op, fraction, failure = c_int(), c_double(), Failure()
    if lib.op_parse(byref(op), byref(fraction), text(name, "an operation"), failure):
        return Term(name, op.value, fraction.value)
    if "," in name:
        raise InvalidError(f"unknown operation {name!r}; give several as a list")
    raise InvalidError(failure.text.decode(errors="replace"))


def result_dtype(op: str, dtype: DTypeLike, /) -> np.dtype[Any]:
    """The dtype that an operation gives for elements of `dtype`. It needs no daemon."""
    return _dtypes.to_numpy(lib.axf_op_result_dtype(_term_parse(op).op, _dtypes.parse(dtype)))


# An option that would change nothing is a mistake.
_USES = {
    "ddof": OP_DDOF,
    "correction": OP_DDOF,
    "magnitudes": OP_RANKED | OP_BINNED,
    "approximate": OP_RANKED,
    "bins": OP_BINNED,
    "range": OP_BINNED,
    "limit": OP_LIMIT,
    "atol": OP_TOLERANT,
    "rtol": OP_TOLERANT,
}


def _options_check(terms: tuple[Term, ...], options: dict[str, Any]) -> None:
    for key, value in options.items():
        if key not in StateOptions.__optional_keys__:
            raise TypeError(f"unexpected keyword argument {key!r}")
        if key not in _USES or value is None or (np.isscalar(value) and not value):
            continue
        ops, failure = (c_int * len(terms))(*[term.op for term in terms]), Failure()
        if not lib.option_check_used(key.encode(), _USES[key], ops, len(ops), failure):
            raise InvalidError(failure.text.decode())
    if "ddof" in options and "correction" in options:
        raise InvalidError("ddof and correction are one option; give only one")
    if options.get("nan_policy", "omit") not in ("propagate", "omit"):
        raise InvalidError(f"nan_policy is 'propagate' or 'omit', not {options['nan_policy']!r}")
    if isinstance(bins := options.get("bins", 0), str) or not np.isscalar(bins):
        raise InvalidError("bins is a number: they are of equal width, over `range`")


@dataclasses.dataclass
class Spec:
    """It is never changed, so that calls and threads may share it."""

    terms: tuple[Term, ...]
    single: bool  # the answer is one value, and not `Results`
    axes: tuple[int, ...] | None
    flags: int
    ddof: float
    device: str | None
    bins: int  # 0 without a histogram
    range: tuple[float, float] | None
    atol: float
    rtol: float

    def __post_init__(self) -> None:
        count = len(self.terms)
        options = _library.ReduceOptions(
            flags=self.flags,
            ddof=self.ddof,
            device=text_optional(self.device, "the device"),
            parameters=(c_double * count)(*[term.parameter for term in self.terms]),
            bin_count=self.bins,
            atol=self.atol,
            rtol=self.rtol,
        )
        if self.axes is not None:
            options.axes = (c_int * AXF_MAX_RANK)(*self.axes)
            options.axis_count = len(self.axes)
        if self.range is not None:
            options.range_low, options.range_high = self.range
        self._ops = (c_int * count)(*[term.op for term in self.terms])
        self._options = options

    @classmethod
    def parse(cls, ops: str | Iterable[str | Term], axis: Axis, options: dict[str, Any]) -> "Spec":
        named = (ops,) if isinstance(ops, str) else tuple(ops)
        axes = None if axis is None else integers(axis, "an axis", bits=32)
        # Making one takes as long as a small reduction does, and programs repeat themselves.
        make = _spec_recall if _IMMUTABLE.issuperset(map(type, options.values())) else cls._make
        return make(named, isinstance(ops, str), axes, **options)

    @classmethod
    def _make(
        cls,
        named: tuple[str | Term, ...],
        single: bool,
        axes: tuple[int, ...] | None,
        /,
        **options: Any,
    ) -> "Spec":
        terms = tuple(op if isinstance(op, Term) else _term_parse(op) for op in named)
        if not 0 < len(terms) <= SPEC_MAX_OPS:
            raise InvalidError(f"a reduction has 1 to {SPEC_MAX_OPS} operations, not {len(terms)}")
        _options_check(terms, options)
        limit = float(options.get("limit", sys.float_info.max))
        if axes and len(axes) > AXF_MAX_RANK:
            raise InvalidError(f"there are more than {AXF_MAX_RANK} axes")
        counted = any(term.has(OP_BINNED) for term in terms)
        edges = options.get("range")
        if edges is not None:
            low, high = edges
            edges = float(low), float(high)
        return cls(
            terms=tuple(t._replace(parameter=limit) if t.has(OP_LIMIT) else t for t in terms),
            single=single,
            axes=axes,
            flags=(AXF_REDUCE_KEEPDIMS if options.get("keepdims") else 0)
            | (AXF_REDUCE_OMIT_NAN if options.get("nan_policy") == "omit" else 0)
            | (AXF_REDUCE_MAGNITUDES if options.get("magnitudes") else 0)
            | (AXF_REDUCE_APPROXIMATE if options.get("approximate") else 0),
            ddof=float(options.get("ddof", options.get("correction", 0))),
            device=options.get("device"),
            bins=integer(options.get("bins", 10), "bins") if counted else 0,
            range=edges,
            atol=float(options.get("atol", 0)),
            rtol=float(options.get("rtol", 0)),
        )

    @classmethod
    def decode(cls, info: _library.StateInfo, device: str | None) -> "Spec":
        options = info.options[0]
        return cls(
            terms=tuple(term_of(info.ops[i], options.parameters[i]) for i in range(info.op_count)),
            single=False,
            axes=tuple(options.axes[: options.axis_count]) if options.axes else None,
            flags=options.flags,
            ddof=options.ddof,
            device=device,
            bins=options.bin_count,
            range=(options.range_low, options.range_high) if options.bin_count else None,
            atol=options.atol,
            rtol=options.rtol,
        )

    @property
    def needs_range(self) -> bool:
        return self.bins != 0 and self.range is None

    @property
    def is_flat(self) -> bool:
        """Whether the answer is the same for any shape of the same elements."""
        return self.axes is None and not self.flags & AXF_REDUCE_KEEPDIMS

    @property
    def compares(self) -> bool:
        """Whether two inputs must have one unit, as they need not for a product."""
        return any(term.has(OP_COMPARES) for term in self.terms)

    def encode(self) -> tuple["Array[c_int]", _library.ReduceOptions]:
        """The options are the caller's to change, and point into the spec."""
        return self._ops, _library.ReduceOptions.from_buffer_copy(self._options)

    def results(self, values: list[Any], device: bytes, options: _library.ReduceOptions) -> Any:
        if self.single:
            return values[0]
        results = Results(zip([term.name for term in self.terms], values, strict=True))
        results.device = device.decode()
        if self.bins:
            results.edges = np.empty(self.bins + 1)
            lib.axp_edges_fill(results.edges.ctypes.data, byref(options))
        return results

    def read(self, result: int, options: _library.ReduceOptions) -> Any:
        values = [result_read(result, index) for index in range(len(self.terms))]
        return self.results(values, lib.axf_result_device(result), options)


_spec_recall = functools.lru_cache(maxsize=256, typed=True)(Spec._make)


def result_read(result: int, index: int) -> Any:
    view = view_of(lib.axf_result_tensor(result, index))
    return array_read(view, lib.axf_result_data(result, index))
