"""How a user of each peer would write each reduction. A peer imports its library when it is made.

Where a library refuses a dtype for an operation, the input is converted inside the timed call, as
its user would have to. NumPy and CuPy have no bf16, and take f16 in its place.
"""

import importlib
import math
import os
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from tables import Case

Array = Any

PERIOD = 4194301  # as in axfold-bench: a prime, so the repeats line up with no row or column

DTYPES = {
    "bool": "bool",
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    "bf16": "bfloat16",
    "f8e4m3": "float8_e4m3fn",
    "f8e5m2": "float8_e5m2",
}
FLOAT_OPS = {"mean", "var", "std", "norm1", "norm2", "sumsq", "logsumexp"}


@cache
def period_draw(dtype: str) -> Array:
    """Random values for a dtype; those of a float are still to be rounded to it."""
    values = np.random.default_rng(1).standard_normal(PERIOD, dtype=np.float32)
    if "float" in DTYPES[dtype]:
        return values
    if dtype == "bool":
        return values > 0
    return (values * 20 + (128 if dtype[0] == "u" else 0)).astype(DTYPES[dtype])


def axes_merge(library: Any, x: Array, axes: tuple[int, ...]) -> tuple[Array, int]:
    """Makes one axis of several, for calls that take only one. It copies unless they adjoin."""
    if axes[-1] - axes[0] >= len(axes):
        last = tuple(range(x.ndim - len(axes), x.ndim))
        x, axes = library.moveaxis(x, axes, last), last
    return x.reshape((*x.shape[: axes[0]], -1, *x.shape[axes[-1] + 1 :])), axes[0]


class Peer:
    compiles = False  # so the first call of a case must not be timed
    library: Any
    _flat: Array = None
    _flat_dtype = ""

    def repeat(self, dtype: str, repeats: int) -> Array:
        raise NotImplementedError

    def reduce(self, op: str, x: Array, axes: tuple[int, ...]) -> Array:
        raise NotImplementedError

    def wait(self, results: list[Array]) -> None:
        """Returns once these results, and all before them, are complete."""

    def data(self, case: Case) -> Array:
        """A view of one flat array, which serves until a case has another dtype or needs more."""
        count = math.prod(case.shape)
        if self._flat_dtype != case.dtype or len(self._flat) < count:
            self._flat, self._flat_dtype = None, ""
            self._flat = self.repeat(case.dtype, -(-count // PERIOD))
            self._flat_dtype = case.dtype
        return self._flat[:count].reshape(case.shape)

    def function(self, case: Case) -> Callable[[Array], list[Array]]:
        ops, axes = case.ops, case.axes
        return lambda x: [self.reduce(op, x, axes) for op in ops]


class NumPy(Peer):
    def __init__(self, device: str) -> None:
        self.library = np
        np.seterr(all="ignore")

    def repeat(self, dtype: str, repeats: int) -> Array:
        period = period_draw(dtype).astype("float16" if dtype == "bf16" else DTYPES[dtype])
        return self.library.tile(self.library.asarray(period), repeats)

    def logsumexp(self, x: Array, axis: tuple[int, ...] | None) -> Array:
        xp = self.library
        peak = x.max(axis=axis, keepdims=True)
        return xp.log(xp.exp(x - peak).sum(axis=axis, keepdims=True)) + peak

    def reduce(self, op: str, x: Array, axes: tuple[int, ...]) -> Array:
        xp = self.library
        axis = None if len(axes) == x.ndim else axes
        if op in FLOAT_OPS - {"mean", "var", "std"} and x.dtype.kind in "biu":
            x = x.astype("float32")
        match op:
            case "argmin" | "argmax" if axis is not None:
                x, merged = axes_merge(xp, x, axes)
                return getattr(xp, op)(x, axis=merged)
            case "norm2" if axis is None:
                return xp.linalg.norm(x.ravel())
            case "norm2":
                return xp.sqrt(xp.square(x).sum(axis=axis))
            case "norm1":
                return xp.abs(x).sum(axis=axis)
            case "sumsq":
                return xp.square(x).sum(axis=axis)
            case "absmax":
                return xp.abs(x).max(axis=axis)
            case "logsumexp":
                return self.logsumexp(x, axis)
            case "count_nan":
                return xp.count_nonzero(xp.isnan(x), axis=axis)
            case "count_inf":
                return xp.count_nonzero(xp.isinf(x), axis=axis)
            case "count":
                kept = [extent for i, extent in enumerate(x.shape) if i not in axes]
                return xp.full(tuple(kept), x.size // math.prod(kept), dtype="int64")
        return getattr(xp, op)(x, axis=axis)


class CuPy(NumPy):
    compiles = True

    def __init__(self, device: str) -> None:
        self.library = importlib.import_module("cupy")

    def wait(self, results: list[Array]) -> None:
        self.library.cuda.Device().synchronize()


class Jax(NumPy):
    compiles = True

    def __init__(self, device: str) -> None:
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        # Every platform that is named must start, so a missing GPU does not become the CPU.
        os.environ["JAX_PLATFORMS"] = "cuda,cpu" if device == "cuda" else "cpu"
        self.jax = importlib.import_module("jax")
        self.jax.config.update("jax_enable_x64", True)
        self.library = importlib.import_module("jax.numpy")

    def data(self, case: Case) -> Array:
        xp = self.library
        dtype = xp.dtype(DTYPES[case.dtype])
        fill = self.jax.jit(lambda period: xp.resize(period.astype(dtype), case.shape))
        return fill(period_draw(case.dtype))

    def logsumexp(self, x: Array, axis: tuple[int, ...] | None) -> Array:
        return self.jax.nn.logsumexp(x, axis=axis)

    def reduce(self, op: str, x: Array, axes: tuple[int, ...]) -> Array:
        return super().reduce(op, x.astype("float32") if "float8" in x.dtype.name else x, axes)

    def function(self, case: Case) -> Callable[[Array], list[Array]]:
        return self.jax.jit(super().function(case))

    def wait(self, results: list[Array]) -> None:
        self.jax.block_until_ready(results)


def torch_reduce(torch: Any, op: str, x: Array, axes: tuple[int, ...]) -> Array:
    if op in FLOAT_OPS and not x.is_floating_point():
        if op == "mean":
            return x.mean(axes, dtype=torch.float32)
        x = x.float()
    elif x.is_floating_point() and x.element_size() == 1:
        x = x.half()
    elif x.dtype in (torch.uint16, torch.uint32, torch.uint64):
        x = x.int() if x.dtype == torch.uint16 else x.long()
    elif x.dtype == torch.bool and op in ("argmin", "argmax", "absmax"):
        x = x.view(torch.uint8)

    if op in ("argmin", "argmax", "prod"):
        if len(axes) == x.ndim:
            return getattr(torch, op)(x)
        x, merged = (x, axes[0]) if len(axes) == 1 else axes_merge(torch, x, axes)
        return getattr(torch, op)(x, merged)
    if op in ("var", "std"):
        return getattr(torch, op)(x, axes, correction=0)
    if op == "absmax" and not x.is_floating_point():
        return x.abs().amax(axes)
    if op in ("norm1", "norm2", "absmax"):
        return torch.linalg.vector_norm(x, {"norm1": 1, "norm2": 2, "absmax": math.inf}[op], axes)
    if op == "sumsq":
        return x.square().sum(axes)
    if op in ("count_nan", "count_inf"):
        return (x.isnan() if op == "count_nan" else x.isinf()).sum(axes)
    if op == "count":
        kept = [extent for i, extent in enumerate(x.shape) if i not in axes]
        return torch.full(kept, x.numel() // math.prod(kept), device=x.device)
    return getattr(torch, {"min": "amin", "max": "amax"}.get(op, op))(x, axes)


class Torch(Peer):
    def __init__(self, device: str) -> None:
        self.library = importlib.import_module("torch")
        self.device = device
        self.compiles = device == "cuda"  # kernels are loaded at their first use

    def repeat(self, dtype: str, repeats: int) -> Array:
        torch = self.library
        element = getattr(torch, DTYPES[dtype])
        period = torch.from_numpy(period_draw(dtype)).to(element)
        # As bytes, because some dtypes have few kernels.
        return period.view(torch.uint8).to(self.device).repeat(repeats).view(element)

    def data(self, case: Case) -> Array:
        return super().data(case).detach()  # a compiler need not see that it is a view

    def function(self, case: Case) -> Callable[[Array], list[Array]]:
        torch, ops, axes = self.library, case.ops, case.axes
        return lambda x: [torch_reduce(torch, op, x, axes) for op in ops]

    def wait(self, results: list[Array]) -> None:
        if self.device == "cuda":
            self.library.cuda.synchronize()


class TorchCompile(Torch):
    def __init__(self, device: str) -> None:
        os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"  # no pool to run beside the timing
        super().__init__(device)
        self.compiles = True
        # Launch shapes that were chosen while other processes used the card must not be kept.
        importlib.import_module("torch._inductor.config").autotune_local_cache = False

    def function(self, case: Case) -> Callable[[Array], list[Array]]:
        self.library.compiler.reset()  # or the cases would count as recompilations of one function
        return self.library.compile(super().function(case), dynamic=False)


PEERS: dict[str, Callable[[str], Peer]] = {
    "torch": Torch,
    "jax": Jax,
    "cupy": CuPy,
    "torch.compile": TorchCompile,
    "numpy": NumPy,
}
