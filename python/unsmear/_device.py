"""The one device of this process."""

import os
import threading
import warnings

from . import _core

_opening = threading.Lock()
_opened: tuple[int, _core.Device] | None = None


def adapters() -> list[str]:
    """The names of the adapters, the default one first: any GPUs, "cpu", and any software drivers."""
    return _core.Device.names()


def use_adapter(name: str | None = None) -> str:
    """Makes later calls use the adapter whose name contains `name`, or "cpu", and returns its whole name.

    Until this is called, the environment variable UNSMEAR_ADAPTER chooses, or else the best is used.
    """
    global _opened
    _opened = os.getpid(), _core.Device(name)
    for note in _opened[1].notes():
        warnings.warn(note, stacklevel=2)
    return _opened[1].name()


def device() -> _core.Device:
    with _opening:
        if _opened is None:
            use_adapter(os.environ.get("UNSMEAR_ADAPTER") or None)
    assert _opened is not None
    # A fork has none of the library's threads, and would wait for them for ever.
    if _opened[0] != os.getpid():
        raise RuntimeError("unsmear cannot go on after a fork; start processes with the 'spawn' method")
    return _opened[1]
