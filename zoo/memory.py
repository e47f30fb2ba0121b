"""Process-wide settings of memory. Commands make them; an import never does."""

import atexit
import ctypes
import gc
import platform
import sys
from importlib import import_module
from types import ModuleType

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def keep_freed_memory() -> None:
    """Have glibc reuse large blocks. Fresh ones cost page faults: a third or more of a step."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


def import_quickly(name: str, for_good: bool = False) -> ModuleType:
    """With the collector paused, which would take a third of the start-up.

    Args:
        for_good: Also keep it off all that exists by then, for the rest of the process.
    """
    if name in sys.modules or not gc.isenabled():
        return import_module(name)
    gc.disable()
    try:
        module = import_module(name)
        if for_good:
            gc.freeze()
            # Triton reports as leaks what the last collection has not freed.
            atexit.register(gc.unfreeze)
        return module
    finally:
        gc.enable()
