"""Devices, threads, forks, memory and tracing."""

import json
import subprocess
import sys
import threading

import numpy as np
import pytest

import bykey as bk
from places import needs_gpu


def run(script):
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)


FORKED = """
import os, numpy as np, bykey as bk

def work(device):
    keys = np.arange(1_000_000)
    table = bk.HashSet("int64", device=device)
    table.add(keys if device == "cpu" else [1, 2])
    return len(table) > 1 and bk.sort(keys[::-1])[0] == 0

{before}
if os.fork() == 0:
    os._exit(0 if work({device!r}) else 1)
assert os.wait()[1] == 0 and work({device!r})
"""


def test_a_forked_child_goes_on_with_cpu_work():
    run(FORKED.format(before="assert work('cpu')", device="cpu"))


@needs_gpu
def test_a_child_forked_after_import_may_use_the_gpu():
    run(FORKED.format(before="", device="cuda"))


def test_import_needs_only_numpy():
    others = {"torch", "cupy", "jax", "pandas", "polars", "pyarrow"}
    run(f"import sys, bykey; bykey.sort([1]); assert not {others} & set(sys.modules)")


def test_a_missing_gpu_is_an_error():
    with pytest.raises(bk.DeviceError):
        bk.HashSet("int8", device=f"cuda:{len(bk.devices()) - 1}")
    with pytest.raises(ValueError, match="tpu"):
        bk.HashSet("int8", device="tpu")


def test_the_gil_is_released_during_work():
    keys = np.random.default_rng(0).random(2_000_000)
    bk.sort(keys)
    go, ran = threading.Event(), []
    other = threading.Thread(target=lambda: (go.wait(), ran.append(True)))
    other.start()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # Now only a call that lets go of the GIL lets the other run.
    try:
        go.set()
        assert any(bk.sort(keys) is not None and ran for _ in range(100))
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_threads_can_be_capped():
    bk.set_cpu_threads(1)
    assert bk.cpu_threads() == 1
    bk.set_cpu_threads(0)
    with pytest.raises(ValueError, match="count is -1"):
        bk.set_cpu_threads(-1)


def test_results_count_as_memory_in_use_until_they_are_dropped(place):
    keys = place.put(np.arange(5_000_000))
    before = bk.memory_stats(place.device).in_use
    result = bk.inclusive_scan(keys)
    stats = bk.memory_stats(place.device)
    assert stats.reserved >= stats.peak >= stats.in_use >= before + 40_000_000
    del result
    assert bk.memory_stats(place.device).in_use <= before
    assert bk.trim(place.device) >= 40_000_000
    with pytest.raises(ValueError, match="share"):
        bk.set_idle_share(2, place.device)


def test_a_trace_holds_the_calls_in_its_block(place, tmp_path):
    keys, path = place.put([3, 1, 2]), tmp_path / "trace.json"
    with bk.trace(path):
        bk.argsort(keys)
    bk.inclusive_scan(keys)
    calls = [event for event in json.loads(path.read_text()) if event["ph"] == "X"]
    assert {(call["name"], call["args"]["items"]) for call in calls} == {("argsort", 3)}
    with pytest.raises(ValueError, match="missing"), bk.trace(tmp_path / "missing" / "trace.json"):
        pass
