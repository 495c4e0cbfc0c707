"""Unique and group-by, on keys in any order.

NaN equals NaN, and -0.0 equals 0.0.
"""

from collections.abc import Sequence
from math import prod
from typing import Literal, NoReturn, TypeAlias

from numpy.lib.array_utils import normalize_axis_index

from . import _core
from ._arguments import checked_count
from ._call import Array, ArrayLike, call_for
from ._core import Call, is_columns
from ._resident import Resident

Aggregate: TypeAlias = Literal[
    "sum", "count", "min", "max", "mean", "var", "first", "last", "argmin", "argmax"
]
Order: TypeAlias = Literal["first_seen", "sorted", "any"]
Values: TypeAlias = ArrayLike | Sequence[tuple[ArrayLike, Aggregate]]


def unique(
    ar: ArrayLike,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Array:
    """The distinct elements of `ar`, or its distinct slices along `axis`, as `numpy.unique` gives.

    With `sorted=False` they come in first-seen order, which is faster. A tuple of columns gives
    its distinct rows, as a tuple of columns.

    >>> unique([7, 3, 7], return_inverse=True, return_counts=True)
    (array([3, 7]), array([1, 0, 1]), array([1, 2]))
    >>> unique(([1, 1, 1], [2.5, 0.5, 2.5]), sorted=False)
    (array([1, 1]), array([2.5, 0.5]))
    """
    if not equal_nan:
        raise ValueError("unique: equal_nan is False, but all NaNs are one key")
    call = call_for(ar)
    as_tuple = is_columns(ar)
    if as_tuple:
        if axis not in (None, 0):
            raise ValueError(f"unique: axis is {axis}, but columns have only axis 0")
        columns = call.take_keys(ar, "unique: ar")
    else:
        array = call.take(ar, "unique: ar")
        if axis is not None:
            axis = normalize_axis_index(axis, array.ndim)
            columns = [_move_axis(call, array, axis, 0)]
        else:
            columns = [array if array.ndim == 1 else array.reshape((array.size,))]

    keys, parts = _core.unique(
        call.stream,
        columns,
        bool(sorted),
        bool(return_index),
        bool(return_inverse),
        bool(return_counts),
    )
    if axis:
        keys = [_move_axis(call, keys[0], 0, axis)]
    if return_inverse and axis is None and not as_tuple and array.ndim != 1:
        inverse = 1 if return_index else 0
        parts[inverse] = parts[inverse].reshape(array.shape)
    distinct = call.give_keys(keys, as_tuple)
    return (distinct, *call.give_all(parts)) if parts else distinct


def group_by(
    keys: ArrayLike,
    values: Values = None,
    op: Aggregate | None = None,
    *,
    order: Order = "first_seen",
    reproducible: bool = False,
    ddof: int = 1,
) -> tuple[Array, ...]:
    """The distinct keys, and then one array for each aggregate.

    Give `values` and `op`, or a list of such pairs. "count" needs no values. Keys are an
    array, whose rows count if it is 2-D, or a tuple of columns. Sums are 64 bits wide. With
    `reproducible`, those of floats have the same bits on every run and device. "var" divides by
    the group's size less `ddof`.

    >>> group_by([7, 3, 7], [1, 2, 4], "sum")
    (array([7, 3]), array([5, 2]))
    >>> group_by([7, 3, 7], [([1, 2, 4], "max"), (None, "count")], order="sorted")
    (array([3, 7]), array([2, 4]), array([1, 2]))
    """
    pairs = _pairs("group_by", values, op)
    call = call_for(keys, pairs)
    groups, results = _core.group_by(
        call.stream,
        call.take_keys(keys, "group_by: keys"),
        _take_pairs(call, pairs, "group_by: values"),
        str(order),
        bool(reproducible),
        1 if ddof == 1 else checked_count("group_by: ddof", ddof, bits=32),
    )
    return call.give_keys(groups, is_columns(keys)), *call.give_all(results)


class GroupAccumulator(Resident):
    """A group-by that takes its rows batch after batch, in memory bounded by its groups.

    The options are those of `group_by`. The first batch that has rows sets the aggregates and
    dtypes, and later ones are converted to those. "argmin" and "argmax" count rows from the start
    of the first batch. It cannot be copied or pickled.

    >>> totals = GroupAccumulator()
    >>> totals.add([7, 3], [1, 2], "sum")
    >>> totals.add([7, 9], [4, 8], "sum")
    >>> totals.result()
    (array([7, 3, 9]), array([5, 2, 8]))
    """

    def __init__(
        self,
        *,
        order: Order = "first_seen",
        reproducible: bool = False,
        ddof: int = 1,
        device: object = "cpu",
    ) -> None:
        super().__init__(device)
        ddof = checked_count("GroupAccumulator: ddof", ddof, bits=32)
        self._store = _core.GroupAccumulator(self._stream(), str(order), bool(reproducible), ddof)
        self._has_columns = False

    def add(self, keys: ArrayLike, values: Values = None, op: Aggregate | None = None) -> None:
        """Takes a batch, in the form that `group_by` takes."""
        pairs = _pairs("add", values, op)
        call = self._call_for(keys, pairs)
        columns = call.take_keys(keys, "add: keys")
        self._store.add(call.stream, columns, _take_pairs(call, pairs, "add: values"))
        self._has_columns = is_columns(keys)

    def result(self, *, like: ArrayLike | None = None) -> tuple[Array, ...]:
        """What `group_by` gives for all rows so far, but for the rounding of sums of floats.

        It is in the library of the array `like`, or else of the last array given.
        """
        call = self._call_like(like)
        groups, results = self._store.result(call.stream)
        return call.give_keys(groups, self._has_columns or len(groups) > 1), *call.give_all(results)

    def __len__(self) -> int:
        return self._store.size(self._stream())

    def __repr__(self) -> str:
        return f"<{type(self).__name__}(device={self._device!r}) of {len(self)} groups>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a GroupAccumulator cannot be copied or pickled; save its result()")


_Pairs: TypeAlias = tuple[tuple[ArrayLike, Aggregate], ...]


def _pairs(name: str, values: Values, op: Aggregate | None) -> _Pairs:
    if op is not None:
        if not isinstance(op, str):
            raise TypeError(f"{name}: op is {op!r}, not a name such as 'sum'")
        return ((values, op),)
    if isinstance(values, list | tuple) and all(map(_is_aggregate, values)):
        return tuple(values)
    raise TypeError(f"{name}: needs values and an op, or a list of (values, op) pairs")


def _take_pairs(call: Call, pairs: _Pairs, name: str) -> list[tuple[_core.Array | None, str]]:
    return [
        (None if column is None or op == "count" else call.take_rows(column, name), op)
        for column, op in pairs
    ]


def _is_aggregate(pair: object) -> bool:
    return isinstance(pair, tuple) and len(pair) == 2 and isinstance(pair[1], str)


def _move_axis(call: Call, array: _core.Array, source: int, target: int) -> _core.Array:
    """One of `source` and `target` is 0."""
    if source == target:
        return array
    shape = list(array.shape)
    split, end = source or 1, max(source, target) + 1
    blocks = array.reshape((prod(shape[:split]), prod(shape[split:end]), prod(shape[end:])))
    shape.insert(target, shape.pop(source))
    return _core.swap_first_axes(call.stream, blocks).reshape(shape)
