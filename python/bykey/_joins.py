"""Membership and joins.

Keys compare by value, whatever their dtypes. NaN equals NaN, and -0.0 equals 0.0.
"""

from collections.abc import Iterator
from typing import Literal, TypeAlias

from . import _core
from ._arguments import checked_count
from ._call import Array, ArrayLike, call_for, call_on
from ._container import Container
from ._core import Call, is_columns

How: TypeAlias = Literal["inner", "left", "right", "outer", "semi", "anti"]


def isin(
    element: ArrayLike,
    test_elements: ArrayLike,
    assume_unique: bool = False,
    invert: bool = False,
    *,
    kind: str | None = None,
    axis: Literal[0] | None = None,
) -> Array:
    """For each of `element`, whether it is among `test_elements`, as `numpy.isin` gives.

    With `axis=0`, or for two tuples of columns, it compares rows. `assume_unique` and `kind` only
    choose NumPy's method, and have no effect.

    >>> isin([[1, 2], [3, 4]], [4, 1]).tolist()
    [[True, False], [False, True]]
    >>> isin([[1, 2], [3, 4]], [[3, 4]], axis=0)
    array([False,  True])
    """
    if axis not in (None, 0):
        raise ValueError(f"isin: axis is {axis}, not None or 0")
    call = call_for(element, test_elements)
    if axis == 0 or is_columns(element):
        keys = call.take_keys(element, "isin: element")
        members = call.take_keys(test_elements, "isin: test_elements")
        return call.give(_core.isin(call.stream, keys, members, bool(invert)))
    array = call.take(element, "isin: element")
    members = [call.take_flat(test_elements, "isin: test_elements")]
    if array.ndim == 1:
        return call.give(_core.isin(call.stream, [array], members, bool(invert)))
    flags = _core.isin(call.stream, [array.reshape((array.size,))], members, bool(invert))
    return call.give(flags.reshape(array.shape))


def join(
    left: ArrayLike, right: ArrayLike, how: How = "inner", *, order: Literal["rows", "any"] = "rows"
) -> Array:
    """The row numbers of each pair of equal keys, by left row and then right row.

    "left" also pairs each unmatched left row with -1, and "outer" each unmatched row of either
    side. "right" mirrors "left", in its order too. "semi" and "anti" give one array: the left rows
    that have a match, or have none. Keys are an array, whose rows count if it is 2-D, or a tuple
    of columns. With `order="any"` the rows come in no set order, which is faster for a long right
    side.

    >>> join([5, 6, 7], [7, 5, 7], how="left")
    (array([0, 1, 2, 2]), array([ 1, -1,  0,  2]))
    """
    call = call_for(left, right)
    rows = _core.join(
        call.stream,
        call.take_keys(left, "join: left"),
        call.take_keys(right, "join: right"),
        str(how),
        str(order),
    )
    return call.give_keys(rows, len(rows) == 2)


def join_size(left: ArrayLike, right: ArrayLike, how: How = "inner") -> int:
    """The number of rows that `join` would give. It takes no memory for them.

    >>> join_size([0] * 65536, [0] * 65536)
    4294967296
    """
    call = call_for(left, right)
    return _core.join_size(
        call.stream,
        call.take_keys(left, "join: left"),
        call.take_keys(right, "join: right"),
        str(how),
    )


class JoinIndex(Container):
    """The right side of a join, built once and probed any number of times.

    It lives on the device of `keys`, and keeps a copy of them.

    >>> index = JoinIndex([7, 5, 7])
    >>> index.join([5, 6, 7], how="left")
    (array([0, 1, 2, 2]), array([ 1, -1,  0,  2]))
    >>> [right.tolist() for _, right in index.pieces([7, 7], rows=3)]
    [[0, 2, 0], [2]]
    """

    _saved_as = "JoinIndex"
    _store: _core.JoinIndex

    def __init__(self, keys: ArrayLike, *, device: object = None) -> None:
        call = call_for(keys)
        columns = call.take_keys(keys, "JoinIndex: keys")
        formats = tuple((column.dtype, column.shape[1:]) for column in columns)
        home = call.stream.device
        super().__init__(formats if is_columns(keys) else formats[0], device or home)
        if self._device != home:
            call = self._call_for(keys)
            columns = call.take_keys(keys, "JoinIndex: keys")
        self._library = call.library
        self._load(call.stream, columns, None)

    def count(self, keys: ArrayLike) -> Array:
        """How many rows have each key."""
        call, columns = self._take(keys, "count: keys")
        return call.give(self._store.count(call.stream, columns))

    def join(self, left: ArrayLike, how: How = "inner") -> Array:
        """What `bykey.join(left, keys, how)` gives."""
        return self._store.join(self._call_for(left), left, str(how))

    def join_size(self, left: ArrayLike, how: How = "inner") -> int:
        """The number of rows that `join` would give. It takes no memory for them."""
        return self._probe(left, how)[1].size

    def pieces(self, left: ArrayLike, how: How = "inner", *, rows: int = 2**24) -> Iterator[Array]:
        """The result of `join`, at most `rows` rows at a time, however large it is."""
        if checked_count("pieces: rows", rows) == 0:
            raise ValueError("pieces: rows is 0")
        call, matches = self._probe(left, how)
        return (
            _rows(call_on(self._device, call.library), matches, first, rows)
            for first in range(0, matches.size, rows)
        )

    def _probe(self, left: ArrayLike, how: How) -> tuple[Call, _core.Matches]:
        call = self._call_for(left)
        return call, self._store.probe(call.stream, call.take_keys(left, "join: left"), str(how))

    def _load(
        self, stream: _core.Stream, keys: list[_core.Array], values: _core.Array | None
    ) -> None:
        self._store = _core.JoinIndex(stream, self._key, keys)


def _rows(call: Call, matches: _core.Matches, first: int, most: int) -> Array:
    rows = matches.rows(call.stream, first, most)
    return call.give_keys(rows, len(rows) == 2)
