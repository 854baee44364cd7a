"""What differs between the libraries whose tensors axfold borrows, and whose tensors it returns.

DLPack says nothing of which stream a library is using, or of how to make a tensor like one of its
own. A library is never imported here: it has been, if one of its tensors has come.
"""

import functools
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NamedTuple, NoReturn

import numpy as np

from axfold import _dtypes
from axfold._errors import UnsupportedError

DL_CPU, DL_CUDA, _DL_CUDA_MANAGED = 1, 2, 13
_DL_VERSION = (1, 1)
_DEFAULT_STREAM = 1  # CUDA's handle for the stream 0, which DLPack does not allow


class Loan(NamedTuple):
    capsule: object
    stream: int  # on which the elements are ready, and after whose work the library reuses them
    stored: object = None  # a tensor of PyTorch's, whose storage must hold the elements


def capsule_take(tensor: Any, max_version: tuple[int, int] | None, **keywords: Any) -> object:
    try:
        return tensor.__dlpack__(max_version=max_version, **keywords)
    except TypeError:  # a lender from before DLPack 1
        return tensor.__dlpack__(**keywords)


def hollow_refuse(tensor: object) -> NoReturn:
    raise UnsupportedError(
        f"this {type(tensor).__name__} does not hold its elements; give a plain tensor"
    )


class Library:
    """NumPy, and any library that is known only through DLPack: its results are NumPy's."""

    def __init__(self, module: Any = np) -> None:
        self._module = module

    def stream(self, tensor: Any) -> int:
        return _DEFAULT_STREAM

    def lend(self, tensor: Any) -> Loan:
        if tensor.__dlpack_device__()[0] not in (DL_CUDA, _DL_CUDA_MANAGED):
            return Loan(capsule_take(tensor, _DL_VERSION), 0)
        stream = self.stream(tensor)
        return Loan(capsule_take(tensor, _DL_VERSION, stream=stream), stream)

    def empty(self, like: Any, shape: tuple[int, ...], dtype: int) -> Any:
        """A tensor on the GPU of `like`, for a kernel to write on its stream."""
        raise NotImplementedError

    def seal(self, tensor: Any) -> Any:
        """What the caller gets of such a tensor, once that kernel is queued."""
        return tensor

    def adopt(self, like: Any, value: Any) -> Any:
        """A copy of a NumPy array or scalar, on the GPU of `like`."""
        raise NotImplementedError

    def cast(self, tensor: Any, dtype: int) -> Any:
        return tensor.astype(_dtypes.to_numpy(dtype))

    def concatenate(self, tensors: Sequence[Any], axis: int) -> Any:
        return self._module.concatenate(tensors, axis)

    def is_writable(self, tensor: Any) -> bool:
        """Whether a kernel may write its memory."""
        return type(tensor) is np.ndarray and tensor.flags.writeable

    def assign(self, out: Any, value: Any) -> None:
        """`value` has its shape. It is `out` if a kernel has written that already."""
        if value is not out:
            out[...] = library_of(value).download(value)

    def download(self, tensor: Any) -> Any:
        return np.asarray(tensor)


class _Torch(Library):
    def __init__(self, module: Any) -> None:
        super().__init__(module)
        self._dtypes = {n: getattr(module, name, None) for n, name in _dtypes.NAMES.items()}

    def stream(self, tensor: Any) -> int:
        return int(self._module.cuda.current_stream(tensor.device).cuda_stream)

    def lend(self, tensor: Any) -> Loan:
        if tensor.is_meta or tensor.is_nested or tensor.layout is not self._module.strided:
            hollow_refuse(tensor)
        # It negates some views lazily, such as x.conj().imag, and would lend them without the sign.
        plain = tensor.detach().resolve_neg()
        capsule = self._module.utils.dlpack.to_dlpack(plain)
        return Loan(capsule, self.stream(plain) if plain.is_cuda else 0, plain)

    def empty(self, like: Any, shape: tuple[int, ...], dtype: int) -> Any:
        return like.new_empty(shape, dtype=self._dtypes[dtype])

    def adopt(self, like: Any, value: Any) -> Any:
        return self._module.tensor(np.asarray(value), device=like.device)

    def cast(self, tensor: Any, dtype: int) -> Any:
        return tensor.to(self._dtypes[dtype])

    def concatenate(self, tensors: Sequence[Any], axis: int) -> Any:
        return self._module.cat(list(tensors), axis)

    def is_writable(self, tensor: Any) -> bool:
        return type(tensor) is self._module.Tensor and not (tensor.requires_grad or tensor.is_neg())

    def assign(self, out: Any, value: Any) -> None:
        if value is out:  # so that a backward pass that has saved it knows
            self._module.autograd.graph.increment_version(out)
        elif library_of(value) is self:
            out.copy_(value)
        else:
            out.copy_(self._module.tensor(library_of(value).download(value)))

    def download(self, tensor: Any) -> Any:
        return tensor.numpy(force=True)


class _CuPy(Library):
    def stream(self, tensor: Any) -> int:
        return int(self._module.cuda.get_current_stream(tensor.device.id).ptr) or _DEFAULT_STREAM

    def lend(self, tensor: Any) -> Loan:
        return Loan(capsule_take(tensor, _DL_VERSION, stream=-1), self.stream(tensor))

    def empty(self, like: Any, shape: tuple[int, ...], dtype: int) -> Any:
        with like.device:
            return self._module.empty(shape, _dtypes.to_numpy(dtype))

    def adopt(self, like: Any, value: Any) -> Any:
        with like.device:
            return self._module.asarray(value)

    def is_writable(self, tensor: Any) -> bool:
        return True

    def assign(self, out: Any, value: Any) -> None:
        if value is not out:
            own = library_of(value) is self
            out[...] = value if own else self.adopt(out, library_of(value).download(value))

    def download(self, tensor: Any) -> Any:
        return tensor.get()


class _Jax(Library):
    """JAX has one stream for each GPU's kernels, and frees memory in that stream's order."""

    def __init__(self, module: Any) -> None:
        super().__init__(module.numpy)
        self._jax = module
        self._streams: dict[Any, int] = {}

    def stream(self, tensor: Any) -> int:
        """It tells that stream only to a callback."""
        device = tensor.device
        if device not in self._streams:
            buffer_callback = import_module("jax.experimental.buffer_callback").buffer_callback

            def note(context: Any, *buffers: object) -> None:
                self._streams[device] = context.stream

            given = self._jax.device_put(np.float32(0), device)
            called = self._jax.jit(buffer_callback(note, self._jax.ShapeDtypeStruct((), "float32")))
            with self._jax.ensure_compile_time_eval():
                called(given).block_until_ready()
        return self._streams[device]

    def empty(self, like: Any, shape: tuple[int, ...], dtype: int) -> Any:
        with self._jax.enable_x64():
            return self._module.empty(shape, _dtypes.to_numpy(dtype), device=like.device)

    def seal(self, tensor: Any) -> Any:
        """JAX holds the tensor to be ready already, but knows that a copy must be waited for."""
        with self._jax.enable_x64():
            return tensor.copy()

    def adopt(self, like: Any, value: Any) -> Any:
        with self._jax.enable_x64():
            return self._jax.device_put(value, like.device)

    def cast(self, tensor: Any, dtype: int) -> Any:
        with self._jax.enable_x64():
            return super().cast(tensor, dtype)

    def concatenate(self, tensors: Sequence[Any], axis: int) -> Any:
        with self._jax.enable_x64():
            return super().concatenate(tensors, axis)


_OTHER = Library()
# By the package of a class or of a base class.
_KNOWN = {"torch": _Torch, "cupy": _CuPy, "jax": _Jax}


@functools.cache
def _library_make(package: str) -> Library:
    return _KNOWN[package](sys.modules[package])


@functools.lru_cache(maxsize=128)
def _library_find(kind: type) -> Library:
    packages = (base.__module__.partition(".")[0] for base in kind.__mro__)
    return next((_library_make(package) for package in packages if package in _KNOWN), _OTHER)


def library_of(tensor: object) -> Library:
    return _library_find(type(tensor))  # type: ignore[arg-type]


@functools.lru_cache(maxsize=128)
def kind_is_plain(kind: type) -> bool:
    """Whether it is only ever an array: it has no mask, label or unit, and is no wrapper."""
    library = _library_find(kind)
    if isinstance(library, _Torch):
        return kind in (library._module.Tensor, library._module.nn.Parameter)
    return kind is np.ndarray or (library is not _OTHER and hasattr(kind, "__dlpack__"))


def is_plain(tensor: object) -> bool:
    return kind_is_plain(type(tensor))  # type: ignore[arg-type]


def lender_find(kind: type) -> tuple[Library, object, bool]:
    """For the extension: the library, its quick way to lend if any, and whether it is known."""
    library = _library_find(kind)
    quick = isinstance(library, _Torch) and kind_is_plain(kind)
    exchange = getattr(kind, "__dlpack_c_exchange_api__", None) if quick else None
    return library, exchange, library is not _OTHER
