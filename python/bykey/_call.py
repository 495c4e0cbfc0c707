"""Where a call runs, and whose arrays it returns."""

from functools import lru_cache
from typing import Any, TypeAlias

from numpy import ndarray

from . import _core
from ._core import Call
from ._libraries import CPU, LISTS, NUMPY, Library, library_of

#: An array of any supported library, a dataframe column, a list or a scalar.
ArrayLike: TypeAlias = Any
#: An array of the same library and on the same device as the call's first array.
Array: TypeAlias = Any

NUMPY_CALL = Call(NUMPY, CPU)
_cached_call = lru_cache(maxsize=128)(Call)


def first_array(arguments: tuple[ArrayLike, ...]) -> tuple[Library, ArrayLike]:
    """The first of `arguments`, or of the columns in them, that is on a device, and its library."""
    for argument in arguments:
        if isinstance(argument, tuple):
            library, argument = first_array(argument)
        else:
            library = library_of(argument)
        if library is not LISTS:
            return library, argument
    return LISTS, None


def call_on(device: str, library: Library) -> Call:
    return _cached_call(library, library.stream(device))


def call_for(*arguments: ArrayLike) -> Call:
    """A call runs where its first array lies."""
    if type(arguments[0]) is ndarray:
        return NUMPY_CALL
    library, array = first_array(arguments)
    return _cached_call(library, library.stream(library.device_of(array) or "cpu"))


def take_values(call: Call, values: ArrayLike, name: str) -> _core.Array:
    """Lists and scalars stay on the host, where checking them needs no wait."""
    if library_of(values) is LISTS:
        return LISTS.take(CPU, values, name)
    return call.take(values, name)


def take_setting(call: Call, value: ArrayLike | None, name: str) -> _core.Array | None:
    """One value, such as a default, which may lie on the host wherever the call runs."""
    if value is None:
        return None
    library = library_of(value)
    if library.device_of(value) in (None, "cpu"):
        return library.take(CPU, value, name)
    return call.take(value, name)


def take_mask(call: Call, mask: ArrayLike | None) -> _core.Array | None:
    return None if mask is None else call.take(mask, "mask")
