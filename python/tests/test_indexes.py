"""KeyIndex, MultiMap and MultiSet, against pandas and dicts."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bykey as bk
from examples import DTYPES, arrays, lengths, python_keys, skip_unless_held
from places import assert_same


@pytest.mark.parametrize("dtype", DTYPES)
@given(data=st.data())
def test_ids_over_two_batches_are_those_of_factorize(place, dtype, data):
    skip_unless_held(place, dtype)
    keys, cut = data.draw(arrays(dtype)), data.draw(lengths)
    codes, _ = pd.factorize(pd.Series(python_keys(keys), dtype=object))
    index = bk.KeyIndex(dtype, device=place.device)
    assert_same(place.get(index.encode(place.put(keys[:cut]))), codes[:cut])

    index = pickle.loads(pickle.dumps(index))
    is_known = codes < len(index)
    assert_same(place.get(index.contains(place.put(keys))), is_known)
    assert_same(place.get(index.lookup(place.put(keys))), np.where(is_known, codes, -1))
    assert_same(place.get(index.encode(place.put(keys[cut:]))), codes[cut:])
    assert_same(place.get(index.decode(place.put(codes))), keys)
    assert_same(place.get(index.keys())[codes], keys)


def test_an_index_of_columns_and_its_mistakes(place):
    index = bk.KeyIndex(("int8", "float32[2]"), device=place.device)
    assert index.encode(([5, 5, 0], [[1, 2], [1, 3], [1, 2]])).tolist() == [0, 1, 2]
    assert index.lookup(([0, 256], [[1, 2], [1, 2]])).tolist() == [2, -1]
    assert [column.tolist() for column in index.decode([[1]])] == [[[5]], [[[1, 3]]]]
    for bad in (3, -1):
        with pytest.raises(ValueError, match="out of range"):
            index.decode([0, bad])
    with pytest.raises(OverflowError, match=r"\(256, \[1, 2\]\)"):
        index.encode((256, [1, 2]))
    index.clear()
    assert index.encode((0, [1, 2])) == 0


@pytest.mark.parametrize("dtype", DTYPES)
@given(data=st.data())
def test_a_multimap_gives_each_keys_values_oldest_first(place, dtype, data):
    skip_unless_held(place, dtype)
    keys, queries = np.split(data.draw(arrays(dtype)), [data.draw(lengths)])
    table = bk.MultiMap(dtype, "int16", device=place.device)
    for rows in np.array_split(np.arange(len(keys)), 2):
        table.insert(place.put(keys[rows]), place.put(rows))
        table = pickle.loads(pickle.dumps(table))

    names = python_keys(keys)
    matches = [[i for i, name in enumerate(names) if name == key] for key in python_keys(queries)]
    counts = np.array([len(rows) for rows in matches], "int64")
    offsets, values = place.get(table.retrieve(place.put(queries)))
    assert_same(offsets, np.concatenate([[0], counts.cumsum()]))
    assert values.tolist() == [row for rows in matches for row in rows]
    assert_same(place.get(table.count(place.put(queries))), counts)
    assert_same(place.get(table.contains(place.put(queries))), counts > 0)
    assert_same(place.get(table.items()), (keys, np.arange(len(keys), dtype="int16")))


def test_keys_outside_a_multimaps_dtype_have_no_values(place):
    table = bk.MultiMap("uint8", "float32[2]", device=place.device)
    table.insert([0, 1, 0], [[1, 2], [3, 4], [5, 6]])
    queries = place.put([256, 0, 257, 1, -256])
    offsets, values = place.get(table.retrieve(queries))
    assert (offsets.tolist(), values.tolist()) == ([0, 0, 2, 2, 3, 3], [[1, 2], [5, 6], [3, 4]])
    assert place.get(table.count(queries)).tolist() == [0, 2, 0, 1, 0]
    assert 256 not in table
    table.clear()
    assert len(table) == 0


def test_a_multiset_counts_and_finds_its_rows(place):
    bag = bk.MultiSet(("int8", "float32"), device=place.device)
    bag.add(place.put(([2, 3, 2], [0.5, 0.5, 0.5])))
    bag = pickle.loads(pickle.dumps(bag))
    queries = place.put(([2, 258, 3], [0.5, 0.5, 0.5]))
    assert place.get(bag.count(queries)).tolist() == [2, 0, 1]
    offsets, rows = place.get(bag.retrieve(queries))
    assert (offsets.tolist(), rows.tolist()) == ([0, 2, 2, 3], [0, 2, 1])
    assert place.get(bag.keys())[0].tolist() == [2, 3, 2]
