"""Lists and dataframe columns, as NumPy arrays that hold exactly their values."""

from collections.abc import Set, ValuesView
from datetime import UTC, date, datetime, timedelta
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

#: Python integers that no NumPy dtype holds together, as two little-endian words each.
INT128 = np.dtype("V16")

_EXACT_IN_FLOAT64 = 2**53


def from_python(values: Any, name: str) -> NDArray[Any]:
    """Converts a scalar or a sequence. Unlike `np.asarray`, it never rounds an integer."""
    if type(values) is float:
        return np.asarray(values)
    if not isinstance(values, (list, int)) and isinstance(values, (Set, ValuesView)):
        values = list(values)
    array = np.asarray(values)
    may_have_rounded = array.dtype.char == "d" and (np.abs(array) >= _EXACT_IN_FLOAT64).any()
    if array.dtype.char != "O" and not may_have_rounded:
        return array

    items = np.asarray(values, dtype=object).ravel().tolist()
    if any(isinstance(item, date | timedelta) for item in items):
        return _from_times(items, name).reshape(array.shape)
    for item in items:
        if not isinstance(item, Real):
            raise TypeError(f"{name}: holds {item!r}, an object that is not a number")
    integers = [int(item) for item in items if isinstance(item, Integral)]
    if len(integers) == len(items):
        if all(0 <= item < 2**64 for item in integers):
            return np.array(integers, np.uint64).reshape(array.shape)
        if all(-(2**127) <= item < 2**127 for item in integers):
            words = b"".join(item.to_bytes(16, "little", signed=True) for item in integers)
            return np.frombuffer(words, INT128).reshape(array.shape)
    for item in integers:
        if float(item) != item:
            raise OverflowError(f"{name}: no one dtype holds {item} and the other values")
    return array.astype(np.float64)


def _from_times(items: list[Any], name: str) -> NDArray[Any]:
    times: list[Any] = []
    for item in items:
        if hasattr(item, "to_numpy"):  # pandas has nanoseconds.
            times.append(item.to_numpy())
        elif isinstance(item, datetime) and item.tzinfo is not None:
            times.append(np.datetime64(item.astimezone(UTC).replace(tzinfo=None)))
        elif isinstance(item, date):
            times.append(np.datetime64(item))
        else:
            times.append(np.timedelta64(item) if isinstance(item, timedelta) else item)
    if len({type(time) for time in times}) > 1:
        raise TypeError(f"{name}: mixes times with other values")
    return np.array(times)


def from_column(column: Any, name: str) -> NDArray[Any]:
    """Converts a pandas, Polars or Arrow column. Times with a zone come out in UTC."""
    if hasattr(type(column), "columns"):
        raise TypeError(f"{name}: is a whole table; pass a column, or a tuple of columns")
    if hasattr(column, "isna"):
        return _from_pandas(column, name)
    if callable(column.null_count):
        _refuse_nulls(column.null_count(), name)
        return np.asarray(column.to_numpy())
    _refuse_nulls(column.null_count, name)
    return np.asarray(column.to_numpy(zero_copy_only=False))


def _from_pandas(column: Any, name: str) -> NDArray[Any]:
    dtype = column.dtype
    # In these NaN and NaT are values, as they are in NumPy.
    if isinstance(dtype, np.dtype):
        return np.asarray(getattr(column, "values", column))
    if hasattr(dtype, "tz"):
        return np.asarray(column.to_numpy(dtype.base))
    if hasattr(dtype, "pyarrow_dtype"):
        return from_column(getattr(column, "array", column).__arrow_array__(), name)
    _refuse_nulls(column.isna().sum(), name)
    return np.asarray(column.to_numpy())


def _refuse_nulls(count: int, name: str) -> None:
    if count > 0:
        raise ValueError(f"{name}: has {count} nulls; drop or fill them first")
