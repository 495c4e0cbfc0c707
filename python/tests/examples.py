"""Hypothesis strategies, and keys as plain Python values for the references."""

import math

import numpy as np
import pytest
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
NUMBERS = ["bool", *INTEGERS, "float16", "float32", "float64"]
DTYPES = [*NUMBERS, "datetime64[ns]", "timedelta64[s]"]

lengths = st.integers(0, 40)
shapes = hnp.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=6)


def for_pandas(array):
    """pandas has no index of float16."""
    return array.astype("float32") if array.dtype == "float16" else array


def elements(dtype):
    """Any value, and often one at an edge of the type."""
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        edges = [0.0, -0.0, 1.0, -1.0, math.nan, -math.nan, math.inf, -math.inf]
    elif dtype.kind in "iu":
        edges = [0, 1, np.iinfo(dtype).min, np.iinfo(dtype).max]
    elif dtype.kind in "Mm":
        edges = list(np.array([0, -(2**63), 1 - 2**63, 2**63 - 1]).view(dtype))
    else:
        edges = [False]
    return st.sampled_from(edges) | hnp.from_dtype(dtype)


@st.composite
def arrays(draw, dtype, shape=lengths):
    """Arrays in which values repeat."""
    pool = np.array(draw(st.lists(elements(dtype), min_size=1, max_size=8)), dtype)
    shape = draw(shape) if isinstance(shape, st.SearchStrategy) else shape
    picks = np.random.default_rng(draw(st.integers(0, 2**32))).integers(0, len(pool), shape)
    return pool[picks.ravel()].reshape(picks.shape)


@st.composite
def columns(draw, dtypes, length=lengths):
    count = draw(length)
    return tuple(draw(arrays(dtype, count)) for dtype in dtypes)


def python_keys(keys):
    """A value for each row that is equal, and sorts, as keys do. Python compares exactly."""
    if isinstance(keys, tuple):
        return list(zip(*map(python_keys, keys), strict=True))
    if keys.ndim > 1:
        return python_keys(tuple(keys.T))
    values = keys.view("int64") if keys.dtype.kind in "Mm" else keys
    pairs = zip(np.isnan(keys).tolist(), values.tolist(), strict=True)
    return [(True, 0) if is_nan else (False, value) for is_nan, value in pairs]


def skip_unless_held(place, dtype):
    if not place.holds(np.empty(0, dtype)):
        pytest.skip(f"{place.library} has no {dtype}")
