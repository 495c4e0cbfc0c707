"""Order with the caller's CUDA streams, and memory shared with PyTorch."""

import gc
import subprocess
import sys

import numpy as np
import pytest

import bykey as bk
from places import CUPY, JAX_GPU, ON_GPU, TORCH_GPU, assert_same, needs_gpu

pytestmark = needs_gpu

COUNT = 100_000
FINAL = np.arange(COUNT)


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


def written_late(torch):
    """A tensor that holds zeros for a while yet, and `FINAL` once the current stream gets to it."""
    final = torch.arange(COUNT, device="cuda")
    tensor = torch.zeros_like(final)
    torch.cuda._sleep(300_000_000)
    return tensor.copy_(final)


def test_work_follows_a_side_stream_and_does_not_wait(torch):
    side, reader = torch.cuda.Stream(), torch.cuda.Stream()
    with torch.cuda.stream(side):
        for _ in range(2):  # The first turn loads kernels and takes memory, which may wait.
            side.synchronize()
            sums = bk.inclusive_scan(written_late(torch))
        assert not side.query()
    reader.wait_stream(side)
    with torch.cuda.stream(reader):
        assert_same(sums.cpu().numpy(), FINAL.cumsum())


def test_a_container_orders_calls_from_different_streams(torch):
    table = bk.HashMap("int64", "int64", capacity=4 * COUNT, device="cuda")
    keys = torch.arange(COUNT, device="cuda")
    writer, reader = torch.cuda.Stream(), torch.cuda.Stream()
    for turn in range(2):
        torch.cuda.synchronize()
        with torch.cuda.stream(writer):
            table[keys] = written_late(torch).add_(turn)
        with torch.cuda.stream(reader):
            assert_same(table.get(keys).cpu().numpy(), FINAL + turn)


def test_a_result_outlasts_the_work_of_the_stream_that_drops_it(torch):
    ones, reader = torch.ones(COUNT, dtype=torch.int64, device="cuda"), torch.cuda.Stream()
    for _ in range(2):
        sums = bk.exclusive_scan(ones)
        torch.cuda.synchronize()
        with torch.cuda.stream(reader):
            torch.cuda._sleep(300_000_000)
            copied = sums.clone()
            del sums
        bk.sort(ones)  # It would take that memory.
        torch.cuda.synchronize()
        assert_same(copied.cpu().numpy(), FINAL)


def test_a_scalar_value_needs_no_wait(torch):
    counts = bk.HashMap("int64", "int32", capacity=4 * COUNT, device="cuda")
    for _ in range(2):
        torch.cuda.synchronize()
        counts.insert_or_apply(written_late(torch), 1)
    assert not torch.cuda.current_stream().query()
    assert counts[5] == 2


def test_another_librarys_stream_is_waited_for(torch, cupy):
    keys = cupy.zeros(COUNT, "int8")
    cupy.cuda.Device().synchronize()
    with torch.cuda.stream(torch.cuda.Stream()), cupy.cuda.Stream(non_blocking=True):
        for _ in range(2):
            _, sums = bk.reduce_by_key(keys, written_late(torch))
            assert CUPY.get(sums).tolist() == [FINAL.sum()]


def test_a_result_can_be_read_by_another_library_on_its_stream(torch, cupy):
    with torch.cuda.stream(torch.cuda.Stream()), cupy.cuda.Stream(non_blocking=True):
        sums = bk.inclusive_scan(written_late(torch))
        assert_same(cupy.from_dlpack(sums).get(), FINAL.cumsum())


def test_a_cupy_stream_may_be_dropped_before_what_it_touched(cupy):
    table, results = bk.HashSet("int64", device="cuda"), []
    for key in range(200):
        with cupy.cuda.Stream(non_blocking=True):
            table.add(cupy.array([key]))
            results.append(bk.sort(cupy.array([key])))
    with cupy.cuda.Stream.ptds:
        assert table.contains(cupy.arange(200)).all()
    del table, results
    gc.collect()
    assert bk.sort(cupy.array([2, 1])).tolist() == [1, 2]


def test_jax_arrays_still_being_computed():
    jax = pytest.importorskip("jax")
    slow = jax.jit(lambda x: jax.lax.fori_loop(0, 2000, lambda _, y: jax.numpy.roll(y, 50), x))
    assert_same(JAX_GPU.get(bk.inclusive_scan(slow(JAX_GPU.put(FINAL)))), FINAL.cumsum())


@pytest.mark.parametrize("place", ON_GPU, ids=str)
def test_data_on_another_device_names_both(place):
    with pytest.raises(ValueError, match="keys: is on cuda:0, but the call runs on cpu"):
        bk.HashSet("int64").add(place.put([1]))
    with pytest.raises(ValueError, match="keys: is on cpu, but the call runs on cuda:0"):
        bk.HashSet("int64", device="cuda").add(np.array([1]))
    with pytest.raises(ValueError, match="values: is on cpu, but the call runs on cuda:0"):
        bk.reduce_by_key(place.put([1]), np.array([1]))


def test_pinned_tensors_are_on_the_cpu(torch):
    assert bk.sort(torch.tensor([2, 1]).pin_memory()).tolist() == [1, 2]
    assert TORCH_GPU.get(bk.sort_by_key(TORCH_GPU.put([2, 1]), [5, 6])[1]).tolist() == [6, 5]


SHARED_POOL = """
import torch, bykey as bk

bk.use_torch_allocator()
keys = torch.arange(1_000_000, device="cuda")
before = torch.cuda.memory_allocated()
table = bk.HashMap("int64", "int64", device="cuda")
table[keys] = keys
with torch.cuda.stream(torch.cuda.Stream()):
    assert torch.equal(table[keys], keys)
assert torch.cuda.memory_allocated() >= before + table.nbytes
assert bk.memory_stats("cuda").reserved == 0
try:
    torch.cuda.set_per_process_memory_fraction(0.02)
    table.reserve(10**9)
except MemoryError:
    assert len(table) == len(keys)
else:
    raise AssertionError("the limit was passed")
del table
assert torch.cuda.memory_allocated() == before
zeros = torch.zeros(2**27, dtype=torch.int8, device="cuda")
total = torch.cuda.get_device_properties(0).total_memory
torch.cuda.set_per_process_memory_fraction(2**29 / total)  # Too little for a length for each key.
assert bk.run_length_encode(zeros)[1].tolist() == [2**27]
left_for_the_exit = bk.sort(keys), bk.HashSet("int8", device="cuda")
"""


def test_pytorchs_allocator_can_serve(torch):
    subprocess.run([sys.executable, "-c", SHARED_POOL], check=True, timeout=120)
