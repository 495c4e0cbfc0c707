"""Checks of the arguments that are no arrays."""

import operator
from typing import Any

from . import _core


def checked_count(name: str, count: Any, bits: int = 64) -> int:
    if isinstance(count, float) and count.is_integer():
        count = int(count)
    try:
        count = operator.index(count)
    except TypeError:
        raise TypeError(f"{name} is {count!r}, not an integer") from None
    if not 0 <= count < 1 << bits:
        raise ValueError(f"{name} is {count}, not 0 to 2^{bits} - 1")
    return int(count)


def device_name(device: Any) -> str:
    """Reads a name, a GPU's number, or the `device` of an array of any library."""
    if not isinstance(device, str):
        if isinstance(device, int) or type(device).__module__.startswith("cupy"):
            device = f"cuda:{int(device)}"
        elif hasattr(device, "platform"):  # JAX
            is_gpu = device.platform == "gpu"
            device = f"cuda:{device.local_hardware_id}" if is_gpu else device.platform
    name = str(device)
    return "cpu" if name in ("cpu", "cpu:0") else _core.device_name(name)
