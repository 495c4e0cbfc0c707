"""Arrays on their way in and out."""

import gc
import sys
import weakref
from datetime import date, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import bykey as bk
from bykey import _core
from bykey._call import call_for
from bykey._libraries import library_of
from examples import NUMBERS
from places import assert_same


def read_only(array):
    array.flags.writeable = False
    return array


TEN = np.array([3, 1, 4, 1, 5, 9, 2, 6, 5, 3])
LAYOUTS = {
    "every other": TEN[::2],
    "reversed": TEN[::-1],
    "broadcast": np.broadcast_to(7, 5),
    "read-only": read_only(TEN.copy()),
    "byte-swapped": TEN.astype(">i4"),
    "byte-swapped times": TEN.astype(">M8[s]")[::-3],
    "unaligned": np.frombuffer(b"x" + TEN.tobytes(), TEN.dtype, offset=1),
    "a field of records": np.rec.fromarrays([TEN.astype("int8"), TEN])["f1"],
    "transposed": TEN.reshape(5, 2).T,
    "three strided axes": np.arange(120).reshape(4, 5, 6)[::-2, 1::2, ::3],
    "long long": TEN.astype("q"),
    "subclass": np.ma.getdata(TEN).view(np.recarray),
    "0-d": np.array(4),
    "scalar": np.float16(4),
    "empty": TEN[:0],
    "list": TEN.tolist(),
    "tuple": tuple(TEN.tolist()),
    "range": range(5, 0, -1),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_acts_as_a_dense_native_copy(layout):
    array = np.atleast_1d(LAYOUTS[layout])
    dense = array.astype(array.dtype.newbyteorder("="))
    assert_same(bk.inclusive_scan(LAYOUTS[layout], "max"), np.maximum.accumulate(dense))


@pytest.mark.parametrize("dtype", NUMBERS)
def test_results_are_of_the_callers_library_and_device(any_place, dtype):
    keys = TEN.astype(dtype)
    assert_same(any_place.get(bk.sort(any_place.put(keys))), np.sort(keys))
    assert_same(any_place.get(bk.sort(any_place.put(keys[:0]))), keys[:0])


def test_views_of_any_library(any_place):
    grid = np.arange(24).reshape(4, 6) % 7
    views = [lambda x: x.T, lambda x: x[1:, ::2], lambda x: x[:, 3], lambda x: x[2]]
    if any_place.library != "torch":
        views.append(lambda x: x[::-1, ::-2])
    for view in views:
        result = bk.inclusive_scan(view(any_place.put(grid)))
        assert_same(any_place.get(result), view(grid).cumsum(0))


def test_containers_answer_in_the_callers_library(any_place):
    table = bk.HashMap("int64", "float32", device=any_place.device)
    table[[1]] = any_place.put([0.5])
    assert any_place.get(table.get(any_place.put([1, 2]))).tolist() == [0.5, 0]
    assert any_place.get(table[any_place.put(1)]).shape == ()
    assert any_place.get(table.values()).tolist() == [0.5]
    assert isinstance(table.keys(like=[]), np.ndarray)


def test_dense_arrays_are_not_copied_and_are_let_go():
    array = np.arange(10)
    taken = call_for(array).take(array, "array")
    assert np.shares_memory(np.from_dlpack(taken.to_dlpack_producer()), array)
    alive = weakref.ref(array)
    del array, taken
    gc.collect()
    assert alive() is None


def test_a_container_takes_the_device_of_an_array(any_place):
    device = any_place.put([1]).device
    assert bk.HashSet("int8", device=device).device == any_place.device
    assert bk.memory_stats(device) == bk.memory_stats(any_place.device)


def test_times_of_python_and_pandas_are_keys():
    noon = np.datetime64("2024-02-29T12", "ns")
    times = [
        datetime(2024, 2, 29, 21, tzinfo=timezone(timedelta(hours=9))),
        pd.Timestamp(noon + np.timedelta64(1, "ns")),
        date(2024, 2, 29),
        pd.NaT,
    ]
    assert_same(bk.sort(times), noon + np.array([-12 * 3600 * 10**9, 0, 1, "NaT"], "m8[ns]"))
    assert bk.isin(timedelta(days=1), np.array([24], "m8[h]"))


def test_the_views_of_a_dict_are_lists():
    prices = {3: 1.5, 1: 2.5}
    assert bk.sort_by_key(prices.keys(), prices.values())[1].tolist() == [2.5, 1.5]


def test_results_are_writable_and_outlive_their_source():
    table = bk.HashSet("int64")
    table.add(TEN)
    keys = table.keys()
    del table
    keys.sort()
    assert_same(keys, np.unique(TEN))


class OldProducer:
    """Has only what DLPack asked of an array before version 1."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, stream=None):
        assert stream is None
        return self.array.__dlpack__()

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class NamespacedProducer(OldProducer):
    def __array_namespace__(self):
        return type(self)

    @classmethod
    def from_dlpack(cls, source):
        return cls(np.from_dlpack(source))


def test_any_dlpack_producer_serves():
    assert_same(bk.sort(OldProducer(TEN[::-1])), np.sort(TEN))
    assert_same(bk.sort(NamespacedProducer(TEN)).array, np.sort(TEN))
    with pytest.raises(TypeError, match="which only NumPy holds"):
        bk.sort_by_key(NamespacedProducer(TEN), TEN.astype("datetime64[s]"))
    with pytest.raises(TypeError, match="sort: keys: has complex elements"):
        bk.sort(OldProducer(TEN * 1j))


def test_lists_are_never_rounded():
    assert_same(bk.sort([2**64 - 1, 1]), np.array([1, 2**64 - 1], "uint64"))
    assert bk.argsort([2**63 + 1, 2**63, -1]).tolist() == [2, 1, 0]
    with pytest.raises(OverflowError, match="128 bits"):
        bk.sort([2**63, -1])
    with pytest.raises(OverflowError, match=f"no one dtype holds {2**53 + 1}"):
        bk.sort([2**53 + 1, 0.5])


TIMES = TEN.astype("datetime64[us]")
COLUMNS = {
    "Series": (pd.Series(TEN), TEN),
    "Index": (pd.Index(TEN / 2), TEN / 2),
    "NaN is a value": (pd.Series([np.nan, 1.0]), np.array([np.nan, 1.0])),
    "nullable": (pd.Series(TEN, dtype="Int16"), TEN.astype("int16")),
    "categorical": (pd.Series(TEN, dtype="category"), TEN),
    "Arrow-backed": (pd.Series(TEN, dtype="int64[pyarrow]"), TEN),
    "zoned": (pd.Series(TIMES).dt.tz_localize("UTC").dt.tz_convert("Etc/GMT-9"), TIMES),
    "Arrow": (pa.array(TEN)[3:], TEN[3:]),
    "Arrow bits": (pa.array(TEN > 2), TEN > 2),
    "Arrow chunks": (pa.chunked_array([TEN[:4], TEN[4:]]), TEN),
    "Arrow zoned": (pa.array(TIMES, pa.timestamp("us", "Etc/GMT-9")), TIMES),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_columns_of_pandas_and_arrow(name):
    column, values = COLUMNS[name]
    assert_same(bk.sort(column), np.sort(values))


def test_columns_of_polars():
    pl = pytest.importorskip("polars")
    assert_same(bk.sort(pl.Series(TEN)), np.sort(TEN))
    assert_same(bk.sort(pl.Series(TIMES).dt.replace_time_zone("UTC")), np.sort(TIMES))
    with pytest.raises(ValueError, match="has 1 nulls"):
        bk.sort(pl.Series([1, None]))
    with pytest.raises(TypeError, match="tuple of columns"):
        bk.sort(pl.DataFrame({"a": TEN}))


@pytest.mark.parametrize(
    ("keys", "error", "cause"),
    [
        (["a", "b"], TypeError, "strings"),
        (np.array([b"a"]), TypeError, "strings"),
        (np.array([1, 2], object), TypeError, "objects"),
        ([1, None], TypeError, "None, an object"),
        (None, TypeError, "None, an object"),
        ([TEN, TEN], TypeError, "a list of arrays; pass a tuple"),
        ([pd.Series(TEN)], TypeError, "a list of arrays"),
        ([date.min, 1], TypeError, "mixes times"),
        ({1: 2}, TypeError, "an object"),
        (TEN * 1j, TypeError, "complex"),
        (np.zeros(2, "i4,i4"), TypeError, "records"),
        (np.ma.array(TEN, mask=TEN > 4), TypeError, "masked"),
        (pd.Series(["a"]), TypeError, "objects"),
        (pd.Series([1, None], dtype="Int64"), ValueError, "1 nulls"),
        (pd.Series([1, None], dtype="int64[pyarrow]"), ValueError, "1 nulls"),
        (pd.DataFrame({"a": TEN}), TypeError, "tuple of columns"),
        (pa.array([1.0, None, None]), ValueError, "2 nulls"),
    ],
)
def test_what_is_no_array_of_numbers_is_refused_by_name(keys, error, cause):
    with pytest.raises(error, match=f"sort: keys: .*{cause}"):
        bk.sort(keys)


def test_bfloat16_without_a_numpy_dtype_comes_back_as_float32(monkeypatch):
    monkeypatch.delitem(sys.modules, "ml_dtypes", raising=False)
    table = bk.HashMap("bfloat16", "bfloat16")
    table[[1.5]] = 257
    assert_same(table.get([1.5, 1.5001]), np.array([256, 0], "float32"))


def test_torch_bfloat16_gradients_and_dtypes():
    torch = pytest.importorskip("torch")
    keys = torch.tensor([2.0, -1.5], dtype=torch.bfloat16, requires_grad=True)
    assert torch.equal(bk.sort(keys), keys.detach().flip(0))
    assert bk.HashMap(torch.bfloat16, (torch.float32, 4)).value_dtype == "float32[4]"
    assert bk.sort(torch.tensor([1j, 2j]).conj().imag).tolist() == [-2, -1]
    with pytest.raises(ValueError, match="is on meta"):
        bk.sort(torch.empty(2, device="meta"))


@pytest.mark.parametrize("has_table", [True, False])
def test_torch_tensors_with_and_without_dlpacks_function_table(has_table, monkeypatch):
    torch = pytest.importorskip("torch")
    if not has_table:
        monkeypatch.setattr(torch.Tensor, "__dlpack_c_exchange_api__", None, raising=False)
    call = _core.Call(library_of(torch.empty(0)), _core.Stream("cpu"))
    grid = torch.arange(12.0).reshape(3, 4)
    for tensor in grid, grid.T, grid[1, 2], grid[:0], torch.nn.Parameter(grid):
        assert torch.equal(call.give(call.take(tensor, "tensor")), tensor)
    assert call.give(call.take(grid, "tensor")).data_ptr() == grid.data_ptr()
    with pytest.raises(TypeError, match="tensor: is a sparse"):
        call.take(grid.to_sparse(), "tensor")


def test_jax_without_64_bits_gets_narrow_results_or_an_error():
    jax = pytest.importorskip("jax")
    with jax.enable_x64(False):
        keys = jax.numpy.array([2, 1])
        assert bk.argsort(keys).dtype == "int32"
        table = bk.HashMap("int32", "int64", device=call_for(keys).stream.device)
        table[[1, 2]] = 2**40
        with pytest.raises(OverflowError, match="jax_enable_x64"):
            table[keys]
        with pytest.raises(TypeError, match="jit"):
            jax.jit(bk.sort)(keys)


def test_a_view_cannot_change_the_size():
    with pytest.raises(ValueError, match="view"):
        _core.borrow(_core.Stream("cpu"), TEN, "array", False).view("int8")
