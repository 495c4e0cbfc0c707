"""Batch work by key on CPUs and CUDA GPUs: hash tables, unique, group-by, join, scans and sorts.

Calls take arrays of NumPy, PyTorch, CuPy, JAX or any other DLPack library, columns of pandas,
Polars or Arrow, and lists. They run on the device of their first array, on its library's current
stream, and return that library's arrays.
"""

from ._core import DeviceError, __version__
from ._groups import GroupAccumulator, group_by, unique
from ._indexes import KeyIndex, MultiMap, MultiSet
from ._joins import JoinIndex, isin, join, join_size
from ._ordered import (
    argsort,
    exclusive_scan,
    inclusive_scan,
    reduce,
    reduce_by_key,
    run_length_encode,
    searchsorted,
    segmented_reduce,
    sort,
    sort_by_key,
)
from ._runtime import (
    MemoryStats,
    cpu_threads,
    devices,
    memory_stats,
    set_cpu_threads,
    set_idle_share,
    trace,
    trim,
    use_torch_allocator,
)
from ._sketches import BloomFilter, HyperLogLog
from ._tables import HashMap, HashSet

__all__ = [
    "BloomFilter",
    "DeviceError",
    "GroupAccumulator",
    "HashMap",
    "HashSet",
    "HyperLogLog",
    "JoinIndex",
    "KeyIndex",
    "MemoryStats",
    "MultiMap",
    "MultiSet",
    "__version__",
    "argsort",
    "cpu_threads",
    "devices",
    "exclusive_scan",
    "group_by",
    "inclusive_scan",
    "isin",
    "join",
    "join_size",
    "memory_stats",
    "reduce",
    "reduce_by_key",
    "run_length_encode",
    "searchsorted",
    "segmented_reduce",
    "set_cpu_threads",
    "set_idle_share",
    "sort",
    "sort_by_key",
    "trace",
    "trim",
    "unique",
    "use_torch_allocator",
]
