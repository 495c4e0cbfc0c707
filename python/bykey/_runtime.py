"""Devices, threads, memory and tracing."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from . import _core
from ._arguments import checked_count, device_name

# CUDA's legacy default stream, which PyTorch's pool knows as 0.
_LEGACY_STREAM = 1


def devices() -> list[str]:
    """`"cpu"`, and then the name of each GPU."""
    return _core.devices()


def cpu_threads() -> int:
    """How many threads a call on the CPU may use."""
    return _core.cpu_threads()


def set_cpu_threads(count: int) -> None:
    """Caps the threads of each later call on the CPU. 0, the default, means one for each core."""
    _core.set_cpu_threads(checked_count("set_cpu_threads: count", count, bits=31))


class MemoryStats(NamedTuple):
    """The state of bykey's heap on one device, in bytes."""

    #: Held by containers, results and running calls.
    in_use: int
    #: The most that `in_use` has been.
    peak: int
    #: Taken from the device.
    reserved: int
    largest_free: int


def memory_stats(device: object = "cpu") -> MemoryStats:
    """The state of bykey's heap on `device`."""
    return MemoryStats(*_core.memory_stats(device_name(device)))


def trim(device: object = "cpu") -> int:
    """Gives the heap's unused memory back to `device`, and returns its size in bytes."""
    return _core.trim(device_name(device))


def set_idle_share(share: float, device: object = "cpu") -> None:
    """Sets how much of the device's memory the heap may keep unused; by default 0.1."""
    _core.set_idle_share(device_name(device), share)


def use_torch_allocator(device: object = None) -> None:
    """Takes all later memory on a GPU, by default PyTorch's current one, from PyTorch's pool.

    It then counts in `torch.cuda.memory_allocated`, and not in `memory_stats`.
    """
    import torch

    name = device_name(f"cuda:{torch.cuda.current_device()}" if device is None else device)
    if name == "cpu":
        raise ValueError("use_torch_allocator: device is cpu, not a GPU")
    index = torch.device(name).index
    torch.cuda.init()

    def take(size: int, stream: int) -> int:
        stream = 0 if stream == _LEGACY_STREAM else stream
        try:
            return int(torch.cuda.caching_allocator_alloc(size, index, stream))
        except torch.cuda.OutOfMemoryError as error:
            raise MemoryError(str(error)) from None

    _core.set_allocator(name, take, torch.cuda.caching_allocator_delete)
    trim(name)


@contextmanager
def trace(path: str | os.PathLike[str]) -> Iterator[None]:
    """Writes the calls of all threads, with their times and memory, to a file for Perfetto."""
    file = _core.Trace(os.fspath(path))
    try:
        yield
    finally:
        file.close()
