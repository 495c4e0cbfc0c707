"""The keys that the benchmark runs on. Both NumPy and PyTorch can hold them."""

import gzip
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np

GENOME = Path(__file__).parents[2] / "examples" / "data" / "G27.fasta.gz"
LARGE_PRIME = 2_654_435_761


def random_words(machine, count):
    return machine.integers(-(2**63), 2**63 - 1, count)


def scattered(dtype, bits=64):
    """Distinct numbers all over `dtype`, or below `2**bits`."""

    def draw(machine, count):
        words = machine.xp.arange(count) * 0x2545F4914F6CDD1D
        return machine.cast(words if bits == 64 else words % 2**bits, dtype)

    return draw


def rows_of(dtype, width):
    def draw(machine, count):
        others = [machine.cast(machine.integers(0, 100, count), dtype) for _ in range(width - 1)]
        return machine.xp.stack([*others, scattered(dtype)(machine, count)], 1)

    return draw


def two_columns(machine, count):
    return machine.cast(machine.integers(0, 100, count), "int16"), random_words(machine, count)


@cache
def genome_kmers():
    """The distinct 31-mers of a genome, in its order."""
    text = b"".join(gzip.decompress(GENOME.read_bytes()).splitlines()[1:])
    letters = np.frombuffer(text, np.uint8).astype(np.int64) >> 1 & 3
    kmers = sum(letters[i : len(letters) - 30 + i] << 2 * i for i in range(31))
    return kmers[np.sort(np.unique(kmers, return_index=True)[1])]


def kmers(machine, count):
    present = genome_kmers()[: count // 2]
    return machine.xp.asarray(np.concatenate([present, ~present]))


def uniform(machine, rows, distinct):
    return machine.integers(0, distinct, rows)


def in_turn(machine, rows, distinct):
    return machine.xp.arange(rows) % distinct


def zipf(machine, rows, distinct):
    """Rank r comes with odds of about 1 / r."""
    exponents = machine.cast(machine.integers(0, 2**30, rows), "float64") / 2**30
    return machine.cast((distinct + 1) ** exponents, "int64") - 1


@dataclass(frozen=True)
class Kind:
    """Keys are `pick`ed from the first half of a `pool` of distinct ones."""

    pool: Callable
    #: The size of that half, unless there are fewer rows.
    distinct: int
    pick: Callable = uniform
    is_wide: bool = False


KINDS = {
    "100": Kind(random_words, 100),
    "1e5": Kind(random_words, 10**5),
    "1e7": Kind(random_words, 10**7),
    "equal": Kind(random_words, 1),
    "zipf": Kind(random_words, 10**7, zipf),
    "consecutive": Kind(lambda machine, count: machine.xp.arange(count), 10**9, in_turn),
    "strided": Kind(lambda machine, count: machine.xp.arange(count) << 32, 10**7),
    "31-mers": Kind(kmers, 1_500_000, in_turn),
    "int8": Kind(scattered("int8"), 2**7),
    "int16": Kind(scattered("int16"), 2**15),
    "int32": Kind(scattered("int32"), 10**6),
    "float32": Kind(scattered("float32", 24), 10**6),
    "int32[3]": Kind(rows_of("int32", 3), 10**6, is_wide=True),
    "int64[8]": Kind(rows_of("int64", 8), 10**6, is_wide=True),
    "int16,int64": Kind(two_columns, 10**6, is_wide=True),
}
#: Random 64-bit keys, from pools of three sizes.
PLAIN_KINDS = ["100", "1e5", "1e7"]


def take(keys, index):
    return tuple(column[index] for column in keys) if isinstance(keys, tuple) else keys[index]


class Inputs:
    """The arrays for one kind of keys and one number of rows, made when they are first needed."""

    def __init__(self, machine, kind, rows):
        self.machine, self.rows, self.is_wide = machine, rows, kind.is_wide
        self.distinct = min(kind.distinct, rows)
        self._pool = kind.pool(machine, 2 * self.distinct)
        self._picks = kind.pick(machine, rows, self.distinct)
        self.keys = take(self._pool, self._picks)
        self.values = machine.integers(0, 100, rows)
        self.right_rows = machine.xp.arange(self.distinct)
        #: Every key that may be among `keys`, once, and in another order than theirs.
        self.right = take(self._pool, self.right_rows * LARGE_PRIME % self.distinct)

    @cached_property
    def members(self):
        """Half of them are in `right`."""
        return take(self._pool, 2 * self.right_rows)

    @cached_property
    def absent(self):
        return take(self._pool, self._picks + self.distinct)

    @cached_property
    def ids(self):
        return self._picks

    @cached_property
    def runs(self):
        return self.machine.sort(self.keys)

    @cached_property
    def sorted_right(self):
        return self.machine.sort(self.right)

    @cached_property
    def offsets(self):
        """Of `distinct` segments that are not empty."""
        return self.machine.xp.arange(self.distinct + 1) * self.rows // self.distinct

    @property
    def key_dtype(self):
        if isinstance(self.keys, tuple):
            return tuple(column.dtype for column in self.keys)
        return self.keys.dtype, tuple(self.keys.shape[1:])


def columns_of(keys):
    if isinstance(keys, tuple):
        return list(keys)
    return [keys] if keys.ndim == 1 else list(keys.T)
