"""The tests of bykey.mpi, which test_mpi.py starts on several ranks.

Every rank makes the same input, passes its own piece, and compares with one process.
"""

import numpy as np
import pytest
from mpi4py import MPI

import bykey as bk
from bykey import mpi
from places import assert_same

WORLD = MPI.COMM_WORLD
IS_LAST = WORLD.rank == WORLD.size - 1
ROWS = 12_000


def mine(rows):
    """Rank 0 has most rows, and rank 1 of three has none."""
    if isinstance(rows, tuple):
        return tuple(map(mine, rows))
    cuts = [0, *[len(rows) * 9 // 10] * (WORLD.size - 1), len(rows)]
    return rows[cuts[WORLD.rank] : cuts[WORLD.rank + 1]]


def of_all_ranks(columns):
    return tuple(np.concatenate(WORLD.allgather(column)) for column in columns)


def by_first(columns):
    order = np.argsort(columns[0], kind="stable")
    return tuple(column[order] for column in columns)


@pytest.fixture(params=[50, 10**6], ids=["repeated", "seldom repeated"])
def keys(request):
    return np.random.default_rng(1).integers(request.param, size=ROWS)


@pytest.fixture(params=["one round", "staged rounds"])
def comm(request):
    if request.param == "one round":
        return WORLD
    return mpi.Communicator(WORLD, seed=3, round_bytes=30_000, staging="always")


def test_a_map_equals_one_map(place, comm, keys):
    values = np.arange(ROWS, dtype="int32")
    plain = bk.HashMap("int64", "int32")
    sharded = mpi.ShardedMap(comm, "int64", "int32", device=place.device)
    for shift, name in enumerate(["insert", "update", "insert_or_apply"]):
        before = len(plain)
        getattr(plain, name)(keys + shift, values)
        new = getattr(sharded, name)(place.put(mine(keys + shift)), place.put(mine(values)))
        assert new == len(plain) - before
        assert_same(by_first(of_all_ranks(place.get(sharded.items()))), by_first(plain.items()))

    assert sharded.erase(place.put(mine(keys[:20]))) == plain.erase(keys[:20])
    assert sharded.size() == len(plain)
    queries = place.put(mine(keys))
    assert_same(place.get(sharded.find(queries)), plain.find(mine(keys)))
    assert_same(place.get(sharded.get(queries, WORLD.rank)), plain.get(mine(keys), WORLD.rank))
    assert_same(place.get(sharded.contains(queries)), plain.contains(mine(keys)))
    sharded.clear()
    assert sharded.size() == 0


def test_a_set_takes_columns_and_never_wraps_a_key():
    seen = mpi.ShardedSet(WORLD, ("int32", "float64"))
    seen.reserve(100)
    assert seen.add(([0, 0], [-0.0, np.nan])) == 2
    assert seen.contains(([0, 0, 2**32], [0.0, -np.nan, 0.0])).tolist() == [True, True, False]
    assert WORLD.allreduce(len(seen.keys()[0])) == 2


def test_unique_equals_numpy(place, comm, keys):
    distinct, first, inverse, counts = place.get(
        mpi.unique(comm, place.put(mine(keys)), True, True, True)
    )
    assert_same(distinct, np.sort(distinct))
    found = of_all_ranks((distinct, first, counts))
    assert_same(by_first(found), np.unique(keys, return_index=True, return_counts=True))
    assert_same(found[0][inverse], mine(keys))


def test_group_by_equals_one_process(place, comm, keys):
    values = np.random.default_rng(2).integers(9, size=(ROWS, 2)).astype("float32")
    ops = ["sum", "count", "min", "mean", "first", "last", "argmax"]
    own = place.put(mine(values))
    found = place.get(mpi.group_by(comm, place.put(mine(keys)), [(own, op) for op in ops]))
    whole = bk.group_by(keys, [(values, op) for op in ops])
    assert_same(by_first(of_all_ranks(found)), by_first(whole))
    assert_same(found[0], whole[0][np.isin(whole[0], found[0])])


def test_join_equals_one_process(place, comm, keys):
    right = keys[:300].astype("int32")
    found = place.get(mpi.join(comm, place.put(mine(keys)), place.put(mine(right))))
    assert_same(by_first(of_all_ranks(found)), bk.join(keys, right))


@pytest.mark.parametrize("left", ["int8", "int64", "uint64"])
def test_join_compares_by_value_where_one_rank_has_a_key_that_does_not_fit(left):
    sides = np.array([1, 2, 3], left), np.array([3] * 18 + [-1, 2**40], "int64")
    found = mpi.join(WORLD, *map(mine, sides))
    assert_same(by_first(of_all_ranks(found)), bk.join(*sides))


def agreed(kind, match, work):
    with pytest.raises(kind, match=match) as raised:
        work()
    assert len(set(WORLD.allgather(str(raised.value)))) == 1


def test_an_error_on_one_rank_is_raised_on_all():
    table = mpi.ShardedMap(WORLD, "int32", "int32")
    agreed(OverflowError, "1099511627776", lambda: table.insert([2**40 if IS_LAST else 1], 1))
    agreed(TypeError, "keys", lambda: table.get(["a"] if IS_LAST else [1]))
    agreed(ValueError, "values", lambda: mpi.group_by(WORLD, [1], [1, 2][: 1 + IS_LAST], "sum"))
    agreed(ValueError, "capacity", lambda: table.reserve(2**60 if IS_LAST else 0))
    ranks = mpi.Communicator(WORLD)
    agreed(MemoryError, None, lambda: ranks.together(lambda: bytes(2**60 * IS_LAST)))
    agreed(RuntimeError, "ZeroDivisionError", lambda: ranks.together(lambda: 1 / (not IS_LAST)))
    assert table.insert([1], 1) == 1


@pytest.mark.skipif(WORLD.size == 1, reason="one rank cannot differ")
def test_ranks_that_differ_are_told_so():
    times = np.array([1], "datetime64[D]" if IS_LAST else "datetime64[s]")
    agreed(ValueError, "ranks differ.*datetime64", lambda: mpi.unique(WORLD, times))
    agreed(ValueError, "ranks differ", lambda: mpi.ShardedSet(WORLD, times.dtype))
    op = "min" if IS_LAST else "max"
    agreed(ValueError, "ranks differ", lambda: mpi.group_by(WORLD, [1], [1], op))
    agreed(ValueError, "staging", lambda: mpi.Communicator(WORLD, staging="never"[IS_LAST:]))


def test_a_table_outlives_its_communicator():
    with pytest.raises(TypeError, match="Intracomm"):
        mpi.unique([1], [1])
    alone = WORLD.Split(WORLD.rank)
    seen = mpi.ShardedSet(alone, "int64")
    alone.Free()
    assert seen.add([WORLD.rank]) == 1
