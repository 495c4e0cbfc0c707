"""What `BloomFilter` and `HyperLogLog` share: a key type that may come late, a device, copying."""

import threading
import warnings
from abc import ABC, abstractmethod
from typing import Any, Generic, Self, TypeVar

import numpy as np

from . import _call, _core, _dtypes
from ._call import ArrayLike, Call, call_on, first_array
from ._dtypes import DTypeLike
from ._libraries import CPU, LISTS, NUMPY

Store = TypeVar("Store", _core.BloomFilter, _core.HyperLogLog)


def checked_count(name: str, count: int, bits: int = 64) -> int:
    if not 0 <= count < 2**bits:
        raise ValueError(f"{name} is {count}, which is out of range")
    return count


def host_bytes(data: bytes) -> _core.Array:
    return NUMPY.take(CPU, np.frombuffer(data, np.uint8), "from_bytes: data")


class Sketch(ABC, Generic[Store]):
    """A summary of keys of one type on one device.

    A key that the type cannot hold exactly is absent in a lookup, and raises `OverflowError` in
    `add`. Without a `key_dtype`, the first batch of keys sets it.
    """

    _store: Store

    def __init__(self, key_dtype: DTypeLike, device: object) -> None:
        self._key_dtype = None if key_dtype is None else _names(key_dtype)
        self._device = _core.device_name(str(device))
        self._library = LISTS
        self._typing = threading.Lock()

    @property
    def key_dtype(self) -> str | tuple[str, ...] | None:
        """A name such as "int64", a tuple with one for each key column, or None until it is set."""
        return self._key_dtype

    @property
    def device(self) -> str:
        """Either "cpu" or a name such as "cuda:0"."""
        return self._device

    def add(self, keys: ArrayLike) -> None:
        """Adds a batch of keys, of any shape."""
        call, columns = self._take(keys, "add: keys")
        self._store.add(call.stream, columns)

    def merge(self, other: Self) -> None:
        """Adds all keys of `other`, which has the same settings, key type and device."""
        theirs = self._store_of(other, "merge")
        self._store.merge(self._stream(), theirs)

    def clear(self) -> None:
        """Removes all keys."""
        self._store.clear(self._stream())

    def to(self, device: object) -> Self:
        """A copy on `device`."""
        return self._restore(self.to_bytes(), self._key_dtype, device)

    @abstractmethod
    def to_bytes(self) -> bytes:
        """The same bytes on every device, and in C++."""

    def __copy__(self) -> Self:
        return self.to(self._device)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self.__copy__()

    def __reduce__(self) -> tuple[Any, ...]:
        return self._unpickle, (self.to_bytes(), self._key_dtype, self._device)

    @classmethod
    def _unpickle(cls, data: bytes, key_dtype: DTypeLike, device: str) -> Self:
        """Pickles name this method."""
        if device != "cpu" and device not in _core.devices():
            warnings.warn(f"there is no {device}: loading on the CPU", RuntimeWarning, stacklevel=2)
            device = "cpu"
        return cls._restore(data, key_dtype, device)

    @classmethod
    def _restore(cls, data: bytes, key_dtype: DTypeLike, device: object, **options: Any) -> Self:
        self = cls.__new__(cls)
        Sketch.__init__(self, key_dtype, device)
        self._store = self._loaded(data, **options)
        return self

    @abstractmethod
    def _loaded(self, data: bytes) -> Store:
        """The store for what `to_bytes` gave."""

    @abstractmethod
    def _retyped(self, key: list[_core.RowFormat]) -> Store:
        """The store with a key type in place of the stand-in."""

    def _stream(self) -> _core.Stream:
        return self._library.stream(self._device)

    def _key(self) -> list[_core.RowFormat]:
        return _formats(self._key_dtype or "int64")

    def _set_type(self, key_dtype: str | tuple[str, ...]) -> None:
        with self._typing:
            if self._key_dtype is None:
                self._store = self._retyped(_formats(key_dtype))
                self._key_dtype = key_dtype

    def _take(self, keys: ArrayLike, name: str) -> tuple[Call, list[_core.Array]]:
        library, _ = first_array((keys,))
        call = call_on(self._device, library)
        has_columns = isinstance(keys, tuple) and (
            isinstance(self._key_dtype, tuple) or _call.is_columns(keys)
        )
        columns = [call.take(column, name) for column in (keys if has_columns else [keys])]
        if library is not LISTS:
            self._library = library
        if self._key_dtype is None and any(column.size for column in columns):
            names = tuple(column.dtype for column in columns)
            self._set_type(names if has_columns else names[0])
        return call, columns

    def _store_of(self, other: Self, call: str) -> Any:
        """The store of `other`, once both have the same key type."""
        if not isinstance(other, Sketch) or type(other._store) is not type(self._store):
            raise TypeError(f"{call}: other is a {type(other).__name__}")
        if other._device != self._device:
            raise ValueError(f"{call}: other is on {other._device}, not {self._device}")
        if other._key_dtype is None:
            return other._retyped(self._key())
        self._set_type(other._key_dtype)
        if other._key_dtype != self._key_dtype:
            raise TypeError(f"{call}: other has keys of {other._key_dtype}, not {self._key_dtype}")
        return other._store


def _formats(key_dtype: DTypeLike) -> list[_core.RowFormat]:
    columns = key_dtype if _dtypes.is_columns(key_dtype) else (key_dtype,)
    return [_dtypes.row_format(column) for column in columns]


def _names(key_dtype: DTypeLike) -> str | tuple[str, ...]:
    names = tuple(column.name for column in _formats(key_dtype))
    return names if _dtypes.is_columns(key_dtype) else names[0]
