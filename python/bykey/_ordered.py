"""Runs, scans and sorts.

Keys and values run along their first axis, so those of a 2-D array are its rows. Keys may also be
a tuple of columns. Sums have the dtype of their values and wrap around, but bools are counted.
"""

from typing import Literal, TypeAlias

from . import _core
from ._call import Array, ArrayLike, call_for, take_setting
from ._core import is_columns

Op: TypeAlias = Literal["sum", "min", "max"]


def reduce_by_key(
    keys: ArrayLike, values: ArrayLike, op: Op | Literal["first"] = "sum"
) -> tuple[Array, Array]:
    """The key of each run of adjacent equal keys, and the fold of its values.

    For keys in any order, use `group_by`.

    >>> reduce_by_key([5, 5, 1, 5], [1, 2, 3, 4])
    (array([5, 1, 5]), array([3, 3, 4]))
    """
    call = call_for(keys, values)
    run_keys, folds = _core.reduce_by_key(
        call.stream,
        call.take_keys(keys, "reduce_by_key: keys"),
        call.take_rows(values, "reduce_by_key: values"),
        str(op),
    )
    return call.give_keys(run_keys, is_columns(keys)), call.give(folds)


def run_length_encode(keys: ArrayLike) -> tuple[Array, Array]:
    """The key of each run of adjacent equal keys, and its length.

    >>> run_length_encode([5, 5, 1, 5])
    (array([5, 1, 5]), array([2, 1, 1]))
    """
    call = call_for(keys)
    run_keys, lengths = _core.run_length_encode(
        call.stream, call.take_keys(keys, "run_length_encode: keys")
    )
    return call.give_keys(run_keys, is_columns(keys)), call.give(lengths)


def reduce(values: ArrayLike, op: Op = "sum", *, initial: ArrayLike | None = None) -> Array:
    """The fold of `initial` and all values. That of floats has the same bits on every run.

    `initial` defaults to 0 for a sum; "min" and "max" need one if there are no values.

    >>> reduce([[1, 20], [3, 10]], "max")
    array([ 3, 20])
    """
    call = call_for(values)
    rows = call.take_rows(values, "reduce: values")
    start = take_setting(call, initial, "reduce: initial")
    return call.give(_core.reduce(call.stream, rows, str(op), start))


def segmented_reduce(
    values: ArrayLike, offsets: ArrayLike, op: Op = "sum", *, initial: ArrayLike | None = None
) -> Array:
    """For each `i`, the fold of `initial` and `values[offsets[i]:offsets[i + 1]]`.

    `initial` defaults to 0 for a sum; "min" and "max" need one.

    >>> segmented_reduce([1, 2, 3], [0, 2, 2, 3])
    array([3, 0, 3])
    """
    call = call_for(values, offsets)
    return call.give(
        _core.segmented_reduce(
            call.stream,
            call.take_rows(values, "segmented_reduce: values"),
            call.take_rows(offsets, "segmented_reduce: offsets"),
            str(op),
            take_setting(call, initial, "segmented_reduce: initial"),
        )
    )


def inclusive_scan(values: ArrayLike, op: Op = "sum", *, by: ArrayLike | None = None) -> Array:
    """For each `i`, the fold of `values[:i + 1]`. It starts again with each run of the keys `by`.

    >>> inclusive_scan([1, 2, 3, 4], by=[7, 7, 8, 8])
    array([1, 3, 3, 7])
    """
    call = call_for(values, by)
    rows = call.take_rows(values, "inclusive_scan: values")
    keys = None if by is None else call.take_keys(by, "inclusive_scan: by")
    return call.give(_core.scan(call.stream, rows, str(op), keys, False, None))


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
    rows = call.take_rows(values, "exclusive_scan: values")
    keys = None if by is None else call.take_keys(by, "exclusive_scan: by")
    start = take_setting(call, initial, "exclusive_scan: initial")
    return call.give(_core.scan(call.stream, rows, str(op), keys, True, start))


def sort(keys: ArrayLike, *, descending: bool = False) -> Array:
    """A sorted copy. Rows compare from their first element on, and NaN is the highest key.

    >>> sort([[2, 1], [1, 9], [2, 0]]).tolist()
    [[1, 9], [2, 0], [2, 1]]
    """
    call = call_for(keys)
    columns, _ = _core.sort(call.stream, call.take_keys(keys, "sort: keys"), None, bool(descending))
    return call.give_keys(columns, is_columns(keys))


def sort_by_key(
    keys: ArrayLike, values: ArrayLike, *, descending: bool = False
) -> tuple[Array, Array]:
    """Copies of both in the order of the keys. Equal keys keep their order.

    >>> sort_by_key([2, 1, 2], [7, 8, 9])
    (array([1, 2, 2]), array([8, 7, 9]))
    """
    call = call_for(keys, values)
    columns, moved = _core.sort(
        call.stream,
        call.take_keys(keys, "sort_by_key: keys"),
        call.take_rows(values, "sort_by_key: values"),
        bool(descending),
    )
    assert moved is not None
    return call.give_keys(columns, is_columns(keys)), call.give(moved)


def argsort(keys: ArrayLike, *, descending: bool = False) -> Array:
    """The row numbers in the order of the keys. Equal keys keep their order, either way.

    >>> argsort([1, 2, 1, 2], descending=True)
    array([1, 3, 0, 2])
    """
    call = call_for(keys)
    return call.give(
        _core.argsort(call.stream, call.take_keys(keys, "argsort: keys"), bool(descending))
    )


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
    return call.give(
        _core.searchsorted(
            call.stream,
            call.take_keys(keys, "searchsorted: keys"),
            call.take_batch(queries, "searchsorted: queries", is_columns(keys)),
            side == "right",
            bool(descending),
        )
    )
