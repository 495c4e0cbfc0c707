"""Bloom filters against the files that pyarrow writes, and HyperLogLog."""

import copy
import io
import pickle
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import bykey as bk
from places import assert_same

NUMBERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
NUMBERS += ["float16", "float32", "float64"]


def filter_by_pyarrow(keys):
    """The header and bitset that pyarrow writes for a column. Each row is a fixed-length value."""
    pa = pytest.importorskip("pyarrow", minversion="25")
    parquet = pytest.importorskip("pyarrow.parquet")
    if keys.ndim > 1:
        keys = pa.array([row.tobytes() for row in keys], pa.binary(keys[0].nbytes))
    file = io.BytesIO()
    options = {"key": {"ndv": len(keys), "fpp": 0.01}}
    parquet.write_table(pa.table({"key": keys}), file, bloom_filter_options=options)
    chunk = parquet.read_metadata(file).row_group(0).column(0)
    return file.getvalue()[chunk.bloom_filter_offset :][: chunk.bloom_filter_length]


def check_against_pyarrow(place, keys, key_dtype):
    stored = filter_by_pyarrow(keys)
    theirs = bk.BloomFilter.from_bytes(stored, key_dtype, format="parquet", device=place.device)
    ours = bk.BloomFilter(key_dtype, num_bytes=theirs.num_bytes, device=place.device)
    ours.add(place.put(keys))
    assert ours.to_bytes("parquet") == stored
    assert stored.endswith(ours.to_bytes())
    assert place.get(theirs.contains(place.put(keys))).all()


@pytest.mark.parametrize("dtype", [*NUMBERS, "datetime64[ns]"])
def test_the_bytes_are_those_of_a_parquet_file(place, dtype):
    keys = np.frombuffer(np.random.default_rng(1).bytes(40_000), dtype).copy()
    if keys.dtype.kind == "f":
        keys = np.append(keys[~np.isnan(keys) & (keys != 0)], np.array([-0.0, np.nan], dtype))
    if not place.holds(keys):
        pytest.skip("only NumPy has times")
    check_against_pyarrow(place, keys, dtype)


@pytest.mark.parametrize("width", [2, 3, 4, 8, 13, 16, 32, 45, 64])
def test_rows_are_hashed_as_fixed_length_values(place, width):
    keys = np.random.default_rng(width).integers(0, 256, (2000, width), np.uint8)
    check_against_pyarrow(place, keys, ("uint8", width))


def test_zeros_and_nans_of_a_parquet_file_are_found(place):
    odd_nan = np.array([0x7FF8_0000_0000_0123], np.uint64).view(np.float64)[0]
    stored = filter_by_pyarrow(np.array([-0.0, odd_nan]))
    theirs = bk.BloomFilter.from_bytes(stored, "float64", format="parquet", device=place.device)
    found = theirs.contains(place.put([0.0, -0.0, np.nan, 1.0]))
    assert place.get(found).tolist() == [True, True, True, False]


def test_a_filter_keeps_to_its_rate(place):
    seen = bk.BloomFilter(items=100_000, false_positive_rate=0.02, device=place.device)
    seen.add(place.put(np.arange(100_000)))
    found = place.get(seen.contains(place.put(np.arange(400_000).reshape(4, -1))))
    assert found[0].all()
    assert seen.false_positive_rate(100_000) == pytest.approx(0.02, rel=0.01)
    assert 0.016 < found[1:].mean() < 0.025


def test_the_first_batch_sets_the_key_type():
    seen = bk.BloomFilter(num_bytes=4096)
    seen.add([])
    assert seen.key_dtype is None
    seen.add(np.array([1, 2], np.int32))
    assert seen.key_dtype == "int32"
    assert_same(seen.contains([1, 3, 2**32 + 1]), np.array([True, False, False]))
    assert 2.0 in seen
    with pytest.raises(OverflowError):
        seen.add([2**40])
    assert bk.BloomFilter.from_bytes(seen.to_bytes()).contains(np.array([1, 2], np.int32)).all()


def test_filters_intersect(place):
    left, right = (bk.BloomFilter(num_bytes=4096, device=place.device) for _ in range(2))
    left.add(place.put([1, 2]))
    right.add(place.put([2, 3]))
    left.intersect(right)
    assert place.get(left.contains(place.put([1, 2, 3]))).tolist() == [False, True, False]


def new_filter(**options):
    return bk.BloomFilter(num_bytes=4096, **options)


each_kind = pytest.mark.parametrize("new", [new_filter, bk.HyperLogLog])


@each_kind
def test_merged_halves_equal_the_whole(place, new):
    keys = np.arange(2000), np.arange(2000, dtype=np.float32)
    whole = new()
    whole.add(keys)
    merged = new(device=place.device)
    for half in slice(1000), slice(1000, None):
        part = new(device=place.device)
        part.add(place.put(tuple(column[half] for column in keys)))
        merged.merge(part)
    merged.merge(merged)
    merged.merge(new(device=place.device))
    assert merged.to_bytes() == whole.to_bytes()
    merged.clear()
    assert merged.to_bytes() == new(key_dtype=whole.key_dtype).to_bytes()


@each_kind
@pytest.mark.parametrize("key_dtype", [None, "uint16"])
def test_copies_are_equal_and_independent(place, new, key_dtype):
    original = new(key_dtype=key_dtype, device=place.device)
    if key_dtype:
        original.add([1, 2, 3])
    before = original.to_bytes()
    for twin in copy.copy(original), pickle.loads(pickle.dumps(original)), original.to("cpu"):
        assert (twin.to_bytes(), twin.key_dtype) == (before, key_dtype)
        twin.add([4.0])
        assert twin.to_bytes() != before == original.to_bytes()


@each_kind
def test_a_mask_leaves_keys_out(place, new):
    masked, plain = (new(key_dtype="int32", device=place.device) for _ in range(2))
    masked.add(place.put([1, 2, 2**40]), mask=place.put([True, False, False]))
    plain.add([1])
    assert masked.to_bytes() == plain.to_bytes()
    if new is new_filter:
        assert masked.contains([1, 1, 2**32 + 1], mask=[False, True, True]).tolist() == [0, 1, 0]


@pytest.mark.parametrize(
    ("dtypes", "checksum"),
    [
        (("int32", "int32"), 2115999055),
        (("int16", "float64"), 416773760),
        (("datetime64[s]",), 4218313360),
        (("datetime64[s]", "uint8", "float32"), 4237636781),
    ],
)
def test_the_bytes_for_key_columns_are_those_of_format_1(dtypes, checksum):
    sketch = bk.HyperLogLog(precision=8)
    sketch.add(tuple(np.arange(-500, 500).astype(dtype) for dtype in dtypes))
    assert zlib.crc32(sketch.to_bytes()) == checksum


@each_kind
def test_two_threads_merge_each_into_the_other(new):
    pair = [new(key_dtype="int64"), new(key_dtype="int64")]
    pair[0].add([1])
    pair[1].add([2])
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda i: [pair[i].merge(pair[1 - i]) for _ in range(500)], [0, 1]))
    assert pair[0].to_bytes() == pair[1].to_bytes()


def test_a_sketch_estimates_and_goes_to_bytes(place):
    sketch = bk.HyperLogLog(relative_error=0.02, seed=3, device=place.device)
    assert (sketch.precision, sketch.seed, sketch.estimate()) == (12, 3, 0)
    sketch.add(place.put(np.arange(300_000) % 100_000, np.int32))
    assert sketch.estimate() == pytest.approx(100_000, rel=3 * sketch.relative_error)
    loaded = bk.HyperLogLog.from_bytes(sketch.to_bytes())
    assert (loaded.key_dtype, loaded.estimate()) == ("int32", sketch.estimate())


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (bk.BloomFilter, TypeError, "either num_bytes"),
        (lambda: bk.BloomFilter(num_bytes=32, items=1), TypeError, "either num_bytes"),
        (lambda: bk.BloomFilter(num_bytes=-32), ValueError, "num_bytes is -32"),
        (lambda: bk.BloomFilter(num_bytes=100), ValueError, "multiple of 32"),
        (lambda: bk.BloomFilter(items=1, false_positive_rate=0), ValueError, "between 0 and 1"),
        (lambda: bk.BloomFilter.from_bytes(b""), ValueError, "0 bytes"),
        (lambda: bk.BloomFilter.from_bytes(b"\x15", format="parquet"), ValueError, "truncated"),
        (lambda: new_filter().to_bytes("orc"), ValueError, "format is 'orc'"),
        (lambda: new_filter().merge(bk.BloomFilter(num_bytes=32)), ValueError, "32 bytes"),
        (lambda: new_filter().merge(bk.HyperLogLog()), TypeError, "other is a HyperLogLog"),
        (lambda: bk.HyperLogLog("int8").merge(bk.HyperLogLog("int64")), TypeError, "int64"),
        (lambda: bk.HyperLogLog(precision=19), ValueError, "4 to 18"),
        (lambda: bk.HyperLogLog(precision=9, relative_error=0.1), TypeError, "either"),
        (lambda: bk.HyperLogLog.from_bytes(bk.HyperLogLog().to_bytes()[:-1]), ValueError, "trunc"),
        (
            lambda: bk.HyperLogLog.from_bytes(bk.HyperLogLog().to_bytes(), "int8"),
            ValueError,
            "int8",
        ),
    ],
)
def test_bad_arguments_are_refused_with_the_cause(call, error, cause):
    with pytest.raises(error, match=cause):
        call()
