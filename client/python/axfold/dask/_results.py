"""Several results of one pass, as one Dask collection."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import dask.array as da
from dask.base import DaskMethodsMixin
from dask.highlevelgraph import HighLevelGraph


class Results(Mapping[str, da.Array], DaskMethodsMixin):
    """A Dask array for each operation, by name.

    It is a Dask collection too: `compute()` gives a dict, and reads each chunk once for them all.
    """

    def __init__(self, arrays: Mapping[str, da.Array]) -> None:
        self._arrays = dict(arrays)

    def __getitem__(self, op: str) -> da.Array:
        return self._arrays[op]

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)

    def __repr__(self) -> str:
        return f"Results({self._arrays})"

    __dask_optimize__ = staticmethod(da.optimize)
    __dask_scheduler__ = staticmethod(da.Array.__dask_scheduler__)

    def __dask_graph__(self) -> HighLevelGraph:
        return HighLevelGraph.merge(*(array.dask for array in self.values()))

    def __dask_layers__(self) -> list[str]:
        return [array.name for array in self.values()]

    def __dask_keys__(self) -> list[Any]:
        return [array.__dask_keys__() for array in self.values()]

    def __dask_tokenize__(self) -> object:
        return list(self), self.__dask_layers__()

    def __dask_postcompute__(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        return _results_join, ({op: array.__dask_postcompute__() for op, array in self.items()},)

    def __dask_postpersist__(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        return self._rebuild, ()

    def _rebuild(self, graph: Any, **keywords: Any) -> Results:
        steps = {op: array.__dask_postpersist__() for op, array in self.items()}
        return Results({op: step(graph, *more, **keywords) for op, (step, more) in steps.items()})


def _results_join(blocks: Sequence[Any], steps: Mapping[str, Any]) -> dict[str, Any]:
    pairs = zip(blocks, steps.items(), strict=True)
    return {op: step(own, *more) for own, (op, (step, more)) in pairs}
