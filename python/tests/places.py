"""The array libraries and devices that this machine has."""

import importlib
import importlib.util
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest

import bykey as bk

HAS_GPU = len(bk.devices()) > 1
needs_gpu = pytest.mark.skipif(not HAS_GPU, reason="there is no GPU")


@dataclass(frozen=True)
class Place:
    """One library on one device."""

    library: str
    device: str
    _put: Callable[[Any, np.ndarray], Any]
    _get: Callable[[Any], np.ndarray]

    def __str__(self):
        return f"{self.library}-{self.device}"

    @property
    def is_here(self):
        if self.device != "cpu" and not HAS_GPU:
            return False
        return importlib.util.find_spec(self.library) is not None

    def put(self, values, dtype=None):
        """A copy of `values`, or of each column in a tuple."""
        if isinstance(values, tuple):
            return tuple(self.put(column, dtype) for column in values)
        return self._put(importlib.import_module(self.library), np.array(values, dtype, order="C"))

    def get(self, result):
        """A result in NumPy, after checking that it is this library's and on this device."""
        if isinstance(result, tuple):
            return tuple(map(self.get, result))
        assert type(result).__module__.startswith(self.library)
        if not isinstance(result, np.generic):
            assert result.__dlpack_device__()[0] == (1 if self.device == "cpu" else 2)
        return self._get(result)

    def holds(self, *arrays):
        """Only NumPy has times."""
        return self.library == "numpy" or all(array.dtype.kind not in "Mm" for array in arrays)


def _torch(device):
    return Place(
        "torch", device, lambda torch, x: torch.from_numpy(x).to(device), lambda x: x.cpu().numpy()
    )


def _jax(device):
    def put(jax, values):
        return jax.device_put(values, jax.devices(device.partition(":")[0])[0])

    return Place("jax", device, put, np.asarray)


os.environ.setdefault("JAX_ENABLE_X64", "1")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

NUMPY = Place("numpy", "cpu", lambda _, x: x, np.asarray)
CUPY = Place("cupy", "cuda:0", lambda cupy, x: cupy.asarray(x), lambda x: x.get())
TORCH_GPU = _torch("cuda:0")
JAX_GPU = _jax("cuda:0")

#: Every library, for tests of the way in and out.
ALL = [
    each for each in [NUMPY, _torch("cpu"), _jax("cpu"), TORCH_GPU, CUPY, JAX_GPU] if each.is_here
]
ON_GPU = [each for each in ALL if each.device != "cpu"]
#: One library for each device, for tests of results.
ONE_A_DEVICE = [NUMPY, *ON_GPU[:1]]

if os.environ.get("BYKEY_REQUIRE_GPU") == "1":
    assert HAS_GPU, "BYKEY_REQUIRE_GPU is set, but there is no GPU"


def assert_same(actual, expected):
    """Equal in dtype, shape and values, with NaN equal to NaN. Tuples compare item by item."""
    if isinstance(expected, tuple):
        assert isinstance(actual, tuple)
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair)
    else:
        np.testing.assert_array_equal(actual, expected, strict=True)
