"""Checks of the arguments that are no arrays."""

import operator

from . import _core


def checked_count(name: str, count: int, bits: int = 64) -> int:
    try:
        count = operator.index(count)
    except TypeError:
        raise TypeError(f"{name} is {count!r}, not an integer") from None
    if not 0 <= count < 1 << bits:
        raise ValueError(f"{name} is {count}, not 0 to 2^{bits} - 1")
    return count


def device_name(device: object) -> str:
    """Reads a name, or the `device` of an array of any library."""
    if isinstance(device, str):
        return _core.device_name("cpu" if device == "cpu:0" else device)
    if type(device).__module__.startswith("cupy"):
        device = f"cuda:{int(device)}"  # type: ignore[call-overload]
    elif getattr(device, "platform", None) == "gpu":  # JAX
        device = f"cuda:{device.local_hardware_id}"  # type: ignore[attr-defined]
    elif getattr(device, "platform", None) == "cpu":
        device = "cpu"
    return device_name(str(device))
