"""Unique and group-by, against NumPy and pandas."""

import pickle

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
    for_pandas,
    lengths,
    python_keys,
    shapes,
    skip_unless_held,
)
from places import assert_same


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
@given(order=st.sampled_from(["first_seen", "sorted"]), data=st.data())
def test_an_accumulator_gives_what_one_group_by_gives(place, dtype, order, data):
    skip_unless_held(place, dtype)
    *keys, values = data.draw(columns([dtype, "int8", dtype]))
    ops = ["count", "min", "max", "first", "last", "argmin", "argmax"]
    totals = bk.GroupAccumulator(order=order, device=place.device)
    for rows in np.array_split(np.arange(len(values)), 3):
        batch = place.put(tuple(column[rows] for column in keys))
        totals.add(batch, [(place.put(values[rows]), op) for op in ops])
    expected = bk.group_by(tuple(keys), [(values, op) for op in ops], order=order)
    assert_same(place.get(totals.result()), expected)
    assert len(totals) == len(expected[1])


def test_the_first_rows_set_an_accumulators_types(place):
    totals = bk.GroupAccumulator(device=place.device)
    with pytest.raises(ValueError, match="no batch"):
        totals.result()
    totals.add([], [], "sum")
    totals.add(place.put([1, 2], "int8"), place.put([5, 6], "int16"), "sum")
    totals.add([2], [1.0], "sum")
    with pytest.raises(OverflowError, match="300, which is no int8"):
        totals.add([300], [1], "sum")
    with pytest.raises(OverflowError, match=r"0\.5, which is no int16"):
        totals.add([1], [0.5], "sum")
    with pytest.raises(ValueError, match="'max', unlike"):
        totals.add([1], [1], "max")
    with pytest.raises(ValueError, match="2 aggregates, not 1"):
        totals.add([1], [([1], "sum"), (None, "count")])
    with pytest.raises(TypeError, match="cannot be copied"):
        pickle.dumps(totals)
    assert_same(place.get(totals.result()), (np.array([1, 2], "int8"), np.array([5, 7])))
    assert repr(totals) == f"<GroupAccumulator(device='{place.device}') of 2 groups>"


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
        (lambda: bk.group_by([1], [1]), TypeError, "needs values and an op"),
        (lambda: bk.group_by([1], [1], "median"), ValueError, "'median', not one of 'sum'"),
        (lambda: bk.group_by([1], [1], sum), TypeError, "not a name such as 'sum'"),
        (lambda: bk.group_by([1], [1], "var", ddof=0.5), TypeError, "ddof is 0.5"),
        (lambda: bk.group_by(([1], [1, 2]), None, "count"), ValueError, "columns of shapes"),
        (lambda: bk.group_by([1], None, "sum"), ValueError, "'sum' needs values"),
        (lambda: bk.group_by([1], [1, 2], "sum"), ValueError, "2 rows"),
        (lambda: bk.group_by([1], np.array([1], "m8[s]"), "mean"), TypeError, "have no mean"),
    ],
)
def test_mistakes_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
