"""Containers that keep their keys in order: key indexes, multimaps and multisets."""

from . import _core, _dtypes
from ._call import Array, ArrayLike, take_values
from ._container import Mapping, MutableContainer
from ._dtypes import DTypeLike


class KeyIndex(MutableContainer):
    """Numbers keys 0, 1, 2... in the order in which it first sees them, over any number of batches.

    `keys` lists them by id.

    >>> ids = KeyIndex("int64")
    >>> ids.encode([90, 70, 90]), ids.encode([80, 70])
    (array([0, 1, 0]), array([2, 1]))
    >>> ids.decode([2, 0])
    array([80, 90])
    """

    _saved_as = "KeyIndex"
    _store: _core.KeyIndex

    def __init__(self, key_dtype: DTypeLike, *, device: object = "cpu") -> None:
        super().__init__(key_dtype, device)
        self._store = _core.KeyIndex(self._stream(), self._key)

    def encode(self, keys: ArrayLike) -> Array:
        """The id of each key. New keys get the next ids."""
        call, columns = self._take(keys, "encode: keys")
        return call.give(self._store.encode(call.stream, columns))

    def lookup(self, keys: ArrayLike) -> Array:
        """The id of each key, or -1 if it has none."""
        call, columns = self._take(keys, "lookup: keys")
        return call.give(self._store.lookup(call.stream, columns))

    def decode(self, ids: ArrayLike) -> Array:
        """The key of each id. Raises `ValueError` for an id that no key has, and so waits."""
        return self._store.decode(self._call_for(ids), ids, self._has_columns)

    def _load(
        self, stream: _core.Stream, keys: list[_core.Array], values: _core.Array | None
    ) -> None:
        self._store = _core.KeyIndex(stream, self._key)
        self._store.encode(stream, keys)


class _Repeating(MutableContainer):
    _store: _core.MultiMap

    def count(self, keys: ArrayLike) -> Array:
        """How many rows have each key."""
        call, columns = self._take(keys, "count: keys")
        return call.give(self._store.count(call.stream, columns))

    def retrieve(self, keys: ArrayLike) -> tuple[Array, Array]:
        """Offsets and values: key `i` has `values[offsets[i]:offsets[i + 1]]`, oldest first.

        The values of a `MultiSet` are positions in its `keys()`.
        """
        call, columns = self._take(keys, "retrieve: keys")
        return call.give_all(self._store.retrieve(call.stream, columns))

    def _load(
        self, stream: _core.Stream, keys: list[_core.Array], values: _core.Array | None
    ) -> None:
        self._store = _core.MultiMap(stream, self._key, self._value)
        self._store.insert(stream, keys, values)


class MultiSet(_Repeating):
    """A set in which a key may repeat. `keys` lists them in the order of their insertion.

    An `add` only appends, and the next query indexes the new rows.

    >>> bag = MultiSet("int64")
    >>> bag.add([2, 2, 3])
    >>> bag.count([2, 4])
    array([2, 0])
    """

    _saved_as = "MultiSet"

    def __init__(self, key_dtype: DTypeLike, *, device: object = "cpu") -> None:
        super().__init__(key_dtype, device)
        self._store = _core.MultiMap(self._stream(), self._key, None)

    def add(self, keys: ArrayLike) -> None:
        """Adds every key."""
        call, columns = self._take(keys, "add: keys")
        self._store.insert(call.stream, columns, None)


class MultiMap(_Repeating, Mapping):
    """A map in which a key may repeat. `items` lists its rows in the order of their insertion.

    An insert only appends, and the next query indexes the new rows.

    >>> edges = MultiMap("int64", "int64")
    >>> edges.insert([1, 2, 1], [10, 20, 30])
    >>> edges.retrieve([1, 3, 2])
    (array([0, 2, 2, 3]), array([10, 30, 20]))
    """

    _saved_as = "MultiMap"

    def __init__(
        self, key_dtype: DTypeLike, value_dtype: DTypeLike, *, device: object = "cpu"
    ) -> None:
        super().__init__(key_dtype, device)
        self._value = _dtypes.row_format(value_dtype)
        self._store = _core.MultiMap(self._stream(), self._key, self._value)

    def insert(self, keys: ArrayLike, values: ArrayLike) -> None:
        """Adds every row. Values are broadcast and converted as in a `HashMap`."""
        call, columns = self._take(keys, "insert: keys", values)
        self._store.insert(call.stream, columns, take_values(call, values, "insert: values"))
