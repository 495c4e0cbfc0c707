"""What all containers share: a key type, listing, copying and pickling."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar, Protocol, Self

from . import _core, _dtypes, _format
from ._call import Array, ArrayLike
from ._core import Call
from ._dtypes import DTypeLike
from ._libraries import CPU
from ._resident import Copyable, device_to_load_on, one_flag


class _Store(Protocol):
    def size(self, stream: _core.Stream, /) -> int: ...
    def contains(self, stream: _core.Stream, keys: list[_core.Array], /) -> _core.Array: ...
    def items(self, stream: _core.Stream, /) -> tuple[list[_core.Array], _core.Array | None]: ...


class Container(Copyable):
    """Keys of one type on one device.

    Every call takes a batch of keys, of any shape. A key that the type cannot hold exactly is
    absent in a lookup, and raises `OverflowError` in an insert.
    """

    #: The name in the saved form, which subclasses of users keep.
    _saved_as: ClassVar[str]
    _store: _Store

    def __init__(self, key_dtype: DTypeLike, device: object) -> None:
        super().__init__(device)
        self._key_dtype = _dtypes.key_names(key_dtype)
        self._has_columns = isinstance(self._key_dtype, tuple)
        self._key = _dtypes.key_formats(key_dtype)
        self._value: _core.RowFormat | None = None

    @property
    def key_dtype(self) -> str | tuple[str, ...]:
        """A name such as "int64" or "int32[3]", or a tuple with one for each key column."""
        return self._key_dtype

    def contains(self, keys: ArrayLike) -> Array:
        """For each key, whether it is present."""
        call, columns = self._take(keys, "contains: keys")
        return call.give(self._store.contains(call.stream, columns))

    def keys(self, *, like: ArrayLike | None = None) -> Array:
        """All keys, in the library of the array `like`, or else of the last array given."""
        return self._items(like)[0]

    def to(self, device: object) -> Self:
        """A copy on `device`."""
        return self._restore(self._arguments(), self._host_arrays(), device)

    def to_bytes(self) -> bytes:
        """The contents in a versioned form, which `from_bytes` loads on any device."""
        return _format.encode(self._saved_as, self._arguments(), self._host_arrays())

    @classmethod
    def from_bytes(cls, data: bytes, *, device: object = "cpu") -> Self:
        """Loads what `to_bytes` gave. Raises `ValueError` for truncated, damaged or other data."""
        arguments, arrays = _format.decode(data, cls._saved_as)
        return cls._restore(arguments, arrays, device)

    def __len__(self) -> int:
        return self._store.size(self._stream())

    def __contains__(self, key: ArrayLike) -> bool:
        call, columns = self._take(key, "in: key")
        return one_flag(call, self._store.contains(call.stream, columns))

    def __iter__(self) -> Iterator[Any]:
        keys = self.keys(like=[])
        return zip(*keys, strict=True) if self._has_columns else iter(keys)

    def __repr__(self) -> str:
        types = ", ".join(map(repr, self._arguments()))
        return f"<{type(self).__name__}({types}, device={self._device!r}) of size {len(self)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return self._unpickle, (self.to_bytes(), self._device)

    @classmethod
    def _unpickle(cls, data: bytes, device: str) -> Self:
        """Pickles name this method."""
        return cls.from_bytes(data, device=device_to_load_on(device))

    @abstractmethod
    def _load(
        self, stream: _core.Stream, keys: list[_core.Array], values: _core.Array | None
    ) -> None:
        """Makes the store, from what a store's `items` gave."""

    def _take(
        self, keys: ArrayLike, name: str, values: ArrayLike | None = None
    ) -> tuple[Call, list[_core.Array]]:
        call = self._call_for(keys, values)
        return call, call.take_batch(keys, name, self._has_columns)

    def _items(self, like: ArrayLike | None) -> tuple[Array, Array]:
        call = self._call_like(like)
        keys, values = self._store.items(call.stream)
        return call.give_keys(keys, self._has_columns), values and call.give(values)

    def _arguments(self) -> list[Any]:
        return [self.key_dtype, *([self._value.name] if self._value else [])]

    def _host_arrays(self) -> list[_core.Array]:
        stream = self._stream()
        keys, values = self._store.items(stream)
        return [_core.on_host(stream, array) for array in ([*keys, values] if values else keys)]

    @classmethod
    def _restore(cls, arguments: list[Any], arrays: list[_core.Array], device: object) -> Self:
        # As in any unpickling, a subclass's own __init__ does not run.
        self = cls.__new__(cls)
        key, *value = arguments
        Container.__init__(self, tuple(key) if isinstance(key, list) else key, device)
        self._value = _dtypes.row_format(value[0]) if value else None
        stream = self._stream()
        if stream is not CPU:
            arrays = [_core.copy(stream, array) for array in arrays]
        self._load(stream, arrays[: len(self._key)], arrays[-1] if value else None)
        return self


class _MutableStore(_Store, Protocol):
    def clear(self, stream: _core.Stream, /) -> None: ...


class MutableContainer(Container):
    _store: _MutableStore

    def clear(self) -> None:
        """Removes all keys."""
        self._store.clear(self._stream())


class Mapping(MutableContainer):
    """A container whose keys have values."""

    @property
    def value_dtype(self) -> str:
        """A name such as "float32" or "float32[16]"."""
        assert self._value is not None
        return self._value.name

    def items(self, *, like: ArrayLike | None = None) -> tuple[Array, Array]:
        """All keys and their values, in the library of `like`, or else of the last array given."""
        return self._items(like)

    def values(self, *, like: ArrayLike | None = None) -> Array:
        """All values. Use `items` to pair them with their keys."""
        return self._items(like)[1]
