"""HashMap and HashSet, against a dict."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bykey as bk
from examples import DTYPES, NUMBERS, arrays, columns, python_keys, skip_unless_held
from places import assert_same

ACTIONS = ["assign", "insert", "sum", "max", "erase"]


def check_against_dict(place, key_dtype, data, batches):
    table, model = bk.HashMap(key_dtype, "int64", device=place.device), {}
    for action in data.draw(st.lists(st.sampled_from(ACTIONS), min_size=1, max_size=5)):
        host_keys = data.draw(batches)
        names, keys = python_keys(host_keys), place.put(host_keys)
        numbers = range(len(model), len(model) + len(names))
        values = place.put(numbers, "int64")

        found = np.array([name in model for name in names], bool)
        stored = np.array([model.get(name, 0) for name in names], "int64")
        assert_same(place.get(table.find(keys)), (stored, found))
        assert_same(place.get(table.contains(keys)), found)
        assert_same(place.get(table.get(keys, -1)), np.where(found, stored, -1))

        if action == "erase":
            assert table.erase(keys) == len(set(names) & set(model))
            model = {name: value for name, value in model.items() if name not in names}
        elif action == "assign":
            table[keys] = values
            model.update(zip(names, numbers, strict=True))
        elif action == "insert":
            is_new = place.get(table.insert(keys, values, return_new=True))
            for name, number, flag in zip(names, numbers, is_new, strict=True):
                assert flag == (name not in model)
                model.setdefault(name, number)
        else:
            table.insert_or_apply(keys, values, action)
            fold = sum if action == "sum" else max
            for name, number in zip(names, numbers, strict=True):
                model[name] = fold([model.get(name, 0), number])

        all_keys, all_values = place.get(table.items())
        assert dict(zip(python_keys(all_keys), all_values.tolist(), strict=True)) == model
        assert len(table) == len(all_values) == len(model)


@pytest.mark.parametrize("dtype", DTYPES)
@given(data=st.data())
def test_map_acts_as_a_dict(place, dtype, data):
    skip_unless_held(place, dtype)
    check_against_dict(place, dtype, data, arrays(dtype))


@given(dtypes=st.lists(st.sampled_from(NUMBERS), min_size=1, max_size=3), data=st.data())
def test_keys_of_several_columns(place, dtypes, data):
    check_against_dict(place, tuple(dtypes), data, columns(dtypes))


@given(dtype=st.sampled_from(NUMBERS), data=st.data())
def test_row_keys(place, dtype, data):
    check_against_dict(place, f"{dtype}[3]", data, arrays(dtype, (20, 3)))


@pytest.mark.parametrize("dtype", NUMBERS)
@given(other=st.sampled_from(NUMBERS), data=st.data())
def test_keys_of_another_dtype_compare_by_value(place, dtype, other, data):
    queries = data.draw(arrays(other))
    with np.errstate(all="ignore"):
        wrapped = queries.astype(dtype)
    table = bk.HashSet(dtype, device=place.device)
    table.add(place.put(wrapped))
    present = set(python_keys(wrapped))
    expected = np.array([key in present for key in python_keys(queries)], bool)
    assert_same(place.get(table.contains(place.put(queries))), expected)
    assert table.erase(place.put(queries)) == len(present & set(python_keys(queries)))


@pytest.mark.parametrize("key", [2**40, -(2**31) - 1, 2**64 + 1, 0.5, float("nan"), 1e300])
def test_a_key_outside_the_dtype_is_absent_and_cannot_be_inserted(place, key):
    table = bk.HashMap("int32", "int8", device=place.device)
    table[[0, 1, 2**31 - 1, -(2**31)]] = 7
    assert table.get([key, 1], -1).tolist() == [-1, 7]
    assert key not in table
    with pytest.raises(KeyError):
        table[key]
    with pytest.raises(OverflowError, match=r"insert: keys holds .*, which is no int32"):
        table[[5, key]] = 1
    assert len(table) == 4


def test_values_are_rounded_but_never_wrapped(place):
    floats = bk.HashMap("int64", "float32", device=place.device)
    floats[1] = 0.1
    assert floats[1] == np.float32(0.1)
    small = bk.HashMap("int64", "uint8", device=place.device)
    for value in (256, -1, 0.5):
        with pytest.raises(OverflowError, match=f"values holds {value}, which is no uint8"):
            small[1] = value
    with pytest.raises(OverflowError, match="default holds -1"):
        small.get(1, -1)
    assert len(small) == 0


def test_values_may_be_rows_and_keys_any_shape(place):
    table = bk.HashMap("int64", ("float32", 16), device=place.device)
    embeddings = np.arange(96, dtype="float32").reshape(6, 16)
    table[place.put(np.arange(6))] = place.put(embeddings)
    picks = np.array([[5, 0], [2, 2]])
    assert_same(place.get(table[place.put(picks)]), embeddings[picks])
    assert_same(table.get([9], default=np.arange(16)), embeddings[:1])
    table[place.put([1, 2])] = place.put(embeddings[0])
    table[place.put([3, 4])] = place.put([[7.0], [8.0]])
    assert table[[2, 3, 4]].tolist() == [list(range(16)), [7] * 16, [8] * 16]
    with pytest.raises(ValueError, match=r"values has shape \(2, 3\), but needs \(2, 16\)"):
        table[[1, 2]] = [[1, 2, 3], [4, 5, 6]]


def test_key_error_names_the_first_absent_key(place):
    table = bk.HashMap(("int8", "float32"), "int8", device=place.device)
    table[1, 0.5] = 3
    assert table[1, 0.5] == 3
    with pytest.raises(KeyError, match=r"\(2, 0.25\)"):
        table[place.put(([1, 2, 3], [0.5, 0.25, 0.5]))]
    with pytest.raises(KeyError):
        del table[[1, 2], [0.5, 0.5]]
    assert list(table) == [(1, 0.5)]
    del table[1, 0.5]
    assert not table


def test_times_compare_across_units():
    days = bk.HashSet("datetime64[D]")
    days.add(np.array(["2024-02-29", "NaT"], "datetime64[s]"))
    queries = np.array(["2024-02-29T00", "2024-02-29T01", "NaT"], "datetime64[ns]")
    assert days.contains(queries).tolist() == [True, False, True]
    with pytest.raises(OverflowError):
        bk.HashSet("datetime64[ns]").add(np.datetime64("9999-01-01"))
    with pytest.raises(TypeError, match=r"int64, which does not convert to datetime64\[D\]"):
        days.contains([1])


def test_the_latest_time_passes_nat_on(place):
    latest = bk.HashMap("int64", "datetime64[D]", device=place.device)
    for times in ["NaT", "1960", "2020", "1950"], ["2021", "1961", "NaT", "1940"]:
        latest.insert_or_apply([1, 2, 3, 2], list(np.array(times, "datetime64[D]")), "max")
    assert_same(latest[[1, 2, 3]], np.array(["NaT", "1961", "NaT"], "datetime64[D]"))


def test_a_mask_leaves_rows_out_whatever_their_keys(place):
    table = bk.HashMap("int8", "int64", device=place.device)
    keys, mask = place.put(([1, np.nan, 3, 1], [False, False, True, True]))
    is_new = table.insert(keys, [1, 2, 3, 4], mask=mask, return_new=True)
    assert_same(place.get(is_new), place.get(mask))
    table.insert_or_apply(keys, 10, mask=mask)
    table.update([3, 4], 7, mask=[True, False])
    assert table.get([1, 3, 4], -1).tolist() == [14, 7, -1]
    with pytest.raises(OverflowError, match="nan"):
        table.insert(keys, 0, mask=~mask)
    with pytest.raises(TypeError, match="mask has dtype int64"):
        table.insert([1], 0, mask=[1])
    with pytest.raises(ValueError, match=r"mask has shape \(2,\), but needs \(1,\)"):
        bk.HashSet("int8").add([1], mask=[True, False])
    assert len(table) == 2


def test_options_of_inserts(place):
    table = bk.HashMap("int64", "int8[2]", capacity=9999, load_factor=0.1, device=place.device)
    dense = bk.HashMap("int64", "int8[2]", capacity=9999, load_factor=0.9, device=place.device)
    assert table.nbytes > 4 * dense.nbytes
    table.update([5, 5], [[1, 1], [2, 2]], duplicates="any")
    stored = place.get(table.setdefault(place.put([5, 6, 6]), [[0], [3], [4]])).tolist()
    assert stored[0] in ([1, 1], [2, 2])
    assert stored[1:] == [[3, 3], [3, 3]]
    assert table.insert([9], 0, return_new=1).tolist() == [True]
    with pytest.raises(ValueError, match="duplicates is 'first'"):
        table.insert([1], 1, duplicates="first")
    with pytest.raises(ValueError, match="op is 'assign'"):
        table.insert_or_apply([1], 1, "assign")


def test_capacity_clear_and_repr(place):
    table = bk.HashSet(np.int16, capacity=1000, device=place.device)
    assert table.capacity >= 1000
    table.add([1, 2])
    table.reserve(100_000)
    large = table.nbytes
    table.shrink_to_fit()
    assert table.nbytes < large
    assert repr(table) == f"<HashSet('int16', device='{place.device}') of size 2>"
    assert sorted(table) == [1, 2]
    with pytest.raises(ValueError, match=f"capacity is {2**60}"):
        table.reserve(2**60)
    table.clear()
    assert table.keys().size == 0


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (("U3", "int8"), TypeError, "str96 is not"),
        (("complex64", "int8"), TypeError, "complex64 is not"),
        (("int64", None), TypeError, "None is not one dtype"),
        (("int64[9]", "int8"), ValueError, "72 bytes"),
        (("int64", "int8[0]"), ValueError, "0 elements"),
        (("int64", ("int8", -1)), ValueError, "extent is -1"),
        (((), "int8"), ValueError, "no columns"),
    ],
)
def test_bad_types_are_refused(arguments, error, message):
    with pytest.raises(error, match=message):
        bk.HashMap(*arguments)


def test_counts_and_dtypes_in_other_forms():
    table = bk.HashMap(("int8", np.int64(2)), pd.Int16Dtype(), capacity=1e3)
    assert (table.key_dtype, table.value_dtype) == ("int8[2]", "int16")
    assert table.capacity >= 1000


def test_keys_of_the_wrong_form_are_refused():
    with pytest.raises(ValueError, match=r"shape \(2,\), which does not end in \(3,\)"):
        bk.HashSet("int8[3]").add([1, 2])
    with pytest.raises(ValueError, match="has 1 columns, but a key has 2"):
        bk.HashSet(("int8", "int8")).add([1, 2])
    with pytest.raises(ValueError, match=r"columns of shapes \(2,\) and \(1,\)"):
        bk.HashSet(("int8", "int8")).add(([1, 2], [3]))
    with pytest.raises(TypeError, match="takes one key"):
        _ = [1, 2] in bk.HashSet("int8")


def test_threads_share_a_growing_map(place):
    table = bk.HashMap("int64", "int64", device=place.device)
    common = place.put(np.arange(-500, 0))

    def work(thread):
        for turn in range(20):
            own = np.arange(2000) + 2000 * (20 * thread + turn)
            table[place.put(own)] = place.put(own)
            table.insert_or_apply(common, 1)
            assert_same(place.get(table[place.put(own)]), own)
            assert table.erase(place.put(own[::2])) == 1000

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert len(table) == 500 + 80 * 1000
    assert set(place.get(table[common])) == {80}
