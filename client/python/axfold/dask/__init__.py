"""Reductions of Dask arrays and of lists of files, each chunk in its worker's own memory.

A chunk becomes a saved state where it lies, and a tree of tasks merges the states. Building a graph
needs no daemon.
"""

try:
    from axfold.dask._reduce import reduce
    from axfold.dask._results import Results
except ImportError as error:
    raise ImportError("axfold.dask needs Dask: install axfold with its extra, 'dask'") from error

__all__ = ["Results", "reduce"]

# Tracebacks and pickles name a class by where users find it.
Results.__module__ = __name__
