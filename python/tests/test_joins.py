"""Membership and joins, against NumPy and pandas."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bykey as bk
from examples import (
    DTYPES,
    NUMBERS,
    arrays,
    for_pandas,
    lengths,
    python_keys,
    shapes,
    skip_unless_held,
)
from places import assert_same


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
        in_any_order = place.get(bk.join(on_left, on_right, how, order="any"))
        assert sorted(zip(*in_any_order, strict=True)) == sorted(zip(*expected, strict=True))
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


@given(dtypes=st.tuples(*[st.sampled_from(NUMBERS)] * 2), data=st.data())
def test_an_index_gives_what_a_join_gives(place, dtypes, data):
    right = data.draw(arrays(dtypes[1]))
    with np.errstate(all="ignore"):
        left = np.concatenate([right[::2].astype(dtypes[0]), data.draw(arrays(dtypes[0]))])
    index, on_left = bk.JoinIndex(place.put(right)), place.put(left)
    assert (index.device, len(index)) == (place.device, len(right))
    for how in ("inner", "left", "right", "outer", "semi", "anti"):
        expected = bk.join(left, right, how)
        assert_same(place.get(index.join(on_left, how)), expected)
        pieces = [np.array(place.get(piece)) for piece in index.pieces(on_left, how, rows=97)]
        whole = np.array(expected)
        assert_same(np.concatenate([whole[..., :0], *pieces], axis=-1), whole)
        assert index.join_size(on_left, how) == whole.shape[-1]
    counts = np.bincount(bk.join(left, right)[0], minlength=len(left))
    assert_same(place.get(index.count(on_left)), counts)
    assert_same(place.get(index.contains(on_left)), counts > 0)


def test_an_index_keeps_its_own_keys_and_pickles(place):
    shop, point = place.put(([1, 2, 1], [[0.5, 1], [0.5, 1], [0.5, 1]]))
    index = bk.JoinIndex((shop, point))
    shop *= 0
    for each in index, pickle.loads(pickle.dumps(index)), index.to("cpu"):
        assert each.key_dtype == ("int64", "float64[2]")
        assert each.join(([1], [[0.5, 1]]), "right")[0].tolist() == [0, -1, 0]
    assert bk.JoinIndex([5, 6], device=place.device).device == place.device


def test_pieces_of_a_join_too_large_for_memory(place):
    zeros = place.put(np.zeros(10**6, "int8"))
    left, right = place.get(next(bk.JoinIndex(zeros).pieces(zeros, rows=3)))
    assert (left.tolist(), right.tolist()) == ([0, 0, 0], [0, 1, 2])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: bk.isin([1], np.array([1], "M8[s]")), TypeError, "does not convert"),
        (lambda: bk.join([1], [1], "cross"), ValueError, "how is 'cross'"),
        (lambda: bk.join([1], [1], None), ValueError, "how is 'None'"),
        (lambda: bk.join(([1], [1]), [1]), ValueError, "right has 1 columns"),
        (lambda: bk.join([1], [[1, 2]]), ValueError, r"right has shape \(1, 2\)"),
        (lambda: bk.JoinIndex([1]).join([[1, 2]]), ValueError, r"left has shape \(1, 2\)"),
        (lambda: bk.JoinIndex([1]).pieces([1], rows=0), ValueError, "rows is 0"),
    ],
)
def test_mistakes_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
