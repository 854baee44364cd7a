"""Tensor reductions on shared GPUs and CPUs, through the axfold daemon.

>>> import axfold
>>> axfold.mean([[1, 2], [3, 4]], axis=0)
array([2., 3.])

An input is a NumPy array, a CPU tensor that speaks DLPack, a path or a resident tensor. Every
function releases the GIL, stops on Ctrl-C, and works from any thread and after fork.
"""

from axfold._connection import connect, devices, disconnect
from axfold._describe import Description, describe, describe_all
from axfold._diff import Difference, diff, diff_all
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
    argmax,
    argmin,
    count,
    count_inf,
    count_nan,
    count_nonzero,
    dot,
    histogram,
    logsumexp,
    max,
    mean,
    median,
    min,
    norm1,
    norm2,
    percentile,
    prod,
    quantile,
    std,
    sum,
    sumsq,
    var,
)
from axfold._inputs import Concat, Input, Layout, contents, is_shared
from axfold._library import lib as _lib
from axfold._memory import empty
from axfold._names import get, names, put, remove, resident
from axfold._reduce import reduce
from axfold._resident import Resident
from axfold._spec import (
    Axis,
    HistogramOptions,
    Options,
    QuantileOptions,
    ReduceOptions,
    Results,
    StateOptions,
    VarianceOptions,
    result_dtype,
)
from axfold._state import State

__version__: str = _lib.axf_version().decode()

__all__ = [
    "Axis",
    "Concat",
    "DTypeError",
    "Description",
    "DeviceLostError",
    "Difference",
    "DisconnectedError",
    "Error",
    "File",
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
    "UnsupportedError",
    "VarianceOptions",
    "absmax",
    "all",
    "any",
    "argmax",
    "argmin",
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
    "histogram",
    "is_shared",
    "logsumexp",
    "max",
    "mean",
    "median",
    "min",
    "names",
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
    "std",
    "sum",
    "sumsq",
    "var",
]

# Tracebacks and pickles name a class by where users find it.
for _name in __all__:
    if isinstance(globals()[_name], type):
        globals()[_name].__module__ = __name__
