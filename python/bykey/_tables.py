"""Hash maps and hash sets."""

from typing import Literal, TypeAlias

from . import _core, _dtypes
from ._arguments import checked_count
from ._call import Array, ArrayLike, take_mask, take_setting, take_values
from ._container import Mapping, MutableContainer
from ._core import Insert
from ._dtypes import DTypeLike
from ._ordered import Op

#: With "any", any one of a batch's equal keys may win, which is faster on the GPU.
Duplicates: TypeAlias = Literal["ordered", "any"]

# Looking these up in their enumeration would slow a small call.
_KEEP, _KEEP_AND_FLAG, _ASSIGN = Insert.KEEP, Insert.KEEP_AND_FLAG, Insert.ASSIGN


class _Table(MutableContainer):
    _store: _core.Table

    @property
    def capacity(self) -> int:
        """How many keys it holds without growing."""
        return self._store.capacity(self._stream())

    @property
    def nbytes(self) -> int:
        """The memory that it takes on its device."""
        return self._store.nbytes(self._stream())

    def reserve(self, capacity: int) -> None:
        """Makes room for `capacity` keys in all."""
        self._store.reserve(self._stream(), checked_count("capacity", capacity))

    def shrink_to_fit(self) -> None:
        """Moves the keys to a table of their own size."""
        self._store.shrink_to_fit(self._stream())

    def erase(self, keys: ArrayLike) -> int:
        """Removes those of `keys` that are present, and returns their number."""
        call, columns = self._take(keys, "erase: keys")
        return self._store.erase(call.stream, columns)

    def _open(self, capacity: int, load_factor: float | None) -> None:
        capacity = checked_count("capacity", capacity)
        self._store = _core.Table(self._stream(), self._key, self._value, capacity, load_factor)

    def _load(
        self, stream: _core.Stream, keys: list[_core.Array], values: _core.Array | None
    ) -> None:
        self._open(0, None)
        self._store.insert(stream, keys, values, None, _KEEP, "any")

    def _insert(
        self,
        keys: ArrayLike,
        values: ArrayLike | None,
        mask: ArrayLike | None,
        kind: Insert,
        duplicates: Duplicates = "ordered",
    ) -> Array:
        call, columns = self._take(keys, "insert: keys", values)
        taken = take_values(call, values, "insert: values") if self._value else None
        flags = take_mask(call, mask)
        result = self._store.insert(call.stream, columns, taken, flags, kind, str(duplicates))
        return None if result is None else call.give(result)


class HashSet(_Table):
    """A growing hash set on the CPU or a GPU. `keys` lists it in no set order.

    `capacity`, `load_factor` and `mask` are as in a `HashMap`.

    >>> seen = HashSet("int64")
    >>> seen.add([3, 5, 3], return_new=True)
    array([ True,  True, False])
    >>> seen.contains([5, 6])
    array([ True, False])
    """

    _saved_as = "HashSet"

    def __init__(
        self,
        key_dtype: DTypeLike,
        *,
        capacity: int = 0,
        load_factor: float | None = None,
        device: object = "cpu",
    ) -> None:
        super().__init__(key_dtype, device)
        self._open(capacity, load_factor)

    def add(
        self, keys: ArrayLike, *, mask: ArrayLike | None = None, return_new: bool = False
    ) -> Array:
        """Adds the keys. With `return_new`, it flags the first copy of each that was absent."""
        return self._insert(keys, None, mask, _KEEP_AND_FLAG if return_new else _KEEP)


class HashMap(_Table, Mapping):
    """A growing hash map on the CPU or a GPU. `items` lists it in no set order.

    Values are broadcast against the keys. They are rounded to a floating-point `value_dtype`, and
    must fit any other exactly. A `mask` has a bool for each key, and only rows where it is true go
    in. The map takes `capacity` keys without growing, and then has `load_factor` of its slots in
    use: 0.05 to 0.95.

    >>> prices = HashMap("int64", "float32")
    >>> prices[[3, 5]] = [1.5, 2.0]
    >>> prices.get([5, 6], default=-1)
    array([ 2., -1.], dtype=float32)
    >>> HashMap(("int32", "float64"), "float32[16]")
    <HashMap(('int32', 'float64'), 'float32[16]', device='cpu') of size 0>
    """

    _saved_as = "HashMap"

    def __init__(
        self,
        key_dtype: DTypeLike,
        value_dtype: DTypeLike,
        *,
        capacity: int = 0,
        load_factor: float | None = None,
        device: object = "cpu",
    ) -> None:
        super().__init__(key_dtype, device)
        self._value = _dtypes.row_format(value_dtype)
        self._open(capacity, load_factor)

    def __setitem__(self, keys: ArrayLike, values: ArrayLike) -> None:
        """Inserts or replaces. Of equal keys in one batch the last wins."""
        self._insert(keys, values, None, _ASSIGN)

    def update(
        self,
        keys: ArrayLike,
        values: ArrayLike,
        *,
        mask: ArrayLike | None = None,
        duplicates: Duplicates = "ordered",
    ) -> None:
        """`self[keys] = values`, with options."""
        self._insert(keys, values, mask, _ASSIGN, duplicates)

    def insert(
        self,
        keys: ArrayLike,
        values: ArrayLike,
        *,
        mask: ArrayLike | None = None,
        duplicates: Duplicates = "ordered",
        return_new: bool = False,
    ) -> Array:
        """Adds the keys that are absent; of equal keys the first wins.

        With `return_new`, it flags the rows that went in.
        """
        return self._insert(keys, values, mask, _KEEP_AND_FLAG if return_new else _KEEP, duplicates)

    def setdefault(self, keys: ArrayLike, values: ArrayLike) -> Array:
        """As `insert`, and returns the value that the map then has for each key.

        >>> HashMap("int64", "int64").setdefault([7, 8, 7], [1, 2, 3])
        array([1, 2, 1])
        """
        return self._insert(keys, values, None, Insert.KEEP_AND_FIND)

    def insert_or_apply(
        self, keys: ArrayLike, values: ArrayLike, op: Op = "sum", *, mask: ArrayLike | None = None
    ) -> None:
        """Adds the keys that are absent, and folds each other value into the one that is there.

        >>> counts = HashMap("int64", "int32")
        >>> counts.insert_or_apply([7, 8, 7], 1)
        >>> counts[[7, 8]]
        array([2, 1], dtype=int32)
        """
        call, columns = self._take(keys, "insert_or_apply: keys", values)
        taken = take_values(call, values, "insert_or_apply: values")
        self._store.apply(call.stream, columns, taken, take_mask(call, mask), str(op))

    def __getitem__(self, keys: ArrayLike) -> Array:
        """The value of each key. Raises `KeyError` for the first that is absent, and so waits."""
        call, columns = self._take(keys, "HashMap[keys]: keys")
        return call.give(self._store.at(call.stream, columns))

    def get(self, keys: ArrayLike, default: ArrayLike | None = None) -> Array:
        """The value of each key, or `default` if it is absent: one value, by default zero."""
        call, columns = self._take(keys, "get: keys")
        fallback = take_setting(call, default, "get: default")
        return call.give(self._store.get(call.stream, columns, fallback))

    def find(self, keys: ArrayLike) -> tuple[Array, Array]:
        """The value of each key, or zero if it is absent, and whether it was found."""
        call, columns = self._take(keys, "find: keys")
        return call.give_all(self._store.find(call.stream, columns))

    def __delitem__(self, keys: ArrayLike) -> None:
        """As `erase`, but it first raises `KeyError` if a key is absent."""
        self[keys]
        self.erase(keys)
