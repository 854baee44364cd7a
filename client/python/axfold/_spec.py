"""What is asked of a tensor, as the library takes it, and the answers, as the caller gets them."""

import dataclasses
import functools
import math
import sys
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple, SupportsIndex, TypeAlias, TypedDict

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from axfold import _core, _dtypes
from axfold._arguments import integer, integers, text, text_optional
from axfold._core import (
    AXF_MAX_RANK,
    AXF_REDUCE_APPROXIMATE,
    AXF_REDUCE_F64,
    AXF_REDUCE_F64_EDGES,
    AXF_REDUCE_KEEPDIMS,
    AXF_REDUCE_MAGNITUDES,
    AXF_REDUCE_OMIT_NAN,
    AXF_REDUCE_WEIGHTED,
    OP_BINNED,
    OP_COMPARES,
    OP_DDOF,
    OP_LIMIT,
    OP_RANKED,
    OP_TOLERANT,
    OP_TOP,
    SPEC_MAX_OPS,
)
from axfold._errors import InvalidError
from axfold._inputs import Input

Axis: TypeAlias = SupportsIndex | str | Sequence[SupportsIndex | str] | None
NanPolicy: TypeAlias = Literal["propagate", "omit"]

_IMMUTABLE = frozenset((type(None), bool, int, float, str))


class _CommonOptions(TypedDict, total=False):
    keepdims: bool
    nan_policy: NanPolicy
    device: str | None
    groups: int | ArrayLike | None


class Options(_CommonOptions, total=False):
    """The keywords of every reduction.

    Attributes:
        keepdims: Whether the reduced axes stay, with extent 1.
        where: A mask that is broadcast to the input. Elements are left out where it is false.
        where_not: Its opposite, such as a map of bad pixels.
        by: Labels, for a result with a last axis of groups. Integers number the groups from 0, and
            a negative one leaves its element out. Others are names, and the groups are then
            ``numpy.unique(by)`` without NaN and None. So are integers of pandas or xarray, if the
            input is of those too.
        groups: Their number, or their names in the order wanted. Any other label is an error.
        weights: For sum, mean, var, std and histogram, which then give float64. Labels and weights
            that have the shape of the reduced axes run along those. Others are broadcast.
        nan_policy: With "omit", NaNs are left out. By default they propagate.
        device: "cpu", "cuda" or "cuda:N", which is never replaced. By default the work goes to
            the data.
        dtype: The result's. It is never computed less accurately for that.
        out: An array or a tensor of the result's shape, which takes it and is returned.
    """

    where: Input | None
    where_not: Input | None
    by: Input | None
    weights: Input | None
    dtype: Any
    out: Any


class VarianceOptions(Options, total=False):
    """Beside `Options`: the divisor is n - ddof. `correction` is the array API's name for it."""

    ddof: float
    correction: float


class HistogramOptions(Options, total=False):
    """Beside `Options`: with `magnitudes` it is of ``abs(x)``."""

    magnitudes: bool


class TopOptions(Options, total=False):
    """Beside `Options`: with `magnitudes` it ranks by ``abs(x)``. Elements keep their signs."""

    magnitudes: bool


class QuantileOptions(HistogramOptions, total=False):
    """Beside `HistogramOptions`: `approximate` allows an error of 0.4%, for one pass."""

    approximate: bool
    method: Literal["linear"]


class StateOptions(_CommonOptions, total=False):
    """The keywords of all operations, apart from the tensors.

    Attributes:
        bins: How many the histogram has, which is 10 by default, or their edges.
        range: Its outer edges. By default the least and the greatest element.
        limit: The largest magnitude that count_beyond and first_beyond pass.
        atol, rtol: The tolerances of count_mismatch and first_mismatch.
        k: How many elements topk, bottomk and their kin give.
        weighted: Whether a state's batches come with weights.
    """

    ddof: float
    correction: float
    magnitudes: bool
    approximate: bool
    method: Literal["linear"]
    bins: int | ArrayLike
    range: tuple[float, float] | None
    limit: float
    atol: float
    rtol: float
    k: int
    weighted: bool


class ReduceOptions(StateOptions, total=False):
    """Beside `StateOptions`: those of `Options`, and the second input of "dot" and its kin."""

    where: Input | None
    where_not: Input | None
    dtype: Any
    out: Any
    by: Input | None
    weights: Input | None
    other: Input | None


class Results(dict[str, Any]):
    """The result of each operation, under the name by which it was asked for.

    Attributes:
        device: Where the reduction ran.
        edges: Those of the histogram's bins, if there is one.
        groups: Their names, if the labels are names.
    """

    device: str
    edges: NDArray[np.float64] | None = None
    groups: NDArray[Any] | None = None


class Term(NamedTuple):
    name: str
    op: int
    parameter: float

    def has(self, trait: int) -> bool:
        return bool(_core.op_describe(self.op, self.parameter)[1] & trait)


def term_of(op: int, parameter: float) -> Term:
    """Under its usual name."""
    return Term(_core.op_describe(op, parameter)[0], op, parameter)


@functools.lru_cache(maxsize=256)
def _term_parse(name: str) -> Term:
    encoded = text(name, "an operation")
    if "," in name:
        raise InvalidError(f"unknown operation {name!r}; give several as a list")
    return Term(name, *_core.op_parse(encoded))


def result_dtype(op: str, dtype: DTypeLike, /) -> np.dtype[Any]:
    """The dtype that an operation gives for elements of `dtype`. It needs no daemon."""
    return _dtypes.to_numpy(_core.result_dtype(_term_parse(op).op, _dtypes.parse(dtype)))


# An option that would change nothing is a mistake.
_USES = {
    "ddof": OP_DDOF,
    "correction": OP_DDOF,
    "magnitudes": OP_RANKED | OP_BINNED | OP_TOP,
    "k": OP_TOP,
    "approximate": OP_RANKED,
    "method": OP_RANKED,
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
        _core.option_check(key, _USES[key], terms)
    if "ddof" in options and "correction" in options:
        raise InvalidError("ddof and correction are one option; give only one")
    if options.get("nan_policy", "omit") not in ("propagate", "omit"):
        raise InvalidError(f"nan_policy is 'propagate' or 'omit', not {options['nan_policy']!r}")
    if options.get("method", "linear") != "linear":
        raise InvalidError(f"the only method is 'linear', and not {options['method']!r}")


def edges_read(bins: Any) -> NDArray[np.float64] | None:
    """None if `bins` is a number."""
    if isinstance(bins, str):
        raise InvalidError("bins is a number of equal bins, or their edges")
    if not np.ndim(bins):
        return None
    edges = np.array(bins, np.float64)
    if edges.ndim > 1 or edges.size < 2:
        raise InvalidError(f"bins is a number or a row of edges, and has the shape {edges.shape}")
    return edges


def edges_are_even(edges: NDArray[np.float64]) -> bool:
    low, high = edges[[0, -1]].tolist()
    finite = 0 < high - low < np.inf
    return finite and np.array_equal(edges, np.linspace(low, high, edges.size))


def _bound_read(bound: Any, outward: float) -> float:
    """An integer that float64 cannot hold, such as a time stamp, is rounded outward."""
    nearest = float(bound)
    exact = int(bound) if isinstance(bound, int | np.integer) else nearest
    inside = nearest > exact if outward < 0 else nearest < exact
    return math.nextafter(nearest, outward) if inside else nearest


def _bins_read(options: dict[str, Any]) -> tuple[int, tuple[float, float] | None, bytes | None]:
    """Their number, and the range or the edges."""
    bins, span = options.get("bins", 10), options.get("range")
    edges = edges_read(bins)
    if edges is None:
        if span is not None:
            low, high = span
            span = _bound_read(low, -math.inf), _bound_read(high, math.inf)
        return integer(bins, "bins"), span, None
    if span is not None:
        raise InvalidError("range has no use where bins gives the edges")
    if edges_are_even(edges):  # which is quicker, and which a state can keep
        return edges.size - 1, (edges[0], edges[-1]), None
    return edges.size - 1, None, edges.tobytes()


def _term_complete(term: Term, options: dict[str, Any]) -> Term:
    if term.has(OP_LIMIT):
        return term._replace(parameter=float(options.get("limit", sys.float_info.max)))
    if not term.has(OP_TOP):
        return term
    if options.get("k") is None:
        raise InvalidError(f"{term.name} needs k=, the number of elements to give")
    return term._replace(parameter=integer(options["k"], "k"))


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
    edges: bytes | None  # in its place
    atol: float
    rtol: float
    groups: int  # 0 without labels, or if they are to give their number

    def __post_init__(self) -> None:
        self.core = _core.Spec(
            self.terms,
            self.single,
            self.axes,
            self.flags,
            self.ddof,
            text_optional(self.device, "the device"),
            self.bins,
            self.range,
            self.edges,
            self.atol,
            self.rtol,
            self.groups,
        )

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
        if axes and len(axes) > AXF_MAX_RANK:
            raise InvalidError(f"there are more than {AXF_MAX_RANK} axes")
        counted = any(term.has(OP_BINNED) for term in terms)
        bins, span, edges = _bins_read(options) if counted else (0, None, None)
        return cls(
            terms=tuple(_term_complete(term, options) for term in terms),
            single=single,
            axes=axes,
            flags=(AXF_REDUCE_KEEPDIMS if options.get("keepdims") else 0)
            | (AXF_REDUCE_OMIT_NAN if options.get("nan_policy") == "omit" else 0)
            | (AXF_REDUCE_MAGNITUDES if options.get("magnitudes") else 0)
            | (AXF_REDUCE_F64_EDGES if span and np.ndim(options.get("bins", 0)) else 0)
            | (AXF_REDUCE_WEIGHTED if options.get("weighted") else 0)
            | (AXF_REDUCE_APPROXIMATE if options.get("approximate") else 0),
            ddof=float(options.get("ddof", options.get("correction", 0))),
            device=options.get("device"),
            bins=bins,
            range=span,
            edges=edges,
            atol=float(options.get("atol", 0)),
            rtol=float(options.get("rtol", 0)),
            groups=options.get("groups") or 0,
        )

    @classmethod
    def of_state(cls, saved: bytes, device: str | None) -> tuple["Spec", int, tuple[int, ...]]:
        """A saved state's spec, dtype and shape."""
        dtype, shape, ops, axes, flags, ddof, bins, span, *rest = _core.state_describe(saved)
        terms = tuple(term_of(*op) for op in ops)
        span = span if bins else None
        return (
            cls(terms, False, axes, flags, ddof, device, bins, span, None, *rest),
            dtype,
            shape,
        )

    def widened(self) -> "Spec":
        """With results in float64, where they would be rounded to float32."""
        if not all(_core.op_describe(op, parameter)[2] for _, op, parameter in self.terms):
            return self
        return dataclasses.replace(self, flags=self.flags | AXF_REDUCE_F64)

    @property
    def needs_range(self) -> bool:
        return self.bins != 0 and self.range is None and self.edges is None

    @property
    def weighted(self) -> bool:
        return bool(self.flags & AXF_REDUCE_WEIGHTED)

    @functools.cached_property
    def compares(self) -> bool:
        """Whether two inputs must have one unit, as they need not for a product."""
        return any(term.has(OP_COMPARES) for term in self.terms)

    def results(self, answer: Any, groups: NDArray[Any] | None = None) -> Any:
        """From what the extension gives."""
        if self.single:
            return answer
        values, device, edges = answer
        results = Results(zip([term.name for term in self.terms], values, strict=True))
        results.device, results.edges, results.groups = device, edges, groups
        return results


_spec_recall = functools.lru_cache(maxsize=256, typed=True)(Spec._make)
