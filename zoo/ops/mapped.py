"""Room for results that may not fit in memory."""

import shutil
import tempfile

import numpy as np
import torch
from torch import Tensor

from zoo import cache
from zoo.errors import UserError

MAPPED_FROM = 1 << 27


def scratch_rows(rows: int, width: int, device: torch.device) -> Tensor:
    """Zeros in 32 bits. Many, on the CPU, lie in a file that goes when they do."""
    if (size := 4 * rows * width) < MAPPED_FROM or device.type != "cpu":
        return torch.zeros(rows, width, device=device)
    folder = cache.section("graphs")
    # A mapped file that outgrows its disk kills the process.
    if shutil.disk_usage(folder).free < 2 * size:
        raise UserError(f"{folder} needs {2 * size / 1e9:.1f} GB free. Set ZOO_CACHE to another.")
    with tempfile.TemporaryFile(dir=folder) as file:
        return torch.from_numpy(np.memmap(file, np.float32, "w+", shape=(rows, width)))
