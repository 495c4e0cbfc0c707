"""Runs, scans and sorts.

Keys and values run along their first axis, so those of a 2-D array are its rows. Keys may also be
a tuple of columns. Sums have the dtype of their values and wrap around, but bools are counted.
"""

from typing import Literal, TypeAlias

from . import _core
from ._call import Array, ArrayLike, call_for, take_setting

Op: TypeAlias = Literal["sum", "min", "max"]


def reduce_by_key(
    keys: ArrayLike, values: ArrayLike, op: Op | Literal["first"] = "sum"
) -> tuple[Array, Array]:
    """The key of each run of adjacent equal keys, and the fold of its values.

    For keys in any order, use `group_by`.

    >>> reduce_by_key([5, 5, 1, 5], [1, 2, 3, 4])
    (array([5, 1, 5]), array([3, 3, 4]))
    """
    return _core.reduce_by_key(call_for(keys, values), keys, values, str(op))


def run_length_encode(keys: ArrayLike) -> tuple[Array, Array]:
    """The key of each run of adjacent equal keys, and its length.

    >>> run_length_encode([5, 5, 1, 5])
    (array([5, 1, 5]), array([2, 1, 1]))
    """
    return _core.run_length_encode(call_for(keys), keys)


def reduce(values: ArrayLike, op: Op = "sum", *, initial: ArrayLike | None = None) -> Array:
    """The fold of `initial` and all values. That of floats has the same bits on every run.

    `initial` defaults to 0 for a sum; "min" and "max" need one if there are no values.

    >>> reduce([[1, 20], [3, 10]], "max")
    array([ 3, 20])
    """
    call = call_for(values)
    start = None if initial is None else take_setting(call, initial, "reduce: initial")
    return _core.reduce(call, values, str(op), start)


def segmented_reduce(
    values: ArrayLike, offsets: ArrayLike, op: Op = "sum", *, initial: ArrayLike | None = None
) -> Array:
    """For each `i`, the fold of `initial` and `values[offsets[i]:offsets[i + 1]]`.

    `initial` defaults to 0 for a sum; "min" and "max" need one.

    >>> segmented_reduce([1, 2, 3], [0, 2, 2, 3])
    array([3, 0, 3])
    """
    call = call_for(values, offsets)
    start = None if initial is None else take_setting(call, initial, "segmented_reduce: initial")
    return _core.segmented_reduce(call, values, offsets, str(op), start)


def inclusive_scan(values: ArrayLike, op: Op = "sum", *, by: ArrayLike | None = None) -> Array:
    """For each `i`, the fold of `values[:i + 1]`. It starts again with each run of the keys `by`.

    >>> inclusive_scan([1, 2, 3, 4], by=[7, 7, 8, 8])
    array([1, 3, 3, 7])
    """
    return _core.scan(call_for(values, by), values, str(op), by, False, None)


def exclusive_scan(
    values: ArrayLike,
    op: Op = "sum",
    *,
    by: ArrayLike | None = None,
    initial: ArrayLike | None = None,
) -> Array:
    """For each `i`, the fold of `initial` and `values[:i]`. It starts again with each run of `by`.

    `initial` defaults to 0 for a sum; "min" and "max" need one.

    >>> exclusive_scan([1, 2, 3])
    array([0, 1, 3])
    """
    call = call_for(values, by)
    start = take_setting(call, initial, "exclusive_scan: initial")
    return _core.scan(call, values, str(op), by, True, start)


def sort(keys: ArrayLike, *, descending: bool = False) -> Array:
    """A sorted copy. Rows compare from their first element on, and NaN is the highest key.

    >>> sort([[2, 1], [1, 9], [2, 0]]).tolist()
    [[1, 9], [2, 0], [2, 1]]
    """
    return _core.sort(call_for(keys), keys, bool(descending))


def sort_by_key(
    keys: ArrayLike, values: ArrayLike, *, descending: bool = False
) -> tuple[Array, Array]:
    """Copies of both in the order of the keys. Equal keys keep their order.

    >>> sort_by_key([2, 1, 2], [7, 8, 9])
    (array([1, 2, 2]), array([8, 7, 9]))
    """
    return _core.sort_by_key(call_for(keys, values), keys, values, bool(descending))


def argsort(keys: ArrayLike, *, descending: bool = False) -> Array:
    """The row numbers in the order of the keys. Equal keys keep their order, either way.

    >>> argsort([1, 2, 1, 2], descending=True)
    array([1, 3, 0, 2])
    """
    return _core.argsort(call_for(keys), keys, bool(descending))


def searchsorted(
    keys: ArrayLike,
    queries: ArrayLike,
    side: Literal["left", "right"] = "left",
    *,
    descending: bool = False,
) -> Array:
    """For each query, its first or last place among sorted `keys`.

    >>> searchsorted([1, 3, 3, 7], [3, 4], side="right")
    array([3, 3])
    """
    if side not in ("left", "right"):
        raise ValueError(f"searchsorted: side is {side!r}, not 'left' or 'right'")
    call = call_for(keys, queries)
    return _core.searchsorted(call, keys, queries, side == "right", bool(descending))
