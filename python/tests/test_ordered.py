"""Runs, scans and sorts, against NumPy."""

from itertools import groupby, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bykey as bk
from examples import DTYPES, NUMBERS, arrays, columns, lengths, python_keys, skip_unless_held
from places import assert_same

UFUNCS = {"sum": np.add, "min": np.minimum, "max": np.maximum}


def run_starts(keys):
    sizes = [len(list(run)) for _, run in groupby(python_keys(keys))]
    return np.cumsum([0, *sizes])


@pytest.mark.parametrize("dtype", DTYPES)
@given(data=st.data())
def test_sorts_and_searches_agree_with_numpy(place, dtype, data):
    skip_unless_held(place, dtype)
    keys = data.draw(arrays(dtype))
    order = np.argsort(keys, kind="stable")
    assert_same(place.get(bk.argsort(place.put(keys))), order)
    assert place.get(bk.sort(place.put(keys))).tobytes() == keys[order].tobytes()
    rows = np.arange(len(keys))
    assert_same(place.get(bk.sort_by_key(place.put(keys), place.put(rows))), (keys[order], order))

    queries = data.draw(arrays(dtype, (2, 5)))
    for side in ("left", "right"):
        places = bk.searchsorted(place.put(keys[order]), place.put(queries), side)
        assert_same(place.get(places), np.searchsorted(keys[order], queries, side))


@given(
    dtypes=st.lists(st.sampled_from(DTYPES), min_size=1, max_size=4),
    descending=st.booleans(),
    data=st.data(),
)
def test_columns_sort_from_the_first(place, dtypes, descending, data):
    keys = data.draw(columns(dtypes).filter(lambda drawn: place.holds(*drawn)))
    names = python_keys(keys)
    order = np.array(sorted(range(len(names)), key=names.__getitem__, reverse=descending), "int64")
    assert_same(place.get(bk.argsort(place.put(keys), descending=descending)), order)
    result = place.get(bk.sort(place.put(keys), descending=descending))
    assert [each.tobytes() for each in result] == [each[order].tobytes() for each in keys]


def test_searches_do_not_wrap_or_round_integers():
    assert bk.searchsorted(np.array([1, 2**64 - 1], "uint64"), [-1, 2**63 - 1]).tolist() == [0, 1]
    assert bk.searchsorted(np.array([1, 2], "int8"), [1.5, 300]).tolist() == [1, 2]
    assert bk.searchsorted(np.array([1, 2, 9], "int8"), 2.0, "right") == 2
    assert bk.searchsorted(np.array([1, 2, 9], "int8"), 258) == 3


def test_flags_may_be_any_truth_value():
    assert bk.sort([1, 2], descending=1).tolist() == [2, 1]
    assert bk.argsort([1, 2], descending=np.True_).tolist() == [1, 0]


@pytest.mark.parametrize("dtype", DTYPES)
@given(op=st.sampled_from(list(UFUNCS)), key_dtype=st.sampled_from(NUMBERS), data=st.data())
def test_folds_agree_with_numpy(place, dtype, op, key_dtype, data):
    skip_unless_held(place, dtype)
    count = data.draw(lengths)
    keys, values = data.draw(arrays(key_dtype, count)), data.draw(arrays(dtype, count))
    result_type = "int64" if (op, dtype) == ("sum", "bool") else dtype
    if op == "sum" and values.dtype.kind in "Mm":
        with pytest.raises(TypeError, match="have no sum"):
            bk.inclusive_scan(values)
        return
    if op == "sum" and values.dtype.kind == "f":
        values = np.sign(values)  # So that the order of the additions does not show.

    def scan(rows):
        return UFUNCS[op].accumulate(rows.astype(result_type), dtype=np.dtype(result_type).type)

    starts = run_starts(keys)
    by_run = np.concatenate([scan(values[a:b]) for a, b in pairwise([0, *starts])])
    on_keys, on_values = place.put((keys, values))
    assert_same(place.get(bk.inclusive_scan(on_values, op)), scan(values))
    if count > 0:
        assert_same(place.get(bk.reduce(on_values, op)), scan(values)[-1])
    assert_same(place.get(bk.inclusive_scan(on_values, op, by=on_keys)), by_run)
    runs = keys[starts[:-1]]
    assert_same(place.get(bk.reduce_by_key(on_keys, on_values, op)), (runs, by_run[starts[1:] - 1]))
    firsts = place.get(bk.reduce_by_key(on_keys, on_values, "first"))
    assert_same(firsts, (runs, values[starts[:-1]]))
    assert_same(place.get(bk.run_length_encode(on_keys)), (runs, np.diff(starts)))


def test_exclusive_scans_and_segments(place):
    values = place.put([[1, 10], [2, 20], [3, 30]], "int32")
    assert place.get(bk.exclusive_scan(values)).tolist() == [[0, 0], [1, 10], [3, 30]]
    restarted = bk.exclusive_scan(values, "max", by=place.put([4, 4, 5]), initial=[0, 15])
    assert place.get(restarted).tolist() == [[0, 15], [1, 15], [0, 15]]
    segments = bk.segmented_reduce(values, [0, 2, 2, 3], "min", initial=99)
    assert place.get(segments).tolist() == [[1, 10], [99, 99], [3, 30]]


def test_runs_of_several_columns(place):
    keys = (np.array([1, 1, 1, 2], "int8"), np.array([np.nan, np.nan, 0.5, 0.5]))
    run_keys, sums = bk.reduce_by_key(place.put(keys), [1, 2, 4, 8])
    assert_same(place.get(run_keys), tuple(column[[0, 2, 3]] for column in keys))
    assert place.get(sums).tolist() == [3, 4, 8]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: bk.reduce_by_key(x, [1]), "values has 1 rows, but keys has 3"),
        (lambda x: bk.sort_by_key((x, x), [1]), "values has 1 rows, but keys has 3"),
        (lambda x: bk.inclusive_scan(x, "prod"), "op is 'prod'"),
        (lambda x: bk.exclusive_scan(x, "min"), "need an initial value"),
        (lambda x: bk.reduce(x, max), "op is .<built-in function max>., not one of"),
        (lambda x: bk.reduce(x[:0], "max"), "need an initial value"),
        (lambda x: bk.argsort((x, x[:1])), "columns have 3 and 1 rows"),
        (lambda x: bk.segmented_reduce(x, [0, 4]), "offset"),
        (lambda x: bk.searchsorted(x, x, "middle"), "side is 'middle'"),
    ],
)
def test_mistakes_are_named(place, call, message):
    with pytest.raises(ValueError, match=message):
        call(place.put([1, 2, 3]))
