"""Where a call runs, and whose arrays it returns."""

from typing import Any, TypeAlias

from numpy import ndarray

from . import _core
from ._libraries import CPU, LISTS, NUMPY, Library, library_of

#: An array of any supported library, a dataframe column, a list or a scalar.
ArrayLike: TypeAlias = Any
#: An array of the same library and on the same device as the call's first array.
Array: TypeAlias = Any


def is_columns(keys: ArrayLike) -> bool:
    """A tuple of numbers is a list. Any other tuple holds the columns of row keys."""
    return isinstance(keys, tuple) and any(
        hasattr(column, "__len__") or hasattr(column, "__dlpack__") for column in keys
    )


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


class Call:
    """A library's current stream on one device."""

    __slots__ = ("library", "stream")

    def __init__(self, library: Library, stream: _core.Stream) -> None:
        self.library = library
        self.stream = stream

    def take(self, array: ArrayLike, name: str) -> _core.Array:
        library = NUMPY if type(array) is ndarray else library_of(array)
        if library is self.library:
            return library.take(self.stream, array, name)
        return library.take_foreign(self.stream, array, name)

    def take_optional(self, array: ArrayLike | None, name: str) -> _core.Array | None:
        return None if array is None else self.take(array, name)

    def take_host(self, array: ArrayLike | None, name: str) -> _core.Array | None:
        """As `take_optional`, but what is on the host stays there."""
        if array is None:
            return None
        library = library_of(array)
        if library.device_of(array) in (None, "cpu"):
            return library.take(CPU, array, name)
        return self.take(array, name)

    def take_rows(self, array: ArrayLike, name: str) -> _core.Array:
        """An array whose first axis counts its rows. A scalar is one row."""
        if type(array) is ndarray and array.ndim:
            return NUMPY.take(self.stream, array, name)
        rows = self.take(array, name)
        return rows if rows.ndim else rows.reshape((1,))

    def take_keys(self, keys: ArrayLike, name: str) -> list[_core.Array]:
        if isinstance(keys, tuple) and is_columns(keys):
            return [self.take_rows(column, name) for column in keys]
        return [self.take_rows(keys, name)]

    def give(self, array: _core.Array) -> Array:
        return self.library.give(self.stream, array)

    def give_keys(self, columns: list[_core.Array], as_tuple: bool) -> Array:
        if as_tuple:
            return tuple(map(self.give, columns))
        return self.library.give(self.stream, columns[0])


#: Made once, since it is a good part of the cost of a small call.
NUMPY_CALL = Call(NUMPY, CPU)


def call_on(device: str, library: Library) -> Call:
    return Call(library, library.stream(device))


def call_for(*arguments: ArrayLike) -> Call:
    """A call runs where its first array lies."""
    if type(arguments[0]) is ndarray:
        return NUMPY_CALL
    library, array = first_array(arguments)
    return call_on(library.device_of(array) or "cpu", library)
