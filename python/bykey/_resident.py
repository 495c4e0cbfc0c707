"""What containers, sketches and accumulators share: a device, and the way in for keys."""

import warnings
from abc import ABC, abstractmethod
from typing import Any, Self

from numpy import ndarray

from . import _core
from ._arguments import device_name
from ._call import NUMPY_CALL, ArrayLike, call_on, first_array
from ._core import Call
from ._libraries import LISTS, NUMPY


class Resident:
    """An object that lives on one device."""

    def __init__(self, device: object) -> None:
        self._device = device_name(device)
        #: That of the last array given, for the calls that take none.
        self._library = LISTS

    @property
    def device(self) -> str:
        """Either "cpu" or a name such as "cuda:0"."""
        return self._device

    def _stream(self) -> _core.Stream:
        return self._library.stream(self._device)

    def _call_for(self, first: ArrayLike, second: ArrayLike | None = None) -> Call:
        """A call on this device, in the library of the first array."""
        if type(first) is ndarray and self._device == "cpu":
            self._library = NUMPY
            return NUMPY_CALL
        library, array = first_array((first, second))
        if library.device_of(array) == self._device:
            self._library = library
        return call_on(self._device, library)

    def _call_like(self, like: ArrayLike | None) -> Call:
        """A call that takes no array, in the library of `like`, or else of the last array."""
        return call_on(self._device, self._library if like is None else first_array((like,))[0])


class Copyable(Resident, ABC):
    @abstractmethod
    def to(self, device: object) -> Self:
        """A copy on `device`."""

    def __copy__(self) -> Self:
        return self.to(self._device)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self.__copy__()


def device_to_load_on(saved: str) -> str:
    if saved == "cpu" or saved in _core.devices():
        return saved
    warnings.warn(f"there is no {saved}: loading on the CPU", RuntimeWarning, stacklevel=3)
    return "cpu"


def one_flag(call: Call, found: _core.Array) -> bool:
    """The answer to `key in container`."""
    if found.ndim > 0:
        raise TypeError("in: takes one key; use contains() for a batch")
    return bool(LISTS.give(call.stream, found))
