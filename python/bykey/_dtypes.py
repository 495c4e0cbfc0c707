"""The types of a container's keys and values."""

import re
from collections.abc import Sequence
from functools import lru_cache
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np

from . import _core
from ._arguments import checked_count

#: A name such as "int64" or "float32[16]", a dtype of any library, or a pair of one and a shape.
DTypeLike: TypeAlias = Any

_TRAILING_EXTENT = re.compile(r"(.*)\[(\d+)\]")


@lru_cache(typed=True)
def row_format(spec: DTypeLike) -> _core.RowFormat:
    name, shape = _parse(spec)
    return _core.RowFormat(name, [checked_count("dtype: an extent", each) for each in shape])


@lru_cache(typed=True)
def key_formats(spec: DTypeLike) -> Sequence[_core.RowFormat]:
    """One for each key column."""
    return tuple(map(row_format, spec if is_columns(spec) else (spec,)))


@lru_cache(typed=True)
def key_names(spec: DTypeLike) -> str | tuple[str, ...]:
    """A name such as "int64" or "int32[3]", or a tuple with one for each key column."""
    names = tuple(column.name for column in key_formats(spec))
    return names if is_columns(spec) else names[0]


@lru_cache(typed=True)
def is_columns(spec: DTypeLike) -> bool:
    """Whether `spec` lists the dtypes of several key columns."""
    return isinstance(spec, tuple) and not (len(spec) == 2 and _is_shape(spec[1]))


def _is_shape(value: Any) -> bool:
    if not isinstance(value, tuple):
        return isinstance(value, Integral)
    return all(isinstance(each, Integral) for each in value)


def _parse(spec: DTypeLike) -> tuple[str, tuple[int, ...]]:
    if spec is None or is_columns(spec):
        raise TypeError(f"dtype: {spec!r} is not one dtype")
    if isinstance(spec, tuple):
        name, shape = _parse(spec[0])
        return name, (*(spec[1] if isinstance(spec[1], tuple) else [spec[1]]), *shape)
    if type(spec).__module__ == "torch":
        spec = str(spec).removeprefix("torch.")
    if isinstance(spec, str):
        if match := _TRAILING_EXTENT.fullmatch(spec):
            name, shape = _parse(match[1])
            return name, (*shape, int(match[2]))
        if spec == "bfloat16":
            return spec, ()
    dtype = np.dtype(getattr(spec, "numpy_dtype", spec))
    return dtype.base.name, dtype.shape
