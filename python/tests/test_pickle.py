"""The saved form of containers."""

import copy
import pickle
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest

import bykey as bk
from examples import DTYPES, python_keys
from places import HAS_GPU

#: Written by the first release of format 1. Every later version must load it.
FORMAT_1 = Path(__file__).with_name("format_1.pickle")


def contents(table):
    keys, values = table.items(like=[])
    return dict(zip(python_keys(keys), values.tolist(), strict=True))


def example(device="cpu"):
    table = bk.HashMap(("int8", "float64"), "float32[2]", device=device)
    table[[-1, 2], [np.nan, 0.5]] = [[1, 2], [3, 4]]
    return table


def signed(body):
    return body + struct.pack("<I", zlib.crc32(body))


@pytest.mark.parametrize("dtype", [*DTYPES, "bfloat16"])
@pytest.mark.parametrize("count", [0, 100])
def test_a_set_survives(place, dtype, count):
    table = bk.HashSet(dtype, device=place.device)
    table.add(list(np.arange(count).astype(dtype.replace("bfloat", "float"))))
    loaded = pickle.loads(pickle.dumps(table))
    assert repr(loaded) == repr(table)
    assert sorted(loaded) == sorted(table)


def test_a_map_loads_on_every_device(place):
    table = example(place.device)
    for device in bk.devices():
        for loaded in (bk.HashMap.from_bytes(table.to_bytes(), device=device), table.to(device)):
            assert (loaded.device, loaded.key_dtype) == (device, ("int8", "float64"))
            assert contents(loaded) == contents(table)


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copy_stands_alone(place, duplicate):
    table = example(place.device)
    other = duplicate(table)
    table.clear()
    assert (len(other), other.device) == (2, place.device)


def test_format_1_still_loads():
    assert contents(pickle.loads(FORMAT_1.read_bytes())) == contents(example())


@pytest.mark.skipif(HAS_GPU, reason="there is a GPU")
def test_a_pickle_from_a_gpu_loads_on_the_cpu_with_a_warning():
    load, (data, _) = example().__reduce__()
    with pytest.warns(RuntimeWarning, match="there is no cuda:0"):
        assert load(data, "cuda:0").device == "cpu"


def test_every_truncation_and_every_changed_byte_is_refused():
    data = example().to_bytes()
    for at in range(len(data)):
        with pytest.raises(ValueError, match="truncated"):
            bk.HashMap.from_bytes(data[:at])
        with pytest.raises(ValueError, match="from_bytes: the data"):
            bk.HashMap.from_bytes(data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda _: b"PK\x03\x04 a zip file, say", "not a bykey container"),
        (lambda _: bk.HashSet("int8").to_bytes(), "holds a HashSet"),
        (lambda body: signed(body[:8] + b"\x02" + body[9:]), "format 2, but this bykey reads 1"),
        (lambda body: signed(body[:-1]), "does not describe"),
        (lambda body: signed(body.replace(b"[2, 2]", b"[9, 9]")), "does not describe"),
        (lambda body: signed(body + b"xy"), "2 bytes follow"),
    ],
)
def test_other_data_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        bk.HashMap.from_bytes(change(example().to_bytes()[:-4]))
