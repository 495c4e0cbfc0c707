"""What `BloomFilter` and `HyperLogLog` share: a key type that may come late, and copying."""

import threading
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, Generic, Self, TypeVar

import numpy as np

from . import _core
from ._call import ArrayLike, take_mask
from ._core import Call
from ._dtypes import DTypeLike, key_formats, key_names
from ._libraries import CPU, NUMPY
from ._resident import Copyable, device_to_load_on

Store = TypeVar("Store", _core.BloomFilter, _core.HyperLogLog)


def host_bytes(data: bytes) -> _core.Array:
    return NUMPY.take(CPU, np.frombuffer(data, np.uint8), "from_bytes: data")


class Sketch(Copyable, Generic[Store]):
    """A summary of keys of one type on one device.

    A key that the type cannot hold exactly is absent in a lookup, and raises `OverflowError` in
    `add`. Without a `key_dtype`, the first batch of keys sets it.
    """

    _store: Store

    def __init__(self, key_dtype: DTypeLike, device: object) -> None:
        super().__init__(device)
        self._key_dtype = None if key_dtype is None else key_names(key_dtype)
        self._typing = threading.Lock()

    @property
    def key_dtype(self) -> str | tuple[str, ...] | None:
        """A name such as "int64", a tuple with one for each key column, or None until it is set."""
        return self._key_dtype

    def add(self, keys: ArrayLike, *, mask: ArrayLike | None = None) -> None:
        """Adds a batch of keys, of any shape, or those of them where `mask` is true."""
        call, columns = self._take(keys, "add: keys")
        self._store.add(call.stream, columns, take_mask(call, mask))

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

    def __reduce__(self) -> tuple[Any, ...]:
        return self._unpickle, (self.to_bytes(), self._key_dtype, self._device)

    @classmethod
    def _unpickle(cls, data: bytes, key_dtype: DTypeLike, device: str) -> Self:
        """Pickles name this method."""
        return cls._restore(data, key_dtype, device_to_load_on(device))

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
    def _retyped(self, key: Sequence[_core.RowFormat]) -> Store:
        """The store with a key type in place of the stand-in."""

    def _key(self) -> Sequence[_core.RowFormat]:
        return key_formats(self._key_dtype or "int64")

    def _set_type(self, key_dtype: str | tuple[str, ...]) -> None:
        with self._typing:
            if self._key_dtype is None:
                self._store = self._retyped(key_formats(key_dtype))
                self._key_dtype = key_dtype

    def _take(self, keys: ArrayLike, name: str) -> tuple[Call, list[_core.Array]]:
        call = self._call_for(keys)
        columns = call.take_batch(keys, name, isinstance(self._key_dtype, tuple))
        if self._key_dtype is None and any(column.size for column in columns):
            names = tuple(column.dtype for column in columns)
            self._set_type(names if _core.is_columns(keys) else names[0])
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
