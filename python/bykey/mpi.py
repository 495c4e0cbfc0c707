"""Tables, unique, group-by and join over the ranks of an mpi4py communicator.

Every rank makes each call, with a batch of its own. The result is that of one process on all
batches, laid end to end in rank order, and each rank gets the part whose keys it owns. Row numbers
count through all batches. An error on one rank is raised on all.

It needs mpi4py: install `bykey[mpi]`.
"""

from . import _core
from ._arguments import checked_count
from ._call import Array, ArrayLike, call_for
from ._core import is_columns
from ._groups import Aggregate, Order, Values, _pairs, _take_pairs
from ._mpi_tables import ShardedMap, ShardedSet
from ._mpi_team import Comm, Communicator, communicator_of

__all__ = ["Communicator", "ShardedMap", "ShardedSet", "group_by", "join", "unique"]


def unique(
    comm: Comm,
    keys: ArrayLike,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    *,
    sorted: bool = True,
) -> Array:
    """The distinct keys that this rank owns, as `bykey.unique` gives them along axis 0.

    The inverse is for this rank's rows, and indexes the keys of all ranks, laid end to end.
    """
    ranks = communicator_of(comm)

    def work() -> Array:
        call = call_for(keys)
        columns = call.take_keys(keys, "unique: keys")
        _require_same_dtypes(ranks, "unique", columns)
        wanted = bool(return_index), bool(return_inverse), bool(return_counts)
        found, parts = _core.sharded_unique(
            call.stream, columns, bool(sorted), *wanted, ranks._team
        )
        distinct = call.give_keys(found, is_columns(keys))
        return (distinct, *call.give_all(parts)) if parts else distinct

    return ranks.together(work)


def group_by(
    comm: Comm,
    keys: ArrayLike,
    values: Values,
    op: Aggregate | None = None,
    *,
    order: Order = "first_seen",
    reproducible: bool = False,
    ddof: int = 1,
) -> tuple[Array, ...]:
    """The groups that this rank owns, as `bykey.group_by` gives them."""
    ranks = communicator_of(comm)

    def work() -> tuple[Array, ...]:
        pairs = _pairs("group_by", values, op)
        call = call_for(keys, pairs)
        columns = call.take_keys(keys, "group_by: keys")
        taken = _take_pairs(call, pairs, "group_by: values")
        _require_same_dtypes(ranks, "group_by", [*columns, *(rows for rows, _ in taken if rows)])
        options = order, bool(reproducible), checked_count("group_by: ddof", ddof, bits=32)
        groups, results = _core.sharded_group_by(call.stream, columns, taken, *options, ranks._team)
        return call.give_keys(groups, is_columns(keys)), *call.give_all(results)

    return ranks.together(work)


def join(comm: Comm, left: ArrayLike, right: ArrayLike) -> tuple[Array, ...]:
    """The left and right rows of the inner join's pairs whose keys this rank owns."""
    ranks = communicator_of(comm)

    def work() -> tuple[Array, ...]:
        call = call_for(left, right)
        sides = call.take_keys(left, "join: left"), call.take_keys(right, "join: right")
        _require_same_dtypes(ranks, "join", [*sides[0], *sides[1]])
        return call.give_all(_core.sharded_join(call.stream, *sides, ranks._team))

    return ranks.together(work)


def _require_same_dtypes(ranks: Communicator, name: str, arrays: list[_core.Array]) -> None:
    """The library sees only their numbers, and would take seconds and days for the same."""
    names = (_core.RowFormat(array.dtype, array.shape[1:]).name for array in arrays)
    ranks._team.require_same(name, ", ".join(names))
