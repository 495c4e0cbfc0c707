"""Hash maps and hash sets."""

from . import _core, _dtypes
from ._call import Array, ArrayLike
from ._container import Container, Mapping
from ._dtypes import DTypeLike
from ._ordered import Op


class _Table(Container):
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
        self._store.reserve(self._stream(), _checked_capacity(capacity))

    def shrink_to_fit(self) -> None:
        """Moves the keys to a table of their own size."""
        self._store.shrink_to_fit(self._stream())

    def erase(self, keys: ArrayLike) -> int:
        """Removes those of `keys` that are present, and returns their number."""
        call, columns = self._take(keys, "erase: keys")
        return self._store.erase(call.stream, columns)

    def _open(self, stream: _core.Stream, capacity: int = 0) -> None:
        self._store = _core.Table(stream, self._key, self._value, _checked_capacity(capacity))

    def _load(
        self, stream: _core.Stream, keys: list[_core.Array], values: _core.Array | None
    ) -> None:
        self._store.insert(stream, keys, values, "keep", False)

    def _insert(
        self, keys: ArrayLike, values: ArrayLike | None, on_present: str, return_new: bool
    ) -> Array:
        call, columns = self._take(keys, "insert: keys", values)
        taken = call.take(values, "insert: values") if self._value else None
        is_new = self._store.insert(call.stream, columns, taken, on_present, return_new)
        return is_new and call.give(is_new)


def _checked_capacity(capacity: int) -> int:
    if not 0 <= capacity < 2**64:
        raise ValueError(f"capacity is {capacity}, not 0 to 2^64 - 1")
    return capacity


class HashSet(_Table):
    """A growing hash set on the CPU or a GPU. `keys` lists it in no set order.

    >>> seen = HashSet("int64")
    >>> seen.add([3, 5, 3], return_new=True)
    array([ True,  True, False])
    >>> seen.contains([5, 6])
    array([ True, False])
    """

    _saved_as = "HashSet"

    def __init__(self, key_dtype: DTypeLike, *, capacity: int = 0, device: object = "cpu") -> None:
        super().__init__(key_dtype, device)
        self._open(self._stream(), capacity)

    def add(self, keys: ArrayLike, *, return_new: bool = False) -> Array:
        """Adds the keys. With `return_new`, it flags the first copy of each that was absent."""
        return self._insert(keys, None, "keep", return_new)


class HashMap(_Table, Mapping):
    """A growing hash map on the CPU or a GPU. `items` lists it in no set order.

    Values are broadcast against the keys. They are rounded to a floating-point `value_dtype`, and
    must fit any other exactly.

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
        device: object = "cpu",
    ) -> None:
        super().__init__(key_dtype, device)
        self._value = _dtypes.row_format(value_dtype)
        self._open(self._stream(), capacity)

    def __setitem__(self, keys: ArrayLike, values: ArrayLike) -> None:
        """Inserts or replaces. Of equal keys in one batch the last wins."""
        self._insert(keys, values, "assign", False)

    def insert(self, keys: ArrayLike, values: ArrayLike, *, return_new: bool = False) -> Array:
        """Adds the keys that are absent; of equal keys the first wins.

        With `return_new`, it flags the rows that went in.
        """
        return self._insert(keys, values, "keep", return_new)

    def insert_or_apply(self, keys: ArrayLike, values: ArrayLike, op: Op = "sum") -> None:
        """Adds the keys that are absent, and folds each other value into the one that is there.

        >>> counts = HashMap("int64", "int32")
        >>> counts.insert_or_apply([7, 8, 7], 1)
        >>> counts[[7, 8]]
        array([2, 1], dtype=int32)
        """
        self._insert(keys, values, op, False)

    def __getitem__(self, keys: ArrayLike) -> Array:
        """The value of each key. Raises `KeyError` for the first that is absent, and so waits."""
        call, columns = self._take(keys, "HashMap[keys]: keys")
        return call.give(self._store.at(call.stream, columns))

    def get(self, keys: ArrayLike, default: ArrayLike | None = None) -> Array:
        """The value of each key, or `default` if it is absent: one value, by default zero."""
        call, columns = self._take(keys, "get: keys")
        fallback = call.take_host(default, "get: default")
        return call.give(self._store.get(call.stream, columns, fallback))

    def find(self, keys: ArrayLike) -> tuple[Array, Array]:
        """The value of each key, or zero if it is absent, and whether it was found."""
        call, columns = self._take(keys, "find: keys")
        values, found = self._store.find(call.stream, columns)
        return call.give(values), call.give(found)

    def __delitem__(self, keys: ArrayLike) -> None:
        """As `erase`, but it first raises `KeyError` if a key is absent."""
        self[keys]
        self.erase(keys)
