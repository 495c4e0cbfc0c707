"""The saved form of a container, which does not depend on its device or its layout.

| Bytes | Holds |
|---|---|
| 8 | `MAGIC` |
| 4, 4 | `VERSION`, and the length of the header |
| | The header, in JSON: `class`, `arguments`, and the `dtype` and `shape` of each of `arrays` |
| | The arrays, one after another, in C order |
| 4 | The CRC-32 of everything before |

All numbers are little-endian, as every supported CPU is. Any change needs a new `VERSION`, and
`decode` must go on reading the old ones.
"""

import json
import struct
import zlib
from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from . import _core
from ._libraries import CPU, NUMPY, bits_of

MAGIC = b"\x89bykey\r\n"
VERSION = 1

_PREFIX = struct.Struct("<8sII")
_CHECKSUM = struct.Struct("<I")


def encode(name: str, arguments: Sequence[Any], arrays: Sequence[_core.Array]) -> bytes:
    """`arrays` lie on the host."""
    described = [{"dtype": array.dtype, "shape": array.shape} for array in arrays]
    header = json.dumps({"class": name, "arguments": arguments, "arrays": described}).encode()
    parts: list[Any] = [_PREFIX.pack(MAGIC, VERSION, len(header)), header]
    parts += map(bits_of, arrays)
    checksum = 0
    for part in parts:
        checksum = zlib.crc32(part, checksum)
    return b"".join([*parts, _CHECKSUM.pack(checksum)])


def decode(data: bytes, name: str) -> tuple[list[Any], list[_core.Array]]:
    """The arguments and arrays of a container of class `name`. Raises `ValueError` for all else."""
    call = f"{name}.from_bytes"
    view = memoryview(data).cast("B")
    if view[: len(MAGIC)] != MAGIC[: len(view)]:
        raise ValueError(f"{call}: the data is not a bykey container")
    if len(view) < _PREFIX.size + _CHECKSUM.size:
        raise ValueError(f"{call}: the data is truncated")
    _, version, header_size = _PREFIX.unpack_from(view)
    if version != VERSION:
        raise ValueError(f"{call}: the data has format {version}, but this bykey reads {VERSION}")
    body = view[: -_CHECKSUM.size]
    if _CHECKSUM.unpack_from(view, len(body)) != (zlib.crc32(body),):
        raise ValueError(f"{call}: the data is truncated or damaged")

    offset = _PREFIX.size + header_size
    try:
        header = json.loads(bytes(body[_PREFIX.size : offset]))
        found, arguments, arrays = header["class"], list(header["arguments"]), []
        for each in header["arrays"]:
            dtype, shape = each["dtype"], each["shape"]
            itemsize = _core.RowFormat(dtype, ()).itemsize
            words = np.frombuffer(body, f"<u{itemsize}", prod(shape), offset)
            arrays.append(NUMPY.take(CPU, words, call).view(dtype).reshape(shape))
            offset += words.nbytes
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{call}: the header does not describe the data") from error
    if offset != len(body):
        raise ValueError(f"{call}: {len(body) - offset} bytes follow the last array")
    if found != name:
        raise ValueError(f"{call}: the data holds a {found}")
    return arguments, arrays
