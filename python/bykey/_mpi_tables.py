"""Maps and sets whose keys are spread over ranks."""

from collections.abc import Callable
from typing import NoReturn, TypeVar

from . import _core, _dtypes
from ._arguments import checked_count
from ._call import Array, ArrayLike, take_setting, take_values
from ._core import Call
from ._dtypes import DTypeLike
from ._mpi_team import Comm, communicator_of
from ._ordered import Op
from ._resident import Resident

_T = TypeVar("_T")


class _ShardedTable(Resident):
    def __init__(
        self,
        comm: Comm,
        key_dtype: DTypeLike,
        value_dtype: DTypeLike | None,
        capacity: int,
        device: object,
    ) -> None:
        self._ranks = communicator_of(comm)

        def open_store() -> _core.ShardedTable:
            Resident.__init__(self, device)
            self._has_columns = _dtypes.is_columns(key_dtype)
            key = _dtypes.key_formats(key_dtype)
            value = None if value_dtype is None else _dtypes.row_format(value_dtype)
            team = self._ranks._team
            names = ", ".join(each.name for each in [*key, value] if each)
            team.require_same("ShardedMap" if value else "ShardedSet", names)
            size = checked_count("capacity", capacity)
            return _core.ShardedTable(self._stream(), team, key, value, size)

        self._store = self._ranks.together(open_store)

    def contains(self, keys: ArrayLike) -> Array:
        """For each of this rank's keys, whether it is present."""
        return self._find("contains", keys, with_values=False)[0]

    def erase(self, keys: ArrayLike) -> int:
        """Removes the keys, and returns how many went on all ranks."""
        return self._run("erase", keys, None, lambda c, taken: self._store.erase(c.stream, taken))

    def size(self) -> int:
        """The number of keys on all ranks. There is no `len`, which Python calls unasked."""
        return self._ranks.together(lambda: self._store.size(self._stream()))

    def clear(self) -> None:
        """Removes all keys."""
        self._ranks.together(lambda: self._store.clear(self._stream()))

    def reserve(self, capacity: int) -> None:
        """Makes room for about `capacity` keys in all."""
        self._ranks.together(
            lambda: self._store.reserve(self._stream(), checked_count("capacity", capacity))
        )

    def keys(self, *, like: ArrayLike | None = None) -> Array:
        """The keys that this rank owns, in no set order. Not collective."""
        return self._items(like)[0]

    def __reduce__(self) -> NoReturn:
        raise TypeError("a sharded table cannot be copied or pickled; save each rank's items")

    def _run(
        self,
        name: str,
        keys: ArrayLike,
        values: ArrayLike | None,
        work: Callable[[Call, list[_core.Array]], _T],
    ) -> _T:
        def take_and_work() -> _T:
            call = self._call_for(keys, values)
            return work(call, call.take_batch(keys, f"{name}: keys", self._has_columns))

        return self._ranks.together(take_and_work)

    def _find(
        self, name: str, keys: ArrayLike, with_values: bool, default: ArrayLike | None = None
    ) -> tuple[Array, ...]:
        def work(call: Call, taken: list[_core.Array]) -> tuple[Array, ...]:
            fallback = take_setting(call, default, f"{name}: default")
            return call.give_all(self._store.find(call.stream, taken, with_values, fallback))

        return self._run(name, keys, None, work)

    def _items(self, like: ArrayLike | None) -> tuple[Array, Array]:
        call = self._call_like(like)
        keys, values = self._store.items(call.stream)
        return call.give_keys(keys, self._has_columns), values and call.give(values)


class ShardedSet(_ShardedTable):
    """A `HashSet` over the ranks of `comm`. `capacity` is for all of them."""

    def __init__(
        self, comm: Comm, key_dtype: DTypeLike, *, capacity: int = 0, device: object = "cpu"
    ) -> None:
        super().__init__(comm, key_dtype, None, capacity, device)

    def add(self, keys: ArrayLike) -> int:
        """Adds the keys, and returns how many were new on all ranks."""
        return self._run(
            "add", keys, None, lambda c, taken: self._store.insert(c.stream, taken, None, False)
        )


class ShardedMap(_ShardedTable):
    """A `HashMap` over the ranks of `comm`. `capacity` is for all of them.

    Inserts return how many keys were new on all ranks.
    """

    def __init__(
        self,
        comm: Comm,
        key_dtype: DTypeLike,
        value_dtype: DTypeLike,
        *,
        capacity: int = 0,
        device: object = "cpu",
    ) -> None:
        super().__init__(comm, key_dtype, value_dtype, capacity, device)

    def insert(self, keys: ArrayLike, values: ArrayLike) -> int:
        """Adds the keys that are absent. Of equal keys, the first of the lowest rank wins."""
        return self._change("insert", keys, values, self._store.insert, False)

    def update(self, keys: ArrayLike, values: ArrayLike) -> int:
        """Inserts or replaces. Of equal keys, the last of the highest rank wins."""
        return self._change("update", keys, values, self._store.insert, True)

    def __setitem__(self, keys: ArrayLike, values: ArrayLike) -> None:
        self.update(keys, values)

    def insert_or_apply(self, keys: ArrayLike, values: ArrayLike, op: Op = "sum") -> int:
        """Adds the keys that are absent, and folds each other value into the one that is there."""
        return self._change("insert_or_apply", keys, values, self._store.apply, op)

    def get(self, keys: ArrayLike, default: ArrayLike | None = None) -> Array:
        """The value of each of this rank's keys, or `default`, which is zero if not given."""
        return self._find("get", keys, with_values=True, default=default)[1]

    def find(self, keys: ArrayLike) -> tuple[Array, Array]:
        """The value of each of this rank's keys, or zero, and whether it was found."""
        found, values = self._find("find", keys, with_values=True)
        return values, found

    def items(self, *, like: ArrayLike | None = None) -> tuple[Array, Array]:
        """The keys that this rank owns and their values, in no set order. Not collective."""
        return self._items(like)

    def _change(
        self,
        name: str,
        keys: ArrayLike,
        values: ArrayLike,
        store_call: Callable[[_core.Stream, list[_core.Array], _core.Array, _T], int],
        option: _T,
    ) -> int:
        def work(call: Call, taken: list[_core.Array]) -> int:
            rows = take_values(call, values, f"{name}: values")
            return store_call(call.stream, taken, rows, option)

        return self._run(name, keys, values, work)
