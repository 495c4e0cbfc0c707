"""What differs between array libraries: their devices, their streams, and the way in and out.

A library is recognised by the module of an array's type, so none but NumPy is imported here
before the caller has imported it.
"""

import sys
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core, _host

CPU = _core.Stream("cpu")

# DLPack's numbers for CUDA memory, plain and managed, and for CUDA's per-thread default stream.
_CUDA_DEVICE_TYPES = (2, 13)
_PER_THREAD_STREAM = 2


@lru_cache(maxsize=128)
def _cuda_stream(device: str, handle: int) -> _core.Stream:
    """Memory that a stream has freed is at hand for as long as its wrapper lives."""
    return _core.Stream(device, handle)


def bits_of(array: _core.Array) -> NDArray[Any]:
    """A host array of any dtype, as unsigned integers."""
    return np.asarray(array.view(f"uint{8 * array.itemsize}").to_numpy())


class Library:
    """Lists and scalars. They have no device, and so go wherever the call runs."""

    #: Whether results on the CPU are NumPy's.
    gives_numpy = True
    #: An array type that `Call` takes and gives itself, if it has DLPack's table of functions.
    exchanged_type: type | None = None

    def device_of(self, array: Any) -> str | None:
        return None

    def stream(self, device: str) -> _core.Stream:
        """The stream that the library's work on `device` now goes to."""
        return CPU if device == "cpu" else _cuda_stream(device, 0)

    def take(self, stream: _core.Stream, array: Any, name: str) -> _core.Array:
        """`array` as a dense array, for work on `stream`, which is this library's."""
        values = _host.from_python(array, name)
        if values.dtype == _host.INT128:
            words = np.frombuffer(values.tobytes(), np.uint64).reshape(*values.shape, 2)
            return _core.copy(stream, NUMPY.take(CPU, words, name)).view("int128")
        taken = NUMPY.take(CPU, values, name)
        return taken if stream is CPU else _core.copy(stream, taken)

    def take_foreign(self, stream: _core.Stream, array: Any, name: str) -> _core.Array:
        """As `take`, on a stream of another library."""
        return self.take(stream, array, name)

    def take_any(self, stream: _core.Stream, array: Any, name: str) -> _core.Array:
        """As `take`, for an array of any library."""
        library = library_of(array)
        return (library.take if library is self else library.take_foreign)(stream, array, name)

    def give(self, stream: _core.Stream, array: _core.Array) -> Any:
        """A result of work on `stream`, as an array of this library."""
        if stream is not CPU:
            array = _core.on_host(stream, array)
        if array.dtype == "bfloat16" and "ml_dtypes" not in sys.modules:
            array = _core.cast(CPU, array, "float32", "result", "array")
        return array.to_numpy()


_PLAIN_DTYPES = frozenset(np.dtype(code) for code in "?bhilBHILefd")
_TAKEN_AS_BITS = ("datetime64", "timedelta64", "bfloat16")

# NumPy takes microseconds to work a name out.
_name_of = lru_cache(lambda dtype: dtype.name)


class NumPy(Library):
    def device_of(self, array: Any) -> str:
        return "cpu"

    def take(self, stream: _core.Stream, array: Any, name: str) -> _core.Array:
        array = np.asarray(array)
        dtype = array.dtype
        if dtype in _PLAIN_DTYPES and array.flags.aligned:
            return _core.borrow(stream, array, name, False)
        if not dtype.isnative or not array.flags.aligned:
            return NumPy.take(self, stream, array.astype(dtype.newbyteorder("=")), name)
        if (dtype_name := _name_of(dtype)).startswith(_TAKEN_AS_BITS):
            bits = array.view(f"u{dtype.itemsize}")
            return _core.borrow(stream, bits, name, False).view(dtype_name)
        kinds = {"O": "objects", "c": "complex numbers", "V": "records", "f": "long doubles"}
        raise TypeError(
            f"{name}: holds {kinds.get(dtype.kind, 'strings')} (dtype {dtype}), "
            "not bools, integers, floats or times"
        )


class Converted(NumPy):
    """Host data that a function turns into a NumPy array. Results are NumPy's."""

    def __init__(self, to_numpy: Callable[[Any, str], Any]) -> None:
        self._to_numpy = to_numpy

    def take(self, stream: _core.Stream, array: Any, name: str) -> _core.Array:
        return super().take(stream, self._to_numpy(array, name), name)


def _refuse_mask(array: Any, name: str) -> None:
    raise TypeError(f"{name}: is a masked array; pass its compressed() or filled() values")


class DLPack(Library):
    """Any producer of DLPack tensors. It does not tell us its stream, so calls on the GPU run on
    the default stream and wait for it before they let go of an input or hand a result over."""

    def __init__(self, from_dlpack: Callable[[Any], Any] | None = None) -> None:
        self._from_dlpack = from_dlpack
        self.gives_numpy = from_dlpack is None

    def device_of(self, array: Any) -> str:
        kind, index = array.__dlpack_device__()
        return f"cuda:{index}" if kind in _CUDA_DEVICE_TYPES else "cpu"

    def take(self, stream: _core.Stream, array: Any, name: str) -> _core.Array:
        return self.take_foreign(stream, array, name)

    def take_foreign(self, stream: _core.Stream, array: Any, name: str) -> _core.Array:
        # The producer orders the stream that it is told of after its own work.
        shares_gpu = stream is not CPU and self.device_of(array) == stream.device
        handle = stream.handle if shares_gpu else None
        try:
            capsule = array.__dlpack__(stream=handle, max_version=(1, 0))
        except TypeError:
            capsule = array.__dlpack__(stream=handle)
        return _core.borrow(stream, capsule, name, True)

    def give(self, stream: _core.Stream, array: _core.Array) -> Any:
        if self.gives_numpy and stream is CPU:
            return super().give(stream, array)
        stream.wait()
        producer = array.to_dlpack_producer()
        return self._from_dlpack(producer) if self._from_dlpack else producer


class Torch(DLPack):
    def __init__(self) -> None:
        import torch

        super().__init__(torch.from_dlpack)
        self.exchanged_type = torch.Tensor
        self._strided = torch.strided
        self._to_dlpack = torch.utils.dlpack.to_dlpack
        self._from_capsule = torch.utils.dlpack.from_dlpack
        # The public call takes microseconds, since it builds a Stream object.
        self._current_handle = getattr(
            torch._C,
            "_cuda_getCurrentRawStream",
            lambda index: torch.cuda.current_stream(index).cuda_stream,
        )

    def device_of(self, array: Any) -> str:
        return _gpu_name(array.get_device()) if array.is_cuda else "cpu"

    def stream(self, device: str) -> _core.Stream:
        if device == "cpu":
            return CPU
        return _cuda_stream(device, self._current_handle(_index_of(device)))

    def take(self, stream: _core.Stream, array: Any, name: str) -> _core.Array:
        if not (array.is_cuda or array.is_cpu):
            raise ValueError(f"{name}: is on {array.device}, not the CPU or CUDA")
        if array.layout is not self._strided or array.is_nested:
            raise TypeError(f"{name}: is a sparse or nested tensor; pass a dense one")
        return _core.borrow(stream, self._to_dlpack(array.resolve_neg()), name, False)

    def take_foreign(self, stream: _core.Stream, array: Any, name: str) -> _core.Array:
        return super().take_foreign(stream, array.detach().resolve_neg(), name)

    def give(self, stream: _core.Stream, array: _core.Array) -> Any:
        return self._from_capsule(array.to_capsule())


class CuPy(DLPack):
    def __init__(self) -> None:
        import cupy

        super().__init__(cupy.from_dlpack)
        self._cupy = cupy
        self._cached_stream = lru_cache(maxsize=128)(self._wrap_current_stream)

    def _wrap_current_stream(self, device: str, handle: int) -> _core.Stream:
        # CuPy destroys a stream with its last reference, so the wrapper holds one.
        return _core.Stream(device, handle, self._cupy.cuda.get_current_stream(_index_of(device)))

    def device_of(self, array: Any) -> str:
        return _gpu_name(array.device.id)

    def stream(self, device: str) -> _core.Stream:
        if device == "cpu":
            return CPU
        handle = self._cupy.cuda.get_current_stream(_index_of(device)).ptr
        # No other thread can name this stream. The legacy default stream is ordered with it.
        return self._cached_stream(device, 0 if handle == _PER_THREAD_STREAM else handle)

    def take(self, stream: _core.Stream, array: Any, name: str) -> _core.Array:
        return _core.borrow(stream, array.__dlpack__(stream=-1), name, False)

    def give(self, stream: _core.Stream, array: _core.Array) -> Any:
        return self._cupy.from_dlpack(array.to_dlpack_producer())


class Jax(DLPack):
    def __init__(self) -> None:
        import jax

        super().__init__(jax.dlpack.from_dlpack)
        self._jax = jax

    def device_of(self, array: Any) -> str:
        if isinstance(array, self._jax.core.Tracer):
            raise TypeError("bykey needs an array's values, so it cannot run under jit or vmap")
        return super().device_of(array)

    def give(self, stream: _core.Stream, array: _core.Array) -> Any:
        if not self._jax.config.jax_enable_x64 and array.dtype.endswith("64"):
            # JAX would narrow these itself, and wrap them around.
            narrow = array.dtype.replace("64", "32")
            array = _core.cast(stream, array, narrow, "JAX without jax_enable_x64", "the result")
        stream.wait()
        result = self._jax.dlpack.from_dlpack(array.to_dlpack_producer())
        # JAX may release a GPU buffer while its own stream still reads it, so it gets a copy.
        return result if stream is CPU else result.copy().block_until_ready()


@cache
def _gpu_name(index: int) -> str:
    return f"cuda:{index}"


@cache
def _index_of(device: str) -> int:
    return int(device.removeprefix("cuda:"))


LISTS = Library()
NUMPY = NumPy()
_COLUMNS = Converted(_host.from_column)

_BY_PACKAGE: dict[str, Callable[[], Library]] = {
    "torch": lru_cache(Torch),
    "cupy": lru_cache(CuPy),
    **dict.fromkeys(["jax", "jaxlib"], lru_cache(Jax)),
    **dict.fromkeys(["pandas", "polars", "pyarrow"], lambda: _COLUMNS),
}
_by_type: dict[type, Library] = {np.ndarray: NUMPY}


def library_of(array: Any) -> Library:
    try:
        return _by_type[type(array)]
    except KeyError:
        return _by_type.setdefault(type(array), _recognise(array))


def _recognise(array: Any) -> Library:
    if isinstance(array, np.ma.MaskedArray):
        return Converted(_refuse_mask)
    if isinstance(array, np.ndarray):
        return NUMPY
    if not hasattr(array, "__len__") and not hasattr(array, "__dlpack__"):
        return LISTS
    for base in type(array).__mro__:
        if make := _BY_PACKAGE.get(base.__module__.partition(".")[0]):
            return make()
    if hasattr(array, "__array_namespace__") and hasattr(array, "__dlpack__"):
        return DLPack(array.__array_namespace__().from_dlpack)
    return DLPack() if hasattr(array, "__dlpack__") else LISTS
