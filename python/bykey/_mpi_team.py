"""The ranks of an mpi4py communicator, and how they agree on errors."""

import ctypes
import threading
from collections.abc import Callable
from typing import Literal, TypeAlias, TypeVar, get_args

from mpi4py import MPI

from . import _core
from ._arguments import checked_count

Staging: TypeAlias = Literal["automatic", "never", "always"]

_T = TypeVar("_T")
#: A peer, an address and a number of bytes.
_Message: TypeAlias = tuple[int, int, int]

#: What an exception becomes on all ranks: the first of these that it is.
_ERRORS: dict[str, type[Exception]] = {
    kind.__name__: kind
    for kind in (
        _core.DeviceError,
        KeyError,
        MemoryError,
        OSError,
        OverflowError,
        TypeError,
        ValueError,
        RuntimeError,
    )
}


def _bytes_at(address: int, size: int) -> tuple[MPI.buffer, MPI.Datatype]:
    return MPI.buffer.fromaddress(address, size), MPI.BYTE


class _Channel:
    """What bykey's `transport` asks for, on a duplicate of the caller's communicator."""

    def __init__(self, comm: MPI.Intracomm) -> None:
        self._comm = comm.Dup()
        # Ranks cannot agree on an error over a channel that has failed.
        self._comm.Set_errhandler(MPI.ERRORS_ARE_FATAL)
        self.rank, self.size = comm.rank, comm.size
        # mpi4py does not wrap this extension of Open MPI and MPICH.
        query = getattr(ctypes.CDLL(MPI.__file__), "MPIX_Query_cuda_support", None)
        self.is_cuda_aware = query is not None and query() == 1

    def __del__(self) -> None:
        self._comm.free()  # It does nothing once MPI has been finalized.

    def is_open(self) -> bool:
        return not MPI.Is_finalized()

    def all_gather(self, mine: int, everyone: int, size: int) -> None:
        self._comm.Allgather(_bytes_at(mine, size), _bytes_at(everyone, size * self.size))

    def broadcast(self, address: int, size: int, root: int) -> None:
        self._comm.Bcast(_bytes_at(address, size), root)

    def exchange(self, sends: list[_Message], receives: list[_Message]) -> None:
        requests = [self._comm.Irecv(_bytes_at(at, size), peer) for peer, at, size in receives]
        requests += [self._comm.Isend(_bytes_at(at, size), peer) for peer, at, size in sends]
        MPI.Request.Waitall(requests)


class Communicator:
    """The ranks of `comm`, with options. Calls that are given `comm` itself use the defaults.

    `seed` decides which rank owns each key. `round_bytes` bounds what a rank sends of one column
    at a time, and 0 suits the device. `staging` says when arrays reach MPI through host memory.
    `share_cores` lowers `cpu_threads()` to this rank's share of its host. Collective.
    """

    def __init__(
        self,
        comm: MPI.Intracomm,
        *,
        seed: int = 0,
        round_bytes: int = 0,
        staging: Staging = "automatic",
        share_cores: bool = True,
    ) -> None:
        _check(comm)
        # There is no team yet to share an error, so each rank checks the options of all.
        for their_seed, their_bytes, their_staging in comm.allgather((seed, round_bytes, staging)):
            checked_count("Communicator: seed", their_seed)
            checked_count("Communicator: round_bytes", their_bytes)
            if their_staging not in get_args(Staging):
                raise ValueError(
                    f"Communicator: staging is {their_staging!r}, not one of {get_args(Staging)}"
                )
        self._team = _core.Team(_Channel(comm), seed, round_bytes, staging, bool(share_cores))
        self._lock = threading.RLock()

    @property
    def best_device(self) -> str:
        """One of this host's GPUs, which its ranks take in turn, or else "cpu"."""
        return self._team.best_device()

    @property
    def bytes_sent(self) -> int:
        """The bytes of keys, values and answers that this rank has sent to others."""
        return self._team.bytes_sent()

    def together(self, work: Callable[[], _T]) -> _T:
        """Returns `work()`. If that raises on any rank, all raise the same error. Collective."""
        results: list[_T] = []
        cause: BaseException | None = None

        def attempt() -> str | None:
            nonlocal cause
            try:
                results.append(work())
            except BaseException as error:
                cause = error
                for name, kind in _ERRORS.items():
                    if isinstance(error, kind):
                        return f"{name}: {error}"
                return f"RuntimeError: {error!r}"
            return None

        try:
            with self._lock:
                self._team.together(attempt)
        except RuntimeError as agreed:
            if cause is not None and not isinstance(cause, Exception):
                raise cause from None  # An exit or an interrupt stays one on its own rank.
            name, _, text = str(agreed).partition(": ")
            if name not in _ERRORS:
                raise
            raise _ERRORS[name](text) from cause
        return results[0]


Comm: TypeAlias = MPI.Intracomm | Communicator

#: Under this key a communicator keeps its default `Communicator`, until it is freed.
_key: int | None = None


def _check(comm: object) -> None:
    if not isinstance(comm, MPI.Intracomm):
        raise TypeError(f"comm is a {type(comm).__name__}, not an mpi4py Intracomm")
    if not MPI.Is_initialized() or MPI.Is_finalized():
        raise ValueError("comm cannot be used: MPI is not running")
    if not comm:
        raise ValueError("comm is COMM_NULL")


def communicator_of(comm: Comm) -> Communicator:
    global _key
    if isinstance(comm, Communicator):
        return comm
    _check(comm)
    if _key is None:
        _key = MPI.Comm.Create_keyval()
    known = comm.Get_attr(_key)
    if not isinstance(known, Communicator):
        known = Communicator(comm)
        comm.Set_attr(_key, known)
    return known
