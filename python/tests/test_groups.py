"""Unique, membership, group-by and joins, against NumPy and pandas."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import bykey as bk
from examples import (
    DTYPES,
    INTEGERS,
    NUMBERS,
    arrays,
    columns,
    lengths,
    python_keys,
    skip_unless_held,
)
from places import assert_same

shapes = hnp.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=6)


def for_pandas(array):
    """pandas has no index of float16."""
    return array.astype("float32") if array.dtype == "float16" else array


@pytest.mark.parametrize("dtype", DTYPES)
@given(parts=st.tuples(*[st.booleans()] * 3), data=st.data())
def test_unique_agrees_with_numpy(place, dtype, parts, data):
    skip_unless_held(place, dtype)
    keys = data.draw(arrays(dtype, shapes))
    assert_same(place.get(bk.unique(place.put(keys), *parts)), np.unique(keys, *parts))


@pytest.mark.parametrize("dtype", DTYPES)
@given(data=st.data())
def test_unsorted_unique_agrees_with_pandas(place, dtype, data):
    skip_unless_held(place, dtype)
    keys = data.draw(arrays(dtype))
    codes, distinct = pd.factorize(for_pandas(keys), use_na_sentinel=False)
    result = bk.unique(place.put(keys), return_inverse=True, sorted=False)
    assert_same(place.get(result), (distinct.astype(dtype), codes))


@given(dtype=st.sampled_from(INTEGERS), axis=st.integers(-3, 2), data=st.data())
def test_unique_along_an_axis_agrees_with_numpy(place, dtype, axis, data):
    shape = [2, 2, 2]
    shape[axis] = data.draw(st.integers(1, 40))
    keys = data.draw(arrays(dtype, shape)) % 2
    result = bk.unique(place.put(keys), True, True, True, axis)
    assert_same(place.get(result), np.unique(keys, True, True, True, axis))


@given(dtypes=st.lists(st.sampled_from(DTYPES), min_size=1, max_size=3), data=st.data())
def test_unique_rows_of_columns(place, dtypes, data):
    keys = data.draw(columns(dtypes).filter(lambda drawn: place.holds(*drawn)))
    distinct, first = place.get(bk.unique(place.put(keys), return_index=True))
    assert python_keys(distinct) == sorted(set(python_keys(keys)))
    assert_same(distinct, tuple(column[first] for column in keys))


@pytest.mark.parametrize("dtype", DTYPES)
@given(invert=st.booleans(), data=st.data())
def test_isin_agrees_with_numpy_but_for_nan(place, dtype, invert, data):
    skip_unless_held(place, dtype)
    keys, members = data.draw(arrays(dtype, shapes)), data.draw(arrays(dtype, shapes))
    expected = np.isin(keys, members) | (np.isnan(keys) & np.isnan(members).any())
    result = bk.isin(place.put(keys), place.put(members), invert=invert)
    assert_same(place.get(result), expected ^ invert)


@pytest.mark.parametrize("dtype", NUMBERS)
@given(other=st.sampled_from(NUMBERS), data=st.data())
def test_dtypes_that_differ_compare_by_value(place, dtype, other, data):
    members = data.draw(arrays(other))
    with np.errstate(all="ignore"):
        keys = np.concatenate([members.astype(dtype), data.draw(arrays(dtype))])
    for left, right in [(keys, members), (members, keys)]:
        present = set(python_keys(right))
        expected = np.array([key in present for key in python_keys(left)], bool)
        assert_same(place.get(bk.isin(place.put(left), place.put(right))), expected)


@pytest.mark.parametrize(
    ("key", "members", "expected"),
    [
        (np.int8(0), np.array([-128, 0]), True),
        (np.uint64(2**53 + 1), np.array([2**53]), False),
        (np.int64(-1), np.array([2**64 - 1], "uint64"), False),
        (np.int64(2**53 + 1), np.array([2.0**53]), False),
    ],
)
def test_isin_neither_wraps_nor_rounds(place, key, members, expected):
    assert place.get(bk.isin(place.put(key), place.put(members))) == expected


def test_isin_takes_sets_and_rows(place):
    assert place.get(bk.isin(place.put([1, 2]), {2, -1, 2**70})).tolist() == [False, True]
    rows = place.put(([1, 1, 2], [0.5, np.nan, 0.5]))
    assert place.get(bk.isin(rows, ([1, 2.5], [np.nan, 0.5]))).tolist() == [False, True, False]


@pytest.mark.parametrize("dtype", DTYPES)
@given(value_dtype=st.sampled_from(NUMBERS), is_sorted=st.booleans(), data=st.data())
def test_group_by_agrees_with_pandas(place, dtype, value_dtype, is_sorted, data):
    skip_unless_held(place, dtype)
    count = data.draw(lengths)
    keys = data.draw(arrays(dtype, count))
    values = data.draw(hnp.arrays("uint8", count, elements=st.integers(0, 100))).astype(value_dtype)
    ops = ["sum", "count", "min", "max", "mean", "var", "first", "last", "argmin", "argmax"]

    on_values = place.put(values)
    order = "sorted" if is_sorted else "first_seen"
    groups, *results = place.get(
        bk.group_by(place.put(keys), [(on_values, op) for op in ops], order=order)
    )
    grouped = pd.Series(values, dtype=float).groupby(for_pandas(keys), sort=is_sorted, dropna=False)
    expected = grouped.agg([op.replace("arg", "idx") for op in ops])
    assert_same(groups, expected.index.to_numpy().astype(dtype))
    for result, name in zip(results, expected, strict=True):
        np.testing.assert_allclose(result, expected[name].astype(float), atol=1e-9, err_msg=name)
    wide = {"f": "float64", "u": "uint64"}.get(values.dtype.kind, "int64")
    assert (results[0].dtype, results[2].dtype) == (wide, value_dtype)


def test_group_by_passes_nan_and_nat_on():
    times = np.array(["2020", "NaT", "2021", "1969"], "datetime64[D]")
    for values in (times, np.array([5, np.nan, 6, -1])):
        pairs = [(values, op) for op in ("min", "max", "argmax", "last")]
        _, *results = bk.group_by([0, 0, 1, 1], pairs)
        assert_same(
            tuple(results), (values[[1, 3]], values[[1, 2]], np.array([1, 2]), values[[1, 3]])
        )


def test_group_by_takes_rows_as_keys_and_values(place):
    keys, values = place.put([[1, 2], [3, 4], [1, 2]]), place.put([[1, 2], [3, 4], [5, 6]], "int8")
    groups, means = place.get(bk.group_by(keys, values, "mean", reproducible=True))
    assert (groups.tolist(), means.tolist()) == ([[1, 2], [3, 4]], [[3, 4], [3, 4]])


@pytest.mark.parametrize("dtype", DTYPES)
@given(data=st.data())
def test_joins_agree_with_pandas(place, dtype, data):
    skip_unless_held(place, dtype)
    left, right = np.split(data.draw(arrays(dtype)), [data.draw(lengths)])
    frames = [
        pd.DataFrame({"key": for_pandas(keys), name: np.arange(len(keys))})
        for name, keys in [("left", left), ("right", right)]
    ]
    on_left, on_right = place.put((left, right))
    for how in ("inner", "left", "right", "outer"):
        order = ["right", "left"] if how == "right" else ["left", "right"]
        pairs = pd.merge(*frames, how)[["left", "right"]].sort_values(order)
        expected = tuple(pairs.fillna(-1).to_numpy("int64").T)
        assert_same(place.get(bk.join(on_left, on_right, how)), expected)
        assert bk.join_size(on_left, on_right, how) == len(pairs)
    matched = frames[0].key.isin(frames[1].key)
    assert_same(place.get(bk.join(on_left, on_right, "semi")), np.flatnonzero(matched))
    assert_same(place.get(bk.join(on_left, on_right, "anti")), np.flatnonzero(~matched))


def test_a_join_lists_right_rows_that_the_left_dtype_cannot_hold(place):
    rows = bk.join(place.put([1, 0], "uint8"), place.put([256, 1, 257]), "outer")
    assert [each.tolist() for each in place.get(rows)] == [[0, 1, -1, -1], [1, -1, 0, 2]]


def test_a_join_too_large_for_memory_is_refused(place):
    zeros = place.put(np.zeros(10**7, "int8"))
    with pytest.raises(MemoryError, match=str(10**14)):
        bk.join(zeros, zeros)


def test_large_inputs(any_place):
    rng = np.random.default_rng(1)
    keys, members = rng.integers(0, 10**6, 10**6), rng.integers(0, 10**6, 10**5)
    on_keys = any_place.put(keys)
    distinct, inverse = expected = np.unique(keys, return_inverse=True)
    assert_same(any_place.get(bk.unique(on_keys, return_inverse=True)), expected)
    assert_same(any_place.get(bk.isin(on_keys, any_place.put(members))), np.isin(keys, members))
    sums = any_place.get(bk.group_by(on_keys, on_keys, "sum", order="sorted"))
    assert_same(sums, (distinct, distinct * np.bincount(inverse)))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: bk.unique([1], equal_nan=False), ValueError, "all NaNs are one key"),
        (lambda: bk.unique([1], axis=1), np.exceptions.AxisError, "axis 1"),
        (lambda: bk.unique(np.zeros((2, 9)), axis=0), ValueError, "72 bytes"),
        (lambda: bk.isin([1], np.array([1], "M8[s]")), TypeError, "does not convert"),
        (lambda: bk.group_by([1], [1]), TypeError, "needs values and an op"),
        (lambda: bk.group_by([1], [1], "median"), ValueError, "'median', not one of 'sum'"),
        (lambda: bk.group_by([1], None, "sum"), ValueError, "'sum' needs values"),
        (lambda: bk.group_by([1], [1, 2], "sum"), ValueError, "2 rows"),
        (lambda: bk.group_by([1], np.array([1], "m8[s]"), "mean"), TypeError, "have no mean"),
        (lambda: bk.join([1], [1], "cross"), ValueError, "how is 'cross'"),
        (lambda: bk.join(([1], [1]), [1]), ValueError, "right has 1 columns"),
        (lambda: bk.join([1], [[1, 2]]), ValueError, r"right has shape \(1, 2\)"),
    ],
)
def test_mistakes_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
