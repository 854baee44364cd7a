"""Tensor reductions at the speed of memory, on the CPU or the GPU where the data is.

>>> import axfold
>>> axfold.mean([[1, 2], [3, 4]], axis=0)
array([2., 3.])

An input is a NumPy array, a tensor that speaks DLPack, a path or a resident tensor. The first two
are reduced in this process, and the others by the daemon. Every function releases the GIL, stops on
Ctrl-C, and works from any thread and after fork.
"""

from axfold import _core
from axfold._check import Finding, check
from axfold._concat import Concat
from axfold._connection import (
    connect,
    devices,
    disconnect,
    get_num_threads,
    set_num_threads,
    set_timeout,
)
from axfold._describe import Description, describe, describe_all
from axfold._diff import Difference, Differences, DifferenceTotal, diff, diff_all
from axfold._distributions import histogram, percentile, quantile
from axfold._errors import (
    DeviceLostError,
    DisconnectedError,
    DTypeError,
    Error,
    InputError,
    InvalidError,
    LimitError,
    NoDaemonError,
    NoDeviceError,
    NotFoundError,
    OmissionWarning,
    OutOfMemoryError,
    PermissionDeniedError,
    StaleError,
    TimedOutError,
    UnsupportedError,
)
from axfold._files import File, Selection
from axfold._functions import (
    absmax,
    all,
    any,
    argbottomk,
    argmax,
    argmin,
    argtopk,
    bottomk,
    count,
    count_inf,
    count_nan,
    count_nonzero,
    dot,
    logsumexp,
    max,
    mean,
    median,
    min,
    norm1,
    norm2,
    prod,
    std,
    sum,
    sumsq,
    topk,
    var,
)
from axfold._inputs import Input, Layout, contents
from axfold._names import get, names, put, remove, resident
from axfold._nan import (
    nanargmax,
    nanargmin,
    nanmax,
    nanmean,
    nanmedian,
    nanmin,
    nanpercentile,
    nanprod,
    nanquantile,
    nanstd,
    nansum,
    nanvar,
)
from axfold._reduce import reduce
from axfold._resident import Resident
from axfold._shared import empty, is_shared
from axfold._spec import (
    Axis,
    HistogramOptions,
    Options,
    QuantileOptions,
    ReduceOptions,
    Results,
    StateOptions,
    TopOptions,
    VarianceOptions,
    result_dtype,
)
from axfold._state import State

__version__: str = _core.VERSION

__all__ = [
    "Axis",
    "Concat",
    "DTypeError",
    "Description",
    "DeviceLostError",
    "Difference",
    "DifferenceTotal",
    "Differences",
    "DisconnectedError",
    "Error",
    "File",
    "Finding",
    "HistogramOptions",
    "Input",
    "InputError",
    "InvalidError",
    "Layout",
    "LimitError",
    "NoDaemonError",
    "NoDeviceError",
    "NotFoundError",
    "OmissionWarning",
    "Options",
    "OutOfMemoryError",
    "PermissionDeniedError",
    "QuantileOptions",
    "ReduceOptions",
    "Resident",
    "Results",
    "Selection",
    "StaleError",
    "State",
    "StateOptions",
    "TimedOutError",
    "TopOptions",
    "UnsupportedError",
    "VarianceOptions",
    "absmax",
    "all",
    "any",
    "argbottomk",
    "argmax",
    "argmin",
    "argtopk",
    "bottomk",
    "check",
    "connect",
    "contents",
    "count",
    "count_inf",
    "count_nan",
    "count_nonzero",
    "describe",
    "describe_all",
    "devices",
    "diff",
    "diff_all",
    "disconnect",
    "dot",
    "empty",
    "get",
    "get_num_threads",
    "histogram",
    "is_shared",
    "logsumexp",
    "max",
    "mean",
    "median",
    "min",
    "names",
    "nanargmax",
    "nanargmin",
    "nanmax",
    "nanmean",
    "nanmedian",
    "nanmin",
    "nanpercentile",
    "nanprod",
    "nanquantile",
    "nanstd",
    "nansum",
    "nanvar",
    "norm1",
    "norm2",
    "percentile",
    "prod",
    "put",
    "quantile",
    "reduce",
    "remove",
    "resident",
    "result_dtype",
    "set_num_threads",
    "set_timeout",
    "std",
    "sum",
    "sumsq",
    "topk",
    "var",
]

# Tracebacks and pickles name a class by where users find it.
for _name in __all__:
    if isinstance(globals()[_name], type):
        globals()[_name].__module__ = __name__
