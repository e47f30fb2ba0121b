"""Process-wide settings of memory. Commands make them; an import never does."""

import ctypes
import gc
import platform
import sys
from importlib import import_module

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def keep_freed_memory() -> None:
    """Have glibc reuse large blocks. Fresh ones cost page faults: a third or more of a step."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


def import_for_good(name: str) -> None:
    """Keep the collector off objects that never die. It would take a third of the start-up."""
    if name not in sys.modules:
        gc.disable()
        try:
            import_module(name)
            gc.freeze()
        finally:
            gc.enable()
