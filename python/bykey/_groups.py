"""Unique, membership, group-by and joins, on keys in any order.

Keys compare by value, whatever their dtypes. NaN equals NaN, and -0.0 equals 0.0.
"""

from collections.abc import Sequence
from math import prod
from typing import Literal, TypeAlias

from numpy.lib.array_utils import normalize_axis_index

from . import _core
from ._call import Array, ArrayLike, Call, call_for, is_columns

Aggregate: TypeAlias = Literal[
    "sum", "count", "min", "max", "mean", "var", "first", "last", "argmin", "argmax"
]
How: TypeAlias = Literal["inner", "left", "right", "outer", "semi", "anti"]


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
        columns = [_flat(array) if axis is None else _move_axis(call, array, axis, 0)]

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
    return (distinct, *map(call.give, parts)) if parts else distinct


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
    members = [_flat(call.take(test_elements, "isin: test_elements"))]
    flags = _core.isin(call.stream, [_flat(array)], members, bool(invert))
    return call.give(flags if array.ndim == 1 else flags.reshape(array.shape))


def group_by(
    keys: ArrayLike,
    values: ArrayLike | Sequence[tuple[ArrayLike, Aggregate]],
    op: Aggregate | None = None,
    *,
    order: Literal["first_seen", "sorted", "any"] = "first_seen",
    reproducible: bool = False,
    ddof: int = 1,
) -> tuple[Array, ...]:
    """The distinct keys, and then one array for each aggregate.

    Give `values` and `op`, or a list of such pairs. The values of "count" may be None. Keys are an
    array, whose rows count if it is 2-D, or a tuple of columns. Sums are 64 bits wide. With
    `reproducible`, those of floats have the same bits on every run and device. "var" divides by
    the group's size less `ddof`.

    >>> group_by([7, 3, 7], [1, 2, 4], "sum")
    (array([7, 3]), array([5, 2]))
    >>> group_by([7, 3, 7], [([1, 2, 4], "max"), (None, "count")], order="sorted")
    (array([3, 7]), array([2, 4]), array([1, 2]))
    """
    if op is not None:
        pairs = [(values, op)]
    elif isinstance(values, list | tuple) and all(map(_is_aggregate, values)):
        pairs = list(values)
    else:
        raise TypeError("group_by: needs values and an op, or a list of (values, op) pairs")
    if not 0 <= ddof < 2**32:
        raise ValueError(f"group_by: ddof is {ddof}, not 0 to 2^32 - 1")
    call = call_for(keys, *pairs)
    columns = call.take_keys(keys, "group_by: keys")
    aggregates = []
    for column, name in pairs:
        is_read = column is not None and name != "count"
        aggregates.append((call.take_rows(column, "group_by: values") if is_read else None, name))
    groups, results = _core.group_by(
        call.stream, columns, aggregates, order, bool(reproducible), ddof
    )
    return call.give_keys(groups, is_columns(keys)), *map(call.give, results)


def join(left: ArrayLike, right: ArrayLike, how: How = "inner") -> Array:
    """The row numbers of each pair of equal keys, by left row and then right row.

    "left" also pairs each unmatched left row with -1, and "outer" each unmatched row of either
    side. "right" mirrors "left", in its order too. "semi" and "anti" give one array: the left rows
    that have a match, or have none. Keys are an array, whose rows count if it is 2-D, or a tuple
    of columns.

    >>> join([5, 6, 7], [7, 5, 7], how="left")
    (array([0, 1, 2, 2]), array([ 1, -1,  0,  2]))
    """
    call = call_for(left, right)
    left_rows, right_rows = _core.join(
        call.stream, call.take_keys(left, "join: left"), call.take_keys(right, "join: right"), how
    )
    if how in ("semi", "anti"):
        return call.give(left_rows)
    return call.give(left_rows), call.give(right_rows)


def join_size(left: ArrayLike, right: ArrayLike, how: How = "inner") -> int:
    """The number of rows that `join` would give. It takes no memory for them.

    >>> join_size([0] * 65536, [0] * 65536)
    4294967296
    """
    call = call_for(left, right)
    return _core.join_size(
        call.stream, call.take_keys(left, "join: left"), call.take_keys(right, "join: right"), how
    )


def _is_aggregate(pair: object) -> bool:
    return isinstance(pair, tuple) and len(pair) == 2 and isinstance(pair[1], str)


def _flat(array: _core.Array) -> _core.Array:
    return array if array.ndim == 1 else array.reshape((array.size,))


def _move_axis(call: Call, array: _core.Array, source: int, target: int) -> _core.Array:
    """One of `source` and `target` is 0."""
    if source == target:
        return array
    shape = list(array.shape)
    split, end = source or 1, max(source, target) + 1
    blocks = array.reshape((prod(shape[:split]), prod(shape[split:end]), prod(shape[end:])))
    shape.insert(target, shape.pop(source))
    return _core.swap_first_axes(call.stream, blocks).reshape(shape)
