"""NumPy's names for the reductions with ``nan_policy="omit"``."""

from collections.abc import Callable
from typing import Any, ParamSpec

from axfold import _distributions, _functions

_Parameters = ParamSpec("_Parameters")


def _omitting(function: Callable[_Parameters, Any]) -> Callable[_Parameters, Any]:
    def omitting(*arguments: _Parameters.args, **keywords: _Parameters.kwargs) -> Any:
        return function(*arguments, **keywords, nan_policy="omit")  # type: ignore[arg-type]

    omitting.__name__ = omitting.__qualname__ = f"nan{function.__name__}"
    omitting.__doc__ = f"As `{function.__name__}`, with NaNs left out."
    omitting.__wrapped__ = function  # type: ignore[attr-defined]
    return omitting


nansum = _omitting(_functions.sum)
nanprod = _omitting(_functions.prod)
nanmean = _omitting(_functions.mean)
nanvar = _omitting(_functions.var)
nanstd = _omitting(_functions.std)
nanmin = _omitting(_functions.min)
nanmax = _omitting(_functions.max)
nanargmin = _omitting(_functions.argmin)
nanargmax = _omitting(_functions.argmax)
nanmedian = _omitting(_functions.median)
nanquantile = _omitting(_distributions.quantile)
nanpercentile = _omitting(_distributions.percentile)
