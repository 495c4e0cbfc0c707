"""Bloom filters and HyperLogLog sketches."""

from collections.abc import Sequence
from typing import Literal, Self, TypeAlias

from . import _core
from ._arguments import checked_count
from ._call import Array, ArrayLike, take_mask
from ._dtypes import DTypeLike
from ._resident import one_flag
from ._sketch_base import Sketch, host_bytes

#: The blocks alone, or what a Parquet file has at a column chunk's `bloom_filter_offset`.
BloomFormat: TypeAlias = Literal["bitset", "parquet"]


def _has_header(format: BloomFormat) -> bool:
    if format not in ("bitset", "parquet"):
        raise ValueError(f"format is {format!r}, not 'bitset' or 'parquet'")
    return format == "parquet"


class BloomFilter(Sketch[_core.BloomFilter]):
    """The split-block Bloom filter of the Parquet format, on the CPU or a GPU.

    Give it `num_bytes`, a multiple of 32, or `items` and a `false_positive_rate` (by default 1%).

    >>> seen = BloomFilter("int64", items=1000, false_positive_rate=0.001)
    >>> seen.add([3, 5])
    >>> seen.contains([5, 6])
    array([ True, False])
    """

    #: Whether bytes or another filter may have set bits before there was a key type.
    _may_have_bits = True

    def __init__(
        self,
        key_dtype: DTypeLike = None,
        *,
        num_bytes: int | None = None,
        items: int | None = None,
        false_positive_rate: float | None = None,
        device: object = "cpu",
    ) -> None:
        super().__init__(key_dtype, device)
        if items is not None and num_bytes is None:
            rate = 0.01 if false_positive_rate is None else false_positive_rate
            num_bytes = _core.bloom_bytes_for(checked_count("items", items), rate)
        elif num_bytes is None or items is not None or false_positive_rate is not None:
            raise TypeError("BloomFilter: give either num_bytes, or items and false_positive_rate")
        size = checked_count("num_bytes", num_bytes)
        self._store = _core.BloomFilter(self._stream(), self._key(), size)
        self._may_have_bits = False

    @classmethod
    def from_bytes(
        cls,
        data: bytes,
        key_dtype: DTypeLike = None,
        *,
        format: BloomFormat = "bitset",
        device: object = "cpu",
    ) -> Self:
        """Loads a filter, or raises `ValueError`. The bytes do not name the type of their keys,
        and any other type gives false negatives."""
        return cls._restore(data, key_dtype, device, format=format)

    @property
    def num_bytes(self) -> int:
        """The size of the bitset."""
        return self._store.num_bytes(self._stream())

    def false_positive_rate(self, items: int) -> float:
        """The expected share of absent keys that pass, once it holds `items` distinct keys."""
        return _core.bloom_false_positive_rate(self.num_bytes, checked_count("items", items))

    def contains(self, keys: ArrayLike, *, mask: ArrayLike | None = None) -> Array:
        """For each key, whether it may have been added. Where `mask` is false, it is absent."""
        call, columns = self._take(keys, "contains: keys")
        return call.give(self._store.contains(call.stream, columns, take_mask(call, mask)))

    def merge(self, other: Self) -> None:
        """Adds all keys of `other`, which has the same size, key type and device."""
        super().merge(other)
        self._may_have_bits = True

    def intersect(self, other: Self) -> None:
        """Keeps the keys that pass `other` too, which has the same size, key type and device."""
        theirs = self._store_of(other, "intersect")
        self._store.intersect(self._stream(), theirs)

    def to_bytes(self, format: BloomFormat = "bitset") -> bytes:
        """The same bytes on every device, in C++, and in a Parquet file."""
        return self._store.to_bytes(self._stream(), _has_header(format))

    def __contains__(self, key: ArrayLike) -> bool:
        call, columns = self._take(key, "in: key")
        return one_flag(call, self._store.contains(call.stream, columns, None))

    def __repr__(self) -> str:
        settings = f"{self._key_dtype!r}, num_bytes={self.num_bytes}, device={self._device!r}"
        return f"<{type(self).__name__}({settings})>"

    def _loaded(self, data: bytes, format: BloomFormat = "bitset") -> _core.BloomFilter:
        return _core.BloomFilter(self._stream(), self._key(), host_bytes(data), _has_header(format))

    def _retyped(self, key: Sequence[_core.RowFormat]) -> _core.BloomFilter:
        if self._may_have_bits:
            return _core.BloomFilter(self._stream(), key, host_bytes(self.to_bytes()), False)
        return _core.BloomFilter(self._stream(), key, self.num_bytes)


class HyperLogLog(Sketch[_core.HyperLogLog]):
    """Estimates the number of distinct keys, on the CPU or a GPU.

    Give it a `precision` of 4 to 18 (by default 14), or the `relative_error` to stay within.
    Sketches with different seeds err independently, and cannot be merged.

    >>> visitors = HyperLogLog("int64", relative_error=0.01)
    >>> visitors.add([3, 5, 3])
    >>> round(visitors.estimate())
    2
    """

    def __init__(
        self,
        key_dtype: DTypeLike = None,
        *,
        precision: int | None = None,
        relative_error: float | None = None,
        seed: int = 0,
        device: object = "cpu",
    ) -> None:
        super().__init__(key_dtype, device)
        if relative_error is not None:
            if precision is not None:
                raise TypeError("HyperLogLog: give either precision or relative_error")
            precision = _core.hyperloglog_precision_for(relative_error)
        precision = checked_count("precision", 14 if precision is None else precision, bits=31)
        seed = checked_count("seed", seed)
        self._store = _core.HyperLogLog(self._stream(), self._key(), precision, seed)

    @classmethod
    def from_bytes(
        cls, data: bytes, key_dtype: DTypeLike = None, *, device: object = "cpu"
    ) -> Self:
        """Loads what `to_bytes` gave, or raises `ValueError`. The bytes name their type of numbers,
        so only times and key columns need `key_dtype`."""
        self = cls._restore(data, key_dtype, device)
        self._key_dtype = self._key_dtype or self._store.key_name()
        return self

    @property
    def precision(self) -> int:
        """There are `2**precision` registers."""
        return self._store.settings(self._stream())[0]

    @property
    def seed(self) -> int:
        return self._store.settings(self._stream())[1]

    @property
    def relative_error(self) -> float:
        """The standard deviation of an estimate, as a share of the true number."""
        return _core.hyperloglog_error(self.precision)

    def estimate(self) -> float:
        """The number of distinct keys that have been added."""
        return self._store.estimate(self._stream())

    def to_bytes(self) -> bytes:
        """A versioned form that is the same on every device, and in C++."""
        return self._store.to_bytes(self._stream())

    def __repr__(self) -> str:
        settings = f"{self._key_dtype!r}, precision={self.precision}, device={self._device!r}"
        return f"<{type(self).__name__}({settings})>"

    def _loaded(self, data: bytes) -> _core.HyperLogLog:
        key = self._key() if self._key_dtype else ()
        return _core.HyperLogLog(self._stream(), key, host_bytes(data))

    def _retyped(self, key: Sequence[_core.RowFormat]) -> _core.HyperLogLog:
        return _core.HyperLogLog(self._stream(), key, self.precision, self.seed)
