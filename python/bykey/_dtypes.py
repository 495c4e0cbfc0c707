"""The types of a container's keys and values."""

import re
from typing import Any, TypeAlias

import numpy as np

from . import _core

#: A name such as "int64" or "float32[16]", a dtype of any library, or a pair of one and a shape.
DTypeLike: TypeAlias = Any

_TRAILING_EXTENT = re.compile(r"(.*)\[(\d+)\]")


def row_format(spec: DTypeLike) -> _core.RowFormat:
    name, shape = _parse(spec)
    return _core.RowFormat(name, shape)


def is_columns(spec: DTypeLike) -> bool:
    """Whether `spec` lists the dtypes of several key columns."""
    return isinstance(spec, tuple) and not (len(spec) == 2 and _is_shape(spec[1]))


def _is_shape(value: Any) -> bool:
    return all(isinstance(each, int) for each in (value if isinstance(value, tuple) else [value]))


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
    dtype = np.dtype(spec)
    return dtype.base.name, dtype.shape
